"""Device features and extensions: where each lives, what it needs, and the names that it enables.

A feature is named as the member of its struct (`meshShader`), and an extension by its own name.
"""

from ast import literal_eval
from collections.abc import Iterable
from enum import Enum
from functools import cache
from typing import Any, NamedTuple, TypeVar

from barrierlab.spec import overrides
from barrierlab.spec.device_tables import DEVICE_EXTENSIONS, FEATURE_STRUCTS
from barrierlab.spec.tables import EXTENSION_NAMES, EXTENSIONS

M = TypeVar("M", bound=Enum)

_WITHOUT_A_BIT = {"pushDescriptor": "VK_KHR_push_descriptor"}  # before Vulkan 1.4


class Holder(NamedTuple):
    """A struct of features."""

    struct: str
    type: str  # its sType
    type_value: int
    extension: str | None
    features: tuple[str, ...]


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
def device_extensions() -> dict[str, tuple[str, str]]:
    """Those beyond Vulkan 1.3, each with all the others that it needs, and its commands."""
    return dict(_rows(DEVICE_EXTENSIONS))


@cache
def known_names() -> frozenset[str]:
    """Every feature and extension of the registry."""
    return frozenset((*holders(), *_WITHOUT_A_BIT, *EXTENSION_NAMES.split()))


def extensions_for(names: Iterable[str]) -> set[str]:
    """The device extensions that Vulkan 1.3 needs for these features and extensions."""
    own = (holders()[n].extension if n in holders() else _WITHOUT_A_BIT.get(n, n) for n in names)
    named = {name for name in own if name and name in device_extensions()}
    return named.union(*(device_extensions()[name][0].split() for name in named))


@cache
def enabled_by(name: str) -> str | None:
    """The feature, or else the extension, that a stage, access or layout needs. None for the usual ones."""
    if name in overrides.ENABLED_BY or name not in EXTENSIONS:
        return overrides.ENABLED_BY.get(name)
    own = (feature for feature, holder in holders().items() if holder.extension == EXTENSIONS[name])
    return next(own, EXTENSIONS[name])


@cache
def offered(kind: type[M], features: frozenset[str]) -> tuple[M, ...]:
    """The stages, accesses or layouts of Vulkan 1.3, and those of the extensions that `features` need."""
    enabled = {None, *extensions_for(features)}
    return tuple(
        member
        for name, member in kind.__members__.items()
        if member.value and (EXTENSIONS.get(name) in enabled or (features and enabled_by(name) in features))
    )
