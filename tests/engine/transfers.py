"""Clean paths with texel regions, 3D, compressed and planar images, shared memory, queries and host copies."""
# ruff: noqa: E501

from tests.support import path_of

FULL = (
    '{ op = "barrier", barriers = [{ src_stage = "ALL_COMMANDS", src_access = "MEMORY_WRITE", '
    'dst_stage = "ALL_COMMANDS|HOST", dst_access = "MEMORY_READ|MEMORY_WRITE" }] }'
)
BUFFERS = "[buffers]\nsrc = { size = 65536 }\nout = { size = 65536 }\n"


def ref(name, fields=""):
    """Of an image in GENERAL."""
    return f'{{ name = "{name}", layout = "GENERAL"{", " * bool(fields)}{fields} }}'


def step(op, src=None, dst=None, fields=""):
    sides = "".join(f", {key} = {side}" for key, side in (("src", src), ("dst", dst)) if side)
    return f'{{ op = "{op}"{sides}{", " * bool(fields)}{fields} }}'


def into_general(resource, old="UNDEFINED"):
    return FULL.replace("[{", f'[{{ resource = {resource}, old_layout = "{old}", new_layout = "GENERAL",')


def frame(*steps, readback="", top="", buffers="", barrier=FULL, **images):
    """A barrier stands after each step. The images start in GENERAL, unless they are placed in memory."""
    declared = (
        f"{name} = {{ {fields}" + ', layout = "GENERAL"' * ("memory" not in fields) + " }"
        for name, fields in images.items()
    )
    listed = ", ".join(filter(None, (each for own in steps for each in (own, barrier))))
    text = f"readback = [{readback}]\n{top}\nsteps = [{listed}]\n{BUFFERS}{buffers}\n[images]\n"
    return path_of(text + "\n".join(declared))


PLANAR = 'extent = [16, 8], format = "G8_B8R8_2PLANE_420_UNORM"'
BC1 = 'extent = [18, 10], format = "BC1_RGBA_UNORM_BLOCK"'
UNORM, SRGB = 'format = "R8G8B8A8_UNORM"', 'format = "R8G8B8A8_SRGB"'
IDLE = '{ op = "submit" }, { op = "wait_idle" }'

