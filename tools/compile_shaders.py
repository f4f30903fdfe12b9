"""Rewrites shaders/compiled/ with the SPIR-V of the presets and templates, so that they need no compiler."""

from collections.abc import Iterator

from barrierlab.errors import Refused
from barrierlab.lowering.program import lower
from barrierlab.lowering.shaders.compiler import SHIPPED_SPIRV, Shader, spirv
from barrierlab.lowering.values import within
from barrierlab.path.model import Path
from barrierlab.path.presets import library
from barrierlab.path.templates import add_template, templates
from barrierlab.repair.maintain import maintained


def template_frames() -> Iterator[Path]:
    """Each template with none of its optional inputs, and with them all."""
    for chosen in (*([name] for name in templates()), templates()):
        path = Path()
        for name in chosen:
            path, _ = add_template(path, name, len(path.steps))
        yield maintained(path)


def needed() -> dict[str, Shader]:
    """By file name."""
    found: dict[str, Shader] = {}
    for path in (*(preset.path for preset in library()), *template_frames()):
        try:
            program = lower(path)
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
