"""Works out the dependencies and automatic layout transitions of a render pass object."""

from collections.abc import Iterator
from itertools import pairwise, takewhile
from typing import NamedTuple

from barrierlab.analysis.compile.mask_sites import operation
from barrierlab.analysis.compile.memory_access import MemoryAccess
from barrierlab.analysis.compile.passes import Pass, aliased_slots
from barrierlab.analysis.compile.records import MaskSite
from barrierlab.analysis.compile.scopes import ALL_COMMANDS, Bits, Form
from barrierlab.analysis.compile.stream import Placed
from barrierlab.analysis.findings import Operation
from barrierlab.path.memory import ImageRange
from barrierlab.path.model import Path
from barrierlab.spec.tables import Access, Layout

EXTERNAL = -1

_WRITES = Access.COLOR_ATTACHMENT_WRITE | Access.DEPTH_STENCIL_ATTACHMENT_WRITE
_READS = Access.INPUT_ATTACHMENT_READ | Access.COLOR_ATTACHMENT_READ | Access.DEPTH_STENCIL_ATTACHMENT_READ
# #renderpass-implicit-dependencies
IMPLICIT_IN = Bits(0, 0, ALL_COMMANDS, int(_READS | _WRITES))
IMPLICIT_OUT = Bits(ALL_COMMANDS, int(_WRITES), 0, 0)

READ_ONLY = (
    Layout.SHADER_READ_ONLY_OPTIMAL,
    Layout.DEPTH_STENCIL_READ_ONLY_OPTIMAL,
    Layout.DEPTH_READ_ONLY_OPTIMAL,
    Layout.STENCIL_READ_ONLY_OPTIMAL,
    Layout.READ_ONLY_OPTIMAL,
)


class Edge(NamedTuple):
    src: int
    dst: int
    site: MaskSite


class Track(NamedTuple):
    """Subresources of an attachment that change their layout together: a view, or an aspect of one."""

    slot: int
    part: ImageRange
    layouts: dict[int, Layout]  # by the subpasses that use it, in order


class Automatic(NamedTuple):
    """A transition on the way from one subpass to another, and the indices of the edges around it."""

    track: Track
    src: int
    dst: int
    layouts: tuple[Layout, Layout]
    follows: list[int]
    precedes: list[int]


def _tracks(path: Path, inside: Pass) -> Iterator[Track]:
    apart = {bound.slot for phase in inside.phases for bound in phase.bound if bound.stencil_layout}
    for index, slot in enumerate(inside.slots):
        for view, whole in inside.held(path, index).items():
            users = inside.users(index, view) or inside.users(index)
            for part in whole.each_aspect() if slot.stencil_layouts or index in apart else [whole]:
                layouts = ((n, inside.phases[n].layout_of(index, part.aspects)) for n in users)
                yield Track(index, part, {n: layout for n, layout in layouts if layout})


