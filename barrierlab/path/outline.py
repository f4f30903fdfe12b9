"""Where each key of a valid TOML text stands, and which comments belong to it."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache

import tomli

from barrierlab.path.mentions import Keys

END = "\n"  # as a last key: the closing bracket of an array, or the end of a table. No name can be this

_STRING = r'''"""(?>(?:[^"\\]++|\\.|""?(?!"))*)"{3,5}|\'{3}.*?\'{3,5}|"(?>(?:[^"\\\n]++|\\.)*)"|'[^'\n]*+\''''
_TOKEN = re.compile(rf"""{_STRING}|\#[^\n]*|[\[\]{{}},=\n]|[^\s\[\]{{}},=\#"']+""", re.DOTALL)

_COMMENTED = re.compile(r"[^\n#]*+#")


@cache
def _rest_of_value() -> re.Pattern[str]:
    """Matches from behind an opening bracket to behind its closing one, unless a comment lies between."""
    nested = "(?!)"
    for _ in range(7):  # the deepest value of a path
        rest = rf"""(?>(?:[^\[\]{{}}\#"']++|{_STRING}|{nested})*)[\]}}]"""
        nested = rf"[\[{{]{rest}"
    return re.compile(rest, re.DOTALL)


@dataclass
class Outline:
    lines: dict[Keys, int] = field(default_factory=dict)
    above: dict[Keys, list[str]] = field(default_factory=dict)  # the key () holds the closing comments
    beside: dict[Keys, list[str]] = field(default_factory=dict)


def _folded(keys: Keys) -> Keys:
    return tuple(key.lower() if isinstance(key, str) else key for key in keys)


@lru_cache(4096)
def _dotted(text: str) -> Keys:
    keys: list[str] = []
    table = tomli.loads(f"{text} = 0")
    while isinstance(table, dict):
        ((key, table),) = table.items()
        keys.append(key)
    return tuple(keys)


class _Walker:
    def __init__(self, text: str, enters: Callable[[Keys], bool]) -> None:
        self.outline = Outline()
        self._text, self._at, self._enters = text, 0, enters
        self._line = 1
        self._waiting: list[str] = []
        self._trailing = 0  # how many of those follow code directly, and have a blank line after them
        self._after_blank = self._line_is_blank = True
        self._first_on_line: Keys | None = None
        self._last: Keys = ()
        self._line_has_code = False
        self._array_tables: Counter[Keys] = Counter()

    def _next(self) -> str:
        while match := _TOKEN.search(self._text, self._at):
            token, self._at = match[0], match.end()
            self._line += token.count("\n")
            was_blank, self._line_is_blank = self._line_is_blank, token == "\n"
            if token == "\n":
                self._first_on_line, self._line_has_code = None, False
                if was_blank and not self._after_blank:
                    self._trailing, self._after_blank = len(self._waiting), True
            elif token[0] != "#":
                self._line_has_code, self._after_blank = True, False
                return token
            elif self._line_has_code:
                self.outline.beside.setdefault(self._first_on_line or self._last, []).append(token.rstrip())
            else:
                self._waiting.append(token.rstrip())
        return ""

    def _mark(self, keys: Keys) -> None:
        self.outline.lines.setdefault(keys, self._line)
        self._attach(keys)

    def _attach(self, keys: Keys) -> None:
        self._first_on_line = self._first_on_line or keys
        self._last, self._trailing = keys, 0
        if self._waiting:
            self.outline.above.setdefault(keys, []).extend(self._waiting)
            self._waiting = []

    def _key(self, token: str, end: str) -> Keys:
        text = ""
        while token != end:
            text, token = text + token, self._next()
        return _dotted(text)

    def _pair(self, token: str, table: Keys) -> None:
        keys = table + self._key(token, "=")
        self._mark(keys)
        self._value(self._next(), keys)

    def _skip_value(self) -> bool:
        """Passes over an array or inline table, unless a comment may belong to something in it."""
        match = _rest_of_value().match(self._text, self._at)
        if not match:
            return False
        if lines := self._text.count("\n", self._at, match.end()):
            if _COMMENTED.match(self._text, match.end()):
                return False
            self._line, self._first_on_line = self._line + lines, None
        self._at = match.end()
        return True

    def _value(self, token: str, keys: Keys) -> None:
        if token in ("{", "[") and not self._enters(keys) and self._skip_value():
            return
        if token == "{":
            while (token := self._next()) not in ("}", ""):
                if token != ",":
                    self._pair(token, keys)
        elif token == "[":
            index = 0
            while (token := self._next()) not in ("]", ""):
                if token == ",":
                    index += 1
                else:
                    self._mark((*keys, index))
                    self._value(token, (*keys, index))
            self._attach((*keys, END))

    def _end_table(self, table: Keys, count: int) -> None:
        """Gives a table the comments that close it, such as a last declaration that is commented out."""
        if count and len(table) < 2:
            self.outline.above.setdefault((*table, END), []).extend(self._waiting[:count])
            del self._waiting[:count]

    def _header(self) -> Keys:
        token = self._next()
        is_array = token == "["
        named = self._key(self._next() if is_array else token, "]")
        keys: Keys = ()
        for depth, key in enumerate(named, 1):
            keys += (key,)
            if is_array and depth == len(named):
                self._next()
                self._array_tables[keys] += 1
            if keys in self._array_tables:
                keys += (self._array_tables[keys] - 1,)
        self._mark(keys)
        return keys

    def walk(self) -> Outline:
        table: Keys = ()
        while token := self._next():
            if token == "[":
                self._end_table(table, self._trailing)
                table = self._header()
            else:
                self._pair(token, table)
        self._end_table(table, self._trailing if self._after_blank else len(self._waiting))
        if self._waiting:
            self.outline.above[()] = self._waiting
        return self.outline


def outline(text: str, enters: Callable[[Keys], bool] = lambda keys: True) -> Outline:
    """Holds every comment, and the lines of the keys within each array or inline table that it `enters`.

    The text must be TOML that holds no dates: a date's space would end its token.
    """
    return _Walker(text, enters).walk()


def lines_of(text: str, wanted: Sequence[Keys]) -> list[int | None]:
    """The line of each key, or of the nearest table that holds it. Letter case is ignored."""
    ways = [[_folded(keys[:length]) for length in range(len(keys), 0, -1)] for keys in wanted]
    on_a_way = {keys for way in ways for keys in way}
    found = outline(text, lambda keys: _folded(keys) in on_a_way).lines
    lines = {_folded(keys): line for keys, line in found.items()}
    return [next((lines[keys] for keys in way if keys in lines), None) for way in ways]
