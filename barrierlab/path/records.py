"""The base classes of a path and its parts: immutable records that validate their fields."""

import inspect
import marshal
from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, NoReturn, Self, dataclass_transform, get_origin

from pydantic_core import SchemaValidator, core_schema

from barrierlab.path.schemas import schema_of
from barrierlab.spec.names import suggestion

REQUIRED = object()  # in place of a default
_set = object.__setattr__

# While a file is read: each shared part so far, by its class and its table's bytes.
Reading = dict[tuple[type, bytes], Any]


class Field(NamedTuple):
    annotation: Any
    default: Any = REQUIRED
    default_factory: Callable[[], Any] | None = None
    in_files: bool = True

    @property
    def is_required(self) -> bool:
        return self.default is REQUIRED and self.default_factory is None


def internal(*, default: Any = REQUIRED, default_factory: Callable[[], Any] | None = None) -> Any:
    """Declares a field that is the lab's own, and never appears in a file."""
    return Field(None, default, default_factory, in_files=False)


@dataclass_transform(kw_only_default=True, field_specifiers=(internal,))
class Model:
    """Each annotation of a subclass is a field. A wrong value raises `ValueError` or `ValidationError`."""

    model_fields: ClassVar[dict[str, Field]] = {}

    def __init_subclass__(cls) -> None:
        inherited = (getattr(base, "model_fields", {}).items() for base in reversed(cls.__bases__))
        cls.model_fields = {name: field for fields in inherited for name, field in fields}
        for name, annotation in inspect.get_annotations(cls).items():
            if ClassVar not in (annotation, get_origin(annotation)):
                default = vars(cls).get(name, REQUIRED)
                field = default if type(default) is Field else Field(None, default)
                cls.model_fields[name] = field._replace(annotation=annotation)
                if default is not REQUIRED:
                    delattr(cls, name)  # it would make each read of the field slower

    def __init__(self, /, **fields: Any) -> None:
        _set(self, "__dict__", _values(type(self), fields, None))

    @classmethod
    def read(cls, table: Any, reading: Reading | None = None) -> Self:
        """The keys may be in any letter case. `reading` is given for a file's table."""
        model = object.__new__(cls)
        _set(model, "__dict__", _values(cls, table, reading))
        return model

    @classmethod
    def read_part(cls, value: Any, info: core_schema.ValidationInfo) -> Self:
        return value if isinstance(value, cls) else cls.read(value, info.context)

    @classmethod
    def _from_file(cls, table: Any) -> Any:
        """Subclasses expand their shorthands here."""
        return table

    def but(self, **changes: Any) -> Self:
        """A copy with some fields changed. The values are not validated: pass the fields' own types."""
        copy = object.__new__(type(self))
        _set(copy, "__dict__", self.__dict__ | changes)
        return copy

    def __eq__(self, other: object) -> bool:
        return self is other or (type(self) is type(other) and self.__dict__ == other.__dict__)

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        return iter(self.__dict__.items())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self)})"

    if TYPE_CHECKING:  # else mypy takes the class itself for unhashable, and any name for a field
        __hash__: ClassVar[Callable[..., int]]
    else:

        def __hash__(self) -> int:
            return hash(tuple(self.__dict__.values()))

        def __setattr__(self, name: str, value: object = None) -> NoReturn:
            raise AttributeError(f"A {type(self).__name__} is immutable, so its {name!r} cannot be changed.")

        __delattr__ = __setattr__


class SharedPart(Model):
    """A part of a step. Those that a file spells alike are validated once, and are one object."""

    @classmethod
    def read_part(cls, value: Any, info: core_schema.ValidationInfo) -> Self:
        if (reading := info.context) is None:
            return super().read_part(value, info)
        try:
            key = cls, marshal.dumps(value, 2)  # unlike the values themselves, this tells 1 from 1.0 and true
        except ValueError:  # it holds a date or a model
            return super().read_part(value, info)
        part: Self | None = reading.get(key)
        if part is None:
            part = reading[key] = cls.read(value, reading)
        return part


@cache
def file_keys(model: type[Model]) -> dict[str, Any]:
    """The fields that a file can state, each with its default."""
    return {name: field.default for name, field in model.model_fields.items() if field.in_files}


@cache
def _rules(model: type[Model]) -> tuple[set[str], dict[str, Any], Callable[..., dict[str, Any]]]:
    """The keys of its table, all fields in order with their defaults, and what validates the stated ones."""
    schemas = {}
    for name, field in model.model_fields.items():
        schema = schema_of(field.annotation)
        if field.default_factory:
            schema = core_schema.with_default_schema(schema, default_factory=field.default_factory)
        schemas[name] = core_schema.typed_dict_field(schema, required=field.is_required)
    validator = SchemaValidator(core_schema.typed_dict_schema(schemas))
    defaults = {name: field.default for name, field in model.model_fields.items()}
    return set(file_keys(model)), defaults, validator.validate_python


def _values(model: type[Model], table: Any, reading: Reading | None) -> dict[str, Any]:
    keys, defaults, validated = _rules(model)
    if type(table) is dict and not keys.issuperset(table):
        table = _known_keys(table, list(model.model_fields if reading is None else file_keys(model)))
    return defaults | validated(model._from_file(table), context=reading)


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
