"""From the times of a program's batches to a ratio, by the statistics of a campaign.

A sample is a frame. A program that never presents has one for each batch, and only batches that hold the
same commands are compared with each other.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import groupby
from operator import attrgetter, or_
from typing import NamedTuple

from barrierlab.measure import stats
from barrierlab.trying.notes import Batch, Variant

LEVEL = stats.confidence(1)
_WARM_UP = 0.1  # of the samples
_FEWEST_PAIRS = 8
_LEAST_COVERED = 0.8  # of the time, by kinds of sample that were seen both with and without the edits


class Sample(NamedTuple):
    frame: int
    kind: int
    microseconds: float
    variant: Variant  # both, if its command buffers differ
    edition: int
    is_reused: bool


def samples(batches: Iterable[Batch], presents: int) -> Iterator[Sample]:
    """`presents` is their count so far. A frame that is not over, or not all timed yet, is left out."""
    timed = (batch for batch in batches if batch.is_timed)
    if presents:
        groups = ((n, list(frame)) for n, frame in groupby(timed, attrgetter("presents")) if n < presents)
    else:
        groups = enumerate([batch] for batch in timed)  # type: ignore[assignment]
    for frame, own in groups:
        if all(batch.microseconds is not None for batch in own):
            yield Sample(
                frame + 1,
                0 if presents else own[0].shape,
                sum(batch.microseconds or 0 for batch in own),
                reduce(or_, (batch.variant for batch in own)),
                min(batch.edition for batch in own),
                all(batch.is_reused for batch in own),
            )


def _by_kind(run: Sequence[Sample], variant: Variant) -> dict[int, list[float]]:
    found: dict[int, list[float]] = {}
    for sample in run[int(len(run) * _WARM_UP) :]:
        if sample.variant == variant:
            found.setdefault(sample.kind, []).append(sample.microseconds)
    return found


class Turns(NamedTuple):
    ratio: float
    microseconds: float  # of a typical sample without the edits


def in_turns(run: Sequence[Sample]) -> Turns | None:
    """Of one run in alternating frames. None if too little of its work was recorded anew, both ways."""
    run = [sample._replace(variant=Variant(0)) if sample.is_reused else sample for sample in run]
    without, edited = _by_kind(run, Variant.WITHOUT), _by_kind(run, Variant.WITH)
    base = own = covered = 0.0
    pairs = count = 0
    for kind in without.keys() & edited.keys():
        turns = list(zip(without[kind], edited[kind], strict=False))
        if ratio := stats.ratio_of_turns(turns):
            weight = len(without[kind]) + len(edited[kind])
            time = weight * stats.typical(without[kind])
            base, own, count = base + time, own + time * ratio.value, count + weight
            covered, pairs = covered + sum(without[kind]) + sum(edited[kind]), pairs + len(turns)
    whole = sum(sample.microseconds for sample in run[int(len(run) * _WARM_UP) :])
    is_enough = pairs >= _FEWEST_PAIRS and covered >= _LEAST_COVERED * whole
    return Turns(own / base, base / count) if is_enough else None


def tick(runs: Iterable[Sequence[Sample]]) -> float:
    return stats.tick_of([sample.microseconds for run in runs for sample in run]) or 0.0


def of_turns(turns: Sequence[Turns], tick: float, level: float = LEVEL) -> stats.Ratio | None:
    share = tick / min(one.microseconds for one in turns)
    return stats.compare_in_turns([one.ratio for one in turns], level, share)


def per_run(runs: Sequence[Sequence[Sample]]) -> list[float]:
    """Each run's time for a typical sample. Kinds weigh the same in all, however far each run got."""
    kinds = [_by_kind(run, Variant.WITH) for run in runs]
    weights = {kind: min(len(one.get(kind, ())) for one in kinds) for kind in kinds[0]}
    total = sum(weights.values()) or 1
    return [sum(n * stats.typical(one[kind]) for kind, n in weights.items() if n) / total for one in kinds]
