"""A slow second opinion on hazards, with each scope spelled out as the set of operations that it holds.

It shares only the table of each step's accesses with the analysis, and takes the paths of `wild_paths`.
"""

from dataclasses import dataclass, field
from itertools import combinations, product

from barrierlab.analysis.compile.accesses import uses
from barrierlab.analysis.compile.stream import in_submission_order, walk
from barrierlab.path.commands.base import Role
from barrierlab.path.memory import BufferRange, region
from barrierlab.path.parts import Ref
from barrierlab.spec.names import bits
from barrierlab.spec.scopes import DEVICE, access_scope, first_scope, second_scope
from barrierlab.spec.tables import Access, Stage

STAGES = bits(DEVICE)
ANY = None  # an access scope that holds every access


@dataclass(eq=False)
class Point:
    """A place in a queue's or the host's stream. Every stage could run there, whether or not one does."""

    queue: str
    index: int
    subpass: tuple | None


@dataclass(eq=False)
class SubpassDependency:
    first: set  # of (point, stage), where the stage None is a synchronization command's own operation
    second: set
    available: frozenset | None
    visible: frozenset | None
    cells: set | None = None
    own: tuple | None = None
    part_of: str | None = None  # the image of which it names only some subresources
    chained: set = field(default_factory=set)


@dataclass(eq=False)
class Use:
    step: int
    frame: int
    point: Point
    stage: Stage | None
    access: Access | None
    writes: bool
    cells: set
    within: SubpassDependency | None = None  # of a layout transition
    after: list | None = None  # those whose first scopes it follows
    name: str = ""
    atomic: bool = False


