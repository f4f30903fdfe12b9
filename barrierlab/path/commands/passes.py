"""The steps that begin and end passes, with their attachments, subpasses and dependencies."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Annotated, Any, Literal, Self

from barrierlab.path import limits
from barrierlab.path.commands.base import (
    Cleared,
    Control,
    Drawing,
    Group,
    Operand,
    Picker,
    Step,
    Work,
    ref_text,
)
from barrierlab.path.fields import Api, LayoutName, LoadName, Lower, Many, Name, Names, StoreName, Word
from barrierlab.path.memory import Resources
from barrierlab.path.mentions import Keys, mentions, references
from barrierlab.path.parts import Count, Extent, ImageRef, ImageRefs, Index, Masks, Origin, Ref
from barrierlab.path.records import SharedPart
from barrierlab.path.schemas import Bounds, Expected
from barrierlab.spec.enums import LoadOp, StoreOp
from barrierlab.spec.features import enabled_by
from barrierlab.spec.tables import Layout

SubpassIndex = Annotated[
    Literal["external"] | Annotated[int, Bounds(ge=0, lt=limits.SUBPASSES)],
    Lower,
    Expected(f'"external", or the number of a subpass from 0 to {limits.SUBPASSES - 1}'),
]


class SubpassDependency(Masks):
    """A subpass dependency. Subpasses count from 0, as in Vulkan."""

    src: SubpassIndex = "external"
    dst: SubpassIndex = 0
    by_region: bool = False
    view_local: bool = False  # each view waits only for one view of the source subpass
    view_offset: Annotated[int, Bounds(ge=-31, le=31, strict=True)] = 0  # view n waits for view n + offset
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

    @classmethod
    def _from_file(cls, table: Any) -> Any:
        if isinstance(table, dict) and table.get("layout") is not None:
            raise ValueError("give `layout` in the subpass that uses the attachment.")
        return super()._from_file(table)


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
AttachmentRef = Annotated[Attachment, Names("image")]


def _boxed(step: Control | Work) -> Iterator[tuple[Keys, str]]:
    for keys, _, _, ref in mentions(step):
        if ref and (ref.origin or ref.extent):
            yield keys, "give `origin` and `extent` on the step: they hold for all its attachments."


def _within(path: Any, begin: PassStep) -> Iterator[Step]:
    """The enabled steps up to the end of its pass."""
    steps = path.all_steps
    later = (steps[n] for n in range(path.positions().get(begin.id, len(steps)) + 1, len(steps)))
    enabled = (step for step in later if not step.disabled)
    return takewhile(lambda step: type(step) is NextSubpass or not isinstance(step, PassStep), enabled)


_WITH_VIEWS = {
    "geometryShader": "multiviewGeometryShader",
    "tessellationShader": "multiviewTessellationShader",
    "meshShader": "multiviewMeshShader",
}


def _features(
    path: Any, begin: PassStep, views: int, shading_rate: Ref | None, density_map: Ref | None
) -> Iterator[str]:
    if views:
        yield "multiview"
        yield from filter(
            None, (_WITH_VIEWS.get(n) for step in _within(path, begin) for n in step.features(path))
        )
    yield from ["attachmentFragmentShadingRate"] * bool(shading_rate)
    if density_map:
        yield from (
            "fragmentDensityMap",
            "fragmentDensityMapDynamic",
            "fragmentDensityMapNonSubsampledImages",
        )
    for ref in references(begin):
        if LoadOp.NONE in (ref.__dict__.get("load"), ref.__dict__.get("stencil_load")):
            yield "VK_KHR_load_store_op_none"
        if ref.layout and (feature := enabled_by(ref.layout.name)):
            yield feature


class BeginRendering(PassStep):
    """Begins a dynamic rendering pass, and runs its load ops.

    `origin` and `extent` are the render area. Without them, it is all that every attachment covers.
    """

    seldom = ("origin", "extent", "view_mask", "suspend", "resume", "shading_rate", "density_map")
    op: Literal["begin_rendering"] = "begin_rendering"
    color: Annotated[tuple[TargetRef, ...], Many, Bounds(max_length=8)] = ()
    depth: TargetRef | None = None
    stencil: TargetRef | None = None
    origin: Origin | None = None
    extent: Extent | None = None
    view_mask: Word = 0  # multiview: bit n draws to layer n of each attachment
    suspend: bool = False  # its end runs no resolves or store ops, and the next pass resumes it
    resume: bool = False  # it goes on with the suspended pass, and runs no load ops
    shading_rate: ImageRef | None = None
    density_map: ImageRef | None = None

    def features(self, path: Any) -> Iterator[str]:
        yield from _features(path, self, self.view_mask, self.shading_rate, self.density_map)
        if any(target and target.feedback_loop for target in (*self.color, self.depth, self.stencil)):
            yield from ("unifiedImageLayouts", "attachmentFeedbackLoopLayout")
        for step in _within(path, self):
            if getattr(step.__dict__.get("fragment"), "input", ()) or step.__dict__.get("feedback_loop"):
                yield "dynamicRenderingLocalRead"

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
    attachments: Annotated[tuple[AttachmentRef, ...], Many, Bounds(max_length=64)] = ()
    subpasses: Annotated[tuple[Subpass, ...], Many, Bounds(max_length=limits.SUBPASSES)] = ()
    dependencies: Annotated[tuple[SubpassDependency, ...], Many] = ()
    origin: Origin | None = None
    extent: Extent | None = None
    density_map: ImageRef | None = None  # one of `attachments`
    created_at: Name | None = None  # of a captured pass: where its object was made, in the path's `sites`
    api: Api | None = None

    def features(self, path: Resources) -> Iterator[str]:
        rate = next(filter(None, (subpass.shading_rate for subpass in self.subpasses)), None)
        yield from _features(
            path, self, sum(each.view_mask for each in self.subpasses), rate, self.density_map
        )
        if any(dependency.feedback_loop for dependency in self.dependencies):
            yield "attachmentFeedbackLoopLayout"

    def problems(self, path: Any) -> Iterator[tuple[Keys, str]]:
        yield from _boxed(self)
        for number, subpass in enumerate(self.subpasses):
            for index, ref in enumerate(subpass.stencil_layouts):
                if ref.layout is None:
                    yield ("subpasses", number, "stencil_layouts", index), "give the `layout` of its stencil."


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

    def drawing(self) -> Drawing:
        return Drawing(cleared=Cleared(*(self.__dict__[name] for name in Cleared._fields)))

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
