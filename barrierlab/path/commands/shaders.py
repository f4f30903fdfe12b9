"""Dispatches and draws, and the descriptors that their shaders use."""

from collections.abc import Iterator
from functools import cache, lru_cache
from operator import attrgetter
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, cast

from barrierlab.path import limits
from barrierlab.path.commands.base import Drawing, Group, Operand, Picker, Role, Rows, Usage, Work, ref_text
from barrierlab.path.fields import Iterations, Lower, Many, Name, Names, ShaderName, Word
from barrierlab.path.memory import Resources, buffer_range
from barrierlab.path.mentions import Keys
from barrierlab.path.parts import BufferRef, BufferRefs, ImageRefs, Ref, ResourceRefs
from barrierlab.path.records import SharedPart
from barrierlab.path.schemas import Before, Bounds, Expected
from barrierlab.spec.tables import Access, Layout, Stage

VERTEX_BYTES = 16
INDEX_BYTES = 4

_READ, _WRITE = Access.SHADER_STORAGE_READ, Access.SHADER_STORAGE_WRITE
_TRAVERSAL = (Access.ACCELERATION_STRUCTURE_READ_KHR,)
_DESCRIPTORS = {  # by the field of `Uses`, in the order of their bindings
    "uniform": (Role.UNIFORM, (Access.UNIFORM_READ,), None),
    "sampled": (Role.SAMPLED, (Access.SHADER_SAMPLED_READ,), Layout.SHADER_READ_ONLY_OPTIMAL),
    "storage_read": (Role.STORAGE, (_READ,), Layout.GENERAL),
    "storage_write": (Role.STORAGE, (_WRITE,), Layout.GENERAL),
    "storage": (Role.STORAGE, (_READ, _WRITE), Layout.GENERAL),
    "atomic": (Role.ATOMIC, (_READ, _WRITE), Layout.GENERAL),
    "acceleration_structure": (Role.ACCELERATION_STRUCTURE, _TRAVERSAL, None),
    "input": (Role.INPUT, (Access.INPUT_ATTACHMENT_READ,), Layout.SHADER_READ_ONLY_OPTIMAL),
}
_INDIRECT, _COUNT, _BYTE_COUNT = (
    Usage(role, Stage.DRAW_INDIRECT, (Access.INDIRECT_COMMAND_READ,))
    for role in (Role.INDIRECT, Role.COUNT, Role.BYTE_COUNT)
)
_PREDICATE = Usage(Role.PREDICATE, Stage.CONDITIONAL_RENDERING_EXT, (Access.CONDITIONAL_RENDERING_READ_EXT,))
_INDICES = {n: Usage(Role.INDEX, Stage.INDEX_INPUT, (Access.INDEX_READ,), least=n) for n in (1, 2, 4)}
_VERTICES, _STRIDED_VERTICES = (
    Usage(Role.VERTEX, Stage.VERTEX_ATTRIBUTE_INPUT, (Access.VERTEX_ATTRIBUTE_READ,), least=least)
    for least in (VERTEX_BYTES, 0)
)
# A capture that resumes is APPENDED: it writes behind what the earlier ones wrote.
_CAPTURED, APPENDED, _COUNTER_READ, _COUNTER_WRITE = (
    Usage(role, Stage.TRANSFORM_FEEDBACK_EXT, (access,))
    for role, access in (
        *[(Role.TRANSFORM_FEEDBACK, Access.TRANSFORM_FEEDBACK_WRITE_EXT)] * 2,
        (Role.COUNTER, Access.TRANSFORM_FEEDBACK_COUNTER_READ_EXT),
        (Role.COUNTER, Access.TRANSFORM_FEEDBACK_COUNTER_WRITE_EXT),
    )
)
_STAGE_FEATURES = {
    Stage.TESSELLATION_CONTROL_SHADER: "tessellationShader",
    Stage.TESSELLATION_EVALUATION_SHADER: "tessellationShader",
    Stage.GEOMETRY_SHADER: "geometryShader",
    Stage.TASK_SHADER_EXT: "taskShader",
    Stage.MESH_SHADER_EXT: "meshShader",
    Stage.RAY_TRACING_SHADER_KHR: "rayTracingPipeline",
}
_MAY_NEED_FEATURES = attrgetter(
    *("tess_control", "tess_evaluation", "geometry", "indirect", "byte_count", "predicate"),
    *("transform_feedback", "vertex.acceleration_structure", "fragment.acceleration_structure"),
)
_drawing = cache(Drawing)

