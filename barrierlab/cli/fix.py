"""The `fix` command."""

import pathlib

import click

from barrierlab import api
from barrierlab.cli.check import all_option
from barrierlab.cli.common import json_option
from barrierlab.cli.progress import showing_progress
from barrierlab.cli.repairing import finish, output_option


@click.command("fix")
@click.argument("name", metavar="PATH")
@output_option
@all_option
@json_option
def command(name: str, output: pathlib.Path | None, each: bool, as_json: bool) -> None:
    """Remove a path's hazards with the smallest edits. Exits 1 if a fault is left."""
    with showing_progress():
        result = api.fix(name)
    failed = result.faults or result.possible_faults
    finish(result, output, each, as_json, "Nothing could be repaired." if failed else "Nothing to repair.")
