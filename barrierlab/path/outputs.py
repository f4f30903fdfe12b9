"""Keeps `readback` on what the frame produces while its steps are added, changed and deleted."""

from collections.abc import Iterable

from barrierlab.path.alignment import differing
from barrierlab.path.commands.generic import Command
from barrierlab.path.commands.ray_tracing import StructureCommand
from barrierlab.path.mentions import distinct_mentions, mentions
from barrierlab.path.model import SWAPCHAIN, Path
from barrierlab.path.parts import Ref
from barrierlab.path.steps import Step
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import aspects
from barrierlab.spec.scopes import WRITES

_WRITTEN = {
    *("dst", "storage_write", "storage", "atomic", "transform_feedback"),
    *("color", "attachments", "resolve", "depth", "depth_resolve", "stencil"),
}


def targets(step: Step) -> list[Ref]:
    """What a step names for writing. An acceleration structure is left out, as its bytes are opaque."""
    if isinstance(step, StructureCommand):
        return []
    if isinstance(step, Command):
        return [each for each in step.accesses if each.access & WRITES]
    return [m.ref for m in mentions(step) if m.ref and _WRITTEN & set(m.keys)]


def written_names(steps: Iterable[Step]) -> set[str]:
    steps = list(steps)
    declared = {ref.name for step in steps if type(step) is Command for ref in targets(step)}
    return declared | {m.name for m in distinct_mentions(steps) if m.ref and not _WRITTEN.isdisjoint(m.keys)}


def _hashable(path: Path, name: str) -> bool:
    """Depth and multisampled attachments are a pass's scratch space, and are often not stored."""
    image = path.image(name)
    return image is None or (image.samples == 1 and aspects(image.format) == Aspect.COLOR)


def follow_outputs(old: Path, new: Path) -> Path:
    """`new`, which is an edit of `old`, with its `readback` brought along.

    A resource leaves when the edit takes away the last step that names it for writing, and the edited
    step's new target takes its place. A target that no step wrote before joins as well. The swapchain
    is large, so it joins only in the place of another, or if nothing else is read back.
    """
    was, now = differing(old.all_steps, new.all_steps)
    fresh, gone = set(map(id, now)) - set(map(id, was)), set(map(id, was)) - set(map(id, now))
    before, in_setup = written_names(step for step in was if id(step) in gone), set(map(id, new.setup))
    edited = [ref for step in now if id(step) in fresh and id(step) not in in_setup for ref in targets(step)]
    gained = [ref for ref in edited if ref.name not in before and _hashable(new, ref.name)]
    lost = (before & {ref.name for ref in new.readback}) - {ref.name for ref in edited}
    if not gained and not lost:
        return new
    is_new = not lost and all(ref.name not in old.buffers and not old.image(ref.name) for ref in gained)
    others = written_names(() if is_new else (step for step in new.all_steps if id(step) not in fresh))
    lost -= others | written_names(new.setup)
    readback = [ref for ref in new.readback if ref.name not in lost]
    replaces = len(readback) < len(new.readback)
    for ref in gained:
        joins = not readback if ref.name == SWAPCHAIN else ref.name not in others
        if (replaces or joins) and all(ref.name != each.name for each in readback):
            part = {
                field: getattr(ref, field) for field in ("offset", "size", "mip", "mips", "layer", "layers")
            }
            readback.append(Ref(name=ref.name, **part))
    return new.but(readback=tuple(readback))
