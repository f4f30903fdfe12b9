"""Why the layer is silent on a fault. The first reason that fits is given."""

from collections.abc import Callable
from functools import reduce
from itertools import permutations
from operator import or_

from barrierlab.analysis.explain import verdicts, within_call
from barrierlab.analysis.findings import Finding, Kind, StepAccess
from barrierlab.analysis.syncval import quirks
from barrierlab.analysis.syncval.pairing import WRONG_LAYOUT, Edit, LayerRun, number
from barrierlab.analysis.syncval.reason import Reason
from barrierlab.analysis.syncval.unseen import UNSEEN, Hides
from barrierlab.analysis.syncval.widenings import WIDENINGS
from barrierlab.analysis.validity import masks
from barrierlab.analysis.validity.masks import STAGE_NOT_ON_QUEUE
from barrierlab.analysis.validity.queues import SIGNALLED_TWICE, UNCHAINED
from barrierlab.path import steps as ops
from barrierlab.path.commands.base import ATTACHMENT_ROLES, Role
from barrierlab.path.commands.passes import ClearAttachments
from barrierlab.path.legacy import is_legacy
from barrierlab.path.memory import overlap
from barrierlab.path.model import SWAPCHAIN
from barrierlab.spec.overrides import TILE_IMAGE_READS
from barrierlab.spec.scopes import first_scope, second_scope
from barrierlab.spec.tables import Access, Stage

Fits = Callable[[LayerRun, Finding], bool]
MISSES: dict[Reason, Fits] = {}


def _miss(name: str, text: str, fixed_in: str | None = None, of_run: bool = False) -> Callable[[Fits], Fits]:
    return lambda fits: MISSES.setdefault(Reason(name, text, fixed_in, of_run), fits)


def _sides(finding: Finding) -> tuple[StepAccess, ...]:
    return (finding.earlier, finding.later) if finding.earlier and finding.later else ()


def _crosses_submits(run: LayerRun, finding: Finding) -> bool:
    return finding.frames_apart > 0 or run.submit_of(finding.first) is not run.submit_of(finding.second)


@_miss("undefined-contents", "The layer does not track whether contents are defined.")
def _undefined(run: LayerRun, finding: Finding) -> bool:
    return finding.kind == Kind.UNDEFINED


@_miss("host-access", "Syncval does not see the host's reads and writes of mapped memory or of images.")
def _host(run: LayerRun, finding: Finding) -> bool:
    return any(side.stage == Stage.HOST for side in _sides(finding))


@_miss("within-call", "Syncval does not compare the accesses of one command with each other.")
def _within_call(run: LayerRun, finding: Finding) -> bool:
    return finding.rule == within_call.RULE


@_miss("other-aspect", "Syncval assumes that a load or store op touches only its own aspect.")
def _other_aspect(run: LayerRun, finding: Finding) -> bool:
    return finding.rule == verdicts.OTHER_ASPECT


@_miss("outside-render-area", "Syncval assumes that a load or store op touches only the render area.")
def _outside_render_area(run: LayerRun, finding: Finding) -> bool:
    return finding.rule == verdicts.OUTSIDE_RENDER_AREA


@_miss("stand-in", "The run had no swapchain, so the layer saw no acquire or present.", of_run=True)
def _stand_in(run: LayerRun, finding: Finding) -> bool:
    steps = (run.placed[id].step for id in (finding.first, finding.second) if id in run.placed)
    return run.stand_in and any(isinstance(step, ops.Acquire | ops.Present) for step in steps)


@_miss("ownership", "Syncval does not count a release or an acquire of ownership as an access.")
def _ownership(run: LayerRun, finding: Finding) -> bool:
    return quirks.is_of_ownership(finding)


_QUEUE_STAGE_RULES = frozenset(
    "00066 03827 03828 03869 03870 06457 06458 06460 06461 06462 09673 09674 09675 09676".split()  # noqa: SIM905
)


@_miss("shared-queues", "The device has too few queues, so the layer saw these steps on one.", of_run=True)
def _folded(run: LayerRun, finding: Finding) -> bool:
    if not run.folded:  # even one queue may run on a family that has more stages than the declared one
        return finding.rule == STAGE_NOT_ON_QUEUE or number(finding.vuid) in _QUEUE_STAGE_RULES
    if sides := _sides(finding):
        queues = {side.queue for side in sides} - {None}
        return len(queues) > 1 or (_gone(run, finding, quirks.on_one_queue) and not _inherited(run, finding))
    used = {run.placed[id].queue for id in (finding.first, finding.second) if id in run.placed}
    return bool(used - {ops.MAIN_QUEUE}) or number(finding.vuid) in ("03879", "02207", "10387", "10388")


