"""Where a shader's indices and device addresses come from, as far as that is its push constants.

The order of instructions is not followed: a variable may hold anything that is ever stored to it.
"""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

from barrierlab.analysis.compile.spirv import Module, Op

_PRIVATE, _FUNCTION, _PUSH_CONSTANT = 6, 7, 9
_ARRAY_STRIDE = 6
_CHAINS, _POINTER_CHAINS = (65, 66), (67, 70)
_CONVERSIONS = 113, 114  # to another width
_COPIES = 83, 117, 120, 124, 400  # copies, casts between pointers and integers, and bitcasts
_ADD, _SUBTRACT, _MULTIPLY, _SHIFT_LEFT, _AND = 128, 130, 132, 196, 199
_ARITHMETIC: dict[int, Callable[[int, int], int]] = {
    _ADD: operator.add,
    _SUBTRACT: operator.sub,
    _MULTIPLY: operator.mul,
    194: lambda value, bits: value >> min(bits, 64),
    _SHIFT_LEFT: lambda value, bits: value << min(bits, 64),
    197: operator.or_,
    _AND: operator.and_,
}
_DEEPEST, _MOST_VALUES, _MOST_MEMBERS = 64, 64, 16

_Members = tuple[int | None, ...]  # the way into a composite. None is an index that is no constant
_Part = tuple[int, _Members]  # of the value with an id


class _Pushed(NamedTuple):
    offset: int
    size: int


class _Node(NamedTuple):
    """One of its `inputs`, or the result of `op` on them. It is unknown if there are none."""

    op: int = 0
    inputs: tuple["_Part | _Pushed", ...] = ()
    bits: int = 64


_UNKNOWN = _Node()


class PushConstants(dict[int, int]):
    """Bytes by their offset. One that is missing is not known."""

    def push(self, offset: int, size: int, values: bytes | None) -> None:
        for at in [at for at in self if offset <= at < offset + size] if values is None else ():
            del self[at]
        self.update(enumerate(values or b"", offset))

    def value(self, offset: int, size: int) -> int | None:
        try:
            return int.from_bytes(bytes(self[at] for at in range(offset, offset + size)), "little")
        except KeyError:
            return None


