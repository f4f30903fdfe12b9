"""What the shaders of a draw or a dispatch access: by their SPIR-V, or else by assumption."""

from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from operator import or_

from barrierlab.analysis.compile.spirv import Descriptor, DescriptorKind, Reflection
from barrierlab.importers.capture.bindings import COMPUTE, GRAPHICS, UNKNOWN_PIPELINE, Bindings, BoundSet
from barrierlab.importers.capture.descriptors import DescriptorInfo
from barrierlab.importers.capture.draft import Accessed, Draft
from barrierlab.importers.capture.guesses import Guesses
from barrierlab.importers.capture.passes import Passes
from barrierlab.importers.capture.pipelines import Shader
from barrierlab.path.parts import Ref
from barrierlab.spec.tables import Layout, Stage

_VERTEX, _FRAGMENT, _COMPUTE = 0x1, 0x10, 0x20
_MESH, _RAY_TRACING = 0xC0, 0x3F00
# Offsets and ranges that every desktop device takes.
_ALIGNMENT, _UNIFORM_BYTES = 16, 65536
_MOST_CANDIDATES = 16  # of an array whose index is not known: a device may allow no more in one stage

_NOT_SHOWN = "A shader uses a descriptor that the capture does not show. It is left out."

# By stage, and then by the field of `Uses`.
Accesses = defaultdict[Stage, defaultdict[str, dict[Ref, None]]]


def _stage(bit: int) -> Stage | None:
    """Extensions' stages go to the same stand-ins as they do in barriers."""
    if bit & (_VERTEX | _MESH):
        return Stage.VERTEX_SHADER
    return (
        Stage.FRAGMENT_SHADER
        if bit == _FRAGMENT
        else Stage.COMPUTE_SHADER
        if bit & (_COMPUTE | _RAY_TRACING)
        else None
    )


def _by_access(used: Descriptor) -> list[tuple[list[int] | None, bool, bool]]:
    """Its elements in groups, with whether each group is read and whether it is written."""
    if used.elements is None:
        return [([0] if used.length == 1 else None, used.reads, used.writes)]
    read, written = used.elements
    return [([element], element in read, element in written) for element in sorted(read | written)]


def _may_access(reflection: Reflection) -> bool:
    is_hidden = reflection.follows_addresses or not reflection.understood
    return is_hidden or any(used.reads or used.writes for used in reflection.descriptors)


