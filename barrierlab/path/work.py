"""Tells whether two paths do the same work, however each synchronizes it.

Barriers, events, semaphores, submits, host waits and layouts may differ, and so may a resource's usage, its
sharing mode and whether each frame in flight has its own. Work may move, but not past other work on a
resource that either writes. It stays on its queue, and a pass counts as one piece.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from barrierlab.path import steps as ops
from barrierlab.path.commands.passes import Attachment, Target
from barrierlab.path.describe import step_text
from barrierlab.path.mentions import mentions
from barrierlab.path.model import Path
from barrierlab.path.parts import Ref
from barrierlab.path.records import Model
from barrierlab.path.writer import self_contained
from barrierlab.spec.enums import StoreOp
from barrierlab.spec.scopes import WRITES

# Fields of steps and their parts that only synchronize or name. Store ops are compared on their own.
_NOT_WORK = {
    *("id", "label", "site", "pipeline", "api", "dependencies", "wait", "signal", "host_wait"),
    *("layout", "initial_layout", "final_layout", "store", "stencil_store"),
    *("stencil_initial_layout", "stencil_final_layout", "stencil_layouts", "created_at"),
}
_FREE_IN_RESOURCES = {"usage": None, "sharing": "exclusive", "per_frame": False}
_SETTINGS = ("repeat", "frames_in_flight", "readback", "shaders", "left_out")


@dataclass
class _Piece:
    """A command, or a whole pass."""

    steps: list[ops.Step]
    queue: Hashable = None
    writes: dict[str, bool] = field(default_factory=dict)  # by each resource that it accesses

    @property
    def key(self) -> Hashable:
        return self.queue, _work_in(tuple(self.steps))


def _work_in(value: Any) -> Hashable:
    if isinstance(value, Model):
        return tuple((name, _work_in(inner)) for name, inner in vars(value).items() if name not in _NOT_WORK)
    return tuple(map(_work_in, value)) if isinstance(value, tuple) else value


def _accesses(path: Path, step: ops.Step) -> Iterator[tuple[str, bool]]:
    if isinstance(step, ops.Acquire | ops.Present | ops.PassStep):
        yield from ((mention.name, True) for mention in mentions(step) if mention.ref)
    for usage, refs, _ in step.operands(path):
        yield from ((ref.name, any(access & WRITES for access in usage.accesses)) for ref in refs)


def _pieces(path: Path, steps: Sequence[ops.Step]) -> list[_Piece]:
    """In the order that the host sets them going: a recorded command counts from its submit."""
    issued: list[_Piece] = []
    recorded: list[_Piece] = []
    in_pass = False
    for step in (*(step for step in steps if not step.disabled), ops.Submit()):
        if isinstance(step, ops.Submit):
            for piece in recorded:
                piece.queue = step.queue, path.family(step.queue)
            issued, recorded, in_pass = issued + recorded, [], False
        elif step.is_work or isinstance(step, ops.PassStep | ops.Acquire | ops.Present):
            pieces = recorded if step.recorded else issued
            if not (in_pass and step.recorded):
                pieces.append(_Piece([]))
            pieces[-1].steps.append(step)
            for name, writes in _accesses(path, step):
                pieces[-1].writes[name] = writes or pieces[-1].writes.get(name, False)
            if isinstance(step, ops.PassStep):
                in_pass = not isinstance(step, ops.EndRendering | ops.EndRenderPass)
    return issued


def _orders(pieces: list[_Piece]) -> dict[str, list[Counter[Hashable]]]:
    """For each resource its writes in order, and between them the reads in any order."""
    orders: defaultdict[str, list[Counter[Hashable]]] = defaultdict(lambda: [Counter()])
    for piece in pieces:
        key = piece.key
        for name, writes in piece.writes.items():
            if writes:
                orders[name] += Counter([key]), Counter()
            else:
                orders[name][-1][key] += 1
    return orders


def _without_match(pieces: list[_Piece], others: list[_Piece]) -> Iterator[ops.Step]:
    spare = Counter(other.key for other in others)
    for piece in pieces:
        spare[key := piece.key] -= 1
        if spare[key] < 0:
            yield piece.steps[0]


def _stores(pieces: list[_Piece]) -> Counter[tuple[str, Hashable]]:
    found: Counter[tuple[str, Hashable]] = Counter()
    for piece in pieces:
        for ref in (mention.ref for mention in mentions(piece.steps[0])):
            for name in ("store", "stencil_store") if isinstance(ref, Target | Attachment) else ():
                assert isinstance(ref, Ref)
                found[ref.name, (piece.key, name)] += getattr(ref, name, None) == StoreOp.STORE
    return found


def _step_differences(given: Path, answer: Path, section: str) -> Iterator[str]:
    old, new = (_pieces(path, getattr(path, section)) for path in (given, answer))
    gone, added = list(_without_match(old, new)), list(_without_match(new, old))
    for step in gone:
        place = given.places()[step.id]
        yield f"The exercise's {place} is missing, changed or on another queue: {step_text(step)}."
    for step in added:
        yield f"The answer's {answer.places()[step.id]} is not in the exercise: {step_text(step)}."
    if gone or added:
        return
    orders = _orders(new)
    for name, order in _orders(old).items():
        if orders[name] != order:
            yield f"The work on {name} is in another order."
    for name, _ in _stores(old) - _stores(new):
        yield f"A pass no longer stores {name}."


def work_differences(given: Path, answer: Path) -> list[str]:
    """A sentence for each way in which `answer` does other work than the exercise `given`."""
    given, answer = self_contained(given), self_contained(answer)
    found = [
        f"`{name}` differs."
        for name in _SETTINGS
        if _work_in(getattr(given, name)) != _work_in(getattr(answer, name))
    ]
    declared = {**answer.buffers, **answer.images}
    for name, old in {**given.buffers, **given.images}.items():
        if name in declared and declared[name].but(**_FREE_IN_RESOURCES) != old.but(**_FREE_IN_RESOURCES):
            found.append(f"{name} is declared differently.")
    return [*found, *_step_differences(given, answer, "setup"), *_step_differences(given, answer, "steps")]
