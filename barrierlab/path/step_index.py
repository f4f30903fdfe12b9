"""Finds a path's steps by id or by a test, without walking them all again after each edit."""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from copy import copy
from functools import cached_property
from itertools import compress, count, filterfalse
from operator import attrgetter, is_not

from barrierlab.path.steps import Step

Test = Callable[[Step], object]
Classes = tuple[type[Step], ...]
_MOST_REPLACED = 200


def _passing_of(steps: Mapping[int, Step], test: Test, among: Classes) -> list[int]:
    return [at for at, step in steps.items() if isinstance(step, among or Step) and test(step)]


def _shared_start(a: tuple[Step, ...], b: tuple[Step, ...]) -> int:
    return next(compress(count(), map(is_not, a, b)), min(len(a), len(b)))


class Numbering:
    """Where each id stands. Paths with the same ids in the same order share one."""

    def __init__(self, steps: tuple[Step, ...], in_setup: int) -> None:
        self._steps, self._in_setup = steps, in_setup

    @cached_property
    def ids(self) -> list[int]:
        return list(map(attrgetter("id"), self._steps))

    @cached_property
    def positions(self) -> dict[int, int]:
        return dict(zip(self.ids, count()))

    @cached_property
    def numbers(self) -> dict[int, int]:
        return dict(zip(self.ids[self._in_setup :], count(1)))

    @cached_property
    def places(self) -> dict[int, str]:
        setup = {id: f"setup step {number}" for number, id in enumerate(self.ids[: self._in_setup], 1)}
        return setup | {id: f"step {number}" for id, number in self.numbers.items()}


class StepIndex:
    """Positions count through the setup and then the frame. Each table is made when it is first asked for."""

    def __init__(self, setup: tuple[Step, ...], frame: tuple[Step, ...]) -> None:
        self.steps = self._first_steps = setup + frame
        self.numbering = Numbering(self.steps, len(setup))
        # Edited copies share what is known of the first steps, and hold those that they replaced apart.
        self._passing: dict[tuple[Test, Classes], list[int]] = {}
        self._types: list[type[Step]] = []
        self._replaced: dict[int, Step] = {}

    def _among(self, classes: Classes) -> list[int]:
        if not self._types:
            self._types[:] = list(map(type, self._first_steps))
        fitting = {own for own in set(self._types) if issubclass(own, classes)}
        return list(compress(count(), map(fitting.__contains__, self._types))) if fitting else []

    def where(self, test: Test, among: Classes = ()) -> list[Step]:
        return list(map(self.steps.__getitem__, self._positions_where(test, among)))

    def _positions_where(self, test: Test, among: Classes) -> list[int]:
        if (passing := self._passing.get(key := (test, among))) is None:
            tested = self._among(among) if among else count()
            steps = map(self._first_steps.__getitem__, tested) if among else self._first_steps
            passing = self._passing[key] = list(compress(tested, map(test, steps)))
        if new := self._replaced:
            passing = sorted([*filterfalse(new.__contains__, passing), *_passing_of(new, test, among)])
        return passing

    def take_over(self, old: "StepIndex") -> None:
        """Takes what is known of the steps that both begin and end with, where few lie between those."""
        was, now = old.steps, self._first_steps
        head = _shared_start(was, now)
        tail = _shared_start(was[head:][::-1], now[head:][::-1])
        gone, shift = range(head, len(was) - tail), len(now) - len(was)
        new = dict(enumerate(now[head : len(now) - tail], head))
        if len(new) > _MOST_REPLACED:
            return
        ids = old.numbering.ids
        self.numbering.ids = [*ids[:head], *(step.id for step in new.values()), *ids[gone.stop :]]
        for test, among in old._passing.copy():
            passing = old._positions_where(test, among)
            self._passing[test, among] = [
                *passing[: bisect_left(passing, head)],
                *_passing_of(new, test, among),
                *map(shift.__add__, passing[bisect_left(passing, gone.stop) :]),
            ]

    def replaced(self, new: Mapping[int, Step]) -> "StepIndex":
        """The index with other steps at some positions. Each has the id of the one that it replaces."""
        steps = list(self.steps)
        for position, step in new.items():
            steps[position] = step
        index = copy(self)
        index.steps, index._replaced = tuple(steps), {**self._replaced, **new}
        if len(index._replaced) > _MOST_REPLACED:
            index._first_steps, index._passing, index._types, index._replaced = index.steps, {}, [], {}
        return index
