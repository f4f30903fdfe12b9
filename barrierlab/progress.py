"""Lets long work tell how far it is, and lets the caller cancel it there."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
Listener = Callable[[str, int, int], None]  # what is being done, how many are done, and of how many

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_WORTH_REPORTING = 64
_BETWEEN_REPORTS = 16  # a few milliseconds of the slowest work, for which the window may be waiting


class Cancelled(Exception):
    """A listener raises this to end the work."""


@contextmanager
def reporting_to(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(what: str, done: int = 0, total: int = 0) -> None:
    if listener := _listener.get():
        listener(what, done, total)


def tracked(items: Collection[T], what: str) -> Iterator[T]:
    remaining = iter(items)
    if len(items) < _WORTH_REPORTING or _listener.get() is None:
        return remaining

    def reporting() -> Iterator[T]:
        for done in range(0, len(items), _BETWEEN_REPORTS):
            report(what, done, len(items))
            yield from islice(remaining, _BETWEEN_REPORTS)

    return reporting()
