"""Removes a path's hazards with the smallest edits that analysis advises."""

from collections import Counter
from collections.abc import Callable

from barrierlab.analysis.advice import AddBits, Append, Declare, Edit, Insert, Move, Remove, SetValue, follow
from barrierlab.analysis.certainty import rests_on_guess
from barrierlab.analysis.check import Analysis
from barrierlab.analysis.compile import scopes
from barrierlab.analysis.compile.records import Pair
from barrierlab.analysis.compile.scopes import Bits, Form
from barrierlab.analysis.explain import markers
from barrierlab.analysis.explain.remedies import new_barrier, remedy
from barrierlab.analysis.explain.verdicts import distinct
from barrierlab.analysis.explain.within_call import races_within_calls
from barrierlab.analysis.findings import Report
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.waste.serialized import merged_masks
from barrierlab.analysis.waste.trials import Trials
from barrierlab.path.model import Path
from barrierlab.path.steps import Barrier, SetEvent, Submit
from barrierlab.progress import report
from barrierlab.repair.calls import one_call_per_place
from barrierlab.repair.invalid import made_valid
from barrierlab.repair.result import Repair, repaired
from barrierlab.repair.transitions import all_transitions
from barrierlab.words import plural

# One edit often removes several hazards, so those that overlap wait for the next round. That takes an
# analysis for each, so once this many steps were looked at, every hazard gets its edit at once.
_CAREFUL_EFFORT = 20_000
_MOST_STALLED = 100  # rounds in a row that leave no fewer hazards: the remedies then go round in circles

Choice = tuple[Pair, tuple[Edit, ...]]
Allowed = Callable[[Edit], bool]


def _invalid(model: Model) -> int:
    return sum(finding.kind.is_fault for finding in model.invalid)


def _choices(
    model: Model, pairs: list[Pair], failures: Counter[object], careful: bool, allowed: Allowed
) -> list[Choice]:
    chosen: list[Choice] = []
    rewritten: set[int] = set()
    busy_until, apart = 0, 0
    for pair in sorted(distinct(pairs), key=lambda pair: (abs(pair.frames_apart), pair.second.time)):
        if careful and chosen and (pair.first.time <= busy_until or abs(pair.frames_apart) > apart):
            continue
        advice = new_barrier(model, pair) if failures[pair.key] else remedy(model, pair).advice
        if not all(map(allowed, advice)):
            advice = new_barrier(model, pair)
            advice = advice if all(map(allowed, advice)) else ()
        # Two remedies that each move or rewrite a step, as splitting its pass does, cannot both be followed.
        targets = {edit.step for edit in advice if isinstance(edit, SetValue | Move)}
        if any(isinstance(edit, Insert | Move) for edit in advice) and targets & rewritten:
            continue
        rewritten |= {edit.step for edit in advice if isinstance(edit, SetValue | Move | AddBits | Append)}
        chosen.append((pair, advice))
        if advice:
            busy_until, apart = pair.second.time, abs(pair.frames_apart)
    return chosen


