"""`barrierlab [PATH]`: opens the window."""

import pathlib
import sys

import click

from barrierlab.errors import Unavailable
from barrierlab.path.presets import open_path


@click.command("open")
@click.argument("path", required=False)
def command(path: str | None) -> None:
    """Open the window. `barrierlab PATH` does the same.

    PATH is a preset's name, a path file, or a capture or log to import.
    """
    file = pathlib.Path(path) if path and pathlib.Path(path).is_file() else None
    if path and (file is None or file.suffix.lower() == ".toml"):
        open_path(path)  # a mistake is reported here, where it was typed
    try:
        from barrierlab.gui.shell.app import run
    except ImportError as error:
        if not (error.path and "PySide6" in error.path):
            raise
        raise Unavailable(
            f"The window needs a system library that is missing ({error}). "
            "On Debian, install libegl1, libgl1, libdbus-1-3, libfontconfig1 and libxkbcommon-x11-0."
        ) from error
    sys.exit(run(path.lower() if path and file is None else None, file))
