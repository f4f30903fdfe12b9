"""Lowers a path to the Vulkan calls that run it.

Whoever runs a `Program` supplies the device, the queues, the swapchain images and these calls:

labCreateBuffer, labCreateImage  make the resource and bind memory: host-coherent and mapped if `mapped`.
                                 `concurrent` shares it among the families in use, if there are several.
                                 An image with `planes` is disjoint. One that is `unbound` waits for:
labShareMemory                   binds resources to one allocation, as `placement.py` describes.
labWritePattern                  fills a mapped buffer with the pattern of `contents.py`.
labCreateDescriptorSet           allocates a set from a pool, and writes one `Descriptor` to each binding.
labHostRead, labHostWrite        read, or fill with a word, a range of a mapped buffer.
labAcquire, labPresent           use a swapchain or, failing that, stand-in images and empty submits. Where it
                                 `keeps` contents, the first acquires must each give another image.
labNote                          stands for a command that is only analyzed, in calls that are only shown.
labGetAddress, and three more    serve ray tracing, as `acceleration_structures.py` describes.
vkGetEventStatus                 is called until the event is set.
labClock                         starts or stops the clock that adds up to the record time.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any
from weakref import finalize

from barrierlab.analysis.check import Analysis
from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.compile.merging import Stream
from barrierlab.analysis.compile.schedule import signals_first
from barrierlab.analysis.compile.stream import in_submission_order
from barrierlab.analysis.findings import Finding
from barrierlab.analysis.validity import Validity
from barrierlab.analysis.validity.final_state import final_state
from barrierlab.errors import Refused
from barrierlab.lowering import contents
from barrierlab.lowering.budget import check_limits
from barrierlab.lowering.discarded import Filler
from barrierlab.lowering.features import NO_NEEDS, Needs, needs
from barrierlab.lowering.plumbing import Hashed, Plumbing, unreadable
from barrierlab.lowering.shaders.loop_flags import LoopFlags
from barrierlab.lowering.shaders.own import own_glsl
from barrierlab.lowering.steps import Recorder, Stamps
from barrierlab.lowering.swapchains import Chain, chains
from barrierlab.lowering.values import Call
from barrierlab.path import steps as ops
from barrierlab.path.features import features
from barrierlab.path.model import Path
from barrierlab.spec.tables import Format, Layout


@dataclass(frozen=True)
class Program:
    """To run it: `create`, `prime` for each frame in flight, and `setup`. Then, for each frame n, with
    the copies of n modulo `frames_in_flight`: `recycle` if they were used before, and `frame`. `retire`
    comes before the first `recycle`. A hashed frame has `poison` before `frame`, and `readback` after it.
    A path that does not repeat starts again from `create` for every frame.

    A call of `create` runs once for each copy of the object that it makes.
    """

    path: Path
    compiled: Frame
    findings: tuple[Finding, ...]  # of validity
    refusal: str | None  # why it must not run, though its calls can be shown
    create: tuple[Call, ...]
    prime: tuple[Call, ...]
    setup: tuple[Call, ...]
    retire: tuple[Call, ...]
    recycle: tuple[Call, ...]
    frame: tuple[Call, ...]
    stamps: tuple[Stamps, ...]
    queues: tuple[str, ...]  # those that steps use
    acquires: int  # in one frame
    swapchains: tuple[Chain, ...]
    format_needs: frozenset[tuple[Format, str]]  # VK_FORMAT_FEATURE_ names, without prefix and suffix
    reordered: bool  # a submit was held back until its timeline wait had a signal
    primes_all: bool  # no resource has a state that `prime` cannot undo: an owner, or PREINITIALIZED
    needs: Needs = NO_NEEDS
    poison: tuple[Call, ...] = ()
    readback: tuple[Call, ...] = ()
    hashed: tuple[Hashed, ...] = ()
    unreadable: str | None = None  # why `readback` is empty although the path has one
    steady: bool = False  # every frame gives the same bytes

    @property
    def restartable(self) -> bool:
        """Whether used resources serve as well as fresh ones. A fault of layouts or contents could tell."""
        return self.primes_all and not any(finding.when_run for finding in self.findings)


def _submitted(path: Path, stream: Stream, early_signals: bool) -> Stream:
    items = {id(item[0]): item for item in stream}
    ordered = in_submission_order([placed for placed, _ in stream])
    return [items[id(placed)] for placed in (signals_first(path, ordered) if early_signals else ordered)]


def _refusal(findings: Sequence[Finding], shown: bool) -> str | None:
    blocking = next((f"Not submitted: {finding.text}" for finding in findings if finding.blocks), None)
    if blocking and any(finding.blocks and not (shown and finding.when_run) for finding in findings):
        raise Refused(blocking)
    return blocking


def _first_queues(path: Path, everything: Stream) -> dict[str, str]:
    items = reversed(everything) if len(path.queue_names) > 1 else ()
    return {use.part.name: placed.queue for placed, found in items for use in found if placed.submit}


class Lowering:
    """A path's `program`, which can follow edits of masks. It compiles no shader.

    Raises `Refused` for a path that could hang or crash a driver, and `BadInput` for a command that has no
    lowering or, unless the calls are only `shown`, for a path past the limits of a run.

    `hashed` adds poison and readback. `per_step` adds timestamps around each step. `early_signals` issues
    each timeline wait after its signal, as queues that are folded into one need. `poison_as` poisons what
    another order of the same steps produces. `shown` is for calls that are only read: they get no labels,
    and a wait that can never end is a `refusal`. `loop_flags` fits one to each shader with a loop limit.
    `filler` puts a known value in place of discarded contents. `findings` and `within_limits` save work for a
    caller that has analyzed the path, or has checked one with the same work.
    """

    def __init__(
        self,
        source: Path | Frame,
        *,
        hashed: bool = False,
        per_step: bool = False,
        early_signals: bool = False,
        poison_as: Path | None = None,
        shown: bool = False,
        loop_flags: LoopFlags | None = None,
        filler: Filler | None = None,
        findings: Sequence[Finding] | None = None,
        within_limits: bool = False,
    ) -> None:
        compiled = source if isinstance(source, Frame) else Frame(source)
        path, self._validity = compiled.path, Validity(compiled)
        if not (shown or within_limits):
            check_limits(compiled)
        findings = tuple(self._validity.findings() if findings is None else findings)
        blocking = _refusal(findings, shown)
        setup, frame = (_submitted(path, stream, early_signals) for stream in compiled.streams)
        everything = [*setup, *frame]
        recorder = self._recorder = Recorder(compiled, not shown, per_step, loop_flags, filler)
        finalize(self, vars(recorder).clear).atexit = False  # it holds its own methods, and so itself
        setup_calls, retire = recorder.setup(setup)
        frame_calls, recycle = recorder.frame(frame)
        objects, host_steps = recorder.objects, [p.step for p, _ in everything if not p.step.recorded]
        structures = recorder.structures
        plumbing = Plumbing(objects, _first_queues(path, everything), recorder.guards)
        names = dict.fromkeys([*objects.resources, *(ref.name for ref in path.readback if hashed)])
        for name in path.swapchain_images:
            del names[name]
        acquires = sum(type(placed.step) is ops.Acquire for placed, _ in frame)
        swapchains = tuple(chains(objects, acquires))
        presented = (made for each in swapchains if each.keeps for made in plumbing.present_once(each))
        in_order = chain.from_iterable(_submitted(path, stream, False) for stream in compiled.streams)
        entries = (entry for p, _ in everything for entry in p.step.__dict__.get("barriers", ()))
        program = Program(
            path=path,
            compiled=compiled,
            findings=findings,
            refusal=blocking or recorder.guards.refusal() or structures.refusal(),
            prime=()
            if shown
            else (
                *plumbing.prime(names, recorder.queries.ended()) + plumbing.then(structures.prime()),
                *presented,
            ),
            create=(),
            setup=setup_calls,
            retire=retire,
            recycle=recycle,
            frame=frame_calls,
            stamps=tuple(recorder.stamps),
            queues=tuple({s.queue: 0 for s in host_steps if isinstance(s, ops.Submit | ops.Present)}),
            acquires=acquires,
            format_needs=frozenset(objects.needs),
            swapchains=swapchains,
            reordered=early_signals and any(a is not b for a, b in zip(everything, in_order, strict=True)),
            primes_all=not any(entry.src_queue for entry in entries)
            and all(image.layout != Layout.PREINITIALIZED for image in path.images.values()),
        )
        if structures.history.ranges and not shown:
            structures.require_cpu(Analysis(path, earlier=compiled).report(waste=False).findings)
        if hashed:
            flow = contents.flow(path, frame)
            if poison_as:
                other = contents.flow(poison_as, _submitted(poison_as, Frame(poison_as).streams[1], True))
                flow = replace(flow, produced=other.produced)
            flow = replace(flow, produced=tuple(p for p in flow.produced if p.name not in structures.names))
            program = self._with_hashing(program, plumbing, flow)
        program = replace(
            program, create=tuple(objects.create), needs=needs(features(path) | objects.features)
        )
        self.program, self._glsl = program, own_glsl(path)

    def _with_hashing(self, program: Program, plumbing: Plumbing, flow: contents.Flow) -> Program:
        path, reason = program.path, unreadable(self._recorder.objects)
        if not program.acquires and any(ref.name in path.swapchain_images for ref in path.readback):
            reason = "The frame acquires no swapchain image to read back."
        reason = reason or self._recorder.structures.unreadable()
        if reason or not path.readback:
            return replace(program, unreadable=reason)
        state = final_state(program.compiled)
        readback, hashed = plumbing.readback(state.after_frame)
        return replace(
            program,
            poison=plumbing.poison(flow.produced, state.after_frames if path.repeat else state.after_setup),
            readback=readback,
            hashed=hashed,
            steady=flow.steady,
        )

    def follow(self, steps: Sequence[ops.Step]) -> bool:
        """Takes steps that differ from its own in their masks alone, and lowers only those again.

        The new `program` makes the same objects. Returns false where that cannot be, and is then of no more
        use: a render pass object holds its masks, a GLSL file may have changed, the device may need other
        features, and the edit may be refused.
        """
        old, ids = self.program, [step.id for step in steps]
        if any(isinstance(step, ops.BeginRenderPass) for step in steps) or own_glsl(old.path) != self._glsl:
            return False
        if steps:
            path = old.path.with_steps(steps)
            if features(path) != features(old.path) or self._recorder.structures.names:
                return False
            old.compiled.set_masks(path, steps)
            self._validity.forget(ids)
            findings, changed = tuple(self._validity.findings()), self._recorder.again(ids)
            setup, frame = (
                tuple(map(changed.get, map(id, calls), calls)) for calls in (old.setup, old.frame)
            )
            self.program = replace(old, path=path, findings=findings, setup=setup, frame=frame)
        return not any(finding.blocks for finding in self.program.findings)


def lower(source: Path | Frame, **options: Any) -> Program:
    """With the options of `Lowering`."""
    return Lowering(source, **options).program
