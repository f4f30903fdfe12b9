"""Calls of functions that are not in the paste: the bindings' own, those of containers, and unknown ones."""

import re
from collections.abc import Callable, Sequence

from barrierlab.importers import limits
from barrierlab.importers.source.recorder import Recorder
from barrierlab.importers.source.structs import (
    LAYOUTS,
    MASKS,
    Array,
    Cell,
    Closure,
    Struct,
    Value,
    field_named,
    folded,
    is_container,
    pointee,
    scalar,
    type_named,
)
from barrierlab.importers.source.syntax import Node
from barrierlab.importers.source.values import ACCOUNTED, ZERO, Known, Open, Scalar, apply, literal, plain

_SAME_METHOD = re.compile(
    r"get|handle|raw|asraw|build|builder|intobuilder|clone|cloned|copied|into|tryinto|asref|asmut"
    r"|unwrap|expect|data"
    r"|iter|itermut|intoiter|as(mut)?(ptr|slice)|collect|tovec|toowned|begin|borrow|cast|bits"
)
_SAME_FUNCTION = re.compile(
    r"\w+cast|move|forward|from(ref|mut|raw)?|some|ok|new|addressof|data|begin|span|(to)?u(int)?(32"
    r"|64)t?|sizet|int|unsigned"
    r"|vkdevicesize|vkimage|vkbuffer|vkimagelayout|\w*flag(bit)?s2?(khr)?"
)
_EMPTY = re.compile(r"default|empty|null|builder|new|withcapacity|zeroed")
_LENGTH = re.compile(r"\w*(size|sizeof|count|countof|len|length|elements|elems|dim)(32)?")
_APPEND = re.compile(r"push|pushback|emplaceback|append|add|extend|extendfromslice")
_READS_ONLY = re.compile(r"^vkCmd|^[cC]md[A-Z_]|(?i:^log|_log|print|assert|debug|trace)")
_ON_MASKS = {"intersects": "&", "union": "|", "min": "min", "max": "max", "saturatingsub": "-"}

Invoke = Callable[[Closure, Sequence[Cell] | None], Value]


