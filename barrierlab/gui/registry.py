"""Every panel of the window, and everything else that adds actions to it."""

from collections.abc import Callable

from barrierlab.gui.bringing.bringer import Bringer
from barrierlab.gui.byte_view.panel import BytesPanel
from barrierlab.gui.code_pane import CodePanel, add_export_menu
from barrierlab.gui.compare_panel import ComparePanel
from barrierlab.gui.dependencies.panel import DependencyPanel
from barrierlab.gui.forms.resources import ResourcesPanel
from barrierlab.gui.forms.settings import SettingsPanel
from barrierlab.gui.lab import Lab
from barrierlab.gui.library.about import AboutPanel
from barrierlab.gui.library.panel import LibraryPanel, add_preset_search
from barrierlab.gui.measure.actions import MeasureActions
from barrierlab.gui.measure.timeline import TimelinePanel
from barrierlab.gui.panel import Bars, Dock
from barrierlab.gui.text.panel import TextPanel
from barrierlab.gui.tour.bar import TourBar

# Within an area, tabs stand in this order and the first is in front.
DOCKS: list[Dock] = [
    Dock("presets", "Presets", "library", LibraryPanel),
    Dock("about", "About this path", "about", AboutPanel),
    Dock("resources", "Resources", "editor", ResourcesPanel),
    Dock("path", "Path", "editor", SettingsPanel),
    Dock("text", "Text", "editor", TextPanel),
    Dock("dependencies", "Dependencies", "bottom", DependencyPanel),
    Dock("code", "Code", "bottom", CodePanel),
    Dock("compare", "Compare", "bottom", ComparePanel),
    Dock("bytes", "Bytes", "bottom", BytesPanel),
    Dock("timeline", "Timeline", "bottom", TimelinePanel),
]

# Each is called once, before the first path is opened.
EXTENSIONS: list[Callable[[Lab, Bars], object]] = [
    add_preset_search,
    Bringer,
    MeasureActions,
    add_export_menu,
    TourBar,
]
