"""What analysis, `fix` and valid usage make of shader stages, texel buffers and acceleration structures."""

import re

import pytest

import barrierlab
from barrierlab.analysis.check import analyze
from barrierlab.errors import BadInput
from barrierlab.path.features import features
from barrierlab.path.reader import parse
from barrierlab.path.writer import dumps
from tests.shaders.frames import (
    BOTTOM,
    DECLARED,
    FRAMES,
    TOP,
    build,
    copy,
    draw,
    fill,
    frame,
    in_pass,
    mesh,
    reads,
    step,
    trace,
    writes,
)
from tests.support import plain

BUILD, COPY = "ACCELERATION_STRUCTURE_BUILD_KHR", "ACCELERATION_STRUCTURE_COPY_KHR"
READ, WRITE = "ACCELERATION_STRUCTURE_READ_KHR", "ACCELERATION_STRUCTURE_WRITE_KHR"


def faults(*steps, **options):
    return analyze(frame(*steps, **options), waste=False).faults


def barrier(*masks):
    names = "src_stage", "src_access", "dst_stage", "dst_access"
    entry = ", ".join(f'{name} = "{mask}"' for name, mask in zip(names, masks, strict=True))
    return step("barrier", f"barriers = [{{ {entry} }}]")


@pytest.mark.parametrize("name", FRAMES)
def test_each_access_is_in_the_specs_stage_and_fix_repairs_it(name):
    steps, later = FRAMES[name]
    path = frame(*steps)
    found = analyze(path, waste=False).faults
    assert later in {f"{f.resource} {f.later.stage.name} {f.later.access.name}" for f in found}
    assert not barrierlab.check(barrierlab.tighten(barrierlab.fix(path).path).path).findings
    assert plain(parse(dumps(path))) == plain(path)


_FROM_COMPUTE = "COMPUTE_SHADER", "SHADER_STORAGE_WRITE"


@pytest.mark.parametrize(
    ("name", "source", "right", "wrong"),
    [
        ("vertices", _FROM_COMPUTE, (BUILD, "SHADER_READ"), (BUILD, READ)),
        ("vertices", _FROM_COMPUTE, (BUILD, "MEMORY_READ"), ("ALL_COMMANDS", "SHADER_STORAGE_READ")),
        ("scratch", (BUILD, WRITE), (BUILD, f"{READ}|{WRITE}"), (BUILD, READ)),
        ("compaction", (BUILD, WRITE), (BUILD, READ), ("COPY", "TRANSFER_READ")),
        ("compaction", (BUILD, WRITE), (COPY, READ), (COPY, "TRANSFER_READ")),
        ("serialization", (BUILD, "TRANSFER_WRITE"), (BUILD, "TRANSFER_READ"), (BUILD, READ)),
        ("ray query", (BUILD, WRITE), ("COMPUTE_SHADER", READ), ("RAY_TRACING_SHADER_KHR", READ)),
        (
            "binding table",
            ("CLEAR", "TRANSFER_WRITE"),
            ("RAY_TRACING_SHADER_KHR", "SHADER_READ"),
            ("RAY_TRACING_SHADER_KHR", "SHADER_STORAGE_READ"),
        ),
        (
            "mesh",
            _FROM_COMPUTE,
            ("PRE_RASTERIZATION_SHADERS", "SHADER_READ"),
            ("VERTEX_SHADER", "SHADER_READ"),
        ),
        (
            "uniform texels",
            _FROM_COMPUTE,
            ("COMPUTE_SHADER", "SHADER_READ"),
            ("COMPUTE_SHADER", "UNIFORM_READ"),
        ),
    ],
)
def test_only_the_right_masks_cover_an_access(name, source, right, wrong):
    first, second = FRAMES[name][0]
    assert not faults(first, barrier(*source, *right), second)
    assert [f for f in faults(first, barrier(*source, *wrong), second) if f.kind.is_hazard]


def test_the_gaps_between_indirect_arguments_are_not_read():
    gap = step("fill_buffer", 'dst = { name = "args", offset = 16, size = 16 }')
    assert not faults(gap, draw('indirect = "args", draws = 2, stride = 32'))
    assert faults(gap, draw('indirect = "args", draws = 2'))


def test_captures_append_to_each_other():
    capture = 'transform_feedback = "x", counters = "count"'
    resumed = f'{capture}, resume_from = "count"'
    assert not faults(draw(f"{resumed}, count = 3"))
    assert {f.resource for f in faults(in_pass(step("draw", capture), step("draw", resumed)))} == {"count"}
    assert "x" in {f.resource for f in faults(in_pass(step("draw", capture), step("draw", capture)))}


