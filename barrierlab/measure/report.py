"""One or more campaigns as rows with verdicts, in the words that every view shares."""

import string
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from barrierlab.analysis.findings import Kind
from barrierlab.errors import BadInput
from barrierlab.measure import stats
from barrierlab.measure.results import Results, Samples, Series, Time
from barrierlab.measure.stats import Ratio, Spread
from barrierlab.runtime.worker.messages import Validation
from barrierlab.words import plural

LAYER_WORDS = {
    Validation.OFF: "layer off",
    Validation.CORE: "core",
    Validation.SYNC: "core + syncval",
    Validation.BEST: "core + best practices",
}
RULE = (
    "A path is called slower or faster only where the ranges of the runs do not overlap and the interval "
    "on the ratio excludes 1. “Cannot be told apart” does not mean equal."
)
MOST_CAMPAIGNS = len(string.ascii_uppercase)
_HAZARDS = {str(kind) for kind in Kind if kind.is_hazard}


def microseconds(value: float) -> str:
    return f"{value:,.2f}" if value < 100 else f"{value:,.1f}" if value < 10_000 else f"{value:,.0f}"


def verdict_text(ratio: Ratio | None) -> str:
    if ratio is None:
        return "nothing to compare"
    if ratio.detectable is None:
        return "cannot be told apart (too few runs)"
    if not ratio.separated:
        return f"cannot be told apart (could detect {percent(ratio.detectable)})"
    word, more = ("slower", "more") if ratio.value > 1 else ("faster", "less")
    factor = max(ratio.value, 1 / ratio.value)
    if factor >= 2:
        return f"{word}: by a factor of {factor:,.1f}"
    return f"{word}: {percent(abs(ratio.value - 1))} {more} time"


def ratio_text(value: float) -> str:
    return f"{value:.3f}" if value < 10 else f"{value:,.1f}"


def percent(share: float) -> str:
    return f"{share * 100:.2g}%" if 1e-6 <= share < 0.1 else f"{share * 100:,.0f}%"


@dataclass(frozen=True)
class Cell:
    """One time of one row."""

    runs: tuple[float, ...]
    spread: Spread
    baseline: Spread | None  # None where the baseline lacks this time
    is_baseline: bool
    ratio: Ratio | None

    @property
    def separated(self) -> bool:
        return bool(self.ratio and self.ratio.separated)

    @property
    def verdict(self) -> str:
        return "baseline" if self.is_baseline else verdict_text(self.ratio)


@dataclass(frozen=True)
class Row:
    label: str
    results: Results
    series: Series
    baseline: Series
    cells: dict[Time, Cell]
    first: "Row | None"  # the same path in the first campaign, if this row is of another

    @property
    def faulty(self) -> bool:
        return bool(self.series.faults or self.series.wrong_hashes)

    @property
    def warnings(self) -> list[str]:
        series = self.series
        found = [f"WRONG HASH in {series.wrong_hashes:,} of {self._hashed:,}"] if series.wrong_hashes else []
        if hazards := [fault for fault in series.faults if fault in _HAZARDS]:
            found.append(f"hazardous ({', '.join(hazards)})")
        found += [fault for fault in series.faults if fault not in _HAZARDS]
        if series.possible_faults:
            found.append(f"possible fault ({', '.join(series.possible_faults)})")
        if self.first and self.first.series.digest != series.digest:
            found.append("not the same path as in A")
        return found

    @property
    def checks(self) -> str:
        if self.series.wrong_hashes:
            return ", ".join(self.warnings)
        checked = self.series.wrong_hashes is not None and self._hashed
        return ", ".join([*self.warnings, "hash right" if checked else "hash not checked"])

    @property
    def _hashed(self) -> int:
        return sum(self.series.hashes.values())

    def verdict(self, time: Time) -> str:
        return self.cells[time].verdict if time in self.cells else "not measured"

    def against_first(self, time: Time) -> float | None:
        """Campaigns were not interleaved with each other, so this ratio gets no interval and no verdict."""
        own, first = self.cells.get(time), self.first and self.first.cells.get(time)
        return own.spread.mean / first.spread.mean if own and first and first.spread.mean else None

    @property
    def overhead(self) -> Cell | None:
        """GPU time with the timeline's timestamps, against GPU time without them."""
        plain, stamped = self.series.samples.get(Time.GPU), self.series.timeline and self.series.timeline.gpu
        return _cell(self.results, stamped, plain, False) if plain and stamped else None

    @property
    def overhead_text(self) -> str:
        cell = self.overhead
        if cell is None or cell.baseline is None:
            return "Nothing of this path could be timed on the GPU."
        stamped, plain = microseconds(cell.spread.mean), microseconds(cell.baseline.mean)
        doubt = "" if cell.separated else ", perhaps noise"
        change = f" ({cell.ratio.value - 1:+.1%}{doubt})" if cell.ratio else ""
        return (
            f"Timestamps can slow the frame: GPU time is {stamped} µs with these timestamps, {plain} µs "
            f"without{change}."
        )


@dataclass(frozen=True)
class Source:
    """One campaign, described."""

    letter: str  # empty where it is the only one
    machine: str
    method: str
    cautions: tuple[str, ...]  # what the figures do not mean
    notes: tuple[str, ...]


