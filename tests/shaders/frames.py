"""Small frames that lack their barriers, one for each kind of access that shaders and builds make."""

from functools import partial

import barrierlab
from tests.support import path_of

DECLARED = """
[buffers]
x = { size = 256 }
y = { size = 256 }
out = { size = 256 }
args = { size = 128 }
count = { size = 16 }
blas = { size = 16384 }
other = { size = 16384 }
tlas = { size = 16384, bottom_levels = ["blas"] }
tlas2 = { size = 16384, bottom_levels = ["blas"] }
scratch = { size = 262144 }
vertices = { size = 144 }
indices = { size = 24 }
instances = { size = 192 }
table = { size = 256 }
bytes = { size = 32768 }
[images]
target = { extent = [8, 8], layout = "GENERAL" }
second = { extent = [8, 8], layout = "GENERAL" }
words = { extent = [8, 8], layout = "GENERAL", format = "R32_UINT" }
signed = { extent = [8, 8], layout = "GENERAL", format = "R16G16_SINT" }
volume = { extent = [8, 8, 4], layout = "GENERAL" }
blocks = { extent = [8, 8], layout = "GENERAL", format = "BC1_RGBA_UNORM_BLOCK" }
"""


def step(op, fields=""):
    return f'{{ op = "{op}"{f", {fields}" * bool(fields)} }}'


def writes(name):
    return step("dispatch", f'storage_write = "{name}"')


def fill(name):
    return step("fill_buffer", f'dst = "{name}", value = 1')


def reads(ref, field="storage_read"):
    return step("dispatch", f'{field} = {ref}, storage_write = "out"')


def in_pass(*steps, targets=("target",)):
    color = ", ".join(f'{{ name = "{name}", layout = "GENERAL" }}' for name in targets)
    return ", ".join([step("begin_rendering", f"color = [{color}]"), *steps, step("end_rendering")])


def draw(fields, op="draw"):
    return in_pass(step(op, fields))


def mesh(fields):
    return draw(fields, "draw_mesh")


def build(fields, dst="blas"):
    return step("build_acceleration_structure", f'dst = "{dst}", scratch = "scratch", {fields}')


def copy(src, dst, mode="clone"):
    return step("copy_acceleration_structure", f'src = "{src}", dst = "{dst}", mode = "{mode}"')


def trace(fields=""):
    return step("trace_rays", f'acceleration_structure = "tlas", storage_write = "out"{fields}')


def frame(*steps, top="", declared=DECLARED):
    return path_of(f'readback = ["out", "target"]\n{top}\nsteps = [{", ".join(steps)}]\n{declared}')


BOTTOM, TOP = build('vertices = "vertices"'), build('instances = "instances"', "tlas")
_GENERAL = '{{ name = "{}", layout = "GENERAL" }}'.format
_X, _TEXELS = '"x"', '{ name = "x", format = "R8G8B8A8_UNORM" }'
_OF_X, _QUERY = '{ storage_read = "x" }', '{ acceleration_structure = "tlas" }'
_CAPTURE = 'vertices = 8, transform_feedback = "x", counters = "count"'

