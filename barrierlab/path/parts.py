"""The parts that steps are made of: references, masks, barrier entries and semaphore uses."""

from typing import Annotated, Any, Literal

from barrierlab.path.fields import (
    AccessMask,
    AspectMask,
    FormatName,
    LayoutName,
    Lower,
    Many,
    Name,
    Names,
    QueueName,
    SemaphoreName,
    StageMask,
    TimelineValue,
)
from barrierlab.path.records import SharedPart
from barrierlab.path.schemas import Bounds
from barrierlab.spec.tables import Access, Layout, Stage

Index = Annotated[int, Bounds(ge=0, le=1 << 62, strict=True)]
Count = Annotated[int, Bounds(ge=1, le=1 << 62, strict=True)]
Origin = tuple[Index, Index]
Extent = tuple[Count, Count]


class Ref(SharedPart):
    """A resource, or part of one. `mip` or `layer` alone means that one; neither means all.

    The layers of a 3D image are its slices. `origin` and `extent` are texels, in a transfer or a pass.
    With `accessed`, the range is only an upper bound: "partly" for some of it, "possibly" for some or none.
    """

    name: Name
    offset: Index = 0
    size: Count | None = None
    mip: Index | None = None
    mips: Count | None = None
    layer: Index | None = None
    layers: Count | None = None
    aspect: AspectMask | None = None
    origin: Origin | None = None
    extent: Extent | None = None
    layout: LayoutName | None = None
    format: FormatName | None = None  # of its view, which makes a buffer a texel buffer
    accessed: Annotated[Literal["partly", "possibly"], Lower] | None = None

    @classmethod
    def _from_file(cls, table: Any) -> Any:
        return {"name": table} if isinstance(table, str) else table


ResourceRef = Annotated[Ref, Names("resource")]
BufferRef = Annotated[Ref, Names("buffer")]
ImageRef = Annotated[Ref, Names("image")]
ResourceRefs = Annotated[tuple[ResourceRef, ...], Many]
BufferRefs = Annotated[tuple[BufferRef, ...], Many]
ImageRefs = Annotated[tuple[ImageRef, ...], Many]


class Masks(SharedPart):
    """The four masks of a dependency."""

    src_stage: StageMask = Stage.NONE
    src_access: AccessMask = Access.NONE
    dst_stage: StageMask = Stage.NONE
    dst_access: AccessMask = Access.NONE


class Entry(Masks):
    """One memory barrier of a call: global without a `resource`."""

    resource: ResourceRef | None = None
    old_layout: LayoutName = Layout.UNDEFINED
    new_layout: LayoutName = Layout.UNDEFINED
    src_queue: QueueName | None = None
    dst_queue: QueueName | None = None

    @property
    def transitions(self) -> bool:
        """Equal layouts are ignored, whatever they are. A global entry has no image to change."""
        return self.resource is not None and self.old_layout != self.new_layout


# Orders everything on a queue, and shows every write to it and to the host.
FULL = Entry(
    src_stage=Stage.ALL_COMMANDS,
    src_access=Access.MEMORY_WRITE,
    dst_stage=Stage.ALL_COMMANDS | Stage.HOST,
    dst_access=Access.MEMORY_READ | Access.MEMORY_WRITE,
)


class SemaphoreUse(SharedPart):
    """A wait or a signal. Timeline values count within the frame: 0 is the previous frame's last."""

    semaphore: SemaphoreName
    stage: StageMask = Stage.NONE
    value: TimelineValue | None = None
