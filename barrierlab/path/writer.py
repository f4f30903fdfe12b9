"""Writes path files, with the comments that they were read with."""

import json
import pathlib
import re
from collections.abc import Iterable, Iterator, Mapping
from enum import IntFlag
from functools import cache
from typing import Any, NamedTuple

from barrierlab.errors import BadInput
from barrierlab.files import read_text, write_atomically
from barrierlab.path import limits
from barrierlab.path.comments import NO_COMMENT, Comment, Comments
from barrierlab.path.fields import Model
from barrierlab.path.mentions import mentions
from barrierlab.path.model import Anchor, Path
from barrierlab.path.outline import END
from barrierlab.path.parts import Entry, Masks, Ref
from barrierlab.path.steps import Draw, Step
from barrierlab.spec.names import mask_text

_ALWAYS = {"format", "op", "type", "family", "src", "dst", "load", "store", *Masks.model_fields}
_LAST = ("label", "assumed", "incomplete", "disabled")
_ONE_A_LINE = ("barriers", "attachments", "subpasses", "dependencies", "left_out", "approximated")


@cache
def _defaults(model: type[Model]) -> dict[str, Any]:
    fields = {name: field for name, field in model.model_fields.items() if not field.exclude}
    names = sorted(fields, key=lambda name: (name != "op", name in _LAST))
    return {name: fields[name].get_default(call_default_factory=True) for name in names}


def stated(model: Model) -> dict[str, Any]:
    """The fields that a file has to state, in the order that it states them."""
    values = {name: getattr(model, name) for name in _defaults(type(model))}
    always = (
        _ALWAYS | {"old_layout", "new_layout"} if isinstance(model, Entry) and model.transitions else _ALWAYS
    )
    return {k: v for k, v in values.items() if k in always or v != _defaults(type(model))[k]}


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _long_string(text: str) -> str:
    if "\n" not in text:
        return _string(text)
    lines = (_string(line)[1:-1] for line in text.split("\n"))
    return '"""\n' + re.sub(r'(?<![\\"])\\"(?!\\"|$)', '"', "\n".join(lines)) + '"""'


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _string(name)


def value_text(value: Any) -> str:
    """Any value of the model as one line of TOML."""
    if isinstance(value, Model):
        return "".join(piece for piece in _inline(value) if isinstance(piece, str))
    if isinstance(value, IntFlag):
        return _string(mask_text(value))
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return str(value) if value < 1 << 63 else f'"{value}"'
    if isinstance(value, tuple):
        return f"[{', '.join(map(value_text, value))}]"
    return _string(str(value))


class _Line(NamedTuple):
    """Among pieces of text, starts a new line."""

    indent: str = ""
    comment: Comment = NO_COMMENT


_Pieces = Iterator[str | _Line]


def _one_a_line(array: tuple[Any, ...], anchor: Anchor, comments: Comments, indent: str) -> _Pieces:
    yield "["
    for item, comment in zip(array, comments.take_items(anchor, array), strict=True):
        yield from (_Line(f"{indent}  ", comment), f"{value_text(item)},")
    yield from _closing(anchor, comments, indent)


def _closing(anchor: Anchor, comments: Comments, indent: str) -> _Pieces:
    above, beside = comments.take((*anchor, END))
    yield from (_Line(indent, (tuple(f"  {line}" for line in above), beside)), "]")


def _inline(model: Model, anchor: Anchor = (), comments: Comments | None = None) -> _Pieces:
    """Without `comments`, it stays on one line."""
    fields = stated(model)
    if isinstance(model, Ref) and list(fields) == ["name"]:
        yield _string(model.name)
        return
    for number, (name, value) in enumerate(fields.items()):
        yield f"{', ' if number else '{ '}{name} = "
        inner = (*anchor, name)
        if comments and isinstance(value, tuple) and (name in _ONE_A_LINE or comments.are_in(inner)):
            yield from _one_a_line(value, inner, comments, "  ")
        elif comments and isinstance(value, Model) and comments.are_in(inner):
            yield from _inline(value, inner, comments)
        elif name == "value" and value > 0xFFFF:
            yield f"{value:#010x}"
        elif len(value if isinstance(value, tuple) else ()) == 1 and (
            name == "groups" or (isinstance(model, Draw) and name == "vertex_buffer")
        ):
            yield value_text(value[0])
        else:
            yield value_text(value)
    yield " }" if fields else "{}"


