"""The shaders of one dispatch or draw, how widely they run, and what that costs."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from barrierlab.analysis.compile.accesses import Binding
from barrierlab.analysis.compile.stream import Placed
from barrierlab.lowering.contents import SMALL_MOST
from barrierlab.lowering.shaders import generate
from barrierlab.lowering.shaders.compiler import Shader
from barrierlab.lowering.shaders.loop_limit import may_loop
from barrierlab.lowering.shaders.own import is_shipped, local_size, own_shader
from barrierlab.path import limits
from barrierlab.path import steps as ops
from barrierlab.path.commands.base import Role
from barrierlab.path.memory import BufferRange, ImageRange, image_of
from barrierlab.path.model import Path
from barrierlab.spec.formats import is_integer
from barrierlab.spec.tables import Stage

_MOST_GROUPS = 4096
_REDUNDANCY = 1 << 18  # accesses that a graphics stage may spend on running its lanes more than once
_NARROWEST = 1024  # a GPU is no faster with fewer invocations than this
_LEAST_FUEL = 256
_OVERDRAW = 8  # assumed of a step's own vertex shader, at most
_OWN_COST = 32  # of one invocation of a step's own GLSL, besides `work`

Bound = Sequence[tuple[int, Binding]]


@dataclass(frozen=True)
class Launch:
    shaders: tuple[Shader, ...]
    cost: int  # invocations times iterations
    lanes: tuple[int, int]  # of the vertex stage, and of the fragment or compute stage
    groups: tuple[int, ...] = ()
    points: bool = False


def _elements(path: Path, binding: Binding) -> int:
    part = binding.part
    if isinstance(part, BufferRange):
        return max(1, part.size // (16 if binding.role == Role.UNIFORM else 4))
    image = image_of(path, part.name)
    return sum(math.prod(image.mip_extent(mip.mip)) for mip in part.each_mip()) * part.layers * image.samples


def _cost(path: Path, bound: Bound, invocations: int, lanes: int, work: int) -> int:
    shares = ((b, -(-_elements(path, b) // lanes)) for _, b in bound if b.role != Role.INPUT)
    accesses = sum(share if binding.writes else min(share, generate.MOST_READS) for binding, share in shares)
    return max(invocations, _NARROWEST) * (1 + work + accesses)


class Context(NamedTuple):
    """What a step's shaders need to know of the rest of the path."""

    place: str
    small: Collection[str]  # the buffers that take only small words
    own_stages: int  # how many stages of the path name their own GLSL


def _own(
    path: Path, name: str, stage: str, bound: Bound, invocations: int, work: int, context: Context
) -> tuple[Shader, int]:
    """Half of a run's limit is shared out as fuel, and a loop that outlasts its fuel ends."""
    width = max(invocations, _NARROWEST)
    shader = own_shader(path, name, stage, bound, context.place)
    work *= len(re.findall(r"\bwork\b", shader.source)) > 1  # once is its declaration
    if is_shipped(shader) or not may_loop(shader.source):
        return shader, width * (_OWN_COST + work)
    share = limits.RUN_WORK // 2 // context.own_stages // width
    fuel = max(1 << share.bit_length() >> 1, _LEAST_FUEL + 2 * work)
    return replace(shader, fuel=fuel), width * fuel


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


def _dispatch_launch(path: Path, step: ops.Dispatch, bound: Bound, context: Context) -> Launch:
    groups = (SMALL_MOST,) * 3 if step.indirect else step.groups
    if step.shader:
        source = own_shader(path, step.shader, "comp", bound, context.place).source
        groups = groups or _covering_groups(path, bound, source)
        invocations = math.prod(groups) * max(math.prod(local_size(source)), generate.GROUP_SIZE)
        shader, cost = _own(path, step.shader, "comp", bound, invocations, step.work, context)
        return Launch((shader,), cost, (1, 1), groups)
    written = [binding for _, binding in bound if binding.writes] or [binding for _, binding in bound]
    lanes = max((_elements(path, binding) for binding in written), default=generate.GROUP_SIZE)
    groups = groups or (min(_MOST_GROUPS, -(-lanes // generate.GROUP_SIZE)),)
    invocations = math.prod(groups) * generate.GROUP_SIZE
    active = min(lanes, generate.GROUP_SIZE if step.indirect else invocations)
    cost = invocations + _cost(path, bound, min(lanes, invocations), active, step.work)
    source = generate.compute_source(generate.Body(path, bound, context.small, graphics=False))
    return Launch((Shader("comp", source, place=context.place),), cost, (1, lanes), groups)


def _lanes(path: Path, bound: Bound, invocations: int, repeats: int) -> int:
    elements = sum(_elements(path, binding) for _, binding in bound if binding.role != Role.INPUT)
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


def _draw_launch(path: Path, placed: Placed, step: ops.Draw, bound: Bound, context: Context) -> Launch:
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
            vertex_lanes = _lanes(path, of_vertex, vertices, repeats)
            fragments = vertices * generate.POINT_SIZE**2
        body = generate.Body(path, of_vertex, context.small, graphics=True)
        source = generate.vertex_source(body, len(step.vertex_buffer), points, step.depth == "write")
        vertex = Shader("vert", source, place=context.place)
        cost = _cost(path, of_vertex, vertices * repeats, vertex_lanes, step.work)
    lanes = _lanes(path, of_fragment, fragments, repeats)
    shaded = fragments * repeats * overdraw
    if step.fragment.shader:
        fragment, more = _own(path, step.fragment.shader, "frag", of_fragment, shaded, step.work, context)
    else:
        fragment = Shader(
            "frag", _fragment_source(path, placed, step, of_fragment, context.small), place=context.place
        )
        more = _cost(path, of_fragment, shaded, lanes, step.work)
    return Launch((vertex, fragment), cost + more, (vertex_lanes, lanes), points=points)


def launch_of(path: Path, placed: Placed, bound: Sequence[Binding], context: Context) -> Launch:
    step, numbered = placed.step, list(enumerate(bound))
    if isinstance(step, ops.Dispatch):
        return _dispatch_launch(path, step, numbered, context)
    assert isinstance(step, ops.Draw)
    return _draw_launch(path, placed, step, numbered, context)
