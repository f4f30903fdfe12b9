"""A path: one frame, its resources, and what it is meant to show."""

import pathlib
from collections.abc import Callable, Iterable, Mapping
from operator import attrgetter
from typing import Annotated, Any, Literal, Self

from barrierlab.path import limits
from barrierlab.path.call_sites import CallStack
from barrierlab.path.fields import Api, Lower, Many, Name, ShaderName
from barrierlab.path.parts import Count, ResourceRefs
from barrierlab.path.records import Model, internal
from barrierlab.path.resources import SWAPCHAIN as SWAPCHAIN
from barrierlab.path.resources import Buffer as Buffer
from barrierlab.path.resources import Image as Image
from barrierlab.path.resources import swapchain_image
from barrierlab.path.schemas import ALREADY_READ, Before, Bounds
from barrierlab.path.step_index import StepIndex
from barrierlab.path.steps import MAIN_QUEUE, Step

FORMAT_VERSION = 1
FNV_BASIS = 14695981039346656037
EXTENT = (960, 540)
COPY_MARK = "\N{INVISIBLE SEPARATOR}"  # after a name: the lab's own copy of that resource

Family = Literal["graphics", "compute", "transfer", "video_decode", "video_encode", "optical_flow"]
OUTSIDE = ("external", "foreign")  # as a barrier's queue: VK_QUEUE_FAMILY_EXTERNAL and _FOREIGN_EXT


class Semaphore(Model):
    """A binary semaphore has one copy per frame in flight, per swapchain image, or for the whole path."""

    type: Annotated[Literal["binary", "timeline"], Lower] = "binary"
    per: Annotated[Literal["frame", "image", "path"], Lower] = "frame"


class Queue(Model):
    """Queues with the same `family` and `family_index` are distinct queues of one family."""

    family: Annotated[Family, Lower] = "graphics"
    family_index: Annotated[int, Bounds(ge=0, lt=limits.QUEUES, strict=True)] = 0  # among those of its kind


