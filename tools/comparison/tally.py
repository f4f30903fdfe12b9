"""The shares of a run, and the bounds that keep the comparison from being an empty one."""

from collections import Counter
from dataclasses import dataclass, field

from barrierlab.analysis.findings import Kind
from barrierlab.analysis.syncval import REASONS
from tools.comparison.trial import Outcome

LEAST_SHARES = {"clean": 0.3, Kind.RAW: 0.1, Kind.WAR: 0.1, Kind.WAW: 0.1}
MOST_EXCUSED = 0.1


@dataclass
class Tally:
    """Counts paths. One with two kinds of hazard counts for both."""

    paths: int = 0
    excused: int = 0  # the layer saw the path as it is declared, and judged it otherwise
    unshown: int = 0  # the run could not put something to the layer
    failed: int = 0
    refused: int = 0
    kinds: Counter[str] = field(default_factory=Counter)
    excuses: Counter[str] = field(default_factory=Counter)
    checks: Counter[str] = field(default_factory=Counter)
    unchecked: Counter[str] = field(default_factory=Counter)

    def add(self, outcome: Outcome) -> None:
        self.paths += 1
        self.excused += any(not REASONS[name].of_run for name in outcome.excuses)
        self.unshown += any(REASONS[name].of_run for name in outcome.excuses)
        self.failed += bool(outcome.failures)
        self.kinds.update(outcome.kinds or ["clean"])
        self.excuses.update(outcome.excuses)
        self.checks.update(outcome.checks)
        self.refused += bool(outcome.refused)
        self.unchecked.update(filter(None, (*outcome.unchecked, outcome.refused)))

    def shortfalls(self) -> list[str]:
        found = [
            f"{kind} makes up less than {least:.0%} of the paths."
            for kind, least in LEAST_SHARES.items()
            if self.kinds[kind] < least * self.paths
        ]
        if self.excused >= MOST_EXCUSED * self.paths:
            found.append(f"{MOST_EXCUSED:.0%} of the paths or more show a known difference.")
        return found

    def _reasons(self, of_run: bool) -> list[tuple[str, int]]:
        return [(f"  {name}", n) for name, n in self.excuses.most_common() if REASONS[name].of_run == of_run]

    def lines(self) -> list[str]:
        rows = [
            *((str(kind), self.kinds[kind]) for kind in LEAST_SHARES),
            ("known difference", self.excused),
            *self._reasons(of_run=False),
            ("not checked by the run", self.unshown),
            *self._reasons(of_run=True),
            *((f"{check} checked", count) for check, count in sorted(self.checks.items())),
            ("not run by this device", self.refused),
            ("unexplained", self.failed),
        ]
        shares = [f"{label:<28}{count:>7}{count / self.paths:>8.1%}" for label, count in rows]
        return shares + [f"{count} paths: {sentence}" for sentence, count in self.unchecked.items()]
