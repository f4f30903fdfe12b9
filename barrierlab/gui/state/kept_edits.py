"""Keeps the edits to presets on disk, from the time a preset is left until it is opened again. No Qt."""

import hashlib
import pathlib
from contextlib import suppress

from barrierlab.errors import BadInput
from barrierlab.files import write_atomically
from barrierlab.path import writer
from barrierlab.path.model import Path


class KeptEdits:
    """Each version is a path file named after its preset and its content, so no window overwrites another's.

    A version is removed only once a later one that came from it is safe, or the user has reverted it.
    """

    def __init__(self, folder: pathlib.Path) -> None:
        self.folder = folder

    def presets(self) -> set[str]:
        return {file.name.partition(".")[0] for file in self.folder.glob("*.*.toml")}

    def versions(self, preset: str) -> list[pathlib.Path]:
        """The oldest first."""
        found = []
        for file in self.folder.glob(f"{preset}.*.toml"):
            with suppress(OSError):  # another window has just removed it
                found.append((file.stat().st_mtime_ns, file))
        return [file for _, file in sorted(found)]

    def keep(self, preset: str, path: Path) -> pathlib.Path:
        """Raises `BadInput` if the edits are not on disk afterwards."""
        text = writer.dumps(path)
        file = self.folder / f"{preset}.{hashlib.sha256(text.encode()).hexdigest()[:16]}.toml"
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise BadInput(f"Cannot make {self.folder}: {error.strerror}.") from error
        write_atomically(file, text)
        return file

    def drop(self, file: pathlib.Path | None) -> None:
        if file and file.parent == self.folder:
            with suppress(OSError):  # then it is offered once more, which loses nothing
                file.unlink()

    def set_aside(self, file: pathlib.Path) -> pathlib.Path:
        """For a version that cannot be read. Returns where it is now."""
        with suppress(OSError):
            return file.rename(file.with_suffix(".unreadable"))
        return file
