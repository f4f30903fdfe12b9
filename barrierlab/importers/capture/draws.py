"""Draws, dispatches and traces of a capture."""

from collections.abc import Callable
from typing import Literal

from barrierlab.importers.capture.bindings import COMPUTE, GRAPHICS, RAY_TRACING, Bindings
from barrierlab.importers.capture.draft import Accessed, Draft
from barrierlab.importers.capture.objects import Span
from barrierlab.importers.capture.passes import Passes
from barrierlab.importers.capture.pipelines import COLOR_BITS
from barrierlab.importers.capture.records import WHOLE_SIZE, Json, Record, each, mask, number
from barrierlab.importers.capture.shaders import Shaders
from barrierlab.path import steps as ops
from barrierlab.path.commands.ray_tracing import TraceRays
from barrierlab.path.commands.shaders import DrawMesh, Uses
from barrierlab.path.parts import Ref
from barrierlab.spec.enums import Aspect
from barrierlab.spec.tables import Access, Stage

_Test = Literal["test", "write"] | None
_DRAWS = (
    *(
        f"Draw{indexed}{how}"
        for indexed in ("", "Indexed", "MeshTasks")
        for how in ("", "Indirect", "IndirectCount")
    ),
    "DrawMeshTasksNV",
    "DrawMulti",
    "DrawMultiIndexed",
    "DrawIndirectByteCount",
)
_COUNTS = {"vertexCount", "indexCount", "instanceCount", "drawCount", "maxDrawCount", "taskCount"}
_COUNTS |= {"groupCountX", "groupCountY", "groupCountZ", "width", "height", "depth"}
_TABLES = [f"p{name}ShaderBindingTable" for name in ("Raygen", "Miss", "Hit", "Callable")]


def _is_empty(args: Json) -> bool:
    return any(args[count] == 0 for count in _COUNTS.intersection(args))


