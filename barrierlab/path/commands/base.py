"""The base classes of steps, and the terms in which a work command states its accesses.

Defining a subclass with an `op` adds it to `OPS`, by which files are read and the window offers it. A work
command needs only its fields, `vulkan` and `operands`. Its words and its first values have defaults.
"""

import itertools
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from enum import IntEnum, StrEnum, auto
from typing import Annotated, Any, ClassVar, NamedTuple, Protocol, Self, get_args

from barrierlab.errors import BadInput
from barrierlab.path.fields import Name, Names
from barrierlab.path.memory import ImageRange, Resources, Span
from barrierlab.path.mentions import Keys, references
from barrierlab.path.parts import Ref
from barrierlab.path.records import Model, internal
from barrierlab.path.schemas import Bounds
from barrierlab.spec.names import mask_text
from barrierlab.spec.tables import Access, Layout, Stage

OPS: dict[str, type["Step"]] = {}

_ids = itertools.count(1)


def new_id() -> int:
    return next(_ids)


def use_other_ids() -> None:
    """For a process that adds steps to paths which it gets from another."""
    global _ids
    _ids = itertools.count(1 << 48)


def op_of(table: Any) -> str | None:
    """The op that a step, or a file's table, names."""
    if type(table) is dict and type(op := table.get("op")) is str and op in OPS:
        return op
    if isinstance(table, Step):
        return table.op
    found = [v for k, v in table.items() if k.lower() == "op"] if isinstance(table, dict) else []
    return found[0].strip().lower() if found and isinstance(found[0], str) else None


class Role(StrEnum):
    """What a resource is to the step that accesses it."""

    SOURCE = "source"
    TARGET = "target"
    UNIFORM = "uniform"
    SAMPLED = "sampled"
    STORAGE = "storage"
    ATOMIC = "atomic"
    ACCELERATION_STRUCTURE = "acceleration structure"
    INPUT = "input attachment"
    INDIRECT = "indirect arguments"
    COUNT = "draw count"
    PREDICATE = "predicate"
    TRANSFORM_FEEDBACK = "transform feedback"
    COUNTER = "transform feedback counter"
    BYTE_COUNT = "byte count"
    STRUCTURE = "acceleration structure storage"  # reached other than through a descriptor
    BUILD_INPUT = "build input"
    SCRATCH = "scratch memory"
    BINDING_TABLE = "shader binding table"
    INDEX = "index buffer"
    VERTEX = "vertex buffer"
    LOAD = "load op"
    OUTPUT = "colour output"
    TEST = "depth or stencil test"
    CLEAR = "attachment clear"
    SHADING_RATE = "shading rate attachment"
    DENSITY_MAP = "fragment density map"
    RESOLVE = "resolve"
    STORE = "store op"
    MARKER = "buffer marker"
    HOST = "mapped memory"
    DECLARED = "declared access"  # of a generic command
    ADDRESS = "device address"  # of a buffer, such as a shader binding table or a build's scratch memory


ATTACHMENT_ROLES = frozenset(
    {Role.LOAD, Role.OUTPUT, Role.TEST, Role.CLEAR, Role.RESOLVE, Role.STORE}
    | {Role.SHADING_RATE, Role.DENSITY_MAP}
)
DESCRIPTOR_ROLES = frozenset(
    {Role.UNIFORM, Role.SAMPLED, Role.STORAGE, Role.ATOMIC, Role.ACCELERATION_STRUCTURE, Role.INPUT}
)


@dataclass(frozen=True, eq=False)
class Usage:
    """How a command accesses an operand. Make each once: accesses are shared by its identity."""

    role: Role
    stage: Stage
    accesses: tuple[Access, ...]  # a read and then a write, where it works in place
    layout: Layout | None = None  # of an image whose reference names none
    least: int = 0  # bytes that a buffer's reference must hold
    new_layout: Layout | None = None  # where the access is a transition from `layout`


class Texels(NamedTuple):
    """What a command accesses of an image, where its reference does not say that."""

    part: ImageRange


class Rows(NamedTuple):
    """Bytes with gaps between them, counted from the reference's offset."""

    spans: tuple[Span, ...]


# The references, and the bytes or texels that are accessed where the references do not decide that.
Operand = tuple[Usage, tuple[Ref, ...], int | Rows | Texels | None]


class Cleared(NamedTuple):
    """What vkCmdClearAttachments clears."""

    color: tuple[Ref, ...]
    depth: bool
    stencil: bool
    origin: tuple[int, int] | None
    extent: tuple[int, int] | None
    layer: int | None
    layers: int | None


class Drawing(NamedTuple):
    """What a command does to the attachments of its subpass."""

    depth: str | None = None  # "test" or "write"
    stencil: str | None = None
    blend: bool | tuple[str, ...] = False  # into every colour attachment, or into these
    unwritten: tuple[str, ...] = ()  # colour attachments whose write mask is 0
    cleared: Cleared | None = None  # set where it clears, and does not draw


