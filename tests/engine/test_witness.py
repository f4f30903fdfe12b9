"""Forced orders, and cutting a path down to one finding."""

import pytest

from barrierlab.analysis.check import analyze
from barrierlab.path import edits
from barrierlab.path import steps as ops
from barrierlab.path.model import Buffer
from barrierlab.path.parts import Ref
from barrierlab.repair.reduce import reduce
from barrierlab.runtime.worker.witness import witness
from tests.support import case, preset


@pytest.mark.parametrize(
    ("broken", "twin"),
    [
        ("compute_to_vertex_late", "compute_to_vertex"),
        ("compute_war_miss", "compute_war"),
        ("clear_then_copy_miss", "clear_then_copy"),
        ("external_dependency_implicit", "external_dependency"),
        ("async_compute_no_wait", "async_compute"),
        ("vertex_upload_no_index", "vertex_upload"),
        ("render_then_sample_no_source", "render_then_sample"),
        ("texture_upload_layout_only", "texture_upload"),
    ],
)
def test_a_hazard_shows_in_the_bytes_and_its_twin_keeps_them(broken, twin, checker):
    wrong, right = (witness(checker, preset(name)) for name in (broken, twin))
    assert (wrong.hashes.matched, right.hashes.matched) == (0, 1)
    assert [each.part.name for each in wrong.hashes.contents] == [ref.name for ref in preset(broken).readback]
    assert wrong.hashes.right == checker.hash(preset(broken), 1).right


def test_a_path_that_reads_nothing_back_still_gets_a_witness(checker):
    wrong, right = (witness(checker, case(name)) for name in ("ranges_overlap", "ranges_disjoint"))
    assert (wrong.hashes.matched, right.hashes.matched) == (0, 1)


def test_a_write_that_is_ordered_but_not_visible_is_called_simulated(checker):
    seen = witness(checker, preset("compute_to_compute_no_access"))
    assert seen.caption.startswith("Forced order, simulated") and seen.hashes.matched == 0


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("myth_swapchain_top_of_pipe", "presentation engine"),
        ("gbuffer_subpass_shader_read", "one pass"),
        ("final_layout_twice", "no right bytes"),
    ],
)
def test_where_no_order_can_be_built_it_says_so(name, reason, checker):
    seen = witness(checker, preset(name))
    assert seen.hashes is None and seen.caption.startswith("No forced order") and reason in seen.caption


def test_reducing_keeps_the_two_accesses_and_the_barrier_at_fault(checker):
    path = preset("stage_miss")
    noise = [ops.FillBuffer(dst=Ref(name=f"n{n}")) for n in range(300)]
    path = edits.insert(
        path.but(buffers={**path.buffers, **{s.dst.name: Buffer(size=4) for s in noise}}), 3, noise
    )
    (finding,) = analyze(path).faults
    small = reduce(path, finding)
    assert [step.id for step in small.steps] == [finding.first, finding.culprit, finding.second]
    assert set(small.buffers) == {"a", "mid"} and not small.semaphores
    assert [m.hazard for m in checker.validate(small, 1).messages] == [finding.kind]


@pytest.mark.parametrize(
    "name",
    [
        "shadow_map_early_only",
        "mip_chain_copy_stage",
        "depth_in_flight_miss",
        "final_layout_twice",
        "myth_swapchain_top_of_pipe",
    ],
)
def test_reducing_brings_no_new_fault(name):
    def faults(path):
        return {(each.kind, each.resource, each.first, each.second) for each in analyze(path).faults}

    path = preset(name)
    finding = analyze(path).faults[0]
    small = reduce(path, finding)
    assert (finding.kind, finding.resource, finding.first, finding.second) in faults(small) <= faults(path)
    assert len(small.all_steps) < len(path.all_steps)
