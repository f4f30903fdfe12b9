"""How a slow import reports to its caller, and is stopped."""

from collections.abc import Callable

from barrierlab.errors import LabError

# Gets the fraction done, and returns False to cancel.
Progress = Callable[[float], bool]


class Cancelled(LabError):
    status = 2


def report(progress: Progress | None, fraction: float) -> None:
    if progress and not progress(min(fraction, 1.0)):
        raise Cancelled("The import was cancelled.")
