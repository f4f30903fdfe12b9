"""The steps that begin and end passes, with their attachments, subpasses and dependencies."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from barrierlab.path import limits
from barrierlab.path.commands.base import Control, Group, Operand, Picker, Work, ref_text
from barrierlab.path.fields import Api, LayoutName, LoadName, Lower, Many, Names, SharedPart, StoreName, Word
from barrierlab.path.memory import Resources
from barrierlab.path.mentions import Keys, mentions
from barrierlab.path.parts import Count, Extent, ImageRef, ImageRefs, Index, Masks, Origin, Ref
from barrierlab.spec.enums import LoadOp, StoreOp
from barrierlab.spec.tables import Layout

SubpassIndex = Annotated[Literal["external"] | Annotated[int, Field(ge=0, lt=limits.SUBPASSES)], Lower]


class SubpassDependency(Masks):
    """A subpass dependency. Subpasses count from 0, as in Vulkan."""

    src: SubpassIndex = "external"
    dst: SubpassIndex = 0
    by_region: bool = False
    view_local: bool = False  # each view waits only for one view of the source subpass
    view_offset: Annotated[int, Field(ge=-31, le=31, strict=True)] = 0  # view n waits for view n + offset
    feedback_loop: bool = False  # VK_DEPENDENCY_FEEDBACK_LOOP_BIT_EXT


class Target(Ref):
    """An attachment of dynamic rendering. Without `mip`, it is mip 0."""

    load: LoadName = LoadOp.CLEAR
    store: StoreName = StoreOp.STORE
    resolve: ImageRef | None = None
    feedback_loop: bool = False  # with unified image layouts, shaders may sample it in GENERAL


class Attachment(Ref):
    """An attachment of a render pass object. Without `final_layout`, it stays as its last subpass had it."""

    load: LoadName = LoadOp.CLEAR
    store: StoreName = StoreOp.STORE
    stencil_load: LoadName = LoadOp.DONT_CARE
    stencil_store: StoreName = StoreOp.DONT_CARE
    initial_layout: LayoutName = Layout.UNDEFINED
    final_layout: LayoutName | None = None
    stencil_initial_layout: LayoutName | None = None  # where it differs from that of depth
    stencil_final_layout: LayoutName | None = None
    may_alias: bool = False  # it may share memory with another attachment of the pass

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
    depth_resolve: ImageRef | None = None  # receives `depth`. With an `aspect`, only that is resolved
    stencil_layouts: ImageRefs = ()  # attachments whose stencil has a `layout` of its own here
    shading_rate: ImageRef | None = None
    preserve: ImageRefs | None = None  # without it, all that a later subpass uses
    view_mask: Word = 0  # multiview: bit n draws to layer n of each attachment

    @classmethod
    def _from_file(cls, table: Any) -> Any:
        """A subpass without colour attachments may name its depth resolve in `resolve`."""
        if isinstance(table, dict) and table.get("depth") and not table.keys() & {"color", "depth_resolve"}:
            resolve = table.get("resolve")
            if isinstance(resolve, list) and len(resolve) == 1:
                return {**table, "resolve": (), "depth_resolve": resolve[0]}
        return table


class PassStep(Control):
    group = Group.PASS


TargetRef = Annotated[Target, Names("image")]


def _boxed(step: Control | Work) -> Iterator[tuple[Keys, str]]:
    for keys, _, _, ref in mentions(step):
        if ref and (ref.origin or ref.extent):
            yield keys, "give `origin` and `extent` on the step: they hold for all its attachments."


class BeginRendering(PassStep):
    """Begins a dynamic rendering pass, and runs its load ops.

    `origin` and `extent` are the render area. Without them, it is all that every attachment covers.
    """

    seldom = ("origin", "extent", "view_mask", "suspend", "resume", "shading_rate", "density_map")
    op: Literal["begin_rendering"] = "begin_rendering"
    color: Annotated[tuple[TargetRef, ...], Many, Field(max_length=8)] = ()
    depth: TargetRef | None = None
    stencil: TargetRef | None = None
    origin: Origin | None = None
    extent: Extent | None = None
    view_mask: Word = 0  # multiview: bit n draws to layer n of each attachment
    suspend: bool = False  # its end runs no resolves or store ops, and the next pass resumes it
    resume: bool = False  # it goes on with the suspended pass, and runs no load ops
    shading_rate: ImageRef | None = None
    density_map: ImageRef | None = None

    def problems(self, path: Any) -> Iterator[tuple[Keys, str]]:
        return _boxed(self)


class EndRendering(PassStep):
    """Ends a dynamic rendering pass, and runs its resolves and store ops."""

    op: Literal["end_rendering"] = "end_rendering"


class BeginRenderPass(PassStep):
    """Begins a render pass object. Without `subpasses`, one subpass draws to every attachment.

    `origin` and `extent` are the render area. Without them, it is all that every attachment covers.
    """

    seldom = ("origin", "extent", "density_map")
    op: Literal["begin_render_pass"] = "begin_render_pass"
    attachments: Annotated[tuple[Annotated[Attachment, Names("image")], ...], Many, Field(max_length=64)] = ()
    subpasses: Annotated[tuple[Subpass, ...], Many, Field(max_length=limits.SUBPASSES)] = ()
    dependencies: Annotated[tuple[SubpassDependency, ...], Many] = ()
    origin: Origin | None = None
    extent: Extent | None = None
    density_map: ImageRef | None = None  # one of `attachments`
    api: Api | None = None

    def problems(self, path: Any) -> Iterator[tuple[Keys, str]]:
        return _boxed(self)


class ClearAttachments(Work):
    """Clears attachments of the current subpass. Without `origin` and `extent`, in all the render area."""

    in_pass, group, vulkan = True, Group.PASS, "vkCmdClearAttachments"
    seldom = ("origin", "extent", "layer", "layers", "value")
    op: Literal["clear_attachments"] = "clear_attachments"
    color: ImageRefs = ()
    depth: bool = False
    stencil: bool = False
    origin: Origin | None = None
    extent: Extent | None = None
    layer: Index | None = None  # counted from each attachment's first
    layers: Count | None = None
    value: Word = 0

    @classmethod
    def new(cls, pick: Picker) -> Self:
        return cls(color=(pick.source("images"),))

    def operands(self, path: Resources) -> tuple[Operand, ...]:
        """It accesses only attachments."""
        return ()

    def problems(self, path: Any) -> Iterator[tuple[Keys, str]]:
        if not (self.color or self.depth or self.stencil):
            yield (), "name what it clears: `color`, `depth` or `stencil`."
        yield from _boxed(self)

    def detail(self) -> str:
        return ", ".join([*map(ref_text, self.color), *["depth"] * self.depth, *["stencil"] * self.stencil])


class NextSubpass(PassStep):
    """Moves on to the next subpass."""

    op: Literal["next_subpass"] = "next_subpass"


class EndRenderPass(PassStep):
    """Ends a render pass object."""

    op: Literal["end_render_pass"] = "end_render_pass"
