"""Repairs and tightens a capture as its program can be changed: alike at every use of a call site."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator

from barrierlab.analysis.advice import follow
from barrierlab.analysis.check import Analysis
from barrierlab.analysis.findings import Finding, Kind, Report
from barrierlab.analysis.groups import Group, grouped
from barrierlab.analysis.sites import USES_DIFFER, Sites, masks_of
from barrierlab.analysis.waste.serialized import SPLIT
from barrierlab.analysis.waste.surplus import NEEDLESS, TOO_WIDE
from barrierlab.path.model import Path
from barrierlab.repair.fix import fix
from barrierlab.repair.result import Repair, repaired

_MOST_ROUNDS = 50
_CAREFUL_ROUNDS = 20  # one change often mends the faults of other sites, so at first each has its own round


def _sentence(group: Group) -> str:
    at = group.findings[0].at
    return f"{at.site}: {at.change or group.text}" if at else group.text


def _uneven(old: Path, new: Path) -> Iterator[Finding]:
    """A note for each site whose uses were alike, and no longer are."""
    sites, outcomes = Sites(old), defaultdict[Hashable, dict[Hashable, int]](dict)
    added_before = {
        b.id for a, b in zip(new.all_steps, new.all_steps[1:], strict=False) if not old.step(a.id)
    }
    for step in old.all_steps:
        now = new.step(step.id)
        site = sites.of(step, created=True)
        outcomes[site, masks_of(step)].setdefault(now and masks_of(now), step.id)
        outcomes[sites.of(step), None].setdefault(step.id in added_before, step.id)
    uneven = (key[0] for key, seen in outcomes.items() if len(seen) > 1)  # type: ignore[index]
    for site in dict.fromkeys(filter(None, uneven)):
        text = f"The repair differs between the uses of {site}, so no single change of that line can make it."
        yield Finding(Kind.NOTE, text, rule=USES_DIFFER)


def fix_by_site(path: Path) -> Repair:
    """What no change of a site mends is repaired step by step, and a note says so."""
    if not path.sites:
        return fix(path)
    analysis, changes, followed = Analysis(path), list[str](), set[object]()
    for number in range(_MOST_ROUNDS):
        groups = grouped(analysis.report(waste=False).faults_as_stated)
        by_advice = {g.advice: g for g in reversed(groups) if g.findings[0].at and g.advice}
        chosen = [group for advice, group in reversed(by_advice.items()) if advice not in followed]
        if not chosen:
            break
        chosen = chosen[:1] if number < _CAREFUL_ROUNDS else chosen
        followed.update(group.advice for group in chosen)
        changes += map(_sentence, chosen)
        analysis = analysis.edited(follow(analysis.path, (edit for g in chosen for edit in g.advice)))
    rest = fix(analysis.path)
    whole = repaired(path, rest.path, Report((*rest.remaining, *rest.possible)))
    if rest.changes:
        return whole._replace(remarks=tuple(_uneven(path, rest.path)))
    return whole._replace(changes=tuple(changes)) if whole.changes else whole


def tighten_by_site(path: Path, unread: Collection[int] | None = None) -> Repair:
    """Commands keep their order. Later rounds find more, as a site may need less once others have changed."""
    analysis, changes = Analysis(path, unread=unread), list[str]()
    report, computed = analysis.report(), Sites(path).computed.keys()
    for _ in range(_MOST_ROUNDS):
        disguised = (
            computed - Sites(analysis.path).computed.keys()
        )  # narrowed until they look like fixed code
        found = grouped(report.of_kind(Kind.WASTE))
        waste = [group for group in found if disguised.isdisjoint(f.second for f in group.findings)]
        groups = [g for g in waste if g.rule in (NEEDLESS, TOO_WIDE)] or [g for g in waste if g.rule == SPLIT]
        edits = [edit for g in groups for f in g.findings for edit in f.advice]
        if not edits:
            break
        tighter = Analysis(follow(analysis.path, edits), unread=unread)
        verdict = tighter.report()
        if verdict.faults or len(verdict.possible_faults) > len(report.possible_faults):
            break
        analysis, report = tighter, verdict
        changes += map(_sentence, groups)
    notes = tuple(note for note in report.of_kind(Kind.NOTE) if note.rule in (USES_DIFFER, "advice-withheld"))
    whole = repaired(path, analysis.path, report, notes)
    return whole._replace(changes=tuple(changes)) if whole.changes else whole
