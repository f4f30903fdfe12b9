"""A real program with a descriptor buffer, a shader object and a device address, under the lab's layer."""

import pathlib
import subprocess
import sys

import pytest

from barrierlab.analysis.check import analyze
from barrierlab.machine.discovery import prefix
from barrierlab.path.presets import open_path
from tests.importers.tools import compiled, faults, run

GLSL = """#extension GL_EXT_buffer_reference : require
layout(buffer_reference) buffer Word { uint v; }; layout(binding = 0) buffer B { uint v; } b[2];
layout(push_constant) uniform P { Word target; uint source; } p;
void main() { p.target.v = b[p.source].v; }"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made, source = tmp_path_factory.mktemp("bindless"), pathlib.Path(__file__).with_name("bindless.c")
    compiled(GLSL, "comp", made / "copy.spv")
    subprocess.run(["cc", "-isystem", prefix() / "include", source, "-lvulkan"], cwd=made, check=True)
    return made


@pytest.mark.parametrize(
    ("filled", "certain", "possible"),
    [("0", set(), set()), ("1", {("RAW", "source")}, set()), ("2", set(), {("WAW", "target")})],
)
def test_only_what_the_push_constants_choose_is_accessed(folder, filled, certain, possible):
    ran = run(
        [sys.executable, "-m", "barrierlab", "capture", "-o", "a.toml", "--", "./a.out", filled], folder
    )
    assert ran.returncode == 0, ran.stderr
    path = open_path(str(folder / "a.toml"))
    assert (faults(path), {(f.kind, f.resource) for f in analyze(path).possible_faults}) == (
        certain,
        possible,
    )
    assert not path.has_gaps
