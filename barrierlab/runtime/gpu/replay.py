"""Calls prepared once and replayed by a compiled loop, so that Python is not what is timed."""

import time
from array import array
from collections.abc import Sequence
from typing import Any

from vulkan import ffi

from barrierlab.lowering.values import Call, Counter
from barrierlab.runtime.gpu.api import Api, VulkanError
from barrierlab.runtime.gpu.arena import Arena, address

try:
    from barrierlab.runtime.gpu import _native
except ImportError:  # installed without a C compiler
    _native = None

COMPILED = _native is not None
_CALL, _CHECKED_CALL, _CLOCK = range(3)
_ROW_WORDS = 16
_FNV_PRIME, _WORD = 1099511628211, (1 << 64) - 1


def fnv1a(data: bytes, basis: int) -> int:
    if _native:
        return int(_native.fnv1a(data, basis))
    for byte in data:
        basis = (basis ^ byte) * _FNV_PRIME & _WORD
    return basis


class Table:
    def __init__(self, api: Api, arena: Arena, calls: Sequence[Call]) -> None:
        self.arena = arena
        self._calls = calls
        self._prepared: list[tuple[Any, list[Any], int]] = []
        self._rows = array("Q")
        for made in calls:
            values = tuple(value for _, value in made.arguments)
            if made.function == "labClock":
                function, arguments, kind = None, list(values), _CLOCK
            else:
                function, arguments = api.function(made.function), api.arguments(arena, made.function, values)
                kind = _CALL if ffi.typeof(function).result.kind == "void" else _CHECKED_CALL
            counted = next((n for n, value in enumerate(values) if value is Counter.DRAW), 0)
            self._prepared.append((function, arguments, counted))
            row = [kind, address(function or 0), made.repeat, counted, *map(address, arguments)]
            self._rows.extend(row + [0] * (_ROW_WORDS - len(row)))
        self._start = self._rows.buffer_info()[0]

    def replay(self) -> int:
        """Returns the nanoseconds for which the record clock ran."""
        failed, result, clocked = (
            _native.replay(self._start, len(self._calls)) if _native else self._interpret()
        )
        if failed >= 0:
            raise VulkanError(self._calls[failed].function, result)
        return int(clocked)

    def _interpret(self) -> tuple[int, int, int]:
        clocked = 0
        for row, (function, arguments, counted) in enumerate(self._prepared):
            if function is None:
                clocked += -time.perf_counter_ns() if arguments[0] else time.perf_counter_ns()
                continue
            for index in range(self._calls[row].repeat):
                if counted:
                    arguments[counted] = index
                if result := function(*arguments):
                    return row, result, clocked
        return -1, 0, clocked
