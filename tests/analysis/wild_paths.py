"""Random paths with no regard for what is right: near misses of every kind, but no attachments."""

import random

from barrierlab.path import steps as ops
from barrierlab.path.commands.passes import Subpass, SubpassDependency
from barrierlab.path.commands.shaders import FragmentUses, Uses
from barrierlab.path.model import Buffer, Image, Path, Queue, Semaphore
from barrierlab.path.parts import Entry, Ref, SemaphoreUse
from barrierlab.spec.scopes import can_occur
from barrierlab.spec.tables import Access, Layout, Stage

GRAPHICS = [Stage.VERTEX_SHADER, Stage.FRAGMENT_SHADER, Stage.ALL_GRAPHICS, Stage.COLOR_ATTACHMENT_OUTPUT]
OTHERS = [Stage.COPY, Stage.CLEAR, Stage.ALL_TRANSFER, Stage.COMPUTE_SHADER, Stage.ALL_COMMANDS]
STAGES = [*GRAPHICS, *OTHERS, *OTHERS, Stage.NONE, Stage.TOP_OF_PIPE, Stage.BOTTOM_OF_PIPE]
ACCESSES = [
    *(Access.TRANSFER_READ, Access.TRANSFER_WRITE, Access.SHADER_READ, Access.SHADER_STORAGE_WRITE),
    *(Access.MEMORY_READ, Access.MEMORY_WRITE, Access.HOST_READ),
]


class Wild:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.steps, self.signals, self.open_events = [], [], []
        self.queue = "main"

    def buffer(self, avoid=None):
        name = self.random.choice([name for name in "abc" if name != avoid])
        offset, size = self.random.choice([(0, None), (0, None), (0, 32), (32, 32), (16, 32)])
        return Ref(name=name, offset=offset, size=size)

    def image(self):
        return Ref(name="tex", mip=self.random.choice([None, 0, 1]))

    def half(self, stages):
        stage = self.random.choice(stages) | self.random.choice([Stage.NONE, self.random.choice(stages)])
        chosen = (a for a in ACCESSES if self.random.random() < 0.45 and can_occur(a, stage))
        return stage, Access(sum(chosen))

    def masks(self, src=STAGES, dst=STAGES):
        fields = ("src_stage", "src_access", "dst_stage", "dst_access")
        return dict(zip(fields, (*self.half(src), *self.half(dst)), strict=True))

    def entries(self, dst):
        found = []
        for _ in range(self.random.choice([1, 1, 2, 3])):
            entry = Entry(**self.masks(dst=dst), resource=self.random.choice([None, None, self.buffer()]))
            if self.random.random() < 0.2 and not any(other.transitions for other in found):
                entry = entry.but(resource=self.image(), new_layout=Layout.GENERAL)
            found.append(entry)
        return tuple(found)

    def draw(self):
        read = self.buffer()
        vertex, fragment = Uses(storage_read=(read,)), FragmentUses(storage_write=(self.buffer(read.name),))
        if self.random.random() < 0.5:
            return ops.Draw(**self.random.choice([{"vertex": vertex}, {"fragment": fragment}]))
        return ops.Draw(fragment=FragmentUses(storage_read=(read,)))

    def render_pass(self):
        count = self.random.randint(1, 3)
        ends = [("external", n) for n in range(count)] + [(n, "external") for n in range(count)]
        ends += [(src, dst) for dst in range(count) for src in range(dst)] * 2
        dependencies = [
            SubpassDependency(
                src=src, dst=dst, **self.masks(*(STAGES if e == "external" else GRAPHICS for e in (src, dst)))
            )
            for src, dst in self.random.choices(ends, k=self.random.randint(0, 4))
        ]
        steps = [ops.BeginRenderPass(subpasses=(Subpass(),) * count, dependencies=tuple(dependencies))]
        for n in range(count):
            steps += [self.draw() for _ in range(self.random.randint(0, 1))]
            steps.append(ops.NextSubpass() if n + 1 < count else ops.EndRenderPass())
        return steps

    def command(self):
        roll, read = self.random.random(), self.buffer()
        if roll < 0.42:
            return [ops.Barrier(barriers=self.entries([*STAGES, Stage.HOST, Stage.HOST]))]
        if roll < 0.47:
            self.open_events.append(f"event{len(self.steps)}")
            return [ops.SetEvent(event=self.open_events[-1], barriers=self.entries(STAGES))]
        if roll < 0.55 and self.open_events:
            return [ops.WaitEvent(event=self.open_events.pop(self.random.randrange(len(self.open_events))))]
        if roll < 0.67:
            return self.render_pass()
        image = self.image().but(layout=Layout.GENERAL)
        work = [
            ops.FillBuffer(dst=read),
            ops.Copy(src=read, dst=self.buffer(read.name)),
            ops.Dispatch(storage_read=(read,), storage_write=(self.buffer(read.name),)),
            ops.Dispatch(storage_read=(self.random.choice([read, image]),)),
            ops.ClearImage(dst=image),
        ]
        return [self.random.choice(work)]

    def batch(self, number, count):
        for _ in range(self.random.randint(1, 6)):
            self.steps += self.command()
        self.steps += [ops.WaitEvent(event=name) for name in self.open_events]
        self.open_events = []
        waits = [
            SemaphoreUse(semaphore=f"s{n}", stage=self.random.choice(STAGES), value=int(n < number))
            for n in range(count)
            if self.random.random() < 0.6
        ]
        signal = SemaphoreUse(semaphore=f"s{number}", stage=self.random.choice(STAGES + OTHERS), value=1)
        queue = self.random.choice(["main", "main", "other"])
        self.steps.append(ops.Submit(queue=queue, wait=tuple(waits), signal=(signal,)))
        host = [ops.HostWait(), ops.HostRead(src=self.buffer()), ops.HostWrite(dst=self.buffer())]
        self.steps += [step for step in host if self.random.random() < 0.2]

    def path(self):
        count = self.random.randint(1, 3)
        for number in range(count):
            self.batch(number, count)
        return Path(
            frames_in_flight=self.random.choice([1, 2]),
            steps=tuple(self.steps),
            buffers={name: Buffer(size=64, host_visible=True, per_frame=name == "c") for name in "abc"},
            images={"tex": Image(extent=(4, 4), mips=2, layout=Layout.GENERAL)},
            semaphores={f"s{n}": Semaphore(type="timeline") for n in range(count)},
            queues={"other": Queue()},
        )


def wild_path(seed):
    return Wild(seed).path()
