"""What must hold of any path, on random render graphs with transient memory, an atlas and ray tracing."""

from functools import cache
from random import Random

import pytest

from barrierlab.analysis.advice import follow
from barrierlab.analysis.check import Analysis, analyze
from barrierlab.analysis.findings import Kind
from barrierlab.analysis.hazards.model import Model
from barrierlab.exporters.picture.summary import picture_svg
from barrierlab.path.commands.ray_tracing import CopyAccelerationStructure, TraceRays
from barrierlab.path.parts import Ref
from barrierlab.path.reader import parse
from barrierlab.path.writer import dumps
from barrierlab.repair.fix import fix
from barrierlab.repair.flat import flattened, units
from barrierlab.repair.serial import serialized
from barrierlab.repair.tighten import tighten
from tests.analysis.render_graphs import render_graph
from tests.analysis.scenes import faults
from tests.analysis.test_aliasing import unordered
from tests.analysis.wrecks import clicked, layout_places, mask_places, wrecked
from tests.passes.hazards import HAZARDS

SEEDS = range(10)


@cache
def fixed(seed):
    return fix(render_graph(seed)).path


def test_fix_ends_clean_and_no_advice_brings_a_fault():
    followed = 0
    for path in map(fixed, SEEDS):
        wide = serialized(path)
        for clean in (path, tighten(path).path, tighten(wide).path):
            assert faults(clean) == [] and not any(unordered(clean))
        for finding in analyze(wide).of_kind(Kind.WASTE)[:6]:
            assert faults(follow(wide, finding.advice)) == [], finding.text
            followed += 1
    assert followed > 30


def test_merged_draws_lose_no_hazard():
    """Of reads that race alike with an alias, all are listed where they are merged, and else the last."""
    for seed in range(60):
        merged = Model(render_graph(seed))
        own, whole = {p.key for p in merged.hazards}, {p.key for p in Model(merged.path, merge=False).broken}
        assert whole <= own and {key[:2] + key[3:] for key in own} == {key[:2] + key[3:] for key in whole}


@pytest.mark.parametrize("seed", SEEDS)
def test_edits_are_followed_and_every_view_answers(seed):
    random, path = Random(seed), fixed(seed)
    analysis = Analysis(path)
    for edit in (clicked, clicked, clicked, wrecked):
        analysis.report(waste=False)
        analysis = analysis.edited(path := edit(path, random))
        assert analysis.report() == Analysis(path).report()
    assert faults(parse(dumps(path))) == faults(path)
    assert all(analysis.hints(*place) for place in list(mask_places(path))[:8])
    assert all(analysis.layout_hints(*place) for place in list(layout_places(path))[:4])
    assert picture_svg(path, None)[0].rstrip().endswith("</svg>")


def test_a_witness_keeps_aliases_and_bottom_levels_apart_for_each_frame():
    for path in map(fixed, SEEDS):
        own = {name: path.buffers[name].but(per_frame=True) for name in ("blas", "tlas")}
        path = path.but(buffers={**path.buffers, **own}, frames_in_flight=2)
        assert faults(flattened(path, units(path, 2), 2)) == []


@pytest.mark.parametrize("name", ["feedback loop", "aliases"])
def test_a_witness_of_a_pass_is_valid(name):
    path = next(twins for twins in HAZARDS if twins.name == name).path(wrong=False)
    assert faults(flattened(path, units(path, 1), 1)) == []


def test_a_traced_copy_must_declare_the_bottom_levels_of_its_original():
    path, tlas, copy = render_graph(0), Ref(name="tlas"), Ref(name="compact")
    steps = CopyAccelerationStructure(src=tlas, dst=copy), TraceRays(acceleration_structure=(copy,))
    path = serialized(path.but(steps=steps))
    assert [finding.rule for finding in analyze(path).faults] == ["bottom-level-not-declared"]
    assert faults(path.but(buffers={**path.buffers, "compact": path.buffers["tlas"]})) == []
