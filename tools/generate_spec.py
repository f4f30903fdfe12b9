"""Writes barrierlab/spec/tables.py from the Vulkan registry. Run it after upgrading `vulkan-object`.

So that no start pays for their size, the tables hold plain integers, and the long ones are text.
"""

import pathlib
import re
from collections.abc import Iterable, Mapping

from vulkan_object import get_vulkan_object
from vulkan_object.vulkan_object import EnumField, Flag, Format, SyncPipeline, VulkanObject

TARGET = pathlib.Path(__file__).parent.parent / "barrierlab" / "spec" / "tables.py"

# Vulkan 1.3 and the swapchain, in the order that the lab shows: pipeline order, shorthands before their
# members. The registry has no such order. All its other names are added to these.
STAGES = """TOP_OF_PIPE DRAW_INDIRECT VERTEX_INPUT INDEX_INPUT VERTEX_ATTRIBUTE_INPUT
PRE_RASTERIZATION_SHADERS VERTEX_SHADER TESSELLATION_CONTROL_SHADER TESSELLATION_EVALUATION_SHADER
GEOMETRY_SHADER EARLY_FRAGMENT_TESTS FRAGMENT_SHADER LATE_FRAGMENT_TESTS COLOR_ATTACHMENT_OUTPUT
COMPUTE_SHADER ALL_TRANSFER COPY BLIT RESOLVE CLEAR BOTTOM_OF_PIPE HOST ALL_GRAPHICS ALL_COMMANDS"""
ACCESSES = """INDIRECT_COMMAND_READ INDEX_READ VERTEX_ATTRIBUTE_READ UNIFORM_READ INPUT_ATTACHMENT_READ
SHADER_READ SHADER_SAMPLED_READ SHADER_STORAGE_READ SHADER_WRITE SHADER_STORAGE_WRITE
COLOR_ATTACHMENT_READ COLOR_ATTACHMENT_WRITE DEPTH_STENCIL_ATTACHMENT_READ DEPTH_STENCIL_ATTACHMENT_WRITE
TRANSFER_READ TRANSFER_WRITE HOST_READ HOST_WRITE MEMORY_READ MEMORY_WRITE"""
LAYOUTS = """UNDEFINED GENERAL COLOR_ATTACHMENT_OPTIMAL DEPTH_STENCIL_ATTACHMENT_OPTIMAL
DEPTH_STENCIL_READ_ONLY_OPTIMAL SHADER_READ_ONLY_OPTIMAL TRANSFER_SRC_OPTIMAL TRANSFER_DST_OPTIMAL
PRESENT_SRC_KHR ATTACHMENT_OPTIMAL READ_ONLY_OPTIMAL DEPTH_ATTACHMENT_OPTIMAL DEPTH_READ_ONLY_OPTIMAL
STENCIL_ATTACHMENT_OPTIMAL STENCIL_READ_ONLY_OPTIMAL DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL
DEPTH_ATTACHMENT_STENCIL_READ_ONLY_OPTIMAL PREINITIALIZED"""


def short(name: str) -> str:
    """Without its prefix and `_BIT`, but with its vendor: RAY_TRACING_SHADER_KHR."""
    name = re.sub(r"^VK_((PIPELINE_STAGE|ACCESS)(_2)?|IMAGE_LAYOUT|FORMAT|QUEUE)_", "", name)
    return re.sub(r"_BIT(?=(_[A-Z]+)?$)", "", name)


def mask(flags: Iterable[Flag] | None) -> str:
    return hex(sum(flag.value for flag in flags or ()))


def queues(names: Iterable[str] | None) -> str:
    return repr(tuple(sorted(short(name).lower() for name in names or ())))


def ordered_stages(pipeline: SyncPipeline) -> list[str]:
    names = (short(stage.value) for stage in pipeline.stages if stage.order != "None")
    return ["ALL_TRANSFER" if name == "TRANSFER" else name for name in names]