CLEAN = {
    "padded_rows": frame(
        step(
            "copy", '"src"', ref("a", "origin = [2, 1], extent = [3, 2]"), "row_length = 5, image_height = 4"
        ),
        step("copy", ref("a", "origin = [2, 1], extent = [3, 2]"), '"out"', "row_length = 7"),
        readback='"a", "out"',
        a="extent = [8, 4], layers = 2",
    ),
    "boxes": frame(
        step("copy", ref("a", "origin = [1, 2], extent = [3, 2]"), ref("b", "origin = [4, 0]")),
        step("blit", ref("a", "extent = [1, 1]"), ref("b", "origin = [0, 4], extent = [4, 4]")),
        step("resolve", ref("m", "extent = [2, 2]"), ref("b", "origin = [6, 6]")),
        readback='"a", "b", { name = "b", origin = [4, 0], extent = [3, 2] }',
        a="extent = [8, 8]",
        b="extent = [8, 8]",
        m="extent = [8, 8], samples = 4",
    ),
    "slices": frame(
        step("copy", ref("flat"), ref("volume", "mip = 0, layer = 1, layers = 2")),
        step("blit", ref("volume", "mip = 0"), ref("volume", "mip = 1")),
        step("clear_image", dst=ref("volume", "mip = 2"), fields="value = 7"),
        into_general('"volume"', "GENERAL"),
        readback='"flat", { name = "volume", mip = 0, layer = 1, layers = 2 }, "volume"',
        flat="extent = [4, 4], layers = 2",
        volume="extent = [4, 4, 4], mips = 3",
    ),
    "blocks": frame(
        step("copy", '"src"', ref("bc")),
        step("copy", ref("wide", "extent = [1, 1]"), ref("bc", "origin = [4, 4]")),
        step("copy", ref("bc", "mip = 0, origin = [16, 8]"), ref("wide", "origin = [1, 0]")),
        readback='"bc", "wide"',
        bc=f"{BC1}, mips = 2",
        wide='extent = [4, 4], format = "R32G32_UINT"',
    ),
    "ragged_mips": frame(
        step("copy", ref("large"), ref("small")),
        readback='"small"',
        large='extent = [16, 16], mips = 3, format = "BC1_RGB_UNORM_BLOCK"',
        small='extent = [6, 6], mips = 3, format = "BC1_RGB_UNORM_BLOCK"',
    ),
    "other_views": frame(
        step("dispatch", fields=f"storage_write = [{ref('srgb', UNORM)}, {ref('volume')}]"),
        f'{{ op = "begin_rendering", color = [{ref("drawn", SRGB)}] }}, {{ op = "draw" }}, {{ op = "end_rendering" }}',
        step(
            "dispatch",
            fields=f'sampled = [{", ".join(map(ref, ("srgb", "volume", "video")))}], storage_write = "out"',
        ),
        readback='"out", "drawn"',
        srgb=f"extent = [4, 4], {SRGB}",
        drawn="extent = [4, 4]",
        volume="extent = [4, 4, 4], mips = 2",
        video=PLANAR,
    ),
    "planes": frame(
        into_general('"video"'),
        step("copy", '"src"', ref("video")),
        step("copy", ref("video", 'aspect = "PLANE_1"'), ref("chroma")),
        readback='"video", "chroma"',
        video=PLANAR,
        chroma='extent = [8, 4], format = "R8G8_UNORM"',
    ),
    "disjoint_planes": frame(
        into_general('{ name = "video", aspect = "PLANE_1" }'),
        step("copy", ref("video", 'aspect = "PLANE_0", origin = [8, 4]'), ref("video", 'aspect = "PLANE_1"')),
        readback='"video"',
        video='extent = [16, 8], format = "G8_B8_R8_3PLANE_420_UNORM"',
    ),
    "queries": frame(
        step(
            "copy_query_results", dst='"out"', fields="count = 3, stride = 24, bits = 64, availability = true"
        ),
        readback='{ name = "out", size = 72 }',
    ),
    "host_copies": frame(
        '{ op = "host_transition", image = "a" }',
        step("host_copy", dst='"a"', fields="value = 0x01020304"),
        step("host_copy", '{ name = "a", extent = [2, 2] }', '{ name = "b", origin = [2, 2] }'),
        step("copy", ref("b"), '"out"'),
        f"{FULL}, {IDLE}",
        step("host_copy", '"b"'),
        readback='"a", "b"',
        barrier="",
        a="extent = [4, 4], mips = 2",
        b="extent = [4, 4], mips = 2",
    ),
    "aliased_buffers": frame(
        step("fill_buffer", dst='"small"', fields="value = 9"),
        step("copy", '"large"', '"out"'),
        f"{FULL}, {IDLE}",
        step("host_read", '"small"'),
        readback='{ name = "out", size = 1024 }',
        buffers='large = { size = 1024, memory = "heap", memory_offset = 4096 }\n'
        'small = { size = 256, memory = "heap", memory_offset = 4352, host_visible = true }',
    ),
    "aliased_images": frame(
        into_general('"large"'),
        step("clear_image", dst=ref("large"), fields="value = 1"),
        *(into_general(f'"{name}"') for name in ("left", "right")),
        step("clear_image", dst=ref("left"), fields="value = 2"),
        step("clear_image", dst=ref("right"), fields="value = 3"),
        readback='"left", "right"',
        large='extent = [8, 8], memory = "heap"',
        left='extent = [3, 3], memory = "heap"',
        right='extent = [3, 3], memory = "heap", memory_offset = 36',
    ),
    "kept_beside_an_alias": frame(
        step("copy", '"kept"', '"out"'),
        into_general('"a"'),
        step("clear_image", dst=ref("a")),
        step("copy", ref("a"), '{ name = "out", offset = 8192 }'),
        step("fill_buffer", dst='"kept"', fields="value = 3"),
        readback='"out"',
        buffers='kept = { size = 4096, memory = "heap" }',
        a='extent = [16, 16], memory = "heap", memory_size = 4096',
    ),
    "equal_aliases": frame(
        into_general('"a"'),
        step("clear_image", dst=ref("a"), fields="value = 5"),
        step("copy", ref("b"), '"out"'),
        readback='{ name = "out", size = 64 }',
        a='extent = [4, 4], memory = "heap", alias = true',
        b='extent = [4, 4], memory = "heap", alias = true',
    ),
    "extension_masks": frame(
        step("fill_buffer", dst='"out"'),
        '{ op = "barrier", barriers = [{ src_stage = "CLEAR", src_access = "TRANSFER_WRITE", '
        'dst_stage = "MESH_SHADER|ACCELERATION_STRUCTURE_BUILD", dst_access = "ACCELERATION_STRUCTURE_READ" }] }',
        readback='"out"',
        top='features = ["maintenance8", "unifiedImageLayouts"]',
    ),
}
