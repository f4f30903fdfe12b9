"""GLSL that makes a step's declared accesses and no others.

The elements of every binding are dealt out to lanes. A lane digests what it reads and writes words that
depend on the digest. A graphics stage may run a lane any number of times, so its writes are idempotent.
Sizes are read at run time, so that most steps share a few shaders.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from barrierlab.analysis.compile.accesses import Binding
from barrierlab.path.commands.base import Role
from barrierlab.path.memory import BufferRange, ImageRange, image_of, overlap
from barrierlab.path.model import Path
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import glsl_qualifier, is_integer

GROUP_SIZE = 64
MOST_READS = 16384  # of one binding by one lane. Past that, a lane reads evenly spaced elements
POINT_SIZE = 3

_PRELUDE = """\
layout(push_constant) uniform Push {
    uint value; uint work; uint frame; uint count; uvec2 extent; uint vertex_lanes; uint last_lanes;
};
uint stir(uint h, uint word) { h = (h ^ word) * 0x9E3779B1u; return h ^ (h >> 15); }
uint stir(uint h, uvec4 w) { return stir(stir(stir(stir(h, w.x), w.y), w.z), w.w); }
uint stir(uint h, vec4 w) { return stir(h, floatBitsToUint(w)); }
uint toil(uint h) { for (uint i = 0; i < work; i++) h = stir(h, i); return h; }
ivec4 texel(uint i, uvec3 s) {
    return ivec4(i % s.x, i / s.x % s.y, i / (s.x * s.y) % s.z, i / (s.x * s.y * s.z));
}
"""


@dataclass(frozen=True)
class _Element:
    """How to reach element `i` of one binding."""

    declaration: str
    count: str
    load: str
    store: str = ""  # takes the word as `w`
    opening: str = ""  # starts the block in which the others are valid


def _uniform(number: int, size: int) -> _Element:
    vectors, tail = divmod(max(size // 4, 1), 4)
    members = [f"uvec4 data[{vectors}];"] * bool(vectors) + [f"uint t{k};" for k in range(tail)]
    last = f"uvec4({', '.join(f'b{number}.t{k}' if k < tail else '0' for k in range(4))})"
    load = f"b{number}.data[i]" if vectors else last
    if vectors and tail:
        load = f"(i < {vectors}u ? b{number}.data[i] : {last})"
    declaration = f"layout(binding = {number}) uniform B{number} {{ {' '.join(members)} }} b{number};"
    return _Element(declaration, f"{vectors + bool(tail)}u", load)


def _qualifier(binding: Binding) -> str:
    return "" if binding.reads and binding.writes else "readonly " if binding.reads else "writeonly "


def _buffer(number: int, binding: Binding, graphics: bool, small: bool) -> _Element:
    item = f"b{number}.data[i]"
    declaration = (
        f"layout(binding = {number}) {_qualifier(binding)}buffer B{number} {{ uint data[]; }} b{number};"
    )
    load, word = item, "w"
    if binding.reads and binding.writes:
        load = f"({item} >> 16)" if graphics else item
        word = f"({item} & 0xFFFF0000u | stir(w, {load}) & 0xFFFFu)" if graphics else f"stir(w, {item})"
    store = f"{item} = 3u + ({word} & 3u);" if small else f"{item} = {word};"
    return _Element(declaration, f"uint(b{number}.data.length())", load, store)


def _image(path: Path, number: int, binding: Binding, part: ImageRange, graphics: bool) -> _Element:
    image, name = image_of(path, part.name), f"b{number}"
    prefix = "u" * (part.aspects == Aspect.STENCIL or is_integer(image.format))
    layered, multi = part.layers > 1, image.samples > 1
    shape = "2D" + "MS" * multi + "Array" * layered
    at = f"texel(i, size).{'xyz' if layered else 'xy'}" + ", texel(i, size).w" * multi
    count = "size.x * size.y * size.z" + f" * {image.samples}u" * multi

    def sized(query: str) -> str:
        return f"uvec3 size = uvec3({query}{'' if layered else ', 1'});"

    if binding.role == Role.SAMPLED:
        declaration = f"layout(binding = {number}) uniform {prefix}sampler{shape} {name};"
        if multi:
            return _Element(
                declaration, count, f"texelFetch({name}, {at})", "", "{ " + sized(f"textureSize({name})")
            )
        mips = f"for (int mip = 0; mip < textureQueryLevels({name}); mip++) {{ "
        return _Element(
            declaration,
            count,
            f"texelFetch({name}, {at}, mip)",
            "",
            mips + sized(f"textureSize({name}, mip)"),
        )
    layout = ", ".join(filter(None, [f"binding = {number}", glsl_qualifier(image.format)]))
    declaration = f"layout({layout}) uniform {_qualifier(binding)}{prefix}image{shape} {name};"
    load = f"imageLoad({name}, {at})"
    word = f"stir(w, {load})" if binding.reads and not graphics else "w"
    color = f"uvec4({word})" if prefix else f"unpackUnorm4x8({word})"
    if binding.reads and binding.writes and graphics:
        color, load = f"max({load}, {color})", "0u"
    store = f"imageStore({name}, {at}, {color});"
    return _Element(declaration, count, load, store, "{ " + sized(f"imageSize({name})"))


class Body:
    """The declarations of one stage's bindings, and `visit(lane, lanes, seed)`, which makes the accesses."""

    def __init__(
        self, path: Path, bound: Sequence[tuple[int, Binding]], small: Collection[str], graphics: bool
    ) -> None:
        self._bound = [(number, binding) for number, binding in bound if binding.role != Role.INPUT]
        self._elements = [
            _image(path, number, binding, binding.part, graphics)
            if not isinstance(binding.part, BufferRange)
            else _uniform(number, binding.part.size)
            if binding.role == Role.UNIFORM
            else _buffer(number, binding, graphics, binding.part.name in small)
            for number, binding in self._bound
        ]

    def _loops(self) -> Iterator[str]:
        written = [binding.part for _, binding in self._bound if binding.writes]
        pairs = [
            (binding, element) for (_, binding), element in zip(self._bound, self._elements, strict=True)
        ]
        for binding, element in pairs:
            if binding.reads:
                # A short input is read by every lane, unless other lanes are writing it.
                first = (
                    "lane" if any(overlap(binding.part, part) for part in written) else "lane % max(n, 1u)"
                )
                step = f"lanes * (1u + n / lanes / {MOST_READS}u)"
                yield f"    {element.opening or '{'} uint n = {element.count};"
                yield f"      for (uint i = {first}; i < n; i += {step}) h = stir(h, {element.load}); }}"
        yield "    h = toil(h);"
        for binding, element in pairs:
            if binding.writes:
                yield f"    {element.opening or '{'} uint n = {element.count};"
                yield "      for (uint i = lane; i < n; i += lanes) {"
                yield f"        uint w = stir(h, i); {element.store} }} }}"

    def source(self, *main: str) -> str:
        declarations = [element.declaration for element in self._elements]
        unformatted = any("image2D" in d and "writeonly" not in d and "," not in d for d in declarations)
        extension = ["#extension GL_EXT_shader_image_load_formatted : require"] * unformatted
        visit = ["uint visit(uint lane, uint lanes, uint h) {", *self._loops(), "    return h;", "}"]
        return "\n".join(["#version 450", *extension, _PRELUDE, *declarations, *visit, *main, ""])


