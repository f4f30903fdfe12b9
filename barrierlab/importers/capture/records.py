"""The neutral record: the calls of a capture, one at a time, whichever tool made it.

A reader yields each call with its arguments under the names that the Vulkan registry gives them, as plain
dicts, lists, numbers and strings. All that is peculiar to a tool ends in its reader.

Handles     Numbers. No two objects of a capture have the same, whatever their type or lifetime. Null is 0.
Pointers    What they point to: an output handle is a number, an array a list, a null pointer None.
Enums       Their C names. A layout may be a number.
Masks       Numbers, hex strings, or C names joined by `|`.
`pNext`     The next structure, with its `sType`.
Bytes       `pCode` and `pValues`: bytes, None where they are not known, or a function that gives either.
Templates   `pData` is None, a function, or a table of `imageInfos`, `bufferInfos`, `bufferViews` and
            `accelerationStructures`, each in the order of the entries. `pDescriptorWrites` may replace it.
"""

import pathlib
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

from pydantic_core import ValidationError

from barrierlab.importers import limits

Json = Any
Progress = Callable[[int, int], None]  # how much has been read, and of how much
IGNORED = 0xFFFFFFFF  # also VK_ATTACHMENT_UNUSED, VK_SUBPASS_EXTERNAL and VK_REMAINING_*
WHOLE_SIZE = 2**64 - 1

# The names of the records that are no Vulkan call.
STATE_BEGIN = "state begins"  # the calls up to STATE_END rebuild what earlier frames left, and are no frame
STATE_END = "state ends"  # the images so far may be in any layout, and the semaphores signalled
IMAGE_LAYOUT = "image layout"  # `image`, `layout`: as the earlier frames left it
FRAME_END = "frame ends"  # as a present ends one
LEFT_OUT = "left out"  # `text`: work of the device is missing, at no known place
NOTE = "note"  # `text`: a limit of the capture that puts no step in doubt

_SUFFIX = re.compile(r"(?:KHR|EXT|AMD|NV)$")
_SUCCESS = (
    "VK_SUCCESS",
    "VK_SUBOPTIMAL",
    "VK_EVENT_SET",
    "VK_INCOMPLETE",
    "VK_OPERATION_",
    "VK_PIPELINE_COMPILE",
)


class Broken(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


class ReturnAddress(NamedTuple):
    module: str  # the file of the program or the library
    offset: int  # from where that is loaded


class Record(NamedTuple):
    name: str  # as `plain` gives it
    args: Json
    line: int  # for `Reader.place`
    result: Json = None  # the name of a VkResult, or the number that the call returns
    stack: tuple[ReturnAddress, ...] = ()  # the caller first
    thread: int = 0

    @property
    def failed(self) -> bool:
        result = self.result
        return isinstance(result, str) and result.startswith("VK_") and not result.startswith(_SUCCESS)


class Reader(Protocol):
    def records(self, reached: Progress) -> Iterator[Record]:
        """From the start, each time. Raises Broken where the capture is."""

    def place(self, line: int) -> str:
        """The capture's name and a record's place in it, to start an error with."""


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A command's name without its vendor. NV's mesh tasks and acceleration structures are not Khronos's."""
    return (
        name
        if re.search(r"(AccelerationStructures?|TraceRays|MeshTasks\w*)NV$", name)
        else _SUFFIX.sub("", name)
    )


def loaded(data: Json) -> Json:
    """Bulk data, which a reader may leave unread until it is needed."""
    return data() if callable(data) else data


def shader_file(file: pathlib.Path) -> bytes | None:
    return file.read_bytes() if file.is_file() and file.stat().st_size <= limits.SHADER_BYTES else None


def handle_call(handler: Callable[[Record], None], call: Record) -> None:
    """A call whose arguments are not as GFXReconstruct writes them is the capture's fault, and is named."""
    try:
        handler(call)
    except KeyError as error:
        raise Broken(call.line, f"{call.name:.80} lacks {error!s:.80}.") from None
    except ValidationError as error:
        detail = error.errors()[0]
        raise Broken(
            call.line,
            f"{call.name:.80} has a value that a path cannot hold: {'.'.join(map(str, detail['loc']))}: "
            f"{detail['msg']}.",
        ) from None
    except (ArithmeticError, AttributeError, IndexError, TypeError, ValueError) as error:
        raise Broken(call.line, f"{call.name:.80} cannot be read: {str(error).rstrip('.'):.200}.") from None


def number(value: Json) -> int:
    """A handle or a count: decimal, or hex in a string. A null handle is 0."""
    if isinstance(value, int):
        return value
    return 0 if value in (None, "VK_NULL_HANDLE") else int(value, 0)


def mask(value: Json, bit: Callable[[str], int]) -> int:
    """A number, a hex string, or names joined by `|`, which `bit` reads."""
    return value if type(value) is int else _named_mask(value or "0", bit)


@lru_cache(maxsize=4096)
def _named_mask(text: str, bit: Callable[[str], int]) -> int:
    total = 0
    for word in text.split("|"):
        word = word.strip()
        total |= int(word, 0) if word[:1].isdigit() else bit(word)
    return total


def bits_named(**known: int) -> Callable[[str], int]:
    """Reads the bits whose names hold one of these words. Any other bit is of no concern."""
    return lambda name: next((bit for word, bit in known.items() if f"_{word}_" in f"{name}_"), 0)


def each(value: Json) -> list[Json]:
    """An array, which is null where it is empty."""
    if value is not None and not isinstance(value, list):
        raise TypeError("an array was expected")
    return value or []


def chained(struct: Json, type: str) -> Json:
    """The structure in the pNext chain whose sType is this, or None."""
    while isinstance(struct := struct.get("pNext"), dict):
        if plain(struct.get("sType", "")).rstrip("_") == f"VK_STRUCTURE_TYPE_{type}":
            return struct
    return None


def chain_types(struct: Json) -> Iterator[str]:
    """The sType of each structure in the pNext chain, without its prefix and its vendor."""
    while isinstance(struct := struct.get("pNext"), dict):
        yield plain(struct.get("sType", "")).rstrip("_").removeprefix("VK_STRUCTURE_TYPE_")


BY_REGION, USE_ALL_STAGES, ASYMMETRIC_EVENT, _ANOTHER_FLAG = 0x1, 0x20, 0x40, 1 << 31
VIEW_LOCAL, FEEDBACK_LOOP = 0x2, 0x8
_DEPENDENCY = bits_named(
    VIEW_LOCAL=VIEW_LOCAL,
    FEEDBACK_LOOP=FEEDBACK_LOOP,
    BY_REGION=BY_REGION,
    USE_ALL_STAGES=USE_ALL_STAGES,
    ASYMMETRIC=ASYMMETRIC_EVENT,
    BIT=_ANOTHER_FLAG,
)


def dependency_flags(struct: Json) -> int:
    return mask(struct.get("dependencyFlags"), _DEPENDENCY)
