"""Writes path files, with the comments that they were read with."""

import pathlib
import re
from collections.abc import Iterable, Mapping
from enum import IntFlag
from functools import cache, lru_cache
from json import JSONEncoder
from typing import Any

from barrierlab.errors import BadInput
from barrierlab.files import read_text, write_atomically
from barrierlab.path import limits
from barrierlab.path.comments import NO_COMMENT, Comment, Comments
from barrierlab.path.mentions import distinct_mentions
from barrierlab.path.model import Anchor, Image, Path
from barrierlab.path.outline import END
from barrierlab.path.parts import Entry, Masks, Ref
from barrierlab.path.reader import excess_of
from barrierlab.path.records import Model, file_keys
from barrierlab.path.steps import Step
from barrierlab.progress import tracked
from barrierlab.spec.names import mask_text

_ALWAYS = {"format", "op", "type", "family", "src", "dst", "load", "store", *Masks.model_fields}
_LAST = ("label", "site", "pipeline", "assumed", "incomplete", "disabled")
_ONE_A_LINE = ("barriers", "attachments", "subpasses", "dependencies", "left_out", "approximated")
_LAYOUTS = ("old_layout", "new_layout")
_PACKED = "captured", "path"
_NO_DEFAULT = object()


@cache
def _defaults(model: type[Model], transitions: bool = False) -> list[tuple[str, Any]]:
    """A file's keys in their order, each with the value that goes without saying."""
    always = {*_ALWAYS, *_LAYOUTS} if transitions else _ALWAYS
    keys = sorted(file_keys(model).items(), key=lambda item: (item[0] != "op", item[0] in _LAST))
    return [
        (name, _NO_DEFAULT if name in always and default is not None else default) for name, default in keys
    ]


def stated(model: Model) -> dict[str, Any]:
    """The fields that a file has to state, in the order that it states them."""
    values = model.__dict__
    if type(model) is Image and model.is_3d:
        values = values | {"extent": (*model.extent, model.layers), "layers": 1, "is_3d": False}
    defaults = _defaults(type(model), isinstance(model, Entry) and model.transitions)
    return {k: values[k] for k, default in defaults if values[k] is not default and values[k] != default}


_json = JSONEncoder(ensure_ascii=False).encode


def _string(text: str) -> str:
    return _json(text).replace("\x7f", "\\u007f")


def _long_string(text: str) -> str:
    if "\n" not in text:
        return _string(text)
    lines = (_string(line)[1:-1] for line in text.split("\n"))
    return '"""\n' + re.sub(r'(?<![\\"])\\"(?!\\"|$)', '"', "\n".join(lines)) + '"""'


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _string(name)


@lru_cache(4096, typed=True)
def _scalar(value: Any) -> str:
    if isinstance(value, IntFlag):
        return _string(mask_text(value))
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return str(value) if value < 1 << 63 else f'"{value}"'
    return _string(str(value))


