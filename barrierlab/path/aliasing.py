"""Finds the resources that share memory, and how each sees the other's: #resources-memory-aliasing.

Buffers read the same bytes alike, and so do equal images with the ALIAS flag at one offset. Such resources
are one address space. Any other two that overlap destroy each other's contents, and every subresource of
an image overlaps all of its memory.
"""

from collections import defaultdict
from collections.abc import Hashable

from barrierlab.path.memory import ImageRange, Span, byte_size, shared_spans, spans
from barrierlab.path.model import Buffer, Image, Path
from barrierlab.spec.formats import aspects
from barrierlab.spec.tables import Layout


def whole_image(name: str, image: Image) -> ImageRange:
    return ImageRange(name, aspects(image.format), 0, image.mips, 0, image.layers)


def bytes_of(path: Path, name: str) -> Span:
    """Where a resource lies in its memory."""
    resource = path.resource(name)
    if isinstance(resource, Buffer):
        size = resource.size
    else:
        size = resource.memory_size or byte_size(path, whole_image(name, resource)) * resource.samples
    return resource.memory_offset, resource.memory_offset + size


def _reading(name: str, resource: Buffer | Image) -> Hashable:
    """Equal for resources that read their memory alike."""
    if isinstance(resource, Buffer):
        return resource.memory, Buffer
    return resource.but(layout=Layout.UNDEFINED, memory_size=None) if resource.alias else name


class Aliasing:
    """Each table lists only the resources that overlap another."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.overlapping: dict[str, list[str]] = {}
        resources: dict[str, Buffer | Image] = {**path.buffers, **path.images}
        self.bytes = {name: bytes_of(path, name) for name, resource in resources.items() if resource.memory}
        open_in: defaultdict[str | None, list[str]] = defaultdict(list)
        for name, (start, _) in sorted(self.bytes.items(), key=lambda item: item[1][0]):
            others = open_in[path.resource(name).memory]
            others[:] = [other for other in others if self.bytes[other][1] > start]
            for other in others:
                self.overlapping.setdefault(other, []).append(name)
                self.overlapping.setdefault(name, []).append(other)
            others.append(name)
        first: dict[Hashable, str] = {}
        # The resource after which each one's address space is named.
        self.spaces = {n: first.setdefault(_reading(n, path.resource(n)), n) for n in self.overlapping}

    def space(self, name: str) -> str:
        return self.spaces.get(name, name)

    def rivals(self, name: str) -> list[str]:
        """The resources whose contents a write to this one destroys."""
        return [other for other in self.overlapping.get(name, ()) if self.spaces[other] != self.spaces[name]]

    def bytes_at(self, name: str, cells: tuple[Span, ...]) -> tuple[Span, ...]:
        """The bytes of memory that some cells of a resource overlap."""
        return cells if name in self._path.buffers or not cells else (self.bytes[name],)

    def cells_at(self, name: str, memory: tuple[Span, ...]) -> tuple[Span, ...]:
        """The cells of a resource that some bytes of memory overlap."""
        met = tuple(shared_spans(memory, [self.bytes[name]]))
        image = self._path.image(name)
        return spans(self._path, whole_image(name, image)) if image and met else met
