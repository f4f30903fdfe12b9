"""Goes through a capture's calls once, and makes a path of the chosen frames."""

from collections import Counter
from collections.abc import Callable, Collection

from barrierlab.importers.capture import records
from barrierlab.importers.capture.aliases import place_in_memory
from barrierlab.importers.capture.commands import Commands
from barrierlab.importers.capture.descriptors import Descriptors
from barrierlab.importers.capture.draft import Draft
from barrierlab.importers.capture.host import Host
from barrierlab.importers.capture.layouts import starting_state
from barrierlab.importers.capture.objects import Objects
from barrierlab.importers.capture.pipelines import Pipelines
from barrierlab.importers.capture.records import Record
from barrierlab.path import steps as ops
from barrierlab.path.fields import Api
from barrierlab.path.legacy import SYNC_STEPS
from barrierlab.path.model import Path

# Those that change a rule, or what a shorthand holds. Steps imply the others that they need, and a run asks
# its device for all that are stated.
_FEATURES = """accelerationStructure attachmentFeedbackLoopLayout conditionalRendering
dynamicRenderingLocalRead geometryShader maintenance8 maintenance9 meshShader rayQuery rayTracingMaintenance1
rayTracingPipeline shaderStorageImageMultisample taskShader tessellationShader transformFeedback
unifiedImageLayouts"""


class Replay:
    def __init__(self, tick: Callable[[], None]) -> None:
        self._objects, descriptors = Objects(), Descriptors()
        self._draft = Draft(self._objects)
        pipelines = Pipelines(descriptors)
        self._commands = Commands(self._draft, descriptors, pipelines, tick)
        self._host = Host(self._draft, self._commands)
        self._handlers: dict[str, Callable[[Record], None]] = {
            records.LEFT_OUT: lambda record: self._draft.left_out.add(record.args["text"]),
            records.NOTE: lambda record: self._draft.tell(record.args["text"]),
            records.STATE_END: self._state_ends,
        }
        for part in (
            self._objects,
            self._draft.addresses,
            descriptors,
            pipelines,
            self._host,
            self._commands,
        ):
            self._handlers |= part.handlers

    @property
    def calls(self) -> Collection[str]:
        """The records that it uses, beside commands."""
        return self._handlers.keys()

    def _state_ends(self, _: Record) -> None:
        self._objects.mark_trimmed()
        self._draft.from_the_start = False

    def see(self, call: Record, is_chosen: bool) -> None:
        self._draft.call, self._draft.is_chosen = call, is_chosen
        if is_chosen != self._host.is_chosen:
            self._host.is_chosen = is_chosen
            if is_chosen:
                self._host.swapchain.add_early_acquires()
        if call.name.startswith("vkCmd"):
            self._commands.record(call)
        # A present waits for its semaphores even when it finds the swapchain out of date.
        elif (handler := self._handlers.get(call.name)) and (
            not call.failed or call.name == "vkQueuePresent"
        ):
            handler(call)

    def path(self) -> Path:
        draft, host = self._draft, self._host
        own = [*draft.steps]  # without stand-ins
        host.swapchain.finish()
        steps = host.semaphores.settled([step for step in draft.steps if step])
        setup = starting_state(draft)
        place_in_memory(draft)
        self._commands.ray_tracing.link_levels()
        steps = self._commands.shaders.without_idle_reads(steps)
        if any(r.memory and r.memory[0] in self._objects.mapped for r in draft.declared):
            draft.tell(
                "The host's reads and writes of mapped memory are left out: a capture does not show them."
            )
        if not draft.from_the_start:
            draft.tell(
                "Work before the chosen frames counts as complete, so hazards against it are not seen."
            )
        apis = Counter(step.api for step in own if isinstance(step, SYNC_STEPS))
        api: Api = "legacy" if apis["legacy"] > apis["sync2"] else "sync2"

        def plain(step: ops.Step) -> ops.Step:
            return step.but(api=None) if isinstance(step, SYNC_STEPS) and step.api == api else step

        return Path(
            api=api,
            repeat=False,
            features=tuple(sorted(self._objects.features.intersection(_FEATURES.split()))),
            left_out=draft.left_out.lines,
            approximated=draft.approximated.lines,
            setup=tuple(map(plain, setup)),
            steps=tuple(map(plain, steps)),
            buffers=draft.buffers,
            images=draft.images,
            semaphores=host.semaphores.declared,
            queues=draft.queues,
            sites=draft.sites,
        )
