"""Checks a path against the limits of a run, before anything slow is done."""

from collections import Counter
from itertools import chain
from typing import NamedTuple

from barrierlab import progress
from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.compile.memory_access import MemoryAccess
from barrierlab.errors import BadInput
from barrierlab.lowering.memo import Memo
from barrierlab.lowering.shaders.launch import Launches
from barrierlab.path import limits
from barrierlab.path import steps as ops
from barrierlab.path.commands.base import Role
from barrierlab.path.commands.ray_tracing import TraceRays
from barrierlab.path.commands.shaders import DrawMesh, Drawn
from barrierlab.path.memory import byte_size, in_bounds, region
from barrierlab.path.model import Image, Path
from barrierlab.path.parts import Ref


class _Limit(NamedTuple):
    most: int
    what: str


_MEMORY = _Limit(limits.RUN_RESOURCE_BYTES, "bytes of resources and readback")
_TRANSFERS = _Limit(limits.RUN_TRANSFER_BYTES, "bytes of fills, clears, copies and load ops")
_DRAWS = _Limit(limits.RUN_DRAW_CALLS, "draw calls")
_WORK = _Limit(limits.RUN_WORK, "shader iterations (invocations times `work` and accesses)")
_SHADED = {ops.Dispatch, ops.Draw, DrawMesh, TraceRays}
_TRANSFERRING = Role.TARGET, Role.LOAD


def check_limits(source: Path | Frame) -> None:
    """Raises `BadInput`, with the step at which the setup and one frame pass a limit.

    What is out of range adds nothing: the path is refused for that instead.
    """
    compiled = source if isinstance(source, Frame) else Frame(source)
    path, items = compiled.path, [*chain(*compiled.streams)]
    totals, launches, counted = Counter[_Limit](), Launches(path, {}), set(path.swapchain_images)

    def add(limit: _Limit, amount: int, step: int | None) -> None:
        totals[limit] += amount
        if totals[limit] > limit.most:
            place = "its `readback`" if step is None else path.places()[step]
            raise BadInput(
                f"Up to {place}, this path needs {totals[limit]:,} {limit.what}, "
                f"and a run may have {limit.most:,}."
            )

    def add_resource(name: str, step: int | None) -> None:
        if name not in counted:
            counted.add(name)
            declared = path.resource(name)
            samples = declared.samples if isinstance(declared, Image) else 1
            copies = path.frames_in_flight if declared.per_frame else 1
            add(_MEMORY, byte_size(path, region(path, Ref(name=name))) * samples * copies, step)

    for placed, _ in items:
        if isinstance(placed.step, Drawn):
            add(_DRAWS, placed.step.count, placed.id)
    fitting = set[MemoryAccess]()
    transferred = Memo[MemoryAccess, int](
        lambda use: byte_size(path, use.part) if use.role in _TRANSFERRING else 0
    )
    for placed, found in progress.tracked(items, "Checking the limits of a run"):
        step, new = placed.step, [use for use in found if use not in fitting]
        if not all(in_bounds(path, use.part) for use in new):
            continue
        fitting.update(new)
        for use in new:
            add_resource(use.part.name, step.id)
        if amount := sum(map(transferred.__getitem__, found)):
            add(_TRANSFERS, amount, step.id)
        if type(step) in _SHADED and (placed.phase or not step.in_pass):
            add(_WORK, launches.of(placed, launches.bindings(found)).cost, step.id)
    for ref in path.readback:
        add_resource(ref.name, None)
        if in_bounds(path, part := region(path, ref)):
            add(_MEMORY, byte_size(path, part), None)
