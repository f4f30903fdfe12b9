"""Which steps name GLSL of their own, and whether the lab ships it."""

from collections.abc import Iterator
from functools import cache

from barrierlab.files import read_text, shipped
from barrierlab.path import limits
from barrierlab.path import steps as ops
from barrierlab.path.edits import locate
from barrierlab.path.model import Path
from barrierlab.path.wellformed import Problem
from barrierlab.spec.tables import Stage

SUFFIXES = {
    Stage.COMPUTE_SHADER: "comp",
    Stage.VERTEX_SHADER: "vert",
    Stage.TESSELLATION_CONTROL_SHADER: "tesc",
    Stage.TESSELLATION_EVALUATION_SHADER: "tese",
    Stage.GEOMETRY_SHADER: "geom",
    Stage.TASK_SHADER_EXT: "task",
    Stage.MESH_SHADER_EXT: "mesh",
    Stage.FRAGMENT_SHADER: "frag",
    Stage.RAY_TRACING_SHADER_KHR: "rgen",
}
_CALLED = {"rmiss": "miss", "rchit": "closest_hit"}  # the fields of a trace's other shaders
STAGES = {suffix: stage for stage, suffix in SUFFIXES.items()}
STAGES |= dict.fromkeys(_CALLED, Stage.RAY_TRACING_SHADER_KHR)


@cache
def library() -> dict[str, str]:
    files = (file for file in shipped("shaders").iterdir() if file.suffix[1:] in STAGES)
    return {file.name: read_text(file, limits.SHADER_BYTES) for file in files}


def named_shaders(step: ops.Step) -> list[tuple[str, str]]:
    """The shaders of a step that name their GLSL, each as its file suffix and that name."""
    if not isinstance(step, ops.Shaded):
        return []
    fields, found = step.__dict__, []
    for stage, field in step.stages.items():
        uses = fields[field] if field else step
        if uses is not None and uses.shader and stage in SUFFIXES:  # type: ignore[union-attr]
            found.append((SUFFIXES[stage], uses.shader))  # type: ignore[union-attr]
    if found and "miss" in fields:
        found += [(suffix, fields[field]) for suffix, field in _CALLED.items() if fields[field]]
    return found


def _keys(step: ops.Step, suffix: str) -> tuple[str, ...]:
    assert isinstance(step, ops.Shaded)
    field = step.stages[STAGES[suffix]]
    return (field, "shader") if field else (_CALLED.get(suffix, "shader"),)


def own_stages(path: Path) -> Iterator[tuple[ops.Step, str]]:
    """Each shader stage that names its GLSL, as its step and that name."""
    return (
        (step, name)
        for step in path.steps_where(named_shaders, ops.Shaded)
        for _, name in named_shaders(step)
    )


def source_of(path: Path, name: str) -> str | None:
    """From the path's `[shaders]`, else from beside its file, else from the lab's library."""
    if name in path.shaders:
        return path.shaders[name]
    if path.folder and (path.folder / name).is_file():
        return read_text(path.folder / name, limits.SHADER_BYTES)
    return library().get(name)


def shader_problem(name: str, stage: str, source: str | None) -> str | None:
    """Why a stage cannot use this shader, in words that follow its name."""
    if not name.endswith(stage):
        return f"is not a .{stage} file."
    if source is None:
        return "is not in [shaders], beside the path file or in the library."
    return None


def shader_problems(path: Path) -> Iterator[Problem]:
    """Each shader of an enabled step that is missing, or is for another stage."""
    sources = {name: source_of(path, name) for name in {n for s, n in own_stages(path) if not s.disabled}}
    for step in path.steps_where(named_shaders, ops.Shaded):
        for stage, name in () if step.disabled else named_shaders(step):
            if problem := shader_problem(name, stage, sources[name]):
                yield (*locate(path, step.id), *_keys(step, stage)), f"{name} {problem}"


def foreign_steps(path: Path) -> list[ops.Step]:
    """The enabled steps whose GLSL may be other than the lab's."""

    @cache
    def is_foreign(name: str) -> bool:
        if name in path.shaders or name not in library():
            return path.shaders.get(name, "") != library().get(name)
        return path.folder is not None and (path.folder / name).is_file()

    return list({s.id: s for s, name in own_stages(path) if not s.disabled and is_foreign(name)}.values())
