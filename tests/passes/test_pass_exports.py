"""Passes as snippets and programs, and those programs captured and imported again."""

import subprocess

import pytest

from barrierlab.analysis.compile.stream import walk
from barrierlab.exporters import render
from barrierlab.machine.discovery import prefix
from barrierlab.path.commands.passes import ClearAttachments
from tests.export.tools import LAB_HEADERS, check_c, one_file
from tests.importers.script import Script, layout
from tests.importers.tools import captured, imported
from tests.passes.hazards import HAZARDS, RATES
from tests.passes.invalid import INVALID, UNDEFINED
from tests.passes.twins import Twins

EVERY = {pair.name: pair for pair in (*UNDEFINED, *INVALID, *HAZARDS, *RATES)}
KINDS = (
    "two areas", "cleared in part", "cleared layer", "resolve of depth alone", "legacy depth resolve",
    "view mask", "one view after another", "legacy self-dependency", "store op after a suspension",
    "stencil write", "slices", "aliases",
)  # fmt: skip
NEWER = ("local read of stencil", "feedback loop", "feedback loop in GENERAL", *(pair.name for pair in RATES))


def joined(names, *more):
    """The clean twins, one after another."""
    return Twins("", "", "; ".join([*(EVERY[name].text(wrong=False) for name in names), *more])).path(False)


def passes(path):
    """All that analysis knows of each pass and each clear, but for the masks that a capture spells out."""
    found = []
    for placed in walk(path, path.steps):
        step, inside = placed.step, placed.inside
        if isinstance(step, ClearAttachments):
            found.append(step.drawing())
        elif inside and step is inside.begin:
            flags = [(d.src, d.dst, d.by_region, d.view_local, d.view_offset) for d in inside.dependencies]
            ops = [
                (
                    s.part[:2],
                    s.layouts(one.aspects),
                    s.load_op(one.aspects),
                    s.store_op(one.aspects),
                    s.may_alias,
                )
                for s in inside.slots
                for one in s.part.each_aspect()
            ]
            held = [inside.held(path, n) for n in range(len(inside.slots))]
            found.append((ops, held, inside.phases, inside.box, len(inside.pauses), flags))
    return found


@pytest.mark.parametrize("target", ["c", "c-legacy"])
def test_snippets_compile(target):
    """`tests/export` compiles their Vulkan-Hpp form."""
    check_c(one_file({"passes": render(joined(KINDS + NEWER), target).text}), *LAB_HEADERS)


def test_an_import_has_the_passes_of_the_program(tmp_path):
    path = joined(KINDS, EVERY["preserve"].text(wrong=True))
    (tmp_path / "program.c").write_text(render(path, "program").text, "utf-8")
    subprocess.run(
        ["cc", "-isystem", prefix() / "include", "program.c", "-lvulkan"], cwd=tmp_path, check=True
    )
    back = imported(captured(["./a.out", "--plain", "--frames", "1"], tmp_path))
    assert passes(back) == passes(path)
    assert not any(step.in_doubt for step in back.steps)


def test_an_import_keeps_what_extensions_chain_to_dynamic_rendering(tmp_path):
    script = Script()

    def chained(type, **fields):
        return {"sType": f"VK_STRUCTURE_TYPE_{type}", **fields}

    def rate(name, format, kind, **more):
        view = script.view(script.image(name, 1, format))
        return chained(f"RENDERING_FRAGMENT_{kind}", imageView=view, imageLayout=layout("GENERAL"), **more)

    color = {
        "pNext": chained("ATTACHMENT_FEEDBACK_LOOP_INFO_EXT", feedbackLoopEnable=True),
        "imageView": script.view(script.image("p")),
        "imageLayout": layout("GENERAL"),
        "loadOp": "VK_ATTACHMENT_LOAD_OP_NONE_KHR",
        "storeOp": "VK_ATTACHMENT_STORE_OP_STORE",
    }
    density = rate("density", "R8G8_UNORM", "DENSITY_MAP_ATTACHMENT_INFO_EXT")
    info = {
        "pNext": rate("rates", "R8_UINT", "SHADING_RATE_ATTACHMENT_INFO_KHR", pNext=density),
        "renderArea": {"offset": {"x": 0, "y": 0}, "extent": {"width": 16, "height": 16}},
        "layerCount": 1,
        "pColorAttachments": [color],
    }
    script.cmd("BeginRendering", pRenderingInfo=info)
    script.cmd("EndRendering")
    script.submit()
    (tmp_path / "made.jsonl").write_text(script.text, "utf-8")
    begin = imported(tmp_path / "made.jsonl").steps[0]
    assert (begin.shading_rate.name, begin.density_map.name, begin.extent) == ("rates", "density", None)
    assert (begin.color[0].load, begin.color[0].feedback_loop, begin.in_doubt) == ("NONE", True, False)
