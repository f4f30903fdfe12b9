"""Paths may name every stage, access, layout and format of the registry."""

import pytest
from vulkan_object import get_vulkan_object

import barrierlab
from barrierlab.analysis.compile import scopes
from barrierlab.lowering.program import lower
from barrierlab.path.legacy import legacy_accesses, legacy_stages
from barrierlab.path.memory import byte_size, region
from barrierlab.path.parts import Ref
from barrierlab.path.writer import dumps
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import aspects, glsl_qualifier
from barrierlab.spec.names import c_names, members, parse_mask, parse_name
from barrierlab.spec.scopes import first_scope, named_accesses, named_stages, second_scope
from barrierlab.spec.tables import EXTENSIONS, Access, Format, Layout, Stage
from tests.analysis.wild_paths import wild_path
from tests.support import path_of

S, A = Stage, Access


def rules(path):
    return [finding.rule for finding in barrierlab.check(path).faults]


def chained(out, into, access="SHADER_STORAGE_READ"):
    """A fill and a read, with two barriers that meet only if `out` and `into` do."""
    return path_of(f"""
        repeat = false
        buffers = {{ a = {{ size = 64 }} }}
        steps = [
          {{ op = "fill_buffer", dst = "a" }},
          {{ op = "barrier", barriers = [
            {{ src_stage = "CLEAR", src_access = "TRANSFER_WRITE", dst_stage = "{out}" }}] }},
          {{ op = "barrier", barriers = [
            {{ src_stage = "{into}", dst_stage = "COMPUTE_SHADER", dst_access = "{access}" }}] }},
          {{ op = "dispatch", storage_read = ["a"] }},
        ]
    """)


def image_path(image, step):
    return path_of(f"""
        repeat = false
        buffers = {{ b = {{ size = 64 }} }}
        images = {{ i = {{ extent = [10, 6], {image} }} }}
        steps = [{step}]
    """)


def test_every_spelling_of_the_registry_is_read_and_its_own_is_written():
    registry = get_vulkan_object()
    for kind, name in ((Stage, "VkPipelineStageFlagBits"), (Access, "VkAccessFlagBits")):
        for flag in (*registry.bitmasks[name].flags, *registry.bitmasks[name + "2"].flags):
            assert {parse_mask(kind, word) for word in (flag.name, *flag.aliases)} == {flag.value}
        for flag in registry.bitmasks[name + "2"].flags:
            assert c_names(kind(flag.value)) == (flag.name,)
    for kind, name in ((Layout, "VkImageLayout"), (Format, "VkFormat")):
        for field in registry.enums[name].fields[kind is Format :]:
            assert {c_names(parse_name(kind, word)) for word in (field.name, *field.aliases)} == {
                (field.name,)
            }


def test_shorthands_cover_the_extensions():
    assert named_stages(S.PRE_RASTERIZATION_SHADERS) & S.MESH_SHADER_EXT
    assert named_stages(S.ALL_GRAPHICS) & S.CONDITIONAL_RENDERING_EXT
    assert not named_stages(S.ALL_GRAPHICS) & S.RAY_TRACING_SHADER_KHR
    assert named_stages(S.ALL_COMMANDS) & S.COPY_INDIRECT_KHR
    assert named_accesses(A.SHADER_READ) & A.SHADER_BINDING_TABLE_READ_KHR
    assert named_accesses(A.MEMORY_WRITE) & A.ACCELERATION_STRUCTURE_WRITE_KHR
    assert not named_accesses(A.MEMORY_READ) & A.ACCELERATION_STRUCTURE_WRITE_KHR
    inputs = scopes.PAIR_BITS[S.ACCELERATION_STRUCTURE_BUILD_KHR, A.SHADER_READ]
    assert scopes.pairs(scopes.ALL_COMMANDS, int(A.MEMORY_READ)) & inputs
    assert not scopes.pairs(scopes.ALL_COMMANDS, int(A.SHADER_STORAGE_READ)) & inputs


def test_the_logical_order_is_that_of_each_pipeline():
    assert first_scope(S.MESH_SHADER_EXT) == S.DRAW_INDIRECT | S.TASK_SHADER_EXT | S.MESH_SHADER_EXT
    assert not second_scope(S.VERTEX_SHADER) & S.MESH_SHADER_EXT
    assert first_scope(S.FRAGMENT_DENSITY_PROCESS_EXT) == S.FRAGMENT_DENSITY_PROCESS_EXT
    assert first_scope(S.FRAGMENT_SHADER) & S.FRAGMENT_DENSITY_PROCESS_EXT
    assert second_scope(S.CONDITIONAL_RENDERING_EXT) == S.CONDITIONAL_RENDERING_EXT
    assert first_scope(S.COPY) == S.COPY_INDIRECT_KHR | S.COPY


@pytest.mark.parametrize(
    "stage",
    ["INVOCATION_MASK", "CLUSTER_CULLING_SHADER", "MEMORY_DECOMPRESSION", "COPY_INDIRECT", "MESH_SHADER"],
)
def test_an_extensions_stage_chains_with_itself_and_not_with_nothing(stage):
    assert rules(chained(stage, stage)) == rules(chained(stage, "ALL_COMMANDS")) == []
    assert rules(chained(stage, "NONE")) == rules(chained("NONE", stage)) == ["raw"]


def test_a_stray_access_of_an_extension_is_invalid():
    assert "VUID-VkMemoryBarrier2-dstAccessMask-03928" in rules(
        chained("COPY", "COPY", "ACCELERATION_STRUCTURE_WRITE")
    )
    for access in members(Access):
        assert barrierlab.check(chained("COPY", "NONE", access.name)).faults


