"""The declarations of buffers and images."""

from functools import lru_cache
from typing import Annotated, Literal

from pydantic import Field

from barrierlab.path import limits
from barrierlab.path.fields import BufferUsageMask, FormatName, ImageUsageMask, LayoutName, Lower, Model
from barrierlab.spec.tables import Format, Layout

SWAPCHAIN_FORMAT = Format.B8G8R8A8_UNORM

Sharing = Annotated[Literal["exclusive", "concurrent"], Lower]
Length = Annotated[int, Field(ge=1, le=limits.IMAGE_EXTENT, strict=True)]


class Buffer(Model):
    size: Annotated[int, Field(ge=1, le=limits.BUFFER_BYTES, strict=True)]
    host_visible: bool = False
    per_frame: bool = False
    usage: BufferUsageMask | None = None
    sharing: Sharing = "exclusive"


class Image(Model):
    """`layout` is the layout before the first frame. With one, the image starts with defined contents."""

    format: FormatName = Format.R8G8B8A8_UNORM
    extent: tuple[Length, Length]
    mips: Annotated[int, Field(ge=1, le=limits.MIPS, strict=True)] = 1
    layers: Annotated[int, Field(ge=1, le=limits.LAYERS, strict=True)] = 1
    samples: Literal[1, 2, 4, 8] = 1
    layout: LayoutName = Layout.UNDEFINED
    per_frame: bool = False
    usage: ImageUsageMask | None = None
    sharing: Sharing = "exclusive"

    def mip_extent(self, mip: int) -> tuple[int, int]:
        return max(1, self.extent[0] >> min(mip, 31)), max(1, self.extent[1] >> min(mip, 31))


@lru_cache(maxsize=8)
def swapchain_image(extent: tuple[int, int]) -> Image:
    return Image(format=SWAPCHAIN_FORMAT, extent=extent)
