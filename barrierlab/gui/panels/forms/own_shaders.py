"""Edits of a path's `[shaders]` table. No Qt."""

import pathlib
import tomllib

from barrierlab.errors import BadInput
from barrierlab.files import read_text, shipped
from barrierlab.gui.panels.forms.changes import validated
from barrierlab.path import limits
from barrierlab.path.fields import ShaderName
from barrierlab.path.mentions import mentions, renamed
from barrierlab.path.model import Path
from barrierlab.path.schemas import validator

_PUSH = "layout(push_constant) uniform Push { uint value; uint work; uint frame; uint count; uvec2 extent; };"
_BINDINGS = "// Bindings follow the uses, in the order of the form."
# By suffix, each with its `title`, its `body` and perhaps the `extension` that it needs.
_TEMPLATES = tomllib.loads(pathlib.Path(__file__).with_suffix(".toml").read_text("utf-8"))
STAGES = {f".{suffix}": each["title"] for suffix, each in _TEMPLATES.items()}
_NAME = validator(ShaderName)


def template(suffix: str) -> str:
    own = _TEMPLATES[suffix[1:]]
    head = f"460\n#extension {own['extension']} : require" if "extension" in own else "450"
    return f"#version {head}\n{_PUSH}\n{_BINDINGS}\n{own['body']}"


def named_by_steps(path: Path) -> dict[str, int]:
    """Each shader that a step names, with the id of the first such step."""
    found = ((m.name, step.id) for step in path.all_steps for m in mentions(step) if m.kind == "shader")
    first: dict[str, int] = {}
    for name, id in found:
        first.setdefault(name, id)
    return first


def file_text(path: Path, name: str) -> str | None:
    """The GLSL of a shader that lies beside the path, or that ships with the lab."""
    files = (folder / name for folder in (path.folder, shipped("shaders")) if folder)
    return next((read_text(file, limits.SHADER_BYTES) for file in files if file.is_file()), None)


def with_shader(path: Path, name: str, text: str) -> Path:
    if len(text) > limits.SHADER_BYTES:
        raise BadInput(f"The limit is {limits.SHADER_BYTES:,} characters.")
    return path.but(shaders={**path.shaders, name: text})


def without_shader(path: Path, name: str) -> Path:
    user = named_by_steps(path).get(name)
    if user is not None and file_text(path, name) is None:
        raise BadInput(f"{name!r} is still used by {path.places()[user]}.")
    return path.but(shaders={other: text for other, text in path.shaders.items() if other != name})


def with_shader_renamed(path: Path, old: str, new: str) -> Path:
    suffix = old[old.rindex(".") :]
    new = validated(_NAME, new if new.endswith(suffix) else new + suffix)
    if new != old and (new in path.shaders or new in named_by_steps(path)):
        raise BadInput(f"The name {new!r} is taken.")
    path = renamed(path, lambda m: new if (m.kind, m.name) == ("shader", old) else m.name)
    comments = {
        ("shaders", new) if at == ("shaders", old) else at: text for at, text in path.comments.items()
    }
    return path.but(comments=comments, shaders={new if k == old else k: v for k, v in path.shaders.items()})
