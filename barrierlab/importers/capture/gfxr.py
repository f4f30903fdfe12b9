"""GFXReconstruct's binary captures: converted by its own tools, and read here where those print nothing."""

import pathlib
import shutil
import struct
from array import array
from collections.abc import Iterator
from functools import cached_property

from barrierlab.errors import BadInput, Unavailable
from barrierlab.importers import limits
from barrierlab.importers.capture.records import Json, shader_file
from barrierlab.importers.capture.tools import run_tool
from barrierlab.progress import report

_FILE_HEADER = struct.Struct("<4sIII")  # the magic, two version numbers, the number of options
_BLOCK_HEADER = struct.Struct("<QI")  # the size that follows, the type
_OPTION_BYTES = 8
_CALL_BLOCK, _CALL_HEADER_BYTES = 4, 12  # the header has the call's id and its thread
_POINTER_BYTES = 12  # its attributes and its address, ahead of what it points to
_SPIRV_MAGIC = struct.pack("<I", 0x07230203)
_ACCELERATION_STRUCTURE = 1000150000  # the descriptor type
# The lists of a template's data, in their order, with the members of each descriptor.
_DESCRIPTORS = {
    "imageInfos": (struct.Struct("<QQI"), ("sampler", "imageView", "imageLayout")),
    "bufferInfos": (struct.Struct("<QQQ"), ("buffer", "offset", "range")),
}


def _block_starts(file: pathlib.Path) -> Iterator[int]:
    """The last is where the last block ends."""
    size = file.stat().st_size
    with file.open("rb") as stream:
        header = stream.read(_FILE_HEADER.size).ljust(_FILE_HEADER.size, b"\0")
        at = _FILE_HEADER.size + _OPTION_BYTES * _FILE_HEADER.unpack(header)[3]
        while at + _BLOCK_HEADER.size <= size:
            yield at
            stream.seek(at)
            at += _BLOCK_HEADER.size + _BLOCK_HEADER.unpack(stream.read(_BLOCK_HEADER.size))[0]
    yield at


def _require_whole(file: pathlib.Path) -> None:
    """The converter takes a file that was cut off for a shorter capture."""
    size, block, at = file.stat().st_size, 0, 0
    for block, at in enumerate(_block_starts(file)):
        if block % 50_000 == 0:
            report("Checking the capture", at, size)
    if at != size:
        raise BadInput(
            f"{file}: the capture is cut off in block {block + (at < size):,}, at byte {size:,}. "
            "To use the part before that, import what gfxrecon-convert makes of it."
        )


class Binary:
    """A .gfxr file. `folder` takes what the tools make of it, each thing when it is first needed."""

    def __init__(self, file: pathlib.Path, folder: pathlib.Path) -> None:
        self._file, self._folder, self._source = file, folder, str(file.resolve())

    def converted(self) -> pathlib.Path:
        converter = shutil.which("gfxrecon-convert")
        if converter is None:
            raise Unavailable(
                f"{self._file} is a binary capture, which needs gfxrecon-convert. Install GFXReconstruct "
                "(it is in the Vulkan SDK, and in Debian as gfxreconstruct), or convert the file elsewhere "
                "and import the result."
            )
        _require_whole(self._file)
        calls = self._folder / "calls.json"
        failure = run_tool([converter, "--output", str(calls), self._source], "Converting")
        if failure or not calls.is_file():
            raise BadInput(
                f"{self._file}: gfxrecon-convert could not read it: {failure or 'it wrote nothing'}"
            )
        return calls

    @cached_property
    def _shaders(self) -> pathlib.Path:
        if tool := shutil.which("gfxrecon-extract"):
            run_tool([tool, "--dir", str(self._folder), self._source], "Extracting shaders")
        return self._folder

    @cached_property
    def _blocks(self) -> "array[int]":
        """Where each block starts in an uncompressed copy."""
        tool, copy = shutil.which("gfxrecon-compress"), self._folder / "plain.gfxr"
        is_made = tool and not run_tool([tool, self._source, str(copy), "NONE"], "Decompressing")
        return array("Q", _block_starts(copy) if is_made else ())

    def _arguments(self, block: int) -> bytes:
        """Of the call that the converter gives this index. Empty if they cannot be had."""
        if not 0 <= block < len(self._blocks) - 1:
            return b""
        with (self._folder / "plain.gfxr").open("rb") as stream:
            stream.seek(self._blocks[block])
            size, type = _BLOCK_HEADER.unpack(stream.read(_BLOCK_HEADER.size))
            is_call = type == _CALL_BLOCK and size <= limits.CALL_BYTES
            return stream.read(size)[_CALL_HEADER_BYTES:] if is_call else b""

    def module(self, handle: int) -> bytes | None:
        return shader_file(self._shaders / f"sh{handle}")

    def code(self, block: int, sizes: list[int], index: int) -> bytes | None:
        """One of the SPIR-V modules that a call holds, which have these sizes."""
        data, start, end = self._arguments(block), 0, 0
        for size in sizes[: index + 1]:
            if (start := data.find(_SPIRV_MAGIC, end)) < 0:
                return None
            end = start + size
        return data[start:end]

    def constants(self, block: int, command_buffer: int, size: int) -> bytes | None:
        """The values of a vkCmdPushConstants, which are its last argument."""
        data = self._arguments(block)
        fits = data.startswith(command_buffer.to_bytes(8, "little"))
        return data[-size:] if fits and data[-size - 8 : -size] == size.to_bytes(8, "little") else None

    def descriptors(self, block: int, template: int, is_pushed: bool) -> Json:
        """The data of an update or a push by a template."""
        data = self._arguments(block)
        at = (28 if is_pushed else 24) + _POINTER_BYTES  # after three handles, and the number of a pushed set
        try:
            if struct.unpack_from("<Q", data, 8 if is_pushed else 16)[0] != template:
                return None
            *counts, views = struct.unpack_from("<3Q", data, at)
            found: dict[str, Json] = {}
            at += 24
            for (key, (form, members)), count in zip(_DESCRIPTORS.items(), counts, strict=True):
                listed, at = data[at : at + count * form.size], at + count * form.size
                found[key] = [dict(zip(members, one, strict=True)) for one in form.iter_unpack(listed)]
            found["bufferViews"] = list(struct.unpack_from(f"<{views}Q", data, at))
            at += 8 * views
            if len(data) > at + 12:
                count, type = struct.unpack_from("<QI", data, at)
                if type == _ACCELERATION_STRUCTURE:
                    found["accelerationStructures"] = list(struct.unpack_from(f"<{count}Q", data, at + 12))
        except (struct.error, OverflowError):
            return None
        return found
