"""Where shipped data lives, and reading and writing users' files."""

import os
import pathlib
import secrets
import shutil

from barrierlab.errors import BadInput


def shipped(name: str) -> pathlib.Path:
    """The `presets` or `shaders` folder: inside the package in a wheel, beside it in a checkout."""
    package = pathlib.Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name


def read_text(file: pathlib.Path, max_bytes: int) -> str:
    """A UTF-8 file's text, without its BOM and with plain newlines."""
    try:
        with file.open(encoding="utf-8-sig") as stream:
            text = stream.read(max_bytes + 1)
    except OSError as error:
        raise BadInput(f"Cannot read {file}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise BadInput(f"{file} is not UTF-8 text. Save it as UTF-8.") from error
    if len(text) > max_bytes:
        raise BadInput(f"{file} is larger than the limit of {max_bytes:,} bytes.")
    return text


def write_atomically(file: pathlib.Path, data: str | bytes) -> None:
    """Leaves either the old file or the whole new one, whenever the process dies."""
    content = data.encode() if isinstance(data, str) else data
    try:
        if file.is_char_device() or file.is_fifo():
            file.write_bytes(content)
        else:
            _replace(file.resolve(), content)
    except OSError as error:
        raise BadInput(f"Cannot write {file}: {error.strerror}.") from error


def _replace(target: pathlib.Path, content: bytes) -> None:
    draft = target.with_name(f".barrierlab-{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
