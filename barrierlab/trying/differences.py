"""Finds the edits that a path has against its capture: what each use of a call is to be, and the rest."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from barrierlab.capture.orders import NEW, Row, Rule
from barrierlab.path import edits
from barrierlab.path import steps as ops
from barrierlab.path.alignment import align, content
from barrierlab.path.compare import compare
from barrierlab.path.describe import entry_text, step_text
from barrierlab.path.legacy import as_issued
from barrierlab.path.model import Path
from barrierlab.path.parts import Entry
from barrierlab.path.records import Model
from barrierlab.path.wording import capitalized
from barrierlab.trying.calls import KINDS, Call, Calls, Kind, Stack, flags_of, numbers, rows_of
from barrierlab.trying.changes import shared

T = TypeVar("T", bound=Model)

_LAYOUTS = "The layer never changes layouts or ownership."
_COMMANDS = "The layer never adds, drops or moves commands other than barriers."
_ONLY_MASKS = "The layer changes only masks, memory barriers and subpass dependencies."
_NO_EFFECT = {"id", "label", "site", "pipeline", "created_at", "api", "assumed", "incomplete", "maintained"}
_EDITABLE = {"barriers", "dependencies", "stage"}


@dataclass(frozen=True)
class Skipped:
    """An edit that does not reach the program."""

    text: str
    reason: str
    stack: Stack = ()
    count: int = 1  # of the steps that have it


def with_names_of(original: Path, edited: Path) -> Path:
    """A declaration that is renamed keeps its place in its table."""
    for table in edits.KINDS_OF_TABLE:
        before, after = getattr(original, table), getattr(edited, table)
        for old, new in zip(before, after, strict=False):
            if old not in after and new not in before and before[old] == after[new]:
                original = edits.rename(original, table, old, new)
    return original


def _sources(old: Sequence[T], new: Sequence[T], *likenesses: Callable[[T], object]) -> list[int]:
    """The index in `old` of each item of `new`, or NEW. Closer likenesses come first."""
    found = [NEW] * len(new)
    for likeness in (lambda item: item, *likenesses):
        free, taken = defaultdict(list), set(found)
        for index in reversed(range(len(old))):
            if index not in taken:
                free[likeness(old[index])].append(index)
        for at, item in enumerate(new):
            if found[at] == NEW and (indices := free.get(likeness(item))):
                found[at] = indices.pop()
    return found


def _subject(entry: Entry) -> object:
    return entry.resource, entry.old_layout, entry.new_layout, entry.src_queue, entry.dst_queue


def _name(entry: Entry) -> str | None:
    return entry.resource.name if entry.resource else None


def _does_more(entry: Entry) -> object:
    """Than its masks say."""
    return _subject(entry) if entry.transitions or entry.src_queue else None


class Differences:
    """`wanted` has the rule of each edited use, by the call and by the id of the captured step."""

    def __init__(self, calls: Calls, edited: Path) -> None:
        self.wanted: dict[Call, dict[int, Rule]] = {}
        self._calls, self._edited, self._numbers = calls, edited, edited.numbers()
        self._skipped: dict[tuple[str, object], list[tuple[str, Stack]]] = {}
        self._origin: dict[int, ops.Step] = {}  # the captured step that an edited one continues
        self._parts: defaultdict[int, list[ops.Barrier]] = defaultdict(list)  # by the captured barrier's id
        old, new = calls.path.steps, [step for step in edited.steps if not step.disabled]
        self._pair_commands(old, new)
        self._pair_barriers(old, new)
        self._add_barriers(new)
        rest = compare(calls.path.but(steps=(), sites={}), edited.but(steps=(), sites={}))
        for change in rest.settings:
            if change.new is not None and change.keys[0] != "api":
                self._skip(capitalized(change.text), _ONLY_MASKS)
        for row in (row for row in rest.rows if not row.same):
            self._skip(
                row.text,
                "The setup stands for what came before the capture, and is not a call of the program.",
            )

    @property
    def skipped(self) -> list[Skipped]:
        """Those of one line and reason are folded."""
        return [
            Skipped(alike[0][0], reason, shared(*(stack for _, stack in alike)), len(alike))
            for (reason, _), alike in self._skipped.items()
        ]

    def _skip(self, text: str, reason: str, step: ops.Step | None = None) -> None:
        stack = self._calls.stack(step) if step else ()
        if step and step.id in self._numbers:
            text = f"Step {self._numbers[step.id]}: {text}"
        self._skipped.setdefault((reason, stack[0].key if stack else text), []).append((text, stack))

    def _want(self, step: ops.Step, rule: Rule, kind: Kind | None = None) -> None:
        if call := self._calls.of(step, kind):
            if rule != call.rows and (rule := self._calls.issued(call, rule)) != call.rows:
                self.wanted.setdefault(call, {})[step.id] = rule
        else:
            self._skip(step_text(step), "The capture has no call stack for it.", step)

    def _pair_commands(self, old: Sequence[ops.Step], new: Sequence[ops.Step]) -> None:
        old, new = ([step for step in steps if type(step) is not ops.Barrier] for steps in (old, new))
        in_step = [(step.op, step.site) for step in old] == [(step.op, step.site) for step in new]
        for i, j in enumerate(range(len(old))) if in_step else align(old, new):
            if i is not None and j is not None and old[i].site == (new[j].site or old[i].site):
                self._origin[new[j].id] = old[i]
                if content(old[i]) != content(new[j]):
                    self._command(old[i], new[j])
                continue
            if i is not None:
                self._skip(f"Removed: {step_text(old[i])}", _COMMANDS, old[i])
            if j is not None:
                self._skip(f"added {step_text(new[j])}", _COMMANDS, new[j])

    def _other_fields(self, old: ops.Step, new: ops.Step) -> None:
        if all(
            vars(new)[name] == value
            for name, value in vars(old).items()
            if name not in _NO_EFFECT | _EDITABLE
        ):
            return
        for change in compare(Path(steps=(old,)), Path(steps=(new,))).rows[0].changes:
            if _NO_EFFECT.isdisjoint(change.keys[:1]) and _EDITABLE.isdisjoint(change.keys):
                is_layout = "layout" in str(change.keys[-1])
                self._skip(change.text, _LAYOUTS if is_layout else _ONLY_MASKS, new)

    def _command(self, old: ops.Step, new: ops.Step) -> None:
        self._other_fields(old, new.but(barriers=vars(old)["barriers"]) if "barriers" in vars(old) else new)
        if type(old) not in KINDS or (call := self._calls.of(old)) is None:
            return
        if rows_of(new, call.legacy) == call.rows and not isinstance(old, ops.WITH_ENTRIES):
            return
        if isinstance(old, ops.SetEvent) and old.asymmetric:
            self._skip(step_text(new), "The layer does not edit asymmetric events.", new)
        elif isinstance(old, ops.WaitEvent) or (isinstance(old, ops.SetEvent) and not call.legacy):
            self._entries(old, [new])
        elif isinstance(old, ops.Submit) and isinstance(new, ops.Submit):
            self._want(old, tuple(self._semaphores(old, as_issued(self._edited, new))))
            if call.legacy and any(a.stage != b.stage for a, b in zip(old.signal, new.signal, strict=False)):
                self._skip(step_text(new), "A signal of vkQueueSubmit has no stages.", new)
        elif isinstance(old, ops.BeginRenderPass) and isinstance(new, ops.BeginRenderPass):
            self._dependencies(old, as_issued(self._edited, new), call)
        else:
            self._want(old, rows_of(as_issued(self._edited, new), call.legacy))

    @staticmethod
    def _semaphores(old: ops.Submit, new: ops.Submit) -> Iterator[Row]:
        for first, before, after in ((0, old.wait, new.wait), (len(old.wait), old.signal, new.signal)):
            edited = dict(zip(_sources(before, after, lambda use: use.semaphore), after, strict=True))
            for index, use in enumerate(before):
                yield Row(first + index, (int(edited.get(index, use).stage), 0, 0, 0))

    def _dependencies(self, old: ops.BeginRenderPass, new: ops.BeginRenderPass, call: Call) -> None:
        sources = _sources(old.dependencies, new.dependencies, lambda one: (one.src, one.dst))
        if any(one.view_mask for one in old.subpasses) and sources != list(range(len(old.dependencies))):
            self._skip(step_text(new), "The layer adds and drops no dependency of a multiview pass.", new)
        else:
            rows = zip(rows_of(new, call.legacy), sources, strict=True)
            self._want(old, _in_order(row._replace(source=source) for row, source in rows))

    def _entries(self, old: ops.WITH_ENTRIES, parts: Sequence[ops.Step]) -> None:
        """A barrier on a resource that the call does not have becomes a global one."""
        stated = [entry for part in parts for entry in vars(part)["barriers"]]
        if len(parts) == 1 and tuple(stated) == old.barriers:
            return
        issued = [
            (n, e) for n, part in enumerate(parts) for e in vars(as_issued(self._edited, part))["barriers"]
        ]
        rows, sources = [], _sources(old.barriers, stated, _subject, _name)
        for source, (part, entry) in zip(sources, issued, strict=True):
            own = Entry() if source == NEW else old.barriers[source]
            if source == NEW and _does_more(entry):
                self._skip(f"added {entry_text(entry)}", _LAYOUTS, parts[part])
                continue
            if source != NEW and entry.resource != own.resource:
                self._skip(entry_text(entry), "The layer does not change a barrier's range.", parts[part])
            elif _does_more(entry) != _does_more(own):
                self._skip(entry_text(entry), _LAYOUTS, parts[part])
            rows.append(Row(source, numbers(entry), part))
        for source, own in enumerate(old.barriers):
            if _does_more(own) and source not in sources:
                self._skip(f"Removed: {entry_text(own)}", _LAYOUTS, old)
                rows.append(Row(source, numbers(own)))
        self._want(old, _in_order(rows))

    def _pair_barriers(self, old: Sequence[ops.Step], new: Sequence[ops.Step]) -> None:
        """Those between the same two commands pair up by their sites."""
        kept = {step.id for step in self._origin.values()}
        gaps: defaultdict[int, tuple[list[ops.Barrier], list[ops.Barrier]]] = defaultdict(lambda: ([], []))
        for side, steps in enumerate((old, new)):
            gap = 0
            for step in steps:
                if type(step) is ops.Barrier:
                    gaps[gap][side].append(step)
                else:
                    gap += step.id in (self._origin if side else kept)
        for before, after in gaps.values():
            self._pair_gap(before, after)
            for barrier in before:
                if parts := self._parts[barrier.id]:
                    self._other_fields(barrier, parts[0].but(barriers=barrier.barriers))
                self._entries(barrier, sorted(parts, key=lambda part: self._numbers[part.id]))

    def _pair_gap(self, before: list[ops.Barrier], after: list[ops.Barrier]) -> None:
        for site in {barrier.site for barrier in before}:
            old, new = ([one for one in steps if one.site == site] for steps in (before, after))
            for i, j in enumerate(range(len(old))) if len(old) == len(new) else align(old, new):
                if i is not None and j is not None:
                    self._continue(old[i], new[j])
        for extra in (one for one in after if one.id not in self._origin):  # it may be split off
            for barrier in before:
                lost = Counter(map(_subject, barrier.barriers))
                lost -= Counter(
                    _subject(entry) for part in self._parts[barrier.id] for entry in part.barriers
                )
                if extra.site in (None, barrier.site) and any(
                    _subject(entry) in lost for entry in extra.barriers
                ):
                    self._continue(barrier, extra)
                    break

    def _continue(self, old: ops.Barrier, new: ops.Barrier) -> None:
        self._origin[new.id] = old
        self._parts[old.id].append(new)

    def _add_barriers(self, new: Sequence[ops.Step]) -> None:
        """Each goes with the command before or behind it: the one of whose uses more have such a barrier."""
        runs: list[tuple[list[ops.Barrier], list[tuple[Call, ops.Step]]]] = []
        last, barriers = None, list[ops.Barrier]()
        for step in (*new, None):
            own = step and self._origin.get(step.id)
            if own or step is None:
                sides = ((own, Kind.BEFORE), (last, Kind.AFTER)) if barriers else ()
                places = [(call, at) for at, kind in sides if at and (call := self._calls.of(at, kind))]
                runs += [(barriers, places)] * bool(barriers)
                last, barriers = own, []
            elif isinstance(step, ops.Barrier):
                barriers.append(step)
        counts = Counter(call for _, places in runs for call, _ in places)
        for barriers, places in runs:
            if not places:
                self._skip(
                    f"added {step_text(barriers[0])}", "There is no captured command next to it.", barriers[0]
                )
                continue
            call, step = max(places, key=lambda place: counts[place[0]] / len(self._calls.uses[place[0]]))
            rows, flags = [], min(map(flags_of, barriers))
            for part, barrier in enumerate(barriers):
                for entry in as_issued(self._edited, barrier).barriers:
                    if _does_more(entry):
                        self._skip(f"added {entry_text(entry)}", _LAYOUTS, barrier)
                    else:
                        rows.append(Row(NEW, numbers(entry), part, flags=flags, sync2=not call.legacy))
            self._want(step, _in_order(rows), call.kind)


def _in_order(rows: Iterator[Row] | Sequence[Row]) -> Rule:
    """So that equal edits are equal rules."""
    return tuple(sorted(dict.fromkeys(rows), key=lambda row: (row.part, row.source == NEW, row.source)))
