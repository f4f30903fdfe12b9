"""The dependencies of events and host signals, whose first scope is not just what one site's masks say."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from barrierlab.analysis.compile import scopes
from barrierlab.analysis.compile.ranges import SpanIndex
from barrierlab.analysis.compile.records import Copy, Dependency, MaskSite
from barrierlab.analysis.compile.scopes import Form, Scope


@dataclass(eq=False, slots=True)
class OwnWait(Dependency):
    """An entry of a wait, for one of its events. It reaches no further than the stages of the set.

    See #synchronization-events-waiting-device. `set_sites` is None where the host set the event.
    """

    set_sites: Sequence[MaskSite] | None = None

    def refresh(self) -> None:
        Dependency.refresh(self)
        stages = scopes.HOST if self.set_sites is None else 0
        for site in self.set_sites or ():
            stages |= site.issued.src_stage if site.issued else 0
        limit = scopes.first(Form.SIGNAL, stages, 0).pairs, scopes.first(Form.EVENT, stages, 0).stages
        self.first = Scope(self.first.stages & limit[1], self.first.pairs & limit[0])


@dataclass(eq=False, slots=True)
class StagesOnly(Dependency):
    """From a legacy or asymmetric set to the host. Such a set has no access scope."""

    def refresh(self) -> None:
        Dependency.refresh(self)
        self.first = Scope(self.first.stages)


@dataclass(eq=False, slots=True)
class FromHostDomain(Dependency):
    """An entry, as the way by which the host's writes after a submit reach the device.

    A host signal only orders execution. It takes HOST_WRITE in a barrier that follows the wait for it:
    #synchronization-host-access-types.
    """

    def refresh(self) -> None:
        Dependency.refresh(self)
        self.first = Scope(self.first.stages if self.first.pairs & scopes.HOST_WRITE else 0)


class FirstScopes:
    """An event's transition follows all its first scopes: #synchronization-events-signaling-device.

    Entries with equal masks differ only within their ranges, so elsewhere one stands for them all.
    """

    def __init__(self, dependencies: list[Dependency]) -> None:
        alike = {
            (d.src_site and d.src_site.stated, d.copy is None, d.src_time): d for d in dependencies[::-1]
        }
        self._distinct = list(reversed(alike.values()))
        self._ranged: defaultdict[Copy | None, SpanIndex[Dependency]] = defaultdict(SpanIndex)
        for dependency in dependencies:
            for span in dependency.spans:
                self._ranged[dependency.copy].add(span, dependency)

    def of(self, dependency: Dependency) -> list[Dependency]:
        overlapping = (
            other for span in dependency.spans for _, other in self._ranged[dependency.copy].over(span)
        )
        return list(dict.fromkeys((dependency, *self._distinct, *overlapping)))
