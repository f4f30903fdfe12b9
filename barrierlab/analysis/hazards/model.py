"""One path, played and judged."""

from bisect import bisect_left
from collections import Counter
from functools import cached_property

from barrierlab.analysis import validity
from barrierlab.analysis.advice import END_OF_FRAME, END_OF_SETUP
from barrierlab.analysis.findings import Finding
from barrierlab.analysis.hazards.conflicts import Conflicts
from barrierlab.analysis.hazards.graph import Graph
from barrierlab.analysis.hazards.parts import Copy, Pair, Site, Touch
from barrierlab.analysis.hazards.scopes import Form
from barrierlab.analysis.hazards.timeline import Part, Timeline
from barrierlab.analysis.regions import Region
from barrierlab.analysis.stream import IMPLIED_SUBMIT
from barrierlab.analysis.validity.queues import Stream, streams_of
from barrierlab.path.mentions import Keys
from barrierlab.path.model import Path
from barrierlab.path.steps import Barrier, HostWait, ResetEvent, SetEvent, Step


class Model:
    def __init__(self, path: Path, frames: int = 1, streams: tuple[Stream, Stream] | None = None) -> None:
        self.path = path
        self.streams = streams or streams_of(path)
        self.timeline = Timeline(path, self.streams, frames)
        self.parts = self.timeline.steps

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.timeline.links)

    @cached_property
    def pairs(self) -> list[Pair]:
        return Conflicts(self.graph, self.timeline.touches).pairs

    def judge(self) -> None:
        """Does now what is otherwise left until the pairs are asked for. Links get their scopes by it."""
        _ = self.pairs

    @cached_property
    def idle_sites(self) -> list[Site]:
        """In order, the entries of barriers that protect nothing, and of events with no transition.

        There are none where something that the path does not show may need them.
        """
        if not self.path.repeat or self.path.has_gaps or self.upper_bounds:
            return []
        used = {link.dst_site for pair in self.pairs for chain in pair.chains or () for link in chain}
        return [
            site
            for part in self.parts.values()
            if isinstance(part.placed.step, Barrier | SetEvent) and not part.placed.inside
            if not any(site.transfers or (site in used and site.form is Form.BARRIER) for site in part.sites)
            for site in part.sites
        ]

    @cached_property
    def upper_bounds(self) -> set[tuple[int, Region]]:
        """The accesses that may be smaller than stated, or not happen, by step and range."""
        found = ((placed, use) for stream in self.streams for placed, uses in stream for use in uses)
        return {(placed.step.id, use.part) for placed, use in found if use.accessed}

    @cached_property
    def event_steps(self) -> Counter[str]:
        """How many steps set or reset each event."""
        steps = (part.placed.step for part in self.parts.values())
        return Counter(step.event for step in steps if isinstance(step, SetEvent | ResetEvent))

    @cached_property
    def reuses_events(self) -> bool:
        return any(count > 1 for count in self.event_steps.values())

    @cached_property
    def invalid(self) -> list[Finding]:
        """What the rules of valid usage find."""
        return validity.check(self.path, self.streams)

    @cached_property
    def all_pairs(self) -> list[Pair]:
        """Also the pairs that are safe because others are."""
        return Conflicts(self.graph, self.timeline.touches, thorough=True).pairs

    @cached_property
    def by_copy(self) -> dict[Copy, list[Touch]]:
        found: dict[Copy, list[Touch]] = {}
        for touch in self.timeline.touches:
            found.setdefault(touch.copy, []).append(touch)
        return found

    @cached_property
    def by_step(self) -> dict[int, list[Touch]]:
        found: dict[int, list[Touch]] = {}
        for touch in self.timeline.touches:
            found.setdefault(touch.step, []).append(touch)
        return found

    @cached_property
    def broken(self) -> list[Pair]:
        return [pair for pair in self.pairs if pair.chains is None]

    @cached_property
    def _alike(self) -> dict[object, dict[tuple[int, int], Pair]]:
        found: dict[object, dict[tuple[int, int], Pair]] = {}
        for pair in self.broken:
            found.setdefault(pair.key, {}).setdefault((pair.first.act.pair, pair.second.act.pair), pair)
        return found

    def alike(self, pair: Pair) -> list[Pair]:
        """A hazard for each stage and access in which the same two steps meet, as both test stages do."""
        return list(self._alike.get(pair.key, {}).values()) or [pair]

    @cached_property
    def places(self) -> dict[int, str]:
        return {**self.path.places(), IMPLIED_SUBMIT: "the closing submit"}

    @cached_property
    def stated(self) -> dict[int, Step]:
        """The steps as the path has them, before legacy masks are widened."""
        return {step.id: step for step in self.path.all_steps}

    @cached_property
    def carried_over(self) -> set[str]:
        """The resources whose contents one frame leaves to another, or setup to a frame."""
        in_setup = {use.part.name for _, found in self.streams[0] for use in found}
        read_later = (p for p in self.pairs if p.frames_apart and p.first.writes and not p.second.writes)
        return in_setup | {pair.first.copy[0] for pair in read_later}

    @cached_property
    def order(self) -> dict[int, int]:
        return {step: index for index, step in enumerate(self.stated)}

    @cached_property
    def _host_waits(self) -> list[HostWait]:
        return [step for step in self.stated.values() if isinstance(step, HostWait) and not step.disabled]

    def host_waits_before(self, step: int) -> list[HostWait]:
        """The last few."""
        end = bisect_left(self._host_waits, self.order[step], key=lambda wait: self.order[wait.id])
        return self._host_waits[max(end - 4, 0) : end]

    def site(self, step: int, keys: Keys) -> Site | None:
        sites = self.parts[step].sites if step in self.parts else []
        return next((site for site in sites if site.keys == keys), None)

    @staticmethod
    def end_of(part: Part) -> int:
        return END_OF_SETUP if part.in_setup else END_OF_FRAME

    def submit_of(self, part: Part) -> int:
        """The submit that takes a command, as advice names it."""
        assert part.placed.submit
        return part.placed.submit.id or self.end_of(part)
