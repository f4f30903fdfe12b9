import struct
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from barrierlab.analysis.compile.spirv import DescriptorKind as K
from barrierlab.analysis.compile.spirv import inspect
from barrierlab.machine.discovery import prefix
from tests.importers.tools import compiled

EVERYTHING = """
layout(set = 1, binding = 0) uniform U { uint n; };
layout(binding = 0) buffer Read { uint read[]; };
layout(binding = 1) buffer Written { uint written[]; };
layout(binding = 2) buffer Counted { uint counted; };
layout(binding = 3) buffer Measured { uint measured[]; };
layout(binding = 4) uniform sampler2D passed;
layout(binding = 5) uniform sampler2D sized;
layout(binding = 6) uniform texture2D separate[4];
layout(binding = 7) uniform sampler point;
layout(binding = 8, r32ui) uniform uimage2D stored;
layout(binding = 9, r32ui) uniform uimage2D swapped;
layout(binding = 10) uniform samplerBuffer texels;
layout(binding = 11, r32f) uniform imageBuffer loaded;
layout(binding = 12, input_attachment_index = 0) uniform subpassInput before;
layout(location = 0) out vec4 color;
vec4 inner(sampler2D s) { return texture(s, vec2(0)); }
vec4 outer(sampler2D s) { return inner(s); }
void never() { read[0] = 1u; }
void main() {
    uint copy = read[n];
    copy += atomicAdd(counted, 1u) + measured.length() + textureSize(sized, 0).x;
    written[0] = copy;
    imageStore(stored, imageSize(stored), uvec4(copy));
    imageAtomicExchange(swapped, ivec2(0), 1u);
    color = outer(passed) + texture(sampler2D(separate[2], point), vec2(0)) + texelFetch(texels, 0)
        + imageLoad(loaded, 0) + subpassLoad(before);
}
"""


def reflect(code, entry=None):
    return inspect(code, entry).descriptors


@pytest.fixture(scope="module", params=["vulkan1.0", "vulkan1.3"])
def code(request, tmp_path_factory):
    return compiled(
        EVERYTHING, "frag", tmp_path_factory.mktemp("spirv") / "a.spv", "--target-env", request.param
    )


def test_each_descriptor_has_its_kind_and_its_accesses(code):
    found = reflect(code, "main")
    assert [(d.kind, "r" * d.reads + "w" * d.writes) for d in found] == [
        (K.STORAGE_BUFFER, "r"),
        (K.STORAGE_BUFFER, "w"),
        (K.STORAGE_BUFFER, "rw"),
        (K.STORAGE_BUFFER, ""),
        (K.SAMPLED, "r"),
        (K.SAMPLED, ""),
        (K.SAMPLED, "r"),
        (K.SAMPLER, ""),
        (K.STORAGE_IMAGE, "w"),
        (K.STORAGE_IMAGE, "rw"),
        (K.UNIFORM_TEXEL_BUFFER, "r"),
        (K.STORAGE_TEXEL_BUFFER, "r"),
        (K.INPUT_ATTACHMENT, "r"),
        (K.UNIFORM, "r"),
    ]
    assert (found[6].length, found[6].elements, found[-1].set) == (4, ({2}, set()), 1)
    assert not inspect(code).follows_addresses and inspect(code).understood


def test_the_other_byte_order_reads_the_same(code):
    words = struct.unpack(f"<{len(code) // 4}I", code)
    assert reflect(struct.pack(f">{len(words)}I", *words)) == reflect(code)


def test_a_write_through_an_address_is_no_write_of_the_buffer_that_holds_it(tmp_path):
    glsl = """#extension GL_EXT_buffer_reference : require
        layout(buffer_reference) buffer Far { uint v; };
        layout(binding = 0) buffer Near { Far far; };
        void main() { far.v = 1u; }"""
    found = inspect(compiled(glsl, "comp", tmp_path / "a.spv"))
    assert found.follows_addresses and [(d.reads, d.writes) for d in found.descriptors] == [(True, False)]


MODULE = """
OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main"
OpDecorate %block Block
{decorations}
%void = OpTypeVoid
%function = OpTypeFunction %void
%uint = OpTypeInt 32 0
%zero = OpConstant %uint 0
%block = OpTypeStruct %uint
%to_block = OpTypePointer StorageBuffer %block
%to_uint = OpTypePointer StorageBuffer %uint
{declarations}
%main = OpFunction %void None %function
%start = OpLabel
{body}
OpReturn
OpFunctionEnd
"""
BOUND = "OpDecorate %data DescriptorSet 0; OpDecorate %data Binding 0"
TYPED = "%data = OpVariable %to_block StorageBuffer"
PLAIN_STORE = "%at = OpAccessChain %to_uint %data %zero; OpStore %at %zero"


@pytest.mark.parametrize(
    ("decorations", "declarations", "body", "writes", "follows_addresses", "understood"),
    [
        (BOUND, TYPED, PLAIN_STORE, [True], False, True),
        (
            BOUND,
            TYPED,
            "%at = OpRawAccessChainNV %to_uint %data %zero %zero %zero; OpStore %at %zero",
            [True],
            False,
            True,
        ),
        (
            BOUND,
            "%any = OpTypeUntypedPointerKHR StorageBuffer;"
            "%data = OpUntypedVariableKHR %any StorageBuffer %block",
            "%at = OpUntypedAccessChainKHR %any %block %data %zero; OpStore %at %zero",
            [True],
            False,
            True,
        ),
        (
            "",
            "%far = OpTypePointer PhysicalStorageBuffer %uint; %to_far = OpTypePointer PushConstant %far;"
            "%pushed = OpVariable %to_far PushConstant",
            "%at = OpLoad %far %pushed; OpStore %at %zero Aligned 4",
            [],
            True,
            True,
        ),
        (
            BOUND,
            TYPED,
            "%at = OpAccessChain %to_uint %data %zero; OpCooperativeVectorStoreNV %at %zero %zero",
            [False],
            False,
            False,
        ),
        (BOUND, TYPED, f"OpDemoteToHelperInvocation; {PLAIN_STORE}", [True], False, True),
        ("", TYPED, PLAIN_STORE, [], False, False),
    ],
)
def test_a_store_is_found_or_the_result_says_that_it_may_lack_one(
    tmp_path, decorations, declarations, body, writes, follows_addresses, understood
):
    text = MODULE.format(decorations=decorations, declarations=declarations, body=body).replace(";", "\n")
    subprocess.run(
        [prefix() / "bin" / "spirv-as", "-o", tmp_path / "a.spv", "-"], input=text, text=True, check=True
    )
    found = inspect((tmp_path / "a.spv").read_bytes())
    assert ([d.writes for d in found.descriptors], *found[1:3]) == (writes, follows_addresses, understood)


def test_broken_input_is_a_value_error(code):
    for broken in (b"", b"#version 450\nvoid main() {}\n", code[:-4], code[:-3]):
        with pytest.raises(ValueError, match="SPIR-V"):
            reflect(broken)
    with pytest.raises(ValueError, match="no entry point named 'other'"):
        reflect(code, "other")


@given(changes=st.lists(st.tuples(st.integers(0, 10**6), st.integers(0, 255)), max_size=6))
def test_any_damage_gives_descriptors_or_a_value_error(code, changes):
    damaged = bytearray(code)
    for at, value in changes:
        damaged[at * 2 % len(code)] = value
    try:
        assert all(isinstance(descriptor.kind, K) for descriptor in reflect(bytes(damaged)))
    except ValueError as error:
        assert "SPIR-V" in str(error)
