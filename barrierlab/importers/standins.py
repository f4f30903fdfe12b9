"""Commands that make one given access and as little else as they can.

A pasted barrier or message names accesses but not the commands' other operands, so these stand in.
"""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from barrierlab.importers.naming import unused
from barrierlab.path import steps as ops
from barrierlab.path.commands.generic import Command, DeclaredAccess
from barrierlab.path.commands.passes import Attachment, Subpass, Target
from barrierlab.path.commands.shaders import FragmentUses, Uses
from barrierlab.path.model import EXTENT, SWAPCHAIN, Buffer, Image, Path, Queue, Semaphore
from barrierlab.path.parts import Ref
from barrierlab.spec.enums import Aspect, LoadOp, StoreOp
from barrierlab.spec.scopes import CORE_ACCESSES, FRAGMENT_TESTS, WRITES, access_scope
from barrierlab.spec.tables import Access, Format, Layout, Stage

BUFFER_BYTES = 1024
SIDE = 16


class Shape(StrEnum):
    BUFFER = "buffer"
    COLOR = "colour image"
    DEPTH = "depth image"


class StageAccess(NamedTuple):
    """One access in one stage."""

    stage: Stage
    access: Access

    @property
    def writes(self) -> bool:
        return bool(self.access & WRITES)

    def __str__(self) -> str:
        return f"{self.stage.name}/{self.access.name}"


_B, _C, _D = Shape
_SHADERS = (Stage.COMPUTE_SHADER, Stage.FRAGMENT_SHADER, Stage.VERTEX_SHADER)
_OUTPUT = Stage.COLOR_ATTACHMENT_OUTPUT

# Every access that has a stand-in, the likelier first, with what it can be made of.
STAND_IN_SHAPES: dict[StageAccess, tuple[Shape, ...]] = {
    **{StageAccess(stage, Access.SHADER_SAMPLED_READ): (_C, _D) for stage in _SHADERS},
    **{StageAccess(stage, Access.SHADER_STORAGE_WRITE): (_B, _C) for stage in _SHADERS},
    **{StageAccess(stage, Access.SHADER_STORAGE_READ): (_B, _C) for stage in _SHADERS},
    StageAccess(Stage.COPY, Access.TRANSFER_WRITE): (_B, _C, _D),
    StageAccess(Stage.COPY, Access.TRANSFER_READ): (_B, _C, _D),
    StageAccess(Stage.CLEAR, Access.TRANSFER_WRITE): (_B, _C, _D),
    StageAccess(Stage.BLIT, Access.TRANSFER_WRITE): (_C,),
    StageAccess(Stage.BLIT, Access.TRANSFER_READ): (_C,),
    StageAccess(_OUTPUT, Access.COLOR_ATTACHMENT_WRITE): (_C,),
    StageAccess(_OUTPUT, Access.COLOR_ATTACHMENT_READ): (_C,),
    StageAccess(Stage.LATE_FRAGMENT_TESTS, Access.DEPTH_STENCIL_ATTACHMENT_WRITE): (_D,),
    StageAccess(Stage.EARLY_FRAGMENT_TESTS, Access.DEPTH_STENCIL_ATTACHMENT_WRITE): (_D,),
    StageAccess(Stage.EARLY_FRAGMENT_TESTS, Access.DEPTH_STENCIL_ATTACHMENT_READ): (_D,),
    StageAccess(Stage.LATE_FRAGMENT_TESTS, Access.DEPTH_STENCIL_ATTACHMENT_READ): (_D,),
    **{StageAccess(stage, Access.UNIFORM_READ): (_B,) for stage in _SHADERS},
    StageAccess(Stage.VERTEX_ATTRIBUTE_INPUT, Access.VERTEX_ATTRIBUTE_READ): (_B,),
    StageAccess(Stage.INDEX_INPUT, Access.INDEX_READ): (_B,),
    StageAccess(Stage.DRAW_INDIRECT, Access.INDIRECT_COMMAND_READ): (_B,),
    StageAccess(Stage.FRAGMENT_SHADER, Access.INPUT_ATTACHMENT_READ): (_C, _D),
    StageAccess(Stage.RESOLVE, Access.TRANSFER_WRITE): (_C,),
    StageAccess(Stage.RESOLVE, Access.TRANSFER_READ): (_C,),
    StageAccess(Stage.HOST, Access.HOST_WRITE): (_B,),
    StageAccess(Stage.HOST, Access.HOST_READ): (_B,),
}

_WITH_STAND_INS = reduce(or_, (stage for stage, _ in STAND_IN_SHAPES))

