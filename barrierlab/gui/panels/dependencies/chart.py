"""The analysis laid out as a chart: a column for each step, and a lane for each stage. No Qt."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import NamedTuple

from barrierlab.analysis.check import Analysis
from barrierlab.analysis.findings import Finding, Report, StepAccess
from barrierlab.analysis.views import Scopes, Visit
from barrierlab.path import steps as ops
from barrierlab.path.legacy import as_issued
from barrierlab.path.memory import BufferRange, region, spans
from barrierlab.path.mentions import Keys
from barrierlab.path.model import Path
from barrierlab.path.parts import Ref
from barrierlab.spec.names import bits, mask_text, members
from barrierlab.spec.scopes import STAGE_SHORTHANDS, named_stages
from barrierlab.spec.tables import Layout, Stage

TRANSITION, OUTSIDE = "Layout, ownership", "Presentation"
StageRow = Stage | str


def lane_of(side: StepAccess) -> StageRow:
    return side.stage or (TRANSITION if side.is_transition else OUTSIDE)


def letters(sides: tuple[StepAccess, ...]) -> str:
    if all(side.is_transition for side in sides):
        return "T"
    return "R" * any(not side.writes for side in sides) + "W" * any(side.writes for side in sides)


def fault_sign(faults: Sequence[Finding]) -> str:
    return "!" if any(fault.certain for fault in faults) else "?" if faults else ""


def part_text(side: StepAccess) -> str:
    part = side.part
    if isinstance(part, BufferRange):
        return f"bytes {part.offset}..{part.end}"
    runs = (("mip", part.mip, part.mips), ("layer", part.layer, part.layers))
    words = (f"{noun} {first}" if n == 1 else f"{noun}s {first}–{first + n - 1}" for noun, first, n in runs)
    return ", ".join([mask_text(part.aspects).lower(), *words])


def side_text(side: StepAccess) -> str:
    how = (
        f"{mask_text(side.access)} in {mask_text(side.stage)}, {side.role}" if side.stage else str(side.role)
    )
    return f"{'Writes' if side.writes else 'Reads'} {side.part.name} ({part_text(side)}): {how}"


class Column(NamedTuple):
    step: ops.Step
    number: str
    cells: dict[StageRow, tuple[StepAccess, ...]]
    stages: tuple[Stage, Stage] | None  # what a synchronizing step names as source and as destination


def _masks(path: Path, step: ops.Step) -> list[tuple[Stage, Stage]]:
    step = as_issued(path, step)
    if isinstance(step, ops.Submit):
        return [(use.stage, Stage.NONE) for use in step.signal] + [
            (Stage.NONE, use.stage) for use in step.wait
        ]
    if isinstance(step, ops.WaitEvent):
        return [(Stage.NONE, Stage.NONE)]
    held = (*getattr(step, "barriers", ()), *getattr(step, "dependencies", ()))
    return [(masks.src_stage, masks.dst_stage) for masks in held]


@dataclass(frozen=True)
class Chart:
    columns: tuple[Column, ...]
    lanes: tuple[StageRow, ...]
    at: dict[int, int]  # each step's column, by id
    hazards: dict[int, list[Finding]]  # by the column of either end
    resources: tuple[str, ...]
    misuses: dict[int, list[Finding]]  # invalid or undefined uses of a resource, such as in a wrong layout

    def faults_at(self, column: int, resource: str) -> list[Finding]:
        """What is wrong with a step's use of a resource: as the second half of a hazard, or by itself."""
        step = self.columns[column].step.id
        found = (*self.hazards.get(column, ()), *self.misuses.get(column, ()))
        return [each for each in found if (each.second, each.resource) == (step, resource)]


