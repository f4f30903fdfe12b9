"""What the shaders of a draw, a dispatch or a trace access: by their SPIR-V, or else by assumption."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from operator import or_

from barrierlab.analysis.compile.spirv import Descriptor, DescriptorKind, Reflection
from barrierlab.importers.capture.bindings import COMPUTE, GRAPHICS, UNKNOWN_PIPELINE, Bindings, BoundSet
from barrierlab.importers.capture.descriptors import DescriptorInfo
from barrierlab.importers.capture.draft import Accessed, Draft
from barrierlab.importers.capture.guesses import Guesses
from barrierlab.importers.capture.objects import Span
from barrierlab.importers.capture.passes import Passes
from barrierlab.importers.capture.pipelines import Shader
from barrierlab.importers.capture.records import WHOLE_SIZE
from barrierlab.path import steps as ops
from barrierlab.path.commands.shaders import FragmentUses, Uses
from barrierlab.path.mentions import mentions
from barrierlab.path.parts import Ref
from barrierlab.spec.tables import Access, Layout, Stage

_VERTEX, _FRAGMENT, _COMPUTE, _RAY_GENERATION = 0x1, 0x10, 0x20, 0x100
_STAGES = {
    _VERTEX: Stage.VERTEX_SHADER,
    0x2: Stage.TESSELLATION_CONTROL_SHADER,
    0x4: Stage.TESSELLATION_EVALUATION_SHADER,
    0x8: Stage.GEOMETRY_SHADER,
    _FRAGMENT: Stage.FRAGMENT_SHADER,
    _COMPUTE: Stage.COMPUTE_SHADER,
    0x40: Stage.TASK_SHADER_EXT,
    0x80: Stage.MESH_SHADER_EXT,
    **{_RAY_GENERATION << n: Stage.RAY_TRACING_SHADER_KHR for n in range(6)},
}
_KINDS = {
    "COMBINED_IMAGE_SAMPLER": DescriptorKind.SAMPLED,
    "SAMPLED_IMAGE": DescriptorKind.SAMPLED,
    "UNIFORM_BUFFER": DescriptorKind.UNIFORM,
    "UNIFORM_BUFFER_DYNAMIC": DescriptorKind.UNIFORM,
    "STORAGE_BUFFER_DYNAMIC": DescriptorKind.STORAGE_BUFFER,
    **{kind.name: kind for kind in DescriptorKind},
}
_READ_FIELDS = {
    DescriptorKind.UNIFORM: "uniform",
    DescriptorKind.SAMPLED: "sampled",
    DescriptorKind.UNIFORM_TEXEL_BUFFER: "sampled",
    DescriptorKind.INPUT_ATTACHMENT: "input",
    DescriptorKind.ACCELERATION_STRUCTURE: "acceleration_structure",
}
_MOST_CANDIDATES = 8192
_FEW = 16  # reads that may happen: a longer list is cut down to those that can conflict
_NOT_SHOWN = "A shader uses a descriptor that the capture does not show. It is left out."

_Fields = defaultdict[str, dict[Ref, None]]  # by the field of `Uses`


def _field(kind: DescriptorKind | None, reads: bool, writes: bool, atomic: bool = False) -> str:
    storage = "atomic" if atomic and writes else "storage" if reads and writes else "storage_write"
    return _READ_FIELDS.get(kind) or (storage if writes else "storage_read")  # type: ignore[arg-type]


def _uses(stage: Stage, fields: _Fields) -> Uses:
    """A read and a write of one range are one access in place."""
    for ref in [ref for ref in fields["storage_write"] if ref in fields["storage_read"]]:
        fields["storage"][ref] = fields["storage_write"].pop(ref)
    for name in ("storage_read", "storage_write") if fields["storage"] else ():
        fields[name] = {ref: None for ref in fields[name] if ref not in fields["storage"]}
    kind = FragmentUses if stage == Stage.FRAGMENT_SHADER else Uses
    return kind.read({name: tuple(refs) for name, refs in fields.items() if refs})


class Shaders:
    def __init__(
        self,
        draft: Draft,
        bindings: Bindings,
        passes: Passes,
        guesses: Guesses,
        structure: Callable[[int, Accessed], Ref | None],
    ) -> None:
        self._draft, self._bindings, self._passes, self._guesses = draft, bindings, passes, guesses
        self._structure = structure
        self._accessed: Accessed = None
        self._lasting: dict[object, Uses] = {}  # by the shaders of a stage and the state of their sets
        self._is_lasting = True  # whether that is all that the uses being found depend on
        self._candidates: dict[object, dict[Ref, None]] = {}
        self._has_long_lists = False

    def forget(self) -> None:
        """Layouts, descriptors or objects may have changed since the last command with shaders."""
        self._candidates.clear()

    def uses(self, point: str, is_empty: bool) -> dict[Stage, Uses]:
        """A call of no vertices or groups accesses nothing this time, but may in the next frame."""
        self._accessed = "possibly" if is_empty else None
        pipeline, sets = self._bindings.pipelines.get(point), self._bindings.sets[point]
        usual = (
            (_VERTEX, _FRAGMENT)
            if point == GRAPHICS
            else (_COMPUTE if point == COMPUTE else _RAY_GENERATION,)
        )
        shaders = self._bindings.shaders(point) or [Shader(bit, "", None) for bit in usual]
        if pipeline is UNKNOWN_PIPELINE:
            self._draft.guess(
                "The capture does not show how some pipelines were created, so their accesses are assumed."
            )
        found: dict[Stage, Uses] = {}
        for stage, own in self._by_stage(shaders):
            bound = [sets.get(index) for shader in own for index in shader.sets]
            key = own, is_empty, *bound, *(each.set.updates for each in bound if each)
            found[stage] = self._lasting.get(key) or self._of_stage(key, stage, own, shaders, point)
        for uses in found.values():
            for ref in (*uses.storage_write, *uses.storage, *uses.atomic):
                self._guesses.written(ref.name)
        for span in self._bindings.written_descriptors(point) if found else ():
            table, read = self._draft.buffer_ref(span, "partly"), Access.DESCRIPTOR_BUFFER_READ_EXT
            marks = self._draft.take_marks()
            self._draft.command("vkCmdSetDescriptorBufferOffsetsEXT", (table, reduce(or_, found), read))
            self._draft.marks.update(marks)
        return found

    def _by_stage(self, shaders: list[Shader]) -> Iterable[tuple[Stage, tuple[Shader, ...]]]:
        found: dict[Stage, tuple[Shader, ...]] = {}
        for shader in shaders:
            if stage := _STAGES.get(shader.stage):
                found[stage] = (*found.get(stage, ()), shader)
            else:
                self._draft.unseen("The accesses of shaders in a vendor's own stage are left out.")
        return found.items()

    def _of_stage(
        self, key: object, stage: Stage, own: tuple[Shader, ...], shaders: list[Shader], point: str
    ) -> Uses:
        fields: _Fields = defaultdict(dict)
        self._is_lasting = True
        for shader in own:
            if shader.reflection:
                self._reflected(shader, shader.reflection, self._bindings.sets[point], fields)
            else:
                self._assumed(shader.stage, shaders, point, fields)
            self._is_lasting &= shader.needs_only_its_sets
        uses = _uses(stage, fields)
        if self._is_lasting and not self._draft.marks:
            self._lasting[key] = uses
        return uses

    def _reflected(
        self, shader: Shader, reflection: Reflection, sets: dict[int, BoundSet], found: _Fields
    ) -> None:
        draft = self._draft
        if not reflection.understood:
            draft.unseen("Accesses by SPIR-V instructions that the lab does not know are left out.")
        for used in shader.descriptors:
            bound = sets.get(used.set)
            slot = bound and bound.set.layout.get(used.binding)
            if used.kind == DescriptorKind.OTHER:
                draft.unseen(
                    "Accesses to descriptors that the lab does not know, such as tensors, are left out."
                )
            elif not bound or not slot:
                draft.unseen(_NOT_SHOWN, f"set {used.set} binding {used.binding}")
            elif slot.type != "INLINE_UNIFORM_BLOCK":
                for elements, reads, writes in self._elements(shader, used):
                    refs = self._descriptors(bound, used.binding, elements, used.kind)
                    found[_field(used.kind, reads, writes, used.atomic)].update(refs)
        for pointer, reads, writes, atomic in reflection.pointers:
            found[_field(None, reads, writes, atomic)].update(self._pointed_at(shader, pointer))
        if reflection.structures_by_address:
            tops = [handle for handle, one in draft.objects.structures.items() if "BOTTOM" not in one.type]
            found["acceleration_structure"].update(self._any(self._structure(h, "possibly") for h in tops))

    def _elements(
        self, shader: Shader, used: Descriptor
    ) -> Iterator[tuple[frozenset[int] | None, bool, bool]]:
        """For each access: the elements of which it takes one, or None for any; if it reads; if it writes."""
        if used.indices is None:
            yield frozenset({0}) if used.length == 1 else None, used.reads, used.writes
            return
        read, written = used.indices
        if used.elements:
            read, written = used.elements
            yield from ((frozenset({n}), n in read, n in written) for n in sorted(read | written))
            return
        for id in sorted(read | written):
            yield shader.origins.index(id, self._bindings.constants(shader.stage)), id in read, id in written

    def _pointed_at(self, shader: Shader, pointer: int) -> dict[Ref, None]:
        draft = self._draft
        pushed, only_forward = shader.origins.addresses(pointer, self._bindings.constants(shader.stage))
        spans = [span for span in map(draft.addresses.span, sorted(pushed)) if span]
        if spans or pushed == {0}:  # a pushed number that is in no buffer is an offset
            draft.tell("A device address in push constants may be used to access its buffer.")
            return self._any(
                draft.buffer_ref(
                    Span(span.buffer, span.offset & ~3 if only_forward else 0, WHOLE_SIZE), "possibly"
                )
                for span in spans
            )
        draft.tell("A device address that is not known may lead to any buffer that has one.")
        if "addresses" in self._candidates:
            return self._candidates["addresses"]
        if not (buffers := draft.addresses.buffers()):
            draft.unseen("Accesses through device addresses that the capture does not show are left out.")
        return self._any(
            (draft.buffer_ref(Span(b.handle, 0, WHOLE_SIZE), "possibly") for b in buffers), "addresses"
        )

    def _any(self, candidates: Iterable[Ref | None], key: object = None) -> dict[Ref, None]:
        """Those with a `key` are worked out once for the draws in a row."""
        self._is_lasting = False
        if key in self._candidates:
            return self._candidates[key]
        refs = dict.fromkeys(filter(None, candidates))
        self._has_long_lists |= len(refs) > _FEW
        if len(refs) > _MOST_CANDIDATES:
            self._draft.unseen(
                f"Accesses to any one of more than {_MOST_CANDIDATES:,} resources are left out."
            )
            return {}
        if key and not self._draft.marks:
            self._candidates[key] = refs
        return refs

    def _assumed(self, bit: int, shaders: list[Shader], point: str, found: _Fields) -> None:
        draft, stage, pipeline = self._draft, _STAGES[bit], self._bindings.pipelines.get(point)
        if draft.addresses.buffers():
            draft.unseen("A shader without SPIR-V may access any buffer that has a device address.")
        sets = self._bindings.sets[point]
        if pipeline and pipeline.layout:  # a set that an earlier pipeline left bound is not this one's
            layouts = dict(enumerate(pipeline.layout))
            sets = {index: bound for index, bound in sets.items() if layouts.get(index) == bound.set.layout}
            for index in (index for index, layout in layouts.items() if layout and index not in sets):
                draft.unseen(_NOT_SHOWN, f"set {index}")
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
                    or_, (_STAGES.get(s.stage, stage) for s in shaders if s.stage & slot.stages), stage
                )
                kind, elements = _KINDS.get(slot.type), frozenset({0}) if slot.length == 1 else None
                for ref in self._descriptors(bound, binding, elements, kind):
                    if self._guesses.in_stage(
                        ref.name, stage, stages, is_image=ref.name not in draft.buffers
                    ):
                        found[_field(kind, *self._guesses.storage(ref.name, stage))][ref] = None

    def _descriptors(
        self, bound: BoundSet, binding: int, elements: frozenset[int] | None, kind: DescriptorKind | None
    ) -> dict[Ref, None]:
        if (key := (bound, binding, elements, kind)) in self._candidates:
            return self._any((), key)
        draft, written = self._draft, bound.set.descriptors[binding]
        chosen = [(written[n], bound.offset(binding, n)) for n in sorted(elements or written) if n in written]
        is_missing = not chosen or (bound.set.unplaced is not None and len(chosen) < len(elements or ()))
        if is_missing and bound.set.unplaced is not None:
            chosen = [(info, 0) for info in bound.set.unplaced if _KINDS.get(info.type) == kind]
            is_missing, elements, self._is_lasting = not chosen, None, False
        if binding in bound.set.unreadable and (is_missing or len(elements or ()) != 1):
            draft.unseen("Descriptors from an update template whose data the capture lacks are left out.")
        elif is_missing and (bound.set.unplaced is not None or not written):  # else that code does not run
            draft.unseen(_NOT_SHOWN, f"binding {binding}")
        if len(chosen) < 2 and not (bound.set.layout[binding].may_be_unbound and len(elements or ()) != 1):
            return {ref: None for info, offset in chosen if (ref := self._ref(info, offset, self._accessed))}
        draft.tell(
            "Where it is not known which descriptor a shader takes, each of the right type may be accessed, "
            "unless its image is in another layout than the descriptor's."
        )
        usable = (each for each in chosen if _KINDS.get(each[0].type) == kind and self._is_usable(each[0]))
        return self._any((self._ref(info, offset, "possibly") for info, offset in dict.fromkeys(usable)), key)

    def _is_usable(self, info: DescriptorInfo) -> bool:
        """An array may keep descriptors of destroyed objects, as long as no shader uses them."""
        objects = self._draft.objects
        if info.span:
            return info.span.buffer in objects.resources or info.span.buffer < 0
        if view := objects.views.get(info.view):
            now = view.image.layout_of(view.cells)
            return view.image.died is None and (now is None or _alike(now, self._draft.layout(info.layout)))
        return info.view in objects.buffer_views or info.view in objects.structures

    def _ref(self, info: DescriptorInfo, offset: int, accessed: Accessed) -> Ref | None:
        draft = self._draft
        if info.type == "ACCELERATION_STRUCTURE":
            return self._structure(info.view, accessed)
        if info.span:
            return draft.buffer_ref(
                info.span._replace(offset=info.span.offset + offset), accessed, info.format
            )
        if info.layout is None:
            texels = draft.known(draft.objects.buffer_views, info.view)
            return texels and draft.buffer_ref(texels[0], accessed, texels[1])
        if (view := draft.view(info.view)) is None:
            return None
        self._is_lasting &= not view.image.swapchain and info.type != "INPUT_ATTACHMENT"
        usual = Layout.GENERAL if info.type == "STORAGE_IMAGE" else Layout.SHADER_READ_ONLY_OPTIMAL
        cells = view.cells._replace(mips=1) if info.type == "STORAGE_IMAGE" else view.cells
        ref = draft.image_ref(view.image, cells, draft.layout(info.layout), usual, accessed)
        if ref and info.type == "INPUT_ATTACHMENT":
            return ref if self._passes.is_dynamic else self._input(ref)
        return ref.but(format=view.format) if ref and view.format else ref

    def _input(self, ref: Ref) -> Ref | None:
        """Its subpass gives it its layout."""
        place = ref.name, ref.mip, ref.layer or 0
        if any(place == (r.name, r.mip, r.layer or 0) for r in self._passes.attached.input):
            return ref.but(layout=None)
        self._draft.unseen("Input attachments that are not those of a subpass are left out.", ref.name)
        return None

    def without_idle_reads(self, steps: list[ops.Step]) -> list[ops.Step]:
        """Of thousands of textures that a shader may read, most are named by nothing else in the path."""
        if not self._has_long_lists:
            return steps
        draft = self._draft
        active = {name for name in (*draft.buffers, *draft.images) if draft.so_far.resource(name).memory}

        def cut(step: ops.Step, kept: set[str]) -> ops.Step:
            for stage, uses in step.shaders().items() if isinstance(step, ops.Shaded) else ():
                lists = {name: vars(uses)[name] for name in ("uniform", "sampled", "storage_read")}
                short = {
                    name: tuple(ref for ref in refs if ref.accessed != "possibly" or ref.name in kept)
                    for name, refs in lists.items()
                    if len(refs) > _FEW
                }
                assert isinstance(step, ops.Shaded)
                own = step.stages[stage]
                step = step.but(**({own: uses.but(**short)} if own else short)) if short else step
            return step

        active.update(mention.name for step in steps for mention in mentions(cut(step, set())))
        draft.tell(
            "Where a shader may read many resources, its step lists only those that another step also names."
        )
        return [cut(step, active) for step in steps]


def _alike(a: Layout, b: Layout) -> bool:
    """One read-only layout has several names: #resources-image-layouts-matching-rule."""
    return a == b or ("READ_ONLY" in a and "READ_ONLY" in b)
