"""The state of each byte and subresource: its layout, its owner, and whether its contents are defined."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from barrierlab.path.memory import BufferRange, ImageRange, Region, image_of, region, regions_of, spans
from barrierlab.path.model import Path
from barrierlab.path.parts import Entry, Ref
from barrierlab.spec.enums import Aspect
from barrierlab.spec.tables import Layout

T = TypeVar("T")
Area = tuple[int, int]
WHOLE: Area = (1 << 30, 1 << 30)


class Origin(NamedTuple):
    step: int
    frame: int


class Loss(NamedTuple):
    """Why contents are undefined. `why` is a sentence in which {step} stands for the origin."""

    rule: str
    why: str
    remedy: str
    origin: Origin | None = None
    certain: bool = True

    def at(self, origin: Origin) -> "Loss":
        return Loss(self.rule, self.why, self.remedy, origin, self.certain)


class Release(NamedTuple):
    entry: Entry
    part: Region
    origin: Origin


class State(NamedTuple):
    layout: Layout | None = None
    entered: Origin | None = None  # what set the layout
    owner: str | None = None
    # Areas that start at texel 0, 0, latest first, each lost or else written. Empty: all is defined.
    coats: tuple[tuple[Area, Loss | None], ...] = ()
    release: Release | None = None
    presumed: tuple[Layout, Origin] | None = (
        None  # while it has no layout: the last that a step took it to have
    )

    @property
    def is_blank(self) -> bool:
        """It has never had contents, so a discard is not what loses them."""
        return self.layout == Layout.UNDEFINED and [area for area, _ in self.coats] == [WHOLE]

    def coated(self, area: Area | None, loss: Loss | None) -> "State":
        """After a write of an area or, with a `loss`, after it is discarded."""
        if loss is None and not self.coats:
            return self
        width, height = area = area or WHOLE
        coats = [(area, loss), *(coat for coat in self.coats if coat[0][0] > width or coat[0][1] > height)]
        return self._replace(coats=tuple(coats) if any(lost for _, lost in coats) else ())

    def loss_in(self, area: Area | None = None) -> Loss | None:
        width, height = area or WHOLE
        for index, (lost, loss) in enumerate(self.coats):
            x, y = min(lost[0], width), min(lost[1], height)
            if loss and not any(w >= x and h >= y for (w, h), _ in self.coats[:index]):
                return loss
        return None


class ResourceState:
    """One resource, as runs of equal cells. Cells are those of `regions.spans`."""

    def __init__(self, path: Path, name: str, state: State) -> None:
        self._path, self._name = path, name
        self._whole = region(path, Ref.model_construct(name=name))
        self._whole_spans = spans(path, self._whole)
        self._size = self._whole_spans[-1][1]
        self._depth_cells = self._size
        if isinstance(self._whole, ImageRange):
            self._depth_cells = self._whole.mips * self._whole.layers
        self._starts, self._states = [0], [state]
        if self._depth_cells < self._size:  # a run never reaches across two aspects
            self._starts, self._states = [0, self._depth_cells], [state, state]

    def _spans(self, part: Region) -> tuple[tuple[int, int], ...]:
        """What lies outside the resource is another rule's fault, and is left out here."""
        whole = self._whole
        if part == whole:
            return self._whole_spans
        if isinstance(part, BufferRange):
            return (
                ((part.offset, min(part.end, self._size)),) if part.offset < min(part.end, self._size) else ()
            )
        assert isinstance(whole, ImageRange)
        mips, layers = min(part.mips, whole.mips - part.mip), min(part.layers, whole.layers - part.layer)
        if mips < 1 or layers < 1:
            return ()
        return spans(
            self._path, part._replace(aspects=part.aspects & whole.aspects, mips=mips, layers=layers)
        )

    def _split(self, cell: int) -> int:
        index = bisect_left(self._starts, cell)
        if cell < self._size and self._starts[index : index + 1] != [cell]:
            self._starts.insert(index, cell)
            self._states.insert(index, self._states[index - 1])
        return index

    def _aspect(self, cell: int) -> Aspect:
        if isinstance(self._whole, BufferRange):
            return Aspect.NONE
        if cell >= self._depth_cells:
            return Aspect.STENCIL
        return Aspect.COLOR if self._whole.aspects == Aspect.COLOR else Aspect.DEPTH

    def update(self, part: Region, change: Callable[[State, Aspect], State]) -> None:
        starts, states = self._starts, self._states
        for begin, end in self._spans(part):
            first, last = self._split(begin), self._split(end)
            for index in range(first, last):
                states[index] = change(states[index], self._aspect(starts[index]))
            for index in range(min(last, len(starts) - 1), max(first, 1) - 1, -1):
                if states[index] == states[index - 1] and starts[index] != self._depth_cells:
                    del starts[index], states[index]

    def states(self, part: Region | None = None) -> Iterator[tuple[int, int, State]]:
        starts = self._starts
        for begin, end in self._spans(part or self._whole):
            for index in range(bisect_right(starts, begin) - 1, bisect_left(starts, end)):
                stop = starts[index + 1] if index + 1 < len(starts) else self._size
                yield max(begin, starts[index]), min(end, stop), self._states[index]

    def pieces(self, view: Callable[[State], T], part: Region | None = None) -> list[tuple[Region, T]]:
        """Regions over which `view` is the same, in the order of their first cells."""
        runs: dict[T, list[tuple[int, int]]] = {}
        for begin, end, state in self.states(part):
            runs.setdefault(view(state), []).append((begin, end))
        found = [(piece, seen) for seen in runs for piece in regions_of(self._path, self._name, runs[seen])]
        return sorted(found, key=lambda item: spans(self._path, item[0])[0])


def initial_state(path: Path, name: str) -> State:
    if name in path.buffers:
        return State()
    image = image_of(path, name)
    never = Loss(
        "never-written",
        "Nothing has written it: an image without `layout` starts undefined.",
        "Write it first.",
    )
    return State(image.layout, coats=((WHOLE, never),) if image.layout == Layout.UNDEFINED else ())
