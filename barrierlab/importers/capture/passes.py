"""Render pass objects, in both versions, and dynamic rendering."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from barrierlab.importers.capture.draft import Draft
from barrierlab.importers.capture.layouts import pass_views
from barrierlab.importers.capture.objects import View
from barrierlab.importers.capture.records import (
    IGNORED,
    Json,
    Record,
    bits_named,
    chain_types,
    chained,
    each,
    mask,
    number,
)
from barrierlab.path import steps as ops
from barrierlab.path.commands.passes import Attachment, ClearAttachments, Subpass, SubpassDependency, Target
from barrierlab.path.memory import extent_of, image_of, image_range
from barrierlab.path.mentions import references
from barrierlab.path.parts import Ref
from barrierlab.spec.enums import Aspect, LoadOp, StoreOp
from barrierlab.spec.formats import aspects
from barrierlab.spec.tables import Layout

_RENDERING = bits_named(SUSPENDING=2, RESUMING=4)
_DEPENDENCY = {"by_region": 0x1, "view_local": 0x2, "feedback_loop": 0x8}
_DEPENDENCY_BIT = bits_named(**{field.upper(): bit for field, bit in _DEPENDENCY.items()})
_MAY_ALIAS, _ASPECT = bits_named(MAY_ALIAS=1), bits_named(COLOR=1, DEPTH=2, STENCIL=4, PLANE=1)
_TESTED = Aspect.DEPTH | Aspect.STENCIL
_NOT_CREATED = "Attachments that the capture does not create are left out."
# By the sType of a structure in a pass's pNext chains.
_UNDERSTOOD = {
    "ATTACHMENT_DESCRIPTION_STENCIL_LAYOUT",
    "ATTACHMENT_FEEDBACK_LOOP_INFO",
    "ATTACHMENT_REFERENCE_STENCIL_LAYOUT",
    "FRAGMENT_SHADING_RATE_ATTACHMENT_INFO",
    "MEMORY_BARRIER_2",
    "RENDERING_ATTACHMENT_FLAGS_INFO",
    "RENDERING_FRAGMENT_DENSITY_MAP_ATTACHMENT_INFO",
    "RENDERING_FRAGMENT_SHADING_RATE_ATTACHMENT_INFO",
    "RENDER_PASS_CREATION_CONTROL",
    "RENDER_PASS_CREATION_FEEDBACK_CREATE_INFO",
    "RENDER_PASS_FRAGMENT_DENSITY_MAP_CREATE_INFO",
    "RENDER_PASS_INPUT_ATTACHMENT_ASPECT_CREATE_INFO",
    "RENDER_PASS_MULTIVIEW_CREATE_INFO",
    "RENDER_PASS_SUBPASS_FEEDBACK_CREATE_INFO",
    "SUBPASS_DESCRIPTION_DEPTH_STENCIL_RESOLVE",
}
_RATE = "FRAGMENT_SHADING_RATE_ATTACHMENT_INFO"
_Slots = dict[int, tuple[View, Attachment]]  # by their index in the capture


class Attached(NamedTuple):
    """What one subpass gives its draws."""

    targets: Mapping[int, Ref] = {}  # by their index among the colour attachments
    tested: Aspect = Aspect.NONE
    input: tuple[Ref, ...] = ()
    discarded: Aspect = Aspect.NONE  # by a load op
    area: Mapping[str, tuple[int, int]] = {}
    layers: int = 1  # that a clear can name

    @property
    def colors(self) -> dict[int, str]:
        return {index: ref.name for index, ref in self.targets.items()}


def _usual(view: View) -> Layout:
    is_tested = view.image.whole.aspects & _TESTED
    return Layout.DEPTH_STENCIL_ATTACHMENT_OPTIMAL if is_tested else Layout.COLOR_ATTACHMENT_OPTIMAL


def _op_name(value: Json) -> str:
    return str(value).partition("_OP_")[2].removesuffix("_KHR").removesuffix("_EXT").removesuffix("_QCOM")


def _resolves(mode: Json) -> bool:
    return bool(mode) and "NONE" not in str(mode) and str(mode).strip("0x") != ""


def _named(attachment: Ref) -> Ref:
    return Ref(name=attachment.name, mip=attachment.mip, layer=attachment.layer)


def _rectangle(rect: Json) -> dict[str, tuple[int, int]]:
    offset, extent = rect.get("offset") or {}, rect["extent"]
    return {
        "origin": (number(offset.get("x")), number(offset.get("y"))),
        "extent": (number(extent["width"]), number(extent["height"])),
    }


def _without_usual_preserves(subpasses: list[Subpass]) -> tuple[Subpass, ...]:
    """Without `preserve`, a subpass preserves what is used both before and after it."""
    used = [{_named(ref) for ref in references(subpass.but(preserve=None))} for subpass in subpasses]

    def is_usual(n: int) -> bool:
        around = set[Ref]().union(*used[:n]) & set[Ref]().union(*used[n + 1 :])
        return set(subpasses[n].preserve or ()) == around - used[n]

    return tuple(one.but(preserve=None) if is_usual(n) else one for n, one in enumerate(subpasses))


class Passes:
    def __init__(self, draft: Draft) -> None:
        self.is_dynamic = False
        self._draft = draft
        self._subpasses: list[Attached] = []  # from the current one on
        self._begun = 0  # the index of the open pass's first step
        self._is_guessed = False
        self.handlers: dict[str, Callable[[Record], None]] = {
            "vkCmdBeginRendering": self._begin_rendering,
            "vkCmdEndRendering": self._end_rendering,
            "vkCmdEndRendering2": self._end_rendering,
            "vkCmdClearAttachments": self._clear,
        }
        for name, handler in (
            ("BeginRenderPass", self._begin),
            ("NextSubpass", self._next),
            ("EndRenderPass", self._end),
        ):
            self.handlers |= {f"vkCmd{name}": handler, f"vkCmd{name}2": handler}

    @property
    def attached(self) -> Attached:
        return self._subpasses[0] if self._subpasses else Attached()

    @property
    def is_open(self) -> bool:
        return bool(self._subpasses)

    def guess(self, sentence: str, subject: str = "") -> None:
        """Every step of the pass that is open, or is being begun, becomes assumed."""
        self._draft.tell(sentence, subject)
        self._is_guessed = True

    def _open(self, step: ops.Step, subpasses: list[Attached]) -> None:
        self._begun, self._subpasses = self._draft.add(step), subpasses
        begun = self._draft.steps[self._begun]
        self._is_guessed |= bool(begun and begun.assumed)

    def _close(self, step: ops.Step) -> None:
        last = self._draft.add(step)
        for index in range(self._begun, last + 1) if self._is_guessed else ():
            self._draft.assume(index)
        self.is_dynamic, self._is_guessed, self._subpasses = False, False, []

    def _check_chains(self, *structs: Json) -> None:
        for type in (type for struct in structs if struct for type in chain_types(struct)):
            if type not in _UNDERSTOOD:
                self.guess("Structures in the pNext chains of a pass are left out.", type)

    def _ref(self, view: View, layout: Layout, layers: int, aspect: Aspect | None = None) -> Ref | None:
        """`aspect` is the one that `layout` holds for, where that is not all."""
        tested = view.image.whole.aspects & _TESTED  # an attachment has both, whichever its view names
        named = (aspect or tested) if tested else view.cells.aspects
        cells = view.cells._replace(aspects=named, layers=min(view.cells.layers, layers))
        ref = self._draft.image_ref(view.image, cells, layout, _usual(view))
        return ref and ref.but(aspect=None if tested else ref.aspect, format=view.format)

    def _attached(
        self, colors: Sequence[Ref | None], tested: Aspect, targets: Iterable[Target | Attachment]
    ) -> Attached:
        discarded = Aspect.NONE
        for target in (target for target in targets if target.load in (LoadOp.DONT_CARE, LoadOp.NONE)):
            discarded |= aspects(image_of(self._draft.so_far, target.name).format)
        return Attached({n: _named(ref) for n, ref in enumerate(colors) if ref}, tested, (), discarded)

    def _area(self, rect: Json, drawn: Iterable[Ref | None]) -> dict[str, Any]:
        """The render area, without what a path takes for granted."""
        area, path = _rectangle(rect), self._draft.so_far
        extents = [extent_of(path, image_range(path, ref)) for ref in drawn if ref]
        if not all(area["extent"]) or min(area["origin"]) < 0:
            self.guess(
                "A render area that is empty, or starts outside its attachments, is imported as the whole "
                "of them."
            )
            return {}
        if area["origin"] != (0, 0):
            return area
        is_whole = area["extent"] == tuple(map(min, zip(*extents, strict=True)))
        return {} if is_whole else {"extent": area["extent"]}

    def _target(self, info: Json, layers: int, aspect: Aspect | None = None) -> Target | None:
        if not info or (view := self._draft.view(info["imageView"])) is None:
            return None
        self._check_chains(info)
        ref, resolve = self._ref(view, self._draft.layout(info["imageLayout"]), layers, aspect), None
        if _resolves(info.get("resolveMode")) and (resolved := self._draft.view(info["resolveImageView"])):
            resolve = self._ref(resolved, self._draft.layout(info["resolveImageLayout"]), layers, aspect)
        if ref is None:
            return None
        return Target(
            **vars(ref),
            load=LoadOp(_op_name(info["loadOp"])),
            store=StoreOp(_op_name(info["storeOp"])),
            resolve=resolve,
            feedback_loop=bool(
                (chained(info, "ATTACHMENT_FEEDBACK_LOOP_INFO") or {}).get("feedbackLoopEnable")
            ),
        )

    def _rate(self, rendering: Json, kind: str) -> Ref | None:
        info = chained(rendering, f"RENDERING_FRAGMENT_{kind}_ATTACHMENT_INFO")
        if not info or (view := self._draft.view(info["imageView"])) is None:
            return None
        return self._ref(view, self._draft.layout(info["imageLayout"]), view.cells.layers)

    def _begin_rendering(self, command: Record) -> None:
        info = command.args["pRenderingInfo"]
        flags, views = mask(info.get("flags"), _RENDERING), number(info.get("viewMask"))
        layers = views.bit_length() or number(info["layerCount"])
        self._check_chains(info)
        colors = [self._target(target, layers) for target in each(info["pColorAttachments"])]
        depth = self._target(info.get("pDepthAttachment"), layers, Aspect.DEPTH)
        stencil = self._target(info.get("pStencilAttachment"), layers, Aspect.STENCIL)
        targets = list(filter(None, (*colors, depth, stencil)))
        step = ops.BeginRendering(
            color=tuple(filter(None, colors)),
            depth=depth,
            stencil=stencil,
            **self._area(info["renderArea"], (ref for target in targets for ref in (target, target.resolve))),
            view_mask=views,
            suspend=bool(flags & 2),
            resume=bool(flags & 4),
            shading_rate=self._rate(info, "SHADING_RATE"),
            density_map=self._rate(info, "DENSITY_MAP"),
        )
        tested = (Aspect.DEPTH if depth else Aspect.NONE) | (Aspect.STENCIL if stencil else Aspect.NONE)
        attached = self._attached(colors, tested, targets)
        self._open(
            step, [attached._replace(area=_rectangle(info["renderArea"]), layers=1 if views else layers)]
        )
        self.is_dynamic = True

    def _end_rendering(self, command: Record) -> None:
        self._close(ops.EndRendering())

    def _clear(self, command: Record) -> None:
        """One step for each rectangle."""
        attached, colors, tested = self.attached, list[Ref](), Aspect.NONE
        for cleared in each(command.args["pAttachments"]):
            named = Aspect(mask(cleared["aspectMask"], _ASPECT))
            tested |= named & attached.tested
            if named & ~_TESTED and (ref := attached.targets.get(number(cleared["colorAttachment"]))):
                colors.append(ref)
        for rect in each(command.args["pRects"]) if colors or tested else ():
            area, layer, layers = (
                _rectangle(rect["rect"]),
                number(rect["baseArrayLayer"]),
                number(rect["layerCount"]),
            )
            fields = {
                "color": tuple(colors),
                "depth": bool(tested & Aspect.DEPTH),
                "stencil": bool(tested & Aspect.STENCIL),
                **({} if area == attached.area else area),
                **({} if (layer, layers) == (0, attached.layers) else {"layer": layer, "layers": layers}),
            }
            if area["origin"] == attached.area["origin"]:
                fields.pop("origin", None)
            self._draft.add(ClearAttachments.read(fields))

    def _attachment(self, view: View, info: Json, layers: int) -> Attachment | None:
        draft, has = self._draft, view.image.whole.aspects
        initial = draft.old_layout(view.image, draft.layout(info["initialLayout"]))
        fields: dict[str, Any] = {
            "initial_layout": initial,
            "final_layout": draft.layout(info["finalLayout"]),
        }
        apart = chained(info, "ATTACHMENT_DESCRIPTION_STENCIL_LAYOUT") if has & Aspect.STENCIL else None
        if apart:
            fields["stencil_initial_layout"] = draft.layout(apart["stencilInitialLayout"])
            fields["stencil_final_layout"] = draft.layout(apart["stencilFinalLayout"])
            self._ref(view, fields["stencil_initial_layout"], layers, Aspect.STENCIL)
        if (ref := self._ref(view, initial, layers, has & Aspect.DEPTH if apart else None)) is None:
            return None
        if has != Aspect.STENCIL:
            fields |= {"load": _op_name(info["loadOp"]), "store": _op_name(info["storeOp"])}
        if has & Aspect.STENCIL:
            fields["stencil_load"] = _op_name(info["stencilLoadOp"])
            fields["stencil_store"] = _op_name(info["stencilStoreOp"])
        may_alias = bool(mask(info.get("flags"), _MAY_ALIAS))
        return Attachment(**vars(ref.but(layout=None)), **fields, may_alias=may_alias)

    def _reference(self, info: Json, slots: _Slots, usual: Layout | None = None) -> Ref | None:
        if not info or number(info["attachment"]) not in slots:
            return None
        self._check_chains(info)
        (view, slot), layout = slots[number(info["attachment"])], self._draft.layout(info["layout"])
        return _named(slot).but(layout=None if layout == (usual or _usual(view)) else layout)

    def _subpass(self, info: Json, slots: _Slots, views: int) -> tuple[Subpass, Attached]:
        colors = [self._reference(one, slots) for one in each(info["pColorAttachments"])]
        resolves = [self._reference(one, slots) for one in each(info.get("pResolveAttachments"))]
        pairs = zip(colors, resolves or [None] * len(colors), strict=True)
        # In a path resolve[i] receives color[i] and has no gaps, so the resolved ones come first.
        drawn = sorted(((color, resolve) for color, resolve in pairs if color), key=lambda pair: not pair[1])
        inputs, tested = each(info.get("pInputAttachments")), info.get("pDepthStencilAttachment") or {}
        modes = chained(info, "SUBPASS_DESCRIPTION_DEPTH_STENCIL_RESOLVE") or {}
        target, rate = modes.get("pDepthStencilResolveAttachment") or {}, chained(info, _RATE) or {}
        if resolve := self._reference(target, slots):
            has = slots[number(target["attachment"])][0].image.whole.aspects
            named = ((Aspect.DEPTH, "depthResolveMode"), (Aspect.STENCIL, "stencilResolveMode"))
            resolved = has & sum(aspect for aspect, key in named if _resolves(modes.get(key)))
            resolve = resolve.but(aspect=None if resolved == has else resolved)
        stencil_layouts = {
            ref.but(layout=self._draft.layout(own["stencilLayout"])): None
            for one in (*inputs, tested, target)
            if (ref := self._reference(one, slots))
            and (own := chained(one, "ATTACHMENT_REFERENCE_STENCIL_LAYOUT"))
            if slots[number(one["attachment"])][0].image.whole.aspects & Aspect.STENCIL
        }
        preserved = (slots.get(number(index)) for index in each(info.get("pPreserveAttachments")))
        subpass = Subpass(
            input=tuple(
                filter(None, (self._reference(one, slots, Layout.SHADER_READ_ONLY_OPTIMAL) for one in inputs))
            ),
            color=tuple(color for color, _ in drawn),
            resolve=tuple(resolve for _, resolve in drawn if resolve),
            depth=self._reference(tested, slots),
            depth_resolve=resolve,
            stencil_layouts=tuple(stencil_layouts),
            shading_rate=self._reference(rate.get("pFragmentShadingRateAttachment"), slots),
            preserve=tuple(_named(slot[1]) for slot in preserved if slot),
            view_mask=views,
        )
        has = slots[number(tested["attachment"])][0].image.whole.aspects if subpass.depth else Aspect.NONE
        attached = self._attached(colors, has, [attachment for _, attachment in slots.values()])
        return subpass, attached._replace(input=subpass.input)

    def _dependency(self, info: Json, offset: Json) -> SubpassDependency:
        source = chained(info, "MEMORY_BARRIER_2") or info
        masks = self._draft.masks(
            *(source[key] for key in ("srcStageMask", "srcAccessMask", "dstStageMask", "dstAccessMask"))
        )
        ends = {end: number(info[f"{end}Subpass"]) for end in ("src", "dst")}
        subpasses = {end: "external" if index == IGNORED else index for end, index in ends.items()}
        bits = mask(info.get("dependencyFlags"), _DEPENDENCY_BIT)
        flags = {field: bool(bits & bit) for field, bit in _DEPENDENCY.items()}
        return SubpassDependency.read({**masks, **subpasses, **flags, "view_offset": number(offset)})

    def _begin(self, command: Record) -> None:
        draft, begin = self._draft, command.args["pRenderPassBegin"]
        info = draft.objects.render_passes.get(number(begin["renderPass"]))
        if info is None:
            raise ValueError("its render pass is not created in the capture")
        described, listed = each(info["pAttachments"]), each(info["pSubpasses"])
        dependencies = each(info.get("pDependencies"))
        self._check_chains(info, *described, *dependencies, *listed)
        multiview = chained(info, "RENDER_PASS_MULTIVIEW_CREATE_INFO") or {}
        views = [*map(number, each(multiview.get("pViewMasks")) or (one.get("viewMask") for one in listed))]
        offsets = each(multiview.get("pViewOffsets")) or [one.get("viewOffset") for one in dependencies]
        framebuffer = draft.objects.framebuffers.get(number(begin["framebuffer"]), {})
        layers = max(views, default=0).bit_length() or number(framebuffer.get("layers", 1))
        slots = {
            index: (view, attachment)
            for index, (view, one) in enumerate(
                zip(pass_views(draft.objects, begin), described, strict=False)
            )
            if view and (attachment := self._attachment(view, one, layers))
        }
        if len(slots) < len(described):
            self.guess(_NOT_CREATED)
        if len({_named(attachment) for _, attachment in slots.values()}) < len(slots):
            self.guess("Of two attachments with the same view, the imported subpasses use the first.")
        subpasses = [self._subpass(one, slots, own) for one, own in zip(listed, views, strict=True)]
        density = chained(info, "RENDER_PASS_FRAGMENT_DENSITY_MAP_CREATE_INFO") or {}
        density_map = self._reference(density.get("fragmentDensityMapAttachment"), slots)
        rates = {_named(ref) for ref in (density_map, *(one.shading_rate for one, _ in subpasses)) if ref}
        attachments = tuple(attachment for _, attachment in slots.values())
        is_sync2 = any(chained(one, "MEMORY_BARRIER_2") for one in dependencies) or (
            command.name.endswith("2") and not dependencies
        )
        step = ops.BeginRenderPass(
            attachments=attachments,
            subpasses=_without_usual_preserves([subpass for subpass, _ in subpasses]),
            dependencies=tuple(self._dependency(*pair) for pair in zip(dependencies, offsets, strict=True)),
            **self._area(begin["renderArea"], (one for one in attachments if _named(one) not in rates)),
            density_map=density_map,
            created_at=draft.site(draft.objects.pass_stacks.get(number(begin["renderPass"]), ())),
            api="sync2" if is_sync2 else "legacy",
        )
        common: dict[str, Any] = {
            "area": _rectangle(begin["renderArea"]),
            "layers": 1 if any(views) else layers,
        }
        self._open(step, [attached._replace(**common) for _, attached in subpasses])

    def _next(self, command: Record) -> None:
        self._draft.add(ops.NextSubpass())
        self._subpasses = self._subpasses[1:]

    def _end(self, command: Record) -> None:
        self._close(ops.EndRenderPass())
