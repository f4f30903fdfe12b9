"""Chooses the rows of a checkbox grid and their order, so that none moves while it is pointed at. No Qt."""

from collections.abc import Iterable, Sequence
from enum import Enum
from typing import Any

from barrierlab.spec.names import core

MORE = None  # in place of a row: the line that unfolds the others, beneath itself
_MOST_FOUND = 6


class MaskRows:
    """A row that was kept stays, so that a click can be taken back."""

    def __init__(self, kind: type[Enum], kept: Iterable[Any] = (), offered: Sequence[Any] = ()) -> None:
        self._order: tuple[Any, ...] = tuple(member for member in kind.__members__.values() if member.value)
        self.all = tuple(dict.fromkeys((*core(kind), *self._order)))  # the extensions' come last
        self.offered: Sequence[Any] = offered or core(kind)
        self._kept = set(kept)
        self._holds_order = self._holds_height = False
        self.unfolded = False
        self.letters = ""
        self.found: list[Any] = []
        self.lines: tuple[Any, ...] = ()
        self._place()

    @property
    def waiting(self) -> int:
        """How many rows would show if the grid could grow."""
        return len(self._kept.difference(self.lines))

    def keep(self, rows: Iterable[Any]) -> None:
        self._kept.update(rows)
        self._place()

    def hold(self, order: bool, height: bool) -> None:
        self._holds_order, self._holds_height = order, height
        self._place()

    def set_unfolded(self, unfolded: bool) -> None:
        self.unfolded, self.found = unfolded, []
        self._place(asked=True)

    def search(self, letters: str) -> list[Any]:
        """Shows the rows whose names hold the letters, and returns them, best first."""
        text = letters.upper()
        found = [row for row in self.all if text and text in row.name]
        found.sort(
            key=lambda r: (r.name != text, not r.name.startswith(text), f"_{text}" not in f"_{r.name}")
        )
        changed = found[:_MOST_FOUND] != self.found
        self.letters, self.found = letters, found[:_MOST_FOUND]
        self._place(asked=changed)
        return self.found

    def _place(self, asked: bool = False) -> None:
        """Lines go, and a held grid grows, only where the user `asked` for other rows."""
        if self._holds_height and not asked:
            return
        kept = [row for row in self._order if row in self._kept]
        wanted = dict.fromkeys((*kept, MORE, *(self.offered if self.unfolded else ()), *self.found))
        held = self._holds_order or self._holds_height or self.unfolded
        staying = [line for line in self.lines if line in wanted or not asked] if held else []
        self.lines = tuple(dict.fromkeys((*staying, *wanted)))
