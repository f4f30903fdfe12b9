"""Poisoned frames that are read back, and the right bytes to set them against."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import repeat, zip_longest

from barrierlab.analysis.compile.readback import unwritten_notes
from barrierlab.lowering.program import Program
from barrierlab.lowering.reference import reference_for
from barrierlab.path.memory import ImageRange, image_of
from barrierlab.path.model import Path
from barrierlab.path.writer import self_contained
from barrierlab.repair.serial import serialized
from barrierlab.runtime.gpu.replay import fnv1a
from barrierlab.runtime.worker.messages import Contents, Hashes
from barrierlab.runtime.worker.process.bench import Bench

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
            image = image_of(program.path, part.name)
            found.append(Contents(part, piece, image.format, image.mip_extent(part.mip)))
        else:
            found.append(Contents(part, piece))
    return tuple(found)


class Hasher:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._last: tuple[object, Sample] | None = None  # an edit of masks alone keeps the right bytes

    def _samples(self, program: Program, frames: Collection[int]) -> Iterator[Sample]:
        """Runs up to the last of `frames`, and reads those back."""
        for run, numbers in self._bench.runs(program, max(frames) + 1):
            with run:
                run.start(self._bench.alive)
                for number in numbers:
                    run.frame(poison=number in frames)
                    if number in frames:
                        data = run.read_back()
                        yield Sample(digest(program.path, data), data)
                    self._bench.alive()

    def right(
        self, program: Program, frames: Collection[int], poison_as: Path | None = None
    ) -> Iterator[Sample] | str:
        """The right bytes of these frames of a hashed program, or why there are none."""
        serial = serialized(program.path)
        content = None if program.findings or poison_as else self_contained(serial).model_dump()
        if content and program.hashed and self._last and self._last[0] == content:
            return repeat(self._last[1], len(frames))
        reference = reference_for(program, serial, partial(self._bench.lower, poison_as=poison_as))
        if isinstance(reference, str):
            return reference
        sampled = [0] if reference.is_steady else frames
        samples = self._samples(reference.program, sampled)
        only = list(samples).pop() if reference.is_steady else None
        if reference.control:
            right = [only.hash] if only else [each.hash for each in self._samples(reference.program, sampled)]
            if right != [each.hash for each in self._samples(reference.control, sampled)]:
                return reference.if_they_differ
        if only is None:
            return samples
        self._last = content, only
        return repeat(only, len(frames))

    def hashes(self, path: Path, frames: int, contents: bool, poison_as: Path | None) -> Hashes:
        program = self._bench.lower(path, hashed=True, poison_as=poison_as)
        reference = self.right(program, range(frames), poison_as)
        reason = reference if isinstance(reference, str) else None
        if not program.hashed:
            return Hashes((), (), reason)
        hashes: list[str] = []
        right: list[str] = []
        shown: tuple[Sample, Sample | None] | None = None
        rights = () if isinstance(reference, str) else reference
        for got, wanted in zip_longest(self._samples(program, range(frames)), rights):
            if hashes == right or not wanted:
                shown = got, wanted
            hashes.append(got.hash)
            right += [wanted.hash] if wanted else []
        kept = [as_contents(program, sample.data) if sample and contents else () for sample in shown or ()]
        notes = self._bench.folding(program) + (_SERIALIZED,) * (path.frames_in_flight > 1)
        notes += unwritten_notes(path) if right else ()
        return Hashes(tuple(hashes), tuple(right), reason, notes, *kept)
