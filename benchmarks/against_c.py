"""The lab against its own exported C program, side by side: recording, GPU time, and click to verdict.

xvfb-run -a python -m benchmarks.against_c [PATH...] [--runs 9] [--frames 600] [--clicks 9]

CC, CFLAGS and LDFLAGS are passed to the compiler.
"""

import os
import pathlib
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence

import click
from PySide6.QtCore import QEventLoop, QObject, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from barrierlab.cli.common import device_option
from barrierlab.errors import BadInput, LabError, Unavailable
from barrierlab.exporters import render
from barrierlab.gui.shell.app import dispose, prepare
from barrierlab.gui.shell.main_window import MainWindow
from barrierlab.machine.environment import vulkan_environment
from barrierlab.measure.stats import typical
from barrierlab.path.model import Path
from barrierlab.path.presets import open_path
from barrierlab.path.steps import Barrier
from barrierlab.runtime.worker.client import Worker
from barrierlab.runtime.worker.messages import Validation
from barrierlab.spec.tables import Stage
from benchmarks.window import run_for, run_until

_CLICKED = Stage.BLIT, Stage.RESOLVE, Stage.DRAW_INDIRECT, Stage.VERTEX_SHADER, Stage.ALL_TRANSFER
_SECONDS_BETWEEN_CLICKS = 0.5


class Exported:
    """Compiles and runs programs, on the device and with the layer that the lab's workers have."""

    def __init__(self, folder: pathlib.Path, device: int) -> None:
        self._folder, self._device = folder, device
        self._environment = vulkan_environment("off", folder)

    def write(self, path: Path) -> None:
        (self._folder / "path.c").write_text(render(path, "program").text, "utf-8")

    def compile(self, *options: str) -> None:
        compiler, flags, link = (
            shlex.split(os.environ.get(name, "")) for name in ("CC", "CFLAGS", "LDFLAGS")
        )
        files = [str(self._folder / "path.c"), "-o", str(self._folder / "path")]
        if subprocess.run([*(compiler or ["cc"]), *options, *flags, *files, *link, "-lvulkan"]).returncode:
            raise Unavailable("The exported program did not compile.")

    def run(self, only: str, frames: int) -> str:
        command = [self._folder / "path", f"--only={only}", f"--frames={frames}", f"--device={self._device}"]
        ran = subprocess.run(command, cwd=self._folder, env=self._environment, capture_output=True, text=True)
        if ran.returncode not in (0, 1):
            raise Unavailable(f"The exported program ended with {ran.returncode}: {ran.stdout}{ran.stderr}")
        return ran.stdout


def _line(title: str, top: Sequence[float], bottom: Sequence[float], unit: str, aim: str) -> str:
    ratios = [a / b for a, b in zip(top, bottom, strict=True)]
    return (
        f"  {title}: {statistics.median(top):.2f} / {statistics.median(bottom):.2f} {unit}, ratio "
        f"{statistics.median(ratios):.3f} [{min(ratios):.3f}, {max(ratios):.3f}]{aim and f' (aim: {aim})'}"
    )


def _in_turns(count: int, *sides: Callable[[int], None]) -> None:
    """Each side goes first as often as the other."""
    for turn in range(count):
        for side in sides[:: -1 if turn % 2 else 1]:
            side(turn)


def compare_times(path: Path, runner: Worker, exported: Exported, runs: int, frames: int) -> None:
    aims = {"record": "at most 1.25", "gpu": "0.97 to 1.03", "frame": ""}
    lab: dict[str, list[float]] = {name: [] for name in aims}
    c: dict[str, list[float]] = {name: [] for name in aims}

    def time_lab(_: int) -> None:
        timings = runner.time(path, frames)
        for name, found in lab.items():
            found += [typical(values)] if (values := getattr(timings, f"{name}_us")) else []

    def time_c(_: int) -> None:
        for name, value in re.findall(
            r"^(\w+)_us: trimmed mean ([\d.]+)", exported.run("time", frames), re.M
        ):
            c[name].append(float(value))

    exported.write(path)
    exported.compile("-O2")
    _in_turns(runs, time_lab, time_c)
    for name, aim in aims.items():
        if c[name] and all(c[name]):
            click.echo(_line(f"{name} time, lab / C", lab[name], c[name], "us", aim))


