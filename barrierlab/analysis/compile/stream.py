"""Places each enabled step in its submit, its queue and its pass."""

from collections.abc import Sequence
from dataclasses import dataclass

from barrierlab.analysis.compile.passes import Pass, Phase, describe_pass
from barrierlab.path import steps as ops
from barrierlab.path.legacy import as_issued
from barrierlab.path.model import Path

# The id of the plain submit that takes the commands left at the end. No step of a path has it.
IMPLIED_SUBMIT = 0


@dataclass(slots=True)
class Placed:
    step: ops.Step  # as issued: legacy masks are already widened
    submit: ops.Submit | None  # the one that takes a recorded command, or the step itself
    inside: Pass | None  # set on a pass's begin and end as well
    subpass: int  # on next_subpass, the one that begins

    @property
    def queue(self) -> str:
        return self.submit.queue if self.submit else ops.MAIN_QUEUE

    @property
    def phase(self) -> Phase | None:
        if self.inside and self.subpass < len(self.inside.phases):
            return self.inside.phases[self.subpass]
        return None


def walk(path: Path, steps: Sequence[ops.Step]) -> list[Placed]:
    """`path.setup` or `path.steps`, in the order that the host issues them. Any order is accepted."""
    issued = [step if step.is_work else as_issued(path, step) for step in steps if not step.disabled]
    last = next((s for s in reversed(issued) if s.recorded or isinstance(s, ops.Submit)), None)
    if last is not None and last.recorded:
        issued.append(ops.Submit(id=IMPLIED_SUBMIT))
    submits = (step for step in issued if not step.recorded and isinstance(step, ops.Submit))
    submit = next(submits, None)
    placed: list[Placed] = []
    inside, subpass = None, 0
    for step in issued:
        if step.is_work or type(step) is ops.Barrier:
            placed.append(Placed(step, submit if step.recorded else None, inside, subpass))
            continue
        if isinstance(step, ops.BeginRendering | ops.BeginRenderPass):
            inside, subpass = describe_pass(path, step), 0
        elif isinstance(step, ops.NextSubpass):
            subpass += 1
        is_submit = isinstance(step, ops.Submit)
        placed.append(Placed(step, submit if step.recorded or is_submit else None, inside, subpass))
        if is_submit:
            submit = next(submits, None)
        if is_submit or isinstance(step, ops.EndRendering | ops.EndRenderPass):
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