class Origins:
    def __init__(self, module: Module, entry: int) -> None:
        self._module = module
        self._made_by: dict[int, tuple[int, tuple[int, ...]]] = {}
        self._given: defaultdict[int, list[int]] = defaultdict(list)  # to a parameter, or back by a function
        self._stored: defaultdict[int, list[tuple[_Members, int | None]]] = defaultdict(list)  # by variable
        self._nodes: dict[_Part, _Node] = {}
        self._bases: dict[int, tuple[frozenset[_Pushed], bool]] = {}
        writes: list[tuple[int, int | None]] = []
        for function in module.reachable(entry):
            for op, args in module.functions[function]:
                if op == Op.STORE:
                    writes.append((args[0], args[1]))
                elif op == Op.RETURN_VALUE:
                    self._given[function].append(args[0])
                elif op in (63, 64):  # OpCopyMemory
                    writes.append((args[0], None))
                elif len(args) > 1 and (
                    args[0] in module.types or args[0] in module.numbers
                ):  # its result's type
                    self._made_by[args[1]] = op, args
                if op == Op.VARIABLE and len(args) > 3:
                    writes.append((args[1], args[3]))
                elif op == Op.FUNCTION_CALL:
                    parameters = (a[1] for o, a in module.functions[args[2]] if o == Op.FUNCTION_PARAMETER)
                    for argument, parameter in zip(args[3:], parameters, strict=False):
                        self._given[parameter].append(argument)
        writes += module.initializers.items()
        for pointer, value in writes:
            for variable, members in self._places(pointer, ()):
                self._stored[variable].append((members, value))

    def _places(self, pointer: int, members: _Members) -> Iterator[_Part]:
        """What a pointer may point to, as parts of variables, or of the values at which the trail ends."""
        pending, seen = [(pointer, members)], set[_Part]()
        for id, way in pending:
            op, args = self._made_by.get(id, (0, ()))
            if (id, way) in seen:
                continue
            seen.add((id, way))
            if op in _CHAINS and len(way) < _MOST_MEMBERS:
                pending.append((args[2], (*map(self._module.constants.get, args[3:]), *way)))
            elif op in (Op.FUNCTION_PARAMETER, _COPIES[0]):
                pending += ((source, way) for source in self._given.get(id, args[2:]))
            else:
                yield id, way

    def _size(self, type: int) -> int:
        op, args = self._module.numbers.get(type, (0, ()))
        if op == Op.TYPE_VECTOR:
            return args[1] * self._module.numbers.get(args[0], (0, (0,)))[1][0] // 8
        return args[0] // 8 if op else 8 * self._module.is_address(type)

    def _pushed(self, type: int, members: _Members) -> _Pushed | None:
        module, offset = self._module, 0
        for member in members:
            op, args = module.types.get(type) or module.numbers.get(type, (0, ()))
            if member is None or op not in (Op.TYPE_STRUCT, Op.TYPE_ARRAY, Op.TYPE_VECTOR):
                return None
            if op == Op.TYPE_STRUCT:
                offset, type = offset + module.offsets[type, member], args[member]
            else:
                stride = module.decorations[type].get(_ARRAY_STRIDE, (self._size(args[0]),))[0]
                offset, type = offset + member * stride, args[0]
        return _Pushed(offset, size) if 0 < (size := self._size(type)) <= 8 else None

    def _loaded(self, pointer: int, members: _Members) -> Iterator["_Part | _Pushed | None"]:
        for variable, way in self._places(pointer, members):
            op, args = self._made_by.get(variable, (0, ()))
            type, storage = self._module.variables.get(variable, (0, args[2] if op == Op.VARIABLE else 0))
            if storage == _PUSH_CONSTANT:
                yield self._pushed(type, way)
            elif storage in (_PRIVATE, _FUNCTION):
                for at, value in self._stored[variable]:
                    if all(a == b or None in (a, b) for a, b in zip(at, way, strict=False)):
                        yield (value, way[len(at) :]) if value and len(at) <= len(way) else None
            else:
                yield None

    def _make(self, id: int, members: _Members) -> _Node:
        op, args = self._made_by.get(id, (0, ()))
        sources: list[_Part | _Pushed | None]
        if len(members) > _MOST_MEMBERS:
            return _UNKNOWN
        if op == Op.LOAD:
            sources = [*self._loaded(args[2], members)]
        elif op == Op.COMPOSITE_EXTRACT:
            sources = [(args[2], (*args[3:], *members))]
        elif op == Op.COMPOSITE_CONSTRUCT and members and args[0] in self._module.types:
            sources = [(part, members[1:]) for n, part in enumerate(args[2:]) if members[0] in (n, None)]
        elif op in (Op.FUNCTION_PARAMETER, Op.FUNCTION_CALL):
            sources = [(source, members) for source in self._given[args[2] if op == Op.FUNCTION_CALL else id]]
        elif op in (Op.SELECT, Op.PHI):
            sources = [(source, members) for source in (args[3:] if op == Op.SELECT else args[2::2])]
        elif op in _POINTER_CHAINS:
            return _Node(op, ((args[2], ()),))
        elif op in (83, 400) or (op in (*_COPIES, *_CHAINS) and not members):
            sources = [(args[2], members)]
        elif (
            op in (*_ARITHMETIC, *_CONVERSIONS)
            and not members
            and self._module.numbers[args[0]][0] == Op.TYPE_INT
        ):
            return _Node(op, tuple((operand, ()) for operand in args[2:]), 8 * self._size(args[0]))
        else:
            return _UNKNOWN
        return _UNKNOWN if None in sources else _Node(0, tuple(filter(None, sources)))

    def _node(self, part: _Part) -> _Node:
        if part not in self._nodes:
            try:
                self._nodes[part] = self._make(*part)
            except LookupError:  # the module is not valid
                self._nodes[part] = _UNKNOWN
        return self._nodes[part]

    def index(self, id: int, constants: PushConstants) -> frozenset[int] | None:
        """The values that an integer may have, or None if they are not known."""
        known: dict[_Part | _Pushed, frozenset[int] | None] = {}

        def values(part: _Part | _Pushed, depth: int) -> frozenset[int] | None:
            if isinstance(part, _Pushed):
                return None if (value := constants.value(*part)) is None else frozenset({value})
            if part[0] in self._module.constants:
                return frozenset({self._module.constants[part[0]]})
            if part not in known and depth < _DEEPEST:
                known[part], node = None, self._node(part)  # so a loop finds it unknown
                inputs = [found for each in node.inputs if (found := values(each, depth + 1))]
                if inputs and len(inputs) == len(node.inputs):
                    work = _ARITHMETIC.get(node.op)
                    results = (
                        (work(*pair) for pair in product(*inputs)) if work else frozenset().union(*inputs)
                    )
                    possible = frozenset(value % (1 << node.bits) for value in results)
                    known[part] = possible if len(possible) <= _MOST_VALUES else None
            return known.get(part)

        return values((id, ()), 0)

    def _find_bases(self, id: int) -> tuple[frozenset[_Pushed], bool]:
        """Constants, products and narrower numbers are offsets, which keep an address within its buffer."""
        found, pending, only_forward = set[_Pushed](), [(id, _Members())], True
        seen = {*pending}
        for part in pending:
            node = self._node(part)
            if part[0] in self._module.constants or node.op in (*_CONVERSIONS, _MULTIPLY, _SHIFT_LEFT):
                continue
            if not node.inputs or node.op not in (0, _ADD, _SUBTRACT, _AND, *_POINTER_CHAINS):
                return frozenset(), False
            only_forward &= not node.op
            for source in node.inputs:
                if isinstance(source, _Pushed):
                    found.add(source)
                elif source not in seen:
                    seen.add(source)
                    pending.append(source)
        return frozenset(found), only_forward

    def addresses(self, id: int, constants: PushConstants) -> tuple[set[int], bool]:
        """The pushed numbers that a pointer is made from, and whether it cannot point before them.

        There are none if it may come from elsewhere.
        """
        if id not in self._bases:
            self._bases[id] = self._find_bases(id)
        bases, only_forward = self._bases[id]
        values = {constants.value(*base) for base in bases}
        return {value for value in values if value is not None and None not in values}, only_forward
