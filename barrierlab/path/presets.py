"""The library of presets: the path files under presets/, grouped by folder."""

import pathlib
from dataclasses import dataclass
from functools import cache, cached_property

from barrierlab.errors import BadInput
from barrierlab.files import shipped
from barrierlab.path.model import Lesson, Path
from barrierlab.path.reader import load
from barrierlab.spec.names import suggestion

GROUPS = ("thirteen", "patterns", "costs", "myths")


@dataclass(frozen=True)
class Preset:
    name: str
    group: str
    file: pathlib.Path

    @cached_property
    def path(self) -> Path:
        return load(self.file).but(folder=None)

    @property
    def lesson(self) -> Lesson:
        return self.path.lesson or Lesson()


@cache
def by_name() -> dict[str, Preset]:
    """Reads no file."""
    files = [file for group in GROUPS for file in sorted((shipped("presets") / group).glob("*.toml"))]
    return {file.stem: Preset(file.stem, file.parent.name, file) for file in files}


def library() -> list[Preset]:
    """Every preset, in teaching order."""
    return sorted(by_name().values(), key=lambda p: (GROUPS.index(p.group), p.lesson.order, p.name))


def open_path(name: str) -> Path:
    """What PATH means on the command line: a file if there is one, else a preset."""
    file = pathlib.Path(name)
    if not file.is_file() and name.lower() in by_name():
        return by_name()[name.lower()].path
    if not file.exists():
        raise BadInput(f"{name} is neither a file nor a preset.{suggestion(name, by_name())}")
    return load(file, require_shaders=True)
