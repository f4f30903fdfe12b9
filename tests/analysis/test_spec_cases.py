"""Verdicts that rest on one passage of the spec, each with a twin that lacks the mistake."""

from random import Random

import pytest

from barrierlab.analysis.advice import follow
from barrierlab.analysis.check import Analysis, analyze
from barrierlab.analysis.findings import Kind
from barrierlab.analysis.hazards.model import Model
from barrierlab.errors import Refused
from barrierlab.path import edits
from barrierlab.path.legacy import converted
from barrierlab.path.memory import regions_of, spans, subresource_cells
from barrierlab.path.reader import load
from barrierlab.repair.fix import fix
from barrierlab.repair.invalid import made_valid
from barrierlab.repair.serial import serialized
from barrierlab.repair.tighten import tighten
from tests.analysis.oracle import hazards_in_subpass
from tests.analysis.scenes import (
    barrier,
    call,
    copy,
    dependency,
    dispatch,
    entry,
    faults,
    fill,
    layouts,
    render_pass,
    rendering,
    scene,
    semaphore,
    step,
    submit,
)
from tests.support import ROOT, preset

BOTH_SIDES = "The spec can be read both ways"


def written(name):
    return load(ROOT / "tests" / "analysis" / "paths" / f"{name}.toml")


def test_a_draw_needs_a_barrier_after_an_input_attachment_read():
    path = written("input_read_then_draw_without_barrier")
    assert faults(path) == ["WAR p 2>3"]
    assert [each.op for each in fix(path).path.steps[1:4]] == ["draw", "barrier", "draw"]
    assert fix(path).remaining == ()


def test_that_barrier_is_no_waste(checker):
    path = written("self_dependency_input_read_then_draw")
    advised = [follow(path, finding.advice) for finding in analyze(path).findings]
    for lighter in (*advised, tighten(path).path):
        assert (faults(lighter), lighter.steps[2].op) == ([], "barrier")
        assert checker.validate(lighter, 1).messages == ()


def feedback_pass(chance):
    """One subpass that reads the colour or depth attachment that it draws to."""
    name, slot, stages, access = chance.choice(
        [("plain", "color = [%s]", "COLOR", "CW"), ("both", "depth = %s", "EARLY|LATE", "DW")]
    )
    part = f'{{ name = "{name}", layout = "GENERAL" }}'
    masks = [f"{stages}/{access} > FS/INPUT", f"FS > {stages}", f"{stages} > {stages}", f"{stages} > FS"]
    barriers = [call(entry(each), more=["by_region = true"]) for each in masks]
    modes = ['depth = "write"', 'depth = "test"'] if name == "both" else ["blend = true", "blend = false"]
    draws = [step("draw", mode, *reads) for mode in modes for reads in ([], [f"fragment.input = [{part}]"])]
    return scene(
        render_pass(
            f'{{ name = "{name}", initial_layout = "GENERAL" }}',
            f"{{ input = [{part}], {slot % part} }}",
            [dependency(0, 0, each, "by_region = true") for each in masks],
            *chance.choices(draws + barriers, k=6),
        )
    )


def test_random_feedback_loops_have_the_hazards_that_the_definitions_give():
    chance, kinds = Random(1), []
    for number in range(120):
        path = feedback_pass(chance)
        found = {(f.kind, f.first, f.second) for f in analyze(path, waste=False).faults}
        every = hazards_in_subpass(path)
        assert found <= every and bool(found) == bool(every), number  # analysis names the nearest
        assert fix(path).remaining == (), number
        kinds += {kind for kind, _, _ in found} or ["clean"]
    assert min(map(kinds.count, ("RAW", "WAR", "clean"))) >= 20


def test_a_wait_that_only_its_fence_needs_is_no_waste():
    path = written("fence_through_semaphore_frees_third_queue")
    assert analyze(path).of_kind(Kind.WASTE) == ()
    assert tighten(path).path.steps[2].wait == path.steps[2].wait
    assert faults(edits.set_value(path, path.steps[2].id, ("wait",), ())) == ["WAW b 1>5"]


