"""A work command that is only analyzed takes one definition, and everything else follows from it."""

from typing import ClassVar, Literal

import pytest

import barrierlab
from barrierlab.errors import BadInput
from barrierlab.exporters import TARGETS
from barrierlab.lowering.program import lower
from barrierlab.path.commands.base import OPS, Drawing, Role, Usage
from barrierlab.path.commands.shaders import FragmentUses, Shaded, Uses
from barrierlab.path.describe import step_text
from barrierlab.path.parts import BufferRef
from barrierlab.path.writer import dumps
from barrierlab.spec.tables import Access, Stage
from tests.gui.driving import analyzed, click_step, show
from tests.panels.driving import pick
from tests.support import path_of

TABLE = Usage(Role.ADDRESS, Stage.RAY_TRACING_SHADER_KHR, (Access.SHADER_BINDING_TABLE_READ_KHR,))


@pytest.fixture(autouse=True)
def trace_beams():
    class TraceBeams(Uses, Shaded):
        """Runs a ray tracing pipeline."""

        vulkan = "vkCmdTraceRaysKHR"
        stages: ClassVar = {Stage.RAY_TRACING_SHADER_KHR: None}
        op: Literal["trace_beams"] = "trace_beams"
        table: BufferRef

        def operands(self, path):
            return [(TABLE, (self.table,), None), *super().operands(path)]

    yield
    del OPS["trace_beams"]


@pytest.fixture
def draw_mesh_tasks():
    class DrawMeshTasks(Shaded):
        """Draws with a mesh shader."""

        vulkan, in_pass = "vkCmdDrawMeshTasksEXT", True
        stages: ClassVar = {Stage.MESH_SHADER_EXT: "mesh", Stage.FRAGMENT_SHADER: "fragment"}
        op: Literal["draw_mesh_tasks"] = "draw_mesh_tasks"
        mesh: Uses = Uses()
        fragment: FragmentUses = FragmentUses()

        def drawing(self):
            return Drawing()

    yield
    del OPS["draw_mesh_tasks"]


def text(src_stage, src_access="SHADER_STORAGE_WRITE", dst_stage="COMPUTE_SHADER", family="graphics"):
    masks = f'src_stage = "{src_stage}", src_access = "{src_access}", dst_stage = "{dst_stage}"'
    return f"""
        repeat = false
        buffers = {{ sbt = {{ size = 64 }}, hits = {{ size = 64 }} }}
        queues = {{ other = {{ family = "{family}" }} }}
        steps = [
          {{ op = "trace_beams", table = "sbt", storage_write = ["hits"] }},
          {{ op = "barrier", barriers = [{{ {masks}, dst_access = "SHADER_STORAGE_READ" }}] }},
          {{ op = "dispatch", storage_read = ["hits"] }},
          {{ op = "submit", queue = "other" }},
        ]
    """


def rules(path):
    return [finding.rule for finding in barrierlab.check(path).faults]


def test_it_loads_saves_and_has_words(tmp_path):
    path = path_of(text("RAY_TRACING_SHADER"))
    barrierlab.save(path, tmp_path / "rays.toml")
    again = barrierlab.load(tmp_path / "rays.toml")
    assert dumps(again) == dumps(path)
    assert again.steps[0].table.name == "sbt"
    assert step_text(again.steps[0]) == "Trace beams hits, sbt"


@pytest.mark.parametrize("stage", ["RAY_TRACING_SHADER_KHR", "ALL_COMMANDS"])
def test_a_barrier_on_its_stage_protects_it(stage):
    assert rules(path_of(text(stage))) == []


@pytest.mark.parametrize("stage", ["COMPUTE_SHADER", "ALL_GRAPHICS"])
def test_a_barrier_on_another_stage_is_a_hazard_that_fix_repairs(stage):
    path = path_of(text(stage))
    (fault,) = barrierlab.check(path).faults
    assert fault.rule == "raw" and "the trace beams in step 1" in fault.text
    fixed = barrierlab.fix(path).path
    assert rules(fixed) == []
    assert fixed.steps[1].barriers[0].src_stage & Stage.RAY_TRACING_SHADER_KHR


def test_tighten_narrows_to_its_stage():
    tight = barrierlab.tighten(path_of(text("ALL_COMMANDS", "MEMORY_WRITE", "ALL_COMMANDS"))).path
    (entry,) = tight.steps[1].barriers
    assert (entry.src_stage, entry.src_access) == (Stage.RAY_TRACING_SHADER_KHR, Access.SHADER_STORAGE_WRITE)
    assert rules(tight) == []


@pytest.mark.parametrize(("stage", "safe"), [("VERTEX_SHADER", False), ("PRE_RASTERIZATION_SHADERS", True)])
def test_a_command_inside_a_pass_is_alike(draw_mesh_tasks, stage, safe):
    masks = f'src_access = "TRANSFER_WRITE", dst_stage = "{stage}", dst_access = "SHADER_STORAGE_READ"'
    path = path_of(f"""
        repeat = false
        buffers = {{ a = {{ size = 64 }} }}
        images = {{ i = {{ extent = [4, 4], layout = "COLOR_ATTACHMENT_OPTIMAL" }} }}
        steps = [
          {{ op = "fill_buffer", dst = "a" }},
          {{ op = "barrier", barriers = [{{ src_stage = "CLEAR", {masks} }}] }},
          {{ op = "begin_rendering", color = ["i"] }},
          {{ op = "draw" }},
          {{ op = "draw_mesh_tasks", mesh = {{ storage_read = ["a"] }} }},
          {{ op = "end_rendering" }},
        ]
    """)
    texts = [fault.text for fault in barrierlab.check(path).faults]
    assert [text.startswith("The mesh shader in step 5 may read a") for text in texts] == [True] * (not safe)
    tight = barrierlab.tighten(barrierlab.fix(path).path).path
    assert tight.steps[1].barriers[0].dst_stage == Stage.MESH_SHADER_EXT


def test_its_queues_are_the_registrys():
    rule = "VUID-vkCmdTraceRaysKHR-commandBuffer-cmdpool"
    assert rules(path_of(text("RAY_TRACING_SHADER", family="compute"))) == []
    assert rule in rules(path_of(text("RAY_TRACING_SHADER", family="transfer")))


def test_runs_and_programs_refuse_it_and_snippets_name_it():
    path = path_of(text("ALL_COMMANDS"))
    with pytest.raises(BadInput, match="Step 1 is a `trace_beams` step"):
        lower(path)
    with pytest.raises(BadInput, match="cannot run it or export it"):
        barrierlab.export(path, to="program")
    for target in TARGETS.keys() - {"program"}:
        assert "trace" in barrierlab.export(path, to=target).lower()


def test_the_window_offers_it_and_edits_it(window, qtbot):
    assert show(qtbot, window, path_of(text("COMPUTE_SHADER"))).faults
    offered = [action.text() for action in window.lab.actions["add"].menu().actions() if action.text()]
    assert offered[offered.index("Dispatch") :][:4] == ["Dispatch", "Draw", "Draw mesh", "Trace beams"]
    click_step(window, 3)
    pick(window.panel("stream").add, "Trace beams")
    analyzed(qtbot, window)
    pick(window.panel("step").form.form.buttons["add", ()], "Storage read")
    added = window.lab.path.steps[3]
    assert (added.op, added.table.name, len(added.storage_read)) == ("trace_beams", "hits", 1)
    assert len(analyzed(qtbot, window).faults) == 2
