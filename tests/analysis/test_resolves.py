"""A depth resolve writes in another stage than the load op of its target."""

import pytest

from barrierlab.repair.fix import fix
from barrierlab.repair.tighten import tighten
from tests.analysis.scenes import barrier, faults, layouts, render_pass
from tests.analysis.test_picture import pairs_in_sequence
from tests.support import path_of

ATTACHED = "DEPTH_STENCIL_ATTACHMENT_OPTIMAL"


def resolved(load, destination):
    target = f'{{ name = "target", load = "{load}", initial_layout = "{ATTACHED}" }}'
    whole = render_pass(
        f'{{ name = "samples" }}, {target}', '{ depth = "samples", depth_resolve = "target" }', []
    )
    return path_of(f"""
        steps = [{barrier(f"NONE > {destination}", *layouts("target", "GENERAL", ATTACHED))}, {whole}]
        repeat = false
        images.samples = {{ format = "D32_SFLOAT", extent = [8, 8], samples = 4 }}
        images.target = {{ format = "D32_SFLOAT", extent = [8, 8], layout = "GENERAL" }}
    """)


@pytest.mark.parametrize("load", ["CLEAR", "LOAD", "DONT_CARE"])
def test_the_load_op_of_its_target_does_not_stand_for_a_depth_resolve(load):
    wrong, right = resolved(load, "EARLY|LATE/DR|DW"), resolved(load, "EARLY|LATE|COLOR/DR|DW|CW")
    assert faults(wrong) == ["WAW target 1>2"]
    assert faults(right) == faults(fix(wrong).path) == faults(tighten(right).path) == []
    assert pairs_in_sequence(wrong) and pairs_in_sequence(right)
