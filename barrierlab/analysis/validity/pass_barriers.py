"""Rules for barriers inside a pass."""

from collections.abc import Iterator

from barrierlab.analysis.compile.passes import Pass, Phase
from barrierlab.analysis.compile.stream import Placed
from barrierlab.analysis.validity import masks
from barrierlab.analysis.validity.log import Problem
from barrierlab.analysis.validity.ownership import half_of
from barrierlab.analysis.validity.structure import command
from barrierlab.path import steps as ops
from barrierlab.path.commands.passes import SubpassDependency
from barrierlab.path.features import features
from barrierlab.path.memory import image_range, overlap
from barrierlab.path.model import Path
from barrierlab.path.parts import Entry, Ref
from barrierlab.spec.names import mask_text
from barrierlab.spec.scopes import GRAPHICS, access_scope, first_scope, second_scope, spelled_out
from barrierlab.spec.tables import Layout

LOCAL_READ = "dynamicRenderingLocalRead"


def forbidden_in_pass(path: Path, name: str, entry: Entry) -> Iterator[Problem]:
    """What neither a barrier nor an event wait may do inside a pass. `name` is the command's."""
    if entry.resource and entry.transitions:
        text = f"changes the layout of {entry.resource.name} inside a pass. Do that before the pass begins."
        yield Problem(f"{name}-oldLayout-01181", text, entry.resource.name)
    if entry.resource and half_of(path, entry, ops.MAIN_QUEUE):
        text = f"transfers ownership of {entry.resource.name} inside a pass. Do that outside it."
        yield Problem(f"{name}-srcQueueFamilyIndex-01182", text, entry.resource.name)


def problems(path: Path, placed: Placed, barrier: ops.Barrier) -> Iterator[Problem]:
    inside, phase, entries = placed.inside, placed.phase or Phase(), barrier.barriers
    if inside is None and not barrier.view_local:
        return
    name = command(path, placed)
    if inside is None:
        yield Problem(f"{name}-dependencyFlags-01186", "is `view_local`, but is outside a pass.")
        return
    if inside.dynamic and LOCAL_READ not in features(path):
        text = f"is a barrier inside dynamic rendering, where only the {LOCAL_READ} feature allows one."
        yield Problem(f"{name}-None-09553", f"{text} End the pass before it.")
        return
    yield from _in_rendering(name, entries) if inside.dynamic else _in_subpass(name, placed, inside, barrier)
    if len(phase.views) > 1 and not barrier.view_local:
        yield Problem(f"{name}-None-07893", "is in a pass with several views, so it needs `view_local`.")
    if any(masks.names_framebuffer_space(entry.src_stage) for entry in entries):
        if not inside.dynamic and any(masks.beyond_framebuffer_space(entry.dst_stage) for entry in entries):
            text = "waits for a framebuffer-space stage inside a pass, so it can hold back only such stages."
            yield Problem(f"{name}-None-07890", text)
        if not barrier.by_region:
            text = "waits for a framebuffer-space stage inside a pass, so it needs `by_region`."
            yield Problem(f"{name}-dependencyFlags-07891", text)
    for entry in entries:
        if stray := spelled_out(entry.src_stage | entry.dst_stage) & ~GRAPHICS:
            text = f"names {mask_text(stray)} inside a pass. Name graphics stages only."
            yield Problem(f"{name}-None-07892", text)
        yield from forbidden_in_pass(path, name, entry)
        if entry.resource:
            yield from _resource(path, name, inside, phase, entry.resource)


def _in_rendering(name: str, entries: tuple[Entry, ...]) -> Iterator[Problem]:
    if any(masks.beyond_framebuffer_space(entry.src_stage | entry.dst_stage) for entry in entries):
        text = "is a barrier inside dynamic rendering, so it can name only framebuffer-space stages."
        yield Problem(f"{name}-srcStageMask-09556", text)


def _covers(dependency: SubpassDependency, entry: Entry) -> bool:
    return not (
        first_scope(entry.src_stage) & ~first_scope(dependency.src_stage)
        or second_scope(entry.dst_stage) & ~second_scope(dependency.dst_stage)
        or any(
            access_scope(*masks.side_of(entry, side)) - access_scope(*masks.side_of(dependency, side))
            for side in masks.SIDES
        )
    )


def _in_subpass(name: str, placed: Placed, inside: Pass, barrier: ops.Barrier) -> Iterator[Problem]:
    own = (
        each
        for each in inside.dependencies
        if each.src == each.dst == placed.subpass
        and barrier.by_region >= each.by_region
        and barrier.view_local >= each.view_local
    )
    if not any(all(_covers(dependency, entry) for entry in barrier.barriers) for dependency in own):
        text = (
            f"is a barrier inside subpass {placed.subpass}. The pass needs a dependency from that subpass to "
            "itself with at least the barrier's stages and accesses, by region or view-local only if the "
            "barrier is."
        )
        yield Problem(f"{name}-None-07889", text)


def _resource(path: Path, name: str, inside: Pass, phase: Phase, ref: Ref) -> Iterator[Problem]:
    if ref.name in path.buffers:
        if not inside.dynamic:
            text = f"has a buffer barrier for {ref.name} inside a pass. Make it a global memory barrier."
            yield Problem(f"{name}-bufferMemoryBarrierCount-01178", text, ref.name)
        return
    named = [bound for bound in phase.bound if overlap(inside.slots[bound.slot].part, image_range(path, ref))]
    if inside.dynamic:
        for bound in named:
            if bound.layout not in (Layout.GENERAL, Layout.RENDERING_LOCAL_READ):
                text = (
                    f"names {ref.name}, which is attached in {bound.layout}. Make it a global memory "
                    "barrier, or attach it in RENDERING_LOCAL_READ."
                )
                yield Problem(f"{name}-image-09555", text, ref.name)
        return
    drawn = {bound.slot for bound in phase.bound[len(phase.input) :]}
    if not any(bound.slot in drawn and bound in phase.input for bound in named):
        text = f"names {ref.name}, which this subpass does not both draw to and read as an input attachment."
        yield Problem(f"{name}-image-04073", f"{text} Make it a global memory barrier.", ref.name)
