"""Captures that RenderDoc makes of real programs, on the lab's driver."""

import pathlib
import re
import subprocess

import pytest

from barrierlab.analysis.check import analyze
from barrierlab.errors import BadInput, Unavailable
from barrierlab.importers import detect
from barrierlab.importers.capture import open_capture
from barrierlab.importers.capture.renderdoc import converted
from barrierlab.path.describe import step_text
from tests.importers.tools import built_engine, faults, imported, run, tells

HERE = pathlib.Path(__file__).parent


def captured(command, folder, **variables):
    subprocess.run(
        ["cc", "-shared", "-fPIC", HERE / "renderdoc_trigger.c", "-o", "trigger.so"], cwd=folder, check=True
    )
    variables |= {"ENABLE_VULKAN_RENDERDOC_CAPTURE": "1", "VK_LOADER_LAYERS_DISABLE": ""}
    ran = run(command, folder, LD_PRELOAD=str(folder / "trigger.so"), **variables)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return max(folder.glob("*.rdc"))


@pytest.fixture(scope="module")
def cube(tmp_path_factory):
    return captured(
        ["vkcube", "--c", "5", "--width", "64", "--height", "64"], tmp_path_factory.mktemp("cube")
    )


@pytest.fixture(scope="module")
def xml(cube):
    return converted(cube, cube.parent)


def test_a_frame_of_vkcube_is_clean_and_says_that_it_is_one(cube, xml):
    assert detect.of_file(cube) == detect.of_file(xml) == detect.Content.CAPTURE
    for path in map(imported, (cube, xml)):
        (draw,) = (step for step in path.steps if step.op == "draw")
        assert (len(draw.vertex.uniform), len(draw.fragment.sampled), draw.depth) == (1, 1, "write")
        assert [step.op for step in path.steps if not step.recorded] == ["acquire", "submit", "present"]
        assert faults(path) == set() and analyze(path).complete and tells(path, "holds one frame")


def test_a_pass_that_does_not_chain_with_the_acquire_is_a_hazard(xml):
    output = r'(name="srcStageMask"[^>]*)>1024<'
    assert faults(imported(re.sub(output, r"\1>1<", xml.read_text()))) == {("WAR", "swapchain")}


def test_xml_without_its_zip_has_assumed_shaders(xml):
    path = imported(xml.read_text())
    assert [step.op for step in path.steps if step.assumed] == ["draw"] and tells(path, "no SPIR-V")


def test_a_call_has_its_stack(xml):
    path = imported(xml)
    (draw,) = (step for step in path.steps if step.op == "draw")
    caller = path.sites[draw.site].stack[0]
    program = pathlib.Path(caller.module)
    assert program.name == "vkcube" and 0 < caller.offset < program.stat().st_size
    assert draw.pipeline.startswith("pipeline ")


@pytest.mark.parametrize("broken", [False, True])
def test_secondary_buffers_templates_pushes_names_and_labels(tmp_path, broken):
    path = imported(captured([built_engine(tmp_path), *["broken"] * broken], tmp_path, WITHOUT_PRESENTS="1"))
    assert [(step.label, step_text(step)) for step in path.steps if step.op == "dispatch"] == [
        ("simulate/scatter", "Dispatch ring[256..512] > ring[512..768]"),
        ("simulate/scatter", "Dispatch ring[256..512] > ring[768..]"),
        ("gather", 'Dispatch ring[512..768] > the "result"'),
    ]
    assert faults(path) == ({("RAW", "ring")} if broken else set()) and not path.has_gaps


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda text: text[: len(text) // 2], r"paste, chunk \d+: the XML is cut off"),
        (lambda text: text.replace(">Vulkan<", ">OpenGL<"), "a capture of OpenGL. Only Vulkan"),
        (lambda text: text.replace('name="queueProps"', 'name="other"'), "chunk 2: this is not as RenderDoc"),
        (
            lambda text: text.replace('name="firstSet"', 'name="other"'),
            "vkCmdBindDescriptorSets lacks 'firstSet'",
        ),
    ],
)
def test_broken_xml_is_refused_with_its_place(xml, spoil, said):
    with pytest.raises(BadInput, match=said):
        imported(spoil(xml.read_text()))


def test_a_binary_capture_needs_renderdoccmd_and_must_be_whole(cube, tmp_path, monkeypatch):
    (tmp_path / "cut.rdc").write_bytes(cube.read_bytes()[:40])
    with pytest.raises(BadInput, match="renderdoccmd could not read it"):
        open_capture(tmp_path / "cut.rdc")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(Unavailable, match="needs renderdoccmd"):
        open_capture(cube)
