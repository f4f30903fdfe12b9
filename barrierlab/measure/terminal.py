"""Results as text for a terminal."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from barrierlab.measure import plot
from barrierlab.measure.report import RULE, Report, Row, microseconds
from barrierlab.measure.results import Time

_BAR_WIDTH = 30


def print_report(report: Report, console: Console) -> None:
    """Lines are never wrapped or cut, so that a pipe gets every figure."""
    for line in _lines(report):
        console.print(line, soft_wrap=True)


def _lines(report: Report) -> Iterator[Text]:
    for source in report.sources:
        yield Text(f"{source.letter}: {source.machine}" if source.letter else source.machine, "bold")
        yield Text(source.method)
        yield from (Text(f"! {caution}", "yellow") for caution in source.cautions)
        yield from map(Text, source.notes)
    tables = [
        [[time.heading, *report.columns[1:-1]], *(report.texts(row, time)[:-1] for row in report.rows)]
        for time in Time
    ]
    aligned = iter(_aligned([line for table in tables for line in table]))
    for time in Time:
        yield Text()
        yield Text(next(aligned), "bold")
        for row in report.rows:
            line = Text(next(aligned), "cyan" if time in row.cells and row.cells[time].separated else "")
            yield line.append(f"  ! {', '.join(row.warnings)}", "yellow") if row.warnings else line
    yield Text()
    by_checks: dict[str, list[str]] = {}
    for row in report.rows:
        by_checks.setdefault(row.checks, []).append(row.label)
    for checks, labels in by_checks.items():
        yield Text(f"{checks[0].upper()}{checks[1:]}: {'; '.join(labels)}")
    if len(report.rows) > 1:
        yield Text(RULE, "dim")
    for row in report.rows:
        yield from _timeline(row)


def _timeline(row: Row) -> Iterator[Text]:
    if row.series.timeline is None:
        return
    yield Text()
    yield Text(f"GPU timeline of {row.label}", "bold")
    yield Text(row.overhead_text, "yellow")
    yield Text(plot.SUBMITS_APART, "dim")
    lines = []
    for lane in plot.lanes(row.series.timeline):
        lines.append([lane.heading, "Start µs", "Length µs", ""])
        for bar, start, end in lane.bars:
            drawn = " " * round(start * _BAR_WIDTH) + ("█" * round((end - start) * _BAR_WIDTH) or "▏")
            times = map(microseconds, (bar.start_us, bar.end_us - bar.start_us))
            lines.append([f"{bar.step:3} {bar.text}", *times, drawn])
    yield from map(Text, _aligned(lines))


def _aligned(lines: Sequence[Sequence[str]]) -> Iterator[str]:
    """The first and the last column are words; those between are numbers."""
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for first, *numbers, last in lines:
        padded = [number.rjust(width) for number, width in zip(numbers, widths[1:], strict=False) if width]
        yield "  ".join([first + " " * (widths[0] - cell_len(first)), *padded, last]).rstrip()
