"""Reads RenderDoc's captures, as the XML that `renderdoccmd convert` makes of them.

One holds the calls that create what a frame uses, and then the frame. It has no acquires, and no results of
calls. The bytes of shaders and push constants are in a ZIP file beside the XML, if there is one.
"""

import contextlib
import io
import pathlib
import re
import shutil
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import IO
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from barrierlab.errors import BadInput, Unavailable
from barrierlab.importers import limits
from barrierlab.importers.capture import records
from barrierlab.importers.capture.records import Broken, Json, Progress, Record, ReturnAddress, chained, each
from barrierlab.importers.capture.tools import run_tool

_ONE_FRAME = (
    "A RenderDoc capture holds one frame, so hazards between frames are not seen. It does not say whether "
    "a poll succeeded, so each is assumed to have."
)
_ACQUIRE = (
    "RenderDoc records no acquire. The one semaphore that the frame waits for and never signals is assumed "
    "to be the acquire's."
)
_MODULE = re.compile(r"([0-9a-f]+)-([0-9a-f]+) r-xp ([0-9a-f]+) \S+ \S+ +(.+)")

# The registry's names for RenderDoc's. Beyond these, it drops the `p` of a pointer and writes `dest`.
_ARGUMENTS = {
    "vkCreateSwapchain": {"SwapChain": "pSwapchain"},
    "vkBeginCommandBuffer": {"CommandBuffer": "commandBuffer"},
    "vkCmdFillBuffer": {"fillSize": "size"},
    "vkCmdCopyQueryPoolResults": {"destStride": "stride"},
    "vkCmdPushConstants": {"start": "offset", "length": "size", "values": "pValues"},
    "vkCmdDispatch": {"x": "groupCountX", "y": "groupCountY", "z": "groupCountZ"},
    "vkCmdBeginConditionalRendering": {"BeginInfo": "pConditionalRenderingBegin"},
    "vkCmdBuildAccelerationStructures": {"rangeInfos": "ppBuildRangeInfos"},
    "vkCmdDebugMarkerBegin": {"Marker": "pMarkerInfo"},
    **{f"vkCmd{draw}Indirect": {"count": "drawCount"} for draw in ("Draw", "DrawIndexed")},
    **{f"vk{on}BeginDebugUtilsLabel": {"Label": "pLabelInfo"} for on in ("Cmd", "Queue")},
    **{
        name: {"Decoded Writes": "pDescriptorWrites"}
        for name in ("vkUpdateDescriptorSetWithTemplate", "vkCmdPushDescriptorSetWithTemplate")
    },
    **{
        f"vkCmd{name}2": {f"{verb}Info": f"p{name}Info" for verb in ("Copy", "Blit", "Resolve")}
        for name in (
            "CopyBuffer",
            "CopyImage",
            "CopyBufferToImage",
            "CopyImageToBuffer",
            "BlitImage",
            "ResolveImage",
        )
    },
}
# It records a call that makes several objects once for each.
_SINGLES = {
    "vkAllocateCommandBuffers": ("pCommandBuffer",),
    "vkAllocateDescriptorSets": ("pDescriptorSet",),
    "vkCreateShaders": ("pCreateInfo", "pShader"),
    **{
        f"vkCreate{kind}Pipelines": ("pCreateInfo", "pPipeline")
        for kind in ("Graphics", "Compute", "RayTracing")
    },
}


def converted(file: pathlib.Path, folder: pathlib.Path) -> pathlib.Path:
    """Writes the XML of an .rdc file into `folder`, with the ZIP file beside it."""
    tool, xml = shutil.which("renderdoccmd"), folder / "frame.zip.xml"
    if tool is None:
        raise Unavailable(
            f"{file} is a RenderDoc capture, which needs renderdoccmd. Install RenderDoc (Debian has it as "
            "renderdoc), or choose File > Export As > XML+ZIP there, and import the XML."
        )
    command = [tool, "convert", "-f", str(file.resolve()), "-i", "rdc", "-o", str(xml), "-c", "zip.xml"]
    if (failure := run_tool(command, "Converting")) or not xml.is_file():
        raise BadInput(f"{file}: renderdoccmd could not read it: {failure or 'it wrote nothing'}")
    return xml


