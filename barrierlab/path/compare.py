"""How two paths differ: their steps side by side, down to single bits."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import IntFlag
from functools import lru_cache
from typing import Any, NamedTuple

from barrierlab.path.alignment import align, content
from barrierlab.path.describe import step_text
from barrierlab.path.edits import Section
from barrierlab.path.mentions import Keys
from barrierlab.path.model import Path
from barrierlab.path.parts import Ref
from barrierlab.path.records import Model, file_keys
from barrierlab.path.steps import Step
from barrierlab.path.wording import capitalized, keys_title, value_words
from barrierlab.spec.names import mask_text

# What a path says about itself does not change what it does.
_NOT_COMPARED = {
    *("title", "about", "expect", "lesson", "maintain_barriers", "exercise", "captured"),
    *("left_out", "approximated", "setup", "steps"),
}
_NUMBERED = {"barriers", "attachments", "subpasses", "dependencies"}
_title = lru_cache(4096)(keys_title)


class Change(NamedTuple):
    """One value that differs. None stands for one that is absent."""

    keys: Keys
    old: Any
    new: Any

    @property
    def title(self) -> str:
        return _title(self.keys)

    @property
    def is_mask(self) -> bool:
        return isinstance(self.old, IntFlag) and isinstance(self.new, IntFlag)

    @property
    def text(self) -> str:
        if self.is_mask:
            gained, lost = self.new & ~self.old, self.old & ~self.new
            if gained and lost:
                return f"{self.title}: {mask_text(gained)} in place of {mask_text(lost)}"
            return f"{self.title}: {'with' if gained else 'without'} {mask_text(gained or lost)}"
        if self.old is None:
            return f"with {self.title} ({value_words(self.new)})"
        if self.new is None:
            return f"without {self.title} ({value_words(self.old)})"
        return f"{self.title}: {value_words(self.new)} in place of {value_words(self.old)}"


class Row(NamedTuple):
    """A step of one path beside its counterpart, if it has one. Numbers count from 1 in their section."""

    section: Section
    old: Step | None
    new: Step | None
    old_number: int | None
    new_number: int | None
    changes: tuple[Change, ...] = ()

    @property
    def same(self) -> bool:
        return self.old is not None and self.new is not None and not self.changes

    @property
    def text(self) -> str:
        step = "Setup step" if self.section == "setup" else "Step"
        if self.new is None:
            assert self.old is not None
            return f"Without {step.lower()} {self.old_number} of the other: {step_text(self.old)}"
        if self.old is None:
            return f"{step} {self.new_number} is new: {step_text(self.new)}"
        return f"{step} {self.new_number}, {'; '.join(change.text for change in self.changes)}"


@dataclass(frozen=True)
class Comparison:
    rows: tuple[Row, ...]
    settings: tuple[Change, ...]  # declarations, and the path's own keys

    @property
    def same(self) -> bool:
        return not self.settings and all(row.same for row in self.rows)

    def sentences(self) -> list[str]:
        """What the new path has that the old has not, and the other way round."""
        steps = [row.text for row in self.rows if not row.same]
        return [f"{text}." for text in (*steps, *(capitalized(change.text) for change in self.settings))]


def _items(old: tuple[Model, ...], new: tuple[Model, ...], keys: Keys) -> Iterator[Change]:
    for i, j in align(old, new):
        index = j if j is not None else i
        assert index is not None
        at = keys if len(old) == len(new) == 1 and keys[-1] not in _NUMBERED else (*keys, index)
        yield from _changes(None if i is None else old[i], None if j is None else new[j], at)


def _changes(old: Any, new: Any, keys: Keys) -> Iterator[Change]:
    if old is new or old == new:
        return
    if isinstance(old, Model) and type(old) is type(new) and type(old) is not Ref:
        was, now = vars(old), vars(new)
        for name in file_keys(type(old)):
            is_compared = name not in _NOT_COMPARED if isinstance(old, Path) else name != "maintained"
            if was[name] is not now[name] and is_compared:
                yield from _changes(was[name], now[name], (*keys, name))
    elif isinstance(old, Mapping):
        for name in {**old, **new}:
            yield from _changes(old.get(name), new.get(name), (*keys, name))
    elif isinstance(old, tuple) and isinstance(new, tuple) and isinstance((old + new)[0], Model):
        yield from _items(old, new, keys)
    else:
        yield Change(keys, old, new)


def _step_changes(old: Step, new: Step) -> Iterator[Change]:
    """The only entry of a barrier needs no number."""
    single = len(vars(old).get("barriers", ())) == len(vars(new).get("barriers", ())) == 1
    for change in _changes(old, new, ()):
        inside = single and change.keys[0] == "barriers"
        yield Change(change.keys[2:], change.old, change.new) if inside else change


def _rows(section: Section, old: tuple[Step, ...], new: tuple[Step, ...]) -> Iterator[Row]:
    for i, j in align(old, new):
        a, b = None if i is None else old[i], None if j is None else new[j]
        differ = a is not None and b is not None and a is not b and content(a) != content(b)
        changes = tuple(_step_changes(a, b)) if differ and a and b else ()
        yield Row(section, a, b, None if i is None else i + 1, None if j is None else j + 1, changes)


def compare(old: Path, new: Path) -> Comparison:
    rows = (*_rows("setup", old.setup, new.setup), *_rows("steps", old.steps, new.steps))
    return Comparison(rows, tuple(_changes(old.but(setup=(), steps=()), new.but(setup=(), steps=()), ())))