def own_cells(path, part):
    """The 16-byte words of a buffer, or the texels of an image as (mip, layer, x, y)."""
    if isinstance(part, BufferRange):
        return set(range(part.offset // 16, -(-part.end // 16)))
    image, found = path.image(part.name), set()
    for mip in range(part.mip, part.mip + part.mips):
        x, y, width, height = part.box or (0, 0, *(max(1, side >> mip) for side in image.extent))
        layers = range(part.layer, min(part.layer + part.layers, max(1, image.layers >> mip * image.is_3d)))
        found |= set(product([mip], layers, range(x, x + width), range(y, y + height)))
    return found


def words_in_memory(path, name):
    """By each cell of a resource. A texel may lie anywhere in its image's memory."""
    resource = path.resource(name)
    first, cells = resource.memory_offset // 16, own_cells(path, region(path, Ref(name=name)))
    if name in path.buffers:
        return {word: {first + word} for word in cells}
    return dict.fromkeys(cells, frozenset(range(first, first + resource.memory_size // 16)))


def cells_of(path, part, frame):
    """#resources-memory-aliasing. Two cells that may be the same memory make a cell that both hold."""
    resource, own = path.resource(part.name), own_cells(path, part)
    copy, home, shared = frame % path.frames_in_flight if resource.per_frame else 0, part.name, set()
    for name, other in (*path.buffers.items(), *path.images.items()):
        if name == part.name or not resource.memory or other.memory != resource.memory:
            continue
        if name in path.buffers and part.name in path.buffers:
            home, own = resource.memory, {word + resource.memory_offset // 16 for word in own}
        elif name in path.images and resource == other and other.alias:
            home = resource.memory
        else:
            ours, theirs = words_in_memory(path, part.name), words_in_memory(path, name)
            pairs = ((a, b) for a in own for b in theirs if ours[a] & theirs[b])
            shared = {(resource.memory, copy, frozenset([(part.name, a), (name, b)])) for a, b in pairs}
    return {(home, copy, cell) for cell in own} | shared


def is_shared(cell):
    return isinstance(cell[2], frozenset)


class Oracle:
    def __init__(self, path):
        self.path, self.uses, self.dependencies = path, [], []
        stream = in_submission_order(walk(path, path.steps))
        self.played = []
        self.points, self.samples = [], None
        for frame in range(path.frames_in_flight + 1):
            for placed in (None, *stream):
                subpass = None
                if placed and placed.inside and placed.step.op != "end_render_pass":
                    subpass = frame, placed.inside.begin.id, placed.subpass
                queue = placed.queue if placed and placed.submit else "host"
                # A step has a place before it, its own, and one after it.
                edge = placed and placed.step.op == "begin_render_pass"
                own = [
                    Point(queue, len(self.points) + n, None if edge and not n else subpass) for n in range(3)
                ]
                self.points += own
                self.played.append((frame, placed, own[1]))
        self.host_waits, self.events, self.signals, self.submits = [], {}, {}, []
        self.batch = None
        for frame, placed, point in self.played:
            if placed and placed.step.op == "host_signal":  # its wait may be submitted before it
                self.signals[placed.step.semaphore, frame] = self.host_before(point)
        for frame, placed, point in self.played:
            self.play(frame, placed, point)
        self.close()

    def ops(self, queue, stages, lo, hi, subpass=None):
        chosen = (p for p in self.points[lo:hi] if p.queue == queue and subpass in (None, p.subpass))
        # No path here copies a structure, and two masks that only imply that stage do not meet in it.
        return set(product(chosen, set(stages) - {Stage.ACCELERATION_STRUCTURE_COPY_KHR}))

    def host_before(self, point):
        return self.ops("host", [Stage.HOST], 0, point.index)

    def wait_on_host(self, point, submits):
        for _, submit in submits:
            everything = self.ops(submit.queue, [*STAGES, None], 0, submit.index + 1)
            after = self.ops("host", [Stage.HOST], point.index + 1, None)
            self.dependencies.append(SubpassDependency(everything, after, ANY, frozenset()))

    def barrier(self, frame, step, entries, since, point):
        own = []
        for entry in entries:
            dependency = SubpassDependency(
                self.ops(point.queue, bits(first_scope(entry.src_stage)), 0, since.index),
                self.ops(point.queue, bits(second_scope(entry.dst_stage)), point.index + 1, None),
                access_scope(entry.src_stage, entry.src_access),
                access_scope(entry.dst_stage, entry.dst_access),
                entry.resource and cells_of(self.path, region(self.path, entry.resource), frame),
                ((since, None), (point, None)),
            )
            dependency.first = {op for op in dependency.first if op[1] != Stage.HOST}
            dependency.second = {op for op in dependency.second if op[1] != Stage.HOST}
            if entry.resource and entry.resource.mip is not None:
                dependency.part_of = entry.resource.name
            self.dependencies.append(dependency)
            own.append(dependency)
            if entry.transitions:
                self.uses.append(Use(step.id, frame, point, None, None, True, dependency.cells, dependency))
                self.uses[-1].name = entry.resource.name
                self.uses[-1].after = own if step.op == "wait_event" else [dependency]

    def subpasses(self, frame, step, point):
        end = next(
            p for f, s, p in self.played if p.index > point.index and s and s.step.op == "end_render_pass"
        )
        for d in step.dependencies:
            src, dst = bits(first_scope(d.src_stage)), bits(second_scope(d.dst_stage))
            if d.src == "external":
                first = self.ops(point.queue, src, 0, point.index)
            else:
                first = self.ops(point.queue, src, 0, None, (frame, step.id, d.src))
            if d.dst == "external":
                second = self.ops(point.queue, dst, end.index, None)
            else:
                second = self.ops(point.queue, dst, 0, None, (frame, step.id, d.dst))
            scopes = access_scope(d.src_stage, d.src_access), access_scope(d.dst_stage, d.dst_access)
            self.dependencies.append(
                SubpassDependency(first, second, *scopes, own=((point, None), (point, None)))
            )

    def submit(self, frame, step, point):
        start, everything = self.batch.index - 1, [*STAGES, None]
        self.dependencies.append(
            SubpassDependency(
                self.host_before(self.batch), self.ops(point.queue, everything, start, None), ANY, ANY
            )
        )
        for use in step.wait:
            if signal := self.signals.get((use.semaphore, frame - 1 + use.value)):
                whole = use.stage & (Stage.ALL_COMMANDS | Stage.TOP_OF_PIPE)
                stages = everything if whole else bits(second_scope(use.stage))
                second = self.ops(point.queue, stages, start, None)
                self.dependencies.append(
                    SubpassDependency(signal, second, ANY, ANY, own=(None, (point, "wait")))
                )
        for use in step.signal:
            whole = use.stage & (Stage.ALL_COMMANDS | Stage.BOTTOM_OF_PIPE)
            stages = everything if whole else bits(first_scope(use.stage))
            self.signals[use.semaphore, frame] = self.ops(point.queue, stages, 0, point.index + 1)
        self.submits.append((frame, point))

    def play(self, frame, placed, point):
        if placed is None:
            due = frame - self.path.frames_in_flight
            self.wait_on_host(point, [submit for submit in self.submits if submit[0] == due])
            return
        step = placed.step
        if placed.submit and self.batch is None:
            self.batch = point
        if step.op == "barrier":
            self.barrier(frame, step, step.barriers, point, point)
        elif step.op == "set_event":
            self.events[step.event] = step, point
        elif step.op == "wait_event":
            self.barrier(frame, step, self.events[step.event][0].barriers, self.events[step.event][1], point)
        elif step.op == "begin_render_pass":
            self.subpasses(frame, step, point)
        elif step.op == "submit":
            self.submit(frame, step, point)
            self.batch = None
        elif step.op == "host_wait" and step.semaphore:
            after = self.ops("host", [Stage.HOST], point.index + 1, None)
            self.dependencies.append(
                SubpassDependency(
                    self.signals[step.semaphore, frame], after, ANY, frozenset(), own=(None, (point, "host"))
                )
            )
        elif step.op == "host_wait":
            self.wait_on_host(point, [submit for submit in self.submits if submit[0] == frame])
        for use in uses(self.path, placed):
            cells = cells_of(self.path, use.part, frame)
            self.uses.append(Use(step.id, frame, point, use.stage, use.access, use.writes, cells))
            self.uses[-1].name, self.uses[-1].atomic = use.part.name, use.role == Role.ATOMIC

    def close(self):
        """#synchronization-dependencies-chains. A fence also comes after the waits of its batches."""

        def joins(a, b):
            if {op for op in a.second & b.first if op[1] is not None}:
                return True
            if a.own and a.own[1][1] == "wait" and b.own is None and (a.own[1][0], None) in b.first:
                return True
            is_barrier = [d.own is not None and d.own[0] is not None for d in (a, b)]
            return (
                (is_barrier[0] and a.own[1] in b.first)
                or (is_barrier[1] and b.own[0] in a.second)
                or (
                    a.own is None
                    and a.visible is ANY
                    and b.own
                    and b.own[0] is None
                    and self.signal_after(a, b)
                )
            )

        for a in self.dependencies:
            a.chained = {b for b in self.dependencies if b is not a and joins(a, b)}
        for middle in self.dependencies:
            for a in self.dependencies:
                if middle in a.chained:
                    a.chained |= middle.chained

    def signal_after(self, submit, semaphore):
        return bool(submit.second & semaphore.first)

    def holds(self, dependency, use, cell, first, memory):
        if use.within:
            return dependency is use.within if first else dependency in use.after
        if (use.point, use.stage) not in (dependency.first if first else dependency.second):
            return False
        return not memory or self.names(dependency, use, cell, first)

    @staticmethod
    def names(dependency, use, cell, first):
        scope = dependency.available if first else dependency.visible
        if scope is ANY:
            return first or use.stage != Stage.HOST
        return (use.stage, use.access) in scope and (dependency.cells is None or cell in dependency.cells)

    def safe(self, a, b, cell):
        if a.stage == b.stage == Stage.HOST or (a.point is b.point and a.stage and a.stage == b.stage):
            return True
        if a.name == b.name and is_shared(cell):
            return True  # their own cells decide
        if a.atomic and b.atomic:  # mutually ordered, so no data race: #memory-model-access-data-race
            return True
        # For a write through an alias, an image barrier must name all subresources, as they all overlap it.
        too_small = {d for d in self.dependencies if a.writes and is_shared(cell) and d.part_of == b.name}
        starts = [
            d for d in self.dependencies if d not in too_small and self.holds(d, a, cell, True, a.writes)
        ]
        reached = {later for d in starts for later in (d, *d.chained)}
        if b.stage == Stage.HOST and not b.writes:
            flushes = [d for d in reached if self.names(d, b, cell, False)]
            reached = {later for d in flushes for later in d.chained}
        reached -= set() if b.within else too_small
        return any(self.holds(d, b, cell, False, a.writes and b.stage != Stage.HOST) for d in reached)

    def races(self):
        """As (kind, first, second), for every two accesses that conflict and that no dependency protects."""
        found = set()
        for a, b in combinations(self.uses, 2):
            conflict = a.writes or b.writes
            if conflict and not all(self.safe(a, b, cell) for cell in self.unlike(a.cells & b.cells)):
                found.add(("WAR" if not a.writes else "WAW" if b.writes else "RAW", a.step, b.step))
        return found

    def unlike(self, cells):
        """One of each group of cells that the same dependencies and accesses hold."""
        if self.samples is None:
            holders = [each.cells for each in (*self.dependencies, *self.uses) if each.cells]
            groups = {
                (is_shared(c), *(c in held for held in holders)): c
                for c in sorted(set().union(*holders), key=str)
            }
            self.samples = set(groups.values())
        return cells & self.samples

    def hazards(self):
        """As (kind, resource, first, second), for each access against its nearest conflicts."""
        found, writes, reads, behind, before_atomics = set(), {}, {}, {}, {}

        def check(a, b, cell):
            if safe := self.safe(a, b, cell):
                return safe
            found.add(("WAR" if not a.writes else "WAW" if b.writes else "RAW", b.name, a.step, b.step))
            return False

        for b in self.uses:
            for cell in self.unlike(b.cells):
                lasts, since = writes.get(cell, []), reads.setdefault(cell, [])
                joins = b.atomic and lasts and lasts[0].atomic and all(read.atomic for read, _ in since)
                if joins:  # it meets what the atomics before it met
                    lasts, since = before_atomics[cell]
                if not b.writes:
                    saw = [last for last in lasts if check(last, b, cell)]
                    since += [] if b.atomic else [(b, saw)]
                    continue
                followed = [(read, saw) for read, saw in since if check(read, b, cell)]
                earlier = [read for read, _ in followed]
                for last in (last for last in lasts if not any(last in saw for _, saw in followed)):
                    in_order = last.within and b.within and last.point.queue == b.point.queue
                    in_order = in_order and last.point.index < b.within.own[0][0].index
                    earlier += [a for a in (behind[cell] if in_order else [last]) if check(a, b, cell)]
                before_atomics[cell] = lasts, since
                writes[cell], reads[cell], behind[cell] = [*writes[cell], b] if joins else [b], [], earlier
        return found


def hazards_in_subpass(path):
    """As (kind, first, second), for every two draws of a path that is one subpass with one attachment.

    Rasterization order protects tests, blending and colour writes from each other, and no shader's read.
    """
    stream = list(walk(path, path.steps))
    drawn = [
        (n, use) for n, placed in enumerate(stream) if placed.step.op == "draw" for use in uses(path, placed)
    ]
    entries = [
        (n, entry) for n, placed in enumerate(stream) for entry in getattr(placed.step, "barriers", ())
    ]

    def reached(start, a):
        chained = []
        for n, entry in (item for item in entries if item[0] > start):
            holds = a.stage & first_scope(entry.src_stage)
            if a.writes:
                holds = (a.stage, a.access) in access_scope(entry.src_stage, entry.src_access)
            if holds or any(second_scope(e.dst_stage) & first_scope(entry.src_stage) for _, e in chained):
                chained.append((n, entry))
        return chained

    def protects(entry, a, b):
        if a.writes:
            return (b.stage, b.access) in access_scope(entry.dst_stage, entry.dst_access)
        return b.stage & second_scope(entry.dst_stage)

    return {
        ("RAW" if a.writes else "WAR", stream[first].step.id, stream[second].step.id)
        for (first, a), (second, b) in product(drawn, drawn)
        if first < second and Access.INPUT_ATTACHMENT_READ in (a.access, b.access) and (a.writes or b.writes)
        if not any(n < second and protects(entry, a, b) for n, entry in reached(first, a))
    }
