"""Runs a program without and with the edits: under syncval, under a second capture, and against the clock."""

import contextlib
import os
import random
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import IO, Any

from barrierlab.analysis.check import analyze
from barrierlab.analysis.findings import Finding, Report
from barrierlab.capture.orders import Flag, Orders, site_hash
from barrierlab.capture.original import original
from barrierlab.errors import BadInput
from barrierlab.measure import stats
from barrierlab.measure.plan import rounds
from barrierlab.path import steps as ops
from barrierlab.path.model import Path
from barrierlab.progress import report
from barrierlab.trying import timing, validation
from barrierlab.trying.calls import Kind
from barrierlab.trying.changes import Change, folded
from barrierlab.trying.differences import Skipped
from barrierlab.trying.plan import Plan, plan, proven_again
from barrierlab.trying.results import Checked, Faults, Result, Timed
from barrierlab.trying.runs import Run

RUNS = 6
_POLL_SECONDS = 0.02
# How long a run goes on after the last captured frame.
_TIMED_SECONDS, _CHECKED_SECONDS, _COMPUTE_SECONDS = 2.0, 5.0, 30.0
# How long a run may make no frame: an idle window, and a program that is still loading.
_IDLE_SECONDS, _LOADING_SECONDS = 5.0, 120.0
_TAIL_BYTES = 600
_Mistake = tuple[str, tuple[int, ...]]  # a rule, and the hashes of its call stacks


@dataclass(frozen=True)
class Options:
    runs: int = RUNS  # for timing, on each side. None are made with 0
    seconds: float | None = None  # after the last captured frame, when a run is ended. With 0, never
    full_barriers: bool = False
    force: bool = False
    environment: Mapping[str, str] = field(default_factory=lambda: os.environ)
    streams: Mapping[str, Any] = field(default_factory=dict)  # and other options of `subprocess.Popen`


class Launcher:
    """Runs one command again and again, each time until it ends or has shown enough."""

    def __init__(self, path: Path, command: Sequence[str], options: Options) -> None:
        self._captured = original(path)
        assert path.captured
        self.command, self.options, self._frames = tuple(command), options, path.captured.frames
        self.last_frame = self._frames[1]
        self.presents = any(isinstance(step, ops.Present) for step in self._captured.steps)
        self._input: int | None = None  # where standard input begins, if it can be read again
        with contextlib.suppress(OSError):
            self._input = None if "stdin" in options.streams or os.isatty(0) else os.lseek(0, 0, os.SEEK_CUR)
        self.tail = ""  # of the output of the last run that was not shown

    def frames_of(self, run: Run) -> int:
        process = run.notes.busiest
        return process.presents if self.presents else process.submitted

    def _wait(self, run: Run, seconds: float) -> None:
        frames, moved_at, end = 0, time.monotonic(), None
        while not run.poll():
            run.program.poll()
            now, reached = time.monotonic(), self.frames_of(run)
            frames, moved_at = (reached, now) if reached > frames else (frames, moved_at)
            end = end or (now + seconds if frames >= self.last_frame else None)
            patience = max(seconds, _IDLE_SECONDS if self.presents and frames else _LOADING_SECONDS)
            if seconds and now > (end or moved_at + patience):
                return
            report("Running the program", 0, 0)
            time.sleep(_POLL_SECONDS)

    @contextlib.contextmanager
    def run(self, orders: Orders, shown: bool = False, seconds: float | None = None) -> Iterator[Run]:
        """Gives the run once it is over. Only a `shown` one has the user's terminal."""
        if seconds is None:
            usual = _CHECKED_SECONDS if self.presents else _COMPUTE_SECONDS
            seconds = _TIMED_SECONDS if Flag.TIMES in orders.flags else usual
        environment = self.options.environment
        if self._input is not None:
            os.lseek(0, self._input, os.SEEK_SET)
        with tempfile.TemporaryFile() as output:
            streams: dict[str, Any] = {} if shown else {"stdout": output, "stderr": output}
            if not shown and self._input is None:
                streams["stdin"] = subprocess.DEVNULL
            with Run(
                self.command,
                orders,
                self._frames,
                environment=environment,
                **{**self.options.streams, **streams},
            ) as run:
                self._wait(run, seconds if self.options.seconds is None else self.options.seconds)
                run.end()
                run.program.stop()
                self.tail = _tail(output)
                yield run


