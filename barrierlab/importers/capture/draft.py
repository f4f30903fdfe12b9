"""The path that an import is building: its steps, its declarations, and what it does not know.

Whatever a path cannot hold as it was is said in one of these ways, the mildest that is true:

`tell`        It changes no verdict and no advice, or a reference has `accessed` and so is an upper bound.
`unseen`      The next step does all that it states, and may access more: it becomes `incomplete`.
`guess`       The next step may do more or less than it states: it becomes `assumed`.
`left_out`    Work was dropped, and it is not known where.
"""

from collections import Counter
from collections.abc import Container
from functools import lru_cache
from typing import Literal, NamedTuple

from barrierlab.importers import extensions
from barrierlab.importers.capture import formats
from barrierlab.importers.capture.notes import Notes
from barrierlab.importers.capture.objects import Cells, Objects, Resource, Span, layout_of
from barrierlab.importers.capture.records import WHOLE_SIZE, Json, Record, bits_named, mask, number
from barrierlab.importers.naming import printable, unused
from barrierlab.path import limits
from barrierlab.path import steps as ops
from barrierlab.path.model import EXTENT, SWAPCHAIN, Buffer, Image, Path, Queue
from barrierlab.path.parts import Entry, Ref
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import aspects
from barrierlab.spec.tables import Layout, Stage

_STORAGE = bits_named(STORAGE=0x8)

Accessed = Literal["partly", "possibly"] | None

