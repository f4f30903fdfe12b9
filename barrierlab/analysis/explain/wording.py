"""Puts accesses, dependencies and what they lack into sentences."""

from collections.abc import Sequence
from functools import cache, reduce

from barrierlab.analysis.compile import scopes
from barrierlab.analysis.compile.records import (
    SETUP,
    Dependency,
    FrameAccess,
    MaskSite,
    Pair,
    Span,
    field_key,
)
from barrierlab.analysis.compile.scopes import Bits, Form
from barrierlab.analysis.findings import Kind, Operation, StepAccess
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.hazards.widening import Gap, Lack
from barrierlab.path import steps as ops
from barrierlab.path.commands.base import Role
from barrierlab.path.memory import Box, ImageRange, shared_spans, spans_text
from barrierlab.path.wording import capitalized, field_title
from barrierlab.spec.enums import Aspect
from barrierlab.spec.names import mask_text, without_vendor
from barrierlab.spec.tables import Access, Stage

_NOUN_OF_ROLE: dict[str, str] = {
    Role.INPUT: "input attachment read",
    Role.INDIRECT: "indirect read",
    Role.INDEX: "index fetch",
    Role.VERTEX: "vertex fetch",
}
_OF_A_PASS = (Role.LOAD, Role.OUTPUT, Role.RESOLVE, Role.STORE)


@cache
def stages(mask: int) -> str:
    return mask_text(Stage(mask))


@cache
def accesses(mask: int) -> str:
    return mask_text(Access(mask))


def listed(items: list[str]) -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


@cache
def masks_text(masks: Bits) -> str:
    return f"{stages(masks[0])}/{accesses(masks[1])} > {stages(masks[2])}/{accesses(masks[3])}"


def subject(model: Model, side: StepAccess) -> str:
    """Such as "the fill in step 1"."""
    place = model.places[side.step]
    if side.role == Operation.SCANOUT:
        return f"the presentation engine (see {place})"
    if side.role == Role.DECLARED:
        return f"the {vars(model.stated[side.step])['name']} in {place}"
    if side.role == Role.TEST:
        is_stencil = isinstance(side.part, ImageRange) and side.part.aspects == Aspect.STENCIL
        noun = "stencil test" if is_stencil else "depth test"
    elif isinstance(side.role, Operation) or side.role in _OF_A_PASS:
        noun = str(side.role)
    else:
        step = model.stated[side.step]
        is_one_of_many = isinstance(step, ops.Shaded) and step.stages.get(side.stage)
        shader = without_vendor(mask_text(side.stage)).lower() if is_one_of_many else ""
        noun = _NOUN_OF_ROLE.get(side.role) or shader or step.noun or step.op
    return f"the {noun.replace('_', ' ')} in {place}"


def when(pair: Pair) -> str:
    apart = pair.frames_apart
    if apart == 0 or pair.first.frame == SETUP:
        return ""
    if abs(apart) == 1:
        return f" of the {'previous' if apart > 0 else 'next'} frame"
    return f" of {abs(apart)} frames {'earlier' if apart > 0 else 'later'}"


def region_text(model: Model, pairs: Sequence[Pair]) -> str:
    """The resource, with the bytes, mips, layers or aspect where the conflict is over less than all of it."""
    a, b = pairs[0].first.memory.part, pairs[0].second.memory.part
    if pairs[0].first.copy != pairs[0].second.copy:
        return f"the memory that {a.name} and {b.name} share"
    spans: list[Span] = []
    for pair in pairs:  # a read is judged once, for all of its range
        spans += (
            [pair.span]
            if pair.first.writes
            else shared_spans(pair.first.memory.spans, pair.second.memory.spans)
        )
    parts = {access.memory.part for pair in pairs for access in (pair.first, pair.second)}
    boxes = [part.box for part in parts if isinstance(part, ImageRange) and part.box and part.mips == 1]
    box = reduce(Box.shared, boxes) if boxes and len(parts) <= 2 else None
    texts = (spans_text(model.path, name, spans, box) for name in dict.fromkeys((b.name, a.name)))
    return ", which is ".join(texts) + "," * (a.name != b.name)


def conflict(model: Model, pairs: Sequence[Pair]) -> str:
    """What may go wrong between two steps."""
    pair = pairs[0]
    first, second = subject(model, pair.first.side) + when(pair), subject(model, pair.second.side)
    what = region_text(model, pairs)
    if (
        pair.first.step == pair.second.step
        and not pair.frames_apart
        and pair.first.memory is pair.second.memory
    ):
        return f"The draw calls of {model.places[pair.first.step]} write {what} in no fixed order."
    if pair.kind == Kind.RAW:
        return f"{capitalized(second)} may read {what} without seeing what {first} wrote."
    if pair.kind == Kind.WAR:
        return f"{capitalized(second)} may overwrite {what} while {first} still reads it."
    return f"{capitalized(second)} may write {what} before the write of {first} is complete."


