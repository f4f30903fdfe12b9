"""Writes path files, with the comments that they were read with."""

import json
import pathlib
import re
from collections.abc import Mapping
from enum import IntFlag
from functools import cache
from typing import Any

from barrierlab.errors import BadInput
from barrierlab.files import read_text, write_atomically
from barrierlab.path import limits
from barrierlab.path.fields import Model
from barrierlab.path.mentions import mentions
from barrierlab.path.model import Anchor, Path
from barrierlab.path.parts import Entry, Masks, Ref
from barrierlab.path.steps import Draw, Step
from barrierlab.spec.names import mask_text

_ALWAYS = {"format", "op", "type", "family", "src", "dst", "load", "store", *Masks.model_fields}
_LAST = ("label", "assumed", "disabled")
_ONE_A_LINE = ("barriers", "attachments", "subpasses", "dependencies")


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
        return _inline(value, break_lines=False)
    if isinstance(value, IntFlag):
        return _string(mask_text(value))
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return str(value) if value < 1 << 63 else f'"{value}"'
    if isinstance(value, tuple):
        return f"[{', '.join(map(value_text, value))}]"
    return _string(str(value))


def _inline(model: Model, break_lines: bool) -> str:
    fields = stated(model)
    if isinstance(model, Ref) and list(fields) == ["name"]:
        return _string(model.name)
    pairs = []
    for name, value in fields.items():
        if break_lines and name in _ONE_A_LINE:
            text = "[\n" + "".join(f"    {value_text(item)},\n" for item in value) + "  ]"
        elif name == "value" and value > 0xFFFF:
            text = f"{value:#010x}"
        elif len(value if isinstance(value, tuple) else ()) == 1 and (
            name == "groups" or (isinstance(model, Draw) and name == "vertex_buffer")
        ):
            text = value_text(value[0])
        else:
            text = value_text(value)
        pairs.append(f"{name} = {text}")
    return f"{{ {', '.join(pairs)} }}" if pairs else "{}"


def dumps(path: Path) -> str:
    comments = dict(path.comments)
    lines: list[str] = []

    def put(anchor: Anchor, text: str, indent: str = "") -> None:
        above, beside = comments.pop(anchor, ((), ""))
        lines.extend(indent + comment for comment in above)
        lines.append(indent + text + (f"  {beside}" if beside else ""))

    def put_steps(name: str, steps: tuple[Step, ...]) -> None:
        lines.append("")
        put((name,), f"{name} = [")
        for step in steps:
            put(("step", step.id), _inline(step, break_lines=True) + ",", "  ")
        lines.append("]")

    for name, value in stated(path).items():
        if name in ("setup", "steps"):
            put_steps(name, value)
        elif isinstance(value, Mapping | Model):
            lines.append("")
            put((name,), f"[{name}]")
            for key, item in (stated(value) if isinstance(value, Model) else value).items():
                text = _long_string(item) if name == "shaders" else value_text(item)
                put((name, key), f"{_key(key)} = {text}")
        elif name == "left_out":
            put((name,), "left_out = [\n" + "".join(f"  {_string(item)},\n" for item in value) + "]")
        else:
            put((name,), f"{name} = {_long_string(value) if isinstance(value, str) else value_text(value)}")
    # Comments on what is gone, or on a key that now has its default, close the file.
    if left := [line for above, beside in comments.values() for line in (*above, beside) if line]:
        lines += ["", *left]
    return "\n".join(lines) + "\n"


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
