"""An edit of one call of the program, in words and as code to paste."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, takewhile
from operator import attrgetter

from barrierlab.analysis.sites import Sites, without_runtime
from barrierlab.capture.orders import NEW, Row, Rule
from barrierlab.path import steps as ops
from barrierlab.path.describe import masks_text, step_title
from barrierlab.path.model import Path
from barrierlab.path.parts import Masks
from barrierlab.path.wording import capitalized
from barrierlab.spec.names import c_names, mask_text
from barrierlab.spec.tables import Access, Stage
from barrierlab.trying.calls import ADDED, EXTERNAL, FLAGS, Call, Kind, Stack, fields

_MEMBERS = "srcStageMask", "srcAccessMask", "dstStageMask", "dstAccessMask"
_FLAG_NAMES = {
    "by_region": "VK_DEPENDENCY_BY_REGION_BIT",
    "view_local": "VK_DEPENDENCY_VIEW_LOCAL_BIT",
    "feedback_loop": "VK_DEPENDENCY_FEEDBACK_LOOP_BIT_EXT",
}


def _flags(row: Row) -> str:
    return " | ".join(_FLAG_NAMES[name] for name, bit in FLAGS.items() if row.flags & bit) or "0"


def _subpass(index: int, external: str = "external") -> str:
    return external if index == EXTERNAL else str(index)


@dataclass(frozen=True)
class Change:
    call: Call
    rule: Rule
    step: ops.Step  # its first use, as captured
    stack: Stack
    uses: int  # in the capture
    edited: int  # of those, how many the path edits
    depth: int = 0  # how much of the stack tells it from calls that do not get this change

    @property
    def _has_one_mask(self) -> bool:
        kind = self.call.kind
        return kind in (Kind.SUBMIT, Kind.RESET_EVENT) or (kind is Kind.SET_EVENT and self.call.legacy)

    def _masks(self, row: Row) -> str:
        return (
            mask_text(Stage(row.masks[0]))
            if self._has_one_mask
            else masks_text(Masks().but(**fields(row.masks)))
        )

    def _item(self, row: Row, alike: Sequence[Row] | None = None) -> str:
        """Items count from 1. The program's handles differ from run to run, so none is named."""
        step = self.step
        if self.call.kind is Kind.PASS:
            return f"dependency {_subpass(row.src)} > {_subpass(row.dst)}"
        if isinstance(step, ops.Submit):
            waits = len(step.wait)
            return f"wait {row.source + 1}" if row.source < waits else f"signal {row.source - waits + 1}"
        if self._has_one_mask:
            return "stages"
        if row.source == NEW:
            return "global barrier"
        entry = vars(step)["barriers"][row.source]
        numbers = ",".join(f" {one.source + 1}" for one in ([row] if alike is None else alike))
        layouts = f" ({entry.old_layout} > {entry.new_layout})" * entry.transitions
        return f"barrier{'s' * (len(alike or ()) > 1)}{numbers * (len(self.call.rows) > 1)}{layouts}"

    @property
    def _changed(self) -> list[Row]:
        is_split = any(row.part for row in self.rule)
        return [row for row in self.rule if is_split or row not in self.call.rows]

    @property
    def _dropped(self) -> list[Row]:
        kept = {row.source for row in self.rule}
        return [row for row in self.call.rows if row.source not in kept]

    def _items(self, rows: list[Row]) -> Iterator[tuple[str, Row]]:
        """Barriers that differ only in their resources are named together."""
        found: dict[object, list[Row]] = {}
        for row in rows:
            was = None if row.source == NEW else self.call.rows[row.source].masks
            found.setdefault((self._item(row, ()), row._replace(source=0), was), []).append(row)
        return ((self._item(alike[0], alike), alike[0]) for alike in found.values())

    @property
    def lines(self) -> list[str]:
        """A sentence for each barrier, dependency or semaphore that changes."""
        kind = self.call.kind
        where = f" {kind.name.lower()} the {step_title(self.step).lower()}" * (kind in ADDED)
        lines = [f"Drop {item}: {self._masks(row)}" for item, row in self._items(self._dropped)]
        for item, row in self._items(self._changed):
            if row.source == NEW:
                lines.append(f"Add a {item}{where}: {self._masks(row)}")
            else:
                apart = ", in a call of its own" * bool(row.part)
                was = self._masks(self.call.rows[row.source])
                lines.append(f"{capitalized(item)}{apart}: {self._masks(row)}, in place of {was}")
        return lines

    @property
    def text(self) -> str:
        return ". ".join(self.lines)

    def _value(self, row: Row, field: int) -> str:
        mask = Access(row.masks[field]) if field % 2 else Stage(row.masks[field])
        return " | ".join(c_names(mask, self.call.legacy)) or "0"

    def _members(self, row: Row, chosen: tuple[int, ...] = (0, 1, 2, 3), indent: str = "    ") -> list[str]:
        return [f"{indent}.{_MEMBERS[field]} = {self._value(row, field)}," for field in chosen]

    def _memory_barrier(self, row: Row, name: str, legacy: bool) -> list[str]:
        kind, suffix = ("", "") if legacy else ("2", "_2")
        members = self._members(row, (1, 3) if legacy else (0, 1, 2, 3))
        return [
            f"VkMemoryBarrier{kind} {name} = {{",
            f"    .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER{suffix},",
            *members,
            "};",
        ]

    def _added_calls(self) -> Iterator[str]:
        yield f"// {capitalized(self.call.kind.name.lower())} the {step_title(self.step).lower()}:"
        for n, row in enumerate(self.rule):
            name = f"barrier{n + 1 if n else ''}"
            yield from self._memory_barrier(row, name, self.call.legacy)
            if self.call.legacy:
                yield f"vkCmdPipelineBarrier(cmd, {self._value(row, 0)},"
                yield f"    {self._value(row, 2)}, {_flags(row)}, 1, &{name}, 0, NULL, 0, NULL);"
            else:
                yield f"VkDependencyInfo {name}_info = {{"
                yield "    .sType = VK_STRUCTURE_TYPE_DEPENDENCY_INFO,"
                yield from [f"    .dependencyFlags = {_flags(row)},"] * bool(row.flags)
                yield from ("    .memoryBarrierCount = 1,", f"    .pMemoryBarriers = &{name},", "};")
                yield f"vkCmdPipelineBarrier2(cmd, &{name}_info);"

    def _dependency(self, row: Row) -> Iterator[str]:
        start = "Add a" if row.source == NEW else "The"
        yield f"// {start} {self._item(row)}, here and in every compatible render pass:"
        ends = [
            f"    .{end}Subpass = {_subpass(n, 'VK_SUBPASS_EXTERNAL')},"
            for end, n in (("src", row.src), ("dst", row.dst))
        ]
        if self.call.legacy:
            yield from ("{", *ends, *self._members(row, (0, 2, 1, 3)))
        else:
            yield from self._memory_barrier(row, "masks", legacy=False)
            yield from (
                "{",
                "    .sType = VK_STRUCTURE_TYPE_SUBPASS_DEPENDENCY_2,",
                "    .pNext = &masks,",
                *ends,
            )
        yield from (*[f"    .dependencyFlags = {_flags(row)},"] * bool(row.flags), "},")

    def _barriers(self, rows: list[Row]) -> Iterator[str]:
        legacy = self.call.legacy
        if legacy:
            yield "// The call's stages:"
            yield from (f"{self._value(rows[0], field)}, // {_MEMBERS[field]}" for field in (0, 2))
        for row in rows:
            if row.source == NEW:
                yield from ("// Add to the call:", *self._memory_barrier(row, "barrier", legacy))
            elif not legacy or row.masks[1::2] != self.call.rows[row.source].masks[1::2] or row.part:
                yield from (
                    f"// {capitalized(self._item(row))}:",
                    *self._members(row, (1, 3) if legacy else (0, 1, 2, 3), ""),
                )

    def _code(self) -> Iterator[str]:
        if self.call.kind in ADDED:
            yield from self._added_calls()
            return
        if not self.rule and self.call.kind is Kind.BARRIER:
            yield "// Remove the call."
            return
        yield from (f"// Remove {self._item(row)}." for row in self._dropped)
        for part, changed in groupby(self._changed, attrgetter("part")):
            rows = list(changed)
            yield from ["// In a call of its own:"] * bool(part)
            if self.call.kind is Kind.PASS:
                yield from (line for row in rows for line in self._dependency(row))
            elif self._has_one_mask:
                yield from (f"{self._value(row, 0)} // {self._item(row)}" for row in rows)
            else:
                yield from self._barriers(rows)

    @property
    def code(self) -> str:
        """In C, for the API that the program calls there."""
        return "\n".join(self._code())


def shared(*stacks: Stack) -> Stack:
    """The program's frames that all these stacks begin with."""
    alike = takewhile(lambda frames: len({frame.key for frame in frames}) == 1, zip(*stacks, strict=False))
    return without_runtime(tuple(frames[0] for frames in alike))


def folded(changes: Sequence[Change], captured: Path) -> tuple[Change, ...]:
    """One for each place in the code. The layer has one for each stack that leads there."""
    sites, found = Sites(captured), dict[object, list[Change]]()
    made = {(change.text, change.code, change.stack) for change in changes}
    for change in changes:
        text, code, stack = change.text, change.code, change.stack
        near = (held.stack for held in captured.sites.values() if shared(held.stack[:1], stack))
        others = [other for other in near if (text, code, other) not in made]
        depth = max([sites.helpers(change.step), *(len(shared(stack, other)) + 1 for other in others)])
        place = tuple(frame.key for frame in stack[:depth])
        found.setdefault((change.call.kind, text, code, place), []).append(replace(change, depth=depth))
    return tuple(
        replace(
            alike[0],
            stack=shared(*(change.stack for change in alike)),
            uses=sum(change.uses for change in alike),
            edited=sum(change.edited for change in alike),
        )
        for alike in found.values()
    )
