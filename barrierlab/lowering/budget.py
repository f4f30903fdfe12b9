"""The limits of a run. They are checked before anything slow is done, and only until one is passed."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from barrierlab.analysis.compile.accesses import bindings, uses
from barrierlab.analysis.compile.stream import Placed, walk
from barrierlab.errors import BadInput
from barrierlab.lowering.shaders.launch import Context, launch_of
from barrierlab.path import limits
from barrierlab.path import steps as ops
from barrierlab.path.commands.base import Role
from barrierlab.path.glsl import own_stages
from barrierlab.path.memory import byte_size, in_bounds, region
from barrierlab.path.model import SWAPCHAIN, Image, Path
from barrierlab.path.parts import Ref


class _Limit(NamedTuple):
    most: int
    what: str


_MEMORY = _Limit(limits.RUN_RESOURCE_BYTES, "bytes of resources and readback")
_TRANSFERS = _Limit(limits.RUN_TRANSFER_BYTES, "bytes of fills, clears, copies and load ops")
_DRAWS = _Limit(limits.RUN_DRAW_CALLS, "draw calls")
_WORK = _Limit(limits.RUN_WORK, "shader iterations (invocations times `work` and accesses)")


class _Meter:
    """What each step adds. What is out of range adds nothing: the path is refused for that instead."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._counted = {SWAPCHAIN}
        self._own_stages = len(list(own_stages(path)))
        self._known: dict[object, list[tuple[_Limit, int]]] = {}

    def _first_use(self, name: str) -> Iterator[tuple[_Limit, int]]:
        path, declared = self._path, self._path.resource(name)
        if name not in self._counted:
            self._counted.add(name)
            samples = declared.samples if isinstance(declared, Image) else 1
            copies = path.frames_in_flight if declared.per_frame else 1
            yield _MEMORY, byte_size(path, region(path, Ref(name=name))) * samples * copies

    def readback(self) -> Iterator[tuple[_Limit, int]]:
        for ref in self._path.readback:
            yield from self._first_use(ref.name)
            if in_bounds(self._path, part := region(self._path, ref)):
                yield _MEMORY, byte_size(self._path, part)

    def step(self, placed: Placed, place: str) -> Iterator[tuple[_Limit, int]]:
        """Large frames repeat their steps, so each distinct one is measured once in a subpass."""
        path, step = self._path, placed.step
        key = step.but(id=0, label=""), placed.inside, placed.subpass
        if key not in self._known:
            amounts = self._known[key] = []
            found = uses(path, placed)
            if not all(in_bounds(path, use.part) for use in found):
                return
            for use in found:
                yield from self._first_use(use.part.name)
                if use.role in (Role.TARGET, Role.LOAD):
                    amounts.append((_TRANSFERS, byte_size(path, use.part)))
            if isinstance(step, ops.Dispatch) or (isinstance(step, ops.Draw) and placed.phase):
                context = Context(place, (), self._own_stages)
                amounts.append((_WORK, launch_of(path, placed, bindings(path, placed), context).cost))
        yield from self._known[key]


def check_limits(path: Path) -> None:
    """Raises `BadInput`, with the step at which the setup and one frame pass a limit."""
    totals, places, meter = Counter[_Limit](), path.places(), _Meter(path)
    steps = [placed for section in (path.setup, path.steps) for placed in walk(path, section)]

    def add(limit: _Limit, amount: int, place: str) -> None:
        totals[limit] += amount
        if totals[limit] > limit.most:
            raise BadInput(
                f"Up to {place}, this path needs {totals[limit]:,} {limit.what}, "
                f"and a run may have {limit.most:,}."
            )

    for placed in steps:
        if isinstance(placed.step, ops.Draw):
            add(_DRAWS, placed.step.count, places[placed.step.id])
    for placed in (placed for placed in steps if placed.step.id in places):
        for limit, amount in meter.step(placed, places[placed.step.id]):
            add(limit, amount, places[placed.step.id])
    for limit, amount in meter.readback():
        add(limit, amount, "its `readback`")
