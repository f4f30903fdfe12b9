"""The steps of a command stream, one class for each `op`."""

import itertools
from typing import Annotated, Any, ClassVar, Literal, get_args

from pydantic import Discriminator, Field, StringConstraints, Tag

from barrierlab.path import limits
from barrierlab.path.fields import (
    Api,
    EventName,
    FenceName,
    Lower,
    Many,
    Model,
    Names,
    QueueName,
    SemaphoreName,
    StageMask,
    TimelineValue,
    Word,
    Work,
)
from barrierlab.path.parts import (
    Attachment,
    BufferRef,
    Dependency,
    Entry,
    FragmentUses,
    ImageRef,
    ResourceRef,
    SemaphoreUse,
    Subpass,
    Target,
    Uses,
)
from barrierlab.spec.tables import Stage

MAIN_QUEUE = "main"

_ids = itertools.count(1)


def new_id() -> int:
    return next(_ids)


def use_other_ids() -> None:
    """For a process that adds steps to paths which it gets from another."""
    global _ids
    _ids = itertools.count(1 << 48)


class Step(Model):
    """`id` stays the same across edits, and is how results name a step."""

    recorded: ClassVar[bool] = True  # False for what the host does outside a command buffer

    id: int = Field(default_factory=new_id, exclude=True)
    op: str
    label: Annotated[str, StringConstraints(max_length=1000, pattern=r"^[^\x00-\x1f\x7f]*$")] = ""
    disabled: bool = False
    assumed: bool = False  # an importer guessed it: the real step may do more, or less
    incomplete: bool = (
        False  # it does all that it states, and more may happen there that an importer cannot see
    )

    @property
    def in_doubt(self) -> bool:
        return (self.assumed or self.incomplete) and not self.disabled

    @classmethod
    def _from_file(cls, table: Any) -> Any:
        return {**table, "op": _op(table)} if isinstance(table, dict) and "op" in table else table


class HostStep(Step):
    recorded = False


class FillBuffer(Step):
    """Fills a buffer range with one word."""

    op: Literal["fill_buffer"] = "fill_buffer"
    dst: BufferRef
    value: Word = 0


class UpdateBuffer(Step):
    """Writes data from the command buffer to a buffer range."""

    op: Literal["update_buffer"] = "update_buffer"
    dst: BufferRef
    value: Word = 0


class ClearImage(Step):
    """Clears an image outside a pass."""

    op: Literal["clear_image"] = "clear_image"
    dst: ImageRef
    value: Word = 0


class Copy(Step):
    """Copies between buffers and images, in any pairing."""

    op: Literal["copy"] = "copy"
    src: ResourceRef
    dst: ResourceRef


class Blit(Step):
    """Copies between images, with scaling."""

    op: Literal["blit"] = "blit"
    src: ImageRef
    dst: ImageRef


class Resolve(Step):
    """Resolves a multisampled image outside a pass."""

    op: Literal["resolve"] = "resolve"
    src: ImageRef
    dst: ImageRef


class Dispatch(Uses, Step):
    """Runs a compute shader. Without `groups`, enough run to cover what it accesses."""

    op: Literal["dispatch"] = "dispatch"
    groups: (
        Annotated[
            tuple[Annotated[int, Field(ge=1, le=limits.GROUPS, strict=True)], ...],
            Field(min_length=1, max_length=3),
        ]
        | None
    ) = None
    indirect: BufferRef | None = None
    value: Word = 0
    work: Work = 0

    @classmethod
    def _from_file(cls, table: Any) -> Any:
        if isinstance(table, dict) and isinstance(table.get("groups"), int):
            table = {**table, "groups": (table["groups"],)}
        return super()._from_file(table)


TargetRef = Annotated[Target, Names("image")]


class BeginRendering(Step):
    """Begins a dynamic rendering pass, and runs its load ops."""

    op: Literal["begin_rendering"] = "begin_rendering"
    color: Annotated[tuple[TargetRef, ...], Many, Field(max_length=8)] = ()
    depth: TargetRef | None = None
    stencil: TargetRef | None = None


class EndRendering(Step):
    """Ends a dynamic rendering pass, and runs its resolves and store ops."""

    op: Literal["end_rendering"] = "end_rendering"


class BeginRenderPass(Step):
    """Begins a render pass object. Without `subpasses`, one subpass draws to every attachment."""

    op: Literal["begin_render_pass"] = "begin_render_pass"
    attachments: Annotated[tuple[Annotated[Attachment, Names("image")], ...], Many, Field(max_length=64)] = ()
    subpasses: Annotated[tuple[Subpass, ...], Many, Field(max_length=limits.SUBPASSES)] = ()
    dependencies: Annotated[tuple[Dependency, ...], Many] = ()
    api: Api | None = None


class NextSubpass(Step):
    """Moves on to the next subpass."""

    op: Literal["next_subpass"] = "next_subpass"


class EndRenderPass(Step):
    """Ends a render pass object."""

    op: Literal["end_render_pass"] = "end_render_pass"


TestMode = Annotated[Literal["test", "write"], Lower]


