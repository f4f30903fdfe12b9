"""Places each enabled step in its submit, its queue and its pass."""

from collections.abc import Sequence
from dataclasses import dataclass

from barrierlab.analysis.compile.passes import Pass, Phase, describe_pass
from barrierlab.path import steps as ops
from barrierlab.path.commands.base import Drawing
from barrierlab.path.legacy import as_issued
from barrierlab.path.model import Path
from barrierlab.progress import tracked

# The id of the plain submit that takes the commands left at the end. No step of a path has it.
IMPLIED_SUBMIT = 0


@dataclass(slots=True)
class Placed:
    step: ops.Step  # as issued: legacy masks are already widened
    submit: ops.Submit | None  # the one that takes a recorded command, or the step itself
    inside: Pass | None  # set on a pass's begin and end as well
    subpass: int  # on next_subpass, the one that begins
    id: int  # of the step
    drawing: Drawing | None = None  # of work inside a pass

    @property
    def queue(self) -> str:
        return self.submit.queue if self.submit else ops.MAIN_QUEUE

    @property
    def phase(self) -> Phase | None:
        if self.inside and self.subpass < len(self.inside.phases):
            return self.inside.phases[self.subpass]
        return None

    @property
    def pauses(self) -> bool:
        """Whether it only suspends or resumes a pass that goes on."""
        return self.inside is not None and self.id in self.inside.pauses

    @property
    def ends_pass(self) -> bool:
        return isinstance(self.step, ops.EndRendering | ops.EndRenderPass) and not self.pauses

    @property
    def ends_subpass(self) -> bool:
        return self.inside is not None and (type(self.step) is ops.NextSubpass or self.ends_pass)


def rendering_info(begin: ops.BeginRendering) -> tuple[object, ...]:
    """What must be equal in a suspended pass and the one that resumes it."""
    own = ops.BeginRendering.model_fields.keys() - ops.Step.model_fields.keys() - {"suspend", "resume"}
    return tuple(value for name, value in begin if name in own)


def _resuming(inside: Pass, steps: Sequence[ops.Step], end: int) -> ops.BeginRendering | None:
    """The step that goes on with the pass which `steps[end]` suspends."""
    later = (steps[index] for index in range(end + 1, len(steps)))
    step = next((step for step in later if step.recorded or isinstance(step, ops.Submit)), None)
    if isinstance(step, ops.BeginRendering) and isinstance(inside.begin, ops.BeginRendering) and step.resume:
        return step if rendering_info(step) == rendering_info(inside.begin) else None
    return None


def walk(path: Path, steps: Sequence[ops.Step]) -> list[Placed]:
    """`path.setup` or `path.steps`, in the order that the host issues them. Any order is accepted."""
    issued = [step if step.is_work else as_issued(path, step) for step in steps if not step.disabled]
    last = next((s for s in reversed(issued) if s.recorded or isinstance(s, ops.Submit)), None)
    if last is not None and last.recorded:
        issued.append(ops.Submit(id=IMPLIED_SUBMIT))
    submits = (step for step in issued if type(step) is ops.Submit)
    submit = next(submits, None)
    placed: list[Placed] = []
    inside, subpass = None, 0
    for index, step in enumerate(tracked(issued, "Placing steps")):
        if (kind := type(step)) is ops.Barrier:
            placed.append(Placed(step, submit, inside, subpass, step.id))
            if inside:
                inside.has_barriers = True
            continue
        if kind.is_work:
            drawing = step.drawing() if inside else None
            placed.append(Placed(step, submit if kind.recorded else None, inside, subpass, step.id, drawing))
            continue
        if isinstance(step, ops.BeginRendering | ops.BeginRenderPass):
            if inside is None or step.id not in inside.pauses:
                inside, subpass = describe_pass(path, step), 0
            inside.suspended = isinstance(step, ops.BeginRendering) and step.suspend
        elif isinstance(step, ops.NextSubpass):
            subpass += 1
        elif inside and inside.suspended and isinstance(step, ops.EndRendering):
            resuming = _resuming(inside, issued, index)
            inside.pauses.update((step.id, resuming.id) if resuming else ())
        is_submit = isinstance(step, ops.Submit)
        placed.append(Placed(step, submit if step.recorded or is_submit else None, inside, subpass, step.id))
        if is_submit:
            submit = next(submits, None)
        if is_submit or placed[-1].ends_pass:
            inside, subpass = None, 0
    return placed


def in_submission_order(placed: Sequence[Placed]) -> list[Placed]:
    """Recorded commands do nothing until they are submitted, so each moves to just before its submit."""
    ordered: list[Placed] = []
    recorded: list[Placed] = []
    for item in placed:
        if item.step.recorded:
            recorded.append(item)
            continue
        if isinstance(item.step, ops.Submit):
            ordered += recorded
            recorded = []
        ordered.append(item)
    return ordered
