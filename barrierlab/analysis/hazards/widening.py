"""The fewest bits that would make the dependencies near a hazard protect it."""

from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from barrierlab.analysis.hazards import scopes
from barrierlab.analysis.hazards.graph import Graph
from barrierlab.analysis.hazards.parts import Lane, Link, Pair, Site, Touch, meets
from barrierlab.analysis.hazards.scopes import Bits, Form
from barrierlab.analysis.hazards.search import deadline, needs_whole_framebuffer, wanted_pair
from barrierlab.path.model import Path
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
    CHAIN_IN = auto()  # the first scope does not meet the link before
    CHAIN_OUT = auto()  # the second scope does not meet the link after
    BY_REGION = auto()


class Gap(NamedTuple):
    site: Site
    lack: Lack
    bits: Bits
    other: Link | None = None


class Widening(NamedTuple):
    cost: int
    gaps: tuple[Gap, ...]
    chain: tuple[Link, ...]


def nearby(graph: Graph, pair: Pair) -> list[Link]:
    """Of each kind of link between two accesses, the first and the last."""
    a, b = pair.first, pair.second
    end, found = deadline(b), dict[Link, None]()
    buckets = [*graph.covering(a.copy, pair.span, a.time, end, wholly=False), *graph.between(a.time, end)]
    for bucket in (*buckets, *a.lane.buckets.values(), *b.lane.buckets.values()):
        for link in (bucket.latest(end - 1), bucket.soonest(a.time)):
            if link and a.time < link.src_time and link.dst_time < end:
                found[link] = None
    return list(found)


@cache
def _supported(family: str) -> int:
    return int(supported_stages(family))


def allowed_stages(path: Path, site: Site | None, lane: Lane, source: bool) -> int:
    """The stage bits that one side of a link may be given."""
    if site is None or site.form is (Form.ACQUIRE if source else Form.RELEASE):
        return 0
    allowed = _supported(path.family(site.placed.queue))
    if lane.parent:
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
    options = [(0, s) for s in (*order(dst & device), *own, *order(scopes.named(dst) & device))]
    own = [s for s in order(hint) if s & awaited(0)]
    options += [(s, 0) for s in (*order(src & device)[::-1], *own, *order(scopes.named(src) & device)[::-1])]
    options += [(0, scopes.ALL_COMMANDS)] if not isinstance(after, int) and after[0] is Form.SIGNAL else []
    options += [(s, s) for s in order(hint)]
    options += [(0, scopes.ALL_COMMANDS), (scopes.ALL_COMMANDS, 0), (scopes.ALL_COMMANDS,) * 2]
    for out, into in options:
        if not out & ~may_dst and not into & ~may_src and held(out) & awaited(into) & scopes.CERTAIN:
            return out, into
    return None


