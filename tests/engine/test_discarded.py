"""Bytes in which discarded contents show are never called right."""

import pytest

from barrierlab.analysis.check import analyze
from barrierlab.analysis.compile.frame import Frame
from barrierlab.exporters import render
from barrierlab.lowering.discarded import exposed
from barrierlab.runtime.worker.client import Worker
from tests.export import tools
from tests.support import path_of, preset

DISCARD = (
    '{{ op = "barrier", barriers = [{{ dst_stage = "ALL_COMMANDS", dst_access = "MEMORY_WRITE", '
    'resource = "img", new_layout = "{}" }}] }}'
)
TRIANGLE = (
    "void main() {{ gl_Position = vec4(vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * {} - 1, 0, 1); }}"
)
PAINT = "layout(location = 0) out vec4 c; void main() {{ if (gl_FragCoord.x > {}) discard; c = vec4(1); }}"
STORE = (
    "layout(binding = 0, rgba8) writeonly uniform image2D i; "
    "void main() { imageStore(i, ivec2(gl_GlobalInvocationID), vec4(0)); }"
)
SHADERS = {
    "whole.vert": TRIANGLE.format(4),
    "corner.vert": TRIANGLE.format(1),
    "whole.frag": PAINT.format(99),
    "left.frag": PAINT.format(4),
    "store.comp": STORE,
}


def frame(*steps, image=""):
    shaders = "".join(f'"{name}" = "#version 450\\n{source}"\n' for name, source in SHADERS.items())
    return path_of(
        f'readback = "img"\nsteps = [{", ".join(steps)}]\nbuffers.mesh.size = 32\n'
        f"images.img = {{ extent = [8, 8]{image} }}\n[shaders]\n{shaders}"
    )


def drawn(*draws, load="DONT_CARE", image=""):
    return frame(
        DISCARD.format("COLOR_ATTACHMENT_OPTIMAL"),
        f'{{ op = "begin_rendering", color = [{{ name = "img", load = "{load}" }}] }}',
        *(f'{{ op = "draw", {draw} }}' for draw in draws),
        '{ op = "end_rendering" }',
        image=image,
    )


def in_a_pass_object(draw):
    return frame(
        '{ op = "begin_render_pass", attachments = [{ name = "img", load = "DONT_CARE" }] }',
        f'{{ op = "draw", {draw} }}',
        '{ op = "end_render_pass" }',
    )


def stored(groups):
    step = f'{{ op = "dispatch", shader = "store.comp", storage_write = "img", groups = {groups} }}'
    return frame(DISCARD.format("GENERAL"), step)


POINTS, PLAIN = 'vertex_buffer = "mesh"', "value = 1"
TWINS = {
    "points": (drawn(POINTS), drawn(POINTS, load="CLEAR")),
    "points over a triangle": (drawn(POINTS, POINTS), drawn(POINTS, PLAIN)),
    "vertices": (drawn('vertex.shader = "corner.vert"'), drawn('vertex.shader = "whole.vert"')),
    "discard": (drawn('fragment.shader = "left.frag"'), drawn('fragment.shader = "whole.frag"')),
    "pass object": (in_a_pass_object(POINTS), in_a_pass_object('vertex.shader = "whole.vert"')),
    "storage": (stored([8, 7]), stored([8, 8])),
}


@pytest.fixture(scope="module")
def worker():
    """The layer finds no fault in the calls that stand in for discarded contents."""
    with Worker() as worker:
        yield worker
        assert worker.leaks() == ()


@pytest.mark.parametrize("name", TWINS)
def test_only_a_write_that_covers_them_keeps_its_reference(name, worker):
    partial, covering = TWINS[name]
    assert not analyze(covering, waste=False).faults
    hashes = worker.hash(partial, 2)
    assert hashes.right == () and "(img) writes only part of what was discarded" in hashes.no_reference
    assert worker.time(partial, 1).wrong_hashes is None
    assert worker.hash(covering, 2).matched == 2


def test_layers_that_no_draw_reaches_have_no_reference(worker):
    assert "undefined contents" in worker.hash(drawn(PLAIN, image=", layers = 2"), 1).no_reference
    assert worker.hash(drawn(PLAIN, load="CLEAR", image=", layers = 2"), 1).matched == 1


def test_the_presets_own_glsl_covers_what_they_discard(runner):
    for name in ("gbuffer_subpass", "storage_image_chain"):
        assert exposed(Frame(preset(name))) and runner.hash(preset(name), 1).matched == 1


def test_a_generated_triangle_is_known_to_cover():
    assert not exposed(Frame(drawn(PLAIN, POINTS))) and exposed(Frame(drawn(POINTS, PLAIN)))


@pytest.mark.parametrize(
    ("twin", "told"), [(0, "no reference. The bytes depend on discarded"), (1, "2 of 2 frames match")]
)
def test_the_exported_program_decides_alike(twin, told, tmp_path):
    program = tools.build(render(TWINS["vertices"][twin], "program").text, tmp_path)
    assert f"right bytes: {told}" in tools.run(program, "--frames", 2, "--only", "hash").stdout
