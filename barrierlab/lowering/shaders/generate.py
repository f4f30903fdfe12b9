"""GLSL that makes a step's declared accesses and no others.

The elements of every binding are dealt out to lanes. A lane digests what it reads and writes words that
depend on the digest. A graphics stage may run a lane any number of times, so its writes are idempotent.
Sizes are read at run time, so that most steps share a few shaders.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from barrierlab.analysis.compile.accesses import Binding
from barrierlab.analysis.compile.usage import is_texel_buffer
from barrierlab.errors import BadInput
from barrierlab.lowering.guards import Contents, Guard
from barrierlab.path.commands.base import Role
from barrierlab.path.memory import BufferRange, ImageRange, image_of, overlap
from barrierlab.path.model import Path
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import facts, glsl_qualifier, is_ycbcr, numeric_format, plane_format
from barrierlab.spec.tables import Format

GROUP_SIZE = 64
MOST_READS = 16384  # of one binding by one lane. Past that, a lane reads evenly spaced elements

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


_SIGNED = "uint stir(uint h, ivec4 w) { return stir(h, uvec4(w)); }"
# It casts a ray at the unit square, and tells what it hit.
_CAST = """\
uint cast{0}(uint i) {{
    rayQueryEXT query;
    vec3 origin = vec3(unpackUnorm2x16(stir(1u, i)), -1.0);
    rayQueryInitializeEXT(query, b{0}, gl_RayFlagsOpaqueEXT, 0xFFu, origin, 0.0, vec3(0.0, 0.0, 1.0), 4.0);
    while (rayQueryProceedEXT(query)) {{}}
    return rayQueryGetIntersectionTypeEXT(query, true);
}}"""
_EXTENSIONS = {  # and what shows that a shader needs each
    "shader_image_load_formatted": r"binding = \d+\) uniform (readonly )?[iu]?image",
    "ray_query": "rayQuery",
    "ray_tracing": "gl_LaunchID",
    "mesh_shader": "EmitMeshTasks|SetMeshOutputs",
    "multiview": "gl_ViewIndex",
}
RAYS = 16  # that a stage casts at each acceleration structure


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


def type_prefix(format: Format, aspect: Aspect = Aspect.COLOR) -> str:
    """Of the GLSL types that hold its texels."""
    if any(bits == 64 for _, bits, _ in facts(format).components):
        raise BadInput(f"The lab has no shaders for {format}. It analyzes such a path, but cannot run it.")
    return "u" if aspect == Aspect.STENCIL else {"UINT": "u", "SINT": "i"}.get(numeric_format(format), "")


def view_format(path: Path, binding: Binding) -> Format:
    """Of an image's view, or of a texel buffer's."""
    if isinstance(binding.part, BufferRange):
        return binding.format or Format.R32_UINT
    return binding.format or plane_format(image_of(path, binding.part.name).format, binding.part.aspects)


def _guarded(word: str, guard: Guard | None) -> str:
    if guard is None:
        return word
    return f"3u + ({word} & 3u)" if guard.contents is Contents.SMALL else "0u"


def _buffer(number: int, binding: Binding, graphics: bool, guard: Guard | None) -> _Element:
    item, count = f"b{number}.data[i]", f"uint(b{number}.data.length())"
    declaration = (
        f"layout(binding = {number}) {_qualifier(binding)}buffer B{number} {{ uint data[]; }} b{number};"
    )
    if binding.role == Role.ATOMIC:  # a maximum is the same in any order
        return _Element(declaration, count, "", f"atomicMax({item}, {_guarded('w', guard)});")
    load, word = item, "w"
    if guard and guard.contents is Contents.INSTANCES:  # it moves them, and reads only what it leaves
        load = f"(i % 16u == 0u ? {item} : 0u)"
        store = f"if (i % 4u == 3u && i % 16u < 8u) {item} = floatBitsToUint(float(w & 255u) / 512.0);"
        return _Element(declaration, count, load, store)
    if binding.reads and binding.writes:
        load = f"({item} >> 16)" if graphics else item
        word = f"({item} & 0xFFFF0000u | stir(w, {load}) & 0xFFFFu)" if graphics else f"stir(w, {item})"
    return _Element(declaration, count, load, f"{item} = {_guarded(word, guard)};")


def _storage(
    number: int, binding: Binding, format: Format, shape: str, at: str, graphics: bool, guard: Guard | None
) -> tuple[str, str, str]:
    """The declaration, load and store of a storage image or a storage texel buffer."""
    name, prefix = f"b{number}", type_prefix(format)
    layout = ", ".join(filter(None, [f"binding = {number}", glsl_qualifier(format)]))
    declaration = f"layout({layout}) uniform {_qualifier(binding)}{prefix}image{shape} {name};"
    if binding.role == Role.ATOMIC:
        if not prefix:
            raise BadInput(f"Generated shaders have atomics for R32_UINT and R32_SINT, and not for {format}.")
        word = _guarded("w", guard)
        return declaration, "", f"imageAtomicMax({name}, {at}, {word if prefix == 'u' else f'int({word})'});"
    load = f"imageLoad({name}, {at})"
    word = _guarded(f"stir(w, {load})" if binding.reads and not graphics else "w", guard)
    color = texel_value(format, word) if prefix else f"unpackUnorm4x8({word})"
    if binding.reads and binding.writes and graphics:
        color, load = f"max({load}, {color})", "0u"
    return declaration, load, f"imageStore({name}, {at}, {color});"


def texel_value(format: Format, word: str) -> str:
    """Of an integer format. It fits every component: what is stored of a larger one is undefined."""
    prefix, bits = type_prefix(format), min(bits for _, bits, _ in facts(format).components)
    return f"{prefix}vec4({word}{f' & {(1 << bits - 1) - 1}u' * (bits < 32)})"


def _texel_buffer(
    number: int, binding: Binding, format: Format, graphics: bool, guard: Guard | None
) -> _Element:
    if binding.role == Role.SAMPLED:
        declaration = f"layout(binding = {number}) uniform {type_prefix(format)}samplerBuffer b{number};"
        return _Element(declaration, f"uint(textureSize(b{number}))", f"texelFetch(b{number}, int(i))")
    declaration, load, store = _storage(number, binding, format, "Buffer", "int(i)", graphics, guard)
    return _Element(declaration, f"uint(imageSize(b{number}))", load, store)


def slices(path: Path, part: ImageRange) -> tuple[int, int] | None:
    """The first and the count, of a part that is less than the view of its 3D image."""
    image = image_of(path, part.name)
    is_less = image.is_3d and part.mips == 1 and part.layers < image.mip_layers(part.mip)
    return (part.layer, part.layers) if is_less else None


def _image(path: Path, number: int, binding: Binding, graphics: bool, pixel: str | None = None) -> _Element:
    """With `pixel`, an ivec3, it reaches only that: a feedback loop may read no other."""
    part = binding.part
    assert isinstance(part, ImageRange)
    image, name, format = image_of(path, part.name), f"b{number}", view_format(path, binding)
    layered, multi, some = image.is_3d or part.layers > 1, image.samples > 1, slices(path, part)
    shape = "3D" if image.is_3d else "2D" + "MS" * multi + "Array" * layered
    texel = pixel or (f"(texel(i, size) + ivec4(0, 0, {some[0]}, 0))" if some else "texel(i, size)")
    at = f"{texel}.{'xyz' if layered else 'xy'}" + (", 0" if pixel else ", texel(i, size).w") * multi
    count = "size.x * size.y * size.z" + f" * {image.samples}u" * multi

    def sized(query: str) -> str:
        return f"uvec3 size = uvec3({query}{f'.xy, {some[1]}' if some else '' if layered else ', 1'});"

    if binding.role != Role.SAMPLED:
        declaration, load, store = _storage(number, binding, format, shape, at, graphics, None)
        return _Element(declaration, count, load, store, "{ " + sized(f"imageSize({name})"))
    declaration = (
        f"layout(binding = {number}) uniform {type_prefix(format, part.aspects)}sampler{shape} {name};"
    )
    if multi:
        return _Element(
            declaration, count, f"texelFetch({name}, {at})", "", "{ " + sized(f"textureSize({name})")
        )
    load = f"texelFetch({name}, {at}, {'0' if pixel else 'mip'})"
    if is_ycbcr(format):  # a conversion allows no fetch
        point = f"(vec2({texel}.xy) + 0.5) / vec2(size.xy)"
        load = f"textureLod({name}, {f'vec3({point}, {texel}.z)' if layered else point}, float(mip))"
    mips = f"for (int mip = 0; mip < textureQueryLevels({name}); mip++) {{ "
    return _Element(declaration, count, load, "", mips + sized(f"textureSize({name}, mip)"))


def own_pixel(path: Path, number: int, binding: Binding, layer: str) -> tuple[str, str]:
    """The declaration and the load of an attachment that a fragment shader samples."""
    element = _image(path, number, binding, True, f"ivec3(gl_FragCoord.xy, {layer})")
    store = f" {{ uint w = h; {element.store} }}" * binding.writes
    return element.declaration, "    " + f"h = stir(h, {element.load});" * bool(
        binding.reads and element.load
    ) + store


def _element(path: Path, number: int, binding: Binding, graphics: bool, guard: Guard | None) -> _Element:
    if not isinstance(binding.part, BufferRange):
        return _image(path, number, binding, graphics)
    if binding.role == Role.UNIFORM:
        return _uniform(number, binding.part.size)
    if binding.role == Role.ACCELERATION_STRUCTURE:
        declaration = f"layout(binding = {number}) uniform accelerationStructureEXT b{number};"
        return _Element(f"{declaration}\n{_CAST.format(number)}", f"{RAYS}u", f"cast{number}(i)")
    if is_texel_buffer(binding.role, binding.format):
        return _texel_buffer(number, binding, view_format(path, binding), graphics, guard)
    return _buffer(number, binding, graphics, guard)


class Body:
    """The declarations of one stage's bindings, and `visit(lane, lanes, seed)`, which makes the accesses."""

    def __init__(
        self, path: Path, bound: Sequence[tuple[int, Binding]], guards: Mapping[str, Guard], graphics: bool
    ) -> None:
        self._bound = [each for each in bound if each[1].role != Role.INPUT and each[1].slot is None]
        self._elements = [
            _element(path, number, binding, graphics, guards.get(binding.part.name))
            for number, binding in self._bound
        ]

    def _loops(self) -> Iterator[str]:
        written = [binding.part for _, binding in self._bound if binding.writes]
        pairs = [
            (binding, element) for (_, binding), element in zip(self._bound, self._elements, strict=True)
        ]
        for binding, element in pairs:
            if binding.reads and element.load:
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
        visit = ["uint visit(uint lane, uint lanes, uint h) {", *self._loops(), "    return h;", "}"]
        text = "\n".join([*declarations, *visit, *main, ""])
        extensions = [name for name, sign in _EXTENSIONS.items() if re.search(sign, text)]
        version = 460 if {"ray_query", "ray_tracing"} & {*extensions} else 450
        head = [f"#version {version}", *(f"#extension GL_EXT_{name} : require" for name in extensions)]
        signed = [_SIGNED] * bool(re.search(r"\bi(sampler|image|subpass)", text))
        return "\n".join([*head, _PRELUDE, *signed, text])
