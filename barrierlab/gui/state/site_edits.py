"""Carries an edit of one step of a capture to the other uses of its call site: they are one line of code."""

from barrierlab.analysis.sites import Sites
from barrierlab.path.mentions import Keys, value_at, with_value
from barrierlab.path.model import Path
from barrierlab.path.steps import Step

_TICKED = (
    "src_stage",
    "src_access",
    "dst_stage",
    "dst_access",
    "stage",
    "access",
    "old_layout",
    "new_layout",
)


def is_capture(path: Path) -> bool:
    return path.captured is not None or bool(path.sites)


def _contents(step: Step | None, keys: Keys) -> object:
    """What a program's code has filled in, or None where the step has no such part."""
    if step is None or (keys and int(keys[1]) >= len(vars(step).get(str(keys[0]), ()))):
        return None
    record = vars(value_at(step, keys))
    return [record.get(name) for name in (*_TICKED, "src", "dst")]


def other_uses(captured: Sites, path: Path, step: Step, keys: Keys) -> list[Step]:
    """Those with the same masks in that part, now and as captured. A site may compute its masks."""
    site = captured.of(step.id, created=keys[:1] == ("dependencies",))
    wanted = [_contents(each.step(step.id), keys) for each in (captured.path, path)]
    ids = (id for id in (site.uses if site else ()) if id != step.id)
    alike = (id for id in ids if [_contents(each.step(id), keys) for each in (captured.path, path)] == wanted)
    return [use for use in map(path.step, alike) if use]


def with_fields(path: Path, steps: list[Step], keys: Keys, fields: dict[str, object]) -> Path:
    return path.with_steps([with_value(step, keys, value_at(step, keys).but(**fields)) for step in steps])
