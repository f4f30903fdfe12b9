"""Describes the changes of a repair in sentences."""

from collections.abc import Iterator
from enum import IntFlag
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from barrierlab.analysis.advice import Move, follow
from barrierlab.analysis.findings import Finding, Report
from barrierlab.path import steps as ops
from barrierlab.path.commands.passes import SubpassDependency
from barrierlab.path.compare import Change, compare
from barrierlab.path.describe import entry_text, masks_text, step_text
from barrierlab.path.model import Path
from barrierlab.path.wording import capitalized, value_words
from barrierlab.spec.names import mask_text


class Repair(NamedTuple):
    path: Path
    changes: tuple[str, ...]  # steps have the numbers that they had before
    remaining: tuple[Finding, ...]  # the certain faults of `path`
    possible: tuple[Finding, ...] = ()  # those that rest on a guess
    remarks: tuple[Finding, ...] = ()  # what the search did not look at, or could not change

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(remark.text for remark in self.remarks)


def _value_text(value: object) -> str:
    if isinstance(value, SubpassDependency):
        return f"{value.src} > {value.dst}: {masks_text(value)}{', by region' * value.by_region}"
    return value_words(value)


@lru_cache(4096, typed=True)
def _mask_change_text(title: str, old: IntFlag, new: IntFlag) -> str:
    gained, lost = new & ~old, old & ~new
    if gained and lost:
        return f"replaced {mask_text(lost)} with {mask_text(gained)} in {title}"
    return f"added {mask_text(gained)} to {title}" if gained else f"dropped {mask_text(lost)} from {title}"


def _change_text(change: Change) -> str:
    if change.is_mask:
        return _mask_change_text(change.title, change.old, change.new)
    if change.old is None:
        return f"added {change.title} ({_value_text(change.new)})"
    if change.new is None:
        return f"removed {change.title} ({_value_text(change.old)})"
    return f"changed {change.title} from {value_words(change.old)} to {value_words(change.new)}"


def _new_step_text(step: ops.Step) -> str:
    if isinstance(step, ops.Barrier):
        return f"Barrier {'; '.join(map(entry_text, step.barriers))}"
    return step_text(step)


def _moves(old: Path, new: Path) -> list[Move]:
    """Repairs move only barriers and events, so those that come before another command than they did."""
    kept = old.positions().keys() & new.positions().keys()
    if [id for id in old.positions() if id in kept] == [id for id in new.positions() if id in kept]:
        return []

    def commands_after(path: Path) -> dict[int, int | None]:
        found, command = dict[int, int | None](), None
        for step in reversed([step for step in path.all_steps if step.id in kept]):
            if isinstance(step, ops.WITH_ENTRIES):
                found[step.id] = command
            else:
                command = step.id
        return found

    was = commands_after(old)
    return [Move(step, to) for step, to in reversed(commands_after(new).items()) if to and to != was[step]]


def _sentences(old: Path, new: Path) -> Iterator[str]:
    moves, places = _moves(old, new), old.places()
    yield from (f"Moved {places[move.step]} before {places[move.before]}." for move in moves)
    comparison = compare(follow(old, moves) if moves else old, new)
    for section, rows in groupby(comparison.rows, attrgetter("section")):
        added: list[str] = []
        for _, was, now, _, _, changes in rows:
            if was is None:
                added += [_new_step_text(now)] if now else []
                continue
            if added:
                yield from (f"Added before {places[was.id]}: {text}." for text in added)
                added = []
            if now is None:
                yield f"Removed {places[was.id]}: {step_text(was)}."
            elif changes:
                yield f"{capitalized(places[was.id])}: {'; '.join(map(_change_text, changes))}."
        end = "setup" if section == "setup" else "the frame"
        yield from (f"Added at the end of {end}: {text}." for text in added)
    yield from (f"{capitalized(_change_text(change))}." for change in comparison.settings)


def repaired(old: Path, new: Path, report: Report, remarks: tuple[Finding, ...] = ()) -> Repair:
    """`report` is of the new path. An `expect` that names a finding described the old path, so it goes."""
    changes = tuple(_sentences(old, new)) if new is not old else ()
    if not changes:
        return Repair(old, (), report.faults, report.possible_faults, remarks)
    if new.expect and new.expect.verdict != "clean":
        new = new.but(expect=None)
    return Repair(new, changes, report.faults, report.possible_faults, remarks)
