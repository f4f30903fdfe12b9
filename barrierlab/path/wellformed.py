"""What a path must satisfy before anything looks at it: its names exist and are of the right kind.

Mistakes in the use of Vulkan are not checked here. They are findings of the analysis.
"""

from bisect import bisect
from collections.abc import Iterable, Iterator

from barrierlab.path.memory import image_of
from barrierlab.path.mentions import Keys, Mention, distinct_mentions, mentions
from barrierlab.path.model import SWAPCHAIN, Image, Path
from barrierlab.path.parts import Entry
from barrierlab.path.records import file_keys
from barrierlab.path.steps import MAIN_QUEUE, WITH_ENTRIES, HostWait, Step, Submit
from barrierlab.path.swapchains import acquired_images
from barrierlab.spec.features import known_names
from barrierlab.spec.names import suggestion
from barrierlab.spec.tables import Layout

Problem = tuple[Keys, str]
_SIDES = "src_queue", "dst_queue"


def problems(
    path: Path, only: tuple[Step, ...] | None = None, declarations: bool = True
) -> Iterator[Problem]:
    """Each problem with the keys that lead to it. `only` limits the steps that are looked at."""
    yield from _declarations(path) if declarations else ()
    for mention in mentions(path.readback, ("readback",), "resource"):
        yield from _mention(path, mention)
    positions = path.positions()
    chosen = None if only is None else sorted(positions.get(step.id, -1) for step in only)
    for section, first, steps in (("setup", 0, path.setup), ("steps", len(path.setup), path.steps)):
        inside = range(len(steps))
        indices = inside if chosen is None else [at - first for at in chosen if at - first in inside]
        distinct = distinct_mentions(map(steps.__getitem__, indices), (section,))
        some_name_is_wrong = any(problem for mention in distinct for problem in _mention(path, mention))
        for index in indices:
            step = steps[index]
            for mention in mentions(step, (section, index)) if some_name_is_wrong else ():
                yield from _mention(path, mention)
            for keys, text in (
                step.problems(path) if step.is_work else (*_step(path, step), *step.problems(path))
            ):
                yield (section, index, *keys), text


def _declarations(path: Path) -> Iterator[Problem]:
    if SWAPCHAIN in path.buffers:
        yield ("buffers", SWAPCHAIN), "this name is taken: it means the acquired image."
    for name in path.images:
        if name in path.buffers:
            yield ("images", name), "a buffer has this name too."
    yield from _memory(path)
    yield from _swapchain_images(path)
    for name, buffer in path.buffers.items():
        if buffer.bottom_levels:
            for mention in mentions(buffer, ("buffers", name)):
                yield from _mention(path, mention)
    for index, name in enumerate(path.features):
        if name not in known_names():
            yield (
                ("features", index),
                f"unknown feature or extension {name!r}.{suggestion(name, known_names())}",
            )
    if path.family_id(MAIN_QUEUE) != "graphics":
        yield ("queues", MAIN_QUEUE), "the main queue is always a graphics queue, of the first such family."


def _memory(path: Path) -> Iterator[Problem]:
    per_frame: dict[str, bool] = {}
    for table, declared in (("buffers", path.buffers), ("images", path.images)):
        for name, each in declared.items():
            if each.memory is None:
                for field in ("memory_offset", "memory_size"):
                    if each.__dict__.get(field):
                        yield (table, name, field), f"`{field}` needs `memory`, the name of what it lies in."
            elif per_frame.setdefault(each.memory, each.per_frame) != each.per_frame:
                yield (
                    (table, name, "memory"),
                    f"the resources in {each.memory!r} are all `per_frame`, or none.",
                )


