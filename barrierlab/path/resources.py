"""The declarations of buffers and images.

Resources that name the same `memory` alias each other where their bytes of it overlap.
"""

from functools import lru_cache
from typing import Annotated, Any, Literal

from barrierlab.path import limits
from barrierlab.path.fields import BufferUsageMask, FormatName, ImageUsageMask, LayoutName, Lower, Name
from barrierlab.path.parts import BufferRefs, Count, Index
from barrierlab.path.records import KeyProblem, Model
from barrierlab.path.schemas import Bounds
from barrierlab.spec.tables import Format, Layout

SWAPCHAIN = "swapchain"
SWAPCHAIN_FORMAT = Format.B8G8R8A8_UNORM

Sharing = Annotated[Literal["exclusive", "concurrent"], Lower]
Length = Annotated[int, Bounds(ge=1, le=limits.IMAGE_EXTENT, strict=True)]


class Buffer(Model):
    """An acceleration structure is a range of a buffer. A top-level one points to `bottom_levels`."""

    size: Annotated[int, Bounds(ge=1, le=limits.BUFFER_BYTES, strict=True)]
    host_visible: bool = False
    per_frame: bool = False
    usage: BufferUsageMask | None = None
    sharing: Sharing = "exclusive"
    memory: Name | None = None
    memory_offset: Index = 0
    bottom_levels: BufferRefs = ()


class Image(Model):
    """`layout` is the layout before the first frame. With one, the image starts with defined contents.

    A file gives a 3D image three numbers as its `extent`. Its slices are counted as `layers`.
    """

    format: FormatName = Format.R8G8B8A8_UNORM
    extent: tuple[Length, Length]
    is_3d: bool = False
    mips: Annotated[int, Bounds(ge=1, le=limits.MIPS, strict=True)] = 1
    layers: Annotated[int, Bounds(ge=1, le=limits.LAYERS, strict=True)] = 1
    samples: Literal[1, 2, 4, 8, 16, 32, 64] = 1
    layout: LayoutName = Layout.UNDEFINED
    per_frame: bool = False
    usage: ImageUsageMask | None = None
    sharing: Sharing = "exclusive"
    memory: Name | None = None
    memory_offset: Index = 0
    memory_size: Count | None = None  # as a device gave it. Without it, the size of its texels
    alias: bool = False  # VK_IMAGE_CREATE_ALIAS_BIT
    swapchain: Name | None = None  # the swapchain of which it is an acquired image

    @classmethod
    def _from_file(cls, table: Any) -> Any:
        extent = table.get("extent") if isinstance(table, dict) else None
        if isinstance(extent, list | tuple) and len(extent) == 3:
            if "layers" in table:
                raise KeyProblem(
                    "layers", "a 3D image has slices, the third number of `extent`, and no layers."
                )
            return {**table, "extent": extent[:2], "layers": extent[2], "is_3d": True}
        return table

    def mip_layers(self, mip: int) -> int:
        return max(1, self.layers >> min(mip, 31)) if self.is_3d else self.layers

    def mip_extent(self, mip: int) -> tuple[int, int]:
        return max(1, self.extent[0] >> min(mip, 31)), max(1, self.extent[1] >> min(mip, 31))


@lru_cache(maxsize=8)
def swapchain_image(extent: tuple[int, int]) -> Image:
    return Image(format=SWAPCHAIN_FORMAT, extent=extent, swapchain=SWAPCHAIN)
