"""Tells what a file or a paste holds."""

import pathlib
import re
from enum import StrEnum

from barrierlab.errors import BadInput
from barrierlab.files import read_text
from barrierlab.importers import limits

GFXR_MAGIC = b"GFXR"
RDC_MAGIC = b"RDOC\0\0\0\0"
BINARY_CAPTURES = GFXR_MAGIC, RDC_MAGIC
RENDERDOC_XML = re.compile(r"\ufeff?<\?xml[^>]*>\s*<rdc>")
_HEAD = 64 << 10


class Content(StrEnum):
    PATH = "path"
    CAPTURE = "capture"
    BARRIERS = "barriers"
    MESSAGES = "messages"


_CAPTURE = re.compile(
    r"""\ufeff?(?:\[gfxrecon\].*\n)*\s*+\[?\s*+\{\s*+"""
    r'"(?:header|index|vkFunc|function|annotation|meta|state)"\s*:'
)
_PATH = re.compile(r"""^[ \t\ufeff]*format[ \t]*=[ \t]*\d+[ \t]*(?:#|\r?$)""", re.MULTILINE | re.IGNORECASE)
_MESSAGE = re.compile(r"SYNC[-_]HAZARD|(?:READ|WRITE|PRESENT)_(?:AFTER|RACING)_(?:READ|WRITE|PRESENT)")
_WHOLE_MESSAGE = re.compile(r"hazard\s+detected|Hazard\s+[A-Z]+_|prior_(?:usage|access)")
_BARRIER = re.compile(
    r"(?:src|dst)_?(?:stage|access)_?mask|pipeline_?barrier|memory_?barrier|(?:old|new)_?layout", re.I
)
_SUBMIT = re.compile(r"submit_?info|queue_?submit|wait_?dst_?stage_?mask", re.I)
_LAYOUT = re.compile(r"VK_IMAGE_LAYOUT_|ImageLayout::")


def _is_capture(text: str) -> bool:
    return bool(_CAPTURE.match(text, endpos=_HEAD) or RENDERDOC_XML.match(text, endpos=_HEAD))


def of_text(text: str, source: str = "paste") -> Content:
    if not text.strip("\ufeff \t\r\n"):
        raise BadInput(f"{source}:1: it is empty.")
    if _is_capture(text):
        return Content.CAPTURE
    if len(text) > limits.LOG_BYTES:
        raise BadInput(f"{source} is larger than the limit of {limits.LOG_BYTES:,} bytes.")
    if _PATH.search(text):
        return Content.PATH
    has_barrier = _BARRIER.search(text)
    if _MESSAGE.search(text) and (_WHOLE_MESSAGE.search(text) or not has_barrier):
        return Content.MESSAGES
    if vuid := re.search(r"Validation Error: \[ (VUID-[\w-]{1,150})", text):
        line = text.count("\n", 0, vuid.start()) + 1
        raise BadInput(
            f"{source}:{line}: {vuid[1]} is a message of core validation. Only hazards are imported."
        )
    if (submit := _SUBMIT.search(text)) and not _BARRIER.search(_SUBMIT.sub("", text)):
        line = text.count("\n", 0, submit.start()) + 1
        raise BadInput(
            f"{source}:{line}: this is a submit, not a barrier. Put its semaphores and their stages in a "
            "submit step's wait and signal."
        )
    if not has_barrier and (layout := _LAYOUT.search(text)):
        line = text.count("\n", 0, layout.start()) + 1
        raise BadInput(
            f"{source}:{line}: a layout is here, but no barrier. If a helper makes it, paste the helper's "
            "body, with the values of its arguments put in."
        )
    if has_barrier:
        return Content.BARRIERS
    raise BadInput(
        f"{source}:1: this is not a GFXReconstruct capture, a RenderDoc capture, barrier source, a syncval "
        "message or a path."
    )


def of_file(file: pathlib.Path) -> Content:
    if file.suffix.lower() == ".toml":
        return Content.PATH
    try:
        with file.open("rb") as stream:
            head = stream.read(_HEAD)
    except OSError as error:
        raise BadInput(f"Cannot read {file}: {error.strerror}.") from error
    if head.startswith(BINARY_CAPTURES) or _is_capture(head.decode(errors="replace")):
        return Content.CAPTURE
    return of_text(text_of(file), str(file))


def text_of(file: pathlib.Path) -> str:
    return read_text(file, limits.LOG_BYTES)
