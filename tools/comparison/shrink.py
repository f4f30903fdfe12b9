"""Makes a path smaller while it still shows a failure."""

from collections.abc import Callable, Iterator

from barrierlab.analysis.check import analyze
from barrierlab.analysis.compile.stream import walk
from barrierlab.path import edits
from barrierlab.path import steps as ops
from barrierlab.path.commands.shaders import FragmentUses, Uses
from barrierlab.path.mentions import mentions
from barrierlab.path.model import SWAPCHAIN, Path
from tools.comparison.generate import is_valid

_LONGEST_CUT = 5  # enough for a pass


def shrink(path: Path, shows: Callable[[Path], bool]) -> Path:
    """No one cut of the result still shows it, without bringing invalid usage or more hazards."""
    most = len(analyze(path, waste=False).faults_as_stated)
    position = untouched = 0
    cuts = list(_cuts(path))
    while untouched < len(cuts):
        smaller = edits.without_unused(cuts[position % len(cuts)])
        if (
            is_valid(smaller)
            and len(analyze(smaller, waste=False).faults_as_stated) <= most
            and shows(smaller)
        ):
            path, untouched, cuts = smaller, 0, list(_cuts(smaller))
        else:
            position, untouched = position + 1, untouched + 1
    return path


def _cuts(path: Path) -> Iterator[Path]:
    for field, plain in (("readback", ()), ("frames_in_flight", 1), ("api", "sync2")):
        if getattr(path, field) != plain:
            yield path.but(**{field: plain})
    steps = path.all_steps
    if any(isinstance(step, ops.Acquire) for step in steps):
        yield _offscreen(path)
    for length in range(_LONGEST_CUT, 0, -1):
        for start in range(len(steps) - length + 1):
            yield edits.delete(path, {step.id for step in steps[start : start + length]})
    for step in steps:
        for field in ("barriers", "dependencies", "wait", "signal"):
            held = () if isinstance(step, ops.Acquire) else getattr(step, field, ())
            for index in range(len(held)):
                yield edits.set_value(path, step.id, (field,), held[:index] + held[index + 1 :])
        if isinstance(step, ops.Draw):
            bare = step.but(
                vertex=Uses(), fragment=FragmentUses(), vertex_buffer=(), index_buffer=None, indirect=None
            )
            if bare != step:
                yield edits.replace_step(path, bare)


def _offscreen(path: Path) -> Path:
    """Acquire, present and all that goes with them, which can only be cut together."""
    gone = set()
    for placed in walk(path, path.steps):
        named = mentions((placed.step, placed.inside and placed.inside.begin))
        if isinstance(placed.step, ops.Acquire | ops.Present) or any(m.name == SWAPCHAIN for m in named):
            gone.add(placed.step.id)
    semaphores = {
        m.name for step in path.steps if step.id in gone for m in mentions(step) if m.kind == "semaphore"
    }

    def kept(step: ops.Step) -> tuple[ops.Step, ...]:
        if isinstance(step, ops.Submit):
            wait, signal = (
                tuple(u for u in uses if u.semaphore not in semaphores) for uses in (step.wait, step.signal)
            )
            return (step.but(wait=wait, signal=signal),)
        return () if step.id in gone else (step,)

    return edits.rewrite(path, kept)
