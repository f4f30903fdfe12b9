"""Follows image layouts through the capture, and gives the path the ones that its frames start in."""

from collections import defaultdict
from itertools import groupby, product

from barrierlab.importers.capture.draft import Declared, Draft
from barrierlab.importers.capture.objects import Cells, Objects, Resource, View, layout_of
from barrierlab.importers.capture.records import Json, Record, chained, each, number
from barrierlab.path import steps as ops
from barrierlab.path.model import Image
from barrierlab.path.parts import Entry, Ref
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import aspects
from barrierlab.spec.names import bits
from barrierlab.spec.tables import Layout, Stage

_Cell = tuple[Aspect, int, int]


def pass_views(objects: Objects, begin: Json) -> list[View | None]:
    """The attachments of a VkRenderPassBeginInfo, from its framebuffer or else from its chain."""
    source = chained(begin, "RENDER_PASS_ATTACHMENT_BEGIN_INFO") or {}
    handles = source.get("pAttachments") or objects.framebuffers.get(number(begin["framebuffer"]), {}).get(
        "pAttachments"
    )
    return [objects.views.get(number(handle)) for handle in each(handles)]


def follow(objects: Objects, command: Record) -> None:
    """Notes the layouts that a command leaves, as it is executed."""
    args = command.args
    if command.name.startswith("vkCmdBeginRenderPass"):
        begin = args["pRenderPassBegin"]
        described = each(objects.render_passes.get(number(begin["renderPass"]), {}).get("pAttachments"))
        for view, attachment in zip(pass_views(objects, begin), described, strict=False):
            if view:
                cells = view.cells._replace(aspects=view.image.whole.aspects)
                view.image.set_layout(cells, layout_of(attachment["finalLayout"]))
                own = chained(attachment, "ATTACHMENT_DESCRIPTION_STENCIL_LAYOUT")
                if own and cells.aspects & Aspect.STENCIL:
                    stencil = cells._replace(aspects=Aspect.STENCIL)
                    view.image.set_layout(stencil, layout_of(own["stencilFinalLayout"]))
    elif command.name.startswith(("vkCmdPipelineBarrier", "vkCmdWaitEvents")):
        for info in each(args.get("pDependencyInfos", [args.get("pDependencyInfo", args)])):
            for barrier in each(info.get("pImageMemoryBarriers")):
                image = objects.resources.get(number(barrier["image"]))
                if image and barrier["oldLayout"] != barrier["newLayout"]:
                    image.set_layout(
                        image.cells(barrier["subresourceRange"]), layout_of(barrier["newLayout"])
                    )


def _coats(draft: Draft, image: Resource, declared: Declared) -> list[tuple[Cells, Layout]]:
    """What is known of the layouts at the start, the surer later."""
    whole = image.whole
    coats = [(whole, image.restored or Layout.UNDEFINED)]
    if (
        image.is_older
        and whole not in declared.layouts
        and (not image.restored or whole.mips * whole.layers > 1)
    ):
        draft.tell(
            "The capture does not give every layout at its start. The first command on an image is assumed "
            "to be right."
        )
        coats += reversed(declared.expected.items())
    coats += declared.layouts.items()
    return coats[max(index for index, (cells, _) in enumerate(coats) if cells == whole) :]


def _painted(image: Image, coats: list[tuple[Cells, Layout]]) -> dict[_Cell, Layout]:
    found = dict.fromkeys(
        product(bits(aspects(image.format)), range(image.mips), range(image.layers)), Layout.UNDEFINED
    )
    for cells, layout in coats:
        mips = range(cells.mip, min(cells.mip + cells.mips, image.mips))
        layers = range(cells.layer, min(cells.layer + cells.layers, image.layers))
        found.update((cell, layout) for cell in product(bits(cells.aspects), mips, layers) if cell in found)
    return found


def _entries(name: str, layouts: dict[_Cell, Layout]) -> list[Entry]:
    entries = []
    for ((aspect, mip), layout), run in groupby(layouts.items(), lambda item: (item[0][:2], item[1])):
        if layout not in (Layout.UNDEFINED, Layout.GENERAL):
            layers = [cell[2] for cell, _ in run]
            ref = Ref(
                name=name,
                mip=mip,
                layer=layers[0],
                layers=len(layers),
                aspect=None if aspect == Aspect.COLOR else aspect,
            )
            entries.append(
                Entry(
                    resource=ref, old_layout=Layout.GENERAL, new_layout=layout, dst_stage=Stage.ALL_COMMANDS
                )
            )
    return entries


def starting_state(draft: Draft) -> tuple[ops.Step, ...]:
    """Gives each image its `layout`. Returns the setup for subresources that differ, and for releases."""
    transitions: defaultdict[str, list[Entry]] = defaultdict(list)  # by the queue that owns the image
    releases: defaultdict[str, list[Entry]] = defaultdict(list)
    owners: dict[str, str] = {}
    for release in draft.early_releases:
        assert release.resource and release.src_queue
        releases[release.src_queue].append(release)
        owners[release.resource.name] = release.src_queue
    for resource, declared in draft.declared.items():
        if resource.is_image:
            image, coats = draft.images[declared.name], _coats(draft, resource, declared)
            layouts = _painted(image, coats) if len(coats) > 1 else {}
            distinct = set(layouts.values()) or {coats[0][1]}
            if len(distinct) > 1:
                transitions[owners.get(declared.name, declared.queue)] += _entries(declared.name, layouts)
            draft.images[declared.name] = image.but(
                layout=distinct.pop() if len(distinct) == 1 else Layout.GENERAL
            )
    setup: list[ops.Step] = []
    for label, by_queue in (("layouts at the start", transitions), ("releases before the start", releases)):
        for queue, entries in by_queue.items():
            if entries:
                setup += (
                    ops.Barrier(barriers=tuple(entries), label=label, api="sync2"),
                    ops.Submit(queue=queue, label=label),
                )
                setup.append(ops.WaitIdle(label=label))
    return tuple(setup)
