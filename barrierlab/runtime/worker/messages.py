"""The plain data that a worker answers with. Steps are named by id."""

from dataclasses import dataclass, field
from enum import StrEnum

from barrierlab.analysis.findings import Kind
from barrierlab.path.memory import Plane, Region
from barrierlab.spec.tables import Format


class Validation(StrEnum):
    OFF = "off"
    CORE = "core"
    SYNC = "syncval"  # core validation and syncval
    BEST = "best-practices"  # core validation and best practices


@dataclass(frozen=True)
class QueueFamily:
    index: int
    capabilities: tuple[str, ...]  # of "graphics", "compute", "transfer"
    queues: int
    timestamp_bits: int


@dataclass(frozen=True)
class Device:
    index: int
    name: str
    kind: str  # "discrete", "integrated", "virtual", "software" or "other"
    driver: str
    api: str
    timestamp_period: float  # nanoseconds per tick
    families: tuple[QueueFamily, ...]
    features: dict[str, bool]  # those that bear on synchronization
    unfit: str | None  # why the lab cannot use it

    @property
    def software(self) -> bool:
        return self.kind == "software"


@dataclass(frozen=True)
class Machine:
    devices: tuple[Device, ...]
    device: Device  # the one in use
    layer: str | None  # the loaded validation layer's version
    layer_problem: str | None  # why the validation asked for is unavailable, and the remedy
    compiled_loop: bool  # without it, record time includes Python


@dataclass(frozen=True)
class Message:
    """One message of the layer, its repeats folded."""

    id: str
    count: int
    severity: str  # "error", "warning" or "performance"
    step: int | None
    prior_step: int | None
    resource: str | None
    text: str

    @property
    def hazard(self) -> Kind | None:
        return _HAZARDS.get(self.id.removeprefix("SYNC-HAZARD-"))


_HAZARDS = {
    "READ-AFTER-WRITE": Kind.RAW,
    "READ-RACING-WRITE": Kind.RAW,
    "PRESENT-AFTER-WRITE": Kind.RAW,
    "WRITE-AFTER-READ": Kind.WAR,
    "WRITE-RACING-READ": Kind.WAR,
    "WRITE-AFTER-PRESENT": Kind.WAR,
    "WRITE-AFTER-WRITE": Kind.WAW,
    "WRITE-RACING-WRITE": Kind.WAW,
}


@dataclass(frozen=True)
class Verdict:
    """What the layer said of a run that held none of the lab's plumbing."""

    validation: Validation
    frames: int
    messages: tuple[Message, ...]
    barrier_calls: int
    barriers: int
    unchecked: tuple[str, ...] = ()  # what this run could not check. Silence is then not "clean"
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Contents:
    """The bytes of one `readback` entry. An image lies in them as `regions.packed` says."""

    part: Region
    data: bytes
    format: Format | None = None
    extent: tuple[int, int] | None = None  # of the first mip in `part`
    planes: tuple[Plane, ...] = ()  # where each aspect and mip of an image lies in `data`


@dataclass(frozen=True)
class Hashes:
    """Poisoned frames that were read back, against the same steps run fully serialized."""

    hashes: tuple[str, ...]  # one for each frame; empty if `readback` is
    right: tuple[str, ...]  # the same for the serialized run; empty if there is no reference
    no_reference: str | None  # why there is none
    notes: tuple[str, ...] = ()
    contents: tuple[Contents, ...] = ()  # of the first frame that differs, or else of the last
    right_contents: tuple[Contents, ...] = ()  # of the same frame

    @property
    def matched(self) -> int:
        return sum(a == b for a, b in zip(self.hashes, self.right, strict=False))


@dataclass(frozen=True)
class Timings:
    """Microseconds, one value for each timed frame. `gpu_us` is empty without timestamps."""

    record_us: tuple[float, ...] = ()
    gpu_us: tuple[float, ...] = ()  # the sum over the frame's submits, each from its own pair
    frame_us: tuple[float, ...] = ()
    notes: tuple[str, ...] = ()
    hashes: dict[str, int] = field(default_factory=dict)  # of the untimed frames that were read back
    wrong_hashes: int | None = None  # how many of those differ from the right bytes; None: no reference
    steps: tuple["StepTime", ...] = ()


@dataclass(frozen=True)
class StepTime:
    """Medians. Times count from the start of the step's own submit."""

    step: int
    submit: int  # counts from 0 within the frame
    queue: str
    start_us: float
    end_us: float


@dataclass(frozen=True)
class Picture:
    width: int
    height: int
    rgba: bytes


@dataclass(frozen=True)
class Shown:
    """One live frame."""

    extent: tuple[int, int]  # that it ran at
    caption: str  # what the view shows, and how it got there
    picture: Picture | None = None  # the frame, where there was no window to present to
