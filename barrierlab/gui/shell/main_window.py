"""The main window: it puts the shared objects, the panels and the workers together."""

import pathlib
from itertools import chain, islice

from PySide6.QtCore import QByteArray, QEvent, QSize
from PySide6.QtGui import QCloseEvent, QIcon
from PySide6.QtWidgets import QMainWindow, QWidget

from barrierlab.analysis.findings import Report
from barrierlab.gui.panels.panel import Bars
from barrierlab.gui.shell.autosave import Autosave
from barrierlab.gui.shell.bars import StripBar
from barrierlab.gui.shell.capture_layout import CaptureLayout
from barrierlab.gui.shell.docks import Docks
from barrierlab.gui.shell.menus import Menus, make_actions
from barrierlab.gui.shell.registry import DOCKS, EXTENSIONS
from barrierlab.gui.shell.status_bar import StatusBar
from barrierlab.gui.state.catalog import taught_step
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.state.program.session import session_of
from barrierlab.gui.state.running.analyst import Analyst
from barrierlab.gui.state.running.checker import Checker
from barrierlab.gui.state.running.presenter import Presenter
from barrierlab.gui.state.running.progress import ProgressNotices
from barrierlab.gui.state.site_edits import is_capture
from barrierlab.path.steps import Barrier

_FIRST_SIZE = QSize(1600, 940)
_FRAME = QSize(16, 48)  # room for the title bar and the borders, whose size is not known before they show


class MainWindow(QMainWindow):
    def __init__(self, home: pathlib.Path, device: bool = True) -> None:
        """Without `device` no worker is started, and the window is as on a machine with no Vulkan."""
        super().__init__()
        lab = self.lab = Lab(self, home)
        self.setWindowIcon(QIcon(str(pathlib.Path(__file__).with_name("icon.svg"))))
        self.analyst = Analyst(lab)
        if not device:
            lab.results.set_machine(None, "This window was opened without a device.")
        self.checker = Checker(lab)
        self.presenter = Presenter(lab, self.checker)
        self._progress = ProgressNotices(lab)
        self.autosave = Autosave(lab)
        self.status = StatusBar(lab)
        self.setStatusBar(self.status)
        make_actions(lab)
        self.docks = Docks(self, lab, DOCKS)
        menus = self.menus = Menus(self, lab, self.docks)
        bars = Bars(
            menus.file,
            menus.edit,
            menus.run,
            menus.view,
            menus.help,
            menus.toolbar,
            self.panel,
            self._add_strip,
        )
        self._extensions = [extend(lab, bars) for extend in EXTENSIONS]
        menus.finish()
        self._restore()
        self._capture_layout = CaptureLayout(self, lab, self.docks)
        self._fresh = False
        lab.document.replaced.connect(self._opened)
        lab.results.report.changed.connect(self._select_first)
        for signal in (lab.document.changed, lab.document.saved, lab.unapplied_changed):
            signal.connect(self._show_title)
        self._show_title()
        self.docks.widgets[DOCKS[0].key].panel().setFocus()

    def panel(self, key: str) -> QWidget:
        return self.docks.reveal(key)

    def _add_strip(self, widget: QWidget) -> None:
        self.addToolBarBreak()
        self.addToolBar(StripBar(widget))

    def _restore(self) -> None:
        geometry = self.lab.settings.value("geometry")
        if not (isinstance(geometry, QByteArray) and self.restoreGeometry(geometry)):
            self.resize(_FIRST_SIZE.boundedTo(self.screen().availableSize() - _FRAME))
        self.docks.arrange()
        self.docks.restore(self.lab.settings.value("layout"))

    def _opened(self) -> None:
        self._fresh = True

    def _select_first(self) -> None:
        """A path opens on what there is to click: the step at fault, a preset's subject, or a barrier."""
        lab, report = self.lab, self.lab.results.report.value
        if not (self._fresh and report):
            return
        self._fresh = False
        if not lab.selection.steps:
            with lab.selection.suggesting(is_capture(lab.path)):
                self._select_in(report)

    def _select_in(self, report: Report) -> None:
        lab = self.lab
        if fault := next(iter(report.faults or report.possible_faults), None):
            lab.selection.select_subject(fault, fault.culprit, fault.keys)
        elif lab.document.is_preset and lab.document.step(taught := taught_step(lab.document.opened)):
            lab.selection.select_steps(filter(None, [taught]))
        else:
            barriers = (step for step in lab.path.steps if isinstance(step, Barrier))
            lab.selection.select_steps(step.id for step in islice(chain(barriers, lab.path.steps), 1))

    def _show_title(self) -> None:
        document = self.lab.document
        self.setWindowTitle(f"{document.name.replace('[*]', '[*][*]')}[*] – barrierlab")
        self.setWindowModified(document.dirty or self.lab.unapplied() is not None)

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow():
            self.lab.tell_of_outside_change()

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.lab.jobs.closed or (self.lab.may_discard() and session_of(self.lab).may_end("Quit")):
            self.autosave.remove()
            self.shut_down()
        else:
            event.ignore()

    def shut_down(self) -> None:
        """Ends every thread and process. A copy of unsaved work stays for the next start."""
        if self.lab.jobs.closed:
            return
        self.lab.finish_saving()
        self.lab.settings.setValue("geometry", self.saveGeometry())
        session_of(self.lab).shut_down()
        self._capture_layout.leave()
        self.lab.settings.setValue("layout", self.docks.state())
        self.lab.settings.sync()
        self.autosave.release()
        self._progress.close()
        lanes = (self.checker.lane, self.presenter.lane)
        for lane in lanes:
            lane.begin_closing()
        self.lab.jobs.close()
        for lane in lanes:
            lane.finish_closing()