class _Writer:
    """Makes the lines of one path's file."""

    def __init__(self, path: Path) -> None:
        self._path, self._comments = path, Comments(path)
        self._texts: dict[int, str] = {}  # by the identity of a part, as steps share their parts
        self._lines: list[tuple[str, Comment, list[str]]] = []  # the indent, the comment, and pieces of text

    def _line(self, text: str = "", comment: Comment = NO_COMMENT, indent: str = "") -> None:
        self._lines.append((indent, comment, [text]))

    def _add(self, text: str) -> None:
        self._lines[-1][2].append(text)

    def _bare(self, lines: Iterable[str]) -> None:
        for line in lines:
            self._line(line)

    def _text(self, value: Any) -> str:
        """Any value of the model as one line of TOML."""
        if isinstance(value, tuple):
            return f"[{', '.join(map(self._text, value))}]"
        if not isinstance(value, Model):
            return _scalar(value)
        text = self._texts.get(id(value))
        if text is None:
            text = self._texts[id(value)] = self._on_one_line(value, stated(value))
        return text

    def _on_one_line(self, model: Model, fields: dict[str, Any]) -> str:
        if len(fields) == 1 and isinstance(model, Ref):
            return _string(model.name)
        pairs = [f"{name} = {self._field(model, name, value)}" for name, value in fields.items()]
        return f"{{ {', '.join(pairs)} }}" if pairs else "{}"

    def _field(self, model: Model, name: str, value: Any) -> str:
        if name == "value" and value > 0xFFFF:
            return f"{value:#010x}"
        is_bare = name in ("groups", "vertex_buffer")
        return self._text(value[0] if is_bare and len(value) == 1 else value)

    def _one_a_line(self, array: tuple[Any, ...], anchor: Anchor, indent: str) -> None:
        self._add("[")
        for item, comment in zip(array, self._comments.take_items(anchor, array), strict=True):
            self._line(f"{self._text(item)},", comment, f"{indent}  ")
        self._closing(anchor, indent)

    def _closing(self, anchor: Anchor, indent: str) -> None:
        above, beside = self._comments.take((*anchor, END))
        self._line("]", (tuple(f"  {line}" for line in above), beside), indent)

    def _inline(self, model: Model, anchor: Anchor) -> None:
        """A step or a part of it, over as many lines as its arrays and their comments need."""
        fields, commented = stated(model), self._comments.are_in
        if not fields or (not commented(anchor) and fields.keys().isdisjoint(_ONE_A_LINE)):
            self._add(self._on_one_line(model, fields))
            return
        for number, (name, value) in enumerate(fields.items()):
            self._add(f"{', ' if number else '{ '}{name} = ")
            inner = (*anchor, name)
            if isinstance(value, tuple) and (name in _ONE_A_LINE or commented(inner)):
                self._one_a_line(value, inner, "  ")
            elif isinstance(value, Model) and commented(inner):
                self._inline(value, inner)
            else:
                self._add(self._field(model, name, value))
        self._add(" }")

    def _steps(self, name: str, steps: tuple[Step, ...]) -> None:
        """The comments of an entry that is gone stand above its step."""
        self._line()
        self._line(f"{name} = [", self._comments.take((name,)))
        for step in tracked(steps, "Writing steps"):
            anchor, first = ("step", step.id), len(self._lines)
            self._line("", self._comments.take(anchor), "  ")
            self._inline(step, anchor)
            self._add(",")
            if self._comments.are_in(anchor):
                indent, (above, beside), pieces = self._lines[first]
                self._lines[first] = indent, ((*above, *self._comments.take_rest(anchor)), beside), pieces
        self._closing((name,), "")

    def _stated_or_commented(self, model: Model, anchor: Anchor) -> dict[str, Any]:
        """A key with a comment stays, even if it has its default."""
        needed, commented = stated(model), self._comments.are_on
        values = {name: getattr(model, name) for name, _ in _defaults(type(model))}
        return {k: v for k, v in values.items() if k in needed or (v is not None and commented((*anchor, k)))}

    def _table(self, name: str, table: Mapping[str, Any] | Model) -> None:
        self._line()
        self._line(f"[{name}]", self._comments.take((name,)))
        items = self._stated_or_commented(table, (name,)) if isinstance(table, Model) else table
        for key, item in items.items():
            text = _long_string(item) if name == "shaders" or (name, key) == _PACKED else self._text(item)
            self._line(f"{_key(key)} = {text}", self._comments.take((name, key)))
        self._bare(self._comments.take((name, END))[0])

    def file(self) -> str:
        comments, values = self._comments, self._stated_or_commented(self._path, ())
        tables = {name: value for name, value in values.items() if isinstance(value, Mapping | Model)}
        for name, value in values.items():
            if name in ("setup", "steps"):
                self._steps(name, value)
            elif name not in tables:
                self._line(f"{name} = ", comments.take((name,)))
                if isinstance(value, tuple) and (name in _ONE_A_LINE or comments.are_in((name,))):
                    self._one_a_line(value, (name,), "")
                else:
                    self._add(_long_string(value) if isinstance(value, str) else self._text(value))
        self._bare(comments.take((END,))[0])
        for name, table in tables.items():
            self._table(name, table)
        if left := list(comments.take_rest()):  # those on what is gone close the file
            self._bare(["", *left])
        texts: list[str] = []
        for indent, (above, beside), pieces in self._lines:
            texts += [f"{indent}{line}\n" for line in above] if above else ()
            texts += indent, *pieces, f"  {beside}\n" if beside else "\n"
        return "".join(texts)


def dumps(path: Path) -> str:
    return _Writer(path).file()


def self_contained(path: Path) -> Path:
    """The same path with the GLSL files that lie beside it taken into its `[shaders]` table."""
    if path.folder is None:
        return path
    names = {m.name for m in distinct_mentions(path.all_steps) if m.kind == "shader"} - set(path.shaders)
    files = [path.folder / name for name in sorted(names) if (path.folder / name).is_file()]
    return path.but(shaders={**path.shaders, **{f.name: read_text(f, limits.SHADER_BYTES) for f in files}})


def save(path: Path, file: pathlib.Path) -> None:
    """Atomic. Saved to another folder, a path takes its GLSL along."""
    text = dumps(path if path.folder == file.resolve().parent else self_contained(path))
    if excess_of(text) or max(len(path.steps), len(path.setup)) > limits.STEPS:
        raise BadInput(f"{file} was not written: the path is past the limits, so it would not open again.")
    write_atomically(file, text)