_Listed = Before(lambda value: (value,) if type(value) is int else value)
Grid = Annotated[
    tuple[Annotated[int, Bounds(ge=1, le=limits.GROUPS, strict=True)], ...],
    Bounds(min_length=1, max_length=3),
    _Listed,
]
TestMode = Annotated[Literal["test", "write"], Lower]
Targets = Annotated[tuple[Annotated[Name, Names("image")], ...], Many]
Blend = Annotated[bool | Targets, Expected("true, false or the names of colour attachments")]


class Uses(SharedPart):
    """What one shader stage accesses. Bindings count in the order of these fields.

    A buffer in `sampled` is a uniform texel buffer, and a storage buffer with a `format` a storage one.
    """

    uniform: BufferRefs = ()
    sampled: ResourceRefs = ()
    storage_read: ResourceRefs = ()
    storage_write: ResourceRefs = ()
    storage: ResourceRefs = ()
    atomic: ResourceRefs = ()  # accessed by atomic operations alone
    acceleration_structure: BufferRefs = ()  # top-level ones, against which it traces rays or ray queries
    shader: ShaderName | None = None


class FragmentUses(Uses):
    input: ImageRefs = ()


@cache
def _usages(stage: Stage, kind: Any) -> list[tuple[str, Usage]]:
    own = (field for field in _DESCRIPTORS if field in kind.model_fields)
    return [(field, Usage(_DESCRIPTORS[field][0], stage, *_DESCRIPTORS[field][1:])) for field in own]


@cache
def structure_read(stage: Stage) -> Usage:
    """Of an acceleration structure that no descriptor names."""
    return Usage(Role.STRUCTURE, stage, _TRAVERSAL)


def bottom_levels(path: Resources, *tops: Ref) -> tuple[Ref, ...]:
    return tuple(ref for top in tops for ref in path.buffers[top.name].bottom_levels)


@lru_cache(maxsize=256)
def argument_bytes(size: int, stride: int, count: int) -> int | Rows:
    """Of `count` structures. Past the limit of draws, the gaps between them count as read."""
    if count == 1 or stride <= size or count > limits.DRAW_COUNT:
        return stride * (count - 1) + size
    return Rows(tuple((start, start + size) for start in range(0, stride * count, stride)))


class Shaded(Work):
    """A command that runs shaders."""

    group = Group.SHADERS
    # In pipeline order, the field that holds each stage's `Uses`. None where the command is one itself.
    stages: ClassVar[dict[Stage, str | None]]

    def shaders(self) -> dict[Stage, Uses]:
        """The stages that it has."""
        every = ((stage, self.__dict__[name] if name else self) for stage, name in self.stages.items())
        return {stage: cast(Uses, uses) for stage, uses in every if uses is not None}

    def operands(self, path: Resources) -> list[Operand]:
        found: list[Operand] = []
        own = self.__dict__
        for stage, name in self.stages.items():
            uses = own[name] if name else self
            if uses is None:
                continue
            fields = uses.__dict__
            for field, usage in _usages(stage, uses.__class__):
                if fields[field]:
                    found.append((usage, fields[field], None))
            if fields["acceleration_structure"]:
                below = bottom_levels(path, *fields["acceleration_structure"])
                found.append((structure_read(stage), below, None))
        return found

    def features(self, path: Resources) -> list[str]:
        fields = self.__dict__
        found = ["conditionalRendering"] if fields.get("predicate") else []
        for stage, name in self.stages.items():
            uses: Any = fields[name] if name else self
            if uses is not None:
                if stage in _STAGE_FEATURES:
                    found.append(_STAGE_FEATURES[stage])
                if uses.acceleration_structure:
                    found += [
                        "accelerationStructure",
                        *["rayQuery"] * (stage != Stage.RAY_TRACING_SHADER_KHR),
                    ]
        return found


