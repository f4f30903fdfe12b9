"""The `export` command."""

import pathlib
import re

import click

from barrierlab import api
from barrierlab.cli.common import OUTPUT_FILE, write_or_print
from barrierlab.cli.progress import showing_progress
from barrierlab.errors import BadInput
from barrierlab.exporters import TARGETS
from barrierlab.exporters.remarks import fault_count
from barrierlab.words import plural


def _chosen(option: str, text: str | None, steps: int) -> list[int] | None:
    """The numbers in a list such as "3,5-8"."""
    if text is None:
        return None
    numbers: list[int] = []
    for part in re.split(r"\s*,\s*|(?<=\d)\s+(?=\d)", text.strip()):
        found = re.fullmatch(r"([0-9]{1,9})(?:\s*[-–]\s*([0-9]{1,9}))?", part)
        if not found:
            raise BadInput(f"{option} takes step numbers and ranges, such as 3,5-8, not {part!r}.")
        first, last = int(found[1]), int(found[2] or found[1])
        if first > last:
            raise BadInput(f"{option} names {part}, which runs backwards. Write {last}-{first}.")
        if not 1 <= first <= last <= steps:
            raise BadInput(f"{option} names {part}, but there are only {plural(steps, 'step')}, from 1 up.")
        numbers += range(first, last + 1)
    return numbers


@click.command("export")
@click.argument("path")
@click.option(
    "--to",
    type=click.Choice([*TARGETS, "svg"], case_sensitive=False),
    default="c",
    show_default=True,
    help="A snippet's language, a whole C program, or the picture of the frame.",
)
@click.option("--steps", metavar="LIST", help="Only these steps of the frame, such as 3,5-8.")
@click.option("--setup-steps", metavar="LIST", help="Only these steps of the setup.")
@click.option("-o", "--output", type=OUTPUT_FILE, help="Write to this file, not to standard output.")
def command(
    path: str, to: str, steps: str | None, setup_steps: str | None, output: pathlib.Path | None
) -> None:
    """Write a path as code, or draw its frame.

    A path with a fault is exported too, with the fault in a comment. Build a program with `cc FILE -lvulkan`.
    """
    with showing_progress():
        opened = api.load(path)
        if output and output.exists() and pathlib.Path(path).is_file() and output.samefile(path):
            raise BadInput(f"{output} is the path file itself. Choose another file.")
        in_frame = _chosen("--steps", steps, len(opened.steps))
        in_setup = _chosen("--setup-steps", setup_steps, len(opened.setup))
        code, report = api.exported(opened, to, in_frame, in_setup)
    write_or_print(code, output)
    more = "`barrierlab check` says more." if to == "svg" else "The code's comments say more."
    if report.faults_as_stated:
        click.echo(f"barrierlab: {fault_count(report.faults_as_stated)} {more}", err=True)
    if not report.complete:
        click.echo(f"barrierlab: not all of this path was checked. {more}", err=True)
