"""Cuts a path down to the few steps that still show one finding."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator

from barrierlab.analysis.check import analyze
from barrierlab.analysis.compile.accesses import uses
from barrierlab.analysis.compile.stream import Placed, walk
from barrierlab.analysis.findings import Finding
from barrierlab.errors import BadInput
from barrierlab.path import edits
from barrierlab.path import steps as ops
from barrierlab.path.mentions import mentions, value_at, with_value
from barrierlab.path.model import Path
from barrierlab.repair.readback import with_readback
from barrierlab.spec.tables import Layout

_SHORTENED = ("barriers", "uniform", "sampled", "storage_read", "storage_write", "storage", "vertex_buffer")


def _identity(finding: Finding) -> tuple[object, ...]:
    return finding.kind, finding.resource, finding.first, finding.second, finding.vuid


def _placed(path: Path) -> list[Placed]:
    return [*walk(path, path.setup), *walk(path, path.steps)]


def _paired(path: Path) -> Path:
    """Drops each wait that has lost its signal, and each signal that has lost its wait."""
    signalled, waited = set[str | None](), set[str | None]()
    for step in path.all_steps:
        if isinstance(step, ops.Submit):
            signalled |= {use.semaphore for use in step.signal}
            waited |= {use.semaphore for use in step.wait}
        signalled |= {step.signal} if isinstance(step, ops.Acquire) else set()
        waited |= set(step.wait) if isinstance(step, ops.Present) else set()
        waited |= {step.semaphore} if isinstance(step, ops.HostWait) else set()

    def mended(step: ops.Step) -> tuple[ops.Step]:
        if not isinstance(step, ops.Submit):
            return (step,)
        wait = tuple(use for use in step.wait if use.semaphore in signalled)
        return (step.but(wait=wait, signal=tuple(use for use in step.signal if use.semaphore in waited)),)

    return edits.rewrite(path, mended)


def _assumed_layouts(path: Path, placed: Placed) -> Iterator[tuple[str, Layout | None]]:
    step = placed.step
    for entry in step.barriers if isinstance(step, ops.WITH_ENTRIES) else ():
        if entry.resource and entry.transitions:
            yield entry.resource.name, entry.old_layout
    for attachment in step.attachments if isinstance(step, ops.BeginRenderPass) else ():
        yield attachment.name, attachment.initial_layout
    yield from ((use.part.name, use.layout) for use in uses(path, placed))


def _settled(path: Path) -> Path:
    """Starts each image in the layout that its first remaining step assumes."""
    first = dict(reversed([pair for placed in _placed(path) for pair in _assumed_layouts(path, placed)]))
    known = {name: layout for name, layout in first.items() if layout and layout != Layout.UNDEFINED}
    known = {name: layout for name, layout in known.items() if name not in path.swapchain_images}
    return path.but(
        images={n: image.but(layout=known.get(n, image.layout)) for n, image in path.images.items()}
    )


def _groups(path: Path) -> list[set[int]]:
    """Steps that go together, in order: a pass, an event's steps, or the swapchain's."""
    found: defaultdict[object, set[int]] = defaultdict(set)
    for placed in _placed(path):
        step = placed.step
        key = placed.inside or getattr(step, "event", None) or step.id
        found[step.image if isinstance(step, ops.Acquire | ops.Present) else key].add(step.id)
    return list(found.values())


def _names(step: ops.Step) -> set[str]:
    return {mention.name for mention in mentions(step) if mention.ref}


class _Reduction:
    def __init__(self, path: Path, finding: Finding, progress: Callable[[float], None]) -> None:
        self.path = path
        self._finding, self._progress = finding, progress
        self._size = max(2, len(path.all_steps))
        self._waste = not finding.kind.is_fault
        found = analyze(path, self._waste).findings
        if _identity(finding) not in map(_identity, found):
            raise BadInput("The path no longer has this finding.")
        self._known = {_identity(each) for each in found}
        self.kept = {finding.first, finding.second, finding.culprit}

    def _shows(self, path: Path) -> bool:
        """The finding is still there, with the same step at fault, and no fault is new."""
        found, wanted = analyze(path, self._waste).findings, self._finding
        same = any(_identity(each) == _identity(wanted) and each.culprit == wanted.culprit for each in found)
        return same and all(_identity(each) in self._known for each in found if each.kind.is_fault)

    def attempt(self, candidate: Path) -> bool:
        self._progress(1 - len(self.path.all_steps).bit_length() / self._size.bit_length())
        candidate = _paired(candidate)
        for version in (candidate, settled := _settled(candidate)):
            if self._shows(version):
                self.path = version
                return True
            if settled.images == candidate.images:
                break
        return False

    def drop(self, ids: Collection[int]) -> bool:
        shorter = edits.delete(self.path, ids)
        is_shorter = len(shorter.all_steps) < len(self.path.all_steps)
        return is_shorter and self.kept.isdisjoint(ids) and self.attempt(shorter)

    def drop_unrelated(self) -> None:
        """In one attempt, as most of a large frame has nothing to do with the finding."""
        steps = {step.id: step for step in self.path.all_steps}
        groups = _groups(self.path)
        names = [{name for id in group if id for name in _names(steps[id])} for group in groups]
        related = {
            name for group, own in zip(groups, names, strict=True) if group & self.kept for name in own
        }
        for wanted in ({self._finding.resource}, related):
            pairs = zip(groups, names, strict=True)
            if self.drop(
                {
                    id
                    for group, own in pairs
                    if own and not own & wanted and not group & self.kept
                    for id in group
                }
            ):
                return

    def drop_in_halves(self, groups: list[set[int]]) -> bool:
        groups = [group for group in groups if self.kept.isdisjoint(group)]
        count, size = len(groups), len(groups)
        while size:
            for start in reversed(range(0, len(groups), size)):
                if self.drop(set[int]().union(*groups[start : start + size])):
                    del groups[start : start + size]
            size = (size + 1) // 2 if size > 1 else 0
        return len(groups) < count

    def shorten_lists(self) -> bool:
        """Entries and shader uses. A step's own GLSL fixes its uses."""
        before = self.path
        for step in before.all_steps:
            is_fixed = any(mention.kind == "shader" for mention in mentions(step))
            fields = step.stages.values() if isinstance(step, ops.Shaded) else ()
            shaders = [name for name in fields if name and getattr(step, name)]
            for owner in () if is_fixed else ((), *((name,) for name in shaders)):
                for field in (field for field in _SHORTENED if hasattr(value_at(step, owner), field)):
                    keys = (*edits.locate(self.path, step.id), *owner, field)
                    for index in reversed(range(len(value_at(self.path, keys)))):
                        items = value_at(self.path, keys)
                        self.attempt(with_value(self.path, keys, items[:index] + items[index + 1 :]))
        return self.path is not before


def reduce(path: Path, finding: Finding, progress: Callable[[float], None] | None = None) -> Path:
    """Step ids are kept. `progress` may raise to cancel."""
    cut = _Reduction(path, finding, progress or (lambda _: None))
    cut.attempt(edits.delete(path, {step.id for step in path.all_steps if step.disabled}).but(readback=()))
    cut.drop_unrelated()
    while (
        cut.drop_in_halves(_groups(cut.path))
        | cut.drop_in_halves([{step.id} for step in cut.path.all_steps])
        | cut.shorten_lists()
    ):
        pass
    cut.attempt(with_readback(cut.path, finding))
    title = f"{path.title or 'A path'}, reduced to one finding"
    return edits.without_unused(cut.path).but(
        maintain_barriers=False, title=title, about="", expect=None, lesson=None, exercise=None
    )