def flow_text(uses: Uses, *also_read: Ref | None) -> str:
    """What it reads, and then what it writes."""
    reads = (*uses.acceleration_structure, *uses.uniform, *uses.sampled, *uses.storage_read)
    sides = (*reads, *filter(None, also_read)), (*uses.storage, *uses.storage_write, *uses.atomic)
    return " > ".join(", ".join(map(ref_text, refs)) for refs in sides if refs)


class Dispatch(Uses, Shaded):
    """Runs a compute shader. Without `groups`, enough run to cover what it accesses."""

    stages: ClassVar = {Stage.COMPUTE_SHADER: None}
    seldom = ("atomic", "acceleration_structure", "predicate", "value", "work")
    op: Literal["dispatch"] = "dispatch"
    groups: Grid | None = None
    indirect: BufferRef | None = None
    predicate: BufferRef | None = None  # conditional rendering: it runs unless this word is 0
    value: Word = 0
    work: Iterations = 0

    def command(self, path: Resources) -> str:
        return "vkCmdDispatchIndirect" if self.indirect else "vkCmdDispatch"

    @classmethod
    def new(cls, pick: Picker) -> Self:
        return cls(storage_write=(pick.target("buffers"),))

    def detail(self) -> str:
        return flow_text(self, self.indirect, self.predicate)

    def operands(self, path: Resources) -> list[Operand]:
        found = Shaded.operands(self, path)
        if self.indirect is not None:
            found.insert(0, (_INDIRECT, (self.indirect,), 12))
        if self.predicate is not None:
            found.insert(0, (_PREDICATE, (self.predicate,), 4))
        return found


DrawCount = Annotated[int, Bounds(ge=1, le=limits.DRAW_COUNT, strict=True)]
IndirectDraws = Annotated[int, Bounds(ge=1, le=0xFFFFFFFF, strict=True)]


class Drawn(Shaded):
    """What draws of vertices and of meshes share. Each states these fields itself, in its own order."""

    in_pass = True
    if TYPE_CHECKING:
        count: int = 1
        fragment: FragmentUses = FragmentUses()
        indirect: Ref | None = None
        draws: int | None = None
        stride: int | None = None
        count_buffer: Ref | None = None
        predicate: Ref | None = None
        depth: str | None = None
        stencil: str | None = None
        blend: bool | tuple[str, ...] = False
        unwritten: tuple[str, ...] = ()
        value: int = 0
        work: int = 0

    @property
    def argument_size(self) -> int:
        """Of the structure that describes one indirect draw."""
        raise NotImplementedError

    @property
    def argument_stride(self) -> int:
        return self.argument_size if self.stride is None else self.stride

    def indirect_draws(self, path: Resources) -> int:
        """Without `draws`: one or, with a count buffer, as many as the arguments hold."""
        if self.draws or not (self.count_buffer and self.indirect):
            return self.draws or 1
        rest = buffer_range(path, self.indirect).size - self.argument_size
        return 1 + max(0, rest) // max(1, self.argument_stride)

    def _form(self) -> str:
        return "" if self.indirect is None else "IndirectCount" if self.count_buffer else "Indirect"

    def _control(self, path: Resources) -> list[Operand]:
        """What decides whether it draws, and how much."""
        found: list[Operand] = []
        if self.predicate is not None:
            found.append((_PREDICATE, (self.predicate,), 4))
        if self.indirect is not None:
            read = argument_bytes(self.argument_size, self.argument_stride, self.indirect_draws(path))
            found.append((_INDIRECT, (self.indirect,), read))
        if self.count_buffer is not None:
            found.append((_COUNT, (self.count_buffer,), 4))
        return found

    def detail(self) -> str:
        return f"{f'×{self.count}' * (self.count > 1)} {super().detail()}".strip()

    def drawing(self) -> Drawing:
        return _drawing(self.depth, self.stencil, self.blend, self.unwritten)

    def features(self, path: Resources) -> list[str]:
        found = Shaded.features(self, path)
        if self.count_buffer or (self.draws and self.draws > 1):
            found.append("drawIndirectCount" if self.count_buffer else "multiDrawIndirect")
        return found

    def problems(self, path: Any) -> Iterator[tuple[Keys, str]]:
        if self.indirect is None and (self.draws or self.stride is not None or self.count_buffer):
            yield (), "`draws`, `stride` and `count_buffer` describe indirect arguments. Give it `indirect`."