def compute_source(body: Body) -> str:
    return body.source(
        f"layout(local_size_x = {GROUP_SIZE}) in;",
        "void main() {",
        f"    uvec3 grid = gl_NumWorkGroups * uvec3({GROUP_SIZE}, 1, 1), at = gl_GlobalInvocationID;",
        "    uint lane = at.x + grid.x * (at.y + grid.y * at.z);",
        "    uint lanes = min(last_lanes, grid.x * grid.y * grid.z);",
        "    if (lane < lanes) visit(lane, lanes, stir(value, uvec4(grid, 0)));",
        "}",
    )


def vertex_source(body: Body, attributes: int, points: bool, writes_depth: bool) -> str:
    """One triangle that covers the render area, or a point for each vertex."""
    return body.source(
        *(f"layout(location = {k}) in uvec4 a{k};" for k in range(attributes)),
        "layout(location = 0) out vec2 uv;",
        "layout(location = 7) flat out uvec2 digests;",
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
        f"    float depth = {'0.25 + float(h >> 16) / 131072.0' if writes_depth else '0.125'};",
        "    gl_Position = vec4(uv * 2.0 - 1.0, depth, 1.0);",
        "}",
    )


def _input(path: Path, number: int, index: int, part: ImageRange) -> tuple[str, str]:
    image = image_of(path, part.name)
    prefix = "u" * (part.aspects == Aspect.STENCIL or is_integer(image.format))
    type = f"{prefix}subpassInput{'MS' * (image.samples > 1)}"
    declaration = f"layout(binding = {number}, input_attachment_index = {index}) uniform {type} b{number};"
    samples = [f", {sample}" for sample in range(image.samples)] if image.samples > 1 else [""]
    return declaration, "    " + " ".join(f"h = stir(h, subpassLoad(b{number}{s}));" for s in samples)


def fragment_source(
    path: Path,
    body: Body,
    inputs: Sequence[tuple[int, int, ImageRange]],
    integer_outputs: Sequence[bool],
    has_digests: bool,
    sets_depth: bool,
) -> str:
    """`inputs` are binding, input attachment index and range. `digests.x` is the same in every fragment."""
    attachments = [_input(path, *each) for each in inputs]
    shade = "vec4(unpackUnorm4x8(stir(h, {0}u)).rgb * 0.7 + gl_FragCoord.xyx / vec3(extent.xyx) * 0.3, 0.75)"
    return body.source(
        *(declaration for declaration, _ in attachments),
        "layout(location = 7) flat in uvec2 digests;" if has_digests else "#define digests uvec2(value)",
        *(f"layout(location = {k}) out {'u' * is_int}vec4 c{k};" for k, is_int in enumerate(integer_outputs)),
        "void main() {",
        "    uint pixel = uint(gl_FragCoord.y) * extent.x + uint(gl_FragCoord.x);",
        "    uint h = stir(visit(pixel % last_lanes, last_lanes, digests.x), digests.y);",
        *(load for _, load in attachments),
        *(
            f"    c{k} = {f'uvec4(stir(h, {k}u))' if is_int else shade.format(k)};"
            for k, is_int in enumerate(integer_outputs)
        ),
        *["    gl_FragDepth = 0.25 + float(h >> 16) / 131072.0;"] * sets_depth,
        "}",
    )
