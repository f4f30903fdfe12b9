"""Decides which steps of a capture come from one place in the program's code.

The nearest return address is mostly a helper's. So a site is the start of a call stack, as deep as the
evidence takes it: past a helper to its callers where they tell its masks apart, or where the helper does
nothing but make the call.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from barrierlab.analysis.advice import Edit
from barrierlab.path import steps as ops
from barrierlab.path.call_sites import CallSite, base_name
from barrierlab.path.mentions import Keys
from barrierlab.path.model import Path
from barrierlab.path.parts import Masks, SemaphoreUse

USES_DIFFER = "uses-differ"
LISTS_WITH_MASKS = ("barriers", "dependencies", "wait", "signal")
_WITH_MASKS = ops.WITH_ENTRIES | ops.BeginRenderPass | ops.Submit

Trait = Callable[[ops.Step], Hashable]
Frames = tuple[CallSite, ...]

_RUNTIME_MODULE = re.compile(
    r"(libc|libpthread|libstdc\+\+|ld-musl)[.-].*|(kernel32|ntdll)\.dll", re.IGNORECASE
)
_RUNTIME_FUNCTION = re.compile(r"__libc_\w+|_start|start_thread|_*clone3?|_*\w?(main|WinMain)CRTStartup")


def is_runtime(frame: CallSite) -> bool:
    """Whether it is of the code that starts a process or a thread."""
    module, function = base_name(frame.module or ""), frame.function or ""
    return bool(_RUNTIME_MODULE.fullmatch(module) or _RUNTIME_FUNCTION.fullmatch(function))


def without_runtime(stack: Frames) -> Frames:
    while len(stack) > 1 and is_runtime(stack[-1]):
        stack = stack[:-1]
    return stack


@dataclass(frozen=True)
class Site:
    """`frames` start with the Vulkan call. `uses` are step ids, in order."""

    key: Hashable
    frames: Frames = field(compare=False)
    uses: tuple[int, ...] = field(compare=False)
    created: bool = False  # it makes the render pass objects that its uses begin
    op: str = field(default="", compare=False)  # of its uses

    def __str__(self) -> str:
        return ", from ".join(map(str, self.frames))


class SiteAdvice(NamedTuple):
    """`edits` make one change at every use, and are proven together. None means that no change serves all."""

    site: Site
    text: str = ""  # what the findings' own texts do not say
    edits: tuple[Edit, ...] = ()
    change: str = ""  # the edits in words, where those texts say more than that


def masks_key(part: Masks | SemaphoreUse) -> Hashable:
    """Equal for the entries, dependencies or semaphore uses that the same code may have filled in."""
    if isinstance(part, SemaphoreUse):
        return part.stage
    ends = vars(part).get("src"), vars(part).get("dst")
    return part.src_stage, part.src_access, part.dst_stage, part.dst_access, ends


def masks_of(step: ops.Step) -> frozenset[Hashable]:
    lists = LISTS_WITH_MASKS if isinstance(step, _WITH_MASKS) else ()
    return frozenset((name, masks_key(part)) for name in lists for part in vars(step).get(name, ()))


def _masks_and_layouts(step: ops.Step) -> Hashable:
    entries = vars(step).get("barriers", ())
    return masks_of(step), frozenset((entry.old_layout, entry.new_layout) for entry in entries)


def _resources(step: ops.Step) -> tuple[str | None, ...]:
    return tuple(entry.resource and entry.resource.name for entry in vars(step)["barriers"])


class _Stacks:
    """Those of the steps' own calls, or those that made their render passes."""

    def __init__(self, path: Path, created: bool) -> None:
        self._path, self._created, self._field = path, created, "created_at" if created else "site"
        self.keys = {
            name: tuple(f.key for f in held.stack) for name, held in path.sites.items() if held.stack
        }
        self.by_call: defaultdict[tuple[str, Hashable], list[ops.Step]] = defaultdict(list)
        for step in path.all_steps:
            if not step.disabled and self.name(step) in self.keys:
                self.by_call[self.call(step)].append(step)
        self._beneath: defaultdict[Hashable, set[Hashable]] = defaultdict(set)
        for (op, nearest), steps in self.by_call.items():
            for key in {key for name in set(map(self.name, steps)) for key in self.keys[name]}:
                self._beneath[key].add(op if isinstance(steps[0], ops.Barrier) else nearest)

    def name(self, step: ops.Step) -> str:
        return vars(step).get(self._field) or ""

    def call(self, step: ops.Step) -> tuple[str, Hashable]:
        return step.op, self.keys[self.name(step)][0]

    def helpers(self, name: str) -> int:
        """How many frames of a stack lead to nothing but barriers, or to nothing but its one call."""
        keys = self.keys[name]
        return next((n for n in range(1, len(keys)) if len(self._beneath[keys[n]]) > 1), len(keys))

    def split(self, steps: Sequence[ops.Step], trait: Trait | None, depth: int) -> Iterator[Site]:
        """A caller that does other work too is evidence only if it decides the trait for all its uses."""
        names = list(dict.fromkeys(map(self.name, steps)))
        stacks = [self.keys[name] for name in names]
        traits = trait or self.name
        shortest = min(map(len, stacks))
        fork = next((n for n in range(depth, shortest) if len({stack[n] for stack in stacks}) > 1), None)
        if fork is not None and fork <= (helpers := max(map(self.helpers, names))):
            callers: defaultdict[Hashable, list[ops.Step]] = defaultdict(list)
            for step in steps:
                callers[self.keys[self.name(step)][fork]].append(step)
            seen = [frozenset(map(traits, own)) for own in callers.values()]
            decides = trait is not None and all(len(each) == 1 for each in seen)
            if len(set(seen)) > 1 and (fork < helpers or decides):
                for own in callers.values():
                    yield from self.split(own, trait, fork + 1)
                return
        frames, uses = self._path.sites[names[0]].stack[:depth], tuple(step.id for step in steps)
        yield Site((steps[0].op, stacks[0][:depth]), frames, uses, self._created, steps[0].op)


