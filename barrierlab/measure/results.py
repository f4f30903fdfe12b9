"""What a campaign measured. Verdicts are not kept here: they are worked out from the samples."""

from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from barrierlab.measure.plan import MOST_FRAMES, MOST_PATHS, MOST_RUNS
from barrierlab.runtime.worker.messages import Validation


def one_line(text: str) -> str:
    """Control characters in a stranger's file must not reach a terminal or break a row."""
    return "".join(char if char.isprintable() else " " for char in text)


def _whole_picoseconds(value: float) -> float:
    return round(value, 6)


Line = Annotated[str, AfterValidator(one_line)]
Microseconds = Annotated[float, Field(ge=0, le=1e12, allow_inf_nan=False), AfterValidator(_whole_picoseconds)]
Count = Annotated[int, Field(ge=0, le=1 << 53)]


class Time(StrEnum):
    RECORD = "record_us"
    GPU = "gpu_us"
    FRAME = "frame_us"

    @property
    def heading(self) -> str:
        return {Time.RECORD: "Record time", Time.GPU: "GPU time", Time.FRAME: "Frame time"}[self]


class _Record(BaseModel):
    """Unknown keys are passed over, since files also hold what was worked out from these."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Samples(_Record):
    """One value for each part of each run, in the order taken."""

    values: Annotated[tuple[Microseconds, ...], Field(min_length=1)]
    tick: Microseconds = 0.0


class Bar(_Record):
    """One step of a timeline. Its times count from the start of its own submit."""

    step: Count  # its number
    text: Line
    submit: Count  # from 1
    queue: Line
    start_us: Microseconds
    end_us: Microseconds


class Timeline(_Record):
    bars: tuple[Bar, ...]
    gpu: Samples | None  # the frame's GPU time with these timestamps in it


class Series(_Record):
    """One path under one setting of the layer."""

    name: Line
    label: Line  # the name, made unique among the campaign's paths
    title: Line
    validation: Validation
    faults: tuple[Line, ...]  # the kinds that analysis found
    possible_faults: tuple[Line, ...] = ()  # the kinds of those that rest on an import's guess
    hashes: dict[Line, Count]
    wrong_hashes: Count | None  # None: there were no right bytes to check against
    vsync: bool = False  # a key of format 1. Campaigns never present, so it is never set
    notes: tuple[Line, ...]
    samples: dict[Time, Samples]
    timeline: Timeline | None = None
    digest: Line  # of all in `text` that bears on a run
    text: str  # the path file, with its GLSL inside


class Setting(_Record):
    """The machine that a campaign ran on."""

    device: Line
    device_kind: Line
    driver: Line
    api: Line
    layer: Line | None  # None: it was never loaded
    system: Line
    compiled_loop: bool
    barrierlab: Line


class Results(_Record):
    barrierlab_results: Literal[1] = 1
    started: Line
    machine: Setting
    runs: Annotated[int, Field(ge=1, le=MOST_RUNS)]
    planned_runs: Annotated[int, Field(ge=1, le=MOST_RUNS)]
    failure: Line | None = None  # what ended the campaign early, unless the user did
    frames: Annotated[int, Field(ge=1, le=MOST_FRAMES)]
    parts: Literal[1, 2]  # separate starts that each run was taken in
    dropped: Count  # from the start of each part
    paths: Annotated[tuple[Series, ...], Field(min_length=1, max_length=MOST_PATHS * len(Validation))]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for series in self.paths:
            for samples in (*series.samples.values(), series.timeline and series.timeline.gpu):
                if samples and len(samples.values) != self.runs * self.parts:
                    count = len(samples.values)
                    raise ValueError(f"{series.label} has {count} samples, not {self.runs * self.parts}")
        keys = {(series.label, series.validation) for series in self.paths}
        grid = len({label for label, _ in keys}) * len({level for _, level in keys})
        if not len(self.paths) == len(keys) == grid:
            raise ValueError("each path must appear once under each setting of the layer")
        return self
