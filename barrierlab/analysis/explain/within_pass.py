"""Chooses remedies for hazards within one pass, where an ordinary barrier is not allowed."""

from barrierlab.analysis.advice import Append, Edit, Insert, SetValue
from barrierlab.analysis.compile import scopes
from barrierlab.analysis.compile.passes import Pass
from barrierlab.analysis.compile.records import FrameAccess, Pair
from barrierlab.analysis.compile.scopes import Bits
from barrierlab.analysis.explain import wording
from barrierlab.analysis.explain.additions import barrier, split_pass, split_subpass, subpass_dependency
from barrierlab.analysis.hazards import layouts
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.hazards.multiview import joins_views
from barrierlab.analysis.hazards.subpasses import EXTERNAL, PassPlan
from barrierlab.path import steps as ops
from barrierlab.path.commands.base import Role
from barrierlab.path.memory import ImageRange, overlap
from barrierlab.path.mentions import Keys
from barrierlab.spec.enums import StoreOp

Advised = tuple[str, tuple[Edit, ...]]


def within_pass(model: Model, pair: Pair, masks: Bits) -> Advised:
    a, b = pair.first, pair.second
    part = model.parts[b.step]
    inside, plan = part.placed.inside, part.plan
    assert inside
    if plan and a.runs_on is not b.runs_on:
        return _between_subpasses(model, plan, pair, masks)
    if a.step == b.step and part.placed.step.in_pass:
        return "A barrier cannot go between the calls of one step. Make each a step of its own.", ()
    if a.copy != b.copy and (a.memory.attached or b.memory.attached):
        return (
            "An attachment cannot share its memory with what its subpass uses. Give them separate memory.",
            (),
        )
    if Role.DECLARED in (a.memory.role, b.memory.role):
        return "No barrier within a pass can order them. Move the command out of the pass.", ()
    if b.memory.role == Role.STORE and not a.writes and (keys := _unwritten(model, inside, b)):
        text = "A store op writes even what the pass only reads. Use store op NONE."
        return text, (SetValue(inside.begin.id, keys, StoreOp.NONE),)
    place, is_draw = model.places[b.step], part.placed.step.in_pass
    if a.memory.attached and b.memory.attached and is_draw:
        return _by_region(model, inside, pair, masks)
    if not (is_draw and model.parts[a.step].placed.step.in_pass):
        return "While an image is an attachment, read it as an input attachment, or use a second image.", ()
    cause = "Rasterization order covers only attachments, and no barrier within a pass can do more."
    begin, needed = model.stated[inside.begin.id], wording.masks_text(masks)
    if len(inside.phases) > 1:
        assert isinstance(begin, ops.BeginRenderPass)
        text = f"{cause} Begin another subpass before {place}, with a dependency {needed}."
        advice = split_subpass(begin, part.placed.subpass, b.step, masks)
    else:
        text = (
            f"{cause} End the pass before {place}, add a barrier {needed}, and begin another with load op "
            "LOAD."
        )
        advice = split_pass(begin, inside, b.step, masks)
    return text, () if a.memory.attached or b.memory.attached or inside.pauses else advice


def _by_region(model: Model, inside: Pass, pair: Pair, masks: Bits) -> Advised:
    """Between a write to an attachment and a shader's read of the same pixel."""
    placed = model.parts[pair.second.step].placed
    loops = Role.INPUT not in (pair.first.memory.role, pair.second.memory.role)
    flags = {"view_local": bool(placed.phase and len(placed.phase.views) > 1), "feedback_loop": loops}
    text = (
        f"Rasterization order does not cover {'a feedback loop' if loops else 'input attachments'}. Add a "
        f"by-region barrier {wording.masks_text(masks)} before {model.places[placed.id]}"
    )
    insert = Insert(placed.id, barrier(masks, by_region=True).but(**flags))
    if inside.dynamic:
        return f"{text}.", (insert,)
    allowing = subpass_dependency(placed.subpass, placed.subpass, masks, True).but(**flags)
    return f"{text}, and a self-dependency that allows it.", (
        Append(inside.begin.id, "dependencies", allowing),
        insert,
    )


def _between_subpasses(model: Model, plan: PassPlan, pair: Pair, masks: Bits) -> Advised:
    a, b = pair.first, pair.second
    into, out_of = plan.change_of(a.memory), plan.change_of(b.memory)
    src = into.dst if into else a.runs_on.shape[1] if a.runs_on.parent else EXTERNAL
    dst = out_of.src if out_of else b.runs_on.shape[1] if b.runs_on.parent else EXTERNAL
    if src == dst and (around := into or out_of):
        src, dst = around.src, around.dst
    if into and a.precedes and not any(joins_views(each, a, b) for each in a.precedes):
        src, dst = into.src, into.dst
    elif into and not out_of and plan.beside(into, dst):
        src = into.src
    elif out_of and not into and plan.beside(out_of, src):
        dst = out_of.dst
    elif src == dst or EXTERNAL in (src, dst):
        return "No subpass dependency leads from the first to the second.", ()
    # An automatic transition is in no stage, so the dependency joins the accesses on either side of it.
    a = next(layouts.before(model, a.copy, a.time), a) if into else a
    b = next(layouts.after(model, b.copy, b.time), b) if out_of else b
    written = int(a.memory.access) if a.writes else 0
    if into or out_of:
        masks = Bits(a.memory.stage_bit, written, b.memory.stage_bit, int(b.memory.access))
        masks = scopes.as_legacy(masks) if model.path.api == "legacy" else masks
    local = a.copy == b.copy and all(access.memory.attached or access.memory.old_layout for access in (a, b))
    ends = " to ".join("external" if end == EXTERNAL else f"subpass {end}" for end in (src, dst))
    cause = "Subpasses may overlap unless a dependency orders them."
    if any(edge[:2] == (src, dst) and edge.site.view_offset is not None for edge in plan.edges):
        cause = "A view-local dependency orders each view after only one other."
    text = f"{cause} Add a dependency from {ends}: {wording.masks_text(masks)}."
    return text, (Append(plan.inside.begin.id, "dependencies", subpass_dependency(src, dst, masks, local)),)


def _unwritten(model: Model, inside: Pass, store: FrameAccess) -> Keys | None:
    """Where the store op of an attachment is stated, if nothing else in the pass writes it."""
    held = store.memory.part
    for part in model.parts[inside.begin.id].whole_pass:
        if part.placed.step.in_doubt:
            return None
        for memory in part.accesses:
            if memory.writes and memory.role != Role.STORE and overlap(memory.part, held):
                return None
    index = next(n for n, slot in enumerate(inside.slots) if overlap(slot.part, held))
    assert isinstance(held, ImageRange)
    aspect = str(held.aspects.name).lower()
    if not inside.dynamic:
        return "attachments", index, "stencil_store" if aspect == "stencil" else "store"
    return None if aspect not in ("depth", "stencil") or inside.pauses else (aspect, "store")