class Sites:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._known: dict[tuple[int, bool], Site] = {}

    @cached_property
    def _stacks(self) -> tuple[_Stacks, _Stacks]:
        return _Stacks(self.path, False), _Stacks(self.path, True)

    def of(self, step: ops.Step | int | None, created: bool = False) -> Site | None:
        """With `created`, a render pass object's site is where it was made, if that is known."""
        step = self.path.step(step) if isinstance(step, int) else step
        if step is None or step.disabled:
            return None
        created = created and self._stacks[True].name(step) in self._stacks[True].keys
        stacks = self._stacks[created]
        if (step.id, created) not in self._known and stacks.name(step) in stacks.keys:
            has_masks = created or isinstance(step, ops.WITH_ENTRIES | ops.Submit)
            steps = stacks.by_call[stacks.call(step)]
            for site in stacks.split(steps, _masks_and_layouts if has_masks else None, 1):
                self._known.update(((use, created), site) for use in site.uses)
        return self._known.get((step.id, created))

    def split(self, steps: Iterable[ops.Step], trait: Trait | None = None) -> list[Site]:
        """The sites of these steps, as deep as callers tell a trait apart. Without one, past every helper."""
        stacks, by_call = self._stacks[False], defaultdict[Hashable, list[ops.Step]](list)
        for step in steps:
            if stacks.name(step) in stacks.keys:
                by_call[stacks.call(step)].append(step)
        return [site for own in by_call.values() for site in stacks.split(own, trait, 1)]

    @cached_property
    def computed(self) -> dict[int, set[int]]:
        """By step, the entries that the program is seen to work out as it runs, as a state tracker does.

        Those are all entries of a site whose masks vary. They are also those that name a resource, if the
        site's resources vary, or if its line passes Vulkan a list of varying length.
        """
        found: dict[int, set[int]] = {}
        for calls in self._stacks[False].by_call.values():
            if not isinstance(calls[0], ops.WITH_ENTRIES):
                continue
            is_list = len({len(vars(step)["barriers"]) for step in calls}) > 1
            for steps in map(self.steps, filter(None, dict.fromkeys(map(self.of, calls)))):
                masks_vary = len(set(map(masks_of, steps))) > 1
                if masks_vary or is_list or len(set(map(_resources, steps))) > 1:
                    for step in steps:
                        found[step.id] = {n for n, name in enumerate(_resources(step)) if name or masks_vary}
        return {step: entries for step, entries in found.items() if entries}

    def part(self, step: int, keys: Keys) -> Masks | SemaphoreUse:
        """The entry, dependency or semaphore use that the keys lead into."""
        part: Masks | SemaphoreUse = getattr(self.path.step(step), str(keys[0]))[keys[1]]
        return part

    def steps(self, site: Site) -> list[ops.Step]:
        return [step for step in map(self.path.step, site.uses) if step]

    def helpers(self, step: ops.Step) -> int:
        """How many frames of a step's stack lead to nothing else than such calls."""
        stacks = self._stacks[False]
        return stacks.helpers(name) if (name := stacks.name(step)) in stacks.keys else 0

    def stack(self, step: ops.Step, created: bool = False) -> tuple[Frames, int] | None:
        """A step's stack, and how much of it says which call it is: up to the first caller of its helpers."""
        site = self.of(step, created)
        if site is None:
            return None
        stacks = self._stacks[site.created]
        name = stacks.name(step)
        return self.path.sites[name].stack, max(stacks.helpers(name), len(site.frames), 2)