# By their numbers. The layer checks no layout of a resolve's images, and nothing of a feedback loop.
_UNCHECKED_RULES = frozenset(
    "00260 00262 03839 03855 07885 07893 09589 09591 09593 12338 12339 12340".split()  # noqa: SIM905
)


# The accesses that the layer takes beside a stage, although they do not occur there.
_LENIENT = {
    Stage.FRAGMENT_SHADER: TILE_IMAGE_READS,
    Stage.ALL_GRAPHICS: Access.TRANSFER_READ | Access.TRANSFER_WRITE,
}


def _is_lenient(run: LayerRun, finding: Finding) -> bool:
    step = run.step(finding.second)
    if step is None or not masks.is_stray_access(finding.rule):
        return False
    held = (*getattr(step, "barriers", ()), *getattr(step, "dependencies", ()))
    return any(
        stages & stage and access & lenient
        for stages, accesses in (masks.side_of(each, side) for each in held for side in masks.SIDES)
        for access in masks.stray_accesses(stages, accesses, is_legacy(run.path, step))
        for stage, lenient in _LENIENT.items()
    )


@_miss("unchecked-rule", "The layer does not check this rule.")
def _unchecked_rule(run: LayerRun, finding: Finding) -> bool:
    of_wait = isinstance(run.step(finding.second), ops.WaitEvent) and number(finding.vuid) == "01181"
    unnumbered = finding.kind == Kind.INVALID and finding.vuid is None
    of_wait |= number(finding.vuid) == "01158" and isinstance(
        run.step(finding.first), ops.HostSetEvent | None
    )
    of_signals = finding.rule in (UNCHAINED, SIGNALLED_TWICE)
    return (
        of_wait
        or unnumbered
        or of_signals
        or _is_lenient(run, finding)
        or number(finding.vuid) in _UNCHECKED_RULES
    )


@_miss(
    "image-order",
    "The layer sees this only once the swapchain hands out its images in an unlucky order.",
    of_run=True,
)
def _image_order(run: LayerRun, finding: Finding) -> bool:
    of_present = finding.kind == Kind.INVALID and isinstance(run.step(finding.first), ops.Present)
    if not of_present or finding.frames_apart > 0:
        return of_present
    acquires = any(isinstance(p.step, ops.Acquire) for p in run.between(finding.first, finding.second))
    return acquires and number(finding.vuid) in ("00067", "03868")


@_miss("short-run", "The run had too few frames to show a hazard between frames.", of_run=True)
def _short(run: LayerRun, finding: Finding) -> bool:
    return run.too_short and finding.frames_apart > 0


@_miss(
    "shader-waw",
    "Syncval ignores a write-after-write between shaders of one stage in one command buffer.",
    "1.4.350",
)
def _shader_waw(run: LayerRun, finding: Finding) -> bool:
    sides = _sides(finding)
    return (
        finding.kind == Kind.WAW
        and all(quirks.is_written_descriptor(run, side) for side in sides)
        and sides[0].stage == sides[1].stage
        and not _crosses_submits(run, finding)
    )


@_miss("read-half", "Syncval treats a descriptor that is read and written as only a write.")
def _read_half(run: LayerRun, finding: Finding) -> bool:
    return any(not s.writes and quirks.is_written_descriptor(run, s) for s in _sides(finding))


def _has_side(hides: Hides) -> Fits:
    return lambda run, finding: any(hides(run, side) for side in _sides(finding))


MISSES |= {reason: _has_side(hides) for reason, hides in UNSEEN.items()}


@_miss("aliased-images", "Syncval tracks each image separately, whatever memory it shares.")
def _aliased(run: LayerRun, finding: Finding) -> bool:
    names = {side.part.name for side in _sides(finding)}
    return len(names) > 1 and not names <= run.path.buffers.keys()


@_miss(
    "input-read-behind-write",
    "Syncval forgets a draw's input attachment read once the same draw writes that attachment.",
)
def _input_read(run: LayerRun, finding: Finding) -> bool:
    read = finding.earlier
    if not read or read.role != Role.INPUT:
        return False
    sides = run.edited(quirks.without_write_masks).analysis.sides(read.step)
    return any(side.writes and overlap(side.part, read.part) for side in sides)


