"""Keeps the barriers that are marked `maintained` in step with the work, and changes nothing else."""

from collections.abc import Iterator, Sequence
from operator import attrgetter, is_

from barrierlab.path import edits
from barrierlab.path.alignment import differing
from barrierlab.path.mentions import mentions
from barrierlab.path.model import Path
from barrierlab.path.steps import Barrier, Step, is_maintained
from barrierlab.repair.fix import with_added_barriers

_settings = attrgetter(
    "maintain_barriers", "api", "repeat", "frames_in_flight", "readback", "buffers", "images", "semaphores",
    "queues",
)  # fmt: skip


def _edits_only_barriers(old: Path, new: Path) -> bool:
    """Whether barriers were changed, added or deleted, and no step was moved."""
    if _settings(old) != _settings(new):
        return False
    for was, now in (differing(old.setup, new.setup), differing(old.steps, new.steps)):
        both = {step.id for step in was} & {step.id for step in now}
        order, work = [], []
        for steps in (was, now):
            order.append([step.id for step in steps if step.id in both])
            work.append([step for step in steps if not isinstance(step, Barrier)])
        if order[0] != order[1] or work[0] != work[1]:
            return False
    return True


def needs_update(old: Path, new: Path) -> bool:
    """An edit of barriers alone needs none, so that its consequence shows."""
    return new.maintain_barriers and not _edits_only_barriers(old, new)


def with_edited_barriers_released(old: Path, new: Path) -> Path:
    """`new`, in which each maintained barrier that the edit changed is maintained no longer.

    Renaming a resource and converting the path to the other API are no edits of its barriers.
    """
    changed = [step for step in differing(old.all_steps, new.all_steps)[1] if is_maintained(step)]
    if not changed or old.api != new.api:
        return new
    renamed = {*old.buffers, *old.images} - {*new.buffers, *new.images}
    only_barriers = _edits_only_barriers(old, new)

    def is_edited(step: Step) -> bool:
        was = old.step(step.id)
        if was is None:  # split off or pasted. Pasted with its work, it goes on following that
            return only_barriers
        return was != step and is_maintained(was) and renamed.isdisjoint(m.name for m in mentions(was))

    released = [step.but(maintained=False) for step in changed if is_edited(step)]
    return new.with_steps(released) if released else new


def _places(steps: Sequence[Step], bare: Path) -> Iterator[tuple[Step, tuple[int | None, int]]]:
    """Each step that `bare` lacks, with the next that it has and the distance to that."""
    following, distance = None, 0
    for step in reversed(steps):
        distance += 1
        if step.id in bare.positions():
            following, distance = step.id, 0
        else:
            yield step, (following, distance)


def maintained(path: Path) -> Path:
    """Works the maintained barriers out afresh. One that stays at its place keeps its id."""
    bare = edits.delete(path, [step.id for step in path.steps_where(is_maintained)])
    full = with_added_barriers(bare)
    sections = {}
    for section in ("setup", "steps"):
        old: tuple[Step, ...] = getattr(path, section)
        known, made = {place: step for step, place in _places(old, bare)}, {}
        for step, place in _places(getattr(full, section), bare):
            following, was = bare.step(place[0]) if place[0] else None, known.get(place)
            label = following.label if following else ""
            new = step.but(id=(was or step).id, maintained=True, label=label)
            made[step.id] = was if was and was == new else new
        steps = tuple(made.get(step.id, step) for step in getattr(full, section))
        if len(steps) != len(old) or not all(map(is_, steps, old)):
            sections[section] = steps
    return path.but(**sections) if sections else path
