"""The path's calls as functions of the program, which keeps every copy of every handle in one struct."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from barrierlab.exporters.c import C
from barrierlab.exporters.code import Lines
from barrierlab.exporters.layout import INDENT, Doc, between
from barrierlab.exporters.names import MAPPED, Names, bytes_of, family
from barrierlab.exporters.remarks import Remarks
from barrierlab.exporters.text import c_string, plus
from barrierlab.lowering.barriers import dependency_info, memory_barrier
from barrierlab.lowering.shaders.compiler import Shader
from barrierlab.lowering.values import (
    Call,
    Handle,
    IfSplit,
    Out,
    Struct,
    Tag,
    Value,
    Words,
    call,
    copies,
    structure_type,
)
from barrierlab.path.model import Path
from barrierlab.path.parts import FULL, Entry
from barrierlab.path.steps import MAIN_QUEUE

_FREED_WITH_THEIR_POOL = ("VkCommandBuffer", "VkDescriptorSet")
_LOOPS = (
    "for (slot = 0; slot < FRAMES_IN_FLIGHT; slot++)",
    "for (image_index = 0; image_index < image_count; image_index++)",
)
_GUARDS = {"vkCmdWriteTimestamp2": "if (has_timestamps) ", "vkResetQueryPool": "if (timed) "}
_FULL = dependency_info([memory_barrier(Path(), Entry(**dict(FULL)), MAIN_QUEUE, None)])


class ProgramWriter(C):
    """`members`, `shaders` and `functions` collect what the written calls use."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.members: dict[str, Handle] = {}
        self.shaders: dict[Shader, str] = {}
        self.functions: dict[str, None] = {}
        self.uses_full_barrier = False
        self._names = Names(path)
        self._commands: Handle | None = None  # the one that `cmd` stands for
        self._abridged = False

    def member(self, handle: Handle) -> str:
        """All its copies."""
        name = self._names[handle]
        self.members.setdefault(name, handle)
        return f"h.{name}"

    def _copy(self, handle: Handle) -> str:
        return self.member(handle) + "[slot]" * handle.per_frame + "[image_index]" * handle.per_image

    def handle(self, handle: Handle) -> str:
        if handle.type != "VkCommandBuffer":
            return self._copy(handle)
        if handle != self._commands:
            self.before(f"cmd = {self._copy(handle)};")
            self._commands = handle
        return "cmd"

    def special(self, value: Value, field: str) -> Doc:
        if isinstance(value, Out):
            return f"&{self._copy(value.handle)}"
        if isinstance(value, IfSplit):
            src, dst = (self.handle(family(queue)) for queue in value.queues)
            return f"{src} != {dst} ? {self.value(value.split)} : {self.value(value.folded)}"
        return super().special(value, field)

    def fields(self, struct: Struct) -> list[Doc]:
        shader = dict(struct.fields).get("pCode")
        if not isinstance(shader, Shader):
            return super().fields(struct)
        name = self.shaders.setdefault(shader, f"spirv_{len(self.shaders) + 1}")
        rest = Struct(struct.type, tuple(field for field in struct.fields if field[0] != "pCode"))
        return [*super().fields(rest), f".codeSize = sizeof {name}", f".pCode = {name}"]

    def words(self, name: str, words: Words) -> None:
        """Filled once, as in the lab, where the data is ready before the record clock starts."""
        word = self.value(words.word, "word")
        self.before(f"static uint32_t {name}[{words.count}];")
        self.before(f"if ({name}[0] != {word}) host_write({name}, sizeof {name}, {word});")

    def _mapped(self, buffer: Value, offset: Value = 0) -> str:
        assert isinstance(buffer, Handle) and isinstance(offset, int)
        return plus(self.handle(bytes_of(buffer, MAPPED)), offset)

    def _resource(self, made: Call, given: dict[str, Value]) -> Doc:
        out = made.arguments[-1][1]
        assert isinstance(out, Out)
        wanted = {"HOST_VISIBLE": given.get("mapped"), "CONCURRENT": given["concurrent"]}
        options = " | ".join(option for option, is_set in wanted.items() if is_set) or "0"
        function = "create_buffer" if made.function == "labCreateBuffer" else "create_image"
        description = self.argument(given["pCreateInfo"], "pCreateInfo")
        created = self.invoke(function, [description, options, self.value(out)])
        return between(f"{self._mapped(out.handle)} = ", created) if given.get("mapped") else created

    def _own(self, made: Call) -> Doc | None:
        """What the runtime does, where that is not the Vulkan call itself."""
        given = dict(made.arguments)

        def passing(function: str, *names: str) -> Doc:
            return self.invoke(function, [self.argument(given[name], name) for name in names or given])

        match made.function:
            case "labCreateBuffer" | "labCreateImage":
                return self._resource(made, given)
            case "labWritePattern":
                return f"write_pattern({self._mapped(given['buffer'])}, {given['size']});"
            case "labHostRead":
                return f"host_read({self._mapped(given['buffer'], given['offset'])}, {given['size']});"
            case "labHostWrite":
                word = self.value(given["word"], "word")
                return (
                    f"host_write({self._mapped(given['buffer'], given['offset'])}, {given['size']}, {word});"
                )
            case "vkResetEvent":
                return f"RECYCLE_EVENT({self.value(given['event'])});"
            case "labAcquire":
                return passing("acquire")
            case "labPresent":
                return passing("present")
            case "labClock":
                return "START_CLOCK();" if given["running"] else "STOP_CLOCK();"
            case "vkUpdateDescriptorSets":
                return passing("write_descriptors", "descriptorWriteCount", "pDescriptorWrites")
            case "vkCmdBeginDebugUtilsLabelEXT":
                label = given["pLabelInfo"]
                assert isinstance(label, Struct)
                return f"BEGIN_LABEL({self.value(dict(label.fields)['pLabelName'])});"
            case "vkCmdEndDebugUtilsLabelEXT":
                return "END_LABEL();"
            case "vkCmdPipelineBarrier2" if self._abridged and given["pDependencyInfo"] == _FULL:
                self.uses_full_barrier = True
                return passing("full_barrier", "commandBuffer")
        return None

    def call(self, call: Call) -> Doc:
        if own := self._own(call):
            return own
        self.functions[call.function] = None
        return between(_GUARDS.get(call.function, ""), super().call(call))

    def _kept(self, made: Call) -> list[str]:
        out = made.arguments[-1][1]
        if not isinstance(out, Out) or out.handle.type in _FREED_WITH_THEIR_POOL:
            return []
        type = structure_type(out.handle.type).removeprefix("VK_STRUCTURE_TYPE_")
        name = c_string(out.handle.name) if out.handle.declared else "NULL"
        return [f"{INDENT}KEEP({type}, {self._copy(out.handle)}, {name});"]

    def creation(self, calls: Iterable[Call]) -> Lines:
        """Each call runs once for each copy of the objects that it names."""
        lines = Lines()
        for made in calls:
            self.new_scope()
            loops = [loop for loop, varies in zip(_LOOPS, copies(made), strict=True) if varies]
            body = [*self.statements(made, indent=2 * INDENT), *(INDENT + line for line in self._kept(made))]
            lines.add(*(INDENT + line for line in [*loops[:-1], " ".join([*loops[-1:], "{"])]))
            lines.add(*body, INDENT + "}")
        return lines

    def sequence(self, calls: Sequence[Call], remarks: Remarks | None, abridged: bool = False) -> Lines:
        """A step's locals are in a block, so that a long frame needs little stack.

        `abridged` is for the lab's own work, where one function stands for every full barrier.
        """
        self._commands, self._abridged = None, abridged
        body = Lines()
        for number, (step, same) in enumerate(groupby(calls, key=lambda made: made.step)):
            self.new_scope()
            lines = [line for made in same for line in self.statements(made, indent=2 * INDENT)]
            has_locals = any(line.lstrip().startswith(("const ", "static ")) for line in lines)
            shown = step if remarks else None
            body.add(*[""] * bool(number and remarks))
            body.comment(remarks.of_step(step) if remarks and step else (), INDENT, shown)
            plain = (line.removeprefix(INDENT) for line in lines)
            body.add(*((INDENT + "{", *lines, INDENT + "}") if has_locals else plain), step=shown)
        whole = Lines()
        whole.add(*[f"{INDENT}VkCommandBuffer cmd;"] * bool(self._commands))
        whole.extend(body)
        return whole

    def full_barrier(self) -> list[str]:
        self.new_scope()
        self._commands, self._abridged = Handle("VkCommandBuffer", "cmd"), False
        made = call("vkCmdPipelineBarrier2", commandBuffer=self._commands, pDependencyInfo=_FULL)
        return ["static void full_barrier(VkCommandBuffer cmd) {", *self.statements(made), "}"]


def without_instruments(calls: Iterable[Call]) -> list[Call]:
    return [made for made in calls if made.tag not in (Tag.LABEL, Tag.TIMING)]
