"""Works out the shaders of a dispatch or draw, how many invocations run them, and what that costs."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from barrierlab.analysis.compile.accesses import Binding, bindings_of
from barrierlab.analysis.compile.memory_access import Accesses, MemoryAccess
from barrierlab.analysis.compile.passes import Pass
from barrierlab.analysis.compile.stream import Placed
from barrierlab.lowering.contents import SMALL_MOST
from barrierlab.lowering.memo import Memo
from barrierlab.lowering.shaders import generate
from barrierlab.lowering.shaders.compiler import Shader
from barrierlab.lowering.shaders.loop_limit import may_loop
from barrierlab.lowering.shaders.own import is_shipped, local_size, own_shader
from barrierlab.path import limits
from barrierlab.path import steps as ops
from barrierlab.path.commands.base import Role
from barrierlab.path.glsl import own_stages
from barrierlab.path.memory import BufferRange, ImageRange, image_of, overlap
from barrierlab.path.model import Path
from barrierlab.spec.formats import is_integer
from barrierlab.spec.tables import Stage

_MOST_GROUPS = 4096
_REDUNDANCY = 1 << 18  # accesses that a graphics stage may spend on running its lanes more than once
_NARROWEST = 1024  # a GPU is no faster with fewer invocations than this
_LEAST_LOOP_LIMIT = 256
_OVERDRAW = 8  # assumed of a step's own vertex shader, at most
_OWN_COST = 32  # of one invocation of a step's own GLSL, besides `work`

Bound = Sequence[tuple[int, Binding]]


@dataclass(eq=False, slots=True)
class Launch:
    shaders: tuple[Shader, ...]
    cost: int  # invocations times iterations
    lanes: tuple[int, int]  # of the vertex stage, and of the fragment or compute stage
    groups: tuple[int, ...] = ()
    points: bool = False
    state: object = None  # with `shaders`, all that its pipeline depends on


def _elements(path: Path, binding: Binding) -> int:
    part = binding.part
    if isinstance(part, BufferRange):
        return max(1, part.size // (16 if binding.role == Role.UNIFORM else 4))
    image = image_of(path, part.name)
    return sum(math.prod(image.mip_extent(mip.mip)) for mip in part.each_mip()) * part.layers * image.samples


class _Context(NamedTuple):
    """What a step's shaders need to know of the rest of the path."""

    place: str
    small: Collection[str]  # the buffers that take only small words
    own_stages: int  # how many stages of the path name their own GLSL
    elements: Memo[Binding, int]
    generated: dict[str, Shader]  # by stage: those of the steps that would give the same source

    def shader(self, stage: str, source: Callable[[], str]) -> Shader:
        if stage not in self.generated:
            self.generated[stage] = Shader(stage, source(), place=self.place)
        return self.generated[stage]


