"""The same frame with no barrier, entry or bit to spare."""

from barrierlab.analysis.advice import Edit, Remove, follow
from barrierlab.analysis.check import analyze
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.hazards.narrowing import minimize
from barrierlab.analysis.hazards.scopes import Form
from barrierlab.analysis.hazards.serialized import merged_masks
from barrierlab.analysis.hazards.trials import Trials
from barrierlab.analysis.hazards.waste import empty_calls, idle_transitions, is_sound, removal
from barrierlab.path.model import Path
from barrierlab.repair.fix import without_hazards
from barrierlab.repair.result import Repair, repaired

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


def _round(path: Path) -> Path:
    model = Model(path)
    if (lighter := _without_transitions(model)) is not path:
        return lighter
    trials = Trials(model)
    splits = [edit for finding in merged_masks(trials, ()) for edit in finding.advice]
    trials.effort = 10 * _EFFORT
    minimize(trials, signals=True)
    edits = trials.edits(trials.original, trials.removed)
    edits += (Remove(finding.second or 0) for finding in empty_calls(model))
    return follow(path, edits or splits) if edits or splits else path


def tighten(path: Path) -> Repair:
    """A path with faults stays as it is: what protects nothing there may be just what needs mending."""
    if faults := analyze(path, waste=False).faults:
        return Repair(path, (), faults)
    tight, seen = without_hazards(Model(path)).path, []  # an unclear chain gets a real stage first
    while tight.all_steps not in seen:
        seen.append(tight.all_steps)
        tighter = _round(tight)
        if tighter is not tight and not analyze(tighter, waste=False).faults:
            tight = tighter
    return repaired(path, tight, analyze(tight, waste=False).faults)
