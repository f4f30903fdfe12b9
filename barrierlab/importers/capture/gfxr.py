"""Binary captures, read through GFXReconstruct's own tools."""

import contextlib
import pathlib
import shutil
import struct
import subprocess
import tempfile

from barrierlab.errors import BadInput, Unavailable
from barrierlab.progress import report

_FILE_HEADER = struct.Struct("<4sIII")  # the magic, two version numbers, the number of options
_BLOCK_HEADER = struct.Struct("<QI")  # the size that follows, the type
_OPTION_BYTES = 8


def _require_whole(file: pathlib.Path) -> None:
    """The converter takes a file that was cut off for a shorter capture."""
    size = file.stat().st_size
    with file.open("rb") as stream:
        header = stream.read(_FILE_HEADER.size).ljust(_FILE_HEADER.size, b"\0")
        at, block = _FILE_HEADER.size + _OPTION_BYTES * _FILE_HEADER.unpack(header)[3], 0
        while at + _BLOCK_HEADER.size <= size:
            stream.seek(at)
            at += _BLOCK_HEADER.size + _BLOCK_HEADER.unpack(stream.read(_BLOCK_HEADER.size))[0]
            block += 1
            if block % 50_000 == 0:
                report("Checking the capture", at, size)
    if at != size:
        raise BadInput(
            f"{file}: the capture is cut off in block {block + (at < size):,}, at byte {size:,}. "
            "To use the part before that, import what gfxrecon-convert makes of it."
        )


def _run(arguments: list[str], doing: str) -> str | None:
    """Returns the tool's last words if it fails."""
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(arguments, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as tool,
    ):
        try:
            while tool.returncode is None:
                report(doing)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    tool.wait(0.1)
        finally:
            tool.kill()
        log.seek(max(0, log.tell() - 2000))
        said = log.read().decode(errors="replace").strip().rpartition("\n")[2]
    return (said or f"exit status {tool.returncode}") if tool.returncode else None


def convert(file: pathlib.Path, folder: pathlib.Path) -> pathlib.Path:
    """Writes the calls into `folder` and returns their file. Shader N goes beside it, as `shN`."""
    converter = shutil.which("gfxrecon-convert")
    if converter is None:
        raise Unavailable(
            f"{file} is a binary capture, which needs gfxrecon-convert. Install GFXReconstruct (it is in the "
            "Vulkan SDK, and in Debian as gfxreconstruct), or convert the file elsewhere and import the "
            "result."
        )
    _require_whole(file)
    source, calls = str(file.resolve()), folder / "calls.json"
    failure = _run([converter, "--output", str(calls), source], "Converting")
    if failure or not calls.is_file():
        raise BadInput(f"{file}: gfxrecon-convert could not read it: {failure or 'it wrote nothing'}")
    if extractor := shutil.which("gfxrecon-extract"):
        _run([extractor, "--dir", str(folder), source], "Extracting shaders")  # else accesses are assumed
    return calls
