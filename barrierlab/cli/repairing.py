"""Writes the path that `fix` or `tighten` made, and prints what changed."""

import pathlib
import sys

import click

from barrierlab import api
from barrierlab.cli.check import finding_lines
from barrierlab.cli.common import OUTPUT_FILE, print_json
from barrierlab.cli.progress import showing_progress
from barrierlab.path.writer import dumps, self_contained
from barrierlab.progress import report
from barrierlab.words import plural

output_option = click.option(
    "-o", "--output", type=OUTPUT_FILE, help="The file to write. Default: standard output."
)


def finish(
    result: api.RepairResult, output: pathlib.Path | None, each: bool, as_json: bool, unchanged: str
) -> None:
    """Where the path goes to standard output, the account of it goes to standard error.

    A path that keeps its faults and has no change is not written, as it would pass for a result.
    """
    printed = output is None or str(output) == "-"
    failed = bool(result.faults) and not result.changes
    with showing_progress():
        report("Writing")
        text = dumps(self_contained(result.path)) if printed else None
        if output and not printed and not failed:
            api.save(result.path, output)
    if as_json:
        print_json(result.as_json() | ({"text": text} if printed else {}))
    else:
        lines = [*(result.changes or [unchanged]), *finding_lines(result, each)]
        lines += [f"{plural(len(result.faults), 'fault')} left."] if result.faults else []
        lines += [f"{output} was not written."] if failed and not printed else []
        click.echo(text or "", nl=False)
        click.echo("\n".join(lines), err=printed)
    sys.exit(int(bool(result.faults)))
