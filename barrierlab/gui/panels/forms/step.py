"""The form of the selected step. Its masks and layout transitions are edited in the grids."""

from functools import partial

from PySide6.QtWidgets import QVBoxLayout, QWidget

from barrierlab.gui.panels.forms.declare import ask_declaration
from barrierlab.gui.panels.forms.form import Form
from barrierlab.gui.state.lab import Lab
from barrierlab.path.edits import locate
from barrierlab.path.mentions import Keys
from barrierlab.path.model import Path


def document_form(lab: Lab) -> Form:
    """A form that edits the open path."""
    form = Form(lab.document)
    form.declaration_wanted.connect(partial(ask_declaration, lab))
    lab.document.replaced.connect(form.forget)
    lab.drafters.append(form)
    return form


class StepForm(QWidget):
    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self._lab = lab
        self.form = document_form(lab)
        self.form.added.connect(self._select)
        column = QVBoxLayout(self)
        column.setContentsMargins(6, 4, 6, 4)
        column.addWidget(self.form)

    def show_step(self, id: int | None, part: Keys | None = None) -> None:
        """Call it after each edit too. `part` is the barrier entry that the grids show."""
        step, chosen = self._lab.document.step(id), self._lab.selection.keys[:2]
        if chosen in [("dependencies", n) for n in range(len(getattr(step, "dependencies", ())))]:
            part = chosen
        self.form.in_slices = self._lab.jobs.large_path
        self.form.show_record(id, partial(self._keys_of, id), part or ())

    def _keys_of(self, id: int | None, path: Path) -> Keys | None:
        if id is None:
            return None
        if path is self._lab.path:
            return self._lab.document.locate(id)
        return locate(path, id) if path.step(id) else None

    def _select(self, keys: Keys) -> None:
        """The grids go to a new part that has masks."""
        if keys[0] in ("dependencies", "wait", "signal", "accesses"):
            self._lab.selection.select_steps(self._lab.selection.steps, keys)
