"""Recorded calls as steps. What a field leaves open becomes a question, and the widest value stands in."""

import re
from collections import Counter
from dataclasses import dataclass, field

from barrierlab.importers import extensions
from barrierlab.importers.naming import printable, unused
from barrierlab.importers.source.questions import read_range
from barrierlab.importers.source.recorder import Call, Recorder
from barrierlab.importers.source.structs import (
    FAMILIES,
    LAYOUTS,
    MASKS,
    RANGE,
    Array,
    Cell,
    Struct,
    pointee,
    scalar,
    type_named,
)
from barrierlab.importers.source.values import (
    AGAIN,
    ALL,
    ZERO,
    Formula,
    Known,
    Mention,
    Open,
    Problem,
    Scalar,
    apply,
    cast,
    opens,
    plain,
)
from barrierlab.path import limits
from barrierlab.path import steps as ops
from barrierlab.path.commands.passes import SubpassDependency
from barrierlab.path.model import Semaphore
from barrierlab.path.parts import Entry, Masks, Ref, SemaphoreUse
from barrierlab.spec.enums import Aspect
from barrierlab.spec.tables import LAYOUT_NUMBERS, Access, Layout, Stage

_HANDLE_NOISE = re.compile(
    r"^[*&]+|^(?:this|self|h)(?:\.|->)|(?i:\.(?:get_?|vk_?)?(?:get|handle|raw|image|buffer)(?:\(\))?)+$"
)
_OUTSIDE = re.compile(r"(?i)queue_?family_?(external|foreign)|^429496729[34]$")
_WIDEST = {
    "stage": Known(Stage.ALL_COMMANDS, "stage"),
    "access": Known(Access.MEMORY_READ | Access.MEMORY_WRITE, "access"),
    "layout": Known(LAYOUT_NUMBERS[Layout.GENERAL], "layout"),
}
_LEGACY_BITS = (1 << 32) - 1


def _known_part(value: Scalar) -> list[Known]:
    """The terms of `A | open | B`."""
    if isinstance(value, Formula) and value.operator == "|":
        return [term for operand in value.operands for term in _known_part(operand)]
    return [value] if isinstance(value, Known) else []


