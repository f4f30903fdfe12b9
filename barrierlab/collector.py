"""Raises the garbage collector's thresholds while the lab works on a frame.

A large frame is millions of objects that stay alive, and by default each is searched many times.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_RARELY = 200_000, 50, 100


def collect_rarely(short_lived: bool = False) -> None:
    """For the lab's own processes. One that ends with its analysis makes next to no garbage to find."""
    gc.set_threshold(_RARELY[0] * (25 if short_lived else 1), *_RARELY[1:])


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """For a call from another program, which gets its own thresholds back."""
    own = gc.get_threshold()
    if not 0 < own[0] < _RARELY[0]:
        yield
        return
    collect_rarely()
    try:
        yield
    finally:
        gc.set_threshold(*own)
