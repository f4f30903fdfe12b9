"""`fix` on frames that lack their layout transitions."""

from itertools import pairwise

import pytest

from barrierlab.analysis.check import analyze
from barrierlab.analysis.findings import Kind
from barrierlab.analysis.hazards.model import Model
from barrierlab.path import edits
from barrierlab.path.legacy import converted
from barrierlab.path.reader import load, parse
from barrierlab.repair import invalid
from barrierlab.repair.fix import fix
from barrierlab.spec.tables import Layout
from tests.analysis.scenes import barrier, copy, fill, layouts, scene, step
from tests.support import ROOT, path_of
from tools.comparison.generate import generate

DEFERRED = load(ROOT / "tests" / "analysis" / "paths" / "deferred_without_barriers.toml")


def calls_in_a_row(path):
    return sum(a.op == b.op == "barrier" for a, b in pairwise(path.steps))


def entries(path):
    return [entry for each in path.all_steps if each.op == "barrier" for entry in each.barriers]


@pytest.mark.parametrize("api", ["sync2", "legacy"])
def test_a_deferred_frame_gets_one_call_at_each_place(api, checker):
    fixed = fix(converted(DEFERRED, api)).path
    assert analyze(fixed, waste=False).findings == ()
    assert (sum(each.op == "barrier" for each in fixed.steps), calls_in_a_row(fixed)) == (9, 0)
    assert checker.validate(fixed, 3).messages == ()


def test_a_finding_advises_undefined_only_before_a_write():
    numbers = DEFERRED.numbers()
    found = analyze(DEFERRED).of_kind(Kind.INVALID)
    assert {(numbers[f.second], f.resource) for f in found if "from UNDEFINED" in f.text} == {
        *((2, name) for name in ("albedo", "normal", "depth")),
        (6, "hdr"),
        *((number, "bloom") for number in (9, 10, 11, 12)),
        (13, "swapchain"),
    }


def test_an_image_that_is_read_before_it_is_written_is_not_to_be_discarded_in_each_frame():
    steps = step("dispatch", 'sampled = ["history"]'), step("clear_image", 'dst = "history"')
    path = path_of(f"steps = [{', '.join(steps)}]\nimages.history = {{ extent = [8, 8] }}")
    sampled, cleared = (finding.text for finding in analyze(path).of_kind(Kind.INVALID))
    assert "once, in `setup`" in sampled
    assert "UNDEFINED would discard it" in cleared


@pytest.mark.parametrize("piece", ["mip", "layer"])
@pytest.mark.parametrize("head", ["", "repeat = false"])
def test_pieces_in_different_layouts_are_brought_to_one(piece, head):
    clear = step("clear_image", f'dst = {{ name = "tex", {piece} = 1 }}')
    repair = fix(scene(clear, step("dispatch", 'sampled = ["tex"]'), head=head))
    assert (repair.remaining, calls_in_a_row(repair.path)) == ((), 0)
    olds = {entry.old_layout for entry in entries(repair.path) if entry.new_layout.startswith("SHADER")}
    assert Layout.TRANSFER_DST_OPTIMAL in olds
    assert Layout.UNDEFINED not in olds


@pytest.mark.parametrize(("doubt", "discards"), [((), True), (("assumed = true",), False)])
def test_only_what_is_sure_to_be_overwritten_is_discarded(doubt, discards):
    path = scene(step("clear_image", 'dst = "plain"', *doubt), step("dispatch", 'sampled = ["plain"]'))
    fixed = invalid.made_valid(Model(path), events=False)
    assert analyze(fixed).of_kind(Kind.INVALID) == ()
    assert any(e.transitions and e.old_layout == Layout.UNDEFINED for e in entries(fixed)) == discards


def test_a_new_transition_joins_the_call_that_is_there():
    both = step("dispatch", 'sampled = ["plain"]', 'storage_read = ["a"]')
    path = scene(fill("a"), barrier("CLEAR/TW > CS/SR"), both, head="repeat = false")
    fixed = fix(path).path
    assert [each.id for each in fixed.steps] == [each.id for each in path.steps]
    assert fixed.steps[1].barriers[0] == path.steps[1].barriers[0]


def test_the_paths_own_calls_stay_apart():
    first = barrier("NONE > CS/SR", *layouts("plain", "GENERAL", "TRANSFER_DST_OPTIMAL"))
    path = scene(fill("a"), first, barrier("CS > CS"), copy("a", "b"), head="repeat = false")
    assert len(fix(path).path.steps) == len(path.steps)


def test_random_frames_without_their_barriers_are_repaired_with_one_call_at_each_place():
    tried = 0
    for number in range(40):
        path = generate(7, number)
        if not path.queues and not any(each.op == "set_event" for each in path.steps):
            bare = edits.delete(path, [s.id for s in path.steps if s.op == "barrier" and not s.by_region])
            repair = fix(bare)
            assert (repair.remaining, calls_in_a_row(repair.path)) == ((), 0), number
            tried += 1
    assert tried > 20


def test_every_missing_ownership_acquire_is_repaired_however_many():
    names = [f"b{n}" for n in range(150)]
    release = 'src_stage = "CLEAR", src_access = "TRANSFER_WRITE", src_queue = "main", dst_queue = "compute"'
    steps = [
        *(f'{{ op = "fill_buffer", dst = "{name}" }}' for name in names),
        *(f'{{ op = "barrier", barriers = [{{ {release}, resource = "{name}" }}] }}' for name in names),
        '{ op = "submit", signal = [{ semaphore = "filled" }] }',
        *(f'{{ op = "dispatch", storage_read = "{name}" }}' for name in names),
        '{ op = "submit", queue = "compute", wait = [{ semaphore = "filled" }] }',
    ]
    buffers = "\n".join(f"{name} = {{ size = 64 }}" for name in names)
    tables = (
        f'[buffers]\n{buffers}\n[queues]\ncompute = {{ family = "compute" }}\n[semaphores]\nfilled = {{}}'
    )
    path = parse(f"format = 1\nsteps = [{', '.join(steps)}]\n{tables}")
    assert len(analyze(path).faults) >= len(names)
    assert fix(path).remaining == ()
