"""The Frame panel: keeps the picture, its band and its summary up to date, and exports the picture."""

import pathlib
from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import QBuffer
from PySide6.QtGui import QFont, QFontMetricsF
from PySide6.QtWidgets import QMenu

from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.findings import Finding, Kind, Report
from barrierlab.analysis.picture.band import Band, band_of
from barrierlab.analysis.picture.picture import Picture
from barrierlab.api import unread_glsl
from barrierlab.errors import LabError
from barrierlab.exporters.picture import words
from barrierlab.exporters.picture.summary import summary, tightened_saving
from barrierlab.exporters.picture.svg import FONT_SIZE, sheet, svg
from barrierlab.files import write_atomically
from barrierlab.gui.panels.frame.painting import image_of
from barrierlab.gui.panels.frame.view import ZOOM, FrameView
from barrierlab.gui.panels.panel import Panel
from barrierlab.gui.state.jobs import Jobs, Latest
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.common import Combo, bar_caption, lay_out_with_bar, with_menu
from barrierlab.gui.widgets.labels import tool_button, tooltip
from barrierlab.gui.widgets.theme import is_dark
from barrierlab.path.model import Path

_NO_BAND = "No resource"
_HELP = (
    "Work starts as early as its dependencies allow, on a device with room for all of it."
    " Take Timeline, in the Timeline tab, gives the bars measured lengths.",
    *words.LEGEND,
)


def _work(path: Path) -> object:
    """All that the length of a step depends on."""
    return path.but(steps=tuple(step for step in path.steps if step.is_work and not step.disabled), setup=())


def _picture(
    jobs: Jobs,
    path: Path,
    report: Report,
    earlier: Frame | None,
    measured: tuple[Path, Mapping[int, float]] | None,
) -> Picture:
    times = measured[1] if measured and _work(measured[0]) == _work(path) else None
    return jobs.freed_in_pieces(Picture(Frame(path, earlier), report.findings, times), path)


def _saving(picture: Picture) -> float:
    return tightened_saving(picture, unread_glsl(picture.path))


def _export(
    picture: Picture, text: str, band: Band | None, font: QFont | None, dark: bool, file: pathlib.Path
) -> None:
    """With a font, as PNG."""
    if font is None:
        write_atomically(file, svg(sheet(picture, text, band), dark))
        return
    buffer = QBuffer()
    page = sheet(picture, text, band, QFontMetricsF(font).horizontalAdvance)
    image_of(page, font, dark).save(buffer, "PNG")  # type: ignore[call-overload]
    write_atomically(file, bytes(buffer.data().data()))


