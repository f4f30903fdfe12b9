"""Finds the parts of `readback` that no step writes, whose hash says nothing about the frame."""

from collections.abc import Sequence

from barrierlab.analysis.compile.accesses import Resolver
from barrierlab.analysis.compile.memory_access import MemoryAccess
from barrierlab.analysis.compile.ranges import overlaps
from barrierlab.analysis.compile.stream import walk
from barrierlab.path.memory import Region, overlap, part_text, region, spans_within
from barrierlab.path.model import Path
from barrierlab.path.steps import Step


def _unwritten(path: Path, parts: list[Region], steps: Sequence[Step]) -> list[Region]:
    resolver = Resolver(path)
    space = resolver.aliasing.space

    def is_written(part: Region, use: MemoryAccess) -> bool:
        if part.name == use.part.name:
            return overlap(part, use.part)
        return space(part.name) == space(use.part.name) and overlaps(spans_within(path, part), use.spans)

    for placed in reversed(walk(path, steps) if parts else ()):
        if not parts:
            break
        written = [use for use in resolver.accesses(placed) if use.writes]
        parts = [part for part in parts if not any(is_written(part, use) for use in written)]
    return parts


def _listed(path: Path, parts: list[Region]) -> str:
    return " or ".join(part_text(path, part) for part in parts)


def says_nothing(path: Path) -> str | None:
    """Why the hash cannot judge the frame, if the frame writes nothing of what is read back."""
    parts = [region(path, ref) for ref in path.readback]
    if parts and _unwritten(path, parts, path.steps) == parts:
        return f"No step of the frame writes {_listed(path, parts)}, so the hash says nothing about it."
    return None


def unwritten_notes(path: Path) -> tuple[str, ...]:
    """For a hash that holds, beside the frame's output, something that not even setup writes."""
    parts = _unwritten(path, [region(path, ref) for ref in path.readback], path.steps)
    parts = _unwritten(path, parts, path.setup)
    return (f"No step writes {_listed(path, parts)}, which is part of the hash.",) if parts else ()
