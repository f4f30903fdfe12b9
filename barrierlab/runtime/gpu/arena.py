"""Converts plain-data values to C data. An arena owns all the memory that its values point to."""

from collections.abc import Callable
from functools import cache
from typing import Any

from vulkan import ffi

from barrierlab.lowering.shaders.compiler import Shader, spirv
from barrierlab.lowering.values import Array, Const, Counter, Legacy, Struct, TimelineValue, Words
from barrierlab.runtime.gpu.declarations import c_type, constant
from barrierlab.spec.names import c_names
from barrierlab.spec.tables import Format, Layout

Resolve = Callable[[Any], Any]
_NAMED = Const, Layout, Format


@cache
def number(value: Const | Layout | Format) -> int:
    names = value.names if isinstance(value, Const) else c_names(value)
    return sum(map(constant, names)) % (1 << 64)  # the package's VK_WHOLE_SIZE is -1


def address(pointer: Any) -> int:
    return int(ffi.cast("uintptr_t", pointer))


@cache
def _fields(type: Any) -> dict[str, Any]:
    return {name: field.type for name, field in type.fields}


class Arena:
    """Besides the values of `lowering.values`, it takes C data as it is, and a handle as its address."""

    def __init__(self, resolve: Resolve = lambda value: value) -> None:
        """`resolve` turns handles, families and whatever else depends on the run into plain values."""
        self._resolve = resolve
        self._kept: list[Any] = []
        self.timelines: list[tuple[Any, TimelineValue]] = []  # where each stands, as a pointer
        self.animated: list[Any] = []

    def _new(self, type: str, initial: Any = None) -> Any:
        self._kept.append(ffi.new(c_type(type), initial))
        return self._kept[-1]

    def _put(self, holder: Any, key: str | int, type: Any, value: Any) -> None:
        place, kind = ffi.addressof(holder, key), type.kind
        if kind in ("struct", "union"):
            self._fill(place, type, value)
        elif kind == "array":
            for index, item in enumerate(value.items):
                self._put(place[0], index, type.item, item)
        elif isinstance(value, TimelineValue):
            self.timelines.append((place, value))
        elif value is Counter.ANIMATION:
            self.animated.append(place)
        else:
            place[0] = self.convert(type, value)

    def _fill(self, pointer: Any, type: Any, value: Struct) -> None:
        types = _fields(type)
        for name, inner in value.fields:
            self._put(pointer, name, types[name], inner)
            if isinstance(inner, Shader):
                pointer.codeSize = len(spirv(inner))

    def _pointee(self, value: Any) -> Any:
        if isinstance(value, Struct):
            pointer = self._new(f"{value.type} *")
            self._fill(pointer, c_type(value.type), value)
            return pointer
        if isinstance(value, Array):
            items = self._new(f"{value.type}[]", len(value.items))
            for index, item in enumerate(value.items):
                self._put(items, index, c_type(value.type), item)
            return items
        if isinstance(value, Words):
            return self._new("uint32_t[]", [value.word] * value.count)
        if isinstance(value, str | Shader):
            return self._new("char[]", value.encode() if isinstance(value, str) else spirv(value))
        self._kept.append(value)
        return value or 0

    def convert(self, type: Any, value: Any) -> Any:
        """For a parameter or a field that is a number or a pointer."""
        value = self._resolve(value)
        if value.__class__ is int:
            return ffi.cast(type, value) if type.kind == "pointer" else value
        if type.kind in ("pointer", "function"):
            return ffi.cast(type, self._pointee(value))
        if isinstance(value, _NAMED):
            return number(value)
        if isinstance(value, Legacy):
            return int(value.mask)
        return value if isinstance(value, float) else 0 if value is Counter.DRAW else int(value)
