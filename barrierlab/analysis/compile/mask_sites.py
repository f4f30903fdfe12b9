"""Lists the places where a step holds masks, and makes the accesses that happen in no stage."""

from collections.abc import Sequence

from barrierlab.analysis.compile.memory_access import MemoryAccess
from barrierlab.analysis.compile.records import MaskSite, reissue
from barrierlab.analysis.compile.scopes import Bits, Form
from barrierlab.analysis.compile.stream import Placed
from barrierlab.analysis.findings import Operation
from barrierlab.path import steps as ops
from barrierlab.path.commands.base import ATTACHMENT_ROLES
from barrierlab.path.legacy import is_legacy
from barrierlab.path.memory import Region, spans_within
from barrierlab.path.model import Path
from barrierlab.path.parts import Entry
from barrierlab.spec.tables import Layout

_BARRIER, _WITH_ENTRIES = Form.BARRIER, ops.Barrier | ops.SetEvent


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


def _ownership_form(path: Path, placed: Placed, entry: Entry) -> Form:
    if entry.resource and entry.src_queue and entry.dst_queue:
        source, target = path.family(entry.src_queue), path.family(entry.dst_queue)
        if source != target and path.resource(entry.resource.name).sharing == "exclusive":
            return {source: Form.RELEASE, target: Form.ACQUIRE}.get(path.family(placed.queue), Form.BARRIER)
    return Form.BARRIER


def sites_of(path: Path, placed: Placed, step: ops.Step) -> list[MaskSite]:
    """`step` is as the path states it. A submit's waits come before its signals."""
    sites = []
    if isinstance(step, _WITH_ENTRIES):
        by_region, plain = (
            (step.by_region, _BARRIER) if isinstance(step, ops.Barrier) else (False, Form.EVENT)
        )
        for index, entry in enumerate(step.barriers):
            form = _ownership_form(path, placed, entry) if entry.src_queue and plain is _BARRIER else plain
            transfers = form is not plain or entry.transitions
            masks = Bits.of(entry)
            sites.append(
                MaskSite(
                    placed, ("barriers", index), form, masks, False, by_region and form is plain, transfers
                )
            )
    elif isinstance(step, ops.BeginRenderPass):
        for index, d in enumerate(step.dependencies):
            form = Form.SELF if d.src == d.dst else Form.SUBPASS
            sites.append(MaskSite(placed, ("dependencies", index), form, Bits.of(d), by_region=d.by_region))
    elif isinstance(step, ops.Submit):
        for index, use in enumerate(step.wait):
            sites.append(MaskSite(placed, ("wait", index), Form.WAIT, Bits(dst_stage=int(use.stage))))
        for index, use in enumerate(step.signal):
            sites.append(MaskSite(placed, ("signal", index), Form.SIGNAL, Bits(src_stage=int(use.stage))))
    elif isinstance(step, ops.ResetEvent):
        sites.append(MaskSite(placed, (), Form.RESET, Bits(src_stage=int(step.stage))))
    legacy = bool(sites) and is_legacy(path, step)
    for site in sites:
        site.legacy, site.call = legacy, sites if legacy and isinstance(step, _WITH_ENTRIES) else [site]
        if not legacy:
            site.issue(site.stated)
    if legacy:
        reissue(sites)
    return sites
