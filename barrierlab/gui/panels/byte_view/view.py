"""Sets any readback against its right bytes: as words, and images also as pictures."""

from collections.abc import Sequence
from itertools import zip_longest

from PySide6.QtWidgets import QCheckBox, QStackedWidget, QWidget

from barrierlab.gui.panels.byte_view.hex_view import HexView
from barrierlab.gui.panels.byte_view.pairs import WORD, ReadbackPair
from barrierlab.gui.panels.byte_view.picture_view import PictureComparison
from barrierlab.gui.state.actions import add_key
from barrierlab.gui.widgets.common import Combo, lay_out_with_bar
from barrierlab.gui.widgets.labels import PlainLabel, tool_button
from barrierlab.gui.widgets.theme import Tone
from barrierlab.runtime.worker.messages import Contents


class ByteView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.pairs: list[ReadbackPair] = []
        self._titles = ("", "")
        self.entry = Combo("Resource")
        self.entry.setMaximumWidth(320)
        self.entry.activated.connect(self._show_entry)
        self.slice = Combo("Mip and layer")
        self.slice.activated.connect(self._show_page)
        self.as_picture = QCheckBox("Picture")
        self.as_picture.setChecked(True)
        self.as_picture.clicked.connect(self._show_page)
        self.first = tool_button(
            "page-first", "Go to the first difference", self.go_to_first, "First difference"
        )
        self.previous = tool_button("chevron-up", "Previous difference (Shift+F3)", lambda: self._step(True))
        self.next = tool_button("chevron-down", "Next difference (F3)", lambda: self._step(False))
        for keys, button in (("Shift+F3", self.previous), ("F3", self.next)):
            add_key(self, keys, button.click, button.accessibleName())
        self.where = PlainLabel(tone=Tone.MUTED)
        self.words, self.pictures = HexView(), PictureComparison()
        self.words.moved.connect(self._show_cursor)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.words)
        self._pages.addWidget(self.pictures)
        bar = (self.entry, self.as_picture, self.slice, self.first, self.previous, self.next, self.where)
        lay_out_with_bar(self, bar, self._pages)

    @property
    def pair(self) -> ReadbackPair:
        return self.pairs[self.entry.currentIndex()]

    def set_contents(
        self, got: Sequence[Contents], right: Sequence[Contents], got_title: str = "Read back"
    ) -> None:
        """`right` is empty where there is no reference. An entry that differs is shown first."""
        before = self.pair.got.part if self.pairs else None
        self.pairs = [ReadbackPair(mine, theirs) for mine, theirs in zip_longest(got, right)]
        self._titles = (got_title, "Right bytes")
        self.entry.clear()
        self.entry.addItems([f"{pair.got.part.name}  {pair.summary}" for pair in self.pairs])
        best = max(self.pairs, key=lambda pair: (pair.count > 0, pair.got.part == before))
        self.entry.setCurrentIndex(self.pairs.index(best))
        self._show_entry(same=best.got.part == before)

    def show_resource(self, name: str | None) -> None:
        names = [pair.got.part.name for pair in self.pairs]
        if name in names and name != self.pair.got.part.name:
            self.entry.setCurrentIndex(names.index(name))
            self._show_entry()

    def go_to_first(self) -> None:
        self._go_to(self.pair.difference(-1))

    def _step(self, backwards: bool) -> None:
        self._go_to(self.pair.difference(self.words.word, backwards))

    def _go_to(self, word: int | None) -> None:
        if word is not None:
            self.as_picture.setChecked(False)
            self.words.go_to(word)
            self._show_page()
            self.words.setFocus()

    def _show_entry(self, *_: object, same: bool = False) -> None:
        pair, chosen = self.pair, self.slice.currentIndex()
        first = pair.difference(-1)
        self.words.show_pair(pair, self._titles)
        if not same or not pair.differs[self.words.word]:
            self.words.go_to(first if first is not None else self.words.word * same)
        self.slice.clear()
        self.slice.addItems([at.title for at in pair.slices])
        holding = (n for n, at in enumerate(pair.slices) if first is not None and first * WORD < at.end)
        self.slice.setCurrentIndex(chosen if same else next(holding, 0))
        self.as_picture.setVisible(bool(pair.slices))
        for button in (self.first, self.previous, self.next):
            button.setEnabled(pair.count > 0)
        self._show_page()

    def _show_page(self) -> None:
        pair = self.pair
        pictured = bool(pair.slices) and self.as_picture.isChecked()
        if pictured:
            self.pictures.show_slice(pair, pair.slices[self.slice.currentIndex()], self._titles)
        self.slice.setVisible(pictured and len(pair.slices) > 1)
        self._pages.setCurrentIndex(pictured)
        self._show_cursor()

    def _show_cursor(self) -> None:
        pair, byte = self.words.pair, self.words.word * WORD
        if pair is None or self._pages.currentIndex():
            self.where.show_text("")
            return
        words = [f"Byte {pair.base + byte:,}"]
        if at := next((at for at in pair.slices if at.start <= byte < at.end), None):
            words += filter(None, [at.title, f"texel {at.texel_at(byte)}"])
        self.where.show_text(", ".join(words))
