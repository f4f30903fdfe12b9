"""Every panel of the window, and everything else that adds actions to it."""

from collections.abc import Callable

from barrierlab.gui.dialogs.capturing.bar import ProgramBar
from barrierlab.gui.dialogs.importing.importer import Importer
from barrierlab.gui.panels.answers.panel import AnswersPanel
from barrierlab.gui.panels.byte_view.panel import BytesPanel
from barrierlab.gui.panels.code import CodePanel, add_export_menu
from barrierlab.gui.panels.compare.panel import ComparePanel
from barrierlab.gui.panels.course.bar import CourseBar
from barrierlab.gui.panels.dependencies.panel import DependencyPanel
from barrierlab.gui.panels.exercise.bar import ExerciseBar
from barrierlab.gui.panels.forms.resources import ResourcesPanel
from barrierlab.gui.panels.forms.settings import SettingsPanel
from barrierlab.gui.panels.frame.panel import FramePanel
from barrierlab.gui.panels.help.pages import add_help
from barrierlab.gui.panels.inspector.panel import StepPanel
from barrierlab.gui.panels.library.about import AboutPanel
from barrierlab.gui.panels.library.panel import LibraryPanel, add_preset_search
from barrierlab.gui.panels.measure.actions import MeasureActions
from barrierlab.gui.panels.measure.timeline import TimelinePanel
from barrierlab.gui.panels.panel import Bars, Dock
from barrierlab.gui.panels.program.changes import ChangesPanel
from barrierlab.gui.panels.program.output import OutputPanel
from barrierlab.gui.panels.source import SourcePanel
from barrierlab.gui.panels.stream.panel import StreamPanel
from barrierlab.gui.panels.text.panel import TextPanel
from barrierlab.gui.panels.timing.panel import TimingPanel
from barrierlab.gui.panels.tour.bar import TourBar
from barrierlab.gui.panels.view.panel import ViewPanel
from barrierlab.gui.state.lab import Lab

# Within an area, tabs stand in this order and the first is in front. The first nine get Ctrl+1 to 9.
DOCKS: list[Dock] = [
    Dock("stream", "Command stream", "stream", StreamPanel),
    Dock("step", "Step", "editor", StepPanel),
    Dock("answers", "Answers", "answers", AnswersPanel, has_headings=True),
    Dock("presets", "Presets", "library", LibraryPanel),
    Dock("resources", "Resources", "editor", ResourcesPanel),
    Dock("path", "Path", "editor", SettingsPanel, quotes_file=True),
    Dock("text", "Text", "editor", TextPanel, quotes_file=True),
    Dock("frame", "Frame", "bottom", FramePanel),
    Dock("timing", "Timing", "bottom", TimingPanel),
    Dock("dependencies", "Dependencies", "bottom", DependencyPanel),
    Dock("code", "Code", "bottom", CodePanel),
    Dock("compare", "Compare", "bottom", ComparePanel),
    Dock("bytes", "Bytes", "bottom", BytesPanel),
    Dock("timeline", "Timeline", "bottom", TimelinePanel),
    Dock("source", "Source", "bottom", SourcePanel),
    Dock("changes", "Changes", "bottom", ChangesPanel),
    Dock("output", "Output", "bottom", OutputPanel),
    Dock("about", "About this path", "about", AboutPanel),
    Dock("view", "Vulkan view", "view", ViewPanel),
]

# Each is called once, before the first path is opened.
EXTENSIONS: list[Callable[[Lab, Bars], object]] = [
    add_preset_search,
    Importer,
    ProgramBar,
    MeasureActions,
    add_export_menu,
    TourBar,
    CourseBar,
    ExerciseBar,
    add_help,
]
