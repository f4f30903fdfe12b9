"""The functions of the Python API. The command line calls them too."""

import os
import pathlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from enum import IntFlag
from typing import TYPE_CHECKING

from barrierlab.analysis import certainty
from barrierlab.analysis.check import Analysis
from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.findings import Report
from barrierlab.analysis.sites import LISTS_WITH_MASKS
from barrierlab.api.pastes import read_messages as read_messages
from barrierlab.api.pastes import read_paste as read_paste
from barrierlab.api.results import CheckResult as CheckResult
from barrierlab.api.results import FindingInfo as FindingInfo
from barrierlab.api.results import GroupInfo as GroupInfo
from barrierlab.api.results import RepairResult as RepairResult
from barrierlab.collector import collecting_rarely
from barrierlab.errors import BadInput as BadInput
from barrierlab.errors import LabError as LabError
from barrierlab.errors import Refused as Refused
from barrierlab.errors import Unavailable as Unavailable
from barrierlab.path import writer
from barrierlab.path.glsl import own_stages
from barrierlab.path.mentions import with_value
from barrierlab.path.model import Path as Path
from barrierlab.path.presets import open_path
from barrierlab.path.steps import Step
from barrierlab.path.wellformed import problems
from barrierlab.progress import Cancelled as Cancelled
from barrierlab.progress import Listener, reporting_to
from barrierlab.spec.names import parse_mask, suggestion
from barrierlab.words import plural

if TYPE_CHECKING:
    from barrierlab.repair.result import Repair

Source = Path | str | os.PathLike[str]


@contextmanager
def _reporting(progress: Listener | None) -> Iterator[None]:
    with collecting_rarely(), reporting_to(progress) if progress else nullcontext():
        yield


def _unread(path: Path) -> frozenset[int]:
    """Only a path that names GLSL pays for importing the compiler."""
    if not any(own_stages(path)):
        return frozenset()
    from barrierlab.lowering.shaders.declared import compare_declared

    return compare_declared(path)


def load(source: Source, *, progress: Listener | None = None) -> Path:
    """Reads a path file, or else the preset of that name. The other functions do this with a name too."""
    with _reporting(progress):
        return source if isinstance(source, Path) else open_path(os.fspath(source))


def save(path: Path, file: str | os.PathLike[str]) -> None:
    """Writes a path file atomically. Saved to another folder, a path takes its GLSL along."""
    writer.save(path, pathlib.Path(file))


def check(
    path: Source, *, waste: bool = True, earlier: CheckResult | None = None, progress: Listener | None = None
) -> CheckResult:
    """Analyzes a path against the spec's rules. `waste=False` leaves out the search for needless barriers.

    `earlier` is the result from before an edit. It saves time, and does not change the answer.
    """
    with _reporting(progress):
        path = load(path)
        unread = _unread(path)
        known = earlier and earlier._analysis
        analysis = known.edited(path, unread) if known else Analysis(path, unread=unread)
        return CheckResult(path, analysis.report(waste), analysis)


def fix(path: Source, *, progress: Listener | None = None) -> RepairResult:
    """Removes the faults with the smallest edits. The result's `faults` are those that are left.

    In a capture, this and `tighten` make the same change at every use of a call site.
    """
    from barrierlab.repair.by_site import fix_by_site

    with _reporting(progress):
        path = load(path)
        unread = _unread(path)
        return _repair_result(fix_by_site(path), unread)


def tighten(path: Source, *, progress: Listener | None = None) -> RepairResult:
    """Drops or narrows every barrier, entry and bit that nothing needs. A path with faults stays as it is."""
    from barrierlab.repair.tighten import tighten

    with _reporting(progress):
        path = load(path)
        unread = _unread(path)
        return _repair_result(tighten(path, unread), unread)


