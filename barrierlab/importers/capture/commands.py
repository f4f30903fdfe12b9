"""Command buffers: kept as they are recorded, and turned into steps when they are submitted."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache

from barrierlab.importers import limits
from barrierlab.importers.capture import layouts
from barrierlab.importers.capture.barriers import Barriers
from barrierlab.importers.capture.bindings import Bindings
from barrierlab.importers.capture.descriptor_buffers import DescriptorBuffers
from barrierlab.importers.capture.descriptors import Descriptors
from barrierlab.importers.capture.draft import Draft, PastLimit
from barrierlab.importers.capture.draws import Draws
from barrierlab.importers.capture.frames import command_buffers
from barrierlab.importers.capture.guesses import Guesses
from barrierlab.importers.capture.others import Others
from barrierlab.importers.capture.passes import Passes
from barrierlab.importers.capture.pipelines import Pipelines
from barrierlab.importers.capture.ray_tracing import RayTracing
from barrierlab.importers.capture.records import Record, each, handle_call, number
from barrierlab.importers.capture.shaders import Shaders
from barrierlab.importers.capture.transfers import Transfers
from barrierlab.importers.naming import printable

# They access no buffer or image, and order nothing.
_HARMLESS = re.compile(
    r"vkCmd(Set|PushData|(Begin|End|Control)VideoCoding|BindSamplerHeap|(Begin|End)Query|ResetQueryPool|WriteTimestamp|InsertDebug"
    r"|DebugMarkerInsert|BindDescriptorBuffer)"
)
# They access memory, or make later draws do so, and order nothing. Any other command may synchronize.
_WORK = re.compile(
    r"vkCmd(Bind|Build|Convert|Copy|Cuda|CuLaunch|Decode|Decompress|Dispatch|Draw|Encode"
    r"|ExecuteGenerated|Fill|Initialize|OpticalFlow|Preprocess|SubpassShading|Recorded|TraceRays|Update|Write)"
)
_UNKNOWN = "Commands that the lab does not know are left out, with all that they access."
_DEEPEST_NESTING = 16


@lru_cache(maxsize=4096)
def is_harmless(name: str) -> bool:
    return bool(_HARMLESS.match(name))


class Commands:
    def __init__(
        self, draft: Draft, descriptors: Descriptors, pipelines: Pipelines, tick: Callable[[], None]
    ) -> None:
        """`tick` is called now and again, so that a long submit can be cancelled."""
        self._draft, self._tick = draft, tick
        self._recorded: dict[int, list[Record]] = {}
        self._pools: defaultdict[int, set[int]] = defaultdict(set)
        self._labels: defaultdict[tuple[str, bool], list[str]] = defaultdict(
            list
        )  # by queue, and whether it is the queue's own
        self._executed = 0
        self._in_force: set[str] = set()  # the unknown binds, which bear on later draws
        guesses, passes = Guesses(), Passes(draft)
        buffers, transfers = DescriptorBuffers(draft.objects, draft.addresses), Transfers(draft, guesses)
        self._bindings = Bindings(descriptors, buffers, pipelines)
        self.barriers, self.ray_tracing = Barriers(draft, passes, guesses), RayTracing(draft)
        self.shaders = Shaders(draft, self._bindings, passes, guesses, self.ray_tracing.structure)
        draws = Draws(draft, self._bindings, passes, self.shaders)
        self._shaded = draws.shaded
        self._translate: dict[str, Callable[[Record], None]] = {
            **dict.fromkeys(("vkCmdBeginDebugUtilsLabel", "vkCmdDebugMarkerBegin"), self.label),
            **dict.fromkeys(("vkCmdEndDebugUtilsLabel", "vkCmdDebugMarkerEnd"), self.label),
        }
        for part in (
            self._bindings,
            passes,
            self.barriers,
            draws,
            transfers,
            self.ray_tracing,
            Others(draft),
        ):
            self._translate |= part.handlers
        self.handlers: dict[str, Callable[[Record], None]] = {
            **buffers.handlers,
            **transfers.host_handlers,
            **self.ray_tracing.host_handlers,
            "vkAllocateCommandBuffers": self._allocate,
            "vkBeginCommandBuffer": self._begin,
            "vkFreeCommandBuffers": self._free,
            "vkResetCommandPool": self._free,
            "vkDestroyCommandPool": self._free,
        }

    def _allocate(self, call: Record) -> None:
        self._pools[number(call.args["pAllocateInfo"].get("commandPool"))].update(command_buffers(call.args))

    def _begin(self, call: Record) -> None:
        self._recorded[number(call.args["commandBuffer"])] = []

    def _free(self, call: Record) -> None:
        pool = number(call.args["commandPool"])
        handles = command_buffers(call.args) if "pCommandBuffers" in call.args else list(self._pools[pool])
        for handle in handles:
            self._recorded.pop(handle, None)
        if call.name != "vkResetCommandPool":
            self._pools[pool].difference_update(handles)
        if not self._pools[pool]:
            del self._pools[pool]

    def record(self, command: Record) -> None:
        if command.name in self._translate or not is_harmless(command.name):
            self._recorded.setdefault(number(command.args["commandBuffer"]), []).append(command)

    def label(self, call: Record) -> None:
        """A region may span command buffers, so each queue has the stack."""
        stack = self._labels[self._draft.queue, call.name.startswith("vkQueue")]
        if info := call.args.get("pLabelInfo") or call.args.get("pMarkerInfo"):
            stack.append(printable(info.get("pLabelName", info.get("pMarkerName")) or ""))
        elif stack:
            stack.pop()
        self._show_label()

    def _show_label(self) -> None:
        regions = (*self._labels[self._draft.queue, True][:32], *self._labels[self._draft.queue, False][:32])
        self._draft.label = "/".join(filter(None, regions))[:1000]

    def _walk(self, handle: int, is_chosen: bool, depth: int = 0) -> Iterator[Record]:
        """The commands in the order of execution. Whatever was bound is forgotten at each buffer's edges."""
        if depth > _DEEPEST_NESTING:
            raise ValueError("its command buffers execute each other without end")
        if handle not in self._recorded and is_chosen:
            self.barriers.unknown(
                "Command buffers that the capture does not record are left out.", f"handle {handle}"
            )
        self._bindings.clear()
        for command in self._recorded.get(handle, ()):
            self._executed += 1
            if self._executed > limits.EXECUTED_COMMANDS:
                raise PastLimit(f"{limits.EXECUTED_COMMANDS:,} commands")
            if self._executed % 1024 == 0:
                self._tick()
            if command.name != "vkCmdExecuteCommands":
                yield command
                continue
            for secondary in each(command.args["pCommandBuffers"]):
                yield from self._walk(number(secondary), is_chosen, depth + 1)
            self._bindings.clear()

    def skip(self, handle: int) -> None:
        """Of a submit before the chosen frames, only the layouts that it leaves matter."""
        for command in self._walk(handle, is_chosen=False):
            handle_call(self._follow, command)
        self._executed = 0

    def _follow(self, command: Record) -> None:
        layouts.follow(self._draft.objects, command)

    def _unknown(self, name: str) -> None:
        if not _WORK.match(name):
            self.barriers.unknown(
                "Commands that the lab does not know, and that may synchronize, are left out.", name
            )
            return
        self._draft.unseen(_UNKNOWN, name)
        if name.startswith("vkCmdBind"):
            self._in_force.add(name)

    def _one(self, command: Record) -> None:
        draft, name = self._draft, command.name
        draft.call = command
        if name in self._bindings.handlers:
            self._bindings.handlers[name](command)
        elif name in self._shaded:
            for bind in sorted(self._in_force):
                draft.unseen(_UNKNOWN, bind)
            self._shaded[name](command)
        else:
            self.shaders.forget()
            if name in self._translate:
                self._translate[name](command)
                self._follow(command)
            else:
                self._unknown(name)
            draft.stand_in(name)

    def execute(self, handle: int) -> None:
        self._show_label()
        self._in_force.clear()
        self.shaders.forget()
        submit = self._draft.call
        for command in self._walk(handle, is_chosen=True):
            handle_call(self._one, command)
        self._draft.label, self._draft.call = "", submit
