"""The race made visible: a forced order really runs, beside the right bytes."""

from dataclasses import dataclass, replace

from barrierlab.analysis.check import analyze
from barrierlab.analysis.findings import Finding
from barrierlab.path.model import Path
from barrierlab.repair.readback import with_readback
from barrierlab.repair.witness import Order, legal_reordering, racing_order
from barrierlab.runtime.worker.client import Worker
from barrierlab.runtime.worker.messages import Hashes

_MOST_TRIED = 8


@dataclass(frozen=True)
class Witnessed:
    """`hashes` sets the forced order against the right bytes. It is None where no order can be built."""

    caption: str
    hashes: Hashes | None = None
    finding: Finding | None = None


def _none(reason: str, finding: Finding | None = None) -> Witnessed:
    return Witnessed(
        f"No forced order can be built: {reason[0].lower()}{reason[1:].rstrip('.')}.", None, finding
    )


def _run(worker: Worker, path: Path, order: Order, finding: Finding | None, frames: int) -> Witnessed:
    own = worker.hash(path, order.frames)
    if own.no_reference:
        return _none(own.no_reference, finding)
    usual = worker.hash(order.usual, 1, contents=True)
    if usual.hashes[0] != own.right[-1]:
        return _none("the frame's bytes depend on more than the order of its commands", finding)
    forced = worker.hash(order.forced, frames, contents=True, poison_as=order.usual)
    names = [ref.name for ref in path.readback]
    contents, right = (
        tuple(
            replace(each, part=each.part._replace(name=name)) for each, name in zip(found, names, strict=True)
        )
        for found in (forced.contents, usual.contents)
    )
    hashes = Hashes(forced.hashes, usual.hashes * frames, None, (), contents, right)
    if hashes.matched < frames:
        outcome = "The bytes came out wrong."
    elif finding:
        outcome = "The bytes that are read back stayed the same, which does not make the hazard safe."
    else:
        outcome = "The bytes stayed right."
    return Witnessed(f"{order.caption} {outcome}", hashes, finding)


def witness(worker: Worker, path: Path, finding: Finding | None = None, frames: int = 1) -> Witnessed:
    """Without a hazard to show, it takes the first that changes the bytes; on a clean path, a legal order."""
    faults = analyze(path, waste=False).faults_as_stated
    if other := next((fault for fault in faults if not fault.kind.is_hazard), None):
        return _none(f"the path has no right bytes to compare with. {other.text}")
    path = with_readback(path, finding)
    if not faults:
        return _run(worker, path, legal_reordering(path), None, frames)
    tried: list[Witnessed] = []
    for hazard in [finding] if finding and finding.kind.is_hazard else faults[:_MOST_TRIED]:
        order = racing_order(path, hazard)
        found = _none(order, hazard) if isinstance(order, str) else _run(worker, path, order, hazard, frames)
        if found.hashes and found.hashes.matched < frames:
            return found
        tried.append(found)
    return next((found for found in tried if found.hashes), tried[0])
