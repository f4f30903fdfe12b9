"""Which descriptors an entry point of a SPIR-V module reads and writes.

Use is static: an access counts if any function that the entry point can call holds it. Where an
instruction that is not known here takes a descriptor, the result says that it is not complete.
"""

import struct
from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum, StrEnum
from typing import NamedTuple


class DescriptorKind(StrEnum):
    UNIFORM = "uniform"
    SAMPLED = "sampled"  # with or without a sampler of its own
    STORAGE_BUFFER = "storage buffer"
    STORAGE_IMAGE = "storage image"
    INPUT_ATTACHMENT = "input attachment"
    SAMPLER = "sampler"
    UNIFORM_TEXEL_BUFFER = "uniform texel buffer"
    STORAGE_TEXEL_BUFFER = "storage texel buffer"
    ACCELERATION_STRUCTURE = "acceleration structure"
    OTHER = "other"  # such as a tensor


class Descriptor(NamedTuple):
    set: int
    binding: int
    kind: DescriptorKind
    length: int | None  # 1 for no array; None where the pipeline or the layout decides
    reads: bool
    writes: bool
    # The array elements that are read, and those written, where every index is a constant.
    elements: tuple[frozenset[int], frozenset[int]] | None = None
    # Likewise the ids of the indices, constant or not. None where the array is also used as a whole.
    indices: tuple[frozenset[int], frozenset[int]] | None = None
    atomic: bool = False  # it writes, and every access is an atomic


class Reflection(NamedTuple):
    descriptors: list[Descriptor]
    follows_addresses: bool  # it reaches buffers by device address, which no descriptor shows
    understood: bool  # False where it may access descriptors in ways that `descriptors` does not show
    # By id, each device address that it accesses: whether it reads, whether it writes, and if atomically.
    pointers: tuple[tuple[int, bool, bool, bool], ...] = ()
    structures_by_address: bool = False  # it traces acceleration structures that no descriptor names


class Op(IntEnum):
    EXT_INST = 12
    ENTRY_POINT = 15
    TYPE_INT = 21
    TYPE_VECTOR = 23
    TYPE_IMAGE = 25
    TYPE_SAMPLER = 26
    TYPE_SAMPLED_IMAGE = 27
    TYPE_ARRAY = 28
    TYPE_RUNTIME_ARRAY = 29
    TYPE_STRUCT = 30
    TYPE_POINTER = 32
    CONSTANT = 43
    FUNCTION = 54
    FUNCTION_PARAMETER = 55
    FUNCTION_END = 56
    FUNCTION_CALL = 57
    VARIABLE = 59
    LOAD = 61
    STORE = 62
    DECORATE = 71
    MEMBER_DECORATE = 72
    GROUP_DECORATE = 74
    COMPOSITE_CONSTRUCT = 80
    COMPOSITE_EXTRACT = 81
    COMPOSITE_INSERT = 82
    SELECT = 169
    PHI = 245
    RETURN_VALUE = 254
    TYPE_UNTYPED_POINTER = 4417
    UNTYPED_VARIABLE = 4418
    TYPE_ACCELERATION_STRUCTURE = 5341


_ANY_ELEMENT = -1
_MAGIC = 0x07230203
_BUFFER_BLOCK, _BINDING, _DESCRIPTOR_SET, _OFFSET = 3, 33, 34, 35
_UNIFORM_CONSTANT, _UNIFORM, _STORAGE_BUFFER, _PHYSICAL_STORAGE_BUFFER = 0, 2, 12, 5349
_DIM_BUFFER, _DIM_SUBPASS_DATA = 5, 6

_DESCRIPTOR_STORAGE = _UNIFORM_CONSTANT, _UNIFORM, _STORAGE_BUFFER
_IN_MEMORY = (  # loading from these is an access
    DescriptorKind.UNIFORM,
    DescriptorKind.STORAGE_BUFFER,
    DescriptorKind.ACCELERATION_STRUCTURE,
    DescriptorKind.OTHER,
)

