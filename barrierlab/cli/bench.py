"""The `bench` command."""

import pathlib
import signal
import sys

import click
from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as ProgressBar

from barrierlab.cli.common import OUTPUT_FILE, device_option, json_option, print_json
from barrierlab.errors import INTERRUPTED, BadInput, Unavailable
from barrierlab.lowering.budget import check_limits
from barrierlab.measure import storage
from barrierlab.measure.campaign import Campaign, Progress
from barrierlab.measure.plan import FRAMES, MOST_FRAMES, MOST_RUNS, RUNS, Plan, find_set, sets
from barrierlab.measure.report import Report
from barrierlab.measure.results import Results
from barrierlab.measure.terminal import print_report
from barrierlab.path.presets import open_path
from barrierlab.runtime.worker.messages import Validation


def _levels(context: click.Context, option: click.Parameter, text: str) -> tuple[Validation, ...]:
    choice = click.Choice([str(level) for level in Validation], case_sensitive=False)
    words = text.replace(",", " ").split()
    return tuple(dict.fromkeys(Validation(choice.convert(word, option, context)) for word in words))


@click.command("bench")
@click.argument("names", metavar="[PATH]...", nargs=-1)
@click.option("--set", "set_name", metavar="NAME", help="Time a whole set: thirteen, or a cost set.")
@click.option("--list-sets", is_flag=True, help="List the sets and stop.")
@click.option("--runs", type=click.IntRange(1, MOST_RUNS), default=RUNS, show_default=True)
@click.option("--frames", type=click.IntRange(1, MOST_FRAMES), default=FRAMES, show_default=True)
@click.option(
    "--validation",
    metavar="LIST",
    default="off",
    show_default=True,
    callback=_levels,
    help="Settings of the layer to time under, such as off,core,syncval.",
)
@click.option(
    "--timeline",
    is_flag=True,
    help="Also time every step on the GPU, in extra runs. The timestamps can slow the frame.",
)
@click.option(
    "--load",
    "saved",
    multiple=True,
    type=click.Path(path_type=pathlib.Path),
    help="Show saved results (.json or .html), beside any others. May be repeated.",
)
@click.option(
    "-o",
    "--output",
    "outputs",
    multiple=True,
    type=OUTPUT_FILE,
    help="Save as .json, .csv or .html. May be repeated.",
)
@device_option
@json_option
def command(
    names: tuple[str, ...],
    set_name: str | None,
    list_sets: bool,
    runs: int,
    frames: int,
    validation: tuple[Validation, ...],
    timeline: bool,
    saved: tuple[pathlib.Path, ...],
    outputs: tuple[pathlib.Path, ...],
    device: str | None,
    as_json: bool,
) -> None:
    """Time paths against the first.

    Exits with 1 if a path that it timed has a fault or gave a wrong hash. Ctrl+C keeps the finished runs.
    """
    if list_sets:
        _print_sets(as_json)
        return
    paths = [(pathlib.Path(name).stem, open_path(name)) for name in names]
    if set_name is not None:
        paths += [(preset.name, preset.path) for preset in find_set(set_name)]
    if not paths and not saved:
        raise click.UsageError("Name the paths to time, or give --set or --load.")
    for file in outputs:
        storage.check_target(file)
    for name, path in paths:
        try:
            check_limits(path)
        except BadInput as error:
            raise BadInput(f"{name}: {error}") from None
    campaigns = [results for file in saved for results in storage.load(file)]
    fresh = _run(Plan(tuple(paths), runs, frames, validation, timeline), device) if paths else None
    report = Report([fresh, *campaigns] if fresh else campaigns)
    try:
        if as_json:
            print_json(storage.as_json(report))
        else:
            print_report(report, Console())
    finally:  # a closed pipe must not cost the files
        _save(report, outputs)
    if fresh and fresh.failure:
        raise Unavailable(fresh.failure)
    if fresh and fresh.runs < fresh.planned_runs:
        sys.exit(INTERRUPTED)
    if any(row.faulty for row in report.rows if row.results is fresh):
        sys.exit(1)


def _save(report: Report, outputs: tuple[pathlib.Path, ...]) -> None:
    """A file that cannot be written does not cost the others."""
    problems = []
    for file in outputs:
        try:
            storage.save(report, file)
        except BadInput as error:
            problems.append(str(error))
    if problems:
        raise BadInput("\n".join(problems))


def _print_sets(as_json: bool) -> None:
    found = {name: [preset.name for preset in presets] for name, presets in sets().items()}
    if as_json:
        print_json([{"name": name, "paths": names} for name, names in found.items()])
    else:
        for name, names in found.items():
            click.echo(f"{name}: {' '.join(names)}")


def _run(plan: Plan, device: str | None) -> Results:
    campaign = Campaign(plan, device)
    console = Console(stderr=True)
    # It is drawn only between samples: a refreshing thread would compete with what is timed.
    bar = ProgressBar(
        BarColumn(),
        TextColumn("{task.description}", markup=False),
        console=console,
        auto_refresh=False,
        transient=True,
        disable=not console.is_terminal,
    )
    task = bar.add_task("")

    def tell(progress: Progress) -> None:
        bar.update(
            task, completed=progress.done, total=progress.total, description=progress.text, refresh=True
        )

    before = signal.signal(signal.SIGINT, lambda *_: campaign.cancel())
    try:
        with bar:
            results = campaign.run(tell)
    finally:
        signal.signal(signal.SIGINT, before)
    if results is None:
        click.echo("barrierlab: cancelled before every path had finished one run.", err=True)
        sys.exit(INTERRUPTED)
    return results
