"""Drops and narrows masks, one after the other, for as long as every pair stays safe."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, reduce
from operator import or_

from barrierlab.analysis.compile import scopes
from barrierlab.analysis.compile.records import MaskSite
from barrierlab.analysis.compile.scopes import Bits, Form
from barrierlab.analysis.hazards.search import wanted_pair
from barrierlab.analysis.hazards.widening import allowed_stages
from barrierlab.analysis.waste.guards import is_whole
from barrierlab.analysis.waste.indispensable import Indispensable
from barrierlab.analysis.waste.trials import Trials
from barrierlab.path.commands.synchronization import WaitEvent, events_in
from barrierlab.progress import tracked
from barrierlab.spec.scopes import FRAGMENT_TESTS
from barrierlab.spec.tables import Access, Stage

_SIGNAL, _WAIT = _SEMAPHORES = Form.SIGNAL, Form.WAIT
_NO_BITS = Bits()
_OPTIONAL_SHADERS = int(
    Stage.TESSELLATION_CONTROL_SHADER | Stage.TESSELLATION_EVALUATION_SHADER | Stage.GEOMETRY_SHADER
)
_SHORTHANDS = tuple(map(int, (Stage.VERTEX_INPUT, Stage.ALL_GRAPHICS, Stage.ALL_COMMANDS)))
# By field. Naming both is a habit worth keeping: the other is needed as soon as a load or store op changes.
_PARTNERS = (
    (0, int(FRAGMENT_TESTS)),
    (2, int(FRAGMENT_TESTS)),
    (3, int(Access.DEPTH_STENCIL_ATTACHMENT_READ | Access.DEPTH_STENCIL_ATTACHMENT_WRITE)),
    (3, int(Access.COLOR_ATTACHMENT_READ | Access.COLOR_ATTACHMENT_WRITE)),
)


def _extensions(site: MaskSite | None, field: int) -> int:
    return site.issued[field] & ~scopes.CORE if site and site.issued else 0


def required(trials: Trials, site: MaskSite) -> Bits:
    """The bits that the present chains ask of a site."""
    floor, hold = trials.limits.floors.get(site, _NO_BITS), trials.limits.computed.get(site)
    masks = list(floor.union(hold.masks) if hold else floor)
    joints: dict[tuple[int, int, int, int], None] = {}
    for dependency in site.dependencies:
        for pair, chain in trials.dependents(dependency):
            a, b, at = pair.first, pair.second, chain.index(dependency)
            usable = scopes.EVERYTHING if pair.unclear else scopes.CERTAIN
            hint, wanted = a.memory.stage_bit | b.memory.stage_bit, wanted_pair(a, b)
            if dependency.src_site is site and at:
                allowed = allowed_stages(trials.model.path, site, dependency.src_on, True)
                named = _extensions(chain[at - 1].dst_site, 2)
                joints[0, chain[at - 1].second.stages & usable, allowed, hint | named] = None
            elif dependency.src_site is site and a.precedes is None:
                masks[0] |= a.memory.stage_bit
                masks[1] |= int(a.memory.access) if a.writes else 0
            if dependency.dst_site is not site:
                continue
            if at + 1 < len(chain):
                allowed = allowed_stages(trials.model.path, site, dependency.dst_on, False)
                named = _extensions(chain[at + 1].src_site, 0)
                joints[2, chain[at + 1].first.stages & usable, allowed, hint | named] = None
            flushes = wanted == scopes.HOST_READ and dependency.second.pairs & wanted
            if flushes or (at + 1 == len(chain) and b.follows is None):
                masks[2] |= b.memory.stage_bit
                masks[3] |= int(b.memory.access) if wanted else 0
    for field, other, allowed, hint in joints:
        scope = scopes.second if field else scopes.first
        if not scope(site.form, masks[field], 0).stages & other:
            masks[field] |= _joining_stage(site, field, other & allowed, hint)
    return Bits(masks[0], 0, masks[2], 0) if site.form in _SEMAPHORES else Bits(*masks)


def _joining_stage(site: MaskSite, field: int, other: int, hint: int) -> int:
    """The narrowest stage by which one side of a site still meets a neighbouring scope."""
    assert site.issued is not None
    common = (site.second if field else site.first).stages & other & scopes.DEVICE
    common &= scopes.CORE | hint | site.issued[field]  # no stage of an extension that is not in use here
    if not common:
        return scopes.ALL_COMMANDS
    if not scopes.TRANSFER & ~common and common & ~scopes.TRANSFER:  # both mean all, so any stage would do
        common = common & hint or common
    stages = scopes.in_pipeline_order(common & ~_OPTIONAL_SHADERS or common)
    own = [stage for stage in stages if stage & site.issued[field]]
    line = scopes.later if field else scopes.earlier
    stages = tuple(stage for stage in stages if not own or stage & line(own[0]))
    return stages[-1] if field else stages[0]


def _allowed_by(trials: Trials, site: MaskSite) -> Bits:
    """What the barriers within its subpass ask of a self-dependency."""
    plan = trials.model.parts[site.step].plan
    assert plan and site.issued
    masks = Bits()
    for edge in plan.allowing:
        for barrier in plan.barriers.get(edge.src, ()) if edge.site is site else ():
            masks = masks.union(barrier.issued or Bits())
    return masks


@cache
def is_within(new: Bits, old: Bits) -> bool:
    return not (
        scopes.earlier(new[0]) & ~scopes.earlier(old[0])
        or scopes.later(new[2]) & ~scopes.later(old[2])
        or scopes.pairs(*new[:2]) & ~scopes.pairs(*old[:2])
        or scopes.pairs(*new[2:]) & ~scopes.pairs(*old[2:])
    )


def narrowest(trials: Trials, call: Sequence[MaskSite]) -> dict[MaskSite, Bits]:
    """Masks that would do for the sites of one call. A legacy call's entries all get its stage masks."""
    alive = [site for site in call if site.issued is not None and site.form is not Form.RESET]
    wanted = {site: (_allowed_by if site.form is Form.SELF else required)(trials, site) for site in alive}
    # To name a stage that was only implied can widen an access scope. Then the stage that implied it stays.
    for by_named in (False, True):
        choice = {s: _by_named_stages(m, s.issued or m) for s, m in wanted.items()} if by_named else wanted
        issued = _as_one_call(choice) if alive and alive[0].legacy else choice
        if all(site.issued and is_within(masks, site.issued) for site, masks in issued.items()):
            return {site: _shortest(masks, site.issued or masks) for site, masks in issued.items()}
    return {}


