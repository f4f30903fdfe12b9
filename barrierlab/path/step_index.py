"""Finds a path's steps by id or by a test, without walking them all again after each edit."""

from collections.abc import Callable, Collection, Mapping
from copy import copy
from functools import cached_property
from itertools import compress, repeat

from barrierlab.path.steps import Step


class Numbering:
    """Where each id stands. Paths with the same ids in the same order share one."""

    def __init__(self, setup: tuple[Step, ...], frame: tuple[Step, ...]) -> None:
        self._setup, self._frame = setup, frame

    @cached_property
    def positions(self) -> dict[int, int]:
        return {step.id: position for position, step in enumerate(self._setup + self._frame)}

    @cached_property
    def numbers(self) -> dict[int, int]:
        return {step.id: number for number, step in enumerate(self._frame, 1)}

    @cached_property
    def places(self) -> dict[int, str]:
        setup = {step.id: f"setup step {number}" for number, step in enumerate(self._setup, 1)}
        return setup | {id: f"step {number}" for id, number in self.numbers.items()}


class StepIndex:
    """Positions count through the setup and then the frame. Each table is made when it is first asked for."""

    def __init__(self, setup: tuple[Step, ...], frame: tuple[Step, ...]) -> None:
        self.steps, self.numbering = setup + frame, Numbering(setup, frame)
        self._passing: dict[Callable[[Step], object], list[int]] = {}

    @cached_property
    def _types(self) -> list[type[Step]]:
        return list(map(type, self.steps))

    def where(self, test: Callable[[Step], object], among: Collection[type[Step]] = ()) -> list[Step]:
        if test not in self._passing:
            is_among = map(frozenset(among).__contains__, self._types) if among else repeat(True)
            tested = list(compress(range(len(self.steps)), is_among))
            self._passing[test] = list(compress(tested, map(test, map(self.steps.__getitem__, tested))))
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