def _at(name, offset):
    return f'{{ name = "{name}", offset = {offset} }}'


_UPDATE = 'src = "blas", vertices = "{}"'.format
# The rule, steps that break it, and their valid twin.
INVALID = [
    ("type-03792", [build('vertices = "vertices", aabbs = "x"')], [build('aabbs = ["x", "y"]')]),
    ("type-03790", [build('instances = ["x", "y"]', "tlas")], [TOP]),
    ("dstAccelerationStructure-03703", [build('vertices = "x"', "scratch")], [BOTTOM]),
    ("dst-07791", [copy("blas", "blas")], [copy("blas", "other")]),
    ("primitiveCount-03769", [BOTTOM, build(_UPDATE("x"))], [BOTTOM, build(_UPDATE("vertices"))]),
    (
        "pInfos-03715",
        [build(f"instances = {_at('x', 8)}", "tlas")],
        [build(f"instances = {_at('x', 16)}", "tlas")],
    ),
    ("pInfos-12281", [fill("blas"), TOP], [fill("blas"), BOTTOM, TOP]),
    ("structure-overwritten", [fill("tlas"), trace()], [fill("tlas"), TOP, trace()]),
    ("src-11633", [writes("blas"), copy("blas", "other")], [writes("other"), copy("blas", "other")]),
    ("src-04960", [BOTTOM, copy("blas", "other", "deserialize")], [copy("bytes", "other", "deserialize")]),
    ("03579", [BOTTOM, reads('"blas"', "acceleration_structure")], [TOP, trace()]),
    ("offset-03734", [reads(_at("other", 64), "acceleration_structure")], [trace()]),
    (
        "drawCount-00476",
        [draw('indirect = "args", draws = 2, stride = 8')],
        [draw('indirect = "args", stride = 8')],
    ),
    ("drawCount-07090", [mesh('indirect = "args", draws = 11')], [mesh('indirect = "args", draws = 10')]),
    ("countBufferOffset-02716", [mesh(f'indirect = "args", count_buffer = {_at("x", 2)}')], [mesh("")]),
    ("offset-01984", [draw(f"predicate = {_at('x', 2)}")], [draw(f"predicate = {_at('x', 4)}")]),
    ("None-02691", [reads('"target"', "atomic")], [reads('"words"', "atomic")]),
    (
        "range-00929",
        [reads('{ name = "x", size = 20, format = "R32G32_UINT" }', "sampled")],
        [reads('{ name = "x", size = 24, format = "R32G32_UINT" }', "sampled")],
    ),
]


@pytest.mark.parametrize(("rule", "broken", "valid"), INVALID, ids=[each[0] for each in INVALID])
def test_invalid_usage_has_its_rule(rule, broken, valid):
    assert [f for f in faults(*broken) if f.rule.endswith(rule)]
    assert not [f for f in faults(*valid) if not f.kind.is_hazard]


def test_an_upper_bound_does_not_count_as_overwriting_a_structure():
    unsure = step("dispatch", 'storage_write = { name = "tlas", accessed = "possibly" }')
    assert not [f for f in barrierlab.check(frame(unsure, trace())).findings if "overwritten" in f.rule]


def test_a_declared_usage_must_have_what_the_role_needs():
    def rules(usage):
        declared = DECLARED.replace("vertices = { size", f'vertices = {{ usage = "{usage}", size')
        return {f.rule.rpartition("-")[2] for f in faults(BOTTOM, declared=declared)}

    assert rules("VERTEX_BUFFER") == {"03673", "02601"}
    assert not rules("ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_KHR|SHADER_DEVICE_ADDRESS")


def test_steps_imply_their_features():
    def implied(name):
        return features(frame(*FRAMES[name][0]))

    assert implied("mesh count") == {"meshShader", "taskShader", "drawIndirectCount"}
    assert implied("trace") == {"accelerationStructure", "rayTracingPipeline"}
    assert implied("fragment query") == {"accelerationStructure", "rayQuery"}
    assert not implied("atomic buffer")


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (draw('count_buffer = "count"'), "Give it `indirect`"),
        (draw('counters = "count"'), "each counter belongs to one buffer"),
        (draw('vertex_buffer = ["x", "y"], strides = 8'), "one stride for each"),
        (build('indices = "indices"'), "belongs to one of `vertices`"),
        (trace(', miss = "sky.rmiss"'), "Name it in `shader`"),
    ],
)
def test_fields_that_mean_nothing_together_are_a_reading_error(broken, cause):
    with pytest.raises(BadInput, match=re.escape(cause)):
        frame(broken)