class Shaders:
    def __init__(self, draft: Draft, bindings: Bindings, passes: Passes, guesses: Guesses) -> None:
        self._draft, self._bindings, self._passes, self._guesses = draft, bindings, passes, guesses
        self._accessed: Accessed = None

    def accesses(self, point: str, is_empty: bool) -> dict[Stage, dict[str, tuple[Ref, ...]]]:
        """A call of no vertices or groups accesses nothing this time, but may in the next frame."""
        self._accessed = "possibly" if is_empty else None
        pipeline, sets = self._bindings.pipelines.get(point), self._bindings.sets[point]
        usual = (
            (_VERTEX, _FRAGMENT) if point == GRAPHICS else (_COMPUTE if point == COMPUTE else _RAY_TRACING,)
        )
        shaders = self._bindings.shaders(point) or [Shader(bit, "", None) for bit in usual]
        if pipeline is UNKNOWN_PIPELINE:
            self._draft.guess("What a pipeline does that the capture does not create is assumed.")
        if pipeline and pipeline.layout:  # a set that an earlier pipeline left bound is not this one's
            layouts = dict(enumerate(pipeline.layout))
            sets = {index: bound for index, bound in sets.items() if layouts.get(index) == bound.set.layout}
            for index, layout in layouts.items() if not all(s.reflection for s in shaders) else ():
                if layout and index not in sets:
                    self._draft.unseen(_NOT_SHOWN, f"set {index}")
        found: Accesses = defaultdict(lambda: defaultdict(dict))
        for shader in shaders:
            if (stage := _stage(shader.stage)) is None:
                if not shader.reflection or _may_access(shader.reflection):
                    self._draft.unseen("The accesses of tessellation and geometry shaders are left out.")
            elif shader.reflection:
                self._reflected(shader.reflection, stage, sets, found)
            else:
                self._assumed(shader.stage, stage, shaders, sets, found)
        for fields in found.values():
            for ref in (*fields["storage_write"], *fields["storage"]):
                self._guesses.written(ref.name)
        return {
            stage: {name: tuple(refs) for name, refs in fields.items()} for stage, fields in found.items()
        }

    def _reflected(
        self, reflection: Reflection, stage: Stage, sets: dict[int, BoundSet], found: Accesses
    ) -> None:
        draft = self._draft
        if reflection.follows_addresses:
            draft.unseen("Accesses through buffer device addresses are left out.")
        if not reflection.understood:
            draft.unseen("Accesses by SPIR-V instructions that the lab does not know are left out.")
        for used in reflection.descriptors:
            if not (used.reads or used.writes) or used.kind == DescriptorKind.SAMPLER:
                continue
            bound = sets.get(used.set)
            slot = bound and bound.set.layout.get(used.binding)
            if used.kind == DescriptorKind.OTHER:
                draft.unseen("Accesses to acceleration structures and tensors are left out.")
            elif not bound or not slot:
                draft.unseen(_NOT_SHOWN, f"set {used.set} binding {used.binding}")
            elif slot.type != "INLINE_UNIFORM_BLOCK":
                for elements, reads, writes in _by_access(used):
                    for info, ref in self._descriptors(bound, used.binding, elements):
                        self._note(found[stage], info, ref, reads, writes)

    def _assumed(
        self, bit: int, stage: Stage, shaders: list[Shader], sets: dict[int, BoundSet], found: Accesses
    ) -> None:
        draft = self._draft
        if draft.objects.has_addresses:
            draft.unseen("A shader without SPIR-V may access any buffer whose device address was taken.")
        for bound in sets.values():
            for binding, slot in bound.set.layout.items():
                if (
                    not slot.stages & bit
                    or not slot.length
                    or slot.type in ("SAMPLER", "INLINE_UNIFORM_BLOCK")
                ):
                    continue
                draft.guess(
                    "The capture has no SPIR-V for some shaders, so their accesses are assumed from what "
                    "is bound."
                )
                stages = reduce(
                    or_, (_stage(s.stage) or Stage.NONE for s in shaders if s.stage & slot.stages), stage
                )
                for info, ref in self._descriptors(bound, binding, None):
                    if self._guesses.in_stage(ref.name, stage, stages, is_image=info.layout is not None):
                        self._note(found[stage], info, ref, *self._guesses.storage(ref.name, stage))

    def _descriptors(
        self, bound: BoundSet, binding: int, elements: list[int] | None
    ) -> Iterator[tuple[DescriptorInfo, Ref]]:
        """`elements` is None where it could be any."""
        draft, written = self._draft, bound.set.descriptors[binding]
        is_open = elements is None and bound.set.layout[binding].length > 1
        chosen = list(written) if is_open else elements or [0]
        is_missing = not chosen or any(element not in written for element in chosen)
        if binding in bound.set.unreadable and (is_missing or is_open):
            draft.unseen(
                "Descriptors written through update templates are left out: this gfxrecon-convert does "
                "not print them."
            )
        elif is_missing:
            draft.unseen(_NOT_SHOWN, f"binding {binding}")
        accessed = self._accessed
        if is_open and len(written) > 1:
            subject, accessed = f"binding {binding}", "possibly"
            chosen = list({info: n for n, info in written.items() if self._is_alive(info)}.values())
            if len(chosen) > _MOST_CANDIDATES or "DYNAMIC" in bound.set.layout[binding].type:
                draft.unseen(
                    "Accesses through long descriptor arrays are left out where the index is not known.",
                    subject,
                )
                return
            draft.tell(
                "Where the index is not known, each element of a descriptor array may be accessed.", subject
            )
        for element in chosen:
            if (info := written.get(element)) and (
                ref := self._ref(info, bound.offsets.get((binding, element), 0), accessed)
            ):
                yield info, ref

    def _is_alive(self, info: DescriptorInfo) -> bool:
        """An array may keep descriptors of destroyed objects, as long as no shader uses them."""
        objects = self._draft.objects
        if info.span:
            return info.span.buffer in objects.resources
        return info.view in objects.views or info.view in objects.buffer_views

    def _ref(self, info: DescriptorInfo, offset: int, accessed: Accessed) -> Ref | None:
        draft, objects = self._draft, self._draft.objects
        if not self._is_alive(info):
            if handle := info.span.buffer if info.span else info.view:  # else it is a null descriptor
                draft.unseen(
                    "Accesses to objects that the capture does not create are left out.", f"handle {handle}"
                )
            return None
        if info.type == "UNIFORM_TEXEL_BUFFER":
            draft.unseen("Reads of uniform texel buffers are left out: the lab samples only images.")
            return None
        if info.layout is None:
            span = info.span or objects.buffer_views[info.view]
            most = _UNIFORM_BYTES if info.type.startswith("UNIFORM") else 1 << 62
            span = span._replace(offset=span.offset + offset)
            return draft.buffer_ref(span, accessed, _ALIGNMENT, least=4, most=most)
        view = objects.views[info.view]
        accessed = accessed or ("partly" if view.is_sliced else None)
        usual = Layout.GENERAL if info.type == "STORAGE_IMAGE" else Layout.SHADER_READ_ONLY_OPTIMAL
        cells = view.cells._replace(mips=1) if info.type == "STORAGE_IMAGE" else view.cells
        ref = draft.image_ref(view.image, cells, draft.layout(info.layout), usual, accessed)
        if ref and info.type == "INPUT_ATTACHMENT":
            if not any(
                (ref.name, ref.mip, ref.layer or 0) == (r.name, r.mip, r.layer or 0)
                for r in self._passes.attached.input
            ):
                draft.unseen("Input attachments that are not those of a subpass are left out.", ref.name)
                return None
            return ref.but(layout=None, accessed=accessed or self._passes.attached.accessed)
        return ref

    @staticmethod
    def _note(
        fields: defaultdict[str, dict[Ref, None]], info: DescriptorInfo, ref: Ref, reads: bool, writes: bool
    ) -> None:
        if info.type.startswith("STORAGE"):
            name = "storage" if reads and writes else "storage_write" if writes else "storage_read"
        else:
            name = (
                "uniform"
                if info.type.startswith("UNIFORM")
                else "input"
                if info.type == "INPUT_ATTACHMENT"
                else "sampled"
            )
        fields[name][ref] = None
