"""Numbers and masks, values that a paste leaves open, and arithmetic on both."""

import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from barrierlab.spec.names import mask_text, parse_mask, parse_name, suggestion, without_vendor
from barrierlab.spec.tables import LAYOUT_NUMBERS, Access, Layout, Stage

ALL = -1  # every bit set, in a field of any width
AGAIN = "@again"  # marks the result of an unknown call that was made before, and may give the same
ACCOUNTED = ("stage", "access", "layout")
ASPECTS = {"NONE": 0, "COLOR": 1, "DEPTH": 2, "STENCIL": 4, "PLANE_0": 1, "PLANE_1": 1, "PLANE_2": 1}
FLAGS = {"BY_REGION": 1, "VIEW_LOCAL": 2, "DEVICE_GROUP": 4, "FEEDBACK_LOOP": 8}
FLAGS |= {"QUEUE_FAMILY_OWNERSHIP_TRANSFER_USE_ALL_STAGES": 32, "ASYMMETRIC_EVENT": 64}

_KINDS = {"PIPELINESTAGE": "stage", "ACCESS": "access", "IMAGELAYOUT": "layout"}
_KINDS |= {"IMAGEASPECT": "aspect", "DEPENDENCY": "dependency flag"}
CONSTANT = re.compile(
    r"\bVK_(PIPELINE_STAGE|ACCESS|IMAGE_LAYOUT|IMAGE_ASPECT|DEPENDENCY)_(?:2_)?(\w+)"
    r"|\b(?:vk::)?(PipelineStage|Access|ImageLayout|ImageAspect|Dependency)(?:Flag(?:Bit)?s|(?<=Layout))"
    r"2?(?:KHR)?::(e?[A-Z]\w*)"
)
_NUMBER = re.compile(
    r"(-?)(0[xX][\da-fA-F]{1,16}|0[bB][01]{1,64}|0|[1-9]\d{0,19})([uUlL]*|[ui](?:8|16|32|64|size))"
)
_WORDS = {"TRUE": 1, "FALSE": 0, "NULL": 0, "NULLPTR": 0, "NULLHANDLE": 0, "FLAGSNONE": 0}
# The constants with every bit set, and how many bits they have.
_FULL = dict.fromkeys(("REMAININGMIPLEVELS", "REMAININGARRAYLAYERS", "UINT32MAX", "U32::MAX"), 32)
_FULL |= {"QUEUEFAMILYIGNORED": 32, "SUBPASSEXTERNAL": 32, "WHOLESIZE": 64, "UINT64MAX": 64, "U64::MAX": 64}
_INTEGER = re.compile(
    r"(?:static |\w+::)*(?:(?P<signed>i(?:nt)?)|u(?:int)?|unsigned(?: int)?)(?P<bits>8|16|32|64)?(?:_t)?"
    r"|(?:static |\w+::)*(?:(?P<wide>size_t|usize|(?:Vk)?DeviceSize)|Vk(?:Access|PipelineStage)Flags)",
    re.IGNORECASE,
)
_LAYOUTS = {number: layout for layout, number in LAYOUT_NUMBERS.items()}


