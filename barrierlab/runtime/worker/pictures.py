"""Bytes that were read back, as pictures."""

import math
import re

import numpy as np
from numpy.typing import NDArray

from barrierlab.path.memory import ImageRange
from barrierlab.runtime.worker.messages import Contents, Picture
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import Block, block, facts, is_color, is_compressed, plane_format
from barrierlab.spec.tables import Format

Floats = NDArray[np.float32]
_KINDS = {"SFLOAT": "f", "SNORM": "i", "SINT": "i", "SSCALED": "i"}  # every other is unsigned
_SHARED_EXPONENT_BIAS = 24


def _word_colors(data: bytes) -> NDArray[np.uint8]:
    """Equal words get equal colours, and near ones differ."""
    mixed = np.frombuffer(data + bytes(-len(data) % 4), "<u4") * np.uint32(0x9E3779B1)
    mixed ^= mixed >> np.uint32(15)
    colors: NDArray[np.uint8] = mixed.view(np.uint8).reshape(-1, 4)[:, :3]
    return colors


def _stretched(values: Floats) -> Floats:
    """Over the values that occur."""
    values = np.nan_to_num(values, posinf=1, neginf=0)
    low, high = float(values.min()), float(values.max())
    return (values - low) / (high - low) if high > low else np.full_like(values, 0.5)


def _unpacked(data: bytes, format: Format) -> Floats:
    """The components of one word, from its highest bits down."""
    size, components = facts(format)[:2]
    words, channels, shift = np.frombuffer(data, f"<u{size}").astype(np.int64), [], 0
    for _, width, numeric in reversed(components):
        own, shift = words >> shift & (1 << width) - 1, shift + width
        if format == Format.E5B9G9R9_UFLOAT_PACK32:
            channels.append(own * 2.0 ** ((words >> 27) - _SHARED_EXPONENT_BIAS))
        elif numeric == "UFLOAT":  # a half without its sign and its lowest bits
            channels.append((own << 15 - width).astype(np.uint16).view(np.float16))
        else:
            channels.append(own / ((1 << width) - 1))
    return np.stack(channels[::-1], axis=1, dtype=np.float32)


def _channels(data: bytes, format: Format) -> Floats:
    size, components = facts(format)[:2]
    if "_PACK" in format and len(components) > 1:
        return _unpacked(data, format)
    numeric, width = components[0][2], size // len(components)
    kind = "u" if width == 1 and numeric == "SFLOAT" else _KINDS.get(numeric, "u")
    raw = np.frombuffer(data, f"<{kind}{width}").reshape(-1, len(components))
    values = raw.astype(np.float32)
    if numeric in ("UNORM", "SNORM", "SRGB"):
        return values / np.float32(np.iinfo(raw.dtype).max)
    return values if kind == "f" else _stretched(values)


def _colors(data: bytes, format: Format) -> Floats:
    """One channel is grey. So is the luma of a subsampled format, whose block holds two texels."""
    channels, letters = _channels(data, format), [letter for letter, _, _ in facts(format).components]
    if len(letters) == 1 or letters.count("G") == 2:
        return (
            channels[:, [letter == "G" or len(letters) == 1 for letter in letters]]
            .reshape(-1, 1)
            .repeat(3, axis=1)
        )
    zero = np.zeros(len(channels), np.float32)
    return np.stack([channels[:, letters.index(c)] if c in letters else zero for c in "RGB"], axis=1)


def _greys(data: bytes, format: Format, aspect: Aspect) -> Floats:
    """Of depth or stencil."""
    type = "<f4" if aspect == Aspect.DEPTH and "D32" in format else f"<u{block(format, aspect).bytes}"
    return _stretched(np.frombuffer(data, type).astype(np.float32)).reshape(-1, 1).repeat(3, axis=1)


def _block_colors(data: bytes, unit: Block, width: int, height: int) -> NDArray[np.uint8]:
    """A compressed image is not decoded: equal blocks get equal colours."""
    words = np.frombuffer(data, "<u4").reshape(-1, unit.bytes // 4).sum(axis=1, dtype=np.uint32)
    blocks = _word_colors(words.tobytes()).reshape(*unit.cover((width, height))[::-1], 3)
    return blocks.repeat(unit.height, axis=0).repeat(unit.width, axis=1)[:height, :width].reshape(-1, 3)


def _byte_order(format: Format) -> str | None:
    """Such as "BGRA", for a format whose four bytes can be shown as they are."""
    components = facts(format).components
    is_plain = len(components) == 4 and all(c[1:] in ((8, "UNORM"), (8, "SRGB")) for c in components)
    return (
        "".join(letter for letter, _, _ in components)
        if is_plain and not re.search("PACK|_422", format)
        else None
    )


def _from_bytes(data: bytes, order: str, width: int, height: int) -> Picture:
    """The live view converts every frame, and going through floats would take ten times as long."""
    texels, rgba = np.frombuffer(data, np.uint8).reshape(-1, 4), np.full((width * height, 4), 255, np.uint8)
    for channel, letter in enumerate("RGB"):
        rgba[:, channel] = texels[:, order.index(letter)]
    return Picture(width, height, rgba.tobytes())


def shrunk(whole: Picture, extent: tuple[int, int]) -> Picture:
    """The nearest texels, at a size that fits in `extent`. A picture that fits already stays as it is."""
    scale = min(extent[0] / whole.width, extent[1] / whole.height)
    if not 0 < scale < 1:
        return whole
    columns, rows = (
        (np.arange(max(1, int(side * scale))) / scale).astype(np.intp) for side in (whole.width, whole.height)
    )
    texels = np.frombuffer(whole.rgba, np.uint32).reshape(whole.height, whole.width)
    return Picture(len(columns), len(rows), texels[rows][:, columns].tobytes())


def picture(contents: Contents) -> Picture:
    """The first aspect, mip and layer of an image. A buffer's words are laid out in rows, a colour each."""
    part, data, format = contents.part, contents.data, contents.format
    if isinstance(part, ImageRange) and format and contents.extent:
        aspect, (width, height) = next(part.each_aspect()).aspects, contents.extent
        format, unit = plane_format(format, aspect), block(format, aspect)
        data = data[: unit.bytes * math.prod(unit.cover(contents.extent))]
        if order := _byte_order(format):
            return _from_bytes(data, order, width, height)
        if is_compressed(format):
            rgb = _block_colors(data, unit, width, height)
        elif format == Format.R32_UINT:
            rgb = _word_colors(data)
        else:
            with np.errstate(all="ignore"):
                shades = _colors(data, format) if is_color(format) else _greys(data, format, aspect)
                rgb = (np.nan_to_num(shades).clip(0, 1) * 255 + 0.5).astype(np.uint8)
    else:
        rgb = _word_colors(data)
        width = 1 << math.ceil(math.log2(max(1, len(rgb))) / 2)
        height = max(1, -(-len(rgb) // width))
    rgba = np.zeros((width * height, 4), np.uint8)
    rgba[: len(rgb), :3], rgba[:, 3] = rgb[: len(rgba)], 255
    return Picture(width, height, rgba.tobytes())
