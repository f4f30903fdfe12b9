"""The calls in `gfxrecon-convert` output, one at a time, and the ways that it writes values.

It writes JSON lines, or one JSON array over many lines. Neither is ever held whole.
"""

import json
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import IO, Any, NamedTuple

from pydantic import ValidationError

from barrierlab.importers import limits

Json = Any
IGNORED = 0xFFFFFFFF  # also VK_ATTACHMENT_UNUSED, VK_SUBPASS_EXTERNAL and VK_REMAINING_*
WHOLE_SIZE = 2**64 - 1

# The names under which records that are no Vulkan call are passed on.
HEADER, ANNOTATION = "header", "annotation"
STATE_BEGIN, STATE_END, FRAME_END = "state BeginMarker", "state EndMarker", "frame EndMarker"

_CHUNK = 1 << 18
_BETWEEN = re.compile(r"(?:\[gfxrecon\][^\n]*|[\s,\[\]\ufeff])*+")
_BARE_FLOAT = re.compile(r"(?<=[:\[,])-?(?:nan(?:\(ind\))?|inf)(?=[,\]}])")  # as 0.9 prints them
_SUFFIX = re.compile(r"(?:KHR|EXT|AMD|NV)$")


class Broken(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


class Record(NamedTuple):
    name: str  # without a vendor's suffix
    args: Json
    line: int
    result: Json = None
    block: int = 0  # its index in the .gfxr file

    @property
    def failed(self) -> bool:
        return self.result not in (None, "VK_SUCCESS", "VK_SUBOPTIMAL_KHR", "VK_EVENT_SET")


def _objects(stream: IO[str], reached: Callable[[int], None]) -> Iterator[tuple[Json, int]]:
    decode = json.JSONDecoder(strict=False).raw_decode
    text, at, line, done, ended = "", 0, 1, 0, False
    while True:
        start = _BETWEEN.match(text, at).end()  # type: ignore[union-attr]
        error = None
        if start < len(text):
            try:
                found, end = decode(text, start)
            except json.JSONDecodeError as caught:
                error = caught
            except (RecursionError, ValueError):
                raise Broken(
                    line + text.count("\n", at, start),
                    "this call is nested too deeply, or a number in it is too long.",
                ) from None
            else:
                line += text.count("\n", at, start)
                yield found, line
                line += text.count("\n", start, end)
                at = end
                continue
        elif ended:
            return
        if error and _BARE_FLOAT.match(text, error.pos):
            text = text[:start] + _BARE_FLOAT.sub("0", text[start:])
            continue
        unfinished = error is None or "Unterminated" in error.msg or error.pos >= len(text.rstrip()) - 16
        if error and (ended or not unfinished):
            cause = (
                "the capture is cut off inside this call."
                if unfinished
                else f"not valid JSON: {error.msg.lower()}."
            )
            raise Broken(line + text.count("\n", at, start if unfinished else error.pos), cause)
        if len(text) - at > limits.CALL_BYTES:
            raise Broken(line, f"one call is longer than the limit of {limits.CALL_BYTES:,} bytes.")
        reached(done)
        more = stream.read(max(_CHUNK, len(text) - at))
        text, at, done, ended = text[at:] + more, 0, done + len(more), not more


@lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    return _SUFFIX.sub("", name)


def read_records(stream: IO[str], reached: Callable[[int], None]) -> Iterator[Record]:
    """`reached` is told now and then how many characters have been read."""
    for found, line in _objects(stream, reached):
        try:
            if call := found.get("function") or found.get("vkFunc") or found.get("meta"):
                yield Record(
                    _plain(call["name"]),
                    call.get("args") or {},
                    line,
                    call.get("return"),
                    int(found.get("index", 0)),
                )
            elif "method" in found:
                raise Broken(line, "this is a capture of Direct3D 12. Only Vulkan is imported.")
            elif kind := next((key for key in (HEADER, ANNOTATION) if key in found), None):
                yield Record(kind, found[kind], line)
            elif kind := next((key for key in ("state", "frame") if key in found), None):
                yield Record(f"{kind} {found[kind]['marker_type']}", {}, line)
        except (AttributeError, KeyError, TypeError, ValueError, OverflowError):
            raise Broken(line, "this is not a record of gfxrecon-convert.") from None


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
        if _plain(struct.get("sType", "")).rstrip("_") == f"VK_STRUCTURE_TYPE_{type}":
            return struct
    return None


def chain_types(struct: Json) -> Iterator[str]:
    """The sType of each structure in the pNext chain, without its prefix and its vendor."""
    while isinstance(struct := struct.get("pNext"), dict):
        yield _plain(struct.get("sType", "")).rstrip("_").removeprefix("VK_STRUCTURE_TYPE_")


BY_REGION, USE_ALL_STAGES, ASYMMETRIC_EVENT, _ANOTHER_FLAG = 0x1, 0x20, 0x40, 1 << 31
_DEPENDENCY = bits_named(
    BY_REGION=BY_REGION, USE_ALL_STAGES=USE_ALL_STAGES, ASYMMETRIC=ASYMMETRIC_EVENT, BIT=_ANOTHER_FLAG
)


def dependency_flags(struct: Json) -> int:
    return mask(struct.get("dependencyFlags"), _DEPENDENCY)
