"""Data names what it hashes, follows the frame's output, and is not green for bytes that no step writes."""

from barrierlab.analysis.check import analyze
from barrierlab.analysis.compile.readback import says_nothing, unwritten_notes
from barrierlab.gui.panels.forms import changes
from barrierlab.gui.widgets.theme import Tone
from barrierlab.path import edits
from barrierlab.path.model import Path
from barrierlab.path.outputs import follow_outputs
from barrierlab.path.parts import Ref
from barrierlab.path.presets import library
from barrierlab.path.starters import add_step
from tests.gui.driving import click_step, press, show, until
from tests.support import preset


def names(path):
    return [ref.name for ref in path.readback]


def built(*ops):
    path = Path()
    for op in ops:
        path = add_step(path, op, len(path.steps))[0]
    return path


def test_readback_follows_a_new_target_and_leaves_with_the_last_writer():
    path = changes.declared(built("blit"), "images", "other")
    assert names(path) == ["image2"]
    moved = changes.entered(path, ("steps", 0, "dst"), "other")
    assert names(moved) == ["other"]
    assert names(follow_outputs(moved, edits.delete(moved, {moved.steps[0].id}))) == []
    assert names(changes.entered(preset("ok"), ("steps", 6, "dst"), "b")) == ["b"]


def test_readback_stays_while_a_step_still_names_it_and_for_other_edits():
    ok = preset("ok")
    twice = edits.duplicate(ok, {ok.steps[6].id})
    assert names(changes.entered(twice, ("steps", 6, "dst"), "b")) == ["out"]
    assert names(changes.entered(ok, ("steps", 1, "dst"), "b")) == ["out"]
    assert names(changes.entered(ok, ("steps", 6, "disabled"), True)) == ["out"]


def test_what_is_added_is_read_back_whoever_declared_it():
    assert names(add_step(changes.declared(Path(), "buffers", "mine"), "fill_buffer", 0)[0]) == ["mine"]
    assert names(built("acquire", "draw")) == ["swapchain"]
    assert names(built("fill_buffer", "acquire", "draw")) == ["buffer"]
    with_depth = changes.added(built("draw"), ("steps", 0, "depth"))
    assert names(with_depth) == ["image"] and not analyze(with_depth).faults


def test_bytes_that_no_step_writes_are_told():
    ok = preset("ok")
    assert "writes out," in says_nothing(edits.set_disabled(ok, {ok.steps[6].id}, True))
    assert says_nothing(edits.move(ok, {ok.steps[6].id}, 0, "setup"))
    half = edits.set_value(ok, ok.steps[2].id, ("dst",), Ref(name="b", size=128))
    assert says_nothing(half.but(readback=(Ref(name="b", offset=128),)))
    assert not says_nothing(half.but(readback=(Ref(name="b"),)))
    spare = changes.declared(ok, "buffers", "spare").but(readback=(Ref(name="out"), Ref(name="spare")))
    assert not says_nothing(spare) and "writes spare," in unwritten_notes(spare)[0]
    assert [each.name for each in library() if says_nothing(each.path) or unwritten_notes(each.path)] == []


def test_data_names_the_output_and_is_amber_for_unwritten_bytes(live_window, qtbot):
    window, lab, data = live_window, live_window.lab, live_window.panel("answers").data

    def shown():
        until(qtbot, lambda: lab.results.tally.value and lab.results.hashes.value)
        data.refresh()
        return data.heading.state.tone, data.hashed.text()

    show(qtbot, window, changes.declared(built("blit"), "images", "other"))
    lab.edit("Set", lambda path: changes.entered(path, ("images", "other", "layout"), "TRANSFER_DST_OPTIMAL"))
    lab.edit("Set", lambda path: changes.entered(path, ("steps", 0, "dst"), "other"))
    lab.edit("Once", lambda path: path.but(repeat=False))
    assert shown() == (Tone.GOOD, "of other")
    lab.edit("Both", lambda path: path.but(readback=(Ref(name="other"), Ref(name="image2"))))
    assert shown() == (Tone.WARN, "of other, image2") and "No step writes image2" in data.detail.text()
    show(qtbot, window, "ok")
    assert shown() == (Tone.GOOD, "of out")
    click_step(window, 7)
    press(window, "Space")
    assert shown() == (Tone.WARN, "of out") and "No step of the frame writes out" in data.detail.text()
