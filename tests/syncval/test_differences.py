"""NAME.toml shows the known difference NAME under the real layer. Its twin is clean by both judges."""

import pathlib
import re
from dataclasses import replace
from itertools import cycle

import pytest

from barrierlab.analysis.check import analyze
from barrierlab.analysis.syncval import REASONS, compare
from barrierlab.analysis.syncval.reason import SEEN_IN, RunGap
from barrierlab.path.reader import load
from barrierlab.path.steps import Submit
from barrierlab.runtime.worker.messages import Message
from tests.support import CASES, ROOT, case, preset

HERE = pathlib.Path(__file__).parent
# What these show takes a device on which the declared queues share one.
FOLDED_ONLY = {"shared-queues", "shared-families", "transfer-as-barriers"}
TESTED_APART = {
    "stand-in",
    "image-order",
    "chain-through-host",
    "older-access",
    "racing-layout",
    "forgotten-write",
}


def compared(checker, path, frames=None, version=None):
    verdict = checker.validate(path, frames or path.frames_in_flight + 1)
    version = version or checker.machine().layer
    return compare(path, analyze(path), verdict.messages, version, verdict.unchecked), verdict


def names(comparison):
    return {difference.reason and difference.reason.name for difference in comparison.differences}


@pytest.mark.parametrize("name", sorted(REASONS.keys() - TESTED_APART))
def test_each_reason_has_a_case_that_shows_it(name, checker):
    path = load(HERE / f"{name}.toml")
    comparison, verdict = compared(checker, path, frames=1 if name == "short-run" else None)
    assert None not in names(comparison)
    assert name in names(comparison) or (name in FOLDED_ONLY and not verdict.unchecked)


@pytest.mark.parametrize("name", sorted(REASONS))
def test_each_twin_is_clean_by_both_judges(name, checker):
    path = load(HERE / f"{name}.twin.toml")
    assert analyze(path).faults_as_stated == ()
    assert checker.validate(path, path.frames_in_flight + 1).messages == ()


def test_a_present_semaphore_is_reported_only_in_time(checker):
    path = load(HERE / "image-order.toml")
    assert names(compared(checker, path, frames=2)[0]) == {"image-order"}
    assert compared(checker, path, frames=30)[0].agreed


def test_a_present_semaphore_that_is_reused_within_a_frame_depends_on_the_order_too():
    path = load(HERE / "image-order.within-frame.toml")
    assert names(compare(path, analyze(path), (), SEEN_IN)) == {"image-order"}


def test_a_chain_through_the_host_takes_two_real_queues(checker):
    """Where they are one, the layer is silent, and the message that it gives on two is put in its place."""
    path = load(HERE / "chain-through-host.toml")
    first, last = (step.id for step in path.steps if step.op == "fill_buffer")
    messages = [Message("SYNC-HAZARD-WRITE-AFTER-WRITE", 1, "error", last, first, "a", "vkQueueSubmit2(): ")]
    verdict = checker.validate(path, 2)
    assert bool(verdict.messages) != bool(verdict.unchecked)
    assert names(compare(path, analyze(path), verdict.messages or messages, SEEN_IN)) == {
        "chain-through-host"
    }


def test_a_transition_is_also_repeated_from_an_earlier_user(checker):
    found = names(compared(checker, load(HERE / "repeated-transition.earlier-user.toml"))[0])
    assert "repeated-transition" in found and None not in found


def test_a_submit_may_be_judged_only_at_the_hosts_signal():
    path = load(HERE / "chain-through-host.signalled.toml")
    first, last = (step.id for step in path.steps if step.op == "dispatch")
    said = Message("SYNC-HAZARD-WRITE-AFTER-READ", 1, "error", last, first, "a", "vkSignalSemaphore(): ")
    assert names(compare(path, analyze(path), [said], SEEN_IN)) == {"chain-through-host"}


def test_a_chain_is_that_of_the_kind_of_hazard_that_the_layer_names():
    path = load(HERE / "chain-through-host.resolved.toml")
    end, begin = path.steps[3].id, path.steps[-2].id
    said = Message("SYNC-HAZARD-WRITE-AFTER-WRITE", 1, "error", begin, end, None, "vkQueueSubmit2(): ")
    assert names(compare(path, analyze(path), [said], SEEN_IN)) == {"chain-through-host"}


def test_a_message_that_names_only_the_submit_has_the_chain_of_its_event():
    path = load(HERE / "chain-through-host.event.toml")
    clear, submit = path.steps[0].id, path.steps[-1].id
    said = Message("SYNC-HAZARD-WRITE-AFTER-WRITE", 1, "error", submit, clear, "p", "vkCmdWaitEvents(): ")
    assert names(compare(path, analyze(path), [said], SEEN_IN)) == {"chain-through-host"}


def test_an_older_access_is_named_only_behind_a_hazard():
    """It takes two real queues, so the layer's messages on two are put in its place."""
    path = load(HERE / "older-access.toml")
    first, second, copy = (step.id for step in path.steps if step.op in ("fill_buffer", "copy"))
    messages = [
        Message("SYNC-HAZARD-WRITE-AFTER-WRITE", 1, "error", second, first, "a", "vkQueueSubmit2(): "),
        Message("SYNC-HAZARD-READ-AFTER-WRITE", 1, "error", copy, first, "a", "vkQueueSubmit2(): "),
    ]
    report = analyze(path)
    assert names(compare(path, report, messages, SEEN_IN)) == {"older-access"}
    assert names(compare(path, replace(report, findings=()), messages, SEEN_IN)) == {None}


