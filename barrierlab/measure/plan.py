"""What a campaign is to time, and in which order."""

import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from barrierlab.errors import BadInput
from barrierlab.measure.stats import parts_per_run
from barrierlab.path.model import Path
from barrierlab.path.presets import Preset, library
from barrierlab.runtime.worker.messages import Validation
from barrierlab.spec.names import suggestion

RUNS = 5
FRAMES = 600
MOST_DROPPED = 60
MOST_RUNS = 200
MOST_FRAMES = 100_000
MOST_PATHS = 500

T = TypeVar("T")


@dataclass(frozen=True)
class Plan:
    """The first path, and the first of `validation`, are the baselines."""

    paths: tuple[tuple[str, Path], ...]  # each with its name
    runs: int = RUNS
    frames: int = FRAMES
    validation: tuple[Validation, ...] = (Validation.OFF,)
    timeline: bool = False  # also take runs with timestamps around every step

    def __post_init__(self) -> None:
        for noun, count, most in (
            ("paths", len(self.paths), MOST_PATHS),
            ("runs", self.runs, MOST_RUNS),
            ("frames", self.frames, MOST_FRAMES),
        ):
            if not 1 <= count <= most:
                raise BadInput(f"A measurement takes from 1 to {most:,} {noun}, not {count:,}.")
        if not self.validation or len(set(self.validation)) < len(self.validation):
            raise BadInput("Choose at least one setting of the layer, and each only once.")

    @property
    def parts(self) -> int:
        return parts_per_run(self.runs)

    @property
    def part_frames(self) -> int:
        return -(-self.frames // self.parts)

    @property
    def dropped(self) -> int:
        """From the start of each part: a tenth, and always the first frame if there is a second."""
        return min(MOST_DROPPED, -(-self.part_frames // 10), self.part_frames - 1)


def rounds(items: Sequence[T], count: int | None, rng: random.Random) -> Iterator[list[T]]:
    """Each round holds every item once. A shuffled round is followed by its mirror image. None is endless.

    Shuffles alone would put one of two paths first in all five rounds once in 16 campaigns, and then
    the cost of going first would pass for a difference. Mirroring also cancels steady drift.
    """
    order = list(items)
    for number in itertools.islice(itertools.count(), count):
        order = order[::-1] if number % 2 else rng.sample(order, len(order))
        yield order


def sets() -> dict[str, tuple[Preset, ...]]:
    """The thirteen, then the cost sets by topic. The first preset of each is its baseline."""
    found: dict[str, list[Preset]] = {}
    for preset in library():
        if preset.group == "thirteen":
            found.setdefault(preset.group, []).append(preset)
        elif preset.group == "costs" and preset.lesson.topic:
            found.setdefault(preset.lesson.topic, []).append(preset)
    return {name: tuple(presets) for name, presets in found.items()}


def find_set(word: str) -> tuple[Preset, ...]:
    """By its name, the name of one of its presets, or a part of its name that no other set has."""
    known, folded = sets(), word.strip().casefold()
    matches = (
        [name for name in known if name.casefold() == folded]
        or [name for name, presets in known.items() if any(p.name == folded for p in presets)]
        or [name for name in known if folded in name.casefold()]
    )
    if len(matches) > 1:
        raise BadInput(f"{word!r} could mean any of these sets: {'; '.join(matches)}.")
    if not matches:
        raise BadInput(f"No set is named {word!r}.{suggestion(word, known)} `bench --list-sets` lists them.")
    return known[matches[0]]
