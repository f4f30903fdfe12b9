"""The lines of the stream list: steps under their sections, labels and passes, folded and filtered."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import compress, pairwise
from operator import is_not
from typing import NamedTuple, get_args, overload

from barrierlab.gui.state.site_edits import is_capture
from barrierlab.path import steps as ops
from barrierlab.path.describe import is_sync
from barrierlab.path.edits import Section
from barrierlab.path.mentions import mentions
from barrierlab.path.model import Path, has_label

# A fold is named by its first step's id and its depth, so it outlives edits elsewhere.
Fold = tuple[int, int]

_BEGINS, _ENDS = (ops.BeginRendering, ops.BeginRenderPass), (ops.EndRendering, ops.EndRenderPass)
_DEEPEST = 12
_PASS, _SUBMIT, _FRAME = -1, -2, -3  # in place of a depth
SETUP, STEPS = (-1, 0), (-2, 0)  # the folds of the two sections


class Row(NamedTuple):
    section: Section
    at: int  # the step's index, or that of the first one under a heading
    depth: int
    step: ops.Step | None  # None for a heading
    text: str = ""  # a heading, or the part of a step's label that no heading shows
    fold: Fold | None = None


class Rows(Sequence[Row]):
    """A row is made when it is asked for, as a large frame has far more than anyone scrolls past."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._runs: list[tuple[int, Row]] = []  # for each row, the first of its run, with that one's index
        self._indices: list[int | None] = [None] * len(path.all_steps)  # by a step's position
        self.ends: dict[Fold, int] = {}  # the index behind a fold's last step

    def __len__(self) -> int:
        return len(self._runs)

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> list[Row]: ...
    def __getitem__(self, index: int | slice) -> Row | list[Row]:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        first, row = self._runs[index]
        at = row.at + index % len(self) - first
        return row._replace(at=at, step=getattr(self._path, row.section)[at]) if row.step else row

    def index_of(self, id: int) -> int | None:
        """Of a step's row. A folded step has its fold's."""
        position = self._path.positions().get(id)
        return None if position is None else self._indices[position]

    def span(self, row: Row) -> range:
        """The indices of all the steps that a row stands for, or would if it were folded."""
        return range(row.at, self.ends[row.fold] if row.fold else row.at + 1)

    def add(self, row: Row, count: int = 1, folding: int = 0) -> None:
        """`row` and the like for the steps after its own, or one row that is `folding` so many steps."""
        index, position = len(self), row.at + len(self._path.setup) * (row.section == "steps")
        self._runs += [(index, row)] * count
        if folding or row.step:
            indices = [index] * folding or range(index, index + count)
            self._indices[position : position + len(indices)] = indices

    def follow(self, new: Path) -> bool:
        """Takes in an edit that moved and relabelled no step, as most do. False for any other."""
        old = self._path
        if old is not new:
            if (len(old.setup), len(old.steps)) != (len(new.setup), len(new.steps)):
                return False
            pairs = zip(old.all_steps, new.all_steps, strict=True)
            changed = compress(pairs, map(is_not, old.all_steps, new.all_steps))
            if any((a.id, a.op, a.label) != (b.id, b.op, b.label) for a, b in changed):
                return False
        self._path = new
        return True


@lru_cache(maxsize=4096)
def _parts(label: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, label.split("/"))))


