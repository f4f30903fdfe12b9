"""Vulkan's structures, and the variables, arrays and pointers that hold them while a paste is read."""

import re
from dataclasses import dataclass, field, replace

from barrierlab.importers import limits
from barrierlab.importers.source.values import ALL, ZERO, Formula, Known, Open, Problem, Scalar
from barrierlab.spec.names import suggestion

MASKS = ("srcStageMask", "srcAccessMask", "dstStageMask", "dstAccessMask")
FAMILIES = ("srcQueueFamilyIndex", "dstQueueFamilyIndex")
LAYOUTS = ("oldLayout", "newLayout")
RANGE = ("aspectMask", "baseMipLevel", "levelCount", "baseArrayLayer", "layerCount")
_BUFFER, _IMAGE = (*FAMILIES, "buffer", "offset", "size"), (*LAYOUTS, *FAMILIES, "image", "subresourceRange")
BARRIER_LISTS = ("pMemoryBarriers", "pBufferMemoryBarriers", "pImageMemoryBarriers")


def count_of(name: str) -> str:
    """The member that counts a list: `memoryBarrierCount` for `pMemoryBarriers`."""
    return re.sub(r"(?<=ss)es$|s$", "", name[1].lower() + name[2:].replace("cies", "cys")) + "Count"


def _counted(*lists: str) -> tuple[str, ...]:
    return tuple(name for each in lists for name in (count_of(each), each))


# Each structure's members in order, after sType and pNext.
MEMBERS = {
    "MemoryBarrier": MASKS[1::2],
    "BufferMemoryBarrier": (*MASKS[1::2], *_BUFFER),
    "ImageMemoryBarrier": (*MASKS[1::2], *_IMAGE),
    "MemoryBarrier2": MASKS,
    "BufferMemoryBarrier2": (*MASKS, *_BUFFER),
    "ImageMemoryBarrier2": (*MASKS, *_IMAGE),
    "ImageSubresourceRange": RANGE,
    "DependencyInfo": ("dependencyFlags", *_counted(*BARRIER_LISTS)),
    "SubpassDependency": ("srcSubpass", "dstSubpass", *MASKS[::2], *MASKS[1::2], "dependencyFlags"),
    "RenderPassCreateInfo": ("flags", *_counted("pAttachments", "pSubpasses", "pDependencies")),
    "SubmitInfo": (
        *_counted("pWaitSemaphores"),
        "pWaitDstStageMask",
        *_counted("pCommandBuffers", "pSignalSemaphores"),
    ),
    "SubmitInfo2": (
        "flags",
        *_counted("pWaitSemaphoreInfos", "pCommandBufferInfos", "pSignalSemaphoreInfos"),
    ),
    "SemaphoreSubmitInfo": ("semaphore", "value", "stageMask", "deviceIndex"),
    "TimelineSemaphoreSubmitInfo": _counted("pWaitSemaphoreValues", "pSignalSemaphoreValues"),
}
MEMBERS["SubpassDependency2"] = (*MEMBERS["SubpassDependency"], "viewOffset")
MEMBERS["RenderPassCreateInfo2"] = (*MEMBERS["RenderPassCreateInfo"], *_counted("pCorrelatedViewMasks"))
_WITHOUT_STYPE = ("ImageSubresourceRange", "SubpassDependency")


def folded(name: str) -> str:
    """One spelling for `srcStageMask`, `src_stage_mask` and `SrcStageMask`, without any namespace."""
    return re.sub(r"<.*>|_", "", name).rpartition("::")[2].lower()


_FIELDS = {folded(name): name for names in MEMBERS.values() for name in (*names, "sType", "pNext")}
# The setters of Vulkan-Hpp and ash that take a list with its count.
_LIST_SETTERS = {folded(name[1:]): name for name in _FIELDS.values() if re.match("p[A-Z]", name)}
_LIST_SETTERS["pushnext"] = "pNext"
_TYPES = {folded(name): name for name in MEMBERS}
_TYPE = re.compile(r"(?<![\w:])(?:(?:\w+::)*(?:vk::(?:StructureType::e?)?|Vk)|VK_STRUCTURE_TYPE_|)([A-Z]\w+)")
_CONTAINER = re.compile(r"(?i)\[|(vec|vector|array|list|span|slice)\w*(::)?<")
_OWN_ITEMS = "each copy of the structure is assumed to have its own `{:.80}`."
_OWNER = re.compile(r"(?i)(vector|array)<.*>$")  # unlike a pointer or a span, its copy has items of its own


def field_named(word: str) -> str | None:
    return _FIELDS.get(folded(word)) or _LIST_SETTERS.get(folded(word))


def type_named(text: str) -> str | None:
    """The structure that a type, a container of it or an sType names."""
    names = (re.sub(r"(khr)?(builder)?$", "", folded(match[1])) for match in _TYPE.finditer(text))
    return next((_TYPES[name] for name in names if name in _TYPES), None)


