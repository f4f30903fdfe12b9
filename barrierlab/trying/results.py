"""What a trial found, as JSON and in words."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from barrierlab.measure.report import ratio_text, verdict_text
from barrierlab.measure.stats import Ratio
from barrierlab.runtime.worker.messages import Message
from barrierlab.trying.calls import Stack
from barrierlab.trying.changes import Change, shared
from barrierlab.trying.differences import Skipped
from barrierlab.words import plural

_SHOWN_FRAMES = 3


class Checked(NamedTuple):
    """One run under syncval."""

    messages: tuple[Message, ...] | None  # None if it was not checked
    unchecked: str | None
    frames: int
    status: int | None  # None if the lab ended the program

    @property
    def text(self) -> str:
        if self.messages is None:
            return f"NOT CHECKED. {self.unchecked}"
        said = ", ".join(f"{message.count:,} × {message.id}" for message in self.messages)
        return f"{said or 'silent'}, in {plural(self.frames, 'frame')}"


class Faults(NamedTuple):
    """Those of the first capture against those of the second. Each is a mistake's text and its count."""

    gone: Counter[str]
    left: Counter[str]
    new: Counter[str]
    is_complete: bool
    are_certain: bool  # some of those that are left or new
    unseen: Counter[str]  # missing from the second, but not thanks to the edits


class Timed(NamedTuple):
    ratio: Ratio
    method: str  # "frames" or "runs", whichever alternated
    runs: int
    microseconds: float  # of a typical frame without the edits
    device: str


def place(stack: Stack, depth: int = 0) -> str:
    return " < ".join(map(str, shared(stack)[: max(depth, _SHOWN_FRAMES)]))


def _sites(stack: Stack) -> list[dict[str, Any]]:
    return [vars(site) for site in stack]


