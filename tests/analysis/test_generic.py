"""Generic commands, atomics, and the accesses that every other step must yield."""

import pytest

from barrierlab.analysis.check import analyze
from barrierlab.errors import BadInput
from barrierlab.repair.fix import fix
from barrierlab.repair.tighten import tighten
from tests.analysis.scenes import barrier, dispatch, faults, fill, rendering, scene, step, texts


def command(name, resource, stage, access):
    declared = f'{{ name = "{resource}", stage = "{stage}", access = "{access}" }}'
    return step("command", f'name = "{name}"', f"accesses = [{declared}]")


def test_a_generic_command_makes_the_accesses_that_it_declares():
    steps = (
        fill("a"),
        command("vkCmdPreprocessGeneratedCommandsEXT", "a", "COMMAND_PREPROCESS", "COMMAND_PREPROCESS_READ"),
    )
    assert faults(scene(*steps)) == ["RAW a 1>2"]
    assert "The vkCmdPreprocessGeneratedCommandsEXT in step 2" in texts(scene(*steps), "RAW")[0]
    (added,) = fix(scene(*steps)).path.steps[1].barriers
    assert (added.dst_stage.name, added.dst_access.name) == (
        "COMMAND_PREPROCESS_EXT",
        "COMMAND_PREPROCESS_READ_EXT",
    )


def test_a_generic_command_may_stand_in_a_pass():
    inner = command("vkCmdDrawClusterHUAWEI", "a", "VERTEX_SHADER", "SHADER_STORAGE_READ")
    assert faults(scene(fill("a"), rendering('color = ["color"]', inner))) == ["RAW a 1>3"]
    assert faults(scene(fill("a"), barrier("CLEAR/TW > VS/SR"), rendering('color = ["color"]', inner))) == []


@pytest.mark.parametrize(
    ("stage", "access"), [("COPY", "SHADER_WRITE"), ("NONE", "NONE"), ("HOST", "HOST_READ")]
)
def test_a_declaration_that_yields_no_access_is_refused(stage, access):
    with pytest.raises(BadInput, match=r"is not an access that occurs|cannot access memory"):
        scene(command("vkCmdAnything", "a", stage, access))


ATOMIC = step("dispatch", 'atomic = ["a"]')
DRAWN = rendering('color = ["color"]', step("draw", 'fragment = { atomic = ["a"] }'))


def test_atomics_do_not_race_with_each_other():
    assert [finding.rule for finding in analyze(scene(ATOMIC, ATOMIC)).findings] == ["unordered-atomics"]
    assert faults(scene(ATOMIC, dispatch(reads="a"))) == ["RAW a 1>2"]
    assert faults(scene(dispatch(writes="a"), ATOMIC))


@pytest.mark.parametrize("masks", ["CS/SW > CS/SR|SW", "CS > CS"])
def test_a_barrier_between_atomics_is_kept(masks):
    path = scene(ATOMIC, barrier(masks), ATOMIC)
    assert not analyze(path).findings and len(tighten(path).path.steps) == 3


def test_atomics_keep_their_memory_dependency_beside_a_mere_order():
    path = scene(ATOMIC, barrier("CS > CS"), barrier("CS/SW > CS/SR|SW"), ATOMIC)
    assert tighten(path).path.steps == (path.steps[0], *path.steps[2:])


def test_unordered_atomics_do_not_answer_for_each_other():
    assert faults(scene(DRAWN, ATOMIC, barrier("CS/SW > CS/SR"), dispatch(reads="a"))) == ["RAW a 2>6"]
    assert faults(scene(DRAWN, ATOMIC, barrier("CS|FS/SW > CS/SR"), dispatch(reads="a"))) == []
    assert "RAW a 1>5" in faults(scene(fill("a"), barrier("CLEAR/TW > CS/SR|SW"), ATOMIC, DRAWN))
    assert faults(scene(fill("a"), barrier("CLEAR/TW > CS|FS/SR|SW"), ATOMIC, DRAWN)) == []
