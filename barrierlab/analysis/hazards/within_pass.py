"""Remedies for hazards between two accesses of one pass, where an ordinary barrier is not allowed."""

from collections.abc import Mapping

from barrierlab.analysis.accesses import Role
from barrierlab.analysis.advice import Append, Edit, Insert, SetValue
from barrierlab.analysis.hazards import layouts, scopes, wording
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.hazards.parts import Pair, Touch
from barrierlab.analysis.hazards.scopes import Bits
from barrierlab.analysis.hazards.subpasses import EXTERNAL, PassPlan
from barrierlab.analysis.passes import Pass
from barrierlab.analysis.regions import ImageRange, overlap
from barrierlab.path import steps as ops
from barrierlab.path.mentions import Keys
from barrierlab.path.parts import Dependency, Entry, Target
from barrierlab.spec.enums import LoadOp, StoreOp

Advised = tuple[str, tuple[Edit, ...]]


def entry(masks: Bits) -> Entry:
    return Entry(**dict(masks.masks()))


def barrier(masks: Bits, by_region: bool = False) -> ops.Barrier:
    return ops.Barrier(id=0, barriers=(entry(masks),), by_region=by_region)


def dependency(src: int, dst: int, masks: Bits, by_region: bool = False) -> Dependency:
    ends = {"src": "external" if src == EXTERNAL else src, "dst": "external" if dst == EXTERNAL else dst}
    return Dependency(**dict(masks.masks()), by_region=by_region).but(**ends)


def within_pass(model: Model, pair: Pair, masks: Bits) -> Advised:
    a, b = pair.first, pair.second
    part = model.parts[b.step]
    inside, plan = part.placed.inside, part.plan
    assert inside
    if plan and a.lane is not b.lane:
        return _between_subpasses(model, plan, pair, masks)
    if a.step == b.step and isinstance(part.placed.step, ops.Draw):
        return "No barrier fits between the calls of one step. Make each a step of its own.", ()
    if b.side.role == Role.STORE and not a.writes and (keys := _unwritten(model, inside, b)):
        text = "A store op writes even what the pass only reads. Use store op NONE."
        return text, (SetValue(inside.begin.id, keys, StoreOp.NONE),)
    if not all(isinstance(model.parts[touch.step].placed.step, ops.Draw) for touch in (a, b)):
        return "While an image is an attachment, read it as an input attachment, or use a second image.", ()
    place = model.places[b.step]
    if plan and a.act.attached and b.act.attached:
        subpass = part.placed.subpass
        text = (
            f"Rasterization order does not cover input attachments. Add a by-region barrier "
            f"{wording.masks_text(masks)} before {place}, and a self-dependency that allows it."
        )
        allowing = Append(inside.begin.id, "dependencies", dependency(subpass, subpass, masks, True))
        return text, (allowing, Insert(b.step, barrier(masks, by_region=True)))
    text = (
        f"Rasterization order covers only attachments, and no barrier within a pass can do more. End the "
        f"pass before {place}, add a barrier {wording.masks_text(masks)}, and begin another that loads."
    )
    if len(inside.phases) > 1 or a.act.attached or b.act.attached:
        return text, ()
    return text, _split(model.stated[inside.begin.id], inside, b.step, masks)


def _between_subpasses(model: Model, plan: PassPlan, pair: Pair, masks: Bits) -> Advised:
    a, b = pair.first, pair.second
    into, out_of = plan.change_of(a.act), plan.change_of(b.act)
    src = into.dst if into else a.lane.shape[1] if a.lane.parent else EXTERNAL
    dst = out_of.src if out_of else b.lane.shape[1] if b.lane.parent else EXTERNAL
    if src == dst and (around := into or out_of):
        src, dst = around.src, around.dst
    if src == dst or EXTERNAL in (src, dst):
        return "No subpass dependency reaches from the one to the other.", ()
    # An automatic transition is in no stage, so the dependency joins the accesses on either side of it.
    a = next(layouts.before(model, a.copy, a.time), a) if into else a
    b = next(layouts.after(model, b.copy, b.time), b) if out_of else b
    written = int(a.side.access) if a.writes else 0
    if into or out_of:
        masks = Bits(a.act.stage, written, b.act.stage, int(b.side.access))
        masks = scopes.as_legacy(masks) if model.path.api == "legacy" else masks
    local = all(touch.act.attached or touch.act.old_layout for touch in (a, b))
    text = (
        f"Subpasses are not ordered by themselves. Add a dependency from subpass {src} to subpass {dst}: "
        f"{wording.masks_text(masks)}."
    )
    return text, (Append(plan.inside.begin.id, "dependencies", dependency(src, dst, masks, local)),)


def _unwritten(model: Model, inside: Pass, store: Touch) -> Keys | None:
    """Where the store op of an attachment is stated, if nothing else in the pass writes it."""
    held = store.side.part
    for part in model.parts[inside.begin.id].whole_pass:
        for act in part.acts:
            if act.side.writes and act.side.role != Role.STORE and overlap(act.side.part, held):
                return None
    index = next(n for n, slot in enumerate(inside.slots) if overlap(slot.part, held))
    assert isinstance(held, ImageRange)
    aspect = str(held.aspects.name).lower()
    if not inside.dynamic:
        return "attachments", index, "stencil_store" if aspect == "stencil" else "store"
    return None if aspect == "color" else (aspect, "store")


def _split(begin: ops.Step, inside: Pass, before: int, masks: Bits) -> tuple[Edit, ...]:
    """The first half stores everything, and the second loads it."""
    first: Mapping[str, object]
    second: Mapping[str, object]
    if isinstance(begin, ops.BeginRendering):

        def halves(target: Target) -> tuple[Target, Target]:
            return target.but(store=StoreOp.STORE, resolve=None), target.but(load=LoadOp.LOAD)

        first, second = (
            {
                "color": tuple(halves(target)[half] for target in begin.color),
                "depth": begin.depth and halves(begin.depth)[half],
                "stencil": begin.stencil and halves(begin.stencil)[half],
            }
            for half in (0, 1)
        )
        end: ops.Step = ops.EndRendering(id=0)
    else:
        assert isinstance(begin, ops.BeginRenderPass)
        held = [inside.phases[0].layout_of(n) or slot.final_layout for n, slot in enumerate(inside.slots)]
        stored = {"store": StoreOp.STORE, "stencil_store": StoreOp.STORE}
        loaded = {"load": LoadOp.LOAD, "stencil_load": LoadOp.LOAD}
        slots = list(zip(begin.attachments, held, strict=True))
        first = {"attachments": tuple(a.but(final_layout=layout, **stored) for a, layout in slots)}
        second = {"attachments": tuple(a.but(initial_layout=layout, **loaded) for a, layout in slots)}
        end = ops.EndRenderPass(id=0)
    changes = (SetValue(begin.id, (field,), value) for field, value in first.items())
    return *changes, *(Insert(before, step) for step in (end, barrier(masks), begin.but(id=0, **second)))
