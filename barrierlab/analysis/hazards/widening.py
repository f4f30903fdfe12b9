"""Finds the fewest bits that would make the dependencies near a hazard protect it."""

from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from barrierlab.analysis.compile import scopes
from barrierlab.analysis.compile.records import Dependency, FrameAccess, MaskSite, Pair, QueueOrSubpass, meets
from barrierlab.analysis.compile.scopes import Bits, Form
from barrierlab.analysis.hazards.graph import Graph
from barrierlab.analysis.hazards.multiview import joins_views
from barrierlab.analysis.hazards.search import deadline, needs_whole_framebuffer, wanted_pair
from barrierlab.path.model import Path
from barrierlab.path.steps import WaitEvent
from barrierlab.spec.scopes import supported_stages

_MOST_LINKS = 14
BIT = 10  # the cost of one added bit. The rest only break ties, or steer away from poor advice.
_BLANKET = 25
_OTHER_RESOURCE = 35
_WRITTEN_OUT = 15
_ANY_RESOURCE = 2
_ON_SEMAPHORE = 3
_HOP = 1


class Lack(Enum):
    SOURCE = auto()  # the first scope lacks the earlier access
    DESTINATION = auto()  # the second scope lacks the later access
    CHAIN_IN = auto()  # the first scope does not meet the dependency before
    CHAIN_OUT = auto()  # the second scope does not meet the dependency after
    BY_REGION = auto()


class Gap(NamedTuple):
    site: MaskSite
    lack: Lack
    bits: Bits
    other: Dependency | None = None


class Widening(NamedTuple):
    cost: int
    gaps: tuple[Gap, ...]
    chain: tuple[Dependency, ...]


def nearby(graph: Graph, pair: Pair) -> list[Dependency]:
    """Of each kind of dependency between two accesses, the first and the last."""
    a, b = pair.first, pair.second
    end, found = deadline(b), dict[Dependency, None]()
    graph.file()
    buckets = [*graph.covering(a, b, pair.span, end, wholly=False), *graph.between(a.time, end)]
    for bucket in (*buckets, *a.runs_on.buckets.values(), *b.runs_on.buckets.values()):
        for dependency in (bucket.latest(end - 1), bucket.soonest(a.time)):
            if dependency and a.time < dependency.src_time and dependency.dst_time < end:
                found[dependency] = None
    return list(found)


@cache
def _supported(family: str) -> int:
    return int(supported_stages(family))


def allowed_stages(path: Path, site: MaskSite | None, runs_on: QueueOrSubpass, source: bool) -> int:
    """The stage bits that one side of a dependency may be given."""
    if site is None or site.form is (Form.ACQUIRE if source else Form.RELEASE):
        return 0
    allowed = _supported(path.family(site.placed.queue))
    if source and type(site.placed.step) is WaitEvent:  # the set decides these
        allowed &= scopes.named(site.issued.src_stage) if site.issued else 0
    if runs_on.parent:
        return allowed & (scopes.FRAMEBUFFER if site.form is Form.BARRIER else scopes.GRAPHICS)
    if site.form is Form.BARRIER and site.placed.inside:
        return 0
    return allowed if site.form in (Form.BARRIER, Form.SUBPASS, Form.IMPLICIT) else allowed & ~scopes.HOST


@cache
def _junction(
    before: tuple[Form, int, int] | int, after: tuple[Form, int, int] | int, hint: int
) -> tuple[int, int] | None:
    """The stages to add to the second scope `before` and to the first scope `after`, so that they meet.

    Each is (form, mask, allowed stages), or the stages of a fixed scope.
    """

    def held(added: int) -> int:
        return before if isinstance(before, int) else scopes.second(before[0], before[1] | added, 0).stages

    def awaited(added: int) -> int:
        return after if isinstance(after, int) else scopes.first(after[0], after[1] | added, 0).stages

    (dst, may_dst), (src, may_src) = ((0, 0) if isinstance(s, int) else s[1:] for s in (before, after))
    order, device = scopes.in_pipeline_order, scopes.DEVICE
    own = [s for s in order(hint) if s & held(0)]
    options = [(0, s) for s in (*order(dst & device), *own, *order(scopes.spelled_out(dst) & device))]
    own = [s for s in order(hint) if s & awaited(0)]
    options += [
        (s, 0) for s in (*order(src & device)[::-1], *own, *order(scopes.spelled_out(src) & device)[::-1])
    ]
    options += [(0, scopes.ALL_COMMANDS)] if not isinstance(after, int) and after[0] is Form.SIGNAL else []
    options += [(s, s) for s in order(hint)]
    options += [(0, scopes.ALL_COMMANDS), (scopes.ALL_COMMANDS, 0), (scopes.ALL_COMMANDS,) * 2]
    for out, into in options:
        if not out & ~may_dst and not into & ~may_src and held(out) & awaited(into) & scopes.CERTAIN:
            return out, into
    return None


