"""The steps that begin and end passes, with their attachments, subpasses and dependencies."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from barrierlab.path import limits
from barrierlab.path.commands.base import Control, Group
from barrierlab.path.fields import Api, LayoutName, LoadName, Lower, Many, Names, SharedPart, StoreName
from barrierlab.path.parts import ImageRef, ImageRefs, Masks, Ref
from barrierlab.spec.enums import LoadOp, StoreOp
from barrierlab.spec.tables import Layout

SubpassIndex = Annotated[Literal["external"] | Annotated[int, Field(ge=0, lt=limits.SUBPASSES)], Lower]


class SubpassDependency(Masks):
    """A subpass dependency. Subpasses count from 0, as in Vulkan."""

    src: SubpassIndex = "external"
    dst: SubpassIndex = 0
    by_region: bool = False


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


class PassStep(Control):
    group = Group.PASS


TargetRef = Annotated[Target, Names("image")]


class BeginRendering(PassStep):
    """Begins a dynamic rendering pass, and runs its load ops."""

    op: Literal["begin_rendering"] = "begin_rendering"
    color: Annotated[tuple[TargetRef, ...], Many, Field(max_length=8)] = ()
    depth: TargetRef | None = None
    stencil: TargetRef | None = None


class EndRendering(PassStep):
    """Ends a dynamic rendering pass, and runs its resolves and store ops."""

    op: Literal["end_rendering"] = "end_rendering"


class BeginRenderPass(PassStep):
    """Begins a render pass object. Without `subpasses`, one subpass draws to every attachment."""

    op: Literal["begin_render_pass"] = "begin_render_pass"
    attachments: Annotated[tuple[Annotated[Attachment, Names("image")], ...], Many, Field(max_length=64)] = ()
    subpasses: Annotated[tuple[Subpass, ...], Many, Field(max_length=limits.SUBPASSES)] = ()
    dependencies: Annotated[tuple[SubpassDependency, ...], Many] = ()
    api: Api | None = None


class NextSubpass(PassStep):
    """Moves on to the next subpass."""

    op: Literal["next_subpass"] = "next_subpass"


class EndRenderPass(PassStep):
    """Ends a render pass object."""

    op: Literal["end_render_pass"] = "end_render_pass"