class FramePanel(Panel):
    """Measured lengths outlast edits of synchronization, but not edits of the work, or another device."""

    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self._pictures = Latest(lab.jobs, "picture")
        self._bands = Latest(lab.jobs, "picture's band")
        self._savings = Latest(lab.jobs, "picture's saving")
        self._measured: tuple[Path, Mapping[int, float]] | None = None
        self._device: str | None = None
        self._asked: tuple[Report, object] | None = None  # what the latest picture is of
        self._report: Report | None = None  # set while the picture is current
        self._banded: tuple[Picture, str | None] | None = None
        self._saving: float | None = None
        self._saving_of: Picture | None = None
        self._names: list[str] = []
        self._chosen = False  # the resource was chosen here, so its band is scrolled into sight
        self.view = view = FrameView()
        view.picked.connect(self._pick)
        self.setFocusProxy(view)
        self.resource = Combo("Layouts and owners of", 9)
        self.resource.setToolTip(tooltip("The resource whose layouts and owners are shown"))
        self.resource.activated.connect(self._choose)
        self.summary = bar_caption()
        menu = QMenu(self)
        menu.addAction("As &SVG…", partial(self.export, ".svg"))
        menu.addAction("As &PNG…", partial(self.export, ".png"))
        self.save = with_menu(tool_button("image-outline", "Export the picture", lambda: None), menu)
        buttons = (
            tool_button("magnify-minus-outline", "Zoom out (-)", partial(view.zoom, 1 / ZOOM)),
            tool_button("magnify-plus-outline", "Zoom in (+)", partial(view.zoom, ZOOM)),
            tool_button("arrow-expand-horizontal", "Show the whole frame (0)", view.fit),
        )
        lay_out_with_bar(self, (self.resource, *buttons, self.save, self.summary), view)
        results = lab.results
        lab.document.replaced.connect(self._forget)
        lab.document.changed.connect(self._outdate)
        results.step_times.changed.connect(self._take_times)
        self._take_times()
        self.follow(results.report.changed, results.annotations.changed, results.step_times.changed)
        self.follow(lab.selection.changed, lab.controls.changed, lab.theme.changed)

    def _forget(self) -> None:
        self._measured = None
        self.view.show_band(None)
        self.view.show_picture(None)

    def _outdate(self) -> None:
        self._asked = self._report = None
        for work in (self._pictures, self._bands, self._savings):
            work.cancel()

    def _take_times(self) -> None:
        if times := self.lab.results.step_times.value:
            self._measured, self._device = (self.lab.path, times), self.lab.controls.device

    def refresh(self) -> None:
        lab, view = self.lab, self.view
        report, selection = lab.results.report.value, lab.selection
        view.take_font()
        if self._device != lab.controls.device:
            self._measured = None
        if report is None:
            self._outdate()
        elif not self._asked or self._asked[0] is not report or self._asked[1] is not self._measured:
            self._asked = report, self._measured
            earlier = view.picture.compiled if view.picture else None
            work = partial(_picture, lab.jobs, lab.path, report, earlier, self._measured)
            self._pictures.request(work, partial(self._show, report), self._failed, wait=True)
        view.show_outdated(self._report is None)
        self.save.setEnabled(self._report is not None)
        if self._report is None or view.picture is None:
            self._say(lab.results.report.problem or "Analyzing…")
            return
        subject = selection.subject
        view.show_selection(selection.steps, subject if isinstance(subject, Finding) else None)
        self._follow_resource(view.picture, selection.resource)
        notes = lab.results.annotations.value
        if notes and notes.has_waste and self._saving_of is not view.picture:
            self._saving_of = view.picture
            if any(group.kind == Kind.WASTE for group in notes.groups):
                self._savings.request(partial(_saving, view.picture), self._show_saving, lambda _: None)
            else:
                self._saving = 0
        self._say(summary(view.picture, self._report, self._saving))

    def _say(self, text: str) -> None:
        self.summary.show_text(text)
        self.summary.setToolTip(tooltip("\n".join((text, *_HELP))))

    def _failed(self, error: LabError) -> None:
        self._say(str(error))

    def _show(self, report: Report, picture: Picture) -> None:
        self._savings.cancel()
        self._report, self._saving = report, None
        earlier = self.view.picture
        self.view.show_picture(picture, earlier is not None and bool(earlier.times) == bool(picture.times))
        self.invalidate()

    def _show_saving(self, saving: float) -> None:
        self._saving = saving
        self.invalidate()

    def _follow_resource(self, picture: Picture, name: str | None) -> None:
        names = picture.resources
        if names != self._names or not self.resource.count():
            self._names = names
            self.resource.clear()
            self.resource.addItems([_NO_BAND, *names])
        self.resource.setCurrentIndex(names.index(name) + 1 if name in names else 0)
        if self._banded != (picture, name):
            self._banded = picture, name
            if name and name in names:
                show, self._chosen = partial(self.view.show_band, reveal=self._chosen), False
                self._bands.request(partial(band_of, picture, name), show, wait=True)
            else:
                self._bands.cancel()
                self.view.show_band(None)

    def _choose(self, index: int) -> None:
        self._chosen = index > 0
        self.lab.selection.select_resource(self._names[index - 1] if index else None)

    def _pick(self, picked: int | Finding | None) -> None:
        if isinstance(picked, Finding) and self._report:
            self.lab.selection.select_subject(picked, picked.culprit, picked.keys)
        elif isinstance(picked, int):
            self.lab.selection.select_steps([picked])

    def export(self, suffix: str) -> None:
        picture, report, font = self.view.picture, self._report, None
        if picture is None or report is None:
            return
        if suffix == ".png":
            font = QFont(self.font())
            font.setPixelSize(FONT_SIZE)
        work = partial(
            _export, picture, summary(picture, report, self._saving), self.view.band, font, is_dark()
        )
        if file := self.lab.ask_save_file(
            "Export the picture", pathlib.Path(self.lab.document.name).stem + suffix
        ):
            self.lab.jobs.start("Export", lambda _: work(file), lambda _: self.lab.notify(f"Wrote {file}"))
