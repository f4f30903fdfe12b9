"""How a path's images are created and viewed, which follows from what its steps do with them."""

from collections import defaultdict
from itertools import chain

from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.compile.usage import Usages, needed_by
from barrierlab.lowering.values import Const, Struct, const, flags, info, struct
from barrierlab.path.commands.base import DESCRIPTOR_ROLES, Role
from barrierlab.path.commands.transfers import HostCopy
from barrierlab.path.features import features
from barrierlab.path.memory import ImageRange, image_of, image_range
from barrierlab.path.mentions import references
from barrierlab.path.model import Image, Path
from barrierlab.spec.enums import Aspect, ImageUsage
from barrierlab.spec.formats import aspects, is_compressed, plane_format
from barrierlab.spec.tables import Format, Layout

_ATTACHED = ImageUsage.COLOR_ATTACHMENT | ImageUsage.DEPTH_STENCIL_ATTACHMENT | ImageUsage.INPUT_ATTACHMENT
_FIRST_PLANES = Aspect.PLANE_0 | Aspect.PLANE_1


def has_all_slices(image: Image, part: ImageRange) -> bool:
    return not part.layer and part.layers >= image.mip_layers(part.mip)


def subresource_range(path: Path, part: ImageRange) -> Struct:
    """Vulkan names all the planes as COLOR, and all the slices as the remaining layers."""
    image = image_of(path, part.name)
    is_color = _FIRST_PLANES in part.aspects and part.aspects == aspects(image.format)
    is_deep = image.is_3d and has_all_slices(image, part)
    return struct(
        "VkImageSubresourceRange",
        aspectMask=flags(Aspect.COLOR if is_color else part.aspects),
        baseMipLevel=part.mip,
        levelCount=part.mips,
        baseArrayLayer=part.layer,
        layerCount=const("VK_REMAINING_ARRAY_LAYERS") if is_deep else part.layers,
    )


def sample_count(samples: int) -> Const:
    return const(f"VK_SAMPLE_COUNT_{samples}_BIT")


def image_description(image: Image, usage: ImageUsage, options: tuple[str, ...] = ()) -> Struct:
    """`options` are VK_IMAGE_CREATE_ names, without prefix and suffix."""
    depth, layers = (image.layers, 1) if image.is_3d else (1, image.layers)
    return info(
        "VkImageCreateInfo",
        flags=const(*(f"VK_IMAGE_CREATE_{name}_BIT" for name in options)) if options else None,
        imageType=const(f"VK_IMAGE_TYPE_{2 + image.is_3d}D"),
        format=image.format,
        extent=struct("VkExtent3D", width=image.extent[0], height=image.extent[1], depth=depth),
        mipLevels=image.mips,
        arrayLayers=layers,
        samples=sample_count(image.samples),
        usage=flags(usage),
        initialLayout=image.layout if image.layout == Layout.PREINITIALIZED else Layout.UNDEFINED,
    )


def view_format(path: Path, part: ImageRange, named: Format | None = None) -> Format:
    """`named` is the reference's."""
    return named or plane_format(image_of(path, part.name).format, part.aspects)


class ImageUses:
    def __init__(self, compiled: Frame, usages: Usages) -> None:
        path = self._path = compiled.path
        self._usages, self._by_slice = usages, "maintenance9" in features(path)
        self._views = defaultdict[str, dict[Format, ImageUsage]](dict)
        for use in compiled.merger.distinct if path.images else ():
            if type(part := use.part) is ImageRange and use.role not in (Role.SOURCE, Role.TARGET):
                own, format = (
                    self._views[part.name],
                    view_format(path, part, use.ref.format if use.ref else None),
                )
                needed = ImageUsage(int(needed_by(path, use))) if use.role in DESCRIPTOR_ROLES else 0
                own[format] = own.get(format, ImageUsage.NONE) | needed
        passes = (p.step for p, _ in chain(*compiled.streams) if p.inside and p.step is p.inside.begin)
        for ref in (ref for step in passes for ref in references(step)):
            if ref.format:
                self._views[ref.name].setdefault(ref.format, ImageUsage.NONE)
        planar = {name for name, image in path.images.items() if Aspect.PLANE_0 in aspects(image.format)}
        entries = (
            e for step in (path.all_steps if planar else ()) for e in step.__dict__.get("barriers", ())
        )
        parts = (image_range(path, e.resource) for e in entries if e.resource and e.resource.name in planar)
        self.disjoint = {
            part.name for part in parts if part.aspects != aspects(path.images[part.name].format)
        }
        on_host = chain(*compiled.streams) if "hostImageCopy" in features(path) else ()
        self._copied = {
            use.part.name
            for p, found in on_host
            if type(p.step) is HostCopy and len(found) > 1
            for use in found
        }

    def _alike(self, name: str) -> list[str]:
        """It, and those that must be created as it is: for a host copy between them, or as its aliases."""
        path, image = self._path, image_of(self._path, name)
        others = self._copied if name in self._copied else ()
        if image.alias and image.memory:
            place = image.memory, image.memory_offset, True
            others = {
                *others,
                *(n for n, i in path.images.items() if (i.memory, i.memory_offset, i.alias) == place),
            }
        shape = image.format, image.extent
        return [name, *(n for n in others if (image_of(path, n).format, image_of(path, n).extent) == shape)]

    def usage(self, name: str) -> ImageUsage:
        found = self._usages.of_image(name)
        for other in () if image_of(self._path, name).usage else self._alike(name)[1:]:
            found |= self._usages.of_image(other)
        return found

    def is_mutable(self, name: str) -> bool:
        return bool(self._views[name].keys() - {image_of(self._path, name).format})

    def options(self, name: str) -> tuple[str, ...]:
        image, alike = image_of(self._path, name), self._alike(name)
        is_mutable, formats = any(map(self.is_mutable, alike)), (f for n in alike for f in self._views[n])
        by_slice = self.usage(name) & _ATTACHED or self._by_slice
        wanted = {
            "MUTABLE_FORMAT": is_mutable,
            "EXTENDED_USAGE": is_mutable,
            "BLOCK_TEXEL_VIEW_COMPATIBLE": is_compressed(image.format)
            and not all(map(is_compressed, formats)),
            "2D_ARRAY_COMPATIBLE": image.is_3d and by_slice,
            "DISJOINT": name in self.disjoint,
            "ALIAS": image.alias,
        }
        return tuple(option for option, is_wanted in wanted.items() if is_wanted)

    def view_usage(self, name: str, format: Format, attachment: bool) -> ImageUsage | None:
        """A view inherits its image's usage, which its own format may not allow. None where that is fine."""
        if not any(map(self.is_mutable, self._alike(name))):
            return None
        return self._views[name].get(format, ImageUsage.NONE) | (
            self.usage(name) & _ATTACHED if attachment else 0
        )

    def with_one_layout(self, part: ImageRange) -> ImageRange:
        """The least that a barrier can name of an image, and that holds `part`."""
        image, part = image_of(self._path, part.name), part._replace(box=None)
        if image.is_3d and not self._by_slice:
            part = part._replace(layer=0, layers=image.mip_layers(part.mip))
        is_joint = Aspect.PLANE_0 in aspects(image.format) and part.name not in self.disjoint
        return part._replace(aspects=aspects(image.format)) if is_joint else part