def test_the_same_holds_in_a_frame_that_repeats():
    waiting = step("submit", 'queue = "other"', f"wait = [{semaphore('once', 'ALL')}]", 'fence = "f"')
    start = fill("a"), submit(signal=("once", "ALL")), waiting
    needed = scene(*start, step("host_wait", 'fence = "f"'), step("host_write", 'dst = "a"'))
    assert analyze(needed).findings == ()
    idle = scene(*start)
    assert [f.second for f in analyze(idle).of_kind(Kind.WASTE)] == [idle.steps[2].id]


def signals(*uses):
    return scene(step("submit", f"signal = [{', '.join(semaphore(*use) for use in uses)}]"))


def test_a_submit_that_signals_a_timeline_twice_runs(checker):
    path = written("two_signals")
    (finding,) = analyze(path).faults
    assert finding.text.startswith("Step 1 signals t twice, with 1 and 2.")
    assert checker.validate(path, 3).messages == ()


@pytest.mark.parametrize("values", [(1, 2), (2, 1), (2, 2)])
def test_the_higher_of_two_signals_stays_with_the_stages_of_both(values):
    path = signals(("line", "COPY", values[0]), ("line", "CS", values[1]))
    assert fix(path).remaining == ()
    joined = made_valid(Model(path), events=False).steps[0].signal
    assert joined == signals(("line", "COPY|CS", 2)).steps[0].signal
    assert faults(signals(("line", "COPY", values[0]), ("relay", "CS", values[1]))) == []


def test_signals_that_fall_in_the_order_of_their_list_are_refused(checker):
    with pytest.raises(Refused, match="twice, with 1 and 2"):
        checker.validate(signals(("line", "ALL", 2), ("line", "ALL", 1)), 1)


def test_a_binary_semaphore_that_one_submit_signals_twice_is_signalled_once():
    path = signals(("once", "ALL"), ("once", "ALL")).but(repeat=False)
    assert faults(path) == [
        "Step 1 signals once twice, and no wait can come between the two. Signal it once."
    ]
    assert len(fix(path).path.steps[0].signal) == 1


def reading_attachments(form, api):
    masks = "LATE/DW > FS/DR|CR"
    steps = {
        "barrier": [barrier(masks)],
        "event": [
            step("set_event", 'event = "e"', f"barriers = [{entry(masks)}]"),
            step("wait_event", 'event = "e"'),
        ],
        "dependency": [render_pass('{ name = "color" }', "", [dependency("external", 0, masks)])],
    }[form]
    return scene(*steps, head=f'api = "{api}"')


@pytest.mark.parametrize("form", ["barrier", "event", "dependency"])
def test_only_a_legacy_call_may_name_attachment_reads_in_the_fragment_shader(form, checker):
    legacy = reading_attachments(form, "legacy")
    for valid in (legacy, converted(legacy, "sync2"), serialized(legacy)):
        assert analyze(valid).of_kind(Kind.INVALID) == ()
    assert not any(said.id.startswith("VUID") for said in checker.validate(legacy, 1).messages)
    assert {f.vuid for f in analyze(reading_attachments(form, "sync2")).of_kind(Kind.INVALID)} == {
        "VUID-VkMemoryBarrier2-dstAccessMask-03910",
        "VUID-VkMemoryBarrier2-dstAccessMask-03912",
    }


def test_such_reads_are_surplus():
    report = analyze(written("legacy_fragment_attachment_read"))
    assert [finding.kind for finding in report.findings] == [Kind.WASTE]


@pytest.mark.parametrize("name", ["waw_available_only", "later_narrow_signal"])
def test_a_hazard_on_which_the_spec_is_of_two_minds_says_so(name):
    path = written(name)
    (finding,) = analyze(path).faults
    assert BOTH_SIDES in finding.text
    assert faults(follow(path, finding.advice)) == []


