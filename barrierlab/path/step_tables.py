"""Parses a path file's TOML one step at a time.

So a step that is repeated word for word is parsed once, and a long read reports progress and lets other
threads run. The steps go to `rtoml`, which is three times as fast as `tomli`, but would take three times the
memory for a whole file. `tomli` reads the rest, and any text that is laid out otherwise or has an error.
"""

import re
from contextlib import suppress
from typing import Any

import rtoml
import tomli

from barrierlab.progress import tracked

_FIRST_STEP = re.compile(
    r"\nsteps *= *\[[ \t\r]*+(?:#.*+)?(?>(?:\n[ \t\r]*+(?:#.*+)?(?=\n))*)(\n[ \t]*\{)|\n\[\[steps\]\]"
)
_STAND_IN = {"": 0}  # shows that the cuts lie between steps, and not in a string or in another array
_LONGEST_PIECE = 1 << 20
_BROKEN_LINE = re.compile(r"[=.][ \t\r]*[#\n]|\n[ \t\r]*[=.]")  # not TOML, but `rtoml` takes it


def loads(text: str) -> dict[str, Any]:
    """As `tomli.loads`, but steps that are spelled alike are one object."""
    if first := _FIRST_STEP.search(text):
        with suppress(ValueError):
            return _by_steps(text, first)
    return tomli.loads(text)


def _by_steps(text: str, first: re.Match[str]) -> dict[str, Any]:
    """Raises `ValueError` unless each piece is whole steps and nothing else."""
    if start := first[1]:  # a further item fits only behind a comma
        opening, closing, stand_in, end = "steps=[{", "\n0]", '\n{""=0},', -1
    else:
        start = opening = first[0]
        closing, stand_in, end = "\n", f'{start}\n""=0', None
    *pieces, last = text[first.end() :].split(start)
    table = tomli.loads(text[: first.end() - len(start)] + stand_in + start + last)
    steps = table.get("steps")
    if not isinstance(steps, list) or steps[:1] != [_STAND_IN]:
        raise ValueError
    known: dict[str, list[Any]] = {}
    found: list[Any] = []
    for piece in tracked(pieces, "Reading the file"):
        if (own := known.get(piece)) is None:
            is_odd = len(piece) > _LONGEST_PIECE or ("\n" in piece and _BROKEN_LINE.search(piece))
            if len(parsed := (tomli if is_odd else rtoml).loads(opening + piece + closing)) > 1:
                raise ValueError
            own = known[piece] = parsed["steps"][:end]
        found += own
    steps[:1] = found
    return table