@_miss("one-per-access", "Syncval names one hazard for an access, and has named another for this one.")
def _same_access(run: LayerRun, finding: Finding) -> bool:
    return finding.kind.is_hazard and bool(run.hazards_at(finding.second, finding.resource))


def _between(run: LayerRun, finding: Finding) -> list[int]:
    return [placed.id for placed in run.between(finding.first, finding.second, finding.frames_apart)]


@_miss("hidden", "Syncval compares with the latest access only, and that one is part of another hazard.")
def _hidden(run: LayerRun, finding: Finding) -> bool:
    if not finding.kind.is_hazard:
        return False
    name, between = (
        finding.resource,
        run.positions_between(finding.first, finding.second, finding.frames_apart),
    )
    nearer = (
        o for o in run.hazards_after[finding.first] if o.resource in run.aliases(name) and o is not finding
    )
    if any(run.lies_in(o.second, between) and o.frames_apart <= finding.frames_apart for o in nearer):
        return True
    in_pass = run.placed[finding.first].inside is not None
    return any(
        run.lies_in(id, between) or (in_pass and id == finding.first) for id in run.steps_with_hazard(name)
    )


@_miss(
    "event-transition",
    "Syncval follows an event's layout transitions only on what was accessed before the set, and names one "
    "hazard for each wait.",
)
def _event_transition(run: LayerRun, finding: Finding) -> bool:
    earlier, later = _sides(finding) or (None, None)
    if earlier and earlier.is_transition and isinstance(run.step(earlier.step), ops.WaitEvent):
        return quirks.is_lost_transition(run, earlier)
    if later and isinstance(run.step(later.step), ops.WaitEvent):
        named = any(run.hazards_at(later.step, name) for name in (*run.path.images, SWAPCHAIN))
        return named or quirks.is_unseen_transition(run, finding)
    return False


@_miss(
    "unused-attachment",
    "Syncval does not see the layout transition of an attachment that no subpass uses.",
    "1.4.357",
)
def _unused_attachment(run: LayerRun, finding: Finding) -> bool:
    return any(quirks.is_of_unused_attachment(run, side) for side in _sides(finding))


@_miss(
    "one-per-stretch",
    "Against earlier submits, syncval names one hazard for each synchronization command, and one for all "
    "commands up to the next. It has named another here.",
)
def _one_per_stretch(run: LayerRun, finding: Finding) -> bool:
    if not finding.kind.is_hazard or not _crosses_submits(run, finding):
        return False
    return bool(run.stretches.get(finding.second, set()) & run.stretches_with_hazard)


@_miss("chain-after-set", "Syncval lets a barrier that comes after an event's set chain into that set.")
def _chain_after_set(run: LayerRun, finding: Finding) -> bool:
    sources: dict[str, Stage] = {}
    chained: set[str] = set()
    for placed in run.between(finding.first, finding.second, finding.frames_apart) if finding.later else ():
        step = placed.step
        if isinstance(step, ops.SetEvent):
            sources[step.event] = reduce(or_, (first_scope(e.src_stage) for e in step.barriers), Stage.NONE)
        elif isinstance(step, ops.Barrier):
            held = reduce(or_, (second_scope(e.dst_stage) for e in step.barriers), Stage.NONE)
            chained |= {event for event, stages in sources.items() if stages & held}
        elif isinstance(step, ops.WaitEvent) and step.event in chained:
            return True
    return False


@_miss("across-passes", "Syncval lets rasterization order protect an attachment from one pass to the next.")
def _across_passes(run: LayerRun, finding: Finding) -> bool:
    sides = _sides(finding)
    if not sides or any(side.role not in ATTACHMENT_ROLES for side in sides):
        return False
    first, second = (run.placed[side.step] for side in sides)
    checked = (sides[0].role, sides[1].role) == (Role.STORE, Role.LOAD) and not second.subpass
    return not checked and (first.inside is not second.inside or finding.frames_apart > 0)


