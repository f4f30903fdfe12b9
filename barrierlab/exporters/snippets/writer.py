"""Writes a snippet in any language: a heading, a struct of handles, and functions that take it."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from barrierlab import progress
from barrierlab.exporters import layout
from barrierlab.exporters.code import Code, Lines
from barrierlab.exporters.dialect import Dialect, is_pointer, shown_fields
from barrierlab.exporters.layout import INDENT, Doc
from barrierlab.exporters.names import COPY, INDEX, MAPPED, TEXELS, Names, bytes_of, image_index
from barrierlab.exporters.remarks import Remarks
from barrierlab.exporters.snippets import members
from barrierlab.exporters.snippets.outline import Function
from barrierlab.exporters.text import comment_text
from barrierlab.lowering.program import Program
from barrierlab.lowering.values import (
    Array,
    Call,
    Handle,
    HostMemory,
    IfSplit,
    Out,
    Struct,
    Value,
    distinct,
    within,
)


@dataclass
class Scope:
    """What the function that is being written has used so far."""

    handles: bool = False
    commands: Handle | None = None  # the one that `cmd` stands for
    takes_commands: bool = False
    indices: set[str] = field(default_factory=set)  # of acquired images: the variables that exist
    taken_indices: list[str] = field(default_factory=list)  # those of them that are parameters
    takes_frame: bool = False
    functions: tuple[str, ...] = ()  # the Vulkan functions that it calls


def without_counts(pairs: Sequence[tuple[str, Value]]) -> list[tuple[str, Value]]:
    """For a language whose arrays know their length. A count stands just before its first array."""
    following = [*pairs[1:], ("", None)]
    return [
        (name, value)
        for (name, value), (after, _) in zip(pairs, following, strict=False)
        if not (name.endswith("Count") and after and is_pointer(after))
    ]


def settable(struct: Struct) -> list[tuple[str, Value]]:
    return without_counts([(name, value) for name, value in shown_fields(struct) if name != "sType"])


def is_list(field: str, value: Value) -> bool:
    return isinstance(value, Array) or field == "pSubmits"


def _images(call: Call) -> set[int]:
    """The numbers of the swapchain images whose index it needs."""
    return {v.per_image for v in within(call) if isinstance(v, Handle) and v.per_image}


def _acquired(call: Call) -> Handle:
    out = call.arguments[-1][1]
    assert isinstance(out, Out)
    return out.handle


def _needed_acquires(calls: Sequence[Call]) -> set[int]:
    needed, latest = set[int](), dict[int, Call]()
    has_acquire = any(made.function == "vkAcquireNextImageKHR" for made in calls)
    images = {id(made.arguments): _images(made) for made in distinct(calls)} if has_acquire else {}
    for made in calls if has_acquire else ():
        needed.update(id(latest.pop(number)) for number in images[id(made.arguments)] & latest.keys())
        if made.function == "vkAcquireNextImageKHR":
            latest[_acquired(made).per_image] = made
    return needed


class Writer(Dialect):
    struct_lines: ClassVar[tuple[str, str]]  # the first and the last
    member_of: ClassVar[str] = "h."
    image_subscript: ClassVar[str] = "[{}]"

    def __init__(self, program: Program) -> None:
        super().__init__()
        self.scope = Scope()
        self.called: set[str] = set()
        self._program = program
        self._names = Names(program.path)
        self.members: dict[str, Handle] = {}
        self._needed_acquires: set[int] = set()

    @abstractmethod
    def preamble(self) -> list[str]:
        """Includes and imports, once `called` is complete."""

    @abstractmethod
    def member(self, handle: Handle, name: str) -> str: ...

    @abstractmethod
    def signature(self, function: Function) -> Doc: ...

    @abstractmethod
    def ending(self) -> list[str]: ...

    @abstractmethod
    def choose_commands(self, member: str, first: bool) -> str:
        """The statement that makes `cmd` stand for another command buffer."""

    @abstractmethod
    def host_read(self, target: str, mapped: str, offset: int, size: int) -> Doc: ...

    @abstractmethod
    def host_write(self, mapped: str, offset: int, size: int, word: int) -> Doc: ...

    @abstractmethod
    def acquire(self, call: Call, index: str, declares: bool, is_used: bool) -> Doc:
        """`declares`: there is no variable `index` yet. `is_used`: a later call needs this value of it."""

    @abstractmethod
    def wait_for_event(self, device: Handle, event: str) -> Doc: ...

    @abstractmethod
    def vulkan(self, call: Call) -> Doc: ...

    def _member(self, handle: Handle) -> str:
        name = self._names[handle]
        self.members.setdefault(name, handle)
        self.scope.handles = True
        return self.member_of + name

    def handle(self, handle: Handle) -> str:
        scope = self.scope
        if handle.type == "VkCommandBuffer":
            if handle != scope.commands and not scope.takes_commands:
                self.before(self.choose_commands(self._member(handle), scope.commands is None))
                scope.commands = handle
            return "cmd"
        if not handle.per_image:
            return self._member(handle)
        if (index := image_index(handle.per_image).name) not in scope.indices:
            scope.indices.add(index)
            scope.taken_indices.append(index)
        return index if handle.type == INDEX else self._member(handle) + self.image_subscript.format(index)

    def value(self, value: Value, field: str = "") -> Doc:
        if isinstance(value, HostMemory):
            return self.handle(Handle(TEXELS, value.name, declared=True))
        return super().value(value.split if isinstance(value, IfSplit) else value, field)

    def call(self, call: Call) -> Doc:
        if call.function == "vkAcquireNextImageKHR":
            index = _acquired(call)
            declares = index.name not in self.scope.indices and index.per_image not in _images(call)
            self.scope.indices |= {index.name} if declares else set()
            return self.acquire(call, index.name, declares, id(call) in self._needed_acquires)
        if call.function == "vkGetEventStatus":
            device, event = (value for _, value in call.arguments)
            assert isinstance(device, Handle) and isinstance(event, Handle)
            return self.wait_for_event(device, self.handle(event))
        if call.function.startswith("vk"):
            return self.vulkan(call)
        buffer, offset, size, *word = (value for _, value in call.arguments)
        assert isinstance(buffer, Handle) and isinstance(offset, int) and isinstance(size, int)
        mapped = self.handle(bytes_of(buffer, MAPPED))
        if not word:
            return self.host_read(self.handle(bytes_of(buffer, COPY)), mapped, offset, size)
        assert isinstance(word[0], int)
        return self.host_write(mapped, offset, size, word[0])

    def _function(self, function: Function, remarks: Remarks) -> Lines:
        calls = [made for block in function.blocks for made in block.calls]
        buffers = {made.commands for made in calls if made.step} - {None}
        functions = tuple({made.function for made in calls})
        records_only = not any(name.startswith("vkQueueSubmit") for name in functions)
        self.scope = Scope(takes_commands=len(buffers) == 1 and records_only, functions=functions)
        self.called |= set(functions)
        self._needed_acquires = _needed_acquires(calls)
        self.uses_frame = False
        self.new_function()
        body = Lines()
        for block in progress.tracked(function.blocks, "Writing code"):
            body.gap()
            body.comment(block.comments, INDENT, block.step)
            body.add(*self.statements(block.calls, remarks.number(block.step)), step=block.step)
        self.scope.takes_frame = self.uses_frame
        whole = Lines()
        whole.comment(filter(None, [function.purpose, "`frame` counts from 0." if self.uses_frame else ""]))
        whole.add(*layout.lines(self.signature(function), ""))
        whole.extend(body)
        whole.add(*self.ending(), "}")
        return whole

    def _struct(self) -> Lines:
        lines, path, held = Lines(), self._program.path, members.resources_in(self._program)
        ordered = sorted(self.members.items(), key=lambda member: members.rank(member[1]))
        declarations = [INDENT + self.member(handle, name) for name, handle in ordered]
        width = max(map(len, declarations))
        if path.frames_in_flight > 1:
            flight = f"Keep one for each of the {path.frames_in_flight} frames in flight."
            lines.comment([f"{flight} They differ only in the members that are per frame in flight."])
        opening, closing = self.struct_lines
        lines.add(opening)
        for declaration, (name, handle) in zip(declarations, ordered, strict=True):
            note = comment_text(members.note(path, handle, name, held.get(handle, ())))
            lines.add(f"{declaration:{width}} // {note}" if note else declaration)
        lines.add(closing)
        return lines

    def write(self, heading: Iterable[str], functions: Sequence[Function], remarks: Remarks) -> Code:
        written = [self._function(function, remarks) for function in functions]
        lines = Lines()
        lines.comment(heading)
        if functions:
            lines.add("", *self.preamble())
        for part in ([self._struct()] if self.members else []) + written:
            lines.gap()
            lines.extend(part)
        return lines.code()
