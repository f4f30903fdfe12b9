"""The picture of a frame: it agrees with analysis, and shows what a GPU shows."""

import os
from itertools import combinations, pairwise
from random import Random
from xml.etree import ElementTree

import pytest

import barrierlab
from barrierlab.analysis.check import Analysis
from barrierlab.analysis.picture.band import RELEASED, SHARED, band_of
from barrierlab.analysis.picture.bars import DISPLAY, HOST, Track, Via
from barrierlab.analysis.picture.picture import Picture
from barrierlab.exporters.picture import words
from barrierlab.exporters.picture.drawing import Drawing, View
from barrierlab.exporters.picture.shapes import Box
from barrierlab.path.presets import library
from barrierlab.path.reader import parse
from barrierlab.progress import Cancelled, reporting_to
from benchmarks import frames
from tests.analysis.wild_paths import wild_path
from tests.support import lab, path_of, preset
from tools.comparison.generate import generate


def pairs_in_sequence(path, times=None):
    """How many pairs of accesses are drawn one after the other. Analysis must order none of the rest."""
    findings = Analysis(path).report(waste=False).findings
    picture = Picture(path, findings, times)
    analysis = Analysis(path, picture.frames)
    shown = [access for access in analysis.accesses if picture.shows(access.frame)]
    pieces = {access: picture.piece_of(access.side, access.frame) for access in shown}
    assert all(pieces.values()), path.title
    assert len(picture.hazards) == sum(finding.kind.is_hazard for finding in findings), path.title
    count = 0
    for (a, first), (b, second) in combinations(pieces.items(), 2):
        if first == second:
            continue
        if second.start < first.end - 1e-9:
            assert not analysis.ordered(a, b), (path.title, a.side, a.frame, b.side, b.frame)
        else:
            count += 1
    return count


def test_no_preset_is_drawn_ahead_of_what_analysis_orders_before_it():
    assert sum(pairs_in_sequence(preset.path) for preset in library()) > 10_000


@pytest.mark.parametrize(
    "make",
    [wild_path, lambda seed: generate(13, seed), lambda seed: generate(300, seed, extended=True)],
    ids=["wild", "valid", "extended"],
)
def test_no_random_path_is_drawn_ahead_of_what_analysis_orders_before_it(make):
    assert sum(pairs_in_sequence(make(seed)) for seed in range(40)) > 1_000


def test_measured_lengths_keep_that_order():
    dice = Random(13)
    for path in map(wild_path, range(100, 140)):
        pairs_in_sequence(path, {step.id: dice.choice((0.1, 3, 40)) for step in path.steps if step.is_work})


def test_a_path_in_any_disorder_is_drawn():
    dice = Random(13)
    for each in library()[::3]:
        path = each.path.but(steps=tuple(dice.sample(each.path.steps, len(each.path.steps))))
        pairs_in_sequence(path)
        picture = Picture(path)
        assert all(words.label(picture, bar) for bar in picture.bars) and drawn(picture).targets


def pictured(name):
    return Picture(preset(name), Analysis(preset(name)).report(waste=False).findings)


def bar_of(picture, number, track, frame=0):
    pieces = picture.pieces(picture.path.steps[number - 1].id)
    return next(piece for piece in pieces if (piece.bar.track, piece.bar.frame) == (track, frame))


def drawn(picture, start=0, end=None):
    return Drawing(picture, View(1200, 400, start, end or picture.length, 14, lambda text: 6 * len(text)))


def test_the_chains_rank_as_they_do_on_a_gpu():
    names = "chains_full", "chains_per_pair", "chains_grouped"
    assert [pictured(name).length for name in names] == [16, 9, 2]
    assert sum(bar.critical and bar.track is Track.COMPUTE for bar in pictured(names[1]).bars) == 9


def test_vertex_work_overlaps_the_pass_before_only_where_the_barrier_lets_it():
    wide, precise = pictured("deferred_all_commands"), pictured("deferred_precise")
    assert bar_of(wide, 7, Track.VERTEX).start >= bar_of(wide, 3, Track.FRAGMENT).end
    assert bar_of(precise, 7, Track.VERTEX).start == 0
    assert bar_of(precise, 7, Track.FRAGMENT).start >= bar_of(precise, 3, Track.FRAGMENT).end
    tight = barrierlab.tighten(wide.path).path
    assert wide.saving(tight) == pytest.approx(1 - Picture(tight).length / wide.length)
    assert wide.saving(tight) > 0.2


def test_two_frames_overlap_across_two_queues_with_semaphores_both_ways():
    picture = pictured("async_compute_in_flight")
    assert list(dict.fromkeys(row.lane for row in picture.rows)) == [HOST, "main", "compute"]
    assert bar_of(picture, 1, Track.COMPUTE, 1)[1:] == bar_of(picture, 5, Track.FRAGMENT, 0)[1:]
    crossings = {(w.source.lane, w.target.lane) for w in picture.waits if w.via is Via.SEMAPHORE}
    assert crossings == {("compute", "main"), ("main", "compute")}
    assert pictured("async_compute").frames == 1