def is_container(type: str) -> bool:
    return bool(_CONTAINER.search(type))


# What is assumed of a structure or a list, by line. It goes with each copy, and is told once a result has it.
Doubts = tuple[tuple[int, str], ...]


@dataclass(eq=False)
class Cell:
    value: "Value"
    line: int = 0
    type: str = ""  # as a variable was declared


@dataclass(eq=False)
class Struct:
    line: int
    type: str | None = None
    fields: dict[str, Cell] = field(default_factory=dict)
    base: Open | None = None  # where the fields that it lacks come from; without one they are zero
    origin: str = ""  # "uninitialized", "undeclared", "hpp", or "helper" if a helper's arguments made it
    taken: bool = False  # a call got it, or a copy stands for it
    calls_before: int = 0
    listed_in: str = ""  # the list that it was added to, as the paste spells it
    doubts: Doubts = ()

    @property
    def kind(self) -> str:
        """Its type, or what its fields show."""
        has = self.fields.keys()
        if found := self.type or ("sType" in has and type_named(scalar(self.fields["sType"].value).text)):
            return found
        if "sType" in has and re.search(
            "STRUCTURE_TYPE|StructureType", scalar(self.fields["sType"].value).text
        ):
            return ""
        if has & {"srcSubpass", "dstSubpass"}:
            return "SubpassDependency"
        if has & {"pWaitDstStageMask", "pSignalSemaphores", "pWaitSemaphoreInfos", "pSignalSemaphoreInfos"}:
            return "SubmitInfo" + "2" * any(name.endswith("Infos") for name in has)
        kind = "Image" if has & {*LAYOUTS, "image", "subresourceRange"} else "Buffer" * ("buffer" in has)
        return f"{kind}MemoryBarrier{'2' * bool(has & {*MASKS[::2]})}" if has & {*MASKS, *LAYOUTS} else ""

    def set(self, word: str, value: "Value", line: int) -> None:
        name = member_name(self, word, line)
        self.fields[name] = Cell(value, line)
        if folded(word) in _LIST_SETTERS:
            self.fields[count_of(name)] = Cell(Known(ALL), line)


@dataclass(eq=False)
class Array:
    """A pointer too: it shares the cells that it points to."""

    cells: list[Cell] = field(default_factory=list)
    element: str = ""  # the declared type of its items
    base: Open | None = None  # where the items that it lacks come from
    is_braces: bool = False  # a list in braces, which may yet turn out to be a structure
    is_address: bool = False  # of one variable, which may be a list itself
    is_unset: bool = False  # its items start uninitialized
    length: Scalar = ZERO  # as declared; cells are made when they are used
    filler: "Value | None" = None
    doubts: Doubts = ()


@dataclass(eq=False)
class Closure:
    function: object
    scopes: list[dict[str, Cell]]

    def __deepcopy__(self, memo: object) -> "Closure":
        return self


Value = Scalar | Struct | Array | Closure


def member_name(struct: Struct, word: str, line: int) -> str:
    if (name := field_named(word)) is None and struct.type:
        near = suggestion(word, MEMBERS[struct.type])
        if near and abs(len(folded(word)) - len(near) + len(" Did you mean ?")) <= 2 and len(word) > 6:
            raise Problem(line, f"Vk{struct.type} has no field {word[:80]!r}.{near}")
    return name or word


def referent(cell: Cell) -> Cell:
    """The variable that a reference to it stands for."""
    array = cell.value
    return array.cells[0] if isinstance(array, Array) and array.is_address and array.cells else cell


def pointee(value: Value) -> Value:
    for _ in range(8):
        if not isinstance(value, Array) or not value.cells:
            break
        value = value.cells[0].value
    return value


def scalar(value: Value) -> Scalar:
    if isinstance(value, Array) and value.is_braces and value.base:
        return value.base
    value = pointee(value)
    if isinstance(value, Known | Open | Formula):
        return value
    if isinstance(value, Closure):
        return Open("a function")
    return value.base or (Open(f"{{…}}@{value.line}") if isinstance(value, Struct) else ZERO)


def reachable(value: Value, seen: set[int] | None = None) -> list[Value]:
    """It, and all that it holds or points to."""
    seen = set() if seen is None else seen
    if not isinstance(value, Struct | Array):
        return [value]
    if id(value) in seen:
        return []
    seen.add(id(value))
    cells = value.cells if isinstance(value, Array) else value.fields.values()
    return [value, *(each for cell in cells for each in reachable(cell.value, seen))]


