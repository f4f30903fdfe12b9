"""Splits a C constant into its type and its own name, from which Vulkan-Hpp and ash derive theirs."""

import re
from functools import cache

# A prefix, and the type without "Vk". A longer prefix stands before one that it starts with.
_TYPES = {
    "VK_PIPELINE_STAGE_2_": "PipelineStageFlags2",
    "VK_PIPELINE_STAGE_": "PipelineStageFlags",
    "VK_ACCELERATION_STRUCTURE_TYPE_": "AccelerationStructureTypeKHR",
    "VK_BUILD_ACCELERATION_STRUCTURE_MODE_": "BuildAccelerationStructureModeKHR",
    "VK_BUILD_ACCELERATION_STRUCTURE_": "BuildAccelerationStructureFlagsKHR",
    "VK_COPY_ACCELERATION_STRUCTURE_MODE_": "CopyAccelerationStructureModeKHR",
    "VK_GEOMETRY_TYPE_": "GeometryTypeKHR",
    "VK_GEOMETRY_": "GeometryFlagsKHR",
    "VK_QUERY_TYPE_": "QueryType",
    "VK_ACCESS_2_": "AccessFlags2",
    "VK_ACCESS_": "AccessFlags",
    "VK_ATTACHMENT_DESCRIPTION_": "AttachmentDescriptionFlags",
    "VK_ATTACHMENT_LOAD_OP_": "AttachmentLoadOp",
    "VK_ATTACHMENT_STORE_OP_": "AttachmentStoreOp",
    "VK_COMMAND_BUFFER_USAGE_": "CommandBufferUsageFlags",
    "VK_DEPENDENCY_": "DependencyFlags",
    "VK_FILTER_": "Filter",
    "VK_FORMAT_": "Format",
    "VK_IMAGE_ASPECT_": "ImageAspectFlags",
    "VK_IMAGE_LAYOUT_": "ImageLayout",
    "VK_INDEX_TYPE_": "IndexType",
    "VK_PIPELINE_BIND_POINT_": "PipelineBindPoint",
    "VK_QUERY_RESULT_": "QueryResultFlags",
    "VK_RENDERING_": "RenderingFlags",
    "VK_RESOLVE_MODE_": "ResolveModeFlags",
    "VK_SAMPLE_COUNT_": "SampleCountFlags",
    "VK_SHADER_STAGE_": "ShaderStageFlags",
    "VK_SUBPASS_CONTENTS_": "SubpassContents",
}

# Pointers that have no count beside them.
TO_ONE_NUMBER = {"pDepthInputAttachmentIndex", "pStencilInputAttachmentIndex"}

# The type of a field that may hold an empty mask.
EMPTY_MASKS = {
    "srcAccessMask": "AccessFlags",
    "dstAccessMask": "AccessFlags",
    "dependencyFlags": "DependencyFlags",
    "aspectMask": "ImageAspectFlags",
    "flags": "CommandPoolResetFlags",
}


@cache
def split(constant: str) -> tuple[str | None, str]:
    """The type is None for a plain number, such as VK_QUEUE_FAMILY_IGNORED."""
    for prefix, type in _TYPES.items():
        if constant.startswith(prefix):
            own = re.sub(r"_BIT(?=(_[A-Z]+)?$)", "", constant.removeprefix(prefix))
            return type, own.removesuffix("_KHR") if type.endswith("KHR") else own
    return None, constant
