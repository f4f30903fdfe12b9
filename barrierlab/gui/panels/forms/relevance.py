"""Which fields of a record mean something where it stands, and which are seldom needed. No Qt."""

from barrierlab.gui.panels.forms.shapes import default_of
from barrierlab.path import steps as ops
from barrierlab.path.commands.generic import Command
from barrierlab.path.commands.passes import Attachment, Subpass, SubpassDependency, Target
from barrierlab.path.commands.shaders import Uses
from barrierlab.path.commands.transfers import HostCopy, HostTransition
from barrierlab.path.mentions import Keys
from barrierlab.path.model import Buffer, Image, Path, Queue, Semaphore
from barrierlab.path.parts import Entry, Masks, Ref, SemaphoreUse
from barrierlab.path.records import Model
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import aspects

LAST = ("label", "disabled", "assumed", "api", "by_region", "maintained")

_OF_PATH = ("title", "frames_in_flight", "repeat", "api", "readback", "features", "hash_basis")
_IN_THE_GRIDS = (*Masks.model_fields, "stage", "access", "old_layout", "new_layout")
_OF_BUFFERS = {"offset", "size"}
_OF_IMAGES = {"mip", "mips", "layer", "layers", "aspect", "origin", "extent", "layout"}
_OF_STENCIL = {"stencil_load", "stencil_store", "stencil_initial_layout", "stencil_final_layout"}
_UNFOLDED = {"load", "store", "stencil_load", "stencil_store", "resolve", "initial_layout", "final_layout"}
_VIEWED = [(name,) for name in ("sampled", "storage_read", "storage_write", "storage", "atomic", "input")]

# Each field says more about another, and is left out until that has a value.
_DETAILS = {
    **dict.fromkeys(("draws", "stride", "count_buffer"), "indirect"),
    **dict.fromkeys(("resume_from", "counters"), "transform_feedback"),
    **dict.fromkeys(("memory_offset", "memory_size", "alias"), "memory"),
    **dict.fromkeys(("indices", "transforms"), "vertices"),
    **dict.fromkeys(("miss", "closest_hit"), "shader"),
    **dict.fromkeys(("src_queue", "dst_queue"), "resource"),
    "strides": "vertex_buffer",
    "index_bytes": "index_buffer",
    "view_offset": "view_local",
    "depth_resolve": "depth",
}

_SELDOM: dict[type[Model], tuple[str, ...]] = {
    ops.Step: LAST,
    ops.Acquire: ("image", "fence"),
    ops.Present: ("image",),
    Entry: ("src_queue", "dst_queue"),
    Uses: ("atomic", "acceleration_structure"),
    Subpass: ("depth_resolve", "stencil_layouts", "shading_rate", "preserve", "view_mask"),
    SubpassDependency: ("view_local", "feedback_loop"),
    Buffer: ("usage", "bottom_levels"),
    Image: ("usage", "memory_size", "alias", "swapchain"),
    Queue: ("family_index",),
    Path: ("hash_basis",),
}


def details_of(field: str) -> list[str]:
    return [name for name, other in _DETAILS.items() if other == field]


def is_set(record: Model, name: str) -> bool:
    return bool(getattr(record, name) != default_of(type(record), name))


def seldom(record: Model) -> list[str]:
    """These show on request, or once they have a value."""
    shared = (name for kind, names in _SELDOM.items() if isinstance(record, kind) for name in names)
    return [*shared, *getattr(record, "seldom", ())]


def is_folded(record: Model, name: str) -> bool:
    """Whether it shows only once the reference is unfolded, or it has a value."""
    return isinstance(record, Ref) and name not in _UNFOLDED


def _foreign_to_reference(path: Path, root: Model, ref: Ref, keys: Keys) -> set[str]:
    image = path.image(ref.name)
    foreign = set(_OF_BUFFERS if image else _OF_IMAGES)
    if isinstance(root, ops.Acquire | ops.Present):
        return set(Ref.model_fields)
    if not isinstance(root, ops.Transfer | HostCopy | Command):
        foreign |= {"origin", "extent"}
    if not isinstance(ref, Target | Attachment) and keys[-2:-1] not in _VIEWED:
        foreign.add("format")
    if isinstance(ref, Attachment) or keys[-1] == "resource" or isinstance(root, Path | HostTransition):
        foreign.add("layout")
    return foreign if image and aspects(image.format) & Aspect.STENCIL else foreign | _OF_STENCIL


def fields_of(path: Path, root: Model, record: Model, keys: Keys) -> list[str]:
    """`keys` lead from `root`, which the form shows, to the record. What has a value is never left out."""
    if isinstance(record, Path):
        return list(_OF_PATH)
    fields = type(record).model_fields
    idle = {name for name, other in _DETAILS.items() if other in fields and not getattr(record, other)}
    skipped = {
        "id",
        "op",
        "site",
        "created_at",
        "pipeline",
        *(() if isinstance(record, HostTransition) else _IN_THE_GRIDS),
    }
    if isinstance(record, Ref):
        idle |= _foreign_to_reference(path, root, record, keys)
        skipped.add("name")
    if isinstance(record, SemaphoreUse | ops.HostWait):
        idle.add("value")
    if isinstance(record, Semaphore) and record.type == "timeline":
        skipped.add("per")
    names = [name for name in fields if name not in skipped and (name not in idle or is_set(record, name))]
    return sorted(names, key=lambda name: name in LAST)
