"""Every panel of the window, and everything else that adds actions to it."""

from collections.abc import Callable

from barrierlab.gui.lab import Lab
from barrierlab.gui.measure.actions import MeasureActions
from barrierlab.gui.measure.timeline import TimelinePanel
from barrierlab.gui.panel import Bars, Dock

# Within an area, tabs stand in this order and the first is in front.
DOCKS: list[Dock] = [
    Dock("timeline", "Timeline", "bottom", TimelinePanel),
]

# Each is called once, before the first path is opened.
EXTENSIONS: list[Callable[[Lab, Bars], object]] = [
    MeasureActions,
]
