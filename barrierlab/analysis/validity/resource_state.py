"""The state of each byte and subresource: its layout, its owner, and whether its contents are defined."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

from barrierlab.analysis.compile.ranges import RangeMap
from barrierlab.analysis.validity.losses import NEVER_WRITTEN, Loss, Origin
from barrierlab.path.aliasing import whole_image
from barrierlab.path.memory import (
    BufferRange,
    ImageRange,
    Region,
    Span,
    image_of,
    regions_of,
    spans_within,
    subresource_cells,
)
from barrierlab.path.model import Path
from barrierlab.path.parts import Entry
from barrierlab.spec.enums import Aspect
from barrierlab.spec.tables import Layout

T = TypeVar("T")
Cells = Region | Sequence[Span]  # whole subresources, or else texels and bytes with no regard to aspects
_MOST_RUNS = 16  # that are joined into the region which a finding names


class Release(NamedTuple):
    entry: Entry
    part: Region
    origin: Origin


class State(NamedTuple):
    layout: Layout | None = None
    entered: Origin | None = None  # what set the layout
    owner: str | None = None
    loss: Loss | None = None  # why its contents are undefined
    release: Release | None = None
    # While it has no layout: the last that a step took it to have.
    presumed: tuple[Layout, Origin] | None = None

    @property
    def is_blank(self) -> bool:
        """It has never had contents, so a discard is not what loses them."""
        return self.layout == Layout.UNDEFINED and self.loss is not None

    def with_loss(self, loss: Loss | None) -> "State":
        """After it is discarded or, without a `loss`, written."""
        return self if loss is self.loss else self._replace(loss=loss)


def _start(part: Region) -> tuple[int, ...]:
    """Sorts regions by their first cells."""
    if isinstance(part, BufferRange):
        return (part.offset,)
    return part.aspects & -part.aspects, part.mip, part.layer


class ResourceState:
    """One resource, over the cells of `memory.spans`.

    A second map joins the states that differ only in the steps that led to them. So an image whose layers
    were each transitioned by a barrier of their own is still one piece to a read of it all.
    """

    def __init__(self, path: Path, name: str, state: "State | ResourceState") -> None:
        """Given the state of a resource in the same address space, it shares that."""
        self._path, self._name = path, name
        self._kinds: dict[object, int] = {} if isinstance(state, State) else state._kinds
        self._states: RangeMap[State] = RangeMap(state) if isinstance(state, State) else state._states
        self._alike: RangeMap[int] = RangeMap(self._kind(state)) if isinstance(state, State) else state._alike
        self._known_spans: dict[Region, list[tuple[Span, Aspect]]] = {}
        image = path.image(name)
        self.whole = whole_image(name, image) if image else BufferRange(name, 0, path.buffers[name].size)
        self._unit = subresource_cells(image) if image else 1

    def _spans(self, part: Cells) -> list[tuple[Span, Aspect]]:
        if not isinstance(part, BufferRange | ImageRange):
            return [(span, Aspect.NONE) for span in part]
        if isinstance(part, BufferRange):
            return [(span, Aspect.NONE) for span in spans_within(self._path, part)]
        if part not in self._known_spans:
            each = part.each_aspect()
            self._known_spans[part] = [
                (s, one.aspects) for one in each for s in spans_within(self._path, one)
            ]
        return self._known_spans[part]

    def _kind(self, state: State) -> int:
        """Numbers the states by all that decides whether an access is at fault, or changes them."""
        layout, _, owner, loss, release, presumed = state
        lost = loss and loss.certain
        return self._kinds.setdefault(
            (layout, owner, lost, release, presumed and presumed[0]), len(self._kinds)
        )

    def update(self, part: Cells, change: Callable[[State, Aspect], State]) -> bool:
        """Returns whether anything changed. Where `change` returns its argument, like states are skipped."""
        states, alike, changed = self._states, self._alike, False
        for span, aspect in self._spans(part):
            firsts = {}
            for kind, cell in alike.firsts(span):
                if (new := change(old := states.at(cell), aspect)) is not old:
                    firsts[kind] = old, new
            for run in alike.where(span, firsts) if firsts else ():
                first, new = firsts[kind := alike.at(run[0])]
                for piece, old in states.over(run):
                    if (now := new if old is first else change(old, aspect)) != old:
                        changed = True
                        states.put_joined(piece, now)
                        if (other := self._kind(now)) != kind:
                            alike.put_joined(piece, other)
        return changed

    def outline(self) -> object:
        """Equal at two times if the same steps would find the same faults from either."""
        return [self._alike.over(span) for span, _ in self._spans(self.whole)]

    def states(self, part: Cells) -> Iterator[State]:
        """In order, the first state of each kind within a range."""
        for span, _ in self._spans(part):
            for _, cell in self._alike.firsts(span):
                yield self._states.at(cell)

    def _by_subresource(self, span: Span) -> Iterator[tuple[Span, State]]:
        """A subresource whose texels differ has the state of one that is undefined."""
        unit, start = self._unit, span[0]
        for (_, end), _ in self._alike.over(span):
            if start < end - end % unit:
                yield (start, end - end % unit), self._states.at(start)
                start = end - end % unit
            if start < end:
                mixed = list(self.states([(start, start + unit)]))
                yield (start, start + unit), next((state for state in mixed if state.loss), mixed[0])
                start += unit

    def is_partly_defined(self, part: Region) -> bool:
        """Whether each subresource of an image's range holds some texels that are."""
        pieces = (piece for span, _ in self._spans(part) for piece in self._by_subresource(span))
        return self._unit > 1 and all(any(not s.loss for s in self.states([run])) for run, _ in pieces)

    def pieces(self, view: Callable[[State], T]) -> list[tuple[Region, T]]:
        """Regions over which `view` is the same, in the order of their first cells."""
        runs: dict[T, list[Span]] = {}
        for span, _ in self._spans(self.whole):
            for run, state in self._by_subresource(span):
                runs.setdefault(view(state), []).append(run)
        found = [(piece, seen) for seen in runs for piece in regions_of(self._path, self._name, runs[seen])]
        return sorted(found, key=lambda item: _start(item[0]))

    def narrowed(self, part: Region, fits: Callable[[State], bool]) -> Region:
        """The first region within a range whose state fits, for a finding to name."""
        runs: list[Span] = []
        for span, _ in self._spans(part):
            kinds = {kind for kind, cell in self._alike.firsts(span) if fits(self._states.at(cell))}
            runs += islice(self._alike.where(span, kinds), _MOST_RUNS - len(runs))
        found = regions_of(self._path, self._name, runs)
        return min(found, key=_start, default=part)


def initial_state(path: Path, name: str) -> State:
    if name in path.buffers:
        return State()
    image = image_of(path, name)
    return State(image.layout, loss=NEVER_WRITTEN if image.layout == Layout.UNDEFINED else None)
