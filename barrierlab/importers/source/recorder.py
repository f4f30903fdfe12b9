"""The Vulkan calls that pasted code makes, with what their structures held at the time."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import groupby

from barrierlab.importers import limits
from barrierlab.importers.source.commands import is_command, may_record
from barrierlab.importers.source.questions import Questions
from barrierlab.importers.source.structs import (
    BARRIER_LISTS,
    LAYOUTS,
    MASKS,
    Array,
    Cell,
    Heap,
    Struct,
    Value,
    count_of,
    folded,
    pointee,
    reachable,
    scalar,
)
from barrierlab.importers.source.syntax import Node
from barrierlab.importers.source.values import ACCOUNTED, AGAIN, ALL, ZERO, Known, Open, Problem, plain

_HELPER = re.compile(r"transition|layout|barrier")
_COMMAND_BUFFER = re.compile(r"(?i)cmd|command|^(?:\w*\W)?cb|^c$|recorder|encoder|device|ctx|context")
_MOST_NAMED = 8


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + f" and {len(names) - _MOST_NAMED} more" * (
        len(names) > _MOST_NAMED
    )


@dataclass
class Call:
    line: int
    kind: str  # barrier, submit or pass
    structs: list[Struct]
    stages: tuple[Cell, Cell] | None = None  # of a legacy barrier call
    flags: Cell | None = None
    fence: Cell | None = None
    is_guess: bool = False  # a helper is taken to make it


def _kind_of_call(struct: Struct) -> str:
    kind = struct.kind.rstrip("2")
    return {"SubmitInfo": "submit", "SubpassDependency": "pass"}.get(
        kind, "barrier" * kind.endswith("Barrier")
    )


def _kind(value: Value) -> str:
    """Of a value that has Vulkan's names in it."""
    found = scalar(value)
    return (
        found.kind
        if isinstance(found, Known)
        else next(filter(None, map(_kind, getattr(found, "operands", ()))), "")
    )


def _kind_named(value: Value) -> str:
    found = isinstance(value, Open) and re.search(
        r"(stage|access|layout)(s|_?mask|_?flags)?$", plain(value).lower()
    )
    return found[1] if found else ""


def _builder(call: Node) -> str:
    """The start of a chain such as `Barriers().add(...).record(...)`, if its name is a barrier's."""
    start = call.parts[0]
    while start.kind in ("member", "call") and not (
        start.kind == "member" and "barrier" in start.name.lower()
    ):
        start = start.parts[0]
    return start.name if start is not call.parts[0] and "barrier" in start.name.lower() else ""


def _is_resource(cell: Cell) -> bool:
    return bool(re.search("(?i)img|image|tex|buf", scalar(cell.value).text))