class Draws:
    def __init__(self, draft: Draft, bindings: Bindings, passes: Passes, shaders: Shaders) -> None:
        self._draft, self._bindings, self._passes, self._shaders = draft, bindings, passes, shaders
        self._predicate: Ref | None = None
        self._predicate_is_read = False
        self._feedback: dict[str, tuple[Ref, ...]] = {}  # the fields that the next draw gets
        self._captures: int | None = None  # the index of the draw that got them
        self.shaded: dict[str, Callable[[Record], None]] = {
            **{f"vkCmd{name}": self._draw for name in _DRAWS},
            **{f"vkCmdDispatch{how}": self._dispatch for how in ("", "Base", "Indirect")},
            **{f"vkCmdTraceRays{how}": self._trace for how in ("", "Indirect", "Indirect2")},
        }
        self.handlers = self.shaded | {
            "vkCmdBeginConditionalRendering": self._begin_conditional,
            "vkCmdEndConditionalRendering": self._end_conditional,
            "vkCmdBeginTransformFeedback": self._begin_feedback,
            "vkCmdEndTransformFeedback": self._end_feedback,
        }

    def _word(self, buffer: Json, offset: Json) -> Ref | None:
        return self._draft.buffer_ref(Span(number(buffer), number(offset), 4))

    def _begin_conditional(self, command: Record) -> None:
        info = command.args["pConditionalRenderingBegin"]
        self._predicate, self._predicate_is_read = self._word(info["buffer"], info["offset"]), False

    def _end_conditional(self, _: Record) -> None:
        if self._predicate and not self._predicate_is_read:
            read = self._predicate, Stage.CONDITIONAL_RENDERING_EXT, Access.CONDITIONAL_RENDERING_READ_EXT
            self._draft.command("vkCmdBeginConditionalRenderingEXT", read)
        self._predicate = None

    def _counters(self, args: Json) -> tuple[Ref, ...]:
        buffers = each(args.get("pCounterBuffers"))
        offsets = each(args.get("pCounterBufferOffsets")) or [0] * len(buffers)
        return tuple(filter(None, map(self._word, buffers, offsets)))

    def _begin_feedback(self, command: Record) -> None:
        """Draws append to the buffers in order, with no barrier between them, so the first stands for all."""
        bound = (self._draft.buffer_ref(span, "partly") for span in self._bindings.feedback_buffers.values())
        self._feedback = {
            "transform_feedback": tuple(filter(None, bound)),
            "resume_from": self._counters(command.args),
        }
        self._captures = None

    def _end_feedback(self, command: Record) -> None:
        draft, counters, stage = self._draft, self._counters(command.args), Stage.TRANSFORM_FEEDBACK_EXT
        draw = None if self._captures is None else draft.steps[self._captures]
        if (
            self._captures is not None
            and isinstance(draw, ops.Draw)
            and len(counters) <= len(draw.transform_feedback)
        ):
            draft.steps[self._captures] = draw.but(counters=counters)
        else:
            read = self._feedback.get("resume_from", ())
            draft.command(
                "vkCmdEndTransformFeedbackEXT",
                *((ref, stage, Access.TRANSFORM_FEEDBACK_COUNTER_READ_EXT) for ref in read),
                *((ref, stage, Access.TRANSFORM_FEEDBACK_COUNTER_WRITE_EXT) for ref in counters),
            )
        self._feedback, self._captures = {}, None

    def _control(self, args: Json, size: int) -> dict[str, Json]:
        """The fields that decide whether a command runs, and how much. `size` is that of its arguments."""
        found: dict[str, Json] = {"predicate": self._predicate} if self._predicate else {}
        self._predicate_is_read = True
        if "buffer" in args:
            count, stride = (
                number(args.get("drawCount", args.get("maxDrawCount", 1))),
                number(args.get("stride")),
            )
            accessed: Accessed = "possibly" if not count else "partly" if "countBuffer" in args else None
            span = Span(number(args["buffer"]), number(args["offset"]), max(0, count - 1) * stride + size)
            found["indirect"] = self._draft.buffer_ref(span, accessed)
            if found["indirect"] and count > 1:
                found |= {"draws": count, "stride": None if stride == size else stride}
            if found["indirect"] and "countBuffer" in args:
                found["count_buffer"] = self._word(args["countBuffer"], args["countBufferOffset"])
        elif "counterBuffer" in args:
            found["byte_count"] = self._word(args["counterBuffer"], args["counterBufferOffset"])
        return found

    def _add(self, point: str, step: ops.Step) -> int:
        draft, pipeline = self._draft, self._bindings.pipelines.get(point)
        if pipeline and pipeline.handle and draft.call.stack:
            step = step.but(
                pipeline=draft.objects.names.get(pipeline.handle) or f"pipeline {pipeline.handle}"
            )
        return draft.add(step)

    def _dispatch(self, command: Record) -> None:
        uses = self._shaders.uses(COMPUTE, _is_empty(command.args)).get(Stage.COMPUTE_SHADER) or Uses()
        self._add(COMPUTE, ops.Dispatch.read(vars(uses) | self._control(command.args, 12)))

    def _trace(self, command: Record) -> None:
        draft, args = self._draft, command.args
        uses = self._shaders.uses(RAY_TRACING, _is_empty(args)).get(Stage.RAY_TRACING_SHADER_KHR) or Uses()
        if _TABLES[0] not in args:
            draft.unseen("A shader binding table that indirect arguments name is left out.")
        regions = [args[key] for key in _TABLES if key in args]
        tables = [
            draft.address_ref(r["deviceAddress"], number(r["size"])) for r in regions if number(r["size"])
        ]
        indirect = draft.address_ref(args.get("indirectDeviceAddress"), 12)
        self._add(
            RAY_TRACING, TraceRays(**vars(uses), binding_table=tuple(filter(None, tables)), indirect=indirect)
        )

    def _indices(self, args: Json) -> dict[str, Json]:
        if self._bindings.index_buffer is None:
            self._draft.unseen("An index buffer that the capture does not show is left out.")
            return {}
        span, size = self._bindings.index_buffer
        accessed: Accessed = "possibly" if _is_empty(args) else None if "indexCount" in args else "partly"
        if not accessed:
            span = Span(
                span.buffer,
                span.offset + number(args["firstIndex"]) * size,
                number(args["indexCount"]) * size,
            )
        return {"index_buffer": self._draft.buffer_ref(span, accessed), "index_bytes": size}

    def _vertices(self, args: Json) -> dict[str, Json]:
        draft, refs, strides = self._draft, [], []
        for binding, (stride, per_instance, is_divided) in (
            self._bindings.state("VERTEX_INPUT") or {}
        ).items():
            if binding not in self._bindings.vertex_buffers:
                draft.unseen(
                    "A vertex buffer that the capture does not show is left out.", f"binding {binding}"
                )
                continue
            (buffer, start, size), dynamic_stride = self._bindings.vertex_buffers[binding]
            stride = stride if dynamic_stride is None else dynamic_stride
            first, count = (
                ("firstInstance", "instanceCount") if per_instance else ("firstVertex", "vertexCount")
            )
            is_known = count in args and stride and not (per_instance and is_divided)
            accessed: Accessed = "possibly" if _is_empty(args) else None if is_known else "partly"
            if resource := draft.resource(buffer, is_image=False):
                end = resource.bytes if size == WHOLE_SIZE else start + size
                if (
                    not accessed
                ):  # the last element's stride may reach past the end, where its attributes do not
                    start += number(args[first]) * stride
                    end = min(end, start + number(args[count]) * stride)
                elif not per_instance:
                    start += max(0, args.get("vertexOffset", 0)) * stride
                if ref := draft.buffer_ref(Span(buffer, start, end - start), accessed):
                    refs.append(ref)
                    strides.append(stride)
        return {"vertex_buffer": tuple(refs), "strides": tuple(strides)}

    def _colors(self) -> dict[str, Json]:
        state, colors = self._bindings.state, self._passes.attached.colors
        blends, masks, enables = (
            state(f"COLOR_{name}") or {} for name in ("BLEND_ENABLE", "WRITE_MASK", "WRITE_ENABLE")
        )
        written = [
            n
            for n in (() if state("RASTERIZER_DISCARD_ENABLE") else colors)
            if mask(masks.get(n, 15), COLOR_BITS) and enables.get(n, True)
        ]
        read = [n for n in written if blends.get(n) or state("LOGIC_OP_ENABLE")]
        names = {colors[n] for n in written}
        return {
            "blend": bool(read)
            and (len(read) == len(colors) or tuple(dict.fromkeys(colors[n] for n in read))),
            "unwritten": tuple(dict.fromkeys(name for name in colors.values() if name not in names)),
        }

    def _tests(self) -> dict[str, _Test]:
        state, attached = self._bindings.state, self._passes.attached
        found: dict[str, _Test] = {}
        if state("RASTERIZER_DISCARD_ENABLE"):
            return found
        if attached.tested & Aspect.DEPTH and (
            state("DEPTH_TEST_ENABLE") or state("DEPTH_BOUNDS_TEST_ENABLE")
        ):
            found["depth"] = "write" if state("DEPTH_TEST_ENABLE") and state("DEPTH_WRITE_ENABLE") else "test"
            if attached.discarded & Aspect.DEPTH and "ALWAYS" in str(state("DEPTH_COMPARE_OP")):
                self._draft.guess("A depth test that always passes is imported as a read of the depth.")
        if attached.tested & Aspect.STENCIL and state("STENCIL_TEST_ENABLE"):
            faces = zip(state("STENCIL_OP") or (), state("STENCIL_WRITE_MASK") or (), strict=False)
            found["stencil"] = "write" if any(op and mask for op, mask in faces) else "test"
        return found

    def _draw(self, command: Record) -> None:
        args, kind = command.args, DrawMesh if "Mesh" in command.name else ops.Draw
        uses = self._shaders.uses(GRAPHICS, _is_empty(args))
        fields: dict[str, Json] = {
            name: uses[stage] for stage, name in kind.stages.items() if name and stage in uses
        }
        fields |= self._indices(args) if "Indexed" in command.name else {}
        fields |= self._control(args, 12 if kind is DrawMesh else 20 if "Indexed" in command.name else 16)
        fields |= self._colors() | self._tests()
        if kind is DrawMesh:
            self._add(GRAPHICS, kind.read(fields))
            return
        captures = self._feedback.get("transform_feedback")
        index = self._add(
            GRAPHICS,
            kind.read(fields | self._vertices(args) | (self._feedback if captures else {})),
        )
        if captures:
            self._feedback, self._captures = {}, index
