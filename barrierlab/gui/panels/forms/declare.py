"""Declares a buffer, image, semaphore or queue on the spot, from wherever one is named."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QLayout, QVBoxLayout

from barrierlab.errors import BadInput
from barrierlab.gui.panels.forms import changes
from barrierlab.gui.panels.forms.form import Form
from barrierlab.gui.panels.forms.name_field import NameField
from barrierlab.gui.state.lab import Lab
from barrierlab.path.edits import Table
from barrierlab.path.model import Path
from barrierlab.path.starters import NEW, taken_names, unused

Use = Callable[[Path, str], Path]
_DRAFT = "draft"


class _Draft:
    """A path that holds the new declaration alone."""

    def __init__(self, table: Table) -> None:
        self.path = Path().but(**{table: {_DRAFT: NEW[table]}})

    def apply(self, text: str, path: Path) -> None:
        self.path = path


class DeclareDialog(QDialog):
    def __init__(self, lab: Lab, table: Table, use: Use) -> None:
        super().__init__(lab.window)
        self._lab, self._table, self._use = lab, table, use
        self._draft = _Draft(table)
        self.setWindowTitle(f"New {table[:-1]}")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.name = NameField()
        self.name.show_name(unused(table[:-1], taken_names(lab.path, table)))
        self.name.setMinimumWidth(340)
        self.form = Form(self._draft)
        buttons = QDialogButtonBox(
            QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel
        )
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        column = QVBoxLayout(self)
        column.setSpacing(3)
        column.setSizeConstraint(QLayout.SizeConstraint.SetFixedSize)
        for widget in (self.name, self.form, buttons):
            column.addWidget(widget)
        self.form.show_record(_DRAFT, lambda path: (table, _DRAFT))
        self.name.box.selectAll()
        self.name.box.setFocus()

    def accept(self) -> None:
        self.form.flush()
        if self.form.draft is not None:
            return
        name, declaration = self.name.box.text().strip(), getattr(self._draft.path, self._table)[_DRAFT]
        try:
            path = changes.declared(self._lab.path, self._table, name, declaration)
            self._lab.document.apply(f"Declare {name}", self._use(path, name))
        except BadInput as error:
            self.name.refuse(str(error))
        else:
            super().accept()


def ask_declaration(lab: Lab, table: Table, use: Use) -> None:
    """Returns at once. `use` puts the new name in the path; that and the declaration are one edit."""
    DeclareDialog(lab, table, use).open()