class PassPlan:
    """Dynamic rendering has one only if barriers stand in it, whose scopes end with the pass."""

    def __init__(self, path: Path, placed: Placed, sites: list[MaskSite]) -> None:
        assert placed.inside
        self.inside = inside = placed.inside
        self._aliases = aliased_slots(path, inside) if any(slot.may_alias for slot in inside.slots) else []
        self.edges: list[Edge] = []
        self.allowing: list[Edge] = []  # the self-dependencies
        self.barriers: dict[int, list[MaskSite]] = {}  # the entries of the barriers within, by subpass
        count = len(inside.phases)
        for dependency, site in zip(inside.dependencies, sites, strict=True):
            src, dst = (EXTERNAL if end == "external" else end for end in (dependency.src, dependency.dst))
            if src == dst:
                self.allowing.append(Edge(src, dst, site))
            elif src < count and dst < count and (src < dst or dst == EXTERNAL):
                self.edges.append(Edge(src, dst, site))
        changes = [change for track in _tracks(path, inside) for change in self._changes(track)]
        for src, dst in dict.fromkeys((change.src, change.dst) for change in changes):
            if (src == EXTERNAL) != (dst == EXTERNAL):
                site = MaskSite(placed, ("implicit", src, dst), Form.IMPLICIT, None)
                self.edges.append(Edge(src, dst, site))
        for site, masks in self.implicit():
            site.stated = masks
            site.issue(masks)
        self.transitions = [self._placed(change) for change in changes]
        self._accesses: dict[int, MemoryAccess] = {}

    def implicit(self) -> Iterator[tuple[MaskSite, Bits | None]]:
        """Each implicit dependency's masks, or None where an explicit one takes its place."""
        explicit = {
            (src, dst)
            for src, dst, site in self.edges
            if site.form is Form.SUBPASS and site.stated is not None
        }
        for src, dst, site in self.edges:
            if site.form is Form.IMPLICIT:
                masks = IMPLICIT_IN if src == EXTERNAL else IMPLICIT_OUT
                yield site, None if (src, dst) in explicit else masks

    def _changes(self, track: Track) -> Iterator[Automatic]:
        initial, final = self.inside.slots[track.slot].layouts(track.part.aspects)
        stops = [(EXTERNAL, initial), *track.layouts.items(), (EXTERNAL, final)]
        for (src, old), (dst, new) in pairwise(stops):
            # Between read-only layouts of two subpasses, the implementation adds what it needs.
            if old != new and (EXTERNAL in (src, dst) or old not in READ_ONLY or new not in READ_ONLY):
                yield Automatic(track, src, dst, (old, new), [], [])

    def _readers(self, track: Track, subpass: int, users: list[int]) -> list[int]:
        """A subpass, and the next `users` that share a read-only layout with it: they need no order."""
        if subpass == EXTERNAL:
            return []
        onward = users[users.index(subpass) :]
        reading = takewhile(lambda n: track.layouts[n] in READ_ONLY, onward)
        return list(reading) or [subpass]

    def _placed(self, change: Automatic) -> Automatic:
        """#renderpass-layout-transitions. Between two subpasses, only dependencies within the pass count."""
        users = list(change.track.layouts)
        left = self._readers(change.track, change.src, users[::-1])
        entered = self._readers(change.track, change.dst, users)
        slot = change.track.slot
        aliased = [n for pair in self._aliases if slot in pair for n in self.inside.users(sum(pair) - slot)]
        users = [*self.inside.users(slot), *aliased]
        for index, (src, dst, _) in enumerate(self.edges if users else ()):
            within = src != EXTERNAL and dst != EXTERNAL
            if change.src == EXTERNAL:
                follows = src == EXTERNAL and dst in users
            else:
                follows = src == change.src and (change.dst == EXTERNAL or (within and dst <= change.dst))
                follows = follows or (src in left and dst == change.dst)
            if change.dst == EXTERNAL:
                precedes = dst == EXTERNAL and src in users
            else:
                precedes = dst == change.dst and (change.src == EXTERNAL or (within and src >= change.src))
                precedes = precedes or (dst in entered and src == change.src)
            # The uses of two aliases, with their transitions, lie on either side of the dependencies between.
            if change.src == EXTERNAL:
                follows = follows or (src in aliased and dst == change.dst)
            if change.dst == EXTERNAL:
                precedes = precedes or (dst in aliased and src == change.src)
            if follows:
                change.follows.append(index)
            if precedes:
                change.precedes.append(index)
        return change

    def is_bridge(self, change: Automatic) -> bool:
        """Whether a transition into a subpass lies within a dependency that joins two others."""
        if change.dst == EXTERNAL:
            return False
        after = (self.edges[index] for index in change.precedes)
        before = (self.edges[index] for index in change.follows if change.src != EXTERNAL)
        return any(dst != change.dst or change.src not in (EXTERNAL, src) for src, dst, _ in after) or any(
            edge.src != change.src for edge in before
        )

    def beside(self, change: Automatic, subpass: int) -> bool:
        """Whether a subpass is a further reader in the layout that a transition leaves or enters."""
        users = list(change.track.layouts)
        readers = (
            self._readers(change.track, change.src, users[::-1]),
            self._readers(change.track, change.dst, users),
        )
        return any(subpass in run[1:] for run in readers)

    def into(self, path: Path, subpass: int) -> Iterator[tuple[MemoryAccess, Automatic]]:
        """The transitions into a subpass or out of the pass, as accesses of the step that leads there."""
        for index, change in enumerate(self.transitions):
            if change.dst == subpass:
                if index not in self._accesses:
                    part = change.track.part
                    self._accesses[index] = operation(path, Operation.TRANSITION, part, change.layouts)
                yield self._accesses[index], change

    def change_of(self, memory: MemoryAccess) -> Automatic | None:
        return next(
            (self.transitions[index] for index, known in self._accesses.items() if known is memory), None
        )

    @property
    def shape(self) -> object:
        barriers = tuple((n, site.stated) for n, sites in self.barriers.items() for site in sites)
        return tuple(
            (src, dst, site.issued, site.local, site.view_offset) for src, dst, site in self.edges
        ), barriers
