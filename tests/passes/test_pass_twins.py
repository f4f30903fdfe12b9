"""Each faulty pass against its clean twin: in analysis, after repairs, and under the layer."""

import pytest

from barrierlab.analysis.check import analyze
from barrierlab.analysis.findings import Kind
from barrierlab.errors import Refused, Unavailable
from barrierlab.lowering.program import lower
from barrierlab.path.features import features
from barrierlab.repair.fix import fix
from barrierlab.repair.tighten import tighten
from tests.passes.hazards import HAZARDS, RATES
from tests.passes.invalid import BLOCKING, INVALID, UNDEFINED
from tests.passes.twins import g, held, onto, render_pass, twins

# By the clean twin's name, what layer 1.4.341 says of it. docs/syncval.md gives the reasons.
LOUD = {
    "write mask": "SYNC-HAZARD-WRITE-AFTER-READ",
    "view mask": "SYNC-HAZARD-READ-AFTER-WRITE",
    "subpasses with their own views": "SYNC-HAZARD-WRITE-RACING-WRITE",
    "resolve of depth alone": "03185",  # lavapipe lacks independentResolveNone
    **dict.fromkeys(("local read of depth", "local read of depth alone", "local read of stencil"), "09652"),
}
UNSEEN = {"barrier of all views", "aspect of a clear"}


def each(cases):
    return pytest.mark.parametrize("pair", cases, ids=[pair.name for pair in cases])


def faults(path):
    """Possible ones too."""
    return [f for f in analyze(path, waste=False).findings if f.kind != Kind.NOTE]


@each(HAZARDS + RATES + UNDEFINED + INVALID + BLOCKING)
def test_only_the_wrong_twin_has_the_fault(pair):
    assert any(finding.rule.endswith(pair.rule) for finding in faults(pair.path(wrong=True)))
    assert faults(pair.path(wrong=False)) == []


@each(HAZARDS + RATES)
def test_fix_mends_the_hazard_and_tighten_makes_none(pair):
    assert all(finding.rule.endswith(pair.rule) for finding in faults(pair.path(wrong=True)))
    assert faults(tighten(fix(pair.path(wrong=True)).path).path) == []
    assert faults(tighten(pair.path(wrong=False)).path) == []


@each(HAZARDS + UNDEFINED + INVALID + BLOCKING)
def test_the_layer_accepts_the_clean_twin(pair, checker):
    said = {message.id for message in checker.validate(pair.path(wrong=False), 1).messages}
    assert {id for id in said if not id.endswith(LOUD.get(pair.name, "?"))} == set()


@each([pair for pair in INVALID if pair.name not in UNSEEN])
def test_the_layer_names_the_same_rule(pair, checker):
    assert any(
        message.id.endswith(pair.rule) for message in checker.validate(pair.path(wrong=True), 1).messages
    )


@each(BLOCKING)
def test_what_could_crash_a_driver_is_refused(pair, checker):
    with pytest.raises(Refused):
        checker.validate(pair.path(wrong=True), 1)


@each(RATES)
def test_a_device_without_the_attachment_says_so(pair, checker):
    with pytest.raises(Unavailable, match=r"attachmentFragmentShadingRate|fragmentDensityMap"):
        checker.validate(pair.path(wrong=False), 1)


def test_a_race_beside_the_render_area_is_only_possible():
    pairs = [pair for pair in HAZARDS if pair.rule == "outside-render-area"]
    assert [finding.certain for pair in pairs for finding in faults(pair.path(wrong=True))] == [False, False]


@pytest.mark.parametrize("name", ["view mask", "store op after a suspension"])
def test_such_a_pass_is_timed_as_one_step(name):
    """A timestamp within it would take a query for each view, or stand between its parts."""
    path = next(pair for pair in HAZARDS if pair.name == name).path(wrong=False)
    program = lower(path, per_step=True)
    timed = [step for stamps in program.stamps for step, _ in stamps.steps]
    assert timed == [
        step.id for step in path.steps if step is path.steps[0] or step.op in ("barrier", "copy")
    ]


def test_a_clear_writes_just_its_rectangle(runner):
    body = 'clear_attachments color = "p", origin = [2, 3], extent = [4, 1], value = 0x01020304'
    path = twins("", "", onto("p", body=body, settings=["origin = [1, 1]"]), head='readback = ["p"]').path(
        False
    )
    texels = memoryview(runner.hash(path, 1, contents=True).contents[0].data).cast("I")
    assert [at for at, texel in enumerate(texels) if texel == 0x01020304] == [26, 27, 28, 29]


@pytest.mark.parametrize(
    ("fields", "body", "feature"),
    [
        ("view_mask = 1", "draw", "multiview"),
        ("view_mask = 1", 'draw geometry.uniform = "a"', "multiviewGeometryShader"),
        ("", f"draw fragment.input = {g('p')}", "dynamicRenderingLocalRead"),
    ],
)
def test_a_pass_implies_its_features(fields, body, feature):
    assert feature in features(
        twins("", "", onto("p", body=body, settings=filter(None, [fields]))).path(False)
    )
    assert feature not in features(twins("", "", onto("p")).path(False))


def test_without_colours_resolve_names_the_depth_resolve():
    short, full = (
        twins("", "", render_pass([held("z4"), held("z")], [f'depth = "z4", {key} = {value}'])).path(False)
        for key, value in (("resolve", '["z"]'), ("depth_resolve", '"z"'))
    )
    assert short.steps[0].subpasses == full.steps[0].subpasses
