"""Carries out a plan on worker processes of its own."""

import datetime
import platform
import random
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from barrierlab import __version__
from barrierlab.analysis.check import analyze
from barrierlab.analysis.findings import Finding, Kind
from barrierlab.errors import LabError, Refused, Unavailable
from barrierlab.measure.plan import Plan, rounds
from barrierlab.measure.results import Results, Series, Setting, one_line
from barrierlab.measure.tally import Tally, text_and_digest
from barrierlab.runtime.worker.client import Worker
from barrierlab.runtime.worker.messages import Machine, Validation


@dataclass(frozen=True)
class Progress:
    done: int
    total: int
    doing: str
    seconds_left: float | None = None

    @property
    def text(self) -> str:
        if self.seconds_left is None:
            return self.doing
        minutes, seconds = divmod(max(1, round(self.seconds_left)), 60)
        return f"About {f'{minutes} min ' if minutes else ''}{seconds} s left. {self.doing}"


@dataclass(frozen=True)
class _Subject:
    index: int  # of the path
    validation: Validation
    per_step: bool = False


class Campaign:
    """Runs once. `cancel` is safe from any thread."""

    def __init__(self, plan: Plan, device: str | None = None) -> None:
        self.plan = plan
        self._labels = _unique(one_line(name) for name, _ in plan.paths)
        self._workers = {level: Worker(level, device) for level in plan.validation}
        subjects = [_Subject(index, level) for index in range(len(plan.paths)) for level in plan.validation]
        if plan.timeline:
            subjects += [_Subject(index, plan.validation[0], True) for index in range(len(plan.paths))]
        self._tallies = {subject: Tally(plan.paths[subject.index][1], plan.dropped) for subject in subjects}
        self._faults: list[tuple[Finding, ...]] = []
        self._texts: list[tuple[str, str]] = []
        self._machines: dict[Validation, Machine] = {}
        self._cancelled = threading.Event()
        self._started = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%d %H:%M:%S UTC")

    def run(self, tell: Callable[[Progress], None] = lambda _: None) -> Results | None:
        """After `cancel` or a failure, returns the runs that every path finished.

        If there are none, a cancelled campaign returns None and a failed one raises.
        """
        try:
            self._prepare(tell)
            self._measure(tell)
        except LabError as error:
            if not self._cancelled.is_set():
                if kept := self._results(one_line(str(error))):
                    return kept
                raise
        finally:
            self._close()
        return self._results()

    def cancel(self) -> None:
        self._cancelled.set()
        for worker in self._workers.values():
            worker.kill()

    @property
    def _total(self) -> int:
        return len(self._tallies) * self.plan.runs * self.plan.parts

    def _prepare(self, tell: Callable[[Progress], None]) -> None:
        """Every path is judged before any is run, so that a refusal wastes no time."""
        for label, (_, path) in zip(self._labels, self.plan.paths, strict=True):
            if self._cancelled.is_set():
                return
            tell(Progress(0, self._total, f"Checking {label}"))
            faults = analyze(path, waste=False).faults_as_stated
            if blocking := next((fault for fault in faults if fault.blocks), None):
                raise Refused(f"{label} could hang or crash a driver, so it is not run. {blocking.text}")
            invalid = next((fault for fault in faults if fault.kind == Kind.INVALID), None)
            if invalid and Validation.OFF in self.plan.validation:
                raise Refused(f"{label} is invalid, so it never runs without the layer. {invalid.text}")
            self._faults.append(faults)
            self._texts.append(text_and_digest(path))

    def _measure(self, tell: Callable[[Progress], None]) -> None:
        plan, done, timing_seconds = self.plan, 0, 0.0
        count = plan.runs * plan.parts
        # Each setting of the layer needs its own process. One lucky process must not pass for a cheap
        # setting, so then every round gets new ones.
        restarts = len(self._workers) > 1
        for number, order in enumerate(rounds(list(self._tallies), count, random.Random())):
            began = time.monotonic()
            if restarts:
                self._close()
            self._start(dict.fromkeys(subject.validation for subject in order))
            starts_left = (time.monotonic() - began) * (count - number - 1) if restarts else 0.0
            for subject in order:
                doing = f"Run {number // plan.parts + 1} of {plan.runs}: {self._labels[subject.index]}"
                left = timing_seconds / done * (self._total - done) + starts_left if done else None
                tell(Progress(done, self._total, doing, left))
                if self._cancelled.is_set():
                    return
                began = time.monotonic()
                self._take(subject)
                timing_seconds += time.monotonic() - began
                done += 1

    def _start(self, levels: Iterable[Validation]) -> None:
        """All start before any is timed, or one would be timed while another loads."""
        for level in levels:
            if self._cancelled.is_set():
                return
            machine = self._machines[level] = self._workers[level].machine()
            if level != Validation.OFF and machine.layer_problem:
                raise Unavailable(f"The layer cannot be timed with {level}: {machine.layer_problem}")

    def _take(self, subject: _Subject) -> None:
        _, path = self.plan.paths[subject.index]
        try:
            timings = self._workers[subject.validation].time(path, self.plan.part_frames, subject.per_step)
        except LabError as error:
            raise type(error)(f"{self._labels[subject.index]}: {error}") from error
        self._tallies[subject].add(timings)

    def _close(self) -> None:
        for worker in self._workers.values():
            worker.close()

    def _results(self, failure: str | None = None) -> Results | None:
        plan = self.plan
        runs = min(map(len, self._tallies.values())) // plan.parts
        if not runs:
            return None
        machine = self._machines[plan.validation[0]]
        count, period_us = runs * plan.parts, machine.device.timestamp_period / 1000
        return Results(
            started=self._started,
            machine=Setting(
                device=machine.device.name,
                device_kind=machine.device.kind,
                driver=machine.device.driver,
                api=machine.device.api,
                layer=next((each.layer for each in self._machines.values() if each.layer), None),
                system=f"{platform.system()} {platform.machine()}",
                compiled_loop=machine.compiled_loop,
                barrierlab=__version__,
            ),
            runs=runs,
            planned_runs=plan.runs,
            failure=failure,
            frames=plan.frames,
            parts=2 if plan.parts == 2 else 1,
            dropped=plan.dropped,
            paths=tuple(self._series(s, count, period_us) for s in self._tallies if not s.per_step),
        )

    def _series(self, subject: _Subject, count: int, period_us: float) -> Series:
        name, path = self.plan.paths[subject.index]
        tally = self._tallies[subject]
        stamped = self._tallies.get(_Subject(subject.index, subject.validation, True))
        text, digest = self._texts[subject.index]
        faults = self._faults[subject.index]
        return Series(
            name=one_line(name),
            label=self._labels[subject.index],
            title=path.title,
            validation=subject.validation,
            faults=tuple(dict.fromkeys(str(fault.kind) for fault in faults if fault.certain)),
            possible_faults=tuple(dict.fromkeys(str(fault.kind) for fault in faults if not fault.certain)),
            hashes=tally.hashes,
            wrong_hashes=tally.wrong_hashes,
            notes=tally.notes,
            samples=tally.samples(count, period_us),
            timeline=stamped.timeline(count, period_us) if stamped else None,
            digest=digest,
            text=text,
        )


def _unique(names: Iterable[str]) -> list[str]:
    labels: list[str] = []
    for name in names:
        label, number = name, 1
        while label in labels:
            number += 1
            label = f"{name} ({number})"
        labels.append(label)
    return labels
