"""Whether the converter is older than the capture. It then drops the calls that it does not know."""

import json
import re

from barrierlab.importers.capture.records import Json, Record

_TOOLS = {"gfxrecon-version": "GFXReconstruct", "vulkan-version": "Vulkan"}


def _version(record: Json, key: str) -> tuple[int, ...]:
    match = re.match(r"\D*(\d{1,9})\.(\d{1,9})\.(\d{1,9})", str(record.get(key)))
    return tuple(map(int, match.groups())) if match else ()


def dropped_calls(header: Json, annotation: Record) -> str | None:
    """The header has the converter's versions, and the annotation `operation` those of the capture layer."""
    if annotation.args.get("label") != "operation":
        return None
    made = json.loads(annotation.args["data"])
    for key, what in _TOOLS.items():
        converter, capture = _version(header, key), _version(made, key)
        if converter and converter < capture:
            older, newer = (".".join(map(str, version)) for version in (converter, capture))
            return (
                f"Calls that gfxrecon-convert does not know: it is of {what} {older}, and the capture of "
                f"{newer}. Convert it with one that is at least as new."
            )
    return None
