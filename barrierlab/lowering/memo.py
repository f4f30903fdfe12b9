"""A dictionary that computes what it lacks. A hit costs no Python call, unlike a cached method's."""

from collections.abc import Callable
from inspect import ismethod
from typing import Any, TypeVar
from weakref import WeakMethod

K = TypeVar("K")
V = TypeVar("V")


class Memo(dict[K, V]):
    """It holds a method weakly, as its owner holds it: only a full collection would free the two."""

    def __init__(self, compute: Callable[[K], V]) -> None:
        self._compute: Callable[[], Any] = WeakMethod(compute) if ismethod(compute) else lambda: compute

    def __missing__(self, key: K) -> V:
        value: V = self._compute()(key)
        self[key] = value
        return value
