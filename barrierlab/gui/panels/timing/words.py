"""The Cost answer in words, for the side panel and for the graphs."""

from typing import NamedTuple

from barrierlab.gui.state.lab import Lab
from barrierlab.gui.state.results import NOT_BARE
from barrierlab.gui.widgets.theme import Tone
from barrierlab.measure.cost import Figure
from barrierlab.measure.results import Time
from barrierlab.measure.stats import FEWEST_SAMPLES

NAMES = {Time.GPU: "GPU", Time.RECORD: "Record", Time.FRAME: "Frame"}


class Answer(NamedTuple):
    text: str
    tone: Tone
    reason: str = ""  # why there is no verdict


def duration(microseconds: float) -> str:
    return f"{microseconds / 1000:,.2f} ms" if microseconds >= 1000 else f"{microseconds:.1f} µs"


def times_text(figure: Figure, with_doubt: bool = True) -> str:
    against = "" if figure.baseline is None else f" against {duration(figure.baseline)}"
    return ", ".join(filter(None, [duration(figure.own) + against, figure.doubt * with_doubt]))


def cautions(lab: Lab) -> list[str]:
    """Why the figures may not mean what they seem to."""
    results = lab.results
    report, cost, found = results.report.value, results.cost.value, list[str]()
    if results.invalid or results.live.problem:
        return found
    if results.machine and results.machine.device.software:
        found.append("Software device: says nothing about GPUs.")
    if cost:
        found += [*cost.stand_ins, *cost.notes]
    if report and report.faults:
        found.append("Do not use a path with a fault, however good its time.")
    elif report and results.baseline.faulty:
        found.append("The baseline has a fault, so it is not a fair comparison.")
    return found


def answer(lab: Lab) -> Answer:
    """The verdict on GPU time, or else why there is none."""
    results, controls = lab.results, lab.controls
    cost = results.cost.value
    if results.invalid:
        return Answer("Not timed", Tone.WARN, NOT_BARE)
    if problem := results.cost.problem or results.live.problem:
        return Answer("Not timed", Tone.WARN, problem)
    if cost and cost.figures:
        figure = cost.figures.get(Time.GPU)
        if figure is None:
            return Answer("No GPU time", Tone.WARN, "The frame submits nothing to a queue with timestamps.")
        if verdict := figure.verdict(results.baseline.name):
            return Answer(f"GPU {verdict}", Tone.WARN if cautions(lab) else Tone.TEXT)
        if cost.no_baseline:
            return Answer("Not compared", Tone.WARN, cost.no_baseline)
        if figure.ratio is None and cost.runs:
            return Answer("Not compared", Tone.WARN, "One of the two paths has no GPU time to measure.")
    if controls.held:
        return Answer("Held for a measurement", Tone.MUTED)
    if not controls.running:
        return Answer("Paused: F5 times this path", Tone.MUTED)
    return Answer(f"Timing… {cost.runs} of {FEWEST_SAMPLES} runs" if cost else "Timing…", Tone.MUTED)
