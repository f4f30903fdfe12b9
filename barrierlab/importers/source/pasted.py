"""Pasted barriers, and the two ways into a path."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

from barrierlab.errors import BadInput
from barrierlab.importers.naming import unused
from barrierlab.importers.source.around import likely_shape, surrounded
from barrierlab.importers.source.entries import first_layout
from barrierlab.importers.standins import BUFFER_BYTES, SIDE, Scene, Shape, new_resource
from barrierlab.path import edits, limits
from barrierlab.path.model import SWAPCHAIN, Buffer, Family, Image, Path, Queue
from barrierlab.path.parts import Entry, Ref
from barrierlab.path.steps import Acquire, Barrier
from barrierlab.path.wellformed import problems
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import aspects
from barrierlab.spec.scopes import supported_stages
from barrierlab.spec.tables import Format, Stage

_ABOUT = """\
Barriers pasted as {language}. The commands around them are stand-ins, chosen from the masks and layouts
and marked as assumed. Change them to the commands that your program records: until then, the verdict
says only whether the barriers agree with themselves.
"""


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


@dataclass(frozen=True)
class Pasted:
    """`steps` keep their ids in any path. Their references are settled only once they are in one."""

    steps: tuple[Barrier, ...]
    language: str
    remarks: tuple[str, ...]
    is_image: Mapping[str, bool]
    transfers: Mapping[tuple[int, int], tuple[str, str]]  # by step id and entry: the families as spelt

    @property
    def resources(self) -> tuple[str, ...]:
        return tuple(self.is_image)

    @property
    def notes(self) -> tuple[str, ...]:
        """What the paste left open. `notes_in` adds what a given path has no place for."""
        return self.remarks

    def notes_in(self, path: Path) -> tuple[str, ...]:
        lost = (
            f"The transfer of ownership from `{src}` to `{dst}` is left out: the path has no such queues."
            for src, dst in self.transfers.values()
            if not (_queue(path, src) and _queue(path, dst))
        )
        return (*self.remarks, *dict.fromkeys(lost))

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

    def as_path(self) -> Path:
        """The barriers between stand-in commands. What else the program does around them is not known."""
        api, kinds = self.steps[0].api or "sync2", self._family_kinds()
        guesses = (
            f"The queue family `{family}` is taken for a {kind} family."
            for family, kind in kinds.items()
            if kind not in family.lower()
        )
        named = replace(
            self,
            remarks=(*self.remarks, *guesses),
            transfers={
                at: (kinds.get(src, src), kinds.get(dst, dst)) for at, (src, dst) in self.transfers.items()
            },
        )
        queues = {str(kind): Queue(family=kind) for kind in kinds.values() if kind != "graphics"}
        path = named.into(Path(api=api, queues=queues), 0)
        scene = Scene(dict(path.buffers), dict(path.images), queues=queues)
        steps = surrounded(scene, tuple(s.but(incomplete=True) for s in path.steps if isinstance(s, Barrier)))
        about = _ABOUT.format(language=self.language)
        return scene.path(
            steps, title="Pasted barriers", about=about, api=api, repeat=False, left_out=path.left_out
        )

    def _family_kinds(self) -> dict[str, Family]:
        """A kind for each queue family: the one that its name says, or else one that has its stages."""
        stages: defaultdict[str, Stage] = defaultdict(lambda: Stage.NONE)
        entries = {(step.id, n): entry for step in self.steps for n, entry in enumerate(step.barriers)}
        for at, (src, dst) in self.transfers.items():
            stages[src] |= entries[at].src_stage
            stages[dst] |= entries[at].dst_stage
        free: list[Family] = ["graphics", "compute", "transfer"]
        kinds: dict[str, Family] = {}
        for family in stages:
            if kind := next(
                (kind for kind in free if kind in family.lower().replace("main", "graphics")), None
            ):
                kinds[family] = free.pop(free.index(kind))
        for family in sorted(stages, key=lambda family: not stages[family] & ~supported_stages("compute")):
            if free and family not in kinds:
                kinds[family] = free.pop(0)
        return kinds

    def into(
        self, path: Path, index: int, section: edits.Section = "steps", names: Mapping[str, str] | None = None
    ) -> Path:
        """Inserts the steps before `index`, and declares each resource that the path lacks.

        `names` maps the paste's resources to the path's. Any other goes to its `namesake`.
        """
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

        steps = tuple(
            step.but(
                barriers=tuple(settled(step, n, entry) for n, entry in enumerate(step.barriers)),
                api=None if step.api == path.api else step.api,
            )
            for step in self.steps
        )
        left_out = tuple(dict.fromkeys((*path.left_out, *self.notes_in(path))))
        result = edits.insert(path, index, steps, section).but(left_out=left_out)
        for _, cause in problems(result, steps):
            raise BadInput(f"The barriers do not fit there: {cause}")
        return result

    def _declaration(self, name: str) -> Buffer | Image:
        entries = [e for step in self.steps for e in step.barriers if e.resource and e.resource.name == name]
        refs = [entry.resource for entry in entries if entry.resource]
        if not self.is_image[name]:
            return Buffer(
                size=min(max(ref.offset + (ref.size or BUFFER_BYTES) for ref in refs), limits.BUFFER_BYTES)
            )
        named = Aspect(0)
        for ref in refs:
            named |= ref.aspect or Aspect.NONE
        shape = Shape.COLOR if named & Aspect.COLOR else Shape.DEPTH
        image = new_resource(shape if named else likely_shape(entries[0], (Shape.COLOR, Shape.DEPTH)))
        mips = max((ref.mip or 0) + (ref.mips or 1) for ref in refs)
        image = image.but(
            mips=mips,
            layers=max((ref.layer or 0) + (ref.layers or 1) for ref in refs),
            extent=(max(SIDE, 1 << mips - 1), SIDE),
            layout=first_layout(self.steps, name),
        )
        return image.but(format=Format.D32_SFLOAT_S8_UINT) if named & Aspect.STENCIL else image


def _queue(path: Path, family: str) -> str | None:
    """The queue that a variable such as `compute_family` is named after."""
    words = family.lower().replace("_", "")
    named = [name for name in path.queue_names if name.lower().replace("_", "") in words]
    by_family = (name for name in path.queue_names if path.family(name) in words)
    return max(named, key=len) if named else next(by_family, None)