def _verdict(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return value.upper() if value.upper() in ("RAW", "WAR", "WAW") else value.lower()


class Expect(Model):
    """What the path is meant to show. Only compared against, never shown as a result."""

    verdict: Annotated[
        Literal["clean", "RAW", "WAR", "WAW", "invalid", "undefined", "waste", "note"],
        Before(_verdict),
    ]
    resource: str | None = None
    syncval: Annotated[Literal["misses", "false alarm"], Lower] | None = None


class Lesson(Model):
    """A path's place in a library. `repaired` and `baseline` name presets."""

    topic: str = ""
    order: int = 0
    repaired: str | None = None
    baseline: str | None = None  # what it is compared with, and timed against


class Exercise(Model):
    """Makes a path an exercise: the window hides its answers until Check is pressed."""

    task: str = ""  # in Markdown
    max_waste: Annotated[int, Bounds(ge=0, le=1 << 62, strict=True)] | None = None  # findings, in a pass


class Captured(Model):
    """What a path was captured as, so that its edits can be told from the program's own calls."""

    frames: tuple[Count, Count]
    path: Annotated[str, Bounds(max_length=limits.FILE_BYTES)]  # its file, as xz in base 64


def _basis(value: Any) -> Any:
    """TOML integers stop at 63 bits, so a larger basis may be written as a string."""
    return int(value, 0) if isinstance(value, str) else value


# A comment's anchor: a key path such as ("buffers", "a"), with a step's id in place of its index.
Anchor = tuple[str | int, ...]

Steps = Annotated[tuple[Annotated[Step, ALREADY_READ], ...], Bounds(max_length=limits.STEPS)]
_in_doubt, has_label = attrgetter("in_doubt"), attrgetter("label")


class Path(Model):
    __slots__ = ("_known_index",)  # no field, so it is neither compared nor sent to a worker

    format: Literal[1] = 1
    title: str = ""
    about: str = ""
    api: Api = "sync2"
    repeat: bool = True
    frames_in_flight: Annotated[int, Bounds(ge=1, le=limits.FRAMES_IN_FLIGHT, strict=True)] = 1
    features: Annotated[tuple[Name, ...], Many] = ()  # beyond those that its steps imply
    maintain_barriers: bool = False
    readback: ResourceRefs = ()
    hash_basis: Annotated[int, Bounds(ge=0, lt=1 << 64), Before(_basis)] = FNV_BASIS
    left_out: Annotated[tuple[str, ...], Many] = ()  # work that an importer dropped, at no known place
    approximated: Annotated[tuple[str, ...], Many] = ()  # what it changed harmlessly, or marked in the steps
    setup: Steps = ()
    steps: Steps = ()
    buffers: Annotated[Mapping[Name, Buffer], Bounds(max_length=limits.RESOURCES)] = {}
    images: Annotated[Mapping[Name, Image], Bounds(max_length=limits.RESOURCES)] = {}
    semaphores: Annotated[Mapping[Name, Semaphore], Bounds(max_length=limits.RESOURCES)] = {}
    queues: Annotated[Mapping[Name, Queue], Bounds(max_length=limits.QUEUES)] = {}
    shaders: Mapping[ShaderName, Annotated[str, Bounds(max_length=limits.SHADER_BYTES)]] = {}
    sites: Annotated[Mapping[Name, CallStack], Bounds(max_length=limits.STEPS)] = {}
    expect: Expect | None = None
    lesson: Lesson | None = None
    exercise: Exercise | None = None
    captured: Captured | None = None

    swapchain_extent: tuple[int, int] = internal(default=EXTENT)
    folder: pathlib.Path | None = internal(default=None)  # where its GLSL files are
    comments: Mapping[Anchor, tuple[tuple[str, ...], str]] = internal(default={})

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__

    @property
    def _index(self) -> StepIndex:
        try:
            index: StepIndex = object.__getattribute__(self, "_known_index")
        except AttributeError:
            self._keep(index := StepIndex(self.setup, self.steps))
        return index

    def _keep(self, index: StepIndex) -> Self:
        object.__setattr__(self, "_known_index", index)
        return self

    def but(self, **changes: Any) -> Self:
        copy = super().but(**changes)
        return copy._keep(self._index) if copy.steps is self.steps and copy.setup is self.setup else copy

    def following(self, earlier: "Path") -> Self:
        """Itself. What was looked up in the path before an edit need not be looked up again."""
        if self._index.numbering is not earlier._index.numbering:
            self._index.take_over(earlier._index)
        return self

    def with_steps(self, new: Iterable[Step]) -> Self:
        """A copy in which each of these replaces the step that has its id."""
        positions, first = self.positions(), len(self.setup)
        changed = {positions[step.id]: step for step in new}
        index = self._index.replaced(changed)
        setup = index.steps[:first] if any(at < first for at in changed) else self.setup
        steps = index.steps[first:] if any(at >= first for at in changed) else self.steps
        return super().but(setup=setup, steps=steps)._keep(index)

    @property
    def all_steps(self) -> tuple[Step, ...]:
        return self._index.steps

    def steps_where(self, test: Callable[[Step], object], *among: type[Step]) -> list[Step]:
        """The answer is kept by `test`, across edits too, so pass the same function each time.

        Naming the only classes that can pass saves time.
        """
        return self._index.where(test, among)

    @property
    def steps_in_doubt(self) -> list[Step]:
        """Those that an import guessed, or did not see whole."""
        return self.steps_where(_in_doubt)

    @property
    def has_gaps(self) -> bool:
        """Whether an import dropped or guessed something, so that no answer covers the user's whole frame."""
        return bool(self.left_out or self.steps_in_doubt)

    def image(self, name: str) -> Image | None:
        declared = self.images.get(name)
        if name != SWAPCHAIN or (declared and declared.swapchain):
            return declared
        return declared.but(swapchain=SWAPCHAIN) if declared else swapchain_image(self.swapchain_extent)

    @property
    def swapchain_images(self) -> tuple[str, ...]:
        """The names that an acquire can take. `swapchain` needs no declaration."""
        return SWAPCHAIN, *(n for n, image in self.images.items() if image.swapchain and n != SWAPCHAIN)

    def resource(self, name: str) -> Buffer | Image:
        return self.image(name) or self.buffers[name]

    def family(self, queue: str) -> Family:
        return self.queues[queue].family if queue in self.queues else "graphics"

    def is_outside(self, queue: str | None) -> bool:
        """Whether a barrier's queue is another API's or device's."""
        return queue in OUTSIDE and queue not in self.queues

    def family_id(self, queue: str) -> str:
        """Equal for the queues of one family, where `family` gives only its kind."""
        if declared := self.queues.get(queue):
            return f"{declared.family} {declared.family_index}" if declared.family_index else declared.family
        return queue if queue in OUTSIDE else "graphics"

    @property
    def queue_names(self) -> tuple[str, ...]:
        return (MAIN_QUEUE, *(name for name in self.queues if name != MAIN_QUEUE))

    def step(self, id: int) -> Step | None:
        position = self.positions().get(id)
        return None if position is None else self.all_steps[position]

    def positions(self) -> dict[int, int]:
        """Each step's index in `all_steps`, by id. Like `numbers` and `places`, it is shared."""
        return self._index.numbering.positions

    def by_id(self) -> dict[int, Step]:
        return dict(zip(self._index.numbering.ids, self.all_steps, strict=True))

    def labels(self) -> dict[int, str]:
        """Of the steps that have one, by id."""
        return {step.id: step.label for step in self.steps_where(has_label)}

    def numbers(self) -> dict[int, int]:
        """The frame's step numbers by id. They count from 1, disabled steps included."""
        return self._index.numbering.numbers

    def places(self) -> dict[int, str]:
        """How to name each step to a user, by id: "step 3" or "setup step 1"."""
        return self._index.numbering.places
