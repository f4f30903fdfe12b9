"""The sentences in which an import tells what it changed or could not see."""

from barrierlab.importers.naming import printable

_MOST_SUBJECTS = 6


class Notes:
    """Each sentence is kept once, with the first few things that it is about."""

    def __init__(self) -> None:
        self._subjects: dict[str, dict[str, None]] = {}

    def add(self, sentence: str, subject: str = "") -> None:
        self._subjects.setdefault(sentence, {})[subject] = None

    @property
    def lines(self) -> tuple[str, ...]:
        return tuple(_line(text, list(filter(None, about))) for text, about in self._subjects.items())


def _line(sentence: str, subjects: list[str]) -> str:
    more = f" and {len(subjects) - _MOST_SUBJECTS:,} more" if len(subjects) > _MOST_SUBJECTS else ""
    return printable(
        f"{sentence} ({', '.join(subjects[:_MOST_SUBJECTS])}{more})" if subjects else sentence, 2000
    )
