"""A form for one record of a path: a step, a declaration, or the path's own settings."""

from collections.abc import Callable, Container
from functools import partial
from itertools import pairwise
from typing import Any, Protocol

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QApplication, QGridLayout, QHBoxLayout, QToolButton, QVBoxLayout, QWidget

from barrierlab.errors import BadInput
from barrierlab.gui.panels.forms import changes
from barrierlab.gui.panels.forms.editors import Declare, Editor, Typed, editor_for
from barrierlab.gui.panels.forms.layout import Layout, Line, Offer, Unfolded, page_of
from barrierlab.gui.panels.forms.name_field import form_grid
from barrierlab.gui.panels.forms.shapes import Sort
from barrierlab.gui.panels.forms.tips import tip_for
from barrierlab.gui.widgets.common import add_button
from barrierlab.gui.widgets.labels import PlainLabel, tool_button, tooltip
from barrierlab.gui.widgets.theme import Tone, icon, small_font
from barrierlab.path.mentions import Keys, value_at
from barrierlab.path.model import Path
from barrierlab.path.wording import capitalized, keys_title

_INDENT = 12
_LINES_AT_ONCE, _BREAK_MS = 4, 2

Locator = Callable[[Path], Keys | None]


class Holder(Protocol):
    """The document, or a dialog's draft of it."""

    path: Path

    def apply(self, text: str, path: Path) -> None: ...


