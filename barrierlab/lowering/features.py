"""The device features and extensions that a run enables.

A run makes a Vulkan 1.3 device. It reaches what 1.4 added through the extensions that this came from.
"""

from ast import literal_eval
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any, NamedTuple

from barrierlab.spec.device_tables import DEVICE_EXTENSIONS, FEATURE_STRUCTS, FORMAT_EXTENSIONS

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
    "textureCompressionASTC_LDR",
    "textureCompressionBC",
    "textureCompressionETC2",
)
SWAPCHAIN_EXTENSION = "VK_KHR_swapchain"
_WITHOUT_A_BIT = {"pushDescriptor": "VK_KHR_push_descriptor"}  # before Vulkan 1.4


class Holder(NamedTuple):
    """A struct of features."""

    struct: str
    type: str  # its sType
    type_value: int
    extension: str | None
    features: tuple[str, ...]


class Needs(NamedTuple):
    """What a device must have and enable for a path, beyond `NEEDED_FEATURES`."""

    features: tuple[str, ...]
    extensions: tuple[str, ...]


def _rows(table: str) -> Iterable[tuple[str, Any]]:
    names, _, rows = zip(*(line.partition(" ") for line in table.strip().split("\n")), strict=True)
    return zip(names, literal_eval(",".join(rows)), strict=True)


@cache
def holders() -> dict[str, Holder]:
    """By feature."""
    listed = [
        Holder(name, type, value, extension, tuple(features.split()))
        for name, (type, value, extension, features) in _rows(FEATURE_STRUCTS)
    ]
    return {feature: holder for holder in reversed(listed) for feature in holder.features}


@cache
def _extensions() -> dict[str, tuple[str, str]]:
    return dict(_rows(DEVICE_EXTENSIONS))


@cache
def format_extensions() -> dict[str, str]:
    return dict(_rows(FORMAT_EXTENSIONS))


@cache
def extension_of(function: str) -> str | None:
    """None for a function of Vulkan 1.3."""
    if not function.endswith(("KHR", "EXT")):
        return None
    return next((name for name, (_, commands) in _extensions().items() if function in commands.split()), None)


@lru_cache(maxsize=64)
def needs(names: frozenset[str]) -> Needs:
    """`names` are features and extensions. Those of the instance, and those that 1.3 holds, need nothing."""
    if not names:
        return Needs((), ())
    names = frozenset(_WITHOUT_A_BIT.get(name, name) for name in names)
    features = {name for name in names if not name.startswith("VK_")} - set(NEEDED_FEATURES)
    named = {name for name in names if name in _extensions()}
    named |= {holder.extension for holder in map(holders().get, features) if holder and holder.extension}
    implied = (_extensions().get(name, ("", ""))[0].split() for name in named)
    return Needs(tuple(sorted(features)), tuple(sorted(named.union(*implied) - {SWAPCHAIN_EXTENSION})))
