"""`python -m tools.comparison`: the long form of the random comparison."""

import pathlib
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import click

from barrierlab.errors import LabError
from barrierlab.runtime.worker.client import Worker
from tools.comparison.share import judge_share
from tools.comparison.tally import Tally

_PATHS_PER_WORKER = 250


@click.command()
@click.option("--paths", type=click.IntRange(min=1), default=1000, show_default=True)
@click.option("--seed", type=int, default=1, show_default=True)
@click.option("--first", type=click.IntRange(min=0), default=0, help="The number of the first path.")
@click.option("--jobs", type=click.IntRange(min=1), default=1, show_default=True)
@click.option("--device", help="An index, or part of a name.")
@click.option("--quick", is_flag=True, help="Leave out fix, tighten and the forced order.")
@click.option("--core", is_flag=True, help="Keep to the commands of Vulkan 1.3, and to two queues.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=pathlib.Path),
    default="unexplained",
    show_default=True,
    help="The folder for each unexplained path, made small.",
)
def main(
    paths: int,
    seed: int,
    first: int,
    jobs: int,
    device: str | None,
    quick: bool,
    core: bool,
    out: pathlib.Path,
) -> None:
    """Compares analysis with syncval on random paths. Exits 1 if anything is unexplained."""
    tally, numbers = Tally(), range(first, first + paths)
    size = min(_PATHS_PER_WORKER, -(-paths // jobs))
    shares = [numbers[start : start + size] for start in range(0, paths, size)]
    try:
        with Worker(device=device) as worker:
            machine = worker.machine()
        if machine.layer_problem:
            raise LabError(machine.layer_problem)
        click.echo(f"{paths} paths of seed {seed} on {machine.device.name}, layer {machine.layer}")
        with ProcessPoolExecutor(jobs) as pool:
            for judged in pool.map(partial(judge_share, seed, not core, device, not quick, out), shares):
                for outcome, file in judged:
                    tally.add(outcome)
                    for failure in outcome.failures:
                        click.echo(f"{file}: {failure.text}")
                click.echo(f"{tally.paths} judged, {tally.failed} unexplained", err=True)
    except LabError as error:
        click.echo(str(error), err=True)
        sys.exit(error.status)
    click.echo("\n".join(tally.lines() + tally.shortfalls()))
    sys.exit(1 if tally.failed else 0)


if __name__ == "__main__":
    main()