def _repair_result(repair: "Repair", unread: Collection[int]) -> RepairResult:
    gaps = list(certainty.gaps(Frame(repair.path), unread)) if unread or repair.path.has_gaps else []
    findings = (*repair.remaining, *repair.possible, *gaps, *repair.remarks)
    unchecked = certainty.unchecked(gaps, len(repair.possible))
    return RepairResult(repair.path, Report(findings, unchecked), repair.changes)


def export(
    path: Source,
    to: str = "c",
    *,
    steps: Iterable[int] | None = None,
    setup_steps: Iterable[int] | None = None,
    progress: Listener | None = None,
) -> str:
    """The path as code, with its faults in comments, or with `to="svg"` as the picture of its frame.

    `steps` and `setup_steps` choose the steps of a snippet by number.
    """
    with _reporting(progress):
        return exported(load(path), to, steps, setup_steps)[0]


def exported(
    path: Path, to: str, steps: Iterable[int] | None, setup_steps: Iterable[int] | None
) -> tuple[str, Report]:
    """The code, and the verdict that its comments state."""
    from barrierlab.exporters import TARGETS, render

    if to.lower() == "svg":
        if (steps, setup_steps) != (None, None):
            raise BadInput("A picture shows the whole frame. Only a snippet can hold chosen steps.")
        from barrierlab.exporters.picture.summary import picture_svg

        return picture_svg(path, unread_glsl(path))
    if (target := TARGETS.get(to.lower())) is None:
        raise BadInput(f"Cannot export to {to!r}. The targets are {', '.join(TARGETS)}, svg.")
    selected = [_numbered(path.steps, number).id for number in steps or ()]
    selected += [_numbered(path.setup, number, "setup step").id for number in setup_steps or ()]
    if not selected and (steps, setup_steps) != (None, None):
        raise BadInput("No step was chosen. Leave `steps` and `setup_steps` out to export all.")
    compiled = Frame(path)
    verdict = Analysis(path, unread=unread_glsl(path), earlier=compiled).report(waste=False)
    return render(compiled, target.name, selected, verdict).text, verdict


def unread_glsl(path: Path) -> frozenset[int] | None:
    """For `Analysis`, where GLSL that does not compile or fit is no reason to stop: it stays unread."""
    try:
        return _unread(path)
    except BadInput:
        return None


def _numbered(steps: Sequence[Step], number: int, noun: str = "step") -> Step:
    if not 1 <= number <= len(steps):
        raise BadInput(f"There is no {noun} {number}: the path has {plural(len(steps), noun)}, from 1 up.")
    return steps[number - 1]


def with_masks(
    path: Path, step: int, *, part: str = "barriers", index: int = 0, setup: bool = False, **masks: str
) -> Path:
    """A copy of the path with other masks in one step, such as `src_stage="CLEAR|COPY"`.

    `step` is a number, as in findings. `part` names a list of that step, and `index` counts in it from 0.
    """
    noun = "setup step" if setup else "step"
    chosen = _numbered(path.setup if setup else path.steps, step, noun)
    place = f"{noun.capitalize()} {step} ({chosen.op})"
    records = getattr(chosen, part, ()) if part in LISTS_WITH_MASKS else ()
    record = records[index] if 0 <= index < len(records) else None
    kinds = {name: type(value) for name, value in vars(record).items()} if hasattr(record, "but") else {}
    kinds = {name: kind for name, kind in kinds.items() if issubclass(kind, IntFlag)}
    if not kinds:
        raise BadInput(f"{place} has no masks at {part}[{index}].")
    for name, text in masks.items():
        if name not in kinds:
            hint = suggestion(name, kinds) or f" It has {', '.join(kinds)}."
            raise BadInput(f"{place} has no mask {name!r} at {part}[{index}].{hint}")
        try:
            chosen = with_value(chosen, (part, index, name), parse_mask(kinds[name], text))
        except ValueError as error:
            raise BadInput(f"{place}, {name}: {error}") from error
    path = path.with_steps([chosen])
    for _, problem in problems(path, (chosen,), declarations=False):
        raise BadInput(f"{place}: {problem}")
    return path
