"""The parts that steps are made of: references, dependencies, attachments and shader uses."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from barrierlab.path import limits
from barrierlab.path.fields import (
    AccessMask,
    AspectMask,
    LayoutName,
    LoadName,
    Lower,
    Many,
    Name,
    Names,
    QueueName,
    SemaphoreName,
    ShaderName,
    SharedPart,
    StageMask,
    StoreName,
    TimelineValue,
)
from barrierlab.spec.enums import LoadOp, StoreOp
from barrierlab.spec.tables import Access, Layout, Stage

Index = Annotated[int, Field(ge=0, le=1 << 62, strict=True)]
Count = Annotated[int, Field(ge=1, le=1 << 62, strict=True)]


class Ref(SharedPart):
    """A resource, or part of one. `mip` or `layer` alone means that one; neither means all.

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
    layout: LayoutName | None = None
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

SubpassIndex = Annotated[Literal["external"] | Annotated[int, Field(ge=0, lt=limits.SUBPASSES)], Lower]


class SubpassDependency(Masks):
    """A subpass dependency. Subpasses count from 0, as in Vulkan."""

    src: SubpassIndex = "external"
    dst: SubpassIndex = 0
    by_region: bool = False


class SemaphoreUse(SharedPart):
    """A wait or a signal. Timeline values count within the frame: 0 is the previous frame's last."""

    semaphore: SemaphoreName
    stage: StageMask = Stage.NONE
    value: TimelineValue | None = None


class Target(Ref):
    """An attachment of dynamic rendering. Without `mip`, it is mip 0."""

    load: LoadName = LoadOp.CLEAR
    store: StoreName = StoreOp.STORE
    resolve: ImageRef | None = None


class Attachment(Ref):
    """An attachment of a render pass object. Without `final_layout`, it stays as its last subpass had it."""

    load: LoadName = LoadOp.CLEAR
    store: StoreName = StoreOp.STORE
    stencil_load: LoadName = LoadOp.DONT_CARE
    stencil_store: StoreName = StoreOp.DONT_CARE
    initial_layout: LayoutName = Layout.UNDEFINED
    final_layout: LayoutName | None = None

    @model_validator(mode="after")
    def _no_plain_layout(self) -> "Attachment":
        if self.layout is not None:
            raise ValueError("give `layout` in the subpass that uses the attachment.")
        return self


class Subpass(SharedPart):
    """References match attachments by name, mip and layer. `resolve[i]` receives `color[i]`."""

    input: ImageRefs = ()
    color: ImageRefs = ()
    resolve: ImageRefs = ()
    depth: ImageRef | None = None


class Uses(SharedPart):
    """What one shader stage accesses. Bindings count in the order of these fields."""

    uniform: BufferRefs = ()
    sampled: ImageRefs = ()
    storage_read: ResourceRefs = ()
    storage_write: ResourceRefs = ()
    storage: ResourceRefs = ()
    shader: ShaderName | None = None


class FragmentUses(Uses):
    input: ImageRefs = ()
