"""Options and output that the commands share."""

import json
import pathlib
from typing import Any

import click

from barrierlab.files import write_atomically

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
device_option = click.option("--device", help="A device's index or part of its name. Default: the best GPU.")
OUTPUT_FILE = click.Path(dir_okay=False, path_type=pathlib.Path)
_LONG_LIST = 100


def _json_text(value: Any, indent: str = "\n") -> str:
    """Each item of a long list takes one line, as Python's fast encoder cannot indent."""
    inner = indent + "  "
    if isinstance(value, dict) and value:
        items = (f"{json.dumps(str(key))}: {_json_text(item, inner)}" for key, item in value.items())
        return "{" + inner + f",{inner}".join(items) + indent + "}"
    if isinstance(value, list | tuple) and value:
        long = len(value) > _LONG_LIST
        texts = map(json.dumps, value) if long else (_json_text(item, inner) for item in value)
        return "[" + inner + f",{inner}".join(texts) + indent + "]"
    return json.dumps(value)


def print_json(value: Any) -> None:
    click.echo(_json_text(value))


def write_or_print(text: str, file: pathlib.Path | None) -> None:
    if file is None or str(file) == "-":
        click.echo(text, nl=False)
    else:
        write_atomically(file, text)
