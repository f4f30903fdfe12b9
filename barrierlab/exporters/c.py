"""Calls in C, with designated initialisers. The snippet and the program both use it."""

from abc import ABC

from barrierlab.exporters.dialect import Dialect, is_pointer, is_tall, shown_fields
from barrierlab.exporters.layout import Doc, Style, between, group, mask
from barrierlab.exporters.names import COPY, FAMILY, MAPPED, TEXELS
from barrierlab.exporters.text import c_string
from barrierlab.lowering.values import Array, Call, Handle, Out, Struct, Value, Words

_PLAIN_TYPES = {FAMILY: "uint32_t ", MAPPED: "uint8_t *", COPY: "uint8_t *", TEXELS: "void *"}
_POINTED_TO = Struct, Array, Words
_NO_RESULT = ("vkCmd", "vkResetQueryPool")


def returns_result(function: str) -> bool:
    return function.startswith("vk") and not function.startswith(_NO_RESULT)


def declaration(handle: Handle, name: str) -> str:
    return _PLAIN_TYPES.get(handle.type, f"{handle.type} ") + name


class C(Dialect, ABC):
    def constant(self, names: tuple[str, ...], field: str) -> Doc:
        return mask(names) if names else "0"

    def special(self, value: Value, field: str) -> Doc:
        match value:
            case None:
                return "NULL" if is_pointer(field) else "VK_NULL_HANDLE"
            case bool():
                return "VK_TRUE" if value else "VK_FALSE"
            case str():
                return c_string(value)
            case Out():
                return f"&{self.handle(value.handle)}"
            case Array():
                return self._items(value)
            case Struct():
                return group(Style.LIST, "{", self.fields(value), "}", is_tall(value))
        raise TypeError(f"C has no spelling for {value!r}.")

    def fields(self, struct: Struct) -> list[Doc]:
        return [between(f".{name} = ", self.argument(v, name)) for name, v in shown_fields(struct)]

    def _items(self, array: Array) -> Doc:
        return group(Style.LIST, "{", [self.value(item) for item in array.items], "}")

    def words(self, name: str, words: Words) -> None:
        self.before(f"uint32_t {name}[{words.count}];")
        self.before(
            f"for (size_t i = 0; i < {words.count}; i++) {name}[i] = {self.value(words.word, 'word')};"
        )

    def argument(self, value: Value, field: str) -> Doc:
        """What a pointer points to becomes a local."""
        if not isinstance(value, _POINTED_TO) or not is_pointer(field):
            return self.value(value, field)
        if isinstance(value, Words):
            self.words(name := self.local_for(field, value, single=False), value)
            return name
        if isinstance(value, Array) and isinstance(inner := value.items[0], Array):  # one array of arrays
            first, name = self.argument(inner, field), self.local("pointer")
            self.before(between(f"const {value.type}const {name} = ", first, ";"))
            return f"&{name}"
        if isinstance(value, Array) and len(value.items) > 1:
            items, name = self._items(value), self.local_for(field, value, single=False)
            self.before(between(f"const {value.type} {name}[] = ", items, ";"))
            return name
        only = value.items[0] if isinstance(value, Array) else value
        if isinstance(only, Handle):
            return f"&{self.handle(only)}"
        initialiser, name = self.value(only), self.local_for(field, value, single=True)
        self.before(between(f"const {value.type} {name} = ", initialiser, ";"))
        return f"&{name}"

    def invoke(self, function: str, arguments: list[Doc]) -> Doc:
        made = group(Style.ARGUMENTS, f"{function}(", arguments, ")")
        return between("CHECK(", made, ");") if returns_result(function) else between("", made, ";")

    def call(self, call: Call) -> Doc:
        return self.invoke(call.function, [self.argument(value, name) for name, value in call.arguments])
