"""Compares steps' own GLSL with their declared uses, without Vulkan."""

from itertools import chain

from barrierlab.analysis.compile.accesses import bindings_of
from barrierlab.analysis.compile.frame import Frame
from barrierlab.errors import Unavailable
from barrierlab.lowering.shaders.compiler import spirv
from barrierlab.lowering.shaders.own import own_shader
from barrierlab.path.glsl import STAGES, named_shaders, own_stages
from barrierlab.path.model import Path


def compare_declared(path: Path) -> frozenset[int]:
    """Raises `BadInput` for GLSL that does not compile, or that makes other accesses than its step declares.

    Returns the ids of the steps that could not be compared, because their SPIR-V needs a missing glslang.
    """
    if not any(own_stages(path)):
        return frozenset()
    uncompared = set()
    for placed, accesses in chain(*Frame(path).streams):
        for stage, _ in named_shaders(placed.step):
            bound = [each for each in enumerate(bindings_of(accesses)) if each[1].stage == STAGES[stage]]
            try:
                spirv(own_shader(path, placed.step, stage, bound))
            except Unavailable:
                uncompared.add(placed.id)
    return frozenset(uncompared)
