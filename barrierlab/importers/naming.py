"""Other programs' names, made fit for a path."""

import re
from collections.abc import Container

from barrierlab.path import limits
from barrierlab.path.model import SWAPCHAIN

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]+")


def printable(text: str, length: int = limits.NAME_LENGTH - 20) -> str:
    return _UNPRINTABLE.sub(" ", text[:length]).strip()


def unescaped(text: str) -> str:
    """Without the backslashes that Markdown editors put before punctuation."""
    return re.sub(r"\\([_*|\[\]()<>#-])", r"\1", text)


def unused(name: str, *taken: Container[str]) -> str:
    """`name`, or else the first of `name_2`, `name_3` and so on that is free."""
    found, number = name, 1
    while found == SWAPCHAIN or any(found in names for names in taken):
        number += 1
        found = f"{name}_{number}"
    return found
