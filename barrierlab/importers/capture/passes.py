"""Render pass objects, in both versions, and dynamic rendering."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from barrierlab.importers.capture.draft import Accessed, Draft
from barrierlab.importers.capture.layouts import pass_views
from barrierlab.importers.capture.objects import View
from barrierlab.importers.capture.records import (
    BY_REGION,
    IGNORED,
    Json,
    Record,
    bits_named,
    chain_types,
    chained,
    dependency_flags,
    each,
    mask,
    number,
)
from barrierlab.path import steps as ops
from barrierlab.path.commands.passes import Attachment, Subpass, SubpassDependency, Target
from barrierlab.path.memory import image_of
from barrierlab.path.parts import Ref
from barrierlab.spec.enums import Aspect, LoadOp, StoreOp
from barrierlab.spec.formats import aspects, is_integer
from barrierlab.spec.tables import Layout

_RENDERING = bits_named(SUSPENDING=2, RESUMING=4)
# By the sType of a structure in a pass's pNext chains.
_READ_UNSEEN = dict.fromkeys(
    ("RENDERING_FRAGMENT_SHADING_RATE_ATTACHMENT_INFO", "RENDERING_FRAGMENT_DENSITY_MAP_ATTACHMENT_INFO"),
    "Shading rate attachments and fragment density maps are left out.",
)
_NOT_CREATED = "Attachments that the capture does not create are left out."
_UNDERSTOOD = {
    "RENDER_PASS_MULTIVIEW_CREATE_INFO",
    "RENDER_PASS_INPUT_ATTACHMENT_ASPECT_CREATE_INFO",
    "RENDER_PASS_CREATION_CONTROL",
    "RENDER_PASS_CREATION_FEEDBACK_CREATE_INFO",
    "RENDER_PASS_SUBPASS_FEEDBACK_CREATE_INFO",
    "MEMORY_BARRIER_2",
}


class Attached(NamedTuple):
    """What one subpass gives its draws."""

    colors: frozenset[int] = frozenset()  # the locations that have an attachment
    blendable: frozenset[int] = frozenset()  # those whose format here can blend
    tested: Aspect = Aspect.NONE
    input: tuple[Ref, ...] = ()
    accessed: Accessed = None
    discarded: Aspect = Aspect.NONE  # by a load op DONT_CARE
    # Whether load and store ops enclose all that draws do to attachments, so that no verdict rests on that.
    is_enclosed: bool = True


def _layers(view_masks: Iterable[Json], count: Json) -> tuple[int, bool]:
    """How many layers a pass draws to, and whether multiview leaves out some of those."""
    masks = set(map(number, view_masks)) - {0}
    layers = max(masks, default=0).bit_length() or number(count)
    return layers, any(mask != (1 << layers) - 1 for mask in masks)


def _has_more(subpass: Json) -> bool:
    """Programs chain a depth resolve to a subpass whether or not it has an attachment."""
    resolve = chained(subpass, "SUBPASS_DESCRIPTION_DEPTH_STENCIL_RESOLVE")
    if not resolve or len(list(chain_types(subpass))) > 1:
        return True
    target = resolve.get("pDepthStencilResolveAttachment")
    return bool(target) and number(target["attachment"]) != IGNORED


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
        self._begun = 0  # the index of the open pass's first step
        self._is_guessed = False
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

    def _load(self, value: Json, name: str) -> LoadOp:
        if _op_name(value) == "NONE":
            self.guess("The lab has no load op NONE. LOAD stands in for it, which adds a read.", name)
            return LoadOp.LOAD
        return LoadOp(_op_name(value))

    def _check_chains(self, *structs: Json) -> None:
        for type in (type for struct in structs if struct for type in chain_types(struct)):
            if type in _READ_UNSEEN:
                self._draft.unseen(_READ_UNSEEN[type])
            elif type not in _UNDERSTOOD:
                self.guess("Structures in the pNext chains of a pass are left out.", type)

    def _ref(self, view: View, layout: Layout, area: Json, layers: tuple[int, bool]) -> Ref | None:
        cells = view.cells._replace(
            aspects=view.image.whole.aspects, layers=min(view.cells.layers, layers[0])
        )
        drawn = tuple(number(area["extent"][side]) for side in ("width", "height"))
        is_partial = drawn != view.image.extent(view.cells.mip)[:2] or layers[1] or view.is_sliced
        ref = self._draft.image_ref(view.image, cells, layout, _usual(view), "partly" if is_partial else None)
        if ref and is_partial:
            self._draft.tell(
                "A pass that draws to part of an attachment may access any of it here.", ref.name
            )
        return ref and ref.but(aspect=None)

    def _attached(
        self, colors: Sequence[Ref | None], tested: Aspect, targets: Sequence[Target | Attachment]
    ) -> Attached:
        path, discarded = self._draft.so_far, Aspect.NONE
        stores = {target.store for target in targets}
        for target in targets:
            has = aspects(image_of(path, target.name).format)
            discarded |= has if target.load == LoadOp.DONT_CARE else Aspect.NONE
            if isinstance(target, Attachment) and has & Aspect.STENCIL:
                stores.add(target.stencil_store)
        if len({image_of(path, t.name).mip_extent(t.mip or 0) for t in targets if not t.accessed}) > 1:
            self.guess("A pass covers the smallest of its attachments, and some have the lab's size here.")
        present = {n: ref for n, ref in enumerate(colors) if ref}
        return Attached(
            frozenset(present),
            frozenset(n for n, ref in present.items() if not is_integer(image_of(path, ref.name).format)),
            tested,
            accessed="partly" if any(target.accessed for target in targets) else None,
            discarded=discarded,
            is_enclosed=StoreOp.NONE not in stores,
        )

    def _target(self, info: Json, rendering: Json) -> Target | None:
        draft, views = self._draft, self._draft.objects.views
        view = views.get(number(info["imageView"])) if info else None
        if view is None:
            if info and number(info["imageView"]):
                draft.unseen(_NOT_CREATED)
            return None
        self._check_chains(info)
        area, layers = rendering["renderArea"], _layers([rendering.get("viewMask")], rendering["layerCount"])
        ref, resolve = self._ref(view, draft.layout(info["imageLayout"]), area, layers), None
        resolves = "NONE" not in info.get("resolveMode", "NONE")
        if resolves and (resolved := views.get(number(info["resolveImageView"]))):
            resolve = self._ref(resolved, draft.layout(info["resolveImageLayout"]), area, layers)
        elif resolves and number(info["resolveImageView"]):
            draft.unseen(_NOT_CREATED)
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
        self._check_chains(info)
        colors = [self._target(target, info) for target in each(info["pColorAttachments"])]
        depth, stencil = (
            self._target(info.get(key), info) for key in ("pDepthAttachment", "pStencilAttachment")
        )
        tested = (Aspect.DEPTH if depth else Aspect.NONE) | (Aspect.STENCIL if stencil else Aspect.NONE)
        attached = self._attached(colors, tested, [target for target in (*colors, depth, stencil) if target])
        step = ops.BeginRendering(color=tuple(filter(None, colors)), depth=depth, stencil=stencil)
        self._open(step, [attached])
        self.is_dynamic = True

    def _end_rendering(self, command: Record) -> None:
        if not self._suspends:
            self._close(ops.EndRendering())

    def _attachment(self, view: View, info: Json, area: Json, layers: tuple[int, bool]) -> Attachment | None:
        draft, has = self._draft, view.image.whole.aspects
        initial = draft.old_layout(view.image, draft.layout(info["initialLayout"]))
        if (ref := self._ref(view, initial, area, layers)) is None:
            return None
        if has == Aspect.STENCIL:
            self.guess("An attachment of stencil alone has depth too here.", ref.name)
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

    def _subpass(self, info: Json, slots: dict[int, tuple[View, Attachment]]) -> tuple[Subpass, Attached]:
        def ref(reference: Json, usual: Layout | None = None) -> Ref | None:
            if not reference or number(reference["attachment"]) not in slots:
                return None
            self._check_chains(reference)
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
        subpass = Subpass(
            input=tuple(filter(None, inputs)),
            color=tuple(color for color, _ in pairs if color),
            resolve=tuple(resolve for _, resolve in pairs if resolve),
            depth=ref(info.get("pDepthStencilAttachment")),
        )
        tested = (
            slots[number(info["pDepthStencilAttachment"]["attachment"])][0].image.whole.aspects
            if subpass.depth
            else Aspect.NONE
        )
        attached = self._attached(colors, tested, [attachment for _, attachment in slots.values()])
        return subpass, attached._replace(input=subpass.input)

    def _dependency(self, info: Json) -> SubpassDependency:
        source = chained(info, "MEMORY_BARRIER_2") or info
        masks = self._draft.masks(
            *(source[key] for key in ("srcStageMask", "srcAccessMask", "dstStageMask", "dstAccessMask"))
        )
        ends = {end: number(info[f"{end}Subpass"]) for end in ("src", "dst")}
        subpasses = {end: "external" if index == IGNORED else index for end, index in ends.items()}
        if dependency_flags(info) & ~BY_REGION:
            self.guess("Dependency flags other than BY_REGION are left out.")
        by_region = bool(dependency_flags(info) & BY_REGION)
        return SubpassDependency.model_validate({**masks, **subpasses, "by_region": by_region})

    def _begin(self, command: Record) -> None:
        draft, begin = self._draft, command.args["pRenderPassBegin"]
        info = draft.objects.render_passes.get(number(begin["renderPass"]))
        if info is None:
            raise ValueError("its render pass is not created in the capture")
        described, listed = each(info["pAttachments"]), each(info["pSubpasses"])
        dependencies = each(info.get("pDependencies"))
        self._check_chains(info, *described, *dependencies, *filter(_has_more, listed))
        views = (chained(info, "RENDER_PASS_MULTIVIEW_CREATE_INFO") or {}).get("pViewMasks")
        layers = _layers(
            (*each(views), *(one.get("viewMask") for one in listed)),
            draft.objects.framebuffers.get(number(begin["framebuffer"]), {}).get("layers", 1),
        )
        slots = {
            index: (view, attachment)
            for index, (view, one) in enumerate(
                zip(pass_views(draft.objects, begin), described, strict=False)
            )
            if view and (attachment := self._attachment(view, one, begin["renderArea"], layers))
        }
        if len(slots) < len(described):
            self.guess(_NOT_CREATED)
        subpasses = [self._subpass(one, slots) for one in listed]
        is_sync2 = any(chained(one, "MEMORY_BARRIER_2") for one in dependencies) or (
            command.name.endswith("2") and not dependencies
        )
        step = ops.BeginRenderPass(
            attachments=tuple(attachment for _, attachment in slots.values()),
            subpasses=tuple(subpass for subpass, _ in subpasses),
            dependencies=tuple(map(self._dependency, dependencies)),
            api="sync2" if is_sync2 else "legacy",
        )
        self._open(
            step,
            [
                a._replace(is_enclosed=a.is_enclosed and len(listed) == 1 and not a.input)
                for _, a in subpasses
            ],
        )

    def _next(self, command: Record) -> None:
        self._draft.add(ops.NextSubpass())
        self._subpasses = self._subpasses[1:]

    def _end(self, command: Record) -> None:
        self._close(ops.EndRenderPass())
