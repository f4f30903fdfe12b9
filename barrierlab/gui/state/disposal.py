"""Frees the analysis of a large frame in small pieces.

Python frees all that an object holds in one go, with the GIL held. For 10,000 steps that takes a tenth of a
second, whichever thread drops the last reference, and the window stands still meanwhile.
"""

import gc
import sys
import traceback
from collections.abc import Callable
from types import FrameType

_FEW = 64  # of what an object holds, so many go at a time, or else are taken apart in turn
_BETWEEN_BREAKS = 256
_DEEPEST = 7
_UNSHARED = 2  # references: the loop's own, and that of the call which counts them


def take_apart(stack: list[tuple[object, int]], give_way: Callable[[], None]) -> None:
    """Each object goes while the stack still holds what it held. Nothing that is shared is touched."""
    done = 0
    while stack:
        if (done := done + 1) % _BETWEEN_BREAKS == 0:
            give_way()
        item, depth = stack.pop()
        if depth < _DEEPEST and sys.getrefcount(item) <= _UNSHARED:
            held = gc.get_referents(item)
            del item
            while len(held) > _FEW:
                del held[-_FEW:]
                give_way()
            stack += [(each, depth + 1) for each in held]
            del held


def free_abandoned(error: BaseException, give_way: Callable[[], None]) -> None:
    """Frees what the work that raised `error` had built so far, on the calling thread."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    stack = [
        (each, 0) for frame in frames for each in gc.get_referents(frame) if not isinstance(each, FrameType)
    ]
    error.__traceback__ = None
    del frames
    take_apart(stack, give_way)
