"""Random work without any synchronization: small resources, and commands that use them."""

from collections.abc import Callable, Sequence
from random import Random
from typing import Any, TypeVar

from barrierlab.path import steps as ops
from barrierlab.path.commands.passes import Attachment, Subpass, SubpassDependency, Target
from barrierlab.path.commands.shaders import FragmentUses, Uses
from barrierlab.path.model import Buffer, Image
from barrierlab.path.parts import Entry, Ref
from barrierlab.spec.enums import Aspect, LoadOp, StoreOp
from barrierlab.spec.scopes import FRAGMENT_TESTS
from barrierlab.spec.tables import Access, Format, Layout, Stage

T = TypeVar("T")
Unit = list[ops.Step]  # one command, or a whole pass

HALF = 256  # of a buffer: one layer of an image, and an offset that every device can bind
EXTENT = (8, 8)
BUFFERS = {name: Buffer(size=2 * HALF) for name in ("a", "b", "c", "args")}
IMAGES = {
    "p": Image(extent=EXTENT),
    "q": Image(extent=EXTENT),
    "mips": Image(extent=EXTENT, mips=2),
    "layers": Image(extent=EXTENT, layers=2),
    "ms": Image(extent=EXTENT, samples=4),
    "depth": Image(format=Format.D32_SFLOAT, extent=EXTENT),
    "ds": Image(format=Format.D32_SFLOAT_S8_UINT, extent=EXTENT),
}
TO_INPUT: dict[str, Any] = {
    "src_stage": Stage.COLOR_ATTACHMENT_OUTPUT,
    "src_access": Access.COLOR_ATTACHMENT_WRITE,
    "dst_stage": Stage.FRAGMENT_SHADER,
    "dst_access": Access.INPUT_ATTACHMENT_READ,
}
FROM_INPUT: dict[str, Any] = {"src_stage": Stage.FRAGMENT_SHADER, "dst_stage": Stage.COLOR_ATTACHMENT_OUTPUT}


