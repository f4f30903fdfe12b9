"""Defines the records of a played frame: accesses, dependencies, their masks, and conflicting pairs.

Time is a count that rises along one legal order of execution. It implies no ordering by itself.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from barrierlab.analysis.compile import scopes
from barrierlab.analysis.compile.memory_access import MemoryAccess
from barrierlab.analysis.compile.scopes import Bits, Form, Scope
from barrierlab.analysis.compile.stream import Placed
from barrierlab.analysis.findings import Kind, StepAccess
from barrierlab.path.memory import Span as Span
from barrierlab.path.mentions import Keys

_ONE_MASK = Form.SIGNAL, Form.WAIT, Form.RESET
SETUP = -1  # the frame number of setup
# An address space, named after a resource in it, and which of its per-frame copies or acquired images.
Copy = tuple[str, int]


class QueueOrSubpass:
    """What has a submission order: a queue, the host, or one run of a subpass within its queue."""

    __slots__ = ("buckets", "parent", "shape")

    def __init__(self, parent: "QueueOrSubpass | None" = None) -> None:
        self.parent = parent
        self.buckets: dict[Any, Any] = {}  # the dependencies of a subpass's whole render pass
        self.shape: Any = None  # equal for subpasses through which the same chains lead


def meets(runs_on: QueueOrSubpass, onward: bool, source: QueueOrSubpass) -> bool:
    """Whether work on `lane` is among what a later dependency from `source` can wait for.

    `onward` is for a second scope, which goes on into the subpasses that follow.
    """
    return source is runs_on or source is runs_on.parent or (onward and source.parent is runs_on)


def field_key(form: Form, index: int) -> str:
    return "stage" if form in _ONE_MASK else scopes.FIELDS[index]


@dataclass(eq=False, slots=True)
class MaskSite:
    """A place in the path that holds masks: a barrier entry, a subpass dependency, a wait or a signal."""

    placed: Placed
    keys: Keys
    form: Form
    stated: Bits | None  # None while it is dropped
    legacy: bool = False
    by_region: bool = False
    transfers: bool = False  # it changes a layout or an owner, so it does more than its masks say
    view_offset: int | None = None  # set where it is view-local
    legacy_call: Sequence["MaskSite"] = ()  # all entries of a legacy call, which share their stage masks
    dependencies: list["Dependency"] = field(default_factory=list)
    first: Scope = scopes.NOTHING
    second: Scope = scopes.NOTHING
    local: int = 0
    issued: Bits | None = None
    shared: tuple[int, int] = (0, 0)  # on the first of a legacy call, the call's stage masks

    @property
    def step(self) -> int:
        return self.placed.id

    @property
    def call(self) -> Sequence["MaskSite"]:
        """Those that share its stage masks, itself included."""
        return self.legacy_call or (self,)

    def field_keys(self, index: int) -> Keys:
        return (*self.keys, field_key(self.form, index))

    def issue(self, masks: Bits | None) -> None:
        self.issued = masks
        self.first, self.second, self.local = _scopes(self.form, masks, self.by_region)


@cache
def _scopes(form: Form, masks: Bits | None, by_region: bool) -> tuple[Scope, Scope, int]:
    if masks is None:
        return scopes.NOTHING, scopes.NOTHING, 0
    local = scopes.framebuffer_local(masks.dst_stage) if by_region else 0
    return scopes.first(form, *masks[:2]), scopes.second(form, *masks[2:]), local


def reissue(sites: Iterable[MaskSite]) -> dict[MaskSite, Bits | None]:
    """Gives sites the masks that the driver gets for what they state, as `legacy.as_issued` has them.

    Returns the sites that changed, with the masks that they had.
    """
    due = dict.fromkeys(sites)
    calls = {}
    for site in due:
        if site.legacy:
            calls[site.call[0]] = site.call
    for call in calls.values():
        src = dst = 0
        for site in call:
            if site.stated is not None:
                src, dst = src | site.stated[0], dst | site.stated[2]
        if (src, dst) != call[0].shared:
            call[0].shared = src, dst
            due.update(dict.fromkeys(call))
    changed = {}
    for site in due:
        masks = site.stated
        if site.legacy and masks is not None:
            src, dst = (scopes.ALL_COMMANDS, 0) if site.form is Form.SIGNAL else site.call[0].shared
            masks = scopes.as_legacy(Bits(src, masks[1], dst, masks[3]))
        if masks != site.issued:
            changed[site] = site.issued
            site.issue(masks)
    return changed


@dataclass(eq=False, slots=True)
class Dependency:
    """One dependency, in one frame: from what `src_on` did before `src_time` to what follows `dst_time`.

    A side without a site has a fixed scope. `step` is the one that waits, or None between frames.
    """

    src_on: QueueOrSubpass
    src_time: int
    dst_on: QueueOrSubpass
    dst_time: int
    src_site: MaskSite | None
    dst_site: MaskSite | None
    step: int | None
    first: Scope = scopes.NOTHING
    second: Scope = scopes.NOTHING
    copy: Copy | None = None  # with `spans`, what its access scopes are limited to
    spans: tuple[Span, ...] = ()
    indexed: bool = True  # False where only one access can use it
    stages_of: MaskSite | None = None  # a legacy call's stages order work even where its entries ignore them
    local: int = 0

    def refresh(self) -> None:
        if self.stages_of:
            masks = self.stages_of.issued
            self.first = scopes.first(Form.BARRIER, masks.src_stage, 0) if masks else scopes.NOTHING
            self.second = scopes.second(Form.BARRIER, masks.dst_stage, 0) if masks else scopes.NOTHING
        if self.src_site:
            self.first = self.src_site.first
        if self.dst_site:
            self.second, self.local = self.dst_site.second, self.dst_site.local

    def covers(self, copy: Copy, span: Span) -> bool:
        if self.copy is None:
            return True
        return self.copy == copy and any(lo <= span[0] and span[1] <= hi for lo, hi in self.spans)

    @property
    def wholly_local(self) -> bool:
        return self.local != 0 and self.local == self.second.stages & scopes.DEVICE


@dataclass(eq=False, slots=True)
class FrameAccess:
    """One access in one frame.

    One that is in no stage has the dependencies that it lies within: it `follows` their first scopes, and
    `precedes` their second.
    """

    memory: MemoryAccess
    step: int
    queue: str | None  # None for the host and the presentation engine
    copy: Copy
    frame: int
    runs_on: QueueOrSubpass
    time: int
    phase: int = 0  # tells one run of a subpass from every other, and is 0 outside
    follows: list[Dependency] | None = None
    precedes: list[Dependency] | None = None
    bridges: bool = False  # an automatic transition, which alone might join two dependencies
    after_fragments: bool = False  # a layout transition that follows an access in framebuffer space
    inexact: bool = False  # an import's upper bound: the access may not happen

    @property
    def side(self) -> StepAccess:
        memory = self.memory
        return StepAccess(
            self.step, memory.stage, memory.access, memory.role, memory.writes, memory.part, self.queue
        )

    @property
    def writes(self) -> bool:
        return self.memory.writes


def step_access(placed: Placed, memory: MemoryAccess) -> StepAccess:
    queue = placed.submit.queue if placed.submit else None
    return StepAccess(placed.id, memory.stage, memory.access, memory.role, memory.writes, memory.part, queue)


def within_dependency(access: FrameAccess, dependency: Dependency, writes: bool) -> FrameAccess:
    """An access to the same memory that lies within a dependency, as a layout transition does."""
    memory = MemoryAccess(access.memory.part, access.memory.spans, access.memory.role, writes=writes)
    return FrameAccess(
        memory,
        access.step,
        access.queue,
        access.copy,
        access.frame,
        dependency.src_on,
        dependency.src_time,
        0,
        [dependency],
        [dependency],
    )


Chain = tuple[Dependency, ...]


@dataclass(eq=False, slots=True)
class Pair:
    """Two accesses that conflict on `span`. Without `chains` it is a hazard.

    Between aliases in two address spaces, `span` is in that of the first.
    """

    first: FrameAccess
    second: FrameAccess
    span: Span
    chains: tuple[Chain, ...] | None = None  # one for each piece; none where a read between protects it
    unclear: bool = False  # safe only by a chain that the spec leaves open
    other_aspect: bool = False  # they meet only on some devices, and need only to be ordered

    @property
    def kind(self) -> Kind:
        if not self.first.memory.writes:
            return Kind.WAR
        return Kind.WAW if self.second.memory.writes else Kind.RAW

    @property
    def aliased(self) -> bool:
        """Whether it is between two resources."""
        return self.first.memory.part.name != self.second.memory.part.name

    @property
    def frames_apart(self) -> int:
        return 0 if self.first.frame == SETUP else self.second.frame - self.first.frame

    @property
    def key(self) -> tuple[Kind, str, int, int, int]:
        """Equal for the pairs that make one finding."""
        return self.kind, self.first.memory.part.name, self.first.step, self.second.step, self.frames_apart
