"""The texels and bytes that the two sides of a copy come to: #copies-images and #copies-buffers-images."""

from collections.abc import Sequence

from barrierlab.path.memory import Box, ImageRange, Resources, Span, box_of, extent_of, image_of, with_box
from barrierlab.spec.formats import Block, block

_MOST_ROWS = 1 << 16  # past that, the gaps between rows count as accessed


def block_of(path: Resources, part: ImageRange) -> Block:
    return block(image_of(path, part.name).format, part.aspects)


def _blocks(path: Resources, part: ImageRange) -> tuple[int, int]:
    return block_of(path, part).cover(box_of(path, part)[2:])


def _resized(path: Resources, part: ImageRange, blocks: tuple[int, int]) -> ImageRange:
    """The last block of a compressed image may reach past its edge."""
    box, sides = box_of(path, part), []
    for start, count, unit, edge in zip(
        box[:2], blocks, block_of(path, part)[1:], extent_of(path, part), strict=True
    ):
        sides.append(edge - start if 0 < start + count * unit - edge < unit else count * unit)
    return with_box(path, part, Box(box.x, box.y, *sides))


def matched(
    path: Resources, src: ImageRange, dst: ImageRange, sized: tuple[bool, bool] = (False, False)
) -> tuple[ImageRange, ImageRange]:
    """A block of the one meets a block of the other. The smaller side decides, or the `sized` one."""
    counts = [
        _blocks(path, part) for part, given in zip((src, dst), sized, strict=True) if given >= any(sized)
    ]
    blocks = min(across for across, _ in counts), min(down for _, down in counts)
    src, dst = (
        part if _blocks(path, part) == blocks else _resized(path, part, blocks) for part in (src, dst)
    )
    return src, dst


def image_regions(path: Resources, src: ImageRange, dst: ImageRange) -> list[tuple[ImageRange, ImageRange]]:
    """The regions of a command between images: one for each mip and plane, each of whole blocks."""

    def single(part: ImageRange) -> list[ImageRange]:
        image = image_of(path, part.name)
        planes = part.each_aspect() if "PLANE" in image.format else [part]
        mips = [
            mip._replace(layers=max(1, min(mip.layers, image.mip_layers(mip.mip) - mip.layer)))
            for plane in planes
            for mip in plane.each_mip()
        ]
        return [_resized(path, mip, _blocks(path, mip)) for mip in mips] if part.mips > 1 else mips

    return list(zip(single(src), single(dst), strict=False))


def strided(spans: Sequence[Span], count: int, stride: int) -> list[Span]:
    """`count` repeats of some bytes, which start at 0."""
    end = spans[-1][1]
    if (len(spans) == 1 and stride <= end) or count * len(spans) > _MOST_ROWS:
        return [(0, (count - 1) * stride + end)]
    return [(n * stride + first, n * stride + last) for n in range(count) for first, last in spans]


def padded_rows(path: Resources, part: ImageRange, length: int | None, height: int | None) -> list[Span]:
    """The bytes of a buffer that meet one aspect of one mip, given its row length and image height."""
    unit, (across, down) = block_of(path, part), _blocks(path, part)
    pitch, rows = unit.cover((length or across * unit.width, height or down * unit.height))
    layer = strided([(0, across * unit.bytes)], down, pitch * unit.bytes)
    return strided(layer, part.layers, rows * pitch * unit.bytes)
