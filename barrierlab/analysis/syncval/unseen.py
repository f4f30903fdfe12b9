"""The accesses that syncval does not see at all. A hazard with such an access is one that it misses."""

from collections.abc import Callable

from barrierlab.analysis.findings import StepAccess
from barrierlab.analysis.syncval.pairing import LayerRun
from barrierlab.analysis.syncval.quirks import is_only_resolved_into
from barrierlab.analysis.syncval.reason import Reason
from barrierlab.path import steps as ops
from barrierlab.path.commands.base import Role
from barrierlab.path.commands.ray_tracing import CopyAccelerationStructure, QueryAccelerationStructure
from barrierlab.path.commands.shaders import DrawMesh
from barrierlab.path.memory import overlap
from barrierlab.path.mentions import references
from barrierlab.spec.enums import Aspect, StoreOp
from barrierlab.spec.tables import Access

Hides = Callable[[LayerRun, StepAccess], bool]
UNSEEN: dict[Reason, Hides] = {}


def _unseen(name: str, text: str) -> Callable[[Hides], Hides]:
    return lambda hides: UNSEEN.setdefault(Reason(name, text), hides)


def is_unseen(run: LayerRun, side: StepAccess) -> bool:
    return any(hides(run, side) for hides in UNSEEN.values())


@_unseen(
    "indirect-data", "Syncval does not see vertices or indices that indices or indirect arguments choose."
)
def _chosen_by_data(run: LayerRun, side: StepAccess) -> bool:
    step = run.step(side.step)
    if not isinstance(step, ops.Draw):
        return False
    chosen = {Role.VERTEX: step.index_buffer or step.indirect, Role.INDEX: step.indirect}
    return any(side.role == role and chooser for role, chooser in chosen.items())


@_unseen("attachment-reads", "Syncval does not see the reads that blending and depth or stencil tests make.")
def _read_by_draw(run: LayerRun, side: StepAccess) -> bool:
    return side.role in (Role.OUTPUT, Role.TEST) and not side.writes


@_unseen("mesh-draws", "Syncval does not see the accesses of a mesh draw.")
def _of_mesh_draw(run: LayerRun, side: StepAccess) -> bool:
    return isinstance(run.step(side.step), DrawMesh)


@_unseen("atomic-write", "Syncval treats an atomic operation as only a read.")
def _atomic_write(run: LayerRun, side: StepAccess) -> bool:
    return side.role == Role.ATOMIC and side.writes


@_unseen("scratch-read", "Syncval sees that a build writes its scratch memory, but not that it reads it.")
def _scratch_read(run: LayerRun, side: StepAccess) -> bool:
    return side.role == Role.SCRATCH and not side.writes


@_unseen("bottom-levels", "Syncval does not follow a top-level structure to the bottom levels that it holds.")
def _bottom_level(run: LayerRun, side: StepAccess) -> bool:
    step = run.step(side.step)
    if step is None or side.access != Access.ACCELERATION_STRUCTURE_READ_KHR:
        return False
    return all(ref.name != side.part.name for ref in references(step))


@_unseen(
    "ray-tracing-buffers",
    "Syncval does not see a shader binding table, a structure's serialized bytes, or a query of a structure.",
)
def _of_ray_tracing(run: LayerRun, side: StepAccess) -> bool:
    step = run.step(side.step)
    is_plain = side.access in (Access.TRANSFER_READ, Access.TRANSFER_WRITE)
    is_serialized = is_plain and isinstance(step, CopyAccelerationStructure)
    return is_serialized or side.role == Role.BINDING_TABLE or isinstance(step, QueryAccelerationStructure)


@_unseen("draw-buffers", "Syncval does not see conditional rendering's predicate, or transform feedback.")
def _of_draw_state(run: LayerRun, side: StepAccess) -> bool:
    return side.role in (Role.PREDICATE, Role.TRANSFORM_FEEDBACK, Role.COUNTER, Role.BYTE_COUNT)


@_unseen("depth-local-read", "Syncval does not see a depth or stencil input attachment of dynamic rendering.")
def _depth_local_read(run: LayerRun, side: StepAccess) -> bool:
    inside = run.placed[side.step].inside if side.role == Role.INPUT else None
    return bool(inside and inside.dynamic and getattr(side.part, "aspects", None) != Aspect.COLOR)


@_unseen(
    "depth-resolve-target",
    "Of the target of a depth or stencil resolve in a render pass object, syncval sees only the resolve. It "
    "does not see the load op, the store op or the layout transitions.",
)
def _of_depth_resolve_target(run: LayerRun, side: StepAccess) -> bool:
    placed = run.placed[side.step]
    if (
        not (inside := placed.inside)
        or inside.dynamic
        or isinstance(placed.step, ops.Barrier | ops.WaitEvent)
    ):
        return False
    for slot in (n for n, slot in enumerate(inside.slots) if overlap(slot.part, side.part)):
        users = inside.users(slot)
        if side.role == Role.LOAD:
            users = users[:1]
        elif side.role == Role.STORE or (side.is_transition and isinstance(placed.step, ops.EndRenderPass)):
            users = users[-1:]
        elif side.is_transition:
            users = [user for user in users if user <= placed.subpass][-2:]
        else:
            return False
        if any(is_only_resolved_into(inside, slot, user) for user in users):
            return True
    return False


@_unseen(
    "store-op-none", "Syncval does not count store op NONE as an access, even where the pass has written."
)
def _store_op_none(run: LayerRun, side: StepAccess) -> bool:
    inside = run.placed[side.step].inside if side.role == Role.STORE else None
    slots = [slot for slot in (inside.slots if inside else ()) if overlap(slot.part, side.part)]
    return any(slot.store_op(getattr(side.part, "aspects", Aspect.COLOR)) == StoreOp.NONE for slot in slots)
