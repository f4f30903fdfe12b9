"""Writes what it takes to use a device's extensions, from the Vulkan registry.

barrierlab/spec/device_tables.py    where each feature is enabled, and what each extension brings and needs
barrierlab/runtime/gpu/missing.h    the declarations that the `vulkan` package lacks

Run it after upgrading `vulkan-object` or `vulkan`.
"""

import pathlib
import re
from collections.abc import Iterable, Iterator, Mapping

import vulkan
from vulkan_object import get_vulkan_object
from vulkan_object.vulkan_object import Member, Param, Struct, VulkanObject

_PACKAGE = pathlib.Path(__file__).parent.parent / "barrierlab"
TABLES = _PACKAGE / "spec" / "device_tables.py"
HEADER = _PACKAGE / "runtime" / "gpu" / "missing.h"

# A run makes a Vulkan 1.3 device, and reaches what 1.4 added through the extensions that it came from.
_VERSIONS = "VK_VERSION_1_1", "VK_VERSION_1_2", "VK_VERSION_1_3"
_CORE_FEATURES = [f"VkPhysicalDevice{each}Features" for each in ("", "Vulkan11", "Vulkan12", "Vulkan13")]
_DECLARED_EXTENSIONS = re.compile(r"VK_KHR_(maintenance\d+|unified_image_layouts)")
_DECLARED_ENUMS = (
    "VkImageLayout",
    "VkFormat",
    "VkDependencyFlagBits",
    "VkImageUsageFlagBits",
    "VkQueueFlagBits",
)
_WITH_COMMANDS = "KHR", "EXT", "AMD"
_PLAIN = {"VkBool32": "uint32_t", "VkDeviceSize": "uint64_t", "VkDeviceAddress": "uint64_t"}


def _vendor(extension: str) -> str:
    return extension.split("_")[1]


def _preference(extension: str) -> tuple[int, str]:
    return {"KHR": 0, "EXT": 1}.get(_vendor(extension), 2), extension


def _spelling(names: Iterable[str], extension: str) -> str:
    """Of a name and its aliases, the one that a header with only this extension has."""
    listed = list(names)
    return next((name for name in listed if name.endswith(_vendor(extension))), listed[0])


def _is_core(registry: VulkanObject, name: str) -> bool:
    extension = registry.extensions.get(name)
    return name in _VERSIONS or bool(extension and extension.promotedTo in _VERSIONS)


def _needed(registry: VulkanObject, name: str) -> set[str]:
    """The device extensions that one needs beyond Vulkan 1.3. Of alternatives, the commonest counts."""

    def rarity(names: set[str]) -> tuple[int, int]:
        return sum(not registry.extensions[each].promotedTo for each in names), len(names)

    def expression(words: Iterator[str]) -> set[str]:
        found, operator = set[str](), "+"
        for word in words:
            if word == ")":
                break
            if word in "+,":
                operator = word
                continue
            term = expression(words) if word == "(" else one(word)
            found = found | term if operator == "+" else min(found, term, key=rarity)
        return found

    def one(word: str) -> set[str]:
        if word not in registry.extensions:  # a later version is longer than any list of extensions
            return set() if word in _VERSIONS else set(registry.extensions)
        is_given = _is_core(registry, word) or registry.extensions[word].instance
        return set() if is_given else {word, *_needed(registry, word)}

    return expression(iter(re.findall(r"[\w:]+|[+,()]", registry.extensions[name].depends or "")))


def _feature_structs(registry: VulkanObject) -> Iterator[tuple[str, tuple[object, ...]]]:
    """A feature's first struct is the one to use."""
    types = {field.name: field for field in registry.enums["VkStructureType"].fields}

    def row(struct: Struct, extension: str | None) -> tuple[str, tuple[object, ...]]:
        type = types[struct.sType or "VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2"]
        names = [[struct.name, *struct.aliases], [type.name, *type.aliases]]
        name, constant = (_spelling(each, extension) if extension else each[0] for each in names)
        members = " ".join(member.name for member in struct.members if member.type == "VkBool32")
        return name, (constant, type.value, extension, members)

    yield from (row(registry.structs[name], None) for name in _CORE_FEATURES)
    others = [
        (min(struct.extensions, key=_preference), struct)
        for struct in registry.structs.values()
        if "VkPhysicalDeviceFeatures2" in (struct.extends or ()) and struct.extensions
    ]
    for extension, struct in sorted(others, key=lambda pair: (_preference(pair[0]), pair[1].name)):
        if not (struct.version and struct.version.name in _VERSIONS):
            yield row(struct, extension)


def _table(comment: str, name: str, rows: Mapping[str, object]) -> list[str]:
    return ["", f"# {comment}", f'{name} = """', *(f"{key} {row!r}" for key, row in rows.items()), '"""']


