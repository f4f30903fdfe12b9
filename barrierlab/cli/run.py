"""The `run` command."""

import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from textwrap import indent
from typing import Any

import click

from barrierlab.analysis.check import analyze
from barrierlab.analysis.findings import Report
from barrierlab.analysis.syncval import Comparison, Difference, compare
from barrierlab.api.results import CheckResult, StepNumbers
from barrierlab.cli.check import INCOMPLETE, all_option, exit_status, finding_lines, incomplete_option
from barrierlab.cli.common import device_option, json_option, print_json
from barrierlab.errors import Refused
from barrierlab.lowering.budget import check_limits
from barrierlab.lowering.shaders.declared import compare_declared
from barrierlab.path import limits
from barrierlab.path.model import Path
from barrierlab.path.presets import open_path
from barrierlab.runtime.worker.client import Worker
from barrierlab.runtime.worker.messages import Hashes, Machine, Message, Validation, Verdict
from barrierlab.runtime.worker.witness import Witnessed, witness
from barrierlab.words import plural


@dataclass(frozen=True)
class _Outcome:
    path: Path
    machine: Machine
    verdict: Verdict
    report: Report
    comparison: Comparison | None  # with syncval
    hashes: Hashes  # of the forced order, where there is one
    witnessed: Witnessed | None

    @property
    def differences(self) -> tuple[Difference, ...]:
        return self.comparison.differences if self.comparison else ()

    @property
    def analyzed(self) -> CheckResult:
        """The certain faults, and behind them the possible ones."""
        return CheckResult(self.path, Report(self.report.faults_as_stated, self.report.unchecked))

    @property
    def has_fault(self) -> bool:
        """The spec decides: a known false alarm is no fault, and a hazard that syncval misses is one.

        What the layer or the bytes show of a guess is as uncertain as the guess.
        """
        if self.report.faults:
            return True
        excused = [each.message for each in self.differences if each.reason]
        excused += (said for _, said in (self.comparison.agreed if self.comparison else ()))
        guessed = {step.id for step in self.path.all_steps if step.assumed}
        guessed |= {finding.second or 0 for finding in self.report.possible_faults}
        errors = (m for m in self.verdict.messages if m.severity == "error" and m not in excused)
        wrong_bytes = self.hashes.matched < len(self.hashes.right) and not self.report.possible_faults
        return wrong_bytes or any(guessed.isdisjoint((m.step, m.prior_step)) for m in errors)


def _json(outcome: _Outcome) -> dict[str, Any]:
    verdict, hashes, numbers = outcome.verdict, outcome.hashes, StepNumbers(outcome.path)
    messages = [
        {
            "id": message.id,
            "count": message.count,
            "severity": message.severity,
            **numbers.fields("step", message.step),
            **numbers.fields("prior_step", message.prior_step),
            "resource": message.resource,
            "text": message.text,
        }
        for message in verdict.messages
    ]
    witnessed, analyzed = outcome.witnessed, outcome.analyzed
    return {
        "device": outcome.machine.device.name,
        "layer": outcome.machine.layer,
        "validation": verdict.validation,
        "frames": verdict.frames,
        "barrier_calls": verdict.barrier_calls,
        "barriers": verdict.barriers,
        "hashes": Counter(hashes.hashes),
        "right_hashes": Counter(hashes.right),
        "matched": hashes.matched if hashes.right else None,
        "no_reference": hashes.no_reference,
        "messages": messages,
        "not_checked": [*verdict.unchecked, *outcome.report.unchecked],
        "complete": outcome.report.complete,
        "unchecked": outcome.report.unchecked,
        "notes": [note for note in hashes.notes if note not in verdict.unchecked],
        "faults": [finding.as_json() for finding in analyzed.faults],
        "possible_faults": [finding.as_json() for finding in analyzed.possible_faults],
        "groups": analyzed.groups_json(),
        "differences": [{"reason": d.reason and d.reason.name, "text": d.text} for d in outcome.differences],
        "witness": witnessed and {"forced": witnessed.hashes is not None, "text": witnessed.caption},
    }


def _message_lines(message: Message, places: dict[int, str]) -> Iterator[str]:
    steps = " > ".join(places[id] for id in (message.prior_step, message.step) if id in places)
    yield "  " + "  ".join(filter(None, [message.id, f"x{message.count}", message.resource, steps]))
    yield "    " + message.text.partition("\n")[0].strip()


