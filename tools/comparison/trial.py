"""Everything that is checked of one path."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntFlag
from functools import reduce
from operator import or_
from typing import NamedTuple

from barrierlab.analysis.check import analyze
from barrierlab.analysis.findings import Kind, Report
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.syncval import Comparison, compare
from barrierlab.errors import LabError, Unavailable
from barrierlab.path import edits
from barrierlab.path import steps as ops
from barrierlab.path.commands.base import Role
from barrierlab.path.legacy import is_legacy
from barrierlab.path.mentions import Keys, references, value_at
from barrierlab.path.model import Path
from barrierlab.repair.fix import fix
from barrierlab.repair.tighten import tighten
from barrierlab.runtime.worker.client import Worker
from barrierlab.runtime.worker.witness import witness
from barrierlab.spec.enums import LoadOp
from barrierlab.spec.names import bits
from barrierlab.spec.scopes import FRAGMENT_TESTS
from barrierlab.spec.tables import Access, Stage

HASHED_FRAMES = 2
_MASKS = ("src_stage", "src_access", "dst_stage", "dst_access")
_PARTNERS: dict[str, list[IntFlag]] = {
    "src_stage": [FRAGMENT_TESTS],
    "src_access": [],
    "dst_stage": [FRAGMENT_TESTS],
    "dst_access": [
        Access.COLOR_ATTACHMENT_READ | Access.COLOR_ATTACHMENT_WRITE,
        Access.DEPTH_STENCIL_ATTACHMENT_READ | Access.DEPTH_STENCIL_ATTACHMENT_WRITE,
    ],
}


class Failure(NamedTuple):
    check: str  # stays the same while a path is made smaller
    text: str


@dataclass(frozen=True)
class Outcome:
    kinds: frozenset[Kind]  # of the faults that analysis finds
    excuses: frozenset[str]  # the names of the known differences that it shows
    failures: tuple[Failure, ...]
    unchecked: tuple[str, ...] = ()
    checks: frozenset[str] = frozenset()  # those that could be made
    refused: str = ""  # why this device cannot run the path


class Trial:
    """`worker` runs under syncval. `thorough` adds the checks of fix, tighten and the forced order."""

    def __init__(self, worker: Worker, thorough: bool = True) -> None:
        self._worker, self._thorough = worker, thorough
        self._made: set[str] = set()

    def judge(self, path: Path) -> Outcome:
        self._made = set()
        report = analyze(path, waste=False)
        kinds = frozenset(finding.kind for finding in report.faults_as_stated)
        try:
            comparison, unchecked = self._compare(path, report)
            failures = [Failure("syncval", d.text) for d in comparison.differences if d.reason is None]
            failures += self._further(path, bool(kinds))
        except Unavailable as error:
            return Outcome(kinds, frozenset(), (), refused=str(error))
        except LabError as error:
            return Outcome(kinds, frozenset(), (Failure("run", str(error)),))
        excuses = frozenset(d.reason.name for d in comparison.differences if d.reason)
        return Outcome(kinds, excuses, tuple(failures), unchecked, frozenset(self._made))

    def _compare(self, path: Path, report: Report) -> tuple[Comparison, tuple[str, ...]]:
        verdict = self._worker.validate(path, path.frames_in_flight + 1)
        layer = self._worker.machine().layer
        return compare(path, report, verdict.messages, layer, verdict.unchecked), verdict.unchecked

    def _further(self, path: Path, faulty: bool) -> Iterator[Failure]:
        if faulty:
            if not self._thorough:
                return
            path = fix(path).path
            if failures := list(self._clean("fix", path)):
                yield from failures
                return
        hashes = self._worker.hash(path, HASHED_FRAMES)
        if hashes.no_reference and _loads_nothing(path):
            return
        if path.readback:
            self._made.add("hash")
            if hashes.matched != HASHED_FRAMES:
                yield Failure("hash", hashes.no_reference or "A clean path does not give its right bytes.")
        if not self._thorough:
            return
        if (forced := witness(self._worker, path).hashes) and forced.right:
            self._made.add("witness")
            if forced.hashes != forced.right:
                yield Failure("witness", "A legal order of a clean path changes its bytes.")
        tight = tighten(path).path
        yield from self._clean("tighten", tight)
        if self._worker.hash(tight, HASHED_FRAMES).hashes != hashes.hashes:
            yield Failure("tighten hash", "Tightening changes the hash.")
        loose = _loose_atomics(tight)
        for place, looser in _each_bit_dropped(tight):
            if not analyze(looser, waste=False).faults_as_stated and _loose_atomics(looser) == loose:
                yield Failure("tighten bits", f"After tightening, {place} can be dropped.")
                break

    def _clean(self, check: str, path: Path) -> Iterator[Failure]:
        """By both judges, known false alarms aside."""
        self._made.add(check)
        report = analyze(path, waste=False)
        if report.faults_as_stated:
            yield Failure(f"{check} analysis", f"After {check}: {report.faults_as_stated[0].text}")
            return
        for difference in self._compare(path, report)[0].differences:
            if difference.reason is None:
                yield Failure(f"{check} syncval", f"After {check}: {difference.text}")


def _loose_atomics(path: Path) -> set[object]:
    """The pairs of atomics with only an order or with none. They are no fault, but `tighten` makes none."""
    pairs = (p for p in Model(path).pairs if p.first.memory.role is p.second.memory.role is Role.ATOMIC)
    return {(pair.key, pair.span, bool(pair.chains)) for pair in pairs if pair.other_aspect or pair.unclear}


def _loads_nothing(path: Path) -> bool:
    """After load op NONE, what no draw covers is undefined. Then a path has no right bytes."""
    return any(getattr(ref, "load", None) == LoadOp.NONE for step in path.steps for ref in references(step))


def _masks(path: Path, step: ops.Step) -> Iterator[Sequence[Keys]]:
    """Each mask as the places that hold it. Legacy calls share their stages, and signal at none."""
    legacy = is_legacy(path, step)
    for field in ("barriers", "dependencies"):
        count = len(getattr(step, field, ()))
        for mask in _MASKS:
            places: list[Keys] = [(field, index, mask) for index in range(count)]
            shared = legacy and field == "barriers" and mask.endswith("stage")
            yield from [places] if shared else ([keys] for keys in places)
    if isinstance(step, ops.Submit):
        for field in ("wait",) if legacy else ("wait", "signal"):
            yield from ([(field, index, "stage")] for index in range(len(getattr(step, field))))


def _is_kept(path: Path, step: ops.Step, keys: Keys, mask: IntFlag, bit: IntFlag) -> bool:
    """What `tighten` leaves although analysis could do without it."""
    if keys[0] == "signal":
        return bool(mask & (Stage.ALL_COMMANDS | Stage.BOTTOM_OF_PIPE))
    if keys[0] == "wait" and bit & FRAGMENT_TESTS and mask & FRAGMENT_TESTS == FRAGMENT_TESTS:
        return True
    if isinstance(step, ops.Submit):  # a wait that its fence needs is needed at any stage
        others = tuple(use for index, use in enumerate(step.wait) if index != keys[1])
        without = edits.replace_step(path, step.but(wait=others))
        emptied = edits.set_value(path, step.id, keys, Stage.NONE)
        return bool(analyze(without, waste=False).faults) and not analyze(emptied, waste=False).faults
    return any(bit & both and mask & both == both for both in _PARTNERS[str(keys[-1])])


def _scopes(path: Path, step: int) -> list[object]:
    """Equal for masks that differ only in spelling, which `tighten` leaves alone."""
    return [(site.first, site.second) for site in Model(path).parts[step].sites]


def _each_bit_dropped(path: Path) -> Iterator[tuple[str, Path]]:
    """In a frame that does not repeat, any bit may serve the frames around it."""
    for step in path.all_steps if path.repeat else ():
        for places in _masks(path, step):
            mask = reduce(or_, (value_at(step, keys) for keys in places)) if places else Stage.NONE
            for bit in (bit for bit in bits(mask) if not _is_kept(path, step, places[0], mask, bit)):
                looser = path
                for keys in places:
                    looser = edits.set_value(looser, step.id, keys, value_at(step, keys) & ~bit)
                if _scopes(looser, step.id) != _scopes(path, step.id):
                    yield f"{bit.name} in `{places[0][-1]}` of {path.places()[step.id]}", looser
