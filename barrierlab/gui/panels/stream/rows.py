"""The lines of the stream list: steps under their sections, labels and passes, folded and filtered."""

from bisect import bisect_left
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import compress, count
from operator import is_not
from typing import NamedTuple

from barrierlab.path import steps as ops
from barrierlab.path.describe import is_sync
from barrierlab.path.edits import Section
from barrierlab.path.mentions import mentions
from barrierlab.path.model import Path

# A fold is named by its first step's id and its depth, so it outlives edits elsewhere.
Fold = tuple[int, int]

_BEGINS = frozenset({"begin_rendering", "begin_render_pass"})
_ENDS = frozenset({"end_rendering", "end_render_pass"})
_DEEPEST = 12
_PASS = -1  # in place of a depth
_SECTIONS: dict[Section, tuple[str, Fold]] = {
    "setup": ("Setup, once", (-1, 0)),
    "steps": ("Every frame", (-2, 0)),
}


class Row(NamedTuple):
    section: Section
    at: int  # the step's index, or that of the first one under a heading
    depth: int
    step: ops.Step | None  # None for a heading
    text: str = ""  # a heading, or the part of a step's label that no heading shows
    fold: Fold | None = None


_as_row: Callable[[tuple[object, ...]], Row] = partial(tuple.__new__, Row)  # `Row._make` runs in Python


@dataclass
class Rows:
    rows: list[Row] = field(default_factory=list)
    row_of: dict[int, int] = field(default_factory=dict)  # by step id. A folded step has its fold's row
    ends: dict[Fold, int] = field(default_factory=dict)  # the index behind a fold's last step

    def span(self, row: Row) -> range:
        """The indices of all the steps that a row stands for, or would if it were folded."""
        return range(row.at, self.ends[row.fold] if row.fold else row.at + 1)

    def follow(self, old: Path, new: Path) -> bool:
        """Takes in an edit that moved and relabelled no step, as most do. False for any other."""
        if (len(old.setup), len(old.steps)) != (len(new.setup), len(new.steps)):
            return False
        pairs = zip(old.all_steps, new.all_steps, strict=True)
        changed = list(compress(pairs, map(is_not, old.all_steps, new.all_steps)))
        if any((a.id, a.op, a.label) != (b.id, b.op, b.label) for a, b in changed):
            return False
        for before, after in changed:
            index = self.row_of.get(after.id)
            if index is not None and self.rows[index].step is before:
                self.rows[index] = self.rows[index]._replace(step=after)
        return True


@lru_cache(maxsize=4096)
def _parts(label: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, label.split("/"))))


