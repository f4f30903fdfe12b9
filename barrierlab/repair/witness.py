"""Finds orders of execution that a path's barriers allow, other than the usual one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from barrierlab.analysis.check import Analysis
from barrierlab.analysis.findings import Finding, Kind
from barrierlab.path.mentions import mentions
from barrierlab.path.model import Path
from barrierlab.path.steps import Barrier
from barrierlab.repair.flat import SETUP, Unit, flattened, units

_WINDOW = 48  # units of a clean path that are shuffled among themselves
_FARTHEST = 400  # units between the two halves of a hazard

Before = Callable[[Unit, Unit], bool]


@dataclass(frozen=True)
class Order:
    """`forced` and `usual` are paths of one frame, which stands for `frames` frames of the original."""

    caption: str
    forced: Path
    usual: Path
    frames: int


def _ordered(analysis: Analysis) -> Before:
    def before(a: Unit, b: Unit) -> bool:
        apart = b.frame if a.frame == SETUP else b.frame - a.frame
        return any(analysis.steps_ordered(x.id, y.id, max(0, apart)) for x in a.steps for y in b.steps)

    return before


def _protected(analysis: Analysis) -> Before:
    """Whether two units conflict, and something keeps them safe."""
    safe = {(arc.first, arc.second) for arc in analysis.arcs() if arc.safe}
    return lambda a, b: any((x.id, y.id) in safe for x in a.steps for y in b.steps)


def _overtaken(usual: Sequence[Unit], first: int, second: int, before: Before) -> list[Unit] | None:
    """Delays the first unit, and all that must follow it, until the second has run."""
    delayed, kept = [usual[first]], list[Unit]()
    for unit in usual[first + 1 : second + 1]:
        (delayed if any(before(other, unit) for other in delayed) else kept).append(unit)
    if delayed[-1] is usual[second]:
        return None
    return [*usual[:first], *kept, *delayed, *usual[second + 1 :]]


def _latest_first(usual: Sequence[Unit], before: Before) -> Iterator[Unit]:
    for start in range(0, len(usual), _WINDOW):
        window = usual[start : start + _WINDOW]
        needs = {n: {m for m in range(n) if before(window[m], unit)} for n, unit in enumerate(window)}
        while needs:
            chosen = max(n for n, needed in needs.items() if not needed & needs.keys())
            del needs[chosen]
            yield window[chosen]


def legal_reordering(path: Path) -> Order:
    """Runs each command as early as the barriers allow, the later ones first."""
    usual = units(path, 1)
    forced = list(_latest_first(usual, _ordered(Analysis(path))))
    places = path.places()
    moved = next(((new, old) for new, old in zip(forced, usual, strict=True) if new is not old), None)
    caption = (
        "Forced order: every command ran as early as the barriers allow, later ones first, "
        f"so {places[moved[0].steps[0].id]} ran before {places[moved[1].steps[0].id]}."
        if moved
        else "Forced order: the barriers allow only the recorded order."
    )
    return Order(caption, flattened(path, forced, 1), flattened(path, usual, 1), 1)


def _halves(path: Path, usual: Sequence[Unit], finding: Finding) -> tuple[int | None, int | None]:
    in_setup = {step.id for step in path.setup}
    first, second = (
        next(
            (n for n, unit in enumerate(usual) if unit.holds(step, SETUP if step in in_setup else frame)),
            None,
        )
        for step, frame in ((finding.first, 0), (finding.second, finding.frames_apart))
    )
    return first, second


def _past_transition(
    usual: Sequence[Unit], at: int | None, direction: int, resource: str | None
) -> int | None:
    """A transition that keeps the contents leaves no trace, so the access on its far side takes its part."""
    if at is None or not isinstance(usual[at].steps[0], Barrier):
        return at
    beyond = range(at + direction, len(usual) if direction > 0 else -1, direction)
    return next((n for n in beyond if any(m.name == resource for m in mentions(usual[n].steps))), None)


def racing_order(path: Path, finding: Finding) -> Order | str:
    """An order in which a hazard's second access comes first, or why none can be built."""
    assert finding.earlier and finding.later and finding.first and finding.second
    frames = finding.frames_apart + 1
    transition = next((side.step for side in (finding.earlier, finding.later) if side.is_transition), None)
    usual = units(path, frames, transition)
    halves = _halves(path, usual, finding)
    first, second = (
        _past_transition(usual, at, way, finding.resource) for at, way in zip(halves, (-1, 1), strict=True)
    )
    if first is None or second is None:
        return (
            "one side is a layout transition, an ownership transfer, a host read or the presentation "
            "engine, whose effect on the bytes the lab cannot force"
        )
    if first >= second:
        return (
            "both accesses are in one pass or one step, and the lab can reorder only whole passes and steps"
        )
    if second - first > _FARTHEST:
        return f"more than {_FARTHEST} commands lie between the two. Reduce the path to this finding first"
    analysis, places = Analysis(path, frames=frames), path.places()
    earlier, later = (
        places[step if at == half else usual[at].steps[0].id] + f" of frame {frame}" * (frames > 1)
        for step, at, half, frame in (
            (finding.first, first, halves[0], 1),
            (finding.second, second, halves[1], frames),
        )
    )
    caption = f"Forced order: {later} ran before {earlier}, which the barriers allow."
    forced = _overtaken(usual, first, second, _ordered(analysis))
    if forced is None:
        forced = _overtaken(usual, first, second, _protected(analysis))
        effect = {Kind.RAW: "see the old bytes", Kind.WAR: "write too soon", Kind.WAW: "be overwritten"}
        caption = (
            f"Forced order, simulated: the barriers order part of {earlier} before {later}, but still let "
            f"the latter {effect[finding.kind]}. The lab ran it first, to show the bytes that this would "
            "give."
        )
    if forced is None:
        return "the two also have a correct dependency, which any reordering would break"
    if transition and (first, second) == halves and isinstance(path.step(transition), Barrier):
        caption += " What the transition discards was filled with magenta."
    return Order(caption, flattened(path, forced, frames), flattened(path, usual, frames), frames)
