"""Where shipped data lives, and reading and writing users' files."""

import contextlib
import os
import pathlib
import shutil
import sys
import time
from typing import BinaryIO

import webencodings

from barrierlab.errors import BadInput

if sys.platform != "win32":
    import fcntl

_DRAFTS = ".barrierlab-" + "[0-9a-f]" * 8 + ".tmp"


def shipped(name: str) -> pathlib.Path:
    """The `presets` or `shaders` folder: inside the package in a wheel, beside it in a checkout."""
    package = pathlib.Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name


def decoded(data: bytes, errors: str = "replace") -> str:
    """Text with plain newlines: UTF-8, or what its BOM says. Every file and pipe is decoded here."""
    text: str = webencodings.decode(data, "utf-8", errors)[0]
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(file: pathlib.Path, max_bytes: int, errors: str = "strict") -> str:
    """A stray byte is refused by default, since saving the text again would lose it."""
    try:
        too_large = file.stat().st_size > max_bytes
        with file.open("rb") as stream:
            # A pipe has no size. A read commits all the memory that it asks for, which is slow on Windows.
            data = b"" if too_large else stream.read(-1 if file.is_file() else max_bytes + 1)
        if too_large or len(data) > max_bytes:
            raise BadInput(f"{file} is larger than the limit of {max_bytes:,} bytes.")
        return decoded(data, errors)
    except OSError as error:
        raise BadInput(f"Cannot read {file}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise BadInput(f"{file} is not UTF-8 text. Save it as UTF-8.") from error


def write_atomically(file: pathlib.Path, data: str | bytes) -> None:
    """Leaves either the old file or the whole new one, whenever the process dies. Refuses a read-only one."""
    content = data.encode() if isinstance(data, str) else data
    try:
        if file.is_char_device() or file.is_fifo():
            file.write_bytes(content)
        else:
            _replace(file.resolve(), content)
    except OSError as error:
        raise BadInput(f"Cannot write {file}: {error.strerror}.") from error


def _replace(target: pathlib.Path, content: bytes) -> None:
    if exists := target.exists():
        os.close(os.open(target, os.O_WRONLY))  # a rename would ask only for the folder's permission
    for leftover in target.parent.glob(_DRAFTS):
        with contextlib.suppress(OSError):
            _remove_if_abandoned(leftover)
    with _new_draft(target.parent) as stream:
        draft = pathlib.Path(stream.name)
        try:
            if exists:
                shutil.copymode(target, draft)
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
            if sys.platform == "win32":
                stream.close()  # an open file cannot be renamed there
            _rename(draft, target)
        except BaseException:
            with contextlib.suppress(OSError):
                stream.close()
            draft.unlink(missing_ok=True)
            raise


def _rename(draft: pathlib.Path, target: pathlib.Path) -> None:
    """Windows refuses while another process has either file open, as a virus scanner has for a moment."""
    for _ in range(50 if sys.platform == "win32" else 0):
        with contextlib.suppress(PermissionError):
            return os.replace(draft, target)
        time.sleep(0.02)
    return os.replace(draft, target)


def _new_draft(folder: pathlib.Path) -> BinaryIO:
    """An empty file that is locked while it is open. That tells other saves to leave it alone."""
    while True:
        stream = (folder / f".barrierlab-{os.urandom(4).hex()}.tmp").open("xb")
        if sys.platform != "win32":
            with contextlib.suppress(OSError):  # on a file system without locks, no draft is removed
                fcntl.flock(stream, fcntl.LOCK_EX)
        if os.path.exists(stream.name):  # else another save removed it before it was locked
            return stream
        stream.close()


def _remove_if_abandoned(draft: pathlib.Path) -> None:
    """Raises `OSError` for a draft that a live process holds."""
    if sys.platform == "win32":  # an open file cannot be removed, and a closed one is renamed at once
        if time.time() - draft.stat().st_mtime > 60:
            draft.unlink()
    elif draft.is_file():
        with draft.open("rb") as stream:
            fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
            draft.unlink()
