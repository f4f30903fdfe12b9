"""How quickly the window answers a click, and how long its event loop ever stands still.

xvfb-run -a python benchmarks/window.py [--clicks 40] [--seconds 10] [--steps 10000]
"""

import gc
import pathlib
import statistics
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import click
from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from barrierlab.gui.shell.app import dispose, prepare
from barrierlab.gui.shell.main_window import MainWindow
from barrierlab.path import edits
from barrierlab.path.model import Buffer, Path
from barrierlab.path.parts import Entry, Ref
from barrierlab.path.steps import Barrier, Copy, FillBuffer
from barrierlab.spec.tables import Access, Stage


def run_until(done: Callable[[], object], each_turn: Callable[[], object] = lambda: None) -> list[float]:
    """The gaps, in milliseconds, between the ticks of a 1 ms timer."""
    loop, timer, ticks = (
        QEventLoop(),
        QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer),
        [time.perf_counter()],
    )

    def tick() -> None:
        ticks.append(time.perf_counter())
        if done():
            loop.quit()
        else:
            each_turn()

    timer.timeout.connect(tick)
    timer.start()
    loop.exec()
    return [1000 * (b - a) for a, b in pairwise(ticks)]


def run_for(seconds: float, each_turn: Callable[[], object] = lambda: None) -> list[float]:
    end = time.perf_counter() + seconds
    return run_until(lambda: time.perf_counter() > end, each_turn)


def tell(what: str, times: list[float]) -> None:
    click.echo(f"{what:<46} median {statistics.median(times):7.1f} ms   longest {max(times):7.1f} ms")


def clicks(window: MainWindow, count: int) -> None:
    """Ticks and unticks CLEAR in `stage_miss`, while frames run."""
    results, grid = window.lab.results, window.panel("step").grids.stages
    answers = {"analysis": results.report, "syncval verdict": results.verdict, "hash": results.hashes}
    times: dict[str, list[float]] = {name: [] for name in answers}
    stalls: list[float] = []
    for _ in range(count):
        began = time.perf_counter()
        QTest.mouseClick(grid, Qt.MouseButton.LeftButton, pos=grid.box_center(0, Stage.CLEAR))
        stalls.append(1000 * (time.perf_counter() - began))
        for name, result in answers.items():
            if not result.value:
                stalls += run_until(lambda result=result: result.value)
            times[name].append(1000 * (time.perf_counter() - began))
        stalls += run_for(0.2)
    for name, taken in times.items():
        tell(f"Click to {name}", taken)
    tell("Event loop gap while clicking", stalls)


def long_path(steps: int) -> Path:
    entry = Entry(
        src_stage=Stage.CLEAR,
        src_access=Access.TRANSFER_WRITE,
        dst_stage=Stage.COPY,
        dst_access=Access.TRANSFER_READ,
    )
    stream, buffers = [], {}
    for n in range(steps // 3):
        a, b, label = (
            Ref(name=f"a{n // 8}", offset=n % 8 * 64, size=64),
            f"b{n // 8}",
            f"Group {n // 100}/Part {n // 10}",
        )
        buffers |= dict.fromkeys((a.name, b), Buffer(size=512))
        stream += [
            FillBuffer(dst=a, label=label),
            Barrier(barriers=(entry,), label=label),
            Copy(src=a, dst=a.but(name=b), label=label),
        ]
    return Path(steps=tuple(stream), buffers=buffers)


def opening(window: MainWindow, key: str, shown: Callable[[Any], object], what: str) -> None:
    """Goes to a panel, and waits until it shows the whole path."""
    began = time.perf_counter()
    panel = window.panel(key)
    QApplication.processEvents()
    first = 1000 * (time.perf_counter() - began)
    tell(what, [first, *run_until(lambda: shown(panel)), *run_for(0.5)])


def large(window: MainWindow, steps: int) -> None:
    lab, bar = window.lab, window.panel("stream").view.verticalScrollBar()

    def scroll() -> None:
        bar.setValue((bar.value() + 7) % bar.maximum())

    path, began = long_path(steps), time.perf_counter()
    lab.document.replace(path)
    tell(
        f"{steps:,} steps: gap, scrolling during analysis",
        run_until(lambda: lab.results.report.value, scroll),
    )
    click.echo(f"{steps:,} steps: analyzed {time.perf_counter() - began:.1f} s after opening")
    tell(f"{steps:,} steps: gap, scrolling afterwards", run_for(3, scroll))

    for key, shown in (("text", lambda p: not p.editor.isReadOnly()), ("code", lambda p: p.code)):
        opening(window, key, shown, f"{steps:,} steps: gap, opening {key.capitalize()}")
    for key in ("step", "timing"):
        window.panel(key)

    def edit(id: int, pause: float) -> float:
        run_for(pause)
        began = time.perf_counter()
        lab.edit("Disable", lambda path: edits.set_disabled(path, {id}, True))
        QApplication.processEvents()
        return 1000 * (time.perf_counter() - began)

    tell(f"{steps:,} steps: edit to paint", [edit(step.id, 0.05) for step in path.steps[1:30:3]])
    tell(f"{steps:,} steps: the same during analysis", [edit(step.id, 0.5) for step in path.steps[31:60:3]])


@click.command(help=__doc__)
@click.option("--clicks", "count", default=40, show_default=True)
@click.option("--seconds", default=10.0, show_default=True)
@click.option("--steps", default=10_000, show_default=True)
def main(count: int, seconds: float, steps: int) -> None:
    prepare(QApplication([]))
    with tempfile.TemporaryDirectory() as home:
        window = MainWindow(pathlib.Path(home))
        results = window.lab.results
        try:
            window.lab.open_preset("stage_miss")
            window.show()
            run_until(lambda: (results.hashes.value and results.live.value) or results.verdict.problem)
            if results.verdict.problem:
                raise click.ClickException(results.verdict.problem)
            gc.freeze()  # as the application does once it is up
            click.echo(window.status.machine.text())
            frames = window.presenter.frames
            tell("Event loop gap while frames run", run_for(seconds))
            click.echo(f"{(window.presenter.frames - frames) / seconds:.0f} frames a second")
            clicks(window, count)
            large(window, steps)
        finally:
            dispose(window)


if __name__ == "__main__":
    main()
