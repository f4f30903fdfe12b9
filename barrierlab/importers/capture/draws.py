"""Draws and dispatches of a capture."""

from collections.abc import Callable
from typing import Literal

from barrierlab.importers.capture.bindings import COMPUTE, GRAPHICS, RAY_TRACING, Bindings
from barrierlab.importers.capture.draft import Accessed, Draft
from barrierlab.importers.capture.objects import Span, aspects_of
from barrierlab.importers.capture.passes import Passes
from barrierlab.importers.capture.pipelines import COLOR_BITS
from barrierlab.importers.capture.records import Json, Record, each, mask, number
from barrierlab.importers.capture.shaders import Shaders
from barrierlab.path import limits
from barrierlab.path import steps as ops
from barrierlab.path.commands.shaders import INDEX_BYTES, VERTEX_BYTES, FragmentUses, Uses
from barrierlab.path.model import Buffer
from barrierlab.path.parts import Ref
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
    "DrawIndirectByteCount",
)
_COUNTS = (
    "vertexCount",
    "indexCount",
    "instanceCount",
    "drawCount",
    "maxDrawCount",
    "groupCountX",
    "groupCountY",
    "groupCountZ",
)
_MOST_VERTEX_BUFFERS = 16


def _is_empty(args: Json) -> bool:
    return any(args.get(count) == 0 for count in _COUNTS)