def _steps(name: str, steps: tuple[Step, ...], comments: Comments) -> _Pieces:
    """The comments of an entry that is gone stand above its step."""
    yield from (_Line(), _Line("", comments.take((name,))), f"{name} = [")
    for step in steps:
        anchor = ("step", step.id)
        above, beside = comments.take(anchor)
        pieces = list(_inline(step, anchor, comments))
        yield from (_Line("  ", ((*above, *comments.take_rest(anchor)), beside)), *pieces, ",")
    yield from _closing((name,), comments, "")


def _stated_or_commented(model: Model, anchor: Anchor, comments: Comments) -> dict[str, Any]:
    """A key with a comment stays, even if it has its default."""
    needed = stated(model)
    values = {name: getattr(model, name) for name in _defaults(type(model))}
    return {
        k: v for k, v in values.items() if k in needed or (v is not None and comments.are_on((*anchor, k)))
    }


def _bare(lines: Iterable[str]) -> _Pieces:
    for line in lines:
        yield from (_Line(), line)


def _table(name: str, table: Mapping[str, Any] | Model, comments: Comments) -> _Pieces:
    yield from (_Line(), _Line("", comments.take((name,))), f"[{name}]")
    items = _stated_or_commented(table, (name,), comments) if isinstance(table, Model) else table
    for key, item in items.items():
        text = _long_string(item) if name == "shaders" else value_text(item)
        yield from (_Line("", comments.take((name, key))), f"{_key(key)} = {text}")
    yield from _bare(comments.take((name, END))[0])


def _file(path: Path) -> _Pieces:
    comments = Comments(path)
    values = _stated_or_commented(path, (), comments)
    tables = {name: value for name, value in values.items() if isinstance(value, Mapping | Model)}
    for name, value in values.items():
        if name in ("setup", "steps"):
            yield from _steps(name, value, comments)
        elif name not in tables:
            yield from (_Line("", comments.take((name,))), f"{name} = ")
            if isinstance(value, tuple) and (name in _ONE_A_LINE or comments.are_in((name,))):
                yield from _one_a_line(value, (name,), comments, "")
            else:
                yield _long_string(value) if isinstance(value, str) else value_text(value)
    yield from _bare(comments.take((END,))[0])
    for name, table in tables.items():
        yield from _table(name, table, comments)
    if left := list(comments.take_rest()):  # those on what is gone close the file
        yield from _bare(["", *left])


def dumps(path: Path) -> str:
    texts: list[str] = []
    beside = ""
    for piece in (*_file(path), _Line()):
        if isinstance(piece, _Line):
            texts.append(f"  {beside}\n" if beside else "\n")
            above, beside = piece.comment
            texts += [*(f"{piece.indent}{line}\n" for line in above), piece.indent]
        else:
            texts.append(piece)
    return "".join(texts[1:])


def self_contained(path: Path) -> Path:
    """The same path with the GLSL files that lie beside it taken into its `[shaders]` table."""
    if path.folder is None:
        return path
    names = {mention.name for mention in mentions(path) if mention.kind == "shader"} - set(path.shaders)
    files = [path.folder / name for name in sorted(names) if (path.folder / name).is_file()]
    return path.but(shaders={**path.shaders, **{f.name: read_text(f, limits.SHADER_BYTES) for f in files}})


def save(path: Path, file: pathlib.Path) -> None:
    """Atomic. Saved to another folder, a path takes its GLSL along."""
    text = dumps(path if path.folder == file.resolve().parent else self_contained(path))
    if len(text) > limits.FILE_BYTES or max(len(path.steps), len(path.setup)) > limits.STEPS:
        raise BadInput(f"{file} was not written: the path is past the limits, so it would not open again.")
    write_atomically(file, text)
