"""Results as JSON, CSV and HTML files, and back."""

import csv
import dataclasses
import html
import io
import json
import os
import pathlib
import re
from typing import Any

from pydantic import ValidationError

from barrierlab.errors import BadInput
from barrierlab.files import read_text, write_atomically
from barrierlab.measure.page import page
from barrierlab.measure.report import MOST_CAMPAIGNS, Cell, Report, Row, level_of
from barrierlab.measure.results import Results, Time

FILE_BYTES = 128 << 20
SUFFIXES = (".json", ".csv", ".html")
_IN_PAGE = re.compile(r'<pre hidden id="results">([^<]*)</pre>')


def as_json(report: Report) -> dict[str, Any]:
    """The first campaign, with any others under `others`."""
    first, *others = [
        {
            **results.model_dump(mode="json", exclude={"paths"}),
            "confidence": level_of(results),
            "notes": [*source.cautions, *source.notes],
            "paths": [_path_json(row) for row in report.rows if row.results is results],
        }
        for results, source in zip(report.campaigns, report.sources, strict=True)
    ]
    return first | ({"others": others} if others else {})


def _path_json(row: Row) -> dict[str, Any]:
    cells = {str(time): row.cells.get(time) for time in Time}
    found = {
        "name": row.series.name,
        **{time: cell and dataclasses.asdict(cell.spread) for time, cell in cells.items()},
        "separated": {time: bool(cell and cell.separated) for time, cell in cells.items()},
        "ratio": {time: _ratio_json(cell) for time, cell in cells.items()},
        "verdict": {str(time): row.verdict(time) for time in Time},
        "baseline": {"label": row.baseline.label, "validation": str(row.baseline.validation)},
        **row.series.model_dump(mode="json"),
    }
    if row.series.timeline:
        found["timeline_overhead"] = _ratio_json(row.overhead)
    return found


def _ratio_json(cell: Cell | None) -> dict[str, Any] | None:
    return dataclasses.asdict(cell.ratio) if cell and cell.ratio else None


def as_csv(report: Report) -> str:
    """A line for each path, with the machine and the path's text on every line."""
    sources = {id(results): source for results, source in zip(report.campaigns, report.sources, strict=True)}
    lines = []
    for row in report.rows:
        results, series, source = row.results, row.series, sources[id(row.results)]
        line: dict[str, Any] = {"name": series.label, "title": series.title, "validation": series.validation}
        line |= {"baseline": row.baseline.label, "baseline_validation": row.baseline.validation}
        for time in Time:
            line |= {f"{time}_{key}": value for key, value in _csv_time(row, time).items()}
        line |= {"checks": row.checks, "hashes": "; ".join(f"{h} ×{n}" for h, n in series.hashes.items())}
        line |= results.model_dump(include={"started", "runs", "frames", "parts", "dropped"})
        line |= {"confidence": level_of(results), **results.machine.model_dump()}
        lines.append(line | {"notes": " ".join(source.cautions + series.notes), "path": series.text})
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(lines[0])
    writer.writerows(map(_inert, line.values()) for line in lines)
    return text.getvalue()


def _csv_time(row: Row, time: Time) -> dict[str, Any]:
    cell = row.cells.get(time)
    ratio = cell.ratio if cell else None
    low, high = ratio.interval if ratio and ratio.interval else (None, None)
    numbers = {key: getattr(cell.spread, key) if cell else None for key in ("min", "mean", "max")}
    numbers |= {"ratio": ratio and ratio.value, "ratio_low": low, "ratio_high": high}
    numbers["detectable"] = ratio and ratio.detectable
    return {
        **{key: None if value is None else round(value, 6) for key, value in numbers.items()},
        "separated": bool(cell and cell.separated),
        "verdict": row.verdict(time),
    }


def _inert(value: Any) -> Any:
    """A spreadsheet runs a field that starts like a formula, quoted or not."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value


def check_target(file: pathlib.Path) -> None:
    """For before a campaign, whose minutes would be lost to a slip in the name."""
    if file.suffix.lower() not in SUFFIXES:
        raise BadInput(f"Cannot tell what to write to {file}: end its name in .json, .csv or .html.")
    if not file.resolve().parent.is_dir():
        raise BadInput(f"Cannot write {file}: there is no such folder.")
    if not (file.is_char_device() or file.is_fifo() or os.access(file.resolve().parent, os.W_OK)):
        raise BadInput(f"Cannot write {file}: its folder is read-only.")


def save(report: Report, file: pathlib.Path) -> None:
    check_target(file)
    match file.suffix.lower():
        case ".csv":
            text = as_csv(report)
        case ".html":
            text = page(report, json.dumps(as_json(report)))
        case _:
            text = json.dumps(as_json(report), indent=2) + "\n"
    write_atomically(file, text)


def holds_results(file: pathlib.Path) -> bool:
    """Whether it is meant for `load`. Results quote their paths, in which an importer finds barriers."""
    try:
        return file.suffix.lower() in (".json", ".html") and "barrierlab_results" in read_text(
            file, FILE_BYTES
        )
    except BadInput:
        return False


def load(file: pathlib.Path) -> list[Results]:
    """The campaigns of a JSON file or an HTML page."""
    text = read_text(file, FILE_BYTES)
    if text.lstrip().startswith("<"):
        if not (found := _IN_PAGE.search(text)):
            raise BadInput(f"{file} is not a page of barrierlab results, or it was cut off.")
        text = html.unescape(found[1])
    elif file.suffix.lower() == ".csv":
        raise BadInput(
            f"{file} cannot be reopened: CSV does not hold the samples. Open the JSON or HTML file."
        )
    try:
        table = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{file} is not valid JSON, so it holds no results: {error}.") from None
    others = table.get("others", []) if isinstance(table, dict) else []
    if not isinstance(others, list) or len(others) >= MOST_CAMPAIGNS:
        raise BadInput(f"{file}: others: expected a list of fewer than {MOST_CAMPAIGNS} campaigns.")
    return [_results(each, file) for each in (table, *others)]


def _results(table: Any, file: pathlib.Path) -> Results:
    version = table.get("barrierlab_results") if isinstance(table, dict) else None
    if version is None:
        raise BadInput(f"{file} does not hold barrierlab results: it has no `barrierlab_results` key.")
    if isinstance(version, int) and version > 1:
        raise BadInput(f"{file} holds results of format {version}, which needs a newer barrierlab.")
    try:
        # As JSON text, so that what UTF-8 cannot hold is refused here and not when saving.
        return Results.model_validate_json(json.dumps(table))
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"[{key}]" if isinstance(key, int) else f".{key!r:.60}" for key in first["loc"])
        place = place.replace("'", "").removeprefix(".")
        cause = first["msg"].removeprefix("Value error, ")
        raise BadInput(f"{file} is damaged: {f'{place}: ' if place else ''}{cause}.") from None