def pipeline_orders(registry: VulkanObject) -> dict[str, list[str]]:
    """A stage that is only ordered before another gets a list of its own."""
    orders = {pipeline.name: ordered_stages(pipeline) for pipeline in registry.syncPipeline}
    for pipeline in registry.syncPipeline:
        for stage in pipeline.stages:
            assert not stage.after, stage
            if stage.before:
                order = orders[pipeline.name]
                later = order[order.index(short(stage.before)) :]
                orders[f"{pipeline.name}, {short(stage.value).lower()}"] = [short(stage.value), *later]
    return orders


def stage_order(names: Iterable[str], orders: Iterable[list[str]]) -> list[str]:
    """An extension's stage stands before its successor in a pipeline, or else behind all pipelines."""
    shown = STAGES.split()
    for order in (*orders, *([name] for name in names)):
        successor = "BOTTOM_OF_PIPE"
        for name in reversed(order):
            if name not in shown:
                shown.insert(shown.index(successor), name)
            successor = name
    return shown


def extension_of(member: Flag | EnumField, legacy: Mapping[str, Flag]) -> str:
    """The registry gives synchronization2 as the origin of a flag that has a legacy twin."""
    found: list[str] = legacy.get(short(member.name), member).extensions
    vendor = member.name.rpartition("_")[2]
    return next((name for name in found if name.startswith(f"VK_{vendor}_")), found[0])


def format_facts(format: Format) -> str:
    parts = tuple(
        (c.type, int(c.bits) if c.bits.isdigit() else 0, c.numericFormat) for c in format.components
    )
    block = tuple(map(int, format.blockExtent[:2])) or (1, 1)
    planes = tuple(
        (short(plane.compatible), plane.widthDivisor, plane.heightDivisor) for plane in format.planes
    )
    return repr((format.blockSize, parts, format.spirvImageFormat, block, planes))


def enum_class(declaration: str, registry_name: str, members: Mapping[str, str]) -> list[str]:
    body = [f"    {name} = {value}" for name, value in members.items()]
    return ["", "", f"class {declaration}:", f'    """{registry_name}."""', "", *body]


def table(comment: str, declaration: str, rows: Mapping[str, str]) -> list[str]:
    body = [f"    {key}: {value}," for key, value in rows.items()]
    return ["", f"# {comment}", f"{declaration} = {{", *body, "}"]


def text_table(comment: str, name: str, rows: Mapping[str, str]) -> list[str]:
    return ["", f"# {comment}", f'{name} = """', *(f"{key} {value}" for key, value in rows.items()), '"""']


