"""What `fix` and `tighten` share."""

import pathlib
import sys

import click

from barrierlab.analysis.hazards.verdicts import unchecked
from barrierlab.cli.check import finding_line, findings_json
from barrierlab.cli.common import OUTPUT_FILE, print_json
from barrierlab.path.writer import dumps, save, self_contained
from barrierlab.repair.result import Repair
from barrierlab.words import plural

output_option = click.option(
    "-o", "--output", type=OUTPUT_FILE, help="The file to write. Default: standard output."
)


def finish(repair: Repair, output: pathlib.Path | None, as_json: bool, unchanged: str) -> None:
    """Where the path goes to standard output, the account of it goes to standard error."""
    printed = output is None or str(output) == "-"
    text = dumps(self_contained(repair.path)) if printed else None
    if output and not printed:
        save(repair.path, output)
    findings = [*repair.remaining, *unchecked(repair.path)]
    if as_json:
        result = {"changes": repair.changes, "findings": findings_json(repair.path, findings)}
        print_json({**result, "text": text} if printed else result)
    else:
        lines = [*(repair.changes or [unchanged]), *map(finding_line, findings)]
        lines += [f"{plural(len(repair.remaining), 'fault')} left."] if repair.remaining else []
        click.echo(text or "", nl=False)
        click.echo("\n".join(lines), err=printed)
    sys.exit(int(bool(repair.remaining)))
