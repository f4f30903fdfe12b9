"""Exported text, and the step that each of its lines belongs to."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from operator import itemgetter

from barrierlab.exporters.layout import WIDTH
from barrierlab.exporters.text import comment_text


@dataclass(frozen=True)
class Code:
    text: str
    pieces: Sequence[tuple[str, int | None]] = field(repr=False)  # of whole lines, each with its step

    @cached_property
    def steps(self) -> tuple[int | None, ...]:
        """A step's id, or None, for each line."""
        return tuple(chain.from_iterable([step] * (1 + text.count("\n")) for text, step in self.pieces))


def _wrapped(text: str, room: int) -> Iterator[str]:
    """As `textwrap.wrap`, which takes twenty times as long."""
    start = 0
    while len(text) - start > room:
        space = text.rfind(" ", start, start + room + 1)
        yield text[start:space] if space > 0 else text[start : start + room]
        start = space + 1 if space > 0 else start + room
    yield text[start:]


class Lines:
    """What is added may be several lines, without a last newline."""

    def __init__(self) -> None:
        self.pieces: list[tuple[str, int | None]] = []

    def add(self, *lines: str, step: int | None = None) -> None:
        if lines:
            self.pieces.append(("\n".join(lines), step))

    def extend(self, other: "Lines") -> None:
        self.pieces += other.pieces

    def gap(self) -> None:
        if self.pieces and self.pieces[-1][0][-1:] not in ("", "\n"):
            self.pieces.append(("", None))

    def comment(self, paragraphs: Iterable[str], indent: str = "", step: int | None = None) -> None:
        room = WIDTH - len(indent) - len("// .")
        for paragraph in paragraphs:
            for line in _wrapped(" ".join(paragraph.split()), room):
                self.pieces.append((f"{indent}// {comment_text(line)}".rstrip(), step))

    def code(self) -> Code:
        return Code("\n".join([*map(itemgetter(0), self.pieces), ""]), self.pieces)
