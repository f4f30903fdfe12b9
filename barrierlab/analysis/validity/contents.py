"""Follows layouts, ownership and definedness through the steps as they execute.

A per-frame resource needs no copies here: each copy meets the same frames, only further apart.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from itertools import filterfalse
from weakref import proxy

from barrierlab.analysis.compile.memory_access import MemoryAccess
from barrierlab.analysis.compile.ownership import Half, barriers_naming_queues, half_of, has_other_families
from barrierlab.analysis.compile.passes import Pass, Slot
from barrierlab.analysis.compile.schedule import Schedule
from barrierlab.analysis.compile.stream import Placed
from barrierlab.analysis.validity import losses
from barrierlab.analysis.validity.content_faults import ContentFaults
from barrierlab.analysis.validity.layouts import generic
from barrierlab.analysis.validity.log import Log, Problem, note, part_text
from barrierlab.analysis.validity.losses import Loss, Origin
from barrierlab.analysis.validity.ownership import ImplicitAcquires
from barrierlab.analysis.validity.pass_contents import Lost, PassContents
from barrierlab.analysis.validity.resource_state import (
    Cells,
    Release,
    ResourceState,
    State,
    initial_state,
)
from barrierlab.analysis.validity.structure import command, pass_rule
from barrierlab.analysis.validity.transfers import layout_rule
from barrierlab.path import steps as ops
from barrierlab.path.aliasing import Aliasing
from barrierlab.path.commands.base import ATTACHMENT_ROLES, Role
from barrierlab.path.legacy import is_legacy
from barrierlab.path.memory import (
    BufferRange,
    ImageRange,
    Region,
    Span,
    image_of,
    region,
    shared_spans,
    spans_within,
    subresources,
)
from barrierlab.path.model import Path
from barrierlab.path.parts import Entry
from barrierlab.progress import tracked
from barrierlab.spec.enums import Aspect, LoadOp
from barrierlab.spec.tables import Layout, Stage

_SAME_LAYOUTS = "Without the synchronization2 feature that is invalid: name the layout that the image is in."
LEGACY_SAME_LAYOUTS = "legacy-same-layouts"
_READS: dict[str, str] = {
    Role.LOAD: "loads",
    Role.OUTPUT: "blends into",
    Role.TEST: "tests against",
    Role.RESOLVE: "resolves",
    Role.SAMPLED: "samples",
}
# VUID-vkCmdBeginRendering-pRenderingInfo-N, for an attachment and for its resolve target.
_RENDERING_RULES = {
    Aspect.COLOR: ("09592", "09593"),
    Aspect.DEPTH: ("09588", "09589"),
    Aspect.STENCIL: ("09590", "09591"),
}


def plain_buffers(path: Path) -> frozenset[str]:
    """The buffers that cannot lose their contents, to another queue family or to an alias."""
    lasting = () if has_other_families(path) or barriers_naming_queues(path) else path.buffers.items()
    return frozenset(name for name, buffer in lasting if not buffer.memory)


class ContentsTracker:
    def __init__(self, path: Path, log: Log, owners: bool = False) -> None:
        """Without `owners`, buffers are followed only where they could lose their contents."""
        self._path, self._log, self._aliasing = path, log, Aliasing(path)
        self._unfollowed = frozenset() if owners else plain_buffers(path)
        self._states: dict[str, ResourceState] = {}
        self._events: dict[str, ops.SetEvent] = {}
        self._presenters: dict[str, str | None] = {}
        self._swapchain, self._implicit = set(path.swapchain_images), ImplicitAcquires(path)
        self._pass: PassContents | None = None
        self._in_pass: dict[tuple[int, ImageRange], Layout] = {}  # the last that it gave each aliased slot
        self._destroyed: set[str] = set()  # images that have lost all to an alias, and not changed since
        self._at_start: dict[str, object] = {}  # of frame 0
        self._repeating: set[str] = set()  # left as they were found, so that later frames show nothing new
        self._tell = ContentFaults(path, log, partial(ContentsTracker.state, proxy(self)))
        # By queue, the accesses that were without fault or effect, and are so until their resource changes.
        self._settled: defaultdict[str, set[MemoryAccess]] = defaultdict(set)
        self._settled_of: defaultdict[str, list[tuple[str, MemoryAccess]]] = defaultdict(list)

    def state(self, name: str) -> ResourceState:
        if name not in self._states:
            space = self._aliasing.space(name)
            start = initial_state(self._path, name) if space == name else self.state(space)
            self._states[name] = ResourceState(self._path, name, start)
            self._at_start[name] = self._states[name].outline()
        return self._states[name]

    def _update(self, name: str, cells: Cells, change: Callable[[State, Aspect], State]) -> bool:
        if changed := name not in self._repeating and self.state(name).update(cells, change):
            self._unsettle(name)
        return changed

    def _unsettle(self, name: str) -> None:
        self._destroyed.discard(space := self._aliasing.space(name))
        for queue, access in self._settled_of.pop(space, ()):
            self._settled[queue].discard(access)

    def _destroy_aliases(
        self, name: str, cells: tuple[Span, ...], cause: Callable[[str], Loss] = losses.aliased
    ) -> None:
        """An image loses its layout too, unless the loss is only possible: #resources-memory-aliasing."""
        aliasing, now = self._aliasing, self._tell.now
        loss, is_write = cause(name).at(now), cause is losses.aliased

        def destroyed(state: State, aspect: Aspect) -> State:
            is_bare = state.layout in (None, Layout.UNDEFINED) and not state.presumed
            if state.loss and (not is_write or (is_bare and state.loss.certain)):
                return state
            if not loss.certain:
                return state.with_loss(loss)
            return State(state.layout and Layout.UNDEFINED, now, loss=loss)

        for rival in aliasing.rivals(name):
            if aliasing.spaces[rival] not in self._destroyed:
                met = aliasing.cells_at(rival, aliasing.bytes_at(name, cells))
                self._update(rival, met, destroyed)
                if met and is_write and rival not in self._path.buffers:
                    self._destroyed.add(aliasing.spaces[rival])

    def _meet_aliases(self, placed: Placed, use: MemoryAccess) -> None:
        """A read that finds contents shows that no alias has any, although it was declared with them."""
        name = use.part.name
        if use.writes:
            may_miss = use.accessed == "possibly" or (use.accessed and type(use.part) is BufferRange)
            self._destroy_aliases(name, use.spans, losses.perhaps_aliased if may_miss else losses.aliased)
        elif use.role != Role.SCRATCH and not (use.accessed or placed.step.in_doubt):  # noqa: SIM102
            if not any(state.loss for state in self.state(name).states(use.spans)):
                self._destroy_aliases(name, use.spans, losses.started_in)

    def run(self, schedule: Schedule, frame: int) -> None:
        """Follows the setup or one frame."""
        self._events = {}
        now = {name: state.outline() for name, state in self._states.items() if name not in self._swapchain}
        if frame == 0:
            self._at_start = now
        elif frame == 1:
            self._repeating = {name for name in now if now[name] == self._at_start[name]}
            self._repeating -= self._aliasing.overlapping.keys()
        for batch, runs in schedule.of_frame(frame):
            if batch.placed and runs == (type(batch.step) is ops.Submit):
                items = *batch.commands, (batch.placed, batch.accesses)
                for placed, found in tracked(items, "Following contents"):
                    self._step(frame, placed, found)

    def read_back(self) -> None:
        self._tell.begin(Origin(0, self._log.frame))
        for ref in self._path.readback:
            part = region(self._path, ref)
            for state in self.state(ref.name).states(part):
                loss = losses.NOT_ACQUIRED.at(state.release.origin) if state.release else state.loss
                if loss:
                    self._tell.undefined("`readback` names", part, loss)

    def _step(self, frame: int, placed: Placed, found: tuple[MemoryAccess, ...]) -> None:
        step, inside = placed.step, placed.inside
        if step.is_work:
            self._use_all(frame, placed, found)
            return
        self._tell.begin(Origin(step.id, frame))
        if type(step) is ops.Barrier or type(step) is ops.WaitEvent:
            entries = tuple(step.entries(self._events)) if isinstance(step, ops.WaitEvent) else step.barriers
            for entry in entries:
                if entry.resource and (entry.src_queue or entry.transitions):
                    self._entry(placed, entry, region(self._path, entry.resource))
                elif entry.resource and is_legacy(self._path, step):
                    self._same_layouts(entry, region(self._path, entry.resource))
            # They have no order, so two aliases that one call transitions destroy each other.
            for entry in entries if self._aliasing.overlapping else ():
                if (ref := entry.resource) and entry.transitions and ref.name in self._aliasing.overlapping:
                    self._destroy_aliases(ref.name, spans_within(self._path, region(self._path, ref)))
            return
        if type(step) is ops.SetEvent:
            self._events[step.event] = step
        elif type(step) is ops.HostSetEvent or type(step) is ops.HostResetEvent:
            self._events.pop(step.event, None)
        elif type(step) is ops.Acquire:
            self._acquire(step.image.name)
        elif type(step) is ops.Present:
            for name in step.images:
                self._present(name, step.queue)
        elif inside and step is inside.begin:
            self._begin(placed, inside)
        self._use_all(frame, placed, found)
        if inside and isinstance(step, ops.NextSubpass | ops.BeginRenderPass) and not inside.dynamic:
            for bound in placed.phase.bound if placed.phase else ():
                self._enter(inside, bound.slot, bound.layout_of)
            if self._pass:
                self._pass.enter(placed.subpass, self._tell.now)
        elif inside and placed.ends_pass:
            self._end(inside)

    def _taken(self, name: str, state: State, queue: str) -> State:
        """After a queue's access. A family that takes a resource without a transfer loses its contents."""
        path = self._path
        if state.release:
            lost = state.with_loss(losses.NOT_ACQUIRED.at(state.release.origin))
            return lost._replace(owner=queue, release=None)
        if state.owner == queue or path.resource(name).sharing == "concurrent":
            return state
        loss = state.owner and self._implicit.loss(name, state.owner, queue)
        if loss and (loss.certain or not state.loss):
            state = state.with_loss(loss.at(self._tell.now))
        return state._replace(owner=queue)

    @staticmethod
    def _matches(state: State, aspect: Aspect, layout: Layout) -> bool:
        if state.release or state.layout is None:
            return False
        return state.layout == layout or generic(state.layout, aspect) == generic(layout, aspect)

    def _use_all(self, frame: int, placed: Placed, found: tuple[MemoryAccess, ...]) -> None:
        queue = placed.queue
        settled = self._settled[queue]
        if self._pass:
            self._lose(self._pass.before(found))
        for use in filterfalse(settled.__contains__, found):
            if use.part.name not in self._unfollowed and use.part.name not in self._repeating:
                if self._tell.now != (placed.id, frame):
                    self._tell.begin(Origin(placed.id, frame))
                faults = self._tell.count
                if not self._use(placed, use) and faults == self._tell.count:
                    settled.add(use)
                    self._settled_of[self._aliasing.space(use.part.name)].append((queue, use))

    def _use(self, placed: Placed, use: MemoryAccess) -> bool:
        """Returns whether the access changes, or on another step might change, its resource's state."""
        part, role, writes, name = use.part, use.role, use.writes, use.part.name
        # An attachment's layout is checked as its pass begins.
        layout = None if role in ATTACHMENT_ROLES else use.old_layout or use.layout
        on_host, box = use.stage is Stage.HOST, type(part) is ImageRange and part.box

        def met(state: State, aspect: Aspect) -> State:
            if layout and use.old_layout != Layout.UNDEFINED and not self._matches(state, aspect, layout):
                rule = f"{command(self._path, placed)}-None-09600"
                if use.old_layout:
                    rule = "VkHostImageLayoutTransitionInfo-oldLayout-09229"
                elif role in (Role.SOURCE, Role.TARGET):
                    rule = layout_rule(self._path, placed, use)
                whole = not (box or use.accessed or placed.step.in_doubt)
                verb = "expects" if use.old_layout else "uses"
                state = self._tell.wrong_layout(
                    rule, verb, subresources(part), layout, state, writes and whole
                )
            return state if on_host else self._taken(name, state, placed.queue)

        def accessed(state: State, aspect: Aspect) -> State:
            if not writes:
                loss = losses.NOT_ACQUIRED.at(state.release.origin) if state.release else state.loss
                if loss and role != Role.SCRATCH:
                    selective = role not in (Role.SOURCE, Role.RESOLVE)
                    self._tell.undefined(_READS.get(role, "reads"), part, loss, selective)
                return state
            if use.old_layout:
                return self._transitioned(state, use.old_layout, use.layout)
            if role == Role.STORE and not use.discards:
                return state
            return state.with_loss(losses.DONT_CARE[role].at(self._tell.now) if use.discards else None)

        def unless_chosen(state: State, aspect: Aspect) -> State:
            return state.with_loss(losses.OTHER_LAYERS.at(self._tell.now)) if state.loss else state

        if name in self._aliasing.overlapping:
            self._meet_aliases(placed, use)
        if writes and role in (Role.OUTPUT, Role.TEST) and isinstance(part, ImageRange) and part.layers > 1:
            first = spans_within(self._path, part._replace(layers=1))
            others = spans_within(self._path, part._replace(layer=part.layer + 1, layers=part.layers - 1))
            self._update(name, part, met)
            self._update(name, shared_spans(others, use.spans), unless_chosen)
            self._update(name, shared_spans(first, use.spans), accessed)
            return True
        if box or (type(part) is BufferRange and len(use.spans) > 1):
            changed = self._update(name, part if box else use.spans, met)
            return self._update(name, use.spans, accessed) or changed
        return self._update(name, part, lambda state, aspect: accessed(met(state, aspect), aspect))

    def _transitioned(self, state: State, old: Layout, new: Layout | None) -> State:
        if old == Layout.UNDEFINED and not state.is_blank:
            state = state.with_loss(losses.FROM_UNDEFINED.at(self._tell.now))
        return state._replace(layout=new, entered=self._tell.now, presumed=None)

    def _same_layouts(self, entry: Entry, part: Region) -> None:
        """Only the synchronization2 feature makes a driver ignore them."""
        if not isinstance(part, ImageRange) or part.name in self._repeating:
            return
        for aspect in part.each_aspect():
            for state in self.state(part.name).states(aspect):
                fits = entry.old_layout != Layout.UNDEFINED and self._matches(
                    state, aspect.aspects, entry.old_layout
                )
                if not fits and self._tell.is_new("same layouts", part):
                    named = part_text(self._path, part)
                    text = f"gives {named} {entry.old_layout} as both layouts. {_SAME_LAYOUTS}"
                    self._tell.report(note(LEGACY_SAME_LAYOUTS, text, part.name), None)

    def _entry(self, placed: Placed, entry: Entry, part: Region) -> None:
        path, now, queue = self._path, self._tell.now, placed.queue
        half = half_of(path, entry, queue)
        if part.name in self._repeating or not (half or entry.transitions):
            return
        is_image, old = isinstance(part, ImageRange), entry.old_layout

        def acquired(state: State, aspect: Aspect) -> State:
            if path.is_outside(entry.src_queue):  # its release is not in the path
                discards = is_image and old == Layout.UNDEFINED
                state = (
                    state.with_loss(losses.FROM_UNDEFINED.at(now)) if discards else state._replace(loss=None)
                )
            elif not (state.release and self._pairs(state.release, entry, part)):
                self._tell.unreleased(placed, entry, part, state.release)
            return state._replace(
                layout=entry.new_layout if is_image else None, entered=now, owner=queue, release=None
            )

        def changed(state: State, aspect: Aspect) -> State:
            if is_image and state.entered == now and state.layout != Layout.UNDEFINED:
                text = (
                    f"has two transitions of {part_text(path, part)} in one call, which gives them no order."
                )
                self._tell.report(
                    Problem(
                        "two-transitions",
                        f"{text} Make one transition of them, or split the call.",
                        part.name,
                    ),
                    None,
                )
            elif is_image and old != Layout.UNDEFINED and not self._matches(state, aspect, old):
                rule = f"VkImageMemoryBarrier{'' if is_legacy(path, placed.step) else '2'}-oldLayout-01197"
                self._tell.wrong_layout(rule, "expects", part, old, state)
            state = self._taken(part.name, state, queue)
            if is_image:
                state = self._transitioned(state, old, entry.new_layout)
            return state._replace(release=Release(entry, part, now)) if half == Half.RELEASE else state

        self._update(part.name, part, acquired if half == Half.ACQUIRE else changed)

    def _pairs(self, release: Release, acquire: Entry, part: Region) -> bool:
        def terms(entry: Entry) -> tuple[object, ...]:
            families = (self._path.family_id(queue or "") for queue in (entry.src_queue, entry.dst_queue))
            return *families, entry.old_layout, entry.new_layout

        return release.part == part and terms(release.entry) == terms(acquire)

    def _lose(self, lost: Iterable[Lost]) -> None:
        for name, cells, loss in lost:
            self._update(name, cells, partial(lambda loss, state, _: state.with_loss(loss), loss))

    def _begin(self, placed: Placed, inside: Pass) -> None:
        self._pass = PassContents(inside, self._tell.now) if PassContents.is_needed(inside) else None
        self._in_pass = {}
        for index, slot in enumerate(inside.slots):
            if not inside.dynamic:
                rule = pass_rule(command(self._path, placed), "initialLayout-03100")
            elif slot.rate:
                rule = (
                    f"vkCmdBeginRendering-imageView-{'12276' if slot.rate == Role.DENSITY_MAP else '12277'}"
                )
            else:
                number = _RENDERING_RULES[slot.kind][slot.load is None]
                rule = f"vkCmdBeginRendering-pRenderingInfo-{number}"
            # In dynamic rendering the rule is for the image view, whichever of its layers the views reach.
            for part in [slot.part] if inside.dynamic else inside.held(self._path, index).values():
                self._expect(part, slot, rule, placed)

    def _expect(self, part: ImageRange, slot: Slot, rule: str, placed: Placed) -> None:
        def change(state: State, aspect: Aspect) -> State:
            if (layout := slot.layouts(aspect)[0]) == Layout.UNDEFINED:
                return self._taken(part.name, state, placed.queue).with_loss(
                    losses.INITIAL_UNDEFINED.at(self._tell.now)
                )
            if not self._matches(state, aspect, layout):
                verb = "attaches" if isinstance(placed.step, ops.BeginRendering) else "expects"
                overwrites = slot.load_op(aspect) != LoadOp.LOAD
                state = self._tell.wrong_layout(rule, verb, part, layout, state, overwrites)
            return self._taken(part.name, state, placed.queue)

        self._update(part.name, part, change)

    def _enter(self, inside: Pass, slot: int, layout_of: Callable[[Aspect], Layout]) -> None:
        def entered(state: State, aspect: Aspect) -> State:
            return state._replace(layout=layout_of(aspect), entered=self._tell.now)

        for part in inside.held(self._path, slot).values():
            if self._aliasing.rivals(part.name):
                layout = layout_of(part.aspects)
                if self._in_pass.get((slot, part)) == layout:
                    continue  # there is no transition, even if an alias has taken the layout since
                self._in_pass[slot, part] = layout
                if any(state.layout != layout for state in self.state(part.name).states(part)):
                    self._destroy_aliases(part.name, spans_within(self._path, part))
            self._update(part.name, part, entered)

    def _end(self, inside: Pass) -> None:
        self._lose(self._pass.end(self._tell.now) if self._pass else ())
        self._pass = None
        for index, slot in enumerate(() if inside.dynamic else inside.slots):
            self._enter(inside, index, partial(lambda slot, aspect: slot.layouts(aspect)[1], slot))

    def _acquire(self, name: str) -> None:
        """An image that was presented before keeps its contents, its layout and its owner."""
        layout = image_of(self._path, name).layout
        if layout == Layout.UNDEFINED:
            state = State(layout, self._tell.now, loss=losses.ANY_IMAGE.at(self._tell.now))
        else:
            state = State(layout, self._tell.now, self._presenters.get(name))
        self._states[name] = ResourceState(self._path, name, state)
        self._unsettle(name)

    def _present(self, name: str, queue: str) -> None:
        if name not in self._states:
            return
        part, exclusive = self._states[name].whole, self._path.resource(name).sharing == "exclusive"
        self._presenters[name] = queue if exclusive else None

        def change(state: State, aspect: Aspect) -> State:
            if state.layout != Layout.SHARED_PRESENT_KHR and not self._matches(
                state, aspect, Layout.PRESENT_SRC_KHR
            ):
                rule = "VkPresentInfoKHR-pImageIndices-01430"
                self._tell.wrong_layout(rule, "needs", part, Layout.PRESENT_SRC_KHR, state)
            state = self._taken(name, state, queue)
            if loss := state.loss:
                self._tell.undefined("presents", part, loss)
            return state

        self._update(part.name, part, change)
