"""The lab against its own exported C program, side by side: recording, GPU time, and click to verdict.

python benchmarks/against_c.py [PATH...] [--runs 9] [--frames 600] [--clicks 9]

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
from collections import Counter
from collections.abc import Callable, Sequence

import click

from barrierlab.cli.common import device_option
from barrierlab.errors import BadInput, LabError, Unavailable
from barrierlab.exporters import render
from barrierlab.machine.environment import vulkan_environment
from barrierlab.measure.stats import typical
from barrierlab.path import edits
from barrierlab.path.model import Path
from barrierlab.path.presets import open_path
from barrierlab.path.steps import Barrier
from barrierlab.runtime.worker.client import Worker
from barrierlab.runtime.worker.messages import Validation
from barrierlab.spec.tables import Stage

_CLICKED = (Stage.BLIT, Stage.RESOLVE, Stage.COMPUTE_SHADER, Stage.DRAW_INDIRECT, Stage.ALL_TRANSFER)
_SWAPCHAIN_IMAGES = 3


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


def _clicked(path: Path, number: int) -> Path:
    """Other boxes of the first barrier's destination stages are ticked for each number."""
    barrier = next((s for s in path.steps if isinstance(s, Barrier) and s.barriers), None)
    if barrier is None:
        raise BadInput("The path has no barrier to click on.")
    ticked = Stage(sum(stage for bit, stage in enumerate(_CLICKED) if number >> bit & 1))
    return edits.set_value(
        path, barrier.id, ("barriers", 0, "dst_stage"), barrier.barriers[0].dst_stage | ticked
    )


def compare_clicks(path: Path, checker: Worker, exported: Exported, clicks: int) -> None:
    """Both run the window's first burst. C is compiled without optimization, and exporting is not timed."""
    frames = path.frames_in_flight + _SWAPCHAIN_IMAGES
    edited = [_clicked(path, number + 1) for number in range(clicks)]
    lab: list[float] = []
    c: list[float] = []
    answers: dict[int, set[object]] = {turn: set() for turn in range(clicks)}

    def click_lab(turn: int) -> None:
        start = time.perf_counter()
        verdict, hashes = checker.validate(edited[turn], frames), checker.hash(edited[turn], frames)
        lab.append((time.perf_counter() - start) * 1000)
        answers[turn].add(frozenset({m.id for m in verdict.messages} | set(hashes.hashes)))

    def click_c(turn: int) -> None:
        exported.write(edited[turn])
        start = time.perf_counter()
        exported.compile()
        output = exported.run("verdict,hash", frames)
        c.append((time.perf_counter() - start) * 1000)
        answers[turn].add(frozenset(re.findall(r"^(?:error|warning|hash): (\S+)", output, re.M)))

    checker.validate(path, frames)
    checker.hash(path, frames)
    _in_turns(clicks, click_lab, click_c)
    click.echo(_line(f"verdict and hash of {frames} frames, C / lab", c, lab, "ms", "at least 10"))
    agreed = Counter(len(found) for found in answers.values())[1]
    click.echo(f"  the same message ids and hashes after {agreed} of {clicks} clicks")


@click.command(help=__doc__)
@click.argument("names", metavar="[PATH...]", nargs=-1)
@click.option("--runs", type=click.IntRange(1), default=9, show_default=True)
@click.option("--frames", type=click.IntRange(1), default=600, show_default=True)
@click.option("--clicks", type=click.IntRange(0, 31), default=9, show_default=True)
@device_option
def main(names: tuple[str, ...], runs: int, frames: int, clicks: int, device: str | None) -> None:
    with (
        Worker(Validation.OFF, device) as runner,
        Worker(Validation.SYNC, device) as checker,
        tempfile.TemporaryDirectory() as folder,
    ):
        machine = runner.machine()
        click.echo(f"{machine.device.name}, {machine.device.driver}")
        click.echo(
            f"Medians of {runs} runs of {frames} frames and of {clicks} clicks; ratios with [min, max]"
        )
        if not machine.compiled_loop:
            click.echo("The lab's compiled loop is not built, so its record time includes Python.")
        exported = Exported(pathlib.Path(folder), machine.device.index)
        for name in names or ("ok",):
            click.echo(name)
            compare_times(open_path(name), runner, exported, runs, frames)
            if clicks:
                compare_clicks(open_path(name), checker, exported, clicks)


if __name__ == "__main__":
    try:
        main()
    except LabError as error:
        click.echo(error, err=True)
        sys.exit(error.status)
