"""Judges each pasted barrier by itself: whether it is valid, and what it protects."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from barrierlab.analysis.check import analyze
from barrierlab.analysis.findings import Kind
from barrierlab.importers.source.around import is_acquire, suggested
from barrierlab.path import steps as ops
from barrierlab.path.commands.base import ref_text
from barrierlab.path.commands.passes import SubpassDependency
from barrierlab.path.describe import masks_text
from barrierlab.path.model import Path
from barrierlab.path.parts import Entry, Masks
from barrierlab.spec.names import mask_text
from barrierlab.spec.scopes import DEVICE, WRITES, access_scope, first_scope, second_scope
from barrierlab.spec.tables import Access, Layout, Stage

_VAGUE = (Layout.UNDEFINED, Layout.GENERAL)


class Judgement(NamedTuple):
    line: int
    subject: str  # the entry, dependency or submit, in short
    open: tuple[str, ...]  # the fields that an open question decides
    invalid: tuple[str, ...]
    protects: str
    cautions: tuple[str, ...]  # what it does not protect, though its layouts suggest it
    is_one_of_several: bool = False  # an open branch was taken, which the program may never take

    @property
    def sentences(self) -> tuple[str, ...]:
        undecided = (
            f"Not judged in full, since {', '.join(self.open)} {'are' if self.open[1:] else 'is'} open."
        )
        valid = [f"Invalid{' in this alternative' * self.is_one_of_several}: {each}" for each in self.invalid]
        valid = valid or [undecided if self.open else "Its masks and layouts are valid."]
        return *valid, *filter(None, [self.protects]), *self.cautions

    @property
    def summary(self) -> str:
        return f"Line {self.line}, {self.subject}. {' '.join(self.sentences)}"


def _occurring(stages: Stage, accesses: Access, wanted: Access) -> Access:
    """The bits of an access mask that name some of the `wanted` accesses in its stages."""
    found = (bit for bit in accesses if any(access & wanted for _, access in access_scope(stages, bit)))
    return Access(sum(found))


def _protects(masks: Masks, transitions: bool) -> str:
    waits, holds = (
        bool(scope & (DEVICE | Stage.HOST))
        for scope in (first_scope(masks.src_stage), second_scope(masks.dst_stage))
    )
    src, dst = mask_text(masks.src_stage), mask_text(masks.dst_stage)
    written = _occurring(masks.src_stage, masks.src_access, WRITES)
    reached = _occurring(masks.dst_stage, masks.dst_access, ~Access.NONE)
    writes, uses = f"{mask_text(written)} in {src}", f"{mask_text(reached)} in {dst}"
    if transitions:
        before = (
            f"waits for {writes}"
            if written
            else f"waits for reads in {src}, but for no write"
            if waits
            else "waits for nothing"
        )
        after = (
            f"{uses} waits for it"
            if reached
            else f"no access in {dst} is sure to see it"
            if holds
            else "no later command waits for it"
        )
        return f"The transition {before}, and {after}."
    if written and reached:
        return f"It makes earlier {writes} visible to later {uses}."
    if not (waits and holds):
        why = "no later command waits" if waits else "it waits for no earlier command"
        return f"By itself it protects nothing: {why}."
    lacks = "makes no write available" if not written else "makes the writes visible to no access"
    return f"It orders {src} before {dst}, but {lacks}. By itself, that protects only a write after a read."


def _cautions(path: Path, entry: Entry) -> Iterator[str]:
    if not entry.transitions or entry.src_queue:
        return
    first, second = suggested(path, entry)
    if first and entry.old_layout not in _VAGUE:
        is_covered = first in access_scope(entry.src_stage, entry.src_access)
        if not (is_covered if first.writes else first.stage & first_scope(entry.src_stage)):
            yield (
                f"It does not wait for {first}, which {entry.old_layout} suggests. An earlier barrier or "
                f"wait must."
            )
    if (
        second
        and entry.new_layout not in _VAGUE
        and second not in access_scope(entry.dst_stage, entry.dst_access)
    ):
        yield (
            f"It does not protect {second}, which {entry.new_layout} suggests. A later barrier or a "
            f"semaphore must."
        )


def _invalid(path: Path, step: ops.Step) -> tuple[str, ...]:
    """What is wrong with a step wherever it stands."""
    after: list[ops.Step] = []
    if isinstance(step, ops.BeginRenderPass):
        after = [*(ops.NextSubpass() for _ in step.subpasses[1:]), ops.EndRenderPass()]
    elif isinstance(step, ops.Barrier) and (entry := step.barriers[0]).resource:
        name, queue = (
            entry.resource.name,
            entry.dst_queue if is_acquire(path, entry) else entry.src_queue,
        )
        after = [ops.Submit(queue=queue)] if queue else []
        path = path.but(buffers={n: b for n, b in path.buffers.items() if n == name})
        path = path.but(
            images={n: i.but(layout=entry.old_layout) for n, i in path.images.items() if n == name}
        )
    alone = path.but(steps=(step.but(assumed=False, incomplete=False), *after), left_out=(), approximated=())
    found = (f for f in analyze(alone, waste=False).faults if f.kind == Kind.INVALID and not f.when_run)
    return tuple(
        dict.fromkeys(f"{f.text.replace('Step 1', 'it', 1)}{f' ({f.vuid})' * bool(f.vuid)}" for f in found)
    )


def _submit_text(step: ops.Submit) -> str:
    held = [
        f"In its commands, {mask_text(use.stage)} and later stages wait for {use.semaphore}."
        if second_scope(use.stage) & DEVICE
        else f"No command waits for {use.semaphore}, since its stage is {mask_text(use.stage)}."
        for use in step.wait
    ]
    signalled = [
        f"{use.semaphore} is signalled after "
        + ("all its commands." if first_scope(use.stage) & DEVICE == DEVICE else f"{mask_text(use.stage)}.")
        for use in step.signal
    ]
    return " ".join(held + signalled) or "It waits for no semaphore, and signals none."


def judged(path: Path, origins: Mapping[tuple[int, int], tuple[int, tuple[str, ...]]]) -> Iterator[Judgement]:
    for step in path.steps:
        if isinstance(step, ops.Submit):
            line, open = origins[step.id, 0]
            binary = {name: path.semaphores[name].but(type="timeline") for name in path.semaphores}
            waits = tuple(use.but(value=0) for use in step.wait)
            invalid = _invalid(path.but(semaphores=binary), step.but(wait=waits, signal=()))
            yield Judgement(line, "submit", open, invalid, "" if open else _submit_text(step), ())
        key = "barriers" if isinstance(step, ops.Barrier) else "dependencies"
        for index, part in enumerate(getattr(step, key, ())):
            line, open = origins[step.id, index]
            invalid = _invalid(path, step.but(**{key: (part,)}))
            open = tuple(n for n in open if n.endswith(("StageMask", "AccessMask", "Layout")))
            cautions: tuple[str, ...] = ()
            if isinstance(part, SubpassDependency):
                subject, transitions = f"dependency {part.src} > {part.dst}", False
            else:
                subject, transitions = (
                    ref_text(part.resource) if part.resource else "global",
                    part.transitions,
                )
                cautions = () if open else tuple(_cautions(path, part))
            subject += f": {masks_text(part)}" + (
                f", {part.old_layout} > {part.new_layout}" if transitions else ""
            )
            protects = "" if open else _protects(part, transitions)
            if getattr(part, "src_queue", None):
                half = "acquire" if is_acquire(path, part) else "release"
                protects = (
                    f"It is assumed to be the {half} of a transfer of ownership, from the queue "
                    f"{part.src_queue} to {part.dst_queue}."
                )
            yield Judgement(line, subject, open, invalid, protects, cautions)