class Draw(Drawn):
    """Records `count` draw calls."""

    stages: ClassVar = {
        Stage.VERTEX_SHADER: "vertex",
        Stage.TESSELLATION_CONTROL_SHADER: "tess_control",
        Stage.TESSELLATION_EVALUATION_SHADER: "tess_evaluation",
        Stage.GEOMETRY_SHADER: "geometry",
        Stage.FRAGMENT_SHADER: "fragment",
    }
    seldom = (
        "vertices", "tess_control", "tess_evaluation", "geometry", "strides", "index_bytes", "draws",
        "stride", "count_buffer", "byte_count", "predicate", "transform_feedback", "resume_from", "counters",
        "stencil", "unwritten", "value", "work",
    )  # fmt: skip
    op: Literal["draw"] = "draw"
    count: DrawCount = 1
    vertices: Annotated[int, Bounds(ge=1, le=limits.VERTICES, strict=True)] | None = None
    vertex: Uses = Uses()
    tess_control: Uses | None = None
    tess_evaluation: Uses | None = None
    geometry: Uses | None = None
    fragment: FragmentUses = FragmentUses()
    vertex_buffer: Annotated[tuple[BufferRef, ...], Many, Bounds(max_length=256)] = ()
    strides: Annotated[tuple[Word, ...], _Listed] = ()  # of the vertex buffers, which are then read whole
    index_buffer: BufferRef | None = None
    index_bytes: Literal[1, 2, 4] = 4
    indirect: BufferRef | None = None
    draws: IndirectDraws | None = None  # in `indirect`. With a count buffer, the most that there can be
    stride: Word | None = None  # between the arguments of indirect draws, which are packed without it
    count_buffer: BufferRef | None = None
    byte_count: BufferRef | None = None  # a transform feedback counter that gives the number of vertices
    predicate: BufferRef | None = None  # conditional rendering: it draws unless this word is 0
    transform_feedback: Annotated[BufferRefs, Bounds(max_length=4)] = ()  # buffers that capture its vertices
    resume_from: BufferRefs = ()  # counters that are read when transform feedback begins
    counters: BufferRefs = ()  # counters that are written when transform feedback ends
    depth: TestMode | None = None
    stencil: TestMode | None = None
    blend: Blend = False  # into every colour attachment, or into these
    unwritten: Targets = ()  # colour attachments whose write mask is 0
    value: Word = 0
    work: Iterations = 0

    @property
    def argument_size(self) -> int:
        return 20 if self.index_buffer else 16

    def command(self, path: Resources) -> str:
        if self.byte_count:
            return "vkCmdDrawIndirectByteCountEXT"
        return f"vkCmdDraw{'Indexed' if self.index_buffer else ''}{self._form()}"

    def vertex_count(self, path: Resources) -> int:
        """Without `vertices`: every index, else every vertex of the shortest buffer, else one triangle."""
        if self.vertices:
            return self.vertices
        if self.index_buffer:
            return max(1, buffer_range(path, self.index_buffer).size // self.index_bytes)
        strides = self.strides or [VERTEX_BYTES] * len(self.vertex_buffer)
        buffers = zip(self.vertex_buffer, strides, strict=False)
        held = min((buffer_range(path, ref).size // stride for ref, stride in buffers if stride), default=3)
        return max(1, min(held, limits.VERTICES))

    def operands(self, path: Resources) -> list[Operand]:
        """Where indices or indirect arguments choose the data, all of the reference counts as read."""
        indirect, indices = self.indirect or self.byte_count, self.index_buffer
        found = self._control(path) if indirect or self.predicate else []
        if self.byte_count is not None:
            found.append((_BYTE_COUNT, (self.byte_count,), 4))
        if indices is not None:
            size = None if indirect else self.vertex_count(path) * self.index_bytes
            found.append((_INDICES[self.index_bytes], (indices,), size))
        if self.strides:
            found.append((_STRIDED_VERTICES, self.vertex_buffer, None))
        elif self.vertex_buffer:
            size = None if indirect or indices else self.vertex_count(path) * VERTEX_BYTES
            found.append((_VERTICES, self.vertex_buffer, size))
        found += Shaded.operands(self, path)
        if self.transform_feedback:
            buffers, resumed = self.transform_feedback, len(self.resume_from)
            found += (_COUNTER_READ, self.resume_from, 4), (APPENDED, buffers[:resumed], None)
            found += (_CAPTURED, buffers[resumed:], None), (_COUNTER_WRITE, self.counters, 4)
        return found

    def features(self, path: Resources) -> list[str]:
        if not any(_MAY_NEED_FEATURES(self)) and self.index_bytes != 1:  # most draws, and there are many
            return []
        found = Drawn.features(self, path)
        if self.transform_feedback or self.byte_count:
            found.append("transformFeedback")
        if self.index_bytes == 1:
            found.append("indexTypeUint8")
        return found

    def problems(self, path: Any) -> Iterator[tuple[Keys, str]]:
        yield from Drawn.problems(self, path)
        if self.strides and len(self.strides) != len(self.vertex_buffer):
            yield ("strides",), "give one stride for each `vertex_buffer`."
        if self.byte_count and (self.indirect or self.index_buffer):
            yield ("byte_count",), "a draw by byte count has neither `indirect` nor `index_buffer`."
        if self.counters or self.resume_from:
            for field in ("resume_from", "counters"):
                if len(self.__dict__[field]) > len(self.transform_feedback):
                    yield (field,), "each counter belongs to one buffer of `transform_feedback`."


class DrawMesh(Drawn):
    """Records `count` draws of mesh tasks. `groups` are those of the task shader, if it has one."""

    noun = "mesh draw"
    stages: ClassVar = {
        Stage.TASK_SHADER_EXT: "task",
        Stage.MESH_SHADER_EXT: "mesh",
        Stage.FRAGMENT_SHADER: "fragment",
    }
    seldom = ("draws", "stride", "predicate", "stencil", "unwritten", "value", "work")
    op: Literal["draw_mesh"] = "draw_mesh"
    count: DrawCount = 1
    groups: Grid | None = None
    task: Uses | None = None
    mesh: Uses = Uses()
    fragment: FragmentUses = FragmentUses()
    indirect: BufferRef | None = None
    draws: IndirectDraws | None = None  # in `indirect`. With a count buffer, the most that there can be
    stride: Word | None = None  # between the arguments of indirect draws, which are packed without it
    count_buffer: BufferRef | None = None
    predicate: BufferRef | None = None  # conditional rendering: it draws unless this word is 0
    depth: TestMode | None = None
    stencil: TestMode | None = None
    blend: Blend = False  # into every colour attachment, or into these
    unwritten: Targets = ()  # colour attachments whose write mask is 0
    value: Word = 0
    work: Iterations = 0

    @property
    def argument_size(self) -> int:
        return 12

    def command(self, path: Resources) -> str:
        return f"vkCmdDrawMeshTasks{self._form()}EXT"

    def operands(self, path: Resources) -> list[Operand]:
        return self._control(path) + Shaded.operands(self, path)
