"""A known reason for a disagreement, and the layer versions that have it."""

import re
from dataclasses import dataclass
from enum import StrEnum

SEEN_IN = "1.4.341"


class RunGap(StrEnum):
    """What a run under the layer could not check, as a worker reports it."""

    NO_SURFACE = "Acquire and present not checked by syncval: a stand-in image replaced the swapchain."
    FOLDED = (
        "This device has too few queues or families, so the run shared them: what crosses queues was not "
        "checked on it. Analysis uses the declared queues."
    )
    TOO_SHORT = "Hazards between frames not checked: that takes more frames than are in flight."


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


@dataclass(frozen=True)
class Reason:
    name: str
    text: str
    fixed_in: str | None = None
    of_run: bool = False  # it lies in how the lab had to run the path, and not in the layer

    @property
    def versions(self) -> str:
        if self.of_run:
            return "any layer version"
        return f"seen in layer {SEEN_IN}, " + (
            f"fixed in {self.fixed_in}" if self.fixed_in else "no fix known"
        )

    def applies_to(self, version: str | None) -> bool:
        return not (self.fixed_in and version) or _numbers(version) < _numbers(self.fixed_in)
