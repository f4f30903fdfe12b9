"""Which of the layer's messages tell of which finding."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

from barrierlab.analysis.findings import Finding, Kind, Report
from barrierlab.analysis.stream import Placed, walk
from barrierlab.path import steps as ops
from barrierlab.path.model import Path

# The numbers of the rules that an image breaks by being in another layout than a command says. Within a
# command buffer the layer picks its own among them, and at submit time it always names the last.
WRONG_LAYOUT = frozenset(
    "00004 00011 00128 00133 00180 00189 00221 00226 00260 00262 00344 00900 01197 01430 "  # noqa: SIM905
    "09588 09589 09590 09591 09592 09593 09600".split()
)


class Said(Protocol):
    """A message of the layer. Steps are named by id."""

    @property
    def id(self) -> str: ...
    @property
    def step(self) -> int | None: ...
    @property
    def prior_step(self) -> int | None: ...
    @property
    def resource(self) -> str | None: ...
    @property
    def text(self) -> str: ...
    @property
    def hazard(self) -> Kind | None: ...


def number(rule: str | None) -> str:
    return (rule or "").rpartition("-")[2]


class Run:
    """A path with what both judges say of it."""

    def __init__(
        self, path: Path, report: Report, messages: Sequence[Said], unchecked: Sequence[str]
    ) -> None:
        self.path, self.report = path, report
        self.messages = [said for said in messages if said.id.startswith(("VUID-", "SYNC-", "UNASSIGNED-"))]
        self.folded = any("too few queues" in sentence for sentence in unchecked)
        self.stand_in = any("stand-in image" in sentence for sentence in unchecked)
        self.too_short = any("between frames" in sentence for sentence in unchecked)
        self.hazards: defaultdict[str | None, list[Said]] = defaultdict(list)  # by resource
        for said in self.messages:
            if said.hazard:
                self.hazards[said.resource].append(said)
        self._errors = [said for said in self.messages if not said.hazard]

    @cached_property
    def placed(self) -> dict[int | None, Placed]:
        streams = (walk(self.path, steps) for steps in (self.path.setup, self.path.steps))
        return {placed.step.id: placed for stream in streams for placed in stream}

    def submit_of(self, step: int | None) -> ops.Submit | None:
        return self.placed[step].submit if step in self.placed else None

    def site(self, step: int | None, resource: str | None) -> int | None:
        """The two judges put an attachment's accesses on different steps of its pass, so those are one site."""
        inside = self.placed[step].inside if step in self.placed else None
        attached = inside and any(slot.part.name == resource for slot in inside.slots)
        return inside.begin.id if inside and attached else step

    def telling(self, finding: Finding) -> list[Said]:
        """A hazard agrees in kind, resource and later step: the layer names one earlier access of several."""
        name = finding.resource
        if finding.kind.is_hazard:
            site = self.site(finding.second, name)
            return [
                s for s in self.hazards[name] if s.hazard == finding.kind and self.site(s.step, name) == site
            ]
        return (
            [said for said in self._errors if self._same_rule(finding, said)]
            if finding.kind == Kind.INVALID
            else []
        )

    @staticmethod
    def _same_rule(finding: Finding, said: Said) -> bool:
        """One invalid command often breaks several rules, of which each judge names some."""
        ours, theirs = number(finding.vuid), number(said.id)
        if ours in WRONG_LAYOUT and theirs in WRONG_LAYOUT:
            return said.resource in (finding.resource, None)
        return ours == theirs or (said.step == finding.second and theirs not in WRONG_LAYOUT)
