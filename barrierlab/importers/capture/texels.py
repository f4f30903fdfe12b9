"""Transfers of part of a subresource, such as uploads to an atlas.

A path has no texel regions, so such an access is stated as one of `partly` the subresource, and a hazard
between two of them is only possible. The capture has their boxes, which settle two cases within a run: the
partial accesses of an image since anything that could make a write of it available.

- An access that meets a write of the run is a hazard for sure, so it is stated as whole.
- A write that lies apart from a run of like writes is left out. Whatever orders the first of them against
  an earlier or a later access orders it too, as they have one queue, stage and access.

A repair must know where such a run ends, or it might put its barrier in the middle. So the last write of a
run is drafted as a disabled step, which `with_last_writes` enables if the image has a fault.
"""

from enum import Enum, auto
from typing import NamedTuple

from barrierlab.importers.capture.draft import Draft
from barrierlab.path import steps as ops
from barrierlab.path.memory import Region, overlap, region
from barrierlab.path.mentions import mentions
from barrierlab.path.model import Path
from barrierlab.path.parts import Entry, Ref
from barrierlab.spec.scopes import named_accesses
from barrierlab.spec.tables import Access

Box = tuple[range, ...]  # along x, y and z

_LONGEST_RUN = 1024
_WORK = ops.FillBuffer | ops.UpdateBuffer | ops.ClearImage | ops.Copy | ops.Blit | ops.Resolve | ops.Dispatch


class Relation(Enum):
    MEETS = auto()
    STOOD_FOR = auto()
    UNKNOWN = auto()


class _Access(NamedTuple):
    part: Region
    box: Box
    writes: bool
    command: type[ops.Step]


def _meet(a: Box, b: Box) -> bool:
    return all(x.start < y.stop and y.start < x.stop for x, y in zip(a, b, strict=True))


class Runs:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._runs: dict[str, list[_Access]] = {}
        self._last: dict[Region, int] = {}  # the index of the disabled step in the latest run on each range
        self._seen = 0  # how many of the draft's steps

    def _end_at_entry(self, entry: Entry) -> None:
        if entry.resource:
            self._runs.pop(entry.resource.name, None)
        elif named_accesses(entry.src_access) & Access.TRANSFER_WRITE:
            self._runs.clear()

    def _end_at(self, step: ops.Step) -> None:
        if step.in_doubt or not isinstance(step, _WORK | ops.Barrier):
            self._runs.clear()
        elif isinstance(step, ops.Barrier):
            for entry in step.barriers:
                self._end_at_entry(entry)
        else:
            for mention in mentions(step):
                if isinstance(step, ops.Dispatch) or not (mention.ref and mention.ref.accessed):
                    self._runs.pop(mention.name, None)

    def add(self, ref: Ref, box: Box, writes: bool, command: type[ops.Step]) -> Relation:
        steps, part = self._draft.steps, region(self._draft.so_far, ref)
        for step in steps[self._seen :] if self._runs else ():
            if step and self._runs:
                self._end_at(step)
        self._seen = len(steps)
        run = self._runs.setdefault(ref.name, [])
        if len(run) == _LONGEST_RUN:
            run.clear()
        shared = [other for other in run if other.part == part or overlap(other.part, part)]
        run.append(_Access(part, box, writes, command))
        if any(other.writes and _meet(other.box, box) for other in shared):
            return Relation.MEETS
        alike = all(other.writes and other.command is command and other.part == part for other in shared)
        if writes and shared and alike:
            return Relation.STOOD_FOR
        self._last.pop(part, None)
        return Relation.UNKNOWN

    def end_with(self, step: ops.Copy | ops.Blit | ops.Resolve) -> None:
        """Drafts a write that an earlier one stands for, in place of the one before it."""
        part = region(self._draft.so_far, step.dst)
        if part in self._last:
            self._draft.steps[self._last[part]] = None
        self._last[part] = self._draft.add(step.but(disabled=True))


def with_last_writes(path: Path) -> Path:
    if not any(step.disabled for step in path.steps):
        return path
    from barrierlab.analysis.check import analyze  # slow to load, and few captures need it

    faulty = {fault.resource for fault in analyze(path, waste=False).faults_as_stated}
    kept = (s for s in path.steps if not s.disabled or any(m.name in faulty for m in mentions(s)))
    return path.but(steps=tuple(step.but(disabled=False) if step.disabled else step for step in kept))
