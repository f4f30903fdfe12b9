"""What a path's features are, what they offer, and that every name of the registry runs or is refused."""

import pytest

from barrierlab.analysis.check import analyze
from barrierlab.errors import BadInput, Unavailable
from barrierlab.path.features import features, offered
from barrierlab.path.legacy import converted
from barrierlab.path.parts import Entry
from barrierlab.path.steps import Barrier
from barrierlab.repair.fix import fix
from barrierlab.repair.tighten import tighten
from barrierlab.spec.features import enabled_by, extensions_for, known_names
from barrierlab.spec.names import core, members
from barrierlab.spec.scopes import named_stages
from barrierlab.spec.tables import EXTENSIONS, Access, Layout, Stage
from tests.queues.scenes import DECLARED, FILL, WRITTEN, transfer
from tests.support import path_of
from tests.validity.twins import barrier, build, submit, transition


@pytest.mark.parametrize(
    ("steps", "implied"),
    [
        (FILL, set()),
        (barrier("TASK_SHADER|MESH_SHADER/NONE"), {"taskShader", "meshShader"}),
        (barrier("COMPUTE_SHADER/ACCELERATION_STRUCTURE_READ"), {"accelerationStructure", "rayQuery"}),
        (barrier("ACCELERATION_STRUCTURE_COPY/NONE"), {"accelerationStructure", "rayTracingMaintenance1"}),
        (barrier("MESH_SHADER/NONE", op="barrier disabled = true,"), set()),
        (transition("p", "GENERAL", "RENDERING_LOCAL_READ"), {"dynamicRenderingLocalRead"}),
        (
            'submit wait = [{ semaphore = "t", value = 0, stage = "TRANSFORM_FEEDBACK" }]',
            {"transformFeedback"},
        ),
        ('set_event event = "e", asymmetric = true', {"maintenance9"}),
        ("barrier all_stages = true", {"maintenance8"}),
        (transfer("a", "main", "external"), set()),
        (transfer("a", "main", "foreign"), {"VK_EXT_queue_family_foreign"}),
        (submit("video"), {"VK_KHR_video_decode_queue"}),
    ],
)
def test_steps_imply_their_features(steps, implied):
    assert features(build(steps, "", DECLARED)) == implied


def test_features_follow_an_edit_of_masks():
    path = build(barrier())
    assert features(path) == set() and offered(path, Stage) == core(Stage)
    edited = path.with_steps([path.steps[0].but(barriers=(Entry(src_stage=Stage.MESH_SHADER_EXT),))])
    assert (features(edited), features(path)) == ({"meshShader"}, set())


def test_features_decide_what_is_offered_and_what_all_commands_holds():
    path = path_of('features = ["rayTracingPipeline", "VK_KHR_video_decode_queue"]')
    held = named_stages(Stage.ALL_COMMANDS) & Stage(sum(offered(path, Stage)))
    assert Stage.RAY_TRACING_SHADER_KHR | Stage.ACCELERATION_STRUCTURE_BUILD_KHR in held
    assert Stage.MESH_SHADER_EXT not in held and Layout.VIDEO_DECODE_DST_KHR in offered(path, Layout)


def test_each_name_of_an_extension_is_offered_by_what_enables_it():
    for kind in (Stage, Access, Layout):
        for name in kind.__members__.keys() & EXTENSIONS.keys():
            assert enabled_by(name) in known_names()
            assert kind[name] in offered(path_of(f'features = ["{enabled_by(name)}"]'), kind)
    assert extensions_for(["rayQuery"]) == {
        "VK_KHR_ray_query",
        "VK_KHR_acceleration_structure",
        "VK_KHR_deferred_host_operations",
    }


