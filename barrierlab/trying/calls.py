"""The steps of a capture as the layer meets them: each call's key, and its masks as rows.

A key holds the call's stack and its original contents. layer/{barriers,passes,submits}.h make the same keys.
"""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import cache, reduce
from itertools import groupby
from operator import attrgetter, or_
from typing import Any, NamedTuple

from barrierlab.capture.orders import NEW, Row, Rule, hashed, site_hash
from barrierlab.path import steps as ops
from barrierlab.path.call_sites import CallSite
from barrierlab.path.commands.passes import SubpassDependency
from barrierlab.path.fields import Api
from barrierlab.path.legacy import as_issued, is_legacy
from barrierlab.path.model import Path
from barrierlab.path.parts import Entry, Masks
from barrierlab.spec.scopes import access_scope, first_scope, second_scope
from barrierlab.spec.tables import LAYOUT_NUMBERS, Access, Stage

EXTERNAL = 0xFFFFFFFF
FLAGS = {"by_region": 0x1, "view_local": 0x2, "feedback_loop": 0x8}

Numbers = tuple[int, int, int, int]
Stack = tuple[CallSite, ...]


class Kind(IntEnum):
    """See layer/barriers.h."""

    BARRIER = 1
    SET_EVENT = 2
    WAIT_EVENT = 3
    RESET_EVENT = 4
    SUBMIT = 5
    PASS = 6
    BEFORE = 7  # a barrier that is added before a command
    AFTER = 8


KINDS: dict[type[ops.Step], Kind] = {
    ops.Barrier: Kind.BARRIER,
    ops.SetEvent: Kind.SET_EVENT,
    ops.WaitEvent: Kind.WAIT_EVENT,
    ops.ResetEvent: Kind.RESET_EVENT,
    ops.Submit: Kind.SUBMIT,
    ops.BeginRenderPass: Kind.PASS,
}
ADDED = Kind.BEFORE, Kind.AFTER
EVENTS = Kind.SET_EVENT, Kind.WAIT_EVENT, Kind.RESET_EVENT


class Call(NamedTuple):
    """What the layer matches. Each step of a capture that has its key is a use of it."""

    kind: Kind
    key: int
    rows: Rule  # as the program has them
    legacy: bool

    @property
    def api(self) -> Api:
        return "legacy" if self.legacy else "sync2"


def numbers(masks: Masks) -> Numbers:
    return int(masks.src_stage), int(masks.src_access), int(masks.dst_stage), int(masks.dst_access)


def fields(masks: Numbers) -> dict[str, Any]:
    return dict(
        zip(
            Masks.model_fields,
            (Stage(masks[0]), Access(masks[1]), Stage(masks[2]), Access(masks[3])),
            strict=True,
        )
    )


def flags_of(holder: ops.Barrier | SubpassDependency) -> int:
    return sum(bit for name, bit in FLAGS.items() if getattr(holder, name))


def _flag_fields(flags: int) -> dict[str, bool]:
    return {name: bool(flags & bit) for name, bit in FLAGS.items()}


def united(masks: Iterable[Numbers]) -> Numbers:
    a, b, c, d = (reduce(or_, column) for column in zip(*masks, strict=True))
    return a, b, c, d


def with_explicit_waits(path: Path) -> Path:
    """A wait for an event gets the barriers that it repeats, as the program's call has them."""
    sets: dict[str, ops.SetEvent] = {}
    waits = []
    for step in path.steps:
        if isinstance(step, ops.SetEvent) and not step.disabled:
            sets[step.event] = step
        elif isinstance(step, ops.WaitEvent) and not step.barriers:
            waits.append(step.but(barriers=step.entries(sets)))
    return path.with_steps(waits) if waits else path


def _subpass(end: int | str) -> int:
    return end if isinstance(end, int) else EXTERNAL


