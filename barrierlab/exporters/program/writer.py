"""Writes calls as functions of the program, which keeps every copy of every handle in one struct."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import attrgetter

from barrierlab import progress
from barrierlab.exporters import layout
from barrierlab.exporters.c import C
from barrierlab.exporters.code import Lines
from barrierlab.exporters.layout import INDENT, Doc, Style, between, group
from barrierlab.exporters.names import MAPPED, Names, bytes_of, family
from barrierlab.exporters.remarks import Remarks
from barrierlab.exporters.text import c_string, plus
from barrierlab.lowering.barriers import FULL_BARRIER
from barrierlab.lowering.memo import Memo
from barrierlab.lowering.shaders.compiler import Shader
from barrierlab.lowering.values import (
    COMMANDS,
    Array,
    Call,
    Const,
    Handle,
    IfSplit,
    Out,
    Struct,
    Tag,
    Value,
    Words,
    structure_type,
)
from barrierlab.path.model import Path

_FRAMES = "for (slot = 0; slot < FRAMES_IN_FLIGHT; slot++)"
_IMAGES = "for (image_index[{0}] = 0; image_index[{0}] < image_count[{0}]; image_index[{0}]++)"
_DESCRIPTOR_MACROS = {
    "buffer": "BUFFER",
    "imageView": "IMAGE",
    "bufferView": "TEXELS",
    "structure": "STRUCTURE",
}
_GUARDS = {"vkCmdWriteTimestamp2": "if (has_timestamps) ", "vkResetQueryPool": "if (timed) "}


class ProgramWriter(C):
    """`members`, `shaders` and `functions` collect what the written calls use."""

    scopes_steps = True

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.members: dict[str, Handle] = {}
        self.shaders: dict[Shader, str] = {}
        self.functions: dict[str, None] = {}
        self.uses_full_barrier = False
        self._names = Names(path)
        self._current: Handle | None = None  # the one that `cmd` stands for
        self._abridged = False
        self._copies = Memo(self._copy)
        self._descriptors = Memo(self._descriptor)

    def member(self, handle: Handle) -> str:
        """All its copies."""
        name = self._names[handle]
        self.members.setdefault(name, handle)
        return f"h.{name}"

    def _copy(self, handle: Handle) -> str:
        image = f"[image_index[{handle.per_image}]]" if handle.per_image else ""
        return self.member(handle) + "[slot]" * handle.per_frame + image

    def handle(self, handle: Handle) -> str:
        if handle.type != "VkCommandBuffer":
            return self._copies[handle]
        if handle != self._current:
            self.before(f"cmd = {self._copy(handle)};")
            self._current = handle
        return "cmd"

    def special(self, value: Value, field: str) -> Doc:
        if isinstance(value, Out):
            return f"&{self._copies[value.handle]}"
        if isinstance(value, IfSplit):
            src, dst = (self.handle(family(queue)) for queue in value.queues)
            return f"{src} != {dst} ? {self.value(value.split)} : {self.value(value.folded)}"
        return super().special(value, field)

    def fields(self, struct: Struct) -> list[Doc]:
        given = dict(struct.fields)
        if struct.type == "Placement" and given.pop("mapped", None):
            rest = super().fields(Struct(struct.type, tuple(given.items())))
            return [*rest, f".mapped = &{self._mapped(given['buffer'])}"]
        shader = given.get("pCode")
        if not isinstance(shader, Shader):
            return super().fields(struct)
        name = self.shaders.setdefault(shader, f"spirv_{len(self.shaders) + 1}")
        del given["pCode"]
        return [
            *super().fields(Struct(struct.type, tuple(given.items()))),
            f".codeSize = sizeof {name}",
            f".pCode = {name}",
        ]

    def words(self, name: str, words: Words) -> None:
        """Filled once, as in the lab, where the data is ready before the record clock starts."""
        word = self.value(words.word, "word")
        self.before(f"static uint32_t {name}[{words.count}];")
        self.before(f"if ({name}[0] != {word}) host_write({name}, sizeof {name}, {word});")

    def _mapped(self, buffer: Value, offset: Value = 0) -> str:
        assert isinstance(buffer, Handle) and isinstance(offset, int)
        return plus(self.handle(bytes_of(buffer, MAPPED)), offset)

    def _resource(self, made: Call, given: dict[str, Value]) -> Doc:
        out = made.arguments[-1][1]
        assert isinstance(out, Out)
        wanted = {"HOST_VISIBLE": given.get("mapped"), "CONCURRENT": given["concurrent"]}
        wanted |= {"UNBOUND": given["unbound"], "THREE_PLANES": given.get("planes") == 3}
        options = " | ".join(option for option, is_set in wanted.items() if is_set) or "0"
        function = "create_buffer" if made.function == "labCreateBuffer" else "create_image"
        description = self.argument(given["pCreateInfo"], "pCreateInfo")
        created = self.invoke(function, [description, options, self.value(out)])
        return between(f"{self._mapped(out.handle)} = ", created) if given.get("mapped") else created

    def _own(self, made: Call) -> Doc | None:
        """What the runtime does, where that is not the Vulkan call itself."""
        given = dict(made.arguments)

        def passing(function: str, *names: str) -> Doc:
            return self.invoke(function, [self.argument(given[name], name) for name in names or given])

        match made.function:
            case "labCreateBuffer" | "labCreateImage":
                return self._resource(made, given)
            case "labShareMemory":
                return passing("share_memory")
            case "labWritePattern":
                return f"write_pattern({self._mapped(given['buffer'])}, {given['size']});"
            case "labGetAddress":
                owner, offset, out = given.values()
                assert isinstance(owner, Handle) and isinstance(offset, int) and isinstance(out, Out)
                address = (
                    f"{'buffer' if owner.type == 'VkBuffer' else 'structure'}_address({self.value(owner)})"
                )
                return f"{self.value(out.handle)} = {plus(address, offset)};"
            case "labCheckBuildSizes":
                return passing("check_build_sizes")
            case "labWriteShaderHandles":
                table = self._mapped(given["buffer"])
                return (
                    f"write_shader_handles({self.value(given['pipeline'])}, {given['groupCount']}, {table});"
                )
            case "labRequireCpu":
                return passing("require_cpu")
            case "labHostRead":
                return f"host_read({self._mapped(given['buffer'], given['offset'])}, {given['size']});"
            case "labHostWrite":
                word = self.value(given["word"], "word")
                return (
                    f"host_write({self._mapped(given['buffer'], given['offset'])}, {given['size']}, {word});"
                )
            case "vkGetEventStatus":
                self.functions[made.function] = None
                return (
                    f"while (vkGetEventStatus(h.device, {self.value(given['event'])}) == VK_EVENT_RESET) {{}}"
                )
            case "vkResetEvent" if made.tag == Tag.FRAME:
                return f"RECYCLE_EVENT({self.value(given['event'])});"
            case "labAcquire":
                return passing("acquire")
            case "labPresent":
                return passing("present")
            case "labClock":
                return "START_CLOCK();" if given["running"] else "STOP_CLOCK();"
            case "vkCmdBeginDebugUtilsLabelEXT":
                label = given["pLabelInfo"]
                assert isinstance(label, Struct)
                return f"BEGIN_LABEL({self.value(dict(label.fields)['pLabelName'])});"
            case "vkCmdEndDebugUtilsLabelEXT":
                return "END_LABEL();"
            case "vkCmdPipelineBarrier2" if self._abridged and made.arguments == FULL_BARRIER.arguments:
                self.uses_full_barrier = True
                return passing("full_barrier", "commandBuffer")
        return None

    def call(self, call: Call) -> Doc:
        if own := self._own(call):
            return own
        self.functions[call.function] = None
        return between(_GUARDS.get(call.function, ""), super().call(call))

    def _descriptor(self, descriptor: Struct) -> str:
        (_, type), *rest = descriptor.fields
        assert isinstance(type, Const)
        kind, given = type.names[0].removeprefix("VK_DESCRIPTOR_TYPE_"), [self.value(v) for _, v in rest]
        macro = "SAMPLED" if kind.endswith("SAMPLER") else _DESCRIPTOR_MACROS[rest[0][0]]
        passed = given if macro == "SAMPLED" else [kind, *given]
        return "\n".join(layout.lines(group(Style.ARGUMENTS, f"{macro}(", passed, "),"), 2 * INDENT))

    def _creation(self, made: Call, out: Handle | None) -> list[str]:
        if made.function == "labCreateDescriptorSet":
            pool, set_layout, descriptors, _ = (value for _, value in made.arguments)
            assert out and isinstance(descriptors, Array)
            head = f"{INDENT}CREATE_SET({self._copies[out]}, {self.value(pool)}, {self.value(set_layout)},"
            return [head, *map(self._descriptors.__getitem__, descriptors.items), f"{INDENT});"]  # type: ignore[arg-type]
        lines = self.statements([made], indent=2 * INDENT)
        if out and out.type not in ("VkCommandBuffer", "VkDeviceAddress"):  # a pool frees the first
            type = structure_type(out.type).removeprefix("VK_STRUCTURE_TYPE_")
            name = c_string(out.name) if out.declared else "NULL"
            lines.append(f"{2 * INDENT}KEEP({type}, {self._copy(out)}, {name});")
        return [INDENT + "{", *lines, INDENT + "}"]

    def creation(self, calls: Sequence[Call]) -> Lines:
        """Each call runs once for each copy of the object that it makes."""
        lines = Lines()
        self.new_function()
        for made in progress.tracked(calls, "Writing code"):
            out = made.creates
            loops = [INDENT + _FRAMES] * bool(out and out.per_frame)
            loops += [INDENT + _IMAGES.format(out.per_image)] if out and out.per_image else []
            first, *rest = self._creation(made, out)
            if loops and first.endswith("{"):
                first = loops.pop() + " {"
            lines.add(*loops, first, *rest)
        return lines

    def sequence(self, calls: Sequence[Call], remarks: Remarks | None, abridged: bool = False) -> Lines:
        """A step's locals are in a block, so that a long frame needs little stack.

        `abridged` is for the lab's own work, where one function stands for every full barrier.
        """
        self._current, self._abridged = None, abridged
        self.new_function()
        body, steps = Lines(), [(step, list(same)) for step, same in groupby(calls, attrgetter("step"))]
        for step, same in progress.tracked(steps, "Writing code"):
            text = "\n".join(self.statements(same, indent=2 * INDENT))
            if f"{INDENT}const " in text or f"{INDENT}static " in text:
                text = f"{INDENT}{{\n{text}\n{INDENT}}}"
            else:
                text = text.removeprefix(INDENT).replace(f"\n{INDENT}", "\n")
            if remarks:
                body.gap()
                body.comment(remarks.of_step(step) if step else (), INDENT, step)
            body.add(text, step=step if remarks else None)
        whole = Lines()
        whole.add(*[f"{INDENT}VkCommandBuffer cmd;"] * bool(self._current))
        whole.extend(body)
        return whole

    def full_barrier(self) -> list[str]:
        self.new_function()
        self._current, self._abridged = COMMANDS, False
        return ["static void full_barrier(VkCommandBuffer cmd) {", *self.statements([FULL_BARRIER]), "}"]


def without_instruments(calls: Iterable[Call]) -> list[Call]:
    instruments = Tag.LABEL, Tag.TIMING
    return [made for made in calls if made.tag not in instruments]