class Group(IntEnum):
    """The kinds of step, in the order of the Add menu."""

    TRANSFER = auto()
    SHADERS = auto()
    RAY_TRACING = auto()
    PASS = auto()
    SYNCHRONIZATION = auto()
    QUEUE = auto()
    HOST = auto()


class Picker(Protocol):
    """Picks resources for a new step, and declares one with `fields` where none `fits`."""

    @property
    def path(self) -> Resources: ...

    def source(
        self, table: Any, fits: Callable[[Any], bool] = bool, avoid: Container[str] = (), **fields: Any
    ) -> Ref: ...

    def target(
        self, table: Any, fits: Callable[[Any], bool] = bool, avoid: Container[str] = (), **fields: Any
    ) -> Ref: ...


def ref_text(ref: Ref) -> str:
    if ref.mip is ref.layer is ref.mips is ref.layers is ref.size is None and not (
        ref.offset or ref.aspect or ref.origin or ref.extent
    ):
        return ref.name
    parts = []
    if ref.offset or ref.size:
        parts.append(f"{ref.offset}..{ref.offset + ref.size if ref.size else ''}")
    for noun, first, count in (("mip", ref.mip, ref.mips), ("layer", ref.layer, ref.layers)):
        if count and count > 1:
            parts.append(f"{noun}s {first or 0}–{(first or 0) + count - 1}")
        elif first is not None or count:
            parts.append(f"{noun} {first or 0}")
    if ref.aspect:
        parts.append(mask_text(ref.aspect).lower())
    if ref.extent or ref.origin:
        size, at = ref.extent and "{}×{}".format(*ref.extent), ref.origin and "at {},{}".format(*ref.origin)
        parts.append(" ".join(filter(None, (size, at))))
    return f"{ref.name}[{', '.join(parts)}]" if parts else ref.name


class Step(Model):
    """`id` stays the same across edits, and is how results name a step."""

    recorded: ClassVar[bool] = True  # False for what the host does outside a command buffer
    is_work: ClassVar[bool] = False
    in_pass: ClassVar[bool] = False  # work that stands inside a pass, and not outside
    anywhere: ClassVar[bool] = False  # work that may stand in either place
    group: ClassVar[Group]
    noun: ClassVar[str] = ""  # what findings call it, where that is not its op
    seldom: ClassVar[tuple[str, ...]] = ()  # fields that its form shows only on request

    id: int = internal(default_factory=new_id)
    op: str
    label: Annotated[str, Bounds(max_length=1000, pattern=r"^[^\x00-\x1f\x7f]*$")] = ""
    site: Name | None = None  # of a captured step: its call stack, in the path's `sites`
    pipeline: Name | None = None  # of a captured step: the pipeline that was bound
    disabled: bool = False
    assumed: bool = False  # an importer guessed it: the real step may do more, or less
    incomplete: bool = (
        False  # it does all that it states, and more may happen there that an importer cannot see
    )

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if isinstance(op := cls.model_fields["op"].default, str):
            OPS[op] = cls

    @property
    def in_doubt(self) -> bool:
        return (self.assumed or self.incomplete) and not self.disabled

    @classmethod
    def _from_file(cls, table: Any) -> Any:
        if type(table) is not dict or (type(op := table.get("op")) is str and op in OPS):
            return table
        return {**table, "op": op_of(table)} if "op" in table else table

    def operands(self, path: Resources) -> Iterable[Operand]:
        """What the step reads and writes, but for attachments and layout transitions."""
        raise BadInput(f"Analysis does not know what a `{self.op}` step accesses, so it cannot judge it.")

    def features(self, path: Resources) -> Iterable[str]:
        """The device features and extensions that it needs, beyond those of its stages and layouts."""
        return ()

    def problems(self, path: Any) -> Iterable[tuple[Keys, str]]:
        """What makes it meaningless in a path, with the keys that lead there. Its names may not exist."""
        return ()

    def detail(self) -> str:
        """What follows its title in lists and messages."""
        return ", ".join(dict.fromkeys(map(ref_text, references(self))))

    def drawing(self) -> Drawing | None:
        return None


class Control(Step):
    """A step with no operands. Those of a pass access its attachments."""

    group = Group.SYNCHRONIZATION

    def operands(self, path: Resources) -> Iterable[Operand]:
        return ()


class Work(Step):
    """A command that accesses memory and orders nothing."""

    is_work = True
    group = Group.TRANSFER
    vulkan: ClassVar[str]  # its Vulkan command, which gives its queues and the first part of its VUIDs

    def command(self, path: Resources) -> str:
        return self.vulkan

    @classmethod
    def new(cls, pick: Picker) -> Self:
        """A step for the Add menu. By default, each required reference gets a resource of its own."""
        refs: dict[str, Ref] = {}
        for name, field in cls.model_fields.items():
            if field.is_required:
                table = "images" if Names("image") in get_args(field.annotation) else "buffers"
                refs[name] = pick.source(table, avoid={ref.name for ref in refs.values()})
        return cls.read(refs)