def _argument(call: str, name: str) -> str:
    usual = f"p{name}" if name[:1].isupper() else re.sub("^dest", "dst", name)
    return _ARGUMENTS.get(call, {}).get(name, usual)


def _semaphores(call: Record) -> Iterator[tuple[str, int, int]]:
    """Each wait and signal of a call: "Wait" or "Signal", the semaphore, and the value or 0."""
    if call.name == "vkSignalSemaphore":
        yield "Signal", call.args["pSignalInfo"]["semaphore"], call.args["pSignalInfo"]["value"]
    elif call.name == "vkGetSemaphoreCounterValue":
        yield "Wait", call.args["semaphore"], call.args["pValue"]
    elif info := call.args.get("pWaitInfo"):
        yield from (("Wait", *use) for use in zip(info["pSemaphores"], info["pValues"], strict=True))
    for batch in each(call.args.get("pSubmits")) or filter(None, [call.args.get("pPresentInfo")]):
        timeline = chained(batch, "TIMELINE_SEMAPHORE_SUBMIT_INFO") or {}
        for side in ("Wait", "Signal"):
            values = iter(each(timeline.get(f"p{side}SemaphoreValues")))
            yield from ((side, h, next(values, 0)) for h in each(batch.get(f"p{side}Semaphores")))
            yield from ((side, i["semaphore"], i["value"]) for i in each(batch.get(f"p{side}SemaphoreInfos")))


