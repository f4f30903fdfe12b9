"""How quickly the window answers a click, and how long its event loop ever stands still.

xvfb-run -a python -m benchmarks.window [--clicks 40] [--seconds 10] [--shape renderer] [--steps 10000]
"""

import gc
import pathlib
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import click
from PySide6.QtCore import QEventLoop, QPoint, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QWidget

from barrierlab.gui.shell.app import dispose, prepare
from barrierlab.gui.shell.main_window import MainWindow
from barrierlab.path import edits
from barrierlab.path.model import Path
from barrierlab.path.steps import Barrier
from barrierlab.spec.names import bits
from barrierlab.spec.tables import Stage
from benchmarks import frames

SHAPES = {"renderer": frames.renderer, "network": frames.network, "cache": frames.cache}
clock = time.process_time if "--cpu-time" in sys.argv else time.perf_counter


def run_until(done: Callable[[], object], each_turn: Callable[[], object] = lambda: None) -> list[float]:
    """The gaps, in milliseconds, between the ticks of a 1 ms timer."""
    loop, timer, ticks = (
        QEventLoop(),
        QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer),
        [clock()],
    )

    def tick() -> None:
        ticks.append(clock())
        if done():
            loop.quit()
        else:
            each_turn()

    timer.timeout.connect(tick)
    timer.start()
    loop.exec()
    return [1000 * (b - a) for a, b in pairwise(ticks)]


def run_for(seconds: float, each_turn: Callable[[], object] = lambda: None) -> list[float]:
    end = time.monotonic() + seconds
    return run_until(lambda: time.monotonic() > end, each_turn)


def stall_of(action: Callable[[], object]) -> float:
    began = clock()
    action()
    return 1000 * (clock() - began)


def tell(what: str, times: list[float]) -> None:
    click.echo(f"{what:<46} median {statistics.median(times):7.1f} ms   longest {max(times):7.1f} ms")


def press(grid: QWidget, box: QPoint) -> None:
    QTest.mouseClick(grid, Qt.MouseButton.LeftButton, pos=box)


def clicks(window: MainWindow, count: int) -> None:
    """Ticks and unticks CLEAR in `stage_miss`, while frames run."""
    results, grid = window.lab.results, window.panel("step").grids.stages
    answers = {"analysis": results.report, "syncval verdict": results.verdict, "hash": results.hashes}
    times: dict[str, list[float]] = {name: [] for name in answers}
    stalls: list[float] = []
    for _ in range(count):
        began = clock()
        stalls.append(stall_of(partial(press, grid, grid.box_center(0, Stage.CLEAR))))
        for name, result in answers.items():
            if not result.value:
                stalls += run_until(lambda result=result: result.value)
            times[name].append(1000 * (clock() - began))
        stalls += run_for(0.2)
    for name, taken in times.items():
        tell(f"Click to {name}", taken)
    tell("Event loop gap while clicking", stalls)


def lesson(window: MainWindow, count: int, seconds: float) -> None:
    results = window.lab.results
    run_until(lambda: (results.hashes.value and results.live.value) or results.verdict.problem)
    if results.verdict.problem:
        raise click.ClickException(results.verdict.problem)
    click.echo(window.status.machine.text())
    before = window.presenter.frames
    tell("Event loop gap while frames run", run_for(seconds))
    click.echo(f"{(window.presenter.frames - before) / seconds:.0f} frames a second")
    clicks(window, count)


def whole(window: MainWindow) -> bool:
    """Whether waste and arcs have followed the verdict."""
    notes = window.lab.results.annotations.value
    return bool(notes and notes.has_safe_arcs)


def timed(what: str, start: Callable[[], object], done: Callable[[], object] = lambda: True) -> None:
    began = clock()
    over: list[object] = []
    QTimer.singleShot(0, lambda: over.append(start()))
    gaps = run_until(lambda: over and done())
    click.echo(f"{what:<46} takes  {clock() - began:7.2f} s    longest {max(gaps):7.1f} ms")


def large_clicks(window: MainWindow, what: str, pause: Callable[[], list[float]]) -> None:
    """Breaks and mends a barrier in the middle, by its first source access."""
    lab, grid = window.lab, window.panel("step").grids.accesses
    barriers = [step for step in lab.path.steps if isinstance(step, Barrier) and step.barriers[0].src_access]
    barrier = barriers[len(barriers) // 2]
    gaps = [stall_of(partial(lab.selection.select_steps, [barrier.id]))]
    shown, heading = [], window.panel("answers").analysis.heading.state
    for _ in range(10):
        gaps += pause()
        box = grid.box_center(0, bits(barrier.barriers[0].src_access)[0])
        began, revision = clock(), lab.document.revision
        gaps += stall_of(partial(press, grid, box)), stall_of(QApplication.processEvents)
        assert lab.document.revision > revision
        if not lab.results.report.value or heading.text() == "Analyzing…":
            gaps += run_until(lambda: lab.results.report.value and heading.text() != "Analyzing…")
        shown.append(1000 * (clock() - began))
    tell(f"Click to findings, {what}", shown)
    tell("  event loop gap, in and between the clicks", gaps)


def large(window: MainWindow, file: pathlib.Path) -> None:
    lab, bar = window.lab, window.panel("stream").view.verticalScrollBar()

    def scroll() -> None:
        bar.setValue((bar.value() + 7) % bar.maximum())

    lab.document.replace(Path())
    timed("Opening", partial(lab.open_file, file), lambda: lab.document.file)
    timed("  then the verdict", lambda: None, lambda: lab.results.report.value)
    timed("  then waste and arcs", lambda: None, partial(whole, window))
    tell("Event loop gap while scrolling", run_for(3, scroll))
    large_clicks(window, "at rest", lambda: run_until(partial(whole, window)) + run_for(1))
    large_clicks(window, "twice a second", partial(run_for, 0.5))
    timed("Undo, to the verdict", lab.document.undo, lambda: lab.results.report.value)
    timed("Redo, to the verdict", lab.document.redo, lambda: lab.results.report.value)
    delete = partial(lab.edit, "Delete", lambda path: edits.delete(path, {path.steps[-3].id}))
    timed("Deleting a step, to the verdict", delete, lambda: lab.results.report.value)
    tell("Event loop gap, scrolling during the rest", run_until(partial(whole, window), scroll))
    timed("Saving", lab.actions["save"].trigger, lambda: not lab.document.dirty)


@click.command(help=__doc__)
@click.option("--clicks", "count", default=40, show_default=True)
@click.option("--seconds", default=10.0, show_default=True)
@click.option("--steps", default=10_000, show_default=True)
@click.option("--shape", type=click.Choice(list(SHAPES)), default="renderer", show_default=True)
@click.option("--no-device", is_flag=True, help="Time only the large frame, with no worker.")
@click.option("--cpu-time", is_flag=True, expose_value=False, help="Count CPU time, for a busy machine.")
def main(count: int, seconds: float, steps: int, shape: str, no_device: bool) -> None:
    prepare(QApplication([]))
    with tempfile.TemporaryDirectory() as home:
        window = MainWindow(pathlib.Path(home), device=not no_device)
        try:
            window.lab.open_preset("stage_miss")
            window.show()
            gc.freeze()  # as the application does once it is up
            run_for(1)  # the window's first paint is no part of what follows
            if not no_device:
                lesson(window, count, seconds)
            file = pathlib.Path(home, "frame.toml")
            file.write_text(SHAPES[shape](steps))
            click.echo(f"A {shape} of {steps:,} steps")
            large(window, file)
        finally:
            dispose(window)


if __name__ == "__main__":
    main()
