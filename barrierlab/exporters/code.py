"""Exported text, and the step that each of its lines belongs to."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass

from barrierlab.exporters.layout import WIDTH
from barrierlab.exporters.text import comment_text


@dataclass(frozen=True)
class Code:
    text: str
    steps: tuple[int | None, ...]  # a step's id, or None, for each line


class Lines:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._steps: list[int | None] = []

    def add(self, *lines: str, step: int | None = None) -> None:
        self._lines += lines
        self._steps += [step] * len(lines)

    def extend(self, other: "Lines") -> None:
        self._lines += other._lines
        self._steps += other._steps

    def gap(self) -> None:
        if self._lines and self._lines[-1]:
            self.add("")

    def comment(self, paragraphs: Iterable[str], indent: str = "", step: int | None = None) -> None:
        room = WIDTH - len(indent) - len("// .")
        for paragraph in paragraphs:
            plain = " ".join(paragraph.split())
            fitted = [plain] if len(plain) <= room else textwrap.wrap(plain, room, break_on_hyphens=False)
            self.add(*(f"{indent}// {comment_text(line)}".rstrip() for line in fitted), step=step)

    def code(self) -> Code:
        return Code("".join(f"{line}\n" for line in self._lines), tuple(self._steps))
