"""The bytes of the current edit: those of a forced order if the user asked for one, else the readback."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout

from barrierlab.gui.panels.byte_view.view import ByteView
from barrierlab.gui.panels.panel import Panel
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.labels import PlainLabel, tool_button, tooltip
from barrierlab.gui.widgets.theme import Tone
from barrierlab.runtime.worker.messages import Hashes


class BytesPanel(Panel):
    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self._shown: Hashes | None = None
        self._followed: str | None = None
        self.caption = PlainLabel(wrap=True)
        self.back = tool_button("close", "Back to the bytes of the usual order", lab.results.witness.reset)
        self.view = ByteView()
        self.absent = PlainLabel(tone=Tone.MUTED, wrap=True)
        self.absent.setAlignment(Qt.AlignmentFlag.AlignCenter)
        top = QHBoxLayout()
        self.caption.setContentsMargins(6, 2, 0, 0)
        top.addWidget(self.caption, 1)
        top.addWidget(self.back)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addLayout(top)
        column.addWidget(self.view, 1)
        column.addWidget(self.absent, 1)
        self.follow(lab.results.hashes.changed, lab.results.witness.changed, lab.selection.changed)

    def refresh(self) -> None:
        results = self.lab.results
        witness = results.witness.value
        hashes = witness.hashes if witness else results.hashes.value
        if witness:
            self.caption.show_text(witness.caption, Tone.WARN)
        else:
            unmatched = hashes and hashes.contents and hashes.no_reference
            self.caption.show_text(f"No reference. {unmatched}" if unmatched else "", Tone.MUTED)
        self.caption.setToolTip(tooltip("\n".join(hashes.notes)) if hashes else "")
        self.caption.setVisible(bool(self.caption.text()))
        self.back.setVisible(witness is not None)
        has_bytes = hashes is not None and bool(hashes.contents)
        self.view.setVisible(has_bytes)
        self.absent.setVisible(not has_bytes)
        self.absent.show_text(self._why_absent(hashes))
        if hashes and has_bytes and hashes is not self._shown:
            self.view.set_contents(
                hashes.contents, hashes.right_contents, "Forced order" if witness else "Read back"
            )
        elif has_bytes and self.lab.selection.resource != self._followed:
            self.view.show_resource(self.lab.selection.resource)
        self._shown, self._followed = hashes, self.lab.selection.resource

    def _why_absent(self, hashes: Hashes | None) -> str:
        if not self.lab.path.readback:
            return "Nothing is read back. Add a resource under Readback, in the Path panel."
        if hashes is not None:
            return hashes.no_reference or "Nothing was read back."
        return self.lab.results.hashes.problem or self.lab.results.machine_problem or "Reading back…"
