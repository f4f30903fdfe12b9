"""Random work beyond the core: regions, 3D images, more shader stages, ray tracing and more kinds of pass."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import combinations
from operator import or_
from random import Random
from typing import Any

from barrierlab.path import steps as ops
from barrierlab.path.commands.passes import (
    Attachment,
    ClearAttachments,
    Subpass,
    SubpassDependency,
    Target,
)
from barrierlab.path.commands.ray_tracing import (
    BuildAccelerationStructure,
    CopyAccelerationStructure,
    QueryAccelerationStructure,
    TraceRays,
)
from barrierlab.path.commands.shaders import DrawMesh, FragmentUses, Uses
from barrierlab.path.commands.transfers import CopyQueryResults
from barrierlab.path.model import Buffer, Image
from barrierlab.path.parts import Entry, Ref
from barrierlab.spec.enums import Aspect, LoadOp, StoreOp
from barrierlab.spec.tables import Access, Format, Layout, Stage
from tools.comparison.work import BUFFERS, EXTENT, FROM_INPUT, IMAGES, TO_INPUT, Unit, Work

_STRUCTURE_BYTES = 1 << 16
EXTENDED_BUFFERS = {
    **BUFFERS,
    **{name: Buffer(size=_STRUCTURE_BYTES) for name in ("blas", "clone", "scratch")},
    "tlas": Buffer(size=_STRUCTURE_BYTES, bottom_levels=(Ref(name="blas"),)),
    **{name: Buffer(size=256) for name in ("count", "triangles", "instances")},
}
EXTENDED_IMAGES = {
    **IMAGES,
    "volume": Image(extent=EXTENT, layers=2, is_3d=True),
    "ms_depth": Image(format=Format.D32_SFLOAT, extent=EXTENT, samples=4),
    "words": Image(format=Format.R32_UINT, extent=EXTENT),
    "blocks": Image(format=Format.BC1_RGBA_UNORM_BLOCK, extent=EXTENT),
    "planes": Image(format=Format.G8_B8R8_2PLANE_420_UNORM, extent=EXTENT),
}
_BUILD_BOTTOM = BuildAccelerationStructure(
    dst=Ref(name="blas"), scratch=Ref(name="scratch"), vertices=(Ref(name="triangles"),)
)
_BUILD_TOP = BuildAccelerationStructure(
    dst=Ref(name="tlas"), scratch=Ref(name="scratch"), instances=(Ref(name="instances"),)
)
_COLOR_ACCESS = Access.COLOR_ATTACHMENT_READ | Access.COLOR_ATTACHMENT_WRITE


class ExtendedWork(Work):
    """Mixes core work with that of two themes, so that the commands of a theme meet each other."""

    def __init__(self, random: Random, themes: Sequence[str]) -> None:
        super().__init__(random)
        self._themes = [THEMES[name] for name in themes if name in THEMES]

    def unit(self, family: str) -> Unit:
        self._taken = set()
        makers = [make for make, families in self._themes if family in families]
        return self.random.choice(makers)(self) if makers and self.chance(0.65) else super().unit(family)

    def _box(self) -> dict[str, Any]:
        """A quarter of an 8×8 image. Some only touch, and some share a few texels."""
        return {"origin": self._one((0, 0), (0, 0), (4, 0), (4, 4), (2, 2), (3, 0)), "extent": (4, 4)}

    def _boxed(self) -> Ref:
        return self._color().but(**self._box())

    def region(self) -> Unit:
        pitch = self._one(None, 8)
        shapes: list[Callable[[], ops.Step]] = [
            lambda: ops.Copy(src=self.buffer(), dst=self._boxed(), row_length=pitch),
            lambda: ops.Copy(src=self._boxed(), dst=self.buffer(), row_length=pitch),
            lambda: ops.Copy(src=self._boxed(), dst=self._boxed()),
        ]
        return [self.random.choice(shapes)()]

    def scaled_region(self) -> Unit:
        if self.chance(0.6):
            return [ops.Blit(src=self._one(self._color, self._boxed)(), dst=self._boxed())]
        return [ops.Resolve(src=Ref(name="ms", **self._box()), dst=self._boxed())]

    def volume(self) -> Unit:
        whole = Ref(name="volume")
        box = self._box() if self.chance(0.3) else {}
        part = whole.but(layer=self._one(0, 1), **box)
        shapes: list[Callable[[], ops.Step]] = [
            lambda: ops.Copy(src=self.buffer(), dst=part),
            lambda: ops.Copy(src=part, dst=self.buffer()),
            lambda: ops.Copy(src=self._color(), dst=part),
            lambda: ops.ClearImage(dst=whole, value=self._value()),
            lambda: ops.Dispatch(sampled=(whole,), storage_write=(self.buffer(),)),
            lambda: ops.Dispatch(storage_write=(whole,), value=self._value()),
        ]
        return [self.random.choice(shapes)()]

    def _up_or_down(self, part: Ref) -> ops.Step:
        return (
            ops.Copy(src=self.buffer(), dst=part)
            if self.chance(0.55)
            else ops.Copy(src=part, dst=self.buffer())
        )

    def compressed(self) -> Unit:
        whole = Ref(name="blocks")
        if self.chance(0.2):
            return [ops.Dispatch(sampled=(whole,), storage_write=(self.buffer(),))]
        block = whole.but(origin=self._one((0, 0), (4, 0), (4, 4)), extent=(4, 4))
        return [self._up_or_down(self._one(whole, block, block))]

    def planar(self) -> Unit:
        plane = Ref(name="planes", aspect=self._one(Aspect.PLANE_0, Aspect.PLANE_1))
        return [self._up_or_down(plane.but(origin=(0, 0), extent=(4, 2)) if self.chance(0.3) else plane)]

    def _texels(self) -> tuple[Ref]:
        return (self.buffer().but(format=Format.R32_UINT),)

    def texel_buffer(self) -> Unit:
        read: dict[str, Any] = {self._one("sampled", "storage_read"): self._texels()}
        written = self._texels() if self.chance(0.5) else (self.buffer(),)
        return [ops.Dispatch(storage_write=written, value=self._value(), **read)]

    def atomic(self) -> Unit:
        if self.chance(0.7):
            return [ops.Dispatch(atomic=(self.buffer(),), value=self._value())]
        words = Ref(name="words")
        return [ops.Dispatch(atomic=(words,)) if self.chance(0.6) else ops.ClearImage(dst=words)]

    def queries(self) -> Unit:
        dst = self.buffer()
        dst = dst.but(offset=dst.offset + self._one(0, 8), size=64)
        return [CopyQueryResults(dst=dst, count=self._one(1, 3), stride=16, bits=self._one(32, 64))]

    def _drawn(self, *draws: ops.Step) -> Unit:
        """In a plain pass of either kind."""
        color, load = self._color(), self._one(LoadOp.CLEAR, LoadOp.LOAD)
        if self.chance(0.6):
            return [ops.BeginRendering(color=(Target(**dict(color), load=load),)), *draws, ops.EndRendering()]
        begin = ops.BeginRenderPass(
            attachments=(self._described(color, load, StoreOp.STORE),), subpasses=(Subpass(color=(color,)),)
        )
        return [begin, *draws, ops.EndRenderPass()]

    def _uses(self) -> Uses:
        field: dict[str, Any] = {self._one("uniform", "storage_read", "storage_write"): (self.buffer(),)}
        return Uses(**field)

    def tessellation(self) -> Unit:
        stages = self.random.sample(["tess_control", "tess_evaluation", "geometry"], self._one(1, 1, 2))
        fields: dict[str, Any] = {stage: self._uses() for stage in stages}
        return self._drawn(ops.Draw(value=self._value(), **fields))

    def _indirect(self) -> dict[str, Any]:
        count = Ref(name="count") if self.chance(0.7) else None
        return {"indirect": Ref(name="args"), "draws": 2, "count_buffer": count}

    def mesh(self) -> Unit:
        stages = self.random.sample(["task", "mesh"], self._one(1, 1, 2))
        fields: dict[str, Any] = {stage: self._uses() for stage in stages}
        fields |= self._indirect() if self.chance(0.3) else {}
        return self._drawn(DrawMesh(value=self._value(), **fields))

    def indirect_count(self) -> Unit:
        if self.chance(0.5):
            return [ops.FillBuffer(dst=Ref(name=self._one("count", "count", "args")), value=3)]
        return self._drawn(ops.Draw(value=self._value(), **self._indirect()))

    def structure(self) -> Unit:
        blas, clone = Ref(name="blas"), Ref(name="clone")
        shapes: list[Callable[[], ops.Step]] = [
            lambda: _BUILD_BOTTOM.but(id=ops.new_id()),
            lambda: _BUILD_BOTTOM.but(id=ops.new_id(), src=blas),
            lambda: _BUILD_TOP.but(id=ops.new_id()),
            lambda: CopyAccelerationStructure(src=blas, dst=clone),
            lambda: QueryAccelerationStructure(src=blas),
            lambda: ops.FillBuffer(dst=Ref(name="triangles")),
        ]
        return [self.random.choice(shapes)()]

    def rays(self) -> Unit:
        if self.chance(0.45):
            return [self._one(_BUILD_TOP, _BUILD_TOP, _BUILD_BOTTOM).but(id=ops.new_id())]
        kind = self._one(TraceRays, TraceRays, ops.Dispatch)
        return [kind(acceleration_structure=(Ref(name="tlas"),), storage_write=(self.buffer(),))]

    def _ops(self, first: ops.Draw | None = None) -> dict[str, Any]:
        chosen = super()._ops(first)
        return {**chosen, "load": LoadOp.NONE} if self.chance(0.1) else chosen

    def _either_pass(self, colors: list[Ref], work: list[ops.Step], view_mask: int = 0, **area: Any) -> Unit:
        if self.chance(0.5):
            targets = tuple(Target(**dict(color), **self._ops()) for color in colors)
            return [ops.BeginRendering(color=targets, view_mask=view_mask, **area), *work, ops.EndRendering()]
        begin = ops.BeginRenderPass(
            attachments=tuple(self._described(color, **self._ops()) for color in colors),
            subpasses=(Subpass(color=tuple(colors), view_mask=view_mask),),
            **area,
        )
        return [begin, *work, ops.EndRenderPass()]

    def render_area(self) -> Unit:
        return self._either_pass([self._color()], [ops.Draw(value=self._value())], **self._box())

    def clear_attachments(self) -> Unit:
        color, box = self._color(), self._box() if self.chance(0.6) else {}
        work: list[ops.Step] = [ClearAttachments(color=(color.but(layout=None),), value=self._value(), **box)]
        work += [ops.Draw(value=self._value())] * self._one(0, 1)
        self.random.shuffle(work)
        return self._either_pass([color], work)

    def two_targets(self) -> Unit:
        colors = [self._color(), self._color()]
        first, second = self.random.sample([color.name for color in colors], 2)
        draw = ops.Draw(blend=(first,), unwritten=(second,) * self._one(0, 1), value=self._value())
        return self._either_pass(colors, [draw])

    def multiview(self) -> Unit:
        self._taken.add("layers")
        both, (draw, second) = Ref(name="layers"), (ops.Draw(value=self._value()) for _ in range(2))
        if self.chance(0.3):
            return [ops.Copy(src=both.but(layer=self._one(0, 1)), dst=self.buffer())]
        if self.chance(0.6):
            return self._either_pass([both], [draw], self._one(1, 2, 3))
        masks = self._one((1, 2), (3, 2), (1, 3), (3, 3))
        dependency = self._between(0, 1, {"color"}, {"color"}).but(view_local=self.chance(0.5))
        begin = ops.BeginRenderPass(
            attachments=(self._described(both, **self._ops()),),
            subpasses=tuple(Subpass(color=(both,), view_mask=mask) for mask in masks),
            dependencies=(dependency,) * bool(masks[0] & masks[1]),
        )
        return [begin, draw, ops.NextSubpass(), second, ops.EndRenderPass()]

    def depth_resolve(self) -> Unit:
        samples, resolved = Ref(name="ms_depth"), Ref(name="depth")
        if self.chance(0.3):
            return [ops.Copy(src=resolved, dst=self.buffer())]
        load, draw = self._one(LoadOp.CLEAR, LoadOp.LOAD), ops.Draw(depth="write", value=self._value())
        if self.chance(0.4):
            target = Target(name=samples.name, load=load, resolve=resolved)
            return [ops.BeginRendering(depth=target), draw, ops.EndRendering()]
        begin = ops.BeginRenderPass(
            attachments=(Attachment(name=samples.name, load=load), Attachment(name="depth")),
            subpasses=(Subpass(depth=samples, depth_resolve=resolved),),
        )
        return [begin, draw, ops.EndRenderPass()]

    def suspended(self) -> Unit:
        begin, *draws, end = self._rendering()
        again = [step.but(id=ops.new_id()) for step in (begin.but(resume=True), ops.Draw(), end)]
        return [begin.but(suspend=True), *draws, end, *again]

    def local_read(self) -> Unit:
        layout = self._one(Layout.GENERAL, Layout.RENDERING_LOCAL_READ)
        first, second = (self._color().but(layout=layout) for _ in range(2))
        reader = ops.Draw(fragment=FragmentUses(input=(first,)), unwritten=(first.name,), value=self._value())
        turns = [(TO_INPUT, reader), (FROM_INPUT, ops.Draw(value=self._value()))][: self._one(1, 2)]
        targets = tuple(Target(**dict(ref), **self._ops()) for ref in (first, second))
        steps: list[ops.Step] = [ops.BeginRendering(color=targets), ops.Draw(value=self._value())]
        for masks, draw in turns:
            steps += ops.Barrier(barriers=(Entry(**masks),), by_region=True), draw
        return [*steps, ops.EndRendering()]

    def feedback_loop(self) -> Unit:
        own = self._color().but(layout=Layout.ATTACHMENT_FEEDBACK_LOOP_OPTIMAL_EXT)
        reader = ops.Draw(fragment=FragmentUses(sampled=(own,)), unwritten=(own.name,), value=self._value())
        entry = Entry(**TO_INPUT).but(dst_access=Access.SHADER_SAMPLED_READ)
        attachments = own, self._color()
        begin = ops.BeginRenderPass(
            attachments=tuple(self._described(ref.but(layout=None), **self._ops()) for ref in attachments),
            subpasses=(Subpass(color=attachments),),
            dependencies=(
                SubpassDependency(src=0, dst=0, by_region=True, feedback_loop=True, **TO_INPUT).but(
                    dst_access=entry.dst_access
                ),
            ),
        )
        barrier = ops.Barrier(barriers=(entry,), by_region=True, feedback_loop=True)
        return [begin, ops.Draw(value=self._value()), barrier, reader, ops.EndRenderPass()]

    def _between(self, src: int, dst: int, earlier: set[str], later: set[str]) -> SubpassDependency:
        """From the ways in which two subpasses use what they share. Either may run its store op."""
        output = Stage.COLOR_ATTACHMENT_OUTPUT
        reads = "input" in later
        return SubpassDependency(
            src=src,
            dst=dst,
            src_stage=output | (Stage.FRAGMENT_SHADER if "input" in earlier else output),
            src_access=Access.COLOR_ATTACHMENT_WRITE,
            dst_stage=output | (Stage.FRAGMENT_SHADER if reads else output),
            dst_access=reduce(or_, [Access.INPUT_ATTACHMENT_READ] * reads, _COLOR_ACCESS),
            by_region=self.chance(0.7),
        )

    def three_subpasses(self) -> Unit:
        """Each draws to one of three attachments, and mostly reads one that an earlier subpass drew."""
        refs = [self._color().but(layout=None) for _ in range(3)]
        roles: list[dict[Ref, str]] = []
        for index in range(3):
            color = refs[index] if self.chance(0.7) else self.random.choice(refs)
            drawn = [ref for each in roles for ref in each if ref != color]
            read = {self.random.choice(drawn): "input"} if drawn and self.chance(0.75) else {}
            roles.append({color: "color", **read})
        dependencies = {
            (a, b): self._between(a, b, {roles[a][ref] for ref in both}, {roles[b][ref] for ref in both})
            for a, b in combinations(range(3), 2)
            if (both := roles[a].keys() & roles[b].keys())
        }
        if len(dependencies) == 3 and self.chance(0.4):  # the other two may chain
            del dependencies[0, 2]
        subpasses = [
            Subpass(color=tuple(each)[:1], input=tuple(each)[1:]) for each in roles
        ]  # the colour attachment comes first
        used = dict.fromkeys(ref for each in roles for ref in each)
        steps: list[ops.Step] = [
            ops.BeginRenderPass(
                attachments=tuple(self._described(ref, **self._ops()) for ref in used),
                subpasses=tuple(subpasses),
                dependencies=tuple(dependencies.values()),
            )
        ]
        for subpass in subpasses:
            draw = ops.Draw(fragment=FragmentUses(input=subpass.input), value=self._value())
            steps += draw, ops.NextSubpass()
        return [*steps[:-1], ops.EndRenderPass()]


_GRAPHICS = ("graphics",)
_COMPUTE = (*_GRAPHICS, "compute")
# What makes a unit of each theme, and the queue families that can run it.
THEMES: dict[str, tuple[Callable[[ExtendedWork], Unit], tuple[str, ...]]] = {
    "regions": (ExtendedWork.region, (*_COMPUTE, "transfer")),
    "scaled regions": (ExtendedWork.scaled_region, _GRAPHICS),
    "3D": (ExtendedWork.volume, _COMPUTE),
    "compressed": (ExtendedWork.compressed, _COMPUTE),
    "multi-planar": (ExtendedWork.planar, (*_COMPUTE, "transfer")),
    "texel buffers": (ExtendedWork.texel_buffer, _COMPUTE),
    "atomics": (ExtendedWork.atomic, _COMPUTE),
    "query copies": (ExtendedWork.queries, _COMPUTE),
    "tessellation": (ExtendedWork.tessellation, _GRAPHICS),
    "mesh": (ExtendedWork.mesh, _GRAPHICS),
    "indirect count": (ExtendedWork.indirect_count, _GRAPHICS),
    "acceleration structures": (ExtendedWork.structure, _COMPUTE),
    "ray tracing": (ExtendedWork.rays, _COMPUTE),
    "render areas": (ExtendedWork.render_area, _GRAPHICS),
    "clear attachments": (ExtendedWork.clear_attachments, _GRAPHICS),
    "two targets": (ExtendedWork.two_targets, _GRAPHICS),
    "multiview": (ExtendedWork.multiview, _GRAPHICS),
    "depth resolve": (ExtendedWork.depth_resolve, _GRAPHICS),
    "suspended rendering": (ExtendedWork.suspended, _GRAPHICS),
    "local read": (ExtendedWork.local_read, _GRAPHICS),
    "feedback loop": (ExtendedWork.feedback_loop, _GRAPHICS),
    "three subpasses": (ExtendedWork.three_subpasses, _GRAPHICS),
}
