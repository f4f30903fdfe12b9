"""Pairs the items of two sequences of steps, or of parts of steps, keeping the order of both."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import takewhile
from operator import attrgetter, is_
from typing import Any

from barrierlab.path.mentions import Keys
from barrierlab.path.records import Model
from barrierlab.path.steps import Step

Pair = tuple[int | None, int | None]

# Up to this many candidate pairs, the best pairing is searched for. Longer runs are first cut at anchors.
_EXACT = 2_500
_identity = attrgetter("id", "op")


def content(item: Model) -> Hashable:
    """What an item says, without a step's id."""
    return tuple((vars(item) | {"id": 0}).values())


def _leaves(value: Any, keys: Keys = ()) -> Iterator[Hashable]:
    if isinstance(value, Model):
        for name, inner in vars(value).items():
            if name != "id" and inner:
                yield from _leaves(inner, (*keys, name))
    elif isinstance(value, tuple):
        for inner in value:
            yield from _leaves(inner, keys)
    else:
        yield keys, value
        if keys[-1] == "name":  # the same resource says more than the same mask
            yield value


def _rising(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The longest run of pairs whose second members rise."""
    ends: list[int] = []
    lengths = []
    for _, j in pairs:
        at = bisect_left(ends, j)
        ends[at : at + 1] = [j]
        lengths.append(at + 1)
    run: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - len(run):
            run.append(pair)
    return run[::-1]


class _Aligner:
    def __init__(self, old: Sequence[Model], new: Sequence[Model]) -> None:
        self.old, self.new = old, new
        self._leaves: dict[int, frozenset[Hashable]] = {}  # by the identity of an item

    def _leaves_of(self, item: Model) -> frozenset[Hashable]:
        if id(item) not in self._leaves:
            self._leaves[id(item)] = frozenset(_leaves(item))
        return self._leaves[id(item)]

    def _alike(self, i: int, j: int) -> bool:
        a, b = self.old[i], self.new[j]
        return a is b or content(a) == content(b)

    def _score(self, i: int, j: int) -> float:
        """Negative where the two cannot be a pair."""
        if type(self.old[i]) is not type(self.new[j]):
            return -1
        a, b = self._leaves_of(self.old[i]), self._leaves_of(self.new[j])
        return 0.1 + (len(a & b) / len(a | b) if a or b else 1) ** 2

    def _best(self, rows: range, columns: range) -> list[tuple[int, int]]:
        total = [[0.0] * (len(columns) + 1) for _ in range(len(rows) + 1)]
        for r in reversed(range(len(rows))):
            for c in reversed(range(len(columns))):
                paired = total[r + 1][c + 1] + self._score(rows[r], columns[c])
                total[r][c] = max(paired, total[r + 1][c], total[r][c + 1])
        pairs, r, c = [], 0, 0
        while r < len(rows) and c < len(columns):
            if total[r][c] == total[r + 1][c + 1] + self._score(rows[r], columns[c]):
                pairs.append((rows[r], columns[c]))
                r, c = r + 1, c + 1
            elif total[r][c] == total[r + 1][c]:
                r += 1
            else:
                c += 1
        return pairs

    def anchors(self, rows: range, columns: range, key: Callable[[Any], Hashable]) -> list[tuple[int, int]]:
        """Pairs whose key occurs once on each side."""
        old, new = [key(self.old[i]) for i in rows], [key(self.new[j]) for j in columns]
        in_old, in_new = Counter(old), Counter(new)
        at = dict(zip(new, columns, strict=True))
        return _rising([(i, at[k]) for i, k in zip(rows, old, strict=True) if in_old[k] == in_new[k] == 1])

    def between(self, anchors: list[tuple[int, int]], rows: range, columns: range) -> list[tuple[int, int]]:
        pairs, i, j = [], rows.start, columns.start
        for anchor in anchors:
            if anchor[0] > i and anchor[1] > j:
                pairs += self.pairs(range(i, anchor[0]), range(j, anchor[1]))
            pairs.append(anchor)
            i, j = anchor[0] + 1, anchor[1] + 1
        return pairs + self.pairs(range(i, rows.stop), range(j, columns.stop))

    def pairs(self, rows: range, columns: range) -> list[tuple[int, int]]:
        head, tail = [], []
        while rows and columns and self._alike(rows[0], columns[0]):
            head.append((rows[0], columns[0]))
            rows, columns = rows[1:], columns[1:]
        while rows and columns and self._alike(rows[-1], columns[-1]):
            tail.append((rows[-1], columns[-1]))
            rows, columns = rows[:-1], columns[:-1]
        if not rows or not columns:
            middle = []
        elif len(rows) == len(columns) == 1:
            middle = [(rows[0], columns[0])] * (type(self.old[rows[0]]) is type(self.new[columns[0]]))
        elif len(rows) * len(columns) <= _EXACT:
            middle = self._best(rows, columns)
        elif anchors := self.anchors(rows, columns, content):
            middle = self.between(anchors, rows, columns)
        else:
            middle = self._in_step(rows, columns)
        return head + middle + tail[::-1]

    def _in_step(self, rows: range, columns: range) -> list[tuple[int, int]]:
        """For long runs without a landmark: searches a window that moves along both."""
        pairs: list[tuple[int, int]] = []
        while rows and columns:
            if self._alike(rows[0], columns[0]):
                found = [(rows[0], columns[0])]
            else:
                found = self._best(rows[:12], columns[:12])[:6]
            pairs += found
            i, j = found[-1] if found else (rows[:12][-1], columns[:12][-1])
            rows, columns = range(i + 1, rows.stop), range(j + 1, columns.stop)
        return pairs


def align(old: Sequence[Model], new: Sequence[Model]) -> list[Pair]:
    """Indices of both, in order. None stands beside an item that only one of them has.

    Steps that share an id and an op are the same step. The rest pair up by what they have in common.
    """
    are_steps = bool(old) and isinstance(old[0], Step)
    if len(old) == len(new) == 1 and type(old[0]) is type(new[0]):
        return [(0, 0)]
    if are_steps and list(map(_identity, old)) == list(map(_identity, new)):
        return list(enumerate(range(len(old))))
    aligner = _Aligner(old, new)
    rows, columns = range(len(old)), range(len(new))
    same = aligner.anchors(rows, columns, _identity) if are_steps else []
    aligned: list[Pair] = []
    i = j = 0
    for row, column in [*aligner.between(same, rows, columns), (len(old), len(new))]:
        if row > i or column > j:
            aligned += [(gone, None) for gone in range(i, row)]
            aligned += [(None, added) for added in range(j, column)]
        aligned.append((row, column))
        i, j = row + 1, column + 1
    return aligned[:-1]


def differing(old: tuple[Step, ...], new: tuple[Step, ...]) -> tuple[tuple[Step, ...], tuple[Step, ...]]:
    """Both, without the very same objects that they begin with and end with."""
    head = len(list(takewhile(bool, map(is_, old, new))))
    old, new = old[head:], new[head:]
    tail = len(list(takewhile(bool, map(is_, reversed(old), reversed(new)))))
    return old[: len(old) - tail], new[: len(new) - tail]


def with_ids_of(old: Sequence[Step], new: Sequence[Step]) -> tuple[Step, ...]:
    """`new`, each step with the id of the one in `old` that it continues, moved steps included."""
    pairs = align(old, new)
    origin = {j: i for i, j in pairs if i is not None and j is not None}
    gone = {content(old[i]): i for i, j in pairs if i is not None and j is None}
    for i, j in pairs:
        if i is None and j is not None and (key := content(new[j])) in gone:
            origin[j] = gone.pop(key)

    def continued(before: Step, step: Step) -> Step:
        return before if content(before) == content(step) else step.but(id=before.id)

    return tuple(continued(old[origin[j]], step) if j in origin else step for j, step in enumerate(new))
