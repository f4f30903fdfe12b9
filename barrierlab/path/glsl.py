"""Which steps name GLSL of their own, and whether the lab ships it."""

from collections.abc import Iterator
from functools import cache

from barrierlab.files import read_text, shipped
from barrierlab.path import limits
from barrierlab.path import steps as ops
from barrierlab.path.model import Path


@cache
def library() -> dict[str, str]:
    files = (file for file in shipped("shaders").iterdir() if file.suffix in (".vert", ".frag", ".comp"))
    return {file.name: read_text(file, limits.SHADER_BYTES) for file in files}


def own_stages(path: Path) -> Iterator[tuple[ops.Step, str]]:
    """Each shader stage that names its GLSL, as its step and that name."""
    for step in path.all_steps:
        if isinstance(step, ops.Dispatch | ops.Draw):
            stages = (step.vertex, step.fragment) if isinstance(step, ops.Draw) else (step,)
            yield from ((step, stage.shader) for stage in stages if stage.shader is not None)


def foreign_steps(path: Path) -> list[ops.Step]:
    """The enabled steps whose GLSL may be other than the lab's."""

    @cache
    def is_foreign(name: str) -> bool:
        if name in path.shaders or name not in library():
            return path.shaders.get(name, "") != library().get(name)
        return path.folder is not None and (path.folder / name).is_file()

    return list({s.id: s for s, name in own_stages(path) if not s.disabled and is_foreign(name)}.values())