def _tail(output: IO[bytes]) -> str:
    output.seek(max(0, output.seek(0, os.SEEK_END) - _TAIL_BYTES))
    return output.read().decode(errors="replace").strip()


def _mistakes(path: Path, names: Path) -> tuple[dict[_Mistake, list[str]], Report]:
    """A capture's faults by their rule and call stacks. `names` has the symbols that it lacks."""
    named = {site_hash(site.stack): site.stack for site in (*path.sites.values(), *names.sites.values())}
    hashes = {name: site_hash(site.stack) for name, site in path.sites.items()}

    def sites(fault: Finding) -> tuple[int, ...]:
        steps = (path.step(id) for id in (fault.first, fault.second) if id)
        return tuple(hashes[step.site] for step in steps if step and step.site in hashes)

    verdict, found = analyze(path, waste=False), dict[_Mistake, list[str]]()
    for fault in verdict.faults_as_stated:
        places = " > ".join(str(frame) for site in sites(fault) for frame in named[site][:1])
        text = ", ".join(filter(None, (fault.title, fault.vuid, places)))
        found.setdefault((fault.rule, sites(fault)), []).append(text)
    return found, verdict


def _stacks(path: Path) -> set[int]:
    return {site_hash(site.stack) for site in path.sites.values()}


class _Trial:
    def __init__(
        self, path: Path, command: Sequence[str], options: Options, tell: Callable[[str], None]
    ) -> None:
        self.captured, self.options, self.tell = original(path), options, tell
        plain = validation.without_validation(options.environment)
        self.launcher = Launcher(path, command, replace(options, environment=plain))
        self.plan = Plan((), (), self.captured) if options.full_barriers else plan(path, options.force)
        self.notes: list[str] = []
        self.problem = validation.layer_problem()
        self.checks = Flag(0) if self.problem else Flag.CHECKS
        self.unedited: Path | None = None  # the capture of the run without the edits

    @property
    def orders(self) -> Orders:
        return Orders(Flag.SERIAL) if self.options.full_barriers else self.plan.orders

    def prove_again(self, before: Run) -> None:
        with contextlib.suppress(BadInput):  # the run did not reach the captured frames
            self.unedited = before.program.path(bare=True)
        if self.plan.changes and self.unedited:
            self.plan = proven_again(self.plan, self.captured, self.unedited, self.options.force)

    @contextlib.contextmanager
    def without_edits(self) -> Iterator[Run]:
        """A program that does not start under the validation layer is tried without it."""
        for checks in dict.fromkeys((self.checks, Flag(0))):
            with self.launcher.run(Orders(checks)) as run:
                if run.notes.busiest.submitted:
                    self.checks = checks
                    yield run
                    return
            status = f", and ended with status {run.status}" * bool(run.status)
            said = f" It said:\n{self.launcher.tail}" * bool(self.launcher.tail)
            hint = "" if run.notes.devices else run.program.hint
            self.problem = f"Under the validation layer, the program submitted no work{status}.{said}"
        name = self.launcher.command[0]
        raise BadInput(f"{name} submitted no work through the Vulkan loader{status}.{hint}{said}")

    def checked(self, run: Run) -> Checked:
        why = self.problem or validation.unchecked(run.notes)
        messages = None if why else validation.folded(run.notes.messages.values())
        return Checked(messages, why, self.launcher.frames_of(run), run.status)

    def _timed(self, orders: Orders, flags: Flag) -> tuple[list[timing.Sample], str]:
        orders = orders._replace(
            flags=orders.flags | flags | Flag.TIMES | Flag.STOP, seed=random.getrandbits(64)
        )
        with self.launcher.run(orders) as run:
            process, devices = run.notes.busiest, run.notes.devices
            cautions = {
                "A software device's times say nothing about a GPU.": any(one.is_software for one in devices),
                "The program turns validation on by itself, so it was timed under it.": any(
                    "validation" in one.below.lower() for one in devices
                ),
                "Batches on a queue without timestamps or query resets are not timed.": not all(
                    batch.is_timed for batch in process.batches
                ),
                f"A timed run ended with status {run.status}.": bool(run.status),
            }
            self.notes += (text for text, holds in cautions.items() if holds)
            names = ", ".join(dict.fromkeys(one.name for one in devices))
            return list(timing.samples(process.batches, process.presents)), names

    def _in_frames(self, count: int) -> Timed | None:
        runs, turns = [], []
        for number in range(count):
            self.tell(f"Timing it in alternating frames: run {number + 1} of {count}.")
            samples, device = self._timed(self.orders, Flag.ALTERNATES)
            if (own := timing.in_turns(samples)) is None:
                return None
            runs.append(samples)
            turns.append(own)
        ratio = timing.of_turns(turns, timing.tick(runs))
        typical = stats.typical([one.microseconds for one in turns])
        return Timed(ratio, "frames", count, typical, device) if ratio else None

    def _in_runs(self, count: int) -> Timed | str:
        runs, sides = [], [side for order in rounds((False, True), count, random.Random()) for side in order]
        for number, is_edited in enumerate(sides):
            self.tell(f"Timing it in alternating runs: {number + 1} of {len(sides)}.")
            samples, device = self._timed(self.orders if is_edited else Orders(), Flag(0))
            if not samples:
                return "No batch of the program could be timed."
            runs.append(samples)
        times = list(zip(timing.per_run(runs), sides, strict=True))
        without, edited = ([value for value, side in times if side == wanted] for wanted in (False, True))
        ratio = stats.compare(without, edited, 1, timing.LEVEL, timing.tick(runs))
        if ratio is None:
            return "The runs have no work in common that is long enough to time."
        return Timed(ratio, "runs", len(sides), stats.typical(without), device)

    def gpu(self, before: Run) -> Timed | str:
        if not self.options.runs:
            return "No timed runs were asked for."
        batches = before.notes.busiest.batches
        records = sum(batch.is_reused for batch in batches) <= len(batches) / 2
        alternates = records and self.plan.can_alternate and not self.options.full_barriers
        return (self._in_frames(self.options.runs) if alternates else None) or self._in_runs(
            self.options.runs
        )

    def faults(self, second: Path) -> Faults:
        """Programs vary, so a fault is new only if the run without the edits lacks it too.

        It is gone only if that run has it, and the run with the edits made its calls or dropped them.
        """
        old, _ = _mistakes(self.captured, self.captured)
        now, verdict = _mistakes(second, self.captured)
        again = (
            _mistakes(self.unedited, self.captured)[0] if self.unedited and old.keys() != now.keys() else {}
        )
        known = old.keys() | again.keys()
        reached = _stacks(second) | {
            site_hash(change.stack) for change in self.plan.changes if not change.rule
        }
        gone = {key for key in again.keys() - now.keys() if reached.issuperset(key[1])}

        def counted(mistakes: dict[_Mistake, list[str]], keys: Container[_Mistake]) -> Counter[str]:
            return Counter(text for key, texts in mistakes.items() if key in keys for text in texts)

        return Faults(
            counted(old, gone),
            counted(now, known),
            counted(now, now.keys() - known),
            verdict.complete,
            bool(verdict.faults),
            counted(old, old.keys() - now.keys() - gone),
        )

    def cut_short(self, before: Checked, after: Checked) -> str | None:
        """A program that ends well may make fewer frames, and so may a window that idles in both runs."""
        may_idle = self.launcher.presents and (before.status is None or after.frames >= before.frames)
        has_stalled = after.status is None and not may_idle
        if after.frames >= (last := self.launcher.last_frame) or not (after.status or has_stalled):
            return None
        did = "stalled" if has_stalled else "failed"
        return f"NOT CHECKED past frame {after.frames} of {last}: the program {did} there."

    def second_capture(self, after: Run) -> Path | str:
        try:
            second = after.program.path(bare=True)
        except BadInput as error:
            return str(error)
        first, own = self.captured.steps, second.steps
        was, now = (sum(isinstance(step, ops.Submit) for step in steps) for steps in (first, own))
        if now < was:
            self.notes.append(f"The second capture has only {now} submits, where the first has {was}.")
        return second

    def unmatched(self, change: Change, second: Path | str) -> Skipped:
        seen = _stacks(second) if isinstance(second, Path) else set()
        if change.call.kind is Kind.PASS:
            reason = "the program made no render pass with these subpasses and dependencies."
        elif site_hash(change.stack) in seen:
            reason = "the program made this call, but with other contents than in the capture."
        else:
            reason = "the program made no call with this stack. If it was rebuilt, capture it again."
        return Skipped(change.text, f"It matched nothing: {reason}", change.stack, change.edited)


