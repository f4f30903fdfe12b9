"""One readback entry beside its right bytes, as words and as planes of texels. No Qt."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from barrierlab.path.memory import BufferRange, ImageRange
from barrierlab.runtime.worker.messages import Contents
from barrierlab.spec.formats import Block, block
from barrierlab.spec.names import mask_text

WORD = 4


def _words(data: bytes) -> NDArray[np.uint32]:
    """Little-endian, as devices store them. A last, partial word is padded with zeros."""
    return np.frombuffer(data + bytes(-len(data) % WORD), "<u4")


@dataclass(frozen=True)
class Slice:
    """One layer of one mip of one aspect, and where it lies in the bytes."""

    title: str
    part: ImageRange
    extent: tuple[int, int]
    start: int
    end: int
    unit: Block

    def texel_at(self, byte: int) -> tuple[int, int]:
        """The first texel of the block that holds the byte, counted in the whole mip."""
        row, column = divmod((byte - self.start) // self.unit.bytes, self.unit.cover(self.extent)[0])
        left, top = self.part.box[:2] if self.part.box else (0, 0)
        return left + column * self.unit.width, top + row * self.unit.height

    def of(self, contents: Contents) -> Contents:
        return replace(
            contents, part=self.part, data=contents.data[self.start : self.end], extent=self.extent
        )


class ReadbackPair:
    def __init__(self, got: Contents, right: Contents | None) -> None:
        self.got, self.right = got, right
        self.got_words = _words(got.data)
        self.right_words = _words(right.data) if right else None
        self.differs = self.got_words != self.right_words if right else np.zeros(len(self.got_words), bool)
        self.count = int(np.count_nonzero(self.differs))

    @property
    def base(self) -> int:
        """The first byte's offset in its resource."""
        return self.got.part.offset if isinstance(self.got.part, BufferRange) else 0

    @property
    def summary(self) -> str:
        words = len(self.got_words)
        if self.right is None:
            return f"{words:,} words, no reference"
        return f"≠ {self.count:,} of {words:,} words differ" if self.count else f"= all {words:,} words match"

    def difference(self, after: int, backwards: bool = False) -> int | None:
        """The nearest differing word beyond `after`."""
        rest = self.differs[: max(after, 0)][::-1] if backwards else self.differs[after + 1 :]
        if not rest.any():
            return None
        return after - 1 - int(rest.argmax()) if backwards else after + 1 + int(rest.argmax())

    @cached_property
    def slices(self) -> list[Slice]:
        return list(self._slices())

    def _slices(self) -> Iterator[Slice]:
        whole, format = self.got.part, self.got.format
        if not isinstance(whole, ImageRange) or format is None:
            return
        for part, extent, offset, size in self.got.planes:
            each, unit = size // part.layers, block(format, part.aspects)
            for n in range(part.layers):
                words = [mask_text(part.aspects).lower(), f"mip {part.mip}", f"layer {part.layer + n}"]
                many = (part.aspects != whole.aspects, whole.mips > 1, whole.layers > 1)
                title = ", ".join(word for word, told in zip(words, many, strict=True) if told)
                one = part._replace(layer=part.layer + n, layers=1)
                yield Slice(title, one, extent, offset + n * each, offset + (n + 1) * each, unit)

    def differing_texels(self, at: Slice) -> NDArray[np.bool_]:
        """All those of a block that differs, in a compressed format."""
        assert self.right is not None
        (width, height), unit = at.extent, at.unit
        shape = (*unit.cover(at.extent)[::-1], unit.bytes)
        got, right = (np.frombuffer(at.of(c).data, np.uint8).reshape(shape) for c in (self.got, self.right))
        blocks = np.asarray((got != right).any(axis=2))
        return blocks.repeat(unit.height, axis=0).repeat(unit.width, axis=1)[:height, :width]
