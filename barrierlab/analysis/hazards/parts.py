"""Prepares each step once for all the frames that are played: its accesses, masks, ranges and pass."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from barrierlab.analysis.compile.attachments import forced_stores
from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.compile.mask_sites import operation, sites_of
from barrierlab.analysis.compile.memory_access import MemoryAccess
from barrierlab.analysis.compile.merging import Stream
from barrierlab.analysis.compile.ownership import Half, half_of
from barrierlab.analysis.compile.records import MaskSite, Span
from barrierlab.analysis.compile.stream import Placed
from barrierlab.analysis.findings import Operation
from barrierlab.analysis.hazards.subpasses import PassPlan
from barrierlab.path import steps as ops
from barrierlab.path.commands.base import Role
from barrierlab.path.memory import region, spans_within
from barrierlab.path.model import Path
from barrierlab.progress import tracked
from barrierlab.spec.tables import Stage

_OPERATIONS: dict[Half | None, Operation] = {Half.RELEASE: Operation.RELEASE, Half.ACQUIRE: Operation.ACQUIRE}


@dataclass(slots=True)
class Part:
    """One step, prepared once for all frames."""

    placed: Placed
    in_setup: bool
    accesses: Sequence[MemoryAccess]
    sites: Sequence[MaskSite] = ()
    ranges: Sequence[tuple[str | None, tuple[Span, ...], MemoryAccess | None]] = ()  # by entry
    plan: PassPlan | None = None
    whole_pass: Sequence["Part"] = ()  # on a pass's begin


class Parts(dict[int, Part]):
    """By step id. A draw that others stand for is not listed, but can be looked up."""

    def __init__(self, frame: Frame, parts: Iterable[Part]) -> None:
        super().__init__({part.placed.id: part for part in parts})
        self._frame = frame

    def __missing__(self, step: int) -> Part:
        placed, accesses = self._frame.items[step]
        assert placed.inside
        begin = self[placed.inside.begin.id]
        return Part(placed, begin.in_setup, accesses, plan=begin.plan)


def prepared(compiled: Frame, streams: tuple[Stream, Stream]) -> dict[int, Part]:
    """By the id() of each placed step, as implied submits share a step id."""
    path, stated, parts = compiled.path, compiled.stated, dict[int, Part]()
    whole_pass: list[Part] = []
    for in_setup, stream in zip((True, False), streams, strict=True):
        plan, written = None, list[MemoryAccess]()
        for placed, found in tracked(stream, "Collecting dependencies"):
            step, inside = placed.step, placed.inside
            part = parts[id(placed)] = Part(placed, in_setup, found)
            if not type(step).is_work:
                part.sites = sites_of(path, placed, stated.get(placed.id, step))
            if inside:
                if step is inside.begin:
                    has_plan = inside.has_barriers or not inside.dynamic
                    plan = PassPlan(path, placed, [*part.sites]) if has_plan else None
                    written, whole_pass = [], []
                    part.whole_pass = whole_pass
                written += (use for use in found if use.attached and use.writes)
                if not step.is_work and (forced := forced_stores(path, placed, written)):
                    part.accesses = (*found, *map(compiled.texels.narrowed, forced))
                part.plan = plan
                whole_pass.append(part)
            if part.sites and isinstance(step, ops.WITH_ENTRIES):
                _add_ranges(path, part, step)
    return parts


def early_resolves(whole_pass: Sequence[Part], loads: Sequence[MemoryAccess]) -> list[MemoryAccess]:
    """The depth resolves into what a subpass loads. They may write as early as the load op, in another stage.

    See #renderpass-resolve-operations.
    """
    loaded = {(use.slot, use.subpass) for use in loads if use.stage is Stage.EARLY_FRAGMENT_TESTS}
    ends = (part for part in whole_pass if part.placed.ends_subpass) if loaded else ()
    written = (use for part in ends for use in part.accesses if use.role is Role.RESOLVE and use.writes)
    return [replace(use, shielded=False) for use in written if (use.slot, use.subpass) in loaded]


def _add_ranges(path: Path, part: Part, step: ops.WITH_ENTRIES) -> None:
    if part.plan and isinstance(step, ops.Barrier):
        part.plan.barriers.setdefault(part.placed.subpass, []).extend(part.sites)
    ranges: list[tuple[str | None, tuple[Span, ...], MemoryAccess | None]] = []
    part.ranges = ranges
    for entry, site in zip(step.barriers, part.sites, strict=True):
        if entry.resource is None:
            ranges.append((None, (), None))
            continue
        held, memory = region(path, entry.resource), None
        if site.transfers:
            half = half_of(path, entry, part.placed.queue) if type(step) is ops.Barrier else None
            role = _OPERATIONS.get(half, Operation.TRANSITION)
            layouts = (entry.old_layout, entry.new_layout) if entry.transitions else None
            memory = operation(path, role, held, layouts)
        ranges.append((held.name, memory.spans if memory else spans_within(path, held), memory))
