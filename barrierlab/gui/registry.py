"""Every panel of the window, and everything else that adds actions to it."""

from collections.abc import Callable

from barrierlab.gui.answers.panel import AnswersPanel
from barrierlab.gui.bringing.bringer import Bringer
from barrierlab.gui.byte_view.panel import BytesPanel
from barrierlab.gui.code_pane import CodePanel, add_export_menu
from barrierlab.gui.compare_panel import ComparePanel
from barrierlab.gui.dependencies.panel import DependencyPanel
from barrierlab.gui.forms.resources import ResourcesPanel
from barrierlab.gui.forms.settings import SettingsPanel
from barrierlab.gui.inspector.panel import StepPanel
from barrierlab.gui.lab import Lab
from barrierlab.gui.library.about import AboutPanel
from barrierlab.gui.library.panel import LibraryPanel, add_preset_search
from barrierlab.gui.measure.actions import MeasureActions
from barrierlab.gui.measure.timeline import TimelinePanel
from barrierlab.gui.panel import Bars, Dock
from barrierlab.gui.stream.panel import StreamPanel
from barrierlab.gui.text.panel import TextPanel
from barrierlab.gui.timing.panel import TimingPanel
from barrierlab.gui.tour.bar import TourBar
from barrierlab.gui.view.panel import ViewPanel

# Within an area, tabs stand in this order and the first is in front. The first nine get Ctrl+1 to 9.
DOCKS: list[Dock] = [
    Dock("stream", "Command stream", "stream", StreamPanel),
    Dock("step", "Step", "editor", StepPanel),
    Dock("answers", "Answers", "answers", AnswersPanel, has_headings=True),
    Dock("presets", "Presets", "library", LibraryPanel),
    Dock("resources", "Resources", "editor", ResourcesPanel),
    Dock("path", "Path", "editor", SettingsPanel),
    Dock("text", "Text", "editor", TextPanel),
    Dock("timing", "Timing", "bottom", TimingPanel),
    Dock("dependencies", "Dependencies", "bottom", DependencyPanel),
    Dock("code", "Code", "bottom", CodePanel),
    Dock("compare", "Compare", "bottom", ComparePanel),
    Dock("bytes", "Bytes", "bottom", BytesPanel),
    Dock("timeline", "Timeline", "bottom", TimelinePanel),
    Dock("about", "About this path", "about", AboutPanel),
    Dock("view", "Vulkan view", "view", ViewPanel),
]

# Each is called once, before the first path is opened.
EXTENSIONS: list[Callable[[Lab, Bars], object]] = [
    add_preset_search,
    Bringer,
    MeasureActions,
    add_export_menu,
    TourBar,
]