def tables() -> str:
    registry = get_vulkan_object()
    extensions = {
        name: (
            " ".join(sorted(_needed(registry, name))),
            " ".join(command.name for command in each.commands if _vendor(name) in _WITH_COMMANDS),
        )
        for name, each in sorted(registry.extensions.items())
        if each.device and not _is_core(registry, name)
    }
    formats = {
        field.name.removeprefix("VK_FORMAT_"): field.extensions[0]
        for field in registry.enums["VkFormat"].fields
        if field.extensions and not any(_is_core(registry, name) for name in field.extensions)
    }
    lines = [
        f'"""Generated by tools/generate_declarations.py from Vulkan {registry.headerVersionComplete}."""',
        "",
        "# ruff: noqa: E501",
        "# fmt: off",
        *_table(
            "Each struct's sType, by name and value, its extension and its features.",
            "FEATURE_STRUCTS",
            dict(_feature_structs(registry)),
        ),
        *_table(
            "The extensions that each needs beyond Vulkan 1.3 and, for KHR, EXT and AMD, its commands.",
            "DEVICE_EXTENSIONS",
            extensions,
        ),
        *_table("The extension of each format that Vulkan 1.3 lacks.", "FORMAT_EXTENSIONS", formats),
    ]
    return "\n".join(lines) + "\n"


def _is_known(type: str) -> bool:
    try:
        vulkan.ffi.typeof(type)
    except vulkan.ffi.error:
        return False
    return True


class _Header:
    """It stands alone: pointers and handles are `void *`, and enums and flags are plain integers."""

    def __init__(self, registry: VulkanObject) -> None:
        self.structs: dict[str, str] = {}  # each after those that it holds
        self._registry = registry

    def _type(self, item: Member | Param) -> str:
        registry, name = self._registry, item.type
        if item.pointer or name in registry.handles:
            return "void *"
        if name in registry.structs:
            self.add(name, registry.structs[name])
        elif name in registry.enums:
            return "int32_t "
        elif flags := registry.flags.get(name) or registry.bitmasks.get(name):
            return f"uint{flags.bitWidth}_t "
        return _PLAIN.get(name, name) + " "

    def _declaration(self, item: Member | Param) -> str:
        constants = self._registry.constants
        sizes = (constants[size].value if size in constants else size for size in item.fixedSizeArray)
        return f"{self._type(item)}{item.name}" + "".join(f"[{size}]" for size in sizes)

    def add(self, name: str, struct: Struct) -> None:
        members = "".join(f" {self._declaration(member)};" for member in struct.members)
        self.structs[name] = f"typedef {'union' if struct.union else 'struct'} {{{members} }} {name};"

    def function(self, name: str) -> str:
        command = self._registry.commands[name]
        result = "void" if command.returnType == "void" else "int32_t"
        return f"typedef {result} (*PFN_{name})({', '.join(map(self._declaration, command.params))});"


def header() -> str:
    registry = get_vulkan_object()
    made, functions = _Header(registry), []
    groups = {name: enum.fields for name, enum in registry.enums.items()}
    groups |= {name: bitmask.flags for name, bitmask in registry.bitmasks.items()}
    values = [  # the package leaves out what was given an alias, even in the core
        value
        for name, group in groups.items()
        for value in group
        if name in _DECLARED_ENUMS
        or not value.extensions
        or any(_is_core(registry, e) for e in value.extensions)
    ]
    for name, extension in sorted(registry.extensions.items()):
        if extension.promotedTo != "VK_VERSION_1_4" and not _DECLARED_EXTENSIONS.fullmatch(name):
            continue
        for struct in extension.structs:
            spelt = _spelling([struct.name, *struct.aliases], name)
            if not _is_known(spelt) and not spelt.startswith("VkPhysicalDevice"):
                made.add(spelt, struct)
        functions += [made.function(c.name) for c in extension.commands if not _is_known(f"PFN_{c.name}")]
        for added in (*extension.enumFields.values(), *extension.flagBits.values()):
            values += added
    constants = {
        spelt: f"#define {spelt} {value.value}"
        for value in values
        for spelt in (value.name, *value.aliases)
        if not hasattr(vulkan, spelt) and not spelt.startswith(("VK_PIPELINE_STAGE", "VK_ACCESS"))
    }
    constants |= {  # the package numbers wrongly what one extension took over from another
        spelt: f"#define {spelt} {value.value}"
        for enum in registry.enums.values()
        for value in enum.fields
        for spelt in (value.name, *value.aliases)
        if getattr(vulkan, spelt, value.value) != value.value
    }
    heading = (
        f"// Generated by tools/generate_declarations.py: what Vulkan {registry.headerVersionComplete} has, "
        f"and `vulkan` {vulkan.__version__} lacks or gets wrong."
    )
    return "\n".join([heading, *made.structs.values(), *dict.fromkeys(functions), *constants.values(), ""])


if __name__ == "__main__":
    TABLES.write_text(tables())
    HEADER.write_text(header())
