"""Rewrites shaders/compiled/ with the SPIR-V that the presets need, so that they run without a compiler."""

from barrierlab.errors import Refused
from barrierlab.lowering.program import lower
from barrierlab.lowering.shaders.compiler import SHIPPED_SPIRV, Shader, spirv
from barrierlab.lowering.values import within
from barrierlab.path.presets import library


def needed() -> dict[str, Shader]:
    """By file name."""
    found: dict[str, Shader] = {}
    for preset in library():
        try:
            program = lower(preset.path)
        except Refused:
            continue
        values = (value for made in program.create for value in within(made))
        found |= {value.file_name: value for value in values if isinstance(value, Shader)}
    return found


if __name__ == "__main__":
    compiled = {name: spirv(shader) for name, shader in needed().items()}
    SHIPPED_SPIRV.mkdir(exist_ok=True)
    for file in SHIPPED_SPIRV.iterdir():
        file.unlink()
    for name, code in compiled.items():
        (SHIPPED_SPIRV / name).write_bytes(code)
