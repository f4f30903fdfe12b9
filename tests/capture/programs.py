"""Builds the small program of these tests, and captures programs on the lab's driver."""

import pathlib

from barrierlab.machine.environment import vulkan_environment
from barrierlab.path.reader import load
from tests.export.tools import LAB_HEADERS, tool
from tests.support import lab

SOURCE = pathlib.Path(__file__).with_name("app.c")


def built(folder, *options):
    tool("cc", *options, *LAB_HEADERS, SOURCE, "-o", folder / "app", "-lvulkan", "-pthread")
    return folder / "app"


def line_of(comment):
    (line,) = (n for n, text in enumerate(SOURCE.read_text().splitlines(), 1) if f"/* {comment} */" in text)
    return line


def on_lavapipe(folder, *arguments, **variables):
    return lab(*arguments, env=vulkan_environment("off", folder) | variables)


def captured(folder, *command, options=()):
    """The path, and the finished run of `barrierlab capture`."""
    ran = on_lavapipe(folder, "capture", "-o", folder / "capture.toml", *options, "--", *command)
    assert ran.returncode == 0, ran.stderr
    return load(folder / "capture.toml"), ran