class Draw(Step):
    """Records `count` draw calls."""

    op: Literal["draw"] = "draw"
    count: Annotated[int, Field(ge=1, le=limits.DRAW_COUNT, strict=True)] = 1
    vertices: Annotated[int, Field(ge=1, le=limits.VERTICES, strict=True)] | None = None
    vertex: Uses = Field(default_factory=Uses)
    fragment: FragmentUses = Field(default_factory=FragmentUses)
    vertex_buffer: Annotated[tuple[BufferRef, ...], Many, Field(max_length=16)] = ()
    index_buffer: BufferRef | None = None
    indirect: BufferRef | None = None
    depth: TestMode | None = None
    stencil: TestMode | None = None
    blend: bool = False
    value: Word = 0
    work: Work = 0


Entries = Annotated[tuple[Entry, ...], Many]


class Barrier(Step):
    """One pipeline barrier call."""

    op: Literal["barrier"] = "barrier"
    barriers: Entries = ()
    by_region: bool = False
    api: Api | None = None


class SetEvent(Step):
    """The first half of a split barrier."""

    op: Literal["set_event"] = "set_event"
    event: EventName
    barriers: Entries = ()
    api: Api | None = None


class WaitEvent(Step):
    """The second half of a split barrier. It repeats the barriers of the set."""

    op: Literal["wait_event"] = "wait_event"
    event: EventName
    api: Api | None = None


class ResetEvent(Step):
    """Unsignals an event once `stage` of earlier commands is done."""

    op: Literal["reset_event"] = "reset_event"
    event: EventName
    stage: StageMask = Stage.NONE
    api: Api | None = None


class Submit(HostStep):
    """Submits what was recorded since the last submit, to `queue`."""

    op: Literal["submit"] = "submit"
    queue: QueueName = MAIN_QUEUE
    wait: Annotated[tuple[SemaphoreUse, ...], Many] = ()
    signal: Annotated[tuple[SemaphoreUse, ...], Many] = ()
    fence: FenceName | None = None
    api: Api | None = None


class Acquire(HostStep):
    """Acquires the image that `swapchain` names. With `host_wait`, the host waits on a fence for it."""

    op: Literal["acquire"] = "acquire"
    signal: SemaphoreName | None = None
    host_wait: bool = False

    @classmethod
    def _from_file(cls, table: Any) -> Any:
        signal = table.get("signal") if isinstance(table, dict) else None
        if isinstance(signal, list) and len(signal) == 1:
            table = {**table, "signal": signal[0]}
        return super()._from_file(table)


class Present(HostStep):
    """Presents the acquired image."""

    op: Literal["present"] = "present"
    wait: Annotated[tuple[SemaphoreName, ...], Many] = ()
    queue: QueueName = MAIN_QUEUE


class HostWait(HostStep):
    """The host waits for a timeline value, for one submit's `fence`, or else for the frame's submits."""

    op: Literal["host_wait"] = "host_wait"
    semaphore: SemaphoreName | None = None
    value: TimelineValue | None = None
    fence: FenceName | None = None
    poll: bool = False  # the program only looked, and next time the work may not be done


class WaitIdle(HostStep):
    """The host waits until one queue, or else the device, is idle."""

    op: Literal["wait_idle"] = "wait_idle"
    queue: QueueName | None = None


class HostRead(HostStep):
    """The host reads mapped memory."""

    op: Literal["host_read"] = "host_read"
    src: BufferRef


class HostWrite(HostStep):
    """The host fills mapped memory with one word."""

    op: Literal["host_write"] = "host_write"
    dst: BufferRef
    value: Word = 0


def _op(table: Any) -> str | None:
    if isinstance(table, Step):
        return table.op
    found = [v for k, v in table.items() if k.lower() == "op"] if isinstance(table, dict) else []
    return found[0].strip().lower() if found and isinstance(found[0], str) else None


AnyStep = Annotated[
    Annotated[FillBuffer, Tag("fill_buffer")]
    | Annotated[UpdateBuffer, Tag("update_buffer")]
    | Annotated[ClearImage, Tag("clear_image")]
    | Annotated[Copy, Tag("copy")]
    | Annotated[Blit, Tag("blit")]
    | Annotated[Resolve, Tag("resolve")]
    | Annotated[Dispatch, Tag("dispatch")]
    | Annotated[BeginRendering, Tag("begin_rendering")]
    | Annotated[Draw, Tag("draw")]
    | Annotated[EndRendering, Tag("end_rendering")]
    | Annotated[BeginRenderPass, Tag("begin_render_pass")]
    | Annotated[NextSubpass, Tag("next_subpass")]
    | Annotated[EndRenderPass, Tag("end_render_pass")]
    | Annotated[Barrier, Tag("barrier")]
    | Annotated[SetEvent, Tag("set_event")]
    | Annotated[WaitEvent, Tag("wait_event")]
    | Annotated[ResetEvent, Tag("reset_event")]
    | Annotated[Submit, Tag("submit")]
    | Annotated[Acquire, Tag("acquire")]
    | Annotated[Present, Tag("present")]
    | Annotated[HostWait, Tag("host_wait")]
    | Annotated[WaitIdle, Tag("wait_idle")]
    | Annotated[HostRead, Tag("host_read")]
    | Annotated[HostWrite, Tag("host_write")],
    Discriminator(_op),
]

OPS: dict[str, type[Step]] = {
    tag.tag: kind for kind, tag in (get_args(member) for member in get_args(get_args(AnyStep)[0]))
}
