"""How often is a path called different from itself? The promise is at most 1 campaign in 20.

python benchmarks/self_comparison.py [PATH] [--campaigns 20] [--runs 5] [--frames 600]
"""

import statistics
import sys

import click

from barrierlab.cli.common import device_option
from barrierlab.errors import LabError
from barrierlab.measure.campaign import Campaign
from barrierlab.measure.plan import FRAMES, RUNS, Plan, sets
from barrierlab.measure.report import Report, percent
from barrierlab.measure.results import Time
from barrierlab.path.presets import open_path


@click.command(help=__doc__)
@click.argument("name", metavar="[PATH]", required=False)
@click.option("--campaigns", type=click.IntRange(1), default=20, show_default=True)
@click.option("--runs", type=int, default=RUNS, show_default=True)
@click.option("--frames", type=int, default=FRAMES, show_default=True)
@device_option
def main(name: str | None, campaigns: int, runs: int, frames: int, device: str | None) -> None:
    name = name or sets()["thirteen"][0].name
    plan = Plan(((name, open_path(name)),) * 2, runs, frames)
    called = 0
    detectable: dict[Time, list[float]] = {}
    for number in range(1, campaigns + 1):
        results = Campaign(plan, device).run()
        assert results
        report = Report([results])
        ratios = {time: cell.ratio for time, cell in report.rows[1].cells.items() if cell.ratio}
        called += any(ratio.separated for ratio in ratios.values())
        for time, ratio in ratios.items():
            if ratio.detectable is not None:
                detectable.setdefault(time, []).append(ratio.detectable)
        told = (f"{time} {r.value:.4f}{' DIFFERENT' if r.separated else ''}" for time, r in ratios.items())
        click.echo(f"{number:3}  {'  '.join(told)}")
    click.echo(report.sources[0].machine)
    click.echo(f"{name} against itself, {runs} runs of {frames} frames")
    for time, shares in detectable.items():
        click.echo(f"{time.heading}: the median campaign could detect {percent(statistics.median(shares))}")
    click.echo(f"Called different in {called} of {campaigns} campaigns")


if __name__ == "__main__":
    try:
        main()
    except LabError as error:
        click.echo(error, err=True)
        sys.exit(error.status)