def test_a_forgotten_write_takes_a_host_wait():
    """It takes two real queues, so the layer's message on two is put in its place."""
    for file, reason in (("forgotten-write", "forgotten-write"), ("forgotten-write.twin", None)):
        path = load(HERE / f"{file}.toml")
        first, copy = path.steps[0].id, path.steps[-2].id
        said = Message("SYNC-HAZARD-READ-AFTER-WRITE", 1, "error", copy, first, "a", "vkQueueSubmit2(): ")
        assert names(compare(path, analyze(path), [said], SEEN_IN)) == {reason}


def test_a_wrong_layout_is_put_down_to_a_race_only_where_there_is_one():
    """The layer loses this race only now and then, so its message is put in its place."""
    said = Message("VUID-vkCmdDraw-None-09600", 1, "error", None, None, "p", "vkQueueSubmit2(): ")
    for file, reason in (("racing-layout", "racing-layout"), ("racing-layout.twin", None)):
        path = load(HERE / f"{file}.toml")
        differences = compare(path, analyze(path), [said], SEEN_IN).differences
        assert [d.reason and d.reason.name for d in differences if d.message] == [reason]


@pytest.mark.parametrize("file", sorted((HERE / "variants").glob("*.toml")), ids=lambda file: file.stem)
def test_a_reason_holds_in_its_rarer_forms(file, checker):
    """The file is named REASON.FORM.toml."""
    assert names(compared(checker, load(file))[0]) == {file.name.partition(".")[0]}


@pytest.mark.parametrize("in_one_submit", [True, False])
@pytest.mark.parametrize("name", ["aliased-buffers", "aliased-equal-images"])
def test_a_hazard_between_aliases_that_read_alike_agrees_by_either_name(name, in_one_submit, checker):
    path = load(HERE / f"{name}.toml")
    if not in_one_submit:
        path = path.but(steps=(path.steps[0], Submit(id=3), path.steps[1]))
    comparison, _ = compared(checker, path)
    assert (len(comparison.agreed), comparison.differences) == (1, ())


@pytest.mark.parametrize("name", ["hidden", "inherited-visibility", "forgotten-read", "read-half"])
@pytest.mark.parametrize("turns", [("a", "alias"), ("alias", "a")])
def test_a_reason_holds_where_commands_take_turns_with_an_alias(name, turns, checker, tmp_path):
    text, turn = (HERE / f"{name}.toml").read_text(), cycle(turns)
    text = re.sub(r'(?<!resource = )"a"', lambda _: f'"{next(turn)}"', text)
    shared = r'a = { \1, memory = "heap" }\nalias = { \1, memory = "heap" }'
    (file := tmp_path / "path.toml").write_text(re.sub(r"^a = { (size = \d+) }", shared, text, flags=re.M))
    path = load(file)
    assert "alias" in path.buffers
    assert names(compared(checker, path)[0]) == {name}


def test_silence_on_the_swapchain_is_explained_only_by_a_stand_in():
    path = load(HERE / "stand-in.toml")
    assert names(compare(path, analyze(path), (), SEEN_IN, [RunGap.NO_SURFACE])) == {"stand-in"}
    assert names(compare(path, analyze(path), (), SEEN_IN)) == {None}


def test_the_manual_has_each_rule():
    manual = (ROOT / "docs" / "syncval.md").read_text()
    assert [name for name in REASONS if f"| [`{name}`](../tests/syncval/{name}.toml) |" not in manual] == []


@pytest.mark.parametrize("name", CASES)
def test_cases_differ_just_where_they_say(name, checker):
    path = case(name)
    comparison, _ = compared(checker, path, frames=12)
    assert None not in names(comparison)
    assert bool(comparison.agreed) == (path.expect.verdict != "clean" and not path.expect.syncval)
    assert comparison.differences or not path.expect.syncval


def test_a_reason_ends_with_the_version_that_fixed_it(checker):
    path = load(HERE / "shader-waw.toml")
    (known,) = compared(checker, path, version="1.4.341")[0].differences
    (unknown,) = compared(checker, path, version="1.4.350")[0].differences
    assert known.text.endswith("(seen in layer 1.4.341, fixed in 1.4.350)")
    assert unknown.text.endswith("The reason is unknown.")


def test_a_plain_hazard_that_either_judge_lost_would_be_unknown(checker):
    wrong = preset("stage_miss")
    report, (message,) = analyze(wrong), checker.validate(wrong, 2).messages
    assert compare(wrong, report, [message], SEEN_IN).agreed == ((report.faults[0], message),)
    assert names(compare(wrong, report, [], SEEN_IN)) == {None}
    assert names(compare(wrong, replace(report, findings=()), [message], SEEN_IN)) == {None}


def test_the_read_of_a_written_descriptor_is_not_put_down_to_a_dropped_write(checker):
    assert names(compared(checker, preset("myth_silent_layer"))[0]) == {"read-half"}