def _as_one_call(wanted: dict[MaskSite, Bits]) -> dict[MaskSite, Bits]:
    union = reduce(Bits.union, wanted.values())
    return {site: scopes.as_legacy(Bits(union[0], m[1], union[2], m[3])) for site, m in wanted.items()}


@cache
def _by_named_stages(new: Bits, old: Bits) -> Bits:
    """Each stage that `old` only implies gives way to the nearest that it names."""
    for field, line, nearest in ((0, scopes.earlier, 0), (2, scopes.later, -1)):
        named = scopes.named(old[field])
        for stage in scopes.each_bit(new[field] & scopes.DEVICE & ~named):
            if implying := [
                own for own in scopes.in_pipeline_order(scopes.spelled_out(old[field])) if line(own) & stage
            ]:
                new = new.with_field(field, new[field] & ~stage | implying[nearest])
    return new


@cache
def _shortest(new: Bits, old: Bits) -> Bits:
    """Keeps a shorthand of which every part is needed."""
    new = scopes.portable(new, old)
    for field, (now, was) in enumerate(zip(new, old, strict=True)):
        if was.bit_count() < now.bit_count() and scopes.same_meaning(field, now, was):
            new = new.with_field(field, was)
    return new


def without_bit(site: MaskSite, field: int, bit: int) -> dict[MaskSite, Bits]:
    """A legacy call has one pair of stage masks, so a stage leaves all its entries."""
    sites = [site] if field % 2 else site.call
    return {s: s.stated.with_field(field, s.stated[field] & ~bit) for s in sites if s.stated is not None}


@cache
def _stands_for(field: int, mask: int, needed: int) -> bool:
    meaning = (scopes.earlier, scopes.named_accesses, scopes.later, scopes.named_accesses)[field]
    return any(meaning(mask & ~bit) & bit for bit in scopes.each_bit(mask & needed))


