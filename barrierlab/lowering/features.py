"""The device features and extensions that a run enables.

A run makes a Vulkan 1.3 device. It reaches what 1.4 added through the extensions that this came from.
"""

from functools import cache, lru_cache
from typing import NamedTuple

from barrierlab.spec.device_tables import FORMAT_EXTENSIONS
from barrierlab.spec.features import device_extensions, extensions_for, holders
from barrierlab.spec.names import table_row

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
    "shaderDrawParameters",
    "shaderStorageImageExtendedFormats",
    "shaderStorageImageMultisample",
    "shaderStorageImageReadWithoutFormat",
    "shaderStorageImageWriteWithoutFormat",
    "textureCompressionASTC_LDR",
    "textureCompressionBC",
    "textureCompressionETC2",
)
SWAPCHAIN_EXTENSION = "VK_KHR_swapchain"


class Needs(NamedTuple):
    """What a device must have and enable for a path, beyond `NEEDED_FEATURES`."""

    features: tuple[str, ...]
    extensions: tuple[str, ...]


NO_NEEDS = Needs((), ())


@cache
def format_extension(format: str) -> str | None:
    """None for a format of Vulkan 1.3."""
    return table_row(FORMAT_EXTENSIONS, format) if f"\n{format} " in FORMAT_EXTENSIONS else None


@cache
def extension_of(function: str) -> str | None:
    """None for a function of Vulkan 1.3."""
    if not function.endswith(("KHR", "EXT", "AMD")):
        return None
    return next(
        (name for name, (_, commands) in device_extensions().items() if function in commands.split()), None
    )


@lru_cache(maxsize=64)
def needs(names: frozenset[str]) -> Needs:
    """`names` are features and extensions. Those of the instance, and those that 1.3 holds, need nothing."""
    features = {name for name in names if name in holders()} - set(NEEDED_FEATURES)
    return Needs(tuple(sorted(features)), tuple(sorted(extensions_for(names) - {SWAPCHAIN_EXTENSION})))