def test_legacy_calls_get_the_narrowest_bit_that_they_have():
    assert legacy_stages(S.MESH_SHADER_EXT | S.COPY) == S.MESH_SHADER_EXT | S.ALL_TRANSFER
    assert legacy_stages(S.ACCELERATION_STRUCTURE_COPY_KHR) == S.ACCELERATION_STRUCTURE_BUILD_KHR
    assert legacy_stages(S.MICROMAP_BUILD_EXT) == S.ALL_COMMANDS
    assert (
        legacy_accesses(A.SHADER_BINDING_TABLE_READ_KHR | A.MICROMAP_WRITE_EXT)
        == A.SHADER_READ | A.MEMORY_WRITE
    )


def test_advice_brings_in_no_extension():
    for seed in range(25):
        path = wild_path(seed)
        texts = [finding.text for finding in barrierlab.check(path).findings]
        said = " ".join([*texts, dumps(barrierlab.tighten(barrierlab.fix(path).path).path)])
        assert not [name for name in EXTENSIONS if name in said], seed


@pytest.mark.parametrize(
    ("format", "size", "aspect"),
    [
        ("BC1_RGB_UNORM_BLOCK", 3 * 2 * 8, Aspect.COLOR),
        ("astc_5x5_srgb_block", 2 * 2 * 16, Aspect.COLOR),
        ("G8_B8R8_2PLANE_420_UNORM", 60 + 30, Aspect.PLANE_0 | Aspect.PLANE_1),
        ("R16G16B16_SINT", 360, Aspect.COLOR),
        ("X8_D24_UNORM_PACK32", 240, Aspect.DEPTH),
        ("S8_UINT", 60, Aspect.STENCIL),
        ("D16_UNORM_S8_UINT", 120 + 60, Aspect.DEPTH | Aspect.STENCIL),
    ],
)
def test_a_copy_takes_the_formats_bytes(format, size, aspect):
    path = image_path(
        f'format = "{format}", layout = "TRANSFER_SRC_OPTIMAL"', '{ op = "copy", src = "i", dst = "b" }'
    )
    assert (byte_size(path, region(path, Ref(name="i"))), aspects(path.images["i"].format)) == (size, aspect)
    assert rules(path) == ([] if size <= 64 else ["VUID-vkCmdCopyImageToBuffer-pRegions-00183"])
    calls = lower(path.but(buffers={"b": path.buffers["b"].but(size=size)})).frame
    assert any(made.function.startswith("vkCmdCopyImageToBuffer") for made in calls)


def test_a_compressed_image_cannot_be_cleared():
    for format, expected in (("BC7_UNORM_BLOCK", ["VUID-vkCmdClearColorImage-image-00007"]), ("R8_SINT", [])):
        image = f'format = "{format}", layout = "TRANSFER_DST_OPTIMAL"'
        assert rules(image_path(image, '{ op = "clear_image", dst = "i" }')) == expected


def test_qualifiers_are_glsls():
    formats = (Format.A2B10G10R10_UINT_PACK32, Format.B10G11R11_UFLOAT_PACK32, Format.R8G8_SNORM)
    assert list(map(glsl_qualifier, formats)) == ["rgb10_a2ui", "r11f_g11f_b10f", "rg8_snorm"]


@pytest.mark.parametrize(
    ("layout", "valid"), [("ATTACHMENT_FEEDBACK_LOOP_OPTIMAL", True), ("VIDEO_DECODE_DST", False)]
)
def test_an_extensions_layout_serves_only_its_own_uses(layout, valid):
    step = f'{{ op = "dispatch", sampled = [{{ name = "i", layout = "{layout}" }}] }}'
    path = image_path(f'layout = "{layout}"', step)
    assert (rules(path) == []) == valid
    assert EXTENSIONS[path.images["i"].layout] in lower(path).needs.extensions


@pytest.mark.parametrize(
    ("target", "spelling"),
    [
        ("c", "VK_PIPELINE_STAGE_2_MESH_SHADER_BIT_EXT"),
        ("c-legacy", "VK_PIPELINE_STAGE_MESH_SHADER_BIT_EXT"),
        ("hpp", "vk::PipelineStageFlagBits2::eMeshShaderEXT"),
        ("ash", "vk::PipelineStageFlags2::MESH_SHADER_EXT"),
    ],
)
def test_a_snippet_spells_an_extensions_stage(target, spelling):
    assert spelling in barrierlab.export(chained("MESH_SHADER", "MESH_SHADER"), to=target)


def test_a_run_enables_an_extensions_stage():
    assert lower(chained("MESH_SHADER", "MESH_SHADER")).needs == (("meshShader",), ("VK_EXT_mesh_shader",))


@pytest.mark.parametrize(
    ("final", "expected"),
    [("GENERAL", []), ("DEPTH_READ_ONLY_OPTIMAL", ["VUID-VkAttachmentDescription2-format-06248"])],
)
def test_a_stencil_only_format_is_an_attachment(final, expected):
    attachment = f'{{ name = "i", stencil_load = "CLEAR", final_layout = "{final}" }}'
    steps = f"""{{ op = "begin_render_pass", attachments = [{attachment}] }},
        {{ op = "draw", stencil = "write" }}, {{ op = "end_render_pass" }}"""
    assert rules(image_path('format = "S8_UINT"', steps)) == expected
