"""What kind of value each field of the model holds, read from its annotation. No Qt."""

from dataclasses import dataclass, replace
from enum import IntFlag, StrEnum, auto
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic_core import SchemaValidator

from barrierlab.path.fields import Names
from barrierlab.path.records import Model
from barrierlab.path.schemas import Bounds, validator
from barrierlab.spec.formats import RUNNABLE_FORMATS
from barrierlab.spec.tables import Format

_FREE_NAMES = ("memory", "swapchain", "features")  # fields whose names are declared nowhere


class Sort(StrEnum):
    FLAG = auto()
    NUMBER = auto()
    NUMBERS = auto()  # an extent, or group counts
    TEXT = auto()
    CHOICE = auto()
    MASK = auto()
    NAME = auto()
    RECORD = auto()
    LIST = auto()


@dataclass(frozen=True)
class Shape:
    sort: Sort
    type: Any = None  # the class of a mask or a record
    optional: bool = False
    options: tuple[Any, ...] = ()
    names: str | None = None  # the kind of thing that it names
    item: "Shape | None" = None
    most: int | None = None  # items
    listed: "Shape | None" = None  # of a flag that may be a list instead: true for all, or these


def _shape(annotation: Any, marks: tuple[Any, ...] = ()) -> Shape:
    origin, args = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _shape(args[0], (*marks, *args[1:]))
    if origin in (Union, UnionType):
        kinds = [_shape(arg, marks) for arg in args if arg is not NoneType]
        listed = next((kind for kind in kinds[1:] if kind.item), None)
        return replace(kinds[0], optional=NoneType in args, listed=listed)
    if origin is Literal:
        return Shape(Sort.CHOICE, options=args)
    names = next((mark.kind for mark in marks if isinstance(mark, Names)), None)
    if origin is tuple:
        item = _shape(args[0])
        most = next((mark.max_length for mark in marks if isinstance(mark, Bounds)), None)
        return Shape(Sort.NUMBERS) if item.sort == Sort.NUMBER else Shape(Sort.LIST, item=item, most=most)
    if issubclass(annotation, Model):
        return Shape(Sort.RECORD, annotation, names=names)
    if issubclass(annotation, IntFlag):
        return Shape(Sort.MASK, annotation)
    if issubclass(annotation, StrEnum):
        runnable = RUNNABLE_FORMATS if annotation is Format else ()  # they come first
        return Shape(Sort.CHOICE, options=tuple(dict.fromkeys((*runnable, *annotation))))
    return Shape(
        {bool: Sort.FLAG, int: Sort.NUMBER, str: Sort.NAME if names else Sort.TEXT}[annotation], names=names
    )


@cache
def shape_of(model: type[Model], field: str) -> Shape:
    shape = _shape(model.model_fields[field].annotation)
    if field not in _FREE_NAMES:
        return shape
    named = replace(shape.item or shape, sort=Sort.NAME, names=field)
    return replace(shape, item=named) if shape.item else named


def shape_in(record: Model, field: str) -> Shape:
    """Of the value that the field holds now."""
    shape = shape_of(type(record), field)
    return shape.listed if shape.listed and isinstance(getattr(record, field), tuple) else shape


def default_of(model: type[Model], field: str) -> Any:
    """For a required field, a value that equals no other."""
    return model.model_fields[field].default


@cache
def validator_of(model: type[Model], field: str) -> SchemaValidator:
    return validator(model.model_fields[field].annotation)
