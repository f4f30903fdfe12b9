"""The device features that a run enables."""

NEEDED_FEATURES = (
    "synchronization2",
    "dynamicRendering",
    "timelineSemaphore",
    "hostQueryReset",
    "separateDepthStencilLayouts",
    "robustBufferAccess",
    "robustImageAccess",
    "maintenance4",
)
OPTIONAL_FEATURES = (
    "geometryShader",
    "tessellationShader",
    "vertexPipelineStoresAndAtomics",
    "fragmentStoresAndAtomics",
    "drawIndirectFirstInstance",
    "fullDrawIndexUint32",
    "independentBlend",
    "largePoints",
    "sampleRateShading",
    "shaderStorageImageExtendedFormats",
    "shaderStorageImageMultisample",
    "shaderStorageImageReadWithoutFormat",
    "shaderStorageImageWriteWithoutFormat",
)
