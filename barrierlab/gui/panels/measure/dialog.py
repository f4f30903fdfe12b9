"""The Measure window: a plan on the left, its results on the right."""

import pathlib
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QDialog,
    QHBoxLayout,
    QMenu,
    QProgressBar,
    QPushButton,
    QStackedWidget,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from barrierlab.errors import LabError
from barrierlab.gui.panels.measure.chooser import PlanForm
from barrierlab.gui.panels.measure.report_view import ReportView
from barrierlab.gui.panels.measure.runner import Runner
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.labels import PlainLabel, menu_text, tool_button, tooltip
from barrierlab.gui.widgets.theme import Tone, icon
from barrierlab.measure import history, storage
from barrierlab.measure.report import RULE, Report, Row
from barrierlab.measure.results import Results
from barrierlab.path import reader

_FILTER = "Results (*.json *.html)"
_SIZE = (1240, 680)


class MeasureDialog(QDialog):
    def __init__(self, lab: Lab) -> None:
        super().__init__(lab.window, Qt.WindowType.Window)
        self.setWindowTitle("Measure")
        self._lab = lab
        self._history = lab.home / "campaigns"
        self.runner = Runner(lab, "Measure", self)
        self.chooser = PlanForm(lab)
        self.view = ReportView()
        self.button = QPushButton(default=False, autoDefault=False)
        self.bar = QProgressBar(maximum=1000, textVisible=False)
        self.status = PlainLabel("", Tone.MUTED, wrap=True)
        self._pages = QStackedWidget()
        self._save = self._menu_button("content-save-outline", "Save", "With the machine and the paths")
        for text, suffix in (("JSON…", ".json"), ("CSV…", ".csv"), ("HTML Page…", ".html")):
            self._save.menu().addAction(text, partial(self._ask_save, suffix))
        self._open = self._file_button("folder-open-outline", "Open", "Show saved results", beside=False)
        tip = "Show saved results, such as another machine’s, beside these"
        self._compare = self._file_button("compare-horizontal", "Compare With", tip, beside=True)
        self._lay_out()

        self.button.clicked.connect(lambda: self.runner.cancel() if self.runner.job else self.start())
        self.runner.changed.connect(self._show_state)
        self.runner.measured.connect(self._measured)
        self.runner.failed.connect(self._complain)
        self.runner.abandoned.connect(lambda: self._say("Cancelled before every path had finished one run."))
        self.view.opened.connect(self._open_path)
        self._show_state()

    def _lay_out(self) -> None:
        empty = PlainLabel(
            "Choose paths and press Start. They are timed in turns, while the live view and syncval "
            f"pause.\n\n{RULE}",
            Tone.MUTED,
            wrap=True,
        )
        empty.setAlignment(Qt.AlignmentFlag.AlignCenter)
        empty.setContentsMargins(160, 0, 160, 0)
        self._pages.addWidget(empty)
        self._pages.addWidget(self.view)
        side = QWidget()
        side.setFixedWidth(self.fontMetrics().averageCharWidth() * 34)
        left = QVBoxLayout(side)
        left.setContentsMargins(0, 0, 0, 0)
        left.addWidget(self.chooser, 1)
        left.addWidget(self.button)
        self.bar.setFixedSize(160, 10)
        foot = QHBoxLayout()
        foot.addWidget(self.bar)
        foot.addWidget(self.status, 1)
        for button in (self._open, self._compare, self._save):
            foot.addWidget(button)
        right = QVBoxLayout()
        right.addWidget(self._pages, 1)
        right.addLayout(foot)
        layout = QHBoxLayout(self)
        layout.setSpacing(10)
        layout.addWidget(side)
        layout.addLayout(right, 1)
        room = self.screen().availableSize()
        self.resize(min(_SIZE[0], room.width() - 40), min(_SIZE[1], room.height() - 60))

    def present(self) -> None:
        self.show()
        self.raise_()
        self.activateWindow()

    def start(self) -> None:
        try:
            self._lab.require_answers()
            self.runner.start(self.chooser.plan())
        except LabError as error:
            self._complain(str(error))

    def measure_set(self, name: str) -> None:
        self.present()
        if not self.runner.job:
            self.chooser.choose_set(name)
            self.start()

    def load(self, file: pathlib.Path, beside: bool = False) -> None:
        """A file that cannot be used leaves what is shown as it was."""
        shown = self.view.report.campaigns if beside and self.view.report else ()
        try:
            self._show(Report([*shown, *storage.load(file)]))
        except LabError as error:
            self._complain(str(error))
        else:
            self._say(f"Opened {file.name}. Double-click a row to open its path.")

    def save(self, file: pathlib.Path) -> None:
        assert self.view.report
        try:
            storage.save(self.view.report, file)
        except LabError as error:
            self._complain(str(error))
        else:
            self._say(f"Saved {file}")

    def _measured(self, results: Results) -> None:
        self._show(Report([results]))
        try:
            history.keep(self._history, results)
        except LabError as error:
            self._complain(f"These results are not kept under Open, so save them. {error}")
        else:
            if results.failure:
                self._complain(f"{results.failure} The finished runs are kept.")
            else:
                self._say("The latest campaigns are kept under Open. Double-click a row to open its path.")

    def _show(self, report: Report) -> None:
        self._pages.setCurrentWidget(self.view)
        self.view.show_report(report)
        self._show_state()

    def _show_state(self) -> None:
        job = self.runner.job
        self.button.setText("&Cancel" if job else "&Start")
        self.button.setIcon(icon("stop" if job else "play"))
        self.button.setToolTip(tooltip("The runs that are finished are kept." if job else ""))
        self.chooser.setEnabled(not job)
        self.bar.setVisible(bool(job))
        self._save.setEnabled(bool(self.view.report))
        self._compare.setEnabled(bool(self.view.report))
        if job:
            self.bar.setValue(round((job.fraction or 0) * self.bar.maximum()))
            self._say(job.text)

    def _say(self, text: str) -> None:
        self.status.show_text(text, Tone.MUTED)

    def _complain(self, text: str) -> None:
        self.status.show_text(f"⚠ {text}", Tone.BAD)
        if not self.isVisible():
            self._lab.fail("Measure", text)

    def _open_path(self, row: Row) -> None:
        try:
            opened = self._lab.open(reader.parse(row.series.text, row.label))
        except LabError as error:
            self._complain(str(error))
            return
        if opened:
            self._lab.window.activateWindow()
            self._say(f"{row.series.label} is open in the main window.")

    def _menu_button(self, name: str, text: str, tip: str) -> QToolButton:
        button = tool_button(name, tip, lambda: None, text)
        button.setMenu(QMenu(button))
        button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        return button

    def _file_button(self, name: str, text: str, tip: str, beside: bool) -> QToolButton:
        button = self._menu_button(name, text, tip)
        button.menu().aboutToShow.connect(partial(self._list_files, button.menu(), beside))
        return button

    def _list_files(self, menu: QMenu, beside: bool) -> None:
        menu.clear()
        menu.addAction("File…", lambda: self._ask_load(beside))
        menu.addSeparator()
        for file in history.kept(self._history):
            menu.addAction(menu_text(file.stem), partial(self.load, file, beside))

    def _ask_load(self, beside: bool) -> None:
        if file := self._lab.ask_open_file("Open results", _FILTER):
            self.load(file, beside)

    def _ask_save(self, suffix: str) -> None:
        if file := self._lab.ask_save_file("Save the results", f"results{suffix}"):
            self.save(file)
