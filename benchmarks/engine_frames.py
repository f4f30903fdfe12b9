"""The speed of analysis and of whole commands on engine-shaped frames, as ratios from one run.

python -m benchmarks.engine_frames [--against FOLDER] [--only layer|commands|growth] [SHAPE...]

FOLDER is a checkout of another version, whose commands are timed on the same files. Times are CPU seconds,
and the least of a few tries. The status is 1 if a bound is missed.
"""

import os
import pathlib
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import product
from random import Random

import click

import barrierlab
from barrierlab.path.model import Path
from barrierlab.spec.names import bits, mask_text
from benchmarks.frames import SHAPES, with_mistakes
from benchmarks.layer_time import layer_seconds

ROOT = pathlib.Path(__file__).parent.parent
STEPS = 10_000
COMMANDS = ("check", "fix", "tighten", "export")
FIELDS = ("src_stage", "src_access", "dst_stage", "dst_access")
LEAST_SPEEDUP = {"renderer": 8, "network": 4}
MOST_GROWTH = 12
PATIENCE = 60  # CPU seconds for a command of the other version


def timed(action: Callable[[], object]) -> float:
    start = time.process_time()
    action()
    return time.process_time() - start


def edit_seconds(path: Path, count: int = 40) -> list[float]:
    """From the path to the findings of the edited path, for one bit after another that is unticked."""
    random, found = Random(1), []
    barriers = [(number, step) for number, step in enumerate(path.steps, 1) if step.op == "barrier"]
    result = barrierlab.check(path, waste=False)
    for number, step in random.sample(barriers, count):
        index = random.randrange(len(step.barriers))
        field = random.choice([field for field in FIELDS if getattr(step.barriers[index], field)])
        mask = getattr(step.barriers[index], field)
        masks = {field: mask_text(mask & ~random.choice(list(bits(mask))))}
        start = time.process_time()
        edited = barrierlab.with_masks(path, number, index=index, **masks)
        result = barrierlab.check(edited, waste=False, earlier=result)
        list(result.findings)
        found.append(time.process_time() - start)
        result = barrierlab.check(path, waste=False, earlier=result)
    return found


def against_layer(shape: str, file: pathlib.Path) -> Iterator[bool]:
    layer = statistics.median(layer_seconds(barrierlab.load(file)))
    paths = [barrierlab.load(file) for _ in range(3)]
    verdict = min(timed(lambda path=path: barrierlab.check(path, waste=False)) for path in paths)
    edits = edit_seconds(paths[0])
    edit = statistics.median(edits)
    print(
        f"{shape:9} layer {layer * 1e3:.0f} ms a frame, verdict {verdict * 1e3:.0f} ms "
        f"({verdict / layer:.2f} times), edit {edit * 1e3:.1f} ms ({layer / edit:.0f} times faster; "
        f"longest {max(edits) * 1e3:.0f} ms)"
    )
    yield shape != "renderer" or (verdict <= 2 * layer and 10 * edit <= layer)


def run(
    tree: pathlib.Path, command: str, file: pathlib.Path, limit: int | None = None
) -> tuple[float, float]:
    """CPU seconds and peak megabytes of a whole command. It is stopped after `limit` seconds."""
    arguments = [
        sys.executable,
        "-m",
        "barrierlab",
        command,
        str(file),
        *["--to", "c"] * (command == "export"),
    ]
    child = subprocess.Popen(arguments, cwd=tree, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    if limit:
        resource.prlimit(child.pid, resource.RLIMIT_CPU, (limit, limit))
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != 0 and not (limit and child.returncode < 0):
        raise click.ClickException(f"`{command} {file.name}` in {tree} ended with status {child.returncode}.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def written(folder: pathlib.Path, shape: str, size: int, command: str = "check") -> pathlib.Path:
    text, file = SHAPES[shape](size), folder / f"{shape}{size}{command}.toml"
    file.write_text(with_mistakes(text) if command == "fix" else text, encoding="utf-8")
    return file


def against_version(shape: str, folder: pathlib.Path, other: pathlib.Path) -> Iterator[bool]:
    for command in COMMANDS:
        file = written(folder, shape, STEPS, command)
        tries = [(run(ROOT, command, file)[0], run(other, command, file, PATIENCE)[0])]
        while len(tries) < 5 and sum(old for _, old in tries) < PATIENCE / 3:
            tries.append((run(ROOT, command, file)[0], run(other, command, file)[0]))
        new, old = map(min, zip(*tries, strict=True))
        over = "over " * (old >= PATIENCE - 1)
        print(f"{shape:9} {command:8} {new:5.2f} s against {over}{old:.1f} s: {over}{old / new:.1f} times")
        yield old / new >= LEAST_SPEEDUP.get(shape, 1)


def growth(shape: str, folder: pathlib.Path) -> Iterator[bool]:
    for command in COMMANDS:
        small, large = (run(ROOT, command, written(folder, shape, n, command)) for n in (STEPS, 10 * STEPS))
        ratios = large[0] / small[0], large[1] / small[1]
        print(
            f"{shape:9} {command:8} {small[0]:5.2f} to {large[0]:5.1f} s ({ratios[0]:.1f} times), "
            f"{small[1]:.0f} to {large[1]:.0f} MB ({ratios[1]:.1f} times)"
        )
        yield max(ratios) <= MOST_GROWTH


@click.command(help=__doc__)
@click.option("--against", type=click.Path(exists=True, file_okay=False, path_type=pathlib.Path))
@click.option("--only", type=click.Choice(["layer", "commands", "growth"]))
@click.argument("shapes", nargs=-1, type=click.Choice(list(SHAPES)))
def main(against: pathlib.Path | None, only: str | None, shapes: tuple[str, ...]) -> None:
    held: list[bool] = []
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        os.environ.update(PYTHONPYCACHEPREFIX=name, PYTHONDONTWRITEBYTECODE="")  # as an installed copy has it
        for tree, command in product(filter(None, (ROOT, against)), COMMANDS):
            run(tree, command, written(folder, "network", 10, command))
        for shape in shapes or SHAPES:
            if only in (None, "layer"):
                held += against_layer(shape, written(folder, shape, STEPS))
            if against and only in (None, "commands"):
                held += against_version(shape, folder, against)
            if only in (None, "growth"):
                held += growth(shape, folder)
    sys.exit(not all(held))


if __name__ == "__main__":
    main()
