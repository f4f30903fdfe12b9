"""Follows execution dependency chains forward, for the operations on semaphores and events.

A set of operations is a vector clock. Operations of one kind are held back by the same stages and come one
after another on a queue, so whatever follows one of them follows all earlier ones too.
See #synchronization-dependencies-chains.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence

Clock = dict[Hashable, int]  # for each kind of operation, the number of the latest
Crossing = list[tuple[int, Clock]]  # what a dependency holds back: stages, and the operations before them
StagePairs = Sequence[tuple[int, int]]  # the first and the second scope of each entry of a call


def join(clock: Clock, other: Mapping[Hashable, int]) -> Clock:
    """Changes and returns `clock`."""
    for kind, number in other.items():
        if number > clock.get(kind, 0):
            clock[kind] = number
    return clock


class Chains:
    """Operations, by the stages of later work that they precede."""

    def __init__(self) -> None:
        self.by_stages: dict[int, Clock] = {}

    def before(self, stages: int) -> Clock:
        found: Clock = {}
        for held, clock in self.by_stages.items():
            if held & stages:
                found = join(found, clock) if found else clock.copy()
        return found

    def add(self, crossing: Iterable[tuple[int, Clock]]) -> None:
        for stages, clock in crossing:
            if clock:
                join(self.by_stages.setdefault(stages, {}), clock)

    def cross(self, pairs: StagePairs) -> None:
        """The entries of one call do not chain with each other."""
        self.add([(second, self.before(first)) for first, second in pairs])