def _shared(a: tuple[str, ...], b: tuple[str, ...]) -> int:
    if a == b:
        return len(a)
    return next((n for n, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def pass_ends(steps: Sequence[ops.Step]) -> dict[int, int]:
    """The index of each pass's end, by that of its beginning. A pass with no end is left out."""
    ends, begin = {}, None
    for index, step in enumerate(steps):
        if step.op in _BEGINS:
            begin = index
        elif step.op in _ENDS and begin is not None:
            ends[begin], begin = index, None
    return ends


class _Builder:
    def __init__(
        self, out: Rows, path: Path, section: Section, folded: Container[Fold], hidden: Container[int]
    ):
        self._out, self._section, self._folded, self._hidden = out, section, folded, hidden
        self._steps: tuple[ops.Step, ...] = getattr(path, section)
        self._labels = [_parts(step.label) for step in self._steps]
        self._passes = pass_ends(self._steps)
        self._begins = list(self._passes)

    def add(self, start: int, stop: int, depth: int, prefix: tuple[str, ...]) -> None:
        """A label becomes a heading only where it covers more than one step or pass."""
        rows, row_of, at = self._out.rows, self._out.row_of, start
        if self._labels[start:stop].count(prefix) == stop - start and not self._has_pass(start, stop):
            self._add_plain(start, stop, depth)
            return
        while at < stop:
            step, label = self._steps[at], self._labels[at]
            after = self._passes.get(at, at) + 1
            rest = label[_shared(label, prefix) :] if label else ()
            if rest and after < stop:
                group = label[: len(label) - len(rest) + 1]
                if (end := self._end_of(group, after, stop)) > after and depth < _DEEPEST:
                    self.fold(Row(self._section, at, depth, None, rest[0], (step.id, depth)), end, group)
                    at = end
                    continue
            text = " / ".join(rest)
            if after > at + 1:
                self.fold(Row(self._section, at, depth, step, text, (step.id, _PASS)), after, label or prefix)
            elif step.id not in self._hidden:
                row_of[step.id] = len(rows)
                rows.append(Row(self._section, at, depth, step, text))
            at = after

    def _has_pass(self, start: int, stop: int) -> bool:
        return bisect_left(self._begins, start) != bisect_left(self._begins, stop)

    def _add_plain(self, start: int, stop: int, depth: int) -> None:
        """Most rows of a large frame are the draws of its passes, so these go in bulk."""
        section, steps, rows = self._section, self._steps, self._out.rows
        shown = [at for at in range(start, stop) if steps[at].id not in self._hidden]
        self._out.row_of.update(zip([steps[at].id for at in shown], count(len(rows))))
        rows += map(_as_row, [(section, at, depth, steps[at], "", None) for at in shown])

    def _end_of(self, group: tuple[str, ...], at: int, stop: int) -> int:
        while at < stop and self._labels[at][: len(group)] == group:
            at = self._passes.get(at, at) + 1
        return at

    def fold(self, head: Row, end: int, prefix: tuple[str, ...]) -> None:
        assert head.fold
        out, inside = self._out, self._steps[head.at : end]
        if inside and all(step.id in self._hidden for step in inside):
            return
        out.ends[head.fold] = end
        out.rows.append(head)
        if head.fold in self._folded:
            out.row_of.update(dict.fromkeys((step.id for step in inside), len(out.rows) - 1))
        elif head.step:
            out.row_of[head.step.id] = len(out.rows) - 1
            self.add(head.at + 1, end - 1, head.depth + 1, prefix)
            self.add(end - 1, end, head.depth, prefix)
        else:
            self.add(head.at, end, head.depth + 1, prefix)


def build_rows(path: Path, folded: Container[Fold] = (), hidden: Container[int] = ()) -> Rows:
    out = Rows()
    if not path.setup:
        _Builder(out, path, "steps", folded, hidden).add(0, len(path.steps), 0, ())
        return out
    for section, (title, fold) in _SECTIONS.items():
        head = Row(section, 0, -1, None, title, fold)
        _Builder(out, path, section, folded, hidden).fold(head, len(getattr(path, section)), ())
    return out


def _bears_on(step: ops.Step, names: Container[str]) -> bool:
    if isinstance(step, ops.Barrier | ops.SetEvent):
        return any(entry.resource is None or entry.resource.name in names for entry in step.barriers)
    return is_sync(step) or any(mention.ref and mention.name in names for mention in mentions(step))


def unrelated(path: Path, resource: str) -> set[int]:
    """The steps that neither access a resource or its memory, nor could order those accesses."""
    memory = path.resource(resource).memory
    names = {
        name for name in (*path.buffers, *path.images) if memory and path.resource(name).memory == memory
    }
    names |= {resource}
    names |= {
        top for top, each in path.buffers.items() if any(ref.name == resource for ref in each.bottom_levels)
    }
    kept: set[int] = set()
    for steps in (path.setup, path.steps):
        bearing = [_bears_on(step, names) for step in steps]
        kept.update(step.id for step, bears in zip(steps, bearing, strict=True) if bears)
        for begin, end in pass_ends(steps).items():
            if bearing[begin]:
                kept.update(step.id for step in steps[begin : end + 1])
    return {step.id for step in path.all_steps} - kept