@pytest.mark.parametrize(
    ("masks", "later", "disputed"),
    [
        ("CLEAR/TW > CS", dispatch(writes="a"), True),
        ("CLEAR > CS/SW", dispatch(writes="a"), False),
        ("CLEAR/TW > COPY", dispatch(writes="a"), False),
        ("CLEAR/TW > CS", dispatch(reads="a"), False),
    ],
)
def test_only_an_available_and_ordered_waw_is_disputed(masks, later, disputed):
    (finding,) = analyze(scene(fill("a"), barrier(masks), later)).faults
    assert (BOTH_SIDES in finding.text) == disputed


@pytest.mark.parametrize(
    ("first", "wait", "disputed"),
    [
        ([fill("a"), submit(signal=("relay", "CLEAR", 1))], "COPY", True),
        ([fill("a"), submit(signal=("relay", "COPY", 1))], "COPY", False),
        ([fill("a"), submit(signal=("relay", "ALL", 1))], "CS", False),
        ([submit(signal=("relay", "ALL", 1)), fill("a")], "COPY", False),
    ],
)
def test_only_what_an_earlier_signal_covers_is_disputed(first, wait, disputed):
    rest = submit(signal=("line", "CS", 1)), copy("a", "b"), submit("other", ("line", wait, 1))
    (finding,) = analyze(scene(*first, *rest)).faults
    assert (BOTH_SIDES in finding.text) == disputed


@pytest.mark.parametrize(
    ("api", "rule"), [("legacy", "event-on-other-queue"), ("sync2", "VUID-vkCmdWaitEvents2-pEvents-03841")]
)
def test_an_event_of_another_queue_gives_way_to_a_semaphore(api, rule):
    path = converted(written("event_waited_on_other_queue"), api)
    assert [finding.rule for finding in analyze(path).faults] == [rule, "war"]
    assert fix(path).remaining == ()


def clear(name, *part):
    return step("clear_image", f'dst = {{ {", ".join([f"name = {name!r}", *part])}, layout = "GENERAL" }}')


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([clear("tex"), clear("tex")], "write tex before"),
        ([clear("tex"), clear("tex", "layer = 1")], "write tex[layer 1] before"),
        ([clear("tex", "mip = 1"), clear("tex", "layer = 0")], "write tex[mip 1, layer 0] before"),
        ([clear("both"), clear("both", 'aspect = "STENCIL"')], "write both[stencil] before"),
        (
            [
                fill("a"),
                barrier("CLEAR/TW > COPY/TR", 'resource = { name = "a", offset = 64, size = 64 }'),
                copy("a", "b"),
            ],
            "read a[0..64] and a[128..256] without",
        ),
        (
            [step("dispatch", 'sampled = [{ name = "tex", layout = "GENERAL" }]'), clear("tex", "layer = 1")],
            "overwrite tex[layer 1] while",
        ),
    ],
)
def test_a_hazard_names_the_part_that_it_is_about(steps, words):
    (text,) = (finding.text for finding in analyze(scene(*steps)).faults)
    assert words in text


def test_an_event_that_misses_a_layer_names_it():
    (finding,) = analyze(written("event_misses_layer_one")).faults
    assert "may write r[layer 1] before" in finding.text


