"""The state that a path leaves its resources in after its setup and after its frames."""

from collections.abc import Iterator
from typing import NamedTuple

from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.compile.records import SETUP
from barrierlab.analysis.compile.schedule import Schedule
from barrierlab.analysis.validity.contents import ContentsTracker
from barrierlab.analysis.validity.log import Log
from barrierlab.analysis.validity.resource_state import State
from barrierlab.path.memory import Region
from barrierlab.path.model import Path
from barrierlab.spec.tables import Layout


class RangeState(NamedTuple):
    """A part that is released and not yet acquired has the release's new layout, and its old owner."""

    part: Region
    layout: Layout | None  # None for a buffer
    queue: str | None  # a queue of the owning family; None while there is none, and if it is concurrent
    defined: bool  # all of it is; for a released part, once it is acquired
    released_to: str | None


class FinalState(NamedTuple):
    """Each list covers every buffer and image of the path, but not the swapchain."""

    after_setup: list[RangeState]
    after_frame: list[RangeState]  # after frame 0
    after_frames: list[RangeState]  # after any later frame


def _view(state: State) -> tuple[Layout | None, str | None, bool, str | None]:
    released_to = state.release.entry.dst_queue if state.release else None
    return state.layout, state.owner, state.loss is None, released_to


def _ranges(path: Path, contents: ContentsTracker) -> Iterator[RangeState]:
    acquired = path.swapchain_images
    for name in (*path.buffers, *(name for name in path.images if name not in acquired)):
        for part, seen in contents.state(name).pieces(_view):
            yield RangeState(part, *seen)


def final_state(source: Path | Frame) -> FinalState:
    compiled = source if isinstance(source, Frame) else Frame(source)
    path, states = compiled.path, []
    schedule = Schedule(path, compiled.streams, 1 + path.repeat, strict=True)
    contents = ContentsTracker(path, Log(path), owners=True)
    for frame in range(SETUP, schedule.frames):
        contents.run(schedule, frame)
        states.append(list(_ranges(path, contents)))
    return FinalState(states[0], states[1], states[-1])
