import pathlib
import re
from collections.abc import Sequence

import click

from barrierlab.analysis.check import analyze
from barrierlab.cli.common import OUTPUT_FILE, write_or_print
from barrierlab.errors import BadInput
from barrierlab.exporters import TARGETS, render
from barrierlab.exporters.remarks import fault_count
from barrierlab.lowering.budget import check_limits
from barrierlab.path.presets import open_path
from barrierlab.path.steps import Step
from barrierlab.words import plural


def _chosen(option: str, text: str | None, steps: Sequence[Step]) -> list[int]:
    """The ids of the steps that a list such as "3,5-8" numbers."""
    ids: list[int] = []
    for part in re.split(r"\s*,\s*|(?<=\d)\s+(?=\d)", text.strip()) if text is not None else ():
        found = re.fullmatch(r"([0-9]{1,9})(?:\s*[-–]\s*([0-9]{1,9}))?", part)
        if not found:
            raise BadInput(f"{option} takes step numbers and ranges, such as 3,5-8, not {part!r}.")
        first, last = int(found[1]), int(found[2] or found[1])
        if first > last:
            raise BadInput(f"{option} names {part}, which runs backwards. Write {last}-{first}.")
        if not 1 <= first <= last <= len(steps):
            raise BadInput(
                f"{option} names {part}, but there are only {plural(len(steps), 'step')}, from 1 up."
            )
        ids += [step.id for step in steps[first - 1 : last]]
    return ids


@click.command("export")
@click.argument("path")
@click.option(
    "--to",
    type=click.Choice(list(TARGETS), case_sensitive=False),
    default="c",
    show_default=True,
    help="A snippet's language, or a whole C program.",
)
@click.option("--steps", metavar="LIST", help="Only these steps of the frame, such as 3,5-8.")
@click.option("--setup-steps", metavar="LIST", help="Only these steps of the setup.")
@click.option("-o", "--output", type=OUTPUT_FILE, help="Write to this file, not to standard output.")
def command(
    path: str, to: str, steps: str | None, setup_steps: str | None, output: pathlib.Path | None
) -> None:
    """Write a path as code.

    A path with a fault is exported too, with the fault in a comment. Build a program with `cc FILE -lvulkan`.
    """
    opened = open_path(path)
    if output and output.exists() and pathlib.Path(path).is_file() and output.samefile(path):
        raise BadInput(f"{output} is the path file itself. Choose another file for the code.")
    selected = _chosen("--steps", steps, opened.steps) + _chosen("--setup-steps", setup_steps, opened.setup)
    if not TARGETS[to].snippet:
        check_limits(opened)
    report = analyze(opened, waste=False)
    write_or_print(render(opened, to, selected, report).text, output)
    if report.faults_as_stated:
        click.echo(
            f"barrierlab: {fault_count(report.faults_as_stated)} The code's comments say more.", err=True
        )
    if not report.complete:
        click.echo("barrierlab: not all of this path was checked. The code's comments say more.", err=True)
