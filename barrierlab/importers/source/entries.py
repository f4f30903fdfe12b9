"""Pasted calls as barrier steps."""

import re
from dataclasses import dataclass, field

from barrierlab.importers import extensions
from barrierlab.importers.naming import printable
from barrierlab.importers.source import values
from barrierlab.importers.source.structs import RANGE, Call, Struct, Value
from barrierlab.importers.source.syntax import Problem, spelled
from barrierlab.path import limits
from barrierlab.path.parts import Entry, Ref
from barrierlab.path.steps import Barrier
from barrierlab.spec.enums import Aspect
from barrierlab.spec.tables import Layout

_IMAGE_FIELDS = ("image", "oldLayout", "newLayout", "subresourceRange", *RANGE)
_BUFFER_FIELDS = ("buffer", "offset", "size")
_STAGES = ("srcStageMask", "dstStageMask")
_HANDLE_NOISE = re.compile(r"^[*&]+|^(?:this|self|h)\.|(?:\.(?:get|handle|raw|as_raw|clone)\(\))+$")
_OUTSIDE = re.compile(r"(?i)queue_?family_?(external|foreign)|^429496729[34]$")
_SYNC2_NAME = re.compile(r"_2_|Flag(Bit)?s2")


@dataclass
class Converter:
    notes: dict[str, None] = field(default_factory=dict)
    incomplete: bool = False
    is_image: dict[str, bool] = field(default_factory=dict)
    # By the entry's step id and index: how the paste spells its two queue families.
    transfers: dict[tuple[int, int], tuple[str, str]] = field(default_factory=dict)

    def tell(self, sentence: str, may_cure: bool = True) -> None:
        """`may_cure` is for what, if it were known, might remove a fault that the barriers seem to have."""
        self.notes[sentence] = None
        self.incomplete |= may_cure

    def step(self, call: Call) -> Barrier:
        shared = None
        if call.stages:
            shared = values.stages(_STAGES[0], call.stages[0]), values.stages(_STAGES[1], call.stages[1])
        entries = tuple(self._entry(struct, shared) for struct in call.barriers)
        if shared and not entries:
            entries = (Entry(**vars(extensions.masks(shared[0], 0, shared[1], 0, self.tell))),)
        by_region = bool(call.flags and values.flags("dependencyFlags", call.flags) & 1)
        step = Barrier(barriers=entries, by_region=by_region, api="legacy" if shared else "sync2")
        for index, struct in enumerate(call.barriers):
            if entries[index].resource and (families := self._transfer(struct)):
                self.transfers[step.id, index] = families
            if entries[index].resource and struct.type and not struct.open_ended:
                self._tell_omitted_range(struct)
        return step

    def _tell_omitted_range(self, struct: Struct) -> None:
        """An abridged paste and a forgotten count look the same."""
        needed = ("size",) if "Buffer" in (struct.type or "") else ("aspectMask", "levelCount", "layerCount")
        omitted = [name for name in needed if name not in struct.fields]
        omitted = ["subresourceRange"] if len(omitted) == 3 else omitted
        if omitted and "subresourceRange" not in struct.fields:
            self.tell(
                f"Line {struct.line}: the barrier sets no {' or '.join(omitted)}. It is taken to cover "
                "everything, but if your program omits that too, it is 0, which Vulkan does not allow.",
                may_cure=False,
            )

    def _transfer(self, struct: Struct) -> tuple[str, str] | None:
        src, dst = _families(struct)
        if src == dst:
            return None
        if str(values.ALL) in (src, dst):
            why = "only one of its queue families is IGNORED"
        elif _OUTSIDE.search(src) or _OUTSIDE.search(dst):
            why = "the lab has no external queues"
        else:
            return src, dst
        self.tell(f"Line {struct.line}: the barrier is taken to transfer no ownership, since {why}.")
        return None

    def _entry(self, struct: Struct, shared: tuple[int, int] | None) -> Entry:
        fields = struct.fields
        if struct.cut_off:
            raise Problem(struct.line, "the barrier that starts here is cut off.")
        if struct.open_ended and not fields:
            raise Problem(struct.line, "a barrier comes from a helper or variable that is not in the paste.")
        if not shared and _is_legacy(struct):
            cause = "a legacy barrier's stages are arguments of vkCmdPipelineBarrier. Paste that call too."
            raise Problem(struct.line, cause)
        is_image = "Image" in (struct.type or "") or not fields.keys().isdisjoint(_IMAGE_FIELDS)
        needed = ["srcAccessMask", "dstAccessMask", *([] if shared else _STAGES)]
        needed += ["oldLayout", "newLayout"] if is_image else []
        if struct.open_ended and (lacking := sorted(name for name in needed if name not in fields)):
            raise Problem(struct.line, f"{lacking[-1]} is left to a helper that is not in the paste.")

        def get(name: str) -> Value:
            return fields.get(name) or Value.of("0", struct.line)

        src, dst = shared or (values.stages(name, get(name)) for name in _STAGES)
        src_access, dst_access = (values.accesses(name, get(name)) for name in needed[:2])
        entry = Entry(**vars(extensions.masks(src, src_access, dst, dst_access, self.tell)))
        if is_image:
            old, new = (values.layout(name, get(name), self.tell) for name in ("oldLayout", "newLayout"))
            if old == Layout.PREINITIALIZED:
                self.tell("The lab has no linear images, so GENERAL stands in for PREINITIALIZED.")
                old = Layout.GENERAL
            return entry.but(resource=self._image(struct), old_layout=old, new_layout=new)
        if "Buffer" in (struct.type or "") or not fields.keys().isdisjoint(_BUFFER_FIELDS):
            return entry.but(resource=self._buffer(struct))
        return entry

    def _name(self, struct: Struct, kind: str) -> str:
        text = spelled(struct.fields[kind].tokens) if kind in struct.fields else ""
        name = printable(_HANDLE_NOISE.sub("", text)) or kind
        if self.is_image.setdefault(name, kind == "image") != (kind == "image"):
            name = f"{name}_{kind}"
            self.is_image[name] = kind == "image"
        return name

    def _numbers(
        self, struct: Struct, first: str, count: str, most: int, whole: str
    ) -> tuple[int, int | None]:
        """A start, and a count or None for all the rest. Where either is unknown, it is everything."""
        try:
            start, length = (
                values.count(name, struct.fields[name]) if name in struct.fields else default
                for name, default in ((first, 0), (count, values.ALL))
            )
        except values.Unresolved as problem:
            self.tell(f"Line {problem.line}: {problem} The barrier is taken to cover {whole}.")
            return 0, None
        if length == 0:
            raise Problem(struct.fields[count].line, f"{count} is 0, which Vulkan does not allow.")
        if start < 0 or start + max(length, 1) > most:
            raise Problem(struct.line, f"{first} and {count} reach past the limit of {most:,}.")
        return start, None if length == values.ALL else length

    def _buffer(self, struct: Struct) -> Ref:
        offset, size = self._numbers(struct, "offset", "size", limits.BUFFER_BYTES, "the whole buffer")
        return Ref(name=self._name(struct, "buffer"), offset=offset, size=size)

    def _image(self, struct: Struct) -> Ref:
        """`mip` without `mips` means "and all after it" here. `pasted` settles that against the image."""
        if unknown := struct.fields.get("subresourceRange"):
            self.tell(
                f"Line {unknown.line}: subresourceRange depends on `{spelled(unknown.tokens):.80}`, whose "
                "value "
                "is not in the paste. The barrier is taken to cover the whole image."
            )
        mip, mips = self._numbers(struct, "baseMipLevel", "levelCount", limits.MIPS, "every mip")
        layer, layers = self._numbers(struct, "baseArrayLayer", "layerCount", limits.LAYERS, "every layer")
        aspect = None
        try:
            if "aspectMask" in struct.fields:
                given = struct.fields["aspectMask"]
                if not (bits := values.aspects("aspectMask", given)):
                    raise Problem(given.line, "aspectMask is 0, which Vulkan does not allow.")
                aspect = Aspect(bits & 7) or None
        except values.Unresolved as problem:
            self.tell(f"Line {problem.line}: {problem} The barrier is taken to cover every aspect.")
        name = self._name(struct, "image")
        first_mip, first_layer = (mip if mip or mips else None), (layer if layer or layers else None)
        return Ref(name=name, mip=first_mip, mips=mips, layer=first_layer, layers=layers, aspect=aspect)


def _is_legacy(struct: Struct) -> bool:
    if not struct.fields.keys().isdisjoint(_STAGES):
        return False
    if struct.type:
        return not struct.type.endswith("2")
    return not any(_SYNC2_NAME.search(spelled(value.tokens)) for value in struct.fields.values())


def _families(struct: Struct) -> tuple[str, str]:
    found = []
    for name in ("srcQueueFamilyIndex", "dstQueueFamilyIndex"):
        value = struct.fields.get(name) or Value.of("0", struct.line)
        try:
            found.append(str(values.count(name, value)))
        except values.Unresolved:
            found.append(spelled(value.tokens)[:80])
    return found[0], found[1]


def first_layout(steps: tuple[Barrier, ...], name: str) -> Layout:
    """The layout that the first barrier on an image finds it in."""
    return next(
        e.old_layout for step in steps for e in step.barriers if e.resource and e.resource.name == name
    )
