"""How syncval reads a path where that differs from the spec: as tests of an access, or as edits of a step.

An edit keeps a reason narrow. The reason holds only if analysis, given the edited path, sides with the layer.
"""

from collections.abc import Callable, Iterator
from typing import Any, cast

from barrierlab.analysis.compile.accesses import bindings
from barrierlab.analysis.compile.passes import Pass
from barrierlab.analysis.findings import Finding, Operation, StepAccess
from barrierlab.analysis.hazards.subpasses import IMPLICIT_IN, IMPLICIT_OUT
from barrierlab.analysis.syncval.pairing import LayerRun
from barrierlab.analysis.validity.ownership import Half, half_of
from barrierlab.path import steps as ops
from barrierlab.path.commands.base import Role
from barrierlab.path.commands.passes import Attachment, SubpassDependency
from barrierlab.path.commands.ray_tracing import BOX_BYTES, INSTANCE_BYTES, BuildAccelerationStructure
from barrierlab.path.commands.shaders import INDEX_BYTES, VERTEX_BYTES, Uses
from barrierlab.path.commands.transfers import CopyQueryResults
from barrierlab.path.memory import buffer_range, overlap, region
from barrierlab.path.parts import Entry, Masks, Ref, SemaphoreUse
from barrierlab.spec.enums import Aspect, LoadOp
from barrierlab.spec.scopes import CORE_STAGES, TRANSFER, first_scope, named_stages, second_scope
from barrierlab.spec.tables import Access, Stage

Restage = Callable[[Stage], Stage]


def is_of_ownership(finding: Finding) -> bool:
    sides = (finding.earlier, finding.later)
    return any(side and side.role in (Operation.RELEASE, Operation.ACQUIRE) for side in sides)


def is_written_descriptor(run: LayerRun, side: StepAccess) -> bool:
    bound = bindings(run.path, run.placed[side.step]) if side.role == Role.STORAGE else ()
    return any(b.writes and b.stage == side.stage and overlap(b.part, side.part) for b in bound)


def is_lost_transition(run: LayerRun, side: StepAccess) -> bool:
    """Whether an event transitions a part that its command buffer has not accessed before."""
    if not side.is_transition or not isinstance(run.step(side.step), ops.WaitEvent):
        return False
    return not any(overlap(other.part, side.part) for other in run.sides_before(side.step))


def is_unseen_transition(run: LayerRun, finding: Finding) -> bool:
    """Whether a hazard's later side is an event's transition that races an access between set and wait."""
    later, wait = finding.later, run.step(finding.second)
    if not later or not later.is_transition or not isinstance(wait, ops.WaitEvent) or finding.frames_apart:
        return False
    passed = (placed.step for placed in run.between(finding.first, finding.second))
    same = run.submit_of(finding.first) is run.submit_of(finding.second)
    return same and not any(isinstance(step, ops.SetEvent) and step.event == wait.event for step in passed)


def is_of_unused_attachment(run: LayerRun, side: StepAccess | None) -> bool:
    placed = run.placed[side.step] if side and side.is_transition else None
    if not side or not placed or not placed.inside or not isinstance(placed.step, ops.EndRenderPass):
        return False
    inside = placed.inside
    return any(overlap(slot.part, side.part) and not inside.users(n) for n, slot in enumerate(inside.slots))


def is_only_resolved_into(inside: Pass, slot: int, subpass: int) -> bool:
    """Whether a subpass only resolves depth or stencil into a slot, which to the layer is no use of it."""
    phase = inside.phases[subpass]
    uses = [bound for bound in phase.bound if bound.slot == slot]
    return (
        inside.slots[slot].kind != Aspect.COLOR
        and uses == [t for _, t in phase.resolve if t.slot == slot] != []
    )