def _across_subpasses(run: LayerRun, finding: Finding, role: Role) -> bool:
    """Of an attachment. Between subpasses that no dependency joins, the layer does see a race."""
    sides = _sides(finding)
    if not sides or sides[0].role not in ATTACHMENT_ROLES or sides[1].role != role or finding.frames_apart:
        return False
    inside = run.placed[sides[0].step].inside
    if inside is None or inside is not run.placed[sides[1].step].inside:
        return False
    return any("external" not in (d.src, d.dst) and d.src != d.dst for d in inside.dependencies)


@_miss(
    "resolve-across-subpasses",
    "Syncval lets rasterization order protect a resolve from the draws of an earlier subpass.",
    "1.4.350",
)
def _resolve_across_subpasses(run: LayerRun, finding: Finding) -> bool:
    return finding.kind == Kind.RAW and _across_subpasses(run, finding, Role.RESOLVE)


@_miss(
    "across-subpasses",
    "Syncval lets rasterization order protect an attachment's writes from one subpass to the next.",
)
def _writes_across_subpasses(run: LayerRun, finding: Finding) -> bool:
    return finding.kind == Kind.WAW and any(_across_subpasses(run, finding, r) for r in ATTACHMENT_ROLES)


@_miss(
    "store-as-resolve",
    "After a submit, syncval can merge a store op with the resolve into the image next to it in memory. "
    "Then it lets rasterization order protect the next load op.",
)
def _store_as_resolve(run: LayerRun, finding: Finding) -> bool:
    sides = _sides(finding)
    if tuple(side.role for side in sides) != (Role.STORE, Role.LOAD) or not _crosses_submits(run, finding):
        return False
    beside = (side for side in run.analysis.sides(sides[0].step) if side.access == sides[0].access)
    return any(side.role == Role.RESOLVE for side in beside)


def _sides_between(run: LayerRun, finding: Finding) -> list[StepAccess]:
    """The accesses of the same part from the earlier step on, but before the later one."""
    if not finding.earlier:
        return []
    sides = (
        side for id in (finding.earlier.step, *_between(run, finding)) for side in run.analysis.sides(id)
    )
    return [
        side for side in sides if side != finding.earlier and run.overlap(side.part, finding.earlier.part)
    ]


@_miss(
    "transition-order",
    "Syncval assumes that a layout transition waits for all that an earlier one did. But a transition may "
    "do nothing, and then it orders nothing.",
)
def _transition_order(run: LayerRun, finding: Finding) -> bool:
    later = finding.later
    return bool(later and later.is_transition) and any(s.is_transition for s in _sides_between(run, finding))


@_miss(
    "inherited-visibility",
    "Syncval assumes that a write is visible to a read that only follows another read of it. Visibility "
    "holds for one stage and access.",
)
def _inherited(run: LayerRun, finding: Finding) -> bool:
    between = _sides_between(run, finding) if finding.kind == Kind.RAW else ()
    reads = {side for side in between if not side.writes and side.step != finding.first}
    accesses = (
        [t for t in run.analysis.accesses if t.side in reads or t.side == finding.later] if reads else []
    )
    pairs = ((a, b) for a in accesses for b in accesses if a.side in reads and b.side == finding.later)
    return any(
        0 <= b.frame - max(a.frame, 0) <= finding.frames_apart and run.analysis.ordered(a, b)
        for a, b in pairs
    )


@_miss(
    "forgotten-read",
    "Syncval forgets a read at the end of a submit that only reads what an earlier one wrote.",
)
def _forgotten_read(run: LayerRun, finding: Finding) -> bool:
    read = finding.earlier
    crosses = _crosses_submits(run, finding)
    return bool(finding.kind == Kind.WAR and read and crosses and quirks.is_forgotten(run, read))


@_miss(
    "split-range",
    "In a render pass object, syncval notes an access only up to where the range of an earlier one ends.",
)
def _split_range(run: LayerRun, finding: Finding) -> bool:
    return bool(finding.earlier and quirks.is_split(run, finding.earlier))


def _gone(run: LayerRun, finding: Finding, edit: Edit) -> bool:
    """Also where the edit puts the later read behind another, which to the layer is as good."""
    if not finding.kind.is_hazard or (edited := run.edited(edit)).report is run.report:
        return False
    others = edited.faults_between.get((finding.first, finding.second), ())
    left = (other for other in others if (other.kind, other.resource) == (finding.kind, finding.resource))
    return all(_inherited(edited, other) for other in left)


