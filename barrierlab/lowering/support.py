"""Refuses what the lab only analyzes: most formats, and the stages, accesses and layouts of extensions."""

from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any, get_args

from barrierlab.analysis.compile.frame import Frame
from barrierlab.errors import BadInput
from barrierlab.path import steps as ops
from barrierlab.path.fields import Model
from barrierlab.path.model import Path
from barrierlab.path.parts import Ref
from barrierlab.spec.formats import RUNNABLE_FORMATS
from barrierlab.spec.names import bits
from barrierlab.spec.tables import EXTENSIONS, Access, Layout, Stage

ONLY_ANALYZED = "The lab analyzes that, but cannot run or export it."


def _may_hold(annotation: Any) -> bool:
    holds = isinstance(annotation, type) and issubclass(annotation, Model | Stage | Access | Layout)
    return holds or any(map(_may_hold, get_args(annotation)))


@cache
def _fields(model: type[Model]) -> list[str]:
    return [name for name, field in model.model_fields.items() if _may_hold(field.annotation)]


@lru_cache(maxsize=4096, typed=True)
def _extension_named(value: object) -> str | None:
    names = [bit.name for bit in bits(value)] if isinstance(value, Stage | Access) else [str(value)]
    return next((name for name in names if name in EXTENSIONS), None)


def _extension_in(model: object) -> str | None:
    """The name of a stage, access or layout of an extension."""
    pending: list[Any] = [model] if model else []
    for value in pending:
        kind: Any = type(value)
        if kind is tuple:
            pending += value
        elif kind is Stage or kind is Access or kind is Layout:
            if found := _extension_named(value):
                return found
        elif kind is not Ref or value.layout:
            pending += filter(None, map(value.__dict__.get, _fields(kind)))
    return None


def _refuse_extension(place: str, value: object) -> None:
    if found := _extension_in(value):
        raise BadInput(
            f"{place} names {found}, from {EXTENSIONS[found]}. The lab analyzes that and exports it "
            "as a snippet, but cannot run it or export it as a program."
        )


def check_masks(path: Path, steps: Iterable[ops.Step]) -> None:
    """Raises `BadInput`."""
    passed = set[int]()  # equal entries of a file are one object
    for step in (step for step in steps if not step.disabled):
        for part in step.barriers if type(step) is ops.Barrier else (step,):
            if id(part) not in passed:
                _refuse_extension(path.places()[step.id].capitalize(), part)
                passed.add(id(part))


def check_support(compiled: Frame, shown: bool) -> None:
    """Raises `BadInput`. Calls that are only `shown` may have the masks and layouts of extensions."""
    path = compiled.path
    for name, image in path.images.items():
        if image.format not in RUNNABLE_FORMATS:
            raise BadInput(f"The image {name} has the format {image.format}. {ONLY_ANALYZED}")
        _refuse_extension(f"The image {name}", None if shown else image.layout)
    if not shown:
        in_work = any(map(_extension_in, {use.layout for use in compiled.merger.distinct}))
        check_masks(path, (step for step in path.all_steps if in_work or not step.is_work))
        _refuse_extension("`readback`", path.readback)
