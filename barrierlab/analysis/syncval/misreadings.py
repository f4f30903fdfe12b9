"""False alarms that come from the layer reading a command or an object otherwise than it is stated."""

from collections.abc import Callable
from functools import partial

from barrierlab.analysis.findings import Kind
from barrierlab.analysis.syncval import quirks
from barrierlab.analysis.syncval.false_alarms import Fits
from barrierlab.analysis.syncval.pairing import WRONG_LAYOUT, Edit, LayerMessage, LayerRun, number
from barrierlab.analysis.syncval.reason import Reason
from barrierlab.path import steps as ops
from barrierlab.path.commands.passes import ClearAttachments
from barrierlab.path.commands.ray_tracing import CopyAccelerationStructure
from barrierlab.path.memory import extent_of, overlap
from barrierlab.spec.enums import Aspect
from barrierlab.spec.tables import Stage

MISREADINGS: dict[Reason, Fits] = {}


def _alarm(name: str, text: str, fixed_in: str | None = None, of_run: bool = False) -> Callable[[Fits], Fits]:
    return lambda fits: MISREADINGS.setdefault(Reason(name, text, fixed_in, of_run), fits)


def _misread(name: str, edit: Edit, text: str, fixed_in: str | None = None) -> None:
    _alarm(name, text, fixed_in)(partial(LayerRun.appears, edit=edit))


_misread("atomic-as-read", quirks.with_atomics_as_reads, "Syncval treats an atomic operation as a read.")
_misread(
    "write-mask",
    quirks.without_write_masks,
    "Syncval assumes that a draw writes even where its write mask is 0.",
)
_misread(
    "stencil-test", quirks.with_stencil_writes, "Syncval can mistake a stencil test for a write.", "1.4.350"
)
_misread("view-mask", quirks.with_all_views, "Syncval assumes that a view mask holds every layer.", "1.4.350")
_misread(
    "pre-rasterization",
    quirks.without_mesh_in_pre_rasterization,
    "Syncval leaves task and mesh shaders out of PRE_RASTERIZATION_SHADERS.",
    "1.4.357",
)
_misread(
    "all-slices", quirks.with_all_slices, "Syncval assumes that a shader accesses every slice of a 3D image."
)
_misread(
    "bare-depth-resolve",
    quirks.with_bare_depth_resolves,
    "Syncval does not see the load op or the layout transitions of a depth or stencil resolve's target, so "
    "it compares the resolve with the accesses beyond them.",
)
_misread(
    "query-stride",
    quirks.without_gaps,
    "Syncval assumes that a copy of query results writes the gaps between them.",
)


@_alarm(
    "narrow-render-area",
    "From the second row of a render area on, syncval can overlook the pass's layout transition of the "
    "attachment, and compare with the access before it.",
)
def _narrow_render_area(run: LayerRun, said: LayerMessage) -> bool:
    inside = run.placed[said.step].inside if said.step in run.placed else None
    if (
        not (said.hazard and said.step and said.prior_step and inside)
        or inside.dynamic
        or run.at_submit(said)
    ):
        return False
    own = (side for side in run.sides_before(said.step) if run.placed[side.step].inside is inside)
    sides = [*own, *(side for side in run.analysis.sides(said.step) if side.is_transition)]
    for slot in (slot for slot in inside.slots if run.may_mean(said, slot.part.name)):
        (width, rows), size = inside.area, extent_of(run.path, slot.part)
        in_pieces = (width < size[0] and rows > 1) or (inside.area != size and slot.part.layers > 1)
        last = next((side for side in reversed(sides) if overlap(side.part, slot.part)), None)
        if in_pieces and last and last.is_transition and not run.precedes(last.step, said.prior_step):
            return "performs image layout transition" not in said.text
    return False


