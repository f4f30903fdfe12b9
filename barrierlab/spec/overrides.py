"""What the spec's text says where the registry's tables differ from it, or are silent."""

from barrierlab.spec.tables import Access, Stage

# The registry has these at FRAGMENT_SHADER too, for tile images, and legacy calls go by that. Those of
# synchronization2 do not allow it: VUID-VkMemoryBarrier2-srcAccessMask-03910 and -03912.
TILE_IMAGE_READS = Access.COLOR_ATTACHMENT_READ | Access.DEPTH_STENCIL_ATTACHMENT_READ

# The stages in which an access can occur, in place of the registry's.
ACCESS_STAGES = {
    Access.COLOR_ATTACHMENT_READ: Stage.COLOR_ATTACHMENT_OUTPUT,
    Access.DEPTH_STENCIL_ATTACHMENT_READ: Stage.EARLY_FRAGMENT_TESTS | Stage.LATE_FRAGMENT_TESTS,
    Access.SHADER_BINDING_TABLE_READ_KHR: Stage.RAY_TRACING_SHADER_KHR,  # VUID-...-srcAccessMask-07272
}

# From the description of VkAccessFlagBits2. The registry adds SHADER_TILE_ATTACHMENT_WRITE_QCOM.
ACCESS_EQUIVALENTS = {Access.SHADER_WRITE: Access.SHADER_STORAGE_WRITE}

# Accesses in their own right that, by the same description, cover another as well.
ACCESS_INCLUDES = {Access.COLOR_ATTACHMENT_READ_NONCOHERENT_EXT: Access.COLOR_ATTACHMENT_READ}

# The stage of builds holds copies too, by the description of VkPipelineStageFlagBits2.
STAGE_INCLUDES = {Stage.ACCELERATION_STRUCTURE_BUILD_KHR: Stage.ACCELERATION_STRUCTURE_COPY_KHR}

# VUID-Vk{,Buffer,Image}MemoryBarrier2-{src,dst}AccessMask-N, which says in which stages an access can occur.
ACCESS_RULES = {
    Access.INDIRECT_COMMAND_READ: "03900",
    Access.INDEX_READ: "03901",
    Access.VERTEX_ATTRIBUTE_READ: "03902",
    Access.INPUT_ATTACHMENT_READ: "03903",
    Access.UNIFORM_READ: "03904",
    Access.SHADER_SAMPLED_READ: "03905",
    Access.SHADER_STORAGE_READ: "03906",
    Access.SHADER_STORAGE_WRITE: "03907",
    Access.SHADER_READ: "07454",
    Access.SHADER_WRITE: "03909",
    Access.COLOR_ATTACHMENT_READ: "03910",
    Access.COLOR_ATTACHMENT_WRITE: "03911",
    Access.DEPTH_STENCIL_ATTACHMENT_READ: "03912",
    Access.DEPTH_STENCIL_ATTACHMENT_WRITE: "03913",
    Access.TRANSFER_READ: "03914",
    Access.TRANSFER_WRITE: "03915",
    Access.HOST_READ: "03916",
    Access.HOST_WRITE: "03917",
    Access.CONDITIONAL_RENDERING_READ_EXT: "03918",
    Access.FRAGMENT_DENSITY_MAP_READ_EXT: "03919",
    Access.TRANSFORM_FEEDBACK_WRITE_EXT: "03920",
    Access.TRANSFORM_FEEDBACK_COUNTER_READ_EXT: "04747",
    Access.TRANSFORM_FEEDBACK_COUNTER_WRITE_EXT: "03922",
    Access.FRAGMENT_SHADING_RATE_ATTACHMENT_READ_KHR: "03923",
    Access.INVOCATION_MASK_READ_HUAWEI: "04994",
    Access.COMMAND_PREPROCESS_READ_EXT: "03924",
    Access.COMMAND_PREPROCESS_WRITE_EXT: "03925",
    Access.COLOR_ATTACHMENT_READ_NONCOHERENT_EXT: "03926",
    Access.ACCELERATION_STRUCTURE_READ_KHR: "03927",
    Access.ACCELERATION_STRUCTURE_WRITE_KHR: "03928",
    Access.SHADER_BINDING_TABLE_READ_KHR: "07272",
    Access.VIDEO_DECODE_READ_KHR: "04858",
    Access.VIDEO_DECODE_WRITE_KHR: "04859",
    Access.VIDEO_ENCODE_READ_KHR: "04860",
    Access.VIDEO_ENCODE_WRITE_KHR: "04861",
    Access.OPTICAL_FLOW_READ_NV: "07455",
    Access.OPTICAL_FLOW_WRITE_NV: "07456",
    Access.MICROMAP_WRITE_EXT: "07457",
    Access.MICROMAP_READ_EXT: "07458",
    Access.DESCRIPTOR_BUFFER_READ_EXT: "08118",
    Access.SHADER_TILE_ATTACHMENT_READ_QCOM: "10670",
    Access.SHADER_TILE_ATTACHMENT_WRITE_QCOM: "10671",
    Access.MEMORY_DECOMPRESSION_READ_EXT: "11771",
    Access.MEMORY_DECOMPRESSION_WRITE_EXT: "11772",
    Access.SAMPLER_HEAP_READ_EXT: "11294",
    Access.RESOURCE_HEAP_READ_EXT: "11294",
}  # The spec has no such rule for the accesses of data graphs.

# What enables a stage or a layout, where that is not the main feature of its extension: VUID-...-stageMask-
# 03929, -03930, -03934, -03935, -07317 and -11541.
ENABLED_BY = {
    "GEOMETRY_SHADER": "geometryShader",
    "TESSELLATION_CONTROL_SHADER": "tessellationShader",
    "TESSELLATION_EVALUATION_SHADER": "tessellationShader",
    "TASK_SHADER_EXT": "taskShader",
    "MESH_SHADER_EXT": "meshShader",
    "FRAGMENT_SHADING_RATE_ATTACHMENT_KHR": "attachmentFragmentShadingRate",
    "FRAGMENT_SHADING_RATE_ATTACHMENT_READ_KHR": "attachmentFragmentShadingRate",
    "FRAGMENT_SHADING_RATE_ATTACHMENT_OPTIMAL_KHR": "attachmentFragmentShadingRate",
    **dict.fromkeys(("MICROMAP_BUILD_EXT", "MICROMAP_READ_EXT", "MICROMAP_WRITE_EXT"), "micromap"),
    "TENSOR_ALIASING_ARM": "tensors",
    "COLOR_ATTACHMENT_READ_NONCOHERENT_EXT": "VK_EXT_blend_operation_advanced",
}
