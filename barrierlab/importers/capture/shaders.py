"""What the shaders of a draw or a dispatch access: by their SPIR-V, or else by assumption."""

from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from operator import or_

from barrierlab.analysis.spirv import Descriptor, DescriptorKind, Reflection
from barrierlab.importers.capture.bindings import COMPUTE, GRAPHICS, Bindings, BoundSet
from barrierlab.importers.capture.descriptors import Held
from barrierlab.importers.capture.draft import Draft
from barrierlab.importers.capture.guesses import Guesses
from barrierlab.importers.capture.passes import Passes
from barrierlab.importers.capture.pipelines import Shader
from barrierlab.path.parts import Ref
from barrierlab.spec.tables import Layout, Stage

_VERTEX, _FRAGMENT, _COMPUTE = 0x1, 0x10, 0x20
_MESH, _RAY_TRACING = 0xC0, 0x3F00
# Offsets and ranges that every desktop device takes.
_ALIGNMENT, _UNIFORM_BYTES = 16, 65536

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


class Shaders:
    def __init__(self, draft: Draft, bindings: Bindings, passes: Passes, guesses: Guesses) -> None:
        self._draft, self._bindings, self._passes, self._guesses = draft, bindings, passes, guesses

    def accesses(self, point: str) -> dict[Stage, dict[str, tuple[Ref, ...]]]:
        pipeline, sets = self._bindings.pipelines.get(point), self._bindings.sets[point]
        usual = (
            (_VERTEX, _FRAGMENT) if point == GRAPHICS else (_COMPUTE if point == COMPUTE else _RAY_TRACING,)
        )
        shaders = (
            pipeline.shaders if pipeline and pipeline.shaders else [Shader(bit, "", None) for bit in usual]
        )
        if pipeline and pipeline.layout:  # a set that an earlier pipeline left bound is not this one's
            layouts = dict(enumerate(pipeline.layout))
            sets = {index: bound for index, bound in sets.items() if layouts.get(index) == bound.set.layout}
        found: Accesses = defaultdict(lambda: defaultdict(dict))
        for shader in shaders:
            if (stage := _stage(shader.stage)) is None:
                if not shader.reflection or any(d.reads or d.writes for d in shader.reflection.descriptors):
                    self._draft.doubt("The accesses of tessellation and geometry shaders are left out.")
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
            draft.doubt("Accesses through buffer device addresses are left out.")
        for used in reflection.descriptors:
            if not (used.reads or used.writes) or used.kind == DescriptorKind.SAMPLER:
                continue
            bound = sets.get(used.set)
            slot = bound and bound.set.layout.get(used.binding)
            if used.kind == DescriptorKind.OTHER:
                draft.doubt("Accesses to acceleration structures are left out.")
            elif not bound or not slot:
                draft.doubt(
                    "A shader uses a descriptor that the capture does not show. It is left out.",
                    f"set {used.set} binding {used.binding}",
                )
            elif slot.type != "INLINE_UNIFORM_BLOCK":
                for elements, reads, writes in _by_access(used):
                    for held, ref in self._held(bound, used.binding, elements):
                        self._note(found[stage], held, ref, reads, writes)

    def _assumed(
        self, bit: int, stage: Stage, shaders: list[Shader], sets: dict[int, BoundSet], found: Accesses
    ) -> None:
        draft = self._draft
        for bound in sets.values():
            for binding, slot in bound.set.layout.items():
                if (
                    not slot.stages & bit
                    or not slot.length
                    or slot.type in ("SAMPLER", "INLINE_UNIFORM_BLOCK")
                ):
                    continue
                draft.doubt(
                    "The capture has no SPIR-V for some shaders, so their accesses are assumed from what "
                    "is bound."
                )
                stages = reduce(
                    or_, (_stage(s.stage) or Stage.NONE for s in shaders if s.stage & slot.stages), stage
                )
                for held, ref in self._held(bound, binding, None):
                    if self._guesses.in_stage(ref.name, stage, stages, is_image=held.layout is not None):
                        self._note(found[stage], held, ref, *self._guesses.storage(ref.name, stage))

    def _held(self, bound: BoundSet, binding: int, elements: list[int] | None) -> Iterator[tuple[Held, Ref]]:
        """`elements` is None where it could be any."""
        draft, written = self._draft, bound.set.held[binding]
        if bound.set.unreadable:
            draft.doubt(
                "Descriptors written through update templates are left out: this gfxrecon-convert does "
                "not print them."
            )
        if elements is None and bound.set.layout[binding].length > 1 and len(written) > 1:
            draft.doubt(
                "Accesses through descriptor arrays are left out where the index is not known.",
                f"binding {binding}",
            )
            return
        for element in written if elements is None else elements:
            if (held := written.get(element)) and (
                ref := self._ref(held, bound.offsets.get((binding, element), 0))
            ):
                yield held, ref

    def _ref(self, held: Held, offset: int) -> Ref | None:
        draft, objects = self._draft, self._draft.objects
        if held.type == "UNIFORM_TEXEL_BUFFER":
            draft.doubt("Reads of uniform texel buffers are left out: the lab samples only images.")
            return None
        if held.layout is None:
            span = held.span or objects.buffer_views.get(held.view)
            most = _UNIFORM_BYTES if held.type.startswith("UNIFORM") else 1 << 62
            return span and draft.buffer_ref(span._replace(offset=span.offset + offset), _ALIGNMENT, 4, most)
        if (view := objects.views.get(held.view)) is None:
            return None
        usual = Layout.GENERAL if held.type == "STORAGE_IMAGE" else Layout.SHADER_READ_ONLY_OPTIMAL
        cells = view.cells._replace(mips=1) if held.type == "STORAGE_IMAGE" else view.cells
        ref = draft.image_ref(view.image, cells, draft.layout(held.layout), usual)
        if ref and held.type == "INPUT_ATTACHMENT":
            if not any(
                (ref.name, ref.mip, ref.layer) == (r.name, r.mip, r.layer)
                for r in self._passes.attached.input
            ):
                draft.doubt("Input attachments that are not those of a subpass are left out.", ref.name)
                return None
            return ref.but(layout=None)
        return ref

    @staticmethod
    def _note(
        fields: defaultdict[str, dict[Ref, None]], held: Held, ref: Ref, reads: bool, writes: bool
    ) -> None:
        if held.type.startswith("STORAGE"):
            name = "storage" if reads and writes else "storage_write" if writes else "storage_read"
        else:
            name = (
                "uniform"
                if held.type.startswith("UNIFORM")
                else "input"
                if held.type == "INPUT_ATTACHMENT"
                else "sampled"
            )
        fields[name][ref] = None