# Each frame's steps, and the resource, stage and access of the later side of one of its hazards.
FRAMES = {
    "uniform texels": ((writes("x"), reads(_X, "sampled")), "x COMPUTE_SHADER SHADER_SAMPLED_READ"),
    "storage texels": ((fill("x"), reads(_TEXELS, "storage")), "x COMPUTE_SHADER SHADER_STORAGE_READ"),
    "atomic buffer": ((fill("x"), reads(_X, "atomic")), "x COMPUTE_SHADER SHADER_STORAGE_READ"),
    "atomic texels": (
        (step("dispatch", 'atomic = { name = "x", format = "R32_SINT" }'), reads(_X)),
        "x COMPUTE_SHADER SHADER_STORAGE_READ",
    ),
    "atomic image": (
        (draw('fragment = { atomic = "words" }'), reads('"words"')),
        "words COMPUTE_SHADER SHADER_STORAGE_READ",
    ),
    "3D image": (
        (writes("volume"), reads(_GENERAL("volume"), "sampled")),
        "volume COMPUTE_SHADER SHADER_SAMPLED_READ",
    ),
    "signed target": (
        (in_pass(step("draw"), targets=["signed"]), reads(_GENERAL("signed"), "sampled")),
        "signed COMPUTE_SHADER SHADER_SAMPLED_READ",
    ),
    "compressed": (
        (step("copy", f'src = "x", dst = {_GENERAL("blocks")}'), reads(_GENERAL("blocks"), "sampled")),
        "blocks COMPUTE_SHADER SHADER_SAMPLED_READ",
    ),
    "control": (
        (writes("x"), draw(f"tess_control = {_OF_X}")),
        "x TESSELLATION_CONTROL_SHADER SHADER_STORAGE_READ",
    ),
    "evaluation": (
        (writes("x"), draw('vertices = 9, tess_evaluation = { uniform = "x" }, geometry = {}')),
        "x TESSELLATION_EVALUATION_SHADER UNIFORM_READ",
    ),
    "geometry": (
        (reads(_X), draw('geometry = { storage_write = "x" }')),
        "x GEOMETRY_SHADER SHADER_STORAGE_WRITE",
    ),
    "task": ((writes("x"), mesh(f"task = {_OF_X}, groups = 3")), "x TASK_SHADER_EXT SHADER_STORAGE_READ"),
    "mesh": ((writes("x"), mesh(f"mesh = {_OF_X}, count = 2")), "x MESH_SHADER_EXT SHADER_STORAGE_READ"),
    "mesh arguments": (
        (writes("args"), mesh('indirect = "args", draws = 2, stride = 16')),
        "args DRAW_INDIRECT INDIRECT_COMMAND_READ",
    ),
    "mesh count": (
        (fill("count"), mesh('task = {}, indirect = "args", count_buffer = "count"')),
        "count DRAW_INDIRECT INDIRECT_COMMAND_READ",
    ),
    "draw count": (
        (writes("count"), draw('index_buffer = "y", indirect = "args", count_buffer = "count"')),
        "count DRAW_INDIRECT INDIRECT_COMMAND_READ",
    ),
    "short indices": (
        (fill("y"), draw('index_buffer = "y", index_bytes = 2, vertex_buffer = ["x"], strides = 12')),
        "y INDEX_INPUT INDEX_READ",
    ),
    "predicate": (
        (
            writes("count"),
            step("dispatch", 'predicate = "count", storage_write = "out"'),
            draw('predicate = "count"'),
        ),
        "count CONDITIONAL_RENDERING_EXT CONDITIONAL_RENDERING_READ_EXT",
    ),
    "transform feedback": ((draw(_CAPTURE), reads(_X)), "x COMPUTE_SHADER SHADER_STORAGE_READ"),
    "resumed feedback": (
        (fill("count"), draw(f'{_CAPTURE}, resume_from = "count", geometry = {{}}')),
        "count TRANSFORM_FEEDBACK_EXT TRANSFORM_FEEDBACK_COUNTER_READ_EXT",
    ),
    "byte count": (
        (draw(_CAPTURE), draw('byte_count = "count"')),
        "count DRAW_INDIRECT INDIRECT_COMMAND_READ",
    ),
    "blending": (
        (
            writes("second"),
            in_pass(step("draw", 'blend = "second", unwritten = "target"'), targets=["target", "second"]),
        ),
        "second COLOR_ATTACHMENT_OUTPUT COLOR_ATTACHMENT_WRITE",
    ),
    "vertices": ((writes("vertices"), BOTTOM), "vertices ACCELERATION_STRUCTURE_BUILD_KHR SHADER_READ"),
    "indices": (
        (fill("indices"), build('vertices = "vertices", indices = "indices", transforms = "y"')),
        "indices ACCELERATION_STRUCTURE_BUILD_KHR SHADER_READ",
    ),
    "boxes": ((writes("x"), build('aabbs = "x"')), "x ACCELERATION_STRUCTURE_BUILD_KHR SHADER_READ"),
    "instances": (
        (writes("instances"), TOP, trace()),
        "instances ACCELERATION_STRUCTURE_BUILD_KHR SHADER_READ",
    ),
    "copied instances": (
        (fill("x"), step("copy", 'src = { name = "x", size = 192 }, dst = "instances"'), TOP, trace()),
        "instances ACCELERATION_STRUCTURE_BUILD_KHR SHADER_READ",
    ),
    "scratch": (
        (BOTTOM, build('vertices = "vertices"', "other")),
        "scratch ACCELERATION_STRUCTURE_BUILD_KHR ACCELERATION_STRUCTURE_WRITE_KHR",
    ),
    "bottom level": (
        (BOTTOM, TOP),
        "blas ACCELERATION_STRUCTURE_BUILD_KHR ACCELERATION_STRUCTURE_READ_KHR",
    ),
    "update": (
        (trace(), build('src = "tlas", instances = "instances"', "tlas")),
        "tlas ACCELERATION_STRUCTURE_BUILD_KHR ACCELERATION_STRUCTURE_WRITE_KHR",
    ),
    "trace": ((TOP, trace()), "tlas RAY_TRACING_SHADER_KHR ACCELERATION_STRUCTURE_READ_KHR"),
    "ray query": (
        (TOP, reads('"tlas"', "acceleration_structure")),
        "tlas COMPUTE_SHADER ACCELERATION_STRUCTURE_READ_KHR",
    ),
    "fragment query": (
        (TOP, draw(f"fragment = {_QUERY}")),
        "tlas FRAGMENT_SHADER ACCELERATION_STRUCTURE_READ_KHR",
    ),
    "binding table": (
        (
            fill("table"),
            trace(', binding_table = [{ name = "table", size = 64 }, { name = "table", offset = 64 }]'),
        ),
        "table RAY_TRACING_SHADER_KHR SHADER_BINDING_TABLE_READ_KHR",
    ),
    "trace arguments": (
        (writes("args"), trace(', indirect = "args"')),
        "args DRAW_INDIRECT INDIRECT_COMMAND_READ",
    ),
    "compaction": (
        (BOTTOM, copy("blas", "other", "compact")),
        "blas ACCELERATION_STRUCTURE_COPY_KHR ACCELERATION_STRUCTURE_READ_KHR",
    ),
    "clone": (
        (copy("tlas2", "tlas"), trace()),
        "tlas RAY_TRACING_SHADER_KHR ACCELERATION_STRUCTURE_READ_KHR",
    ),
    "serialization": (
        (copy("other", "bytes", "serialize"), copy("bytes", "blas", "deserialize")),
        "bytes ACCELERATION_STRUCTURE_COPY_KHR TRANSFER_READ",
    ),
    "size query": (
        (BOTTOM, step("query_acceleration_structure", 'src = "blas"')),
        "blas ACCELERATION_STRUCTURE_COPY_KHR ACCELERATION_STRUCTURE_READ_KHR",
    ),
}


def joined(*names):
    """The steps of several frames in one, with the barriers that they lack."""
    return barrierlab.fix(frame(*(each for name in names for each in FRAMES[name][0]))).path


# Together they make every call, object and descriptor that the frames make.
EXPORTED = {
    "texels and meshes": partial(
        joined,
        "uniform texels",
        "storage texels",
        "mesh count",
        "predicate",
        "byte count",
        "resumed feedback",
    ),
    "ray tracing": partial(
        joined,
        "indices",
        "instances",
        "update",
        "binding table",
        "trace arguments",
        "serialization",
        "size query",
    ),
}
