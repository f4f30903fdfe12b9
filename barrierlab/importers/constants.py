"""Stages, accesses and layouts as other programs write them, those of extensions included.

The lab knows core Vulkan 1.3. An extension's stage gets a stand-in, so that the chains through it hold.
"""

import re
from collections.abc import Callable
from functools import cache, lru_cache, reduce
from operator import or_

from barrierlab.path.parts import Masks
from barrierlab.spec.names import bits, members, parse_name, suggestion
from barrierlab.spec.scopes import can_occur
from barrierlab.spec.tables import Access, Layout, Stage

# Takes a sentence on what was approximated.
Tell = Callable[[str], None]

# By name: the bit's number, and the stage that stands in for it.
EXTENSION_STAGES = {
    "COMMAND_PREPROCESS": (17, Stage.DRAW_INDIRECT),
    "CONDITIONAL_RENDERING": (18, Stage.DRAW_INDIRECT),
    "TASK_SHADER": (19, Stage.VERTEX_SHADER),
    "MESH_SHADER": (20, Stage.VERTEX_SHADER),
    "RAY_TRACING_SHADER": (21, Stage.COMPUTE_SHADER),
    "FRAGMENT_SHADING_RATE_ATTACHMENT": (22, Stage.EARLY_FRAGMENT_TESTS),
    "SHADING_RATE_IMAGE": (22, Stage.EARLY_FRAGMENT_TESTS),
    "FRAGMENT_DENSITY_PROCESS": (23, Stage.EARLY_FRAGMENT_TESTS),
    "TRANSFORM_FEEDBACK": (24, Stage.VERTEX_SHADER),
    "ACCELERATION_STRUCTURE_BUILD": (25, Stage.COMPUTE_SHADER),
    "VIDEO_DECODE": (26, Stage.ALL_COMMANDS),
    "VIDEO_ENCODE": (27, Stage.ALL_COMMANDS),
    "ACCELERATION_STRUCTURE_COPY": (28, Stage.COMPUTE_SHADER),
    "OPTICAL_FLOW": (29, Stage.ALL_COMMANDS),
    "MICROMAP_BUILD": (30, Stage.COMPUTE_SHADER),
    "SUBPASS_SHADER": (39, Stage.FRAGMENT_SHADER),
    "SUBPASS_SHADING": (39, Stage.FRAGMENT_SHADER),
    "INVOCATION_MASK": (40, Stage.COMPUTE_SHADER),
    "CLUSTER_CULLING_SHADER": (41, Stage.VERTEX_SHADER),
    "DATA_GRAPH": (42, Stage.ALL_COMMANDS),
    "CONVERT_COOPERATIVE_VECTOR_MATRIX": (44, Stage.ALL_COMMANDS),
    "MEMORY_DECOMPRESSION": (45, Stage.ALL_COMMANDS),
    "COPY_INDIRECT": (46, Stage.ALL_COMMANDS),
}
EXTENSION_ACCESSES = {
    "COMMAND_PREPROCESS_READ": 17,
    "COMMAND_PREPROCESS_WRITE": 18,
    "COLOR_ATTACHMENT_READ_NONCOHERENT": 19,
    "CONDITIONAL_RENDERING_READ": 20,
    "ACCELERATION_STRUCTURE_READ": 21,
    "ACCELERATION_STRUCTURE_WRITE": 22,
    "FRAGMENT_SHADING_RATE_ATTACHMENT_READ": 23,
    "SHADING_RATE_IMAGE_READ": 23,
    "FRAGMENT_DENSITY_MAP_READ": 24,
    "TRANSFORM_FEEDBACK_WRITE": 25,
    "TRANSFORM_FEEDBACK_COUNTER_READ": 26,
    "TRANSFORM_FEEDBACK_COUNTER_WRITE": 27,
    "VIDEO_DECODE_READ": 35,
    "VIDEO_DECODE_WRITE": 36,
    "VIDEO_ENCODE_READ": 37,
    "VIDEO_ENCODE_WRITE": 38,
    "INVOCATION_MASK_READ": 39,
    "SHADER_BINDING_TABLE_READ": 40,
    "DESCRIPTOR_BUFFER_READ": 41,
    "OPTICAL_FLOW_READ": 42,
    "OPTICAL_FLOW_WRITE": 43,
    "MICROMAP_READ": 44,
    "MICROMAP_WRITE": 45,
    "DATA_GRAPH_READ": 47,
    "DATA_GRAPH_WRITE": 48,
    "SHADER_TILE_ATTACHMENT_READ": 51,
    "SHADER_TILE_ATTACHMENT_WRITE": 52,
    "MEMORY_DECOMPRESSION_READ": 55,
    "MEMORY_DECOMPRESSION_WRITE": 56,
    "SAMPLER_HEAP_READ": 57,
    "RESOURCE_HEAP_READ": 58,
}
LAYOUT_NUMBERS = {
    0: Layout.UNDEFINED,
    1: Layout.GENERAL,
    2: Layout.COLOR_ATTACHMENT_OPTIMAL,
    3: Layout.DEPTH_STENCIL_ATTACHMENT_OPTIMAL,
    4: Layout.DEPTH_STENCIL_READ_ONLY_OPTIMAL,
    5: Layout.SHADER_READ_ONLY_OPTIMAL,
    6: Layout.TRANSFER_SRC_OPTIMAL,
    7: Layout.TRANSFER_DST_OPTIMAL,
    8: Layout.PREINITIALIZED,
    1000001002: Layout.PRESENT_SRC_KHR,
    1000117000: Layout.DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL,
    1000117001: Layout.DEPTH_ATTACHMENT_STENCIL_READ_ONLY_OPTIMAL,
    1000241000: Layout.DEPTH_ATTACHMENT_OPTIMAL,
    1000241001: Layout.DEPTH_READ_ONLY_OPTIMAL,
    1000241002: Layout.STENCIL_ATTACHMENT_OPTIMAL,
    1000241003: Layout.STENCIL_READ_ONLY_OPTIMAL,
    1000314000: Layout.READ_ONLY_OPTIMAL,
    1000314001: Layout.ATTACHMENT_OPTIMAL,
}
_EXTENSION_LAYOUT = re.compile(
    r"RENDERING_LOCAL_READ|SHARED_PRESENT|VIDEO_|FRAGMENT_(DENSITY|SHADING)_|SHADING_RATE_"
    r"|ATTACHMENT_FEEDBACK_LOOP|TENSOR_ALIASING|ZERO_INITIALIZED|10\d{8}$"
)

