"""The `try` command."""

import json
import pathlib
import sys

import click

from barrierlab import api
from barrierlab.cli.common import OUTPUT_FILE
from barrierlab.cli.signals import ending_as_by_ctrl_c
from barrierlab.errors import BadInput
from barrierlab.files import write_atomically
from barrierlab.trying import bisection, trial
from barrierlab.trying.page import page
from barrierlab.trying.results import Result

_MOST_WITH_CODE = 12  # changes. The code of more is left to the page and the report


def _tell(text: str) -> None:
    """Standard output is the program's."""
    click.echo(f"barrierlab: {text}", err=True)


@click.command("try")
@click.argument("name", metavar="PATH")
@click.option("--report", type=OUTPUT_FILE, help="Write the result as JSON.")
@click.option("--html", type=OUTPUT_FILE, help="Write the changes and their gain as one HTML page.")
@click.option(
    "--runs",
    type=click.IntRange(0, 1000),
    help=f"Timed runs: {trial.RUNS} by default, and 0 for none. With --bisect, how often the test must "
    f"pass: {bisection.REPEATS} by default.",
)
@click.option(
    "--seconds",
    type=click.FloatRange(0),
    help="End each run this many seconds after the last captured frame, or with 0 never. Default: 2 to 30.",
)
@click.option("--force", is_flag=True, help="Also apply edits that cause a hazard.")
@click.option(
    "--full-barriers",
    is_flag=True,
    help="Put a full barrier before every command and wait for every submit, in place of PATH's edits.",
)
@click.option(
    "--bisect",
    is_flag=True,
    help="Find the call sites that need full barriers. COMMAND is a test that runs the program, and exits "
    "0 if all is well.",
)
@click.argument("program_command", metavar="-- COMMAND...", nargs=-1, required=True, type=click.UNPROCESSED)
def command(
    name: str,
    report: pathlib.Path | None,
    html: pathlib.Path | None,
    runs: int | None,
    seconds: float | None,
    force: bool,
    full_barriers: bool,
    bisect: bool,
    program_command: tuple[str, ...],
) -> None:
    """Run a program with the barrier edits made to its capture, PATH.

    The program is run several times: first without the edits, then to be timed, and last with the edits. Only
    the last run's output is shown. Exits 1 if that run has a fault, and 4 if it could not be checked.
    """
    if bisect and html:
        raise BadInput("--bisect writes no page. Use --report.")
    for file in filter(None, (report, html)):
        if not file.parent.is_dir():
            raise BadInput(f"Cannot write {file}: there is no folder {file.parent}.")
    usual = bisection.REPEATS if bisect else trial.RUNS
    options = trial.Options(
        usual if runs is None else runs, seconds, full_barriers, force, streams={"close_fds": False}
    )
    with ending_as_by_ctrl_c():
        result = (bisection.bisect if bisect else trial.run)(api.load(name), program_command, options, _tell)
    if isinstance(result, Result):
        lines = list(result.lines(code=len(result.applied) <= _MOST_WITH_CODE))
        lines += ["--html and --report have the code to paste."] * (len(result.applied) > _MOST_WITH_CODE)
    else:
        lines = list(result.lines())
    click.echo("\n".join(lines), err=True)
    if report:
        write_atomically(report, json.dumps(result.as_json(), indent=2) + "\n")
    if html and isinstance(result, Result):
        write_atomically(html, page(result))
    sys.exit(result.status)
