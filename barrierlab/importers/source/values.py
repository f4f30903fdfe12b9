"""Reads a field's value. What cannot be read is named, never guessed."""

import re
from collections.abc import Callable

from barrierlab.importers import extensions
from barrierlab.importers.source.structs import Value
from barrierlab.importers.source.syntax import Problem, Token, Tokens, spelled, split
from barrierlab.spec.names import suggestion
from barrierlab.spec.tables import LAYOUT_NUMBERS, Layout

ALL = -1  # VK_WHOLE_SIZE, VK_REMAINING_*, VK_QUEUE_FAMILY_IGNORED

_NUMBER = re.compile(r"(0[xX][0-9a-fA-F]{1,16}|0[bB][01]{1,64}|\d{1,20})(?:[uUlL]*|[ui](?:32|64|size))")
_WRAPPER = re.compile(
    r"(?:\w+::)*(?:Vk)?\w*Flags\d?(?:KHR)?(?:::(?:empty|default|from_raw))?|Default::default|u?int\d+_t"
)
_CAST = re.compile(r"\((?:Vk\w+|u?int\d+_t)\)")
_EVERYTHING = re.compile(
    r"(VK)?(WHOLESIZE|REMAINING(MIPLEVELS|ARRAYLAYERS)|QUEUEFAMILYIGNORED)|~0\w*|UINT(32|64)MAX"
)
_FAMILY_OF = {
    "stage": "PIPELINE_?STAGE",
    "access": "ACCESS",
    "layout": "IMAGE_?LAYOUT",
    "aspect": "IMAGE_?ASPECT",
    "flag": "DEPENDENCY",
}
_ASPECTS = {"NONE": 0, "COLOR": 1, "DEPTH": 2, "STENCIL": 4, "PLANE_0": 1, "PLANE_1": 1, "PLANE_2": 1}
_FLAGS = {"BY_REGION": 1, "VIEW_LOCAL": 2, "DEVICE_GROUP": 4, "FEEDBACK_LOOP": 8}


class Unresolved(Problem):
    """A value that depends on something outside the paste."""


def _number(text: str) -> int | None:
    match = _NUMBER.fullmatch(text.replace("'", "").replace("_", ""))
    if match is None:
        return None
    return int(match[1]) if match[1].isdecimal() else int(match[1], 0)


def _constant(word: str, noun: str) -> str | None:
    """The short name of a Vulkan constant of this kind, in any of the three languages."""
    scope, _, name = word.rpartition("::")
    if re.fullmatch(r"e[A-Z]\w*", name):
        name = re.sub(r"(?<=[a-z])(?=[A-Z0-9])", "_", name[1:]).upper()
        aliased = not re.search(r"Flag|Layout", scope)
    else:
        aliased = not scope or not re.search(r"Flag|Layout", scope)
    if not name.isupper():
        return None
    family = _FAMILY_OF[noun]
    if name.startswith("VK_"):
        short = re.sub(f"^VK_{family}_(2_)?", "", name)
        if short == name:
            raise ValueError(f"{word:.100} is no {noun}.")
        return short
    if not aliased and not re.search(family, scope.upper()):
        raise ValueError(f"{word:.100} is no {noun}.")
    return name


def _terms(name: str, value: Value, items: Tokens, noun: str) -> list[int | Token]:
    """The numbers and words that are joined by `|`."""
    found: list[int | Token] = []
    if not items or items[-1].text == "|":
        raise Problem(value.line, f"the value of {name} is cut off.")
    for term in split(items, "|"):
        if len(term) > 1 and _CAST.fullmatch(spelled(term[:1])):
            term = term[1:]
        if len(term) > 1 and term[-1].inner is not None:
            head = spelled(term[:-1])
            term = term[-1:] if _WRAPPER.fullmatch(head) or head.startswith("static_cast<") else term
        if len(term) == 1 and term[0].inner is not None and term[0].closed:
            found += _terms(name, value, term[0].inner, noun) if term[0].inner else [0]
        elif len(term) == 1 and (number := _number(term[0].text)) is not None:
            found.append(number)
        elif len(term) == 1 and term[0].text == "VK_FLAGS_NONE":  # many samples define it
            found.append(0)
        elif len(term) == 1 and term[0].is_word:
            found.append(term[0])
        else:
            raise _unresolved(name, value.line, spelled(term) or "|")
    return found


def _unresolved(name: str, line: int, text: str) -> Unresolved:
    return Unresolved(line, f"{name} depends on `{text:.80}`, whose value is not in the paste.")


def _read(name: str, value: Value, noun: str, convert: Callable[[str], int]) -> int:
    _require_one_value(name, value)
    total = 0
    for term in _terms(name, value, value.tokens, noun):
        total |= term if isinstance(term, int) else _named(name, value, term, noun, convert)
    return total


def _named(name: str, value: Value, word: Token, noun: str, convert: Callable[[str], int]) -> int:
    try:
        short = _constant(word.text, noun)
        if short is not None:
            return convert(short)
    except ValueError as error:
        if word.text.startswith("VK_") or re.search(r"(Flag|Layout)\w*::", word.text):
            raise Problem(value.line, f"{name}: {error}") from None
    raise _unresolved(name, value.line, word.text)


def _require_one_value(name: str, value: Value) -> None:
    if value.rival:
        cause = f"{name} depends on a branch: line {value.rival} gives it another value. Paste one branch."
        raise Unresolved(value.line, cause)


def _lookup(noun: str, known: dict[str, int]) -> Callable[[str], int]:
    def convert(word: str) -> int:
        short = re.sub(r"(_BIT)?(_KHR|_EXT)?$", "", word, count=1)
        if short not in known:
            raise ValueError(f"unknown {noun} {word[:100]!r}.{suggestion(short, known)}")
        return known[short]

    return convert


def stages(name: str, value: Value) -> int:
    return _read(name, value, "stage", extensions.stage_bit)


def accesses(name: str, value: Value) -> int:
    return _read(name, value, "access", extensions.access_bit)


def aspects(name: str, value: Value) -> int:
    return _read(name, value, "aspect", _lookup("aspect", _ASPECTS))


def flags(name: str, value: Value) -> int:
    return _read(name, value, "flag", _lookup("dependency flag", _FLAGS))


def layout(name: str, value: Value, tell: extensions.Tell) -> Layout:
    number = _read(name, value, "layout", lambda word: LAYOUT_NUMBERS[extensions.layout(word, tell)])
    try:
        return extensions.layout(number, tell)
    except ValueError as error:
        raise Problem(value.line, f"{name}: {error}") from None


def count(name: str, value: Value) -> int:
    """A number, or `ALL`."""
    _require_one_value(name, value)
    text = spelled(value.tokens)
    if _EVERYTHING.fullmatch(text.rpartition("::")[2].replace("_", "").upper()):
        return ALL
    terms = _terms(name, value, value.tokens, "number")
    if len(terms) != 1 or not isinstance(terms[0], int):
        raise _unresolved(name, value.line, text)
    return ALL if terms[0] in (2**32 - 1, 2**64 - 1) else terms[0]
