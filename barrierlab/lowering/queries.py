"""Copies of query results, and buffer markers.

The queries are occlusion queries around nothing, which end before the first frame. So each result is 0.
"""

from collections.abc import Iterator

from barrierlab.analysis.compile.memory_access import Accesses
from barrierlab.analysis.compile.stream import Placed
from barrierlab.lowering.objects import Objects
from barrierlab.lowering.values import Call, Handle, command, const, info
from barrierlab.path.commands.transfers import CopyQueryResults, WriteBufferMarker

_POOL = Handle("VkQueryPool", "queries")


class Queries:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._count = 0

    def copy_results(self, placed: Placed, _: Accesses) -> Iterator[Call]:
        step = placed.step
        assert isinstance(step, CopyQueryResults)
        self._count = max(self._count, step.count)
        wanted = {"WAIT": True, "64": step.bits == 64, "WITH_AVAILABILITY": step.availability}
        yield command(
            "vkCmdCopyQueryPoolResults",
            queryPool=_POOL,
            firstQuery=0,
            queryCount=step.count,
            dstBuffer=self._objects.resource(step.dst.name),
            dstOffset=step.dst.offset,
            stride=step.stride if step.stride and step.count > 1 else step.query_bytes,
            flags=const(*(f"VK_QUERY_RESULT_{name}_BIT" for name, is_wanted in wanted.items() if is_wanted)),
        )

    def ended(self) -> Iterator[Call]:
        """Makes the pool, and gives the commands that make its results available."""
        if count := self._count:
            kind = const("VK_QUERY_TYPE_OCCLUSION")
            self._objects.plain(_POOL, info("VkQueryPoolCreateInfo", queryType=kind, queryCount=count))
            yield command("vkCmdResetQueryPool", queryPool=_POOL, firstQuery=0, queryCount=count)
        for query in range(count):
            yield command("vkCmdBeginQuery", queryPool=_POOL, query=query, flags=const())
            yield command("vkCmdEndQuery", queryPool=_POOL, query=query)


def lower_marker(objects: Objects, step: WriteBufferMarker, word: int) -> Call:
    buffer, offset = objects.resource(step.dst.name), step.dst.offset
    return command(step.vulkan, stage=step.stage, dstBuffer=buffer, dstOffset=offset, marker=word)