# By opcode, the operand that is the base. Untyped chains name its type first.
_ACCESS_CHAINS = {65: 2, 66: 2, 4419: 3, 4420: 3}
# The result stands for the descriptor that this operand stands for: texel pointers, pointer chains,
# extracts, copies, OpSampledImage, OpImage, bitcasts and OpRawAccessChainNV.
_PASSES_ON = {
    **dict.fromkeys((60, 67, 70, 81, 83, 86, 100, 124, 400, 5398), 2),
    **dict.fromkeys((4423, 4424), 3),
    **_ACCESS_CHAINS,
}
# They turn a number into a handle: of an acceleration structure, or a bindless image.
_TO_STRUCTURE, _TO_IMAGE = 4447, (5391, 5395)
# Exchanges, integer arithmetic, OpAtomicFlagTestAndSet and the float extensions.
_READ_MODIFY_WRITE = {*range(229, 243), 318, 5614, 5615, 6035}
_ATOMICS = {227, 228, 319, *_READ_MODIFY_WRITE}
# By opcode, the operand that is read or written. Queries of size and level of detail are neither.
_READS = {
    **dict.fromkeys((*range(87, 99), *range(305, 316), 320), 2),  # sample, fetch, gather, read; sparse
    **dict.fromkeys((227, 4457, 5359, *_READ_MODIFY_WRITE), 2),  # OpAtomicLoad, cooperative matrix loads
    **dict.fromkeys((63, 64), 1),  # OpCopyMemory
}
_WRITES = {
    **dict.fromkeys((63, 64, 99, 228, 319, 4458, 5360), 0),  # copies, OpImageWrite, the other stores
    **dict.fromkeys(_READ_MODIFY_WRITE, 2),
}

# The core instructions, and those of extensions whose accesses are known or that make none: untyped
# array length and prefetch, OpExtInstWithForwardRefsKHR, ray tracing, ray queries and mesh shading.
_KNOWN = {*range(404), *_PASSES_ON, *_READS, *_WRITES, 4425, 4426, 4433}
_KNOWN |= {*range(4445, 4450), *range(4473, 4480), *range(6016, 6033), 5294, 5295, 5334}

_Operands = tuple[int, ...]


def instructions(code: bytes) -> Iterator[tuple[int, _Operands]]:
    order = next((o for o in "<>" if code[:4] == struct.pack(f"{o}I", _MAGIC)), None)
    if order is None or len(code) < 20 or len(code) % 4:
        raise ValueError("not SPIR-V: it lacks the header, or is not a whole number of words.")
    words = struct.unpack(f"{order}{len(code) // 4}I", code)
    at = 5
    while at < len(words):
        length = words[at] >> 16
        if not length or at + length > len(words):
            raise ValueError(f"broken SPIR-V: the instruction at word {at} has a wrong length.")
        yield words[at] & 0xFFFF, words[at + 1 : at + length]
        at += length


