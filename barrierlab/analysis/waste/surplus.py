"""Reports the dependencies and bits that nothing needs, in a path that has no certain fault."""

from collections.abc import Iterator
from functools import cache

from barrierlab.analysis.advice import Edit, Remove
from barrierlab.analysis.compile import scopes
from barrierlab.analysis.compile.records import MaskSite
from barrierlab.analysis.compile.scopes import Bits, Form
from barrierlab.analysis.explain import wording
from barrierlab.analysis.findings import Finding, Kind
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.waste import transitions
from barrierlab.analysis.waste.narrowing import events_of, minimize
from barrierlab.analysis.waste.serialized import held_back, merged_masks
from barrierlab.analysis.waste.trials import Changes, Trials
from barrierlab.path import steps as ops
from barrierlab.path.mentions import Keys
from barrierlab.path.wording import capitalized
from barrierlab.progress import Cancelled
from barrierlab.words import plural

NEEDLESS, TOO_WIDE = "needless-dependency", "mask-too-wide"
_WASTE = Kind.WASTE


def _finding(
    rule: str, text: str, step: int, advice: list[Edit], keys: Keys = (), resource: str | None = None
) -> Finding:
    return Finding(
        _WASTE, text, resource, None, step, culprit=step, keys=keys, advice=tuple(advice), rule=rule
    )


def _resource(site: MaskSite) -> str | None:
    entries = site.placed.step.__dict__.get("barriers")
    ref = entries[site.keys[1]].resource if entries else None
    return ref.name if ref else None


@cache
def _surplus_text(form: Form, legacy: bool, was: Bits, now: Bits, issued: Bits | None) -> str | None:
    was = scopes.as_legacy(was) if legacy else was
    if not any(was.without(issued or was)):
        return None
    if form is Form.WAIT and not now.dst_stage:
        return "protects nothing: no access after it needs what its signal covers."
    if not any(now.without(was)):
        return (
            "has mask bits that nothing needs. Drop "
            f"{wording.bits_in_fields(form, was.without(now), 'from')}."
        )
    single = form in (Form.WAIT, Form.SIGNAL)
    enough = wording.stages(now.src_stage | now.dst_stage) if single else wording.masks_text(now)
    text = f"is wider than needed. {enough} is enough."
    if (was.src_stage & ~now.src_stage | was.dst_stage & ~now.dst_stage) & scopes.ALL_COMMANDS:
        text += " ALL_COMMANDS also holds up any independent work."
    return text


def _piece(trials: Trials, original: Changes) -> Finding | None:
    """One site's change, or all of one call's where its entries share their stages or all go."""
    model, site = trials.model, next(iter(original))
    step, edits, sentences, rule = site.step, trials.edits(original), [], NEEDLESS
    if edits and type(edits[0]) is Remove and not edits[0].keys:
        text = (
            f"Nothing needs the barrier in {model.places[step]}: every access is safe without it. Delete it."
        )
        return _finding(NEEDLESS, text, step, edits[:1], (), _resource(site))
    for changed, was in original.items():
        name = wording.site_name(model, changed)
        if changed.stated is None:
            sentences.append(f"Nothing needs {name}: every access is safe without it. Delete it.")
            continue
        rule = TOO_WIDE
        if was and (said := _surplus_text(changed.form, changed.legacy, was, changed.stated, changed.issued)):
            sentences.append(f"{capitalized(name)} {said}")
    return _finding(rule, " ".join(sentences), step, edits, site.keys, _resource(site)) if sentences else None


def _pieces(trials: Trials) -> Iterator[Changes]:
    """The sites that changed, with what they stated, in the sets that can be advised by themselves."""
    original = trials.original
    for step, part in trials.model.parts.items():
        if not (sites := part.sites) or step in trials.removed:
            continue
        changed = {}
        for site in sites:
            if (was := original.get(site, site.stated)) != site.stated:
                changed[site] = was
        if len(changed) > 1 and not sites[0].call[1:] and any(site.stated for site in sites):
            yield from ({site: was} for site, was in changed.items())
        elif changed:
            yield changed