class _Widener:
    def __init__(self, path: Path, graph: Graph, pair: Pair, only: MaskSite | None) -> None:
        self.path, self.graph, self.pair, self.only = path, graph, pair, only
        self.a, self.b = pair.first, pair.second
        self.wanted = wanted_pair(self.a, self.b)
        # Where any stage would join two dependencies, take an access's, or the one that a transition serves.
        sites = (dependency.dst_site for dependency in self.b.precedes or ())
        served = next((site.issued.dst_stage for site in sites if site and site.issued), 0)
        self.hint = (
            self.a.memory.stage_bit | self.b.memory.stage_bit
        ) & scopes.DEVICE or served & scopes.DEVICE

    def allowed(self, dependency: Dependency, source: bool) -> int:
        site, runs_on = (
            (dependency.src_site, dependency.src_on) if source else (dependency.dst_site, dependency.dst_on)
        )
        return allowed_stages(self.path, site, runs_on, source) if self.only in (None, site) else 0

    def cost(self, dependency: Dependency, gap: Gap) -> int:
        count = sum(mask.bit_count() for mask in gap.bits)
        cost = count * (BIT if dependency.copy in (None, self.a.copy, self.b.copy) else BIT + _OTHER_RESOURCE)
        if (gap.bits.src_stage | gap.bits.dst_stage) & scopes.ALL_COMMANDS:  # usual only on a signal
            cost += _ON_SEMAPHORE if gap.site.form is Form.SIGNAL else _BLANKET
        cost += {Form.IMPLICIT: _WRITTEN_OUT, Form.WAIT: _ON_SEMAPHORE}.get(gap.site.form, 0)
        return cost + (0 if dependency.copy else _ANY_RESOURCE)

    def extend(self, so_far: Widening, dependency: Dependency, *gaps: tuple[Dependency, Gap]) -> Widening:
        added = sum(self.cost(where, gap) for where, gap in gaps)
        chain = so_far.chain if so_far.chain[-1:] == (dependency,) else (*so_far.chain, dependency)
        return Widening(so_far.cost + _HOP + added, (*so_far.gaps, *(gap for _, gap in gaps)), chain)

    def hold(
        self, so_far: Widening, dependency: Dependency, timed: FrameAccess, source: bool, pair: int
    ) -> Widening | None:
        """Makes one scope of a dependency hold an access, and with `pair` its access scope too."""
        if pair and not self.graph.covers(dependency, self.a, self.b, self.pair.span):
            return None
        scope, site = (
            (dependency.first, dependency.src_site) if source else (dependency.second, dependency.dst_site)
        )
        if scope.pairs & pair if pair else scope.stages & timed.memory.stage_bit:
            return self.extend(so_far, dependency)
        stage, access = timed.memory.stage_bit, int(timed.memory.access)
        if site is None or site.issued is None or not stage & self.allowed(dependency, source):
            return None
        stages, accesses = site.issued[:2] if source else site.issued[2:]
        if not pair or site.form in (Form.SIGNAL, Form.WAIT):
            lacking = stage, 0
        else:
            lacking = stage & ~scopes.named(stages), access & ~scopes.named_accesses(accesses)
        if not any(lacking):  # a wait's entry has it all, but its set does not reach the access
            return None
        bits = scopes.portable(Bits(*lacking) if source else Bits(0, 0, *lacking))
        return self.extend(
            so_far, dependency, (dependency, Gap(site, Lack.SOURCE if source else Lack.DESTINATION, bits))
        )

    def begin(self, dependency: Dependency) -> Widening | None:
        a, nothing = self.a, Widening(0, (), ())
        if a.precedes is not None:
            return self.extend(nothing, dependency) if dependency in a.precedes else None
        if a.time < dependency.src_time and meets(a.runs_on, False, dependency.src_on):
            return self.hold(nothing, dependency, a, True, a.memory.pair if a.writes else 0)
        return None

    def join(self, so_far: Widening, dependency: Dependency) -> Widening | None:
        last = so_far.chain[-1]
        if last.dst_time >= dependency.src_time or not meets(last.dst_on, True, dependency.src_on):
            return None
        if last.second.stages & dependency.first.stages & scopes.CERTAIN:
            return self.extend(so_far, dependency)
        out, into = last.dst_site, dependency.src_site
        before = (out.form, out.issued[2], self.allowed(last, False)) if out and out.issued else None
        after = (into.form, into.issued[0], self.allowed(dependency, True)) if into and into.issued else None
        added = _junction(before or last.second.stages, after or dependency.first.stages, self.hint)
        if added is None:
            return None
        gaps = []
        if out and added[0]:
            gaps.append((last, Gap(out, Lack.CHAIN_OUT, Bits(dst_stage=added[0]), dependency)))
        if into and added[1]:
            gaps.append((dependency, Gap(into, Lack.CHAIN_IN, Bits(src_stage=added[1]), last)))
        return self.extend(so_far, dependency, *gaps)

    def finish(self, so_far: Widening, flushed: bool) -> Widening | None:
        b, dependency = self.b, so_far.chain[-1]
        if b.follows is not None:
            return so_far if dependency in b.follows else None
        if dependency.dst_time >= b.time or dependency.dst_on not in (b.runs_on, b.runs_on.parent):
            return None
        if self.wanted == scopes.HOST_READ:
            return so_far if flushed else None
        return self.hold(so_far, dependency, b, False, self.wanted)

    def whole_framebuffer(self, found: Widening) -> Widening | None:
        if not needs_whole_framebuffer(self.a, self.b) or not all(
            dependency.src_site for dependency in found.chain
        ):
            return found
        sites = [
            dependency.dst_site
            for dependency in found.chain
            if dependency.dst_site and dependency.dst_site.by_region
        ]
        if len(sites) < len(found.chain) or not (
            self.b.memory.stage_bit & scopes.FRAMEBUFFER or self.b.follows
        ):
            return found
        for site in reversed(sites):
            if self.only is None and not (site.form is Form.BARRIER and site.placed.inside):
                return Widening(
                    found.cost + BIT, (*found.gaps, Gap(site, Lack.BY_REGION, Bits())), found.chain
                )
        return None

    def cheapest(self, dependencies: list[Dependency]) -> Widening | None:
        reached: list[tuple[Widening, bool]] = []
        best = None
        for dependency in dependencies:
            here: list[tuple[Widening, bool]] = []
            for flushed in (False, True) if self.wanted == scopes.HOST_READ else (False,):
                ways = [self.join(so_far, dependency) for so_far, was in reached if was == flushed]
                if not flushed:
                    ways.append(self.begin(dependency))
                elif here and dependency.dst_on is not self.b.runs_on:
                    ways.append(self.hold(here[0][0], dependency, self.b, False, scopes.HOST_READ))
                if way := min(filter(None, ways), key=lambda way: way.cost, default=None):
                    here.append((way, flushed))
            for way, flushed in here:
                done = self.finish(way, flushed)
                done = done and self.whole_framebuffer(done)
                if done and done.gaps and (best is None or done.cost <= best.cost):
                    best = done
            reached += here
        return best


