"""Resources that share memory: their hazards, what they lose to each other, and their repair."""

from itertools import combinations, permutations
from random import Random

import pytest

from barrierlab.analysis.check import Analysis, analyze
from barrierlab.analysis.compile.ranges import overlaps
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.hazards.search import is_ordered
from barrierlab.repair.fix import fix
from barrierlab.repair.tighten import tighten
from barrierlab.spec.tables import Layout, Stage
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
    step,
    texts,
)
from tests.support import path_of

DECLARED = """
[buffers]
low = { size = 256, memory = "pool" }
high = { size = 256, memory = "pool", memory_offset = 256 }
across = { size = 256, memory = "pool", memory_offset = 128 }
whole = { size = 512, memory = "pool" }
elsewhere = { size = 256, memory = "other" }
scratch = { size = 64, memory = "heap", memory_offset = 128 }
out = { size = 256 }
out2 = { size = 256 }
[images]
one = { extent = [8, 8], memory = "heap" }
two = { extent = [8, 8], memory = "heap" }
mips = { extent = [8, 8], mips = 2, memory = "heap" }
beside = { extent = [8, 8], memory = "heap", memory_offset = 512 }
twin = { extent = [8, 8], memory = "twins", alias = true, layout = "GENERAL" }
other_twin = { extent = [8, 8], memory = "twins", alias = true, layout = "GENERAL" }
"""
DST, SRC = "TRANSFER_DST_OPTIMAL", "TRANSFER_SRC_OPTIMAL"


def frame(*steps, head=""):
    return path_of(f"{head}\nsteps = [{', '.join(steps)}]\n{DECLARED}")


def clear(name):
    return step("clear_image", f'dst = "{name}"')


def cleared(name, source="NONE"):
    return barrier(f"{source} > CLEAR/TW", *layouts(name, "UNDEFINED", DST)) + ", " + clear(name)


def read(name, to="out"):
    return barrier("CLEAR/TW > COPY/TR", *layouts(name, DST, SRC)) + ", " + copy(name, to)


def rules(path):
    return [fault.rule for fault in analyze(path, waste=False).faults]


def test_buffers_conflict_on_the_bytes_that_they_share():
    path = frame(fill("low"), copy("across", "out"))
    assert faults(path) == ["RAW low 1>2"]
    assert "across[0..128], which is low[128..256]" in texts(path, "RAW")[0]
    assert faults(frame(fill("low"), copy("high", "out"))) == []
    assert faults(frame(fill("low"), copy("elsewhere", "out"))) == []
    assert faults(frame(fill('{ name = "low", size = 128 }'), copy("across", "out"))) == []


@pytest.mark.parametrize(("name", "expected"), [("low", []), ("across", []), ("high", ["RAW low 1>3"])])
def test_a_barrier_on_either_buffer_serves(name, expected):
    between = barrier("CLEAR/TW > COPY/TR", f'resource = "{name}"')
    assert faults(frame(fill("low"), between, copy("across", "out"))) == expected


def test_an_alias_must_wait_for_the_last_reads():
    steps = cleared("one"), read("one")
    assert faults(frame(*steps, cleared("two"))) == ["WAR one 4>5"]
    assert faults(frame(*steps, cleared("two", "COPY"))) == []
    assert faults(frame(*steps, cleared("beside"))) == []
    assert "the memory that one and two share" in texts(frame(*steps, cleared("two")), "WAR")[0]


def test_an_alias_must_wait_for_a_write_to_be_available():
    assert faults(frame(cleared("one"), cleared("two", "CLEAR")))[0] == "WAW one 2>3"
    assert faults(frame(cleared("one"), cleared("two", "CLEAR/TW"))) == []
    assert faults(frame(cleared("one"), barrier("CLEAR/TW > CLEAR"), cleared("two", "CLEAR"))) == []


