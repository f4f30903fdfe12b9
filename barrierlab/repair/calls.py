"""Gathers the barriers that a repair adds at one place into one call."""

from collections.abc import Callable, Collection, Iterator, Sequence

from barrierlab.analysis.compile.stream import walk
from barrierlab.path import edits
from barrierlab.path.legacy import is_legacy
from barrierlab.path.memory import Region, overlap, region
from barrierlab.path.model import Path
from barrierlab.path.steps import Barrier, Step

Neighbours = Sequence[Barrier]


def _changed(path: Path, barrier: Barrier) -> list[Region]:
    """The ranges whose layout or owner a call changes."""
    changing = (entry for entry in barrier.barriers if entry.transitions or entry.src_queue)
    return [region(path, entry.resource) for entry in changing if entry.resource]


def _fits(path: Path, group: Neighbours, barrier: Barrier, own: Collection[int]) -> bool:
    """The entries of one call have no order, so no two may change the same range."""
    if is_legacy(path, barrier) != is_legacy(path, group[0]):
        return False
    if barrier.id in own and any(other.id in own for other in group):
        return False
    names = {entry.resource.name for entry in barrier.barriers if entry.resource}
    related = (o for o in group if any(e.resource and e.resource.name in names for e in o.barriers))
    taken = [part for other in related for part in _changed(path, other)]
    return not any(overlap(part, other) for part in _changed(path, barrier) for other in taken)


def _neighbours(
    path: Path, steps: Sequence[Step], own: Collection[int], into_own: bool
) -> Iterator[Neighbours]:
    if all(step.id in own for step in steps):
        return
    stated = {step.id: step for step in steps if into_own or step.id not in own}
    group: list[Barrier] = []
    for placed in walk(path, steps):  # it ends in a step that is no barrier
        step = stated.get(placed.id)
        barrier = step if isinstance(step, Barrier) and not step.by_region and not placed.inside else None
        if group and not (barrier and _fits(path, group, barrier, own)):
            if len(group) > 1:
                yield group
            group = []
        if barrier:
            group.append(barrier)


def _joined(path: Path, groups: Sequence[Neighbours], own: Collection[int]) -> Path:
    """The path's own call takes the new entries, behind those that it has."""
    replaced: dict[int, tuple[Step, ...]] = {}
    for group in groups:
        first, *others = sorted(group, key=lambda barrier: barrier.id not in own)
        added = dict.fromkeys(e for other in others for e in other.barriers if e not in first.barriers)
        replaced[first.id] = (first.but(barriers=(*first.barriers, *added)),)
        replaced.update((other.id, ()) for other in others)
    return edits.rewrite(path, lambda step: replaced.get(step.id, (step,)))


def one_call_per_place(
    before: Path, path: Path, holds: Callable[[Path], bool], into_own: bool = True
) -> Path:
    """Calls of `before` stay apart from each other. So do any that must chain, for which `holds` is false.

    Without `into_own`, the calls of `before` take no new entries either.
    """
    own = {step.id for step in before.all_steps}
    pending = [
        [group for steps in (path.setup, path.steps) for group in _neighbours(path, steps, own, into_own)]
    ]
    while pending:
        groups = pending.pop()
        if groups and holds(joined := _joined(path, groups, own)):
            path = joined
        elif len(groups) > 1:
            pending += groups[: len(groups) // 2], groups[len(groups) // 2 :]
    return path
