"""Rules for the images that a path declares, and for what it reads back."""

from collections.abc import Iterator

from barrierlab.analysis.compile.merging import Stream
from barrierlab.analysis.validity.layouts import (
    LAYOUT_LACKS_USAGE,
    LAYOUT_NOT_FOR_ASPECT,
    NEVER_ENTERED,
    foreign_aspect,
    usage_problems,
)
from barrierlab.analysis.validity.log import Problem
from barrierlab.analysis.validity.ranges import (
    MISALIGNED,
    OUT_OF_BOUNDS,
    BufferRules,
    ImageRules,
    buffer_bounds,
    image_bounds,
)
from barrierlab.analysis.validity.transfers import texel_problems
from barrierlab.path.memory import image_of, image_range
from barrierlab.path.model import Image, Path
from barrierlab.path.parts import Ref
from barrierlab.path.steps import Acquire
from barrierlab.spec.enums import ImageUsage
from barrierlab.spec.formats import is_color
from barrierlab.spec.names import mask_text
from barrierlab.spec.tables import Layout


def problems(path: Path, frame: Stream) -> Iterator[Problem]:
    """All of these block: the resource cannot be created, filled or read back."""
    valid = set[Image]()
    for name, image in path.images.items():
        found = [] if image in valid else [*_image(path, name, image)]
        if not found:
            valid.add(image)
        for problem in found:
            yield Problem(problem.rule, f"the declaration of {name} {problem.text}", name, True)
    for ref in path.readback:
        for problem in _readback(path, ref, frame):
            yield Problem(problem.rule, f"`readback` {problem.text}", ref.name, True)


def _image(path: Path, name: str, image: Image) -> Iterator[Problem]:
    sides = (*image.extent, image.layers) if image.is_3d else image.extent
    most = max(sides).bit_length()
    if image.mips > most:
        text = f"has {image.mips} mips, but {'×'.join(map(str, sides))} allows at most {most}."
        yield Problem("VkImageCreateInfo-mipLevels-00958", text)
    if image.samples > 1 and image.mips > 1:
        yield Problem("VkImageCreateInfo-samples-02257", "is multisampled, so it can have only one mip.")
    if image.samples > 1 and image.is_3d:
        yield Problem("VkImageCreateInfo-samples-02257", "is multisampled, which a 3D image cannot be.")
    halved = "_420" in image.format or "_422" in image.format, "_420" in image.format
    for side, rule, is_halved in zip(image.extent, ("04712", "04713"), halved, strict=True):
        if is_halved and side % 2:
            text = f"is {side} texels on a side that {image.format} subsamples. That must be even."
            yield Problem(f"VkImageCreateInfo-format-{rule}", text)
    impossible = ImageUsage.DEPTH_STENCIL_ATTACHMENT
    if not is_color(image.format):
        impossible = ImageUsage.COLOR_ATTACHMENT | ImageUsage.STORAGE
    if image.usage and image.usage & impossible:
        text = f"has {mask_text(image.usage & impossible)} usage, which {image.format} cannot have."
        yield Problem("VkImageCreateInfo-imageCreateMaxMipLevels-02251", text)
    if image.layout == Layout.PREINITIALIZED and path.repeat:
        text = "starts in PREINITIALIZED, which is for linear images that the host fills. Use GENERAL."
        yield Problem("starts-preinitialized", text)
    if image.layout not in NEVER_ENTERED:
        yield from usage_problems(path, name, image.layout, LAYOUT_LACKS_USAGE)
        if stray := foreign_aspect(image_range(path, Ref(name=name)), image.layout):
            text = f"starts in {image.layout}, which is not a valid layout for its {stray.name} aspect."
            yield Problem(LAYOUT_NOT_FOR_ASPECT, text)


def _readback(path: Path, ref: Ref, frame: Stream) -> Iterator[Problem]:
    if ref.name in path.buffers:
        yield from buffer_bounds(path, ref, BufferRules())
        return
    outside = [*image_bounds(path, part := image_range(path, ref), ImageRules())]
    yield from outside or texel_problems(path, part, "names", [OUT_OF_BOUNDS] * 3 + [MISALIGNED] * 4)
    if image_of(path, ref.name).samples > 1:
        text = f"names {ref.name}, which is multisampled. Resolve it, and read that back."
        yield Problem("readback-multisampled", text)
    acquired = (placed.step.image.name for placed, _ in frame if isinstance(placed.step, Acquire))
    if image_of(path, ref.name).swapchain and ref.name not in acquired:
        yield Problem("swapchain-not-acquired", "names a swapchain image that the frame does not acquire.")