def test_a_barrier_on_the_later_alias_must_hold_all_that_overlaps():
    def first_mip(masks):
        return barrier(masks, 'resource = { name = "mips", mip = 0 }', *layouts("", "UNDEFINED", DST)[1:])

    assert faults(frame(cleared("one"), first_mip("CLEAR/TW > CLEAR/TW"))) == ["WAW one 2>3"]
    assert faults(frame(cleared("one"), barrier("CLEAR/TW > CLEAR"), first_mip("CLEAR > CLEAR/TW"))) == []


def test_every_mip_of_an_image_overlaps_its_alias():
    both = barrier("NONE > CLEAR|CS/TW|SW", *layouts("mips", "UNDEFINED", "GENERAL"))
    first = step("dispatch", 'storage_write = [{ name = "mips", mip = 0 }]')
    second = step("clear_image", 'dst = { name = "mips", mip = 1, layout = "GENERAL" }')
    assert faults(frame(both, first, second, cleared("one", "CLEAR/TW")))[0] == "WAW mips 2>4"
    assert faults(frame(both, first, second, cleared("one", "CLEAR|CS/TW|SW"))) == []


def test_the_next_frame_meets_the_last_alias():
    steps = read("one"), cleared("two", "COPY"), read("two", "out2"), barrier("COPY/TW > COPY/TW")
    head = "frames_in_flight = 2"
    assert "WAR two 8^>1" in faults(frame(cleared("one"), *steps, head=head))
    assert faults(frame(cleared("one", "COPY"), *steps, head=head)) == []


def test_a_write_takes_the_layout_and_the_contents_of_an_alias():
    steps = cleared("one"), cleared("two", "CLEAR/TW"), barrier("ALL/MEMORY_WRITE > ALL/MEMORY_READ")
    path = frame(*steps, read("one"))
    assert rules(path) == ["VUID-VkImageMemoryBarrier2-oldLayout-01197", "overwritten-by-alias"]
    assert "In step 3, a write or a transition of two" in texts(path, "invalid")[0]
    assert faults(frame(*steps, read("two"))) == []


def test_an_image_and_a_buffer_destroy_each_other():
    full = barrier("ALL/MEMORY_WRITE > ALL/MEMORY_READ|MEMORY_WRITE")
    assert rules(frame(fill("scratch"), full, cleared("one", "ALL"), full, copy("scratch", "out"))) == [
        "overwritten-by-alias"
    ]
    assert rules(frame(cleared("one"), full, fill("scratch"), full, copy("scratch", "out"))) == []
    assert faults(frame(cleared("one"), fill("scratch"))) == ["WAW one 2>3"]


def test_equal_images_with_the_alias_flag_share_their_contents():
    steps = dispatch(writes="twin"), barrier("CS/SW > CS/SR"), dispatch(reads="other_twin")
    assert faults(frame(*steps)) == []
    assert faults(frame(*steps[::2])) == ["RAW twin 1>2"]


def test_images_with_the_alias_flag_conflict_texel_by_texel():
    def upload(name, x, height):
        texels = f'{{ name = "{name}", origin = [{x}, 0], extent = [2, {height}], layout = "GENERAL" }}'
        return step("copy", 'src = "out"', f"dst = {texels}")

    assert faults(frame(upload("twin", 2, 1), upload("other_twin", 0, 2))) == []
    assert faults(frame(upload("twin", 1, 1), upload("other_twin", 0, 2))) == ["WAW twin 1>2"]


def test_one_step_cannot_use_two_aliases():
    def copied(target):
        ready = barrier("CLEAR/TW > COPY/TR", *layouts("one", DST, SRC))
        return frame(cleared("one"), ready, copy("one", target))

    assert "race-within-call" in rules(copied("scratch"))
    assert rules(copied("out")) == []


def test_draws_to_an_alias_are_not_merged_away():
    begin = barrier("NONE > COLOR/CW", *layouts("one", "UNDEFINED", "COLOR_ATTACHMENT_OPTIMAL"))
    draws = step("draw"), step("draw", 'vertex = { storage_write = ["scratch"] }'), step("draw")
    assert any(
        fault.startswith("WAW scratch 4>")
        for fault in faults(frame(begin, rendering('color = ["one"]', *draws)))
    )