def site_name(model: Model, site: MaskSite) -> str:
    """Such as "step 3", "entry 2 of step 3" or "the wait for acquired in step 9"."""
    place, step = model.places[site.step], site.placed.step
    if site.form is Form.IMPLICIT:
        return f"the implicit dependency {'into' if site.keys[1] == -1 else 'out of'} the pass of {place}"
    if site.form is Form.RESET:
        return place
    index = int(site.keys[1])
    if isinstance(step, ops.Submit):
        if site.form is Form.WAIT:
            return f"the wait for {step.wait[index].semaphore} in {place}"
        return f"the signal of {step.signal[index].semaphore} in {place}"
    if isinstance(step, ops.BeginRenderPass):
        return f"dependency {index + 1} of {place}"
    return place if len(model.parts[site.step].sites) == 1 else f"entry {index + 1} of {place}"


@cache
def bits_in_fields(form: Form, masks: Bits, preposition: str) -> str:
    """Such as "CLEAR to its source stages and TRANSFER_WRITE to its source accesses"."""
    fields = [(masks.flag(n), field_title(field_key(form, n))) for n, mask in enumerate(masks) if mask]
    return listed([f"{mask_text(flag)} {preposition} its {title}" for flag, title in fields])


def _does(access: FrameAccess) -> str:
    return "writes" if access.writes else "reads"


def _source_lack(model: Model, masks: Bits, gap: Gap, a: FrameAccess) -> str:
    who, stage = subject(model, a.side), stages(a.memory.stage_bit)
    if not gap.bits.src_stage:
        return f"waits for {who}, but does not make its {accesses(gap.bits.src_access)} available"
    if scopes.earlier(masks.src_stage) & a.memory.stage_bit:
        return (
            f"waits for {who}, but makes available only the writes of stages that it names, and not {stage}"
        )
    return f"waits for {_or_nothing(masks.src_stage)}, but {who} {_does(a)} in {stage}"


def _destination_lack(model: Model, masks: Bits, gap: Gap, b: FrameAccess) -> str:
    who, stage = subject(model, b.side), stages(b.memory.stage_bit)
    if b.memory.stage_bit == scopes.HOST:
        return "does not make the write visible to the host, and a fence alone does not either"
    if not gap.bits.dst_stage:
        return f"holds back {who}, but does not make the write visible to its {accesses(gap.bits.dst_access)}"
    if scopes.later(masks.dst_stage) & b.memory.stage_bit:
        return f"holds back {who}, but makes writes visible only to stages that it names, and not to {stage}"
    return f"holds back {_or_nothing(masks.dst_stage)}, but {who} {_does(b)} in {stage}"


def _or_nothing(mask: int) -> str:
    return stages(mask) if mask else "no stage"


def _chain_lack(model: Model, masks: Bits, gap: Gap) -> str:
    assert gap.other
    inward = gap.lack is Lack.CHAIN_IN
    other = gap.other.dst_site if inward else gap.other.src_site
    own = (
        f"waits for {_or_nothing(masks.src_stage)}"
        if inward
        else f"holds back {_or_nothing(masks.dst_stage)}"
    )
    if other is None or other.issued is None:
        return f"{own}, so it does not chain with {dependency_name(model, gap.other)}"
    name = site_name(model, other)
    if other.form is (Form.RELEASE if inward else Form.ACQUIRE):
        return f"{own}, but the ownership {other.form.name.lower()} in {name} happens in no stage"
    theirs = other.issued.dst_stage if inward else other.issued.src_stage
    verb = "holds back" if inward else "waits for"
    return f"{own}, so it does not chain with {name}, which {verb} {_or_nothing(theirs)}"


def lack(model: Model, pair: Pair, gap: Gap) -> str:
    """What a site does, and why that falls short."""
    site, masks = gap.site, gap.site.issued
    assert masks is not None
    if gap.lack is Lack.SOURCE:
        text = _source_lack(model, masks, gap, pair.first)
    elif gap.lack is Lack.DESTINATION:
        text = _destination_lack(model, masks, gap, pair.second)
    elif gap.lack is Lack.BY_REGION:
        text = "is by region, so it orders only accesses to the same pixel, but a shader can access any pixel"
    else:
        text = _chain_lack(model, masks, gap)
    return f"{capitalized(site_name(model, site))} {text}."


def dependency_name(model: Model, dependency: Dependency) -> str:
    if site := dependency.dst_site or dependency.src_site:
        return site_name(model, site)
    return "the wait for an earlier frame" if dependency.step is None else model.places[dependency.step]