@_alarm("clear-aspects", "Syncval checks a clear of depth or stencil against both aspects.", "1.4.350")
def _clear_aspects(run: LayerRun, said: LayerMessage) -> bool:
    clear = run.step(said.step)
    if not (said.hazard and said.prior_step and isinstance(clear, ClearAttachments)):
        return False
    if clear.depth == clear.stencil or "depth-stencil attachment" not in said.text:
        return False
    other = Aspect.STENCIL if clear.depth else Aspect.DEPTH
    parts = (side.part for side in run.analysis.sides(said.prior_step) if run.may_mean(said, side.part.name))
    return any(getattr(part, "aspects", Aspect.NONE) & other for part in parts)


@_alarm(
    "whole-primitives",
    "The run's build read only whole primitives. So no read lay between two writes of the bytes left over.",
    of_run=True,
)
def _whole_primitives(run: LayerRun, said: LayerMessage) -> bool:
    return said.hazard == Kind.WAW and run.appears(said, quirks.with_whole_primitives)


@_alarm("view-layouts", "The layer lets a multiview pass transition the layers that no view reaches, too.")
def _view_layouts(run: LayerRun, said: LayerMessage) -> bool:
    if number(said.id) not in WRONG_LAYOUT:
        return False
    faults = run.edited(quirks.with_all_views).report.faults_as_stated
    return any(number(f.vuid) in WRONG_LAYOUT and said in run.telling(f) for f in faults)


@_alarm(
    "independent-resolve",
    "This device cannot resolve depth and stencil apart, which others can. Analysis has a note on it.",
    of_run=True,
)
def _independent_resolve(run: LayerRun, said: LayerMessage) -> bool:
    noted = any(note.rule == "independent-resolve" for note in run.report.of_kind(Kind.NOTE))
    return noted and number(said.id) in ("03185", "03186", "06104", "06105")


@_alarm(
    "input-attachment-index",
    "The layer rejects a depth or stencil input attachment of dynamic rendering, although its pipeline gives "
    "the indices that the rule asks for.",
)
def _input_attachment_index(run: LayerRun, said: LayerMessage) -> bool:
    return number(said.id) == "09652"


@_alarm(
    "late-host-signal",
    "Syncval checks a submit that waits for a later host signal only at that signal, and then forgets that "
    "the host has waited for earlier frames.",
)
def _late_host_signal(run: LayerRun, said: LayerMessage) -> bool:
    if not said.hazard or (said.prior_step and run.precedes(said.prior_step, said.step)):
        return False
    return any(quirks.late_signals(run))


@_alarm(
    "external-layout",
    "The layer assumes that an image from an external queue is in the layout that it last saw.",
)
def _external_layout(run: LayerRun, said: LayerMessage) -> bool:
    entries = (entry for step in run.path.all_steps for entry in getattr(step, "barriers", ()))
    acquired = (e.resource.name for e in entries if e.resource and e.src_queue in ("external", "foreign"))
    return number(said.id) in WRONG_LAYOUT and said.resource in acquired


@_alarm("host-set-event", "The layer mistakes an event that the host set for one that vkCmdSetEvent2 set.")
def _host_set_event(run: LayerRun, said: LayerMessage) -> bool:
    sets = (step for step in run.path.all_steps if isinstance(step, ops.HostSetEvent))
    return number(said.id) == "10788" and any(f"[{step.event}" in said.text for step in sets)


@_alarm(
    "build-stage",
    "Syncval lets ACCELERATION_STRUCTURE_BUILD cover a structure copy's accesses, but not its execution.",
)
def _build_stage(run: LayerRun, said: LayerMessage) -> bool:
    copies = any(isinstance(run.step(id), CopyAccelerationStructure) for id in (said.prior_step, said.step))
    entries = (entry for step in run.path.all_steps for entry in getattr(step, "barriers", ()))
    chains = any((e.src_stage | e.dst_stage) & Stage.ACCELERATION_STRUCTURE_COPY_KHR for e in entries)
    return (copies or chains) and run.appears(said, quirks.without_builds)