def test_regions_hold_just_the_cells_that_they_are_made_of():
    chance, path = Random(1), scene()
    path = path.but(images={"both": path.images["both"].but(mips=3, layers=3)})
    for _ in range(200):
        cells = sorted(chance.sample(range(18), chance.randint(1, 18)))
        unit = subresource_cells(path.images["both"])
        parts = regions_of(path, "both", [(cell * unit, (cell + 1) * unit) for cell in cells])
        runs = (run for part in parts for run in spans(path, part))
        assert sorted(cell // unit for run in runs for cell in range(*run, unit)) == cells


def test_each_safe_waw_of_a_mip_chain_is_explained_on_its_own_mip():
    path = preset("mip_chain")
    analysis = Analysis(path)
    for mip, number in enumerate((2, 4, 6, 8)):
        reasons = analysis.why(path.steps[0].id, path.steps[number - 1].id, "texture", 0, Kind.WAW)
        assert len(reasons) == 3
        assert all(f"writes texture[mip {mip}] " in reason.text for reason in (reasons[0], reasons[-1]))


def test_a_dispatch_that_overlaps_itself_is_a_possible_race():
    report = analyze(written("dispatch_overlaps_itself"))
    (finding,) = report.possible_faults
    assert (finding.kind, finding.rule, report.faults, report.complete) == (
        "RAW",
        "race-within-call",
        (),
        False,
    )
    assert "arena[524288..1048576]" in finding.text


@pytest.mark.parametrize(
    ("call", "kind"),
    [
        (step("dispatch", 'storage_write = ["a"]', 'storage_read = ["NAME"]'), Kind.RAW),
        (step("dispatch", 'storage_write = ["a", "NAME"]'), Kind.WAW),
        (step("dispatch", 'storage = ["a"]', 'uniform = ["NAME"]'), Kind.RAW),
        (step("dispatch", 'storage_write = ["a"]', 'indirect = "NAME"'), Kind.RAW),
        (
            rendering("", step("draw", 'vertex.storage_write = ["a"]', 'fragment.storage_read = ["NAME"]')),
            Kind.RAW,
        ),
        (rendering("", step("draw", 'vertex.storage_write = ["a"]', 'vertex_buffer = ["NAME"]')), Kind.RAW),
    ],
)
def test_any_two_ways_into_written_bytes_may_race(call, kind):
    call = call.replace(",  }", " }")
    assert [f.kind for f in analyze(scene(call.replace("NAME", "a"))).possible_faults] == [kind]
    assert analyze(scene(call.replace("NAME", "b"))).findings == ()


def test_storage_mips_and_halves_that_lie_apart_do_not_race():
    halves = (
        'storage_read = [{ name = "big", size = 256 }]',
        'storage_write = [{ name = "big", offset = 256 }]',
    )
    assert analyze(scene(step("dispatch", *halves), step("dispatch", 'storage = ["tex"]'))).findings == ()


def test_writing_depth_beside_a_stencil_read_is_a_possible_hazard():
    read = step("copy", 'src = { name = "both", aspect = "STENCIL", layout = "GENERAL" }', 'dst = "big"')
    path = scene(read, rendering('depth = { name = "both", layout = "GENERAL" }'))
    report = analyze(path)
    assert (report.faults, {f.rule for f in report.possible_faults}) == ((), {"other-aspect"})
    ordered = fix(path).path
    assert analyze(ordered).findings == ()
    assert tighten(ordered).changes == ()


@pytest.mark.parametrize(("count", "notes"), [(8, []), (20, ["hazards-not-listed"])])
def test_a_list_of_hazards_that_is_cut_short_says_so(count, notes):
    writes = [fill(f'{{ name = "big", offset = {16 * n}, size = 16 }}') for n in range(count)]
    report = analyze(scene(*writes, *[dispatch(reads="big")] * 3))
    assert [finding.rule for finding in report.of_kind(Kind.NOTE)] == notes
    assert (len(report.faults) == 3 * count) == (not notes)


@pytest.mark.parametrize(("last", "hazards"), [("CLEAR/TW > CS", []), ("CLEAR > CS", ["WAW plain 1>3"])])
def test_an_events_transition_follows_every_entry_however_many(last, hazards):
    others = [entry("COPY > CS", f'resource = {{ name = "big", offset = {n}, size = 1 }}') for n in range(80)]
    transition = entry("NONE > CS/SAMPLED", *layouts("plain", "GENERAL", "SHADER_READ_ONLY_OPTIMAL"))
    setting = step(
        "set_event", 'event = "e"', f"barriers = [{', '.join([transition, *others, entry(last)])}]"
    )
    path = scene(clear("plain"), setting, step("wait_event", 'event = "e"'), head="repeat = false")
    assert faults(path) == hazards
