"""A desktop lab for Vulkan synchronization, and its Python API, which docs/python.md describes.

The API is imported at its first use, so that a worker or `barrierlab --help` does not pay for it.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from barrierlab.api import (
        BadInput,
        Cancelled,
        CheckResult,
        FindingInfo,
        GroupInfo,
        LabError,
        Path,
        Refused,
        RepairResult,
        Unavailable,
        check,
        export,
        fix,
        load,
        read_messages,
        read_paste,
        save,
        tighten,
        with_masks,
    )
    from barrierlab.api.accepted import Accepted
    from barrierlab.api.code_scanning import sarif

__version__ = "0.1.0"
__all__ = [
    "Accepted",
    "BadInput",
    "Cancelled",
    "CheckResult",
    "FindingInfo",
    "GroupInfo",
    "LabError",
    "Path",
    "Refused",
    "RepairResult",
    "Unavailable",
    "check",
    "export",
    "fix",
    "load",
    "read_messages",
    "read_paste",
    "sarif",
    "save",
    "tighten",
    "with_masks",
]
_SELDOM = {"Accepted": "barrierlab.api.accepted", "sarif": "barrierlab.api.code_scanning"}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_SELDOM.get(name, "barrierlab.api")), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