class Draws:
    def __init__(self, draft: Draft, bindings: Bindings, passes: Passes, shaders: Shaders) -> None:
        self._draft, self._bindings, self._passes, self._shaders = draft, bindings, passes, shaders
        self._scratch = ""
        self.handlers: dict[str, Callable[[Record], None]] = {
            "vkCmdClearAttachments": self._clear,
            **{f"vkCmd{name}": self._draw for name in _DRAWS},
            **{f"vkCmdDispatch{how}": self._dispatch for how in ("", "Base", "Indirect")},
            **{f"vkCmdTraceRays{how}": self._dispatch for how in ("", "Indirect", "Indirect2")},
        }

    def _indirect(self, args: Json, size: int, read_here: int) -> Ref | None:
        if (
            "counterBuffer" in args
            or "countBuffer" in args
            or ("buffer" in args and number(args.get("drawCount", 1)) > 1)
        ):
            self._draft.unseen(
                "Of indirect draws, only the first one's arguments are read here, and no count."
            )
        if "buffer" not in args:
            return None
        span = Span(number(args["buffer"]), number(args["offset"]), size)
        accessed: Accessed = "possibly" if "countBuffer" in args or _is_empty(args) else None
        ref = self._draft.buffer_ref(span, accessed, least=read_here)
        return ref and ref.but(size=None)

    def _dispatch(self, command: Record) -> None:
        args, traces = command.args, "TraceRays" in command.name
        if traces:
            self._draft.guess(
                "A dispatch stands in for vkCmdTraceRays. Its shader binding table is left out."
            )
        uses = self._shaders.accesses(RAY_TRACING if traces else COMPUTE, _is_empty(args))
        indirect = self._indirect(args, 12, 12)
        self._draft.add(
            ops.Dispatch.model_validate({**uses.get(Stage.COMPUTE_SHADER, {}), "indirect": indirect})
        )

    def _bytes(self, ref: Ref) -> int:
        return ref.size or self._draft.buffers[ref.name].size - ref.offset

    def _indices(self, args: Json) -> Ref | None:
        if self._bindings.index_buffer is None:
            self._draft.unseen("An index buffer that the capture does not show is left out.")
            return None
        span, size = self._bindings.index_buffer
        accessed: Accessed = "possibly" if _is_empty(args) else None if "indexCount" in args else "partly"
        if not accessed:
            span = Span(
                span.buffer,
                span.offset + number(args["firstIndex"]) * size,
                number(args["indexCount"]) * size,
            )
        most = limits.BUFFER_BYTES if "buffer" in args else limits.VERTICES * INDEX_BYTES
        return self._draft.buffer_ref(span, accessed, INDEX_BYTES, unit=INDEX_BYTES, most=most)

    def _vertices(self, args: Json) -> list[Ref]:
        draft, found = self._draft, []
        for binding, (stride, per_instance, is_divided) in (
            self._bindings.state("VERTEX_INPUT") or {}
        ).items():
            if binding not in self._bindings.vertex_buffers:
                draft.unseen(
                    "A vertex buffer that the capture does not show is left out.", f"binding {binding}"
                )
                continue
            span, dynamic_stride = self._bindings.vertex_buffers[binding]
            stride = stride if dynamic_stride is None else dynamic_stride
            first, count = (
                ("firstInstance", "instanceCount") if per_instance else ("firstVertex", "vertexCount")
            )
            is_known = count in args and stride and not (per_instance and is_divided)
            accessed: Accessed = "possibly" if _is_empty(args) else None if is_known else "partly"
            if not accessed:
                start = number(args[first]) * stride
                resource = draft.resource(span.buffer, is_image=False)
                room = resource.bytes - span.offset - start if resource else 0
                # The last element's stride may reach past the buffer, where its attributes do not.
                span = Span(span.buffer, span.offset + start, min(number(args[count]) * stride, room))
            if ref := draft.buffer_ref(span, accessed, alignment=4, least=VERTEX_BYTES):
                found.append(ref)
                if accessed:
                    draft.tell(
                        "Where indices choose the vertices, any of a vertex buffer may be read.", ref.name
                    )
        if len(found) > _MOST_VERTEX_BUFFERS:
            draft.unseen(f"Vertex buffers past a draw's first {_MOST_VERTEX_BUFFERS} are left out.")
        return found[:_MOST_VERTEX_BUFFERS]

    def _scratch_indices(self, vertices: list[Ref]) -> Ref | None:
        """Without indices, the lab's draw reads the same number of its own vertices from every buffer."""
        sizes = set(map(self._bytes, vertices))
        if len(sizes) < 2 and all(
            not n % VERTEX_BYTES and n <= limits.VERTICES * VERTEX_BYTES for n in sizes
        ):
            return None
        self._draft.tell("Some draws have scratch indices here, so that they read all their vertices' bytes.")
        self._scratch = self._scratch or self._draft.declare(
            "scratch_indices", Buffer(size=3 * INDEX_BYTES, sharing="concurrent")
        )
        return Ref(name=self._scratch)

    def _differs(self, sentence: str, read_in_vain: Aspect = Aspect.NONE) -> None:
        """The step accesses its attachments otherwise than the command did, which seldom matters."""
        attached = self._passes.attached
        if not attached.is_enclosed or read_in_vain & attached.discarded:
            self._draft.guess(sentence)

    def _blends(self) -> bool:
        state, attached = self._bindings.state, self._passes.attached
        blends, masks, enables = (
            state(f"COLOR_{name}") or {} for name in ("BLEND_ENABLE", "WRITE_MASK", "WRITE_ENABLE")
        )
        written = {
            n
            for n in (() if state("RASTERIZER_DISCARD_ENABLE") else attached.colors)
            if mask(masks.get(n, 15), COLOR_BITS) and enables.get(n, True)
        }
        read = {n for n in written if blends.get(n) or state("LOGIC_OP_ENABLE")}
        read_here = attached.blendable if read & attached.blendable else frozenset()
        if written != attached.colors or read != read_here:
            self._differs(
                "A draw writes all its colour attachments here, and blends into all that can or into none.",
                Aspect.COLOR if read_here - read else Aspect.NONE,
            )
        return bool(read_here)

    def _tests(self) -> tuple[_Test, _Test]:
        state, tested = self._bindings.state, self._passes.attached.tested
        if state("RASTERIZER_DISCARD_ENABLE"):
            return None, None
        faces = zip(state("STENCIL_OP") or (), state("STENCIL_WRITE_MASK") or (), strict=False)
        depth: _Test = "write" if state("DEPTH_TEST_ENABLE") and state("DEPTH_WRITE_ENABLE") else "test"
        tests_depth = tested & Aspect.DEPTH and (
            state("DEPTH_TEST_ENABLE") or state("DEPTH_BOUNDS_TEST_ENABLE")
        )
        if (
            tests_depth
            and self._passes.attached.discarded & Aspect.DEPTH
            and "ALWAYS" in str(state("DEPTH_COMPARE_OP"))
        ):
            self._draft.guess("A depth test that always passes reads the depth here.")
        stencil: _Test = "write" if any(op and mask for op, mask in faces) else "test"
        return (
            depth if tests_depth else None,
            stencil if tested & Aspect.STENCIL and state("STENCIL_TEST_ENABLE") else None,
        )

    def _draw(self, command: Record) -> None:
        draft, args = self._draft, command.args
        is_mesh, is_indexed = "Mesh" in command.name, "Indexed" in command.name
        if is_mesh:
            draft.guess("A draw with a vertex shader stands in for a draw with mesh shaders.")
        uses, (depth, stencil) = self._shaders.accesses(GRAPHICS, _is_empty(args)), self._tests()
        indices = self._indices(args) if is_indexed else None
        vertices = [] if is_mesh else self._vertices(args)
        size = 20 if indices else 16
        indirect = self._indirect(args, 8 if is_mesh else size, size)
        if not indices and not indirect:
            indices = self._scratch_indices(vertices)
        blend = self._blends()
        draft.add(
            ops.Draw(
                vertex=Uses.model_validate(uses.get(Stage.VERTEX_SHADER, {})),
                fragment=FragmentUses.model_validate(uses.get(Stage.FRAGMENT_SHADER, {})),
                vertex_buffer=tuple(vertices),
                index_buffer=indices,
                indirect=indirect,
                depth=depth,
                stencil=stencil,
                blend=blend,
            )
        )

    def _clear(self, command: Record) -> None:
        """It writes as a draw does: in the same stages, and in rasterization order."""
        cleared = Aspect.NONE
        for attachment in each(command.args["pAttachments"]):
            cleared |= aspects_of(attachment) & (self._passes.attached.tested | Aspect.COLOR)
        sentence = "A draw stands in for vkCmdClearAttachments."
        self._draft.tell(sentence)
        self._differs(sentence, cleared & ~Aspect.COLOR)
        self._draft.add(
            ops.Draw(
                depth="write" if cleared & Aspect.DEPTH else None,
                stencil="write" if cleared & Aspect.STENCIL else None,
            )
        )
