"""Paths for tests to work on."""

import itertools
import os
import pathlib
import subprocess
import sys

from barrierlab.path.presets import by_name
from barrierlab.path.reader import load, parse
from barrierlab.path.records import Model, file_keys
from barrierlab.progress import Cancelled

ROOT = pathlib.Path(__file__).parent.parent
EVERYTHING = bool(os.environ.get("BARRIERLAB_ALL_PRESETS"))  # slow tests take every preset, not a sample
CASES = {file.stem: file for file in sorted((ROOT / "tests" / "cases").glob("*.toml"))}


def case(name):
    return load(CASES[name])


def preset(name):
    return by_name()[name].path


def path_of(text):
    return parse("format = 1\n" + text)


def plain(value):
    """What a file can hold of a path, for comparing two that were read separately."""
    if isinstance(value, Model):
        return {name: plain(getattr(value, name)) for name in file_keys(type(value))}
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    return tuple(map(plain, value)) if isinstance(value, tuple) else value


def cancelling_after(allowed):
    """A listener that lets so many reports of progress pass."""
    reports = itertools.count()

    def listen(*_):
        if next(reports) >= allowed:
            raise Cancelled

    return listen


def lab(*arguments, **options):
    """Runs the command line in a process of its own."""
    command = [sys.executable, "-m", "barrierlab", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=200, **options)
