"""Render pass objects, in both versions, and dynamic rendering."""

from collections.abc import Callable
from typing import NamedTuple

from barrierlab.importers.capture.draft import Draft
from barrierlab.importers.capture.layouts import pass_views
from barrierlab.importers.capture.objects import View
from barrierlab.importers.capture.records import (
    IGNORED,
    Json,
    Record,
    bits_named,
    by_region,
    chained,
    each,
    mask,
    number,
)
from barrierlab.path import steps as ops
from barrierlab.path.parts import Attachment, Dependency, Ref, Subpass, Target
from barrierlab.spec.enums import Aspect, LoadOp, StoreOp
from barrierlab.spec.tables import Layout

_RENDERING = bits_named(SUSPENDING=2, RESUMING=4)
_UNSEEN = {
    "FRAGMENT_SHADING_RATE_ATTACHMENT_INFO": "Shading rate attachments are left out.",
    "RENDERING_FRAGMENT_SHADING_RATE_ATTACHMENT_INFO": "Shading rate attachments are left out.",
    "RENDER_PASS_FRAGMENT_DENSITY_MAP_CREATE_INFO": "Fragment density maps are left out.",
    "RENDERING_FRAGMENT_DENSITY_MAP_ATTACHMENT_INFO": "Fragment density maps are left out.",
    "SUBPASS_DESCRIPTION_DEPTH_STENCIL_RESOLVE": "A subpass's resolve of depth or stencil is left out.",
    "ATTACHMENT_DESCRIPTION_STENCIL_LAYOUT": "An attachment's stencil has the layouts of its depth here.",
    "RENDER_PASS_MULTIVIEW_CREATE_INFO": "With multiview, every layer of an attachment counts as drawn to.",
}


class Attached(NamedTuple):
    """What one subpass gives its draws."""

    color: bool = False
    tested: Aspect = Aspect.NONE
    input: tuple[Ref, ...] = ()


def _usual(view: View) -> Layout:
    is_color = view.image.whole.aspects == Aspect.COLOR
    return Layout.COLOR_ATTACHMENT_OPTIMAL if is_color else Layout.DEPTH_STENCIL_ATTACHMENT_OPTIMAL


def _op_name(value: Json) -> str:
    return str(value).partition("_OP_")[2].removesuffix("_KHR").removesuffix("_EXT").removesuffix("_QCOM")