def _hash_lines(hashes: Hashes) -> Iterator[str]:
    seen = Counter(hashes.hashes)
    for value, frames in seen.most_common(4):
        yield f"Hash {value}: {plural(frames, 'frame')}"
    if len(seen) > 4:
        yield f"  and {plural(len(seen) - 4, 'other hash value')}"
    if hashes.no_reference:
        yield f"No reference: {hashes.no_reference}"
    else:
        yield f"  {hashes.matched} of {plural(len(hashes.hashes), 'frame')} gave the right bytes."
    for got, right in zip(hashes.contents, hashes.right_contents, strict=False):
        if got.data != right.data:
            at = next(n for n in range(0, len(got.data), 4) if got.data[n : n + 4] != right.data[n : n + 4])
            a, b = (each.data[at : at + 16].hex(" ", -4) for each in (got, right))
            yield f"  {got.part.name}, from byte {at}:\n    got   {a}\n    right {b}"


def _lines(outcome: _Outcome, each: bool) -> Iterator[str]:
    verdict, places = outcome.verdict, outcome.path.places()
    yield f"{outcome.machine.device.name}, layer {outcome.machine.layer}"
    yield (
        f"{plural(verdict.frames, 'frame')}, each with {plural(verdict.barrier_calls, 'barrier call')} "
        f"and {plural(verdict.barriers, 'barrier')}"
    )
    total = sum(message.count for message in verdict.messages)
    yield f"{verdict.validation.capitalize()}: {plural(total, 'message')}"
    for message in verdict.messages:
        yield from _message_lines(message, places)
    yield from (f"  {text}" for text in verdict.unchecked)
    report, analyzed = outcome.report, outcome.analyzed
    yield f"Analysis: {analyzed.summary}"
    yield from (indent(lines, "  ") for lines in finding_lines(analyzed, each))
    yield from (f"  They differ. {difference.text}" for difference in outcome.differences)
    yield from (f"  {text}" for text in report.unchecked)
    yield from (f"  Approximated: {text}" for text in outcome.path.approximated)
    if outcome.witnessed:
        yield outcome.witnessed.caption
    yield from _hash_lines(outcome.hashes)
    yield from (f"  {note}" for note in outcome.hashes.notes if note not in verdict.unchecked)


@click.command("run")
@click.argument("name", metavar="PATH")
@click.option("--frames", type=click.IntRange(1, limits.RUN_FRAMES), default=100, show_default=True)
@click.option(
    "--witness",
    "forced",
    is_flag=True,
    help="Run the commands in another order that the barriers allow, to show what a hazard can do.",
)
@click.option(
    "--validation",
    type=click.Choice([each.value for each in Validation if each != Validation.OFF]),
    default=Validation.SYNC.value,
    show_default=True,
)
@device_option
@all_option
@incomplete_option
@json_option
def command(
    name: str,
    frames: int,
    forced: bool,
    validation: str,
    device: str | None,
    each: bool,
    allow_incomplete: bool,
    as_json: bool,
) -> None:
    """Run a path under the validation layer, and hash what it produces."""
    path = open_path(name)
    check_limits(path)
    report = analyze(path, False, compare_declared(path))
    try:
        with Worker(Validation(validation), device) as worker:
            verdict, machine = worker.validate(path, frames), worker.machine()
            witnessed = witness(worker, path, frames=frames) if forced else None
            hashes = (witnessed and witnessed.hashes) or worker.hash(path, frames, contents=not as_json)
    except Refused as refusal:
        if report.faults or not report.possible_faults:
            raise
        click.echo(f"barrierlab: {refusal} That rests on a guess, so the real frame may be right.", err=True)
        sys.exit(INCOMPLETE)
    comparison = None
    if verdict.validation == Validation.SYNC:
        comparison = compare(path, report, verdict.messages, machine.layer, verdict.unchecked)
    outcome = _Outcome(path, machine, verdict, report, comparison, hashes, witnessed)
    if as_json:
        print_json(_json(outcome))
    else:
        click.echo("\n".join(_lines(outcome, each)))
    sys.exit(exit_status(outcome.has_fault, report.complete, allow_incomplete))