def cheapest_widening(path: Path, graph: Graph, pair: Pair, only: MaskSite | None = None) -> Widening | None:
    """With `only`, no other site may change."""
    a, b = pair.first, pair.second
    dependencies = nearby(graph, pair)
    if len(dependencies) > _MOST_LINKS:

        def remoteness(dependency: Dependency) -> tuple[int, int]:
            crosses = (dependency.src_on.parent or dependency.src_on) is not (
                dependency.dst_on.parent or dependency.dst_on
            )
            holds = bool(dependency.first.stages & a.memory.stage_bit) + bool(
                dependency.second.stages & b.memory.stage_bit
            )
            kinship = holds + (3 if crosses or dependency.copy == a.copy else 0 if dependency.copy else 1)
            return -kinship, min(dependency.src_time - a.time, b.time - dependency.dst_time)

        dependencies = sorted(dependencies, key=remoteness)[:_MOST_LINKS]
    own = [*(a.precedes or ()), *(b.follows or ()), *(only.dependencies if only else ())]
    alive = {
        dependency: None
        for dependency in (*dependencies, *own)
        if dependency.first.stages and dependency.second.stages and joins_views(dependency, a, b)
    }
    return _Widener(path, graph, pair, only).cheapest(
        sorted(alive, key=lambda dependency: (dependency.dst_time, dependency.src_time))
    )