def test_the_host_reads_after_its_fence_and_the_display_holds_back_only_colour_output():
    picture = pictured("readback_to_host")
    wait = picture.deciding[bar_of(picture, 4, Track.CALLS).bar]
    assert (wait.via, wait.source.track) == (Via.FENCE, Track.COMPUTE)
    assert bar_of(picture, 5, Track.MEMORY).start == wait.source.end == 1
    picture = pictured("swapchain_frame")
    assert bar_of(picture, 2, Track.TRANSITION).bar.after.lane == DISPLAY
    assert bar_of(picture, 4, Track.VERTEX).start == 0


def test_a_hazard_is_an_overlap_unless_only_visibility_is_missing():
    (racing,), (ordered,) = pictured("stage_miss").hazards, pictured("compute_to_compute_no_access").hazards
    assert words.overlap(racing) == (0, 1)
    assert ordered.second.start == ordered.first.end and not words.overlap(ordered)
    assert not pictured("ok").hazards


def test_the_transitions_of_one_command_do_not_wait_for_each_other():
    picture = pictured("gbuffer_subpass")
    pieces = picture.pieces(picture.path.steps[0].id)
    assert [piece.start for piece in pieces if piece.bar.track is Track.TRANSITION] == [0]


def test_the_band_follows_each_mip_and_each_owner():
    strips = band_of(pictured("mip_chain"), "texture").strips
    assert [strip.mip for strip in strips] == [0, 1, 2, 3]
    read = [s.start for strip in strips for s in strip.states if s.layouts == ("TRANSFER_SRC_OPTIMAL",)]
    assert len(read) == 3 and read == sorted(set(read))
    (strip,) = band_of(pictured("transfer_queue_image"), "texture").strips
    assert [state.owner for state in strip.states] == ["transfer", RELEASED, "main"]
    (strip,) = band_of(pictured("async_compute_in_flight"), "particles").strips
    assert [state.owner for state in strip.states] == [SHARED]


def test_every_preset_is_drawn_with_its_bars_apart_and_can_be_described():
    for each in library():
        picture = pictured(each.name)
        for row in (row for row in picture.rows if row.track is not Track.TRANSITION and not row.hidden):
            assert all(a.end <= b.start + 1e-9 for a, b in pairwise(row.bars)), each.name
        boxes = [shape for shape in drawn(picture).shapes if isinstance(shape, Box)]
        assert all(6 * len(box.text) <= box.width and box.x + box.width <= 1200 for box in boxes), each.name
        assert all(words.bar_text(picture, bar) for bar in picture.bars)
        assert all(words.wait_text(picture, wait) for wait in picture.waits)


@pytest.mark.parametrize("shape", [frames.renderer, frames.network])
def test_a_large_frame_is_folded_unfolds_on_zoom_and_can_be_cancelled(shape):
    picture = Picture(parse(shape(3_000)))
    assert len(drawn(picture).shapes) < 1_500
    step = next(step for step in picture.path.steps[1_500:] if step.is_work)
    piece = picture.pieces(step.id)[0]
    near = drawn(picture, piece.start - 2, piece.start + 3)
    box = near.box(piece)
    bar, index = near.target_at(box.x + box.width / 2, box.y + 2)
    assert bar.steps[index or 0] == step.id

    def cancel(what, done, total):
        if what == "Scheduling the picture":
            raise Cancelled

    with reporting_to(cancel), pytest.raises(Cancelled):
        Picture(picture.compiled)


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).iter() if (element.text or "").strip()]


def test_the_svg_keeps_users_text_as_text_and_says_that_it_is_a_model():
    path = path_of(
        """title = "</title><script>ü\\uFFFF"
        steps = [{ op = "fill_buffer", dst = "a", label = "<b> & </text>" }]
        buffers = { a = { size = 64 } }"""
    )
    found = texts(barrierlab.export(path, to="svg"))
    assert "1 <b> & </text>" in found and found[0] == "</title><script>ü "
    assert any(text.startswith("A model, with equal weights.") for text in found)
    assert texts(barrierlab.export(path_of(""), to="svg"))
    with pytest.raises(barrierlab.BadInput, match="whole frame"):
        barrierlab.export(path, to="svg", steps=[1])


def test_the_command_line_draws_without_qt():
    done = lab(
        "export", "deferred_all_commands", "--to", "svg", env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}
    )
    assert done.returncode == 0 and "barrierlab.exporters.picture" in done.stderr
    assert "PySide6" not in done.stderr
    assert any("Tightening saves 22%." in text for text in texts(done.stdout))
