"""Where a program recorded the steps of a capture."""

import re
from pathlib import PureWindowsPath
from typing import Annotated

from barrierlab.path.records import Model, SharedPart
from barrierlab.path.schemas import Bounds

Text = Annotated[str, Bounds(max_length=4096)]
Number = Annotated[int, Bounds(ge=0, lt=1 << 63, strict=True)]


def base_name(file: str) -> str:
    """A capture may come from another system than the one that reads it."""
    return PureWindowsPath(file).name


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else "?" for char in text)


def _without_parameters(function: str) -> str:
    return re.sub(r"(?<=[\w>])(?<!operator)\(.*", "", function)


class CallSite(SharedPart):
    """A return address, as an offset in its module, and its names. What is unknown is None."""

    module: Text | None = None
    offset: Number | None = None
    function: Text | None = None
    file: Text | None = None
    line: Number | None = None

    @property
    def key(self) -> tuple[str | None, int | None]:
        """Equal for the copies that a compiler makes of one line, if the line is known."""
        return (self.file, self.line) if self.file and self.line else (self.module, self.offset)

    def __str__(self) -> str:
        """Such as "blur (src/post.c:40)", "blur (libfx.so+0x1a2b)" or "libfx.so+0x1a2b"."""
        if self.file and self.line:
            place = f"{self.file}:{self.line}"
        else:
            place = f"{base_name(self.module or '?')}+{self.offset or 0:#x}"
        return printable(f"{_without_parameters(self.function)} ({place})" if self.function else place)


class CallStack(Model):
    """The innermost call first. An inlined function has the offset of the one that it is inlined into."""

    stack: Annotated[tuple[CallSite, ...], Bounds(max_length=256)] = ()
