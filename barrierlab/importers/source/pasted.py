"""Pasted barriers, and the two ways into a path."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby, islice
from typing import NamedTuple

from barrierlab.errors import BadInput
from barrierlab.importers.naming import unused
from barrierlab.importers.source.around import likely_shape, surrounded
from barrierlab.importers.source.judging import Judgement, judged
from barrierlab.importers.source.questions import Question
from barrierlab.importers.standins import BUFFER_BYTES, SIDE, Shape, new_resource
from barrierlab.path import edits, limits
from barrierlab.path.commands.passes import Subpass
from barrierlab.path.model import SWAPCHAIN, Buffer, Family, Image, Path, Queue, Semaphore
from barrierlab.path.parts import Entry, Ref, SemaphoreUse
from barrierlab.path.steps import (
    MAIN_QUEUE,
    Acquire,
    Barrier,
    BeginRenderPass,
    EndRenderPass,
    NextSubpass,
    Step,
    Submit,
)
from barrierlab.path.wellformed import problems
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import aspects
from barrierlab.spec.tables import Format

_ABOUT = """\
Pasted as {language}. The commands around the pasted steps are stand-ins for what they protect, and are
marked as assumed. Change them to the commands that your program records, to ask whether that is enough.
"""
_MOST_JUDGEMENTS = 40
_FAMILIES: tuple[Family, ...] = "transfer", "compute", "graphics"


def _span(first: int | None, count: int | None, total: int) -> tuple[int | None, int | None]:
    """The shortest way that a reference can say it."""
    first = first or 0
    count = count or max(1, total - first)
    return (None, None) if (first, count) == (0, total) else (first, None if count == 1 else count)


def _fitted(ref: Ref, name: str, resource: Buffer | Image) -> Ref:
    if isinstance(resource, Buffer):
        return ref.but(name=name, size=None if (ref.offset, ref.size) == (0, resource.size) else ref.size)
    mip, mips = _span(ref.mip, ref.mips, resource.mips)
    layer, layers = _span(ref.layer, ref.layers, resource.layers)
    aspect = None if ref.aspect == aspects(resource.format) else ref.aspect
    return Ref(name=name, mip=mip, mips=mips, layer=layer, layers=layers, aspect=aspect)


class Unused(NamedTuple):
    """A stage, access or layout that the paste names, and that is in none of its steps."""

    line: int
    name: str
    is_code: bool  # and not in a comment, a message or a removed line


def _unused_text(unused: Iterable[Unused], where: str) -> tuple[str, ...]:
    lines = groupby(unused, key=lambda each: each.line)
    listed = "; ".join(f"{', '.join(each.name for each in names)} (line {line})" for line, names in lines)
    return (f"Named {where}: {listed}.",) * bool(listed)


@dataclass(frozen=True)
class Pasted:
    """`steps` keep their ids in any path. Their references are settled only once they are in one.

    They are barriers, submits, and the beginnings of passes, which hold only their dependencies.
    """

    steps: tuple[Step, ...]
    language: str
    questions: tuple[Question, ...]
    mistakes: tuple[str, ...]  # in the code itself, such as a wrong sType
    remarks: tuple[str, ...]
    unused: tuple[Unused, ...]
    is_image: Mapping[str, bool]
    semaphores: Mapping[str, Semaphore]
    transfers: Mapping[tuple[int, int], tuple[str, str]]  # by step id and entry: the families as spelt
    origins: Mapping[tuple[int, int], tuple[int, tuple[str, ...]]]  # likewise: the line, and the open fields
    text: str = ""
    source: str = "paste"
    answers: Mapping[str, str] = field(default_factory=dict)

    @property
    def resources(self) -> tuple[str, ...]:
        return tuple(self.is_image)

    @property
    def barriers(self) -> tuple[Barrier, ...]:
        return tuple(step for step in self.steps if isinstance(step, Barrier))

    @property
    def not_read(self) -> tuple[str, ...]:
        """The remarks, and the names in the code that are in no step."""
        in_code = (each for each in self.unused if each.is_code)
        return *self.remarks, *_unused_text(in_code, "in the code, but in no step")

    @property
    def asides(self) -> tuple[str, ...]:
        return _unused_text((each for each in self.unused if not each.is_code), "only outside the code")

    @property
    def asked(self) -> tuple[str, ...]:
        """The mistakes and the open questions."""
        return *self.mistakes, *(question.remark for question in self.questions if not question.answered)

    @property
    def notes(self) -> tuple[str, ...]:
        """All that the steps cannot say. `notes_in` adds what a given path has no place for."""
        return *self.asked, *self.not_read

    def notes_in(self, path: Path) -> tuple[str, ...]:
        lost = (
            f"The transfer of ownership from `{src}` to `{dst}` is left out: the path has no such queues."
            for src, dst in self.transfers.values()
            if not (_queue(path, src) and _queue(path, dst))
        )
        return (*self.notes, *dict.fromkeys(lost))

    def namesake(self, name: str, path: Path) -> str | None:
        """The resource of `path` that one of the paste's is taken for, unless `into` is told otherwise."""
        table = path.images if self.is_image[name] else path.buffers
        array = name.partition("[")[0]
        if name in table:
            return name
        if array in table and table[array].per_frame:
            return array
        acquires = any(isinstance(step, Acquire) for step in path.steps)
        return SWAPCHAIN if acquires and self.is_image[name] and re.search("(?i)swap_?chain", name) else None

    def alone(self) -> Path:
        """The steps in a path that has nothing else, with a queue for each family that they name."""
        api, queues = getattr(self.steps[0], "api", None) if self.steps else None, self._queues()
        names = {family: name for family, (name, _) in queues.items()}
        transfers = {
            at: (names.get(src, src), names.get(dst, dst)) for at, (src, dst) in self.transfers.items()
        }
        declared = {name: queue for name, queue in queues.values() if name != MAIN_QUEUE}
        return replace(self, transfers=transfers).into(
            Path(api=api or "sync2", queues=declared, repeat=False), 0
        )

    def judgements(self, most: int | None = None) -> tuple[Judgement, ...]:
        """Whether each entry is valid, and what it protects, whatever stands around it."""
        found = islice(judged(self.alone(), self.origins), most) if self.steps else ()
        is_unsettled = any(question.options and not question.answered for question in self.questions)
        return tuple(each._replace(is_one_of_several=is_unsettled) for each in found)

    def as_path(self) -> Path:
        """The steps between stand-in commands. What else the program does around them is not known."""
        told = "".join(f"\n- {each.summary}" for each in self.judgements(_MOST_JUDGEMENTS))
        about = _ABOUT.format(language=self.language) + told.replace("<", "\\<").replace("[", "\\[")
        return surrounded(self.alone()).but(title="Pasted barriers", about=about)

    def _queues(self) -> dict[str, tuple[str, Queue]]:
        """A queue for each family, of the kind that its name says. Any other can do all that graphics can."""
        queues: dict[str, tuple[str, Queue]] = {}
        for family in list(dict.fromkeys(f for pair in self.transfers.values() for f in pair))[
            : limits.QUEUES - 1
        ]:
            kind = next((kind for kind in _FAMILIES if kind in family.lower()), _FAMILIES[-1])
            index = sum(queue.family == kind for _, queue in queues.values())
            name = f"{kind}_{index + 1}" if index else MAIN_QUEUE if kind == "graphics" else kind
            queues[family] = name, Queue(family=kind, family_index=index)
        return queues

    def into(
        self, path: Path, index: int, section: edits.Section = "steps", names: Mapping[str, str] | None = None
    ) -> Path:
        """Inserts the steps before `index`, and declares each resource that the path lacks.

        `names` maps the paste's resources to the path's. Any other goes to its `namesake`.
        """
        if not self.steps:
            raise BadInput("With these answers, the code records no barrier, subpass dependency or submit.")
        if len(getattr(path, section)) + len(self.steps) > limits.STEPS:
            raise BadInput(f"A path holds at most {limits.STEPS:,} steps.")
        final: dict[str, str] = {}
        for name, is_image in self.is_image.items():
            wanted = (names or {}).get(name) or self.namesake(name, path)
            if wanted and (path.image(wanted) if is_image else wanted in path.buffers):
                final[name] = wanted
                continue
            if wanted and wanted != name:
                raise BadInput(f"The path has no {'image' if is_image else 'buffer'} named {wanted!r}.")
            final[name] = wanted = unused(name, path.buffers, path.images)
            table = "images" if is_image else "buffers"
            path = path.but(**{table: {**getattr(path, table), wanted: self._declaration(name)}})

        def settled(step: Barrier, number: int, entry: Entry) -> Entry:
            if entry.resource is None:
                return entry
            name = final[entry.resource.name]
            src, dst = (_queue(path, family) for family in self.transfers.get((step.id, number), ("", "")))
            entry = entry.but(src_queue=src, dst_queue=dst) if src and dst else entry
            return entry.but(resource=_fitted(entry.resource or Ref(name=name), name, path.resource(name)))

        steps: list[Step] = []
        semaphores = {**self.semaphores, **path.semaphores}
        for step in self.steps:
            step = step.but(api=None) if getattr(step, "api", None) == path.api else step
            if isinstance(step, Barrier):
                step = step.but(barriers=tuple(settled(step, *each) for each in enumerate(step.barriers)))
            elif isinstance(step, Submit):
                step = step.but(
                    wait=_as_declared(step.wait, semaphores, 0),
                    signal=_as_declared(step.signal, semaphores, 1),
                )
            steps += _whole_pass(step) if isinstance(step, BeginRenderPass) else [step]
        following = getattr(path, section)[index : index + 1]
        if len(self.steps) == 1 and isinstance(pasted := self.steps[0], BeginRenderPass):
            for step in (step for step in following if isinstance(step, BeginRenderPass)):
                more = {
                    "assumed": step.assumed or pasted.assumed,
                    "incomplete": step.incomplete or pasted.incomplete,
                }
                steps = [step.but(dependencies=step.dependencies + pasted.dependencies, **more)]
                path = path.with_steps(steps)
        result = (
            path
            if following and steps[0].id == following[0].id
            else edits.insert(path, index, tuple(steps), section)
        )
        result = result.but(
            left_out=tuple(dict.fromkeys((*path.left_out, *self.notes_in(path)))),
            approximated=tuple(dict.fromkeys((*path.approximated, *self.asides))),
            semaphores=semaphores,
        )
        for _, cause in problems(result, tuple(steps)):
            raise BadInput(f"The barriers do not fit there: {cause}")
        return result

    def _declaration(self, name: str) -> Buffer | Image:
        entries = [
            e for step in self.barriers for e in step.barriers if e.resource and e.resource.name == name
        ]
        refs = [entry.resource for entry in entries if entry.resource]
        if not self.is_image[name]:
            return Buffer(
                size=min(max(ref.offset + (ref.size or BUFFER_BYTES) for ref in refs), limits.BUFFER_BYTES)
            )
        named = Aspect(0)
        for ref in refs:
            named |= ref.aspect or Aspect.NONE
        layouts = " ".join(entry.old_layout + entry.new_layout for entry in entries)
        for aspect in (Aspect.DEPTH, Aspect.STENCIL) if not named else ():
            named |= aspect if str(aspect.name) in layouts else Aspect.NONE
        shape = Shape.COLOR if named & Aspect.COLOR else Shape.DEPTH
        image = new_resource(shape if named else likely_shape(entries[0], (Shape.COLOR, Shape.DEPTH)))
        mips = max((ref.mip or 0) + (ref.mips or 1) for ref in refs)
        image = image.but(
            mips=mips,
            layers=max((ref.layer or 0) + (ref.layers or 1) for ref in refs),
            extent=(max(SIDE, 1 << mips - 1), SIDE),
            layout=entries[0].old_layout,
        )
        return image.but(format=Format.D32_SFLOAT_S8_UINT) if named & Aspect.STENCIL else image


def _as_declared(
    uses: tuple[SemaphoreUse, ...], declared: Mapping[str, Semaphore], least: int
) -> tuple[SemaphoreUse, ...]:
    """Only a timeline has values."""
    return tuple(
        u.but(value=u.value or least if declared[u.semaphore].type == "timeline" else None) for u in uses
    )


def _whole_pass(begin: BeginRenderPass) -> list[Step]:
    ends = [end for each in begin.dependencies for end in (each.src, each.dst) if isinstance(end, int)]
    later = [NextSubpass() for _ in range(max(ends, default=0))]
    return [begin.but(subpasses=(Subpass(),) * (len(later) + 1)), *later, EndRenderPass()]


def _queue(path: Path, family: str) -> str | None:
    """The queue that a variable such as `compute_family` is named after."""
    words = family.lower().replace("_", "")
    named = [name for name in path.queue_names if name.lower().replace("_", "") in words]
    by_family = (name for name in path.queue_names if path.family(name) in words)
    return max(named, key=len) if named else next(by_family, None)
