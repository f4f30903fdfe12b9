"""Runs a program plainly, under syncval and under the capture layer, and compares costs and verdicts.

python -m benchmarks.capture_overhead [--runs N] [--frames A-B] -- COMMAND...

The program must end by itself. It keeps the caller's driver, and gets the lab's layer and syncval settings.
"""

import argparse
import os
import pathlib
import re
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections import Counter
from typing import NamedTuple

import barrierlab
from barrierlab.capture.library import library
from barrierlab.capture.program import Program
from barrierlab.machine.environment import vulkan_environment

LAB = sys.executable, "-m", "barrierlab"
MESSAGE = re.compile(r"Validation (?:Error|Warning): \[ (\S+) \]")


class Run(NamedTuple):
    wall: float
    cpu: float  # with that of its children
    megabytes: float
    output: str = ""


def finished(process: subprocess.Popen[bytes], start: float) -> Run:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return Run(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def run(command: list[str], environment: dict[str, str] | None = None) -> Run:
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        start = time.perf_counter()
        ran = finished(subprocess.Popen(command, env=environment, stdout=output), start)
        output.seek(0)
        return ran._replace(output=output.read())


def under_layer(command: list[str]) -> Run:
    """The program alone, with every frame recorded and none read."""
    start = time.perf_counter()
    with Program(command, stdout=subprocess.DEVNULL) as program:
        return finished(program.process, start)


def import_memory(command: list[str], frames: str | None) -> str:
    ends = [int(end) for end in frames.split("-")] if frames else None
    with Program(command, ends and (ends[0], ends[-1]), stdout=subprocess.DEVNULL) as program:
        while not program.poll():
            time.sleep(0.05)
        tracemalloc.start()
        program.path()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        program.process.wait()
        return f"{peak / 1e6:.1f} MB at most, from a log of {program.log.size / 1e6:.1f} MB"  # type: ignore[union-attr]


def with_syncval(folder: pathlib.Path) -> dict[str, str]:
    own = {k: v for k, v in vulkan_environment("syncval", folder).items() if "_VALIDATION_" in k}
    own["VK_KHRONOS_VALIDATION_LOG_FILENAME"] = str(folder / "syncval.txt")
    own["VK_KHRONOS_VALIDATION_DEBUG_ACTION"] = "VK_DBG_LAYER_ACTION_LOG_MSG"
    layer = {"VK_LAYER_PATH": str(folder / "layers"), "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation"}
    return {**os.environ, **own, **layer}


def verdicts(folder: pathlib.Path, file: pathlib.Path) -> None:
    log = folder / "syncval.txt"
    if log.exists():
        print("syncval:", dict(Counter(MESSAGE.findall(log.read_text(errors="replace")))) or "silent")
    else:
        print("syncval: it did not run, so its figures mean nothing")
    result = barrierlab.check(file)
    print(f"the lab: {len(result.path.steps):,} steps, {len(result.groups)} groups, {result.summary}")
    for group in result.groups:
        print(f"  {'possible ' * (not group.certain)}{group.kind} ({group.rule}): {group.count:,}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--frames", help="as for capture")
    parser.add_argument("--keep", type=pathlib.Path, help="a folder for the capture and syncval's messages")
    parser.add_argument("command", nargs="+")
    options = parser.parse_args()
    library()
    with tempfile.TemporaryDirectory() as scratch:
        folder, command = (options.keep or pathlib.Path(scratch)).absolute(), options.command
        folder.mkdir(exist_ok=True)
        file, frames = folder / "capture.toml", ["--frames", options.frames] * bool(options.frames)
        ways = {
            "plain": lambda: run(command),
            "syncval": lambda: run(command, with_syncval(folder)),
            "layer": lambda: under_layer(command),
            "capture": lambda: run([*LAB, "capture", "-o", str(file), *frames, "--", *command]),
            "check": lambda: run([*LAB, "check", str(file)]),
        }
        ways["plain"]()  # fills the shader caches
        rounds = []
        for _ in range(options.runs):
            rounds.append({name: way() for name, way in ways.items()})
            print("CPU:", ", ".join(f"{n} {ran.cpu:.2f} s" for n, ran in rounds[-1].items()), flush=True)
        if not file.exists():
            sys.exit("Nothing was captured.")
        wall, cpu, peak = ({n: statistics.median(r[n][k] for r in rounds) for n in ways} for k in range(3))
        for name in ways:
            print(f"{name:8} {wall[name]:6.2f} s, CPU {cpu[name]:6.2f} s, {peak[name]:5.0f} MB")
        added = {name: cpu[name] - cpu["plain"] for name in ways}
        for name, what in (("layer", "in the program"), ("capture", "with import, symbols and saving")):
            print(f"CPU that capturing adds {what}, over syncval's: {added[name] / added['syncval']:.2f}")
        plain = [each["plain"].cpu for each in rounds]
        spread = max(plain) - min(plain)
        if len(plain) < 3 or added["syncval"] < 2 * spread:
            print(
                f"Those two are not resolved: syncval adds {added['syncval']:.2f} s. Take more, quieter runs."
            )
        ratios = (f"{each['check'] / each['syncval']:.2f}" for each in (wall, cpu))
        print("check, start to end, over the run under syncval: {} in time, {} in CPU".format(*ratios))
        print(
            "output:", "unchanged" if rounds[0]["plain"].output == rounds[0]["capture"].output else "differs"
        )
        verdicts(folder, file)
        print("memory of the import:", import_memory(command, options.frames))


if __name__ == "__main__":
    main()
