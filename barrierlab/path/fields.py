"""The types of the model's fields. The window's forms follow from these."""

from collections.abc import Callable
from enum import IntFlag, StrEnum
from functools import lru_cache, partial
from typing import Annotated, Any, Literal, NamedTuple

from barrierlab.path import limits
from barrierlab.path.schemas import Before, Bounds, Parsed
from barrierlab.spec.enums import Aspect, BufferUsage, ImageUsage, LoadOp, StoreOp
from barrierlab.spec.names import parse_mask, parse_name
from barrierlab.spec.tables import Access, Format, Layout, Stage


class Names(NamedTuple):
    """Marks a field that names something of the path, so that it can be checked, renamed and offered."""

    kind: Literal["buffer", "image", "resource", "semaphore", "queue", "event", "fence", "shader"]


_parse_mask: Callable[[type[IntFlag], str], IntFlag] = lru_cache(4096)(parse_mask)
_parse_name: Callable[[type[StrEnum], str], StrEnum] = lru_cache(4096)(parse_name)


def _mask(kind: type[IntFlag], value: Any) -> IntFlag:
    if type(value) is str:
        return _parse_mask(kind, value)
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


Lower = Before(lambda value: value.strip().lower() if isinstance(value, str) else value)
Many = Before(_many)

StageMask = Annotated[Stage, Parsed(partial(_mask, Stage))]
AccessMask = Annotated[Access, Parsed(partial(_mask, Access))]
AspectMask = Annotated[Aspect, Parsed(partial(_mask, Aspect))]
BufferUsageMask = Annotated[BufferUsage, Parsed(partial(_mask, BufferUsage))]
ImageUsageMask = Annotated[ImageUsage, Parsed(partial(_mask, ImageUsage))]
LayoutName = Annotated[Layout, Parsed(partial(_name, Layout))]
FormatName = Annotated[Format, Parsed(partial(_name, Format))]
LoadName = Annotated[LoadOp, Parsed(partial(_name, LoadOp))]
StoreName = Annotated[StoreOp, Parsed(partial(_name, StoreOp))]

Name = Annotated[str, Bounds(min_length=1, max_length=limits.NAME_LENGTH, pattern=r"^[^\x00-\x1f\x7f]+$")]
SemaphoreName = Annotated[Name, Names("semaphore")]
QueueName = Annotated[Name, Names("queue")]
EventName = Annotated[Name, Names("event")]
FenceName = Annotated[Name, Names("fence")]
ShaderName = Annotated[
    str,
    Bounds(pattern=r"^[\w.-]+\.(comp|vert|tesc|tese|geom|task|mesh|frag|rgen|rmiss|rchit)$"),
    Names("shader"),
]

Api = Annotated[Literal["sync2", "legacy"], Lower]
Word = Annotated[int, Bounds(ge=0, le=0xFFFFFFFF, strict=True)]
Iterations = Annotated[int, Bounds(ge=0, le=limits.WORK, strict=True)]
TimelineValue = Annotated[int, Bounds(ge=-limits.TIMELINE_VALUE, le=limits.TIMELINE_VALUE, strict=True)]