@dataclass(frozen=True)
class Result:
    title: str
    command: tuple[str, ...]
    full_barriers: bool
    applied: tuple[Change, ...]
    skipped: tuple[Skipped, ...]
    before: Checked
    after: Checked
    faults: Faults | str  # or why there is no second capture
    gpu: Timed | str  # or why it was not measured
    notes: tuple[str, ...] = ()
    cut_short: str | None = None  # how the run with the edits failed to reach the captured frames

    @property
    def new_messages(self) -> list[Message]:
        known = {message.id for message in self.before.messages or ()}
        return [one for one in self.after.messages or () if one.id not in known]

    @property
    def fails_with_edits(self) -> bool:
        return bool(self.after.status) and self.after.status != self.before.status

    @property
    def status(self) -> int:
        """As the command line's."""
        is_racy = any(message.hazard for message in self.after.messages or ())
        has_faults = isinstance(self.faults, Faults) and self.faults.are_certain
        has_errors = any(message.severity == "error" for message in self.new_messages)
        if is_racy or has_faults or has_errors or self.fails_with_edits:
            return 1
        is_checked = self.before.messages is not None and self.after.messages is not None
        return 0 if is_checked and isinstance(self.faults, Faults) and not self.cut_short else 4

    @property
    def by_site(self) -> dict[Stack, list[Change]]:
        found: dict[Stack, list[Change]] = {}
        for change in self.applied:
            found.setdefault(change.stack, []).append(change)
        return found

    @property
    def listed_skips(self) -> list[Skipped]:
        """Those of one line that read the same are one."""
        found: dict[object, Skipped] = {}
        for one in self.skipped:
            key = one.text, one.reason, place(one.stack[:1])
            known = found.get(key) or replace(one, count=0)
            found[key] = replace(one, stack=shared(known.stack, one.stack), count=known.count + one.count)
        return list(found.values())

    @property
    def gain(self) -> str:
        if isinstance(self.gpu, str):
            return f"not measured. {self.gpu}"
        ratio = self.gpu.ratio
        interval = " ({} to {})".format(*map(ratio_text, ratio.interval)) if ratio.interval else ""
        return (
            f"{ratio_text(ratio.value)}{interval} of {self.gpu.microseconds:,.1f} µs a frame, "
            f"{verdict_text(ratio)}. "
            f"{self.gpu.method.capitalize()} alternated, in {plural(self.gpu.runs, 'run')} "
            f"on {self.gpu.device}."
        )

    @property
    def fault_lines(self) -> list[str]:
        if isinstance(self.faults, str):
            return [f"NOT CHECKED. {self.faults}"]
        faults = self.faults
        kinds = {"gone": faults.gone, "left": faults.left, "not reproduced": faults.unseen, "new": faults.new}
        counts = [f"{plural(found.total(), 'fault')} {word}" for word, found in kinds.items() if found]
        head = (
            ", ".join(counts) + ", and none is new" * (not self.faults.new)
            if counts
            else "no fault, as before"
        )
        doubt = " Not all of it could be checked." * (not self.faults.is_complete)
        listed = (
            f"{word.capitalize()}: {text} ({n:,}×)"
            for word, found in kinds.items()
            for text, n in found.items()
        )
        return [f"{head}.{doubt}", *listed]

    def lines(self, code: bool = True) -> Iterator[str]:
        if self.full_barriers:
            yield "A full barrier comes before every command, and the host waits for every submit."
        else:
            yield f"Applied: {plural(len(self.applied), 'change')} at {plural(len(self.by_site), 'site')}."
        for stack, changes in self.by_site.items():
            yield f"  {place(stack, max(change.depth for change in changes))}"
            for change in changes:
                yield from (f"    {line} ({plural(change.uses, 'use')})." for line in change.lines)
                yield from (f"      {line}" for line in change.code.splitlines() if code)
        if skips := self.listed_skips:
            yield f"Skipped: {plural(len(skips), 'edit')}."
        for one in skips:
            yield from [f"  {place(one.stack)}"] * bool(one.stack)
            yield f"    {one.text}{f' ({one.count:,}×)' * (one.count > 1)}. {one.reason}"
        yield f"Syncval before: {self.before.text}"
        yield f"Syncval after:  {self.after.text}"
        for message in self.new_messages if self.before.messages is not None else ():
            yield f"  New, {message.id}: {' '.join(message.text.split()):.400}"
        head, *faults = self.fault_lines
        yield from (f"Second capture: {head}", *(f"  {line}" for line in faults))
        yield f"GPU time: {self.gain}"
        yield from self.notes

    def as_json(self) -> dict[str, Any]:
        def messages(run: Checked) -> list[dict[str, Any]] | None:
            if run.messages is None:
                return None
            return [
                {"id": m.id, "count": m.count, "severity": m.severity, "text": m.text} for m in run.messages
            ]

        sides = {"before": self.before, "after": self.after}
        gpu: dict[str, Any] = dict.fromkeys(("ratio", "low", "high"))
        if isinstance(self.gpu, Timed):
            low, high = self.gpu.ratio.interval or (None, None)
            gpu = self.gpu._asdict() | {
                "ratio": self.gpu.ratio.value,
                "low": low,
                "high": high,
                "different": self.gpu.ratio.separated,
            }
        faults = None
        if isinstance(self.faults, Faults):
            faults = {
                side: [{"text": text, "count": count} for text, count in getattr(self.faults, side).items()]
                for side in ("gone", "left", "new", "unseen")
            } | {"complete": self.faults.is_complete}
        gaps = (self.before.unchecked, self.after.unchecked, self.faults, self.cut_short)
        return {
            "applied": [
                {
                    "kind": c.call.kind.name.lower(),
                    "text": c.text,
                    "code": c.code,
                    "uses": c.uses,
                    "sites": _sites(c.stack),
                }
                for c in self.applied
            ],
            "skipped": [
                {"text": s.text, "reason": s.reason, "count": s.count, "sites": _sites(s.stack)}
                for s in self.listed_skips
            ],
            "messages": {side: messages(run) for side, run in sides.items()},
            "gpu": gpu | {"verdict": self.gain},
            "faults": faults,
            "runs": {side: {"frames": run.frames, "status": run.status} for side, run in sides.items()},
            "full_barriers": self.full_barriers,
            "unchecked": list(dict.fromkeys(gap for gap in gaps if isinstance(gap, str))),
            "notes": list(self.notes),
        }
