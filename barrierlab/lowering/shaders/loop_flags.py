"""Adds a flag that a shader sets when it hits the loop limit."""

from dataclasses import replace

from barrierlab.analysis.compile.accesses import Binding
from barrierlab.lowering.shaders.compiler import Shader
from barrierlab.lowering.shaders.launch import Launch
from barrierlab.lowering.shaders.loop_limit import MOST_MESH_GROUPS
from barrierlab.path.commands.base import Role
from barrierlab.path.glsl import STAGES, own_stages
from barrierlab.path.memory import BufferRange
from barrierlab.path.model import Buffer, Path
from barrierlab.path.parts import Ref
from barrierlab.spec.enums import BufferUsage

_NAME = "lab loop flags"
_STRIDE = 256  # the largest alignment that a device may ask of a storage buffer's offset


class LoopFlags:
    """`path` is the one to lower: it has a buffer for the flags, and reads back only that."""

    def __init__(self, path: Path) -> None:
        size = _STRIDE * len(list(own_stages(path)))
        buffer = Buffer(size=size, usage=BufferUsage.STORAGE_BUFFER, sharing="concurrent")
        self.path = path.but(buffers={**path.buffers, _NAME: buffer}, readback=(Ref(name=_NAME),))
        self.fitted: list[tuple[Shader, int]] = []  # each with its step's id

    def fit(
        self, launch: Launch, bound: tuple[Binding, ...], step: int
    ) -> tuple[Launch, tuple[Binding, ...]]:
        """Each flag is a further binding, after the step's own."""
        shaders, own = [], len(bound)
        for shader in launch.shaders:
            if shader.loop_limit is None:
                shaders.append(shader)
                continue
            part = BufferRange(_NAME, _STRIDE * len(self.fitted), 4)
            shaders.append(replace(shader, flag_binding=len(bound)))
            bound = (*bound, Binding(STAGES[shader.stage], Role.STORAGE, part, None, False, True))
            self.fitted.append((shader, step))
        return replace(launch, shaders=tuple(shaders)) if len(bound) > own else launch, bound

    def complaints(self) -> list[tuple[int, str]]:
        """For each flag, its offset in what is read back, and what to say if that word is `LIMIT_HIT`."""
        places = self.path.places()
        return [
            (
                _STRIDE * n,
                f"{shader.name} of {places[step]} loops more than {shader.loop_limit:,} times in one "
                "invocation, which is its share of a run's limit. Shorten its loops, or run fewer "
                "invocations."
                + f" Or it emits more than {MOST_MESH_GROUPS} mesh groups."
                * (shader.stage == "task"),
            )
            for n, (shader, step) in enumerate(self.fitted)
        ]
