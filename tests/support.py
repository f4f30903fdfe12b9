"""Paths for tests to work on."""

import pathlib

from barrierlab.path.presets import by_name
from barrierlab.path.reader import load, parse

ROOT = pathlib.Path(__file__).parent.parent
CASES = {file.stem: file for file in sorted((ROOT / "tests" / "cases").glob("*.toml"))}


def case(name):
    return load(CASES[name])


def preset(name):
    return by_name()[name].path


def path_of(text):
    return parse("format = 1\n" + text)