def _drop_bits(trials: Trials, call: Sequence[MaskSite], needed: Bits | None = None) -> None:
    floors = [trials.limits.floors.get(site, _NO_BITS) for site in call]
    for field in (1, 3, 0, 2):
        masks = call[0].stated
        # What is indispensable stays, unless another bit of the mask can stand for it.
        tried = (
            needed[field] if needed and masks and not _stands_for(field, masks[field], needed[field]) else 0
        )
        tried |= 0 if field % 2 else reduce(or_, (floor[field] for floor in floors))
        for site, floor in zip(call, floors, strict=True):
            untried = site.stated[field] & ~tried & ~floor[field] if site.stated else 0
            # ALL_COMMANDS goes first. Else the stages beside it would go, and then it could not.
            widest = 0 if field % 2 else untried & scopes.ALL_COMMANDS
            for bit in (*scopes.each_bit(widest), *scopes.each_bit(untried & ~widest)):
                changes = without_bit(site, field, bit)
                if field % 2 or site.legacy or _keeps_accesses(changes[site], field):
                    trials.holds(changes, keep=True)
                tried |= 0 if field % 2 else bit


def _keeps_accesses(masks: Bits, field: int) -> bool:
    return not masks[field + 1] & ~scopes.possible_accesses(masks[field])


@cache
def _with_partners(was: Bits, now: Bits) -> Bits:
    for field, partners in _PARTNERS:
        if now[field] & partners:
            now = now.with_field(field, now[field] | was[field] & partners)
    return now


def _same_meaning(site: MaskSite, was: Bits) -> bool:
    """Whether a site's masks differ from `was` only in spelling, as TOP_OF_PIPE and NONE do as a source."""
    now = site.issued or Bits()
    if site.form is _WAIT:
        return site.second == scopes.second(Form.WAIT, was.dst_stage, 0)
    return spelled_alike(was, now)


@cache
def spelled_alike(was: Bits, now: Bits) -> bool:
    scope = scopes.earlier(was[0]) == scopes.earlier(now[0]) and scopes.later(was[2]) == scopes.later(now[2])
    return scope and all(scopes.same_meaning(field, was[field], now[field]) for field in range(4))


def _is_least(site: MaskSite, needed: Bits) -> bool:
    """One stage cannot stand for another where there is only one on each side."""
    return needed == site.stated and len(site.call) == needed[0].bit_count() == needed[2].bit_count() == 1


@cache
def _narrowed_to(needed: Bits, was: Bits, legacy: bool) -> Bits | None:
    """What the trials would make of a barrier of which nothing is asked but what is indispensable."""
    least = scopes.as_legacy(needed) if legacy else needed
    if least[0].bit_count() != 1 or least[2].bit_count() != 1 or not is_within(least, was):
        return None
    if _stands_for(1, least[1], least[1]) or _stands_for(3, least[3], least[3]):
        return None
    now = _with_partners(was, _shortest(least, was))
    return was if spelled_alike(was, now) else now


def narrow(trials: Trials, call: Sequence[MaskSite], indispensable: Indispensable, thorough: bool) -> None:
    """Leaves three things as they are: partners, a signal that waits for every command, and spelling."""
    site, was = call[0], call[0].stated
    if site.step in trials.limits.pinned or (site.form is _SIGNAL and is_whole(site)):
        return
    if site in trials.limits.floors and all(trials.limits.floors.get(each) == each.issued for each in call):
        return
    needed, is_enough = indispensable.of(site)
    if _is_least(site, needed):
        return
    is_limited = site in trials.limits.floors or site in trials.limits.computed
    is_free = is_enough and len(call) == 1 and not is_limited and site not in trials.guarded
    if is_free and (now := _narrowed_to(needed, site.issued, site.legacy)):
        if now != site.issued:
            trials.keep(site, now)
        return
    before = {other: (other.stated, other.issued) for other in call if other.stated and other.issued}
    if thorough and site.form is _WAIT and is_whole(site):
        _try_real_stages(trials, site)
    wanted = narrowest(trials, call)
    is_done = bool(wanted)
    if any(masks != other.issued for other, masks in wanted.items()):
        is_done = trials.holds(wanted, keep=True)
    if (thorough or not is_done) and not _is_least(site, needed):
        _drop_bits(trials, call, needed if needed.src_stage and not site.legacy else None)
    if site.form in _SEMAPHORES and was is not None:
        _name_all(trials, site, was)
    changed = {other: other.stated for other in before if other.stated and other.stated != before[other][0]}
    trials.widen({other: _with_partners(before[other][1], now) for other, now in changed.items()})
    if all(_same_meaning(other, before[other][1]) for other in changed):
        trials.widen({other: before[other][0] for other in changed})


