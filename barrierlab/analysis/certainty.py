"""Decides which faults of an incomplete path are certain, and says what could not be checked.

A fault is certain only if it holds however the unknown parts turn out. The other reading of such a path,
for advice, is in `hazards.blind_spots`.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property

from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.compile.memory_access import MemoryAccess
from barrierlab.analysis.compile.ranges import merged
from barrierlab.analysis.compile.records import Pair
from barrierlab.analysis.compile.stream import Placed
from barrierlab.analysis.findings import Finding, Kind, StepAccess
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.hazards.search import find_chain
from barrierlab.analysis.validity.masks import is_stray_access
from barrierlab.path import steps as ops
from barrierlab.path.memory import shared_spans
from barrierlab.path.model import Path
from barrierlab.words import plural

_SYNCHRONIZATION = ops.WITH_ENTRIES | ops.ResetEvent | ops.BeginRenderPass | ops.HostStep


class _Guesses:
    def __init__(self, frame: Frame, unread: Collection[int], model: Model | None) -> None:
        self._frame, self._path, self._unread, self._model = frame, frame.path, unread, model

    @cached_property
    def _placed(self) -> list[Placed]:
        return [placed for stream in self._frame.streams for placed, _ in stream]

    @cached_property
    def _index(self) -> dict[int, int]:
        return {placed.id: index for index, placed in enumerate(self._placed)}

    @cached_property
    def _guessed_synchronization(self) -> list[int]:
        steps = (placed.step for placed in self._placed)
        return [n for n, step in enumerate(steps) if step.in_doubt and isinstance(step, _SYNCHRONIZATION)]

    @cached_property
    def _unseen_accesses(self) -> list[int]:
        steps = (placed.step for placed in self._placed)
        return [n for n, step in enumerate(steps) if step.in_doubt or step.id in self._unread]

    def _at(self, step: int | None) -> Placed | None:
        return self._placed[self._index[step]] if step in self._index else None

    def _any_between(self, indices: list[int], finding: Finding) -> bool:
        """A submit stands behind its commands, and its waits come before them."""
        first, second = self._at(finding.first), self._at(finding.second)
        if finding.frames_apart or second is None:
            return bool(indices)
        ends = [self._index[placed.id] if placed else 0 for placed in (first, second)]
        if first is None or first.submit is not second.submit:
            ends += [self._index[p.submit.id] for p in (first, second) if p and p.submit]
        return bisect_left(indices, min(ends)) < bisect_right(indices, max(ends))

    def _upper_bounds(self, step: int | None, resource: str | None) -> list[MemoryAccess]:
        found = self._frame.items[step][1] if step in self._frame.items else ()
        return [use for use in found if use.accessed and use.part.name == resource]

    def _accessed(self, side: StepAccess) -> set[str | None]:
        bounds = self._upper_bounds(side.step, side.part.name)
        return {use.accessed for use in bounds if (use.part, use.access) == (side.part, side.access)}

    @cached_property
    def _broken(self) -> dict[object, list[Pair]]:
        found: dict[object, list[Pair]] = {}
        for pair in self._model.hazards if self._model else ():
            found.setdefault(pair.key, []).append(pair)
        return found

    def _pairs(self, hazard: Finding) -> list[Pair]:
        key = hazard.kind, hazard.resource, hazard.first, hazard.second, hazard.frames_apart
        return self._broken.get(key, [])

    def _may_not_meet(self, hazard: Finding, a: StepAccess, b: StepAccess) -> bool:
        """Two accesses are sure to meet if each is sure to happen, and wherever the vaguer one falls."""
        of_a, of_b = self._accessed(a), self._accessed(b)
        if "possibly" in of_a | of_b or (of_a and of_b):
            return True
        if not of_a and not of_b:
            return False
        if self._frame.aliasing.space(a.part.name) != self._frame.aliasing.space(b.part.name):
            return (a if of_a else b).part.name in self._path.buffers  # any texel overlaps all of an alias
        vague = a if of_a else b
        bounds = self._upper_bounds(vague.step, vague.part.name)
        partly = merged(span for use in bounds if use.part == vague.part for span in use.spans)
        return merged(shared_spans(partly, [pair.span for pair in self._pairs(hazard)])) != partly

    def _lacks_only_visibility(self, pair: Pair) -> bool:
        assert self._model
        return find_chain(self._model.graph, pair.first, pair.second, pair.span, True, False) is not None

    @cached_property
    def _owner_in_doubt(self) -> set[str]:
        """What passes between queue families, where an upper bound may take bytes that it does not reach."""
        families: defaultdict[str, set[str]] = defaultdict(set)
        bounded: set[str] = set()
        for placed, accesses in self._frame.items.values() if self._frame.has_upper_bounds else ():
            bounded.update(access.part.name for access in accesses if access.accessed)
            entries = (entry for entry in getattr(placed.step, "barriers", ()) if entry.src_queue)
            names = (*(a.part.name for a in accesses), *(e.resource.name for e in entries if e.resource))
            for name in names if placed.submit else ():
                families[name].add(self._path.family_id(placed.queue))
        return {n for n in bounded if len(families[n]) > 1 and self._path.resource(n).sharing == "exclusive"}

    def __call__(self, finding: Finding) -> bool:
        if not finding.kind.is_fault:
            return False
        if is_stray_access(finding.rule):  # an access outside its stages is wrong wherever it stands
            return False
        if any(placed and placed.step.assumed for placed in map(self._at, (finding.first, finding.second))):
            return True
        if finding.kind == Kind.INVALID and not finding.when_run:
            return any(u.accessed == "possibly" for u in self._upper_bounds(finding.second, finding.resource))
        if self._any_between(self._guessed_synchronization, finding):
            return True
        unseen = bool(self._path.left_out) or self._any_between(self._unseen_accesses, finding)
        if finding.earlier and finding.later:
            # An unseen read of the first write would stand in for the second one's access scope.
            if (
                unseen
                and finding.kind == Kind.WAW
                and all(map(self._lacks_only_visibility, self._pairs(finding)))
            ):
                return True
            return self._may_not_meet(finding, finding.earlier, finding.later)
        if finding.resource in self._owner_in_doubt:
            return True
        bounds = self._upper_bounds(finding.second, finding.resource)
        if finding.kind == Kind.UNDEFINED:  # an unseen write may define them, and a partial discard not all
            return unseen or bool(bounds or self._upper_bounds(finding.first, finding.resource))
        return any(use.accessed == "possibly" for use in bounds)


def rests_on_guess(
    frame: Frame, unread: Collection[int] = (), model: Model | None = None
) -> Callable[[Finding], bool]:
    """A test of whether a fault would go if the unknown parts of the path turned out well.

    `unread` holds the steps whose GLSL may differ from their declared uses. Only hazards need the `model`.
    """
    return _Guesses(frame, unread, model)


def _steps_text(frame: Frame, steps: list[int]) -> str:
    return frame.places[steps[0]] + (f" and {len(steps) - 1:,} more" if len(steps) > 1 else "")


def gaps(frame: Frame, unread: Collection[int]) -> Iterator[Finding]:
    """A note for each thing that analysis could not see."""
    path = frame.path
    for sentence in path.left_out:
        yield Finding(Kind.NOTE, f"Left out by the import, and not checked: {sentence}", rule="left-out")
    in_doubt = path.steps_in_doubt
    if steps := [step.id for step in in_doubt if step.assumed]:
        text = (
            f"What {_steps_text(frame, steps)} {'does' if len(steps) == 1 else 'do'} is a guess of the "
            "import."
        )
        yield Finding(Kind.NOTE, text, second=steps[0], rule="assumed")
    if steps := [step.id for step in in_doubt if not step.assumed]:
        text = f"The import could not see all that happens at {_steps_text(frame, steps)}."
        yield Finding(Kind.NOTE, text, second=steps[0], rule="incomplete")
    if steps := sorted(frame.order.keys() & unread, key=frame.order.__getitem__):
        text = f"Analysis reads the declared accesses of {_steps_text(frame, steps)}, and not the GLSL."
        remedy = "To compare the two, the GLSL must compile and glslang be installed (`barrierlab setup`)."
        yield Finding(Kind.NOTE, f"{text} {remedy}", second=steps[0], rule="glsl-unread")


def unchecked(gaps: Iterable[Finding], possible: int) -> tuple[str, ...]:
    """A sentence for each gap, and one for so many possible faults."""
    undecided = f"{plural(possible, 'possible fault')} could be neither confirmed nor ruled out."
    return *(gap.text for gap in gaps), *[undecided] * bool(possible)


def approximations(path: Path) -> Iterator[Finding]:
    if path.approximated:
        text = (
            f"The import approximated {plural(len(path.approximated), 'thing')}: `approximated` in the "
            "path file says what."
        )
        yield Finding(Kind.NOTE, text, rule="approximated")