class _Widener:
    def __init__(self, path: Path, pair: Pair, only: Site | None) -> None:
        self.path, self.pair, self.only = path, pair, only
        self.a, self.b = pair.first, pair.second
        self.wanted = wanted_pair(self.a, self.b)
        # Where any stage would join two links, take an access's, or the one that a transition serves.
        sites = (link.dst_site for link in self.b.precedes or ())
        served = next((site.issued.dst_stage for site in sites if site and site.issued), 0)
        self.hint = (self.a.act.stage | self.b.act.stage) & scopes.DEVICE or served & scopes.DEVICE

    def allowed(self, link: Link, source: bool) -> int:
        site, lane = (link.src_site, link.src_lane) if source else (link.dst_site, link.dst_lane)
        return allowed_stages(self.path, site, lane, source) if self.only in (None, site) else 0

    def cost(self, link: Link, gap: Gap) -> int:
        count = sum(mask.bit_count() for mask in gap.bits)
        cost = count * (BIT + _OTHER_RESOURCE if link.copy and link.copy != self.a.copy else BIT)
        if (gap.bits.src_stage | gap.bits.dst_stage) & scopes.ALL_COMMANDS:  # usual only on a signal
            cost += _ON_SEMAPHORE if gap.site.form is Form.SIGNAL else _BLANKET
        cost += {Form.IMPLICIT: _WRITTEN_OUT, Form.WAIT: _ON_SEMAPHORE}.get(gap.site.form, 0)
        return cost + (0 if link.copy else _ANY_RESOURCE)

    def extend(self, so_far: Widening, link: Link, *gaps: tuple[Link, Gap]) -> Widening:
        added = sum(self.cost(where, gap) for where, gap in gaps)
        chain = so_far.chain if so_far.chain[-1:] == (link,) else (*so_far.chain, link)
        return Widening(so_far.cost + _HOP + added, (*so_far.gaps, *(gap for _, gap in gaps)), chain)

    def hold(self, so_far: Widening, link: Link, touch: Touch, source: bool, pair: int) -> Widening | None:
        """Makes one scope of a link hold an access, and with `pair` its access scope too."""
        if pair and not link.covers(touch.copy, self.pair.span):
            return None
        scope, site = (link.first, link.src_site) if source else (link.second, link.dst_site)
        if scope.pairs & pair if pair else scope.stages & touch.act.stage:
            return self.extend(so_far, link)
        stage, access = touch.act.stage, int(touch.side.access)
        if site is None or site.issued is None or not stage & self.allowed(link, source):
            return None
        stages, accesses = site.issued[:2] if source else site.issued[2:]
        if not pair or site.form in (Form.SIGNAL, Form.WAIT):
            lacking = stage, 0
        else:
            lacking = stage & ~scopes.named(stages), access & ~scopes.named_accesses(accesses)
        bits = Bits(*lacking) if source else Bits(0, 0, *lacking)
        return self.extend(so_far, link, (link, Gap(site, Lack.SOURCE if source else Lack.DESTINATION, bits)))

    def begin(self, link: Link) -> Widening | None:
        a, nothing = self.a, Widening(0, (), ())
        if a.precedes is not None:
            return self.extend(nothing, link) if link in a.precedes else None
        if a.time < link.src_time and meets(a.lane, False, link.src_lane):
            return self.hold(nothing, link, a, True, a.act.pair if a.writes else 0)
        return None

    def join(self, so_far: Widening, link: Link) -> Widening | None:
        last = so_far.chain[-1]
        if last.dst_time >= link.src_time or not meets(last.dst_lane, True, link.src_lane):
            return None
        if last.second.stages & link.first.stages & scopes.CERTAIN:
            return self.extend(so_far, link)
        out, into = last.dst_site, link.src_site
        before = (out.form, out.issued[2], self.allowed(last, False)) if out and out.issued else None
        after = (into.form, into.issued[0], self.allowed(link, True)) if into and into.issued else None
        added = _junction(before or last.second.stages, after or link.first.stages, self.hint)
        if added is None:
            return None
        gaps = []
        if out and added[0]:
            gaps.append((last, Gap(out, Lack.CHAIN_OUT, Bits(dst_stage=added[0]), link)))
        if into and added[1]:
            gaps.append((link, Gap(into, Lack.CHAIN_IN, Bits(src_stage=added[1]), last)))
        return self.extend(so_far, link, *gaps)

    def finish(self, so_far: Widening, flushed: bool) -> Widening | None:
        b, link = self.b, so_far.chain[-1]
        if b.follows is not None:
            return so_far if link in b.follows else None
        if link.dst_time >= b.time or link.dst_lane not in (b.lane, b.lane.parent):
            return None
        if self.wanted == scopes.HOST_READ:
            return so_far if flushed else None
        return self.hold(so_far, link, b, False, self.wanted)

    def whole_framebuffer(self, found: Widening) -> Widening | None:
        if not needs_whole_framebuffer(self.a, self.b) or not all(link.src_site for link in found.chain):
            return found
        sites = [link.dst_site for link in found.chain if link.dst_site and link.dst_site.by_region]
        if len(sites) < len(found.chain) or not (self.b.act.stage & scopes.FRAMEBUFFER or self.b.follows):
            return found
        for site in reversed(sites):
            if self.only is None and not (site.form is Form.BARRIER and site.placed.inside):
                return Widening(
                    found.cost + BIT, (*found.gaps, Gap(site, Lack.BY_REGION, Bits())), found.chain
                )
        return None

    def cheapest(self, links: list[Link]) -> Widening | None:
        reached: list[tuple[Widening, bool]] = []
        best = None
        for link in links:
            here: list[tuple[Widening, bool]] = []
            for flushed in (False, True) if self.wanted == scopes.HOST_READ else (False,):
                ways = [self.join(so_far, link) for so_far, was in reached if was == flushed]
                if not flushed:
                    ways.append(self.begin(link))
                elif here and link.dst_lane is not self.b.lane:
                    ways.append(self.hold(here[0][0], link, self.b, False, scopes.HOST_READ))
                if way := min(filter(None, ways), key=lambda way: way.cost, default=None):
                    here.append((way, flushed))
            for way, flushed in here:
                done = self.finish(way, flushed)
                done = done and self.whole_framebuffer(done)
                if done and done.gaps and (best is None or done.cost <= best.cost):
                    best = done
            reached += here
        return best


def cheapest_widening(path: Path, graph: Graph, pair: Pair, only: Site | None = None) -> Widening | None:
    """With `only`, no other site may change."""
    a, b = pair.first, pair.second
    links = nearby(graph, pair)
    if len(links) > _MOST_LINKS:

        def remoteness(link: Link) -> tuple[int, int]:
            crosses = (link.src_lane.parent or link.src_lane) is not (link.dst_lane.parent or link.dst_lane)
            holds = bool(link.first.stages & a.act.stage) + bool(link.second.stages & b.act.stage)
            kinship = holds + (3 if crosses or link.copy == a.copy else 0 if link.copy else 1)
            return -kinship, min(link.src_time - a.time, b.time - link.dst_time)

        links = sorted(links, key=remoteness)[:_MOST_LINKS]
    own = [*(a.precedes or ()), *(b.follows or ()), *(only.links if only else ())]
    alive = {link: None for link in (*links, *own) if link.first.stages and link.second.stages}
    return _Widener(path, pair, only).cheapest(sorted(alive, key=lambda link: (link.dst_time, link.src_time)))