def _try_real_stages(trials: Trials, site: MaskSite) -> None:
    """Any barrier chains with a wait at ALL_COMMANDS, so chains take that way even where there is another."""
    asked = required(trials, site)
    if asked.dst_stage & scopes.ALL_COMMANDS and (real := asked.dst_stage & ~scopes.ALL_COMMANDS):
        masks = scopes.portable(Bits(dst_stage=real), site.issued or asked)
        trials.holds({site: scopes.as_legacy(masks) if site.legacy else masks}, keep=True)


def _name_all(trials: Trials, site: MaskSite, was: Bits) -> None:
    """A semaphore also covers the accesses of stages that it only implies, but syncval does not know that.

    So a shorthand that named all those stages is kept in place of the one that implies the others.
    """
    field = 0 if site.form is Form.SIGNAL else 2
    for shorthand in _SHORTHANDS:
        assert site.stated is not None
        lost = required(trials, site)[field] & scopes.DEVICE & ~scopes.named(site.stated[field])
        covered = scopes.named(shorthand)
        if lost and not lost & ~covered and not covered & ~scopes.named(was[field]):
            rest = 0 if shorthand == scopes.ALL_COMMANDS else site.stated[field] & ~covered
            trials.holds({site: site.stated.with_field(field, rest | shorthand)}, keep=True)
            _drop_bits(trials, [site])


def events_of(trials: Trials) -> dict[str, list[int]]:
    events, tied = defaultdict(list), set[str]()
    for step, part in trials.model.parts.items() if trials.model.event_steps else ():
        names = () if part.placed.step.is_work else events_in(part.placed.step)
        for name in names:
            events[name].append(step)
        if len(names) > 1 or not part.placed.step.recorded:  # such steps cannot simply go with one event
            tied.update(names)
    return {name: steps for name, steps in events.items() if name not in tied}


def minimize(trials: Trials, thorough: bool = True) -> None:
    """Leaves the changes kept in `trials`. Findings, the grids' marks and `tighten` all come from this.

    Later sites go first: chains take the earliest one that serves, so most later ones have none to lose.
    Waits narrow before barriers, or a wait at ALL_COMMANDS would let the barriers after it wait for nothing.
    Unless it is `thorough`, a site keeps what the present chains ask of it, though other chains might serve.
    """
    parts = trials.model.parts
    sites = [site for part in reversed(parts.values()) for site in reversed(part.sites)]
    indispensable = Indispensable(trials.model)
    lasting = (*_SEMAPHORES, Form.RESET)
    droppable = [site for site in sites if not site.transfers and site.form not in lasting]
    droppable = [s for s in droppable if s not in trials.limits.floors and s not in trials.limits.computed]
    # A wait that lost all its own entries would repeat those of its set.
    droppable = [s for s in droppable if type(s.placed.step) is not WaitEvent or s.keys[1]]
    for steps in reversed(events_of(trials).values()):
        own = [site for step in steps for site in parts[step].sites]
        if not any(site.transfers for site in own):
            trials.holds(dict.fromkeys(own), keep=True, remove=steps)
    if not thorough:
        droppable = [s for s in droppable if not any(any(trials.dependents(each)) for each in s.dependencies)]
        trials.holds(dict.fromkeys(site for site in droppable if site not in trials.guarded), keep=True)
    for site in tracked(droppable, "Trying without each dependency"):
        may_go = site.stated is not None and not indispensable.is_needed(site)
        if may_go and trials.holds({site: None}, keep=True):
            indispensable.note_dropped(site)
    calls = {site.call[0]: site.call for site in sites if site.stated is not None}.values()
    indispensable = Indispensable(trials.model) if trials.original else indispensable
    order = {Form.WAIT: 0, Form.SELF: 2, Form.SIGNAL: 3}
    for call in tracked(sorted(calls, key=lambda call: order.get(call[0].form, 1)), "Narrowing masks"):
        narrow(trials, call, indispensable, thorough)
