"""Finds a path's steps by id or by a test, without walking them all again after each edit."""

from collections.abc import Callable, Mapping
from copy import copy
from functools import cached_property
from itertools import compress, count, filterfalse
from operator import attrgetter

from barrierlab.path.steps import Step

_MOST_REPLACED = 200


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
        self._passing: dict[object, list[int]] = {}
        self._types: list[type[Step]] = []
        self._replaced: dict[int, Step] = {}

    def _among(self, classes: tuple[type[Step], ...]) -> list[int]:
        if not self._types:
            self._types[:] = list(map(type, self._first_steps))
        fitting = {own for own in set(self._types) if issubclass(own, classes)}
        return list(compress(count(), map(fitting.__contains__, self._types))) if fitting else []

    def where(self, test: Callable[[Step], object], among: tuple[type[Step], ...] = ()) -> list[Step]:
        if (passing := self._passing.get(key := (test, among))) is None:
            tested = self._among(among) if among else count()
            steps = map(self._first_steps.__getitem__, tested) if among else self._first_steps
            passing = self._passing[key] = list(compress(tested, map(test, steps)))
        if new := self._replaced:
            own = (at for at, step in new.items() if isinstance(step, among or Step) and test(step))
            passing = sorted([*filterfalse(new.__contains__, passing), *own])
        return list(map(self.steps.__getitem__, passing))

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
