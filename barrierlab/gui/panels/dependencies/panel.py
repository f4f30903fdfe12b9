"""The dependency view: the chart, the selected barrier's scopes, and the history of one resource."""

from functools import partial

from PySide6.QtCore import QModelIndex
from PySide6.QtWidgets import QCheckBox, QStackedWidget

from barrierlab.analysis.check import Analysis
from barrierlab.gui.panels.dependencies.chart import (
    Chart,
    chart_of,
    fault_sign,
    history_of,
    layout_text,
    part_text,
    reach_of,
)
from barrierlab.gui.panels.dependencies.painting import ChartScene
from barrierlab.gui.panels.dependencies.view import ChartView
from barrierlab.gui.panels.panel import Panel
from barrierlab.gui.state.jobs import Latest
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.common import Combo, bar_caption, lay_out_with_bar
from barrierlab.gui.widgets.labels import tooltip
from barrierlab.gui.widgets.table import TextTable
from barrierlab.path.mentions import Keys
from barrierlab.spec.names import mask_text

_LEGEND = (
    "R read, W write, T transition or transfer, ! fault, ? possible one. ◂ src, ▸ dst. Select a barrier."
)
_SCOPES = "Scopes of step {}. Hatched: execution only. Solid: access scope too."


def _scene(
    analysis: Analysis, chart: Chart, steps: tuple[int, ...], keys: Keys, resource: str | None
) -> ChartScene:
    """Without a chosen resource, that of the first fault is followed, or else the first that is accessed."""
    if resource is None:
        faults = (
            each for findings in (*chart.hazards.values(), *chart.misuses.values()) for each in findings
        )
        resource = next((fault.resource for fault in faults), None) or next(iter(chart.resources), None)
    reach = reach_of(analysis, chart, steps[-1], keys) if steps else None
    return ChartScene(
        chart, reach, history_of(analysis, chart, resource) if resource else None, frozenset(steps)
    )


class DependencyPanel(Panel):
    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self._background = Latest(lab.jobs, "dependencies")
        self._charted: tuple[Analysis, Chart] | None = None
        self._names: list[str] = []
        self._listed: object = None
        self.resource = Combo("History of", 10)
        self.resource.setToolTip(tooltip("The resource whose history is shown"))
        self.resource.textActivated.connect(lab.selection.select_resource)
        self.as_list = QCheckBox("History as a list")
        self.legend = bar_caption()
        self.view = ChartView()
        self.view.picked.connect(self._pick)
        self.table = TextTable(("Step", "Does", "Stage", "Access", "Part", "Layout"))
        self.table.setFrameShape(TextTable.Shape.NoFrame)
        self.table.setAccessibleName("History")
        self.table.horizontalHeader().setStretchLastSection(False)  # it would cut off the new layout
        self.table.setHorizontalScrollMode(TextTable.ScrollMode.ScrollPerPixel)
        self.table.selectionModel().currentRowChanged.connect(self._pick_visit)
        pages = QStackedWidget()
        pages.addWidget(self.view)
        pages.addWidget(self.table)
        self.as_list.toggled.connect(pages.setCurrentIndex)
        lay_out_with_bar(self, (self.resource, self.as_list, self.legend), pages)
        self.follow(
            lab.results.analysis.changed,
            lab.results.report.changed,
            lab.selection.changed,
            self.as_list.toggled,
        )

    def refresh(self) -> None:
        results, selection = self.lab.results, self.lab.selection
        analysis, report = results.analysis.value, results.report.value
        self.table.setEnabled(analysis is not None)
        if analysis is None or report is None:
            self._background.cancel()
            self._charted = None
            self.view.show_outdated()
            self._say(results.analysis.problem or "Analyzing…")
        elif self._charted is None or self._charted[0] is not analysis:
            self._background.request(
                partial(chart_of, analysis, report), partial(self._keep, analysis), wait=True
            )
        else:
            work = partial(
                _scene, analysis, self._charted[1], selection.steps, selection.keys, selection.resource
            )
            self._background.request(work, partial(self._show, analysis), wait=True)

    def _keep(self, analysis: Analysis, chart: Chart) -> None:
        self._charted = analysis, chart
        self.refresh()

    def _say(self, text: str) -> None:
        self.legend.show_text(text)

    def _show(self, analysis: Analysis, scene: ChartScene) -> None:
        if analysis is not self.lab.results.analysis.value:
            return
        chart, history = scene.chart, scene.history
        self.view.show_scene(scene, self.lab.selection.step)
        names = list(dict.fromkeys([*chart.resources, *([history.resource] if history else [])]))
        if names != self._names:
            self._names = names
            self.resource.clear()
            self.resource.addItems(names)
        self.resource.setCurrentText(history.resource if history else "")
        if not chart.resources:
            self._say("No step accesses a resource yet.")
        elif self.as_list.isChecked():
            self._say("Every access in execution order. ! marks a fault, and ? a possible one.")
        else:
            self._say(_SCOPES.format(chart.columns[scene.reach.column].number) if scene.reach else _LEGEND)
        listed = (analysis, history and history.resource)
        if listed != self._listed and self.as_list.isChecked():
            self._listed = listed
            self.table.show_rows(len(history.visits) if history else 0, partial(_visit_cells, scene))
            self.table.resizeColumnsToContents()

    def _pick(self, step: int, resource: str | None) -> None:
        self.lab.selection.select_steps([step])
        if resource:
            self.lab.selection.select_resource(resource)

    def _pick_visit(self, current: QModelIndex) -> None:
        if current.isValid() and self.view.scene and (history := self.view.scene.history):
            self.lab.selection.select_steps([history.visits[current.row()].side.step])


def _visit_cells(scene: ChartScene, row: int) -> list[str]:
    assert scene.history is not None
    visit = scene.history.visits[row]
    side = visit.side
    faults = scene.chart.faults_at(scene.chart.at[side.step], side.part.name)
    sign = fault_sign([fault for fault in faults if visit.broken or not fault.kind.is_hazard])
    does = f"{sign} {'Writes' if side.writes else 'Reads'}: {side.role}".lstrip()
    masks = [mask_text(mask) if mask else "" for mask in (side.stage, side.access)]
    return [
        scene.chart.columns[scene.chart.at[side.step]].number,
        does,
        *masks,
        part_text(side),
        layout_text(visit),
    ]
