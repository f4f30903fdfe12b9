"""The edits that findings advise, as data, and how to carry them out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntFlag
from typing import Any

from barrierlab.path import steps as ops
from barrierlab.path.edits import Table
from barrierlab.path.mentions import Keys, value_at, with_value
from barrierlab.path.model import Path
from barrierlab.path.records import Model

# These stand for the plain submit that takes the commands left at the end. An edit to it writes it out.
END_OF_SETUP = -1
END_OF_FRAME = -2


@dataclass(slots=True, unsafe_hash=True)
class SetValue:
    step: int
    keys: Keys
    value: Any


@dataclass(slots=True, unsafe_hash=True)
class AddBits:
    step: int
    keys: Keys
    bits: IntFlag


@dataclass(slots=True, unsafe_hash=True)
class Append:
    """Adds an item to a list of a step, such as `barriers`, unless it is there."""

    step: int
    field: str
    item: Any


@dataclass(slots=True, unsafe_hash=True)
class Remove:
    """Removes one item of a list, or without keys the step."""

    step: int
    keys: Keys = ()


@dataclass(slots=True, unsafe_hash=True)
class Insert:
    """Puts a new step, with an id of its own, before or behind `step`."""

    step: int
    new: ops.Step
    behind: bool = False


@dataclass(slots=True, unsafe_hash=True)
class Move:
    step: int
    before: int


@dataclass(slots=True, unsafe_hash=True)
class Declare:
    table: Table
    name: str
    value: Model


Edit = SetValue | AddBits | Append | Remove | Insert | Move | Declare


def follow(path: Path, advice: Iterable[Edit]) -> Path:
    """Carries out the edits together: all their keys refer to `path` as it is. Equal edits count once."""
    by_step: defaultdict[int, list[Edit]] = defaultdict(list)
    arriving: defaultdict[int, list[ops.Step]] = defaultdict(list)
    tables: dict[str, dict[str, Model]] = {}
    steps = path.by_id()
    for edit in dict.fromkeys(advice):
        if isinstance(edit, Declare):
            if edit.table not in tables:
                tables[edit.table] = dict(getattr(path, edit.table))
            tables[edit.table][edit.name] = edit.value
            continue
        by_step[edit.step].append(edit)
        if isinstance(edit, Move):
            arriving[edit.before].append(steps[edit.step])

    def section(old: tuple[ops.Step, ...], end: int) -> Iterator[ops.Step]:
        for step in old:
            yield from arriving.get(step.id, ())
            yield from _edited(step, by_step[step.id]) if step.id in by_step else (step,)
        if end in by_step:
            closing = _edited(ops.Submit(id=end), by_step[end])
            last = next((s for s in reversed(old) if not s.disabled and _is_on_queue(s)), None)
            stated = closing[-1].id != end or any(not isinstance(edit, Insert) for edit in by_step[end])
            for step in closing:
                if step.id != end:
                    yield step
                elif stated and last and last.recorded:
                    yield step.but(id=ops.new_id())

    return path.but(
        setup=tuple(section(path.setup, END_OF_SETUP)),
        steps=tuple(section(path.steps, END_OF_FRAME)),
        **tables,
    )


def _is_on_queue(step: ops.Step) -> bool:
    return step.recorded or isinstance(step, ops.Submit)


def _edited(step: ops.Step, edits: list[Edit]) -> list[ops.Step]:
    before: list[ops.Step] = []
    behind: list[ops.Step] = []
    removed: defaultdict[Keys, set[str | int]] = defaultdict(set)
    stays = True
    for edit in edits:
        match edit:
            case SetValue():
                step = with_value(step, edit.keys, edit.value)
            case AddBits():
                step = with_value(step, edit.keys, value_at(step, edit.keys) | edit.bits)
            case Append() if edit.item not in getattr(step, edit.field):
                step = step.but(**{edit.field: (*getattr(step, edit.field), edit.item)})
            case Insert():
                (behind if edit.behind else before).append(edit.new.but(id=ops.new_id()))
            case Remove() if edit.keys:
                removed[edit.keys[:-1]].add(edit.keys[-1])
            case Remove() | Move():
                stays = False
    for keys, indices in removed.items():
        kept = tuple(item for index, item in enumerate(value_at(step, keys)) if index not in indices)
        step = with_value(step, keys, kept)
    return [*before, step, *behind] if stays else [*before, *behind]
