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


def _finding(
    rule: str, text: str, step: int, advice: list[Edit], keys: Keys = (), resource: str | None = None
) -> Finding:
    return Finding(
        Kind.WASTE, text, resource, second=step, culprit=step, keys=keys, advice=tuple(advice), rule=rule
    )


def _resource(site: MaskSite) -> str | None:
    entries = getattr(site.placed.step, "barriers", ())
    ref = entries[site.keys[1]].resource if entries else None
    return ref.name if ref else None


@cache
def _surplus_text(form: Form, was: Bits, now: Bits) -> str:
    if form is Form.WAIT and not now.dst_stage:
        return "protects nothing: no access after it needs what its signal covers."
    if not any(now.without(was)):
        return f"has more than anything needs. Drop {wording.bits_in_fields(form, was.without(now), 'from')}."
    single = form in (Form.WAIT, Form.SIGNAL)
    enough = wording.stages(now.src_stage | now.dst_stage) if single else wording.masks_text(now)
    text = f"is wider than anything needs. {enough} is enough."
    if (was.src_stage & ~now.src_stage | was.dst_stage & ~now.dst_stage) & scopes.ALL_COMMANDS:
        text += " ALL_COMMANDS also holds up any independent work."
    return text


def _piece(trials: Trials, original: Changes) -> Finding | None:
    """One site's change, or all of one call's where its entries share their stages or all go."""
    model, site = trials.model, next(iter(original))
    edits, sentences = trials.edits(original), []
    if edits and isinstance(edits[0], Remove) and not edits[0].keys:
        text = f"Nothing needs the barrier in {model.places[site.step]}: every access is safe without it."
        return _finding(NEEDLESS, f"{text} Delete it.", site.step, edits[:1], (), _resource(site))
    for changed, was in original.items():
        if changed.stated is None:
            name = wording.site_name(model, changed)
            sentences.append(f"Nothing needs {name}: every access is safe without it. Delete it.")
        elif was is not None:
            was = scopes.as_legacy(was) if changed.legacy else was
            if any(was.without(changed.issued or was)):
                name = capitalized(wording.site_name(model, changed))
                sentences.append(f"{name} {_surplus_text(changed.form, was, changed.stated)}")
    rule = NEEDLESS if all(changed.stated is None for changed in original) else TOO_WIDE
    return (
        _finding(rule, " ".join(sentences), site.step, edits, site.keys, _resource(site))
        if sentences
        else None
    )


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
    return [
        finding
        for finding, changes, steps in found
        if not entangled or trials.holds(changes or _sites_gone(model, steps), remove=steps)
    ]


def _sites_gone(model: Model, steps: list[int]) -> Changes:
    return {site: None for step in steps for site in model.parts[step].sites}


def empty_calls(model: Model) -> Iterator[Finding]:
    for step, part in model.parts.items():
        if isinstance(part.placed.step, ops.Barrier) and not part.sites and not part.placed.step.in_doubt:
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
    kept = {*trials.limits.pinned, *(site.step for site in trials.limits.floors)}
    found = held_back(trials.model, needless | kept)
    return (finding for finding in found if finding.second not in kept)


def splittable(trials: Trials, reported: set[tuple[int | None, Keys]]) -> Iterator[Finding]:
    kept = {(site.step, site.keys) for site in trials.limits.floors}
    return merged_masks(trials, reported | kept)


def waste(trials: Trials) -> list[Finding]:
    """Each piece of advice can be followed by itself."""
    model = trials.model
    found = [*empty_calls(model), *_transitions(trials)]
    gone = {(finding.second, finding.keys) for finding in found}
    found += [f for f in _surplus(trials) if not {(f.second, f.keys), (f.second, ())} & gone]
    needless = {
        e.step for f in found for e in f.advice if isinstance(e, Remove) and not e.keys and len(f.advice) == 1
    }
    found += _movable(trials, needless)
    found += splittable(trials, {(finding.second, finding.keys) for finding in found})
    return [*sorted(found, key=lambda finding: model.order[finding.second or 0]), *withheld(trials)]
