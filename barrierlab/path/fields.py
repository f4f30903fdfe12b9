"""The base class and field types of the model. The window's forms follow from these."""

from dataclasses import dataclass
from enum import IntFlag, StrEnum
from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    StringConstraints,
    ValidationInfo,
    model_validator,
)

from barrierlab.path import limits
from barrierlab.spec.enums import Aspect, BufferUsage, ImageUsage, LoadOp, StoreOp
from barrierlab.spec.names import parse_mask, parse_name, suggestion
from barrierlab.spec.tables import Access, Format, Layout, Stage

READING = "reading a file"


class Model(BaseModel):
    """Immutable. Fields marked `exclude` are the lab's own and never appear in a file."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def but(self, **changes: Any) -> Self:
        """A copy with some fields changed. The values are not validated: pass the fields' own types."""
        return self.model_copy(update=changes)

    @classmethod
    def _from_file(cls, table: Any) -> Any:
        """Subclasses expand their shorthands here."""
        return table

    @model_validator(mode="before")
    @classmethod
    def _read(cls, table: Any, info: ValidationInfo) -> Any:
        if isinstance(table, dict) and info.context == READING:
            table = _known_keys(table, [name for name, f in cls.model_fields.items() if not f.exclude])
        return cls._from_file(table)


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


def _mask(kind: type[IntFlag], value: Any) -> IntFlag:
    if isinstance(value, kind):
        return value
    words = value if isinstance(value, list | tuple) else [value]
    if type(value) is int and value == 0:
        return kind(0)
    if not all(isinstance(word, str) for word in words):
        raise ValueError('expected names in quotes, joined by "|".')
    return parse_mask(kind, "|".join(words))


def _name(kind: type[StrEnum], value: Any) -> StrEnum:
    if not isinstance(value, str):
        raise ValueError("expected a name in quotes.")
    return parse_name(kind, value)


def _many(value: Any) -> Any:
    return (value,) if isinstance(value, str | dict) else value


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
ShaderName = Annotated[str, StringConstraints(pattern=r"^[\w.-]+\.(comp|vert|frag)$"), Names("shader")]

Api = Annotated[Literal["sync2", "legacy"], Lower]
Word = Annotated[int, Field(ge=0, le=0xFFFFFFFF, strict=True)]
Iterations = Annotated[int, Field(ge=0, le=limits.WORK, strict=True)]
TimelineValue = Annotated[int, Field(ge=-limits.TIMELINE_VALUE, le=limits.TIMELINE_VALUE, strict=True)]
