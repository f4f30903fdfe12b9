"""Compiles a path once, into the steps and accesses that analysis, lowering and the views share."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import compress
from operator import is_not
from typing import Any

from barrierlab.analysis.compile.accesses import Resolver
from barrierlab.analysis.compile.merging import Item, Merger, Stream
from barrierlab.analysis.compile.stream import IMPLIED_SUBMIT, Placed, walk
from barrierlab.path import steps as ops
from barrierlab.path.legacy import as_issued
from barrierlab.path.model import Path
from barrierlab.path.records import Model
from barrierlab.progress import tracked

_MASKS = {"src_stage", "src_access", "dst_stage", "dst_access", "stage"}


def _differ_in_masks_alone(old: Any, new: Any) -> bool:
    if old is new or type(old) is not type(new):
        return old is new
    if isinstance(old, tuple):
        return len(old) == len(new) and all(map(_differ_in_masks_alone, old, new))
    if isinstance(old, Model):
        return all(name in _MASKS or _differ_in_masks_alone(value, getattr(new, name)) for name, value in old)
    return bool(old == new)


def steps_with_other_masks(old: Path, new: Path) -> list[ops.Step] | None:
    """The steps that an edit changed, or None if it changed more than masks."""
    if (len(old.setup), len(old.steps)) != (len(new.setup), len(new.steps)):
        return None
    if any(value is not getattr(new, name) for name, value in old if name not in ("setup", "steps")):
        return None
    changed = list(
        compress(zip(old.all_steps, new.all_steps, strict=True), map(is_not, old.all_steps, new.all_steps))
    )
    is_masks = all(not step.is_work and _differ_in_masks_alone(was, step) for was, step in changed)
    return [step for _, step in changed] if is_masks else None


class Frame:
    """`streams` holds the setup and the frame, each as its enabled steps with their accesses.

    `earlier` is the frame of the path before an edit, from which this one takes what it can.
    """

    def __init__(self, path: Path, earlier: "Frame | None" = None) -> None:
        self.path = path
        if not (
            earlier and earlier._resolver.serves(path) and self._compile(earlier._resolver, earlier.items)
        ):
            self._compile(Resolver(path), {})

    def _compile(self, resolver: Resolver, earlier: Mapping[int, Item]) -> bool:
        """Returns False where a resolver that served another path cannot hold this one's texel regions."""
        self._resolver: Resolver = resolver
        self.aliasing, self.texels, path = resolver.aliasing, resolver.texels, self.path
        setup, frame = (
            resolver.stream(tracked(walk(path, s), "Compiling"), earlier) for s in (path.setup, path.steps)
        )
        self.streams: tuple[Stream, Stream] = setup, frame
        return resolver.texels.settle()

    @cached_property
    def merger(self) -> Merger:
        return Merger(self.path, self.streams, self.aliasing)

    @cached_property
    def merged(self) -> tuple[Stream, Stream]:
        """The streams without the accesses, and the draws, that others stand for."""
        return self.merger.merged(self.streams[0]), self.merger.merged(self.streams[1])

    @cached_property
    def items(self) -> dict[int, Item]:
        """By step id. Of the two implied submits, it has the frame's."""
        return {item[0].id: item for stream in self.streams for item in stream}

    @cached_property
    def stated(self) -> dict[int, ops.Step]:
        """The steps as the path has them, before legacy masks are widened."""
        return self.path.by_id()

    @property
    def order(self) -> dict[int, int]:
        return self.path.positions()

    @cached_property
    def places(self) -> dict[int, str]:
        return {**self.path.places(), IMPLIED_SUBMIT: "the closing submit"}

    @cached_property
    def has_upper_bounds(self) -> bool:
        """Whether some access may be smaller than stated, or not happen."""
        return any(access.accessed for access in self.merger.distinct)

    def set_masks(self, path: Path, steps: Iterable[ops.Step]) -> None:
        """Becomes the frame of a path whose `steps` differ from its own in nothing but their masks."""
        self.path = path
        for step in steps:
            self.stated[step.id] = step
            if not step.disabled:
                self._reissue(self.items[step.id][0], as_issued(path, step))

    @staticmethod
    def _reissue(placed: Placed, step: ops.Step) -> None:
        if isinstance(step, ops.BeginRenderPass) and placed.inside:
            placed.inside.begin, placed.inside.dependencies = step, step.dependencies
        placed.step = step