class Passes:
    def __init__(self, draft: Draft) -> None:
        self.is_dynamic = False
        self._draft = draft
        self._subpasses: list[Attached] = []  # from the current one on
        self._suspends = False
        self.handlers: dict[str, Callable[[Record], None]] = {
            "vkCmdBeginRendering": self._begin_rendering,
            "vkCmdEndRendering": self._end_rendering,
            "vkCmdEndRendering2": self._end_rendering,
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

    def _load(self, value: Json, name: str) -> LoadOp:
        if _op_name(value) == "NONE":
            self._draft.doubt("The lab has no load op NONE. LOAD stands in for it, which adds a read.", name)
            return LoadOp.LOAD
        return LoadOp(_op_name(value))

    def _check_unseen(self, *structs: Json) -> None:
        for struct in structs:
            for type, sentence in _UNSEEN.items() if struct.get("pNext") else ():
                if chained(struct, type):
                    self._draft.doubt(sentence)

    def _ref(self, view: View, layout: Layout, area: Json, layers: int | None) -> Ref | None:
        """`layers` is how many the pass draws to."""
        ref = self._draft.image_ref(
            view.image, view.cells._replace(aspects=view.image.whole.aspects), layout, _usual(view)
        )
        drawn = tuple(number(area["extent"][side]) for side in ("width", "height"))
        if ref and (
            drawn != view.image.extent(view.cells.mip)[:2] or layers not in (None, view.cells.layers)
        ):
            self._draft.doubt(
                "A pass that draws to part of an attachment counts as drawing to all of it.", ref.name
            )
        return ref and ref.but(aspect=None)

    def _target(self, info: Json, rendering: Json) -> Target | None:
        draft, views = self._draft, self._draft.objects.views
        view = views.get(number(info["imageView"])) if info else None
        if view is None:
            if info and number(info["imageView"]):
                draft.doubt("Attachments that the capture does not create are left out.")
            return None
        area, layers = (
            rendering["renderArea"],
            None if number(rendering.get("viewMask")) else number(rendering["layerCount"]),
        )
        ref, resolve = self._ref(view, draft.layout(info["imageLayout"]), area, layers), None
        resolves = "NONE" not in info.get("resolveMode", "NONE")
        if resolves and (resolved := views.get(number(info["resolveImageView"]))):
            resolve = self._ref(resolved, draft.layout(info["resolveImageLayout"]), area, layers)
        if ref is None:
            return None
        return Target(
            **vars(ref),
            load=self._load(info["loadOp"], ref.name),
            store=StoreOp(_op_name(info["storeOp"])),
            resolve=resolve,
        )

    def _begin_rendering(self, command: Record) -> None:
        """A suspended pass and the one that resumes it are one pass, with no load or store between."""
        info = command.args["pRenderingInfo"]
        flags = mask(info.get("flags"), _RENDERING)
        self._suspends = bool(flags & 2)
        if flags & 4 and self.is_dynamic:
            return
        self._check_unseen(info)
        color = tuple(
            filter(None, (self._target(target, info) for target in each(info["pColorAttachments"])))
        )
        depth, stencil = (
            self._target(info.get(key), info) for key in ("pDepthAttachment", "pStencilAttachment")
        )
        self._draft.add(ops.BeginRendering(color=color, depth=depth, stencil=stencil))
        tested = (Aspect.DEPTH if depth else Aspect.NONE) | (Aspect.STENCIL if stencil else Aspect.NONE)
        self.is_dynamic, self._subpasses = True, [Attached(bool(color), tested)]

    def _end_rendering(self, command: Record) -> None:
        if not self._suspends:
            self._draft.add(ops.EndRendering())
            self.is_dynamic, self._subpasses = False, []

    def _attachment(self, view: View, info: Json, area: Json, layers: int | None) -> Attachment | None:
        draft, has = self._draft, view.image.whole.aspects
        initial = draft.old_layout(view.image, draft.layout(info["initialLayout"]))
        if (ref := self._ref(view, initial, area, layers)) is None:
            return None
        return Attachment(
            **vars(ref.but(layout=None)),
            load=self._load(info["loadOp"], ref.name) if has != Aspect.STENCIL else LoadOp.LOAD,
            store=StoreOp(_op_name(info["storeOp"])) if has != Aspect.STENCIL else StoreOp.NONE,
            stencil_load=self._load(info["stencilLoadOp"], ref.name)
            if has & Aspect.STENCIL
            else LoadOp.DONT_CARE,
            stencil_store=StoreOp(_op_name(info["stencilStoreOp"]))
            if has & Aspect.STENCIL
            else StoreOp.DONT_CARE,
            initial_layout=initial,
            final_layout=draft.layout(info["finalLayout"]),
        )

    def _subpass(self, info: Json, slots: dict[int, tuple[View, Attachment]]) -> Subpass:
        def ref(reference: Json, usual: Layout | None = None) -> Ref | None:
            if not reference or number(reference["attachment"]) not in slots:
                return None
            view, slot = slots[number(reference["attachment"])]
            layout = self._draft.layout(reference["layout"])
            return Ref(
                name=slot.name,
                mip=slot.mip,
                layer=slot.layer,
                layout=None if layout == (usual or _usual(view)) else layout,
            )

        colors = [ref(reference) for reference in each(info["pColorAttachments"])]
        resolves = [ref(reference) for reference in each(info.get("pResolveAttachments"))] or [None] * len(
            colors
        )
        # In a path resolve[i] receives color[i] and has no gaps, so the resolved ones come first.
        pairs = sorted(
            (pair for pair in zip(colors, resolves, strict=True) if pair[0]), key=lambda pair: not pair[1]
        )
        inputs = (
            ref(reference, Layout.SHADER_READ_ONLY_OPTIMAL)
            for reference in each(info.get("pInputAttachments"))
        )
        return Subpass(
            input=tuple(filter(None, inputs)),
            color=tuple(color for color, _ in pairs if color),
            resolve=tuple(resolve for _, resolve in pairs if resolve),
            depth=ref(info.get("pDepthStencilAttachment")),
        )

    def _dependency(self, info: Json) -> Dependency:
        source = chained(info, "MEMORY_BARRIER_2") or info
        masks = self._draft.masks(
            *(source[key] for key in ("srcStageMask", "srcAccessMask", "dstStageMask", "dstAccessMask"))
        )
        ends = {end: number(info[f"{end}Subpass"]) for end in ("src", "dst")}
        subpasses = {end: "external" if index == IGNORED else index for end, index in ends.items()}
        return Dependency.model_validate({**masks, **subpasses, "by_region": by_region(info)})

    def _begin(self, command: Record) -> None:
        draft, begin = self._draft, command.args["pRenderPassBegin"]
        info = draft.objects.render_passes.get(number(begin["renderPass"]))
        if info is None:
            raise ValueError("its render pass is not created in the capture")
        described, listed = each(info["pAttachments"]), each(info["pSubpasses"])
        self._check_unseen(info, *described, *listed)
        is_multiview = chained(info, "RENDER_PASS_MULTIVIEW_CREATE_INFO") or any(
            number(s.get("viewMask")) for s in listed
        )
        layers = (
            None
            if is_multiview
            else number(draft.objects.framebuffers.get(number(begin["framebuffer"]), {}).get("layers", 1))
        )
        slots = {
            index: (view, attachment)
            for index, (view, one) in enumerate(
                zip(pass_views(draft.objects, begin), described, strict=False)
            )
            if view and (attachment := self._attachment(view, one, begin["renderArea"], layers))
        }
        if len(slots) < len(described):
            draft.doubt("Attachments that the capture does not create are left out.")
        subpasses = tuple(self._subpass(one, slots) for one in listed)
        dependencies = each(info.get("pDependencies"))
        is_sync2 = any(chained(one, "MEMORY_BARRIER_2") for one in dependencies) or (
            command.name.endswith("2") and not dependencies
        )
        draft.add(
            ops.BeginRenderPass(
                attachments=tuple(attachment for _, attachment in slots.values()),
                subpasses=subpasses,
                dependencies=tuple(map(self._dependency, dependencies)),
                api="sync2" if is_sync2 else "legacy",
            )
        )
        draft.barriers += 1
        has = {attachment.name: view.image.whole.aspects for view, attachment in slots.values()}
        self._subpasses = [
            Attached(bool(s.color), has[s.depth.name] if s.depth else Aspect.NONE, s.input) for s in subpasses
        ]

    def _next(self, command: Record) -> None:
        self._draft.add(ops.NextSubpass())
        self._subpasses = self._subpasses[1:]

    def _end(self, command: Record) -> None:
        self._draft.add(ops.EndRenderPass())
        self._subpasses = []
