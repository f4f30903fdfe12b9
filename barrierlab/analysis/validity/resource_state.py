"""The state of each byte and subresource: its layout, its owner, and whether its contents are defined."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple, TypeVar

from barrierlab.analysis.compile.ranges import RangeMap
from barrierlab.analysis.validity.losses import NEVER_WRITTEN, Loss, Origin
from barrierlab.path.memory import (
    BufferRange,
    ImageRange,
    Region,
    Span,
    image_of,
    regions_of,
    spans_within,
)
from barrierlab.path.model import Path
from barrierlab.path.parts import Entry
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import aspects
from barrierlab.spec.tables import Layout

T = TypeVar("T")
Area = tuple[int, int]
WHOLE: Area = (1 << 30, 1 << 30)
_MOST_RUNS = 16  # that are joined into the region which a finding names


class Release(NamedTuple):
    entry: Entry
    part: Region
    origin: Origin


class State(NamedTuple):
    layout: Layout | None = None
    entered: Origin | None = None  # what set the layout
    owner: str | None = None
    # Areas that start at texel 0, 0, latest first, each lost or else written. Empty: all is defined.
    areas: tuple[tuple[Area, Loss | None], ...] = ()
    release: Release | None = None
    # While it has no layout: the last that a step took it to have.
    presumed: tuple[Layout, Origin] | None = None

    @property
    def is_blank(self) -> bool:
        """It has never had contents, so a discard is not what loses them."""
        return self.layout == Layout.UNDEFINED and [area for area, _ in self.areas] == [WHOLE]

    def covered(self, area: Area | None, loss: Loss | None) -> "State":
        """After a write of an area or, with a `loss`, after it is discarded."""
        if loss is None and not self.areas:
            return self
        width, height = area = area or WHOLE
        areas = [(area, loss), *(each for each in self.areas if each[0][0] > width or each[0][1] > height)]
        return self._replace(areas=tuple(areas) if any(lost for _, lost in areas) else ())

    def loss_in(self, area: Area | None = None) -> Loss | None:
        width, height = area or WHOLE
        for index, (lost, loss) in enumerate(self.areas):
            x, y = min(lost[0], width), min(lost[1], height)
            if loss and not any(w >= x and h >= y for (w, h), _ in self.areas[:index]):
                return loss
        return None


def _start(part: Region) -> tuple[int, ...]:
    """Sorts regions by their first cells."""
    if isinstance(part, BufferRange):
        return (part.offset,)
    return part.aspects == Aspect.STENCIL, part.mip, part.layer


class ResourceState:
    """One resource, over the cells of `memory.spans`.

    A second map joins the states that differ only in the steps that led to them. So an image whose layers
    were each transitioned by a barrier of their own is still one piece to a read of it all.
    """

    def __init__(self, path: Path, name: str, state: State) -> None:
        self._path, self._name = path, name
        self._kinds: dict[object, int] = {}
        self._states, self._alike = RangeMap(state), RangeMap(self._kind(state))
        self._known_spans: dict[Region, list[tuple[Span, Aspect]]] = {}
        self.whole: Region
        if name in path.buffers:
            self.whole = BufferRange(name, 0, path.buffers[name].size)
        else:
            image = image_of(path, name)
            self.whole = ImageRange(name, aspects(image.format), 0, image.mips, 0, image.layers)

    def _spans(self, part: Region) -> list[tuple[Span, Aspect]]:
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
        layout, _, owner, areas, release, presumed = state
        lost = tuple([(area, loss and loss.certain) for area, loss in areas]) if areas else None
        return self._kinds.setdefault(
            (layout, owner, lost, release, presumed and presumed[0]), len(self._kinds)
        )

    def update(self, part: Region, change: Callable[[State, Aspect], State]) -> bool:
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

    def states(self, part: Region) -> Iterator[State]:
        """In order, the first state of each kind within a range."""
        for span, _ in self._spans(part):
            for _, cell in self._alike.firsts(span):
                yield self._states.at(cell)

    def pieces(self, view: Callable[[State], T], part: Region | None = None) -> list[tuple[Region, T]]:
        """Regions over which `view` is the same, in the order of their first cells."""
        runs: dict[T, list[Span]] = {}
        for span, _ in self._spans(part or self.whole):
            for run, _ in self._alike.over(span):
                runs.setdefault(view(self._states.at(run[0])), []).append(run)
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
    return State(image.layout, areas=((WHOLE, NEVER_WRITTEN),) if image.layout == Layout.UNDEFINED else ())
