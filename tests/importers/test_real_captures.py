"""Captures that GFXReconstruct makes of real programs, on the lab's driver."""

import json
import re

import pytest

from barrierlab.analysis.check import analyze
from barrierlab.errors import BadInput, Unavailable
from barrierlab.importers import detect
from barrierlab.importers.capture import STAND_IN_NOTICE, Frame, open_capture
from barrierlab.path.describe import step_text
from barrierlab.path.steps import Dispatch, Draw
from barrierlab.path.writer import dumps
from barrierlab.progress import Cancelled, reporting_to
from barrierlab.repair.tighten import tighten
from tests.importers.tools import built_engine, captured, converted, faults, imported, in_current_schema, run

CUBE = ["vkcube", "--c", "6", "--width", "64", "--height", "64"]


@pytest.fixture(scope="module")
def cube(tmp_path_factory):
    return captured(CUBE, tmp_path_factory.mktemp("cube"))


@pytest.fixture(scope="module")
def lines(cube):
    return converted(cube).read_text().splitlines()


def body(path):
    return dumps(path.but(title="", approximated=()))


def test_vkcube_is_judged_as_syncval_judges_it(cube, checker, tmp_path):
    itself = run(CUBE, tmp_path, "syncval")
    assert itself.returncode == 0
    ids = set(re.findall(r"Validation Error: \[ (\S+) \]", itself.stdout + itself.stderr))
    path = imported(cube)
    assert {message.id for message in checker.validate(path, 1).messages} == ids
    assert {finding.vuid for finding in analyze(path).faults} == ids
    assert not any(id.startswith("SYNC") for id in ids)


def test_vkcube_has_its_shaders_accesses_and_says_what_is_left_out(cube):
    assert detect.of_file(cube) == detect.Content.CAPTURE
    with open_capture(cube) as capture:
        assert capture.frames()[:2] == (Frame(1, 2, 1, 0, 1, True), Frame(2, 1, 1, 0, 0, True))
        path = capture.load(2, 3)
    draws = [step for step in path.steps if isinstance(step, Draw)]
    assert [(len(d.vertex.uniform), len(d.fragment.sampled), d.depth, d.assumed) for d in draws] == [
        (1, 1, "write", False)
    ] * 2
    assert path.images[draws[0].fragment.sampled[0].name].layout == "SHADER_READ_ONLY_OPTIMAL"
    assert not path.repeat and STAND_IN_NOTICE in path.about
    assert "mapped memory" in path.approximated[0] and "before the chosen frames" in path.approximated[1]
    assert not path.has_gaps


def test_tightening_one_frame_of_vkcube_keeps_what_protects_the_next(cube):
    tight = tighten(imported(cube, (2, 2))).path
    (begin,) = (step for step in tight.steps if step.op == "begin_render_pass")
    run = imported(cube, (2, 5))
    edited = (
        step.but(dependencies=begin.dependencies) if step.op == begin.op else step for step in run.steps
    )
    assert (
        {kind for kind, _ in faults(run.but(steps=tuple(edited)))}
        <= {kind for kind, _ in faults(run)}
        <= {"invalid"}
    )


@pytest.mark.parametrize(("dependency", "kind"), [(0, "WAW"), (1, "WAR")])
def test_vkcube_without_an_external_source_scope_has_a_hazard(lines, checker, dependency, kind):
    records = [json.loads(line) for line in lines]
    (info,) = (
        r["vkFunc"]["args"]["pCreateInfo"]
        for r in records[1:]
        if r.get("vkFunc", {}).get("name") == "vkCreateRenderPass"
    )
    info["pDependencies"][dependency] |= {"srcStageMask": 1, "srcAccessMask": 0}
    path = imported("\n".join(map(json.dumps, records)), (1, 2))
    assert {found for found, _ in faults(path)} == {kind}
    assert {message.hazard for message in checker.validate(path, 1).messages} == {kind}


def test_without_spirv_the_accesses_are_marked_as_assumed(cube, lines):
    path, exact = imported("\n".join(lines)), imported(cube)
    assert all(step.assumed == isinstance(step, Draw) for step in path.steps)
    assert "no SPIR-V" in path.approximated[0]
    assert body(path).replace(", assumed = true", "") == body(exact)


@pytest.mark.parametrize(
    "written",
    [
        in_current_schema,
        lambda lines: in_current_schema(lines, array=True),
        lambda lines: "\ufeff" + "\r\n\r\n".join(lines),
        lambda lines: "[gfxrecon] INFO - Loading\n" + "\n".join(lines) + "\n[gfxrecon] INFO - Done",
        lambda lines: "\n".join(lines).replace("0.200000", "-nan"),
    ],
)
def test_every_form_of_the_json_gives_the_same_path(lines, written, tmp_path):
    file = tmp_path / "calls.json"
    file.write_text(written(lines), newline="")
    assert detect.of_file(file) == detect.of_text(written(lines)) == detect.Content.CAPTURE
    assert body(imported(file)) == body(imported("\n".join(lines)))


def test_a_trimmed_capture_starts_from_its_state(tmp_path, checker):
    trimmed = captured(CUBE, tmp_path, GFXRECON_CAPTURE_FRAMES="3-4").rename(tmp_path / "renamed.gfxr")
    path = imported(trimmed)
    assert sum(isinstance(step, Draw) for step in path.steps) == 2
    assert faults(path) == set()
    assert checker.validate(path, 1).messages == ()


def test_a_capture_that_is_cut_off_names_the_place(cube, lines, tmp_path):
    (tmp_path / "cut.gfxr").write_bytes(cube.read_bytes()[:-9])
    with pytest.raises(BadInput, match=r"cut\.gfxr: the capture is cut off in block \d+"):
        open_capture(tmp_path / "cut.gfxr")
    third = [n for n, line in enumerate(lines) if "vkQueuePresentKHR" in line][2]
    cut = "\n".join(lines[: third + 1])[:-60]
    with pytest.raises(
        BadInput, match=f"paste:{third + 1}: the capture is cut off .* complete up to frame 2"
    ):
        imported(cut)
    assert body(imported(cut, (1, 2))) == body(imported("\n".join(lines), (1, 2)))
    with pytest.raises(BadInput, match="paste:30: the capture ends here, before any work"):
        imported("\n".join(lines[:30]))


def test_a_binary_capture_needs_the_converter(cube, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(Unavailable, match="needs gfxrecon-convert"):
        open_capture(cube)


def test_cancelling_leaves_nothing_behind(cube, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    def cancel(*_):
        raise Cancelled

    with reporting_to(cancel), pytest.raises(Cancelled):
        open_capture(cube)
    with open_capture(cube) as capture, reporting_to(cancel), pytest.raises(Cancelled):
        capture.load(1, 1)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("broken", "variables"), [(False, {}), (True, {"INLINE_MODULES": "1"})])
def test_secondary_buffers_dynamic_offsets_templates_and_push_descriptors(
    tmp_path, checker, broken, variables
):
    path = imported(captured([built_engine(tmp_path), *["broken"] * broken], tmp_path, **variables))
    assert [
        (step.label, step_text(step), step.incomplete) for step in path.steps if isinstance(step, Dispatch)
    ] == [
        ("simulate/scatter", "Dispatch ring[256..512] > ring[512..768]", False),
        ("simulate/scatter", "Dispatch ring[256..512] > ring[768..]", False),
        ("gather", 'Dispatch ring[512..768] > the "result"', False),
    ]
    assert faults(path) == ({("RAW", "ring")} if broken else set())
    assert [message.hazard for message in checker.validate(path, 1).messages] == ["RAW"] * broken
