"""The `main` of each generated stage, around the accesses of a `Body`.

Each stage before the fragment shader passes on `uv` and `digests`, whose `x` is the same in every fragment.
"""

from collections.abc import Sequence

from barrierlab.lowering.shaders.generate import GROUP_SIZE, Body, texel_value, type_prefix
from barrierlab.path.memory import ImageRange, image_of
from barrierlab.path.model import Path
from barrierlab.spec.tables import Format

POINT_SIZE = 3
CAPTURED_BYTES = 4  # of a vertex, in each transform feedback buffer

_OUTPUTS = "layout(location = 0) out vec2 uv;", "layout(location = 7) flat out uvec2 digests;"
_ARRAYED_OUTPUTS = [line.replace(";", "[];") for line in _OUTPUTS]
_INPUTS = "layout(location = 0) in vec2 uv_in[];", "layout(location = 7) flat in uvec2 digests_in[];"
_PAYLOAD = "taskPayloadSharedEXT uvec2 payload;"


def _linear(at: str, grid: str, seed: str) -> list[str]:
    return [
        "void main() {",
        f"    uvec3 grid = {grid}, at = {at};",
        "    uint lane = at.x + grid.x * (at.y + grid.y * at.z);",
        "    uint lanes = min(last_lanes, grid.x * grid.y * grid.z);",
        f"    if (lane < lanes) visit(lane, lanes, {seed});",
        "}",
    ]


def compute_source(body: Body) -> str:
    grid = f"gl_NumWorkGroups * uvec3({GROUP_SIZE}, 1, 1)"
    main = _linear("gl_GlobalInvocationID", grid, "stir(value, uvec4(grid, 0))")
    return body.source(f"layout(local_size_x = {GROUP_SIZE}) in;", *main)


def ray_generation_source(body: Body) -> str:
    """It traces with ray queries, and so calls no other shader of the binding table."""
    return body.source(*_linear("gl_LaunchIDEXT", "gl_LaunchSizeEXT", "stir(value, uvec4(grid, 0))"))


def _captures(count: int) -> list[str]:
    layout = (
        "layout(location = {1}, xfb_buffer = {0}, xfb_offset = 0, xfb_stride = {2}) out uint captured{0};"
    )
    return [layout.format(k, 8 + k, CAPTURED_BYTES) for k in range(count)]


def _captured(count: int) -> list[str]:
    return [f"    captured{k} = stir(h, {k}u);" for k in range(count)]


def _position(writes_depth: bool, target: str = "gl_Position", uv: str = "uv") -> list[str]:
    return [
        f"    float depth = {'0.25 + float(h >> 16) / 131072.0' if writes_depth else '0.125'};",
        f"    {target} = vec4({uv} * 2.0 - 1.0, depth, 1.0);",
    ]


def vertex_source(body: Body, attributes: int, points: bool, writes_depth: bool, captures: int) -> str:
    """One triangle that covers the render area, or a point for each vertex."""
    return body.source(
        *(f"layout(location = {k}) in uvec4 a{k};" for k in range(attributes)),
        *_OUTPUTS,
        *_captures(captures),
        "void main() {",
        "    uint h = visit(uint(gl_VertexIndex) % vertex_lanes, vertex_lanes, value);",
        *(f"    h = stir(h, a{k});" for k in range(attributes)),
        *(
            [
                "    h = stir(stir(h, uint(gl_VertexIndex)), uint(gl_InstanceIndex));",
                "    uv = unpackUnorm2x16(h) * 0.98 + 0.01;",
                f"    gl_PointSize = {POINT_SIZE}.0;",
                "    digests = uvec2(value, h);",
            ]
            if points
            else [
                "    uv = vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 2.0;",
                "    digests = uvec2(h, gl_InstanceIndex);",
            ]
        ),
        *_position(writes_depth),
        *_captured(captures),
        "}",
    )


def _visit_primitive(id: str, points: bool) -> list[str]:
    """Leaves in `passed` the digests with this stage's own."""
    return [
        f"    uint h = visit(uint({id}) % vertex_lanes, vertex_lanes, digests_in[0].x);",
        "    uvec2 passed = digests_in[0];",
        f"    passed.{'y = stir(h, passed.y)' if points else 'x = h'};",
    ]


def control_source(body: Body, points: bool) -> str:
    """A patch is one point or one triangle, and is not subdivided."""
    return body.source(
        f"layout(vertices = {1 if points else 3}) out;",
        *_INPUTS,
        *_ARRAYED_OUTPUTS,
        "void main() {",
        *_visit_primitive("gl_PrimitiveID", points),
        "    uv[gl_InvocationID] = uv_in[gl_InvocationID];",
        "    digests[gl_InvocationID] = passed;",
        "    gl_out[gl_InvocationID].gl_Position = gl_in[gl_InvocationID].gl_Position;",
        "    gl_TessLevelOuter = float[4](1.0, 1.0, 1.0, 1.0);",
        "    gl_TessLevelInner = float[2](1.0, 1.0);",
        "}",
    )