_DEPTH_WRITABLE = (
    Layout.DEPTH_STENCIL_ATTACHMENT_OPTIMAL,
    Layout.DEPTH_ATTACHMENT_OPTIMAL,
    Layout.STENCIL_ATTACHMENT_OPTIMAL,
    Layout.ATTACHMENT_OPTIMAL,
    Layout.DEPTH_ATTACHMENT_STENCIL_READ_ONLY_OPTIMAL,
)
_DEPTH_READ_ONLY = (
    Layout.DEPTH_STENCIL_READ_ONLY_OPTIMAL,
    Layout.DEPTH_READ_ONLY_OPTIMAL,
    Layout.STENCIL_READ_ONLY_OPTIMAL,
    Layout.READ_ONLY_OPTIMAL,
    Layout.DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL,
)
_COLOR_OUTPUT = (Layout.COLOR_ATTACHMENT_OPTIMAL, Layout.ATTACHMENT_OPTIMAL)
# The layouts besides GENERAL in which an image can be accessed so, the usual one first.
_LAYOUTS: dict[Access, tuple[Layout, ...]] = {
    Access.TRANSFER_READ: (Layout.TRANSFER_SRC_OPTIMAL,),
    Access.TRANSFER_WRITE: (Layout.TRANSFER_DST_OPTIMAL,),
    Access.SHADER_SAMPLED_READ: (Layout.SHADER_READ_ONLY_OPTIMAL, *_DEPTH_READ_ONLY),
    Access.INPUT_ATTACHMENT_READ: (Layout.SHADER_READ_ONLY_OPTIMAL, *_DEPTH_READ_ONLY),
    Access.COLOR_ATTACHMENT_READ: _COLOR_OUTPUT,
    Access.COLOR_ATTACHMENT_WRITE: _COLOR_OUTPUT,
    Access.DEPTH_STENCIL_ATTACHMENT_READ: (*_DEPTH_WRITABLE, *_DEPTH_READ_ONLY),
    Access.DEPTH_STENCIL_ATTACHMENT_WRITE: _DEPTH_WRITABLE,
}
_SHADER_FIELD = {
    Access.UNIFORM_READ: "uniform",
    Access.SHADER_SAMPLED_READ: "sampled",
    Access.SHADER_STORAGE_READ: "storage_read",
    Access.SHADER_STORAGE_WRITE: "storage_write",
}
_DRAW_FIELD = {Access.VERTEX_ATTRIBUTE_READ: "vertex_buffer", Access.INDEX_READ: "index_buffer"}


def beyond_core(stages: Stage, accesses: Access) -> dict[StageAccess, tuple[Shape, ...]]:
    """The accesses of a scope whose stage is optional, or whose access is an extension's, by name.

    A generic step makes each.
    """
    pairs = (StageAccess(*pair) for pair in sorted(access_scope(stages, accesses)))
    named = (p for p in pairs if p.stage & stages & ~_WITH_STAND_INS or p.access & accesses & ~CORE_ACCESSES)
    return {p: (_C, _D) if p.access == Access.SHADER_SAMPLED_READ else (_B, _C) for p in named}


def layouts_for(stage_access: StageAccess) -> tuple[Layout, ...]:
    return (*_LAYOUTS.get(stage_access.access, ()), Layout.GENERAL)