class Module:
    def __init__(self, code: bytes) -> None:
        self.entries: list[tuple[str, int, int]] = []  # name, execution model, function
        self.decorations: defaultdict[int, dict[int, _Operands]] = defaultdict(dict)
        self.types: dict[int, tuple[int, _Operands]] = {}
        self.offsets: dict[tuple[int, int], int] = {}  # by struct and member
        self.numbers: dict[int, tuple[int, _Operands]] = {}  # the types of integers and vectors
        self.constants: dict[int, int] = {}
        self.variables: dict[int, tuple[int, int]] = {}  # the type of what it holds, storage class
        self.initializers: dict[int, int] = {}  # by variable
        self.functions: dict[int, list[tuple[int, _Operands]]] = {}
        body = None
        for op, args in instructions(code):
            if op == Op.FUNCTION:
                body = self.functions[args[1]] = []
            elif op == Op.FUNCTION_END:
                body = None
            elif body is not None:
                body.append((op, args))
            else:
                self._declare(op, args)
        if body is not None:
            raise ValueError("broken SPIR-V: it ends inside a function.")

    def _declare(self, op: int, args: _Operands) -> None:
        if op == Op.ENTRY_POINT:
            name = struct.pack(f"<{len(args) - 2}I", *args[2:]).partition(b"\0")[0]
            self.entries.append((name.decode(errors="replace"), args[0], args[1]))
        elif op == Op.DECORATE:
            self.decorations[args[0]][args[1]] = args[2:]
        elif op == Op.MEMBER_DECORATE and args[2] == _OFFSET:
            self.offsets[args[0], args[1]] = args[3]
        elif op in (Op.TYPE_INT, Op.TYPE_VECTOR):
            self.numbers[args[0]] = op, args[1:]
        elif op == Op.GROUP_DECORATE:
            for target in args[1:]:
                self.decorations[target].update(self.decorations[args[0]])
        elif Op.TYPE_IMAGE <= op <= Op.TYPE_POINTER or op in (
            Op.TYPE_UNTYPED_POINTER,
            Op.TYPE_ACCELERATION_STRUCTURE,
        ):
            self.types[args[0]] = op, args[1:]
        elif op == Op.CONSTANT:
            self.constants[args[1]] = args[2] | sum(args[3:4]) << 32
        elif op == Op.VARIABLE:
            self.variables[args[1]] = self.types[args[0]][1][1], args[2]
            self.initializers.update((args[1], value) for value in args[3:])
        elif op == Op.UNTYPED_VARIABLE:
            self.variables[args[1]] = args[3] if len(args) > 3 else 0, args[2]

    def entry(self, name: str | None, model: int | None) -> int:
        for its_name, its_model, function in self.entries:
            if name in (None, its_name) and model in (None, its_model):
                return function
        raise ValueError(f"the SPIR-V has no entry point{'' if name is None else f' named {name!r}'}.")

    def reachable(self, entry: int) -> list[int]:
        found, seen = [entry], {entry}
        for function in found:
            called = {args[2] for op, args in self.functions[function] if op == Op.FUNCTION_CALL} - seen
            found += called
            seen |= called
        return found

    def shape(self, variable: int) -> tuple[DescriptorKind, int | None, bool]:
        """A descriptor's kind, its length, and whether it is an array."""
        id, storage = self.variables[variable]
        op, args = self.types.get(id, (0, ()))
        length: int | None = 1
        is_array = op in (Op.TYPE_ARRAY, Op.TYPE_RUNTIME_ARRAY)
        if is_array:
            length, id = self.constants.get(args[1]) if op == Op.TYPE_ARRAY else None, args[0]
            op, args = self.types.get(id, (0, ()))
        if op == Op.TYPE_SAMPLED_IMAGE:
            op, args = self.types[args[0]]
        if op == Op.TYPE_STRUCT:
            is_storage = storage == _STORAGE_BUFFER or _BUFFER_BLOCK in self.decorations[id]
            kind = DescriptorKind.STORAGE_BUFFER if is_storage else DescriptorKind.UNIFORM
        elif op == Op.TYPE_IMAGE:
            kind = _image_kind(dim=args[1], is_storage=args[5] == 2)
        elif op == Op.TYPE_ACCELERATION_STRUCTURE:
            kind = DescriptorKind.ACCELERATION_STRUCTURE
        else:
            kind = DescriptorKind.SAMPLER if op == Op.TYPE_SAMPLER else DescriptorKind.OTHER
        return kind, length, is_array

    def is_address(self, type: int) -> bool:
        op, args = self.types.get(type, (0, ()))
        return op in (Op.TYPE_POINTER, Op.TYPE_UNTYPED_POINTER) and args[0] == _PHYSICAL_STORAGE_BUFFER


def _image_kind(dim: int, is_storage: bool) -> DescriptorKind:
    if dim == _DIM_SUBPASS_DATA:
        return DescriptorKind.INPUT_ATTACHMENT
    if dim == _DIM_BUFFER:
        return DescriptorKind.STORAGE_TEXEL_BUFFER if is_storage else DescriptorKind.UNIFORM_TEXEL_BUFFER
    return DescriptorKind.STORAGE_IMAGE if is_storage else DescriptorKind.SAMPLED


