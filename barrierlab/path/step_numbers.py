"""Finds the steps that prose names by number, as in "step 4" or "steps 5, 8 and 9"."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from barrierlab.path.model import Path

_NUMBER = r"\d{1,9}\b(?![.,]\d)"
_LIST = rf"{_NUMBER}(?:(?:,\s+|,?\s+(?:and|or|to)\s+|–){_NUMBER})*"
_PHRASE = re.compile(rf"\b(setup\s+)?(?:step\s+{_NUMBER}|steps\s+{_LIST})", re.IGNORECASE)


class NamedStep(NamedTuple):
    start: int
    end: int
    id: int


def named_steps(text: str, path: Path) -> Iterator[NamedStep]:
    """The first of a list spans the word "steps" too. A number that the path lacks is left out."""
    for phrase in _PHRASE.finditer(text):
        steps = path.setup if phrase[1] else path.steps
        for nth, number in enumerate(re.finditer(r"\d+", phrase[0])):
            if 1 <= int(number[0]) <= len(steps):
                start = phrase.start() + (number.start() if nth else 0)
                yield NamedStep(start, phrase.start() + number.end(), steps[int(number[0]) - 1].id)
