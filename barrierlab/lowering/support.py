"""Refuses what the lab only analyzes: commands with no lowering, most formats, and extensions."""

from functools import cache, lru_cache
from typing import Any, get_args

from barrierlab.errors import BadInput
from barrierlab.lowering.transfers import TRANSFER_STEPS
from barrierlab.path import steps as ops
from barrierlab.path.fields import Model
from barrierlab.path.model import Path
from barrierlab.path.parts import Ref
from barrierlab.spec.formats import RUNNABLE_FORMATS
from barrierlab.spec.names import bits
from barrierlab.spec.tables import EXTENSIONS, Access, Layout, Stage

_LOWERED = TRANSFER_STEPS | ops.Dispatch | ops.Draw | ops.HostRead | ops.HostWrite
_ANALYZED = "The lab analyzes that, but cannot run or export it."


def _has_no_lowering(step: ops.Step) -> bool:
    return step.is_work and not step.disabled and not isinstance(step, _LOWERED)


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


def _extension_in(model: Model) -> str | None:
    """The name of a stage, access or layout of an extension."""
    pending: list[Any] = [model]
    for value in pending:
        kind = type(value)
        if kind is tuple:
            pending += value
        elif kind is Stage or kind is Access or kind is Layout:
            if found := _extension_named(value):
                return found
        elif kind is not Ref or value.layout:
            pending += filter(None, map(value.__dict__.get, _fields(kind)))
    return None


def _extension_of_step(step: ops.Step) -> str | None:
    return None if step.disabled else _extension_in(step)


def check_support(path: Path, shown: bool) -> None:
    """Raises `BadInput`. Calls that are only `shown` may have the masks and layouts of extensions."""
    for step in path.steps_where(_has_no_lowering):
        raise BadInput(f"{path.places()[step.id].capitalize()} is a `{step.op}` command. {_ANALYZED}")
    for name, image in path.images.items():
        if image.format not in RUNNABLE_FORMATS:
            raise BadInput(f"The image {name} has the format {image.format}. {_ANALYZED}")
    if shown:
        return
    named: list[tuple[str, Model]] = [(f"The image {name}", image) for name, image in path.images.items()]
    named += [(path.places()[step.id].capitalize(), step) for step in path.steps_where(_extension_of_step)]
    for place, model in (*named, *(("`readback`", ref) for ref in path.readback)):
        if found := _extension_in(model):
            raise BadInput(
                f"{place} names {found}, from {EXTENSIONS[found]}. The lab analyzes that and exports it "
                "as a snippet, but cannot run it or export it as a program."
            )
