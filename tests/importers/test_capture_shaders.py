"""What an import makes of SPIR-V: every stage, addresses, indexed arrays, descriptor buffers and rays."""

import functools
import struct

import pytest

from barrierlab.analysis.check import analyze
from barrierlab.path.commands.base import ref_text
from tests.importers.script import Script, extent, layout, masks
from tests.importers.tools import compiled, faults, imported
from tests.importers.verdicts import keeps_its_barriers, status

WHOLE = 2**64 - 1
COMPUTE = {"pipelineBindPoint": "VK_PIPELINE_BIND_POINT_COMPUTE"}
EXTENSIONS = (
    """buffer_reference2 buffer_reference_uvec2 shader_explicit_arithmetic_types_int64 nonuniform_qualifier"""
)
HEAD = "".join(f"#extension GL_EXT_{name} : require\n" for name in EXTENSIONS.split())


@pytest.fixture
def s():
    return Script()


@pytest.fixture(scope="module")
def code(tmp_path_factory):
    """As the bytes that a converter prints."""
    file = tmp_path_factory.mktemp("shaders") / "a.spv"

    @functools.cache
    def compile(glsl, stage="comp", *options):
        return list(
            compiled(HEAD + glsl, stage, file, "--target-env", "vulkan1.2", "--glsl-version", "460", *options)
        )

    return compile


def addressed(s, name, address, size=1024):
    buffer = s.buffer(name, size)
    s.call("GetBufferDeviceAddress", result=hex(address), pInfo={"buffer": buffer})
    return buffer


def push(s, data, offset=0, stages="VK_SHADER_STAGE_COMPUTE_BIT"):
    s.cmd("PushConstants", stageFlags=stages, offset=offset, size=len(data), pValues=list(data))


def dispatched(s):
    s.cmd("Dispatch")
    s.submit()
    return imported(s.text)


def accesses(uses):
    """By field. A `?` marks what may not happen."""
    fields = (
        "uniform",
        "sampled",
        "storage_read",
        "storage_write",
        "storage",
        "atomic",
        "acceleration_structure",
    )
    return {
        field: " ".join(ref_text(ref) + "?" * (ref.accessed == "possibly") for ref in refs)
        for field in fields
        if (refs := getattr(uses, field))
    }


def last(path, op="dispatch"):
    return [step for step in path.steps if step.op == op][-1]


POINTERS = """layout(buffer_reference) buffer Words { uint v[4]; };
layout(buffer_reference) buffer List { Words next; };
struct Pair { Words src; Words dst; };
layout(push_constant) uniform P { %s } p; void store(Words to, uint v) { to.v[0] = v; }
void main() { uint i = gl_GlobalInvocationID.x; %s }"""
ANY = "a? b? c?"


@pytest.mark.parametrize("options", [(), ("-Os",)])
@pytest.mark.parametrize(
    ("members", "body", "expected"),
    [
        (
            "Words src; Words dst;",
            "p.dst.v[i] = p.src.v[i];",
            {"storage_read": "a?", "storage_write": "b[256..]?"},
        ),
        ("Pair pair;", "Pair own = p.pair; store(own.dst, 1);", {"storage_write": "b[256..]?"}),
        ("uvec2 both[2];", "atomicAdd(Words(p.both[1]).v[0], 1);", {"atomic": "b[256..]?"}),
        ("uint64_t src; uint64_t dst;", "Words(p.dst + 16 * i).v[0] = 1;", {"storage_write": "b?"}),
        (
            "Words src; Words dst;",
            "for (Words w = p.dst; i-- > 0; w -= 1) w.v[0] = 1;",
            {"storage_write": "b?"},
        ),
        ("Words src; Words dst;", "store(i > 0 ? p.src : p.dst, 1);", {"storage_write": "a? b[256..]?"}),
        ("List list;", "p.list.next.v[0] = 1;", {"storage_write": "b? c?", "storage": "a?"}),
        ("Words both[2];", "p.both[i].v[0] = 1;", {"storage_write": ANY}),
        ("Words src; Words dst; Words unset;", "p.unset.v[0] = 1;", {"storage_write": ANY}),
    ],
)
def test_an_address_leads_to_the_buffer_that_push_constants_name(s, code, members, body, expected, options):
    for n, name in enumerate("abcd", 1):
        buffer = addressed(s, name, n << 32)
    s.call("DestroyBuffer", buffer=buffer)
    s.buffer("plain")
    s.compute(code=code(POINTERS % (members, body), "comp", *options))
    push(s, struct.pack("<QQ", 1 << 32, 3 << 32))
    push(s, struct.pack("<Q", (2 << 32) + 256), 8)
    push(s, bytes(16), stages="VK_SHADER_STAGE_VERTEX_BIT")
    path = dispatched(s)
    assert accesses(last(path)) == expected and not path.has_gaps