def _swapchain_images(path: Path) -> Iterator[Problem]:
    firsts: dict[str | None, Image] = {}
    for name in filter(path.images.__contains__, path.swapchain_images):
        image = image_of(path, name)
        for field in ("mips", "samples", "is_3d", "per_frame", "memory", "alias"):
            if image.__dict__[field] != file_keys(Image)[field]:
                key = "extent" if field == "is_3d" else field
                yield ("images", name, key), f"a swapchain image cannot have this `{key}`."
        if image.layout not in (Layout.UNDEFINED, Layout.PRESENT_SRC_KHR, Layout.SHARED_PRESENT_KHR):
            yield (
                ("images", name, "layout"),
                "a swapchain image can start only in UNDEFINED, PRESENT_SRC_KHR or SHARED_PRESENT_KHR.",
            )
        first = firsts.setdefault(image.swapchain, image)
        for field in ("format", "extent", "layers", "sharing"):
            if image.__dict__[field] != first.__dict__[field]:
                yield ("images", name, field), f"the images of one swapchain have the same `{field}`."
    if SWAPCHAIN in firsts and SWAPCHAIN not in path.images and SWAPCHAIN in acquired_images(path):
        name = next(name for name, image in path.images.items() if image.swapchain == SWAPCHAIN)
        yield (
            ("images", name, "swapchain"),
            f"declare the image {SWAPCHAIN!r} too, as it shares this swapchain.",
        )


def _near(name: str, names: Iterable[str]) -> str:
    """A suggestion. Comparing names is slow, so of very many it tries the alphabetical neighbours."""
    ordered = sorted(names, key=str.casefold)
    at = bisect(ordered, name.casefold(), key=str.casefold)
    return suggestion(name, ordered[max(0, at - 1000) : at + 1000])


def _mention(path: Path, mention: Mention) -> Iterator[Problem]:
    keys, kind, name, ref = mention
    if ref is None:
        known = {"semaphore": path.semaphores, "queue": path.queue_names}.get(kind)
        if known is not None and name not in known and not (keys[-1] in _SIDES and path.is_outside(name)):
            yield keys, f"no {kind} is named {name!r}.{_near(name, known)}"
        return
    is_buffer = name in path.buffers
    if not is_buffer and name not in path.images and name != SWAPCHAIN:
        near = _near(name, [*path.buffers, *path.images, SWAPCHAIN])
        yield keys, f"no {kind} is named {name!r}.{near}"
    elif kind != "resource" and is_buffer != (kind == "buffer"):
        is_a, needs = ("a buffer", "an image") if is_buffer else ("an image", "a buffer")
        yield keys, f"{name!r} is {is_a}, but {needs} is needed here."
    else:
        foreign = (
            ("mip", "mips", "layer", "layers", "aspect", "origin", "extent", "layout")
            if is_buffer
            else ("size",)
        )
        for field in foreign:
            if ref.__dict__[field] is not None:
                yield (*keys, field), f"{name!r} has no `{field}`."
        if ref.offset and not is_buffer:
            yield (*keys, "offset"), f"{name!r} has no `offset`."
        if keys[0] == "setup" and path.resource(name).per_frame and path.frames_in_flight > 1:
            yield keys, f"setup runs once, so it cannot name {name!r}, which has a copy for each frame."


def _step(path: Path, step: Step) -> Iterator[Problem]:
    if isinstance(step, WITH_ENTRIES):
        for index, entry in enumerate(step.barriers):
            for text in _entry(path, entry):
                yield ("barriers", index), text
    elif isinstance(step, Submit):
        for field, uses in (("wait", step.wait), ("signal", step.signal)):
            for index, use in enumerate(uses):
                if use.value is None and _is_timeline(path, use.semaphore):
                    yield (field, index), f"{use.semaphore!r} is a timeline semaphore, so it needs a `value`."
    elif isinstance(step, HostWait):
        if (step.semaphore is None) != (step.value is None):
            yield (), "`semaphore` and `value` go together."
        if step.semaphore and step.fence:
            yield (), "wait for a semaphore or a fence, not both."


def _entry(path: Path, entry: Entry) -> Iterator[str]:
    if (entry.src_queue is None) != (entry.dst_queue is None):
        yield "`src_queue` and `dst_queue` go together."
    if entry.resource is None and entry.src_queue:
        yield "a global barrier cannot transfer ownership. Give it a `resource`."
    has_image = entry.resource is not None and entry.resource.name not in path.buffers
    if not has_image and {entry.old_layout, entry.new_layout} != {Layout.UNDEFINED}:
        yield "only a barrier on an image has layouts. Name the image in `resource`."
    if entry.resource and (entry.resource.origin or entry.resource.extent):
        yield "a barrier takes whole subresources, and no `origin` or `extent`."
    if entry.resource and entry.resource.layout:
        yield "a barrier takes `old_layout` and `new_layout`, not `layout`."


def _is_timeline(path: Path, name: str) -> bool:
    return name in path.semaphores and path.semaphores[name].type == "timeline"
