"""Builds the racy program of these tests, captures it, and tries edits on it."""

import pathlib
import subprocess
import time
from functools import cache

from barrierlab.capture.program import Program
from barrierlab.machine.environment import vulkan_environment
from barrierlab.trying import trial
from tests.export.tools import LAB_HEADERS, tool

SOURCE = pathlib.Path(__file__).with_name("racy.c")


def line_of(comment):
    (line,) = (n for n, text in enumerate(SOURCE.read_text().splitlines(), 1) if f"/* {comment} */" in text)
    return line


def until(condition, *polled):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
        for one in polled:
            one.poll()


def ids(messages):
    return {message.id for message in messages}


class Racy:
    def __init__(self, folder):
        self.file, self.environment = folder / "racy", vulkan_environment("off", folder)
        tool("cc", "-g", *LAB_HEADERS, SOURCE, "-o", self.file, "-lvulkan")
        self.captured = cache(self._captured)

    def command(self, words):
        return [str(self.file), *words.split()]

    def _captured(self, words):
        with Program(self.command(words), environment=self.environment, stdout=subprocess.DEVNULL) as program:
            until(program.poll)
            return program.path()

    def tried(self, path, words, **options):
        return trial.run(
            path, self.command(words), trial.Options(**{"runs": 0, "environment": self.environment} | options)
        )
