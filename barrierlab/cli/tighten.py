"""The `tighten` command."""

import pathlib

import click

from barrierlab import api
from barrierlab.cli.check import all_option
from barrierlab.cli.common import json_option
from barrierlab.cli.progress import showing_progress
from barrierlab.cli.repairing import finish, output_option


@click.command("tighten")
@click.argument("name", metavar="PATH")
@output_option
@all_option
@json_option
def command(name: str, output: pathlib.Path | None, each: bool, as_json: bool) -> None:
    """Drop or narrow every barrier, entry and bit that nothing needs. A path with faults stays as it is."""
    with showing_progress():
        result = api.tighten(name)
    faulty = "Not tightened, as the path has faults. Run `barrierlab fix` first."
    finish(result, output, each, as_json, faulty if result.faults else "Nothing to tighten.")
