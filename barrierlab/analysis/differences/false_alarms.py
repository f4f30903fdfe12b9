"""Why the layer reports what analysis does not. The first reason that fits is given."""

from collections.abc import Callable

from barrierlab.analysis.differences.pairing import Run, Said
from barrierlab.analysis.differences.reason import Reason

Fits = Callable[[Run, Said], bool]
FALSE_ALARMS: dict[Reason, Fits] = {}