def generate() -> str:
    registry = get_vulkan_object()
    stages = {short(each.flag.name): each for each in registry.syncStage if each.flag.value}
    accesses = {short(each.flag.name): each for each in registry.syncAccess if each.flag.value}
    layouts = {short(field.name): field for field in registry.enums["VkImageLayout"].fields}
    formats = {short(field.name): field for field in registry.enums["VkFormat"].fields if field.value}
    old_stages, old_accesses = (
        {short(flag.name): flag for flag in registry.bitmasks[name].flags}
        for name in ("VkPipelineStageFlagBits", "VkAccessFlagBits")
    )
    orders = pipeline_orders(registry)
    stages = {name: stages[name] for name in stage_order(stages, orders.values())}
    accesses = {name: accesses[name] for name in (*ACCESSES.split(), *accesses)}
    layouts = {name: layouts[name] for name in (*LAYOUTS.split(), *layouts)}
    kinds: dict[str, Mapping[str, Flag | EnumField]] = {
        "Stage": {name: each.flag for name, each in stages.items()},
        "Access": {name: each.flag for name, each in accesses.items()},
        "Layout": layouts,
        "Format": formats,
    }
    lines = [
        f'"""Generated by tools/generate_spec.py from registry {registry.headerVersionComplete}."""',
        "# ruff: noqa: E501",
        "# fmt: off",
        "",
        "from enum import IntFlag, StrEnum",
    ]
    for kind, registry_name in (("Stage", "VkPipelineStageFlagBits2"), ("Access", "VkAccessFlagBits2")):
        values = {name: hex(flag.value) for name, flag in kinds[kind].items()}
        lines += enum_class(f"{kind}(IntFlag)", registry_name, {"NONE": "0", **values})
    for kind, registry_name in (("Layout", "VkImageLayout"), ("Format", "VkFormat")):
        lines += enum_class(f"{kind}(StrEnum)", registry_name, {name: repr(name) for name in kinds[kind]})
    lines += [
        "",
        "",
        "# The bits that the Vulkan 1.0 calls have too.",
        f"LEGACY_STAGES = {mask(old_stages.values())}",
        f"LEGACY_ACCESSES = {mask(old_accesses.values())}",
    ]
    lines += table(
        "The registry's other spellings, but for those that differ only by their vendor.",
        "ALIASES: dict[type, dict[str, str]]",
        {
            kind: repr(
                {
                    short(alias): name
                    for name, member in members.items()
                    for alias in member.aliases
                    if not name.startswith(short(alias).rpartition("_")[0] or short(alias))
                }
            )
            for kind, members in kinds.items()
        },
    )
    core = {*STAGES.split(), *ACCESSES.split(), *LAYOUTS.split()}
    lines += table(
        "The extension of each stage, access and layout that is beyond Vulkan 1.3 and the swapchain.",
        "EXTENSIONS: dict[str, str]",
        {
            repr(name): repr(extension_of(member, old_stages | old_accesses))
            for kind in ("Stage", "Access", "Layout")
            for name, member in kinds[kind].items()
            if name not in core
        },
    )
    lines += table(
        "The values of VkImageLayout.",
        "LAYOUT_NUMBERS: dict[Layout, int]",
        {f"Layout.{name}": str(field.value) for name, field in layouts.items()},
    )
    lines += table(
        "The logical order of each pipeline's stages. Those with no order are left out.",
        "PIPELINE_ORDERS: dict[str, tuple[Stage, ...]]",
        {repr(name): f"({' '.join(f'Stage.{s},' for s in order)})" for name, order in orders.items()},
    )
    lines += table(
        "The stages that a shorthand stands for.",
        "STAGE_EQUIVALENTS: dict[Stage, int]",
        {f"Stage.{n}": mask(s.equivalent.stages) for n, s in stages.items() if not s.equivalent.max},
    )
    lines += table(
        "The accesses that a shorthand stands for.",
        "ACCESS_EQUIVALENTS: dict[Access, int]",
        {f"Access.{n}": mask(a.equivalent.accesses) for n, a in accesses.items() if not a.equivalent.max},
    )
    lines += table(
        "The stages in which an access can occur. MEMORY_READ and MEMORY_WRITE go with any.",
        "ACCESS_STAGES: dict[Access, int]",
        {f"Access.{n}": mask(a.support.stages) for n, a in accesses.items() if not a.support.max},
    )
    lines += table(
        "The queue capabilities of which a stage needs one. Stages not listed need none.",
        "STAGE_QUEUES: dict[Stage, tuple[str, ...]]",
        {f"Stage.{n}": queues(s.support.queues) for n, s in stages.items() if not s.support.max},
    )
    lines += text_table(
        "The queue capabilities of which a command needs one. Those that only set state are left out.",
        "COMMAND_QUEUES",
        {n: queues(c.queues) for n, c in registry.commands.items() if set(c.tasks) - {"state"}},
    )
    lines += text_table(
        "The fields of `formats.Facts`.",
        "FORMAT_FACTS",
        {name: format_facts(registry.formats[field.name]) for name, field in formats.items()},
    )
    lines += ["", "# Of devices and instances, promoted or not."]
    lines += [f"EXTENSION_NAMES = {' '.join(registry.extensions)!r}"]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    TARGET.write_text(generate())
