"""The line of a form that names a declaration or a shader."""

from PySide6.QtWidgets import QGridLayout, QLineEdit, QWidget

from barrierlab.gui.widgets.labels import PlainLabel
from barrierlab.gui.widgets.theme import Tone

TITLE_WIDTH = 104


def form_grid(parent: QWidget) -> QGridLayout:
    """Titles and editors, which line up from one form to the next."""
    grid = QGridLayout(parent)
    grid.setContentsMargins(0, 0, 0, 0)
    grid.setHorizontalSpacing(6)
    grid.setVerticalSpacing(3)
    grid.setColumnMinimumWidth(0, TITLE_WIDTH)
    grid.setColumnStretch(1, 1)
    return grid


class NameField(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.name: str | None = None
        self.box = QLineEdit()
        self.box.setAccessibleName("Name")
        self.error = PlainLabel(tone=Tone.BAD, wrap=True)
        grid = form_grid(self)
        grid.addWidget(PlainLabel("Name", Tone.MUTED), 0, 0)
        grid.addWidget(self.box, 0, 1)
        grid.addWidget(self.error, 1, 1)
        self.refuse("")
        self.box.textEdited.connect(lambda: self.refuse(""))

    def show_name(self, name: str | None) -> None:
        """What is typed stays, for as long as it is meant for the same name."""
        if name != self.name:
            self.name = name
            self.box.setText(name or "")
            self.refuse("")

    @property
    def typed(self) -> str | None:
        """A name that the path does not hold yet."""
        return self.box.text() if self.name not in (None, self.box.text()) else None

    def forget_refusal(self) -> None:
        """After an edit, a refusal such as "still used by step 3" may be untrue."""
        if self.typed is None:
            self.refuse("")

    def refuse(self, cause: str) -> None:
        self.error.show_text(f"⚠ {cause}" if cause else "")
        self.error.setVisible(bool(cause))