@dataclass
class Converter:
    recorder: Recorder
    used: set[Mention] = field(default_factory=set)  # the names that are in the steps
    is_image: dict[str, bool] = field(default_factory=dict)
    semaphores: dict[str, Semaphore] = field(default_factory=dict)
    # By the step's id and the entry's index: how the paste spells its two queue families,
    transfers: dict[tuple[int, int], tuple[str, str]] = field(default_factory=dict)
    # and its line, with the fields that are open.
    origins: dict[tuple[int, int], tuple[int, tuple[str, ...]]] = field(default_factory=dict)
    _open: list[str] = field(default_factory=list)
    _names: dict[str, str] = field(default_factory=dict)
    _signals: Counter[str] = field(default_factory=Counter)
    _values: dict[tuple[str, str], int] = field(default_factory=dict)

    def _field(self, struct: Struct, name: str) -> Cell:
        if name in struct.fields:
            return struct.fields[name]
        if struct.origin == "uninitialized":
            return Cell(Open(f"{name}@{struct.line}"), struct.line)
        return Cell(
            struct.base.extended(f".{name}") if struct.base and struct.origin != "undeclared" else ZERO,
            struct.line,
        )

    def _read(self, cell: Cell, name: str, kind: str, placeholder: str) -> Scalar:
        questions, value = self.recorder.questions, scalar(cell.value)
        for each in opens(questions.resolved(value, answers=False)):
            if each.problem:
                raise Problem(each.problem.line, f"{name}: {each.problem}")
            is_all = each == questions.resolved(value, answers=False) or kind != "layout"
            questions.ask(each, kind if is_all else "number", cell.line, f"for {name}", placeholder)
        value = questions.resolved(value)
        if isinstance(value, Known) and value.kind not in ("", kind):
            raise Problem(
                cell.line,
                f"{name}: {value.text} is a{'n' * (value.kind[0] == 'a')} {value.kind}, and no {kind}.",
            )
        if not isinstance(value, Known):
            self._open.append(name)
        return value

    def _bits(self, cell: Cell, name: str, kind: str, is_legacy: bool = False) -> int:
        value = self._read(cell, name, kind, _WIDEST[kind].text)
        terms = _known_part(value) if kind != "layout" or isinstance(value, Known) else []
        number = 0 if isinstance(value, Known) else _WIDEST[kind].number
        for term in terms:
            number |= term.number & (1 << 64) - 1
        if is_legacy and number >> 32 and all(term.number >= 0 for term in terms):
            cure = "Use vkCmdPipelineBarrier2, or a name without `_2`."
            self.recorder.truncated(cell.line, name, Known(number & ~_LEGACY_BITS, kind), cure)
        number &= _LEGACY_BITS if is_legacy else number
        for mention in (mention for term in terms for mention in term.mentions):
            if mention.number == number if kind == "layout" else mention.number & number == mention.number:
                self.used.add(mention)
        return int(number)

    def _tell(self, line: int) -> extensions.Tell:
        return lambda sentence: self.recorder.tell(line, sentence)

    def _masks(self, struct: Struct, shared: tuple[Cell, Cell] | None, is_legacy: bool) -> Masks:
        cells = {name: self._field(struct, name) for name in MASKS} | dict(
            zip(MASKS[::2], shared or (), strict=False)
        )
        bits = [
            self._bits(cells[name], name, "stage" if "Stage" in name else "access", is_legacy)
            for name in MASKS
        ]
        for at in (0, 2):  # ALL_COMMANDS does not stand for the host
            if MASKS[at] in self._open and bits[at + 1] & (Access.HOST_READ | Access.HOST_WRITE):
                bits[at] |= Stage.HOST
        return extensions.masks(bits[0], bits[1], bits[2], bits[3], self._tell(struct.line))

    def _flags(self, cell: Cell | None) -> int:
        value = self._read(cell, "dependencyFlags", "dependency flag", "0") if cell else ZERO
        return sum(term.number for term in _known_part(value))

    def _check(self, struct: Struct) -> None:
        mistake, kind = self.recorder.mistake, struct.kind
        stated = struct.fields.get("sType")
        if (
            stated
            and struct.type
            and type_named(text := scalar(stated.value).text) != kind
            and "STRUCTURE_TYPE" in text
        ):
            mistake(
                stated.line, f"the sType of a Vk{kind} is {text:.80}, which is that of another structure."
            )
        if struct.origin == "uninitialized":
            names = ("sType", "pNext", *(FAMILIES if kind[0] in "IB" else ())) if "Barrier" in kind else ()
            names += (
                MASKS
                if kind.endswith("2") or kind.startswith("Subpass")
                else MASKS[1::2] * ("Barrier" in kind)
            )
            if unset := [name for name in names if name not in struct.fields]:
                mistake(
                    struct.line,
                    f"the Vk{kind} has no initializer, so {', '.join(unset)} may hold anything. Add "
                    f"`= {{}}`.",
                )

    def steps(self, call: Call) -> list[ops.Step]:
        for struct in call.structs:
            self._check(struct)
        if call.kind == "submit":
            return [self._submit(s, call.fence if s is call.structs[-1] else None) for s in call.structs]
        return [self._barrier(call)] if call.kind == "barrier" else self._pass(call)

    def _barrier(self, call: Call) -> ops.Barrier:
        shared, structs = call.stages, call.structs
        if shared is None and any(
            not s.kind.endswith("2")
            and not s.fields.keys() & {*MASKS[::2]}
            and (s.type or "sType" in s.fields)
            for s in structs
        ):
            src, dst = (Cell(Open(f"{name}@{call.line}"), call.line) for name in MASKS[::2])
            shared = src, dst  # a legacy barrier's stages are arguments of its call
        self._open = []
        flags = self._flags(call.flags)
        step = ops.Barrier(
            by_region=bool(flags & 1),
            view_local=bool(flags & 2),
            feedback_loop=bool(flags & 8),
            all_stages=bool(flags & 32),
            api="legacy" if shared else "sync2",
        )
        entries, is_open = [], False
        for index, struct in enumerate(structs or [Struct(call.line)] * bool(shared)):
            self._open = []
            entries.append(self._entry(struct, shared))
            self.origins[step.id, index] = (struct.line if len(structs) > 1 else call.line), tuple(self._open)
            is_open |= bool(self._open) or struct.origin == "helper"
            if entries[-1].resource and (families := self._transfer(struct)):
                self.transfers[step.id, index] = families
        return step.but(barriers=tuple(entries), assumed=is_open or call.is_guess)

    def _entry(self, struct: Struct, shared: tuple[Cell, Cell] | None) -> Entry:
        entry = Entry(
            **vars(self._masks(struct, shared, shared is not None and not struct.kind.endswith("2")))
        )
        if struct.kind.startswith("Buffer"):
            offset, size = self._numbers(struct, "offset", "size", limits.BUFFER_BYTES, "the whole buffer")
            self._tell_omitted(struct, struct, ("size",))
            return entry.but(resource=Ref(name=self._resource(struct, "buffer"), offset=offset, size=size))
        if not struct.kind.startswith("Image"):
            is_stated = struct.type or (not struct.base and ("sType" in struct.fields or not struct.fields))
            if not (is_stated or struct.origin == "undeclared") or struct.fields.keys() & {*FAMILIES}:
                self.recorder.tell(
                    struct.line, "the barrier's type is not in the paste. It is shown as global."
                )
            return entry
        try:
            numbers = [self._bits(self._field(struct, name), name, "layout") for name in LAYOUTS]
            old, new = (extensions.layout(number, self._tell(struct.line)) for number in numbers)
        except ValueError as error:
            raise Problem(struct.line, str(error)) from None
        if old == Layout.PREINITIALIZED:
            self.recorder.tell(
                struct.line, "the lab has no linear images, so GENERAL stands in for PREINITIALIZED."
            )
            old = Layout.GENERAL
        return entry.but(resource=self._image(struct), old_layout=old, new_layout=new)

    def _transfer(self, struct: Struct) -> tuple[str, str] | None:
        if not struct.fields.keys() & {*FAMILIES}:
            return None
        values = [
            self.recorder.questions.resolved(scalar(self._field(struct, name).value)) for name in FAMILIES
        ]
        values = [cast(value, "u32") if isinstance(value, Known) else value for value in values]
        src, dst = (str(ALL) if value == Known(_LEGACY_BITS) else plain(value)[:80] for value in values)
        if src == dst:
            return None
        is_decided = all(isinstance(value, Known) or _OUTSIDE.search(value.text) for value in values)
        differ = self.recorder.questions.truth(apply("!=", *values)) if not is_decided else True
        if differ is None and str(ALL) not in (src, dst):
            options = "yes, the barrier transfers ownership", "no"
            differ = not self.recorder.questions.choose(
                struct.line, f"Do `{src}` and `{dst}` differ?", options, 0, src + dst
            )
        if differ is False:
            return None
        if str(ALL) in (src, dst):
            why = "only one of its queue families is IGNORED"
        elif _OUTSIDE.search(src) or _OUTSIDE.search(dst):
            why = "the lab has no external queues"
        else:
            return src, dst
        self.recorder.tell(struct.line, f"the barrier is assumed to transfer no ownership, since {why}.")
        return None

    def _name(self, cell: Cell, otherwise: str, is_depth: bool = False) -> str:
        """Two values get two names, but for the like-named parameters of two functions."""
        handle = self.recorder.questions.resolved(scalar(cell.value))
        name = printable(_HANDLE_NOISE.sub("", plain(handle))) if isinstance(handle, Open) else ""
        if not name:
            return otherwise
        text = self.recorder.questions.spelt_out(handle.text)
        key = re.sub(rf" ?{AGAIN}\d+", "", text).removeprefix("self.")
        key = re.sub(r"@[^\d.]\w*$", "@" * is_depth, key)
        if key in self._names and (AGAIN in text or (text != handle.text and self._names[key] != name)):
            is_apart = AGAIN in text and AGAIN not in handle.text  # two variables are likelier two resources
            sentence = (
                f"`{name:.80}` is assumed {'not ' * is_apart}to be the earlier `{self._names[key]:.80}`."
            )
            self.recorder.tell(cell.line, sentence)
            key = handle.text if is_apart else key
        if key not in self._names:
            self._names[key] = (
                name if name not in self._names.values() else unused(name, self._names.values())
            )
        return self._names[key]

    def _resource(self, struct: Struct, kind: str, is_depth: bool = False) -> str:
        cell = self._field(struct, kind)
        if (
            struct.type
            and struct.origin != "undeclared"
            and (cell.value == ZERO or (kind not in struct.fields and not struct.base))
        ):
            self.recorder.mistake(struct.line, f"the barrier names no {kind}. Set its `{kind}`.")
        is_outside = struct.base and struct.origin not in ("helper", "undeclared")
        if is_outside and kind not in struct.fields:
            sentence = (
                f"the barrier's {kind} is not in the paste. It is assumed to be that of no other barrier."
            )
            self.recorder.tell(struct.line, sentence, may_cure=False)
        name = self._name(cell, kind, is_depth) if kind in struct.fields or is_outside else kind
        if self.is_image.setdefault(name, kind == "image") != (kind == "image"):
            name = f"{name}_{kind}"
            self.is_image[name] = kind == "image"
        return name

    def _tell_omitted(self, struct: Struct, holder: Struct, needed: tuple[str, ...]) -> None:
        """An abridged paste and a forgotten count look the same."""
        omitted = [name for name in needed if name not in holder.fields]
        if omitted and struct.type and not holder.base:
            self.recorder.tell(
                struct.line,
                f"the barrier sets no {'subresourceRange' if len(omitted) == 3 else ' or '.join(omitted)}. "
                "It is assumed to cover everything, but if your program omits that too, it is 0, which "
                "Vulkan does not allow.",
                may_cure=False,
            )

    def _numbers(
        self, struct: Struct, first: str, count: str, most: int, whole: str
    ) -> tuple[int, int | None]:
        """A start, and a count or None for all the rest. Where the start is open, it is everything."""
        is_whole = count not in struct.fields and (not struct.base or struct.origin == "undeclared")
        cells = self._field(struct, first), Cell(Known(ALL)) if is_whole else self._field(struct, count)
        start, length = (
            self._read(cell, name, "number", whole) for cell, name in zip(cells, (first, count), strict=True)
        )
        if not isinstance(start, Known):
            return 0, None
        length = length if isinstance(length, Known) else Known(ALL)
        type = "u64" if count == "size" else "u32"
        size = None if cast(length, type) == cast(Known(ALL), type) else length.number
        if size == 0:
            self.recorder.mistake(
                cells[1].line, f"{count} is 0, which Vulkan does not allow. The barrier is shown for {whole}."
            )
        elif start.number < 0 or (size or 1) < 0 or start.number + (size or 1) > most:
            self.recorder.tell(
                struct.line,
                f"{first} and {count} reach past the limit of {most:,}. The barrier is shown for {whole}.",
            )
        else:
            return start.number, size
        return 0, None

    def _image(self, struct: Struct) -> Ref:
        """`mip` without `mips` means "and all after it" here. `pasted` settles that against the image."""
        cell = self._field(struct, "subresourceRange")
        part = pointee(self.recorder.heap.converted(cell.value, "VkImageSubresourceRange", cell.line))
        if not isinstance(part, Struct):
            part = Struct(
                cell.line,
                base=None
                if part == ZERO or (struct.origin == "undeclared" and "subresourceRange" not in struct.fields)
                else Open(scalar(part).text),
            )
        part.fields |= {name: struct.fields[name] for name in RANGE if name in struct.fields}
        if part.base and not part.fields:
            if not (
                answer := self.recorder.questions.ask(
                    part.base, "range", cell.line, "for subresourceRange", "the whole image"
                )
            ):
                self._open.append("subresourceRange")
                return Ref(name=self._resource(struct, "image"))
            part.fields = {
                name: Cell(each, cell.line) for name, each in zip(RANGE, read_range(answer), strict=True)
            }
        self._tell_omitted(struct, part, ("aspectMask", "levelCount", "layerCount"))
        mip, mips = self._numbers(part, "baseMipLevel", "levelCount", limits.MIPS, "every mip")
        layer, layers = self._numbers(part, "baseArrayLayer", "layerCount", limits.LAYERS, "every layer")
        aspects = self._read(self._field(part, "aspectMask"), "aspectMask", "aspect", "every aspect")
        if "aspectMask" in part.fields and isinstance(aspects, Known) and not aspects.number:
            self.recorder.mistake(
                part.fields["aspectMask"].line, "aspectMask is 0, which Vulkan does not allow."
            )
        return Ref(
            name=self._resource(struct, "image", isinstance(aspects, Known) and aspects.number > 1),
            mip=mip if mip or mips else None,
            mips=mips,
            layer=layer if layer or layers else None,
            layers=layers,
            aspect=(Aspect(aspects.number & 7) or None) if isinstance(aspects, Known) else None,
        )

    def _pass(self, call: Call) -> list[ops.Step]:
        """The dependencies, in a pass that has the subpasses they name and nothing else."""
        dependencies, step, is_open = [], ops.BeginRenderPass(), False
        for index, struct in enumerate(call.structs):
            self._open = []
            chained = pointee(struct.fields["pNext"].value) if "pNext" in struct.fields else None
            masks = (
                self._masks(chained, None, False)
                if isinstance(chained, Struct)
                else self._masks(struct, None, True)
            )
            ends: list[int | str] = []
            for name, placeholder in (("srcSubpass", "external"), ("dstSubpass", 0)):
                value = self._read(self._field(struct, name), name, "number", str(placeholder))
                number = value.number if isinstance(value, Known) else placeholder
                ends.append("external" if number in (ALL, _LEGACY_BITS) else number)
                if isinstance(ends[-1], int) and not 0 <= ends[-1] < limits.SUBPASSES:
                    raise Problem(struct.line, f"{name} is past the limit of {limits.SUBPASSES} subpasses.")
            flags = self._flags(struct.fields.get("dependencyFlags"))
            more = {
                "src": ends[0],
                "dst": ends[1],
                "by_region": bool(flags & 1),
                "view_local": bool(flags & 2),
            }
            dependencies.append(SubpassDependency(**vars(masks), feedback_loop=bool(flags & 8)).but(**more))
            self.origins[step.id, index] = struct.line, tuple(self._open)
            is_open |= bool(self._open)
        is_sync2 = any("pNext" in struct.fields for struct in call.structs)
        return [
            step.but(dependencies=tuple(dependencies), assumed=is_open, api="sync2" if is_sync2 else "legacy")
        ]

    def _use(self, semaphore: Cell, stage: int, value: Cell | None, signals: bool) -> SemaphoreUse:
        """A timeline's values are counted anew: a wait for one that the paste does not signal is for 0."""
        name = self._name(semaphore, "semaphore")
        stated = self.recorder.questions.resolved(scalar(value.value)) if value else ZERO
        if stated != ZERO or name not in self.semaphores:
            self.semaphores[name] = Semaphore(type="binary" if stated == ZERO else "timeline")
        is_timeline = self.semaphores[name].type == "timeline"
        if signals and is_timeline:
            self._signals[name] += 1
            self._values[name, stated.text] = self._signals[name]
        number = self._values.get((name, stated.text), 0) if is_timeline else None
        return SemaphoreUse(
            semaphore=name, stage=extensions.stages(stage, self._tell(semaphore.line)), value=number
        )

    def _submit(self, struct: Struct, fence: Cell | None) -> ops.Submit:
        recorder, is_legacy = self.recorder, not struct.kind.endswith("2")
        chained = pointee(struct.fields["pNext"].value) if "pNext" in struct.fields else None
        uses: dict[str, list[SemaphoreUse]] = {"Wait": [], "Signal": []}
        self._open = []
        for side, found in uses.items():
            for info in recorder.structs(struct, f"p{side}SemaphoreInfos", "SemaphoreSubmitInfo"):
                stage = self._bits(self._field(info, "stageMask"), "stageMask", "stage")
                if info.base and "value" not in info.fields:
                    recorder.tell(
                        struct.line, f"the semaphore of `{plain(info.base):.80}` is assumed to be binary."
                    )
                found.append(
                    self._use(
                        self._field(info, "semaphore"), stage, info.fields.get("value"), side == "Signal"
                    )
                )
            if isinstance(chained, Open) and is_legacy:
                recorder.tell(
                    struct.line, "pNext is not in the paste, so the semaphores are assumed to be binary."
                )
            values = recorder.items(chained, f"p{side}SemaphoreValues") if isinstance(chained, Struct) else []
            given = self._field(struct, "pWaitDstStageMask")
            stages = given.value.cells if isinstance(given.value, Array) else [given] * (given.value != ZERO)
            rest = given.value.base if isinstance(given.value, Array) else given.value
            for index, cell in enumerate(recorder.items(struct, f"p{side}Semaphores")):
                stage = int(Stage.ALL_COMMANDS)
                if side == "Wait":
                    if index >= len(stages) and isinstance(rest, Open):
                        stages = [*stages, Cell(rest.extended(f"[{index}]"))]
                    if index >= len(stages):
                        recorder.mistake(
                            given.line,
                            "pWaitDstStageMask lacks a stage mask for a semaphore that is waited for.",
                        )
                    else:
                        stage = self._bits(
                            Cell(stages[index].value, given.line), "pWaitDstStageMask", "stage", True
                        )
                found.append(
                    self._use(cell, stage, values[index] if index < len(values) else None, side == "Signal")
                )
        step = ops.Submit(
            wait=tuple(uses["Wait"]),
            signal=tuple(uses["Signal"]),
            fence=(fence and self._name(fence, "")) or None,
            api="legacy" if is_legacy else "sync2",
            assumed=bool(self._open),
        )
        self.origins[step.id, 0] = struct.line, tuple(self._open)
        return step