def test_fix_gives_each_alias_its_transition_from_undefined():
    work = clear("one"), copy("one", "out"), clear("two"), copy("two", "out2"), clear("one")
    fixed = fix(frame(*work, head="frames_in_flight = 2")).path
    assert faults(fixed) == []
    entries = [e for s in fixed.steps for e in getattr(s, "barriers", ()) if e.new_layout == DST]
    assert [(e.resource.name, e.old_layout) for e in entries] == [
        (n, "UNDEFINED") for n in ("one", "two", "one")
    ]


def random_frame(chance):
    steps = []
    for _ in range(chance.randint(2, 5)):
        name = chance.choice(["one", "two", "mips", "scratch", "beside", "low", "across"])
        image = name not in ("scratch", "low", "across")
        writes = [clear(name) if image else fill(name), dispatch(writes=name)]
        reads = [copy(name, "out") if name != "mips" else dispatch(reads=name), dispatch(reads=name)]
        steps += [chance.choice(writes), *chance.sample(reads, chance.randrange(3))]
    return frame(*steps, head=f"frames_in_flight = {chance.randint(1, 2)}")


def unordered(path):
    """Every two accesses of aliases that meet, where analysis pairs only the nearest."""
    model = Model(path, merge=False)
    aliasing = model.frame.aliasing
    for a, b in combinations(model.timeline.accesses, 2):
        own, other = a.memory.part.name, b.memory.part.name
        is_alias = other in aliasing.overlapping.get(own, ()) and a.copy[1] == b.copy[1]
        if is_alias and (a.writes or b.writes):  # noqa: SIM102
            if overlaps(aliasing.bytes_at(own, a.memory.spans), aliasing.bytes_at(other, b.memory.spans)):  # noqa: SIM102
                if not is_ordered(model.graph, a, b):
                    yield a.step, b.step


@pytest.mark.parametrize("seed", range(25))
def test_repaired_frames_order_all_their_aliases(seed):
    chance = Random(seed)
    path = tighten(fix(random_frame(chance)).path).path
    assert faults(path) == [] and not any(unordered(path))
    analysis = Analysis(path)
    for original in [s for s in path.steps if getattr(s, "barriers", None)][:4]:
        weak = original.barriers[0].but(
            src_stage=Stage.VERTEX_SHADER, src_access=original.barriers[0].src_access & 0
        )
        edited = path.with_steps([original.but(barriers=(weak, *original.barriers[1:]))])
        analysis.report(waste=False)
        analysis = analysis.edited(edited)
        assert analysis.report(waste=False).findings == analyze(edited, waste=False).findings
        assert analysis.report(waste=False).faults or not any(unordered(edited))


def test_a_command_is_not_moved_before_the_barrier_that_orders_it_after_an_alias():
    ready = barrier("NONE > CS/SW", *layouts("one", "UNDEFINED", "GENERAL"))
    path = frame(ready, dispatch(writes="one"), barrier("CS/SW > CLEAR/TW"), fill("scratch"))
    assert analyze(path).findings == ()


@pytest.mark.parametrize("used", ["one", "two"])
def test_aliases_that_one_call_transitions_destroy_each_other(used):
    def both(other):
        entries = (entry("NONE > CLEAR/TW", *layouts(name, "UNDEFINED", DST)) for name in (used, other))
        return [frame(call(*order), clear(used)) for order in permutations(entries)]

    for path in both("mips"):
        assert "it has lost its layout" in faults(path)[0]
    assert [faults(path) for path in both("beside")] == [[], []]


def test_only_one_of_two_aliases_starts_with_contents():
    def started(*names):
        path = frame(*map(dispatch, names))
        images = {name: image.but(layout=Layout.GENERAL) for name, image in path.images.items()}
        return rules(path.but(images=images))

    assert started("one", "scratch") == started("scratch", "two")[1:] == ["overwritten-by-alias"]
    assert started("one", "beside", "one") == started("two") == started("low", "across") == []