class Form(QWidget):
    """Widgets are kept while the lines stay the same, so an edit costs neither focus nor typed text."""

    declaration_wanted = Signal(str, object)  # a table, and a function that puts the new name in a path
    added = Signal(object)  # the keys of what is new

    def __init__(self, holder: Holder) -> None:
        super().__init__()
        self._holder, self._path = holder, holder.path
        self._subject: object = None
        self._locate: Locator = lambda path: None
        self._part: Keys = ()
        self._unfolded = Unfolded()
        self._lines: list[Line] = []
        self._kind: type | None = None  # of the record that the widgets were made for
        self._is_new = False  # the widgets still show another record
        self._refused: dict[tuple[object, Keys], tuple[str | None, str]] = {}  # typed text, and the cause
        self._focus_next: Keys | None = None
        self.in_slices = False  # a few lines in each turn of the event loop, unless it has the focus
        self._made = 0  # of the lines
        self._later = QTimer(self, singleShot=True, interval=_BREAK_MS)
        self._later.timeout.connect(self._go_on)
        self.editors: dict[Keys, Editor] = {}
        self.errors: dict[Keys, PlainLabel] = {}
        self.buttons: dict[tuple[str, Keys], QToolButton] = {}
        self._body = QWidget()
        self.more = tool_button("chevron-right", "Fields that are seldom needed", self._toggle_more, "More")
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(0, 0, 0, 0)
        self._column.setSpacing(2)
        self._column.addWidget(self._body)
        self._column.addWidget(self.more)
        self._soon = QTimer(self, singleShot=True, interval=0)
        self._soon.timeout.connect(self.refresh)

    def show_record(self, subject: object, locate: Locator, part: Keys = ()) -> None:
        """`subject` tells one record from another. `locate` finds it in a path, or gives None."""
        if (subject, part) != (self._subject, self._part):
            self.flush()
        if subject != self._subject:
            self._subject, self._unfolded, self._is_new = subject, Unfolded(self._unfolded.more), True
        self._locate, self._part = locate, part
        self.refresh()

    @property
    def draft(self) -> str | None:
        """Text in sight that the path does not hold."""
        return next((text for editor in self.editors.values() if (text := editor.typed()) is not None), None)

    def flush(self) -> None:
        """Enters what is typed but not yet confirmed."""
        for keys, editor in list(self.editors.items()):
            if (text := editor.typed()) is not None:
                self._enter(keys, text)

    def forget(self) -> None:
        """For another document, in which the same subject would be another record."""
        self._refused.clear()
        self._rebuild([])
        self._subject, self._locate = None, lambda path: None

    def refresh(self) -> None:
        path = self._path = self._holder.path
        base = self._locate(path)
        layout = None if base is None else Layout(path, base, self._unfolded, self._part)
        lines = layout.lines if layout else []
        self.more.setVisible(layout is not None and layout.has_more)
        self.more.setIcon(icon("chevron-down" if self._unfolded.more else "chevron-right"))
        kind = None if base is None else type(value_at(path, base))
        rebuilt, self._is_new = self._is_new, False
        if (lines, kind) != (self._lines, self._kind):
            rebuilt, self._kind = True, kind
            self._rebuild(lines)
        self._show_values(base or (), rebuilt)

    def _go_on(self) -> None:
        if self._holder.path is not self._path:
            self.refresh()
        if (base := self._locate(self._holder.path)) is not None:
            had = set(self.editors)
            self._add_lines(_LINES_AT_ONCE)
            self._show_values(base, True, had)

    def _show_values(self, base: Keys, rebuilt: bool, but_for: Container[Keys] = ()) -> None:
        path = self._holder.path
        for keys, editor in self.editors.items():
            if keys in but_for:
                continue
            if rebuilt and isinstance(editor, Typed):
                editor.settle()
            editor.show(path, value_at(path, (*base, *keys)))
            text, _ = self._refused.get((self._subject, keys), (None, ""))
            if isinstance(editor, Typed) and text is not None:
                if rebuilt:
                    editor.box.setText(text)
                elif editor.typed() is None:
                    del self._refused[self._subject, keys]
        for keys, label in self.errors.items():
            _, cause = self._refused.get((self._subject, keys), (None, ""))
            label.show_text(f"⚠ {cause}" if cause else "")
            label.setVisible(bool(cause))

    def _rebuild(self, lines: list[Line]) -> None:
        focused = QApplication.focusWidget()
        had_focus = focused is not None and self._body.isAncestorOf(focused)
        held = next((keys for keys, editor in self.editors.items() if editor.widget is focused), None)
        button = next((key for key, each in self.buttons.items() if each is focused), None)
        for editor in self.editors.values():
            editor.blockSignals(True)
        old, self._body = self._body, QWidget()
        self._lines, self.editors, self.errors, self.buttons = lines, {}, {}, {}
        self._grid, self._made = form_grid(self._body), 0
        self._column.replaceWidget(old, self._body)
        self._add_lines(
            _LINES_AT_ONCE if self.in_slices and not (had_focus or self._focus_next) else len(lines)
        )
        self._body.show()
        if had_focus or self._focus_next:
            self._restore_focus(self._focus_next or held, button)
        self._focus_next = None
        old.hide()
        old.deleteLater()

    def _add_lines(self, count: int) -> None:
        for line in self._lines[self._made : self._made + count]:
            self._add_line(self._grid, 2 * self._made, line)
            self._made += 1
        if self._made < len(self._lines):
            self._later.start()
        else:
            self._chain_tabs()

    def _stops(self) -> list[QWidget]:
        inside = self._body.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly)
        return [widget for widget in inside if widget.focusPolicy() & Qt.FocusPolicy.TabFocus]

    def _chain_tabs(self) -> None:
        """New widgets join the end of the window's tab order. They belong just before More."""
        before = self.more.previousInFocusChain()
        while before and before is not self.more and not before.focusPolicy() & Qt.FocusPolicy.TabFocus:
            before = before.previousInFocusChain()
        chain = [before or self, *self._stops(), self.more]
        for first, second in pairwise(chain):
            QWidget.setTabOrder(first, second)

    def _restore_focus(self, keys: Keys | None, button: tuple[str, Keys] | None) -> None:
        under = (e.widget for at, e in self.editors.items() if keys and at[: len(keys)] == keys)
        same = [self.buttons[button]] if button in self.buttons else []
        next(iter([*under, *same, *self._stops()]), self.more).setFocus()

    def _add_line(self, grid: QGridLayout, row: int, line: Line) -> None:
        if line.section is not None:
            picture = "chevron-down" if line.section else "chevron-right"
            button = tool_button(picture, "Show or hide them", partial(self._toggle, line.keys), line.title)
            self.buttons["section", line.keys] = button
            grid.addWidget(button, row, 0, 1, 2, Qt.AlignmentFlag.AlignLeft)
            return
        title = PlainLabel(line.title, Tone.MUTED if line.shape else Tone.TEXT)
        title.setContentsMargins(line.depth * _INDENT, 0, 0, 0)
        title.setMinimumWidth(title.sizeHint().width())
        grid.addWidget(title, row, 0)
        cell = QHBoxLayout()
        cell.setSpacing(0)
        grid.addLayout(cell, row, 1)
        if line.shape:
            editor = self.editors[line.keys] = editor_for(line)
            editor.entered.connect(partial(self._enter, line.keys))
            if isinstance(editor, Typed):
                editor.reverted.connect(partial(self._accept, line.keys))
            for widget in (title, editor.widget):
                widget.setToolTip(tooltip(self._tip(line.keys)))
            cell.addWidget(editor.widget, 1)
        elif line.offers:
            self.buttons["add", line.keys[:-1]] = self._add_button(line)
            cell.addWidget(self.buttons["add", line.keys[:-1]])
            cell.addStretch()
        else:
            title.setFont(small_font(bold=True))
            cell.addStretch()
        for name, keys, picture, tip, act in (
            ("range", line.folds, "tune-variant", "Part of it, its layout and its view", self._toggle),
            (
                "remove",
                line.removable,
                "close",
                f"Remove {line.title.lower()}",
                partial(self._remove, line.keys),
            ),
        ):
            if keys is not None:
                self.buttons[name, keys] = tool_button(picture, tip, partial(act, keys))
                cell.addWidget(self.buttons[name, keys])
        error = self.errors[line.keys] = PlainLabel(tone=Tone.BAD, wrap=True)
        error.hide()
        grid.addWidget(error, row + 1, 1)

    def _tip(self, keys: Keys) -> str:
        path = self._holder.path
        _, record, field = changes.owner(path, (*(self._locate(path) or ()), *keys))
        return tip_for(record, field)

    def _add_button(self, line: Line) -> QToolButton:
        offers = line.offers
        titles = ", ".join(offer.title for offer in offers)
        if len(offers) == 1:
            return tool_button(
                "plus", f"Add {titles}", partial(self._add, line.keys, offers[0]), f"Add {titles}"
            )
        short = titles if len(titles) < 32 else f"{offers[0].title}, {offers[1].title}…"
        choices = ((capitalized(offer.title), partial(self._add, line.keys, offer)) for offer in offers)
        return add_button(f"Add {short}", f"Add {titles}", choices)

    def _change(self, text: str, line: Keys, keys: Keys, change: Callable[[Path, Keys], Path]) -> bool:
        """A refusal is shown under `line`. The form is redrawn later, as the sender may not outlive that."""
        path = self._holder.path
        base = self._locate(path)
        if base is None or line not in {
            each.keys for each in Layout(path, base, self._unfolded, self._part).lines
        }:
            return False  # an edit elsewhere has removed it
        self._refused = {key: held for key, held in self._refused.items() if held[0] is not None}
        try:
            self._holder.apply(text, change(path, (*base, *keys)))
        except BadInput as error:
            typed = self.editors[line].typed() if line in self.editors else None
            self._refused[self._subject, line] = typed, str(error)
            self._soon.start()
            return False
        self._accept(line)
        return True

    def _accept(self, keys: Keys) -> None:
        self._refused.pop((self._subject, keys), None)
        if isinstance(editor := self.editors.get(keys), Typed):
            editor.settle(editor.box.text())
        self._soon.start()

    def _enter(self, keys: Keys, value: Any) -> None:
        if isinstance(value, Declare):
            locate = self._locate

            def use(path: Path, name: str) -> Path:
                base = locate(path)
                return path if base is None else changes.entered(path, (*base, *keys), name)

            self._soon.start()
            self.declaration_wanted.emit(value.table, use)
        else:
            self._change(f"Set {keys_title(keys)}", keys, keys, lambda p, at: changes.entered(p, at, value))

    def _add(self, line: Keys, offer: Offer) -> None:
        self.flush()
        if self._change(f"Add {offer.title}", line, offer.keys, changes.added):
            path = self._holder.path
            held = value_at(path, (*(self._locate(path) or ()), *offer.keys))
            self._focus_next = (*offer.keys, len(held) - 1) if offer.shape.sort == Sort.LIST else offer.keys
            self._unfolded.opened |= (
                {offer.keys, page_of(self._focus_next)} if offer.shape.sort == Sort.LIST else set()
            )
            self.added.emit(self._focus_next)

    def _remove(self, line: Keys, keys: Keys) -> None:
        self.flush()
        if self._change(f"Remove {keys_title(keys)}", line, keys, changes.removed):
            # What stood behind it has moved up, so only whole lists and its page stay open.
            page = page_of(keys) if isinstance(keys[-1], int) else None
            self._unfolded = Unfolded(
                self._unfolded.more, {at for at in self._unfolded.opened if len(at) == 1 or at == page}
            )

    def _toggle_more(self) -> None:
        self.flush()
        self._unfolded = Unfolded(not self._unfolded.more, self._unfolded.opened)
        self._soon.start()

    def _toggle(self, keys: Keys) -> None:
        self.flush()
        self._unfolded = Unfolded(self._unfolded.more, self._unfolded.opened ^ {keys})
        self._soon.start()
