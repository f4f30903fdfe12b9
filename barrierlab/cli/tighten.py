import pathlib

import click

from barrierlab.cli.common import json_option
from barrierlab.cli.repairing import finish, output_option
from barrierlab.lowering.shaders.declared import compare_declared
from barrierlab.path.presets import open_path
from barrierlab.repair.tighten import tighten


@click.command("tighten")
@click.argument("name", metavar="PATH")
@output_option
@json_option
def command(name: str, output: pathlib.Path | None, as_json: bool) -> None:
    """Drop or narrow every barrier, entry and bit that nothing needs. A path with faults stays as it is."""
    path = open_path(name)
    unread = compare_declared(path)
    repair = tighten(path, unread)
    faulty = "Not tightened, as the path has faults. Run `barrierlab fix` first."
    finish(repair, unread, output, as_json, faulty if repair.remaining else "Nothing to tighten.")
