"""What surrounds recorded steps: command buffers, debug labels, timestamps and the record clock."""

from barrierlab.lowering.values import COMMANDS, DEVICE, Call, Handle, Struct, Tag, call, command, const, info
from barrierlab.spec.tables import Stage

QUERIES = Handle("VkQueryPool", "timestamps", per_frame=True)
_ONCE = info("VkCommandBufferBeginInfo", flags=const("VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT"))
_LABEL = info("VkDebugUtilsLabelEXT")

BEGIN = command("vkBeginCommandBuffer", pBeginInfo=_ONCE).tagged(Tag.FRAME)
END = command("vkEndCommandBuffer").tagged(Tag.FRAME)
END_LABEL = command("vkCmdEndDebugUtilsLabelEXT").tagged(Tag.LABEL)
START_CLOCK, STOP_CLOCK = (call("labClock", running=running).tagged(Tag.TIMING) for running in (True, False))


def reset_pool(pool: Handle) -> Call:
    return call("vkResetCommandPool", device=DEVICE, commandPool=pool, flags=const()).tagged(Tag.FRAME)


def begin_label(text: str) -> Call:
    label = Struct(_LABEL.type, (*_LABEL.fields, ("pLabelName", text)))
    return Call(
        "vkCmdBeginDebugUtilsLabelEXT", (("commandBuffer", COMMANDS), ("pLabelInfo", label)), Tag.LABEL
    )


def timestamp(commands: Handle, query: int, stage: Stage = Stage.ALL_COMMANDS) -> list[Call]:
    """The record clock stops for it. At ALL_COMMANDS, a submit's first timestamp leaves earlier work out."""
    written = command("vkCmdWriteTimestamp2", stage=stage, queryPool=QUERIES, query=query)
    return [STOP_CLOCK, written.tagged(Tag.TIMING).of(None, commands), START_CLOCK]