def _surplus(trials: Trials) -> list[Finding]:
    model = trials.model
    found: list[tuple[Finding, Changes, list[int]]] = []
    try:
        minimize(trials)
    except Cancelled:
        trials.undo()
        raise
    for event, steps in events_of(trials).items():
        if steps[0] in trials.removed:
            places = wording.listed([model.places[step] for step in steps])
            text = f"Nothing needs the event {event}: every access is safe without it. Delete {places}."
            found.append((_finding(NEEDLESS, text, steps[0], [Remove(step) for step in steps]), {}, steps))
    for piece in _pieces(trials):
        if finding := _piece(trials, piece):
            found.append((finding, {site: site.stated for site in piece} if trials.entangled else {}, []))
    entangled = trials.entangled
    trials.undo()
    return [
        finding
        for finding, changes, steps in found
        if not entangled or trials.holds(changes or _sites_gone(model, steps), remove=steps)
    ]


def _sites_gone(model: Model, steps: list[int]) -> Changes:
    return {site: None for step in steps for site in model.parts[step].sites}


def empty_calls(model: Model) -> Iterator[Finding]:
    for step, part in model.parts.items():
        if not part.sites and type(part.placed.step) is ops.Barrier and not part.placed.step.in_doubt:
            text = f"The barrier in {model.places[step]} has no entry, so it does nothing. Delete it."
            yield _finding(NEEDLESS, text, step, [Remove(step)])


def _transitions(trials: Trials) -> Iterator[Finding]:
    model = trials.model
    for site in (site for sites in transitions.needless(trials) for site in sites):
        what = "ownership transfer" if site.form in (Form.RELEASE, Form.ACQUIRE) else "layout transition"
        name, edit = wording.site_name(model, site), transitions.removal(model, site)
        text = f"Nothing needs the {what} in {name}: no access depends on it. Delete it."
        yield _finding("needless-transition", text, site.step, [edit], site.keys, _resource(site))


def withheld(trials: Trials) -> Iterator[Finding]:
    """A note on the synchronization that may be waste, though nothing is said of it."""
    kept = {
        site.step
        for site, floor in trials.limits.floors.items()
        if any(floor) and site.form is not Form.SIGNAL
    }
    if kept:
        text = (
            f"The masks of {plural(len(kept), 'step')} are not judged for waste: an unseen access, the host "
            "or a frame outside the path may need them."
        )
        yield Finding(Kind.NOTE, text, rule="advice-withheld")


def _movable(trials: Trials, needless: set[int]) -> Iterator[Finding]:
    kept = {*trials.limits.pinned, *(site.step for site in (*trials.limits.floors, *trials.limits.computed))}
    found = held_back(trials.model, needless | kept)
    return (finding for finding in found if finding.second not in kept)


def splittable(trials: Trials, reported: set[tuple[int | None, Keys]]) -> Iterator[Finding]:
    kept = {(site.step, site.keys) for site in (*trials.limits.floors, *trials.limits.computed)}
    return merged_masks(trials, reported | kept)


def _reordered(trials: Trials, found: list[Finding]) -> list[Finding]:
    """What to move or split, of the steps that `found` leaves alone."""
    only_edits = (finding.advice[0] for finding in found if len(finding.advice) == 1)
    needless = {edit.step for edit in only_edits if type(edit) is Remove and not edit.keys}
    moves = [*_movable(trials, needless)]
    return [*moves, *splittable(trials, {(finding.second, finding.keys) for finding in (*found, *moves)})]


def beyond_masks(trials: Trials, found: list[Finding]) -> list[Finding]:
    """The waste that no narrower mask removes. `found` is the waste that one does."""
    gone = [*empty_calls(trials.model), *_transitions(trials)]
    return [*gone, *_reordered(trials, [*gone, *found])]


def waste(trials: Trials) -> list[Finding]:
    """Each piece of advice can be followed by itself."""
    model = trials.model
    found = [*empty_calls(model), *_transitions(trials)]
    gone = {(finding.second, finding.keys) for finding in found}
    found += [f for f in _surplus(trials) if (f.second, f.keys) not in gone and (f.second, ()) not in gone]
    found += _reordered(trials, found)
    order = model.order
    return [*sorted(found, key=lambda finding: order[finding.second or 0]), *withheld(trials)]
