"""Builds, copies and queries of a capture's acceleration structures."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from barrierlab.importers.capture.draft import Accessed, Draft
from barrierlab.importers.capture.objects import Structure
from barrierlab.importers.capture.records import WHOLE_SIZE, Json, Record, each, number
from barrierlab.path.commands.ray_tracing import (
    BOX_BYTES,
    INSTANCE_BYTES,
    TRANSFORM_BYTES,
    BuildAccelerationStructure,
    CopyAccelerationStructure,
    QueryAccelerationStructure,
)
from barrierlab.path.parts import Ref

_NO_STRUCTURE = (
    "Commands whose acceleration structure the capture does not name are left out. "
    "`barrierlab capture` records them."
)


def _geometries(info: Json) -> list[Json]:
    return each(info.get("pGeometries") or info.get("ppGeometries"))


def _kind(info: Json, counts: list[int]) -> tuple[object, ...]:
    """What the size of a build's scratch memory depends on, as far as a query and a build must agree."""
    return info["type"], info.get("flags"), *counts


class RayTracing:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._scratch: dict[tuple[object, ...], Json] = {}  # the sizes that the device gave for each kind
        self._tops: set[str] = set()  # the buffers that hold a top-level structure
        self._bottoms: dict[Ref, None] = {}
        self.handlers: dict[str, Callable[[Record], None]] = {
            "vkCmdBuildAccelerationStructures": self._build,
            "vkCmdBuildAccelerationStructuresIndirect": self._build,
            "vkCmdCopyAccelerationStructure": self._copy,
            "vkCmdCopyAccelerationStructureToMemory": self._copy,
            "vkCmdCopyMemoryToAccelerationStructure": self._copy,
            "vkCmdWriteAccelerationStructuresProperties": self._query,
        }
        self.host_handlers: dict[str, Callable[[Record], None]] = {
            "vkGetAccelerationStructureBuildSizes": self._sizes
        }

    def _sizes(self, call: Record) -> None:
        counts = [*map(number, each(call.args["pMaxPrimitiveCounts"]))]
        self._scratch[_kind(call.args["pBuildInfo"], counts)] = call.args["pSizeInfo"]

    def structure(self, handle: Json, accessed: Accessed = None) -> Ref | None:
        found: Structure | None = self._draft.known(self._draft.objects.structures, handle)
        ref = found and self._draft.buffer_ref(found.span, accessed)
        if found and ref and "BOTTOM" not in found.type:
            self._tops.add(ref.name)
        if found and ref and "TOP" not in found.type:
            self._bottoms[ref.but(accessed="possibly")] = None
        return ref

    def _operand(self, handle: Json) -> Ref | None:
        """Unlike a descriptor's, it cannot be null. GFXReconstruct 0.9 prints that for each build."""
        if not number(handle):
            self._draft.left_out.add(_NO_STRUCTURE)
        return self.structure(handle)

    def link_levels(self) -> None:
        """A capture does not show the instances. Bottom levels that its frames leave alone do not matter."""
        for name in sorted(self._tops) if self._bottoms else ():
            self._draft.buffers[name] = self._draft.buffers[name].but(bottom_levels=tuple(self._bottoms))
            self._draft.tell("A top-level acceleration structure may point to any bottom-level one.", name)

    def _inputs(self, geometry: Json, part: Json) -> Iterator[tuple[str, Ref | None]]:
        """By the field of a build. `part` is the geometry's range, which an indirect build does not show."""
        kind = geometry["geometryType"].removeprefix("VK_GEOMETRY_TYPE_").rpartition("_")[0].lower()
        if kind not in ("triangles", "aabbs", "instances"):
            self._draft.unseen("The inputs of a vendor's own kind of geometry are left out.")
            return
        data, count = geometry["geometry"][kind], number(part.get("primitiveCount", 1))
        offset = number(part.get("primitiveOffset"))

        def ref(key: str, start: int, size: int, accessed: Accessed = None) -> Ref | None:
            address = number(data[key]["deviceAddress"]) + start
            return self._draft.address_ref(address, *((size, accessed) if part else (WHOLE_SIZE, "partly")))

        if not count:
            return
        if kind == "aabbs":
            stride = number(data["stride"])
            yield (
                kind,
                ref(
                    "data", offset, (count - 1) * stride + BOX_BYTES, "partly" if stride > BOX_BYTES else None
                ),
            )
        elif kind == "instances" and data.get("arrayOfPointers"):
            self._draft.unseen("Instances that a build reaches through an array of pointers are left out.")
        elif kind == "instances":
            yield kind, ref("data", offset, count * INSTANCE_BYTES)
        else:
            stride, first = number(data["vertexStride"]), number(part.get("firstVertex"))
            if "NONE" in data["indexType"]:
                yield "vertices", ref("vertexData", offset + first * stride, 3 * count * stride)
            else:
                vertices = max(1, number(data["maxVertex"]) + 1 - first)
                yield "vertices", ref("vertexData", first * stride, vertices * stride, "partly")
                yield "indices", ref("indexData", offset, 3 * count * (2 if "16" in data["indexType"] else 4))
            if number((data.get("transformData") or {}).get("deviceAddress")):
                yield "transforms", ref("transformData", number(part.get("transformOffset")), TRANSFORM_BYTES)

    def _build(self, command: Record) -> None:
        draft, args = self._draft, command.args
        for index, info in enumerate(each(args["pInfos"])):
            geometries, updates, indirect = _geometries(info), "UPDATE" in info["mode"], None
            parts = (
                each(args["ppBuildRangeInfos"][index])
                if "ppBuildRangeInfos" in args
                else [{}] * len(geometries)
            )
            inputs: defaultdict[str, list[Ref]] = defaultdict(list)
            for geometry, part in zip(geometries, parts, strict=True):
                for field, ref in self._inputs(geometry, part):
                    if ref and (
                        field not in ("indices", "transforms") or len(inputs[field]) < len(inputs["vertices"])
                    ):
                        inputs[field].append(ref)
            if "pIndirectDeviceAddresses" in args:
                indirect = draft.address_ref(args["pIndirectDeviceAddresses"][index], WHOLE_SIZE)
            sizes = self._scratch.get(_kind(info, [number(part.get("primitiveCount")) for part in parts]), {})
            size = number(sizes.get("updateScratchSize" if updates else "buildScratchSize"))
            scratch = draft.address_ref(
                info["scratchData"]["deviceAddress"], *((size,) if size else (WHOLE_SIZE, "partly"))
            )
            src = self._operand(info["srcAccelerationStructure"]) if updates else None
            if (dst := self._operand(info["dstAccelerationStructure"])) and scratch:
                fields = {"dst": dst, "src": src, "scratch": scratch, "indirect": indirect, **inputs}
                draft.add(BuildAccelerationStructure.read(fields))

    def _copy(self, command: Record) -> None:
        """How many bytes a structure takes when it is serialized is not known."""
        info = command.args["pInfo"]
        src, dst = (
            self._draft.address_ref(side["deviceAddress"], WHOLE_SIZE, "partly")
            if isinstance(side, dict)
            else self._operand(side)
            for side in (info["src"], info["dst"])
        )
        mode: Json = info["mode"].partition("_MODE_")[2].partition("_")[0].lower()
        if src and dst:
            self._draft.add(CopyAccelerationStructure(src=src, dst=dst, mode=mode))

    def _query(self, command: Record) -> None:
        for ref in filter(None, map(self._operand, each(command.args["pAccelerationStructures"]))):
            self._draft.add(QueryAccelerationStructure(src=ref))
