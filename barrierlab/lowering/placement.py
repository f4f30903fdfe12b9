"""Groups the resources that share memory, and says how a device may move them.

A device has its own sizes and alignments. Where a group holds a buffer, the path says which bytes meet, so
every offset is kept, and a device that cannot keep one says so. A group of images alone is packed anew: each
goes as low as it can without meeting one that the path keeps apart from it.
"""

from typing import NamedTuple

from barrierlab.errors import BadInput
from barrierlab.path.aliasing import Aliasing
from barrierlab.path.model import Path


class Placement(NamedTuple):
    """`begin` and `end` are the path's, counted from the start of the group."""

    name: str
    begin: int
    end: int
    room: int  # the bytes that it may take before it meets more than the path says; 0 for any number


def groups(path: Path) -> dict[str, list[Placement]]:
    """For each resource that overlaps another, all that a chain of overlaps leads to, in their order."""
    aliasing, found = Aliasing(path), dict[str, list[Placement]]()
    for first in aliasing.overlapping:
        if first in found:
            continue
        names = [first]
        for name in names:
            names += [other for other in aliasing.overlapping[name] if other not in names]
        if len({path.resource(name).per_frame for name in names}) > 1:
            raise BadInput(f"{first!r} shares memory with resources that differ from it in `per_frame`.")
        spans = {name: aliasing.bytes[name] for name in sorted(names, key=aliasing.bytes.__getitem__)}
        start, is_fixed = min(spans.values())[0], any(name in path.buffers for name in names)
        group = []
        for name, (begin, end) in spans.items():
            beyond = (
                max(its_begin, end) - begin
                for other, (its_begin, its_end) in spans.items()
                if its_end > end and (its_begin >= end or other in path.buffers)
            )
            room = min(beyond, default=0) if is_fixed and name in path.images else 0
            group.append(Placement(name, begin - start, end - start, room))
        found |= dict.fromkeys(names, group)
    return found
