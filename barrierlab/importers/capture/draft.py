"""The path that an import is building: its steps, its declarations, and what it does not know.

Whatever a path cannot hold as it was is said in one of these ways, the mildest that is true:

`tell`        It changes no verdict and no advice, or a reference has `accessed` and so is an upper bound.
`unseen`      The next step does all that it states, and may access more: it becomes `incomplete`.
`guess`       The next step may do more or less than it states: it becomes `assumed`.
`left_out`    Work was dropped, and it is not known where.
"""

import re
from collections import Counter
from collections.abc import Container, Mapping
from functools import cache, lru_cache
from typing import Literal, NamedTuple, TypeVar

from barrierlab.importers import extensions
from barrierlab.importers.capture.acquired import AcquiredImages
from barrierlab.importers.capture.addresses import Addresses
from barrierlab.importers.capture.notes import Notes
from barrierlab.importers.capture.objects import Cells, Objects, Resource, Span, View, format_of, layout_of
from barrierlab.importers.capture.records import WHOLE_SIZE, Json, Record, ReturnAddress, mask, number
from barrierlab.importers.naming import unused
from barrierlab.path import limits
from barrierlab.path import steps as ops
from barrierlab.path.call_sites import CallSite, CallStack
from barrierlab.path.commands.generic import Command, DeclaredAccess
from barrierlab.path.commands.shaders import Drawn
from barrierlab.path.model import OUTSIDE, Buffer, Image, Path, Queue
from barrierlab.path.parts import Entry, Ref
from barrierlab.spec.tables import Access, Format, Layout, Stage

T = TypeVar("T")

Accessed = Literal["partly", "possibly"] | None

# Analysis and saving treat a part that steps share only once.
_shared_ref = lru_cache(1 << 14, typed=True)(Ref)


def _sample_count(name: str) -> int:
    return int(name.split("_")[3])


class PastLimit(Exception):
    pass


class Declared(NamedTuple):
    """`layouts` are those that it had when the import first met it."""

    name: str
    layouts: dict[Cells, Layout]
    expected: dict[Cells, Layout]  # by the commands of the import, the first for each range
    queue: str  # that first uses it