class Library:
    def __init__(self, recorder: Recorder, is_rust: bool, invoke: Invoke) -> None:
        self._recorder, self._heap, self._is_rust, self._invoke = recorder, recorder.heap, is_rust, invoke

    def _blank(self, type: str, line: int, is_unset: bool = False) -> Value:
        if (name := type_named(type)) is None:
            return ZERO
        is_c = f"Vk{name}" in type
        return self._heap.new(line, name, None, ("uninitialized" if is_unset else "") if is_c else "hpp")

    def unset(self, name: str, type: str, size: Scalar | None, line: int) -> Value:
        """A variable that is declared without a value."""
        if is_container(type):
            array = self._heap.converted(Array(is_braces=True), type, line)
            assert isinstance(array, Array)
            array.is_unset = "[" in type or "array<" in type
            stated = re.search(r"array<.*,\s*(\d{1,3})\s*>", type)
            length = int(stated[1]) if stated else size.number if isinstance(size, Known) else 0
            array.length = length if length <= limits.SOURCE_BARRIERS else 0
            return array
        if type_named(type) and "*" not in type:
            return self._blank(type, line, is_unset=True)
        return ZERO if re.match(r"vk::\w+Flags", type) and not self._is_rust else Open(name)

    def constructed(self, value: Value, type: str, declaration: str, line: int) -> Value:
        """The value of a variable that is declared with one."""
        is_sized = isinstance(value, Array) and value.is_braces and re.match(r"\w+\s*\(", declaration)
        if isinstance(value, Array) and is_sized and is_container(type) and 0 < len(value.cells) < 3:
            return self._repeated(
                value.cells[1].value if value.cells[1:] else None, value.cells[0].value, type, line
            )
        return self._heap.converted(value, type, line)

    def _repeated(self, item: Value | None, count: Value, type: str, line: int) -> Value:
        array = self.unset("", type or "[]", None, line)
        assert isinstance(array, Array)
        array.is_unset, array.filler = False, item and self._heap.converted(item, array.element, line)
        if isinstance(array.filler, Struct):
            array.filler.taken = True
        if isinstance(length := self._recorder.questions.resolved(scalar(count)), Known):
            array.length = min(length.number, limits.SOURCE_BARRIERS)
        elif not array.element and not isinstance(item, Struct):
            return Open(f"items@{line}")
        if array.length and (array.element or item) and array.length <= 64:
            self.item(array, array.length - 1, line)
        return array

    def item(self, array: Array, index: int, line: int) -> Cell:
        while len(array.cells) <= index:
            if array.base:
                value: Value = array.base.extended(f"[{len(array.cells)}]")
            elif array.filler:
                value = self._heap.copy(array.filler)
            else:
                value = self._blank(array.element, line, array.is_unset)
            array.cells.append(Cell(value, line))
        return array.cells[index]

    def part(self, whole: Value, key: int | str, line: int) -> Value:
        """Of a tuple or a structure that is taken apart."""
        if isinstance(whole, Array) and isinstance(key, int) and key < len(whole.cells):
            return whole.cells[key].value
        if isinstance(struct := pointee(whole), Struct):
            names = [*struct.fields][key : key + 1] if isinstance(key, int) else [field_named(key) or key]
            if names and names[0] in struct.fields:
                return struct.fields[names[0]].value
        return Open(scalar(whole).text).extended(f".{key}")

    @staticmethod
    def presence(value: Value) -> Scalar:
        """A value as a condition: a pointer to something is true."""
        is_there = isinstance(value, Array) and value.cells and not value.is_braces
        return Known(1) if is_there or (isinstance(value, Struct) and not value.base) else scalar(value)

    @staticmethod
    def changes_receiver(name: str) -> bool:
        return bool(_APPEND.fullmatch(folded(name)) or (name.startswith("set") and field_named(name[3:])))

    @staticmethod
    def is_method(receiver: Value, name: str) -> bool:
        """Whether it is surely the library's, though a pasted function has its name."""
        return isinstance(receiver, Array | Struct) and bool(
            field_named(name) or _APPEND.fullmatch(folded(name))
        )

    def call(self, node: Node, name: str, receiver: Cell | None, cells: list[Cell]) -> Value:
        values = [cell.value for cell in cells]
        is_own = receiver is not None and self.is_method(receiver.value, name)
        if not is_own and self._recorder.record(node, name, cells):
            self._run_closures(cells)
            return Open(f"{name}()@{node.line}")
        found = (
            self._method(node, folded(name), receiver, values)
            if receiver
            else self._function(node, name, cells)
        )
        return self._unknown(node, name, receiver, cells) if found is None else found

    def _function(self, node: Node, name: str, cells: list[Cell]) -> Value | None:
        word, values, line = folded(name), [cell.value for cell in cells], node.line
        scope = name.rpartition("::")[0] if _EMPTY.fullmatch(word) and not values[1:] else ""
        if "Vec" in scope or is_container(scope):
            return Array()
        if (scope and not values) or word == "zeroed":
            return (
                self._blank(scope, line)
                if re.search("vk::|Flags|Default|mem|ptr", scope) or type_named(scope)
                else None
            )
        is_type = name.rpartition("::")[2][:1].isupper() and name.count("::") == name.count("vk::")
        if (is_type and type_named(name) and not self._is_rust) or (
            is_container(name) and name != "[;]" and "cast" not in name
        ):
            return self._heap.converted(Array([Cell(v, line) for v in values], is_braces=True), name, line)
        if name == "[;]" and len(values) == 2:
            return self._repeated(values[0], values[1], "", line)
        if word in ("makepair", "maketuple", "pair", "tuple"):
            return Array([Cell(value) for value in values], is_braces=True)
        if _SAME_FUNCTION.fullmatch(word) and len(values) < 2 and (word != "new" or values):
            return values[0] if values else ZERO
        if _LENGTH.fullmatch(word) and len(values) == 1 and isinstance(array := values[0], Array | Struct):
            return self._length(array, node) if isinstance(array, Array) else Known(1)
        if word in ("min", "max") and len(values) == 2:
            return apply(word, *map(scalar, values))
        if word == "swap" and len(cells) == 2:
            cells[0].value, cells[1].value = values[1], values[0]
            return ZERO
        if values and ((word == "memset" and values[1:2] == [ZERO]) or re.fullmatch(r"\w*zero\w*", word)):
            for each in values[0].cells if isinstance(values[0], Array) else cells[:1]:
                if isinstance(struct := each.value, Struct):
                    struct.fields, struct.origin, struct.base = {}, "", None
            if isinstance(values[0], Array):
                values[0].is_unset = False
            return ZERO
        return None

    def _length(self, array: Array, node: Node) -> Scalar:
        return Open(node.text) if array.base else Known(max(len(array.cells), array.length))

    def _method(self, node: Node, word: str, receiver: Cell, values: list[Value]) -> Value | None:
        held, line = receiver.value, node.line
        field = field_named(word.removeprefix("set")) if values else None
        if field and not isinstance(pointee(held), Struct) and field in (*MASKS, *LAYOUTS):
            base = held if isinstance(held, Open) and held.text != "_barrier" else None
            held = receiver.value = self._heap.new(
                line, None, base, "undeclared" * (node.parts[0].parts[0].kind == "name")
            )
        if field and isinstance(struct := pointee(held), Struct):
            changed = self._heap.copy(struct) if self._is_rust else struct  # ash's builders go by value
            assert isinstance(changed, Struct)
            line = node.parts[1].line
            changed.set(word.removeprefix("set"), self._heap.for_field(field, values[0], line), line)
            return changed
        if (
            _APPEND.fullmatch(word)
            and isinstance(held, Open)
            and any(isinstance(pointee(v), Struct) for v in values)
        ):
            held = receiver.value = Array(base=held)
        if isinstance(held, Array) and (found := self._of_array(node, word, held, values)) is not None:
            return found
        if (
            word in ("map", "foreach", "filtermap", "flatmap")
            and values
            and isinstance(closure := values[0], Closure)
        ):
            if isinstance(held, Array):
                return Array([Cell(self._invoke(closure, [cell]), line) for cell in list(held.cells)])
            if isinstance(made := self._invoke(closure, None), Struct):
                self._recorder.tell(
                    line, f"how many items `{plain(scalar(held)):.80}` has is not known. One is shown."
                )
                return Array([Cell(made, line)])
            return None
        if _SAME_METHOD.fullmatch(word) and (not values or word == "expect"):
            return held
        mask = scalar(held)
        if word in _ON_MASKS and len(values) == 1:
            return apply(_ON_MASKS[word], mask, scalar(values[0]))
        if isinstance(mask, Known) and word in ("isempty", "contains", "insert", "remove") and self._is_rust:
            other = scalar(values[0]) if values else ZERO
            if word in ("insert", "remove"):
                receiver.value = (
                    apply("|", mask, other) if word == "insert" else apply("&", mask, apply("~", other))
                )
            return apply("==", apply("&", mask, other) if values else mask, other)
        return None

    def _of_array(self, node: Node, word: str, array: Array, values: list[Value]) -> Value | None:
        line = node.line
        if _APPEND.fullmatch(word):
            if word.startswith("extend") and values and isinstance(more := values[0], Array):
                values = [cell.value for cell in more.cells]
            elif word == "emplaceback" and len(values) != 1:
                values = [Array([Cell(value, line) for value in values], is_braces=True)]
            array.cells += [Cell(self._heap.converted(value, array.element, line), line) for value in values]
            return array.cells[-1].value if array.cells else ZERO
        if word in ("size", "len", "count", "empty", "isempty") and not values:
            length = self._length(array, node)
            is_empty = Known(0) if array.cells else apply("==", length, ZERO)
            return is_empty if "empty" in word else length
        if word in ("back", "front", "last", "first", "lastmut") and array.cells:
            return array.cells[0 if word[0] == "f" else -1].value
        if (
            word == "at"
            and values
            and isinstance(at := values[0], Known)
            and 0 <= at.number < len(array.cells)
        ):
            return array.cells[at.number].value
        if word == "enumerate":
            return Array([Cell(Array([Cell(Known(n)), cell])) for n, cell in enumerate(array.cells)])
        if word == "clear":
            array.cells, array.base, array.length = [], None, 0
        elif word == "resize" and values and isinstance(length := scalar(values[0]), Known):
            array.length = min(length.number, limits.SOURCE_BARRIERS)
            del array.cells[array.length :]
        elif re.match("assign|insert|erase|pop|remove|retain|swap|truncate|fill|drain", word):
            if array.element or any(isinstance(cell.value, Struct) for cell in array.cells):
                self._recorder.tell(
                    line, f"what `{node.parts[0].text:.80}` does to the list is not followed."
                )
            else:
                array.cells, array.base = [], Open(f"{node.parts[0].parts[0].text}@{line}")
            return None
        elif word not in ("reserve", "resize"):
            return None
        return ZERO

    def _unknown(self, node: Node, name: str, receiver: Cell | None, cells: list[Cell]) -> Value:
        """It may run what it is given, and change what it can reach."""
        self._run_closures(cells)
        if (made := self._recorder.helper(node, name, cells)) is not None:
            return made
        arguments = ", ".join(scalar(cell.value).text for cell in cells)
        if not _READS_ONLY.search(name):
            for argument, cell in zip(node.parts[1:], cells, strict=True):
                self._may_change(node, name, argument, cell)
        if receiver is None:
            return Open(f"{name}({arguments})"[:200])
        return Open(scalar(receiver.value).text).extended(f".{name}({arguments})")

    def _run_closures(self, cells: list[Cell]) -> None:
        for cell in cells:
            if isinstance(cell.value, Closure):
                self._invoke(cell.value, None)

    def _may_change(self, call: Node, name: str, argument: Node, cell: Cell) -> None:
        """A function may fill in what it gets a pointer to and, in C++, any variable that it is given."""
        value, spelt = cell.value, argument.text.lstrip("&").removeprefix("mut ")
        is_variable = argument.kind in ("name", "member", "index") and not literal(argument.name, 0)
        if argument.kind == "address" and argument.name != "const" and isinstance(value, Array):
            cell = value.cells[0] if len(value.cells) == 1 else cell
        elif self._is_rust or not is_variable:
            return
        elif value != ZERO:
            if call.name == "statement" and isinstance(value, Known) and value.kind in ACCOUNTED:
                self._recorder.tell(call.line, f"`{name:.80}` is assumed to leave `{spelt:.80}` as it is.")
            return
        if not isinstance(cell.value, Struct | Array):
            cell.value, cell.line = Open(f"{spelt}@{call.line}"), call.line
