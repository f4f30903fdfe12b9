"""The base class and field types of the model. The window's forms follow from these."""

import marshal
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntFlag, StrEnum
from functools import cache, lru_cache, partial
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    StringConstraints,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    model_validator,
)

from barrierlab.path import limits
from barrierlab.spec.enums import Aspect, BufferUsage, ImageUsage, LoadOp, StoreOp
from barrierlab.spec.names import parse_mask, parse_name, suggestion
from barrierlab.spec.tables import Access, Format, Layout, Stage


class Reading(dict[tuple[type, bytes], "Model"]):
    """The context of validation while a file is read: each part that was read so far, by class and bytes."""


class Model(BaseModel):
    """Immutable. Fields marked `exclude` are the lab's own and never appear in a file."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, protected_namespaces=())

    def but(self, **changes: Any) -> Self:
        """A copy with some fields changed. The values are not validated: pass the fields' own types."""
        copy = object.__new__(type(self))  # as `model_copy` does, in a third of the time
        _set(copy, "__dict__", self.__dict__ | changes)
        _set(copy, "__pydantic_fields_set__", self.__pydantic_fields_set__)
        _set(copy, "__pydantic_extra__", None)
        _set(copy, "__pydantic_private__", None)
        return copy

    def __eq__(self, other: object) -> bool:
        return self is other or (type(self) is type(other) and self.__dict__ == other.__dict__)

    @classmethod
    def _from_file(cls, table: Any) -> Any:
        """Subclasses expand their shorthands here."""
        return table

    @model_validator(mode="before")
    @classmethod
    def _read(cls, table: Any, info: ValidationInfo) -> Any:
        return _spelled_out(cls, table, info.context)


class SharedPart(Model):
    """A part of a step. Those that a file spells alike are validated once, and are one object."""

    @model_validator(mode="wrap")
    @classmethod
    def _read(cls, table: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        read: Reading | None = info.context
        if read is None or "id" in cls.__pydantic_fields__:  # a step that is made of a part stays its own
            return validate(_spelled_out(cls, table, read))
        try:
            key = cls, marshal.dumps(table, 2)  # unlike the values themselves, this tells 1 from 1.0 and true
        except ValueError:  # it holds a date
            return validate(_spelled_out(cls, table, read))
        part = read.get(key)
        if part is None:
            part = read[key] = validate(_spelled_out(cls, table, read))
        return part


def _spelled_out(model: type[Model], table: Any, reading: Reading | None) -> Any:
    """A file's keys may be in any letter case."""
    if reading is not None and type(table) is dict and not table.keys() <= file_keys(model).keys():
        table = _known_keys(table, list(file_keys(model)))
    return model._from_file(table)


_set = object.__setattr__


@cache
def file_keys(model: type[Model]) -> dict[str, Any]:
    """The fields that a file can state, each with its default."""
    fields = model.model_fields.items()
    return {name: field.get_default(call_default_factory=True) for name, field in fields if not field.exclude}


class KeyProblem(ValueError):
    def __init__(self, key: str, text: str) -> None:
        super().__init__(text)
        self.key = key


def _known_keys(table: dict[str, Any], known: list[str]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in table.items():
        name = key.lower()
        if name not in known:
            hint = suggestion(name, known) or f" The keys here are {', '.join(known)}."
            raise KeyProblem(key, f"unknown key {key[:100]!r}.{hint}")
        if name in found:
            raise KeyProblem(key, f"the key {name!r} is given twice, in different letter case.")
        found[name] = value
    return found


@dataclass(frozen=True)
class Names:
    """Marks a field that names something of the path, so that it can be checked, renamed and offered."""

    kind: Literal["buffer", "image", "resource", "semaphore", "queue", "event", "fence", "shader"]


_parse_mask: Callable[[type[IntFlag], str], IntFlag] = lru_cache(4096)(parse_mask)
_parse_name: Callable[[type[StrEnum], str], StrEnum] = lru_cache(4096)(parse_name)


def _mask(kind: type[IntFlag], value: Any) -> IntFlag:
    if isinstance(value, kind):
        return value
    words = value if isinstance(value, list | tuple) else [value]
    if type(value) is int and value == 0:
        return kind(0)
    if not all(isinstance(word, str) for word in words):
        raise ValueError('expected names in quotes, joined by "|".')
    return _parse_mask(kind, "|".join(words))


def _name(kind: type[StrEnum], value: Any) -> StrEnum:
    if not isinstance(value, str):
        raise ValueError("expected a name in quotes.")
    return _parse_name(kind, value)


def _many(value: Any) -> Any:
    return (value,) if isinstance(value, (str, dict)) else value


Lower = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Many = BeforeValidator(_many)

StageMask = Annotated[Stage, PlainValidator(partial(_mask, Stage))]
AccessMask = Annotated[Access, PlainValidator(partial(_mask, Access))]
AspectMask = Annotated[Aspect, PlainValidator(partial(_mask, Aspect))]
BufferUsageMask = Annotated[BufferUsage, PlainValidator(partial(_mask, BufferUsage))]
ImageUsageMask = Annotated[ImageUsage, PlainValidator(partial(_mask, ImageUsage))]
LayoutName = Annotated[Layout, PlainValidator(partial(_name, Layout))]
FormatName = Annotated[Format, PlainValidator(partial(_name, Format))]
LoadName = Annotated[LoadOp, PlainValidator(partial(_name, LoadOp))]
StoreName = Annotated[StoreOp, PlainValidator(partial(_name, StoreOp))]

Name = Annotated[
    str, StringConstraints(min_length=1, max_length=limits.NAME_LENGTH, pattern=r"^[^\x00-\x1f\x7f]+$")
]
SemaphoreName = Annotated[Name, Names("semaphore")]
QueueName = Annotated[Name, Names("queue")]
EventName = Annotated[Name, Names("event")]
FenceName = Annotated[Name, Names("fence")]
ShaderName = Annotated[
    str,
    StringConstraints(pattern=r"^[\w.-]+\.(comp|vert|tesc|tese|geom|task|mesh|frag|rgen|rmiss|rchit)$"),
    Names("shader"),
]

Api = Annotated[Literal["sync2", "legacy"], Lower]
Word = Annotated[int, Field(ge=0, le=0xFFFFFFFF, strict=True)]
Iterations = Annotated[int, Field(ge=0, le=limits.WORK, strict=True)]
TimelineValue = Annotated[int, Field(ge=-limits.TIMELINE_VALUE, le=limits.TIMELINE_VALUE, strict=True)]
