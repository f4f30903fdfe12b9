"""Variables, members and items of pasted code: where a name leads, and what declaring or assigning does."""

import re
from abc import ABC, abstractmethod

from barrierlab.importers import limits
from barrierlab.importers.source.library import Library
from barrierlab.importers.source.outline import Outline
from barrierlab.importers.source.recorder import Recorder
from barrierlab.importers.source.structs import (
    LAYOUTS,
    MASKS,
    RANGE,
    Array,
    Cell,
    Struct,
    Value,
    field_named,
    is_container,
    member_name,
    pointee,
    reachable,
    referent,
    scalar,
    type_named,
)
from barrierlab.importers.source.syntax import Node
from barrierlab.importers.source.values import ZERO, Known, Open, literal, plain


def _absent(member: Node, base: Open | None, type: str | None) -> Known | Open:
    """Only in Vulkan's own structures is a member that was not set known to be zero."""
    if base:
        return base.extended(f".{member.name}")
    is_vulkans = type or field_named(member.name) in (*MASKS, *LAYOUTS, *RANGE, "subresourceRange")
    return ZERO if is_vulkans else Open(member.text or member.name)


class Variables(ABC):
    def __init__(self, outline: Outline, recorder: Recorder, library: Library) -> None:
        self._outline, self._recorder, self._library = outline, recorder, library
        self._heap, self._questions = recorder.heap, recorder.questions
        self._outside: dict[str, Cell] = {}  # names that the paste does not declare
        self._scopes: list[dict[str, Cell]] = [{}]
        self._root: list[Node] = []  # the function being followed that the paste does not call itself
        self._results: dict[str, dict[Open, int]] = {}
        # What the paste settled before a call that it does not show, and that call.
        self._exposed: dict[Cell | Open, Node] = {}

    @abstractmethod
    def value(self, node: Node) -> Value: ...

    def _variable(self, name: str) -> Cell | None:
        return next((scope[name] for scope in (*self._scopes[::-1], self._outside) if name in scope), None)

    def _capture(self, node: Node) -> None:
        """Members and globals are not copied."""
        scopes = self._scopes[bool(self._root) :]
        for name in (part.name for part in node.parts if part.name not in self._scopes[-1]):
            if cell := next((scope[name] for scope in scopes[::-1] if name in scope), None):
                value = self._heap.copy(cell.value)
                if isinstance(value, Array) and is_container(cell.type) and "*" not in cell.type:
                    value = self._heap.copy_of_list(value)
                if value is not cell.value:
                    self._heap.release(value)
                self._scopes[-1][name] = Cell(value, cell.line, cell.type)

    def _expose(self, call: Node) -> None:
        """A function that is not followed can reach the members of its arguments and of its class."""
        callee, *given = call.parts
        if not self._library.may_write(callee.name):
            return
        given += callee.parts[:1] * (callee.kind == "member" and bool(call.name or given))
        held = [
            self._at(part.parts[0] if part.kind == "address" else part, False).value
            for part in given
            if part.name != "const"
            and all(each.kind in ("name", "member", "address", "pointee") for each in part.walk())
        ]
        is_own = callee.kind == "name" or callee.text.startswith(("this->", "self."))
        outside = (
            self._outside if is_own and self._root and call.name and len(callee.text.split(".")) < 3 else {}
        )
        cells = [*outside.values()]
        held += [cell.value for cell in cells]
        structs = [s for value in held for s in reachable(value) if isinstance(s, Struct) and not s.kind]
        cells += [cell for struct in structs for cell in struct.fields.values()]
        self._exposed |= {cell: call for cell in cells if cell.line}
        owners = tuple(f"{plain(scalar(value))}." for value in held)
        for name in self._questions.implied:
            if plain(name).startswith(owners) or name.text in outside:
                self._exposed[name] = call

    def _doubt(self, node: Node, cell: Cell) -> Cell:
        """Says so where the code reads what a call since may have changed."""
        value = cell.value
        is_mask = self._outline.is_mask(node) or re.search(r"(?i)(layout|access|stage)\w*\(\)$", node.text)
        call = self._exposed.get(cell) if isinstance(value, Known) or is_mask else None
        if (
            not call
            and isinstance(value, Open)
            and is_mask
            and (node.kind != "name" or node.name in self._outside)
        ):
            call = self._exposed.get(value)
        if call and call.line != node.line:
            name = call.parts[0].name or call.parts[0].text
            self._recorder.tell(call.line, f"`{name:.80}` is assumed to leave `{node.text:.80}` as it is.")
        return cell

    def _place(self, node: Node, writing: bool) -> Cell:
        """`writing` makes room for what an open value, a structure or an array lacks."""
        cell = self._at(node, writing)
        return cell if writing else self._doubt(node, cell)

    def _at(self, node: Node, writing: bool) -> Cell:
        if node.kind == "name" and not literal(node.name, node.line):
            name = "self" if node.name == "this" else node.name
            return self._variable(name) or self._outside.setdefault(name, Cell(Open(name)))
        if node.kind not in ("member", "index", "pointee"):
            return Cell(self.value(node), node.line)
        if node.kind == "member" and node.parts[0].name == "this" and not self._variable("self"):
            return self._outside.setdefault(node.name, Cell(Open(f"self.{node.name}")))
        holder = self._at(node.parts[0], writing)
        if isinstance(pair := holder.value, Array) and pair.is_braces and node.name in ("first", "second"):
            return self._library.item(pair, int(node.name == "second"), node.line)
        holder = referent(holder) if self._library.is_rust and node.kind != "pointee" else holder
        if node.kind == "index" or (node.name.isdecimal() and isinstance(holder.value, Array)):
            return self._item(
                holder, self.value(node.parts[1]) if node.parts[1:] else Known(int(node.name)), node, writing
            )
        for _ in range(8 if node.kind == "member" else 1):
            array = holder.value
            if (
                isinstance(array, Array)
                and (array.cells or array.element)
                and not (array.is_braces and array.base)
            ):
                holder = self._library.item(array, 0, node.line)
        return self._member(holder, node, writing) if node.kind == "member" else holder

    def _member(self, holder: Cell, node: Node, writing: bool) -> Cell:
        struct = holder.value
        if not isinstance(struct, Struct):
            whole = scalar(struct)
            base = whole if isinstance(whole, Open) else None if whole == ZERO else Open(whole.text)
            if not writing:
                return Cell(_absent(node, base, None))
            is_undeclared = not self._root and any(holder is cell for cell in self._outside.values())
            struct = holder.value = self._heap.new(node.line, None, base, "undeclared" * is_undeclared)
        name = member_name(struct, node.name, node.line) if writing else field_named(node.name) or node.name
        if struct.doubts and not writing:
            self._recorder.heed(struct)
        if name in struct.fields:
            return struct.fields[name]
        cell = Cell(_absent(node, struct.base, struct.type), node.line)
        if name == "subresourceRange":
            base = cell.value if isinstance(cell.value, Open) else None
            cell.value = self._heap.new(node.line, "ImageSubresourceRange", base, struct.origin)
        return struct.fields.setdefault(name, cell) if writing else cell

    def _item(self, holder: Cell, index: Value, node: Node, writing: bool) -> Cell:
        at, array = self._questions.resolved(scalar(index)), holder.value
        if (
            node.parts[-1].kind == "range"
            and isinstance(array, Array)
            and self._outline.holds_synchronization(array)
        ):
            use, ends = f"in `{node.text:.80}`", node.parts[-1].parts
            bounds = (
                self._questions.settled(scalar(self.value(p)), node.line, use, n) for n, p in enumerate(ends)
            )
            start, end, *_ = (
                *(each.number if isinstance(each, Known) else None for each in bounds),
                None,
                None,
            )
            end = end + 1 if end is not None and "=" in node.parts[-1].name else end
            return Cell(Array(self._library.all_items(array, node.line)[start:end], array.element))
        if isinstance(array, Array) and array.doubts and self._outline.holds_synchronization(array):
            self._recorder.heed(array)
        if isinstance(array, Open) and writing and isinstance(at, Known):
            array = holder.value = Array(base=array)
        if not isinstance(array, Array) or (array.base and not array.element and not isinstance(at, Known)):
            item = Open(scalar(array).text).extended(f"[{at.text}]")
            return self._outside.setdefault(item.text, Cell(item))
        if not isinstance(at, Known) and not self._outline.holds_synchronization(array):
            return Cell(Open(f"{node.parts[0].text}[{at.text}]"))
        at = self._questions.settled(scalar(index), node.line, f"in `{node.text:.80}`", 0)
        if not isinstance(at, Known) or not 0 <= at.number < limits.SOURCE_BARRIERS:
            self._recorder.tell(node.line, f"it is not known which element `{node.text:.80}` is.")
            return Cell(Open(node.text))
        return self._library.item(array, at.number, node.line)

    def _passed(self, node: Node) -> Cell:
        """A barrier's field that is not set yet gets a place, in case the callee fills it in."""
        is_field = node.kind == "member" and field_named(node.name) in (
            *MASKS,
            *LAYOUTS,
            *RANGE,
            "subresourceRange",
        )
        is_plain = is_field and not any(each.kind in ("call", "assign") for each in node.walk())
        return self._place(node, is_plain and isinstance(pointee(self.value(node.parts[0])), Struct))

    def _address(self, node: Node) -> Value:
        cell = self._place(node, True) if node.kind == "index" else self._passed(node)
        array = self.value(node.parts[0]) if node.kind == "index" else None
        if isinstance(array, Array) and cell in array.cells:
            at = array.cells.index(cell)
            return Array(array.cells[at:], array.element) if at else array
        return cell.value if isinstance(cell.value, Array) else Array([cell], is_address=True)

    def _assign(self, node: Node) -> Value:
        target, value = node.parts[0], self.value(node.parts[1])
        if target.kind in ("braces", "call") and target.text.startswith(("(", "std::tie")):
            for index, part in enumerate(target.parts[target.kind == "call" :]):
                self._place(part, True).value = self._library.part(value, index, node.line)
            return value
        bare = self.value(target.parts[0]) if target.text.startswith("_barrier.") and target.parts else None
        if isinstance(bare, Struct) and field_named(target.name) in bare.fields:
            self._outside.pop("_barrier", None)  # a bare field that comes again starts a new barrier
        cell = self._place(target, True)
        if node.name:
            value = self._library.computed(node.name, [self._doubt(target, cell).value, value], node.line)
        elif isinstance(old := cell.value, Struct) and old.type:
            old.taken = True
            value = self._heap.converted(
                value, f"{'Vk' * (old.origin != 'hpp') or 'vk::'}{old.type}", node.line
            )
            value = self._heap.overwrite(old, value) if isinstance(value, Struct) else value
        elif isinstance(old, Array) and old.element and isinstance(value, Array) and value.is_braces:
            value = self._heap.converted(value, f"{old.element}[]", node.line)
        else:
            value = self._heap.converted(
                value, cell.type * (isinstance(value, Array) or "*" in cell.type), node.line
            )
        if target.kind == "name" or (isinstance(value, Open) and len(value.text) > 80):
            value = self._named(value, target.text, node.parts[1])
        cell.value, cell.line = self._library.typed(value, cell.type, node.line), node.line
        self._exposed.pop(cell, None)
        return cell.value

    def _argument(self, pattern: Node, node: Node) -> Cell:
        if pattern.kind == "reference":
            return self._place(node, node.kind != "name" and self._outline.is_written(pattern.name))
        source = self._variable(node.name) if node.kind == "name" else None
        source = Cell(ZERO, type="vector<_>") if node.name == "[]" else source  # Rust copies its arrays
        return Cell(
            self._named(self.value(node), pattern.name, node), node.line, source.type if source else ""
        )

    def _opaque(self, node: Node) -> Open:
        """Code that is not followed has another value once a variable in it has changed."""
        cells = (self._variable(each.name) for each in node.walk() if each.kind == "name")
        state = Open(" ".join(scalar(cell.value).text for cell in cells if cell))
        earlier = self._results.setdefault(text := node.name or node.text or "?", {})
        number = earlier.setdefault(state, len(earlier) + 1)
        return Open(text + f"@{node.line}.{number}" * (number > 1))

    def _named(self, value: Value, name: str, node: Node) -> Value:
        """What an unknown function returns goes by the name of the variable that takes it."""
        node = node.parts[0] if node.kind == "cast" else node
        is_result = node.kind in ("call", "unknown", "branch") and isinstance(value, Open) and name
        if not is_result or not isinstance(value, Open) or re.fullmatch(r"[\w.:@\[\]]+", value.text):
            return value
        earlier = self._results.setdefault(place := f"{name}@{node.line}", {})
        number = earlier.setdefault(value, len(earlier) + 1)
        named = Open(place + f".{number}" * (number > 1))
        self._questions.origins |= {named.text: value} if node.kind == "call" and node.parts else {}
        return named

    def _declare(self, node: Node, given: Cell | None, pattern: Node | None = None) -> None:
        pattern, type = pattern or node.parts[0], "" if pattern else node.name
        if pattern.kind == "braces":
            whole = given.value if given else Open(pattern.text)
            for index, part in enumerate(pattern.parts):
                value = self._library.part(whole, part.name if part.kind == "field" else index, node.line)
                cell = Cell(value if part.parts else self._named(value, part.name, Node("call", node.line)))
                if part.kind == "reference" and isinstance(whole, Array) and index < len(whole.cells):
                    cell = whole.cells[index]
                self._declare(node, cell, part.parts[0] if part.kind == "field" else part)
            return
        if (
            type in ("auto", "")
            and given
            and isinstance(given.value, Array | Known)
            and pattern.kind == "name"
        ):
            type = given.type
        type += {"array": "[]", "pointer": "*"}.get(pattern.kind, "")
        if given is None:
            given = Cell(self._library.unset(pattern.name, type, node.line), node.line)
        elif (
            re.fullmatch(r"static [\w:]+", type)
            and not type_named(type)
            and self._outline.is_written(pattern.name)
        ):
            given = Cell(Open(f"{pattern.name}@{node.line}"), node.line)  # as an earlier call left it
        elif pattern.kind != "reference" or not isinstance(given.value, Struct | Known):
            is_alias = (
                pattern.kind == "reference" and isinstance(given.value, Array) and not given.value.is_braces
            )
            value = (
                given.value
                if is_alias
                else self._library.constructed(given.value, type, node.text, node.line)
            )
            given = given if pattern.kind == "reference" and value is given.value else Cell(value, node.line)
        stated = re.search(r"array<.*,\s*([^<>,]+?)\s*>$", type)
        for size in [Node("name", node.line, stated[1])] if stated else pattern.parts:
            if isinstance(given.value, Array):
                given.value.length = scalar(self.value(size))
        is_kept = type.startswith("static ") and self._root and self._outline.is_written(pattern.name)
        for each in reachable(given.value) if is_kept else ():
            if isinstance(each, Struct | Array):
                sentence = (
                    f"`{pattern.name:.80}` is static, and the code changes it. The first call is shown."
                )
                each.doubts += ((node.line, sentence),)
        given.type = given.type if pattern.kind == "reference" else type
        self._scopes[-1][pattern.name] = given

    def _braces(self, node: Node) -> Value:
        if not any(part.kind in ("field", "base") and part.name[:1] != "[" for part in node.parts):
            if any(p.name[1:-1] != str(n) for n, p in enumerate(node.parts) if p.kind == "field"):
                self._recorder.tell(
                    node.line, "the items are taken in their order, whatever their `[index]`."
                )
            items = [part.parts[0] if part.kind == "field" else part for part in node.parts]
            cells = [Cell(self._heap.copy(self.value(item)), item.line) for item in items]
            return self._heap.converted(Array(cells, is_braces=True), node.name, node.line)
        base = next(
            (self.value(part.parts[0]) for part in node.parts if part.kind == "base" and part.parts), None
        )
        struct = self._heap.copy(pointee(base)) if base else None
        if not isinstance(struct, Struct):
            struct = self._heap.new(
                node.line, type_named(node.name), struct if isinstance(struct, Open) else None
            )
        for part in (part for part in node.parts if part.kind == "field" and part.parts):
            value = self.value(part.parts[0])
            *outer, last = part.name.split(".")
            holder = Cell(struct)
            for name in outer:
                holder = self._member(holder, Node("member", part.line, name), True)
            cell = self._member(holder, Node("member", part.line, last), True)
            cell.value, cell.line = self._heap.for_field(last, value, part.line), part.line
        for part in (part for part in node.parts if part.kind not in ("field", "base")):
            struct.fields.setdefault("sType", Cell(self.value(part), part.line))
        return struct
