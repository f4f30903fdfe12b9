"""Lets shaders whose loops are bounded tell that they ran out of fuel."""

from dataclasses import replace

from barrierlab.analysis.compile.accesses import Binding
from barrierlab.lowering.shaders.compiler import Shader
from barrierlab.lowering.shaders.launch import Launch
from barrierlab.lowering.shaders.loop_limit import EMPTY
from barrierlab.path.commands.base import Role
from barrierlab.path.glsl import own_stages
from barrierlab.path.memory import BufferRange
from barrierlab.path.model import Buffer, Path
from barrierlab.path.parts import Ref
from barrierlab.spec.enums import BufferUsage
from barrierlab.spec.tables import Stage

_NAME = "lab gauges"
_STRIDE = 256  # the largest alignment that a device may ask of a storage buffer's offset
_STAGES = {"vert": Stage.VERTEX_SHADER, "frag": Stage.FRAGMENT_SHADER, "comp": Stage.COMPUTE_SHADER}


class LoopFlags:
    """`path` is the one to lower: it has a buffer for the gauges, and reads back only that."""

    def __init__(self, path: Path) -> None:
        size = _STRIDE * len(list(own_stages(path)))
        buffer = Buffer(size=size, usage=BufferUsage.STORAGE_BUFFER, sharing="concurrent")
        self.path = path.but(buffers={**path.buffers, _NAME: buffer}, readback=(Ref(name=_NAME),))
        self.fitted: list[Shader] = []

    def fit(self, launch: Launch, bound: tuple[Binding, ...]) -> tuple[Launch, tuple[Binding, ...]]:
        """Each gauge is a further binding, after the step's own."""
        shaders = []
        for shader in launch.shaders:
            if shader.fuel is None:
                shaders.append(shader)
                continue
            part = BufferRange(_NAME, _STRIDE * len(self.fitted), 4)
            shaders.append(replace(shader, gauge=len(bound)))
            bound = (*bound, Binding(_STAGES[shader.stage], Role.STORAGE, part, None, False, True))
            self.fitted.append(shader)
        return replace(launch, shaders=tuple(shaders)), bound

    def emptied(self, data: bytes) -> list[Shader]:
        """`data` is what was read back."""
        mark = EMPTY.to_bytes(4, "little")
        return [shader for n, shader in enumerate(self.fitted) if data.startswith(mark, _STRIDE * n)]
