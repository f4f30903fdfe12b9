"""Proves the layer on faults that it must report, and on clean twins that it must pass."""

from barrierlab.path import steps as ops
from barrierlab.path.model import Buffer, Path
from barrierlab.path.parts import Entry, Ref
from barrierlab.runtime.worker.messages import Validation
from barrierlab.runtime.worker.process.bench import unavailable
from barrierlab.runtime.worker.process.verdicts import Judge
from barrierlab.spec.tables import Access, Stage

_FRAMES = 12  # past the layer's usual limit of ten messages of a kind


def fill_then_copy(src_stage: Stage, dst_access: Access = Access.TRANSFER_READ) -> Path:
    entry = Entry(
        src_stage=src_stage, src_access=Access.TRANSFER_WRITE, dst_stage=Stage.COPY, dst_access=dst_access
    )
    a, b = Ref(name="a"), Ref(name="b")
    steps = ops.FillBuffer(dst=a), ops.Barrier(barriers=(entry,)), ops.Copy(src=a, dst=b)
    return Path(steps=steps, buffers={"a": Buffer(size=16), "b": Buffer(size=16)})


def across_submits(path: Path) -> Path:
    """The same steps, with the first in a submit of its own."""
    return path.but(steps=(path.steps[0], ops.Submit(), *path.steps[1:]))


def _reason(judge: Judge, validation: Validation) -> str | None:
    if any(m.severity == "error" for m in judge.validate(fill_then_copy(Stage.CLEAR), 2).messages):
        return "reports a fault in a correct frame"
    if not judge.validate(fill_then_copy(Stage.CLEAR, Access.TRANSFER_READ | Access.INDEX_READ), 1).messages:
        return "does not report invalid usage"
    if validation != Validation.SYNC:
        return None
    wrong = fill_then_copy(Stage.COPY)
    found = [m for m in judge.validate(wrong, _FRAMES).messages if m.hazard]
    if sum(message.count for message in found) < _FRAMES:
        return "does not report a known hazard in every frame"
    if (found[0].prior_step, found[0].step) != (wrong.steps[0].id, wrong.steps[2].id):
        return "is too old to say which commands a hazard is between"
    if any(m.hazard for m in judge.validate(across_submits(fill_then_copy(Stage.CLEAR)), 1).messages):
        return "reports a hazard between two correct submits"
    if not any(m.hazard for m in judge.validate(across_submits(wrong), 1).messages):
        return "does not report a known hazard between two submits"
    return None


def layer_problem(judge: Judge, validation: Validation, version: str | None) -> str | None:
    reason = _reason(judge, validation)
    return reason and unavailable(validation, f"layer {version} {reason}")
