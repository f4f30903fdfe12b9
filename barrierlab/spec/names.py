"""Reading and writing the names of masks, layouts and formats."""

import difflib
import re
from collections.abc import Iterable
from enum import IntFlag, StrEnum
from functools import cache
from typing import TypeVar

from barrierlab.spec.tables import Access, Format, Layout, Stage

F = TypeVar("F", bound=IntFlag)
E = TypeVar("E", bound=StrEnum)

_PREFIX = re.compile(
    r"^(?:VK_)?(?:(?:PIPELINE_STAGE|ACCESS)(?:_2)?|IMAGE_LAYOUT|FORMAT|(?:IMAGE|BUFFER)_USAGE(?:_2)?"
    r"|IMAGE_ASPECT|ATTACHMENT_(?:LOAD|STORE)_OP)_"
)
_SUFFIX = re.compile(r"(?:_BIT)?(?:_KHR)?$")
_ALIASES: dict[type, dict[str, str]] = {
    Stage: {"TRANSFER": "ALL_TRANSFER", "0": "NONE"},
    Access: {"0": "NONE"},
    Layout: {"PRESENT_SRC": "PRESENT_SRC_KHR"},
}
_C_PREFIX = {Stage: "VK_PIPELINE_STAGE", Access: "VK_ACCESS", Layout: "VK_IMAGE_LAYOUT", Format: "VK_FORMAT"}


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, with a leading space; empty if none is near."""
    by_fold = {choice.casefold(): choice for choice in choices}
    near = difflib.get_close_matches(word[:100].casefold(), by_fold, n=1)
    return f" Did you mean {by_fold[near[0]]}?" if near else ""


def _member(kind: type[IntFlag] | type[StrEnum], word: str) -> str:
    name = re.sub(r"[\s-]+", "_", word.strip().upper())
    name = _SUFFIX.sub("", _PREFIX.sub("", name), count=1)
    name = _ALIASES.get(kind, {}).get(name, name)
    if name not in kind.__members__:
        noun = re.sub(r"(?<=.)(?=[A-Z])", " ", kind.__name__).lower()
        raise ValueError(f"unknown {noun} {word.strip()[:100]!r}.{suggestion(name, kind.__members__)}")
    return name


def parse_name(kind: type[E], text: str) -> E:
    """Accepts short and full Vulkan names in any letter case. Raises ValueError with a suggestion."""
    return kind[_member(kind, text)]


def parse_mask(kind: type[F], text: str) -> F:
    """As `parse_name`, for names joined by `|` or commas."""
    mask = kind(0)
    for word in re.split(r"[|,]", text):
        if word.strip():
            mask |= kind[_member(kind, word)]
    return mask


@cache
def members(kind: type[F]) -> tuple[F, ...]:
    """Every bit of a mask type, in the lab's display order."""
    return tuple(member for member in kind.__members__.values() if member)


def bits(mask: F) -> tuple[F, ...]:
    return tuple(bit for bit in members(type(mask)) if int(bit) & int(mask))


def mask_text(mask: IntFlag, separator: str = "|") -> str:
    return separator.join(str(bit.name) for bit in bits(mask)) or "NONE"


def c_names(value: Stage | Access | Layout | Format, legacy: bool = False) -> tuple[str, ...]:
    """The Vulkan constants that make up a value. An empty legacy mask has none."""
    prefix = _C_PREFIX[type(value)]
    if isinstance(value, StrEnum):
        return (f"{prefix}_{value}",)
    names = [str(bit.name) for bit in bits(value)]
    if legacy:
        return tuple(f"{prefix}_{name.replace('ALL_TRANSFER', 'TRANSFER')}_BIT" for name in names)
    return tuple(f"{prefix}_2_{name}_BIT" for name in names) or (f"{prefix}_2_NONE",)
