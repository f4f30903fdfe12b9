"""What the grids say of each box before it is clicked."""

from collections.abc import Iterator
from typing import Any

from barrierlab.analysis.check import Analysis
from barrierlab.analysis.compile.stream import walk
from barrierlab.analysis.validity.masks import valid_accesses
from barrierlab.gui.panels.inspector.parts import Part
from barrierlab.gui.widgets.mask_grid import Mark
from barrierlab.path import edits
from barrierlab.path.legacy import is_legacy
from barrierlab.path.mentions import value_at
from barrierlab.path.model import Path
from barrierlab.path.parts import Entry
from barrierlab.spec.names import bits, members
from barrierlab.spec.scopes import supported_stages
from barrierlab.spec.tables import Access, Layout, Stage

# By field of the part, and by row.
Marks = dict[tuple[str, Any], Mark]


def fields_of(path: Path, part: Part) -> dict[type, tuple[str, ...]]:
    """For each grid that the part needs, the field of each column."""
    if part.column:
        return {Stage: ("stage",)}
    record = value_at(part.owner, part.keys)
    fields: dict[type, tuple[str, ...]] = {
        Stage: ("src_stage", "dst_stage"),
        Access: ("src_access", "dst_access"),
    }
    if isinstance(record, Entry) and record.resource and path.image(record.resource.name):
        fields[Layout] = ("old_layout", "new_layout")
    return fields


def impossible_pairs(path: Path, part: Part) -> Marks:
    """Needs no analysis, so these show at once."""
    if part.column:
        return {}
    record = value_at(part.owner, part.keys)
    marks: Marks = {}
    for side in ("src", "dst"):
        allowed = valid_accesses(getattr(record, f"{side}_stage"), is_legacy(path, part.owner))
        marks |= {(f"{side}_access", bit): Mark.IMPOSSIBLE for bit in members(Access) if not bit & allowed}
    for layout in (Layout.UNDEFINED, Layout.PREINITIALIZED):  # VUID-VkImageMemoryBarrier2-newLayout-01198
        if isinstance(record, Entry) and record.old_layout != layout:
            marks["new_layout", layout] = Mark.IMPOSSIBLE
    return marks


def _foreign_stages(path: Path, part: Part) -> Iterator[Stage]:
    if path.queues:
        steps = getattr(path, edits.locate(path, part.owner.id)[0])
        queue = next(placed.queue for placed in walk(path, steps) if placed.step.id == part.owner.id)
        yield from (bit for bit in members(Stage) if not bit & supported_stages(path.family(queue)))


def hinted(analysis: Analysis, part: Part) -> Marks:
    marks: Marks = {}
    if part.owner.disabled:
        return marks
    path, id, record = analysis.path, part.owner.id, value_at(part.owner, part.keys)
    for kind, fields in fields_of(path, part).items():
        for field in fields:
            if kind is Layout:
                layouts = analysis.layout_hints(id, (*part.keys, field))
                if layouts.advised:
                    marks[field, layouts.advised] = Mark.REPAIRS
                elif layouts.right == {getattr(record, field)}:
                    marks[field, getattr(record, field)] = Mark.NEEDED
                continue
            hints = analysis.hints(id, (*part.keys, field))
            for mask, mark in (
                (hints.needed, Mark.NEEDED),
                (hints.surplus, Mark.SURPLUS),
                (hints.too_wide, Mark.TOO_WIDE),
                (hints.narrower, Mark.INSTEAD),
                (hints.spare, Mark.SPARE),
                (hints.unknown, Mark.UNKNOWN),
                (hints.repairs, Mark.WIDER if hints.advised else Mark.REPAIRS),
                (hints.advised, Mark.REPAIRS),
            ):
                marks |= {(field, bit): mark for bit in bits(mask)}
            if kind is Stage:
                marks |= {(field, bit): Mark.IMPOSSIBLE for bit in _foreign_stages(path, part)}
    return marks
