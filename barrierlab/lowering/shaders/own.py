"""Finds and checks the GLSL that a step names."""

import re
from collections.abc import Sequence

from barrierlab.analysis.compile.accesses import Binding
from barrierlab.analysis.compile.spirv import DescriptorKind
from barrierlab.errors import BadInput
from barrierlab.lowering.shaders.compiler import Shader
from barrierlab.path.commands.base import Role, Step
from barrierlab.path.glsl import library, named_shaders, own_stages, shader_problem, source_of
from barrierlab.path.memory import BufferRange
from barrierlab.path.model import Path

_KINDS = {
    Role.UNIFORM: DescriptorKind.UNIFORM,
    Role.SAMPLED: DescriptorKind.SAMPLED,
    Role.INPUT: DescriptorKind.INPUT_ATTACHMENT,
    Role.ACCELERATION_STRUCTURE: DescriptorKind.ACCELERATION_STRUCTURE,
}
_STORAGE = DescriptorKind.STORAGE_BUFFER, DescriptorKind.STORAGE_TEXEL_BUFFER


def descriptor_kind(binding: Binding) -> DescriptorKind:
    role = binding.role
    if not isinstance(binding.part, BufferRange):
        return _KINDS.get(role, DescriptorKind.STORAGE_IMAGE)
    if role is Role.SAMPLED:
        return DescriptorKind.UNIFORM_TEXEL_BUFFER
    return _KINDS.get(role) or _STORAGE[binding.format is not None]


def is_shipped(shader: Shader) -> bool:
    return library().get(shader.name or "") == shader.source


def own_glsl(path: Path) -> dict[str, str | None]:
    """The sources that the path names. Those in files can change while the path does not."""
    return {name: source_of(path, name) for name in {name for _, name in own_stages(path)}}


def own_shader(path: Path, step: Step, stage: str, bound: Sequence[tuple[int, Binding]]) -> Shader:
    """Only the first shader of a trace may trace: its pipeline does not recurse."""
    names, place = dict(named_shaders(step)), path.places()[step.id]
    source = source_of(path, name := names[stage])
    if problem := shader_problem(name, stage, source):
        raise BadInput(f"{name}, of {place}, {problem}")
    assert source is not None
    # An include could read any file, and raw SPIR-V could loop without limit.
    if re.search(r"include_directive|shading_language_include|spirv_intrinsics", source.replace("\\\n", "")):
        raise BadInput(f"{name}, of {place}, may not use #include or SPIR-V intrinsics.")
    if stage in ("rmiss", "rchit"):
        bound = [each for each in bound if each[1].role != Role.ACCELERATION_STRUCTURE]
    declared = tuple((n, descriptor_kind(binding), binding.reads, binding.writes) for n, binding in bound)
    atomic = tuple(n for n, binding in bound if binding.role == Role.ATOMIC)
    return Shader(stage, source, name, declared, atomic, "rgen" in names and len(names) > 1, place=place)


def local_size(source: str) -> tuple[int, int]:
    """Along x and y, where they are written as numbers."""
    x, y = (re.search(rf"local_size_{axis}\s*=\s*(\d{{1,4}})", source) for axis in "xy")
    return max(1, int(x[1])) if x else 1, max(1, int(y[1])) if y else 1