def chart_of(analysis: Analysis, report: Report) -> Chart:
    """A stage gets a lane if anything runs in it, or if a mask names it by its own name."""
    path, columns, named = analysis.path, [], Stage.NONE
    for prefix, steps in (("S", path.setup), ("", path.steps)):
        for number, step in enumerate(steps, 1):
            cells: dict[StageRow, tuple[StepAccess, ...]] = {}
            for side in () if step.disabled else analysis.sides(step.id):
                cells[lane_of(side)] = (*cells.get(lane_of(side), ()), side)
            stages = None
            if not step.disabled and (masks := _masks(path, step)):
                src, dst = (reduce(or_, each) for each in zip(*masks, strict=True))
                named |= src | dst
                stages = named_stages(src), named_stages(dst)
            columns.append(Column(step, f"{prefix}{number}", cells, stages))
    used = {lane for column in columns for lane in column.cells}
    used.update(bit for bit in bits(named) if bit not in STAGE_SHORTHANDS and named_stages(bit))
    at = {column.step.id: n for n, column in enumerate(columns)}
    hazards: dict[int, list[Finding]] = {}
    misuses: dict[int, list[Finding]] = {}
    for finding in report.findings:
        if finding.kind.is_hazard and finding.first in at and finding.second in at:
            for end in {finding.first, finding.second}:
                hazards.setdefault(at[end], []).append(finding)
        elif finding.kind.is_fault and finding.resource and finding.second in at:
            misuses.setdefault(at[finding.second], []).append(finding)
    touched = (side.part.name for column in columns for sides in column.cells.values() for side in sides)
    lanes = tuple(lane for lane in (*members(Stage), TRANSITION, OUTSIDE) if lane in used)
    return Chart(tuple(columns), lanes, at, hazards, tuple(dict.fromkeys(touched)), misuses)


class Reach(NamedTuple):
    """A barrier's scopes by cell. True where the access scope holds an access of the cell too.

    A covered write does not make up for a read beside it that is left to race.
    """

    column: int
    scopes: Scopes
    cells: dict[tuple[int, StageRow], bool]


def _races(chart: Chart, side: StepAccess) -> bool:
    return any(side in (each.earlier, each.later) for each in chart.hazards.get(chart.at[side.step], ()))


def reach_of(analysis: Analysis, chart: Chart, step: int, keys: Keys) -> Reach | None:
    scopes = analysis.scopes(step, keys) if step in chart.at else None
    if scopes is None:
        return None
    cells: dict[tuple[int, StageRow], bool] = {}
    exposed: set[tuple[int, StageRow]] = set()
    for sides, covered in ((scopes.first, set(scopes.available)), (scopes.second, set(scopes.visible))):
        for side in (side for side in sides if side.step in chart.at):
            cell = chart.at[side.step], lane_of(side)
            cells[cell] = cells.get(cell, False) or side in covered
            if side not in covered and _races(chart, side):
                exposed.add(cell)
    cells |= dict.fromkeys(exposed, False)
    return Reach(chart.at[step], scopes, cells)


class LayoutRun(NamedTuple):
    """From `column` on, until the next run, the image is in these layouts. Its parts may differ."""

    column: int
    layouts: tuple[Layout, ...]

    @property
    def text(self) -> str:
        return " + ".join(layout.removesuffix("_OPTIMAL") for layout in self.layouts)


@dataclass(frozen=True)
class ResourceHistory:
    resource: str
    visits: tuple[Visit, ...]
    by_column: dict[int, list[Visit]]
    runs: tuple[LayoutRun, ...]

    def run_at(self, column: int) -> int:
        """The index of the run that holds a column; -1 before the first."""
        return bisect_right(self.runs, column, key=lambda run: run.column) - 1


def _layout_runs(path: Path, name: str, by_column: dict[int, list[Visit]]) -> Iterator[LayoutRun]:
    """Only transitions change a layout. What a command assumes of it may be wrong."""
    if (image := path.image(name)) is None:
        return
    cells = [(*span, image.layout) for span in spans(path, region(path, Ref(name=name)))]
    last: tuple[Layout, ...] = ()
    for column in sorted(by_column):
        for visit in by_column[column]:
            for start, end in spans(path, visit.side.part) if visit.old_layout else ():
                pieces = (
                    piece
                    for lo, hi, old in cells
                    for piece in (
                        (lo, min(hi, start), old),
                        (max(lo, start), min(hi, end), visit.layout or old),
                        (max(lo, end), hi, old),
                    )
                )
                cells = [(lo, hi, layout) for lo, hi, layout in pieces if lo < hi]
        layouts = tuple(dict.fromkeys(layout for _, _, layout in cells))
        if set(layouts) != set(last):
            yield LayoutRun(column, last := layouts)


def history_of(analysis: Analysis, chart: Chart, resource: str) -> ResourceHistory:
    visits = tuple(visit for visit in analysis.history(resource) if visit.side.step in chart.at)
    by_column: dict[int, list[Visit]] = {}
    for visit in visits:
        by_column.setdefault(chart.at[visit.side.step], []).append(visit)
    return ResourceHistory(
        resource, visits, by_column, tuple(_layout_runs(analysis.path, resource, by_column))
    )


def layout_text(visit: Visit) -> str:
    return " > ".join(filter(None, [visit.old_layout, visit.layout]))
