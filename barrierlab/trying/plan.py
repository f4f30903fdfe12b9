"""Decides which edits the layer gets. It makes each at every use of its call, so each must hold at all."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from barrierlab.analysis.check import Analysis
from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.compile.records import MaskSite
from barrierlab.analysis.compile.scopes import Bits, Form
from barrierlab.analysis.findings import Finding
from barrierlab.analysis.waste.trials import Trials
from barrierlab.capture.orders import Flag, Orders, Rule
from barrierlab.capture.original import original
from barrierlab.path import edits
from barrierlab.path import steps as ops
from barrierlab.path.describe import step_title
from barrierlab.path.model import Path
from barrierlab.progress import report
from barrierlab.trying.calls import (
    ADDED,
    EVENTS,
    Call,
    Calls,
    Kind,
    applied,
    covers,
    union,
    with_explicit_waits,
)
from barrierlab.trying.changes import Change
from barrierlab.trying.differences import Differences, Skipped, with_names_of

Rules = dict[Call, Rule]


class Plan(NamedTuple):
    changes: tuple[Change, ...]
    skipped: tuple[Skipped, ...]
    path: Path  # as the layer will make it

    @property
    def orders(self) -> Orders:
        adds = any(change.call.kind in ADDED for change in self.changes)
        return Orders(
            Flag.ADDS if adds else Flag(0), {change.call.key: change.rule for change in self.changes}
        )

    @property
    def can_alternate(self) -> bool:
        """Whether frames with and without the edits may follow each other.

        Such a run has all the dependencies of one of the two only if the edits all widen, or all narrow.
        """
        if any(change.call.kind in (Kind.PASS, *EVENTS) for change in self.changes):
            return False
        rules = [(change.call, change.rule) for change in self.changes]
        return all(covers(c, rule, c.rows) for c, rule in rules) or all(
            covers(c, c.rows, rule) for c, rule in rules
        )


def _identity(fault: Finding) -> object:
    return fault.rule, fault.first, fault.second, fault.resource


class _Planner:
    def __init__(self, calls: Calls, wanted: Mapping[Call, Mapping[int, Rule]], force: bool) -> None:
        self.calls, self.wanted, self.force = calls, wanted, force
        self.skipped: list[Skipped] = []
        self.accepted: Rules = {}
        self._refused: dict[tuple[Call, ...], Finding] = {}
        self._known: set[object] | None = None
        self._frame: Frame | None = None

    def change(self, call: Call, rule: Rule) -> Change:
        uses = self.calls.uses[call]
        return Change(
            call, rule, uses[0], self.calls.stack(uses[0], call.kind), len(uses), len(self.wanted[call])
        )

    def skip(self, call: Call, rule: Rule, reason: str) -> None:
        change = self.change(call, rule)
        self.skipped.append(Skipped(change.text, reason, change.stack, change.edited))

    def made(self, rules: Rules, only_edited: Iterable[Call] = ()) -> Path:
        """The calls in `only_edited` change at just the uses that the path edits."""
        by_step: dict[int, list[Call]] = {}
        partial = set(only_edited)
        for call in sorted(rules, key=lambda call: call.kind not in ADDED):
            for id in self.wanted[call] if call in partial else (step.id for step in self.calls.uses[call]):
                by_step.setdefault(id, []).append(call)

        def rewritten(step: ops.Step) -> list[ops.Step]:
            steps = [step]
            for call in by_step.get(step.id, ()):
                steps = [
                    new
                    for one in steps
                    for new in (applied(one, call, rules[call]) if one is step else [one])
                ]
            return steps

        return edits.rewrite(self.calls.path, rewritten)

    def _analysis(self, path: Path) -> Analysis:
        self._frame = Frame(path, self._frame)
        return Analysis(path, earlier=self._frame)

    def _is_needless(self, trials: Trials | None, call: Call, rule: Rule) -> bool:
        """Whether the other uses can do with the rule too, by the test that `tighten` has to pass. That
        allows for what a capture does not show, such as other frames and the host's reads."""
        if trials is None or call.kind in EVENTS:
            return False
        masks, changes = {row.source: row.masks for row in rule}, dict[MaskSite, Bits | None]()
        for step in (step for step in self.calls.uses[call] if step.id not in self.wanted[call]):
            stated = [site for site in trials.model.parts[step.id].sites if site.form is not Form.IMPLICIT]
            for index, site in enumerate(stated):
                if index not in masks:
                    changes[site] = None
                else:
                    changes[site] = (
                        Bits(0, 0, masks[index][0], 0) if site.form is Form.WAIT else Bits(*masks[index])
                    )
        return trials.holds(changes, keep=True)

    def candidates(self) -> Rules:
        """A rule for each edited call. What it would take from a use that may need it stays."""
        rules = {call: self.calls.issued(call, union(uses.values())) for call, uses in self.wanted.items()}
        narrowing = [
            call for call, rule in rules.items() if not covers(call, rule, call.rows) and not self.force
        ]
        spreading = [call for call in narrowing if len(self.wanted[call]) < len(self.calls.uses[call])]
        trials = self._analysis(self.made(rules, spreading)).advice_trials if spreading else None
        guessed = {step.site for step in self.calls.path.steps if step.assumed}
        for call in narrowing:
            uses, rule = self.calls.uses[call], rules[call]
            if any(step.site in guessed for step in uses):
                reason = "The capture does not hold all that this call does, so it can only be widened."
            elif call in spreading and not self._is_needless(trials, call, rule):
                edited = len(self.wanted[call])
                reason = f"It is made at {edited} of the site's {len(uses)} captured uses, "
                reason += "and the others may need what it takes away."
            else:
                continue
            rules[call] = self.calls.issued(call, union([call.rows, rule]))
            if covers(call, call.rows, rules[call]):
                del rules[call]
            self.skip(call, rule, reason + " What it adds is kept." * (call in rules))
        return rules

    def units(self, rules: Rules) -> list[Rules]:
        """An event's set and its waits must agree, so they stand or fall together. Widening comes first."""
        units = [{call: rule} for call, rule in rules.items() if call.kind not in EVENTS]
        by_events: list[tuple[set[str], Rules]] = []
        for call in (call for call in rules if call.kind in EVENTS):
            events, unit = {vars(step)["event"] for step in self.calls.uses[call]}, {call: rules[call]}
            for other in [other for other in by_events if other[0] & events]:
                by_events.remove(other)
                events, unit = events | other[0], other[1] | unit
            by_events.append((events, unit))
        units += (unit for _, unit in by_events)
        return sorted(units, key=lambda unit: not all(covers(c, rule, c.rows) for c, rule in unit.items()))

    def _new_fault(self, rules: Rules) -> Finding | None:
        faults = self._analysis(self.made(rules)).report(waste=False).faults_as_stated
        faults = tuple(fault for fault in faults if not (self.force and fault.kind.is_hazard))
        if faults and self._known is None:
            self._known = set(
                map(_identity, self._analysis(self.calls.path).report(waste=False).faults_as_stated)
            )
        return next((fault for fault in faults if _identity(fault) not in (self._known or ())), None)

    def accept(self, units: Sequence[Rules]) -> list[Rules]:
        """Accepts all that bring no fault, by halves. Returns the others."""
        report("Proving the edits", len(self.accepted), len(self.wanted))
        rules = self.accepted | {call: rule for unit in units for call, rule in unit.items()}
        if not units or (fault := self._new_fault(rules)) is None:
            self.accepted = rules
            return []
        if len(units) == 1:
            self._refused[tuple(units[0])] = fault
            return [*units]
        return self.accept(units[: len(units) // 2]) + self.accept(units[len(units) // 2 :])

    def _fault_text(self, fault: Finding) -> str:
        step = self.calls.path.step(fault.second or 0)
        if not fault.kind.is_hazard or step is None:
            return f"{fault.title} usage, {fault.rule}" if fault.vuid else f"a fault, {fault.rule}"
        place = "".join(f" in {frame}" for frame in self.calls.stack(step)[:1])
        return f"a {fault.title} hazard on {fault.resource}, at the {step_title(step).lower()}{place}"

    def prove(self, rules: Rules) -> dict[Call, str]:
        """Accepts what holds. Returns the fault that each of the others brings."""
        left = self.accept(self.units(rules))
        while left and self.accepted and len(again := self.accept(left)) < len(left):
            left = again  # one may need a later one
        return {call: self._fault_text(self._refused[tuple(unit)]) for unit in left for call in unit}


def plan(path: Path, force: bool = False) -> Plan:
    """`force` lets edits through that bring a hazard, but none that is invalid usage."""
    calls = Calls(with_explicit_waits(with_names_of(original(path), path)))
    found = Differences(calls, with_explicit_waits(path))
    planner = _Planner(calls, found.wanted, force)
    for call, fault in planner.prove(rules := planner.candidates()).items():
        count = len(calls.uses[call])
        uses = f"all {count} captured uses" if count > 1 else "the one captured use"
        planner.skip(call, rules[call], f"Made at {uses} of the site, it causes {fault}.")
    order = calls.path.positions()
    changes = (planner.change(call, rule) for call, rule in planner.accepted.items())
    ordered = tuple(sorted(changes, key=lambda change: order[change.step.id]))
    return Plan(ordered, (*found.skipped, *planner.skipped), planner.made(planner.accepted))


def _holding_in(capture: Path, made: Plan, reason: str, force: bool) -> Plan:
    calls = Calls(with_explicit_waits(capture))
    rules = {change.call: change.rule for change in made.changes if change.call in calls.uses}
    faults = _Planner(calls, {call: {} for call in rules}, force).prove(rules)
    skipped = (
        Skipped(change.text, reason.format(faults[change.call]), change.stack, change.edited)
        for change in made.changes
        if change.call in faults
    )
    kept = tuple(change for change in made.changes if change.call not in faults)
    return Plan(kept, (*made.skipped, *skipped), made.path)


def proven_again(made: Plan, first: Path, second: Path, force: bool = False) -> Plan:
    """Without the changes that do not hold in a second capture, as a program may order its work anew in each
    run. The rest must still hold in the first. `path` stays that of `made`."""
    varies = "It holds in the capture, but the program varies: in the run without edits it would cause {}."
    while len((fewer := _holding_in(second, made, varies, force)).changes) < len(made.changes):
        made = _holding_in(first, fewer, "Without another edit that is skipped, it causes {}.", force)
    return made