def _click(window: MainWindow, stage: Stage) -> tuple[float, float]:
    """Toggles a destination stage. Returns the ms until the window has verdict and hash, and has painted."""
    results, grid, loop = window.lab.results, window.panel("step").grids.stages, QEventLoop()
    answered: list[float] = []

    def note() -> None:
        if not (results.verdict.pending or results.hashes.pending):
            answered.append(time.perf_counter())
            loop.quit()

    connection, place = results.hashes.changed.connect(note), grid.box_center(1, stage)  # after the panels
    began = time.perf_counter()
    QTest.mouseClick(grid, Qt.MouseButton.LeftButton, pos=place)
    loop.exec()
    QObject.disconnect(connection)
    for _ in range(2):  # the panels refresh, and then paint
        QApplication.processEvents()
    return 1000 * (answered[0] - began), 1000 * (time.perf_counter() - began)


def compare_clicks(name: str, window: MainWindow, exported: Exported, clicks: int) -> None:
    """Real clicks in the first barrier, while the live view and live timing run.

    C runs as many frames, while the window stands still. It is compiled without optimization, and exporting
    it is not timed.
    """
    lab, results = window.lab, window.lab.results
    lab.document.replace(open_path(name))
    barrier = next((s for s in lab.path.steps if isinstance(s, Barrier) and s.barriers), None)
    if barrier is None:
        raise BadInput("The path has no barrier to click on.")
    lab.selection.select_steps([barrier.id])
    run_until(lambda: (results.hashes.value and results.live.value) or results.hashes.problem)
    run_for(_SECONDS_BETWEEN_CLICKS)
    in_lab, in_c, agreed, grid = [], [], 0, window.panel("step").grids.stages
    grid.set_unfolded(True)
    for number in range(clicks):
        run_for(_SECONDS_BETWEEN_CLICKS)
        in_lab.append(_click(window, _CLICKED[number % len(_CLICKED)]))
        if not (results.verdict.value and results.hashes.value):
            raise Unavailable(results.hashes.problem)
        frames = results.verdict.value.frames
        answer = {message.id for message in results.verdict.value.messages} | {*results.hashes.value.hashes}
        run_until(lambda: not window.presenter.lane.working)
        exported.write(lab.path)
        began = time.perf_counter()
        exported.compile()
        output = exported.run("verdict,hash", frames)
        in_c.append(1000 * (time.perf_counter() - began))
        agreed += answer == set(re.findall(r"^(?:error|warning|hash): (\S+)", output, re.M))
    answered, painted = zip(*in_lab, strict=True)
    click.echo(_line(f"verdict and hash of {frames} frames, C / lab", in_c, answered, "ms", "at least 50"))
    click.echo(_line("the same with the window's repaint", in_c, painted, "ms", ""))
    click.echo(f"  the same message ids and hashes after {agreed} of {clicks} clicks")


@click.command(help=__doc__)
@click.argument("names", metavar="[PATH...]", nargs=-1)
@click.option("--runs", type=click.IntRange(0), default=9, show_default=True)
@click.option("--frames", type=click.IntRange(1), default=600, show_default=True)
@click.option("--clicks", type=click.IntRange(0), default=9, show_default=True)
@device_option
def main(names: tuple[str, ...], runs: int, frames: int, clicks: int, device: str | None) -> None:
    with Worker(Validation.OFF, device) as runner, tempfile.TemporaryDirectory() as folder:
        machine = runner.machine()
        click.echo(f"{machine.device.name}, {machine.device.driver}")
        click.echo(
            f"Medians of {runs} runs of {frames} frames and of {clicks} clicks; ratios with [min, max]"
        )
        if not machine.compiled_loop:
            click.echo("The lab's compiled loop is not built, so its record time includes Python.")
        exported = Exported(pathlib.Path(folder), machine.device.index)
        for name in (names or ("ok",)) * bool(runs):
            click.echo(name)
            compare_times(open_path(name), runner, exported, runs, frames)
        if clicks:
            runner.close()
            prepare(QApplication([]))
            window = MainWindow(pathlib.Path(folder))
            try:
                window.lab.controls.set_device(str(machine.device.index))
                window.show()
                for name in names or ("ok",):
                    click.echo(name)
                    compare_clicks(name, window, exported, clicks)
            finally:
                dispose(window)


if __name__ == "__main__":
    try:
        main()
    except LabError as error:
        click.echo(error, err=True)
        sys.exit(error.status)
