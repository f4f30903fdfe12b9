"""Works out the shaders of a dispatch, draw or trace, how many invocations run them, and what that costs."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from barrierlab.analysis.compile.accesses import Binding, bindings_of
from barrierlab.analysis.compile.memory_access import Accesses, MemoryAccess
from barrierlab.analysis.compile.passes import Pass
from barrierlab.analysis.compile.stream import Placed
from barrierlab.errors import BadInput
from barrierlab.lowering.contents import SMALL_MOST
from barrierlab.lowering.guards import Contents, Guard
from barrierlab.lowering.memo import Memo
from barrierlab.lowering.shaders import generate, stages
from barrierlab.lowering.shaders.compiler import Shader
from barrierlab.lowering.shaders.loop_limit import MOST_MESH_GROUPS, may_loop
from barrierlab.lowering.shaders.own import is_shipped, local_size, own_shader
from barrierlab.path import limits
from barrierlab.path.commands.base import Role
from barrierlab.path.commands.ray_tracing import TraceRays
from barrierlab.path.commands.shaders import VERTEX_BYTES, Dispatch, Draw, DrawMesh, Drawn, Shaded
from barrierlab.path.glsl import STAGES, named_shaders, own_stages
from barrierlab.path.memory import BufferRange, ImageRange, buffer_range, image_of, overlap
from barrierlab.path.model import Path

_MOST_GROUPS = 4096
_REDUNDANCY = 1 << 18  # accesses that a graphics stage may spend on running its lanes more than once
_NARROWEST = 1024  # a GPU is no faster with fewer invocations than this
_LEAST_LOOP_LIMIT = 256
_OVERDRAW = 8  # assumed of a step's own vertex shader, at most
_OWN_COST = 32  # of one invocation of a step's own GLSL, besides `work`
# The most invocations that a step's own stage can have for each of the stage before it.
_AMPLIFICATION = {"tesc": 11, "tese": 128, "geom": 2}

Bound = Sequence[tuple[int, Binding]]


@dataclass(eq=False, slots=True)
class Launch:
    shaders: tuple[Shader, ...]
    cost: int  # invocations times iterations
    lanes: tuple[int, int]  # of the stages before the fragment shader, and of the last stage
    groups: tuple[int, ...] = ()  # or the size of a trace
    points: bool = False
    state: object = None  # with `shaders`, all that its pipeline depends on


def _elements(path: Path, binding: Binding) -> int:
    part = binding.part
    if binding.role == Role.ACCELERATION_STRUCTURE:
        return generate.RAYS
    if isinstance(part, BufferRange):
        return max(1, part.size // (16 if binding.role == Role.UNIFORM else 4))
    image = image_of(path, part.name)
    return sum(math.prod(image.mip_extent(mip.mip)) for mip in part.each_mip()) * part.layers * image.samples


class _Context(NamedTuple):
    """What one step's shaders need to know of it and of the rest of the path."""

    path: Path
    step: Shaded
    bound: Bound
    guards: Mapping[str, Guard]
    own_stages: int  # how many stages of the path name their own GLSL
    elements: Memo[Binding, int]
    generated: dict[str, Shader]  # by stage: those of the steps that would give the same source

    @property
    def work(self) -> int:
        work: int = self.step.__dict__["work"]
        return work

    def of(self, stage: str) -> Bound:
        return [each for each in self.bound if each[1].stage == STAGES[stage]]

    def shader(self, stage: str, source: Callable[..., str], *shape: object) -> Shader:
        """A generated one. `source` takes the stage's body and `shape`."""
        if stage not in self.generated:
            body = generate.Body(self.path, self.of(stage), self.guards, self.step.in_pass)
            self.generated[stage] = Shader(
                stage, source(body, *shape), place=self.path.places()[self.step.id]
            )
        return self.generated[stage]

    def cost(self, stage: str, invocations: int, lanes: int) -> int:
        """Of a generated shader."""
        accesses = 0
        for _, binding in self.of(stage):
            if binding.slot is None:
                share = -(-self.elements[binding] // lanes)
                accesses += share if binding.writes or share < generate.MOST_READS else generate.MOST_READS
        return max(invocations, _NARROWEST) * (1 + self.work + accesses)

    def source(self, stage: str) -> str:
        return own_shader(self.path, self.step, stage, ()).source

    def own(self, stage: str, invocations: int, sparing: bool = False) -> tuple[Shader, int]:
        """Half of a run's limit is shared out among such shaders, and a loop that needs more ends."""
        width, bound = max(invocations, _NARROWEST), self.of(stage)
        guards = ((n, self.guards.get(binding.part.name)) for n, binding in bound if binding.writes)
        instances = tuple(n for n, guard in guards if guard and guard.contents is Contents.INSTANCES)
        shader = replace(own_shader(self.path, self.step, stage, bound), instances=instances)
        work = self.work * (len(re.findall(r"\bwork\b", shader.source)) > 1)  # once is its declaration
        if is_shipped(shader) or not may_loop(shader.source):
            return shader, width * (_OWN_COST + work)
        share = 0 if sparing else limits.RUN_WORK // 2 // self.own_stages // width
        loop_limit = max(1 << share.bit_length() >> 1, _LEAST_LOOP_LIMIT + 2 * work)
        return replace(shader, loop_limit=loop_limit), width * loop_limit

    def covering(self, x: int, y: int) -> tuple[int, ...]:
        """Enough groups for the first written resource: by texel for an image, by word for a buffer."""
        first = next((binding for _, binding in self.bound if binding.writes), None)
        if first is None:
            return (1,)
        if isinstance(first.part, BufferRange):
            return (min(limits.GROUPS, -(-self.elements[first] // (x * y))),)
        width, height = image_of(self.path, first.part.name).mip_extent(first.part.mip)
        return -(-width // x), -(-height // y), first.part.layers

    def longest(self) -> int:
        """The elements of the longest binding that is written or, failing that, read."""
        bindings = [binding for _, binding in self.bound]
        written = [binding for binding in bindings if binding.writes] or bindings
        return max(map(self.elements.__getitem__, written), default=generate.GROUP_SIZE)

    def lanes(self, bound: Bound, invocations: int, repeats: int) -> int:
        """Of a graphics stage."""
        elements = sum([self.elements[binding] for _, binding in bound if binding.slot is None])
        return max(1, min(invocations, -(-elements * invocations * repeats // _REDUNDANCY)))


def _dispatch_launch(step: Dispatch, context: _Context) -> Launch:
    groups = (SMALL_MOST,) * 3 if step.indirect else step.groups
    if step.shader:
        size = local_size(context.source("comp"))
        groups = groups or context.covering(*size)
        shader, cost = context.own("comp", math.prod(groups) * max(math.prod(size), generate.GROUP_SIZE))
        return Launch((shader,), cost, (1, 1), groups)
    lanes = context.longest()
    groups = groups or (min(_MOST_GROUPS, -(-lanes // generate.GROUP_SIZE)),)
    invocations = math.prod(groups) * generate.GROUP_SIZE
    active = min(lanes, generate.GROUP_SIZE if step.indirect else invocations)
    cost = invocations + context.cost("comp", min(lanes, invocations), active)
    return Launch((context.shader("comp", stages.compute_source),), cost, (1, lanes), groups)


def _trace_launch(step: TraceRays, context: _Context) -> Launch:
    size = (SMALL_MOST,) * 3 if step.indirect else step.size
    if not step.shader:
        lanes = context.longest()
        size = size or (min(limits.GROUPS, lanes),)
        rays = math.prod(size)
        cost = rays + context.cost("rgen", min(lanes, rays), 1 if step.indirect else min(lanes, rays))
        return Launch((context.shader("rgen", stages.ray_generation_source),), cost, (1, lanes), size)
    size, called = size or context.covering(1, 1), [stage for stage, _ in named_shaders(step)[1:]]
    first, cost = context.own("rgen", math.prod(size), any(may_loop(context.source(s)) for s in called))
    others = [context.own(stage, math.prod(size) * (first.loop_limit or 1)) for stage in called]
    cost += sum(more for shader, more in others if shader.loop_limit)
    return Launch((first, *(shader for shader, _ in others)), cost, (1, 1), size)


def draws_points(path: Path, step: Drawn) -> bool:
    """Whether generated shaders give a point for each vertex, and not one covering triangle."""
    if not isinstance(step, Draw):
        return False
    chosen = step.vertex_buffer or step.index_buffer or step.indirect or step.byte_count
    return bool(chosen or step.vertex_count(path) != 3)


class _Front(NamedTuple):
    """The stages before the fragment shader."""

    shaders: list[Shader]
    cost: int
    fragments: int  # of one draw
    overdraw: int = 1
    lanes: int = 1
    groups: tuple[int, ...] = ()
    points: bool = False


def _names_own(context: _Context, front: Sequence[str]) -> bool:
    """A generated stage could not pass on the outputs of the step's own."""
    named = dict(named_shaders(context.step))
    lacking = [stage for stage in front if stage not in named]
    if lacking and len(lacking) < len(front):
        raise BadInput(
            f"{context.path.places()[context.step.id].capitalize()} names GLSL for some of the stages before "
            f"its fragment shader, so it needs a .{lacking[0]} shader too."
        )
    return not lacking


def _vertex_front(step: Draw, context: _Context, area: int, repeats: int) -> _Front:
    tessellated = step.tess_control is not None or step.tess_evaluation is not None
    front = ["vert", *["tesc", "tese"] * tessellated, *["geom"] * (step.geometry is not None)]
    vertices = SMALL_MOST if step.indirect else step.vertex_count(context.path)
    if step.byte_count:  # as many as any draw of the path captures
        draws = (each for each in context.path.all_steps if isinstance(each, Draw))
        captured = (context.path.buffers[ref.name].size for each in draws for ref in each.transform_feedback)
        vertices = max(captured, default=0) // stages.CAPTURED_BYTES + 1
    if _names_own(context, front):
        made, invocations = [], vertices * repeats
        for stage in front:
            made.append(context.own(stage, invocations := invocations * _AMPLIFICATION.get(stage, 1)))
        overdraw = min(_OVERDRAW, -(-invocations // repeats // 3))
        return _Front([shader for shader, _ in made], sum(cost for _, cost in made), area, overdraw)
    points, lanes = draws_points(context.path, step), 1
    if points:
        bound = [each for stage in front for each in context.of(stage)]
        lanes, area = context.lanes(bound, vertices, repeats), vertices * stages.POINT_SIZE**2
    captures = dict.fromkeys(front, 0) | {front[-1]: len(step.transform_feedback)}
    shape = len(step.vertex_buffer), points, step.depth == "write", captures["vert"]
    shaders = [context.shader("vert", stages.vertex_source, *shape)]
    if tessellated:
        shaders.append(context.shader("tesc", stages.control_source, points))
        shaders.append(context.shader("tese", stages.evaluation_source, points, captures["tese"]))
    if step.geometry is not None:
        shaders.append(context.shader("geom", stages.geometry_source, points, captures["geom"]))
    cost = sum(context.cost(stage, vertices * repeats, lanes) for stage in front)
    return _Front(shaders, cost, area, lanes=lanes, points=points)


def _mesh_front(step: DrawMesh, context: _Context, area: int, repeats: int) -> _Front:
    front = [*["task"] * (step.task is not None), "mesh"]
    groups = (SMALL_MOST,) * 3 if step.indirect else step.groups or (1,)
    count = math.prod(groups) * repeats
    if _names_own(context, front):
        made = []
        for stage in front:
            made.append(context.own(stage, count * math.prod(local_size(context.source(stage)))))
            count *= MOST_MESH_GROUPS if made[-1][0].loop_limit else 1
        overdraw = min(_OVERDRAW, math.prod(groups))
        return _Front(
            [shader for shader, _ in made], sum(cost for _, cost in made), area, overdraw, 1, groups
        )
    shaders = [context.shader("task", stages.task_source)] if step.task is not None else []
    shaders.append(context.shader("mesh", stages.mesh_source, step.task is not None, step.depth == "write"))
    return _Front(
        shaders, count + sum(context.cost(stage, repeats, 1) for stage in front), area, 1, 1, groups
    )


def _fragment_source(body: generate.Body, placed: Placed, context: _Context, has_digests: bool) -> str:
    inside, phase, path, bound = placed.inside, placed.phase, context.path, context.of("frag")
    assert inside and phase and isinstance(placed.step, Drawn)
    layer = "gl_ViewIndex" if phase.view_mask else "0"
    attachments = [
        stages.input_attachment(path, number, inside.input_index(placed.subpass, binding.slot), part)
        if binding.role == Role.INPUT
        else generate.own_pixel(path, number, binding, layer)
        for number, binding in bound
        if binding.slot is not None and isinstance(part := binding.part, ImageRange)
    ]
    outputs = [inside.slots[each.slot].format for each in phase.color]
    sets_depth = bool(bound and not outputs and phase.depth and placed.step.depth == "write")
    return stages.fragment_source(body, attachments, outputs, has_digests, sets_depth)


def _draw_launch(placed: Placed, step: Drawn, context: _Context) -> Launch:
    assert placed.inside
    area, repeats = math.prod(placed.inside.area), step.count * step.indirect_draws(context.path)
    if isinstance(step, DrawMesh):
        front = _mesh_front(step, context, area, repeats)
    else:
        assert isinstance(step, Draw)
        repeats *= SMALL_MOST if step.indirect else 1  # instances
        front = _vertex_front(step, context, area, repeats)
    lanes = context.lanes(context.of("frag"), front.fragments, repeats)
    shaded = front.fragments * repeats * front.overdraw
    if step.fragment.shader:
        fragment, more = context.own("frag", shaded)
    else:
        fragment = context.shader("frag", _fragment_source, placed, context, not front.shaders[0].name)
        more = context.cost("frag", shaded, lanes)
    shaders = *front.shaders, fragment
    return Launch(shaders, front.cost + more, (front.lanes, lanes), front.groups, front.points)


def color_states(inside: Pass, subpass: int, step: Drawn) -> tuple[tuple[bool, bool], ...]:
    """For each colour attachment, whether the draw blends into it and whether it writes it."""
    names = [inside.slots[bound.slot].part.name for bound in inside.phases[subpass].color]
    blended = names if step.blend is True else step.blend or ()
    return tuple((name in blended, name not in step.unwritten) for name in names)


class Launches:
    """Works out each launch once. Steps that differ only in which resources they bind share one."""

    def __init__(self, path: Path, guards: Mapping[str, Guard]) -> None:
        self._path, self._guards, self._own_stages = path, guards, len(list(own_stages(path)))
        self._numbers: dict[object, int] = {}
        self._bindings = Memo[MemoryAccess, Binding | None](lambda use: next(iter(bindings_of([use])), None))
        self._elements = Memo(partial(_elements, path))
        self._declarations = Memo(self._declaration)
        self._targets = Memo(self._target)
        self._generated = defaultdict[object, dict[str, Shader]](dict)
        self._known: dict[object, Launch] = {}

    def _declaration(self, binding: Binding) -> int:
        """A number for all that the source of a generated shader says of a binding."""
        part = binding.part
        if isinstance(part, BufferRange):
            guard = self._guards.get(part.name)
            key: object = binding.role is Role.UNIFORM and part.size, guard and guard.contents
        else:
            image, some = image_of(self._path, part.name), generate.slices(self._path, part)
            key = part.aspects, part.layers > 1, image.format, image.samples, image.is_3d, some
        key = key, binding.stage, binding.role, binding.reads, binding.writes, binding.slot, binding.format
        return self._numbers.setdefault(key, len(self._numbers))

    def _target(self, subpass: tuple[Pass, int]) -> int:
        """A number for what a pipeline says of its subpass. A render pass object is like no other."""
        inside = subpass[0]
        formats = tuple(
            (slot.format, image_of(self._path, slot.part.name).samples, slot.feedback_loop)
            for slot in inside.slots
        )
        return self._numbers.setdefault(
            (inside.phases, formats) if inside.dynamic else subpass, len(self._numbers)
        )

    def bindings(self, accesses: Accesses) -> tuple[Binding, ...]:
        return tuple(filter(None, map(self._bindings.__getitem__, accesses)))

    def _of_draw(self, placed: Placed, step: Drawn) -> tuple[tuple[object, ...], tuple[object, ...]]:
        """What its pipeline depends on besides the bindings, and what only its cost does."""
        path, inside = self._path, placed.inside
        assert inside
        colors = (step.blend or step.unwritten) and color_states(inside, placed.subpass, step)
        state = step.fragment.shader, step.depth, step.stencil, colors, self._targets[inside, placed.subpass]
        sizes = step.count, inside.area, step.indirect and step.indirect_draws(path)
        if type(step) is not Draw:
            assert isinstance(step, DrawMesh)
            return (state, step.mesh.shader, step.task and (step.task.shader,)), (sizes, step.groups)
        middle = step.tess_control, step.tess_evaluation, step.geometry
        own = middle != (None, None, None) and tuple([uses and (uses.shader,) for uses in middle])
        fetch = len(step.vertex_buffer), step.strides and vertex_rates(path, step)
        shape = draws_points(path, step), len(step.transform_feedback)
        return (state, step.vertex.shader, own, fetch, shape), (
            sizes,
            step.byte_count or step.vertex_count(path),
        )

    def of(self, placed: Placed, bound: tuple[Binding, ...]) -> Launch:
        step = placed.step
        written = [binding.part for binding in bound if binding.writes]
        aliases = [any(overlap(b.part, part) for part in written) for b in bound] if written else []
        state: tuple[object, ...] = (*map(self._declarations.__getitem__, bound), tuple(aliases))
        fields = step.__dict__
        sizes: tuple[object, ...] = (
            *map(self._elements.__getitem__, bound),
            fields["work"],
            not fields["indirect"],
        )
        if type(step) is Dispatch:
            state += (step.shader,)
            sizes += step.groups, step.shader and bound
        elif type(step) is TraceRays:
            state += step.op, step.shader, step.miss, step.closest_hit
            sizes += step.size, step.shader and bound
        else:
            more = self._of_draw(placed, step)  # type: ignore[arg-type]
            state, sizes = state + more[0], sizes + more[1]
        if (found := self._known.get((state, sizes))) is None:
            assert isinstance(step, Shaded)
            shared = self._guards, self._own_stages, self._elements, self._generated[state]
            context = _Context(self._path, step, list(enumerate(bound)), *shared)
            if isinstance(step, Drawn):
                found = _draw_launch(placed, step, context)
            elif isinstance(step, TraceRays):
                found = _trace_launch(step, context)
            else:
                assert isinstance(step, Dispatch)
                found = _dispatch_launch(step, context)
            self._known[state, sizes], found.state = found, state
        return found


def vertex_rates(path: Path, step: Draw) -> tuple[tuple[int, bool], ...]:
    """Each vertex buffer's stride, and whether it is stepped by instance: it is too short for each vertex."""
    if not step.strides:
        return ((VERTEX_BYTES, False),) * len(step.vertex_buffer)
    last = 0 if step.index_buffer or step.indirect or step.byte_count else step.vertex_count(path) - 1
    sizes = (buffer_range(path, ref).size for ref in step.vertex_buffer)
    return tuple((stride, stride * last >= size) for stride, size in zip(step.strides, sizes, strict=True))