@dataclass
class Scene:
    """The declarations of a small path, which grow as stand-ins need operands."""

    buffers: dict[str, Buffer] = field(default_factory=dict)
    images: dict[str, Image] = field(default_factory=dict)
    semaphores: dict[str, Semaphore] = field(default_factory=dict)
    queues: dict[str, Queue] = field(default_factory=dict)

    def path(self, steps: list[ops.Step], **fields: Any) -> Path:
        return Path(steps=tuple(steps), **vars(self), **fields)

    def declare(self, name: str, resource: Buffer | Image) -> Ref:
        name = unused(name, self.buffers, self.images)
        if isinstance(resource, Buffer):
            self.buffers[name] = resource
        else:
            self.images[name] = resource
        return Ref(name=name)

    def _image(self, name: str) -> Image:
        return Image(format=Format.B8G8R8A8_UNORM, extent=EXTENT) if name == SWAPCHAIN else self.images[name]

    def commands(self, stage_access: StageAccess, ref: Ref, layout: Layout | None = None) -> list[ops.Step]:
        """Steps that access `ref` so. Any other operand is new, and so has no hazard of its own."""
        if stage_access not in STAND_IN_SHAPES:
            ref = ref if ref.name in self.buffers else ref.but(layout=layout)
            declared = DeclaredAccess(**vars(ref), **stage_access._asdict())
            return [Command(name="vkCmdOfYours", accesses=(declared,))]
        if ref.name not in self.buffers and layout != layouts_for(stage_access)[0]:
            ref = ref.but(layout=layout)
        stage, access = stage_access
        if access in _SHADER_FIELD:
            uses: dict[str, Any] = {_SHADER_FIELD[access]: (ref,)}
            if stage == Stage.COMPUTE_SHADER:
                return [ops.Dispatch(**uses)]
            if stage == Stage.VERTEX_SHADER:
                return self._drawn(ops.Draw(vertex=Uses(**uses)))
            return self._drawn(ops.Draw(fragment=FragmentUses(**uses)))
        if access in _DRAW_FIELD:
            operand: dict[str, Any] = {_DRAW_FIELD[access]: ref if access == Access.INDEX_READ else (ref,)}
            return self._drawn(ops.Draw(**operand))
        if stage == Stage.DRAW_INDIRECT:
            return self._drawn(ops.Draw(indirect=ref))
        if stage == Stage.HOST:
            self.buffers[ref.name] = self.buffers[ref.name].but(host_visible=True)
            return [ops.HostWrite(dst=ref) if stage_access.writes else ops.HostRead(src=ref)]
        if access in (Access.TRANSFER_READ, Access.TRANSFER_WRITE):
            return [self._transfer(stage_access, ref)]
        one_mip = ref.but(mip=ref.mip or 0, mips=None) if self._image(ref.name).mips > 1 else ref
        if access == Access.INPUT_ATTACHMENT_READ:
            return self._input(one_mip, layout or Layout.SHADER_READ_ONLY_OPTIMAL)
        return self._attached(stage_access, one_mip)

    def target(self) -> Ref:
        return self.declare("target", Image(extent=(SIDE, SIDE), layout=Layout.COLOR_ATTACHMENT_OPTIMAL))

    def _drawn(self, draw: ops.Draw) -> list[ops.Step]:
        return [ops.BeginRendering(color=(Target(name=self.target().name),)), draw, ops.EndRendering()]

    def _transfer(self, stage_access: StageAccess, ref: Ref) -> ops.Step:
        if stage_access.stage == Stage.CLEAR:
            return ops.FillBuffer(dst=ref, value=1) if ref.name in self.buffers else ops.ClearImage(dst=ref)
        name = "source" if stage_access.writes else "destination"
        if ref.name in self.buffers:
            other = self.declare(name, Buffer(size=self.buffers[ref.name].size))
        else:
            layout = Layout.TRANSFER_SRC_OPTIMAL if stage_access.writes else Layout.TRANSFER_DST_OPTIMAL
            twin = self._image(ref.name).but(layout=layout)
            if stage_access.stage == Stage.RESOLVE:
                twin = twin.but(samples=4 if stage_access.writes else 1)
            other = ref.but(name=self.declare(name, twin).name, layout=None)
        kinds: dict[Stage, type[ops.Copy | ops.Blit | ops.Resolve]] = {
            Stage.COPY: ops.Copy,
            Stage.BLIT: ops.Blit,
            Stage.RESOLVE: ops.Resolve,
        }
        src, dst = (other, ref) if stage_access.writes else (ref, other)
        return kinds[stage_access.stage](src=src, dst=dst)

    def _attached(self, stage_access: StageAccess, ref: Ref) -> list[ops.Step]:
        """Depth is loaded in the early stage and stored in the late one: #renderpass-load-operations."""
        load = (
            LoadOp.CLEAR
            if stage_access.writes and stage_access.stage != Stage.LATE_FRAGMENT_TESTS
            else LoadOp.LOAD
        )
        store = StoreOp.STORE if stage_access.writes else StoreOp.NONE
        target = Target(**vars(ref.but(aspect=None)), load=load, store=store)
        if not stage_access.stage & FRAGMENT_TESTS:
            return [ops.BeginRendering(color=(target,)), ops.EndRendering()]
        if ref.aspect == Aspect.STENCIL:
            return [ops.BeginRendering(stencil=target), ops.EndRendering()]
        return [ops.BeginRendering(depth=target), ops.EndRendering()]

    def _input(self, ref: Ref, layout: Layout) -> list[ops.Step]:
        plain, target = ref.but(layout=None), self.target()
        kept = Attachment(
            **vars(plain.but(aspect=None)),
            load=LoadOp.LOAD,
            store=StoreOp.NONE,
            stencil_load=LoadOp.LOAD,
            stencil_store=StoreOp.NONE,
            initial_layout=layout,
        )
        drawn = Attachment(name=target.name, initial_layout=Layout.COLOR_ATTACHMENT_OPTIMAL)
        subpass = Subpass(input=(plain.but(layout=layout),), color=(target,))
        return [
            ops.BeginRenderPass(attachments=(kept, drawn), subpasses=(subpass,)),
            ops.Draw(fragment=FragmentUses(input=(plain,))),
            ops.EndRenderPass(),
        ]


def new_resource(shape: Shape, layout: Layout = Layout.UNDEFINED) -> Buffer | Image:
    if shape == Shape.BUFFER:
        return Buffer(size=BUFFER_BYTES)
    format = Format.D32_SFLOAT if shape == Shape.DEPTH else Format.R8G8B8A8_UNORM
    return Image(format=format, extent=(SIDE, SIDE), layout=layout)
