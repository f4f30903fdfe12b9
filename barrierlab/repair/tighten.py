"""Follows all advice to remove, narrow or split, until none is left."""

from collections.abc import Collection

from barrierlab.analysis.advice import Edit, Remove, SetValue, follow
from barrierlab.analysis.check import Analysis
from barrierlab.analysis.compile import scopes
from barrierlab.analysis.compile.scopes import Form
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.waste import transitions
from barrierlab.analysis.waste.narrowing import minimize
from barrierlab.analysis.waste.surplus import empty_calls, splittable, withheld
from barrierlab.analysis.waste.trials import Trials
from barrierlab.path.model import Path
from barrierlab.repair.by_site import tighten_by_site
from barrierlab.repair.fix import without_hazards
from barrierlab.repair.result import Repair, repaired
from barrierlab.spec.tables import Access, Stage


def _within_graphics(model: Model) -> Path:
    """A subpass runs only graphics stages, so ALL_COMMANDS on its side of a dependency becomes ALL_GRAPHICS.

    Else other barriers would be cut down to chain with it by a stage that no narrower mask may name there.
    """
    edits: list[Edit] = []
    for site in (site for part in model.parts.values() for site in part.sites if site.form is Form.SUBPASS):
        assert site.stated
        for dependency in site.dependencies[:1]:
            sides = (
                (0, dependency.src_on, scopes.ALL_AS_SOURCE),
                (2, dependency.dst_on, scopes.ALL_AS_DESTINATION),
            )
            for field, runs_on, whole in sides:
                if runs_on.parent and site.stated[field] & whole:
                    stages = site.stated[field] & ~whole | Stage.ALL_GRAPHICS
                    accesses = site.stated[field + 1] & scopes.possible_accesses(stages, site.legacy)
                    edits.append(SetValue(site.step, site.field_keys(field), Stage(stages)))
                    edits.append(SetValue(site.step, site.field_keys(field + 1), Access(accesses)))
    return follow(model.path, edits) if edits else model.path


def _with_real_chains(model: Model) -> Path:
    """Each chain gets a real stage, in which work can be done."""
    if (confined := _within_graphics(model)) is not model.path:
        confined = without_hazards(model.of(confined)).path
        if not Analysis(confined, earlier=model.frame).report(waste=False).faults_as_stated:
            return confined
    return without_hazards(model).path


def _edits(trials: Trials) -> list[Edit]:
    if gone := next(transitions.needless(trials), None):
        return [transitions.removal(trials.model, site) for site in gone]
    splits = [edit for finding in splittable(trials, set()) for edit in finding.advice]
    minimize(trials)
    edits = trials.edits(trials.original, trials.removed)
    return [*edits, *(Remove(finding.second or 0) for finding in empty_calls(trials.model))] or splits


def tighten(path: Path, unread: Collection[int] | None = None) -> Repair:
    """A path with a certain fault stays as it is. `unread` is as for `Analysis`."""
    if path.sites:
        return tighten_by_site(path, unread)
    analysis = Analysis(path, unread=unread)
    report, trials = analysis.report(waste=False), analysis.advice_trials
    del analysis  # one model at a time: a large frame's takes hundreds of megabytes
    if trials is None:
        return repaired(path, path, report)
    tight, seen = path, []
    if not trials.has_blind_spots and (tight := _with_real_chains(trials.model)) is not path:
        trials = Analysis(tight, unread=unread, earlier=trials.model.frame).advice_trials
        assert trials
    notes = tuple(withheld(trials))
    while tight.all_steps not in seen and (edits := _edits(trials)):
        seen.append(tight.all_steps)
        frame, trials = trials.model.frame, None
        tighter = Analysis(follow(tight, edits), unread=unread, earlier=frame)
        verdict, trials = tighter.report(waste=False), tighter.advice_trials
        if not trials or len(verdict.possible_faults) > len(report.possible_faults):
            break
        tight, report, notes = tighter.path, verdict, tuple(withheld(trials))
        del frame, edits, tighter
    return repaired(path, tight, report, notes)
