"""Calls of functions that are not in the paste: the bindings' own, those of containers, and unknown ones."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from barrierlab.importers.source.commands import is_command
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
    referent,
    scalar,
    type_named,
)
from barrierlab.importers.source.syntax import Node
from barrierlab.importers.source.values import (
    AGAIN,
    ZERO,
    Known,
    Open,
    Scalar,
    apply,
    cast,
    is_integer,
    literal,
    plain,
)

_SAME_METHOD = re.compile(
    r"get|handle|raw|asraw|build|builder|intobuilder|clone|cloned|copied|into|tryinto|asref|asmut"
    r"|unwrap|expect|data"
    r"|iter|itermut|intoiter|as(mut)?(ptr|slice)|collect|tovec|toowned|begin|borrow|cast|bits"
)
# A function is understood by its whole name only: an engine's `toFlags` or `byteSize` may do anything.
_SAME_FUNCTION = re.compile(
    r"(\w+::)*\w+_cast<.*|(std::)?(move|forward|addressof|data|begin|span)(<.*)?|Some|Ok|Box::new"
    r"|((std::|core::)?slice::)?from_(ref|mut)|(std::)?([uU]int(32|64)(_t)?|size_t)|int|unsigned|(to_)?u(32|64)(::from)?"
    r"|(Vk|(\w+::)*vk::)(DeviceSize|Image|Buffer|ImageLayout|\w*Flag(Bit)?s2?(KHR)?)(::from_raw|::from)?"
)
_EMPTY = re.compile(r"default|empty|null|builder|new|withcapacity|zeroed")
_LENGTH = re.compile(
    r"s?size(32)?|\w*(countof|(arr|array)(size|count|len|length)|elements|elems)(32)?|len|length|dim"
)
_REPEATS = re.compile(r"each|map$|^(then|transform|fold)$|for$")
_APPEND = re.compile(r"push|pushback|emplaceback|append|add|extend|extendfromslice")
_WITH_ZERO = r"vk::|\b((PipelineStage|Access|ImageAspect|Dependency)Flags2?|Default|mem|ptr)$"
_READS_ONLY = re.compile(r"^vkCmd|^[cC]md[A-Z_]|(?i:^log|_log|print|assert|debug|trace)")
_ASKS = re.compile(r"([gG]et|[iI]s|[hH]as|vk|Vk)[A-Z_:]|std::")
# Whether two calls that are spelt alike give one value: an accessor's do, and a maker's do not.
_ACCESSOR = re.compile(
    r"^(get|is|has|to|as|find|supports?|contains)|^(at|value|lock|read|borrow|deref)(mut)?$"
    r"|(image|buffer|handle|resource|texture|size|count|len|levels|layers|format|layout|family|index|empty"
    r"|range|barrier|flags|mask|aspect|access|stage)$"
)
_TURNS = re.compile(r"next|advance|flip|swap(?!_?chain)")
_MAKER = re.compile(
    _TURNS.pattern + r"|creat|alloc|acquir|^new|^pop|^take|request|^(make|build|load)(?!\w*range)"
)
# What a variable of any other type makes of its initializers is not known.
_PLAIN_TYPE = re.compile(r"^(static )?(auto|bool|)$|Vk|vk::|std::|pair|tuple|optional|^\(")
_ON_MASKS = {"intersects": "&", "union": "|", "min": "min", "max": "max", "saturatingsub": "-"}

Invoke = Callable[[Closure, Sequence[Cell] | None], Value]
_MOST_ITEMS = 64


class Library:
    def __init__(self, recorder: Recorder, is_rust: bool, invoke: Invoke) -> None:
        self._recorder, self._heap, self.is_rust, self._invoke = recorder, recorder.heap, is_rust, invoke
        self.repeats = Counter[str]()  # how often each unknown call or change has been met
        # The setters that were called on a value before anything showed it to be a barrier.
        self._setters: dict[Open, tuple[Open, dict[str, Cell]]] = {}

    def _blank(self, type: str, line: int, is_unset: bool = False) -> Value:
        if (name := type_named(type)) is None:
            return ZERO
        is_c = f"Vk{name}" in type
        return self._heap.new(line, name, None, ("uninitialized" if is_unset else "") if is_c else "hpp")

    def unset(self, name: str, type: str, line: int) -> Value:
        """A variable that is declared without a value."""
        if is_container(type):
            array = self._heap.converted(Array(is_braces=True), type, line)
            assert isinstance(array, Array)
            array.is_unset = "[" in type or "array<" in type
            return array
        if type_named(type) and "*" not in type:
            return self._blank(type, line, is_unset=True)
        return ZERO if re.match(r"vk::\w+Flags", type) and not self.is_rust else Open(name)

    def constructed(self, value: Value, type: str, declaration: str, line: int) -> Value:
        """The value of a variable that is declared with one."""
        if isinstance(value, Array) and re.search(r"(?i)map\w*<", type):
            return Open(f"{declaration.partition('=')[0].partition('{')[0].strip()}@{line}")
        is_sized = isinstance(value, Array) and value.is_braces and re.match(r"\w+\s*\(", declaration)
        if isinstance(value, Array) and is_sized and is_container(type) and 0 < len(value.cells) < 3:
            return self._resized(self.unset("", type, line), [cell.value for cell in value.cells], line)
        if isinstance(value, Array) and value.is_braces and is_integer(type):
            value = scalar(value)
        value = self._heap.converted(value, type, line)
        is_built = isinstance(value, Array) and value.is_braces and any(c.value != ZERO for c in value.cells)
        if isinstance(value, Array) and is_built and not _PLAIN_TYPE.search(type):
            value = replace(value, base=Open(f"{re.split(r'[=({]', declaration)[0].strip()}@{line}"))
        return self.typed(value, type, line)

    def typed(self, value: Value, type: str, line: int) -> Value:
        """A number as an integer type holds it."""
        if not isinstance(value, Known):
            return value
        if type in ("float", "double", "f32", "f64"):
            return Open(f"{type}({value.text})")
        found = cast(value, type)
        if value.kind in ("stage", "access") and value.number >> 32 > 0 and not found.number >> 32:
            lost = Known(value.number >> 32 << 32, value.kind)
            self._recorder.truncated(line, f"`{type}`", lost, "Use a type of 64 bits.")
        return found

    def _resized(self, array: Value, given: list[Value], line: int) -> Value:
        """To a length, and perhaps with an item to repeat."""
        assert isinstance(array, Array)
        array.is_unset, array.length = False, scalar(given[0])
        array.filler = self._heap.converted(given[1], array.element, line) if given[1:] else None
        if isinstance(array.filler, Struct):
            array.filler.taken = True
        if array.element or isinstance(array.filler, Struct):
            self.all_items(array, line)
        elif not given[1:] or not isinstance(array.length, Known):
            array.base = Open(f"items@{line}")
        if isinstance(length := self._recorder.questions.resolved(array.length), Known):
            del array.cells[length.number :]
        return array

    def all_items(self, array: Array, line: int) -> list[Cell]:
        """An open length is asked for."""
        length = self._recorder.questions.settled(array.length, line, "the length of a list", 1)
        if isinstance(length, Known) and length.number > 0:
            self.item(array, min(length.number, _MOST_ITEMS) - 1, line)
            if length.number > len(array.cells):
                self._recorder.tell(line, f"only the first {len(array.cells)} items of the list are read.")
        if array.base and array.length == ZERO:
            self._recorder.tell(line, f"`{plain(array.base):.80}` may hold more items than the paste shows.")
        return list(array.cells)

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

    def computed(self, sign: str, operands: Sequence[Value], line: int) -> Value:
        """Arithmetic, on pointers too."""
        first, last = operands[0], self._recorder.questions.resolved(scalar(operands[-1]))
        if sign in ("+", "-") and isinstance(first, Array) and not first.is_braces and operands[1:]:
            if sign == "+" and isinstance(last, Known) and last.number >= 0:
                if first.element:
                    self.item(first, min(last.number, _MOST_ITEMS) - 1, line)
                    self.all_items(first, line)
                return Array(first.cells[last.number :], first.element)
            if first.element and not isinstance(operands[1], Array):
                self._recorder.tell(line, "it is not known which barrier the pointer moves to.")
            return Open(f"pointer@{line}")
        return apply(sign, *map(scalar, operands))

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
    def may_write(name: str) -> bool:
        """Whether a function of this name may change an engine's state."""
        word = folded(name)
        return not (
            _READS_ONLY.search(name)
            or _ASKS.match(name)
            or _SAME_METHOD.fullmatch(word)
            or _APPEND.fullmatch(word)
            or _SAME_FUNCTION.fullmatch(name)
            or field_named(word.removeprefix("set"))
        )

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
        if not is_own and self._recorder.record(node, name, receiver, cells):
            self._run_closures(node, name, cells)
            self._hand_over(node, (None, *cells) if is_command(name) else ())
            return Open(f"{name}()@{node.line}")
        found = (
            self._method(node, folded(name), receiver, values)
            if receiver
            else self._function(node, name, cells)
        )
        if found is not None:
            return found
        held = receiver.value if receiver else None
        found = self._unknown(node, name, receiver, cells)
        field = field_named(folded(name).removeprefix("set"))
        if field and values and isinstance(held, Open) and isinstance(found, Open):
            base, fields = self._setters.get(held, (held, {}))
            fields = fields | {field: Cell(values[0], node.line)}
            self._setters |= dict.fromkeys([found] if self.is_rust else [found, held], (base, fields))
        return found

    def _function(self, node: Node, name: str, cells: list[Cell]) -> Value | None:
        word, values, line = folded(name), [cell.value for cell in cells], node.line
        scope = name.rpartition("::")[0] if _EMPTY.fullmatch(word) and not values[1:] else ""
        if "Vec" in scope or is_container(scope):
            return Array()
        if (scope and not values) or word == "zeroed":
            is_zero = word == "null" or re.search(_WITH_ZERO, scope) or type_named(scope)
            return self._blank(scope, line) if is_zero else None
        is_type = name.rpartition("::")[2][:1].isupper() and name.count("::") == name.count("vk::")
        if (is_type and type_named(name) and not self.is_rust and not node.name) or (
            is_container(name) and name != "[;]" and "cast" not in name
        ):
            return self._heap.converted(Array([Cell(v, line) for v in values], is_braces=True), name, line)
        if name == "[;]" and len(values) == 2:
            return self._resized(Array(), values[::-1], line)
        if word in ("makepair", "maketuple", "pair", "tuple"):
            return Array([Cell(value) for value in values], is_braces=True)
        if word in ("fromref", "frommut") and values and isinstance(one := values[0], Array):
            values = [replace(one, is_address=False)]
        if _SAME_FUNCTION.fullmatch(name) and len(values) < 2:
            type = re.sub(r".*_cast<|>$|::from$", "", name)
            return self.typed(values[0], type, line) if values else ZERO
        if _LENGTH.fullmatch(word) and len(values) == 1 and isinstance(array := values[0], Array):
            return self._length(array, node)
        if word in ("min", "max") and len(values) == 2:
            return apply(word, *map(scalar, values))
        if values and ((word == "memset" and values[1:2] == [ZERO]) or ("zero" in word and node.name)):
            for each in values[0].cells if isinstance(values[0], Array) else cells[:1]:
                if isinstance(struct := each.value, Struct):
                    struct.fields, struct.origin, struct.base = {}, "", None
            if isinstance(values[0], Array):
                values[0].is_unset = False
            return ZERO
        return None

    def _length(self, array: Array, node: Node) -> Scalar:
        if array.length != ZERO:
            return array.length
        return Open(node.text) if array.base else Known(len(array.cells))

    def _method(self, node: Node, word: str, receiver: Cell, values: list[Value]) -> Value | None:
        held, line = receiver.value, node.line
        field = field_named(word.removeprefix("set")) if values else None
        if field and not isinstance(pointee(held), Struct) and field in (*MASKS, *LAYOUTS):
            base, earlier = self._setters.get(held, (held, {})) if isinstance(held, Open) else (None, {})
            origin = "undeclared" * (node.parts[0].parts[0].kind == "name")
            held = receiver.value = self._heap.new(
                line, None, None if base == Open("_barrier") else base, origin
            )
            for name, cell in earlier.items():
                held.set(name, self._heap.for_field(name, cell.value, cell.line), cell.line)
        if field and isinstance(struct := pointee(held), Struct):
            changed = self._heap.copy(struct) if self.is_rust else struct  # ash's builders go by value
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
        is_shown = isinstance(held, Array) and not held.base and word in ("map", "foreach")
        if is_shown and isinstance(held, Array) and values and isinstance(closure := values[0], Closure):
            return Array([Cell(self._invoke(closure, [cell]), line) for cell in self.all_items(held, line)])
        if word in ("clone", "tovec", "toowned") and isinstance(held, Array):
            return self._heap.copy_of_list(held)
        if _SAME_METHOD.fullmatch(word) and (not values or word == "expect"):
            return held
        mask = scalar(held)
        if word in _ON_MASKS and len(values) == 1:
            return apply(_ON_MASKS[word], mask, scalar(values[0]))
        if isinstance(mask, Known) and word in ("isempty", "contains", "insert", "remove") and self.is_rust:
            other = scalar(values[0]) if values else ZERO
            if word in ("insert", "remove"):
                receiver.value = apply("|" if word == "insert" else "-", mask, other)
            return apply("==", apply("&", mask, other) if values else mask, other)
        return None

    def _of_array(self, node: Node, word: str, array: Array, values: list[Value]) -> Value | None:
        line = node.line
        if _APPEND.fullmatch(word):
            if word.startswith(("extend", "append")) and values:
                more = referent(Cell(values[0])).value
                array.base = array.base or (more.base if isinstance(more, Array) else Open(scalar(more).text))
                values = [cell.value for cell in more.cells] if isinstance(more, Array) else [more]
            elif word == "emplaceback" and len(values) != 1:
                values = [Array([Cell(value, line) for value in values], is_braces=True)]
            if array.length != ZERO:
                array.length = Known(len(self.all_items(array, line)) + len(values))
            array.cells += [Cell(self._heap.converted(value, array.element, line), line) for value in values]
            for cell in array.cells[-len(values) :]:
                if isinstance(cell.value, Struct) and not array.element and array.base:
                    cell.value.listed_in = array.base.text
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
        if word == "enumerate" and not array.base:
            items = enumerate(self.all_items(array, line))
            return Array([Cell(Array([Cell(Known(n)), cell])) for n, cell in items])
        if word == "clear":
            array.cells, array.base, array.length = [], None, ZERO
        elif word == "resize" and values:
            self._resized(array, values, line)
        elif re.match(
            "assign|insert|erase|pop|remove|retain|swap|truncate|fill|drain|reverse|sort|dedup|rotate", word
        ):
            if array.element or any(isinstance(cell.value, Struct) for cell in array.cells):
                self._recorder.tell(
                    line, f"what `{node.parts[0].text:.80}` does to the list is not followed."
                )
            else:
                array.cells, array.length = [], ZERO
            array.base = Open(f"{node.parts[0].parts[0].text}@{line}")
            return array.base.extended(f".{word}()")
        elif word != "reserve":
            return None
        return ZERO

    def _unknown(self, node: Node, name: str, receiver: Cell | None, cells: list[Cell]) -> Value:
        """It may run what it is given, and change what it can reach."""
        if isinstance(made := self._run_closures(node, name, cells), Struct) and "map" in name:
            return Array([Cell(made, node.line)])
        told = len(self._recorder.remarks), len(self._recorder.calls)
        if (struct := self._recorder.helper(node, name, cells)) is not None:
            return struct
        if told == (len(self._recorder.remarks), len(self._recorder.calls)):
            self.pass_over(node)
        arguments = ", ".join(scalar(cell.value).text for cell in cells)
        result = Open(f"{name}({arguments})"[:200])
        if receiver:
            result = Open(scalar(receiver.value).text).extended(f".{name}({arguments})")
        is_maker = _MAKER.search(folded(name))
        if is_maker or not (_ACCESSOR.search(folded(name)) or _SAME_FUNCTION.fullmatch(name)):
            self.repeats[result.text] += 1
            if (count := self.repeats[result.text]) > 1:
                place = f"@{node.line}.{count}" if is_maker else f"{AGAIN}{count}"
                result = Open(re.sub(r"@[\w.]+$", r"\g<0> ", result.text) + place)
        self._hand_over(node, (receiver, *cells))
        return result

    def _hand_over(self, node: Node, cells: Sequence[Cell | None]) -> None:
        for part, cell in zip(node.parts, cells, strict=False):
            if cell and part.kind == "address" and isinstance(to := cell.value, Array) and len(to.cells) == 1:
                cell = cell if to.element else to.cells[0]
            if cell:
                self.may_change(node, part, cell)

    def pass_over(self, call: Node) -> None:
        """Of the calls that are not followed, only those that ask for something surely record nothing."""
        name, word = call.parts[0].name, folded(call.parts[0].name)
        is_plain = _SAME_METHOD.fullmatch(word) or _APPEND.fullmatch(word) or _SAME_FUNCTION.fullmatch(name)
        is_asked = not call.name and (_ACCESSOR.match(word) or field_named(word.removeprefix("set")))
        runs_pasted_code = any(part.kind == "function" for part in call.parts[1:])
        if name and not (is_plain or is_asked or name.startswith("std::") or runs_pasted_code):
            self._recorder.pass_over(call)

    def _run_closures(self, node: Node, name: str, cells: list[Cell]) -> Value:
        calls = len(self._recorder.calls)
        before, made = len(self._heap.structs) + self._heap.calls, list[Value]([ZERO])
        made += [self._invoke(cell.value, None) for cell in cells if isinstance(cell.value, Closure)]
        records = isinstance(made[-1], Struct) or len(self._heap.structs) + self._heap.calls > before
        if records and _REPEATS.search(folded(name)):
            self._recorder.tell(
                node.line, f"it is not known how often `{name:.80}` runs its code. Once is shown."
            )
        elif len(self._recorder.calls) > calls:
            self._recorder.callbacks[node.line, name] += len(self._recorder.calls) - calls
        return made[-1]

    def may_change(self, call: Node, part: Node, cell: Cell) -> None:
        """Code that is not followed may change its receiver and what it gets a pointer to. In C++ it may
        also fill in any variable. `cell` holds the variable that this `part` of the call names."""
        name, value, is_receiver = call.parts[0].name, cell.value, part is call.parts[0]
        is_pointer = part.kind == "address" and part.name != "const"
        is_pointer |= part.kind == "call" and isinstance(value, Array) and not (is_receiver or self.is_rust)
        is_variable = part.kind in ("name", "member", "index") and not literal(part.name, 0)
        is_reached = call.name and part.kind == "member" if is_receiver else is_variable and not self.is_rust
        if _READS_ONLY.search(name) or not (is_pointer or is_reached):
            return
        if is_command(name) and not (is_pointer and isinstance(value, Known)):
            return  # a command writes only numbers, as an acquire does its index
        spelt = part.parts[0].text if is_receiver or part.kind == "address" else part.text
        self.repeats[place := f"{spelt}@{call.line}"] += 1  # each pass of a loop makes another value
        unknown = Open(place + f".{self.repeats[place]}" * (self.repeats[place] > 1))
        doubt = call.line, f"`{name:.80}` is assumed to leave `{spelt:.80}` as it is."
        if isinstance(value, Struct | Array):
            is_own = (
                value.kind or value.type if isinstance(value, Struct) else value.is_braces and value.cells
            )
            if not is_own or (is_receiver and isinstance(value, Array)):
                value.base = value.base or unknown
            is_set = value.cells if isinstance(value, Array) else is_own and not value.base
            is_range = isinstance(value, Struct) and "Range" in value.kind and not (is_pointer or is_receiver)
            if is_set and not is_range:
                value.doubts += (doubt,)
            if not is_own and isinstance(value, Struct):
                value.fields = {key: each for key, each in value.fields.items() if each.value != ZERO}
        elif (
            isinstance(value, Known)
            and not (is_pointer or is_receiver)
            and (value.number or value.kind == "layout")
        ):
            if value.kind in ("stage", "access") or (value.kind == "layout" and call.name == "statement"):
                self._recorder.tell(*doubt)
        elif is_pointer or isinstance(value, Known):
            cell.value, cell.line = unknown, call.line
        elif self._recorder.calls and (
            _TURNS.match(folded(name))
            if is_receiver
            else re.search("creat.*(image|buffer)$", folded(name)) and self._recorder.has_resource(value)
        ):
            cell.value, cell.line = unknown, call.line
            self._recorder.tell(
                call.line, f"`{name:.80}` is assumed to replace all that `{spelt:.80}` holds."
            )
