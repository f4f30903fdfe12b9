"""Finds a path's steps by id or by a test, without walking them all again after each edit."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import cached_property
from itertools import compress, count
from operator import attrgetter

from barrierlab.path.steps import Step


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
        self.steps = setup + frame
        self.numbering = Numbering(self.steps, len(setup))
        self._passing: dict[Callable[[Step], object], list[int]] = {}

    @cached_property
    def _types(self) -> list[type[Step]]:
        return list(map(type, self.steps))

    def _among(self, classes: tuple[type[Step], ...]) -> Sequence[int]:
        fitting = {own for own in set(self._types) if issubclass(own, classes)}
        return list(compress(count(), map(fitting.__contains__, self._types))) if fitting else ()

    def where(self, test: Callable[[Step], object], among: tuple[type[Step], ...] = ()) -> list[Step]:
        if test not in self._passing:
            tested = self._among(among) if among else range(len(self.steps))
            steps = map(self.steps.__getitem__, tested) if among else self.steps
            self._passing[test] = list(compress(tested, map(test, steps)))
        return [self.steps[position] for position in self._passing[test]]

    def replaced(self, new: Mapping[int, Step]) -> "StepIndex":
        """The index with other steps at some positions. Each has the id of the one that it replaces."""
        steps = list(self.steps)
        for position, step in new.items():
            steps[position] = step
        index = copy(self)
        index.steps = tuple(steps)
        index.__dict__.pop("_types", None)
        index._passing = {
            test: sorted([at for at in passing if at not in new] + [at for at in new if test(new[at])])
            for test, passing in self._passing.copy().items()
        }
        return index