class _Flow:
    """Follows pointers and image handles from the descriptors to the instructions that use them."""

    def __init__(self, module: Module, entry: int, arrays: set[int]) -> None:
        self._module, self._arrays = module, arrays
        self._edges: defaultdict[int, list[int]] = defaultdict(list)
        self._elements: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        self.read: set[int] = set()
        self.written: set[int] = set()
        self.loaded: set[int] = set()
        self.stored: set[int] = set()
        self._unknown: set[int] = set()  # the operands of instructions that are not known
        self._plain: set[int] = set()  # of `read` and `written`, by instructions that are no atomics
        self._addresses: set[int] = set()
        self.ops: set[int] = set()
        for function in module.reachable(entry):
            for op, args in module.functions[function]:
                self._see(function, op, args)

    def _is_handle(self, type: int) -> bool:
        """Loading plain data ends the trail, and so does loading a device address."""
        op, args = self._module.types.get(type, (0, ()))
        if op in (Op.TYPE_ARRAY, Op.TYPE_RUNTIME_ARRAY):
            op, args = self._module.types.get(args[0], (0, ()))
        return op not in (0, Op.TYPE_STRUCT, Op.TYPE_ARRAY) and not self._module.is_address(type)

    def _see(self, function: int, op: int, args: _Operands) -> None:
        edges, module = self._edges, self._module
        base = _PASSES_ON.get(op, 0)
        self.ops.add(op)
        if len(args) > 1 and module.is_address(args[0]):
            self._addresses.add(args[1])
        if op not in _KNOWN:
            self._unknown.update(args)
        elif op in _ACCESS_CHAINS and args[base] in self._arrays and len(args) > base + 1:
            self._elements[args[base]].append((args[1], args[base + 1]))
        elif base:
            edges[args[base]].append(args[1])
            edges[-args[base]].append(-args[1])  # a handle in part of a local variable
            edges[-args[1]].append(-args[base])
        elif op in (Op.COMPOSITE_CONSTRUCT, Op.COMPOSITE_INSERT):
            for part in args[2:] if op == Op.COMPOSITE_CONSTRUCT else args[2:4]:
                edges[part].append(args[1])
        elif op == Op.LOAD:
            self.loaded.add(args[2])
            if self._is_handle(args[0]):
                edges[args[2]].append(args[1])
        elif op == Op.STORE:
            self.stored.add(args[0])
            edges[args[1]].append(-args[0])  # the negated id stands for what a local variable holds
        elif op in (Op.SELECT, Op.PHI):
            for choice in args[3:] if op == Op.SELECT else args[2::2]:
                edges[choice].append(args[1])
        elif op == Op.FUNCTION_CALL:
            parameters = (a[1] for o, a in module.functions[args[2]] if o == Op.FUNCTION_PARAMETER)
            for argument, parameter in zip(args[3:], parameters, strict=False):
                edges[argument].append(parameter)
                edges[-argument].append(-parameter)
                edges[-parameter].append(-argument)
            edges[args[2]].append(args[1])
        elif op == Op.RETURN_VALUE:
            edges[args[0]].append(function)
        elif op == Op.EXT_INST and len(args) == 6 and args[3] in (35, 51):  # modf and frexp store a part
            self.stored.add(args[5])
        if op == Op.LOAD:
            edges[-args[2]].append(args[1])
        for operands, found in ((_READS, self.read), (_WRITES, self.written)):
            if op in operands:
                found.add(args[operands[op]])
                if op not in _ATOMICS:
                    self._plain.add(args[operands[op]])

    def _reach(self, start: int) -> set[int]:
        found, seen = [start], {start}
        for id in found:
            new = set(self._edges.get(id, ())) - seen
            found += new
            seen |= new
        return seen

    def is_followed(self, variable: int) -> bool:
        """Whether only known instructions take the descriptor."""
        starts = (variable, *(start for start, _ in self._elements[variable])) if self._unknown else ()
        return all(self._unknown.isdisjoint(self._reach(start)) for start in starts)

    @property
    def follows_addresses(self) -> bool:
        return bool(self._addresses or self.ops & {_TO_STRUCTURE, *_TO_IMAGE})

    @property
    def knows_addresses(self) -> bool:
        """Whether `pointers` has all that is accessed without a descriptor."""
        return self._unknown.isdisjoint(self._addresses) and self.ops.isdisjoint(_TO_IMAGE)

    def _use(self, ids: set[int], in_memory: bool) -> tuple[bool, bool, bool]:
        """Whether they are read, written, and used by atomics alone. Loading a handle is no access."""
        loads, stores = (in_memory and not ids.isdisjoint(plain) for plain in (self.loaded, self.stored))
        reads, writes = loads or not ids.isdisjoint(self.read), stores or not ids.isdisjoint(self.written)
        return reads, writes, not (loads or stores) and ids.isdisjoint(self._plain)

    def pointers(self) -> tuple[tuple[int, bool, bool, bool], ...]:
        uses = ((id, *self._use({id}, True)) for id in sorted(self._addresses))
        return tuple(use for use in uses if use[1] or use[2])

    def described(self, descriptor: Descriptor, variable: int) -> Descriptor:
        in_memory = descriptor.kind in _IN_MEMORY
        uses = [
            (index, *self._use(self._reach(start), in_memory))
            for start, index in ((variable, _ANY_ELEMENT), *self._elements[variable])
        ]
        read, written = (frozenset(use[0] for use in uses if use[n]) for n in (1, 2))
        constants, is_indexed = (
            self._module.constants,
            variable in self._arrays and _ANY_ELEMENT not in read | written,
        )
        elements = None
        if is_indexed and read | written <= constants.keys():
            elements = (
                frozenset(map(constants.__getitem__, read)),
                frozenset(map(constants.__getitem__, written)),
            )
        return descriptor._replace(
            reads=bool(read),
            writes=bool(written),
            elements=elements,
            indices=(read, written) if is_indexed else None,
            atomic=bool(written) and all(use[3] for use in uses),
        )


