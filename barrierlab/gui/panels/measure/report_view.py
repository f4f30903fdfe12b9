"""A report: what it was taken on, its plot, and the figures of one time."""

from PySide6.QtCore import QModelIndex, Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QHBoxLayout, QScrollArea, QSplitter, QTabBar, QVBoxLayout, QWidget

from barrierlab.gui.panels.measure.grid import Grid, Item
from barrierlab.gui.panels.measure.interval_plot import IntervalPlot, name_item
from barrierlab.gui.widgets.labels import PlainLabel, tooltip
from barrierlab.gui.widgets.theme import Tone, small_font
from barrierlab.measure import plot
from barrierlab.measure.report import RULE, Report, Row
from barrierlab.measure.results import Time

_MOST_LINES = 8


class _Preamble(QScrollArea):
    """As tall as its lines, up to a limit."""

    def __init__(self) -> None:
        super().__init__()
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.Shape.NoFrame)

    def show_report(self, report: Report) -> None:
        lines = QWidget()
        layout = QVBoxLayout(lines)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(1)
        for source in report.sources:
            machine = f"{source.letter}: {source.machine}" if source.letter else source.machine
            for text, tone in (
                (machine, Tone.TEXT),
                *((f"⚠ {caution}", Tone.WARN) for caution in source.cautions),
                (" ".join([f"{source.method}.", *source.notes]), Tone.MUTED),
            ):
                layout.addWidget(PlainLabel(text, tone, wrap=True))
        self.setWidget(lines)
        self.fit(self.width())

    def fit(self, width: int) -> None:
        if lines := self.widget():
            most = _MOST_LINES * (self.fontMetrics().height() + 1)
            self.setFixedHeight(min(lines.heightForWidth(width), most))

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.fit(self.width())


class ReportView(QWidget):
    opened = Signal(object)  # a Row whose path the user wants to see

    def __init__(self) -> None:
        super().__init__()
        self.report: Report | None = None
        self.preamble = _Preamble()
        self.plot = IntervalPlot()
        self.table = Grid("Figures")
        self.times = QTabBar()
        self.times.setDrawBase(False)
        self.times.setExpanding(False)
        for time in Time:
            self.times.addTab(time.heading)
        self.times.setCurrentIndex(list(Time).index(Time.GPU))
        legend = PlainLabel(plot.LEGEND, Tone.MUTED)
        legend.setFont(small_font())
        legend.setToolTip(tooltip(f"{plot.LEGEND}\n\n{RULE}"))
        legend.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)

        between = QHBoxLayout()
        between.addWidget(self.times)
        between.addWidget(legend, 1)
        lower = QWidget()
        figures = QVBoxLayout(lower)
        figures.setContentsMargins(0, 0, 0, 0)
        figures.setSpacing(0)
        figures.addLayout(between)
        figures.addWidget(self.table)
        splitter = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        splitter.addWidget(self.plot)
        splitter.addWidget(lower)
        splitter.setSizes([1000, 1030])
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.preamble)
        layout.addWidget(splitter, 1)

        self.times.currentChanged.connect(self._fill_table)
        self.plot.selectionModel().currentChanged.connect(self._plot_chosen)
        self.table.selectionModel().currentRowChanged.connect(self._table_chosen)
        self.plot.activated.connect(self._open)
        self.table.activated.connect(self._open)

    def show_report(self, report: Report) -> None:
        self.report = report
        self.preamble.show_report(report)
        self.plot.show_report(report)
        self._fill_table()

    def _fill_table(self) -> None:
        if report := self.report:
            rows = [self._items(report, row) for row in report.rows]
            self.table.fill(report.columns, rows, numbers=range(1, len(report.columns) - 2))
            self.table.selectRow(self.plot.currentIndex().row())

    def _items(self, report: Report, row: Row) -> list[Item]:
        time = list(Time)[self.times.currentIndex()]
        _, *numbers, verdict, checks = report.texts(row, time)
        separated = time in row.cells and row.cells[time].separated
        return [
            name_item(row),
            *map(Item, numbers),
            Item(verdict, Tone.ACCENT if separated else Tone.MUTED, tip=f"{verdict}\n\n{RULE}"),
            Item(checks, Tone.BAD if row.warnings else Tone.MUTED),
        ]

    def _plot_chosen(self, index: QModelIndex) -> None:
        if index.column() > 0:
            self.times.setCurrentIndex(index.column() - 1)
        self.table.selectRow(index.row())

    def _table_chosen(self, index: QModelIndex) -> None:
        if index.isValid() and index.row() != self.plot.currentIndex().row():
            self.plot.setCurrentIndex(self.plot.model().index(index.row(), 0))

    def _open(self, index: QModelIndex) -> None:
        if self.report:
            self.opened.emit(self.report.rows[index.row()])