def is_forgotten(run: LayerRun, read: StepAccess) -> bool:
    """Whether a submit only reads a part for which the layer still holds an earlier submit's write."""
    submit, wraps = run.submit_of(read.step), run.path.repeat and run.path.frames_in_flight > 1
    names = filter(None, run.aliases(read.part.name))
    sides = [
        v.side for name in names for v in run.analysis.history(name) if run.overlap(v.side.part, read.part)
    ]
    # Where families are shared, the release alone makes a transfer's transition.
    writes = [side for side in sides if side.writes and not (run.folded and side.role == Operation.ACQUIRE)]
    writes = [side for side in writes if not is_lost_transition(run, side)]
    if read not in sides or any(run.submit_of(side.step) is submit for side in writes):
        return False
    return any(wraps or run.precedes(side.step, read.step) for side in writes)


def is_split(run: LayerRun, side: StepAccess) -> bool:
    """Whether a shader's access in a render pass object covers a range that has more than one history."""
    inside = run.placed[side.step].inside
    if inside is None or inside.dynamic or any(slot.part.name == side.part.name for slot in inside.slots):
        return False
    earlier = [other.part for other in run.sides_before(side.step) if run.overlap(other.part, side.part)]
    barriers = (step for step in run.steps_before(side.step) if earlier and isinstance(step, ops.Barrier))
    named = (
        region(run.path, entry.resource) for step in barriers for entry in step.barriers if entry.resource
    )
    pieces = (run.in_memory(part) for part in (*earlier, *named) if run.overlap(part, side.part))
    return any(piece != run.in_memory(side.part) for piece in pieces)


def late_signals(run: LayerRun) -> Iterator[tuple[ops.Submit, ops.HostSignal]]:
    """Each submit that waits for a semaphore which the host signals only later, with that signal."""
    signals = [step for step in run.path.all_steps if isinstance(step, ops.HostSignal)]
    for submit in (step for step in run.path.all_steps if isinstance(step, ops.Submit)):
        awaited = {use.semaphore for use in submit.wait}
        yield from ((submit, s) for s in signals if s.semaphore in awaited and run.precedes(submit.id, s.id))


def on_one_queue(run: LayerRun, step: ops.Step) -> ops.Step:
    def plain(entry: Entry) -> Entry:
        acquires = half_of(run.path, entry, run.placed[step.id].queue) == Half.ACQUIRE
        return entry.but(
            src_queue=None, dst_queue=None, old_layout=entry.new_layout if acquires else entry.old_layout
        )

    if isinstance(step, ops.Submit | ops.Present | ops.WaitIdle):
        return step.but(queue=ops.MAIN_QUEUE)
    if isinstance(step, ops.Barrier | ops.SetEvent) and not step.disabled:
        return step.but(barriers=tuple(map(plain, step.barriers)))
    return step


def _restaged(step: ops.Step, source: Restage, target: Restage) -> ops.Step:
    if isinstance(step, ops.Submit):
        wait = tuple(use.but(stage=target(use.stage)) for use in step.wait)
        return step.but(wait=wait, signal=tuple(use.but(stage=source(use.stage)) for use in step.signal))
    for field in ("barriers", "dependencies"):
        if held := getattr(step, field, None):
            changed = (m.but(src_stage=source(m.src_stage), dst_stage=target(m.dst_stage)) for m in held)
            return step.but(**{field: tuple(changed)})
    return step


def with_all_transfer_stages(run: LayerRun, step: ops.Step) -> ops.Step:
    """Syncval never looks at a barrier's queue families."""
    if isinstance(step, ops.Barrier) and any(entry.src_queue != entry.dst_queue for entry in step.barriers):
        return step.but(all_stages=True)
    return step


def without_regions(run: LayerRun, step: ops.Step) -> ops.Step:
    if isinstance(step, ops.BeginRenderPass):
        return step.but(dependencies=tuple(each.but(by_region=False) for each in step.dependencies))
    return step.but(by_region=False) if isinstance(step, ops.Barrier) else step


def without_view_locality(run: LayerRun, step: ops.Step) -> ops.Step:
    if isinstance(step, ops.BeginRenderPass):
        return step.but(dependencies=tuple(d.but(view_local=False, view_offset=0) for d in step.dependencies))
    return step