@pytest.mark.parametrize(
    ("filled", "synchronized", "expected"), [("a", False, 4), ("a", True, 0), ("b", False, 0)]
)
def test_a_hazard_through_an_address_is_possible_and_its_barrier_stays(
    s, code, filled, synchronized, expected
):
    s.fill({"a": addressed(s, "a", 4096), "b": addressed(s, "b", 8192)}[filled])
    if synchronized:
        s.barrier(masks("CLEAR", "TRANSFER_WRITE", "COMPUTE_SHADER", "SHADER_STORAGE_WRITE"))
    s.compute(code=code(POINTERS % ("Words dst;", "p.dst.v[0] = 1;")))
    push(s, struct.pack("<Q", 4096))
    path = dispatched(s)
    assert status(path) == expected and keeps_its_barriers(path)


def test_an_address_in_a_capture_that_shows_none_is_unseen(s, code):
    s.compute(code=code(POINTERS % ("Words dst;", "p.dst.v[0] = 1;")))
    assert last(dispatched(s)).incomplete


ARRAY = """layout(binding = 0) buffer B { uint v; } b[]; layout(push_constant) uniform P { uint src, dst; } p;
uint load(uint n) { return b[n].v; } void main() { uint i = gl_WorkGroupID.x; %s }"""


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("b[p.dst].v = load(p.src & 0xFF);", {"storage_read": "b", "storage_write": "c"}),
        ("b[(p.src >> 8) - 1].v += 1;", {"storage": "a"}),
        ("b[i > 0 ? p.dst : 0].v = 1;", {"storage_write": "a? c?"}),
        ("b[p.dst].v = b[i].v;", {"storage_read": ANY, "storage_write": "c"}),
        ("for (uint n = 0; n < p.dst; n++) b[n].v = 1;", {"storage_write": ANY}),
    ],
)
def test_an_index_from_push_constants_picks_its_descriptor(s, code, body, expected):
    s.write(s.compute("STORAGE_BUFFER", code=code(ARRAY % body), count=8), *map(s.buffer, "abc"))
    push(s, struct.pack("<II", 0x101, 2))
    path = dispatched(s)
    assert accesses(last(path)) == expected and not path.has_gaps


TEXTURES = """layout(binding = 0) uniform sampler2D t[]; shared vec4 texel;
void main() { texel = texelFetch(t[gl_WorkGroupID.x], ivec2(0), 0); }"""


@pytest.mark.parametrize(("to", "expected"), [("COMPUTE_SHADER", 0), ("FRAGMENT_SHADER", 4)])
def test_of_many_textures_only_those_count_that_are_readable_and_in_use(s, code, to, expected):
    images = [s.image(f"t{n}") for n in range(100)]
    for image in images:
        s.transition(image, "UNDEFINED", "SHADER_READ_ONLY_OPTIMAL")
    s.submit()
    s.end_frame()
    for image in images[:2]:
        s.transition(image, "UNDEFINED", "TRANSFER_DST_OPTIMAL")
        s.clear(image)
    between = masks("CLEAR", "TRANSFER_WRITE", to, "SHADER_SAMPLED_READ")
    s.transition(images[1], "TRANSFER_DST_OPTIMAL", "SHADER_READ_ONLY_OPTIMAL", between)
    descriptors = s.compute("COMBINED_IMAGE_SAMPLER", code=code(TEXTURES), count=200)
    infos = [
        {"imageView": s.view(image), "imageLayout": layout("SHADER_READ_ONLY_OPTIMAL")} for image in images
    ]
    s.write(descriptors, type="COMBINED_IMAGE_SAMPLER", pImageInfo=infos)
    s.cmd("Dispatch")
    s.submit()
    path = imported(s.text, (2, 2))
    assert (accesses(last(path)), set(path.images), status(path)) == (
        {"sampled": "t1?"},
        {"t0", "t1"},
        expected,
    )


COPIES = (
    "layout(binding = 0) buffer A { uint a; }; layout(binding = 1) buffer B { uint b; }; void main() { %s }"
)