@dataclass
class Recorder:
    questions: Questions
    heap: Heap = field(default_factory=Heap)
    calls: list[Call] = field(default_factory=list)
    remarks: dict[str, None] = field(default_factory=dict)
    mistakes: dict[str, None] = field(default_factory=dict)
    left_out: dict[tuple[int, str], None] = field(default_factory=dict)  # calls, by line and name
    exits: set[int] = field(default_factory=set)  # the lines of early exits that were not taken
    queues: set[str] = field(default_factory=set)  # those that it submits to
    callbacks: Counter[tuple[int, str]] = field(default_factory=Counter)  # their calls, by who gets them
    incomplete: bool = False
    _buffers: dict[str, str] = field(default_factory=dict)  # that get barriers: as spelt, and their values
    _unknown: list[tuple[Node, int]] = field(default_factory=list)  # calls, and how many results came before
    _built: dict[str, list[Struct]] = field(default_factory=dict)  # what each of an engine's builders holds

    def tell(self, line: int, sentence: str, may_cure: bool = True) -> None:
        """`may_cure` is for what, if it were known, might remove a fault that the barriers seem to have."""
        self.remarks[f"Line {line}: {sentence}"] = None
        self.incomplete |= may_cure

    def heed(self, *values: Value) -> None:
        """These reach a result, so what is assumed of them is told."""
        for each in (each for value in values for each in reachable(value)):
            for line, sentence in each.doubts if isinstance(each, Struct | Array) else ():
                self.tell(line, sentence)

    def pass_over(self, call: Node) -> None:
        """A call that is not followed may record anything."""
        if is_command(name := call.parts[0].name):
            self.left_out[call.line, name] = None
        else:
            self._unknown.append((call, len(self.calls)))

    def has_resource(self, handle: Value) -> bool:
        cells = (
            s.fields.get(name) for call in self.calls for s in call.structs for name in ("image", "buffer")
        )
        return any(cell and cell.value == handle for cell in cells)

    def mistake(self, line: int, sentence: str) -> None:
        """What is wrong in the code, and cannot be said in a path."""
        self.mistakes[f"Line {line}: {sentence}"] = None

    def truncated(self, line: int, name: str, lost: Known, cure: str) -> None:
        self.mistake(
            line, f"{name} has 32 bits here, so {lost.text} becomes 0, and compilers need not warn. {cure}"
        )

    def add(self, call: Call) -> None:
        for struct in call.structs:
            struct.taken = True
        self.heed(*call.structs)
        self.calls.append(deepcopy(call))
        self.heap.calls += 1
        if sum(max(1, len(each.structs)) for each in self.calls) > limits.SOURCE_BARRIERS:
            raise Problem(call.line, f"the limit is {limits.SOURCE_BARRIERS:,} barriers in one paste.")

    def items(self, holder: Struct, name: str, type: str = "") -> list[Cell]:
        """A list in a structure, as far as its count goes. `type` is that of the structures in it."""
        given, count = holder.fields.get(name), holder.fields.get(count_of(name))
        value = given.value if given else ZERO
        is_set = isinstance(value, Struct) or (
            bool(value.cells or value.base) if isinstance(value, Array) else value != ZERO
        )
        number = self.questions.resolved(scalar(count.value)) if count else ZERO
        self.heed(holder)
        if not given and holder.base and holder.origin != "undeclared":
            self.tell(holder.line, f"`{plain(holder.base):.80}` is assumed to hold only the lists set here.")
        if not given or not is_set:
            if count and isinstance(number, Known) and number.number > 0:
                self.mistake(count.line, f"{count_of(name)} is {number.number}, but {name} holds nothing.")
            return []
        if count is None and holder.base and holder.origin != "undeclared":
            number = self.questions.resolved(holder.base.extended(f".{count_of(name)}"))
        elif count is None:
            self.mistake(
                given.line, f"{name} is set, but {count_of(name)} is not, so the call takes none of them."
            )
            number = Known(ALL)
        if (
            isinstance(value, Array)
            and value.is_braces
            and type
            and _kind(value)
            and isinstance(value.cells[0].value, Known)
        ):
            value = self.heap.converted(value, f"vk::{type}", given.line)
        cells = list(value.cells) if isinstance(value, Array) and value.cells else [Cell(value, given.line)]
        cells = [cell if cell.line else Cell(cell.value, given.line) for cell in cells]
        is_outside = isinstance(pointee(value), Open) and not getattr(value, "is_braces", False)
        outside = getattr(value, "base", None) or (is_outside and scalar(value))
        is_listed = isinstance(value, Array) and not (value.base or value.is_address)
        is_one = not type and (is_listed or re.search(r"(?i)(semaphore|value)$", plain(scalar(value))))
        if not isinstance(number, Known) or (number.number == ALL and outside and not is_one):
            what = plain(outside if outside and isinstance(number, Known) else number)
            self.tell(given.line, f"{count_of(name)} depends on `{what:.80}`. The import has {len(cells)}.")
        elif number.number > len(cells):
            self.tell(
                given.line, f"{count_of(name)} is {number.number}, but the paste shows only {len(cells)}."
            )
        elif number.number >= 0:
            cells = cells[: number.number]
        return [Cell(self._as_struct(cell, type), cell.line) for cell in cells] if type else cells

    def _as_struct(self, cell: Cell, type: str) -> Struct:
        is_braces = isinstance(cell.value, Array) and cell.value.is_braces
        value = self.heap.converted(cell.value, f"vk::{type}", cell.line) if is_braces else cell.value
        if isinstance(struct := pointee(value), Struct):
            struct.taken = True
            if not struct.type and struct.kind.rstrip("2") in ("", "MemoryBarrier", type.rstrip("2")):
                struct.type = struct.kind if "sType" in struct.fields and struct.kind else type
            return struct
        return Struct(cell.line, type, base=Open(scalar(value).text), taken=True)

    def structs(self, holder: Struct, name: str, type: str) -> list[Struct]:
        return [cell.value for cell in self.items(holder, name, type) if isinstance(cell.value, Struct)]

    def _barriers(self, holder: Struct, suffix: str) -> list[Struct]:
        found = []
        for name in BARRIER_LISTS:
            for struct in self.structs(holder, name, name[1:-1] + suffix):
                found.append(struct)
                struct.type = name[1:-1] + suffix if struct.origin == "helper" else struct.type
                if struct.kind != name[1:-1] + suffix and struct.type:
                    self.mistake(
                        holder.fields[name].line,
                        f"{name} takes Vk{name[1:-1]}{suffix}, but is given a Vk{struct.kind}.",
                    )
        return found

    def record(self, node: Node, name: str, receiver: Cell | None, cells: list[Cell]) -> bool:
        """Whether this is a call of Vulkan's that the lab knows."""
        word, line = folded(name), node.line
        cells = [
            Cell(cell.value, argument.line) for cell, argument in zip(cells, node.parts[1:], strict=True)
        ]
        held = [each for cell in cells if isinstance(each := pointee(cell.value), Struct)]
        if re.search(r"pipelinebarrier(2|2khr|khr)?$", word):
            part, into = (node.parts[1], cells[0]) if "cmd" in word and cells else (node.parts[0], receiver)
            if into:
                spelt = (part.parts[0] if into is receiver else part).text.lstrip("*&")
                buffer = scalar(into.value).text.partition(AGAIN)[0]
                if self._buffers and buffer not in self._buffers.values():
                    self.tell(line, f"`{spelt:.80}` is assumed to run after the barriers before it.")
                self._buffers[spelt] = buffer
            if info := next(
                (
                    each
                    for each in held
                    if each.kind == "DependencyInfo" or each.fields.keys() & {*BARRIER_LISTS}
                ),
                None,
            ):
                if "pNext" in info.fields and info.fields["pNext"].value != ZERO:
                    self.tell(line, "what the pNext of the VkDependencyInfo adds is left out.")
                self.add(
                    Call(line, "barrier", self._barriers(info, "2"), flags=info.fields.get("dependencyFlags"))
                )
            elif "2" in word and cells and len(cells) < 4 and not held:
                source = scalar(cells[-1 if "cmd" in word else 0].value).text
                self.tell(line, f"the call's barriers are in `{source:.80}`, which is not in the paste.")
            else:
                return "2" not in word and self._legacy(line, word, cells)
        elif re.search(r"(queue|^)submit2?(khr)?$", word) and any(
            _kind_of_call(each) == "submit" for each in held
        ):
            at = next(
                n
                for n, c in enumerate(cells)
                if isinstance(s := pointee(c.value), Struct) and _kind_of_call(s) == "submit"
            )
            holder = Struct(line, fields={"pSubmits": cells[at], "submitCount": Cell(Known(ALL))})
            if at and isinstance(cells[at - 1].value, Known):
                holder.fields["submitCount"] = cells[at - 1]
            self.queues.add(plain(scalar(cells[0].value)) if at else node.parts[0].text.removesuffix(name))
            if len(self.queues) > 1:
                self.tell(line, "the code submits to more than one queue. The import has all on one.")
            fence = next(iter(cells[at + 1 :]), None)
            self.add(Call(line, "submit", self.structs(holder, "pSubmits", "SubmitInfo"), fence=fence))
        elif info := next((each for each in held if "pDependencies" in each.fields), None):
            if dependencies := self.structs(info, "pDependencies", "SubpassDependency"):
                self.add(Call(line, "pass", dependencies))
        elif is_command(word):
            self.left_out[line, name] = None
            for each in (each for cell in cells if "event" in word for each in reachable(cell.value)):
                if isinstance(each, Struct):
                    each.taken = True
        else:
            return False
        return True

    def _legacy(self, line: int, word: str, cells: list[Cell]) -> bool:
        is_vulkans = "cmdpipeline" in word
        first = scalar(cells[0].value).text if cells else ""
        if is_vulkans or (not _kind(cells[0].value) and _COMMAND_BUFFER.search(first) if cells else False):
            cells = cells[len(cells) not in (6, 9) or not is_vulkans :]
        if word == "vkcmdpipelinebarrier" and len(cells) < 9:
            raise Problem(line, f"vkCmdPipelineBarrier has 10 arguments, but this call has {len(cells) + 1}.")
        if any(isinstance(c.value, Known) and c.value.kind in ACCOUNTED for c in cells[2:]):
            return False  # an engine's function with a name like Vulkan's
        if len(cells) < 3 or any(
            isinstance(pointee(c.value), Struct) or _kind(c.value) not in ("", "stage") for c in cells[:2]
        ):
            return False
        if (
            not is_vulkans
            and len(cells) < 6
            and not any(_kind(c.value) or "stage" in scalar(c.value).text.lower() for c in cells[:2])
        ):
            return False
        holder, rest = Struct(line), cells[3:]
        flags = None if isinstance(pointee(cells[2].value), Struct) else cells[2]
        if len(rest) >= 6:
            for name, count, given in zip(BARRIER_LISTS, rest[::2], rest[1::2], strict=False):
                holder.fields |= {count_of(name): count, name: given}
        elif len(rest) >= 3 and flags:
            for name, given in zip(BARRIER_LISTS, rest, strict=False):
                holder.set(name[1:], given.value, given.line)
        else:  # a wrapper that takes only some of the lists
            found = self._held_barriers(cells[2:])
            if not found and any(scalar(cell.value) != ZERO for cell in rest):
                self.tell(line, "the paste does not show which barriers the call is given.")
            self.add(Call(line, "barrier", found, (cells[0], cells[1]), flags))
            return True
        self.add(Call(line, "barrier", self._barriers(holder, ""), (cells[0], cells[1]), flags))
        return True

    @staticmethod
    def _held_barriers(cells: Sequence[Cell]) -> list[Struct]:
        found = (each for cell in cells for each in reachable(cell.value))
        return [each for each in found if isinstance(each, Struct) and _kind_of_call(each) == "barrier"]

    def helper(self, node: Node, name: str, cells: list[Cell]) -> Value | None:
        """For a function that is not in the paste. Returns the barrier that its arguments spell out."""
        builder = _builder(node)
        word, line = folded(name), node.parts[min(len(cells), bool(builder))].line
        scope = name.rpartition("::")[0].rpartition("::")[2].lower()
        word = scope + word if scope.endswith("memorybarrier") else word
        kinds = [_kind(cell.value) for cell in cells]
        if any(kinds):  # then a variable goes by its name
            kinds = [kind or _kind_named(cell.value) for kind, cell in zip(kinds, cells, strict=True)]
        if kinds.count("access") == 1:  # a 0 beside it is the other access mask
            at = kinds.index("access")
            zeros = [n for n in (at - 1, at + 1) if 0 <= n < len(cells) and cells[n].value == ZERO]
            kinds = ["access" if [n] == zeros else kind for n, kind in enumerate(kinds)]
        of = defaultdict[str, list[Cell]](list)
        for kind, cell in zip(kinds, cells, strict=True):
            of[kind].append(Cell(cell.value, line))
        if barriers := [each for each in self._held_barriers(cells) if each.fields]:
            if "barrier" in word and not re.match("init|fill|set|make|create|patch", word):
                stages = (of["stage"][0], of["stage"][1]) if len(of["stage"]) == 2 else None
                self.add(Call(line, "barrier", barriers, stages, is_guess=True))
                self.tell(
                    line,
                    f"`{name:.80}` is not in the paste. It is assumed to record the barriers that it is "
                    "given.",
                )
            else:
                self.tell(line, f"it is not known what `{name:.80}` does with the barrier that it is given.")
            return None
        for cell in cells:
            if (
                isinstance(struct := pointee(cell.value), Struct)
                and struct.kind
                and not struct.fields.keys() - {"sType"}
            ):
                struct.base, struct.origin = Open(f"{name}()"), ""  # it may fill the structure in
        is_named = node.name == "statement" and re.search("transition|barrier", word)
        if not is_named and not ((builder or _HELPER.search(word)) and any(of[kind] for kind in ACCOUNTED)):
            return None
        if self._built.get(builder) and len(of["stage"]) == 2 and not of["access"] + of["layout"]:
            stages = of["stage"][0], of["stage"][1]
            for struct in self._built[builder]:
                struct.type = struct.kind.rstrip("2")
            self.add(Call(line, "barrier", self._built.pop(builder), stages, is_guess=True))
            return None
        if not any(len(of[kind]) == 2 for kind in ACCOUNTED):
            self.left_out[line, name] = None
            return None
        struct = self.heap.new(line, None, Open(f"{name.rpartition('::')[2]}@{line}"), "helper")
        for kind, names in zip(ACCOUNTED, (MASKS[::2], MASKS[1::2], LAYOUTS), strict=True):
            pair = of[kind] if len(of[kind]) == 2 else []
            struct.fields |= dict(zip(names, pair, strict=False))
        others = (c for c in of[""] if isinstance(c.value, Open) and not _COMMAND_BUFFER.search(c.value.text))
        subject = "image" if of["layout"] or "image" in word else "buffer" if "buffer" in word else ""
        struct.type = f"{subject.capitalize()}MemoryBarrier2"
        if subject and (handle := max(others, key=_is_resource, default=None)):
            struct.fields[subject] = handle
        ranges = [c for c in cells if isinstance(s := c.value, Struct) and s.kind == "ImageSubresourceRange"]
        aspects = [Cell(Struct(line, fields={"aspectMask": c}, base=struct.base)) for c in of["aspect"]]
        if ranges or aspects:
            struct.fields["subresourceRange"] = (ranges or aspects)[0]
        self.tell(
            line,
            f"`{name:.80}` is not in the paste. It is assumed to record a barrier, with each source mask or "
            "layout before its destination.",
        )
        if builder and not of["stage"]:
            self._built.setdefault(builder, []).append(struct)
        return struct

    def all_calls(self) -> list[Call]:
        """With a call for the structures that none takes, where they were made."""
        found = list(enumerate(self.calls))
        for (before, kind, *_), group in groupby(self._strays(), key=lambda pair: pair[0]):
            self.heed(*(structs := [struct for _, struct in group]))
            found.append(
                (before, Call(structs[0].line, kind, structs, is_guess=structs[0].origin == "helper"))
            )
            if (
                kind == "barrier"
                and structs[0].origin != "helper"
                and any(c.kind == kind for c in self.calls)
            ):
                self.tell(structs[0].line, "no call takes this barrier. It is shown as a call of its own.")
        if sum(len(call.structs) for _, call in found) > limits.SOURCE_BARRIERS:
            raise Problem(
                found[-1][1].line, f"the limit is {limits.SOURCE_BARRIERS:,} barriers in one paste."
            )
        placed = [call.line for _, call in found] if len(found) > len(self.calls) else [0]
        for node, before in self._unknown:
            is_between = 0 < before < len(self.calls) or min(placed) < node.line < max(placed)
            if may_record(node, self._buffers, is_between):
                self.left_out[node.line, node.parts[0].name] = None
        for (line, name), count in self.callbacks.items():
            if count < len(self.calls):
                self.tell(line, f"`{name:.80}` is assumed to run its code at once, and not later.")
        if lines := [str(line) for line in sorted(self.exits)]:
            self.remarks[
                f"The code may leave early, at line {listed(lines)}. The import assumes that it does not."
            ] = None
            self.incomplete = True
        if commands := [f"`{name:.80}` (line {line})" for line, name in sorted(self.left_out)]:
            self.remarks[f"These calls are left out: {listed(commands)}."] = None
            self.incomplete = True
        return [
            call
            for _, call in sorted(found, key=lambda pair: (pair[0], any(pair[1] is c for c in self.calls)))
        ]

    def _strays(self) -> Iterator[tuple[tuple[int, str, bool, int], Struct]]:
        chained = {id(pointee(s.fields["pNext"].value)) for s in self.heap.structs if "pNext" in s.fields}
        resources: set[str] = set()
        commands = {node.line for node, _ in self._unknown if may_record(node, self._buffers, False)}
        commands |= {line for line, _ in self.left_out}
        batch, listed_in, previous = 0, "", 0
        for struct in self.heap.structs:
            kind, has = _kind_of_call(struct), struct.fields.keys()
            states = has & {*MASKS, *LAYOUTS} or (
                kind == "submit" and any("Semaphore" in name for name in has)
            )
            is_partial = struct.base and struct.origin != "undeclared" and not has & {*MASKS[1::2]}
            is_engines = (
                not struct.type and (self.calls or not has & {*MASKS} or is_partial) and "sType" not in has
            )
            if struct.taken or not kind or not states or is_engines or id(struct) in chained:
                continue
            own = {scalar(struct.fields[name].value).text for name in has & {"image", "buffer"}}
            own = own or ({"?"} if struct.base and struct.origin != "undeclared" else set())
            is_apart = any(previous < line < struct.line for line in commands)
            previous = struct.line
            is_apart = is_apart or bool(own & resources) or struct.origin == "helper"
            if (is_apart and kind == "barrier") or struct.listed_in != listed_in:
                batch, resources, listed_in = batch + 1, set(), struct.listed_in
            resources |= own
            yield (struct.calls_before, kind, struct.kind.endswith("2"), batch), struct