class Problem(Exception):
    """Why a paste is refused."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


class Mention(NamedTuple):
    """A stage, access or layout, and a line that names it."""

    line: int
    kind: str
    number: int


@dataclass(frozen=True, slots=True)
class Known:
    number: int
    kind: str = ""
    mentions: frozenset[Mention] = frozenset()  # the names that went into it
    bits: int = field(default=0, compare=False)  # if it is unsigned, the width at which it wraps around

    @property
    def text(self) -> str:
        if not self.kind and self.bits and self.number + 1 == 1 << self.bits:
            return "~0"
        if self.kind == "layout" or self.number < 0:
            return str(_LAYOUTS.get(self.number, self.number))
        mask = {"stage": Stage, "access": Access}.get(self.kind)
        return mask_text(mask(self.number)) if mask else str(self.number)


@dataclass(frozen=True, slots=True)
class Open:
    """A value from outside the paste. An `@` and a place in its `text` tell it from its namesakes."""

    text: str
    problem: Problem | None = field(default=None, compare=False)  # why it cannot be a mask or a layout

    @property
    def is_constant(self) -> bool:
        return bool(re.fullmatch(r"(\w+::)+\w+|[A-Z][A-Z\d]*_[A-Z\d_]+|None", self.text))

    def extended(self, suffix: str) -> "Open":
        name, at, place = re.split(r"(@(?=[\w.]+$)|$)", self.text, maxsplit=1)
        return Open((name + suffix)[-200:] + at + place)


def plain(value: "Scalar") -> str:
    """As the paste spells it."""
    return re.sub(r"@\w+(\.\d+)?", "", value.text)


@dataclass(frozen=True, slots=True)
class Formula:
    """An operator on values of which some are open."""

    operator: str
    operands: "tuple[Scalar, ...]"
    size: int

    @property
    def text(self) -> str:
        texts = [f"({each.text})" if isinstance(each, Formula) else each.text for each in self.operands]
        return f" {self.operator} ".join(texts) if len(texts) > 1 else self.operator + texts[0]


Scalar = Known | Open | Formula
ZERO = Known(0)

_OPERATORS: dict[str, Callable[..., int]] = {
    "|": operator.or_,
    "&": operator.and_,
    "^": operator.xor,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: int(Fraction(a, b)),
    "%": lambda a, b: a - b * int(Fraction(a, b)),
    "min": min,
    "max": max,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
    "!": operator.not_,
    "~": operator.invert,
    "<<": lambda a, b: a << min(b, 64),
    ">>": operator.rshift,
    "&&": lambda a, b: bool(a and b),
    "||": lambda a, b: bool(a or b),
}
_BITWISE = ("|", "&", "^", "~")
_TESTS = ("==", "!=", "<", ">", "<=", ">=", "!", "&&", "||")


def is_integer(type: str) -> bool:
    return bool(_INTEGER.fullmatch(type))


def _wrapped(value: Known, bits: int) -> Known:
    return replace(value, number=value.number % (1 << bits), bits=bits) if bits else value


def cast(value: Known, type: str) -> Known:
    """To an integer type. Any other type leaves it as it is."""
    if not (match := _INTEGER.fullmatch(type)):
        return Known(int(bool(value.number))) if type == "bool" else value
    bits = 64 if match["wide"] else int(match["bits"] or 32)
    half = 1 << bits - 1
    if match["signed"]:
        return replace(value, number=(value.number + half) % (2 * half) - half, bits=0)
    return _wrapped(value, bits)


def apply(sign: str, *operands: Scalar) -> Scalar:
    known = [each for each in operands if isinstance(each, Known)]
    if sign == "not":  # Rust's `!`, which inverts a mask's bits
        sign = "~" if any(each.kind or each.bits for each in known) else "!"
    if len(operands) == 1 and sign in ("+", "-"):
        return apply(sign, ZERO, *operands)
    if sign == "-" and known[1:] and known[1].kind in ("stage", "access", "aspect"):  # Rust's, on masks
        return apply("&", known[0], apply("~", known[1]))
    if len(known) == len(operands):
        bits = known[0].bits if sign in ("<<", ">>") else max(each.bits for each in known)
        bits *= bits >= 32  # narrower types are promoted to int
        if sign not in _BITWISE:
            known = [_wrapped(each, bits) for each in known]
        elif any(each.number >> 32 > 0 for each in known):
            bits = 64
        try:
            number = int(_OPERATORS[sign](*(each.number for each in known)))
        except (ArithmeticError, ValueError, TypeError, KeyError):
            return Open(Formula(sign, operands, 0).text)
        if sign in (*_BITWISE, "+"):
            mentions = frozenset().union(*(each.mentions for each in known))
            return _wrapped(Known(number, max(each.kind for each in known), mentions), bits)
        return _wrapped(Known(number), 0 if sign in _TESTS else bits or 64 * (abs(number) >> 64 > 0))
    for each in known if sign in ("&&", "||") else ():
        is_decisive = bool(each.number) == (sign == "||")
        return Known(int(sign == "||")) if is_decisive else next(o for o in operands if o is not each)
    if sign in ("==", "!=") and len(operands) == 2:
        a, b = operands = tuple(sorted(operands, key=lambda each: (isinstance(each, Known), each.text)))
        are_constants = all(isinstance(each, Open) and each.is_constant for each in operands)
        if a == b or are_constants or (known and Open("None") in operands):
            return Known(int((a == b) == (sign == "==")))
    size = 1 + sum(each.size for each in operands if isinstance(each, Formula))
    formula = Formula(sign, operands, size)
    return formula if size < 100 else Open(formula.text[:200] + "…")


def opens(value: Scalar) -> Iterator[Open]:
    if isinstance(value, Open):
        yield value
    for operand in value.operands if isinstance(value, Formula) else ():
        yield from opens(operand)


def number_of(kind: str, name: str) -> int:
    """Of a name without its prefix. Raises ValueError."""
    if kind == "layout":
        return LAYOUT_NUMBERS[parse_name(Layout, name)]
    if kind in ACCOUNTED:
        return int(parse_mask(Stage, name) if kind == "stage" else parse_mask(Access, name))
    table = ASPECTS if kind == "aspect" else FLAGS
    if (short := without_vendor(name.removeprefix("VK_IMAGE_ASPECT_"))) not in table:
        raise ValueError(f"unknown {kind} {name[:100]!r}.{suggestion(short, table)}")
    return table[short]


@lru_cache(maxsize=4096)
def literal(word: str, line: int) -> Known | Open | None:
    """A number, or a Vulkan constant in any of the languages. A misspelt one is open, with a problem."""
    if match := _NUMBER.fullmatch(
        word.replace("'", "").replace("_", "") if word[:1] in "-0123456789" else ""
    ):
        number, suffix = int(match[1] + match[2], 10 if match[2].isdecimal() else 0), match[3].lower()
        if "u" not in suffix and (match[2].isdecimal() or abs(number).bit_length() not in (32, 64)):
            return Known(number)
        is_wide = abs(number) >> 32 or "l" in suffix
        return cast(Known(number), "u64" if is_wide else suffix or "u32")
    if (match := CONSTANT.search(word)) and match.end() == len(word):
        kind = _KINDS[(match[1] or match[3]).replace("_", "").upper()]
        name = match[2] or re.sub(r"(?<=[a-z])(?=[A-Z0-9])", "_", match[4].removeprefix("e")).upper()
        try:
            number = number_of(kind, name)
        except ValueError as error:
            is_vulkans = word.startswith(("VK_", "vk::")) and not re.search(
                "MAX_ENUM|_(BITS|MASK|FLAGS)$", word
            )
            return Open(word, problem=Problem(line, str(error)) if is_vulkans else None)
        return Known(number, kind, frozenset([Mention(line, kind, number)] * (kind in ACCOUNTED)))
    short = re.sub(r"^(?:(?:\w+::)*vk::|VK_)|_", "", word).upper()
    if short in _FULL:
        return _wrapped(Known(ALL), _FULL[short])
    return Known(_WORDS[short]) if short in _WORDS else None