def with_all_views(run: LayerRun, step: ops.Step) -> ops.Step:
    if isinstance(step, ops.BeginRenderPass):
        return step.but(subpasses=tuple(subpass.but(view_mask=0) for subpass in step.subpasses))
    return step.but(view_mask=0) if isinstance(step, ops.BeginRendering) else step


def with_bare_depth_resolves(run: LayerRun, step: ops.Step) -> ops.Step:
    """Their targets lose the load op and the transitions at either end of the pass."""
    inside = run.placed[step.id].inside if step.id in run.placed else None
    if not isinstance(step, ops.BeginRenderPass) or inside is None:
        return step

    def bare(slot: int, attachment: Attachment) -> Attachment:
        users = inside.users(slot)
        if users and is_only_resolved_into(inside, slot, users[0]):
            layout = inside.phases[users[0]].layout_of(slot)
            attachment = attachment.but(load=LoadOp.NONE, stencil_load=LoadOp.NONE)
            attachment = attachment.but(initial_layout=layout, stencil_initial_layout=None)
        if users and is_only_resolved_into(inside, slot, users[-1]):
            attachment = attachment.but(final_layout=None, stencil_final_layout=None)
        return attachment

    return step.but(attachments=tuple(bare(*each) for each in enumerate(step.attachments)))


def without_write_masks(run: LayerRun, step: ops.Step) -> ops.Step:
    return step.but(unwritten=()) if getattr(step, "unwritten", ()) else step


def _with_uses(step: ops.Step, change: Callable[[Any], Any]) -> ops.Step:
    if isinstance(step, Uses):
        return cast(ops.Step, change(step))
    stages = step.stages.values() if isinstance(step, ops.Shaded) else ()
    return step.but(**{name: change(uses) for name in stages if name and (uses := getattr(step, name))})


def with_atomics_as_reads(run: LayerRun, step: ops.Step) -> ops.Step:
    return _with_uses(step, lambda uses: uses.but(storage_read=(*uses.storage_read, *uses.atomic), atomic=()))


def with_all_slices(run: LayerRun, step: ops.Step) -> ops.Step:
    def whole(ref: Ref) -> Ref:
        image = run.path.image(ref.name)
        return ref.but(layer=None, layers=None) if image and image.is_3d else ref

    fields = "sampled", "storage_read", "storage_write", "storage", "atomic"
    return _with_uses(step, lambda uses: uses.but(**{f: tuple(map(whole, getattr(uses, f))) for f in fields}))


def with_stencil_writes(run: LayerRun, step: ops.Step) -> ops.Step:
    return step.but(stencil="write") if getattr(step, "stencil", None) == "test" else step