@pytest.mark.parametrize(
    ("in_place", "usage", "expected"),
    [
        (True, 0, {"storage_read": "a[0..64]", "storage_write": "b[0..64]"}),
        (False, 0, {"storage": "b[0..64]? a[0..64]?"}),
        (True, 2, {"storage": "b[0..64]? a[0..64]?"}),
    ],
)
def test_descriptors_in_a_buffer_are_placed_by_where_the_program_gets_them(
    s, code, in_place, usage, expected
):
    table = s.new("Buffer", "table", size=1024, usage=usage)
    s.call("AllocateMemory", pAllocateInfo={"memoryTypeIndex": 0, "allocationSize": 4096}, pMemory=5)
    s.call("BindBufferMemory", buffer=table, memory=5, memoryOffset=1024)
    s.call("MapMemory", memory=5, offset=512, ppData="0x7000200")
    s.call("GetBufferDeviceAddress", result=1 << 20, pInfo={"buffer": table})
    s.compute("STORAGE_BUFFER", "STORAGE_BUFFER", code=code(COPIES % "b = a;"))
    for binding, name in ((1, "b"), (0, "a")):
        addressed(s, name, address := (binding + 1) << 32)
        s.call(
            "GetDescriptorSetLayoutBindingOffsetEXT",
            layout=s.set_layout,
            binding=binding,
            pOffset=32 * binding,
        )
        info = {
            "type": "VK_DESCRIPTOR_TYPE_STORAGE_BUFFER",
            "data": {"pStorageBuffer": {"address": address, "range": 64}},
        }
        pointer = 0x7000000 + 1024 + 256 + 32 * binding if in_place else 0x9000
        s.call("GetDescriptorEXT", pDescriptorInfo=info, dataSize=16, pDescriptor=pointer)
    s.cmd("BindDescriptorBuffersEXT", pBindingInfos=[{"address": 1 << 20}])
    s.cmd(
        "SetDescriptorBufferOffsetsEXT",
        **COMPUTE,
        layout=s.layout,
        firstSet=0,
        pBufferIndices=[0],
        pOffsets=[256],
    )
    path = dispatched(s)
    assert accesses(last(path)) == expected and not path.has_gaps
    assert [step.accesses[0].name for step in path.steps if step.op == "command"] == ["table"] * bool(usage)


@pytest.mark.parametrize(("body", "expected"), [("atomicAdd(a, 1);", 0), ("atomicAdd(a, 1); a = 0;", 1)])
def test_atomics_do_not_race_with_each_other(s, code, body, expected):
    s.write(s.compute("STORAGE_BUFFER", code=code(COPIES % body)), s.buffer("a"))
    s.cmd("Dispatch")
    assert status(dispatched(s)) == expected


@pytest.mark.parametrize(("offset", "expected"), [(4, {("RAW", "a")}), (0, set())])
def test_a_texel_buffer_is_its_views_range(s, code, offset, expected):
    glsl = "layout(binding = 0) uniform samplerBuffer t; shared vec4 v; void main() { v = texelFetch(t, 0); }"
    view = s.new(
        "BufferView",
        out="pView",
        buffer=(a := s.buffer("a")),
        format="VK_FORMAT_R16_SFLOAT",
        offset=4,
        range=6,
    )
    s.cmd("UpdateBuffer", dstBuffer=a, dstOffset=offset, dataSize=4)
    s.write(
        s.compute("UNIFORM_TEXEL_BUFFER", code=code(glsl)),
        type="UNIFORM_TEXEL_BUFFER",
        pTexelBufferView=[view],
    )
    path = dispatched(s)
    assert faults(path) == expected and last(path).sampled[0].format == "R16_SFLOAT"


READS = "layout(binding = 0) uniform U { float u; }; "
STAGES = {
    "TESSELLATION_CONTROL": ("tesc", "layout(vertices = 3) out; void main() { gl_TessLevelInner[0] = u; }"),
    "TESSELLATION_EVALUATION": ("tese", "layout(triangles) in; void main() { gl_Position.x = u; }"),
    "GEOMETRY": (
        "geom",
        "layout(points) in; layout(points, max_vertices = 1) out; void main() { gl_Position.x = u; }",
    ),
    "TASK": ("task", "void main() { EmitMeshTasksEXT(uint(u), 1, 1); }"),
    "MESH": (
        "mesh",
        "layout(points, max_vertices = 1, max_primitives = 1) out;"
        " void main() { SetMeshOutputsEXT(uint(u), 1); }",
    ),
}


@pytest.mark.parametrize("name", STAGES)
@pytest.mark.parametrize("is_right", [True, False])
def test_each_stage_reads_in_its_own(s, code, name, is_right):
    suffix, glsl = STAGES[name]
    is_mesh = suffix in ("task", "mesh")
    s.fill(a := s.buffer("a"))
    s.barrier(masks("CLEAR", "TRANSFER_WRITE", f"{name if is_right else 'FRAGMENT'}_SHADER", "UNIFORM_READ"))
    shader = code("#extension GL_EXT_mesh_shader : require\n" * is_mesh + READS + glsl, suffix)
    stages = {name: shader}
    if name.startswith("TESS"):
        other = next(other for other in STAGES if other.startswith("TESS") and other != name)
        stages[other] = code("const float u = 1; " + STAGES[other][1], STAGES[other][0])
    s.write(s.pipeline("Graphics", stages, "UNIFORM_BUFFER"), a, type="UNIFORM_BUFFER")
    s.cmd(
        "BeginRendering",
        pRenderingInfo={"renderArea": {"extent": extent(4)}, "layerCount": 1, "pColorAttachments": []},
    )
    s.cmd("DrawMeshTasksEXT" if is_mesh else "Draw")
    s.cmd("EndRendering")
    s.submit()
    path = imported(s.text)
    assert faults(path) == (set() if is_right else {("RAW", "a")}) and not path.has_gaps