class Report:
    """Rows of the same path stand together. Each is judged against the baseline of its own campaign."""

    def __init__(self, campaigns: Sequence[Results]) -> None:
        if len(campaigns) > MOST_CAMPAIGNS:
            raise BadInput(f"At most {MOST_CAMPAIGNS} campaigns can stand side by side.")
        self.campaigns = tuple(campaigns)
        everything = [series for results in campaigns for series in results.paths]
        self._paths = {label: i for i, label in enumerate(dict.fromkeys(s.label for s in everything))}
        self._levels = list(dict.fromkeys(series.validation for series in everything))
        letters = list(string.ascii_uppercase[: len(campaigns)]) if len(campaigns) > 1 else [""]
        self._first: dict[tuple[int, int], Row] = {}
        rows = list(self._rows(campaigns[0], letters[0]))
        self._first = {self._place(row.series): row for row in rows}
        for results, letter in zip(campaigns[1:], letters[1:], strict=True):
            rows += self._rows(results, letter)
        self.rows = sorted(rows, key=lambda row: self._place(row.series))
        self.sources = [self._source(*pair) for pair in zip(campaigns, letters, strict=True)]

    @property
    def columns(self) -> list[str]:
        across = ["Mean over A’s"] if len(self.campaigns) > 1 else []
        return ["Path", "Min µs", "Mean µs", "Max µs", *across, "Ratio", "Interval", "Verdict", "Checks"]

    def texts(self, row: Row, time: Time) -> list[str]:
        """What stands under `columns`. All but the first and the last two are numbers."""
        cell = row.cells.get(time)
        ratio = cell and cell.ratio
        times = map(microseconds, (cell.spread.min, cell.spread.mean, cell.spread.max)) if cell else [""] * 3
        across = row.against_first(time)
        return [
            row.label,
            *times,
            *([ratio_text(across) if across else ""] if len(self.campaigns) > 1 else []),
            ratio_text(ratio.value) if ratio else "",
            " – ".join(map(ratio_text, ratio.interval)) if ratio and ratio.interval else "",
            row.verdict(time),
            row.checks,
        ]

    def _place(self, series: Series) -> tuple[int, int]:
        return self._paths[series.label], self._levels.index(series.validation)

    def _rows(self, results: Results, letter: str) -> Iterator[Row]:
        """At the first setting of the layer, paths are set against the first path. At the others, each
        path is set against itself at the first setting, which shows what validation costs."""
        ordered = sorted(results.paths, key=self._place)
        plain = {series.label: series for series in reversed(ordered)}
        for series in ordered:
            baseline = ordered[0] if series is plain[series.label] else plain[series.label]
            cells = {
                time: _cell(results, samples, baseline.samples.get(time), series is baseline)
                for time, samples in series.samples.items()
            }
            label = series.label
            if len(self._levels) > 1:
                label += f", {LAYER_WORDS[series.validation]}"
            label = f"{letter}: {label}" if letter else label
            yield Row(label, results, series, baseline, cells, self._first.get(self._place(series)))

    def _source(self, results: Results, letter: str) -> Source:
        machine, rows = results.machine, [row for row in self.rows if row.results is results]
        levels = list(dict.fromkeys(row.series.validation for row in rows))
        layer = f"layer {machine.layer}" if machine.layer else "layer not loaded"
        halves = ", each in two halves" if results.parts == 2 else ""
        method = (
            f"{plural(results.runs, 'run')} of {plural(results.frames, 'frame')}{halves}, the first "
            f"{results.dropped} of each dropped and the rest trimmed; "
            f"{', '.join(LAYER_WORDS[level] for level in levels)}; "
            f"{level_of(results) * 100:.4g}% intervals against {rows[0].series.label}"
        )
        if len(levels) > 1:
            method += f" or, under another setting, the same path with {LAYER_WORDS[levels[0]]}"
        return Source(
            letter,
            f"{machine.device}; {machine.driver}; Vulkan {machine.api}; {layer}; {machine.system}",
            f"{method}; {results.started}",
            tuple(_cautions(results)),
            tuple(_notes(results)),
        )


def level_of(results: Results) -> float:
    return stats.confidence(len(results.paths) - 1)


def _cell(results: Results, samples: Samples, baseline: Samples | None, is_baseline: bool) -> Cell:
    runs, ratio = stats.runs_of(samples.values, results.parts), None
    if baseline and not is_baseline:
        tick = max(baseline.tick, samples.tick)
        ratio = stats.compare(baseline.values, samples.values, results.parts, level_of(results), tick)
    base = stats.spread(stats.runs_of(baseline.values, results.parts)) if baseline else None
    return Cell(tuple(runs), stats.spread(runs), base, is_baseline, ratio)


def _cautions(results: Results) -> Iterator[str]:
    if wrong := list(dict.fromkeys(series.label for series in results.paths if series.wrong_hashes)):
        yield f"Wrong bytes came out of {', '.join(wrong)}."
    if results.machine.device_kind == "software":
        yield "This is a software device. Its times say nothing about GPUs."
    if not results.machine.compiled_loop:
        yield "Record time includes Python, because the compiled loop was not built. So does frame time."
    if results.failure:
        yield f"Stopped after {results.runs} of {results.planned_runs} runs. {results.failure}"
    elif results.runs < results.planned_runs:
        yield f"Cancelled after {results.runs} of {results.planned_runs} runs."
    if len(results.paths) > 1 and results.runs * results.parts < stats.FEWEST_SAMPLES:
        yield f"With {plural(results.runs, 'run')}, no difference can be told from noise, however large."


def _notes(results: Results) -> Iterator[str]:
    labels: dict[str, dict[str, None]] = {}
    for series in results.paths:
        for note in series.notes:
            labels.setdefault(note, {})[series.label] = None
    everyone = len({series.label for series in results.paths})
    for note, named in labels.items():
        yield note if len(named) == everyone else f"{', '.join(named)}: {note}"
    if any(series.faults for series in results.paths):
        yield "Do not use a path with a fault, however good its time or its hash."
