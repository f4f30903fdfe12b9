"""What keeps valid usage quick on large frames changes none of its findings."""

from random import Random

import pytest

from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.compile.ranges import RangeMap
from barrierlab.analysis.validity import Validity, check
from barrierlab.path import steps as ops
from barrierlab.path.model import Path, Queue, Semaphore
from barrierlab.path.parts import Entry, SemaphoreUse
from barrierlab.spec.tables import Stage
from tests.analysis.wrecks import mask_places, toggled
from tests.support import path_of

STAGES = (Stage.ALL_COMMANDS, Stage.COPY, Stage.COMPUTE_SHADER)


def taking_turns(random):
    """Two queues signal one timeline in turn, and may reuse an event."""
    stages = random.choice([STAGES, STAGES[:1]])

    def entries():
        return (Entry(src_stage=random.choice(stages), dst_stage=random.choice(stages)),)

    steps = []
    for turn in range(3):
        steps.append(ops.Barrier(barriers=entries()))
        if random.random() < 0.3:
            event = f"event{turn}"
            steps += [ops.SetEvent(event=event, barriers=entries()), ops.WaitEvent(event=event)]
            steps += [
                ops.Barrier(barriers=entries()),
                ops.ResetEvent(event=event, stage=random.choice(stages)),
            ]
        wait, signal = (
            SemaphoreUse(semaphore="t", value=turn + n, stage=random.choice(stages)) for n in (0, 1)
        )
        steps.append(ops.Submit(queue=("main", "other")[turn % 2], wait=(wait,), signal=(signal,)))
    return Path(steps=tuple(steps), semaphores={"t": Semaphore(type="timeline")}, queues={"other": Queue()})


def test_findings_after_edits_of_masks_are_those_of_a_fresh_check():
    changed = set()
    for random in map(Random, range(40)):
        path = taking_turns(random)
        frame = Frame(path)
        validity = Validity(frame)
        before = validity.findings()
        for _ in range(8):
            step, keys = random.choice(
                [place for place in mask_places(path) if place[1][-1].endswith("stage")]
            )
            path = toggled(path, step, keys, random.choice(STAGES))
            frame.set_masks(path, [path.step(step)])
            validity.forget([step])
            assert validity.findings() == check(path)
            if validity.findings() != before:
                changed.add(path.step(step).op)
            before = validity.findings()
    assert changed == {"barrier", "submit", "set_event", "reset_event"}


def test_each_of_many_equal_barriers_has_its_finding():
    wrong = '{ op = "barrier", barriers = [{ src_stage = "COPY", src_access = "SHADER_WRITE" }] },'
    path = path_of(f"steps = [{wrong * 3}]")
    assert [finding.second for finding in check(path)] == [step.id for step in path.steps]


def layered(skipped=None):
    """Each layer is transitioned and cleared by itself, and the whole image is then sampled twice."""
    steps = []
    for layer in range(64):
        ref = f'{{ name = "a", layer = {layer}'
        steps.append(f'{{ op = "barrier", barriers = [{{ resource = {ref} }}, new_layout = "GENERAL" }}] }}')
        steps += [f'{{ op = "clear_image", dst = {ref}, layout = "GENERAL" }} }}'] * (layer != skipped)
    steps += ['{ op = "dispatch", sampled = [{ name = "a", layout = "GENERAL" }] }'] * 2
    image = 'a = { extent = [4, 4], layers = 64, layout = "GENERAL" }'
    return path_of(f"steps = [{', '.join(steps)}]\nimages = {{ {image} }}")


def test_one_discarded_layer_among_many_is_traced_to_its_own_barrier():
    assert check(layered()) == []
    path = layered(skipped=40)
    found = check(path)
    assert [(f.rule, f.first, f.second) for f in found] == [
        ("discarded-by-transition", path.steps[80].id, step.id) for step in path.steps[-2:]
    ]
    assert all("a[layer 40]" in finding.text for finding in found)


def test_a_range_map_joins_equal_neighbours():
    random, cells, ranges = Random(1), [0] * 24, RangeMap(0)
    for _ in range(300):
        lo, hi = sorted(random.sample(range(25), 2))
        cells[lo:hi] = [value := random.randrange(3)] * (hi - lo)
        ranges.put_joined((lo, hi), value)
        assert [ranges.at(cell) for cell in range(24)] == cells
        assert len(ranges.over((0, 24))) == 1 + sum(cells[n] != cells[n + 1] for n in range(23))


def test_a_host_wait_behind_an_endless_wait_is_not_a_second_fault():
    path = path_of("""
        steps = [
        { op = "submit", wait = [{ semaphore = "u", value = 1 }], signal = [{ semaphore = "t", value = 1 }] },
        { op = "host_wait", semaphore = "t", value = 1 },
        ]
        semaphores = { u = { type = "timeline" }, t = { type = "timeline" } }
    """)
    assert [(finding.rule, finding.second) for finding in check(path)] == [("endless-wait", path.steps[0].id)]


@pytest.mark.parametrize(
    ("odd", "vuid"),
    [
        ('resource = { name = "a", offset = 768, size = 256 }', None),
        ('resource = { name = "a", offset = 1023 }', None),
        ('resource = { name = "a", offset = 768, size = 257 }', "size-01189"),
        ('resource = { name = "a", offset = 1024 }', "offset-01187"),
        ('resource = { name = "small", offset = 256, size = 256 }', "offset-01187"),
        ('resource = { name = "a", size = 256 }, src_access = "TRANSFER_WRITE"', "srcAccessMask-03915"),
    ],
)
def test_among_barriers_on_slices_of_one_buffer_only_the_wrong_one_is_invalid(odd, vuid):
    right = [f'resource = {{ name = "a", offset = {offset}, size = 256 }}' for offset in (0, 256, 512)]
    steps = (f'{{ op = "barrier", barriers = {{ {entry} }} }}' for entry in (*right[:2], odd, right[2]))
    path = path_of(f"steps = [{', '.join(steps)}]\nbuffers.a.size = 1024\nbuffers.small.size = 256")
    expected = [(path.steps[2].id, f"VUID-VkBufferMemoryBarrier2-{vuid}")] if vuid else []
    assert [(found.second, found.vuid) for found in check(path)] == expected
