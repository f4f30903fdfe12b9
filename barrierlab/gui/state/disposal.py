"""Frees the analysis of a large frame in small pieces, on a thread of its own.

Python frees all that an object holds in one go, with the GIL held. For 10,000 steps that takes a tenth of a
second, whichever thread drops the last reference, and the window stands still meanwhile.
"""

import gc
import sys
import threading
import traceback
import weakref
from types import FrameType
from typing import TypeVar

from barrierlab.path.model import Path

T = TypeVar("T")

_LARGE_STEPS = 1_000
_FEW = 64  # of what an object holds, so many go at a time, or else are taken apart in turn
_DEEPEST = 7
_UNSHARED = 2  # references: the loop's own, and that of the call which counts them


def _take_apart(stack: list[tuple[object, int]]) -> None:
    """Each object goes while the stack still holds what it held. Nothing that is shared is touched."""
    while stack:
        item, depth = stack.pop()
        if depth < _DEEPEST and sys.getrefcount(item) <= _UNSHARED:
            held = gc.get_referents(item)
            del item
            while len(held) > _FEW:
                del held[-_FEW:]
            stack += [(each, depth + 1) for each in held]
            del held


def _start(attributes: dict[str, object]) -> None:
    stack = [(value, 0) for value in attributes.values()]
    attributes.clear()
    threading.Thread(target=_take_apart, args=(stack,), name="barrierlab disposal", daemon=True).start()


def free_abandoned(error: BaseException) -> None:
    """Frees what the work that raised `error` had built so far, on the calling thread."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    stack = [
        (each, 0) for frame in frames for each in gc.get_referents(frame) if not isinstance(each, FrameType)
    ]
    error.__traceback__ = None
    del frames
    _take_apart(stack)


def freed_in_pieces(owner: T, path: Path) -> T:
    """`owner` was made of `path`. Its attributes must not lead back to it."""
    if len(path.all_steps) > _LARGE_STEPS:
        weakref.finalize(owner, _start, vars(owner)).atexit = False
    return owner