RAYS = """#extension GL_EXT_ray_tracing : require
layout(binding = 0) uniform accelerationStructureEXT scene; layout(location = 0) rayPayloadEXT float hit;
void main() { traceRayEXT(scene, 0, 255, 0, 0, 0, vec3(0), 0, vec3(1), 1, 0); }"""
BUILD = "ACCELERATION_STRUCTURE_BUILD"
WRITE, READ = "ACCELERATION_STRUCTURE_WRITE", "ACCELERATION_STRUCTURE_READ"


def built(s, name, level, scratch, geometry):
    kind = f"VK_ACCELERATION_STRUCTURE_TYPE_{level}_LEVEL_KHR"
    made = s.new(
        "AccelerationStructureKHR",
        out="pAccelerationStructure",
        buffer=s.buffer(name),
        offset=0,
        size=512,
        type=kind,
    )
    (member,) = geometry
    info = {
        "type": kind,
        "mode": "VK_BUILD_ACCELERATION_STRUCTURE_MODE_BUILD_KHR",
        "dstAccelerationStructure": made,
        "pGeometries": [{"geometryType": f"VK_GEOMETRY_TYPE_{member.upper()}_KHR", "geometry": geometry}],
        "scratchData": {"deviceAddress": scratch},
    }
    s.call(
        "GetAccelerationStructureBuildSizesKHR",
        pBuildInfo=info,
        pMaxPrimitiveCounts=[2],
        pSizeInfo={"buildScratchSize": 256},
    )
    s.cmd(
        "BuildAccelerationStructuresKHR",
        pInfos=[info],
        ppBuildRangeInfos=[[{"primitiveCount": 2, "primitiveOffset": 0}]],
    )
    return made


@pytest.mark.parametrize(
    ("lacks", "expected", "possible"),
    [
        ("", set(), set()),
        ("inputs", {("RAW", "inputs")}, set()),
        ("table", {("RAW", "table")}, set()),
        ("levels", set(), {("RAW", "bottom")}),
        ("scratch", {("RAW", "scratch"), ("WAW", "scratch")}, set()),
        ("trace", {("RAW", "top")}, {("RAW", "bottom")}),
    ],
)
def test_structures_are_built_and_traced(s, code, lacks, expected, possible):
    def barrier(name, *between):
        if name != lacks:
            s.barrier(masks(*between))

    s.fill(addressed(s, "inputs", 1 << 20))
    s.fill(addressed(s, "table", 2 << 20))
    addressed(s, "scratch", 3 << 20)
    barrier("inputs", "CLEAR", "TRANSFER_WRITE", BUILD, "SHADER_READ")
    triangles = {
        "vertexData": {"deviceAddress": 1 << 20},
        "vertexStride": 12,
        "indexType": "VK_INDEX_TYPE_NONE_KHR",
    }
    built(s, "bottom", "BOTTOM", 3 << 20, {"triangles": triangles})
    if lacks == "scratch":
        s.barrier(masks(BUILD, WRITE, BUILD, READ), buffer=s.named["bottom"], offset=0, size=WHOLE)
    else:
        barrier("levels", BUILD, WRITE, BUILD, READ)
    scratch = (3 << 20) + (0 if lacks == "scratch" else 256)
    top = built(s, "top", "TOP", scratch, {"instances": {"data": {"deviceAddress": (1 << 20) + 512}}})
    barrier("table", "CLEAR", "TRANSFER_WRITE", "RAY_TRACING_SHADER", "SHADER_READ")
    barrier("trace", BUILD, WRITE, "RAY_TRACING_SHADER", READ)
    held = {
        "sType": "VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET_ACCELERATION_STRUCTURE_KHR",
        "pAccelerationStructures": [top],
    }
    descriptors = s.pipeline("RayTracing", {"RAYGEN": code(RAYS, "rgen")}, "ACCELERATION_STRUCTURE_KHR")
    s.write(descriptors, type="ACCELERATION_STRUCTURE_KHR", pNext=held)
    s.cmd("TraceRaysKHR", pRaygenShaderBindingTable={"deviceAddress": 2 << 20, "size": 64})
    s.submit()
    path = imported(s.text)
    assert (faults(path), {(f.kind, f.resource) for f in analyze(path).possible_faults}) == (
        expected,
        possible,
    )
    assert not path.has_gaps
