"""Bytes that were read back, as pictures."""

import math

import numpy as np
from numpy.typing import NDArray

from barrierlab.path.memory import ImageRange
from barrierlab.runtime.worker.messages import Contents, Picture
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import facts, texel_bytes
from barrierlab.spec.tables import Format

Floats = NDArray[np.float32]
_CHANNEL_TYPES = {(8, "UNORM"): "u1", (8, "SRGB"): "u1", (16, "SFLOAT"): "<f2", (32, "SFLOAT"): "<f4"}


def _word_colors(data: bytes) -> NDArray[np.uint8]:
    """Equal words get equal colours, and near ones differ."""
    mixed = np.frombuffer(data + bytes(-len(data) % 4), "<u4") * np.uint32(0x9E3779B1)
    mixed ^= mixed >> np.uint32(15)
    colors: NDArray[np.uint8] = mixed.view(np.uint8).reshape(-1, 4)[:, :3]
    return colors


def _unpacked(words: NDArray[np.uint32], format: Format) -> Floats:
    if format == Format.A2B10G10R10_UNORM_PACK32:
        return np.stack([(words >> shift & 1023) / 1023 for shift in (0, 10, 20)], axis=1, dtype=np.float32)
    # An 11- or 10-bit float is a half without its sign and its lowest bits.
    halves = [
        (words >> shift & mask) << left for shift, mask, left in ((0, 2047, 4), (11, 2047, 4), (22, 1023, 5))
    ]
    return np.stack(halves, axis=1).astype(np.uint16).view(np.float16).astype(np.float32)


def _colors(data: bytes, format: Format) -> Floats:
    components = facts(format).components
    if "PACK32" in format:
        return _unpacked(np.frombuffer(data, "<u4"), format)
    channels = np.frombuffer(data, _CHANNEL_TYPES[components[0][1:]]).reshape(-1, len(components))
    scaled: Floats = (channels / (255 if channels.dtype == np.uint8 else 1)).astype(np.float32)
    if len(components) == 1:
        return scaled.repeat(3, axis=1)
    letters = [letter for letter, _, _ in components]
    zero = np.zeros(len(scaled), np.float32)
    return np.stack([scaled[:, letters.index(c)] if c in letters else zero for c in "RGB"], axis=1)


def _greys(data: bytes, format: Format, aspect: Aspect) -> Floats:
    """Depth and stencil, stretched over the values that occur."""
    type = (
        "u1"
        if aspect == Aspect.STENCIL
        else {Format.D16_UNORM: "<u2", Format.D24_UNORM_S8_UINT: "<u4"}.get(format, "<f4")
    )
    values = np.nan_to_num(np.frombuffer(data, type).astype(np.float32), posinf=1, neginf=0)
    low, high = float(values.min()), float(values.max())
    stretched = (values - low) / (high - low) if high > low else np.full_like(values, 0.5)
    return stretched.astype(np.float32).reshape(-1, 1).repeat(3, axis=1)


def _byte_order(format: Format) -> str | None:
    """Such as "BGRA", for a format whose four bytes can be shown as they are."""
    components = facts(format).components
    is_plain = len(components) == 4 and all(c[1:] in ((8, "UNORM"), (8, "SRGB")) for c in components)
    return "".join(letter for letter, _, _ in components) if is_plain and "PACK" not in format else None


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
        data = data[: width * height * texel_bytes(format, aspect)]
        if order := _byte_order(format):
            return _from_bytes(data, order, width, height)
        if format == Format.R32_UINT:
            rgb = _word_colors(data)
        else:
            with np.errstate(all="ignore"):
                shades = _colors(data, format) if aspect == Aspect.COLOR else _greys(data, format, aspect)
                rgb = (np.nan_to_num(shades).clip(0, 1) * 255 + 0.5).astype(np.uint8)
    else:
        rgb = _word_colors(data)
        width = 1 << math.ceil(math.log2(max(1, len(rgb))) / 2)
        height = max(1, -(-len(rgb) // width))
    rgba = np.zeros((width * height, 4), np.uint8)
    rgba[: len(rgb), :3], rgba[:, 3] = rgb, 255
    return Picture(width, height, rgba.tobytes())
