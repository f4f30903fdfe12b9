"""What surrounds recorded steps: command buffers, debug labels, timestamps and the record clock."""

from collections.abc import Iterable
from dataclasses import replace

from barrierlab.lowering.values import DEVICE, Call, Handle, Tag, call, const, info
from barrierlab.spec.tables import Stage

QUERIES = Handle("VkQueryPool", "timestamps", per_frame=True)


def reset_pool(pool: Handle) -> Call:
    return replace(call("vkResetCommandPool", device=DEVICE, commandPool=pool, flags=const()), tag=Tag.FRAME)


def begin(commands: Handle) -> Call:
    once = info("VkCommandBufferBeginInfo", flags=const("VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT"))
    return replace(call("vkBeginCommandBuffer", commandBuffer=commands, pBeginInfo=once), tag=Tag.FRAME)


def end(commands: Handle) -> Call:
    return replace(call("vkEndCommandBuffer", commandBuffer=commands), tag=Tag.FRAME)


def labelled(commands: Handle, text: str, calls: Iterable[Call]) -> list[Call]:
    label = info("VkDebugUtilsLabelEXT", pLabelName=text)
    opening = call("vkCmdBeginDebugUtilsLabelEXT", commandBuffer=commands, pLabelInfo=label)
    closing = call("vkCmdEndDebugUtilsLabelEXT", commandBuffer=commands)
    return [replace(opening, tag=Tag.LABEL), *calls, replace(closing, tag=Tag.LABEL)]


def clock(running: bool) -> Call:
    return replace(call("labClock", running=running), tag=Tag.TIMING)


def timestamp(commands: Handle, queue: str, query: int, stage: Stage = Stage.ALL_COMMANDS) -> list[Call]:
    """The record clock stops for it. At ALL_COMMANDS, a submit's first timestamp leaves earlier work out."""
    written = call(
        "vkCmdWriteTimestamp2", commandBuffer=commands, stage=stage, queryPool=QUERIES, query=query
    )
    return [clock(False), replace(written, tag=Tag.TIMING, queue=queue), clock(True)]
