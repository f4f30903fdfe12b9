"""A path's program gives the lab's messages and hashes."""

import re
from collections import Counter

import pytest

from barrierlab.analysis.check import analyze
from barrierlab.errors import Refused
from barrierlab.exporters import render
from tests.export import tools
from tests.export.paths import OWN, PATH_NAMES, named
from tests.support import EVERYTHING

SAMPLE = [name for number, name in enumerate(PATH_NAMES) if number % 4 == 0 or name in OWN]


@pytest.fixture(scope="session")
def precompiled(tmp_path_factory):
    """The headers that every program starts with, compiled once."""
    header = tmp_path_factory.mktemp("headers") / "headers.h"
    header.write_text(
        "\n".join(
            re.findall(r"^#(?:include|define (?:_|VK_)).*", render(named("empty"), "program").text, re.M)
        )
    )
    tools.tool("cc", *tools.STRICT, *tools.LAB_HEADERS, header)
    return [*tools.LAB_HEADERS, "-Winvalid-pch", "-include", header]


@pytest.mark.parametrize("name", PATH_NAMES if EVERYTHING else SAMPLE)
def test_program_agrees_with_the_lab(name, checker, precompiled, tmp_path):
    path = named(name)
    frames = path.frames_in_flight + 1
    try:
        verdict = checker.validate(path, frames)
    except Refused:
        assert path.expect.verdict == "invalid"
        with pytest.raises(Refused):
            render(path, "program")
        return
    hashes = checker.hash(path, frames)
    program = tools.build(render(path, "program").text, tmp_path, *precompiled)
    ran = tools.run(program, "--frames", frames, "--only", "verdict,hash")
    program.unlink()

    assert tools.printed_messages(ran.stdout) == tools.lab_messages(verdict), ran.stdout + ran.stderr
    assert len(re.findall("^not checked", ran.stdout, re.MULTILINE)) == len(verdict.unchecked)
    if hashes.no_reference:
        assert f"no reference. {hashes.no_reference}" in ran.stdout
    else:
        assert f"right bytes: {hashes.matched} of {frames} frames match" in ran.stdout
    if not (path.expect and path.expect.verdict == "undefined"):  # such bytes may be anything
        assert tools.printed_hashes(ran.stdout) == Counter(hashes.hashes)
    has_error = any(message.severity == "error" for message in verdict.messages)
    if path.expect and path.expect.syncval == "false alarm":
        assert has_error and "known false alarm: " in ran.stdout, ran.stdout
        has_error = False
    is_known = bool(analyze(path, waste=False).faults)
    assert ran.returncode == int(has_error or is_known or hashes.matched < len(hashes.right))