def evaluation_source(body: Body, points: bool, captures: int) -> str:
    def mixed(value: str) -> str:
        corners = (f"gl_TessCoord[{k}] * {value.format(k)}" for k in range(3))
        return value.format(0) if points else " + ".join(corners)

    return body.source(
        f"layout({'isolines, point_mode' if points else 'triangles'}) in;",
        *_INPUTS,
        *_OUTPUTS,
        *_captures(captures),
        "void main() {",
        *_visit_primitive("gl_PrimitiveID", points),
        f"    uv = {mixed('uv_in[{}]')};",
        "    digests = passed;",
        f"    gl_Position = {mixed('gl_in[{}].gl_Position')};",
        *[f"    gl_PointSize = {POINT_SIZE}.0;"] * points,
        *_captured(captures),
        "}",
    )


def geometry_source(body: Body, points: bool, captures: int) -> str:
    return body.source(
        f"layout({'points' if points else 'triangles'}) in;",
        f"layout({'points, max_vertices = 1' if points else 'triangle_strip, max_vertices = 3'}) out;",
        *_INPUTS,
        *_OUTPUTS,
        *_captures(captures),
        "void main() {",
        *_visit_primitive("gl_PrimitiveIDIn", points),
        "    for (int k = 0; k < gl_in.length(); k++) {",
        "        uv = uv_in[k];",
        "        digests = passed;",
        "        gl_Position = gl_in[k].gl_Position;",
        *[f"        gl_PointSize = {POINT_SIZE}.0;"] * points,
        *(f"    {line}" for line in _captured(captures)),
        "        EmitVertex();",
        "    }",
        "}",
    )


_IS_FIRST = "    bool first = gl_WorkGroupID == uvec3(0);"
_GRID = "stir(0u, uvec4(gl_NumWorkGroups, 0))"


def task_source(body: Body) -> str:
    """The first group makes the accesses, and emits one mesh group."""
    return body.source(
        "layout(local_size_x = 1) in;",
        _PAYLOAD,
        "void main() {",
        _IS_FIRST,
        f"    payload = uvec2(first ? visit(0u, 1u, value) : 0u, {_GRID});",
        "    EmitMeshTasksEXT(first ? 1u : 0u, 1u, 1u);",
        "}",
    )


def mesh_source(body: Body, has_task: bool, writes_depth: bool) -> str:
    """The first group makes the accesses, and one triangle that covers the render area."""
    corner = _position(writes_depth, "gl_MeshVerticesEXT[k].gl_Position", "corner")
    return body.source(
        "layout(local_size_x = 1) in;",
        "layout(triangles, max_vertices = 3, max_primitives = 1) out;",
        *_ARRAYED_OUTPUTS,
        _PAYLOAD if has_task else f"#define payload uvec2(value, {_GRID})",
        "void main() {",
        _IS_FIRST,
        "    SetMeshOutputsEXT(first ? 3u : 0u, first ? 1u : 0u);",
        "    if (!first) return;",
        "    uint h = visit(0u, 1u, payload.x);",
        "    for (int k = 0; k < 3; k++) {",
        "        vec2 corner = vec2(k & 1, k >> 1) * 2.0;",
        "        uv[k] = corner;",
        "        digests[k] = uvec2(h, payload.y);",
        *(f"    {line}" for line in corner),
        "    }",
        "    gl_PrimitiveTriangleIndicesEXT[0] = uvec3(0, 1, 2);",
        "}",
    )


def input_attachment(path: Path, number: int, index: int | None, part: ImageRange) -> tuple[str, str]:
    """Its declaration and its load."""
    image = image_of(path, part.name)
    type = f"{type_prefix(image.format, part.aspects)}subpassInput{'MS' * (image.samples > 1)}"
    declaration = f"layout(binding = {number}, input_attachment_index = {index}) uniform {type} b{number};"
    samples = [f", {sample}" for sample in range(image.samples)] if image.samples > 1 else [""]
    return declaration, "    " + " ".join(f"h = stir(h, subpassLoad(b{number}{s}));" for s in samples)


def fragment_source(
    body: Body,
    attachments: Sequence[tuple[str, str]],
    outputs: Sequence[Format],
    has_digests: bool,
    sets_depth: bool,
) -> str:
    """`attachments` are those that it reads at its own pixel, each as a declaration and a load."""
    shade = "vec4(unpackUnorm4x8(stir(h, {0}u)).rgb * 0.7 + gl_FragCoord.xyx / vec3(extent.xyx) * 0.3, 0.75)"
    return body.source(
        *(declaration for declaration, _ in attachments),
        "layout(location = 7) flat in uvec2 digests;" if has_digests else "#define digests uvec2(value)",
        *(f"layout(location = {k}) out {type_prefix(format)}vec4 c{k};" for k, format in enumerate(outputs)),
        "void main() {",
        "    uint pixel = uint(gl_FragCoord.y) * extent.x + uint(gl_FragCoord.x);",
        "    uint h = stir(visit(pixel % last_lanes, last_lanes, digests.x), digests.y);",
        *(load for _, load in attachments),
        *(
            f"    c{k} = {texel_value(format, f'stir(h, {k}u)') if type_prefix(format) else shade.format(k)};"
            for k, format in enumerate(outputs)
        ),
        *["    gl_FragDepth = 0.25 + float(h >> 16) / 131072.0;"] * sets_depth,
        "}",
    )
