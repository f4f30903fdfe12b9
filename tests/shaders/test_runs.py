"""The same frames on the driver, and what keeps a run from crashing it."""

import pytest

import barrierlab
from barrierlab.errors import BadInput, Unavailable
from barrierlab.lowering.program import lower
from barrierlab.path.parts import Ref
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
    step,
    trace,
    writes,
)

# Layer 1.4.341 has no such access.
UNSEEN = {
    *("atomic texels", "atomic image", "task", "mesh", "mesh arguments", "mesh count", "predicate"),
    *("transform feedback", "resumed feedback", "byte count", "bottom level", "binding table"),
    *("serialization", "size query"),
}


def fixed(*steps, **options):
    return barrierlab.fix(frame(*steps, **options)).path


@pytest.mark.parametrize("name", FRAMES)
def test_the_layer_sees_the_hazard_and_is_silent_on_the_repaired_twin(checker, name):
    steps, later = FRAMES[name]
    messages = checker.validate(frame(*steps), 1).messages
    assert all(message.hazard for message in messages)
    assert name in UNSEEN or later.split()[0] in {message.resource for message in messages}
    assert not checker.validate(fixed(*steps), 2).messages


@pytest.mark.parametrize("name", ["control", "evaluation", "task", "mesh", "uniform texels", "3D image"])
def test_what_a_stage_reads_reaches_the_hash(checker, name):
    first, second = FRAMES[name][0]
    one, other = (checker.hash(fixed(w, second), 2) for w in (first, first.replace(" }", ", value = 9 }")))
    assert one.matched == other.matched == 2 and one.hashes != other.hashes


def test_rays_hit_the_stand_ins_where_a_shader_has_moved_them(checker):
    moved = (step("dispatch", f'storage_write = "instances", value = {value}') for value in (1, 2))
    one, other = (checker.hash(fixed(each, TOP, trace()), 2) for each in moved)
    assert one.matched == other.matched == 2 and one.hashes != other.hashes


def test_each_target_has_its_own_blending_and_write_mask(checker):
    def drawn(fields):
        path = frame(in_pass(step("draw", fields), targets=["target", "second"]))
        path = path.but(readback=(Ref(name="target"), Ref(name="second")))
        return [each.data for each in checker.hash(path, 1, contents=True).contents]

    plain, blended, masked = map(drawn, ["", 'blend = "second"', 'unwritten = "second"'])
    assert plain[0] == blended[0] == masked[0]
    assert len({plain[1], blended[1], masked[1]}) == 3
    assert len(set(memoryview(masked[1]).cast("I"))) == 1  # as it was cleared


@pytest.mark.parametrize(
    "steps",
    [
        [fill("instances"), TOP, trace()],
        [writes("x"), build('instances = { name = "x", offset = 16, size = 128 }', "tlas"), trace()],
        [writes("x"), build('instances = "x"', "tlas"), trace(', indirect = "x"')],
        [
            build('src = "blas", vertices = "vertices"'),
            build('src = "tlas", instances = "x"', "tlas"),
            trace(),
        ],
        [writes("table"), trace(', binding_table = "table"')],
    ],
    ids=["filled", "misaligned", "also arguments", "updated only", "any table"],
)
def test_a_trace_survives_whatever_writes_its_inputs(checker, steps):
    assert not checker.validate(path := fixed(*steps), 2).messages
    assert checker.hash(path, 2).matched == 2


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([copy("bytes", "blas", "deserialize")], "that no step has serialized"),
        (
            [step("dispatch", 'storage_write = { name = "tlas", accessed = "partly" }'), trace()],
            "overwritten",
        ),
        ([draw('transform_feedback = "args"'), mesh('indirect = "args"')], "feeds indirect arguments"),
        ([build('vertices = "vertices", indirect = "args"')], "cannot run it"),
    ],
)
def test_what_could_crash_a_driver_is_refused_with_its_cause(checker, steps, cause):
    with pytest.raises(BadInput, match=cause):
        checker.validate(frame(*steps), 1)


def test_a_buffer_that_is_too_small_for_the_device_is_named(checker):
    with pytest.raises(
        Unavailable, match=r"scratch memory for blas needs [\d,]+ bytes. The path gives it 256"
    ):
        checker.validate(frame(BOTTOM, declared=DECLARED.replace("262144", "256")), 1)


def test_only_a_cpu_may_race_on_a_structure():
    def needs_cpu(path):
        return any(made.function == "labRequireCpu" for made in lower(path).create)

    assert needs_cpu(frame(TOP, trace()))
    assert not needs_cpu(fixed(TOP, trace())) and not needs_cpu(frame(writes("instances"), TOP))


def with_glsl(steps, **sources):
    table = "".join(f'"{name.replace("_", ".")}" = """{text}"""\n' for name, text in sources.items())
    return fixed(*steps, declared=f"{DECLARED}[shaders]\n{table}")


_MOVER = """#version 450
struct Instance {{ vec4 rows[3]; uint mask, flags; uvec2 address; }};
layout(binding = 0) writeonly buffer B {{ Instance all[]; }};
void main() {{ uint i = gl_GlobalInvocationID.x; all[i]{}; }}
"""


@pytest.mark.parametrize(
    ("store", "is_safe"),
    [
        (".rows[0].w = 0.5", True),
        (".flags = 7u", True),
        (".address = uvec2(8)", False),
        (".rows[i].w = 0.5", False),
        (" = Instance(vec4[3](vec4(1), vec4(1), vec4(1)), 0u, 0u, uvec2(8))", False),
    ],
)
def test_own_glsl_may_write_instances_but_not_their_addresses(checker, store, is_safe):
    steps = step("dispatch", 'storage_write = "instances", shader = "a.comp"'), TOP, trace()
    path = with_glsl(steps, a_comp=_MOVER.format(store))
    if is_safe:
        assert checker.hash(path, 1).matched == 1
    else:
        with pytest.raises(BadInput, match="whose addresses the lab supplies"):
            checker.hash(path, 1)


_MESH = """#version 460
#extension GL_EXT_mesh_shader : require
layout(triangles, max_vertices = 3, max_primitives = 1) out;
void main() { SetMeshOutputsEXT(0, 0); }
"""
_TASK = (
    "#version 460\n#extension GL_EXT_mesh_shader : require\nvoid main() {{ EmitMeshTasksEXT({0}, {0}, 1); }}"
)


def test_a_task_shader_may_emit_only_so_many_groups(checker):
    steps = [mesh('task = { shader = "a.task" }, mesh = { shader = "a.mesh" }')]
    assert not checker.validate(with_glsl(steps, a_task=_TASK.format(2), a_mesh=_MESH), 1).messages
    with pytest.raises(BadInput, match="more than 256 mesh groups"):
        checker.validate(with_glsl(steps, a_task=_TASK.format(60000), a_mesh=_MESH), 1)


def test_own_glsl_keeps_to_atomics_and_to_the_labs_binding_table(checker):
    plain = "#version 450\nlayout(binding = 0) buffer B { uint n; };\nvoid main() { n++; }"
    with pytest.raises(BadInput, match="has accesses that are not atomic"):
        checker.hash(with_glsl([step("dispatch", 'atomic = "out", shader = "a.comp"')], a_comp=plain), 1)
    calls = (
        "#version 460\n#extension GL_EXT_ray_tracing : require\n"
        "layout(location = 0) callableDataEXT uint data;\nvoid main() { executeCallableEXT(0, 0); }"
    )
    with pytest.raises(BadInput, match="neither callable shaders"):
        checker.hash(with_glsl([step("trace_rays", 'shader = "a.rgen"')], a_rgen=calls), 1)
