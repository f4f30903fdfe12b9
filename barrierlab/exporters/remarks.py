"""What exported code says in comments: each step's title, the path's faults, and what legacy flags widen."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence

from barrierlab.analysis.compile.stream import IMPLIED_SUBMIT
from barrierlab.analysis.findings import Finding, Report
from barrierlab.path import steps as ops
from barrierlab.path.describe import step_text
from barrierlab.path.legacy import is_legacy, legacy_accesses, legacy_entries, legacy_stages
from barrierlab.path.model import Path
from barrierlab.path.parts import Masks
from barrierlab.spec.names import bits, mask_text
from barrierlab.spec.tables import Access, Stage
from barrierlab.words import plural

_MOST_LISTED = 10


def _fault_text(fault: Finding) -> str:
    rule = f" ({fault.vuid})" if fault.vuid else ""
    return f"FAULT ({fault.title}): {fault.text}{rule}"


def fault_count(faults: Sequence[Finding]) -> str:
    certain = sum(fault.certain for fault in faults)
    counts = {"fault": certain, "possible fault": len(faults) - certain}
    return f"analysis finds {' and '.join(plural(n, word) for word, n in counts.items() if n)} in this path."


def _widened_bits(stages: Stage, accesses: Access) -> Iterator[str]:
    wider: list[tuple[Stage | Access, Stage | Access]] = [(bit, legacy_stages(bit)) for bit in bits(stages)]
    wider += [(bit, legacy_accesses(bit)) for bit in bits(accesses)]
    for bit, legacy in wider:
        if legacy != bit:
            yield f"{bit.name} to {mask_text(legacy).replace('ALL_TRANSFER', 'TRANSFER')}"


def _widening(step: ops.Step) -> Iterator[str]:
    """`step` is as the path has it, and is issued through a legacy call."""
    entries = step.barriers if isinstance(step, ops.WITH_ENTRIES) else ()
    masks: Sequence[Masks] = step.dependencies if isinstance(step, ops.BeginRenderPass) else entries
    stages, accesses = step.stage if isinstance(step, ops.ResetEvent) else Stage.NONE, Access.NONE
    for each in masks:
        stages |= each.src_stage | each.dst_stage
        accesses |= each.src_access | each.dst_access
    for wait in step.wait if isinstance(step, ops.Submit) else ():
        stages |= wait.stage
    if widened := list(_widened_bits(stages, accesses)):
        yield f"Legacy flags widen {', '.join(widened)}."
    if stages & Stage.PRE_RASTERIZATION_SHADERS:
        yield "Leave out the tessellation and geometry stages if those features are off."
    if len({legacy_entries((e,))[0].src_stage for e in entries}) > 1 or (
        len({legacy_entries((e,))[0].dst_stage for e in entries}) > 1
    ):
        yield "A legacy call has one pair of stage masks, which widens each barrier to all their stages."
    if isinstance(step, ops.Submit) and any(Stage.ALL_COMMANDS not in use.stage for use in step.signal):
        yield "A legacy submit has no signal stage, which widens each signal to ALL_COMMANDS."


class Remarks:
    def __init__(self, path: Path, report: Report, all_legacy: bool = False) -> None:
        self.path = path
        self._all_legacy = all_legacy
        self._places = path.places()
        self._steps = {step.id: step for step in path.all_steps}
        self._widenings: dict[object, list[str]] = {}
        self._faults = report.faults_as_stated
        self._unchecked = report.unchecked
        self._at: defaultdict[int | None, list[Finding]] = defaultdict(list)
        for fault in self._faults:
            self._at[fault.second].append(fault)

    def number(self, id: int | None) -> str:
        """A step's number within its section; empty for what is no step."""
        return self._places.get(id or IMPLIED_SUBMIT, "").rpartition(" ")[2]

    def of_step(self, id: int) -> Iterator[str]:
        step = self._steps[id]
        label = f" [{step.label}]" if step.label else ""
        yield f"{self._places[id].capitalize()}: {step_text(step)}{label}"
        if step.assumed:
            yield "An importer assumed this step's accesses."
        if step.incomplete:
            yield "The imported command may make further accesses, which the importer could not see."
        if self._all_legacy or is_legacy(self.path, step):
            yield from self._widening(step)
        yield from map(_fault_text, self._at.get(id, ()))

    def _widening(self, step: ops.Step) -> list[str]:
        if type(step) is not ops.Barrier:
            return [] if step.is_work else list(_widening(step))
        key = tuple([(e.src_stage, e.src_access, e.dst_stage, e.dst_access) for e in step.barriers])
        if key not in self._widenings:
            self._widenings[key] = list(_widening(step))
        return self._widenings[key]

    def of_path(self, shown: Container[int]) -> Iterator[str]:
        """A fault of a step that is not `shown` is told here."""
        if self._faults:
            yield ""
            yield f"WARNING: {fault_count(self._faults)} Search this file for FAULT."
            elsewhere = [fault for fault in self._faults if fault.second not in shown]
            yield from _listed([_fault_text(fault) for fault in elsewhere])
        if self.path.left_out:
            yield ""
            yield "WARNING: this path was imported, and these parts of it were left out and not checked:"
            yield from _listed([f"- {part}" for part in self.path.left_out])
        # A sentence of analysis that only quotes what was left out is not repeated.
        gaps = [gap for gap in self._unchecked if not any(part in gap for part in self.path.left_out)]
        for heading, items in (
            ("WARNING: analysis could not check all of this path:", gaps),
            ("This path was imported, and these parts of it are approximated:", self.path.approximated),
        ):
            if items:
                yield from ("", heading, *_listed([f"- {item}" for item in items]))


def _listed(items: Sequence[str]) -> Iterator[str]:
    yield from items[:_MOST_LISTED]
    if len(items) > _MOST_LISTED:
        yield f"... and {len(items) - _MOST_LISTED:,} more."
