"""Does the window's Cost answer agree with a campaign, and does it leave equal paths alone?

xvfb-run -a python -m benchmarks.live_timing [PRESET...] [--seconds 60] [--shots FOLDER]

Each preset is opened in the real window and read two seconds later, and then a campaign times them all.
Their baseline is also watched against itself. The status is 1 if a bound is missed. Use a GPU.
"""

import gc
import pathlib
import sys
import tempfile
import time
from collections import Counter

import click
from PySide6.QtWidgets import QApplication

from barrierlab.gui.shell.app import dispose, prepare
from barrierlab.gui.shell.main_window import MainWindow
from barrierlab.measure.campaign import Campaign
from barrierlab.measure.cost import Figure
from barrierlab.measure.plan import Plan
from barrierlab.measure.report import Report
from barrierlab.measure.results import Time
from barrierlab.path.presets import by_name
from benchmarks.window import run_for, run_until

SECONDS_TO_ANSWER = 2.0
RATIO_POINTS, TIME_SHARE, FALSE_SHARE = 3.0, 0.2, 0.05


def figures(window: MainWindow) -> dict[Time, Figure]:
    cost = window.lab.results.cost.value
    return cost.figures if cost else {}


def shoot(window: MainWindow, folder: pathlib.Path | None, name: str) -> None:
    if folder:
        window.screen().grabWindow(0, *window.geometry().getRect()).save(str(folder / f"{name}.png"))


def opened(window: MainWindow, name: str) -> Figure | None:
    """The GPU figure two seconds after opening, if the side panel gives its verdict by then."""
    state, began = window.panel("answers").cost.heading.state, time.perf_counter()
    window.lab.document.replace(by_name()[name].path, preset=name)
    run_for(0.01)
    run_until(lambda: state.text().startswith("GPU") or time.perf_counter() - began > SECONDS_TO_ANSWER)
    first = time.perf_counter() - began
    run_for(SECONDS_TO_ANSWER - first)
    click.echo(f"{name}: {state.text()} (first verdict after {first:.2f} s)")
    return figures(window).get(Time.GPU) if state.text().startswith("GPU") else None


def against_itself(window: MainWindow, name: str, seconds: float) -> tuple[float, list[float]]:
    """The share of the time in which any of the three times is called different, and the GPU times shown."""
    opened(window, name)
    run_until(lambda: Time.GPU in figures(window) and figures(window)[Time.GPU].verdict())
    called, gpu_us, frames = Counter[Time | None](), [], window.presenter.frames
    detectable: dict[Time, list[float]] = {}
    for _ in range(looks := round(10 * seconds)):
        run_for(0.1)
        ratios = {each: figure.ratio for each, figure in figures(window).items() if figure.ratio}
        different = [each for each, ratio in ratios.items() if ratio.separated]
        called.update([*different, *[None] * bool(different)])
        gpu_us.append(figures(window)[Time.GPU].own)
        for each, ratio in ratios.items():
            detectable.setdefault(each, []).append(ratio.detectable or 0.0)
    for each, shares in detectable.items():
        usual = sorted(shares)[len(shares) // 2]
        click.echo(
            f"  {each.heading}: different {called[each] / looks:.1%} of the time; could detect {usual:.2%}"
        )
    click.echo(f"  {(window.presenter.frames - frames) / seconds:.0f} frames shown a second")
    return called[None] / looks, gpu_us


def held(text: str, holds: bool) -> bool:
    click.echo(f"{text}{'' if holds else '   MISSED'}")
    return holds


@click.command(help=__doc__)
@click.argument("names", metavar="[PRESET...]", nargs=-1, type=click.Choice(sorted(by_name())))
@click.option("--seconds", type=click.FloatRange(1), default=60.0, show_default=True)
@click.option("--shots", type=click.Path(exists=True, file_okay=False, path_type=pathlib.Path))
def main(names: tuple[str, ...], seconds: float, shots: pathlib.Path | None) -> None:
    names = names or ("conservative", "batched")
    baseline, *others = {by_name()[name].lesson.baseline for name in names}
    if others or baseline is None:
        raise click.UsageError("Name presets that have the same baseline.")
    prepare(QApplication([]))
    with tempfile.TemporaryDirectory() as home:
        began, window = time.perf_counter(), MainWindow(pathlib.Path(home))
        results, state = window.lab.results, window.panel("answers").cost.heading.state
        try:
            window.lab.open_preset(names[0])
            window.show()
            gc.freeze()  # as the application does once it is up
            run_until(lambda: state.text().startswith("GPU") or results.live.problem or results.cost.problem)
            if problem := results.live.problem or results.cost.problem:
                raise click.ClickException(problem)
            click.echo(window.status.machine.text())
            click.echo(
                f"With both workers to start: {state.text()} after {time.perf_counter() - began:.2f} s"
            )
            live = {}
            for name in names:
                live[name] = opened(window, name)
                shoot(window, shots, name)
            false_share, gpu_us = against_itself(window, baseline, seconds)
            shoot(window, shots, baseline)
        finally:
            dispose(window)

    measured = Campaign(Plan(tuple((name, by_name()[name].path) for name in (baseline, *names)))).run()
    assert measured
    cells = {row.label: row.cells[Time.GPU] for row in Report([measured]).rows}
    bounds = []
    for name, figure in live.items():
        cell = cells[name]
        if not (figure and figure.ratio and cell.ratio):
            bounds.append(held(f"{name}: no verdict within {SECONDS_TO_ANSWER:g} s", False))
            continue
        points, share = 100 * (figure.ratio.value - cell.ratio.value), figure.own / cell.spread.mean - 1
        ratios = f"ratio {figure.ratio.value:.4f} live, {cell.ratio.value:.4f} in the campaign"
        times = f"{figure.own:.1f} µs live, {cell.spread.mean:.1f} in the campaign"
        bounds.append(held(f"{name}: {ratios} ({points:+.2f} points)", abs(points) <= RATIO_POINTS))
        bounds.append(held(f"{name}: {times} ({share:+.1%})", abs(share) <= TIME_SHARE))
    mean = cells[baseline].spread.mean
    times = f"{min(gpu_us):.1f} to {max(gpu_us):.1f} µs live, {mean:.1f} in the campaign"
    bounds.append(held(f"{baseline}: {times}", all(abs(each / mean - 1) <= TIME_SHARE for each in gpu_us)))
    calls = f"called different from itself {false_share:.1%} of {seconds:g} s"
    bounds.append(held(f"{baseline}: {calls}", false_share <= FALSE_SHARE))
    sys.exit(not all(bounds))


if __name__ == "__main__":
    main()