# Analysis and saving treat a part that steps share only once.
_shared_ref = lru_cache(1 << 14, typed=True)(Ref)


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
        self.objects = objects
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
        self.acquired: Resource | None = None  # the image that `swapchain` names
        self.accessed_images: set[Resource] = set()  # the swapchain images used since they were acquired
        self.acquire_step = 0  # the id of the step that acquired it
        self.kept: dict[int, Layout] = {}  # by acquire step: the layout that the program finds its image in
        self.approximated, self.left_out = Notes(), Notes()
        self._marks: dict[str, bool] = {}  # for the next step
        self._queue_names: dict[int, str] = {}
        self._numbers: Counter[str] = Counter()
        self.so_far = Path().but(buffers=self.buffers, images=self.images)  # a live view, for `regions`

    def tell(self, sentence: str, subject: str = "") -> None:
        self.approximated.add(sentence, subject)

    def unseen(self, sentence: str, subject: str = "") -> None:
        self.tell(sentence, subject)
        self._marks["incomplete"] = True

    def guess(self, sentence: str, subject: str = "") -> None:
        self.tell(sentence, subject)
        self._marks["assumed"] = True

    def take_marks(self) -> dict[str, bool]:
        """The fields that the next step would get, for a command that makes several."""
        marks, self._marks = self._marks, {}
        return marks

    def assume(self, index: int) -> None:
        """Marks an earlier step."""
        if step := self.steps[index]:
            self.steps[index] = step.but(assumed=True)

    def stand_in(self, name: str) -> None:
        """A step that carries the marks of work that was left out, if any. It meets no other access."""
        if not self._marks:
            return
        if self.queue in self.queues and self.queues[self.queue].family == "transfer":
            self.add(
                ops.FillBuffer(dst=Ref(name=self.declare("scratch", Buffer(size=4))), label=printable(name))
            )
        else:
            self.add(ops.Dispatch(label=printable(name)))

    def host_call(self, name: str) -> None:
        """A submit in place of a call of the host that a path cannot make."""
        self.add(ops.Submit(queue=self.queue, label=name))

    def add(self, step: ops.Step) -> int:
        """Returns its index. Equal draws in a row become one step."""
        if self.label or self._marks:
            step = step.but(label=step.label or self.label, **self.take_marks())
        last = self.steps[-1] if self.steps else None
        if (
            isinstance(last, ops.Draw)
            and last.count < limits.DRAW_COUNT
            and step == last.but(id=step.id, count=1)
        ):
            self.steps[-1] = last.but(count=last.count + 1)
        elif len(self.steps) < limits.STEPS:
            self.steps.append(step)
        else:
            raise PastLimit(f"{limits.STEPS:,} steps")
        return len(self.steps) - 1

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
                    "The capture does not say what its queue families can do. Each is taken for graphics."
                )
            families = {self.objects.queues.get(other, 0) for other in (*self._queue_names, handle)}
            if kind and sum(self.objects.family_kind(family) == kind for family in families) > 1:
                self.tell(
                    "Queue families of one kind are one here, so a missing transfer of ownership is not seen."
                )
            if kind in (None, "graphics") and ops.MAIN_QUEUE not in self._queue_names.values():
                self._queue_names[handle] = ops.MAIN_QUEUE
            elif len(self.queues) + 1 == limits.QUEUES:
                raise PastLimit(f"{limits.QUEUES} queues")
            else:
                wanted = self.objects.names.get(handle) or kind or "graphics"
                name = self._queue_names[handle] = self.unused(wanted, self.queues, {ops.MAIN_QUEUE})
                self.queues[name] = Queue(family=kind or "graphics")
        return self._queue_names[handle]

    def queue_of_family(self, family: int) -> str | None:
        if family == self.family:
            return self.queue
        handles = [handle for handle, index in self.objects.queues.items() if index == family]
        return self.queue_name(min(handles, key=lambda h: h not in self._queue_names)) if handles else None

    def resource(self, handle: Json, is_image: bool) -> Resource | None:
        found = self.objects.resources.get(number(handle))
        if found is None or found.is_image != is_image:
            if number(handle):
                self.unseen(
                    "Accesses to objects that the capture does not create are left out.",
                    f"handle {number(handle)}",
                )
            return None
        return found

    def _declared(self, resource: Resource) -> Declared:
        if resource not in self.declared:
            kind = "swapchain_image" if resource.swapchain else "image" if resource.is_image else "buffer"
            name = self.objects.names.get(resource.handle) or f"{kind}_{resource.handle}"
            declaration = self._image(resource, name) if resource.is_image else self._buffer(resource)
            if resource.is_concurrent:
                declaration = declaration.but(sharing="concurrent")
            self.declared[resource] = Declared(
                self.declare(name, declaration), dict(resource.layouts), {}, self.queue
            )
        return self.declared[resource]

    @staticmethod
    def _buffer(resource: Resource) -> Buffer:
        return Buffer(size=min(resource.bytes, limits.BUFFER_BYTES), host_visible=resource.host_visible)

    def _image(self, resource: Resource, name: str) -> Image:
        whole, (width, height, depth) = resource.whole, resource.extent()
        format = formats.stand_in(resource.format, bool(mask(resource.info.get("usage"), _STORAGE) & 0x8))
        if format != resource.format:
            self.tell("Formats that the lab lacks have a stand-in.", f"{resource.format} as {format}")
        if depth > 1:
            self.tell("A 3D image is one 2D image here, so its slices are not told apart.", name)
        # The lab's swapchain has one size. What is as large as the program's must be as large as that.
        sizes = (images[0].extent()[:2] for _, images in self.objects.swapchains.values() if images)
        if (width, height) in sizes and whole.mips <= max(EXTENT).bit_length():
            width, height = EXTENT
        samples = mask(resource.info.get("samples", 1), lambda word: int(word.split("_")[3]))
        if samples > 8 or whole.mips > limits.MIPS or whole.layers > limits.LAYERS:
            self.tell(
                "An image has more samples, mips or layers than the lab's limit, and is cut down.", name
            )
        mips = min(whole.mips, limits.MIPS)
        width = max(width, 1 << mips - 1) if max(width, height) < 1 << mips - 1 else width
        return Image.model_validate(
            {
                "format": format,
                "extent": (min(width, limits.IMAGE_EXTENT), min(height, limits.IMAGE_EXTENT)),
                "mips": mips,
                "layers": min(whole.layers, limits.LAYERS),
                "samples": min(samples, 8),
            }
        )

    def buffer_ref(
        self,
        span: Span,
        accessed: Accessed = None,
        alignment: int = 1,
        least: int = 1,
        unit: int = 1,
        most: int = limits.BUFFER_BYTES,
    ) -> Ref | None:
        """The span, widened to the offset and the size that the lab's command needs: `least`, and `unit`s."""
        resource = self.resource(span.buffer, is_image=False)
        if resource is None:
            return None
        name = self._declared(resource).name
        end = resource.bytes if span.size == WHOLE_SIZE else span.offset + span.size
        if end <= span.offset:
            return None
        start = span.offset // alignment * alignment
        size = -(-max(end - start, least) // unit) * unit
        if (start, start + size) != (span.offset, end):
            self.tell("Some accesses are widened by a few bytes, to suit the lab's commands.", name)
            accessed = accessed or "partly"
        if end > resource.bytes:  # which is for analysis to say
            return _shared_ref(name=name, offset=start, size=size, accessed=accessed)
        if size > (room := min(most, limits.BUFFER_BYTES - start)):
            self.unseen("Bytes past the lab's limits on a buffer or a binding are left out.", name)
            if room < least:
                return None
            return _shared_ref(
                name=name, offset=start, size=room // unit * unit, accessed=accessed and "possibly"
            )
        if start + size > self.buffers[name].size:
            self.buffers[name] = self.buffers[name].but(size=start + size)
        to_the_end = start + size == self.buffers[name].size or (end == resource.bytes and not accessed)
        return _shared_ref(name=name, offset=start, size=None if to_the_end else size, accessed=accessed)

    def image_ref(
        self,
        image: Resource,
        cells: Cells,
        expects: Layout,
        usual: Layout | None = None,
        accessed: Accessed = None,
    ) -> Ref | None:
        """`expects` is the layout that the command finds it in, which is named unless it is `usual`."""
        if image.swapchain:
            self.accessed_images.add(image)
        if image is self.acquired:
            name = SWAPCHAIN
            self.share_swapchain(self.queue)
        else:
            declared = self._declared(image)
            name = declared.name
            declared.expected.setdefault(cells, expects)
            if image.swapchain:
                self.guess(
                    "A swapchain image that is not the one acquired image is an ordinary image here.", name
                )
        held = self.so_far.image(name)
        assert held
        mips, layers = cells.mips, cells.layers
        if cells.mip + mips <= image.whole.mips and cells.layer + layers <= image.whole.layers:
            mips, layers = min(mips, held.mips - cells.mip), min(layers, held.layers - cells.layer)
        if not cells.aspects or (mips, layers) != (cells.mips, cells.layers):
            self.unseen("Planes, mips and layers that the lab's image lacks are left out.", name)
        if not cells.aspects or mips < 1 or layers < 1:
            return None
        all_mips, all_layers = (cells.mip, mips) == (0, held.mips), (cells.layer, layers) == (0, held.layers)
        return _shared_ref(
            name=name,
            mip=None if all_mips else cells.mip,
            mips=None if all_mips or mips == 1 else mips,
            layer=None if all_layers else cells.layer,
            layers=None if all_layers or layers == 1 else layers,
            aspect=None if cells.aspects in (aspects(held.format), Aspect.COLOR) else cells.aspects,
            layout=None if usual in (None, expects) else expects,
            accessed=accessed,
        )

    def share_swapchain(self, queue: str) -> None:
        """Before a queue uses the acquired image."""
        if self.acquired and self.acquired.is_concurrent and queue in self.queues:
            self.guess("Queue families share this swapchain's images. Here they are exclusive to one.")

    def old_layout(self, image: Resource, old: Layout) -> Layout:
        """Notes where the program counts on the acquired image being as it last left it."""
        is_first_use = image is self.acquired and image not in self.accessed_images
        is_true = old in image.layouts.values() or (image.is_older and not image.layouts)
        if is_first_use and is_true and old != Layout.UNDEFINED:
            self.kept[self.acquire_step] = old
        return old

    def masks(self, src_stage: Json, src_access: Json, dst_stage: Json, dst_access: Json) -> dict[str, Json]:
        src, dst = (mask(value, extensions.stage_bit) for value in (src_stage, dst_stage))
        before, after = (mask(value, extensions.access_bit) for value in (src_access, dst_access))
        return dict(vars(extensions.masks(src, before, dst, after, self.guess)))

    def stages(self, value: Json) -> Stage:
        return extensions.stages(mask(value, extensions.stage_bit), self.guess)