_PREFIX = re.compile(r"^VK_(?:PIPELINE_STAGE|ACCESS)_(?:2_)?")
_SUFFIX = re.compile(r"(?:_BIT)?(?:_(?:KHR|EXT|NVX?|HUAWEI|ARM|QCOM))?$")
_CORE_STAGES = int(reduce(or_, members(Stage)))
_CORE_ACCESSES = int(reduce(or_, members(Access)))
_STAGE_BITS = {name: 1 << bit for name, (bit, _) in EXTENSION_STAGES.items()} | {
    "TRANSFER": int(Stage.ALL_TRANSFER),
    **{name: int(stage) for name, stage in Stage.__members__.items()},
}
_ACCESS_BITS = {name: 1 << bit for name, bit in EXTENSION_ACCESSES.items()} | {
    name: int(access) for name, access in Access.__members__.items()
}


def _bit(noun: str, known: dict[str, int], name: str) -> int:
    short = _SUFFIX.sub("", _PREFIX.sub("", name), count=1)
    if short not in known:
        raise ValueError(f"unknown {noun} {name[:100]!r}.{suggestion(short, known)}")
    return known[short]


def stage_bit(name: str) -> int:
    """Of a C name, or one without its prefix. Raises ValueError."""
    return _bit("stage", _STAGE_BITS, name)


def access_bit(name: str) -> int:
    return _bit("access", _ACCESS_BITS, name)


def _extension_bits(mask: int, core: int, names: dict[str, int]) -> list[str]:
    found = [1 << n for n in range(64) if (mask & ~core) >> n & 1]
    return [next((name for name, value in names.items() if value == bit), f"{bit:#x}") for bit in found]


@lru_cache(maxsize=4096)
def _stages(mask: int) -> tuple[Stage, tuple[str, ...]]:
    found, told = Stage(mask & _CORE_STAGES), []
    for name in _extension_bits(mask, _CORE_STAGES, _STAGE_BITS):
        stand_in = EXTENSION_STAGES.get(name, (0, Stage.ALL_COMMANDS))[1]
        found |= stand_in
        told.append(f"The lab has no stage {name}: {stand_in.name} stands in for it.")
    return found, tuple(told)


def stages(mask: int, tell: Tell) -> Stage:
    found, told = _stages(mask)
    for sentence in told:
        tell(sentence)
    return found


@lru_cache(maxsize=4096)
def _scope(stage_mask: int, access_mask: int) -> tuple[Stage, Access, tuple[str, ...]]:
    stage, told = _stages(stage_mask)
    access = Access(access_mask & _CORE_ACCESSES)
    dropped = _extension_bits(access_mask, _CORE_ACCESSES, _ACCESS_BITS)
    if told:  # an access that was valid through the extension's stage may not be through the stand-in
        unfit = [bit for bit in bits(access) if not can_occur(bit, stage)]
        dropped += [str(bit.name) for bit in unfit]
        access = Access(int(access) & ~sum(unfit))
    return (
        stage,
        access,
        (*told, *(f"The access {name} of an extension is left out of masks." for name in dropped)),
    )


def masks(src_stage: int, src_access: int, dst_stage: int, dst_access: int, tell: Tell) -> Masks:
    source, target = _scope(src_stage, src_access), _scope(dst_stage, dst_access)
    for sentence in source[2] + target[2]:
        tell(sentence)
    return _masks(*source[:2], *target[:2])


@lru_cache(maxsize=4096)
def _masks(src_stage: Stage, src_access: Access, dst_stage: Stage, dst_access: Access) -> Masks:
    return Masks(src_stage=src_stage, src_access=src_access, dst_stage=dst_stage, dst_access=dst_access)


@cache
def _layout(value: str | int) -> Layout | None:
    if isinstance(value, int) and value in LAYOUT_NUMBERS:
        return LAYOUT_NUMBERS[value]
    if _EXTENSION_LAYOUT.match(str(value).removeprefix("VK_IMAGE_LAYOUT_")):
        return None
    return parse_name(Layout, str(value))


def layout(value: str | int, tell: Tell) -> Layout:
    """Of a name or a number. Raises ValueError."""
    if found := _layout(value):
        return found
    tell(
        f"The lab has no layout {str(value).removeprefix('VK_IMAGE_LAYOUT_'):.80}: GENERAL stands in for it."
    )
    return Layout.GENERAL
