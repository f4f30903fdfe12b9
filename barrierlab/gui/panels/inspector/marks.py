"""Marks each box of the grids as needed, surplus, impossible or a repair, before it is clicked."""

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
from barrierlab.path.steps import MAIN_QUEUE
from barrierlab.spec.names import bits, members
from barrierlab.spec.scopes import supported_stages
from barrierlab.spec.tables import Access, Layout, Stage

# By field of the part, and by row.
Marks = dict[tuple[str, Any], Mark]


def fields_of(path: Path, part: Part) -> dict[type, tuple[str, ...]]:
    """For each grid that the part needs, the field of each column."""
    if part.column:
        return (
            {Stage: ("stage",), Access: ("access",)}
            if part.keys[:1] == ("accesses",)
            else {Stage: ("stage",)}
        )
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
        allowed = int(valid_accesses(getattr(record, f"{side}_stage"), is_legacy(path, part.owner)))
        marks |= {
            (f"{side}_access", bit): Mark.IMPOSSIBLE for bit in members(Access) if not bit.value & allowed
        }
    for layout in (Layout.UNDEFINED, Layout.PREINITIALIZED):  # VUID-VkImageMemoryBarrier2-newLayout-01198
        if isinstance(record, Entry) and record.old_layout != layout:
            marks["new_layout", layout] = Mark.IMPOSSIBLE
    return marks


def _foreign_stages(path: Path, part: Part) -> Iterator[Stage]:
    queue = MAIN_QUEUE
    if path.queues:
        steps = getattr(path, edits.locate(path, part.owner.id)[0])
        queue = next(placed.queue for placed in walk(path, steps) if placed.step.id == part.owner.id)
    return (bit for bit in members(Stage) if not bit & supported_stages(path.family(queue)))


def layout_marks(analysis: Analysis, part: Part) -> Marks:
    marks: Marks = {}
    record = value_at(part.owner, part.keys)
    for field in () if part.owner.disabled else fields_of(analysis.path, part).get(Layout, ()):
        layouts = analysis.layout_hints(part.owner.id, (*part.keys, field))
        if layouts.advised:
            marks[field, layouts.advised] = Mark.REPAIRS
        elif layouts.right == {getattr(record, field)}:
            marks[field, getattr(record, field)] = Mark.NEEDED
    return marks


def mask_marks(analysis: Analysis, part: Part) -> Marks:
    marks: Marks = {}
    fields = {} if part.owner.disabled or part.owner.is_work else fields_of(analysis.path, part)
    for field in (*fields.get(Stage, ()), *fields.get(Access, ())):
        hints = analysis.hints(part.owner.id, (*part.keys, field))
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
    foreign = list(_foreign_stages(analysis.path, part)) if fields else []
    return marks | {(field, bit): Mark.IMPOSSIBLE for field in fields.get(Stage, ()) for bit in foreign}
