"""Random frames as a render graph would record them before it adds any synchronization.

Transient images and buffers share a heap wherever their lifetimes allow. Passes also stream into an atlas,
count with atomics, build and trace structures, and run on two queues.
"""

from random import Random

from barrierlab.path import steps as ops
from barrierlab.path.commands.generic import Command, DeclaredAccess
from barrierlab.path.commands.passes import ClearAttachments, Target
from barrierlab.path.commands.ray_tracing import (
    BuildAccelerationStructure,
    CopyAccelerationStructure,
    TraceRays,
)
from barrierlab.path.commands.shaders import DrawMesh, FragmentUses, Uses
from barrierlab.path.model import Buffer, Image, Path, Queue
from barrierlab.path.parts import Ref
from barrierlab.spec.tables import Access, Layout, Stage

SLOT = 256  # the bytes of each transient resource


class RenderGraph:
    def __init__(self, seed):
        self.random = Random(seed)
        self.per_frame = self.random.random() < 0.2
        self.shared = {"sharing": self.random.choice(["concurrent", "exclusive"])}
        names = "staging", "counts", "triangles", "instances", "blas", "compact"
        self.buffers = dict.fromkeys(names, Buffer(size=256, **self.shared))
        self.buffers["tlas"] = Buffer(size=256, bottom_levels=(Ref(name="blas"),), **self.shared)
        self.images = {"atlas": Image(extent=(8, 8), layout=Layout.GENERAL, **self.shared)}
        self.alive, self.fresh = {}, {}  # where each lies: those with contents, and those that get them now

    def transient(self, is_image):
        taken = [*self.alive.values(), *self.fresh.values()]
        free = [
            at for at in range(0, 16 * SLOT, SLOT // 2) if all(abs(at - other) >= SLOT for other in taken)
        ]
        place = {"memory": "heap", "memory_offset": self.random.choice(free[:2]), "per_frame": self.per_frame}
        name = f"t{len(self.images) + len(self.buffers)}"
        if is_image:
            self.images[name] = Image(extent=(8, 8), memory_size=SLOT, **place, **self.shared)
        else:
            self.buffers[name] = Buffer(size=SLOT, **place, **self.shared)
        self.fresh[name] = place["memory_offset"]
        return Ref(name=name)

    def some(self, table, most=2):
        names = [name for name in self.alive if name in table]
        chosen = self.random.sample(names, self.random.randint(0, min(most, len(names))))
        return tuple(Ref(name=name) for name in chosen)

    def tile(self):
        origin = self.random.choice([(0, 0), (4, 0), (4, 4), (2, 2)])
        return Ref(name="atlas", origin=origin, extent=(4, 4), layout=Layout.GENERAL)

    def reads(self):
        atlas = (Ref(name="atlas", layout=Layout.GENERAL),) * (self.random.random() < 0.2)
        slices = (ref.but(offset=64 * self.random.randrange(4), size=64) for ref in self.some(self.buffers))
        return {"sampled": (*self.some(self.images), *atlas), "uniform": tuple(slices)}

    def draw(self, target):
        roll = self.random.random()
        if roll < 0.15:
            return ClearAttachments(color=(target,), origin=(0, self.random.choice([0, 4])), extent=(8, 4))
        fragment = FragmentUses(**self.reads(), atomic=(Ref(name="counts"),) * (self.random.random() < 0.1))
        if roll < 0.4:
            return DrawMesh(mesh=Uses(storage_read=self.some(self.buffers)), fragment=fragment)
        return ops.Draw(fragment=fragment, blend=roll < 0.6)

    def raster(self):
        target = self.transient(True)
        draws = [self.draw(target) for _ in range(self.random.randint(1, 4))]
        return [ops.BeginRendering(color=(Target(name=target.name),)), *draws, ops.EndRendering()]

    def compute(self):
        written = self.transient(self.random.random() < 0.5)
        counts = (Ref(name="counts"),) * (self.random.random() < 0.3)
        return [ops.Dispatch(**self.reads(), storage_write=(written,), atomic=counts)]

    def transfer(self):
        shapes = [
            lambda: ops.FillBuffer(dst=self.transient(False)),
            lambda: ops.FillBuffer(dst=Ref(name=self.random.choice(["counts", "staging", "triangles"]))),
            lambda: ops.ClearImage(dst=self.transient(True)),
            lambda: ops.Copy(src=Ref(name="staging"), dst=self.tile()),
            lambda: ops.Copy(src=(*self.some(self.images), self.tile())[0], dst=Ref(name="staging")),
        ]
        return [self.random.choice(shapes)()]

    def generic(self):
        stage = self.random.choice([Stage.COPY, Stage.ALL_TRANSFER])
        target = self.transient(self.random.random() < 0.5)
        accesses = [DeclaredAccess(name=target.name, stage=stage, access=Access.TRANSFER_WRITE)]
        for ref in self.some(self.alive):
            accesses.append(DeclaredAccess(name=ref.name, stage=Stage.COPY, access=Access.TRANSFER_READ))
        return [Command(name="vkCmdOther", accesses=tuple(accesses))]

    def rays(self):
        blas, tlas, roll = Ref(name="blas"), Ref(name="tlas"), self.random.random()
        if roll < 0.15:
            return [CopyAccelerationStructure(src=blas, dst=Ref(name="compact"), mode="compact")]
        if roll < 0.4:
            return [TraceRays(acceleration_structure=(tlas,), storage_write=(self.transient(True),))]
        scratch = self.transient(False)
        del self.fresh[scratch.name]
        bottom = BuildAccelerationStructure(
            dst=blas, src=self.random.choice([None, blas]), scratch=scratch, vertices=(Ref(name="triangles"),)
        )
        top = BuildAccelerationStructure(dst=tlas, scratch=scratch, instances=(Ref(name="instances"),))
        return [bottom, top] if roll < 0.7 else [top]

    def path(self):
        steps, queue = [], "main"
        has_async = self.random.random() < 0.4
        for _ in range(self.random.randint(3, 7)):
            if has_async and steps and self.random.random() < 0.4:
                steps.append(ops.Submit(queue=queue))
                queue = self.random.choice(["main", "async"])
            kinds = [self.compute, self.transfer, self.transfer, self.generic, self.rays]
            steps += self.random.choice(kinds + [self.raster] * 2 * (queue == "main"))()
            kept = {name: at for name, at in self.alive.items() if self.random.random() < 0.4}
            self.alive, self.fresh = kept | self.fresh, {}
        return Path(
            frames_in_flight=self.random.choice([1, 2]),
            api=self.random.choice(["sync2", "sync2", "legacy"]),
            steps=(*steps, ops.Submit(queue=queue)),
            buffers=self.buffers,
            images=self.images,
            queues={"async": Queue(family="compute")} if has_async else {},
        )


def render_graph(seed):
    return RenderGraph(seed).path()
