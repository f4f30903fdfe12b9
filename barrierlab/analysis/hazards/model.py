"""Judges a compiled frame: its hazards and its invalid usage. It follows edits of masks in place."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import product

from barrierlab.analysis.advice import END_OF_FRAME, END_OF_SETUP
from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.compile.mask_sites import sites_of
from barrierlab.analysis.compile.ranges import overlaps
from barrierlab.analysis.compile.records import Copy, Dependency, FrameAccess, MaskSite, Pair, reissue
from barrierlab.analysis.compile.scopes import Bits, Form
from barrierlab.analysis.findings import Finding
from barrierlab.analysis.hazards.aliasing import AliasPairs
from barrierlab.analysis.hazards.conflicts import Conflicts
from barrierlab.analysis.hazards.graph import Graph
from barrierlab.analysis.hazards.resource_pairs import ResourcePairs
from barrierlab.analysis.hazards.search import find_chains
from barrierlab.analysis.hazards.timeline import Part, Timeline
from barrierlab.analysis.hazards.widening import Widening
from barrierlab.analysis.validity import Validity
from barrierlab.analysis.validity.events import has_events
from barrierlab.path.commands.synchronization import events_in
from barrierlab.path.memory import shared_spans
from barrierlab.path.mentions import Keys
from barrierlab.path.model import Path
from barrierlab.path.steps import Barrier, HostWait, SetEvent, Step, WaitEvent

Changes = Mapping[MaskSite, Bits | None]


class Model:
    """Plays at least `frames` frames. Unless `merge` is off, some accesses stand for others: see `spread`."""

    def __init__(self, source: Path | Frame, frames: int = 1, merge: bool = True) -> None:
        self.frame = source if isinstance(source, Frame) else Frame(source)
        self._merge, self._stood_for = merge, dict[FrameAccess, list[FrameAccess]]()
        self.timeline = Timeline(self.frame, self.frame.merged if merge else self.frame.streams, frames)
        self.parts = self.timeline.steps
        self.validity = Validity(self.frame)
        self._destroyed: dict[Copy, list[int]] = {}
        self.races_within_calls: list[Finding] | None = None
        self.widenings: dict[object, Widening | None] = {}  # that were looked for since the last edit

    def of(self, path: Path, frames: int = 1) -> "Model":
        """The model of an edited path, which shares what it can with this one."""
        return Model(Frame(path, self.frame), frames)

    @property
    def path(self) -> Path:
        return self.frame.path

    @property
    def places(self) -> dict[int, str]:
        return self.frame.places

    @property
    def stated(self) -> dict[int, Step]:
        return self.frame.stated

    @property
    def order(self) -> dict[int, int]:
        return self.frame.order

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.timeline.dependencies, self.frame.aliasing)

    @cached_property
    def by_copy(self) -> dict[Copy, list[FrameAccess]]:
        found: dict[Copy, list[FrameAccess]] = {}
        for access in self.timeline.accesses:
            found.setdefault(access.copy, []).append(access)
        return found

    def destroyed_at(self, copy: Copy) -> list[int]:
        """The times at which an image loses its contents and its layout to the write of an alias."""
        aliasing, (name, slot) = self.frame.aliasing, copy
        rivals = () if name in self.path.buffers else aliasing.rivals(name)
        if rivals and copy not in self._destroyed:
            self._destroyed[copy] = sorted(
                access.time
                for space in {aliasing.space(rival) for rival in rivals}
                for access in self.by_copy.get((space, slot), ())
                if access.memory.writes
                and overlaps(
                    aliasing.bytes_at(access.memory.part.name, access.memory.spans), [aliasing.bytes[name]]
                )
            )
        return self._destroyed.get(copy, [])

    @cached_property
    def by_step(self) -> dict[int, list[FrameAccess]]:
        found: dict[int, list[FrameAccess]] = {}
        for access in self.timeline.accesses:
            found.setdefault(access.step, []).append(access)
        return found

    @cached_property
    def _judged(self) -> dict[Copy | None, ResourcePairs | AliasPairs]:
        """By address space, and under None those between address spaces."""
        found: dict[Copy | None, ResourcePairs | AliasPairs] = {
            copy: ResourcePairs(self.graph, accesses) for copy, accesses in self.by_copy.items()
        }
        if self.frame.aliasing.overlapping:
            found[None] = AliasPairs(self.graph, self.frame.aliasing, self.timeline.accesses)
        return found

    @cached_property
    def pairs(self) -> list[Pair]:
        """All that must stay safe, resource by resource."""
        return [pair for judged in self._judged.values() for pair in judged.pairs]

    @cached_property
    def open_pairs(self) -> list[Pair]:
        """The hazards, and the pairs that only an unclear chain protects, in the order of execution."""
        found = (pair for judged in self._judged.values() for pair in judged.open)
        return sorted(found, key=lambda pair: (pair.other_aspect, pair.second.time))

    @cached_property
    def broken(self) -> list[Pair]:
        return [pair for pair in self.open_pairs if pair.chains is None]

    @cached_property
    def hazards(self) -> list[Pair]:
        """The broken pairs, once for each step that has them."""
        return list(self.spread(self.broken))

    @property
    def cut_short(self) -> list[str]:
        """The resources that have more hazards than the pairs hold."""
        return list(
            dict.fromkeys(copy[0] for copy, judged in self._judged.items() if copy and judged.cut_short)
        )

    @cached_property
    def all_pairs(self) -> list[Pair]:
        """Also the pairs that are safe because others are."""
        found = [p for own in self.by_copy.values() for p in Conflicts(self.graph, own, thorough=True).pairs]
        return found + (self._judged[None].pairs if None in self._judged else [])

    @cached_property
    def dependents(self) -> dict[Dependency, dict[Pair, None]]:
        """For each dependency, the pairs whose chains lead through it, and perhaps some that once did."""
        found: dict[Dependency, dict[Pair, None]] = {
            dependency: {} for dependency in self.timeline.dependencies
        }
        note_chains(found, self.pairs)
        return found

    def stood_for(self, access: FrameAccess) -> list[FrameAccess]:
        """An access of each step that a merged one stands for."""
        if not self._merge or access.step not in self.frame.merger.runs:
            return [access]
        if access not in self._stood_for:
            others = self.frame.merger.stood_for(access.step, access.memory)
            self._stood_for[access] = [replace(access, step=step, memory=memory) for step, memory in others]
        return self._stood_for[access]

    def spread(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        """Each pair once for every step that its accesses stand for."""
        for pair in pairs:
            for a, b in product(self.stood_for(pair.first), self.stood_for(pair.second)):
                if a is pair.first and b is pair.second:
                    yield pair
                    continue
                spans = [pair.span]
                if not pair.other_aspect and a.copy == b.copy:
                    # A read is judged once, on any piece of it, and that may be none of this step's bytes.
                    held = shared_spans(spans, a.memory.spans) if a.writes else a.memory.spans
                    spans = shared_spans(held, b.memory.spans)
                yield from (Pair(a, b, s, pair.chains, pair.unclear, pair.other_aspect) for s in spans)

    @cached_property
    def invalid(self) -> list[Finding]:
        """What the rules of valid usage find."""
        return self.validity.findings()

    def restate(self, changes: Changes) -> tuple[Changes, Changes]:
        """Gives sites other masks, and judges nothing anew.

        Returns what the sites stated before, and what those that the driver gets anew were issued as.
        """
        before = {}
        for site, masks in changes.items():
            before[site], site.stated = site.stated, masks
        for site in changes:
            plan = self.parts[site.step].plan if site.placed.inside and site.form is Form.SUBPASS else None
            for implicit, masks in plan.implicit() if plan else ():
                if masks != implicit.stated:
                    before.setdefault(implicit, implicit.stated)
                    implicit.stated = masks
        reissued = reissue(before)
        for site in reissued:
            self.graph.refresh(site.dependencies)
        return before, reissued

    def set_masks(self, path: Path, steps: Collection[Step]) -> None:
        """Becomes the model of a path whose `steps` differ from its own in nothing but their masks.

        Only the hazards that an edited dependency lies within, and the pairs that lose their chain, are
        judged again, with the accesses around them.
        """
        self.frame.set_masks(path, steps)
        dependents, changes = self.dependents, dict[MaskSite, Bits | None]()
        if not steps:
            return
        for step in (step for step in steps if not step.disabled):
            part = self.parts[step.id]
            fresh = sites_of(path, part.placed, step)
            changes.update((site, new.stated) for site, new in zip(part.sites, fresh, strict=True))
        edited = [dependency for site in self.restate(changes)[1] for dependency in site.dependencies]
        self._reshape(site for site in changes if site.placed.inside)
        stale: defaultdict[tuple[Copy | None, int], list[Pair]] = defaultdict(list)
        for pair in self._in_question(edited):
            chains = find_chains(self.graph, pair, False) if pair.chains and not pair.unclear else None
            if chains and len(chains) == 1:
                pair.chains = chains
                note_chains(dependents, [pair])
            else:
                space = pair.first.copy if pair.first.copy == pair.second.copy else None
                stale[space, pair.second.frame].append(pair)
        for (copy, _), changed in stale.items():
            went, came = self._judged[copy].judge_again(changed)
            for pair in went:
                for dependency in (dependency for chain in pair.chains or () for dependency in chain):
                    dependents[dependency].pop(pair, None)
                pair.chains = ()
            note_chains(dependents, came)
        self.widenings = {}
        self.validity.forget(step.id for step in steps)
        for name in (
            "pairs",
            "open_pairs",
            "broken",
            "all_pairs",
            "invalid",
            "idle_sites",
            "hazards",
            "_alike",
        ):
            self.__dict__.pop(name, None)

    def _in_question(self, edited: list[Dependency]) -> list[Pair]:
        """A dependency by region also decides what must follow a transition that lies within it."""
        times = sorted(dependency.dst_time for dependency in edited)
        anywhere = any(d.src_on is not d.dst_on or (d.dst_site and d.dst_site.by_region) for d in edited)
        found = {pair: None for dependency in edited for pair in self.dependents[dependency] if pair.chains}
        if any(d.dst_site and d.dst_site.by_region for d in edited):
            found |= {p: None for p in self.pairs if any(d in edited for d in p.first.follows or ())}
        for pair in self.open_pairs:
            if anywhere or bisect_left(times, pair.first.time) < bisect_right(times, pair.second.time):
                found[pair] = None
        return list(found)

    def _reshape(self, edited: Iterable[MaskSite]) -> None:
        """The same chains no longer lead through an edited render pass as through those it was like."""
        for step in {site.placed.inside.begin.id for site in edited if site.placed.inside}:
            plan, parts = self.parts[step].plan, self.parts[step].whole_pass
            sites = (
                [*(edge.site for edge in plan.edges), *(s for p in parts for s in p.sites)] if plan else []
            )
            dependencies = [dependency for site in sites for dependency in site.dependencies]
            for runs_on in (
                runs_on
                for dependency in dependencies
                for runs_on in (dependency.src_on, dependency.dst_on)
                if runs_on.parent
            ):
                runs_on.shape = step, runs_on.shape[1]
            self.graph.refresh(dependencies)

    @cached_property
    def idle_sites(self) -> list[MaskSite]:
        """In order, the entries of barriers that protect nothing, and of events with no transition.

        There are none where something that the path does not show may need them.
        """
        if not self.path.repeat or self.path.has_gaps or self.frame.has_upper_bounds:
            return []

        def is_used(site: MaskSite) -> bool:
            pairs = (
                (dependency, pair) for dependency in site.dependencies for pair in self.dependents[dependency]
            )
            return site.form is Form.BARRIER and any(k in chain for k, p in pairs for chain in p.chains or ())

        return [
            site
            for part in self.parts.values()
            if part.sites and isinstance(part.placed.step, Barrier | SetEvent) and not part.placed.inside
            if not any(site.transfers or is_used(site) for site in part.sites)
            for site in part.sites
        ]

    @cached_property
    def event_steps(self) -> Counter[str]:
        """How many steps of each event do more than to repeat a set's barriers."""
        steps = (part.placed.step for part in self.parts.values()) if has_events(self.path) else ()
        own = (step for step in steps if type(step) is not WaitEvent or step.barriers)
        return Counter(event for step in own for event in events_in(step))

    @cached_property
    def reuses_events(self) -> bool:
        return any(count > 1 for count in self.event_steps.values())

    @cached_property
    def _alike(self) -> dict[object, dict[tuple[int, int], Pair]]:
        found: dict[object, dict[tuple[int, int], Pair]] = {}
        for pair in self.hazards:
            found.setdefault(pair.key, {}).setdefault((pair.first.memory.pair, pair.second.memory.pair), pair)
        return found

    def alike(self, pair: Pair) -> list[Pair]:
        """A hazard for each stage and access in which the same two steps meet, as both test stages do."""
        return list(self._alike.get(pair.key, {}).values()) or [pair]

    @cached_property
    def carried_over(self) -> set[str]:
        """The resources whose contents one frame leaves to another, or setup to a frame."""
        in_setup = {use.part.name for _, found in self.frame.streams[0] for use in found}
        read_later = (p for p in self.pairs if p.frames_apart and p.first.writes and not p.second.writes)
        return in_setup | {
            access.memory.part.name for pair in read_later for access in (pair.first, pair.second)
        }

    @cached_property
    def _host_waits(self) -> list[HostWait]:
        steps = (part.placed.step for part in self.parts.values())
        return [step for step in steps if isinstance(step, HostWait)]

    def host_waits_before(self, step: int) -> list[HostWait]:
        """The last few."""
        end = bisect_left(self._host_waits, self.order[step], key=lambda wait: self.order[wait.id])
        return self._host_waits[max(end - 4, 0) : end]

    def site(self, step: int, keys: Keys) -> MaskSite | None:
        sites = self.parts[step].sites if step in self.parts else []
        return next((site for site in sites if site.keys == keys), None)

    @staticmethod
    def end_of(part: Part) -> int:
        return END_OF_SETUP if part.in_setup else END_OF_FRAME

    def submit_of(self, part: Part) -> int:
        """The submit that takes a command, as advice names it."""
        assert part.placed.submit
        return part.placed.submit.id or self.end_of(part)


def note_chains(dependents: dict[Dependency, dict[Pair, None]], pairs: Iterable[Pair]) -> None:
    for pair in pairs:
        for chain in pair.chains or ():
            for dependency in chain:
                dependents[dependency][pair] = None
