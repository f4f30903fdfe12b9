"""The same frame with no barrier, entry or bit to spare."""

from barrierlab.analysis.advice import Edit, Remove, SetValue, follow
from barrierlab.analysis.check import analyze
from barrierlab.analysis.hazards import scopes
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.hazards.narrowing import minimize
from barrierlab.analysis.hazards.scopes import Form
from barrierlab.analysis.hazards.serialized import merged_masks
from barrierlab.analysis.hazards.trials import Trials
from barrierlab.analysis.hazards.waste import empty_calls, idle_transitions, is_sound, removal
from barrierlab.analysis.validity.signals import rest_on_stages
from barrierlab.path.model import Path
from barrierlab.repair.fix import without_hazards
from barrierlab.repair.result import Repair, repaired
from barrierlab.spec.tables import Access, Stage

# How many steps may be looked at in all, where a change can be judged only by checking the whole path.
_EFFORT = 100_000


def _without_transitions(model: Model) -> Path:
    """Drops the layout transitions and ownership transfers that nothing needs."""
    idle = [removal(model, site) for site in idle_transitions(model)]
    if idle and is_sound(path := follow(model.path, idle), model):
        return path
    sites = (site for part in model.parts.values() for site in part.sites)
    others = [removal(model, site) for site in sites if site.form in (Form.RELEASE, Form.ACQUIRE)]
    gone: list[Edit] = []
    for edit in list(dict.fromkeys([*idle, *reversed(others)]))[: _EFFORT // (len(model.parts) or 1)]:
        if is_sound(follow(model.path, [*gone, edit]), model):
            gone.append(edit)
    return follow(model.path, gone) if gone else model.path


def _within_graphics(model: Model) -> Path:
    """A subpass runs only graphics stages, so ALL_COMMANDS on its side of a dependency becomes ALL_GRAPHICS.

    Else other barriers would be cut down to chain with it by a stage that no narrower mask may name there.
    """
    edits: list[Edit] = []
    for site in (site for part in model.parts.values() for site in part.sites if site.form is Form.SUBPASS):
        assert site.stated
        for link in site.links[:1]:
            sides = (0, link.src_lane, scopes.ALL_AS_SOURCE), (2, link.dst_lane, scopes.ALL_AS_DESTINATION)
            for field, lane, whole in sides:
                if lane.parent and site.stated[field] & whole:
                    stages = site.stated[field] & ~whole | Stage.ALL_GRAPHICS
                    accesses = site.stated[field + 1] & scopes.possible_accesses(stages)
                    edits.append(SetValue(site.step, site.field_keys(field), Stage(stages)))
                    edits.append(SetValue(site.step, site.field_keys(field + 1), Access(accesses)))
    return follow(model.path, edits) if edits else model.path


def _certain(path: Path) -> Path:
    """Each chain gets a real stage, in which work can be done."""
    model = Model(path)
    if (confined := _within_graphics(model)) is not path:
        confined = without_hazards(Model(confined)).path
        if not analyze(confined, waste=False).faults:
            return confined
    return without_hazards(model).path


def _round(path: Path) -> Path:
    model = Model(path)
    if (lighter := _without_transitions(model)) is not path:
        return lighter
    trials = Trials(model)
    splits = [edit for finding in merged_masks(trials, ()) for edit in finding.advice]
    trials.effort = _EFFORT // 2 if rest_on_stages(path) else 10 * _EFFORT  # there, every change takes effort
    minimize(trials, signals=True)
    edits = trials.edits(trials.original, trials.removed)
    edits += (Remove(finding.second or 0) for finding in empty_calls(model))
    return follow(path, edits or splits) if edits or splits else path


def tighten(path: Path) -> Repair:
    """A path with faults stays as it is: what protects nothing there may be just what needs mending."""
    if faults := analyze(path, waste=False).faults:
        return Repair(path, (), faults)
    tight, seen = _certain(path), []
    while tight.all_steps not in seen:
        seen.append(tight.all_steps)
        tighter = _round(tight)
        if tighter is not tight and not analyze(tighter, waste=False).faults:
            tight = tighter
    return repaired(path, tight, analyze(tight, waste=False).faults)
