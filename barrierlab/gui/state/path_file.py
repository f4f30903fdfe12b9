"""Reads or writes a path file with a digest, which later tells whether the file still holds that. No Qt."""

import hashlib
import pathlib
from typing import NamedTuple

from barrierlab.path import reader, writer
from barrierlab.path.model import Path

UNKNOWN = "unknown"  # the digest of no file, so any file counts as changed


class Loaded(NamedTuple):
    path: Path
    file: pathlib.Path
    digest: str | None


def digest_of(file: pathlib.Path | None) -> str | None:
    """None where there is no file. Timestamps would miss a quick change, and a copy that keeps them."""
    try:
        if file is None or not file.is_file():
            return None
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError:
        return "unreadable"


def load(file: pathlib.Path) -> Loaded:
    """The digest is taken first, so a write in between counts as a change."""
    digest = digest_of(file)
    return Loaded(reader.load(file), file.resolve(), digest)


def save(path: Path, file: pathlib.Path) -> Loaded:
    """GLSL that goes along to another folder joins the path, so later saves do not need its old files."""
    folder = file.resolve().parent
    whole = path if path.folder == folder else writer.self_contained(path)
    path = path if whole.shaders == path.shaders else whole.but(folder=folder)
    writer.save(path, file)
    return Loaded(path, file.resolve(), digest_of(file))