def rows_of(step: ops.Step, legacy: bool) -> Rule:
    """Of a step that has a `Kind`."""
    masks: Sequence[Numbers] = ()
    match step:
        case ops.BeginRenderPass():
            return tuple(
                Row(n, numbers(d), 0, _subpass(d.src), _subpass(d.dst), flags_of(d), not legacy)
                for n, d in enumerate(step.dependencies)
            )
        case ops.SetEvent() if legacy:
            masks = [(reduce(or_, (int(entry.src_stage) for entry in step.barriers), 0), 0, 0, 0)]
        case ops.Barrier() | ops.SetEvent() | ops.WaitEvent():
            masks = list(map(numbers, step.barriers))
        case ops.ResetEvent():
            masks = [(int(step.stage), 0, 0, 0)]
        case ops.Submit():
            masks = [(int(use.stage), 0, 0, 0) for use in (*step.wait, *step.signal)]
    return tuple(Row(*pair) for pair in enumerate(masks))


class Calls:
    """Of a path as it was captured, with explicit waits."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._hash = cache(lambda site: site_hash(path.sites[site].stack) if site in path.sites else None)
        with_masks = (
            step for step in path.steps if type(step) in KINDS and not isinstance(step, ops.BeginRenderPass)
        )
        self._has_sync2 = any(not is_legacy(path, step) for step in with_masks)
        self.uses: dict[Call, list[ops.Step]] = {}
        self._known: dict[tuple[int, Kind], Call] = {}
        for step in path.steps:
            own = [KINDS[type(step)]] if type(step) in KINDS else []
            for kind in (*ADDED, *own) if step.recorded else own:
                if call := self._call(step, kind):
                    self._known[step.id, kind] = call
                    self.uses.setdefault(call, []).append(step)

    def of(self, step: ops.Step, kind: Kind | None = None) -> Call | None:
        """None for a step without a call stack."""
        return self._known.get((step.id, kind or KINDS[type(step)]))

    def stack(self, step: ops.Step, kind: Kind | None = None) -> Stack:
        site = (step.__dict__.get("created_at") if kind is Kind.PASS else None) or step.site
        return self.path.sites[site].stack if site and site in self.path.sites else ()

    def _call(self, step: ops.Step, kind: Kind) -> Call | None:
        if (site := self._hash(step.site)) is None:
            return None
        if kind in ADDED:
            return Call(kind, hashed([kind], site), (), not self._has_sync2)
        legacy = is_legacy(self.path, step)
        if isinstance(step, ops.BeginRenderPass):
            legacy = legacy or not step.dependencies
            rows = rows_of(step, legacy)
            shape = [n for one in step.subpasses for n in (len(one.color), one.depth is not None)]
            contents = [n for row in rows for n in (*row.masks, row.src, row.dst, row.flags)]
            return Call(kind, hashed([kind, *shape, *contents]), rows, legacy)
        rows = rows_of(step, legacy)
        return Call(
            kind,
            hashed([kind, *(n for row in rows for n in (*row.masks, *self._rest(step, row, legacy)))], site),
            rows,
            legacy,
        )

    def _rest(self, step: ops.Step, row: Row, legacy: bool) -> tuple[int, int, int]:
        """What a key holds of a row beside its masks: layouts, and the list that it is in."""
        if isinstance(step, ops.Submit):
            return 0, 0, row.source >= len(step.wait)
        if not isinstance(step, ops.WITH_ENTRIES) or (legacy and isinstance(step, ops.SetEvent)):
            return 0, 0, 0
        entry = step.barriers[row.source]
        if entry.resource is None or entry.resource.name in self.path.buffers:
            return 0, 0, entry.resource is not None
        return LAYOUT_NUMBERS[entry.old_layout], LAYOUT_NUMBERS[entry.new_layout], 2

    def issued(self, call: Call, rule: Rule) -> Rule:
        """The rule in the masks that the call's API has. A legacy call's barriers share their stages."""
        if not call.legacy or rule == call.rows:
            return rule
        step, rows = self.uses[call][0], list[Row]()
        for made in applied(step, call, rule):
            if call.kind not in ADDED or made.id != step.id:
                rows += rows_of(as_issued(self.path, made), legacy=True)
        return tuple(row._replace(masks=new.masks) for row, new in zip(rule, rows, strict=True))


def _entries(own: tuple[Entry, ...], rows: Iterable[Row]) -> tuple[Entry, ...]:
    return tuple((Entry() if row.source == NEW else own[row.source]).but(**fields(row.masks)) for row in rows)


def applied(step: ops.Step, call: Call, rule: Rule) -> list[ops.Step]:
    """The steps that the layer makes of one."""
    parts = [tuple(rows) for _, rows in groupby(rule, attrgetter("part"))]
    if call.kind in ADDED:
        added = [
            ops.Barrier(barriers=_entries((), rows), api=call.api).but(**_flag_fields(rule[0].flags))
            for rows in parts
        ]
        return [*added, step] if call.kind is Kind.BEFORE else [step, *added]
    match step:
        case ops.Barrier():
            return [
                step.but(barriers=_entries(step.barriers, rows), id=ops.new_id() if n else step.id)
                for n, rows in enumerate(parts)
            ]
        case ops.SetEvent() if call.legacy:
            return [step.but(barriers=(Entry(src_stage=Stage(rule[0].masks[0])),))]
        case ops.SetEvent() | ops.WaitEvent():
            return [step.but(barriers=_entries(step.barriers, rule))]
        case ops.ResetEvent():
            return [step.but(stage=Stage(rule[0].masks[0]))]
        case ops.Submit():
            uses = [
                use.but(stage=Stage(row.masks[0]))
                for use, row in zip((*step.wait, *step.signal), rule, strict=True)
            ]
            return [step.but(wait=tuple(uses[: len(step.wait)]), signal=tuple(uses[len(step.wait) :]))]
    assert isinstance(step, ops.BeginRenderPass)
    dependencies = (
        (SubpassDependency() if row.source == NEW else step.dependencies[row.source]).but(
            **fields(row.masks),
            **_flag_fields(row.flags),
            src="external" if row.src == EXTERNAL else row.src,
            dst="external" if row.dst == EXTERNAL else row.dst,
        )
        for row in rule
    )
    return [step.but(dependencies=tuple(dependencies), api=call.api)]


@cache
def _covers(wide: Numbers, narrow: Numbers) -> bool:
    for at, scope in ((0, first_scope), (2, second_scope)):
        (stages, accesses), (own_stages, own_accesses) = (
            (Stage(m[at]), Access(m[at + 1])) for m in (wide, narrow)
        )
        if scope(own_stages) & ~scope(stages) or not access_scope(own_stages, own_accesses) <= access_scope(
            stages, accesses
        ):
            return False
    return True


def covers(call: Call, wide: Rule, narrow: Rule) -> bool:
    """Whether one rule surely orders all that another does."""
    by_source = {row.source: row for row in wide if row.source != NEW}

    def is_covered(row: Row) -> bool:
        if (own := by_source.get(row.source)) is None or own.flags != row.flags:
            return False
        if call.kind is Kind.SUBMIT:  # a wait has a second scope, and a signal a first
            return _covers((own.masks[0], 0, own.masks[0], 0), (row.masks[0], 0, row.masks[0], 0))
        return _covers(own.masks, row.masks)

    return all(map(is_covered, narrow))


def union(rules: Iterable[Rule]) -> Rule:
    """One rule that has all the bits of several."""
    first, *others = dict.fromkeys(rules)
    if not others:
        return first
    alike: dict[tuple[bool, int, int, int], list[Row]] = {}
    for row in (row for rule in (first, *others) for row in rule):
        alike.setdefault((row.source == NEW, row.source, row.src, row.dst), []).append(row)
    return tuple(
        rows[0]._replace(
            masks=united(row.masks for row in rows), part=0, flags=min(row.flags for row in rows)
        )
        for _, rows in sorted(alike.items())
    )