@_miss("clear-views", "Syncval assumes that a clear of attachments reaches only the first view.", "1.4.350")
def _clear_views(run: LayerRun, finding: Finding) -> bool:
    for side, other in permutations(_sides(finding), 2):
        placed = run.placed[side.step]
        if isinstance(placed.step, ClearAttachments) and placed.inside:
            firsts = (slot.part._replace(layers=1) for slot in placed.inside.slots)
            is_multiview = bool(placed.inside.phases[placed.subpass].view_mask)
            return is_multiview and not any(overlap(a, side.part) and overlap(a, other.part) for a in firsts)
    return False


@_miss("unviewed-layers", "The layer lets a multiview pass transition the layers that no view reaches, too.")
def _unviewed_layers(run: LayerRun, finding: Finding) -> bool:
    if number(finding.vuid) not in WRONG_LAYOUT:
        return False
    faults = run.edited(quirks.with_all_views).report.faults_as_stated
    return not any(number(f.vuid) in WRONG_LAYOUT and f.resource == finding.resource for f in faults)


@_miss("other-slices", "Syncval lets a render pass transition only the attached slices of a 3D image.")
def _other_slices(run: LayerRun, finding: Finding) -> bool:
    for side, other in permutations(_sides(finding), 2):
        inside, image = run.placed[side.step].inside, run.path.image(side.part.name)
        if side.is_transition and inside and image and image.is_3d:
            return not any(overlap(slot.part, other.part) for slot in inside.slots)
    return False


@_miss(
    "wait-before-signal",
    "Syncval checks a submit that waits for a later host signal only at that signal. So what the host waits "
    "for in between seems to precede all of it.",
)
def _wait_before_signal(run: LayerRun, finding: Finding) -> bool:
    own = run.submit_of(finding.second) if finding.kind.is_hazard and _crosses_submits(run, finding) else None
    held = (run.between(submit.id, signal.id) for submit, signal in quirks.late_signals(run) if submit is own)
    return any(isinstance(placed.step, ops.HostWait | ops.WaitIdle) for steps in held for placed in steps)


@_miss("barrier-in-pass", "Syncval lets a barrier inside a subpass reach beyond that subpass.")
def _barrier_in_pass(run: LayerRun, finding: Finding) -> bool:
    if not (finding.kind.is_hazard and finding.earlier and finding.later):
        return False
    return any(
        first_scope(entry.src_stage) & finding.earlier.stage
        and second_scope(entry.dst_stage) & finding.later.stage
        for placed in run.between(finding.first, finding.second, finding.frames_apart)
        if isinstance(placed.step, ops.Barrier) and placed.inside
        if any(run.placed[side.step].inside is not placed.inside for side in _sides(finding))
        for entry in placed.step.barriers
    )


def _is_covered(widening: Edit) -> Fits:
    """The layer has all widenings at once, and a chain may take several. The last one needed is named."""
    edits = [*WIDENINGS.values()]

    def fits(run: LayerRun, finding: Finding) -> bool:
        if not finding.kind.is_hazard:
            return False
        run = run.edited(quirks.on_one_queue) if run.folded else run
        return _gone(reduce(LayerRun.edited, edits[: edits.index(widening)], run), finding, widening)

    return fits


MISSES |= {reason: _is_covered(widening) for reason, widening in WIDENINGS.items()}


@_miss("view-stores", "Syncval loads and stores all views of an attachment in one subpass.", "1.4.350")
def _view_stores(run: LayerRun, finding: Finding) -> bool:
    of_ops = any(side.role in (Role.LOAD, Role.STORE) for side in _sides(finding))
    return of_ops and _gone(run, finding, quirks.with_all_views)


@_miss("final-transition", "Syncval does not compare a final transition with earlier submits.", "1.4.357")
def _final_transition(run: LayerRun, finding: Finding) -> bool:
    is_final = isinstance(run.step(finding.second), ops.EndRenderPass)
    return bool(is_final and finding.later and finding.later.is_transition and _crosses_submits(run, finding))


@_miss(
    "beyond-subpass",
    "Syncval lets a subpass dependency order a layout transition against work outside the pass. By the "
    "spec, a side that names a subpass holds only that subpass's work.",
)
def _beyond_subpass(run: LayerRun, finding: Finding) -> bool:
    is_automatic = any(side.is_transition and run.placed[side.step].inside for side in _sides(finding))
    return is_automatic and _gone(run, finding, quirks.with_reach_beyond_subpasses)
