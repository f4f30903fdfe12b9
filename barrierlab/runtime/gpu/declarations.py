"""Vulkan's types and constants by name: from the `vulkan` package, or else from missing.h."""

import re
from functools import cache
from importlib.resources import files
from typing import Any

import cffi
import vulkan

_HEADER = files(__package__) / "missing.h"


@cache
def _missing() -> cffi.FFI:
    """Parsing takes a while, and few paths need it."""
    ffi = cffi.FFI()
    ffi.cdef(_HEADER.read_text("utf-8"))
    return ffi


@cache
def _missing_constants() -> dict[str, str]:
    return dict(re.findall(r"#define (\w+) (\S+)", _HEADER.read_text("utf-8")))


@cache
def c_type(name: str) -> Any:
    try:
        return vulkan.ffi.typeof(name)
    except vulkan.ffi.error:
        return _missing().typeof(name)


def constant(name: str) -> int:
    """missing.h comes first: it also corrects the package."""
    return int(_missing_constants().get(name) or getattr(vulkan, name))
