"""Dispatches and draws, and the descriptors that their shaders use."""

from functools import cache
from typing import Annotated, Any, ClassVar, Literal, Self, cast

from pydantic import Field

from barrierlab.path import limits
from barrierlab.path.commands.base import Drawing, Group, Operand, Picker, Role, Usage, Work, ref_text
from barrierlab.path.fields import Iterations, Lower, Many, ShaderName, SharedPart, Word
from barrierlab.path.memory import Resources, buffer_range
from barrierlab.path.parts import BufferRef, BufferRefs, ImageRefs, ResourceRefs
from barrierlab.spec.tables import Access, Layout, Stage

VERTEX_BYTES = 16
INDEX_BYTES = 4

_READ, _WRITE = Access.SHADER_STORAGE_READ, Access.SHADER_STORAGE_WRITE
_DESCRIPTORS = {  # by the field of `Uses`, in the order of their bindings
    "uniform": (Role.UNIFORM, (Access.UNIFORM_READ,), None),
    "sampled": (Role.SAMPLED, (Access.SHADER_SAMPLED_READ,), Layout.SHADER_READ_ONLY_OPTIMAL),
    "storage_read": (Role.STORAGE, (_READ,), Layout.GENERAL),
    "storage_write": (Role.STORAGE, (_WRITE,), Layout.GENERAL),
    "storage": (Role.STORAGE, (_READ, _WRITE), Layout.GENERAL),
    "input": (Role.INPUT, (Access.INPUT_ATTACHMENT_READ,), Layout.SHADER_READ_ONLY_OPTIMAL),
}
_INDIRECT = Usage(Role.INDIRECT, Stage.DRAW_INDIRECT, (Access.INDIRECT_COMMAND_READ,))
_INDICES = Usage(Role.INDEX, Stage.INDEX_INPUT, (Access.INDEX_READ,), least=INDEX_BYTES)
_VERTICES = Usage(
    Role.VERTEX, Stage.VERTEX_ATTRIBUTE_INPUT, (Access.VERTEX_ATTRIBUTE_READ,), least=VERTEX_BYTES
)
_drawing = cache(Drawing)


class Uses(SharedPart):
    """What one shader stage accesses. Bindings count in the order of these fields."""

    uniform: BufferRefs = ()
    sampled: ImageRefs = ()
    storage_read: ResourceRefs = ()
    storage_write: ResourceRefs = ()
    storage: ResourceRefs = ()
    shader: ShaderName | None = None


class FragmentUses(Uses):
    input: ImageRefs = ()


@cache
def _usages(stage: Stage, kind: Any) -> list[tuple[str, Usage]]:
    own = (field for field in _DESCRIPTORS if field in kind.model_fields)
    return [(field, Usage(_DESCRIPTORS[field][0], stage, *_DESCRIPTORS[field][1:])) for field in own]


class Shaded(Work):
    """A command that runs shaders."""

    group = Group.SHADERS
    # In pipeline order, the field that holds each stage's `Uses`. None where the command is one itself.
    stages: ClassVar[dict[Stage, str | None]]

    def shaders(self) -> dict[Stage, Uses]:
        return {
            stage: getattr(self, name) if name else cast(Uses, self) for stage, name in self.stages.items()
        }

    def operands(self, path: Resources) -> list[Operand]:
        found: list[Operand] = []
        for stage, name in self.stages.items():
            uses = self.__dict__[name] if name else self
            fields = uses.__dict__
            for field, usage in _usages(stage, uses.__class__):
                if fields[field]:
                    found.append((usage, fields[field], None))
        return found


class Dispatch(Uses, Shaded):
    """Runs a compute shader. Without `groups`, enough run to cover what it accesses."""

    stages: ClassVar = {Stage.COMPUTE_SHADER: None}
    seldom = ("value", "work")
    op: Literal["dispatch"] = "dispatch"
    groups: (
        Annotated[
            tuple[Annotated[int, Field(ge=1, le=limits.GROUPS, strict=True)], ...],
            Field(min_length=1, max_length=3),
        ]
        | None
    ) = None
    indirect: BufferRef | None = None
    value: Word = 0
    work: Iterations = 0

    @classmethod
    def _from_file(cls, table: Any) -> Any:
        if isinstance(table, dict) and isinstance(table.get("groups"), int):
            table = {**table, "groups": (table["groups"],)}
        return super()._from_file(table)

    def command(self, path: Resources) -> str:
        return "vkCmdDispatchIndirect" if self.indirect else "vkCmdDispatch"

    @classmethod
    def new(cls, pick: Picker) -> Self:
        return cls(storage_write=(pick.target("buffers"),))

    def detail(self) -> str:
        reads = (*self.uniform, *self.sampled, *self.storage_read, *filter(None, [self.indirect]))
        writes = (*self.storage, *self.storage_write)
        return " > ".join(", ".join(map(ref_text, refs)) for refs in (reads, writes) if refs)

    def operands(self, path: Resources) -> list[Operand]:
        found = Shaded.operands(self, path)
        return found if self.indirect is None else [(_INDIRECT, (self.indirect,), 12), *found]


TestMode = Annotated[Literal["test", "write"], Lower]


class Draw(Shaded):
    """Records `count` draw calls."""

    in_pass = True
    stages: ClassVar = {Stage.VERTEX_SHADER: "vertex", Stage.FRAGMENT_SHADER: "fragment"}
    seldom = ("vertices", "stencil", "value", "work")
    op: Literal["draw"] = "draw"
    count: Annotated[int, Field(ge=1, le=limits.DRAW_COUNT, strict=True)] = 1
    vertices: Annotated[int, Field(ge=1, le=limits.VERTICES, strict=True)] | None = None
    vertex: Uses = Field(default_factory=Uses)
    fragment: FragmentUses = Field(default_factory=FragmentUses)
    vertex_buffer: Annotated[tuple[BufferRef, ...], Many, Field(max_length=16)] = ()
    index_buffer: BufferRef | None = None
    indirect: BufferRef | None = None
    depth: TestMode | None = None
    stencil: TestMode | None = None
    blend: bool = False
    value: Word = 0
    work: Iterations = 0

    def command(self, path: Resources) -> str:
        return f"vkCmdDraw{'Indexed' if self.index_buffer else ''}{'Indirect' if self.indirect else ''}"

    def detail(self) -> str:
        return f"{f'×{self.count}' * (self.count > 1)} {super().detail()}".strip()

    def drawing(self) -> Drawing:
        return _drawing(self.depth, self.stencil, self.blend)

    def vertex_count(self, path: Resources) -> int:
        """Without `vertices`: every index, else every vertex of the shortest buffer, else one triangle."""
        if self.vertices:
            return self.vertices
        if self.index_buffer:
            held = buffer_range(path, self.index_buffer).size // INDEX_BYTES
        else:
            held = min(
                (buffer_range(path, ref).size // VERTEX_BYTES for ref in self.vertex_buffer), default=3
            )
        return max(1, min(held, limits.VERTICES))

    def operands(self, path: Resources) -> list[Operand]:
        """Where indices or indirect arguments choose the data, all of the reference counts as read."""
        found: list[Operand] = []
        indirect, indices = self.indirect, self.index_buffer
        if indirect is not None:
            found.append((_INDIRECT, (indirect,), 20 if indices else 16))
        if indices is not None:
            found.append((_INDICES, (indices,), None if indirect else self.vertex_count(path) * INDEX_BYTES))
        if self.vertex_buffer:
            size = None if indirect or indices else self.vertex_count(path) * VERTEX_BYTES
            found.append((_VERTICES, self.vertex_buffer, size))
        return found + Shaded.operands(self, path)
