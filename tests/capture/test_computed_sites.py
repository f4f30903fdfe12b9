"""Advice for barriers that a program computes holds in runs that order their work differently."""

import pytest

import barrierlab
from barrierlab.analysis.sites import Sites, masks_key
from barrierlab.spec.tables import Access, Stage
from tests.capture.sited import with_sites
from tests.support import path_of

FULL = (
    '{ src_stage = "ALL_COMMANDS", src_access = "MEMORY_WRITE", '
    'dst_stage = "ALL_COMMANDS", dst_access = "MEMORY_READ|MEMORY_WRITE" }'
)
TO_COPY = (
    'src_stage = "CLEAR", src_access = "TRANSFER_WRITE", dst_stage = "COPY", dst_access = "TRANSFER_READ"'
)
TO_SHADER = (
    'src_stage = "COPY", src_access = "TRANSFER_READ", '
    'dst_stage = "FRAGMENT_SHADER|COMPUTE_SHADER", dst_access = "SHADER_READ"'
)
COVERS = {
    "barrier": [f'{{ op = "barrier", barriers = [{FULL}] }}'],
    "wait": ['{ op = "submit" }', '{ op = "wait_idle" }'],
}
FIRST, SECOND = 10, 20  # the lines of the two barriers


def barrier(masks, *names):
    entries = [f'{{ resource = "{name}", {masks} }}' for name in names] or [f"{{ {masks} }}"]
    return f'{{ op = "barrier", barriers = [{", ".join(entries)}] }}'


def calls(style, masks, line):
    """The barriers that take `a` and `b` to their next use, each with its line."""
    return {
        "each resource": [(line, barrier(masks, "a")), (line, barrier(masks, "b"))],
        "list": [(line, barrier(masks, "a", "b")), (line, barrier(masks, "out_a"))],
        "global": [(FIRST, barrier(masks))],
        "fixed": [(line, barrier(masks, "a", "b"))],
    }[style]


def run(style, cover, uploads, repeat=False):
    """`cover` follows the second upload. So it protects `a` and `b` only if `c` comes last."""
    fills = [(1, f'{{ op = "fill_buffer", dst = "{name}" }}') for name in uploads]
    steps = [
        *fills[:2],
        *enumerate(COVERS[cover], 2),
        fills[2],
        *calls(style, TO_COPY, FIRST),
        *((4, f'{{ op = "copy", src = "{name}", dst = "out_{name}" }}') for name in "ab"),
        *calls(style, TO_SHADER, SECOND),
        (5, '{ op = "dispatch", storage_read = ["a", "b"] }'),
    ]
    return captured(steps, repeat)


def captured(steps, repeat):
    steps = [*steps, *enumerate(COVERS["wait"], 6)]
    text = f"repeat = {str(repeat).lower()}\nsteps = [{', '.join(step for _, step in steps)}]\n"
    path = path_of(
        text + "".join(f"buffers.{name}.size = 16\n" for name in ("a", "b", "c", "out_a", "out_b"))
    )
    lines = {step.id: line for step, (line, _) in zip(path.steps, steps, strict=True)}
    return with_sites(path, lambda step: lines[step.id])


def with_code_of(other, path, tight):
    """Another run of the program, once its code is changed as `tight` is."""

    def key(step, entry):
        return step.site, entry.resource and entry.resource.name, masks_key(entry)

    changed = {}
    for step in (step for step in path.steps if step.op == "barrier"):
        left = {e.resource and e.resource.name: e for e in getattr(tight.step(step.id), "barriers", ())}
        changed |= {key(step, entry): left.get(key(step, entry)[1]) for entry in step.barriers}
    return other.with_steps(
        step.but(barriers=tuple(filter(None, (changed[key(step, entry)] for entry in step.barriers))))
        for step in other.steps
        if step.op == "barrier"
    )


def entries_at(path, line):
    return [entry for step in path.steps if step.site == f"s{line}" for entry in step.barriers]


@pytest.mark.parametrize("repeat", [False, True])
@pytest.mark.parametrize("cover", COVERS)
@pytest.mark.parametrize("style", ["each resource", "list", "global"])
def test_the_advice_of_one_order_holds_in_the_others(style, cover, repeat):
    runs = [run(style, cover, uploads, repeat) for uploads in ("abc", "acb", "cba")]
    assert not any(barrierlab.check(path).faults for path in runs)
    for path in runs:
        tight = barrierlab.tighten(path).path
        assert not any(barrierlab.check(with_code_of(other, path, tight)).faults for other in runs)


def test_a_chain_through_a_stage_that_never_uses_the_resource_is_kept():
    """A tracker also moves a buffer that is bound as vertices, though no draw reads it."""
    bound = 'src_stage = "CLEAR", src_access = "TRANSFER_WRITE", dst_stage = "VERTEX_INPUT|COPY"'
    read = 'src_stage = "VERTEX_INPUT", dst_stage = "COMPUTE_SHADER", dst_access = "SHADER_READ"'
    fills = [(1, f'{{ op = "fill_buffer", dst = "{name}" }}') for name in "ab"]
    wait = [*enumerate(COVERS["wait"], 2)]
    rest = [
        *calls("each resource", bound, FIRST),
        *calls("each resource", read, SECOND),
        (5, '{ op = "dispatch", storage_read = ["a", "b"] }'),
        *wait,
        *((4, f'{{ op = "copy", src = "{name}", dst = "out_{name}" }}') for name in "ab"),
    ]
    lucky, other = captured([*fills, *wait, *rest], True), captured([fills[0], *wait, fills[1], *rest], True)
    assert not barrierlab.check(other).faults
    assert not barrierlab.check(with_code_of(other, lucky, barrierlab.tighten(lucky).path)).faults


def test_a_computed_barrier_still_loses_what_no_access_of_its_resource_needs():
    tight = barrierlab.tighten(run("each resource", "barrier", "abc")).path
    masks = [(entry.src_stage, entry.src_access, entry.dst_stage) for entry in entries_at(tight, SECOND)]
    assert masks == [(Stage.COPY, Access(0), Stage.COMPUTE_SHADER)] * 2


def test_fixed_code_loses_a_barrier_that_another_covers():
    path = run("fixed", "barrier", "abc")
    assert not Sites(path).computed
    tight = barrierlab.tighten(path).path
    assert not entries_at(tight, FIRST) and not entries_at(tight, SECOND)


def test_a_site_stays_computed_when_narrowing_makes_its_masks_alike():
    masks = 'src_stage = "CLEAR", src_access = "{}", dst_stage = "COPY", dst_access = "TRANSFER_READ"'
    steps = [
        '{ op = "fill_buffer", dst = "a" }',
        barrier(masks.format("TRANSFER_WRITE|MEMORY_READ")),
        barrier(masks.format("TRANSFER_WRITE")),
        *COVERS["wait"],
        '{ op = "copy", src = "a", dst = "b" }',
        *COVERS["wait"],
    ]
    path = path_of(f"steps = [{', '.join(steps)}]\nbuffers.a.size = 16\nbuffers.b.size = 16")
    tight = barrierlab.tighten(with_sites(path, lambda step: FIRST if step.op == "barrier" else step.id)).path
    assert [entry.src_access for entry in entries_at(tight, FIRST)] == [Access.TRANSFER_WRITE] * 2
