"""Prepares calls once and replays them in a compiled loop, so that Python is not what is timed."""

import time
from array import array
from collections.abc import Callable, Sequence

from vulkan import ffi

from barrierlab.lowering.values import Call, Counter, Handle
from barrierlab.runtime.gpu.api import Api, VulkanError
from barrierlab.runtime.gpu.arena import Arena, Resolve, address

try:
    from barrierlab.runtime.gpu import _native
except ImportError:  # installed without a C compiler
    _native = None  # type: ignore[assignment]

COMPILED = _native is not None
_CALL, _CHECKED_CALL, _CLOCK = range(3)
_ROW_WORDS, _FIRST_ARGUMENT = 16, 4
_PROTOTYPE = f"int32_t (*)({', '.join(['uint64_t'] * 12)})"
_FNV_PRIME, _WORD = 1099511628211, (1 << 64) - 1


def fnv1a(data: bytes, basis: int) -> int:
    if _native:
        return _native.fnv1a(data, basis)
    for byte in data:
        basis = (basis ^ byte) * _FNV_PRIME & _WORD
    return basis


class Row:
    """A call's arguments as C data. The place of `COMMANDS` is left empty."""

    __slots__ = "arena", "words"

    def __init__(self, api: Api, resolve: Resolve, made: Call) -> None:
        self.arena, values = Arena(resolve), tuple([value for _, value in made.arguments])
        if made.function == "labClock":
            function, arguments, kind = 0, list(values), _CLOCK
        else:
            function, arguments = (
                api.function(made.function),
                api.arguments(self.arena, made.function, values),
            )
            kind = _CALL if ffi.typeof(function).result.kind == "void" else _CHECKED_CALL
        counted = values.index(Counter.DRAW) if made.repeat > 1 and Counter.DRAW in values else 0
        words = array("Q", [kind, address(function), made.repeat, counted, *map(address, arguments)])
        self.words = words.tobytes().ljust(8 * _ROW_WORDS, b"\0")


class Table:
    """Rows, one after the other. `commands` gives the command buffer that a call names."""

    def __init__(self, calls: Sequence[Call], rows: Sequence[Row], commands: Callable[[Handle], int]) -> None:
        self._calls, self._rows = calls, set(rows)
        self._words = array("Q", b"".join([row.words for row in rows]))
        for number, made in enumerate(calls):
            if made.commands:
                self._words[_ROW_WORDS * number + _FIRST_ARGUMENT] = commands(made.commands)
        self._start = self._words.buffer_info()[0]
        self._timelines = [each for row in self._rows for each in row.arena.timelines]
        self._animated = [each for row in self._rows for each in row.arena.animated]

    def set_frame(self, frame: int, animation: int) -> None:
        for pointer, value in self._timelines:
            pointer[0] = max(0, frame * value.stride + value.offset)
        for pointer in self._animated if animation else ():
            pointer[0] = animation & 0xFFFFFFFF

    def replay(self, first: int, count: int) -> int:
        """Returns the nanoseconds for which the record clock ran."""
        replay = _native.replay if _native else _interpret
        failed, result, clocked = replay(self._start + 8 * _ROW_WORDS * first, count)
        if failed >= 0:
            raise VulkanError(self._calls[first + failed].function, result)
        return clocked


def _interpret(start: int, count: int) -> tuple[int, int, int]:
    """As `replay` in _native.c."""
    clocked, words = 0, ffi.cast("uint64_t *", start)
    for row in range(count):
        kind, function, repeat, counted, *arguments = ffi.unpack(words + _ROW_WORDS * row, _ROW_WORDS)
        if kind == _CLOCK:
            clocked += -time.perf_counter_ns() if arguments[0] else time.perf_counter_ns()
            continue
        for _ in range(repeat):
            if (result := ffi.cast(_PROTOTYPE, function)(*arguments)) and kind == _CHECKED_CALL:
                return row, result, clocked
            arguments[counted] += bool(counted)
    return -1, 0, clocked
