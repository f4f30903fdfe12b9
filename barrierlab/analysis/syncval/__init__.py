"""Where analysis and the validation layer disagree, and why. docs/syncval.md lists the reasons."""

from collections.abc import Sequence
from dataclasses import dataclass

from barrierlab.analysis.findings import Finding, Report
from barrierlab.analysis.syncval.false_alarms import FALSE_ALARMS
from barrierlab.analysis.syncval.misreadings import MISREADINGS
from barrierlab.analysis.syncval.misses import MISSES
from barrierlab.analysis.syncval.pairing import LayerMessage, LayerRun
from barrierlab.analysis.syncval.reason import Reason
from barrierlab.path.model import Path

__all__ = ["REASONS", "Comparison", "Difference", "LayerMessage", "Reason", "compare"]

_ALARMS = {**MISREADINGS, **FALSE_ALARMS}
REASONS = {reason.name: reason for reason in (*MISSES, *_ALARMS)}


@dataclass(frozen=True)
class Difference:
    """A fault that the layer is silent on, or a message that analysis has no finding for."""

    finding: Finding | None
    message: LayerMessage | None
    reason: Reason | None  # None: unknown

    @property
    def text(self) -> str:
        return self._told(f": {self.finding.text}" if self.finding else ".")

    @property
    def summary(self) -> str:
        """For a place that shows the finding beside it."""
        return self._told(".")

    def _told(self, finding: str) -> str:
        if self.finding:
            what = f"The layer does not report this{finding}"
        else:
            assert self.message
            about = f" on {self.message.resource}" if self.message.resource else ""
            what = f"The layer reports {self.message.id}{about}, and analysis does not."
        if self.reason is None:
            return f"{what} The reason is unknown."
        return f"{what} {self.reason.text} ({self.reason.versions})"


@dataclass(frozen=True)
class Comparison:
    agreed: tuple[tuple[Finding, LayerMessage], ...]
    differences: tuple[Difference, ...]


def compare(
    path: Path,
    report: Report,
    messages: Sequence[LayerMessage],
    layer_version: str | None,
    unchecked: Sequence[str] = (),
) -> Comparison:
    """`messages` and `unchecked` are those of a run of the same path under syncval."""
    run = LayerRun(path, report, messages, unchecked)
    agreed = tuple((finding, said) for finding in report.faults_as_stated for said in run.telling(finding))
    told, telling = {id(finding) for finding, _ in agreed}, {id(said) for _, said in agreed}
    differences = []
    for finding in report.faults_as_stated:
        if id(finding) not in told:
            known = (r for r, fits in MISSES.items() if r.applies_to(layer_version) and fits(run, finding))
            differences.append(Difference(finding, None, next(known, None)))
    for said in run.messages:
        if id(said) not in telling:
            known = (r for r, fits in _ALARMS.items() if r.applies_to(layer_version) and fits(run, said))
            differences.append(Difference(None, said, next(known, None)))
    return Comparison(agreed, tuple(differences))
