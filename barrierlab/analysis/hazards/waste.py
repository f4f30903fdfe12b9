"""Synchronization that nothing needs, in a path that has no fault."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice

from barrierlab.analysis.advice import Edit, Remove, follow
from barrierlab.analysis.findings import Finding, Kind, Operation
from barrierlab.analysis.hazards import layouts, scopes, wording
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.hazards.narrowing import events_of, minimize, same_meaning
from barrierlab.analysis.hazards.parts import Site, Touch
from barrierlab.analysis.hazards.scopes import Bits, Form
from barrierlab.analysis.hazards.serialized import held_back, merged_masks
from barrierlab.analysis.hazards.trials import Changes, Trials
from barrierlab.analysis.regions import ImageRange
from barrierlab.path import steps as ops
from barrierlab.path.mentions import Keys, value_at
from barrierlab.path.model import Path
from barrierlab.path.wording import capitalized
from barrierlab.spec.scopes import FRAGMENT_TESTS
from barrierlab.spec.tables import Access

EFFORT = 6_000  # see `Trials`
_MOST_TRANSITIONS = 3  # each costs an analysis of the whole path
_REACH = 64  # accesses to one image
_PARTNERS = (
    (0, int(FRAGMENT_TESTS)),
    (2, int(FRAGMENT_TESTS)),
    (3, int(Access.DEPTH_STENCIL_ATTACHMENT_READ | Access.DEPTH_STENCIL_ATTACHMENT_WRITE)),
    (3, int(Access.COLOR_ATTACHMENT_READ | Access.COLOR_ATTACHMENT_WRITE)),
)


def _finding(
    text: str, step: int, advice: list[Edit], keys: Keys = (), resource: str | None = None
) -> Finding:
    return Finding(Kind.WASTE, text, resource, second=step, culprit=step, keys=keys, advice=tuple(advice))


def _resource(site: Site) -> str | None:
    ref = value_at(site.placed.step, (*site.keys, "resource")) if site.keys[:1] == ("barriers",) else None
    return ref.name if ref else None


def _narrowed(model: Model, site: Site, was: Bits, now: Bits) -> str:
    name = capitalized(wording.site_name(model, site))
    if site.form is Form.WAIT and not now.dst_stage:
        return f"{name} protects nothing: no access after it needs what its signal covers."
    if not any(now.without(was)):
        surplus = wording.bits_in_fields(site, was.without(now), "from")
        return f"{name} has more than anything needs. Drop {surplus}."
    single = site.form in (Form.WAIT, Form.SIGNAL)
    enough = wording.stages(now.src_stage | now.dst_stage) if single else wording.masks_text(now)
    text = f"{name} is wider than anything needs. {enough} is enough."
    if (was.src_stage & ~now.src_stage | was.dst_stage & ~now.dst_stage) & scopes.ALL_COMMANDS:
        text += " ALL_COMMANDS also holds up any independent work."
    return text


def _piece(trials: Trials, original: Changes) -> Finding | None:
    """One site's change, or all of one call's where its entries share their stages or all go."""
    model, site = trials.model, next(iter(original))
    edits, sentences = trials.edits(original), []
    if edits and edits[0] == Remove(site.step):
        text = f"Nothing needs the barrier in {model.places[site.step]}: every access is safe without it."
        return _finding(f"{text} Delete it.", site.step, edits[:1], (), _resource(site))
    for changed, was in original.items():
        if changed.form is Form.WAIT and was and changed.second == scopes.second(Form.WAIT, was.dst_stage, 0):
            continue  # as for TOP_OF_PIPE and ALL_COMMANDS
        if changed.stated is None:
            name = wording.site_name(model, changed)
            sentences.append(f"Nothing needs {name}: every access is safe without it. Delete it.")
        elif was is not None and changed.legacy:
            was = scopes.as_legacy(was)
            if any(was.without(changed.issued or was)) and not same_meaning(was, changed.stated):
                sentences.append(_narrowed(model, changed, was, changed.stated))
        elif was is not None and not same_meaning(was, changed.stated):
            sentences.append(_narrowed(model, changed, was, changed.stated))
    return _finding(" ".join(sentences), site.step, edits, site.keys, _resource(site)) if sentences else None


def _with_partners(was: Bits, now: Bits) -> Bits:
    """Naming both test stages, or an attachment's read with its write, is a habit worth keeping.

    The partner is needed as soon as a load or store op changes, so it is not called waste.
    """
    for field, partners in _PARTNERS:
        if now[field] & partners:
            now = now.with_field(field, now[field] | was[field] & partners)
    return now


def _surplus(trials: Trials) -> list[Finding]:
    model = trials.model
    found: list[tuple[Finding, Changes, list[int]]] = []
    trials.effort = EFFORT
    minimize(trials, signals=False)
    for site, was in list(trials.original.items()):
        if was and site.stated and (kept := _with_partners(was, site.stated)) != site.stated:
            trials.holds({site: kept}, keep=True)
    for event, steps in events_of(trials).items():
        if steps[0] in trials.removed:
            places = wording.listed([model.places[step] for step in steps])
            text = f"Nothing needs the event {event}: every access is safe without it. Delete {places}."
            found.append((_finding(text, steps[0], [Remove(step) for step in steps]), {}, steps))
    for step, part in model.parts.items():
        changed = [site for site in part.sites if trials.original.get(site, site.stated) != site.stated]
        if step in trials.removed or not changed:
            continue
        whole = len(changed[0].call) > 1 or all(site.stated is None for site in part.sites)
        for sites in [changed] if whole else [[site] for site in changed]:
            if finding := _piece(trials, {site: trials.original[site] for site in sites}):
                found.append((finding, {site: site.stated for site in sites}, []))
    entangled = trials.entangled
    trials.undo()
    trials.effort = EFFORT
    return [
        finding
        for finding, changes, steps in found
        if not entangled or trials.holds(changes or _sites_gone(model, steps), remove=steps)
    ]


def _sites_gone(model: Model, steps: list[int]) -> Changes:
    return {site: None for step in steps for site in model.parts[step].sites}


def empty_calls(model: Model) -> Iterator[Finding]:
    for step, part in model.parts.items():
        if isinstance(part.placed.step, ops.Barrier) and not part.sites:
            text = f"The barrier in {model.places[step]} has no entry, so it does nothing. Delete it."
            yield _finding(text, step, [Remove(step)])


def is_sound(path: Path, known: Model) -> bool:
    """Whether a path has no fault, and no more that is unclear than `known` has."""
    model = Model(path)
    unclear = len({pair.key for pair in model.pairs if pair.unclear})
    return (
        not model.broken
        and not any(finding.kind.is_fault for finding in model.invalid)
        and unclear <= len({pair.key for pair in known.pairs if pair.unclear})
    )


def _is_idle(model: Model, touch: Touch, reach: int | None) -> bool:
    """Whether a transition leads to the layout that the image has, or to one that nothing expects."""
    part, new = touch.side.part, touch.act.layout
    assert isinstance(part, ImageRange) and new
    if all(
        layouts.matches(part, h.layout, new) for h in layouts.held(model, touch.copy, part, touch.time, reach)
    ):
        return True
    if following := layouts.next_uses(model, touch.copy, part, touch.time, reach):
        return not any(map(layouts.expected, following))
    # Beyond the frames that were played, the next frame begins as this one did.
    if not model.path.repeat or touch.frame != model.timeline.frames - 1:
        return True
    touches = model.by_copy[touch.copy]
    start = touches[bisect_left(touches, touch.frame, key=lambda other: other.frame)].time - 1
    wrapped = layouts.next_uses(model, touch.copy, part, start, reach)
    return not any(layouts.expected(other) for other in wrapped if other.time <= touch.time)


def idle_transitions(model: Model, reach: int | None = None) -> Iterator[Site]:
    """Transitions that may be needless. Only an analysis of the path without one can tell."""
    by_site: dict[Site, list[Touch]] = {}
    for touch in model.timeline.touches:
        site = touch.follows[0].src_site if touch.follows else None
        if site and site.transfers and touch.side.role == Operation.TRANSITION:
            by_site.setdefault(site, []).append(touch)
    return (
        site for site, touches in by_site.items() if all(_is_idle(model, touch, reach) for touch in touches)
    )


def removal(model: Model, site: Site) -> Remove:
    """Of an entry, or of the barrier call that has no other."""
    alone = len(model.parts[site.step].sites) == 1 and isinstance(site.placed.step, ops.Barrier)
    return Remove(site.step, () if alone else site.keys)


def _transitions(model: Model) -> Iterator[Finding]:
    """A frame that does not repeat may leave a layout for frames that the path does not show."""
    for site in islice(idle_transitions(model, _REACH), _MOST_TRANSITIONS if model.path.repeat else 0):
        edit = removal(model, site)
        if is_sound(follow(model.path, [edit]), model):
            name = wording.site_name(model, site)
            text = f"Nothing needs the layout transition in {name}: no access depends on it. Delete it."
            yield _finding(text, site.step, [edit], site.keys, _resource(site))


def waste(trials: Trials) -> list[Finding]:
    """Each piece of advice can be followed by itself."""
    model = trials.model
    found = [*empty_calls(model), *_transitions(model)]
    gone = {(finding.second, finding.keys) for finding in found}
    found += [finding for finding in _surplus(trials) if (finding.second, finding.keys) not in gone]
    needless = {finding.second or 0 for finding in found if finding.advice == (Remove(finding.second or 0),)}
    found += held_back(model, needless)
    found += merged_masks(trials, {(finding.second, finding.keys) for finding in found})
    return sorted(found, key=lambda finding: model.order[finding.second or 0])
