"""Lists the places where a step holds masks, and makes the accesses that happen in no stage."""

from collections.abc import Sequence

from barrierlab.analysis.compile.memory_access import MemoryAccess
from barrierlab.analysis.compile.ownership import Half, half_of
from barrierlab.analysis.compile.records import MaskSite, reissue
from barrierlab.analysis.compile.scopes import Bits, Form
from barrierlab.analysis.compile.stream import Placed
from barrierlab.analysis.findings import Operation
from barrierlab.path import steps as ops
from barrierlab.path.commands.base import ATTACHMENT_ROLES
from barrierlab.path.legacy import is_legacy, with_mesh, with_mesh_stages
from barrierlab.path.memory import Region, spans_within
from barrierlab.path.model import Path
from barrierlab.spec.tables import Layout

_BARRIER, _WITH_ENTRIES = Form.BARRIER, ops.WITH_ENTRIES
_HALVES: dict[Half | None, Form] = {Half.RELEASE: Form.RELEASE, Half.ACQUIRE: Form.ACQUIRE}


def operation(
    path: Path, role: Operation, part: Region, layouts: tuple[Layout, Layout] | None = None
) -> MemoryAccess:
    """An access in no stage."""
    old, new = layouts or (None, Layout.PRESENT_SRC_KHR if role == Operation.PRESENT else None)
    writes = role not in (Operation.PRESENT, Operation.SCANOUT)
    return MemoryAccess(part, spans_within(path, part), role, writes=writes, layout=new, old_layout=old)


def races_itself(step: ops.Step, accesses: Sequence[MemoryAccess]) -> bool:
    """Whether the calls of one draw step may conflict with each other outside rasterization order."""
    if step.__dict__.get("count", 1) == 1:
        return False
    written = {memory.part.name for memory in accesses if memory.writes}
    return any(memory.role not in ATTACHMENT_ROLES and memory.part.name in written for memory in accesses)


def sites_of(path: Path, placed: Placed, step: ops.Step) -> list[MaskSite]:
    """`step` is as the path states it. A submit's waits come before its signals."""
    sites, legacy = [], is_legacy(path, step)
    if isinstance(step, _WITH_ENTRIES):
        by_region, plain = (step.by_region, _BARRIER) if type(step) is ops.Barrier else (False, Form.EVENT)
        for index, entry in enumerate(with_mesh_stages(path, step.barriers) if legacy else step.barriers):
            form, transfers = plain, entry.transitions
            if entry.src_queue and isinstance(step, ops.Barrier):
                half = half_of(path, entry, placed.queue)
                form = (
                    plain if step.all_stages else _HALVES.get(half, plain)
                )  # the flag makes both masks count
                transfers = transfers or half in _HALVES
            masks = Bits.of(entry)
            sites.append(
                MaskSite(
                    placed, ("barriers", index), form, masks, False, by_region and form is plain, transfers
                )
            )
    elif isinstance(step, ops.BeginRenderPass):
        for index, d in enumerate(with_mesh_stages(path, step.dependencies) if legacy else step.dependencies):
            form = Form.SELF if d.src == d.dst else Form.SUBPASS
            sites.append(MaskSite(placed, ("dependencies", index), form, Bits.of(d), by_region=d.by_region))
            sites[-1].view_offset = d.view_offset if d.view_local else None
    elif isinstance(step, ops.Submit):
        for index, use in enumerate(step.wait):
            stages = with_mesh(path, use.stage) if legacy else use.stage
            sites.append(MaskSite(placed, ("wait", index), Form.WAIT, Bits(dst_stage=int(stages))))
        for index, use in enumerate(step.signal):
            sites.append(MaskSite(placed, ("signal", index), Form.SIGNAL, Bits(src_stage=int(use.stage))))
    elif isinstance(step, ops.ResetEvent):
        sites.append(MaskSite(placed, (), Form.RESET, Bits(src_stage=int(step.stage))))
    for site in sites:
        if type(step) is ops.Barrier and step.view_local:
            site.view_offset = 0
        if legacy:
            site.legacy, site.legacy_call = True, sites if isinstance(step, _WITH_ENTRIES) else ()
        else:
            site.issue(site.stated)
    if legacy:
        reissue(sites)
    return sites