class Work:
    """Draws from few resources, so that commands conflict, and from few shaders, as each is compiled."""

    def __init__(self, random: Random) -> None:
        self.random = random
        self.buffers = random.sample(["a", "b", "c"], 2)
        self.colors = ["p", random.choice(["q", "mips", "layers"])]
        self._depth = random.choice(["depth", "ds"])
        self._generic = random.random() < 0.15
        self._image_share = random.choice([0.0, 0.5, 0.5, 0.8])
        self._taken: set[str] = set()

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def unit(self, family: str) -> Unit:
        self._taken = set()
        plain: list[Callable[[], Unit]] = [self._fill, self._copy_buffer, self._copy_buffer]
        imaged: list[Callable[[], Unit]] = [self._upload, self._download, self._copy_image]
        if family != "transfer":
            plain += [self._dispatch, self._dispatch, self._arguments]
            imaged += [self._clear, self._dispatch_image]
        if family == "graphics":
            plain += [self._rendering]
            imaged += [self._blit, self._resolve, self._depth_transfer, self._subpasses]
            imaged += [self._rendering, self._render_pass] * 2
        return self.random.choice(imaged if self.chance(self._image_share) else plain)()

    def onto_swapchain(self, name: str) -> Unit:
        self._taken, screen = set(), Ref(name=name)
        draw = ops.Draw(value=self._value())
        units: list[Unit] = [
            [ops.ClearImage(dst=screen)],
            [ops.Blit(src=self._color(), dst=screen)],
            [ops.BeginRendering(color=(Target(name=name),)), draw, ops.EndRendering()],
            [ops.BeginRenderPass(attachments=(Attachment(name=name),)), draw, ops.EndRenderPass()],
        ]
        return self.random.choice(units)

    def buffer(self) -> Ref:
        name = self._pick(self.buffers, "abc")
        return Ref(name=name) if self.chance(0.7) else Ref(name=name, offset=self._one(0, HALF), size=HALF)

    def _one(self, *choices: T) -> T:
        return self.random.choice(choices)

    def _value(self) -> int:
        return self.random.randrange(1, 1 << 32)

    def _pick(self, names: Sequence[str], spares: Sequence[str]) -> str:
        name = self.random.choice(
            [n for n in names if n not in self._taken] or [n for n in spares if n not in self._taken]
        )
        self._taken.add(name)
        return name

    def _color(self, layout: Layout | None = None) -> Ref:
        """One 8×8 subresource. Now and then it is used in GENERAL, or in the generic `layout`."""
        name = self._pick(self.colors, ("p", "q", "mips", "layers"))
        layout = Layout.GENERAL if self.chance(0.15) else layout if self._generic else None
        mip, layer = 0 if name == "mips" else None, self._one(0, 1) if name == "layers" else None
        return Ref(name=name, mip=mip, layer=layer, layout=layout)

    def _sampled(self) -> Ref:
        if self._depth not in self._taken and self.chance(0.15):
            self._taken.add(self._depth)
            return Ref(name=self._depth, layout=self._one(None, Layout.DEPTH_STENCIL_READ_ONLY_OPTIMAL))
        ref = self._color(Layout.READ_ONLY_OPTIMAL)
        return ref.but(mip=None) if self.chance(0.5) else ref

    def _fill(self) -> Unit:
        return [self._one(ops.FillBuffer, ops.UpdateBuffer)(dst=self.buffer(), value=self._value())]

    def _arguments(self) -> Unit:
        args = Ref(name="args")
        if self.chance(0.5):
            return [ops.Dispatch(storage_write=(self.buffer(),), indirect=args, value=self._value())]
        return [
            ops.FillBuffer(dst=args, value=3) if self.chance(0.6) else ops.Dispatch(storage_write=(args,))
        ]

    def _copy_buffer(self) -> Unit:
        src = self.buffer()
        if src.size and self.chance(0.3):
            return [ops.Copy(src=src, dst=src.but(offset=HALF - src.offset))]
        return [ops.Copy(src=src, dst=self.buffer())]

    def _upload(self) -> Unit:
        return [ops.Copy(src=self.buffer(), dst=self._color())]

    def _download(self) -> Unit:
        return [ops.Copy(src=self._color(), dst=self.buffer())]

    def _copy_image(self) -> Unit:
        return [ops.Copy(src=self._color(), dst=self._color())]

    def _clear(self) -> Unit:
        ref = self._color()
        return [
            ops.ClearImage(
                dst=ref.but(mip=None, layer=None) if self.chance(0.5) else ref, value=self._value()
            )
        ]

    def _blit(self) -> Unit:
        src = self._color()
        return [ops.Blit(src=src, dst=Ref(name="mips", mip=1) if src.name == "mips" else self._color())]

    def _resolve(self) -> Unit:
        ms = Ref(name="ms")
        return [ops.Resolve(src=ms, dst=self._color()) if self.chance(0.7) else ops.ClearImage(dst=ms)]

    def _depth_transfer(self) -> Unit:
        ref = Ref(
            name=self._depth, aspect=self._one(Aspect.DEPTH, Aspect.STENCIL) if self._depth == "ds" else None
        )
        return [ops.Copy(src=ref, dst=self.buffer()) if self.chance(0.5) else ops.ClearImage(dst=ref)]

    def _dispatch(self) -> Unit:
        if self.chance(0.15):
            return [ops.Dispatch(storage=(self.buffer(),), value=self._value())]
        read: dict[str, Any] = {self._one("uniform", "storage_read", "storage_read"): (self.buffer(),)}
        return [ops.Dispatch(storage_write=(self.buffer(),), value=self._value(), **read)]

    def _dispatch_image(self) -> Unit:
        shape = self.random.randrange(3)
        if shape == 0:
            return [ops.Dispatch(sampled=(self._sampled(),), storage_write=(self.buffer(),))]
        image = (self._color().but(layout=None),)
        if shape == 1:
            return [ops.Dispatch(storage_read=image, storage_write=(self.buffer(),))]
        return [ops.Dispatch(storage_write=image, value=self._value())]

    def _draw(self, depth: Ref | None, read_only: bool = False) -> ops.Draw:
        inputs: list[Callable[[], dict[str, Any]]] = [
            dict,
            lambda: {"count": 2},
            lambda: {"fragment": FragmentUses(sampled=(self._sampled(),))},
            lambda: {"fragment": FragmentUses(sampled=(self._sampled(),))},
            lambda: {"fragment": FragmentUses(uniform=(self.buffer(),))},
            lambda: {"fragment": FragmentUses(storage_write=(self.buffer(),))},
            lambda: {"vertex": Uses(storage_read=(self.buffer(),))},
            lambda: {"vertex_buffer": (self.buffer(),)},
            lambda: {"index_buffer": self.buffer()},
            lambda: {
                "indirect": Ref(name="args"),
                "index_buffer": self.buffer() if self.chance(0.3) else None,
            },
        ]
        fields = self.random.choice(inputs)()
        if depth:
            fields["depth"] = "test" if read_only or self.chance(0.2) else "write"
        return ops.Draw(value=self._value(), blend=self.chance(0.1), **fields)

    def _ops(self, first: ops.Draw | None = None) -> dict[str, Any]:
        """The load op is DONT_CARE only before a draw that writes every pixel."""
        covers = first and not (first.vertex_buffer or first.index_buffer or first.indirect or first.depth)
        load = LoadOp.DONT_CARE if covers and self.chance(0.15) else self._one(LoadOp.CLEAR, LoadOp.LOAD)
        return {"load": load, "store": StoreOp.DONT_CARE if self.chance(0.06) else StoreOp.STORE}

    def _attachments(self) -> tuple[Ref, Ref | None, Ref | None, bool]:
        """Colour, its resolve target, depth, and whether depth is read only."""
        color = self._color(Layout.ATTACHMENT_OPTIMAL)
        if self.chance(0.15):
            return Ref(name="ms"), color, None, False
        if self.chance(0.6):
            return color, None, None, False
        self._taken.add(self._depth)
        read_only = self.chance(0.2)
        layout = Layout.DEPTH_STENCIL_READ_ONLY_OPTIMAL if read_only else None
        if self._generic:
            layout = Layout.READ_ONLY_OPTIMAL if read_only else Layout.ATTACHMENT_OPTIMAL
        return color, None, Ref(name=self._depth, layout=layout), read_only

    def _depth_ops(self, read_only: bool) -> dict[str, Any]:
        if read_only:
            return {"load": LoadOp.LOAD, "store": self._one(StoreOp.NONE, StoreOp.STORE)}
        return self._ops()

    def _draws(self, depth: Ref | None, read_only: bool) -> list[ops.Draw]:
        draws = [self._draw(depth, read_only) for _ in range(self._one(1, 1, 1, 1, 2))]
        if depth and depth.name == "ds" and self.chance(0.5):
            draws[0] = draws[0].but(stencil="test" if read_only else "write")
        return draws

    def _rendering(self) -> Unit:
        color, resolve, depth, read_only = self._attachments()
        draws = self._draws(depth, read_only)
        target = Target(**dict(color), resolve=resolve, **self._ops(draws[0]))
        tested = Target(**dict(depth), **self._depth_ops(read_only)) if depth else None
        stencil = tested if tested and tested.name == "ds" else None
        begin = ops.BeginRendering(color=(target,), depth=tested, stencil=stencil)
        return [begin, *draws, ops.EndRendering()]

    @staticmethod
    def _described(ref: Ref, load: LoadOp, store: StoreOp) -> Attachment:
        stencil: dict[str, Any] = {"stencil_load": load, "stencil_store": store} if ref.name == "ds" else {}
        return Attachment(name=ref.name, mip=ref.mip, layer=ref.layer, load=load, store=store, **stencil)

    def _render_pass(self) -> Unit:
        color, resolve, depth, read_only = self._attachments()
        draws = self._draws(depth, read_only)
        attachments = [self._described(color, **self._ops(draws[0]))]
        if resolve:
            attachments.append(self._described(resolve, LoadOp.DONT_CARE, StoreOp.STORE))
        if depth:
            attachments.append(self._described(depth, **self._depth_ops(read_only)))
        subpass = Subpass(color=(color,), resolve=(resolve,) if resolve else (), depth=depth)
        begin = ops.BeginRenderPass(attachments=tuple(attachments), subpasses=(subpass,))
        return [begin, *draws, ops.EndRenderPass()]

    def _subpasses(self) -> Unit:
        """A second subpass reads what the first drew. Or one subpass does, between barriers."""
        first = self._color().but(layout=None)
        attachments = [self._described(first, self._one(LoadOp.CLEAR, LoadOp.LOAD), StoreOp.STORE)]
        reader = ops.Draw(fragment=FragmentUses(input=(first,)), value=self._value())
        if self.chance(0.15):
            general = (first.but(layout=Layout.GENERAL),)
            turns = [(TO_INPUT, reader), (FROM_INPUT, ops.Draw(value=self._value()))][: self._one(1, 2)]
            begin = ops.BeginRenderPass(
                attachments=tuple(attachments),
                subpasses=(Subpass(input=general, color=general),),
                dependencies=tuple(
                    SubpassDependency(src=0, dst=0, by_region=True, **masks) for masks, _ in turns
                ),
            )
            steps: list[ops.Step] = [begin, ops.Draw(value=self._value())]
            for masks, draw in turns:
                steps += ops.Barrier(barriers=(Entry(**masks),), by_region=True), draw
            return [*steps, ops.EndRenderPass()]
        second = self._color().but(layout=None)
        attachments.append(self._described(second, LoadOp.CLEAR, StoreOp.STORE))
        # The store op of the input attachment writes it, in the second subpass.
        dependency = SubpassDependency(src=0, dst=1, by_region=self.chance(0.7), **TO_INPUT)
        dependency = dependency.but(
            dst_stage=dependency.dst_stage | Stage.COLOR_ATTACHMENT_OUTPUT,
            dst_access=dependency.dst_access | Access.COLOR_ATTACHMENT_WRITE,
        )
        depth = Ref(name="depth") if self._depth == "depth" and self.chance(0.3) else None
        if depth:
            self._taken.add(depth.name)
            attachments.append(self._described(depth, LoadOp.CLEAR, StoreOp.STORE))
            tests = Access.DEPTH_STENCIL_ATTACHMENT_READ | Access.DEPTH_STENCIL_ATTACHMENT_WRITE
            dependency = dependency.but(
                src_stage=dependency.src_stage | FRAGMENT_TESTS,
                src_access=dependency.src_access | Access.DEPTH_STENCIL_ATTACHMENT_WRITE,
                dst_stage=dependency.dst_stage | FRAGMENT_TESTS,
                dst_access=dependency.dst_access | tests,
            )
            reader = reader.but(depth="test")
        begin = ops.BeginRenderPass(
            attachments=tuple(attachments),
            subpasses=(
                Subpass(color=(first,), depth=depth),
                Subpass(input=(first,), color=(second,), depth=depth),
            ),
            dependencies=(dependency,),
        )
        return [begin, self._draw(depth), ops.NextSubpass(), reader, ops.EndRenderPass()]