class _Translation:
    """Turns chunks into records, and adds those that RenderDoc leaves out."""

    def __init__(self) -> None:
        self._state, self._frame = [Record(records.STATE_BEGIN, {}, 0)], list[Record]()
        self._found = self._state
        self._images: defaultdict[int, list[int]] = defaultdict(list)  # by swapchain
        self._set_layouts: dict[int, Json] = {}  # the bindings, by layout and by set
        self._timelines: set[int] = set()

    def add(self, call: Record) -> None:
        name, args = call.name, call.args
        for key in _SINGLES.get(name, ()):
            args[f"{key}s"] = [args.pop(key)]
        if name == "Internal::Beginning of Capture":
            self._found = self._frame
        elif name.startswith("vkCmd") and not name.endswith("SubCommand"):
            self._found.append(call)
        elif not name.startswith("vkCmd"):
            self._found += (call._replace(name=n, args=a) for n, a in self._calls(name, args))

    def _calls(self, name: str, args: Json) -> Iterator[tuple[str, Json]]:
        if name == "vkCreateInstance":
            yield (
                name,
                {"pCreateInfo": {"pApplicationInfo": {"apiVersion": args["pInitParams"]["APIVersion"]}}},
            )
        elif name == "vkEnumeratePhysicalDevices":
            device, families = (
                {"physicalDevice": args["pPhysicalDevice"]},
                args["queueProps"][: args["queueCount"]],
            )
            yield "vkGetPhysicalDeviceMemoryProperties", {**device, "pMemoryProperties": args["memProps"]}
            yield "vkGetPhysicalDeviceQueueFamilyProperties", {**device, "pQueueFamilyProperties": families}
        elif name == "vkGetSwapchainImages":
            images = self._images[args["pSwapchain"]]
            images.append(args["pSwapchainImage"])
            yield name, {"swapchain": args["pSwapchain"], "pSwapchainImages": [*images]}
        elif name in ("vkSetDebugUtilsObjectName", "vkDebugMarkerSetObjectName"):
            yield name, {"pNameInfo": {"objectHandle": args["pObject"], "pObjectName": args["pObjectName"]}}
        elif name in ("vkUnmapMemory", "vkFlushMappedMemoryRanges", "Internal::Coherent Mapped Memory Write"):
            yield "vkMapMemory", {"memory": args.get("pMemRange", args)["memory"]}
        elif name == "Internal::Initial Contents" and args["type"] == "eResDescriptorSet":
            yield (
                "vkUpdateDescriptorSets",
                {"pDescriptorWrites": [*self._writes(args["id"], args["pBindings"])]},
            )
        elif name.startswith("vk"):
            self._follow(name, args)
            yield name, args
            if name == "vkCreateImage" and (needs := args.get("memoryRequirements")):
                yield "vkGetImageMemoryRequirements", {"image": args["pImage"], "pMemoryRequirements": needs}

    def _follow(self, name: str, args: Json) -> None:
        if name == "vkCreateDescriptorSetLayout":
            self._set_layouts[args["pSetLayout"]] = each(args["pCreateInfo"]["pBindings"])
        elif name == "vkAllocateDescriptorSets":
            layout = args["pAllocateInfo"]["pSetLayouts"][0]
            self._set_layouts[args["pDescriptorSets"][0]] = self._set_layouts.get(layout, [])
        elif name == "vkCreateSemaphore" and "TYPE_TIMELINE" in str(args["pCreateInfo"]):
            self._timelines.add(args["pSemaphore"])

    def _writes(self, handle: int, slots: Json) -> Iterator[Json]:
        """A set's descriptors at the start are listed in the order of their bindings."""
        places = (
            (binding["binding"], element)
            for binding in sorted(self._set_layouts.get(handle, []), key=lambda binding: binding["binding"])
            for element in range(1 if "INLINE" in binding["descriptorType"] else binding["descriptorCount"])
        )
        for (binding, element), slot in zip(places, each(slots), strict=False):
            if resource := slot.get("resource"):
                yield {
                    "dstSet": handle,
                    "dstBinding": binding,
                    "dstArrayElement": element,
                    "descriptorType": slot["type"],
                    "pImageInfo": [{**slot, "imageView": resource}],
                    "pBufferInfo": [{**slot, "buffer": resource}],
                    "pTexelBufferView": [resource],
                    "pNext": {
                        "sType": "VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET_ACCELERATION_STRUCTURE",
                        "pAccelerationStructures": [resource],
                    },
                }

    def records(self) -> list[Record]:
        """What the frame waits for and does not signal was signalled before it."""
        first: dict[int, int] = {}  # by semaphore: the value of its first signal
        earlier, lacking = list[Record](), set[int]()
        uses = [use for call in self._frame for use in _semaphores(call)]
        for side, handle, value in uses:
            if side == "Signal":
                first.setdefault(handle, value)
            elif handle not in first and handle not in self._timelines:
                lacking.add(handle)
        for side, handle, value in uses:
            if side == "Wait" and handle in self._timelines and value < first.get(handle, value + 1):
                earlier.append(
                    Record("vkSignalSemaphore", {"pSignalInfo": {"semaphore": handle, "value": value}}, 0)
                )
        start = [Record(records.STATE_END, {}, 0), Record(records.NOTE, {"text": _ONE_FRAME}, 0)]
        presents = [call.args["pPresentInfo"] for call in self._frame if call.name == "vkQueuePresent"]
        if len(lacking) == 1 and len(presents) == 1 and len(presents[0]["pSwapchains"]) == 1:
            image = {
                "swapchain": presents[0]["pSwapchains"][0],
                "pImageIndex": presents[0]["pImageIndices"][0],
            }
            start.append(Record("vkAcquireNextImage", {**image, "semaphore": lacking.pop(), "fence": 0}, 0))
            start.append(Record(records.NOTE, {"text": _ACQUIRE}, 0))
        return [*self._state, *earlier, *start, *self._frame]


