"""Matches the validation layer's messages with the findings of analysis."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain, takewhile
from typing import Protocol

from barrierlab.analysis import views
from barrierlab.analysis.check import Analysis, analyze
from barrierlab.analysis.compile.stream import Placed, in_submission_order, walk
from barrierlab.analysis.findings import Finding, Kind, Report, StepAccess
from barrierlab.analysis.syncval.reason import RunGap
from barrierlab.analysis.validity.barriers import WAIT_AT_HOST
from barrierlab.path import steps as ops
from barrierlab.path.aliasing import Aliasing
from barrierlab.path.edits import rewrite
from barrierlab.path.memory import BufferRange, Region, overlap
from barrierlab.path.model import Path

# The numbers of the rules that an image breaks by being in another layout than a command says. Within a
# command buffer the layer picks its own among them, and at submit time it always names the last.
WRONG_LAYOUT = frozenset(
    "00004 00011 00128 00133 00180 00189 00221 00226 00260 00262 00344 00900 01197 01430 03100 "  # noqa: SIM905
    "09588 09589 09590 09591 09592 09593 09600".split()
)

_UNLIKE_SET_AND_WAIT = frozenset({"01158", "03837", "03847", "10788", "10790"})

_SYNC_COMMANDS = (
    *(ops.Barrier, ops.SetEvent, ops.WaitEvent, ops.ResetEvent, ops.Submit),
    *(ops.BeginRenderPass, ops.NextSubpass, ops.EndRenderPass),
)

_FAULT_IDS = ("VUID-", "SYNC-", "UNASSIGNED-")

Edit = Callable[["LayerRun", ops.Step], ops.Step]


class LayerMessage(Protocol):
    """A message of the layer. Steps are named by id."""

    @property
    def id(self) -> str: ...
    @property
    def step(self) -> int | None: ...
    @property
    def prior_step(self) -> int | None: ...
    @property
    def resource(self) -> str | None: ...
    @property
    def text(self) -> str: ...
    @property
    def hazard(self) -> Kind | None: ...


def number(rule: str | None) -> str:
    return (rule or "").rpartition("-")[2]


class LayerRun:
    """A path with what both judges say of it."""

    def __init__(
        self, path: Path, report: Report, messages: Sequence[LayerMessage], unchecked: Sequence[str]
    ) -> None:
        self.path, self.report = path, report
        self.messages = [said for said in messages if not said.id or said.id.startswith(_FAULT_IDS)]
        self.folded, self.stand_in = RunGap.FOLDED in unchecked, RunGap.NO_SURFACE in unchecked
        self.too_short = RunGap.TOO_SHORT in unchecked
        self._errors = [said for said in self.messages if not said.hazard and "HAZARD" not in said.id]
        self._unchecked = unchecked
        self._with_hazard: dict[str | None, list[int | None]] = {}
        self._edited: dict[Edit, LayerRun] = {}

    @cached_property
    def analysis(self) -> Analysis:
        return Analysis(self.path)

    @cached_property
    def _streams(self) -> list[list[Placed]]:
        return [in_submission_order(walk(self.path, steps)) for steps in (self.path.setup, self.path.steps)]

    @cached_property
    def placed(self) -> dict[int | None, Placed]:
        return {placed.id: placed for stream in self._streams for placed in stream}

    @cached_property
    def hazards_after(self) -> defaultdict[int | None, list[Finding]]:
        """The hazards that analysis finds, by their earlier step."""
        found = defaultdict(list)
        for finding in self.report.faults_as_stated:
            if finding.kind.is_hazard:
                found[finding.first].append(finding)
        return found

    @cached_property
    def faults_between(self) -> dict[tuple[int | None, int | None], list[Finding]]:
        found = defaultdict(list)
        for finding in self.report.faults_as_stated:
            found[finding.first, finding.second].append(finding)
        return found

    @cached_property
    def awaited_by_host(self) -> set[str | None]:
        return {step.semaphore for step in self.path.all_steps if isinstance(step, ops.HostWait)}

    def step(self, id: int | None) -> ops.Step | None:
        return self.placed[id].step if id in self.placed else None

    def submit_of(self, id: int | None) -> ops.Submit | None:
        return self.placed[id].submit if id in self.placed else None

    def at_submit(self, said: LayerMessage) -> bool:
        """The layer finds hazards within a command buffer as it is recorded, and others at its submit.

        A submit that waits for a later signal of the host is judged at that signal.
        """
        if said.text.startswith("vkCmdWaitEvents"):
            return not isinstance(self.step(said.step), ops.WaitEvent) or "submit_index" in said.text
        return said.text.startswith(("vkQueueSubmit", "vkQueuePresent", "vkSignalSemaphore"))

    def positions_between(self, first: int | None, second: int | None, frames_apart: int = 0) -> range:
        """Strictly between two steps, in the submission order of setup and of one frame after another."""
        if first not in self._positions or second not in self._positions:
            return range(0)
        return range(
            self._positions[first] + 1, self._positions[second] + frames_apart * len(self._streams[1])
        )

    def precedes(self, first: int | None, second: int | None) -> bool:
        """Within one frame."""
        return self._positions.get(first, -1) < self._positions.get(second, -1)

    def between(self, first: int | None, second: int | None, frames_apart: int = 0) -> Iterator[Placed]:
        setup, frame = self._streams
        for at in self.positions_between(first, second, frames_apart):
            yield setup[at] if at < len(setup) else frame[(at - len(setup)) % len(frame)]

    def lies_in(self, id: int | None, positions: range) -> bool:
        """Whether a step runs at one of some positions, in any frame."""
        (setup, frame), at = self._streams, self._positions.get(id, -1)
        if len(setup) <= at < positions.start:
            at = positions.start + (at - positions.start) % len(frame)
        return at in positions

    @cached_property
    def _positions(self) -> dict[int | None, int]:
        return {placed.id: n for n, placed in enumerate(chain(*self._streams))}

    @cached_property
    def stretches(self) -> dict[int | None, set[int]]:
        """The runs of steps between synchronization commands, numbered. Such a command lies in two."""
        found, stretch = dict[int | None, set[int]](), 0
        for id, placed in self.placed.items():
            following = stretch + isinstance(placed.step, _SYNC_COMMANDS)
            found[id], stretch = {stretch, following}, following
        return found

    @cached_property
    def stretches_with_hazard(self) -> set[int]:
        """Those in which the layer names a hazard against an earlier submit."""
        steps = (said.step for said in self.messages if said.hazard and self.at_submit(said))
        return {stretch for id in steps for stretch in self.stretches.get(id, ())}

    def steps_before(self, id: int | None) -> Iterator[ops.Step]:
        """The commands before a step in its command buffer."""
        submit = self.submit_of(id)
        own = (placed.step for other, placed in self.placed.items() if other and placed.submit is submit)
        return takewhile(lambda step: step.id != id, own)

    def sides_before(self, id: int | None) -> list[StepAccess]:
        return [side for step in self.steps_before(id) for side in self.analysis.sides(step.id)]

    def edited(self, edit: Edit) -> "LayerRun":
        """With what analysis says once each step is changed into what the layer takes it for."""
        if edit not in self._edited:
            path = rewrite(self.path, lambda step: (edit(self, step),))
            report = self.report if path == self.path else analyze(path, waste=False)
            self._edited[edit] = LayerRun(path, report, self.messages, self._unchecked)
        return self._edited[edit]

    def new_hazards(self, edit: Edit) -> Iterator[Finding]:
        hazards = (finding for finding in self.edited(edit).report.faults_as_stated if finding.kind.is_hazard)
        return (finding for finding in hazards if finding not in self.report.findings)

    def appears(self, said: LayerMessage, edit: Edit) -> bool:
        """Whether analysis too finds a hazard there, once it reads the path as the layer does."""
        return any(said in self.hazards_at(f.second, f.resource) for f in self.new_hazards(edit))

    @cached_property
    def _hazards(self) -> defaultdict[int | None, list[LayerMessage]]:
        """By step. A hazard of an event's transition that is found at submit time names only the submit."""
        waits = defaultdict(list)
        for id, placed in self.placed.items():
            if isinstance(placed.step, ops.WaitEvent) and placed.submit:
                waits[placed.submit.id or None].append(id)
        found = defaultdict(list)
        for said in self.messages:
            unplaced = said.text.startswith("vkCmdWaitEvents") and said.step in waits
            for id in (waits[said.step] if unplaced else [said.step]) if said.hazard else ():
                found[id].append(said)
        return found

    @cached_property
    def _passes(self) -> defaultdict[int, list[int | None]]:
        steps = defaultdict(list)
        for id, placed in self.placed.items():
            if placed.inside and id in self._hazards:
                steps[placed.inside.begin.id].append(id)
        return steps

    @cached_property
    def _aliasing(self) -> Aliasing:
        return Aliasing(self.path)

    @cached_property
    def _aliases(self) -> dict[str | None, list[str]]:
        overlapping, space = self._aliasing.overlapping, self._aliasing.space
        return {name: [o for o in others if space(o) == space(name)] for name, others in overlapping.items()}

    def aliases(self, resource: str | None) -> tuple[str | None, ...]:
        """Itself first. The layer may name any buffer in its memory, or an equal image with ALIAS set."""
        return resource, *self._aliases.get(resource, ())

    def may_mean(self, said: LayerMessage, resource: str | None) -> bool:
        """At submit time the layer does not say which attachment it means."""
        return said.resource is None or said.resource in self.aliases(resource)

    def in_memory(self, part: Region) -> Region:
        """A range as the layer tracks it: in the address space that it shares with its aliases."""
        if not self._aliases.get(part.name):
            return part
        if not isinstance(part, BufferRange):
            return part._replace(name=self._aliasing.space(part.name))
        buffer = self.path.buffers[part.name]
        return BufferRange(f"memory {buffer.memory}", buffer.memory_offset + part.offset, part.size)

    def overlap(self, a: Region, b: Region) -> bool:
        return overlap(self.in_memory(a), self.in_memory(b))

    def why(
        self, first: int, second: int, resource: str | None, kind: Kind | None = None
    ) -> tuple[views.Reason, ...]:
        """The chain that protects two steps on a resource, or on one of its aliases."""
        chains = (self.analysis.why(first, second, name, kind=kind) for name in self.aliases(resource))
        return next(filter(None, chains), ())

    def hazards_at(self, id: int | None, resource: str | None) -> list[LayerMessage]:
        """The judges put an attachment's accesses on different steps of its pass, so those count as one."""
        inside = self.placed[id].inside if id in self.placed else None
        attached = inside and any(slot.part.name == resource for slot in inside.slots)
        steps = self._passes[inside.begin.id] if inside and attached else [id]
        return [s for step in steps for s in self._hazards.get(step, ()) if self.may_mean(s, resource)]

    def steps_with_hazard(self, resource: str | None) -> list[int | None]:
        if resource not in self._with_hazard:
            self._with_hazard[resource] = [id for id in self.placed if self.hazards_at(id, resource)]
        return self._with_hazard[resource]

    def waits_of(self, said: LayerMessage) -> list[int]:
        """The waits for events that a hazard may be about."""
        waits = (placed.id for placed in self.placed.values() if isinstance(placed.step, ops.WaitEvent))
        return [id for id in waits if said in self.hazards_at(id, said.resource)]

    def telling(self, finding: Finding) -> list[LayerMessage]:
        """A hazard agrees in kind, resource and later step: the layer names one earlier access of several."""
        here = self.hazards_at(finding.second, finding.resource) if finding.kind.is_hazard else []
        errors = (said for said in self._errors if self._is_about(said, finding))
        return [*(said for said in here if said.hazard == finding.kind), *errors]

    def _is_about(self, said: LayerMessage, finding: Finding) -> bool:
        if not said.id:  # the layer's own rule against a semaphore wait at HOST
            return said.step == finding.second and (
                finding.rule == WAIT_AT_HOST or number(finding.vuid) == "00078"
            )
        if said.id.endswith("MissingAcquireWait"):
            steps = (self.step(finding.first), self.step(finding.second))
            return finding.kind.is_fault and any(isinstance(step, ops.Acquire) for step in steps)
        if said.id.startswith("SYNC-vkCmd"):  # a race between operations on an event, perhaps only a note
            event = getattr(self.step(finding.second), "event", None)
            return f"[{event}" in said.text and finding.kind in (Kind.INVALID, Kind.NOTE)
        return finding.kind == Kind.INVALID and _same_rule(finding, said)


def _same_rule(finding: Finding, said: LayerMessage) -> bool:
    """One invalid command often breaks several rules, of which each judge names some."""
    ours, theirs = number(finding.vuid), number(said.id)
    if said.id == "VUID-vkCmdWaitEvents-srcStageMask-parameter":  # its name for 01158 at submit time
        theirs = "01158"
    if ours in WRONG_LAYOUT and theirs in WRONG_LAYOUT:
        return said.resource in (finding.resource, None)
    if {ours, theirs} <= _UNLIKE_SET_AND_WAIT:
        return True
    related = theirs not in WRONG_LAYOUT or said.resource == finding.resource
    return ours == theirs or (said.step == finding.second and related)
