"""C, C++ and Rust fragments as nested tokens. Brackets need not balance: a paste starts and ends anywhere."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from barrierlab.importers import limits


class Problem(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


@dataclass(eq=False)
class Token:
    """A word, a number or an operator; or, with `inner`, a bracket and all that it holds."""

    text: str
    line: int
    inner: "list[Token] | None" = field(default=None)
    closed: bool = True

    @property
    def is_word(self) -> bool:
        return self.text[0].isalpha() or self.text[0] == "_"


Tokens = Sequence[Token]

_CLOSER = {"(": ")", "[": "]", "{": "}"}
_SAME_AS = {"->": ".", "...": ";", "…": ";"}  # an ellipsis stands for lines that were cut out
_TOKEN = re.compile(
    r"""(?P<skip> //[^\n]* | /\*.*?(?:\*/|\Z) | "[^"\n]*" | “[^”\n]{0,500}” | <'\w+>
                | ^[ \t]*(?:\#[ \t]*[a-z\[][^\n]* | ```[^\n]* | (?:>[ \t]?)+ | \+(?=\s))
                | [\s\\`\u200b\ufeff] )
      | [A-Za-z_]\w*(?:[ \t]*::[ \t]*[A-Za-z_]\w*)* | \d[\w']*
      | \|\| | && | [|&=!<>^+-]= | -> | => | \.\.\.? | .""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)


def tokens(text: str) -> list[Token]:
    top: list[Token] = []
    open_groups: list[Token] = []
    into, line = top, 1
    for match in _TOKEN.finditer(text):
        word = match[0]
        if match["skip"]:
            line += word.count("\n")
        elif word in _CLOSER:
            if len(open_groups) == limits.SOURCE_NESTING:
                raise Problem(line, f"brackets are nested more than {limits.SOURCE_NESTING} deep.")
            inner: list[Token] = []
            open_groups.append(Token(word, line, inner, closed=False))
            into.append(open_groups[-1])
            into = inner
        elif word not in ")]}":
            into.append(Token(_SAME_AS.get(word) or "".join(word.split()), line))
        elif open_groups:
            open_groups.pop().closed = True
            into = open_groups[-1].inner or [] if open_groups else top
        else:
            into.append(Token(";", line))  # it closes something from before the paste
    return top


def split(items: Tokens, separator: str) -> Iterator[Tokens]:
    start = 0
    for index, item in enumerate(items):
        if item.text == separator:
            yield items[start:index]
            start = index + 1
    if start < len(items):
        yield items[start:]


def spelled(items: Tokens) -> str:
    """The tokens as text again, without spaces but between words."""
    text = ""
    for item in items:
        gap = " " if text[-1:].isalnum() and item.text[0].isalnum() else ""
        text += gap + item.text + ("" if item.inner is None else spelled(item.inner) + _CLOSER[item.text])
    return text


def folded(name: str) -> str:
    """One spelling for `srcStageMask`, `src_stage_mask` and `SrcStageMask`, without any namespace."""
    return name.rpartition("::")[2].replace("_", "").lower()
