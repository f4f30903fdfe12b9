"""Writes barrierlab/capture/layer/generated.h from the registry. Run it after upgrading `vulkan-object`.

For each command that the capture layer records, the header has a wrapper and a function that prints its
arguments as JSON. It declares the structures itself, so the layer builds without Vulkan's headers.
"""

import pathlib
import re
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from vulkan_object import get_vulkan_object
from vulkan_object.vulkan_object import Command, Member, Param, Struct

TARGET = pathlib.Path(__file__).parent.parent / "barrierlab" / "capture" / "layer" / "generated.h"
VK = get_vulkan_object()
Field: TypeAlias = Member | Param

# Commands that say nothing about memory or order pass the layer by, but for the queries in RECORDED.
PASSED = re.compile(
    r"vk(Get|Enumerate|Merge|Trim|Compile)|Cache|PipelineBinar|Surface|Display|Messenger|DebugReport|Latency"
    r"|PrivateData|Sampler(?!Heap|Descriptors)|DebugUtilsMessage|Tag|vkCmdSet(Viewport"
    r"|Scissor|Line|DepthBias|BlendConstants|DepthBounds$|StencilRef|StencilCompare|CullMode|FrontFace)"
)
RECORDED = re.compile(
    r"vkEnumeratePhysicalDevices|vkGetPhysicalDevice(Memory|QueueFamily|)Properties2?(KHR)?$|vkGetDeviceQueue"
    r"|vkGet(Buffer|Image)MemoryRequirements|DeviceAddress|vkGetSwapchainImages|vkGet(Fence|Event)Status"
    r"|vkGetSemaphoreCounterValue|vkGetQueryPoolResults|vkGetDescriptor(EXT|SetLayout(Size|BindingOffset))"
    r"|vkGet(Fence|Semaphore|Memory)FdKHR|vkGetAccelerationStructureBuildSizes"
    r"|vk(Create|Destroy)DebugUtilsMessenger|vkCreateDebugReportCallback"
)
# While the layer follows edits, these go through a hand-written function, `edit_` and the command's name.
EDITED = re.compile(
    r"vk(Cmd(PipelineBarrier|SetEvent|ResetEvent|WaitEvents|BeginRendering|ExecuteCommands)|Queue(Submit|Present)"
    r"|(Begin|End)CommandBuffer|Create(RenderPass|DebugUtilsMessenger|DebugReportCallback)|GetDeviceQueue"
    r"|Destroy(Device|Instance))2?(KHR|EXT)?$"
)
TRAITS = {
    "STACK": r"vkCmd(?!Bind|Push|Set(?!Event)|.*Label|DebugMarker)|vkQueue(Submit|Present|Wait|Bind)|vkWait"
    r"|WaitIdle|vkAcquireNext|vkCreateRenderPass|vkSignal|etEvent$|vkCopy|vkTransition",
    "FLUSHES": r"vk(Queue|Wait|DeviceWait|Acquire|Signal|SetEvent|Create(Device|Swapchain)|DestroyDevice)",
    "POLLS": r"vkWait|vkGet.*(Status|CounterValue|Results)",
    "DRAWS": r"vkCmd(Draw|Dispatch|Trace|Bind|Push|Set(?!Event))",
    "CREATES": r"vkCreate|vkBeginCommandBuffer|BuildSizes",
    "ORDERS": r"vkCmd(PipelineBarrier|SetEvent|ResetEvent|WaitEvents)",
    "WORKS": r"vkCmd(?!Bind|Push|Set(?!Event)|DebugMarker|End"
    r"|.*(Label|Query(Pool|IndexedEXT)?$|Timestamp|Barrier))",
    "OPENS": r"vkCmdBeginRender",
    "CLOSES": r"vkCmdEndRender",
    "SEES_WORK_DONE": r"vkWait|WaitIdle|vkGet(FenceStatus|SemaphoreCounterValue)",
}
BY_HAND = ("vkCreateInstance", "vkCreateDevice")  # they join the layer to the loader's chain
# Recorded once they return. So is every command with an output; the rest are recorded as they are called.
RETURN_FIRST = re.compile(r"Wait(?!Events)|vkGet|vkMap")
# Bulk data, and what cannot be read or has no bearing on synchronization.
LEFT_OUT = re.compile(
    r"pAllocator|pClearValues|clearValue|pColor$|pViewports|pScissors|pPipelineCreationFeedback"
    r"|pPipelineStageCreationFeedbacks|hostAddress|sparseProperties|pDrivers|ppEnabledLayerNames"
)
BYTES = {"pValues", "VkSpecializationInfo.pData"}  # beside SPIR-V
ADDRESSES = {"ppData", "pDescriptor"}  # they place descriptors in mapped memory
# Of these structures the layer prints only that they are there.
OPAQUE = re.compile(r"Video|(?<!KHR)(?<!EXT)(?<=[A-Z]{2})$")
# Of the structures that extend a query's, only these. Its others would be most of the header.
QUERIED = re.compile(r"DescriptorBufferProperties|DescriptorHeapProperties|OwnershipTransferProperties")
_IMAGES = "SAMPLER COMBINED_IMAGE_SAMPLER SAMPLED_IMAGE STORAGE_IMAGE INPUT_ATTACHMENT"
_BUFFERS = "UNIFORM_BUFFER STORAGE_BUFFER UNIFORM_BUFFER_DYNAMIC STORAGE_BUFFER_DYNAMIC"
DESCRIPTOR_LISTS = {
    "pImageInfo": _IMAGES,
    "pBufferInfo": _BUFFERS,
    "pTexelBufferView": "UNIFORM_TEXEL_BUFFER STORAGE_TEXEL_BUFFER",
}
INNER_COUNTS = {
    "ppBuildRangeInfos": "pInfos[i].geometryCount",
    "ppMaxPrimitiveCounts": "pInfos[i].geometryCount",
}
# Calls into the hand-written part, after the arguments are printed.
_TEMPLATE = "put_template({0}descriptorUpdateTemplate, {0}pData);"
HOOKS = {
    "vkBeginCommandBuffer": "note_begin(commandBuffer, pBeginInfo->flags);",
    "vkCreateDescriptorUpdateTemplate": "note_template(*pDescriptorUpdateTemplate, pCreateInfo);",
    "vkUpdateDescriptorSetWithTemplate": _TEMPLATE.format(""),
    "vkCmdPushDescriptorSetWithTemplate": _TEMPLATE.format(""),
    "VkPushDescriptorSetWithTemplateInfo": _TEMPLATE.format("s->"),
}
SCALARS = {
    **{name: name for name in ("char", "float", "double", "int", "size_t")},
    **{f"{sign}int{bits}_t": f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **dict.fromkeys(("VkBool32", "VkSampleMask", "VkFlags"), "uint32_t"),
    **dict.fromkeys(("VkDeviceSize", "VkDeviceAddress", *VK.handles), "uint64_t"),
    **dict.fromkeys(VK.enums, "int32_t"),
    **{name: f"uint{kind.bitWidth}_t" for name, kind in (*VK.flags.items(), *VK.bitmasks.items())},
}


def number(enum: str, name: str) -> int:
    return next(int(field.value) for field in VK.enums[enum].fields if name in (field.name, *field.aliases))


def is_declarable(fields: Sequence[Field]) -> bool:
    """Whether the size of each field is known without the headers of a platform or a video codec."""
    return all(
        not getattr(field, "bitFieldWidth", None)
        and (field.pointer or field.type in SCALARS or field.type.startswith("PFN_") or is_known(field.type))
        for field in fields
    )


def is_known(name: str) -> bool:
    return name in VK.structs and not VK.structs[name].protect and is_declarable(VK.structs[name].members)


def is_printed(name: str) -> bool:
    return is_known(name) and not OPAQUE.search(name)


def is_features(struct: Struct) -> bool:
    return "Features" in struct.name and all(member.type == "VkBool32" for member in struct.members[2:])


def is_recorded(command: Command) -> bool:
    wanted = RECORDED.search(command.name) or not PASSED.search(command.name)
    return bool(wanted) and not command.protect and is_declarable(command.params)


def is_passed(command: Command) -> bool:
    """A command that can be neither recorded nor safely left out is listed in the capture as unknown."""
    return not is_recorded(command) and bool(
        PASSED.search(command.name) or not command.name.startswith("vkCmd")
    )


def sizes(field: Field) -> list[int]:
    return [
        int(VK.constants[size].value) if size in VK.constants else int(size) for size in field.fixedSizeArray
    ]


class Header:
    def __init__(self) -> None:
        self.declared: dict[str, str] = {}  # each after those that it holds by value
        self.printers: dict[str, str] = {}
        self.enums: dict[str, None] = {"VkResult": None, "VkStructureType": None}
        self.chained: dict[str, None] = {}
        self.features: dict[str, None] = {}
        self.edited: list[str] = []  # the wrappers that follow the hand-written part

    def declaration(self, field: Field) -> str:
        stars = "*" * field.fullType.count("*")
        if field.type in SCALARS:
            base = SCALARS[field.type]
        elif not stars and field.type in VK.structs:
            base = self.declare(field.type)
        elif field.type in self.printers:
            base = field.type
        else:
            base, stars = "void", stars or "*"
        stars = stars.replace("**", "*const *") if field.const else stars
        lengths = "".join(f"[{size}]" for size in sizes(field))
        return f"{'const ' * field.const}{base} {stars}{field.name}{lengths}"

    def declare(self, name: str) -> str:
        if name not in self.declared:
            struct = VK.structs[name]
            members = " ".join(f"{self.declaration(member)};" for member in struct.members)
            self.declared[name] = f"{'union' if struct.union else 'struct'} {name} {{ {members} }};"
        return name

    def printer(self, name: str) -> str:
        if name not in self.printers:
            struct = VK.structs[name]
            self.printers[name] = ""
            self.printers[name] = self.body(name, struct.members, "s->")
            self.declare(name)
            for other in struct.extendedBy:
                is_query = struct.returnedOnly and not QUERIED.search(other)
                if is_features(VK.structs[other]):
                    self.features[other] = None
                elif is_printed(other) and not is_query and name != "VkInstanceCreateInfo":
                    self.chained[other] = None
                    self.printer(other)
        return f"put_{name}"

    def value(self, field: Field, text: str, prefix: str) -> str | None:
        """The statement that prints one element of a field."""
        if field.objectType:
            return f"put_handle({prefix}{field.objectType}, {text}, 0)"
        if handle := VK.handles.get(field.type):
            is_output = isinstance(field, Param) and field.pointer and not field.const
            is_new = is_output and field.type not in ("VkQueue", "VkPhysicalDevice")
            return f"put_handle({number('VkObjectType', handle.type)}, {text}, {int(is_new)})"
        if field.type in VK.enums:
            self.enums[field.type] = None
            return f"put_name({field.type}_names, {text})"
        if field.type in SCALARS:
            kind = SCALARS[field.type]
            return (
                None
                if kind in ("float", "double")
                else f"put_{'signed' if kind[0] == 'i' else 'number'}({text})"
            )
        if not is_printed(field.type):
            return None
        struct = VK.structs[field.type]
        if struct.union:
            return self.chosen(struct, text, f"{prefix}{getattr(field, 'selector', None)}")
        return f"{self.printer(field.type)}(&{text})"

    def chosen(self, union: Struct, text: str, selector: str) -> str | None:
        """The member that the selector names, or else the device address."""
        parts = []
        for member in union.members:
            names = {field.name: field.value for enum in VK.enums.values() for field in enum.fields}
            tests = " || ".join(f"{selector} == {names[name]}" for name in member.selection)
            if (tests or member.name == "deviceAddress") and (line := self.field("", member, f"{text}.", ())):
                parts.append(f"if ({tests}) {{ {line} }}" if tests else line)
        return f"OBJECT({' '.join(parts)})" if parts else None

    def field(self, owner: str, field: Field, prefix: str, siblings: Sequence[Field]) -> str | None:
        name, text = field.name, prefix + field.name
        if LEFT_OUT.match(name):
            return None
        if name == "pNext":
            return f'KEY("pNext"); put_chain({text});'
        if name in ADDRESSES:
            return f'KEY("{name}"); put_number((uintptr_t){"*" * (name == "ppData")}{text});'
        if name == "sType" and not VK.structs[owner].extends:
            return None
        count = (field.length or "1").removesuffix(",1")
        for sibling in siblings:
            counts = f"*{sibling.name}" if sibling.pointer and sibling.type in SCALARS else sibling.name
            count = re.sub(rf"(?<![\w>]){sibling.name}\b", prefix + counts, count)
        count = re.sub(r"VK_\w+", lambda found: str(VK.constants[found[0]].value), count)
        if name == "pCode" or (field.type == "void" and {name, f"{owner}.{name}"} & BYTES):
            return f'KEY("{name}"); put_bytes({text}, {count.removesuffix(" / 4")});'
        twice = field.fullType.count("*") == 2
        if field.type == "char":
            put = f"LIST(i, {text}, {count}, put_text({text}[i]))" if twice else f"put_text({text})"
        elif len(field.fixedSizeArray) > 1 or (field.type == "uint8_t" and field.fixedSizeArray):
            return None
        elif twice and (one := self.value(field, f"{text}[i][j]", prefix)):
            inner = f"LIST(j, {text}[i], {INNER_COUNTS[name]}, {one})" if name in INNER_COUNTS else None
            put = f"LIST(i, {text}, {count}, {inner or f'ONE({text}[i], {one})'.replace('[j]', '[0]')})"
        elif (field.length or field.fixedSizeArray) and (one := self.value(field, f"{text}[i]", prefix)):
            put = f"LIST(i, {text}, {count if field.length else sizes(field)[0]}, {one})"
        elif one := self.value(field, f"{text}[0]" if field.pointer else text, prefix):
            put = f"ONE({text}, {one})" if field.pointer else one
        else:
            return None
        if owner == "VkWriteDescriptorSet" and name in DESCRIPTOR_LISTS:
            put = f"if (is_{name}(s->descriptorType)) {put}; else put_null()"
        elif field.noAutoValidity and field.pointer:
            put = f"DOUBTED({put})"
        if put == f"put_number({text})":
            return f"N({prefix}, {name});"
        return f'KEY("{name}"); {put};'

    def body(self, owner: str, fields: Sequence[Field], prefix: str) -> str:
        lines = (self.field(owner, field, prefix, fields) for field in fields)
        return " ".join(filter(None, (*lines, HOOKS.get(owner))))

    def command(self, command: Command, body: str) -> Iterator[str]:
        name, first = command.name, command.params[0].name
        params, args = (
            ", ".join(map(self.declaration, command.params)),
            ", ".join(p.name for p in command.params),
        )
        if not command.alias:
            yield f"static void put_{name}({params}) {{ {body} }}"
        kind, call = SCALARS.get(command.returnType, "void"), f"NEXT({name}, {first})({args})"
        is_command = name.startswith("vkCmd") and re.search(TRAITS["STACK"], name)
        site = "site" if is_command or EDITED.match(name) else "NULL"
        record = f"RECORD({name}, {first}, {site}, %s, put_{command.alias or name}({args}));"
        has_output = any(p.pointer and not p.const for p in command.params)
        if name in BY_HAND:
            return
        if kind == "void" and has_output:
            body = f"{call}; {record % 0}"
        elif kind != "void" and (has_output or RETURN_FIRST.search(name)):
            body = f"{kind} result = {call}; {record % 'result'} return result;"
        else:
            body = f"{record % 0} {'return ' * (kind != 'void')}{call};"
        head, back = f"static {kind} {name}({params})", "return " * (kind != "void")
        if EDITED.match(name):
            yield f"{head}; static {kind} send_{name}(Site *site, {params}) {{ {body} }}"
            edit, plain = f"edit_{command.alias or name}(send_{name}, {args})", f"send_{name}(NULL, {args})"
            self.edited.append(f"{head} {{ if (editing) {back}{edit}; else {back}{plain}; }}")
        elif is_command and kind == "void":
            yield f"{head} {{ AROUND({name}, {first}, {body}) }}"
        else:
            yield f"{head} {{ {'Site *site = NULL; ' * bool(is_command)}{body} }}"


def traits(command: Command) -> str:
    found = [trait for trait, pattern in TRAITS.items() if re.search(pattern, command.name)]
    found += ["OF_INSTANCE"] * (command.params[0].type in ("VkInstance", "VkPhysicalDevice"))
    found += {"VkResult": ["RESULT"], "void": []}.get(command.returnType, ["NUMBER"])
    return " | ".join(found) or "0"


def generate() -> str:
    header = Header()
    commands = sorted(filter(is_recorded, VK.commands.values()), key=lambda c: (bool(c.alias), c.name))
    bodies = {c.name: "" if c.alias else header.body(c.name, c.params, "") for c in commands}
    for name in ("VkDescriptorImageInfo", "VkDescriptorBufferInfo"):
        header.printer(name)
    header.declared = {}  # anew, now that it is known which pointers have a type
    for name in (*header.printers, "VkDebugUtilsMessengerCallbackDataEXT"):
        header.declare(name)
    wrappers = [line for command in commands for line in header.command(command, bodies[command.name])]
    opaque_features = {name for name in header.features if OPAQUE.search(name)}
    extending = {s.sType for s in VK.structs.values() if s.extends and s.name not in opaque_features}
    chained = {number("VkStructureType", VK.structs[name].sType): name for name in header.chained}
    lines = [
        f"/* Generated by tools/generate_layer.py from Vulkan {VK.headerVersionComplete}. Do not edit. */",
        "#if PART == 1",
        f"enum {{ {', '.join(f'ID_{command.name}' for command in commands)}, COMMANDS }};",
        *(f"typedef {text.partition(' {')[0]} {name};" for name, text in header.declared.items()),
        *header.declared.values(),
        "#elif PART == 2",
    ]
    for name in header.enums:
        fields = sorted((field.value, field.name) for field in VK.enums[name].fields)
        if name == "VkStructureType":
            fields = [(value, text) for value, text in fields if text in extending]
        listed = ", ".join(f'{{{value}, "{text}"}}' for value, text in fields)
        lines.append(f"NAMES({name}, {listed})")
    for name, kinds in DESCRIPTOR_LISTS.items():
        tests = (
            f"type == {number('VkDescriptorType', f'VK_DESCRIPTOR_TYPE_{kind}')}" for kind in kinds.split()
        )
        lines.append(f"static int is_{name}(int32_t type) {{ return {' || '.join(tests)}; }}")
    lines += (f"static void put_{name}(const {name} *s);" for name in header.printers)
    lines += (
        f"static void put_{name}(const {name} *s) {{ OBJECT({body}); }}"
        for name, body in header.printers.items()
    )
    lines.append("static int put_extension(int32_t type, const void *s) { switch (type) {")
    lines += (
        f"case {value}: ONE((const {name} *)s, put_{name}(s)); return 1;" for value, name in chained.items()
    )
    for struct in (VK.structs[name] for name in header.features if not OPAQUE.search(name)):
        names = " ".join(member.name for member in struct.members[2:])
        lines.append(f'case {number("VkStructureType", struct.sType)}: put_features(s, "{names}"); return 1;')
    lines += ["} return 0; }", *wrappers, "#else", *header.edited]
    lines.append("static const Command commands[COMMANDS] = {")
    lines += (f'{{"{c.name}", (Function){c.name}, {traits(c)}}},' for c in commands)
    lines += ["};", "static const char *const passed[] = {"]
    lines += (f'"{name}",' for name, command in sorted(VK.commands.items()) if is_passed(command))
    return "\n".join([*lines, "};", "#endif", ""])


if __name__ == "__main__":
    TARGET.write_text(generate())
