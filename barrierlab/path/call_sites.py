"""Where a program recorded the steps of a capture."""

from typing import Annotated

from pydantic import Field, StringConstraints

from barrierlab.path.fields import Model, SharedPart

Text = Annotated[str, StringConstraints(max_length=4096)]
Number = Annotated[int, Field(ge=0, lt=1 << 63, strict=True)]


class CallSite(SharedPart):
    """A return address, as an offset in its module, and its names. What is unknown is None."""

    module: Text | None = None
    offset: Number | None = None
    function: Text | None = None
    file: Text | None = None
    line: Number | None = None


class CallStack(Model):
    """The innermost call first. An inlined function has the offset of the one that it is inlined into."""

    stack: Annotated[tuple[CallSite, ...], Field(max_length=256)] = ()
