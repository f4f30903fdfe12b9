"""Makes an exercise of a path, and marks an answer to one."""

from dataclasses import dataclass
from typing import Any, Literal

from barrierlab.analysis.findings import Kind, Report
from barrierlab.path import steps as ops
from barrierlab.path.model import Exercise, Path
from barrierlab.path.work import work_differences
from barrierlab.path.writer import self_contained
from barrierlab.words import plural


def as_exercise(path: Path, title: str, exercise: Exercise, keep_about: bool = False) -> Path:
    """One self-contained path, without what it says of its own faults."""
    about = path.about if keep_about else ""
    return self_contained(path).but(
        title=title, about=about, expect=None, lesson=None, comments={}, exercise=exercise
    )


def _host_waits(path: Path) -> int:
    return sum(isinstance(step, ops.HostWait | ops.WaitIdle) and not step.disabled for step in path.steps)


@dataclass(frozen=True)
class Grade:
    differences: list[str]  # from the exercise's work
    faults: int
    waste: int | None  # None beside a fault, where it is not looked for
    max_waste: int | None
    added_host_waits: int
    complete: bool

    @property
    def too_wasteful(self) -> bool:
        return self.max_waste is not None and (self.waste or 0) > self.max_waste

    @property
    def mark(self) -> Literal["pass", "fail", "incomplete"]:
        if self.differences or self.faults or self.too_wasteful:
            return "fail"
        return "pass" if self.complete else "incomplete"

    @property
    def summary(self) -> str:
        """Such as "same work, no fault, 2 waste findings"."""
        parts = ["other work" if self.differences else "same work"]
        parts.append(
            plural(self.faults, "fault")
            if self.faults
            else "no fault"
            if self.complete
            else "no certain fault"
        )
        if self.waste is not None:
            allowed = f" ({self.max_waste or 'none'} allowed)" * self.too_wasteful
            parts.append(plural(self.waste, "waste finding") + allowed if self.waste else "no waste")
        parts += [plural(self.added_host_waits, "added host wait")] * bool(self.added_host_waits)
        return ", ".join(parts) + ("" if self.complete else "; not wholly checked")

    def as_json(self) -> dict[str, Any]:
        return {"mark": self.mark, "same_work": not self.differences, **vars(self)}


def grade(exercise: Path, answer: Path, report: Report) -> Grade:
    """`report` is of the answer, with its waste. The limit on waste is the exercise's, not the answer's."""
    return Grade(
        work_differences(exercise, answer),
        len(report.faults),
        None if report.faults else len(report.of_kind(Kind.WASTE)),
        exercise.exercise.max_waste if exercise.exercise else None,
        max(0, _host_waits(answer) - _host_waits(exercise)),
        report.complete,
    )