def without_gaps(run: LayerRun, step: ops.Step) -> ops.Step:
    if not isinstance(step, CopyQueryResults) or not step.stride:
        return step
    size = (step.count - 1) * step.stride + step.query_bytes
    return step.but(count=size // 4, stride=None, bits=32, availability=False)


def with_whole_primitives(run: LayerRun, step: ops.Step) -> ops.Step:
    """A build is run with as many primitives as its ranges hold, which may leave some bytes over."""
    if not isinstance(step, BuildAccelerationStructure):
        return step

    def whole(refs: tuple[Ref, ...], each: int) -> tuple[Ref, ...]:
        sizes = (buffer_range(run.path, ref).size for ref in refs)
        return tuple(ref.but(size=size - size % each or size) for ref, size in zip(refs, sizes, strict=True))

    indexed, plain = step.vertices[: len(step.indices)], step.vertices[len(step.indices) :]
    return step.but(
        vertices=whole(indexed, VERTEX_BYTES) + whole(plain, 3 * VERTEX_BYTES),
        indices=whole(step.indices, 3 * INDEX_BYTES),
        aabbs=whole(step.aabbs, BOX_BYTES),
        instances=whole(step.instances, INSTANCE_BYTES),
    )


def graphics_as_all(run: LayerRun, step: ops.Step) -> ops.Step:
    def widened(stage: Stage) -> Stage:
        return stage | Stage.ALL_COMMANDS if stage & Stage.ALL_GRAPHICS else stage

    return _restaged(step, widened, widened)


def without_mesh_in_pre_rasterization(run: LayerRun, step: ops.Step) -> ops.Step:
    whole, mesh = Stage.PRE_RASTERIZATION_SHADERS, Stage.TASK_SHADER_EXT | Stage.MESH_SHADER_EXT

    def narrowed(stage: Stage) -> Stage:
        return stage & ~whole | named_stages(whole) & ~mesh if stage & whole else stage

    return _restaged(step, narrowed, narrowed)


def without_builds(run: LayerRun, step: ops.Step) -> ops.Step:
    def narrowed(stage: Stage) -> Stage:
        return stage & ~Stage.ACCELERATION_STRUCTURE_BUILD_KHR

    return _restaged(step, narrowed, narrowed)


def transfers_after_indirect(run: LayerRun, step: ops.Step) -> ops.Step:
    def widened(stage: Stage) -> Stage:
        return stage | Stage.DRAW_INDIRECT if named_stages(stage) & TRANSFER else stage

    return _restaged(step, widened, lambda stage: stage)


def host_as_a_dependency(run: LayerRun, step: ops.Step) -> ops.Step:
    """RESOLVE stands in for it, as no stage is logically earlier or later than either."""

    def widened(stage: Stage) -> Stage:
        return stage | Stage.RESOLVE if stage & Stage.HOST else stage

    return _restaged(step, widened, widened)


def without_implied_semaphore_stages(run: LayerRun, step: ops.Step) -> ops.Step:
    def cut(use: SemaphoreUse, scope: Restage) -> SemaphoreUse:
        return use.but(stage=Stage.NONE) if scope(use.stage) & CORE_STAGES & ~named_stages(use.stage) else use

    if not isinstance(step, ops.Submit):
        return step
    wait = tuple(cut(use, second_scope) for use in step.wait)
    return step.but(wait=wait, signal=tuple(cut(use, first_scope) for use in step.signal))


def with_implicit_dependencies(run: LayerRun, step: ops.Step) -> ops.Step:
    inside = run.placed[step.id].inside if step.id in run.placed else None
    if not isinstance(step, ops.BeginRenderPass) or inside is None:
        return step
    stated = {(dependency.src, dependency.dst) for dependency in step.dependencies}
    implicit = (
        dependency
        for subpass in range(len(inside.phases))
        for dependency in (
            SubpassDependency(src="external", dst=subpass, **dict(IMPLICIT_IN.masks())),
            SubpassDependency(src=subpass, dst="external", **dict(IMPLICIT_OUT.masks())),
        )
    )
    return step.but(dependencies=(*step.dependencies, *(d for d in implicit if (d.src, d.dst) not in stated)))


def with_reach_beyond_subpasses(run: LayerRun, step: ops.Step) -> ops.Step:
    """Each side of a dependency that lies in a subpass is joined to the work outside the pass."""
    if not isinstance(step := with_implicit_dependencies(run, step), ops.BeginRenderPass):
        return step
    added = []
    for d in (d for d in step.dependencies if d.src != d.dst):
        if d.src != "external":
            added.append(d.but(src="external", dst=d.src, dst_stage=d.src_stage, dst_access=Access.NONE))
        if d.dst != "external":
            added.append(d.but(src=d.dst, dst="external", src_stage=d.dst_stage, src_access=Access.NONE))
    return step.but(dependencies=(*step.dependencies, *added))


def without_event_scopes(run: LayerRun, step: ops.Step) -> ops.Step:
    if not isinstance(step, ops.SetEvent):
        return step
    return step.but(barriers=tuple(entry.but(**dict(Masks())) for entry in step.barriers))


def host_waiting_for_all(run: LayerRun, step: ops.Step) -> ops.Step:
    if not isinstance(step, ops.Submit) or not step.signal:
        return step
    signal = (
        use.but(stage=Stage.ALL_COMMANDS) if use.semaphore in run.awaited_by_host else use
        for use in step.signal
    )
    return step.but(signal=tuple(signal))
