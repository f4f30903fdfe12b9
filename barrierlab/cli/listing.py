"""The `list` command."""

import click

from barrierlab.cli.common import json_option, print_json
from barrierlab.path.presets import library
from barrierlab.path.writer import stated


@click.command("list")
@json_option
def command(as_json: bool) -> None:
    """List the presets."""
    presets = library()
    if as_json:
        print_json(
            [
                {
                    "name": preset.name,
                    "group": preset.group,
                    "title": preset.path.title,
                    "expect": preset.path.expect and stated(preset.path.expect),
                    **stated(preset.lesson.but(order=0)),
                }
                for preset in presets
            ]
        )
        return
    width = max(len(preset.name) for preset in presets)
    for preset in presets:
        click.echo(f"{preset.group:9}{preset.name:{width + 2}}{preset.path.title}")