class RenderDocReader:
    def __init__(self, name: str, xml: pathlib.Path | str) -> None:
        """`xml` is a file or pasted text."""
        self._name, self._xml = name, xml
        self._records: list[Record] = []  # of one frame, so they are kept
        self._modules: list[
            tuple[range, int, str]
        ] = []  # the addresses of each one's code, its start, its file
        self._stacks: dict[tuple[str | None, ...], tuple[ReturnAddress, ...]] = {}

    def place(self, line: int) -> str:
        return f"{self._name}, chunk {line}"

    def _bytes(self, index: int) -> bytes | None:
        if isinstance(self._xml, pathlib.Path) and self._xml.name.endswith(".zip.xml"):
            with (
                contextlib.suppress(OSError, KeyError, EOFError, zipfile.BadZipFile, zlib.error),
                zipfile.ZipFile(self._xml.with_suffix("")) as archive,
            ):
                entry = archive.getinfo(f"{index:06}")
                return archive.read(entry) if entry.file_size <= limits.SHADER_BYTES else None
        return None

    def _value(self, node: Element) -> Json:
        tag, text = node.tag, node.text or ""
        if tag == "struct":
            return {member.get("name"): self._value(member) for member in node}
        if tag == "array":
            return [self._value(element) for element in node]
        if tag == "enum" and "Flag" not in node.get("typename", ""):
            return node.get("string", text)
        if tag in ("enum", "uint", "ResourceId"):
            return int(text)
        if tag == "int":  # it shows VK_QUEUE_FAMILY_IGNORED and the like as negative
            return int(text) % 2**32 if node.get("name", "").endswith("QueueFamilyIndex") else int(text)
        if tag == "buffer":
            return partial(self._bytes, int(text))
        return text == "true" if tag == "bool" else text if tag == "string" else None

    def _section(self, node: Element) -> None:
        """The modules of a Linux program, as a hex dump of lines like those of /proc/self/maps."""
        if node.findtext("name") == "renderdoc/internal/resolvedb":
            rows = (row[:72] for row in (node.findtext("data") or "").split("\n"))
            text = bytes.fromhex("".join(rows)).decode(errors="replace")
            for start, end, offset, file in _MODULE.findall(text.removeprefix("LNUXCALL")):
                self._modules.append(
                    (range(int(start, 16), int(end, 16)), int(start, 16) - int(offset, 16), file)
                )

    def _stack(self, chunk: Element) -> tuple[ReturnAddress, ...]:
        texts = tuple(node.text for node in chunk.findall("callstack/address"))
        if texts not in self._stacks:
            addresses = [int(text or 0) for text in texts]
            self._stacks[texts] = tuple(
                ReturnAddress(file, address - base)
                for address in addresses
                for code, base, file in self._modules
                if address in code
            )
        return self._stacks[texts]

    def _chunk(self, node: Element, number: int) -> Record:
        name = records.plain(node.attrib["name"])
        args = {_argument(name, a.attrib["name"]): self._value(a) for a in node if "name" in a.attrib}
        return Record(name, args, number, None, self._stack(node), int(node.get("threadID", 0)))

    def _open(self) -> tuple[IO[bytes], int]:
        if isinstance(self._xml, str):
            return io.BytesIO(self._xml.encode(errors="replace")), len(self._xml)
        return self._xml.open("rb"), self._xml.stat().st_size

    def _read(self, reached: Progress) -> list[Record]:
        translation, number = _Translation(), 1
        stream, size = self._open()
        try:
            with stream:
                for _, node in ElementTree.iterparse(stream):
                    if node.tag == "chunk":
                        translation.add(self._chunk(node, number))
                        node.clear()
                        number += 1
                        reached(stream.tell(), size)
                    elif node.tag == "section":
                        self._section(node)
                    elif node.tag == "driver" and node.text != "Vulkan":
                        raise BadInput(
                            f"{self._name} is a capture of {node.text!s:.40}. Only Vulkan is imported."
                        )
            return translation.records()
        except ElementTree.ParseError as error:
            raise Broken(number, f"the XML is cut off or not valid: {error}.") from None
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
            raise Broken(number, "this is not as RenderDoc writes it.") from None

    def records(self, reached: Progress) -> Iterator[Record]:
        self._records = self._records or self._read(reached)
        return iter(self._records)