class Heap:
    """Makes structures, and remembers them: those that no call takes are results too."""

    def __init__(self) -> None:
        self.structs: list[Struct] = []
        self.calls = 0

    def new(self, line: int, type: str | None = None, base: Open | None = None, origin: str = "") -> Struct:
        return self._kept(Struct(line, type, {}, base, origin, calls_before=self.calls))

    def _kept(self, struct: Struct) -> Struct:
        if len(self.structs) == limits.SOURCE_STRUCTURES:
            raise Problem(struct.line, "the code makes too many structures to follow. Paste less of it.")
        self.structs.append(struct)
        return struct

    def copy(self, value: Value) -> Value:
        if not isinstance(value, Struct):
            return value
        fields = {name: Cell(self.copy(cell.value), cell.line) for name, cell in value.fields.items()}
        for name, cell in fields.items():
            if isinstance(array := cell.value, Array) and not (array.is_address or field_named(name)):
                if not array.is_braces:  # an engine's member may as well be a pointer
                    array.doubts += ((cell.line or value.line, _OWN_ITEMS.format(name)),)
                cell.value = self.copy_of_list(array)
        value.taken = True
        return self._kept(replace(value, fields=fields, taken=False, calls_before=self.calls))

    def overwrite(self, old: Struct, new: Struct) -> Struct:
        """In place, so that each reference to it sees the change."""
        if old is not new:
            vars(old).update(vars(new))
            self.structs = [old if each is new else each for each in self.structs if each is not old]
        return old

    @staticmethod
    def release(copy: Value) -> None:
        """It is no result by itself, if no call takes it."""
        for each in [cell.value for cell in copy.cells] if isinstance(copy, Array) else [copy]:
            if isinstance(each, Struct):
                each.taken = True

    def copy_of_list(self, array: Array) -> Array:
        return replace(array, cells=[Cell(self.copy(cell.value), cell.line) for cell in array.cells])

    def converted(self, value: Value, type: str, line: int) -> Value:
        """What a variable of a type holds once it is given a value."""
        name = type_named(type)
        if isinstance(value, Array) and is_container(type):
            cells = value.cells
            if len(cells) == 1 and "array<" in type and isinstance(inner := cells[0].value, Array):
                cells = (
                    inner.cells if all(isinstance(c.value, Array | Struct) for c in inner.cells) else cells
                )
            element = "" if name is None else f"Vk{name}" if f"Vk{name}" in type else f"vk::{name}"
            if value.is_braces:
                return Array([Cell(self.converted(c.value, element, c.line), c.line) for c in cells], element)
            if _OWNER.search(type):
                return self.copy_of_list(value)
        elif isinstance(value, Array) and value.is_braces:
            first = scalar(value) if value.cells and not isinstance(value.cells[0].value, Array) else ZERO
            stated = type_named(first.text) if "STRUCTURE_TYPE" in first.text else None
            if name or stated:
                return self._positional(
                    name or stated or "", bool(stated) or f"Vk{name}" in type, value, line
                )
        elif isinstance(value, Open) and name and not is_container(type) and not re.search("[*&]", type):
            return self.new(line, name, value)
        value = value if type.endswith("*") else self.copy(value)
        if isinstance(value, Struct) and name and not is_container(type):
            value.type = name
            for word, cell in value.fields.items():
                member_name(value, word, cell.line)
        return value

    def _positional(self, type: str, is_c: bool, given: Array, line: int) -> Value:
        cells, names = given.cells, MEMBERS[type]
        if len(cells) == 1 and isinstance(cells[0].value, Struct):
            return self.copy(cells[0].value)
        struct = self.new(line, type, None, "" if is_c else "hpp")
        counts = [n for n, name in enumerate(names) if name.endswith("Count") and name not in RANGE]
        if is_c and type == "DependencyInfo" and cells and not type_named(scalar(cells[0].value).text):
            for cell in cells:  # some of it was cut out, so the lists go by what they hold
                if isinstance(held := pointee(cell.value), Struct):
                    struct.set(held.kind.rstrip("2") + "s", cell.value, cell.line)
            return struct
        is_counted = any(isinstance(cell.value, Known) for at in counts[:1] for cell in cells[at : at + 1])
        if is_c and type not in _WITHOUT_STYPE:
            names = ("sType", "pNext", *names)
        elif counts and len(cells) <= len(names) - len(counts) and not is_counted:
            names = tuple(re.sub("^p(?=[A-Z])", "", n) for n in names if not n.endswith("Count"))
        if names[-1] == "subresourceRange" and len(cells) > len(names) + 1:  # its braces are left out
            cells = [*cells[: len(names) - 1], Cell(Array(cells[len(names) - 1 :], is_braces=True), line)]
        for name, cell in zip((*names, "pNext"), cells, strict=False):
            struct.set(name, self.for_field(name, cell.value, cell.line), cell.line)
        return struct

    def for_field(self, word: str, value: Value, line: int) -> Value:
        is_range = field_named(word) == "subresourceRange"
        return self.converted(value, "VkImageSubresourceRange", line) if is_range else self.copy(value)
