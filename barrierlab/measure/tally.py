"""Reduces a worker's timings, as they arrive, to what results keep."""

import hashlib
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from barrierlab.files import shipped
from barrierlab.measure import stats
from barrierlab.measure.results import Bar, Samples, Time, Timeline
from barrierlab.path.describe import step_text
from barrierlab.path.glsl import own_stages
from barrierlab.path.model import Path
from barrierlab.path.steps import Shaded
from barrierlab.path.writer import dumps, self_contained
from barrierlab.runtime.worker.messages import StepTime, Timings


@dataclass(frozen=True)
class _Taken:
    values: dict[Time, float]
    ticks: dict[Time, float | None]
    rest: Timings  # without its frames


def times_and_ticks(
    timings: Timings, path: Path, dropped: int = 0
) -> tuple[dict[Time, float], dict[Time, float | None]]:
    """For each time that was measured, the typical frame's, and the finest step that its timer took."""
    kept = {time: frames for time in Time if (frames := getattr(timings, time)[dropped:])}
    blocks = {Time.FRAME: path.frames_in_flight}
    return (
        {time: stats.typical(frames, blocks.get(time, 1)) for time, frames in kept.items()},
        {time: stats.tick_of(frames) for time, frames in kept.items()},
    )


def stand_in_notes(path: Path) -> tuple[str, ...]:
    """Says so where the work that is timed only stands for a program's. A preset stands for none."""
    if path.has_gaps or path.approximated:
        return ("An import reproduces a program’s synchronization, not its timing.",)
    with_glsl = {step.id for step, _ in own_stages(path)}
    work = (step for step in path.steps if isinstance(step, Shaded) and not step.disabled)
    if path.lesson is None and any(step.id not in with_glsl for step in work):
        return ("Stand-in shaders say nothing about the time of a program’s own.",)
    return ()


class Tally:
    """The samples of one path under one setting. `count` says how many of them to use."""

    def __init__(self, path: Path, dropped: int) -> None:
        self._path = path
        self._dropped = dropped
        self._taken: list[_Taken] = []

    def __len__(self) -> int:
        return len(self._taken)

    def add(self, timings: Timings) -> None:
        rest = replace(timings, record_us=(), gpu_us=(), frame_us=())
        self._taken.append(_Taken(*times_and_ticks(timings, self._path, self._dropped), rest))

    def samples(self, count: int, period_us: float) -> dict[Time, Samples]:
        taken, found = self._taken[:count], {}
        for time in Time:
            if all(time in one.values for one in taken):
                ticks = [tick for one in taken if (tick := one.ticks[time])]
                tick = min(ticks, default=period_us if time == Time.GPU else 0.0)
                found[time] = Samples(values=tuple(one.values[time] for one in taken), tick=tick)
        return found

    # What follows looks at every sample taken: a wrong hash counts even in a run that was not finished.

    @property
    def hashes(self) -> dict[str, int]:
        return dict(sum((Counter(one.rest.hashes) for one in self._taken), Counter()))

    @property
    def wrong_hashes(self) -> int | None:
        counts = [one.rest.wrong_hashes for one in self._taken if one.rest.wrong_hashes is not None]
        return sum(counts) if counts else None

    @property
    def notes(self) -> tuple[str, ...]:
        notes = [note for one in self._taken for note in one.rest.notes]
        return tuple(dict.fromkeys([*notes, *stand_in_notes(self._path)]))

    def timeline(self, count: int, period_us: float) -> Timeline:
        by_step: dict[int, list[StepTime]] = {}
        for one in self._taken[:count]:
            for time in one.rest.steps:
                by_step.setdefault(time.step, []).append(time)
        bars = [
            _bar(number, step_text(step), by_step[step.id])
            for number, step in enumerate(self._path.steps, 1)
            if step.id in by_step
        ]
        bars.sort(key=lambda bar: bar.submit)
        return Timeline(bars=tuple(bars), gpu=self.samples(count, period_us).get(Time.GPU))


def _bar(number: int, text: str, times: Sequence[StepTime]) -> Bar:
    start = max(0.0, statistics.median(time.start_us for time in times))
    end = max(start, statistics.median(time.end_us for time in times))
    first = times[0]
    return Bar(step=number, text=text, submit=first.submit + 1, queue=first.queue, start_us=start, end_us=end)


def text_and_digest(path: Path) -> tuple[str, str]:
    """The path with all its GLSL inside, the shipped files too, and a digest that ignores its prose."""
    whole = self_contained(self_contained(path).but(folder=shipped("shaders")))
    bare = whole.but(title="", about="", expect=None, lesson=None, comments={})
    return dumps(whole), hashlib.sha256(dumps(bare).encode()).hexdigest()[:16]
