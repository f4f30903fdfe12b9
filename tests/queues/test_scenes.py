"""Each scene has its one fault, its twin has none, and both are repaired, tightened, run and exported."""

import pytest

from barrierlab.analysis.check import analyze
from barrierlab.analysis.picture.picture import Picture
from barrierlab.errors import Refused
from barrierlab.path.legacy import converted
from barrierlab.path.reader import parse
from barrierlab.path.writer import dumps
from barrierlab.repair.fix import fix
from barrierlab.repair.tighten import tighten
from tests.queues.scenes import (
    ANALYZED,
    BLOCKING,
    FILL,
    HAZARDS,
    LEGACY,
    READ,
    RUNNING,
    UNDEFINED,
    WRITTEN,
    event,
    transfer,
)
from tests.support import plain
from tests.validity.twins import build

ALL = HAZARDS + UNDEFINED + RUNNING + BLOCKING + ANALYZED


def each(scenes):
    return pytest.mark.parametrize("scene", scenes, ids=[f"{ALL.index(s)}-{s.rule}" for s in scenes])


def faults(path):
    return [finding for finding in analyze(path).findings if finding.is_fault]


def vuids(verdict):
    return {message.id for message in verdict.messages if message.id.startswith("VUID-")}


@each(ALL)
def test_the_wrong_path_has_its_fault_and_the_twin_none(scene):
    wrong, right = scene.path(wrong=True), scene.path(wrong=False)
    found = faults(wrong)
    assert {(finding.vuid or finding.rule).removeprefix("VUID-") for finding in found} == {scene.rule}
    assert faults(right) == []
    assert plain(parse(dumps(right))) == plain(right)
    assert len(Picture(wrong, found).hazards) == sum(finding.kind.is_hazard for finding in found)


@each(ALL)
def test_tighten_keeps_the_twin_clean(scene):
    assert faults(parse(dumps(tighten(scene.path(wrong=False)).path))) == []


@each(HAZARDS)
@pytest.mark.parametrize("api", ["legacy", "sync2"])
def test_the_twin_stays_clean_in_the_other_api(scene, api):
    assert faults(parse(dumps(converted(scene.path(wrong=False), api)))) == []


def test_a_needless_wait_for_two_events_stays_readable():
    sets = f"{event('set', 'e', WRITTEN)}; {event('set', 'f', WRITTEN)}"
    wait = event("wait", "e", WRITTEN, READ, 'also = "f",')
    assert faults(parse(dumps(tighten(build(f"{sets}; {wait}", LEGACY)).path))) == []


def test_a_transfer_to_another_api_is_never_needless():
    path = build(f"{FILL}; {transfer('a', 'main', 'external', WRITTEN, 'NONE/NONE')}")
    assert not analyze(path).findings and plain(tighten(path).path) == plain(path)


@each([*HAZARDS, *RUNNING, *(s for s in BLOCKING if s.rule[-5:] in ("03259", "03822"))])
def test_fix_mends_it(scene):
    assert faults(fix(scene.path(wrong=True)).path) == []


@each(HAZARDS + UNDEFINED + RUNNING + BLOCKING)
def test_the_twin_is_valid_to_the_layer(scene, checker):
    path = scene.path(wrong=False)
    verdict = checker.validate(path, 4)
    # Layer 1.4.341 takes an event that the host has set for one that vkCmdSetEvent2 has.
    is_host_set = any(step.op == "host_set_event" for step in path.steps)
    assert vuids(verdict) <= ({"VUID-vkCmdWaitEvents2-pEvents-10788"} if is_host_set else set())
    assert not any("stand-in" in text for text in verdict.unchecked)


@each(RUNNING)
def test_the_layer_names_the_same_rule(scene, checker):
    assert f"VUID-{scene.rule}" in vuids(checker.validate(scene.path(wrong=True), 2))


@each(BLOCKING)
def test_what_could_hang_is_refused(scene, checker):
    with pytest.raises(Refused):
        checker.validate(scene.path(wrong=True), 1)
