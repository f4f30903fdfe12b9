"""Finds and rewrites the places where a path names its resources, semaphores, queues and events."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain
from operator import is_, itemgetter
from typing import Any, NamedTuple, TypeVar, get_args

from barrierlab.path.fields import Names
from barrierlab.path.parts import Ref
from barrierlab.path.records import Model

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


def _holds_model(annotation: Any) -> bool:
    is_model = isinstance(annotation, type) and issubclass(annotation, Model)
    return is_model or any(map(_holds_model, get_args(annotation)))


@cache
def _naming_fields(model: type[Model]) -> list[tuple[str, str | None]]:
    """The fields that name something, each with its kind, and those that hold models, which may."""
    fields = model.model_fields
    kinds = {name: _kind_in(field.annotation) for name, field in fields.items()}
    return [(name, kind) for name, kind in kinds.items() if kind or _holds_model(fields[name].annotation)]


def mentions(value: Any, keys: Keys = (), kind: str | None = None) -> Iterator[Mention]:
    """Every name in a step, a part of one, or a whole path."""
    if isinstance(value, Model):
        if kind and isinstance(value, Ref):
            yield Mention(keys, kind, value.name, value)
        for field, inner_kind in _naming_fields(type(value)):
            if inner := value.__dict__[field]:
                yield from mentions(inner, (*keys, field), inner_kind)
    elif isinstance(value, tuple):
        for index, item in enumerate(value):
            yield from mentions(item, (*keys, index), kind)
    elif kind and isinstance(value, str):
        yield Mention(keys, kind, value, None)


def references(model: Model) -> list[Ref]:
    """The `ref` of each of its mentions that has one, at a fifth of the cost."""
    found = []
    for field, kind in _naming_fields(type(model)):
        if inner := model.__dict__[field]:
            for item in inner if type(inner) is tuple else (inner,):
                if kind and type(item) is Ref:
                    found.append(item)
                elif isinstance(item, Model):
                    found += ([item] if kind and isinstance(item, Ref) else []) + references(item)
    return found


_NOT_BYTES = itemgetter(*(Ref.model_fields.keys() - {"offset", "size"}))


def _but_for_bytes(fields: dict[str, Any]) -> object:
    return _NOT_BYTES(fields), not fields["offset"], not fields["size"]


def distinct_mentions(values: Iterable[Any], keys: Keys = (), kind: str | None = None) -> Iterator[Mention]:
    """The mentions in many steps or parts, in no order, whose keys are `keys` and then fields alone.

    It goes field by field and passes over repeated objects, which is ten times as quick on a large frame.
    One reference stands for all that differ from it only in how large their offset and size are.
    """
    present = list(filter(None, values))
    for cls in (classes := dict.fromkeys(map(type, present))):
        alike: Iterable[Any] = (
            [each for each in present if type(each) is cls] if len(classes) > 1 else present
        )
        if issubclass(cls, Model):
            alike = dict(zip(map(id, alike), alike, strict=True)).values()
            if kind and issubclass(cls, Ref):
                refs = {_but_for_bytes(ref.__dict__): ref for ref in alike}.values() if cls is Ref else alike
                yield from (Mention(keys, kind, ref.name, ref) for ref in refs)
            tables = list(map(vars, alike)) if _naming_fields(cls) else []
            for field, inner_kind in _naming_fields(cls):
                yield from distinct_mentions(map(itemgetter(field), tables), (*keys, field), inner_kind)
        elif cls is tuple:
            yield from distinct_mentions(chain.from_iterable(alike), keys, kind)
        elif kind and cls is str:
            yield from (Mention(keys, kind, name, None) for name in set(alike))


def value_at(model: Model, keys: Keys) -> Any:
    value: Any = model
    for key in keys:
        value = getattr(value, str(key)) if isinstance(value, Model) else value[key]
    return value


def with_value(model: M, keys: Keys, new: Any) -> M:
    """A copy with one nested value replaced, such as `("barriers", 0, "src_stage")`."""
    result: M = _rebuilt(model, keys, new)
    return result


def _rebuilt(value: Any, keys: Keys, new: Any) -> Any:
    if not keys:
        return new
    key, rest = keys[0], keys[1:]
    if isinstance(value, tuple):
        return (*value[: int(key)], _rebuilt(value[int(key)], rest, new), *value[int(key) + 1 :])
    if isinstance(value, Model):
        return value.but(**{str(key): _rebuilt(getattr(value, str(key)), rest, new)})
    return {**value, key: _rebuilt(value.get(key), rest, new)}


def renamed(model: M, new_name: Callable[[Mention], str]) -> M:
    """`new_name` gets mentions without keys. What does not change stays the same object."""
    done: dict[tuple[int, str | None], Model] = {}

    def visit(value: Any, kind: str | None) -> Any:
        if isinstance(value, tuple):
            items = tuple(visit(item, kind) for item in value)
            return value if all(map(is_, items, value)) else items
        if not isinstance(value, Model):
            return name_for(value, kind, None) if kind and isinstance(value, str) else value
        if (key := (id(value), kind)) not in done:
            old = value.__dict__
            new = {field: visit(old[field], k) for field, k in _naming_fields(type(value)) if old[field]}
            if kind and isinstance(value, Ref):
                new["name"] = name_for(value.name, kind, value)
            done[key] = value if all(new[field] is old[field] for field in new) else value.but(**new)
        return done[key]

    def name_for(old: str, kind: str, ref: Ref | None) -> str:
        new = new_name(Mention((), kind, old, ref))
        return old if new == old else new

    result: M = visit(model, None)
    return result