@pytest.mark.parametrize("bit", [b for b in (*members(Stage), *members(Access)) if b.name in EXTENSIONS])
def test_a_barrier_with_any_name_runs_or_the_device_says_what_it_lacks(bit, checker):
    side = (
        {"src_stage": bit} if isinstance(bit, Stage) else {"src_stage": Stage.ALL_COMMANDS, "src_access": bit}
    )
    path = path_of("").but(steps=(Barrier(barriers=(Entry(**side),)),))
    try:
        said = {message.id for message in checker.validate(path, 1).messages}
    except Unavailable as error:
        assert any(name in str(error) for name in (*features(path), *extensions_for(features(path))))
    else:
        assert said == {finding.vuid for finding in analyze(path).faults}


@pytest.mark.parametrize("enabled", [False, True])
def test_a_legacy_call_spells_out_the_mesh_stages_that_are_enabled(enabled):
    path = build(barrier(WRITTEN, "PRE_RASTERIZATION_SHADERS/NONE"), 'features = ["meshShader"]' * enabled)
    stages = converted(path, "legacy").steps[0].barriers[0].dst_stage
    assert (Stage.MESH_SHADER_EXT in stages, Stage.TASK_SHADER_EXT in stages) == (enabled, False)


def test_advice_needs_no_feature_that_the_path_lacks():
    path = build(
        """build_acceleration_structure dst = "big", scratch = "a", vertices = "b";
        copy_acceleration_structure src = "big", dst = "big2" """,
        "",
        DECLARED.replace("[images]", "big2 = { size = 131072 }\n[images]"),
    )
    fixed = tighten(fix(path).path).path
    assert analyze(path).faults and not analyze(fixed).faults and features(fixed) == features(path)


@pytest.mark.parametrize(
    ("held", "awaited", "chains"),
    [("BUILD", "ALL", False), ("ALL", "BUILD", False), ("COPY", "ALL", True), ("BUILD", "COPY", True)],
)
def test_the_stage_of_structure_copies_chains_only_where_it_is_named(held, awaited, chains):
    dst, src = ("ALL_TRANSFER" if s == "ALL" else f"ACCELERATION_STRUCTURE_{s}" for s in (held, awaited))
    links = barrier("COMPUTE_SHADER/NONE", f"{dst}/NONE"), barrier(f"{src}/NONE", "COMPUTE_SHADER/NONE")
    path = build(f'dispatch storage_read = "a"; {"; ".join(links)}; dispatch storage_write = "a"')
    assert [finding.rule for finding in analyze(path).faults] == ["war"] * (not chains)


def test_an_optimal_image_may_lose_its_contents_with_maintenance9():
    steps = f"""clear_image dst = {{ name = "p", layout = "GENERAL" }}; {submit(signal="s")};
        copy src = {{ name = "p", layout = "GENERAL" }}, dst = "a"; {submit("compute", wait="s")}"""
    for head, is_certain in (("", True), ('features = ["maintenance9"]', False)):
        found = [f for f in analyze(build(steps, head)).findings if f.rule == "no-ownership-transfer"]
        assert [finding.certain for finding in found] == [is_certain]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('features = ["meshShaders"]', "Did you mean meshShader"),
        (
            'images.a = { extent = [4, 4] }\nsteps = [{ op = "acquire", image = "a" }]',
            "not a swapchain image",
        ),
        ("images.swapchain = { extent = [4, 4], mips = 2 }", "cannot have this `mips`"),
        ('images.swapchain = { extent = [4, 4], layout = "GENERAL" }', "PRESENT_SRC_KHR"),
        (
            'images = { a = { extent = [4, 4], swapchain = "w" }, b = { extent = [8, 8], swapchain = "w" } }',
            "the same `extent`",
        ),
        ('steps = [{ op = "submit", queue = "external" }]', "no queue is named"),
        ('steps = [{ op = "acquire", fence = "f", host_wait = true }]', "one fence"),
        ('steps = [{ op = "wait_event", event = "e", also = "f", api = "legacy" }]', "Give it `barriers`"),
        ("buffers.a = { size = 4, memory_offset = 4 }", "needs `memory`"),
        ('buffers.a = { size = 4, bottom_levels = ["b"] }', "no buffer is named"),
    ],
)
def test_what_has_no_meaning_is_refused(text, said):
    with pytest.raises(BadInput, match=said):
        path_of(text)
