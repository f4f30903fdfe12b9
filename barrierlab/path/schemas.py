"""Makes a pydantic-core validator from the annotation of a field.

Pydantic's own models would do the same, but importing them and building the path's seventy classes adds
half to the time that a command takes on a small frame.
"""

from collections.abc import Callable, Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from pydantic_core import SchemaValidator, core_schema


class Bounds(NamedTuple):
    """Pydantic's constraints. A `strict` number is not read from a string, a float or a boolean."""

    ge: int | None = None
    le: int | None = None
    lt: int | None = None
    strict: bool | None = None
    min_length: int | None = None
    max_length: int | None = None
    pattern: str | None = None


class Before(NamedTuple):
    """Rewrites a value before it is validated."""

    function: Callable[[Any], Any]


class Parsed(NamedTuple):
    """Validates a value in place of its type, and raises `ValueError` for a wrong one."""

    function: Callable[[Any], Any]


class Expected(NamedTuple):
    """Says in one message what a union takes, where each of its types would give its own."""

    text: str


ALREADY_READ = object()  # marks a model that is given as an object, and never as a table
_SCALARS: dict[Any, Any] = {bool: {"type": "bool"}, int: {"type": "int"}, str: {"type": "str"}}


def _marked(annotation: Any, marks: tuple[Any, ...]) -> Any:
    schema = core_schema.is_instance_schema(annotation) if ALREADY_READ in marks else schema_of(annotation)
    for bounds in (mark for mark in marks if type(mark) is Bounds):
        schema = schema | {name: value for name, value in bounds._asdict().items() if value is not None}
    for mark in marks:
        if type(mark) is Before:
            schema = core_schema.no_info_before_validator_function(mark.function, schema)
        elif type(mark) is Parsed:
            schema = core_schema.no_info_plain_validator_function(mark.function)
        elif type(mark) is Expected:
            message = f"Input should be {mark.text}"
            schema = core_schema.custom_error_schema(schema, "union", custom_error_message=message)
    return schema


def schema_of(annotation: Any) -> Any:
    """A class with a `read_part` reads its own tables, so its validator is made only if a path has one."""
    origin, args = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _marked(args[0], args[1:])
    if origin is Literal:
        return core_schema.literal_schema(list(args))
    if origin in (Union, UnionType):
        choices = [schema_of(arg) for arg in args if arg is not NoneType]
        schema = core_schema.union_schema(choices) if len(choices) > 1 else choices[0]
        return core_schema.nullable_schema(schema) if NoneType in args else schema
    if origin is tuple:
        items = [schema_of(arg) for arg in args if arg is not ...]
        return core_schema.tuple_schema(items, variadic_item_index=0 if ... in args else None)
    if origin is Mapping:
        return core_schema.dict_schema(*map(schema_of, args))
    if hasattr(annotation, "read_part"):
        return core_schema.with_info_plain_validator_function(annotation.read_part)
    if origin is not None:
        raise TypeError(f"A path's field cannot be of type {annotation}.")
    return _SCALARS.get(annotation) or core_schema.is_instance_schema(annotation)


def validator(annotation: Any) -> SchemaValidator:
    return SchemaValidator(schema_of(annotation))
