"""What each step does in every frame: its accesses, and the sites of its masks."""

from collections.abc import Iterable

from barrierlab.analysis.accesses import ATTACHMENT_ROLES, Role, Use
from barrierlab.analysis.findings import Operation, Side
from barrierlab.analysis.hazards import scopes
from barrierlab.analysis.hazards.parts import Act, Site, Span, reissue
from barrierlab.analysis.hazards.scopes import Bits, Form
from barrierlab.analysis.regions import BufferRange, Region, image_of, spans
from barrierlab.analysis.stream import Placed
from barrierlab.path import steps as ops
from barrierlab.path.legacy import is_legacy
from barrierlab.path.model import Path
from barrierlab.path.parts import Entry
from barrierlab.spec.formats import aspects
from barrierlab.spec.tables import Access, Layout, Stage


def spans_within(path: Path, part: Region) -> tuple[Span, ...]:
    """What lies outside the resource is invalid, and is left out."""
    if isinstance(part, BufferRange):
        end = min(part.end, path.buffers[part.name].size)
        return ((part.offset, end),) if part.offset < end else ()
    image = image_of(path, part.name)
    mips, layers = min(part.mips, image.mips - part.mip), min(part.layers, image.layers - part.layer)
    if mips < 1 or layers < 1:
        return ()
    return spans(path, part._replace(aspects=part.aspects & aspects(image.format), mips=mips, layers=layers))


def _other_aspect(path: Path, use: Use) -> tuple[Span, ...]:
    part = use.part
    if use.role not in (Role.LOAD, Role.STORE) or not use.writes or isinstance(part, BufferRange):
        return ()
    other = aspects(image_of(path, part.name).format) & ~part.aspects
    return spans_within(path, part._replace(aspects=other)) if other else ()


def act_of(path: Path, placed: Placed, use: Use) -> Act:
    stage = int(use.stage)
    queue = None if stage == scopes.HOST else placed.queue
    side = Side(placed.step.id, use.stage, use.access, use.role, use.writes, use.part, queue)
    attached = use.slot is not None and (use.role in ATTACHMENT_ROLES or use.role == Role.INPUT)
    shielded = False
    if attached and use.role != Role.LOAD and placed.inside and use.slot is not None:
        loaded = placed.inside.slots[use.slot].load is not None
        shielded = loaded and placed.inside.users(use.slot)[:1] == [use.subpass]
    pair = scopes.PAIR_BITS[stage, int(use.access)]
    imported_shader = use.role == Role.STORAGE and not path.repeat  # it seldom covers all of an image
    partial = bool(use.area or use.accessed or placed.step.in_doubt or imported_shader)
    own, other = spans_within(path, use.part), _other_aspect(path, use)
    return Act(side, own, stage, pair, use.layout, None, attached, shielded, partial, other)


def operation(
    path: Path, placed: Placed, role: Operation, part: Region, layouts: tuple[Layout, Layout] | None = None
) -> Act:
    by_engine = role in (Operation.PRESENT, Operation.SCANOUT)
    queue = None if by_engine else placed.queue
    side = Side(placed.step.id, Stage.NONE, Access.NONE, role, not by_engine, part, queue)
    old, new = layouts or (None, Layout.PRESENT_SRC_KHR if role == Operation.PRESENT else None)
    return Act(side, spans_within(path, part), layout=new, old_layout=old)


def races_itself(step: ops.Step, acts: Iterable[Act]) -> bool:
    """Whether the calls of one draw step may conflict with each other outside rasterization order."""
    if not isinstance(step, ops.Draw) or step.count == 1:
        return False
    written = {act.side.part.name for act in acts if act.side.writes}
    return any(act.side.role not in ATTACHMENT_ROLES and act.side.part.name in written for act in acts)


def _entry_form(path: Path, placed: Placed, entry: Entry) -> Form:
    if isinstance(placed.step, ops.SetEvent):
        return Form.EVENT
    if entry.resource and entry.src_queue and entry.dst_queue:
        source, target = path.family(entry.src_queue), path.family(entry.dst_queue)
        if source != target and path.resource(entry.resource.name).sharing == "exclusive":
            return {source: Form.RELEASE, target: Form.ACQUIRE}.get(path.family(placed.queue), Form.BARRIER)
    return Form.BARRIER


def sites_of(path: Path, placed: Placed, step: ops.Step) -> list[Site]:
    """`step` is as the path states it. A submit's waits come before its signals."""
    sites = []
    if isinstance(step, ops.Barrier | ops.SetEvent):
        by_region = isinstance(step, ops.Barrier) and step.by_region
        for index, entry in enumerate(step.barriers):
            site = Site(placed, ("barriers", index), _entry_form(path, placed, entry), Bits.of(entry))
            site.by_region = by_region and site.form is Form.BARRIER
            site.transfers = entry.transitions or site.form in (Form.RELEASE, Form.ACQUIRE)
            sites.append(site)
    elif isinstance(step, ops.BeginRenderPass):
        for index, d in enumerate(step.dependencies):
            form = Form.SELF if d.src == d.dst else Form.SUBPASS
            sites.append(Site(placed, ("dependencies", index), form, Bits.of(d), by_region=d.by_region))
    elif isinstance(step, ops.Submit):
        for index, use in enumerate(step.wait):
            sites.append(Site(placed, ("wait", index), Form.WAIT, Bits(dst_stage=int(use.stage))))
        for index, use in enumerate(step.signal):
            sites.append(Site(placed, ("signal", index), Form.SIGNAL, Bits(src_stage=int(use.stage))))
    elif isinstance(step, ops.ResetEvent):
        sites.append(Site(placed, (), Form.RESET, Bits(src_stage=int(step.stage))))
    if sites:
        legacy = is_legacy(path, step)
        shared = legacy and isinstance(step, ops.Barrier | ops.SetEvent)
        for call in [sites] if shared else [[site] for site in sites]:
            for site in call:
                site.legacy, site.call = legacy, call
        reissue(sites)
    return sites
