"""Reading and writing the names of masks, layouts and formats."""

import re
from ast import literal_eval
from collections.abc import Iterable
from enum import Enum, IntFlag, StrEnum
from functools import cache, lru_cache
from typing import Any, TypeVar

from barrierlab.spec.tables import ALIASES, EXTENSIONS, Access, Format, Layout, Stage

F = TypeVar("F", bound=IntFlag)
E = TypeVar("E", bound=StrEnum)
M = TypeVar("M", bound=Enum)

_PREFIX = re.compile(
    r"^(?:VK_)?(?:(?:PIPELINE_STAGE|ACCESS)(?:_2)?|IMAGE_LAYOUT|FORMAT|(?:IMAGE|BUFFER)_USAGE(?:_2)?"
    r"|IMAGE_ASPECT|ATTACHMENT_(?:LOAD|STORE)_OP)_"
)
_SUFFIX = re.compile(r"(?:_BIT)?(_(?:KHR|EXT|NVX?|HUAWEI|ARM|QCOM|IMG))?$")
_C_PREFIX = {Stage: "VK_PIPELINE_STAGE", Access: "VK_ACCESS", Layout: "VK_IMAGE_LAYOUT", Format: "VK_FORMAT"}


def table_row(table: str, name: str) -> Any:
    """The value on the line of a generated text table that begins with `name`."""
    start = table.index(f"\n{name} ") + len(name) + 2
    return literal_eval(table[start : table.index("\n", start)])


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, with a leading space; empty if none is near."""
    import difflib  # only a mistake needs it

    by_fold = {choice.casefold(): choice for choice in choices}
    near = difflib.get_close_matches(word[:100].casefold(), by_fold, n=1)
    return f" Did you mean {by_fold[near[0]]}?" if near else ""


def without_vendor(name: str) -> str:
    return _SUFFIX.sub("", name.upper(), count=1)


@cache
def _by_stem(kind: type[Enum]) -> dict[str, str]:
    spellings = {name: name for name in kind.__members__} | ALIASES.get(kind, {})
    return {without_vendor(spelling): name for spelling, name in spellings.items()}


def _member(kind: type[IntFlag] | type[StrEnum], word: str) -> str:
    if word in kind.__members__:
        return word
    name = without_vendor(_PREFIX.sub("", re.sub(r"[\s-]+", "_", word.strip().upper())))
    if name == "0" and kind in (Stage, Access):
        return "NONE"
    if name not in _by_stem(kind):
        noun = re.sub(r"(?<=.)(?=[A-Z])", " ", kind.__name__).lower()
        raise ValueError(f"unknown {noun} {word.strip()[:100]!r}.{suggestion(name, kind.__members__)}")
    return _by_stem(kind)[name]


def parse_name(kind: type[E], text: str) -> E:
    """Accepts short and full names, in any case and with any vendor. Raises ValueError with a suggestion."""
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


@cache
def core(kind: type[M]) -> tuple[M, ...]:
    """The stages, accesses or layouts of Vulkan 1.3 and the swapchain: those that a run can use."""
    return tuple(
        member for name, member in kind.__members__.items() if member.value and name not in EXTENSIONS
    )


@lru_cache(maxsize=4096, typed=True)
def _bits(mask: IntFlag) -> tuple[Any, ...]:
    return tuple(bit for bit in members(type(mask)) if bit._value_ & mask._value_)


def bits(mask: F) -> tuple[F, ...]:
    return _bits(mask)


def mask_text(mask: IntFlag, separator: str = "|") -> str:
    return separator.join(str(bit.name) for bit in bits(mask)) or "NONE"


def c_names(value: Stage | Access | Layout | Format, legacy: bool = False) -> tuple[str, ...]:
    """The Vulkan constants that make up a value. An empty legacy mask has none."""
    prefix = _C_PREFIX[type(value)]
    if isinstance(value, StrEnum):
        return (f"{prefix}_{value}",)
    names = [_SUFFIX.sub(r"_BIT\1", str(bit.name), count=1) for bit in bits(value)]
    if legacy:
        return tuple(f"{prefix}_{name.replace('ALL_TRANSFER', 'TRANSFER')}" for name in names)
    return tuple(f"{prefix}_2_{name}" for name in names) or (f"{prefix}_2_NONE",)
