"""The engine submits whatever does not block, so scrambled paths must be judged and never bring it down."""

from enum import IntFlag, StrEnum
from random import Random

import pytest

from barrierlab.analysis.validity import check
from barrierlab.analysis.validity.final_state import final_state
from barrierlab.errors import BadInput
from barrierlab.path import edits
from barrierlab.path.mentions import with_value
from barrierlab.path.reader import parse
from barrierlab.path.records import Model
from barrierlab.path.writer import dumps
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import RUNNABLE_FORMATS
from barrierlab.spec.names import core
from barrierlab.spec.tables import Access, Format, Layout, Stage
from tools.comparison.generate import synchronized

UNSET = {
    "layout": list(core(Layout)),
    "aspect": list(Aspect),
    **dict.fromkeys(["mip", "mips", "layer", "layers", "size"], (1, 2, 1 << 40)),
}
KEPT = {"id", "op", "label", "extent", "work", "count"}


def leaves(value, keys):
    if isinstance(value, Model):
        for field, inner in value:
            if field not in KEPT:
                yield from leaves(inner, (*keys, field))
    elif isinstance(value, tuple | dict):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, (*keys, key))
    else:
        yield keys, value


def choices(path, field, value, runnable):
    if runnable and isinstance(value, Stage | Access | Layout | Format):
        return sorted(RUNNABLE_FORMATS) if isinstance(value, Format) else core(type(value))
    if isinstance(value, IntFlag | StrEnum):
        return list(type(value))
    if isinstance(value, int):
        return [not value] if isinstance(value, bool) else [0, 1, 2, 4, 500]
    kinds = ([*path.buffers, *path.images, "swapchain"], list(path.semaphores), path.queue_names)
    return UNSET.get(field) or next((names for names in kinds if value in names), [value])


def scrambled(seed, runnable=False):
    """A random path after edits that heed no rule of Vulkan, but that the reader accepts."""
    random = Random(seed)
    path = synchronized(random)
    for _ in range(random.randint(1, 3)):
        ids, way = {random.choice(path.steps).id}, random.randrange(8)
        if way == 0:
            edited = edits.move(path, ids, random.randrange(len(path.steps)))
        elif way == 1:
            edited = random.choice([edits.delete, edits.duplicate])(path, ids)
        else:
            table = random.choice(["steps"] * 5 + ["images"])
            keys, value = random.choice([*leaves(getattr(path, table), (table,)), (("repeat",), True)])
            edited = with_value(path, keys, random.choice(choices(path, keys[-1], value, runnable)))
        try:
            path = parse(dumps(edited))
        except BadInput:
            continue
    return path


def test_every_scrambled_path_is_judged():
    outcomes = set()
    for seed in range(100):
        path = scrambled(seed)
        findings = check(path)
        assert {held.part.name for held in final_state(path).after_frames} == {*path.buffers, *path.images}
        assert all(finding.text.endswith(".") and "{" not in finding.text for finding in findings)
        outcomes |= {(finding.kind, finding.blocks) for finding in findings}
    assert outcomes >= {("invalid", True), ("invalid", False), ("undefined", False)}


@pytest.mark.parametrize("seed", range(15))
def test_what_does_not_block_runs_and_what_is_called_valid_raises_no_vuid(seed, checker):
    candidates = (scrambled(100 * seed + n, runnable=True) for n in range(100))
    path = next(path for path in candidates if not any(finding.blocks for finding in check(path)))
    raised = [message.id for message in checker.validate(path, 2).messages if message.id.startswith("VUID-")]
    assert not raised or any(finding.kind == "invalid" for finding in check(path)), raised
