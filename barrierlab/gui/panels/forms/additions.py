"""The value that a form's Add puts in a step: one that suits the step and what is declared. No Qt."""

from collections.abc import Iterable
from typing import Any

from barrierlab.gui.panels.forms.shapes import shape_of
from barrierlab.path import steps as ops
from barrierlab.path.commands.generic import DeclaredAccess
from barrierlab.path.commands.passes import Attachment, Subpass, Target
from barrierlab.path.commands.ray_tracing import BuildAccelerationStructure
from barrierlab.path.commands.synchronization import HostSetEvent
from barrierlab.path.mentions import Keys, mentions, value_at
from barrierlab.path.model import Image, Path
from barrierlab.path.parts import Ref, SemaphoreUse
from barrierlab.path.records import Model
from barrierlab.path.starters import Place, is_color, unused
from barrierlab.spec.enums import Aspect
from barrierlab.spec.features import known_names
from barrierlab.spec.tables import Access, Format, Layout, Stage

_FIRST_LAYOUT = {"sampled": Layout.SHADER_READ_ONLY_OPTIMAL, "resolve": Layout.COLOR_ATTACHMENT_OPTIMAL}
_OF_COLOR_TARGETS = ("color", "blend", "unwritten")
_OF_DEPTH = ("depth", "depth_resolve", "stencil_layouts")
_WRITTEN = ("storage_write", "transform_feedback", "counters")
_OWN_IMAGES = {
    "shading_rate": (Format.R8_UINT, Layout.FRAGMENT_SHADING_RATE_ATTACHMENT_OPTIMAL_KHR),
    "density_map": (Format.R8G8_UNORM, Layout.FRAGMENT_DENSITY_MAP_OPTIMAL_EXT),
}
_USUAL_FEATURES = (
    "maintenance8",
    "maintenance9",
    "unifiedImageLayouts",
)  # they change rules, and no step implies them


def _single_sampled(image: Image) -> bool:
    return is_color(image) and image.samples == 1


def _attached(at: Place, attached: Iterable[Ref], color: bool, avoid: set[str]) -> Ref | None:
    images = [(ref.name, at.path.image(ref.name)) for ref in attached]
    fitting = [name for name, image in images if image and is_color(image) == color]
    return next((Ref(name=name) for name in sorted(fitting, key=lambda name: name in avoid)), None)


def _reference(at: Place, step: ops.Step, holder: Any, field: str, kind: str | None) -> Ref:
    named = {mention.name for mention in mentions(step)}
    if isinstance(step, ops.BeginRenderPass) or field in ("input", *_OF_COLOR_TARGETS):
        attached = step.attachments if isinstance(step, ops.BeginRenderPass) else at.attachments()
        own = getattr(holder, field) if field in _OF_COLOR_TARGETS else holder
        if ref := _attached(
            at, attached, field not in _OF_DEPTH, {m.name for m in mentions(own, (), "image")}
        ):
            return ref
    if isinstance(step, ops.Present):
        return at.swapchain_image(named)
    if field == "acceleration_structure" or (isinstance(step, BuildAccelerationStructure) and field == "src"):
        return step.dst if isinstance(step, BuildAccelerationStructure) else at.structure()
    if field in _OWN_IMAGES:
        format, layout = _OWN_IMAGES[field]
        return Ref(name=at.declare("images", field, format=format, extent=(16, 16), layout=layout))
    if field == "resolve":
        like = at.path.image(holder.name) if isinstance(holder, Ref) else None
        same = {"format": like.format, "extent": like.extent} if like else {}
        return at.target("images", _single_sampled, named, layout=_FIRST_LAYOUT[field], **same)
    named |= {ref.name for ref in at.attachments()}
    if kind == "image" or field == "sampled":
        return at.source("images", avoid=named, layout=_FIRST_LAYOUT["sampled"])
    return (at.target if field in _WRITTEN else at.source)("buffers", avoid=named)


def _semaphore(at: Place, step: ops.Step, field: str) -> str:
    """A wait takes the latest signal that nothing waits for yet."""
    named = {mention.name for mention in mentions(step)}
    pending = reversed(at.pending_signals()) if field == "wait" else ()
    timelines = (name for name, kind in at.path.semaphores.items() if kind.type == "timeline")
    usable = [*pending, *(timelines if isinstance(step, ops.Submit) else ())]
    return next((name for name in usable if name not in named), None) or at.free_semaphore("semaphore")


def _in_step(at: Place, step: ops.Step, holder: Any, field: str) -> Any:
    kind: type[Model] = type(holder)
    whole = shape_of(kind, field)
    shape = (whole.listed or whole).item or whole
    named = {mention.name for mention in mentions(step)}
    if shape.type is Target and field in ("depth", "stencil"):
        return Target(name=at.depth_target(Aspect[field.upper()]))
    if shape.type in (Target, Attachment):
        return shape.type(name=at.color_target(named))
    if shape.type is Ref:
        ref = _reference(at, step, holder, field, shape.names)
        return ref.but(layout=Layout.STENCIL_ATTACHMENT_OPTIMAL) if field == "stencil_layouts" else ref
    if shape.names == "image":
        return _reference(at, step, holder, field, shape.names).name
    if shape.names == "event":
        events = (each.event for each in reversed(at.before) if isinstance(each, ops.SetEvent | HostSetEvent))
        return next((name for name in events if name not in named), unused("event", named))
    if shape.type is DeclaredAccess:
        read = at.source("buffers", avoid=named).name
        return DeclaredAccess(name=read, stage=Stage.COPY, access=Access.TRANSFER_READ)
    if shape.type is SemaphoreUse:
        name = _semaphore(at, step, field)
        value = 1 if at.path.semaphores[name].type == "timeline" else None
        return SemaphoreUse(semaphore=name, stage=Stage.ALL_COMMANDS, value=value)
    if shape.type is Subpass:
        color = _attached(at, holder.attachments, True, {m.name for m in mentions(holder.subpasses)})
        return Subpass(color=(color,) if color else ())
    return shape.type() if shape.type else _semaphore(at, step, field)


def addition(path: Path, keys: Keys) -> tuple[Path, Any]:
    """For the list or the missing value at `keys`. The path comes back with what the value needs."""
    if keys == ("readback",):
        at = Place(path, "steps", len(path.steps))
        read = {ref.name for ref in path.readback}
        ref = at.source(
            "buffers" if set(path.buffers) - read or not set(path.images) - read else "images", avoid=read
        )
        return at.path, ref
    if keys == ("features",):
        return path, next(
            name for name in (*_USUAL_FEATURES, *sorted(known_names())) if name not in path.features
        )
    if keys[0] == "buffers":
        at = Place(path, "steps", len(path.steps))
        ref = at.structure({str(keys[1]), *(ref.name for ref in value_at(path, keys))})
        return at.path, ref
    at = Place(path, "setup" if keys[0] == "setup" else "steps", int(keys[1]))
    value = _in_step(at, value_at(path, keys[:2]), value_at(path, keys[:-1]), str(keys[-1]))
    return at.path, value
