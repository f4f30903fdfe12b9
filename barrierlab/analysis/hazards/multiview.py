"""Tells which accesses a view-local dependency can order: #renderpass-multiview-view-local."""

from barrierlab.analysis.compile.records import Dependency, FrameAccess
from barrierlab.path.memory import ImageRange


def joins_views(dependency: Dependency, a: FrameAccess, b: FrameAccess) -> bool:
    """Whether a view-local dependency leads from each view that makes `a` to each that makes `b`."""
    site, src_on, dst_on = dependency.dst_site, dependency.src_on, dependency.dst_on
    if site is None or site.view_offset is None:
        return True
    if not (site.placed.inside and src_on.parent and dst_on.parent):
        return True
    phases, offset = site.placed.inside.phases, site.view_offset
    src, dst = phases[src_on.shape[1]].view_mask, phases[dst_on.shape[1]].view_mask
    reached = dst & (src >> offset if offset >= 0 else src << -offset)
    if src & (src - 1) == 0 and reached == dst:  # with one source view, or none, it is as good as global
        return True

    def views(access: FrameAccess) -> int | None:
        """Those that make an access within the pass. An attachment's layer is accessed by its own view."""
        memory, inside = access.memory, site.placed.inside
        assert inside
        if access.runs_on.buckets is not src_on.buckets:
            around = (*(access.follows or ()), *(access.precedes or ()))
            if not any(on.buckets is src_on.buckets for d in around for on in (d.src_on, d.dst_on)):
                return None
        elif not memory.attached:
            return phases[int(access.runs_on.shape[1])].view_mask
        assert isinstance(memory.part, ImageRange)
        first = (slot.part.layer for slot in inside.slots if slot.part.name == memory.part.name)
        return 1 << max(0, memory.part.layer - next(first, 0))

    before, after = views(a), views(b)
    if before is None or after is None:
        left = reached << offset if offset >= 0 else reached >> -offset
        return bool(reached) and not (before or 0) & ~left and not (after or 0) & ~reached
    is_single = before & (before - 1) == 0 == after & (after - 1)
    return is_single and bool(after & reached) and before.bit_length() == after.bit_length() + offset