def _shared(a: tuple[str, ...], b: tuple[str, ...]) -> int:
    if a == b:
        return len(a)
    return next((n for n, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def _indexed(path: Path, section: Section, steps: Iterable[ops.Step]) -> Iterator[tuple[int, ops.Step]]:
    """Those of some steps that are in a section, each with its index there."""
    positions, first, size = (
        path.positions(),
        len(path.setup) * (section == "steps"),
        len(getattr(path, section)),
    )
    return ((at, step) for step in steps if 0 <= (at := positions[step.id] - first) < size)


def pass_ends(path: Path, section: Section) -> dict[int, int]:
    """The index of each pass's end, by that of its beginning. A pass with no end is left out."""
    ends, begin = {}, None
    for index, step in _indexed(path, section, path.steps_where(bool, *_BEGINS, *_ENDS)):
        if isinstance(step, _BEGINS):
            begin = index
        elif begin is not None:
            ends[begin], begin = index, None
    return ends


class _Builder:
    def __init__(
        self, out: Rows, path: Path, section: Section, folded: Container[Fold], hidden: Collection[int]
    ):
        self._out, self._section, self._folded, self._hidden = out, section, folded, hidden
        self._steps: tuple[ops.Step, ...] = getattr(path, section)
        self._labels: list[tuple[str, ...]] = [()] * len(self._steps)
        for at, step in _indexed(path, section, path.steps_where(has_label)):
            self._labels[at] = _parts(step.label)
        self._passes = pass_ends(path, section)
        self._begins = list(self._passes)

    def add(self, start: int, stop: int, depth: int, prefix: tuple[str, ...]) -> None:
        """A label becomes a heading only where it covers more than one step or pass."""
        at = start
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
                self._out.add(Row(self._section, at, depth, step, text))
            at = after

    def _runs(self, start: int, stop: int, last: type[ops.Step]) -> Iterator[tuple[int, int]]:
        """Cuts behind each step of a type, but never within a pass."""
        ends = [at + 1 for at in range(start, stop) if isinstance(self._steps[at], last)]
        cuts = (end for end in ends if not self._is_in_pass(end))
        return pairwise(dict.fromkeys([start, *cuts, stop]))

    def _is_in_pass(self, at: int) -> bool:
        begun = bisect_left(self._begins, at)
        return begun > 0 and self._passes[self._begins[begun - 1]] >= at

    def add_frames(self, first: int) -> None:
        """Of a capture. One that never presents has only its submits. `first` is the first frame's number."""
        if not any(isinstance(step, ops.Present) for step in self._steps):
            self._add_submits(0, len(self._steps), 0, first)
            return
        for number, (start, stop) in enumerate(self._runs(0, len(self._steps), ops.Present), first):
            title = f"Frame {number}" if isinstance(self._steps[stop - 1], ops.Present) else "Afterwards"
            head = Row(self._section, start, 0, None, title, (self._steps[start].id, _FRAME))
            self.fold(head, stop, (), partial(self._add_submits, start, stop, 1, 1))

    def _add_submits(self, start: int, stop: int, depth: int, first: int) -> None:
        steps = self._steps
        for number, (before, end) in enumerate(self._runs(start, stop, ops.Submit), first):
            at, last = next((at for at in range(before, end) if steps[at].recorded), end), steps[end - 1]
            at = at if isinstance(last, ops.Submit) else end
            self.add(before, at, depth, ())
            if at < end:
                title = f"Submit {number} to {vars(last)['queue']}"
                self.fold(Row(self._section, at, depth, None, title, (steps[at].id, _SUBMIT)), end, ())

    def _has_pass(self, start: int, stop: int) -> bool:
        return bisect_left(self._begins, start) != bisect_left(self._begins, stop)

    def _add_plain(self, start: int, stop: int, depth: int) -> None:
        """Most rows of a large frame are the draws of its passes, so these go in bulk."""
        steps, hidden = self._steps, self._hidden
        gaps = [at for at in range(start, stop) if steps[at].id in hidden] if hidden else ()
        for before, end in pairwise((start - 1, *gaps, stop)):
            if before + 1 < end:
                self._out.add(Row(self._section, before + 1, depth, steps[before + 1]), end - before - 1)

    def _end_of(self, group: tuple[str, ...], at: int, stop: int) -> int:
        while at < stop and self._labels[at][: len(group)] == group:
            at = self._passes.get(at, at) + 1
        return at

    def fold(
        self, head: Row, end: int, prefix: tuple[str, ...], fill: Callable[[], None] | None = None
    ) -> None:
        assert head.fold
        out, inside = self._out, self._steps[head.at : end]
        if inside and all(step.id in self._hidden for step in inside):
            return
        out.ends[head.fold] = end
        if head.fold in self._folded:
            out.add(head, folding=len(inside))
            return
        out.add(head)
        if fill:
            fill()
        elif head.step:
            self.add(head.at + 1, end - 1, head.depth + 1, prefix)
            self.add(end - 1, end, head.depth, prefix)
        else:
            self.add(head.at, end, head.depth + 1, prefix)


def build_rows(path: Path, folded: Container[Fold] = (), hidden: Collection[int] = ()) -> Rows:
    out = Rows(path)
    frame = _Builder(out, path, "steps", folded, hidden)
    if is_capture(path):
        fill = partial(frame.add_frames, path.captured.frames[0] if path.captured else 1)
    else:
        fill = partial(frame.add, 0, len(path.steps), 0, ())
    if not path.setup:
        fill()
        return out
    head = Row("setup", 0, -1, None, "Setup, once", SETUP)
    _Builder(out, path, "setup", folded, hidden).fold(head, len(path.setup), ())
    head = Row("steps", 0, -1, None, "Captured" if is_capture(path) else "Every frame", STEPS)
    frame.fold(head, len(path.steps), (), fill)
    return out


@dataclass(frozen=True)
class Folds:
    """Those that are folded. With `all_but`, the named ones are the others, so that none has to be listed."""

    named: frozenset[Fold] = frozenset()
    all_but: bool = False

    def __contains__(self, fold: object) -> bool:
        return fold is not None and (fold in self.named) != self.all_but

    def having(self, fold: Fold, folded: bool) -> "Folds":
        return Folds(self.named | {fold} if folded != self.all_but else self.named - {fold}, self.all_but)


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
    for section in get_args(Section):
        steps = getattr(path, section)
        bearing = [_bears_on(step, names) for step in steps]
        kept.update(step.id for step, bears in zip(steps, bearing, strict=True) if bears)
        for begin, end in pass_ends(path, section).items():
            if bearing[begin]:
                kept.update(step.id for step in steps[begin : end + 1])
    return {step.id for step in path.all_steps} - kept
