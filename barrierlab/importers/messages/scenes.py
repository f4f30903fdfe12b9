"""The smallest path in which the two accesses of a message meet unsynchronized."""

from barrierlab.importers.messages.parse import Said, Side, Special, Unreadable
from barrierlab.importers.standins import (
    STAND_IN_SHAPES,
    Scene,
    Shape,
    StageAccess,
    beyond_core,
    layouts_for,
    new_resource,
)
from barrierlab.path import steps as ops
from barrierlab.path.commands.passes import Attachment, Subpass, SubpassDependency
from barrierlab.path.commands.shaders import FragmentUses
from barrierlab.path.model import SWAPCHAIN, Path, Queue, Semaphore
from barrierlab.path.parts import Entry, Masks, Ref, SemaphoreUse
from barrierlab.spec.enums import LoadOp, StoreOp
from barrierlab.spec.scopes import FRAGMENT_TESTS
from barrierlab.spec.tables import Access, Layout, Stage

_OUTPUT = Stage.COLOR_ATTACHMENT_OUTPUT
_INPUT = StageAccess(Stage.FRAGMENT_SHADER, Access.INPUT_ATTACHMENT_READ)
_STORED = StageAccess(Stage.LATE_FRAGMENT_TESTS, Access.DEPTH_STENCIL_ATTACHMENT_WRITE)
_RESOLVED = StageAccess(Stage.RESOLVE, Access.TRANSFER_READ)
_ATTACHMENT_WRITES = [
    stage_access
    for stage_access in STAND_IN_SHAPES
    if stage_access.writes and stage_access.stage & (_OUTPUT | FRAGMENT_TESTS)
]
_TWO_QUEUES = (
    "Layout transitions on one queue are in order among themselves, so two queues are assumed. If yours "
    "are on one, the message is a false alarm of an older layer."
)
_OTHER_RESOURCE = (
    "The message names {0}, but only {1} can have one of its two accesses, so the path has {1}. In your "
    "program, look for a buffer and an image that share memory: then the repair needs a global barrier. "
    "If none do, the layer has confused two resources."
)
_PASS_COMMANDS = ("vkCmdBeginRenderPass", "vkCmdNextSubpass", "vkCmdEndRenderPass")


def _shape(said: Said) -> Shape:
    possible = list(Shape)
    for side in (said.first, said.second):
        held: tuple[Shape, ...] = Shape.COLOR, Shape.DEPTH
        if isinstance(side.what, StageAccess):
            held = (STAND_IN_SHAPES | beyond_core(*side.what)).get(side.what, ())
            if not held or side.what.stage == Stage.HOST:
                raise Unreadable(f"the lab has no command that makes the access {side.what}.")
        possible = [shape for shape in possible if shape in held]
    stage_accesses = [side.what for side in (said.first, said.second) if isinstance(side.what, StageAccess)]
    # What a resolve reads is multisampled, and these commands take only one sample.
    one_sample = any(
        t.writes
        and (
            (t.access != Access.TRANSFER_WRITE and t not in _ATTACHMENT_WRITES)
            or t.stage & (Stage.BLIT | Stage.RESOLVE)
        )
        for t in stage_accesses
    )
    if not possible or (_RESOLVED in stage_accesses and one_sample):
        raise Unreadable(f"no resource of the lab can have both {said.first.what} and {said.second.what}.")
    return said.shape if said.shape in possible else possible[0]


def _as_sampled(side: Side) -> Side:
    """Older layers call every shader read a storage read, which a depth image cannot have."""
    if isinstance(side.what, StageAccess) and side.what.access == Access.SHADER_STORAGE_READ:
        return side._replace(what=side.what._replace(access=Access.SHADER_SAMPLED_READ))
    return side


def _by_pass(side: Side) -> bool:
    return side.what == Special.TRANSITION and side.command.startswith(_PASS_COMMANDS)


def _transition(
    ref: Ref, old: Layout, new: Layout, stage: Stage = Stage.NONE, to: StageAccess | None = None
) -> ops.Barrier:
    entry = Entry(resource=ref, old_layout=old, new_layout=new, src_stage=stage)
    return ops.Barrier(barriers=(entry.but(dst_stage=to.stage, dst_access=to.access) if to else entry,))


