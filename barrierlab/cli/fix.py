import pathlib

import click

from barrierlab.cli.common import json_option
from barrierlab.cli.repairing import finish, output_option
from barrierlab.lowering.shaders.declared import compare_declared
from barrierlab.path.presets import open_path
from barrierlab.repair.fix import fix


@click.command("fix")
@click.argument("name", metavar="PATH")
@output_option
@json_option
def command(name: str, output: pathlib.Path | None, as_json: bool) -> None:
    """Remove a path's hazards with the smallest edits. Exits 1 if a fault is left."""
    path = open_path(name)
    unread = compare_declared(path)
    repair = fix(path)
    failed = repair.remaining or repair.possible
    finish(repair, unread, output, as_json, "Nothing could be repaired." if failed else "Nothing to repair.")