class Draft:
    def __init__(self, objects: Objects) -> None:
        self.objects, self.addresses = objects, Addresses(objects)
        self.steps: list[ops.Step | None] = []  # None where a step was taken back
        self.buffers: dict[str, Buffer] = {}
        self.images: dict[str, Image] = {}
        self.queues: dict[str, Queue] = {}
        self.declared: dict[Resource, Declared] = {}
        self.call = Record("", {}, 0)  # the call or the command that steps are being made of
        self.is_chosen = False  # whether that belongs to the chosen frames
        self.label = ""
        self.queue = ops.MAIN_QUEUE  # of the submit under way
        self.family = 0
        self.from_the_start = True  # no work of the program comes before the chosen frames
        self.early_releases: list[Entry] = []  # of ownership, before the chosen frames
        self.acquired = AcquiredImages(self.steps, self.images, self.image_declaration, self.declare)
        self.approximated, self.left_out = Notes(), Notes()
        self.marks: dict[str, bool] = {}  # for the next step
        self._buffer_refs: dict[tuple[Span, Accessed, Format | None], Ref] = {}
        self._sites: dict[tuple[ReturnAddress, ...], str] = {}
        self._families: dict[str, list[int]] = {}  # those in use, by their kind
        self._queue_names: dict[int, str] = {}
        self._numbers: Counter[str] = Counter()
        self.so_far = Path().but(buffers=self.buffers, images=self.images)  # a live view, for `regions`

    def tell(self, sentence: str, subject: str = "") -> None:
        self.approximated.add(sentence, subject)

    def unseen(self, sentence: str, subject: str = "") -> None:
        self.tell(sentence, subject)
        self.marks["incomplete"] = True

    def guess(self, sentence: str, subject: str = "") -> None:
        self.tell(sentence, subject)
        self.marks["assumed"] = True

    def take_marks(self) -> dict[str, bool]:
        """The fields that the next step would get, for a command that makes several."""
        marks = self.marks.copy()
        self.marks.clear()
        return marks

    def assume(self, index: int) -> None:
        """Marks an earlier step."""
        if step := self.steps[index]:
            self.steps[index] = step.but(assumed=True)

    def command(self, name: str, *accesses: tuple[Ref | None, Stage, Access]) -> None:
        """A generic step, if it has an access or a mark to carry."""
        declared = tuple(
            DeclaredAccess(**vars(ref), stage=stage, access=access) for ref, stage, access in accesses if ref
        )
        if declared or self.marks:
            self.add(Command(name=re.sub(r"\W", "_", name[:200], flags=re.ASCII), accesses=declared))

    def stand_in(self, name: str) -> None:
        """A step that carries the marks of work that was left out, if any."""
        if self.marks:
            self.command(name)

    def host_call(self, name: str) -> None:
        """A submit in place of a call of the host that a path cannot make."""
        self.add(ops.Submit(queue=self.queue, label=name))

    def add(self, step: ops.Step) -> int:
        """Returns its index. Equal draws in a row become one step."""
        if self.label or self.marks or self.call.stack:
            step = step.but(
                label=step.label or self.label, site=self.site(self.call.stack), **self.take_marks()
            )
        last = self.steps[-1] if self.steps else None
        if (
            isinstance(last, Drawn)
            and last.count < limits.DRAW_COUNT
            and step == last.but(id=step.id, count=1)
        ):
            self.steps[-1] = last.but(count=last.count + 1)
        elif len(self.steps) < limits.STEPS:
            self.steps.append(step)
        else:
            raise PastLimit(f"{limits.STEPS:,} steps")
        return len(self.steps) - 1

    def site(self, stack: tuple[ReturnAddress, ...]) -> str | None:
        return self._sites.setdefault(stack, f"s{len(self._sites) + 1}") if stack else None

    @property
    def sites(self) -> dict[str, CallStack]:
        sites = cache(lambda address: CallSite(**address._asdict()))
        return {name: CallStack(stack=tuple(map(sites, stack[:256]))) for stack, name in self._sites.items()}

    def layout(self, value: Json) -> Layout:
        return layout_of(value, self.guess)

    def name(self, handle: int, kind: str, *taken: Container[str]) -> str:
        """The object's debug name, or else its kind and its number in the capture."""
        return self.unused(self.objects.names.get(handle) or f"{kind}_{handle}", *taken)

    def unused(self, name: str, *taken: Container[str]) -> str:
        if any(name in names for names in taken):
            self._numbers[name] += 1
            name = f"{name}_{self._numbers[name] + 1}"
        return unused(name, *taken)

    def declare(self, name: str, resource: Buffer | Image) -> str:
        if len(self.buffers if isinstance(resource, Buffer) else self.images) == limits.RESOURCES:
            raise PastLimit(f"{limits.RESOURCES:,} buffers or images")
        name = self.unused(name, self.buffers, self.images)
        if isinstance(resource, Buffer):
            self.buffers[name] = resource
        else:
            self.images[name] = resource
        return name

    def queue_name(self, handle: int) -> str:
        if handle not in self._queue_names:
            kind = self.objects.family_kind(self.objects.queues.get(handle, 0))
            if kind is None and self._queue_names:
                self.tell(
                    "The capture does not say what its queue families can do. Each is treated as a "
                    "graphics family."
                )
            alike = self._families.setdefault(kind or "graphics", [])
            family = self.objects.queues.get(handle, 0)
            alike += [family] * (family not in alike)
            if kind in (None, "graphics") and ops.MAIN_QUEUE not in self._queue_names.values():
                self._queue_names[handle] = ops.MAIN_QUEUE
            elif len(self.queues) + 1 == limits.QUEUES:
                raise PastLimit(f"{limits.QUEUES} queues")
            else:
                wanted = self.objects.names.get(handle) or kind or "graphics"
                name = self._queue_names[handle] = self.unused(
                    wanted, self.queues, {ops.MAIN_QUEUE, *OUTSIDE}
                )
                self.queues[name] = Queue(family=kind or "graphics", family_index=alike.index(family))
        return self._queue_names[handle]

    def queue_of_family(self, family: int) -> str | None:
        if family == self.family:
            return self.queue
        handles = [handle for handle, index in self.objects.queues.items() if index == family]
        return self.queue_name(min(handles, key=lambda h: h not in self._queue_names)) if handles else None

    def known(self, table: Mapping[int, T], handle: Json) -> T | None:
        """None for a null handle, and for one that the capture does not create."""
        found = table.get(number(handle))
        if found is None and number(handle):
            self.unseen(
                "Accesses to objects that the capture does not create are left out.",
                f"handle {number(handle)}",
            )
        return found

    def resource(self, handle: Json, is_image: bool) -> Resource | None:
        found = self.known(self.objects.resources, handle)
        return found if found is None or found.is_image == is_image else self.known({}, handle)

    def view(self, handle: Json) -> View | None:
        return self.known(self.objects.views, handle)

    def _declared(self, resource: Resource) -> Declared:
        if resource not in self.declared:
            kind = "swapchain_image" if resource.swapchain else "image" if resource.is_image else "buffer"
            name = self.objects.names.get(resource.handle) or f"{kind}_{resource.handle}"
            declaration = self.image_declaration(resource) if resource.is_image else self._buffer(resource)
            if resource.is_concurrent:
                declaration = declaration.but(sharing="concurrent")
            self.declared[resource] = Declared(
                self.declare(name, declaration), dict(resource.layouts), {}, self.queue
            )
        return self.declared[resource]

    @staticmethod
    def _buffer(resource: Resource) -> Buffer:
        return Buffer(size=min(resource.bytes, limits.BUFFER_BYTES), host_visible=resource.host_visible)

    @staticmethod
    def image_declaration(resource: Resource) -> Image:
        whole, (width, height, _) = resource.whole, resource.extent()
        return Image(
            format=resource.format,
            extent=(min(width, limits.IMAGE_EXTENT), min(height, limits.IMAGE_EXTENT)),
            is_3d=resource.is_3d,
            mips=min(whole.mips, limits.MIPS),
            layers=min(whole.layers, limits.LAYERS),
            samples=mask(resource.info.get("samples", 1), _sample_count),  # type: ignore[arg-type]
        )

    def buffer_ref(self, span: Span, accessed: Accessed = None, format: Format | None = None) -> Ref | None:
        if (key := (span, accessed, format)) in self._buffer_refs:
            return self._buffer_refs[key]
        if (resource := self.resource(span.buffer, is_image=False)) is None:
            return None
        name, start = self._declared(resource).name, span.offset
        end = resource.bytes if span.size == WHOLE_SIZE else start + span.size
        if limits.BUFFER_BYTES < end <= resource.bytes:  # past its end is for analysis to say
            self.unseen("Bytes past the lab's limit on a buffer are left out.", name)
            end, accessed = limits.BUFFER_BYTES, accessed and "possibly"
        if end <= start:
            return None
        size = None if end == self.buffers[name].size else end - start
        ref = Ref(name=name, offset=start, size=size, format=format, accessed=accessed)
        if not self.marks:
            self._buffer_refs[key] = ref
        return ref

    def address_ref(self, address: Json, size: int, accessed: Accessed = None) -> Ref | None:
        span = self.addresses.span(address, size)
        if span is None and number(address):
            self.unseen("Accesses through device addresses that the capture does not show are left out.")
        return span and self.buffer_ref(span, accessed)

    def image_ref(
        self,
        image: Resource,
        cells: Cells,
        expects: Layout,
        usual: Layout | None = None,
        accessed: Accessed = None,
    ) -> Ref | None:
        """`expects` is the layout that the command finds it in, which is named unless it is `usual`."""
        if image in self.acquired:
            name = self.acquired.name(image)
        else:
            declared = self._declared(image)
            name = declared.name
            declared.expected.setdefault(cells, expects)
            if image.swapchain:
                self.guess(
                    "A swapchain image that is used while it is not acquired is imported as an ordinary "
                    "image.",
                    name,
                )
        held = self.so_far.image(name)
        assert held
        if (held.extent, held.mips, held.layers) != (
            image.extent()[:2],
            image.whole.mips,
            image.whole.layers,
        ):
            self.guess("An image is larger than the lab's limits, and is cut down.", name)
        elif image.format == Format.R8_UNORM and not format_of(image.info["format"]):
            self.guess(
                "An image of a format that the lab does not know is imported with one byte per texel.", name
            )
        all_mips = (cells.mip, cells.mips) == (0, image.whole.mips)
        all_layers = not cells.layer and cells.layers in (image.whole.layers, held.mip_layers(cells.mip))
        return _shared_ref(
            name=name,
            mip=None if all_mips else cells.mip,
            mips=None if all_mips or cells.mips == 1 else cells.mips,
            layer=None if all_layers else cells.layer,
            layers=None if all_layers or cells.layers == 1 else cells.layers,
            aspect=None if cells.aspects == image.whole.aspects else cells.aspects,
            layout=None if usual in (None, expects) else expects,
            accessed=accessed,
        )

    def old_layout(self, image: Resource, old: Layout) -> Layout:
        """Notes where the program counts on an acquired image being as it last left it."""
        is_first_use = image in self.acquired and not self.acquired.is_used(image)
        is_true = old in image.layouts.values() or (image.is_older and not image.layouts)
        if not (is_first_use and is_true and old != Layout.UNDEFINED):
            return old
        if old not in (Layout.PRESENT_SRC_KHR, Layout.SHARED_PRESENT_KHR):
            self.guess(
                "An acquired image that an earlier frame left in another layout is imported as if it were "
                "in PRESENT_SRC_KHR."
            )
            old = Layout.PRESENT_SRC_KHR
        self.acquired.name(image, old)
        return old

    def masks(self, src_stage: Json, src_access: Json, dst_stage: Json, dst_access: Json) -> dict[str, Json]:
        src, dst = (mask(value, extensions.stage_bit) for value in (src_stage, dst_stage))
        before, after = (mask(value, extensions.access_bit) for value in (src_access, dst_access))
        return dict(vars(extensions.masks(src, before, dst, after, self.guess)))

    def stages(self, value: Json) -> Stage:
        return extensions.stages(mask(value, extensions.stage_bit), self.guess)