class _Builder:
    def __init__(self, said: Said) -> None:
        if said.shape == Shape.DEPTH:
            said = said._replace(first=_as_sampled(said.first), second=_as_sampled(said.second))
        self.said, self.scene, self.shape = said, Scene(), _shape(said)
        is_other = said.shape is not None and (said.shape == Shape.BUFFER) != (self.shape == Shape.BUFFER)
        kinds = ("a buffer", "an image") if said.shape == Shape.BUFFER else ("an image", "a buffer")
        self.told = (_OTHER_RESOURCE.format(*kinds),) * is_other
        is_depth = self.shape == Shape.DEPTH
        self.attached = (
            Layout.DEPTH_STENCIL_ATTACHMENT_OPTIMAL if is_depth else Layout.COLOR_ATTACHMENT_OPTIMAL
        )

    def _declare(self, layout: Layout) -> Ref:
        resource = new_resource(self.shape, layout)
        if _RESOLVED in (self.said.first.what, self.said.second.what):
            resource = resource.but(samples=4)
        return self.scene.declare(
            self.said.resource or ("buffer" if self.shape == Shape.BUFFER else "image"), resource
        )

    def _commands(self, side: Side, ref: Ref, layout: Layout) -> list[ops.Step]:
        assert isinstance(side.what, StageAccess)
        return [step.but(assumed=side.guessed) for step in self.scene.commands(side.what, ref, layout)]

    def _pass(
        self, ref: Ref, initial: Layout, final: Layout, *dependencies: SubpassDependency, reads: bool = False
    ) -> list[ops.Step]:
        """A render pass object that has the image as its one attachment."""
        load, store = (LoadOp.LOAD, StoreOp.NONE) if reads else (LoadOp.CLEAR, StoreOp.STORE)
        attachment = Attachment(
            name=ref.name, load=load, store=store, initial_layout=initial, final_layout=final
        )
        subpass = Subpass(depth=ref) if self.shape == Shape.DEPTH else Subpass(color=(ref,))
        begin = ops.BeginRenderPass(
            attachments=(attachment,), subpasses=(subpass,), dependencies=dependencies
        )
        return [begin, ops.EndRenderPass()]

    def _other_than(self, layout: Layout) -> Layout:
        return (
            Layout.GENERAL if layout == Layout.SHADER_READ_ONLY_OPTIMAL else Layout.SHADER_READ_ONLY_OPTIMAL
        )

    def _in_one_pass(self) -> list[ops.Step]:
        """An explicit external dependency, however empty, takes the place of the implicit one."""
        other = Layout.SHADER_READ_ONLY_OPTIMAL
        if isinstance(load := self.said.second.what, StageAccess):
            allowed = self.said.allowed or (
                (Stage.BOTTOM_OF_PIPE, Access.NONE),
            )  # so that a repair names both
            given = (SubpassDependency(src_stage=load.stage, dst_stage=s, dst_access=a) for s, a in allowed)
            return self._pass(self._declare(other), other, self.attached, *given, reads=not load.writes)
        dependency = SubpassDependency(
            src=0, dst="external", src_stage=Stage.TOP_OF_PIPE, dst_stage=Stage.BOTTOM_OF_PIPE
        )
        return self._pass(self._declare(self.attached), self.attached, other, dependency)

    def _in_two_subpasses(self) -> list[ops.Step]:
        """The first draws to the image, and the second reads it as an input attachment."""
        first, is_depth = self.said.first.what, self.shape == Shape.DEPTH
        drawn, read = (
            (Layout.GENERAL,) * 2
            if isinstance(first, StageAccess)
            else (self.attached, Layout.SHADER_READ_ONLY_OPTIMAL)
        )
        ref, target = self._declare(drawn), self.scene.target()
        stage, access = (
            (FRAGMENT_TESTS, Access.DEPTH_STENCIL_ATTACHMENT_WRITE)
            if is_depth
            else (_OUTPUT, Access.COLOR_ATTACHMENT_WRITE)
        )
        output = ref.but(layout=drawn)
        begin = ops.BeginRenderPass(
            attachments=(
                Attachment(name=ref.name, store=StoreOp.NONE, initial_layout=drawn),
                Attachment(name=target.name, initial_layout=Layout.COLOR_ATTACHMENT_OPTIMAL),
            ),
            subpasses=(
                Subpass(depth=output) if is_depth else Subpass(color=(output,)),
                Subpass(input=(ref.but(layout=read),), color=(target,)),
            ),
            dependencies=(
                SubpassDependency(
                    src=0,
                    dst=1,
                    src_stage=stage,
                    src_access=access,
                    dst_stage=Stage.FRAGMENT_SHADER,
                    by_region=True,
                ),
            ),
        )
        return [
            begin,
            ops.Draw(depth="write" if is_depth else None),
            ops.NextSubpass(),
            ops.Draw(fragment=FragmentUses(input=(ref,))),
            ops.EndRenderPass(),
        ]

    def _allowing(self, second: Side, source: Entry) -> tuple[Entry, ...]:
        """The barrier that the message says the program has. A transition has source masks of its own."""
        is_its_own = not isinstance(second.what, StageAccess) or "RACING" in self.said.hazard
        return (
            () if is_its_own else tuple(source.but(dst_stage=s, dst_access=a) for s, a in self.said.allowed)
        )

    def _pair(self) -> list[ops.Step]:
        first, second = self.said.first, self.said.second
        usual = {layouts_for(side.what)[0] for side in (first, second) if isinstance(side.what, StageAccess)}
        between = usual.pop() if len(usual) == 1 else Layout.GENERAL
        if isinstance(first.what, StageAccess):
            ref = self._declare(between)
            before = self._commands(first, ref, between)
            written = first.what.access if first.what.writes else Access.NONE
            if entries := self._allowing(second, Entry(src_stage=first.what.stage, src_access=written)):
                before.append(ops.Barrier(barriers=entries))
        elif _by_pass(first):
            between = Layout.GENERAL if between == self.attached else between
            ref = self._declare(self.attached)
            stored = (
                _STORED if self.shape == Shape.DEPTH else StageAccess(_OUTPUT, Access.COLOR_ATTACHMENT_WRITE)
            )
            entries = self._allowing(second, Entry(src_stage=stored.stage, src_access=stored.access))
            given = (
                SubpassDependency(src=0, dst="external", **{k: vars(e)[k] for k in vars(Masks())})
                for e in entries
            )
            before = self._pass(ref, self.attached, between, *given)
        else:
            ref = self._declare(
                Layout.UNDEFINED if second.what == Special.TRANSITION else self._other_than(between)
            )
            barrier = _transition(ref, self.scene.images[ref.name].layout, between)
            own = barrier.barriers[0]
            for entry in self._allowing(second, own):
                own = own.but(
                    dst_stage=own.dst_stage | entry.dst_stage, dst_access=own.dst_access | entry.dst_access
                )
            before = [barrier.but(barriers=(own,))]
        if second.what == _STORED and (not isinstance(first.what, StageAccess) or first.what.writes):
            # The load comes first. Where that is safe after a write, so is the store.
            second = second._replace(what=_STORED._replace(stage=Stage.EARLY_FRAGMENT_TESTS))
        if isinstance(second.what, StageAccess):
            after = self._commands(second, ref, between)
        elif _by_pass(second):
            after = self._pass(ref, Layout.UNDEFINED, self.attached)
        else:
            after = [_transition(ref, between, self._other_than(between))]
        is_in_order = first.what == second.what == Special.TRANSITION and not _by_pass(first)
        if "RACING" in self.said.hazard or is_in_order:
            self.scene.queues["other"] = Queue()
            self.told += (_TWO_QUEUES,) if "RACING" not in self.said.hazard else ()
            return [*before, ops.Submit(), *after, ops.Submit(queue="other")]
        # Syncval 1.4.341 keeps silent on two shader writes unless a submit lies between them.
        shaders_write = all(
            isinstance(s.what, StageAccess) and s.what.access == Access.SHADER_STORAGE_WRITE
            for s in (first, second)
        )
        return [*before, ops.Submit(), *after] if shaders_write else [*before, *after]

    def _presenting(self) -> list[ops.Step]:
        """A frame that is right but for the one link that the message finds missing."""
        self.shape, ref = Shape.COLOR, Ref(name=SWAPCHAIN)
        self.scene.semaphores.update(acquired=Semaphore(), rendered=Semaphore(per="image"))
        first, second = self.said.first.what, self.said.second
        chained = _OUTPUT if second.what == Special.PRESENT else Stage.NONE
        write = StageAccess(_OUTPUT, Access.COLOR_ATTACHMENT_WRITE)
        if _by_pass(second):
            work = self._pass(ref, Layout.UNDEFINED, Layout.PRESENT_SRC_KHR)
        else:
            last = Entry(
                resource=ref,
                src_stage=_OUTPUT,
                src_access=write.access,
                old_layout=self.attached,
                new_layout=Layout.PRESENT_SRC_KHR,
            )
            work = [
                _transition(ref, Layout.UNDEFINED, self.attached, chained, write),
                *self.scene.commands(write, ref, self.attached),
                ops.Barrier(barriers=(last,)),
            ]
        held = next((stages for stages, _ in self.said.allowed if first == Special.ACQUIRE), _OUTPUT)
        held = _OUTPUT if held & _OUTPUT else held & ~Stage.BOTTOM_OF_PIPE or held
        wait = (SemaphoreUse(semaphore="acquired", stage=held),)
        signal = (SemaphoreUse(semaphore="rendered", stage=Stage.ALL_COMMANDS),)
        acquire, present = ops.Acquire(signal="acquired"), ops.Present(wait=("rendered",))
        if second.what == Special.PRESENT:
            del self.scene.semaphores["rendered"]
            return [acquire, *work, ops.Submit(wait=wait), ops.Present()]
        return [acquire, *work, ops.Submit(wait=wait, signal=signal), present]

    def path(self) -> Path:
        said = self.said
        presents = {said.first.what, said.second.what} & {Special.ACQUIRE, Special.PRESENT}
        if presents:
            steps = self._presenting()
        elif said.second.what == _INPUT and (_by_pass(said.first) or said.first.what in _ATTACHMENT_WRITES):
            steps = self._in_two_subpasses()
        elif said.in_one_command and (said.first.what == Special.TRANSITION) != (
            said.second.what == Special.TRANSITION
        ):
            steps = self._in_one_pass()
        else:
            steps = self._pair()
        # The presentation engine holds an image only from one frame to a later one.
        return self.scene.path(steps, repeat=bool(presents), left_out=self.told)


def minimal_path(said: Said) -> Path:
    """Raises `Unreadable` where the lab has no such commands."""
    writes = [
        not isinstance(side.what, StageAccess) or side.what.writes for side in (said.first, said.second)
    ]
    if not any(writes):
        raise Unreadable("it names two reads, which is not a hazard.")
    return _Builder(said).path()