def test_an_attachment_that_keeps_its_layout_does_not_destroy_the_alias_of_a_later_subpass():
    def then_read(name, final="COLOR_ATTACHMENT_OPTIMAL"):
        first = f'{{ name = "one", may_alias = true, final_layout = "{final}" }}'
        between = dependency(0, 1, "COLOR/CW > COLOR/CW")
        subpasses = '{ color = ["one"] }, { color = ["two"] }'
        drawn = step("draw"), step("next_subpass"), step("draw")
        whole = render_pass(f'{first}, {{ name = "two", may_alias = true }}', subpasses, [between], *drawn)
        ready = barrier("COLOR/CW > COPY/TR", *layouts(name, "COLOR_ATTACHMENT_OPTIMAL", SRC))
        return rules(frame(whole, ready, copy(name, "out")))

    assert then_read("two") == []
    assert "overwritten-by-alias" in then_read("one")
    assert "overwritten-by-alias" in then_read("two", final="GENERAL")


def test_the_subpasses_of_two_aliases_need_a_dependency_that_holds_back_the_later():
    def drawn(masks):
        attachments = '{ name = "one", may_alias = true }, { name = "two", may_alias = true }'
        subpasses, between = '{ color = ["one"] }, { color = ["two"] }', dependency(0, 1, masks)
        return frame(render_pass(attachments, subpasses, [between], step("next_subpass")))

    assert rules(drawn("COLOR/CW > NONE")) == ["waw"]
    assert analyze(drawn("COLOR/CW > COLOR/CW")).findings == ()
    assert rules(fix(drawn("COLOR/CW > NONE")).path) == []


def test_a_structure_is_overwritten_and_rebuilt_through_an_alias():
    def queried(*between):
        work = step("query_acceleration_structure", 'src = "high"')
        full = barrier("ALL/MEMORY_WRITE > ALL/MEMORY_READ|MEMORY_WRITE")
        return faults(frame(*(each for one in (*between, work) for each in (one, full))))

    target = 'dst = { name = "whole", offset = 256 }'
    built = step("build_acceleration_structure", target, 'scratch = "out"', 'vertices = ["out2"]')
    assert "step 1 has overwritten it" in queried(fill("across"))[0]
    assert queried(fill("low")) == queried(fill("across"), built) == []


def test_the_pairs_of_many_aliases_grow_with_their_number():
    def pairs(count):
        steps = [cleared(f"i{n}", "CLEAR/TW") for n in range(count)]
        images = (f'i{n} = {{ extent = [8, 8], memory = "heap" }}' for n in range(count))
        model = Model(path_of(f"steps = [{', '.join(steps)}]\n[images]\n" + "\n".join(images)))
        assert not model.broken
        return len(model.pairs)

    assert pairs(80) < 2.2 * pairs(40)


@pytest.mark.parametrize(("bound", "certain"), [("", True), (', accessed = "possibly"', False)])
def test_a_write_that_may_not_happen_only_possibly_destroys_an_alias(bound, certain):
    full = barrier("ALL/MEMORY_WRITE > ALL/MEMORY_READ|MEMORY_WRITE")
    written = fill(f'{{ name = "scratch"{bound} }}')
    found = analyze(frame(cleared("one"), full, written, full, read("one")), waste=False).faults_as_stated
    assert {fault.certain for fault in found} == {certain} and found[-1].rule == "overwritten-by-alias"


@pytest.mark.parametrize(
    ("named", "found"),
    [("mips", ["barrier-on-third-alias"]), ("beside", ["hazard"]), ("one", []), (None, [])],
)
def test_a_barrier_on_a_third_alias_leaves_the_write_in_doubt(named, found):
    flush = barrier("CLEAR/TW > CLEAR/TW", *(layouts(named, "GENERAL", "GENERAL") if named else ()))
    path = frame(cleared("one"), flush, cleared("two", "CLEAR"), head="repeat = false")
    report = analyze(path, waste=False)
    assert ["hazard" if f.kind.is_hazard else f.rule for f in report.findings] == found
    assert len(analyze(tighten(path).path, waste=False).findings) == len(found)
