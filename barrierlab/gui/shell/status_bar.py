"""The status bar: notices, running jobs, and what the results were taken on."""

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QProgressBar, QStatusBar

from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.common import on_font_change
from barrierlab.gui.widgets.labels import PlainLabel, tool_button, tooltip
from barrierlab.gui.widgets.theme import Tone, small_font
from barrierlab.runtime.worker.messages import Machine

_NOTICE_MS = 6_000
_FAILURE_MS = 15_000


def machine_text(machine: Machine) -> str:
    device = machine.device
    bits = "/".join(dict.fromkeys(str(family.timestamp_bits) for family in device.families))
    layer = "validation unavailable" if machine.layer_problem else f"layer {machine.layer}"
    return (
        f"{device.name} · {device.driver} · {layer} · timestamps {device.timestamp_period:g} ns, {bits} bits"
    )


class StatusBar(QStatusBar):
    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self._lab = lab
        self.setSizeGripEnabled(False)
        self.setContentsMargins(6, 0, 4, 0)
        self.notice = PlainLabel()
        self.job = PlainLabel()
        self.progress = QProgressBar(textVisible=False)
        self.progress.setMaximumSize(140, 12)
        self.cancel = tool_button("close", "Cancel this job", self._cancel, "Cancel")
        self.machine = PlainLabel(tone=Tone.MUTED)
        self.machine.setFont(small_font())
        on_font_change(self.cancel, lambda: self.setFixedHeight(self.cancel.sizeHint().height() + 2))
        self.addWidget(self.notice, 1)
        for widget in (self.job, self.progress, self.cancel, self.machine):
            self.addPermanentWidget(widget)
        self._fade = QTimer(self, singleShot=True)
        self._fade.timeout.connect(lambda: self._tell("", False))
        lab.noticed.connect(self._tell)
        lab.document.changed.connect(self._outdate)
        lab.jobs.changed.connect(self._show_job)
        lab.results.machine_changed.connect(self._show_machine)
        self._show_job()
        self._show_machine()

    def _tell(self, text: str, failure: bool) -> None:
        line = " ".join(text.split())
        self.notice.show_text(f"⚠ {line}" if failure else line, Tone.BAD if failure else Tone.TEXT)
        self.notice.setToolTip(tooltip(text))
        if text:
            self._fade.start(_FAILURE_MS if failure else _NOTICE_MS)
        self._make_room()

    def _outdate(self) -> None:
        """News of an edit is untrue once it is undone or another path is open. A failure stays to be read."""
        if self.notice.text() and self.notice.tone != Tone.BAD:
            self._tell("", False)

    def _make_room(self) -> None:
        needed = self.notice.sizeHint().width() + self.machine.sizeHint().width() + 30
        self.machine.setVisible(
            not self._lab.jobs.running and (not self.notice.text() or needed < self.width())
        )

    def _show_job(self) -> None:
        running = self._lab.jobs.running
        for widget in (self.job, self.progress, self.cancel):
            widget.setVisible(bool(running))
        if running:
            job = running[-1]
            self.job.show_text(
                ": ".join(filter(None, [job.title, "cancelling" if job.cancelled else job.text]))
            )
            self.progress.setRange(0, 0 if job.fraction is None else 1000)
            self.progress.setValue(int(1000 * (job.fraction or 0)))
        self._make_room()

    def _cancel(self) -> None:
        if self._lab.jobs.running:
            self._lab.jobs.running[-1].cancel()
            self._show_job()

    def _show_machine(self) -> None:
        results = self._lab.results
        waiting = "No Vulkan device: analysis only" if results.machine_problem else "Starting the device…"
        self.machine.show_text(machine_text(results.machine) if results.machine else waiting)
        self.machine.setToolTip(tooltip(results.machine_problem or self.machine.text()))
        self._make_room()
