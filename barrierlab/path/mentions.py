"""Finds and rewrites the places where a path names its resources, semaphores, queues and events."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple, TypeVar, get_args

from barrierlab.path.fields import Model, Names
from barrierlab.path.parts import Ref

M = TypeVar("M", bound=Model)
Keys = tuple[str | int, ...]


class Mention(NamedTuple):
    keys: Keys  # the way from the searched model to the field
    kind: str  # see `Names`
    name: str
    ref: Ref | None


def _kind_in(annotation: Any) -> str | None:
    if isinstance(annotation, Names):
        return annotation.kind
    return next(filter(None, map(_kind_in, get_args(annotation))), None)


@cache
def named_kinds(model: type[Model]) -> dict[str, str | None]:
    """For each field of a model class, the kind of thing that it names, if any."""
    return {
        name: next(filter(None, map(_kind_in, [*field.metadata, field.annotation])), None)
        for name, field in model.model_fields.items()
    }


def mentions(value: Any, keys: Keys = (), kind: str | None = None) -> Iterator[Mention]:
    """Every name in a step, a part of one, or a whole path."""
    if isinstance(value, Model):
        if kind and isinstance(value, Ref):
            yield Mention(keys, kind, value.name, value)
        for field, inner_kind in named_kinds(type(value)).items():
            inner = getattr(value, field)
            if inner and (inner_kind or isinstance(inner, tuple | Model)):
                yield from mentions(inner, (*keys, field), inner_kind)
    elif isinstance(value, tuple):
        for index, item in enumerate(value):
            yield from mentions(item, (*keys, index), kind)
    elif kind and isinstance(value, str):
        yield Mention(keys, kind, value, None)


def value_at(model: Model, keys: Keys) -> Any:
    value: Any = model
    for key in keys:
        value = getattr(value, str(key)) if isinstance(value, Model) else value[key]
    return value


def with_value(model: M, keys: Keys, new: Any) -> M:
    """A copy with one nested value replaced, such as `("barriers", 0, "src_stage")`."""

    def rebuilt(value: Any, rest: Keys) -> Any:
        if not rest:
            return new
        key = rest[0]
        if isinstance(value, Model):
            return value.but(**{str(key): rebuilt(getattr(value, str(key)), rest[1:])})
        if isinstance(value, tuple):
            return (*value[: int(key)], rebuilt(value[int(key)], rest[1:]), *value[int(key) + 1 :])
        return {**value, key: rebuilt(value.get(key), rest[1:])}

    result: M = rebuilt(model, keys)
    return result


def renamed(model: M, new_name: Callable[[Mention], str]) -> M:
    for mention in list(mentions(model)):
        name = new_name(mention)
        if name != mention.name:
            model = with_value(model, (*mention.keys, "name") if mention.ref else mention.keys, name)
    return model
