"""Analysis against the oracle, on regions, aliasing, atomics, ray tracing, mesh shaders and host signals."""

import pytest

from barrierlab.analysis.check import analyze
from barrierlab.path import edits
from barrierlab.path import steps as ops
from barrierlab.path.commands.base import Role
from barrierlab.path.commands.ray_tracing import BuildAccelerationStructure, TraceRays
from barrierlab.path.commands.shaders import DrawMesh, Uses
from barrierlab.path.model import Buffer, Image, Queue, Semaphore
from barrierlab.path.parts import Ref, SemaphoreUse
from barrierlab.spec.scopes import can_occur
from barrierlab.spec.tables import Access, Layout, Stage
from tests.analysis.oracle import Oracle
from tests.analysis.wild_paths import ACCESSES, Wild

THEMES = ("regions", "buffers alias", "images alias", "mixed alias", "atomics", "stages", "queues", "slices")
STAGES = [
    *(Stage.TASK_SHADER_EXT, Stage.MESH_SHADER_EXT, Stage.PRE_RASTERIZATION_SHADERS),
    *(Stage.TESSELLATION_CONTROL_SHADER, Stage.GEOMETRY_SHADER),
]
RAY_STAGES = [Stage.ACCELERATION_STRUCTURE_BUILD_KHR, Stage.RAY_TRACING_SHADER_KHR]
STRUCTURE = [Access.ACCELERATION_STRUCTURE_READ_KHR, Access.ACCELERATION_STRUCTURE_WRITE_KHR]


class Themed(Wild):
    def __init__(self, seed):
        super().__init__(seed)
        self.theme = THEMES[seed % len(THEMES)]

    def image(self):
        return super().image().but(name=self.random.choice(["tex", "twin"]))

    def half(self, stages):
        if self.theme != "stages" or self.random.random() < 0.5:
            return super().half(stages)
        stage = self.random.choice(STAGES + RAY_STAGES * (Stage.COPY in stages))
        chosen = (a for a in ACCESSES + STRUCTURE if self.random.random() < 0.6 and can_occur(a, stage))
        return stage, Access(sum(chosen))

    def draw(self):
        if self.theme != "stages":
            return super().draw()
        uses = Uses(**{self.random.choice(["storage_read", "storage_write"]): (self.buffer(),)})
        stage = self.random.choice(["task", "mesh", "tess_control", "geometry"])
        return (DrawMesh if stage in ("task", "mesh") else ops.Draw)(**{stage: uses})

    def boxed(self, name):
        origin = self.random.randrange(3), self.random.randrange(3)
        layer = self.random.randrange(2) if self.theme == "slices" else None
        return Ref(name=name, mip=0, layer=layer, origin=origin, extent=(2, 2), layout=Layout.GENERAL)

    def command(self):
        choose, buffer = self.random.choice, self.buffer()
        if self.random.random() < 0.6:
            return super().command()
        if self.theme == "atomics":
            return [ops.Dispatch(atomic=(buffer,))]
        if self.theme == "stages":
            build = BuildAccelerationStructure(
                dst=Ref(name="tree"), scratch=Ref(name="scratch"), aabbs=(buffer,)
            )
            trace = TraceRays(acceleration_structure=(Ref(name="tree"),), storage_write=(buffer,))
            return choose([[build], [trace], self.render_pass()])
        part = self.boxed("tex" if self.theme in ("regions", "slices") else choose(["tex", "twin"]))
        buffer = self.buffer("a" if self.theme == "mixed alias" else None)
        return [choose([ops.Copy(src=buffer, dst=part), ops.Copy(src=part, dst=buffer)])]

    def relayed(self, steps):
        """On three queues. Now and then the host passes a signal on to a wait that is already submitted."""
        for step in steps:
            if isinstance(step, ops.Submit):
                step = step.but(queue=self.random.choice(["main", "other", "third"]))
                earlier = next((use for use in step.wait if use.value), None)
                if earlier and self.random.random() < 0.6:
                    relay = SemaphoreUse(
                        semaphore=f"relay{step.signal[0].semaphore}", stage=earlier.stage, value=1
                    )
                    yield step.but(wait=tuple(relay if use is earlier else use for use in step.wait))
                    yield ops.HostWait(semaphore=earlier.semaphore, value=1)
                    step = ops.HostSignal(semaphore=relay.semaphore)
            yield step

    def path(self):
        path, choose = super().path(), self.random.choice
        buffers = {**path.buffers, "tree": Buffer(size=256), "scratch": Buffer(size=256)}
        images = dict.fromkeys(["tex", "twin"], Image(extent=(4, 4), mips=2, layout=Layout.GENERAL))
        placed = images["tex"].but(memory="heap", memory_size=128)
        if self.theme == "slices":
            images["tex"] = images["tex"].but(layers=2, is_3d=True)
        elif self.theme == "buffers alias":
            buffers["a"] = buffers["a"].but(memory="heap")
            buffers["b"] = buffers["b"].but(memory="heap", memory_offset=choose([0, 16, 48, 64]))
        elif self.theme == "images alias":
            alike = placed.but(alias=self.random.random() < 0.4)
            images = {"tex": alike, "twin": alike.but(memory_offset=choose([0, 0, 64, 128]))}
        elif self.theme == "mixed alias":
            images["tex"] = placed
            buffers["a"] = buffers["a"].but(memory="heap", memory_offset=choose([0, 96, 128]))
        elif self.theme == "queues":
            relays = {f"relay{name}": Semaphore(type="timeline") for name in path.semaphores}
            path = path.but(
                steps=tuple(self.relayed(path.steps)),
                semaphores={**path.semaphores, **relays},
                queues={"other": Queue(), "third": Queue()},
            )
        return path.but(buffers=buffers, images=images)


def found_by_analysis(path):
    """The oracle takes an unclear chain for none, and does not look within a command."""
    pairs = ((f, f.earlier, f.later) for f in analyze(path, waste=False).findings if f.earlier and f.later)
    return {
        ("WAR" if not a.writes else "WAW" if b.writes else "RAW", a.step, b.step)
        for f, a, b in pairs
        if (a.step != b.step or f.frames_apart) and not a.role == b.role == Role.ATOMIC
    }


def disagreements(path):
    """What analysis finds that is no race, and the races of which it names neither step on its side."""
    oracle, found = Oracle(path), found_by_analysis(path)
    firsts, seconds = {first for _, first, _ in found}, {second for _, _, second in found}
    missed = {(kind, a, b) for kind, _, a, b in oracle.hazards() if a not in firsts and b not in seconds}
    return found - oracle.races(), missed


def thinned(path):
    """Without the commands that analysis finds racing, so that no hazard can hide one that it misses."""
    while found := found_by_analysis(path):
        steps = [path.step(id) for _, *ids in sorted(found) for id in reversed(ids)]
        racing = next(step for step in steps if step.is_work or step.op in ("barrier", "wait_event"))
        path = edits.delete(path, {racing.id})
    return path


@pytest.mark.parametrize("theme", range(len(THEMES)), ids=THEMES)
def test_analysis_finds_the_races_that_the_definitions_give(theme):
    paths = [Themed(seed).path() for seed in range(theme, 96, len(THEMES))]
    assert sum(len(found_by_analysis(path)) for path in paths) > len(paths)
    for path in (*paths, *map(thinned, paths)):
        assert disagreements(path) == (set(), set())
