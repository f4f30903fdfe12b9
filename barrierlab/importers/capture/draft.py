"""The path that an import is building: its steps, its declarations, and what it had to leave out."""

from collections import Counter
from collections.abc import Container
from typing import NamedTuple

from barrierlab.importers import constants
from barrierlab.importers.capture import formats
from barrierlab.importers.capture.objects import Cells, Objects, Resource, Span, layout_of
from barrierlab.importers.capture.records import WHOLE_SIZE, Json, bits_named, mask, number
from barrierlab.importers.naming import printable, unused
from barrierlab.path import limits
from barrierlab.path import steps as ops
from barrierlab.path.model import EXTENT, SWAPCHAIN, Buffer, Image, Path, Queue
from barrierlab.path.parts import Ref
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import aspects
from barrierlab.spec.tables import Layout, Stage

_STORAGE = bits_named(STORAGE=0x8)
_MOST_SUBJECTS = 6


class PastLimit(Exception):
    pass


class Declared(NamedTuple):
    """`layouts` are those that it had when the import first met it."""

    name: str
    layouts: dict[Cells, Layout]
    expected: dict[Cells, Layout]  # by the commands of the import, the first for each range


class Draft:
    def __init__(self, objects: Objects) -> None:
        self.objects = objects
        self.steps: list[ops.Step | None] = []  # None where a step was taken back
        self.buffers: dict[str, Buffer] = {}
        self.images: dict[str, Image] = {}
        self.queues: dict[str, Queue] = {}
        self.declared: dict[Resource, Declared] = {}
        self.label = ""
        self.queue = ops.MAIN_QUEUE  # of the submit under way
        self.family = 0
        self.barriers = 0  # how many points of synchronization have passed
        self.acquired: Resource | None = None  # the image that `swapchain` names
        self.touched: set[Resource] = set()  # the swapchain images used since they were acquired
        self.keeps_swapchain = False  # the program counts on what the acquired image held
        self._doubt = False
        self._notes: dict[str, dict[str, None]] = {}
        self._queue_names: dict[int, str] = {}
        self._numbers: Counter[str] = Counter()
        self.so_far = Path().but(buffers=self.buffers, images=self.images)  # a live view, for `regions`

    def tell(self, sentence: str, subject: str = "") -> None:
        self._notes.setdefault(sentence, {})[subject] = None

    def doubt(self, sentence: str, subject: str = "") -> None:
        """As `tell`, and marks the next step as assumed."""
        self.tell(sentence, subject)
        self._doubt = True

    @property
    def left_out(self) -> tuple[str, ...]:
        def line(sentence: str, subjects: list[str]) -> str:
            more = f" and {len(subjects) - _MOST_SUBJECTS:,} more" if len(subjects) > _MOST_SUBJECTS else ""
            return printable(
                f"{sentence} ({', '.join(subjects[:_MOST_SUBJECTS])}{more})" if subjects else sentence, 2000
            )

        return tuple(
            line(sentence, list(filter(None, subjects))) for sentence, subjects in self._notes.items()
        )

    def add(self, step: ops.Step) -> int:
        """Returns its index. Equal draws in a row become one step."""
        if self.label or self._doubt:
            step = step.but(label=self.label, assumed=step.assumed or self._doubt)
        self._doubt = False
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
        return layout_of(value, self.tell)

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
                self.tell(
                    "Accesses to objects that the capture does not create are left out.",
                    f"handle {number(handle)}",
                )
            return None
        return found

    def _declared(self, resource: Resource) -> Declared:
        if resource not in self.declared:
            kind = "swapchain_image" if resource.swapchain else "image" if resource.is_image else "buffer"
            name = self.objects.names.get(resource.handle) or f"{kind}_{resource.handle}"
            declaration = self._image(resource, name) if resource.is_image else self._buffer(resource, name)
            if resource.is_concurrent:
                declaration = declaration.but(sharing="concurrent")
            self.declared[resource] = Declared(self.declare(name, declaration), dict(resource.layouts), {})
        return self.declared[resource]

    def _buffer(self, resource: Resource, name: str) -> Buffer:
        size = number(resource.info["size"])
        if size > limits.BUFFER_BYTES:
            self.tell(
                f"Accesses past the first {limits.BUFFER_BYTES:,} bytes of a buffer are left out.", name
            )
        is_mapped = resource.memory is not None and resource.memory[0] in self.objects.mapped
        return Buffer(size=min(size, limits.BUFFER_BYTES), host_visible=is_mapped)

    def _image(self, resource: Resource, name: str) -> Image:
        whole, (width, height, depth) = resource.whole, resource.extent()
        format = formats.stand_in(resource.format, bool(mask(resource.info.get("usage"), _STORAGE) & 0x8))
        if format != resource.format:
            self.tell("Formats that the lab lacks have a stand-in.", f"{resource.format} as {format}")
        if depth > 1:
            self.tell("A 3D image is one 2D image here, so its slices are not told apart.", name)
        if resource.swapchain:
            self.tell("A swapchain image that is not the one acquired image is an ordinary image here.", name)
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
        self, span: Span, alignment: int = 1, least: int = 1, most: int = limits.BUFFER_BYTES
    ) -> Ref | None:
        """Never more than the span: it shrinks to what the lab's command can take."""
        resource = self.resource(span.buffer, is_image=False)
        if resource is None:
            return None
        name = self._declared(resource).name
        held = self.buffers[name].size
        end = (
            held
            if span.size == WHOLE_SIZE or span.offset + span.size <= number(resource.info["size"])
            else 1 << 62
        )
        end = min(end, span.offset + span.size)
        start = -(-span.offset // alignment) * alignment
        size = min(end - start, most)
        if size < least:
            self.tell("An access that is too small for the lab's stand-in command is left out.", name)
            return None
        if size != end - span.offset:
            self.tell("A few bytes of some accesses are left out, to suit the lab's commands.", name)
        return Ref(name=name, offset=start, size=None if start + size == held else size)

    def image_ref(
        self, image: Resource, cells: Cells, expects: Layout, usual: Layout | None = None
    ) -> Ref | None:
        """`expects` is the layout that the command finds it in, which is named unless it is `usual`."""
        if image.swapchain:
            self.touched.add(image)
        if image is self.acquired:
            name = SWAPCHAIN
            self._doubt |= self.keeps_swapchain
        else:
            declared = self._declared(image)
            name = declared.name
            declared.expected.setdefault(cells, expects)
        held = self.so_far.image(name)
        assert held
        mips, layers = cells.mips, cells.layers
        if cells.mip + mips <= image.whole.mips and cells.layer + layers <= image.whole.layers:
            mips, layers = min(mips, held.mips - cells.mip), min(layers, held.layers - cells.layer)
        if not cells.aspects or mips < 1 or layers < 1:
            self.tell("Planes, mips and layers that the lab's image lacks are left out.", name)
            return None
        all_mips, all_layers = (cells.mip, mips) == (0, held.mips), (cells.layer, layers) == (0, held.layers)
        return Ref(
            name=name,
            mip=None if all_mips else cells.mip,
            mips=None if all_mips or mips == 1 else mips,
            layer=None if all_layers else cells.layer,
            layers=None if all_layers or layers == 1 else layers,
            aspect=None if cells.aspects in (aspects(held.format), Aspect.COLOR) else cells.aspects,
            layout=None if usual in (None, expects) else expects,
        )

    def old_layout(self, image: Resource, old: Layout) -> Layout:
        """The lab's acquired image has no known layout, where the program's was as it had last left it."""
        if image is not self.acquired or image in self.touched or old == Layout.UNDEFINED:
            return old
        if old not in image.layouts.values() and (image.layouts or not image.is_older):
            return old
        self.keeps_swapchain = True
        self.tell("The program keeps what an acquired image held. Here the image starts as UNDEFINED.")
        return Layout.UNDEFINED

    def masks(self, src_stage: Json, src_access: Json, dst_stage: Json, dst_access: Json) -> dict[str, Json]:
        src, dst = (mask(value, constants.stage_bit) for value in (src_stage, dst_stage))
        before, after = (mask(value, constants.access_bit) for value in (src_access, dst_access))
        return dict(vars(constants.masks(src, before, dst, after, self.tell)))

    def stages(self, value: Json) -> Stage:
        return constants.stages(mask(value, constants.stage_bit), self.tell)
