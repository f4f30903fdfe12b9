"""The state that a path leaves its resources in: between frames, and before any one step."""

from collections.abc import Iterator
from typing import NamedTuple

from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.validity.contents import Contents
from barrierlab.analysis.validity.log import SETUP, Log
from barrierlab.analysis.validity.queues import Queues
from barrierlab.analysis.validity.resource_state import State
from barrierlab.path.memory import ImageRange, Region
from barrierlab.path.model import Path
from barrierlab.spec.tables import Layout


class Held(NamedTuple):
    """A part that is released and not yet acquired has the release's new layout, and its old owner."""

    part: Region
    layout: Layout | None  # None for a buffer
    queue: str | None  # a queue of the owning family; None while there is none, and if it is concurrent
    defined: bool  # all of it is; for a released part, once it is acquired
    released_to: str | None


class Resting(NamedTuple):
    """Each list covers every buffer and image of the path, but not the swapchain."""

    after_setup: list[Held]
    after_frame: list[Held]  # after frame 0
    after_frames: list[Held]  # after any later frame


def _start(path: Path) -> tuple[Queues, Contents]:
    log = Log(path)
    return Queues(path, *Frame(path).streams, log), Contents(path, log, owners=True)


def _view(state: State) -> tuple[Layout | None, str | None, bool, str | None]:
    released_to = state.release.entry.dst_queue if state.release else None
    return state.layout, state.owner, state.loss_in() is None, released_to


def _held(path: Path, contents: Contents) -> Iterator[Held]:
    for name in (*path.buffers, *path.images):
        for part, seen in contents.holding(name).pieces(_view):
            yield Held(part, *seen)


def final_state(path: Path) -> Resting:
    queues, contents = _start(path)
    states = []
    for frame in range(SETUP, 2 if path.repeat else 1):
        contents.run(queues.run(frame))
        states.append(list(_held(path, contents)))
    return Resting(states[0], states[1], states[-1])


def layouts_at(path: Path, step: int, part: ImageRange) -> list[tuple[ImageRange, Layout]]:
    """The layouts of an image range just before an enabled step first runs, or else after the frame."""
    queues, contents = _start(path)
    if not contents.run(queues.run(SETUP), step):
        contents.run(queues.run(0), step)
    pieces = contents.holding(part.name).pieces(lambda state: state.layout or Layout.UNDEFINED, part)
    return [(piece, layout) for piece, layout in pieces if isinstance(piece, ImageRange)]
