"""Tells what a file or a paste holds."""

import pathlib
import re
from enum import StrEnum

from barrierlab.errors import BadInput
from barrierlab.files import decoded, read_text
from barrierlab.importers import limits
from barrierlab.importers.naming import unescaped
from barrierlab.path.reader import refuse_fence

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
_STEPS = re.compile(r"^[ \t]*(?:steps\s*=\s*\[|\[\[steps\]\])", re.MULTILINE | re.IGNORECASE)
_MESSAGE = re.compile(r"SYNC[-_]HAZARD|(?:READ|WRITE|PRESENT)_(?:AFTER|RACING)_(?:READ|WRITE|PRESENT)")
_WHOLE_MESSAGE = re.compile(r"hazard\s+detected|Hazard\s+[A-Z]+_|prior_(?:usage|access)")
_REUSED_SEMAPHORE = re.compile(r"in\s+use\s+by\s+(?:VkSwapchain|the\s+swapchain)")
_COMMENT = re.compile(r"^[ \t]*//.*|(?<=;)[ \t]*//.*|/\*(?s:.{0,4000}?)\*/", re.MULTILINE)
_CODE = re.compile(
    r"(?:src|dst)_?(?:stage|access)|(?:pipeline|memory|resource|image|buffer)_?barrier|(?:old|new)_?layout"
    r"|subpass_?dependency|submit_?info|queue_?submit|VK_(?:IMAGE_LAYOUT|PIPELINE_STAGE|ACCESS)_"
    r"|ImageLayout::"
    r"|PipelineStageFlag",
    re.IGNORECASE,
)


def _is_capture(text: str) -> bool:
    return bool(_CAPTURE.match(text, endpos=_HEAD) or RENDERDOC_XML.match(text, endpos=_HEAD))


def has_statements(text: str) -> bool:
    """Whether a log or a post holds synchronization code too."""
    lines = text.split("\n") if len(text) <= limits.SOURCE_BYTES else ()
    return any(re.search(r"[=(].*[;,]\s*$", line) and _CODE.search(line) for line in lines if len(line) < 400)


def of_text(text: str, source: str = "paste") -> Content:
    if not text.strip("\ufeff \t\r\n"):
        raise BadInput(f"{source}:1: it is empty.")
    if _is_capture(text):
        return Content.CAPTURE
    if len(text) > limits.LOG_BYTES:
        raise BadInput(f"{source} is larger than the limit of {limits.LOG_BYTES:,} bytes.")
    text = unescaped(text)
    has_code = _CODE.search(text)
    logged = _COMMENT.sub("", text) if has_code and len(text) <= limits.SOURCE_BYTES else text
    logged = logged if _CODE.search(logged) else text
    is_log = _REUSED_SEMAPHORE.search(logged) or (
        _MESSAGE.search(logged) and (_WHOLE_MESSAGE.search(logged) or not has_code)
    )
    if _PATH.search(text) and (_STEPS.search(text) or not (is_log or has_code)):
        refuse_fence(text, source)
        return Content.PATH
    if is_log:
        return Content.MESSAGES
    vuid = re.search(r"Validation Error: \[ (VUID-[\w-]{1,150})", logged)
    if vuid and not has_statements(text):
        line = text.count("\n", 0, text.find(vuid[0])) + 1
        raise BadInput(
            f"{source}:{line}: {vuid[1]} is a message of core validation. Only hazards, and a "
            f"present's semaphore that is still in use, are imported."
        )
    if has_code:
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
    if head.startswith(BINARY_CAPTURES) or _is_capture(decoded(head)):
        return Content.CAPTURE
    return of_text(text_of(file), str(file))


def text_of(file: pathlib.Path) -> str:
    return read_text(file, limits.LOG_BYTES, "replace")
