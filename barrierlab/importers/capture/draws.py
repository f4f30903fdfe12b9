"""Draws and dispatches of a capture."""

from collections.abc import Callable
from typing import Literal

from barrierlab.analysis.accesses import INDEX_BYTES, VERTEX_BYTES
from barrierlab.importers.capture.bindings import COMPUTE, GRAPHICS, RAY_TRACING, Bindings
from barrierlab.importers.capture.draft import Draft
from barrierlab.importers.capture.objects import Span, aspects_of
from barrierlab.importers.capture.passes import Passes
from barrierlab.importers.capture.records import WHOLE_SIZE, Json, Record, each, number
from barrierlab.importers.capture.shaders import Shaders
from barrierlab.path import steps as ops
from barrierlab.path.parts import FragmentUses, Ref, Uses
from barrierlab.spec.enums import Aspect
from barrierlab.spec.tables import Stage

_Test = Literal["test", "write"] | None
_DRAWS = (
    *(
        f"Draw{indexed}{how}"
        for indexed in ("", "Indexed", "MeshTasks")
        for how in ("", "Indirect", "IndirectCount")
    ),
    "DrawMulti",
    "DrawMultiIndexed",
)


class Draws:
    def __init__(self, draft: Draft, bindings: Bindings, passes: Passes, shaders: Shaders) -> None:
        self._draft, self._bindings, self._passes, self._shaders = draft, bindings, passes, shaders
        self.handlers: dict[str, Callable[[Record], None]] = {
            "vkCmdClearAttachments": self._clear,
            **{f"vkCmd{name}": self._draw for name in _DRAWS},
            **{f"vkCmdDispatch{how}": self._dispatch for how in ("", "Base", "Indirect")},
            **{f"vkCmdTraceRays{how}": self._dispatch for how in ("", "Indirect", "Indirect2")},
        }

    def _indirect(self, args: Json, size: int) -> Ref | None:
        if "buffer" not in args or args.get("drawCount") == 0:
            return None
        ref = self._draft.buffer_ref(
            Span(number(args["buffer"]), number(args["offset"]), WHOLE_SIZE), least=size
        )
        if ref and ("countBuffer" in args or number(args.get("drawCount", 1)) > 1):
            self._draft.tell(
                "Of indirect draws, only the first one's arguments are read here, and no count.", ref.name
            )
        return ref

    def _dispatch(self, command: Record) -> None:
        traces = "TraceRays" in command.name
        if traces:
            self._draft.doubt(
                "A dispatch stands in for vkCmdTraceRays. Its shader binding table is left out."
            )
        uses = self._shaders.accesses(RAY_TRACING if traces else COMPUTE).get(Stage.COMPUTE_SHADER, {})
        self._draft.add(ops.Dispatch.model_validate({**uses, "indirect": self._indirect(command.args, 12)}))

    def _indices(self, args: Json) -> Ref | None:
        if self._bindings.index_buffer is None:
            return None
        span, size = self._bindings.index_buffer
        if "indexCount" in args:
            span = Span(
                span.buffer,
                span.offset + number(args["firstIndex"]) * size,
                number(args["indexCount"]) * size,
            )
        return self._draft.buffer_ref(span, INDEX_BYTES, INDEX_BYTES)

    def _vertices(self, args: Json) -> list[Ref]:
        draft, found = self._draft, []
        for binding, (stride, per_instance) in (self._bindings.state("VERTEX_INPUT") or {}).items():
            if binding not in self._bindings.vertex_buffers:
                continue
            span, dynamic_stride = self._bindings.vertex_buffers[binding]
            stride = stride if dynamic_stride is None else dynamic_stride
            first, count = (
                ("firstInstance", "instanceCount") if per_instance else ("firstVertex", "vertexCount")
            )
            if count in args:
                start = number(args[first]) * stride
                resource = draft.resource(span.buffer, is_image=False)
                room = number(resource.info["size"]) - span.offset - start if resource else 0
                # The last element's stride may reach past the buffer, where its attributes do not.
                span = Span(
                    span.buffer, span.offset + start, min(number(args[count]) * stride or VERTEX_BYTES, room)
                )
            if ref := draft.buffer_ref(span, 4, VERTEX_BYTES):
                found.append(ref)
                if count not in args and span.size == WHOLE_SIZE:
                    draft.tell(
                        "Where indices choose the vertices, a vertex buffer counts as read to its end.",
                        ref.name,
                    )
        return found[:16]

    def _tests(self) -> tuple[_Test, _Test]:
        state, tested = self._bindings.state, self._passes.attached.tested
        if state("RASTERIZER_DISCARD_ENABLE"):
            return None, None
        faces = zip(state("STENCIL_OP") or (), state("STENCIL_WRITE_MASK") or (), strict=False)
        depth: _Test = "write" if state("DEPTH_WRITE_ENABLE") else "test"
        stencil: _Test = "write" if any(op and mask for op, mask in faces) else "test"
        return (
            depth if tested & Aspect.DEPTH and state("DEPTH_TEST_ENABLE") else None,
            stencil if tested & Aspect.STENCIL and state("STENCIL_TEST_ENABLE") else None,
        )

    def _draw(self, command: Record) -> None:
        draft, args, state = self._draft, command.args, self._bindings.state
        is_mesh, is_indexed = "Mesh" in command.name, "Indexed" in command.name
        if 0 in (args.get("vertexCount"), args.get("indexCount"), args.get("instanceCount")):
            return
        if is_mesh:
            draft.doubt("A draw with a vertex shader stands in for a draw with mesh shaders.")
        has_color = self._passes.attached.color
        if has_color and (state("COLOR_WRITE_MASK") is False or state("RASTERIZER_DISCARD_ENABLE")):
            draft.doubt("A draw that writes no colour counts as writing it.")
        uses, (depth, stencil) = self._shaders.accesses(GRAPHICS), self._tests()
        indices = self._indices(args) if is_indexed else None
        vertices = [] if is_mesh else self._vertices(args)
        indirect = self._indirect(args, 20 if indices else 16)
        sizes = {ref.size or draft.buffers[ref.name].size - ref.offset for ref in vertices}
        if not indices and not indirect and len(sizes) > 1:
            draft.tell("Of a draw's vertex buffers, only as many bytes are read here as the shortest has.")
        draft.add(
            ops.Draw(
                vertex=Uses.model_validate(uses.get(Stage.VERTEX_SHADER, {})),
                fragment=FragmentUses.model_validate(uses.get(Stage.FRAGMENT_SHADER, {})),
                vertex_buffer=tuple(vertices),
                index_buffer=indices,
                indirect=indirect,
                depth=depth,
                stencil=stencil,
                blend=has_color and bool(state("COLOR_BLEND_ENABLE")),
            )
        )

    def _clear(self, command: Record) -> None:
        """It writes as a draw does: in the same stages, and in rasterization order."""
        cleared = Aspect.NONE
        for attachment in each(command.args["pAttachments"]):
            cleared |= aspects_of(attachment) & (self._passes.attached.tested | Aspect.COLOR)
        self._draft.doubt("A draw stands in for vkCmdClearAttachments.")
        self._draft.add(
            ops.Draw(
                depth="write" if cleared & Aspect.DEPTH else None,
                stencil="write" if cleared & Aspect.STENCIL else None,
            )
        )
