"""Options and output that the commands share."""

import json
import pathlib
from typing import Any

import click

from barrierlab.files import write_atomically
from barrierlab.path.model import Path

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
device_option = click.option("--device", help="A device's index or part of its name. Default: the best GPU.")
OUTPUT_FILE = click.Path(dir_okay=False, path_type=pathlib.Path)


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2))


def write_or_print(text: str, file: pathlib.Path | None) -> None:
    if file is None or str(file) == "-":
        click.echo(text, nl=False)
    else:
        write_atomically(file, text)


class StepNumbers:
    """Step ids as JSON fields. A setup step has null under the key, and its number under `KEY_setup`."""

    def __init__(self, path: Path) -> None:
        self._frame = path.numbers()
        self._setup = {step.id: number for number, step in enumerate(path.setup, 1)}

    def fields(self, key: str, id: int | None) -> dict[str, int | None]:
        if id in self._setup:
            return {key: None, f"{key}_setup": self._setup[id]}
        return {key: self._frame.get(id or 0)}
