"""Poisons, runs and reads back frames, and sets them against the right bytes."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import repeat, zip_longest

from barrierlab.analysis.compile.readback import unwritten_notes
from barrierlab.lowering.program import Program
from barrierlab.lowering.reference import Reference, reference_for, unfit_for_reference
from barrierlab.path.memory import ImageRange, image_of, packed
from barrierlab.path.model import Path
from barrierlab.repair.serial import serialized
from barrierlab.runtime.gpu.replay import fnv1a
from barrierlab.runtime.worker.messages import Contents, Hashes
from barrierlab.runtime.worker.process.bench import Bench
from barrierlab.runtime.worker.process.reuse import LatestPath, frames_by_run

_SERIALIZED = "Frames ran one at a time to be read back, so a race between frames cannot show in the hash."


@dataclass(frozen=True)
class Sample:
    hash: str
    data: list[bytes]


def digest(path: Path, data: list[bytes]) -> str:
    value = path.hash_basis
    for piece in data:
        value = fnv1a(piece, value)
    return f"{value:016x}"


def as_contents(program: Program, data: list[bytes]) -> tuple[Contents, ...]:
    found = []
    for entry, piece in zip(program.hashed, data, strict=True):
        if isinstance(part := entry.part, ImageRange):
            format, planes = image_of(program.path, part.name).format, tuple(packed(program.path, part))
            found.append(Contents(part, piece, format, planes[0].extent, planes))
        else:
            found.append(Contents(part, piece))
    return tuple(found)


class Hasher:
    def __init__(self, bench: Bench, latest: LatestPath) -> None:
        self._bench, self._latest = bench, latest

    def _samples(self, program: Program, purpose: str | None, frames: Collection[int]) -> Iterator[Sample]:
        """Runs up to the last of `frames`, and reads those back. Comparing bytes is quicker than hashing."""
        total, last = max(frames) + 1, self._latest.facts.get("steady bytes")
        for numbers in frames_by_run(program, total):
            with self._latest.run(program, purpose, numbers, total) as run:
                run.start(self._bench.alive)
                for number in numbers:
                    run.frame(poison=number in frames)
                    if number in frames:
                        data = run.read_back()
                        last = (
                            last if last and last.data == data else Sample(digest(program.path, data), data)
                        )
                        yield last
                    self._bench.alive()

    def _hashes(self, program: Program, frames: Collection[int]) -> list[str]:
        return [each.hash for each in self._samples(program, None, frames)]

    def right(
        self, program: Program, frames: Collection[int], poison_as: Path | None = None
    ) -> Iterator[Sample] | str:
        """The right bytes of these frames of the latest path's program, or why there are none."""
        facts = self._latest.facts
        if reason := unfit_for_reference(program):
            return reason
        if "reference" not in facts:
            facts["reference"] = reference_for(
                program, serialized, partial(self._bench.lower, poison_as=poison_as)
            )
        reference: Reference | str = facts["reference"]
        if isinstance(reference, str):
            return reference
        if "steady bytes" not in facts:
            sampled, control = [0] if reference.is_steady else frames, reference.control
            if control and self._hashes(reference.program, sampled) != self._hashes(control, sampled):
                return reference.if_they_differ
            if not reference.is_steady:
                return self._samples(reference.program, "reference", frames)
            (facts["steady bytes"],) = self._samples(reference.program, None, sampled)
        return repeat(facts["steady bytes"], len(frames))

    def hashes(self, path: Path, frames: int, contents: bool, poison_as: Path | None) -> Hashes:
        program, facts = self._latest.program(path, poison_as=poison_as), self._latest.facts
        reference = self.right(program, range(frames), poison_as)
        reason = reference if isinstance(reference, str) else None
        if not program.hashed:
            return Hashes((), (), reason)
        hashes: list[str] = []
        right: list[str] = []
        shown: tuple[Sample, Sample | None] | None = None
        rights = () if isinstance(reference, str) else reference
        for got, wanted in zip_longest(
            self._samples(program, None if reason else "hash", range(frames)), rights
        ):
            if hashes == right or not wanted:
                shown = got, wanted
            hashes.append(got.hash)
            right += [wanted.hash] if wanted else []
        kept = [as_contents(program, sample.data) if sample and contents else () for sample in shown or ()]
        notes = self._bench.folding(program) + (_SERIALIZED,) * (path.frames_in_flight > 1)
        if right:
            facts["notes"] = facts["notes"] if "notes" in facts else unwritten_notes(path)
            notes += facts["notes"]
        return Hashes(tuple(hashes), tuple(right), reason, notes, *kept)