def _reflect(module: Module, entry: int) -> Reflection:
    variables = [v for v, (_, storage) in module.variables.items() if storage in _DESCRIPTOR_STORAGE]
    shapes = {v: module.shape(v) for v in variables if _BINDING in module.decorations[v]}
    flow = _Flow(module, entry, {variable for variable, (_, _, is_array) in shapes.items() if is_array})
    found: dict[tuple[int, int, DescriptorKind], Descriptor] = {}
    for variable, (kind, length, _) in shapes.items():
        decorations = module.decorations[variable]
        key = decorations.get(_DESCRIPTOR_SET, (0,))[0], decorations[_BINDING][0], kind
        new = flow.described(Descriptor(*key, length, False, False), variable)
        found[key] = _merged(found[key], new) if key in found else new
    understood = all(v in shapes and flow.is_followed(v) for v in variables)  # a heap has no binding
    return Reflection(
        [found[key] for key in sorted(found)],
        flow.follows_addresses,
        understood and flow.knows_addresses,
        flow.pointers(),
        _TO_STRUCTURE in flow.ops,
    )


def _merged(a: Descriptor, b: Descriptor) -> Descriptor:
    """Several variables may alias one binding."""
    if not (a.reads or a.writes) or not (b.reads or b.writes):
        return a if a.reads or a.writes else b
    return a._replace(
        length=a.length and b.length and max(a.length, b.length),
        reads=a.reads or b.reads,
        writes=a.writes or b.writes,
        elements=a.elements and b.elements and (a.elements[0] | b.elements[0], a.elements[1] | b.elements[1]),
        indices=a.indices and b.indices and (a.indices[0] | b.indices[0], a.indices[1] | b.indices[1]),
        atomic=a.atomic and b.atomic,
    )


def inspect(code: bytes, entry: str | None = None, model: int | None = None) -> Reflection:
    """Without `entry`, the first entry point is meant. `model` tells those of one name apart.

    Raises ValueError for anything but a whole module with that entry point.
    """
    try:
        module = Module(code)
        return _reflect(module, module.entry(entry, model))
    except (IndexError, KeyError, struct.error) as error:
        raise ValueError("broken SPIR-V: an instruction lacks an operand or names an unknown id.") from error
