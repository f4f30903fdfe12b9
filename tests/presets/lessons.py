"""The presets by what they are meant to show, and the edits that they suggest."""

import pathlib
import tomllib
from functools import reduce

from barrierlab.path.presets import by_name, library
from barrierlab.path.reader import from_table

NAMES = [p.name for p in library()]
RIGHT = [p.name for p in library() if p.path.expect.verdict in ("clean", "waste", "note")]
BROKEN = [name for name in NAMES if name not in RIGHT]
TRIES = tomllib.loads(pathlib.Path(__file__).with_name("tries.toml").read_text(encoding="utf-8"))


def tried(name):
    """The preset after the edit in its "Try" paragraph."""
    table, edit = tomllib.loads(by_name()[name].file.read_text(encoding="utf-8")), TRIES[name]
    for place, value in edit.get("set", {}).items():
        *way, last = (int(key) - 1 if key.isdigit() else key for key in place.split("."))
        reduce(lambda inner, key: inner[key], way, table)[last] = None if value == "" else value
    if "move" in edit:
        moved, behind = edit["move"]
        table["steps"].insert(behind - (moved < behind), table["steps"].pop(moved - 1))
    path, problems = from_table(table)
    assert not problems
    return path
