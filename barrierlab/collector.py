"""Sets the garbage collector's thresholds for the lab's own processes."""

import gc


def collect_rarely() -> None:
    """A large frame is millions of objects that stay alive, and by default each is searched many times.

    Only entry points call this. A program that imports barrierlab keeps its own thresholds.
    """
    gc.set_threshold(200_000, 50, 100)