def run(
    path: Path,
    command: Sequence[str],
    options: Options | None = None,
    tell: Callable[[str], None] = lambda _: None,
) -> Result:
    """The run with the edits comes last and alone has the terminal, so what it prints and writes stands."""
    trial = _Trial(path, command, options or Options(), tell)
    launcher = trial.launcher
    tell("Running it without the edits. Its output is shown only for the last run.")
    with trial.without_edits() as first:
        trial.prove_again(first)
        orders, gpu = trial.orders, trial.gpu(first)
        tell(f"Running it with {'full barriers' if trial.options.full_barriers else 'the edits'}.")
        with launcher.run(orders._replace(flags=orders.flags | trial.checks), shown=True) as last:
            before, after, second = trial.checked(first), trial.checked(last), trial.second_capture(last)
            faults = second if isinstance(second, str) else trial.faults(second)
    was_seen = before.messages is None or any(message.hazard for message in before.messages)
    if isinstance(faults, Faults) and faults.gone and not was_seen:
        trial.notes.append(
            "Syncval saw no hazard before either, so only the second capture shows the repair."
        )
    if isinstance(faults, Faults) and faults.unseen:
        trial.notes.append(
            "A fault that is not reproduced may still be there: the program did not make its calls as in the "
            "capture. If it was rebuilt, capture it again."
        )
    is_racy = any(message.hazard for message in after.messages or ())
    if is_racy and isinstance(faults, Faults) and not (faults.left or faults.new):
        trial.notes.append(
            "Syncval reports hazards that the second capture lacks. They may lie in other frames, or be "
            "false alarms, as after a submit that waits for a later host signal."
        )
    if cut_short := trial.cut_short(before, after):
        trial.notes.append(cut_short)
    if last.was_ended:
        trial.notes.append("The lab ended the program. `--seconds` says when, and with 0 it never does.")
    if before.status or after.status:
        trial.notes.append(f"The program's exit status was {before.status} before, and {after.status} after.")
    if last.notes.outwaited:
        trial.notes.append(
            "The host stopped waiting for a submit that took over 2 s: it may wait for the host."
        )
    applied = tuple(change for change in trial.plan.changes if (0, change.call.key) in last.notes.applied)
    unmatched = [trial.unmatched(change, second) for change in trial.plan.changes if change not in applied]
    skipped, notes = (*trial.plan.skipped, *unmatched), tuple(dict.fromkeys(trial.notes))
    return Result(
        path.title,
        tuple(command),
        trial.options.full_barriers,
        folded(applied, trial.captured),
        skipped,
        before,
        after,
        faults,
        gpu,
        notes,
        cut_short,
    )
