"""Builds variants of scenes.c and captures them, and gives written paths call sites."""

import pathlib
import time

from barrierlab.capture.program import Program
from barrierlab.machine.environment import vulkan_environment
from barrierlab.path.call_sites import CallSite, CallStack
from tests.export.tools import LAB_HEADERS, tool

TEXT = pathlib.Path(__file__).with_name("scenes.c").read_text()


class Build:
    def __init__(self, folder, *options, edits=()):
        self.folder, self.text = folder, TEXT
        for old, new in edits:
            assert self.text.count(old) == 1, old
            self.text = self.text.replace(old, new)
        (folder / "src").mkdir(parents=True)
        (folder / "src/scenes.c").write_text(self.text)
        tool("cc", *options, *LAB_HEADERS, folder / "src/scenes.c", "-o", folder / "scenes", "-lvulkan")

    def line(self, comment):
        (line,) = (n for n, text in enumerate(self.text.splitlines(), 1) if f"/* {comment} */" in text)
        return line

    def capture(self, scene):
        environment = vulkan_environment("off", self.folder)
        with Program([str(self.folder / "scenes"), scene], environment=environment) as program:
            while not program.poll():
                time.sleep(0.01)
            assert program.process.wait() == 0
            return program.path()


def with_sites(path, line_of):
    """Each step is called from the line that `line_of` gives it."""
    lines = {step.id: line_of(step) for step in path.steps}
    sites = {
        f"s{n}": CallStack(stack=(CallSite(function="draw", file="a.c", line=n),)) for n in lines.values()
    }
    return path.but(steps=tuple(step.but(site=f"s{lines[step.id]}") for step in path.steps), sites=sites)