def _cost(context: _Context, bound: Bound, invocations: int, lanes: int, work: int) -> int:
    accesses = 0
    for _, binding in bound:
        if binding.slot is None:
            share = -(-context.elements[binding] // lanes)
            accesses += share if binding.writes or share < generate.MOST_READS else generate.MOST_READS
    return max(invocations, _NARROWEST) * (1 + work + accesses)


def _own(
    path: Path, name: str, stage: str, bound: Bound, invocations: int, work: int, context: _Context
) -> tuple[Shader, int]:
    """Half of a run's limit is shared out among such shaders, and a loop that needs more ends."""
    width = max(invocations, _NARROWEST)
    shader = own_shader(path, name, stage, bound, context.place)
    work *= len(re.findall(r"\bwork\b", shader.source)) > 1  # once is its declaration
    if is_shipped(shader) or not may_loop(shader.source):
        return shader, width * (_OWN_COST + work)
    share = limits.RUN_WORK // 2 // context.own_stages // width
    loop_limit = max(1 << share.bit_length() >> 1, _LEAST_LOOP_LIMIT + 2 * work)
    return replace(shader, loop_limit=loop_limit), width * loop_limit


def _covering_groups(path: Path, bound: Bound, source: str) -> tuple[int, ...]:
    """Enough to cover the first resource that is written: by texel for an image, by word for a buffer."""
    first = next((binding for _, binding in bound if binding.writes), None)
    if first is None:
        return (1,)
    x, y = local_size(source)
    if isinstance(first.part, BufferRange):
        return (min(limits.GROUPS, -(-_elements(path, first) // (x * y))),)
    width, height = image_of(path, first.part.name).mip_extent(first.part.mip)
    return -(-width // x), -(-height // y), first.part.layers


def _dispatch_launch(path: Path, step: ops.Dispatch, bound: Bound, context: _Context) -> Launch:
    groups = (SMALL_MOST,) * 3 if step.indirect else step.groups
    if step.shader:
        source = own_shader(path, step.shader, "comp", bound, context.place).source
        groups = groups or _covering_groups(path, bound, source)
        invocations = math.prod(groups) * max(math.prod(local_size(source)), generate.GROUP_SIZE)
        shader, cost = _own(path, step.shader, "comp", bound, invocations, step.work, context)
        return Launch((shader,), cost, (1, 1), groups)
    written = [binding for _, binding in bound if binding.writes] or [binding for _, binding in bound]
    lanes = max((context.elements[binding] for binding in written), default=generate.GROUP_SIZE)
    groups = groups or (min(_MOST_GROUPS, -(-lanes // generate.GROUP_SIZE)),)
    invocations = math.prod(groups) * generate.GROUP_SIZE
    active = min(lanes, generate.GROUP_SIZE if step.indirect else invocations)
    cost = invocations + _cost(context, bound, min(lanes, invocations), active, step.work)
    shader = context.shader(
        "comp", lambda: generate.compute_source(generate.Body(path, bound, context.small, graphics=False))
    )
    return Launch((shader,), cost, (1, lanes), groups)


def _lanes(context: _Context, bound: Bound, invocations: int, repeats: int) -> int:
    elements = sum([context.elements[binding] for _, binding in bound if binding.slot is None])
    return max(1, min(invocations, -(-elements * invocations * repeats // _REDUNDANCY)))


def _fragment_source(path: Path, placed: Placed, step: ops.Draw, bound: Bound, small: Collection[str]) -> str:
    assert placed.inside and placed.phase
    slots, phase = placed.inside.slots, placed.phase
    indices = [each.slot for each in phase.input]
    inputs = [
        (number, indices.index(binding.slot), binding.part)
        for number, binding in bound
        if binding.slot is not None and isinstance(binding.part, ImageRange)
    ]
    outputs = [is_integer(image_of(path, slots[each.slot].part.name).format) for each in phase.color]
    sets_depth = bool(bound and not outputs and phase.depth and step.depth == "write")
    body = generate.Body(path, bound, small, graphics=True)
    return generate.fragment_source(path, body, inputs, outputs, not step.vertex.shader, sets_depth)


def draws_points(path: Path, step: ops.Draw) -> bool:
    """Whether a generated vertex shader gives a point for each vertex, and not one covering triangle."""
    return bool(step.vertex_buffer or step.index_buffer or step.indirect or step.vertex_count(path) != 3)


def _draw_launch(path: Path, placed: Placed, step: ops.Draw, bound: Bound, context: _Context) -> Launch:
    assert placed.inside
    of_vertex, of_fragment = (
        [each for each in bound if each[1].stage == stage]
        for stage in (Stage.VERTEX_SHADER, Stage.FRAGMENT_SHADER)
    )
    vertices = SMALL_MOST if step.indirect else step.vertex_count(path)
    repeats = step.count * (SMALL_MOST if step.indirect else 1)
    fragments = math.prod(placed.inside.area)
    points, vertex_lanes, overdraw = False, 1, 1
    if step.vertex.shader:
        overdraw = min(_OVERDRAW, -(-vertices // 3))
        vertex, cost = _own(
            path, step.vertex.shader, "vert", of_vertex, vertices * repeats, step.work, context
        )
    else:
        points = draws_points(path, step)
        if points:
            vertex_lanes = _lanes(context, of_vertex, vertices, repeats)
            fragments = vertices * generate.POINT_SIZE**2
        shape = len(step.vertex_buffer), points, step.depth == "write"
        vertex = context.shader(
            "vert",
            lambda: generate.vertex_source(generate.Body(path, of_vertex, context.small, True), *shape),
        )
        cost = _cost(context, of_vertex, vertices * repeats, vertex_lanes, step.work)
    lanes = _lanes(context, of_fragment, fragments, repeats)
    shaded = fragments * repeats * overdraw
    if step.fragment.shader:
        fragment, more = _own(path, step.fragment.shader, "frag", of_fragment, shaded, step.work, context)
    else:
        fragment = context.shader(
            "frag", lambda: _fragment_source(path, placed, step, of_fragment, context.small)
        )
        more = _cost(context, of_fragment, shaded, lanes, step.work)
    return Launch((vertex, fragment), cost + more, (vertex_lanes, lanes), points=points)


class Launches:
    """Works out each launch once. Steps that differ only in which resources they bind share one."""

    def __init__(self, path: Path, small: Collection[str] = ()) -> None:
        self._path, self._small, self._own_stages = path, small, len(list(own_stages(path)))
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
            key: object = binding.role is Role.UNIFORM and part.size, part.name in self._small
        else:
            image = image_of(self._path, part.name)
            key = part.aspects, part.layers > 1, image.format, image.samples
        key = key, binding.stage, binding.role, binding.reads, binding.writes, binding.slot
        return self._numbers.setdefault(key, len(self._numbers))

    def _target(self, subpass: tuple[Pass, int]) -> int:
        """A number for what a pipeline says of its subpass. A render pass object is like no other."""
        inside = subpass[0]
        images = [image_of(self._path, slot.part.name) for slot in inside.slots]
        formats = tuple((image.format, image.samples) for image in images)
        return self._numbers.setdefault(
            (inside.phases, formats) if inside.dynamic else subpass, len(self._numbers)
        )

    def bindings(self, accesses: Accesses) -> tuple[Binding, ...]:
        return tuple(filter(None, map(self._bindings.__getitem__, accesses)))

    def of(self, placed: Placed, bound: tuple[Binding, ...]) -> Launch:
        path, step = self._path, placed.step
        assert isinstance(step, ops.Draw | ops.Dispatch)
        written = [binding.part for binding in bound if binding.writes]
        aliases = [any(overlap(b.part, part) for part in written) for b in bound] if written else []
        state: tuple[object, ...] = (*map(self._declarations.__getitem__, bound), tuple(aliases))
        sizes: tuple[object, ...] = (*map(self._elements.__getitem__, bound), step.work, bool(step.indirect))
        if isinstance(step, ops.Dispatch):
            state += (step.shader,)
            sizes += step.groups, step.shader and bound
        else:
            assert placed.inside
            state += (
                step.vertex.shader,
                step.fragment.shader,
                len(step.vertex_buffer),
                draws_points(path, step),
            )
            state += step.drawing(), self._targets[placed.inside, placed.subpass]
            sizes += step.count, step.vertex_count(path), placed.inside.area
        if (found := self._known.get((state, sizes))) is None:
            shared = self._small, self._own_stages, self._elements, self._generated[state]
            numbered, context = list(enumerate(bound)), _Context(path.places()[step.id], *shared)
            found = (
                _dispatch_launch(path, step, numbered, context)
                if isinstance(step, ops.Dispatch)
                else _draw_launch(path, placed, step, numbered, context)
            )
            self._known[state, sizes], found.state = found, state
        return found
