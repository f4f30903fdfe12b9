"""Why the layer is silent on a fault. The first reason that fits is given."""

from collections.abc import Callable

from barrierlab.analysis.accesses import Role, bindings
from barrierlab.analysis.differences.pairing import Run, number
from barrierlab.analysis.differences.reason import Reason
from barrierlab.analysis.findings import Finding, Kind, Operation, Side
from barrierlab.analysis.regions import overlap
from barrierlab.path import steps as ops

Fits = Callable[[Run, Finding], bool]
MISSES: dict[Reason, Fits] = {}


def _miss(name: str, text: str, fixed_in: str | None = None, of_run: bool = False) -> Callable[[Fits], Fits]:
    return lambda fits: MISSES.setdefault(Reason(name, text, fixed_in, of_run), fits)


def _sides(finding: Finding) -> tuple[Side, ...]:
    return (finding.earlier, finding.later) if finding.earlier and finding.later else ()


@_miss("undefined-contents", "The layer does not follow whether contents are defined.")
def _undefined(run: Run, finding: Finding) -> bool:
    return finding.kind == Kind.UNDEFINED


@_miss("host-access", "Syncval does not see the host's reads and writes of mapped memory.")
def _host(run: Run, finding: Finding) -> bool:
    return any(side.role == Role.HOST for side in _sides(finding))


@_miss("stand-in", "The run had no swapchain, so the layer saw no acquire or present.", of_run=True)
def _stand_in(run: Run, finding: Finding) -> bool:
    steps = (run.placed[id].step for id in (finding.first, finding.second) if id in run.placed)
    return run.stand_in and any(isinstance(step, ops.Acquire | ops.Present) for step in steps)


@_miss("shared-queues", "The device has too few queues, so the layer saw these steps on one.", of_run=True)
def _folded(run: Run, finding: Finding) -> bool:
    if not run.folded:
        return False
    if sides := _sides(finding):
        transfers = any(side.role in (Operation.RELEASE, Operation.ACQUIRE) for side in sides)
        return transfers or sides[0].queue != sides[1].queue
    queues = {run.placed[id].queue for id in (finding.first, finding.second) if id in run.placed}
    return bool(queues - {ops.MAIN_QUEUE}) or number(finding.vuid) in ("03879", "02207", "10387", "10388")


@_miss("short-run", "The run was too short for two frames to meet.", of_run=True)
def _short(run: Run, finding: Finding) -> bool:
    return run.too_short and finding.frames_apart > 0


@_miss(
    "shader-waw",
    "Syncval drops a write-after-write between shaders of one stage in one command buffer.",
    "1.4.350",
)
def _shader_waw(run: Run, finding: Finding) -> bool:
    sides = _sides(finding)
    return (
        bool(sides)
        and all(side.role == Role.STORAGE and _descriptor_writes(run, side) for side in sides)
        and sides[0].stage == sides[1].stage
        and not finding.frames_apart
        and run.submit_of(finding.first) == run.submit_of(finding.second)
    )


def _descriptor_writes(run: Run, side: Side) -> bool:
    bound = bindings(run.path, run.placed[side.step])
    return any(b.writes and b.stage == side.stage and overlap(b.part, side.part) for b in bound)


@_miss("read-half", "Syncval takes a descriptor that is read and written for a write alone.")
def _read_half(run: Run, finding: Finding) -> bool:
    return any(
        s.role == Role.STORAGE and not s.writes and _descriptor_writes(run, s) for s in _sides(finding)
    )


@_miss("indirect-data", "Syncval does not see vertices or indices that indices or indirect arguments choose.")
def _indirect(run: Run, finding: Finding) -> bool:
    for side in _sides(finding):
        step = run.placed[side.step].step
        if isinstance(step, ops.Draw) and (
            (side.role == Role.VERTEX and (step.index_buffer or step.indirect))
            or (side.role == Role.INDEX and step.indirect)
        ):
            return True
    return False


@_miss("attachment-reads", "Syncval does not see the reads that blending and depth or stencil tests make.")
def _attachment_reads(run: Run, finding: Finding) -> bool:
    return any(side.role in (Role.OUTPUT, Role.TEST) and not side.writes for side in _sides(finding))


@_miss("one-per-access", "Syncval names one hazard for an access, and has named another for this one.")
def _same_access(run: Run, finding: Finding) -> bool:
    name = finding.resource
    site = run.site(finding.second, name)
    return finding.kind.is_hazard and any(run.site(said.step, name) == site for said in run.hazards[name])


@_miss("hidden", "Syncval compares with the latest access only, and has reported a hazard in between.")
def _hidden(run: Run, finding: Finding) -> bool:
    return finding.kind.is_hazard and bool(run.hazards[finding.resource])


@_miss(
    "one-per-submit", "Syncval names one hazard against earlier submits, and has named another for this one."
)
def _one_per_submit(run: Run, finding: Finding) -> bool:
    submit = run.submit_of(finding.second)
    crosses = finding.frames_apart or run.submit_of(finding.first) != submit
    at_submit = (said for said in run.messages if said.hazard and said.text.startswith("vkQueueSubmit"))
    return (
        finding.kind.is_hazard
        and bool(crosses)
        and any(run.submit_of(said.step) == submit for said in at_submit)
    )