def without_hazards(model: Model, allowed: Allowed = lambda _: True) -> Model:
    """Chains that the spec leaves open are mended too, as syncval rejects some of them.

    A remedy that would make the path invalid, that changes nothing, or that has failed, is not followed.
    """
    failures: Counter[object] = Counter()  # after one a new barrier is tried, and after two nothing
    followed: set[object] = set()
    effort = _CAREFUL_EFFORT
    fewest, stalled = len(model.open_pairs) + 1, 0
    while stalled < _MOST_STALLED:
        pairs = [pair for pair in model.open_pairs if failures[pair.key] < 2 and pair.chains != ()]
        report(f"Repairing {plural(len(pairs), 'hazard')}")
        fewest, stalled = min(fewest, len(pairs)), 0 if len(pairs) < fewest else stalled + 1
        offered = _choices(model, pairs, failures, effort > 0, allowed)
        if not offered:
            break
        effort -= len(model.path.all_steps)
        chosen = []
        for pair, advice in offered:
            if advice and (pair.key, advice) not in followed:
                chosen.append((pair, advice))
            else:
                failures[pair.key] += 1 if advice else 2
        while chosen:
            edited = follow(model.path, (edit for _, advice in chosen for edit in advice))
            if edited != model.path and _invalid(new := model.of(edited)) <= _invalid(model):
                model = new
                followed.update((pair.key, advice) for pair, advice in chosen)
                break
            if len(chosen) == 1:
                failures[chosen[0][0].key] += 1
            chosen = chosen[: len(chosen) // 2]
    return model


def _pruned(before: Model, model: Model) -> Path:
    """Takes back what a later edit made needless. Nothing goes that the path had before."""
    trials = Trials(model)
    sites = [site for part in reversed(model.parts.values()) for site in reversed(part.sites)]
    had = {site: before.site(site.step, site.keys) for site in sites}
    for site in sites:
        if had[site] is None and not site.transfers and site.form in (Form.BARRIER, Form.SUBPASS, Form.SELF):
            trials.holds({site: None}, keep=True)
    for site, was in had.items():
        if was and len(before.parts[site.step].sites) > len(model.parts[site.step].sites):
            continue  # signals were joined, so their places no longer match
        for field in (1, 3, 0, 2) if site.stated and not site.legacy else ():
            assert site.stated
            own = (was and was.stated) or Bits()
            for bit in scopes.each_bit(site.stated[field] & ~own[field]):
                trials.holds({site: site.stated.with_field(field, site.stated[field] & ~bit)}, keep=True)
    edits = trials.edits(trials.original)
    trials.undo()
    return _without_idle_semaphores(before.path, follow(model.path, edits) if edits else model.path)


def _without_idle_semaphores(before: Path, path: Path) -> Path:
    """Drops the new timelines that have lost all their stages."""
    idle = {
        name for name, made in path.semaphores.items() if made.type == "timeline"
    } - before.semaphores.keys()
    uses = [
        (Remove(step.id, (field, index)), use)
        for step in path.all_steps
        if idle and isinstance(step, Submit)
        for field in ("wait", "signal")
        for index, use in enumerate(getattr(step, field))
    ]
    idle -= {use.semaphore for _, use in uses if use.stage}
    if not idle:
        return path
    path = follow(path, (edit for edit, use in uses if use.semaphore in idle))
    return path.but(semaphores={name: made for name, made in path.semaphores.items() if name not in idle})


def _open_pairs(model: Model) -> set[object]:
    """The conflicts that are hazards or unclear, whichever calls their transitions stand in."""
    return {(p.kind, p.first.copy, p.first.memory.part, p.second.memory.part) for p in model.open_pairs}


def _gathered(before: Path, model: Model, into_own: bool = True) -> Model:
    def holds(path: Path) -> bool:
        new = model.of(path)
        return _invalid(new) <= _invalid(model) and _open_pairs(new) <= _open_pairs(model)

    gathered = one_call_per_place(before, model.path, holds, into_own)
    return model if gathered is model.path else model.of(gathered)


def _split(earlier: Model, path: Path, before: Path) -> Path:
    """Splits each new entry that ties independent work together."""
    new = {step.id: step for step in path.all_steps if step.id not in before.positions()}
    entries = (entry for step in new.values() if isinstance(step, Barrier) for entry in step.barriers)
    if not any(entry.src_stage.bit_count() > 1 and not entry.transitions for entry in entries):
        return path
    found = merged_masks(Trials(earlier.of(path)), ())
    edits = [edit for finding in found if finding.second in new for edit in finding.advice]
    return follow(path, edits) if edits else path


def with_added_barriers(path: Path) -> Path:
    """Mends what new barrier calls can mend. Every step and declaration of the path stays as it is."""

    def allowed(edit: Edit) -> bool:
        if isinstance(edit, Insert):
            return isinstance(edit.new, Barrier)
        return not isinstance(edit, Declare) and edit.step > 0 and edit.step not in path.positions()

    model = before = Model(path)
    is_guess = rests_on_guess(before.frame)
    doubted = {fault.resource for fault in before.invalid if fault.kind.is_fault and is_guess(fault)}
    if transitions := list(all_transitions(before, doubted, only_add=True)):
        model = before.of(one_call_per_place(path, follow(path, transitions), bool, into_own=False))
    model = without_hazards(model, allowed)
    if model.path is path:
        return path
    return _split(model, _pruned(before, _gathered(path, model, into_own=False)), path)


def fix(path: Path) -> Repair:
    before = Model(path)
    if not before.broken and not _invalid(before) and not markers.marker_races(before):
        return repaired(path, path, Report((*before.invalid, *races_within_calls(before))))
    valid = made_valid(before, False, rests_on_guess(before.frame))
    model = before
    if valid is not path:  # gathered first, so that no hazard is mended by a chain from one call to the next
        count = _invalid(before.of(valid))
        model = before.of(
            one_call_per_place(path, valid, lambda joined: _invalid(before.of(joined)) <= count)
        )
    model = without_hazards(model)
    if _invalid(model) and any(isinstance(step, SetEvent) for step in path.all_steps):
        valid = made_valid(model, True, rests_on_guess(model.frame))
        model = without_hazards(model.of(valid))
    fixed = _pruned(before, _gathered(path, model)) if model.path is not path else path
    left = Analysis(fixed, earlier=model).report(waste=False)
    if stages := [edit for found in left.findings if found.rule == markers.RULE for edit in found.advice]:
        fixed = follow(fixed, stages)
        left = Analysis(fixed, earlier=model).report(waste=False)
    return repaired(path, fixed, left)
