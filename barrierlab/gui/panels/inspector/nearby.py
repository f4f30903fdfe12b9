"""The stages, accesses and layouts of the steps around a barrier: the rows that its grids open with.

It needs no analysis, so the rows are there before the pointer is. No Qt.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from barrierlab.errors import BadInput
from barrierlab.gui.panels.inspector.parts import Part
from barrierlab.path import steps as ops
from barrierlab.path.mentions import mentions, value_at
from barrierlab.path.model import Path
from barrierlab.path.parts import Entry
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import aspects
from barrierlab.spec.names import bits
from barrierlab.spec.scopes import FRAGMENT_TESTS
from barrierlab.spec.tables import Access, Layout, Stage

_FARTHEST = 150  # steps each way. What lies further shows once analysis advises it
_USERS = 2  # each way

Use = tuple[Stage, Access, Layout | None]

_COLOR: Use = (
    Stage.COLOR_ATTACHMENT_OUTPUT,
    Access.COLOR_ATTACHMENT_READ | Access.COLOR_ATTACHMENT_WRITE,
    Layout.COLOR_ATTACHMENT_OPTIMAL,
)
_DEPTH: Use = (
    FRAGMENT_TESTS,
    Access.DEPTH_STENCIL_ATTACHMENT_READ | Access.DEPTH_STENCIL_ATTACHMENT_WRITE,
    Layout.DEPTH_STENCIL_ATTACHMENT_OPTIMAL,
)


def _uses(path: Path, step: ops.Step, name: str | None) -> Iterator[Use]:
    """How a step uses the resource `name`, or without one, any."""
    if isinstance(step, ops.BeginRendering | ops.BeginRenderPass):
        for mention in mentions(step):
            if mention.ref and name in (None, mention.name) and (image := path.image(mention.name)):
                stages, accesses, layout = _COLOR if aspects(image.format) & Aspect.COLOR else _DEPTH
                yield stages, accesses, mention.ref.layout or layout
    elif isinstance(step, ops.Present) and name in step.images:
        yield Stage.NONE, Access.NONE, Layout.PRESENT_SRC_KHR
    elif step.is_work:
        try:
            operands = list(step.operands(path))
        except BadInput:  # analysis reports it
            return
        for usage, refs, _ in operands:
            for ref in (ref for ref in refs if name in (None, ref.name)):
                yield usage.stage, Access(sum(usage.accesses)), ref.layout or usage.layout


def _nearest(path: Path, steps: Iterable[ops.Step], name: str | None) -> Iterator[Use]:
    """Up to the next barrier on the resource that has a user before it."""
    users = 0
    for step in (step for step in steps if not step.disabled):
        if name and isinstance(step, ops.WITH_ENTRIES):
            if users and any(entry.resource and entry.resource.name == name for entry in step.barriers):
                return
        elif uses := list(_uses(path, step, name)):
            yield from uses
            if (users := users + 1) == _USERS:
                return


def nearby_rows(path: Path, part: Part) -> dict[type, set[Any]]:
    record, steps, at = value_at(part.owner, part.keys), path.all_steps, path.positions()[part.owner.id]
    name = record.resource.name if isinstance(record, Entry) and record.resource else None
    before, after = steps[max(0, at - _FARTHEST) : at][::-1], steps[at + 1 : at + _FARTHEST]
    if path.repeat and at >= len(path.setup) and name:  # the last frame's, and the next one's
        before, after = before + path.steps[:-_FARTHEST:-1], after + path.steps[:_FARTHEST]
    uses = [*_uses(path, part.owner, name)]
    sides = () if part.owner.is_work else (before,) if isinstance(part.owner, ops.Submit) else (before, after)
    for side in sides:
        uses += _nearest(path, side[:_FARTHEST], name)
    if part.column and not part.owner.is_work:
        uses.append((Stage.ALL_COMMANDS, Access.NONE, None))
    return {
        Stage: {bit for stages, _, _ in uses for bit in bits(stages)},
        Access: {bit for _, accesses, _ in uses for bit in bits(accesses)},
        Layout: {Layout.UNDEFINED, *(layout for _, _, layout in uses if layout)},
    }
