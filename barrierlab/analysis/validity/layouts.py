"""What each image layout allows, and which layouts count as the same. See #resources-image-layouts."""

from collections.abc import Iterator
from functools import cache

from barrierlab.analysis.compile.usage import attachment_usage, layout_usages
from barrierlab.analysis.validity.log import Problem, either
from barrierlab.path.memory import ImageRange, image_of
from barrierlab.path.model import Path
from barrierlab.spec.enums import Aspect, ImageUsage
from barrierlab.spec.names import bits
from barrierlab.spec.tables import Layout

L = Layout
LAYOUT_LACKS_USAGE, LAYOUT_NOT_FOR_ASPECT = "layout-lacks-usage", "layout-not-for-aspect"
DEPTH_ONLY = frozenset({L.DEPTH_ATTACHMENT_OPTIMAL, L.DEPTH_READ_ONLY_OPTIMAL})
STENCIL_ONLY = frozenset({L.STENCIL_ATTACHMENT_OPTIMAL, L.STENCIL_READ_ONLY_OPTIMAL})
COMBINED = frozenset({L.DEPTH_STENCIL_ATTACHMENT_OPTIMAL, L.DEPTH_STENCIL_READ_ONLY_OPTIMAL})
MIXED = frozenset(
    {L.DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL, L.DEPTH_ATTACHMENT_STENCIL_READ_ONLY_OPTIMAL}
)
SEPARATE = DEPTH_ONLY | STENCIL_ONLY
NEVER_ENTERED = frozenset({L.UNDEFINED, L.PREINITIALIZED, L.ZERO_INITIALIZED_EXT})
SPECIAL_PURPOSE = frozenset(layout for layout in Layout if layout.startswith(("VIDEO_", "FRAGMENT_")))
STORAGE = frozenset({L.GENERAL, L.SHARED_PRESENT_KHR, L.TENSOR_ALIASING_ARM, L.RENDERING_LOCAL_READ})
SHADER_READABLE = frozenset(
    {
        L.GENERAL,
        L.SHADER_READ_ONLY_OPTIMAL,
        L.READ_ONLY_OPTIMAL,
        L.DEPTH_STENCIL_READ_ONLY_OPTIMAL,
        L.DEPTH_READ_ONLY_OPTIMAL,
        L.STENCIL_READ_ONLY_OPTIMAL,
        L.SHARED_PRESENT_KHR,
        L.ATTACHMENT_FEEDBACK_LOOP_OPTIMAL_EXT,
        *MIXED,
    }
)

# For each aspect, the layouts that stand for its attachment layout and for its read-only layout.
_ATTACHED = {
    Aspect.COLOR: {L.COLOR_ATTACHMENT_OPTIMAL},
    Aspect.DEPTH: {
        L.DEPTH_ATTACHMENT_OPTIMAL,
        L.DEPTH_STENCIL_ATTACHMENT_OPTIMAL,
        L.DEPTH_ATTACHMENT_STENCIL_READ_ONLY_OPTIMAL,
    },
    Aspect.STENCIL: {
        L.STENCIL_ATTACHMENT_OPTIMAL,
        L.DEPTH_STENCIL_ATTACHMENT_OPTIMAL,
        L.DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL,
    },
}
_READ_ONLY = {
    Aspect.COLOR: {L.SHADER_READ_ONLY_OPTIMAL},
    Aspect.DEPTH: {
        L.DEPTH_READ_ONLY_OPTIMAL,
        L.DEPTH_STENCIL_READ_ONLY_OPTIMAL,
        L.DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL,
    },
    Aspect.STENCIL: {
        L.STENCIL_READ_ONLY_OPTIMAL,
        L.DEPTH_STENCIL_READ_ONLY_OPTIMAL,
        L.DEPTH_ATTACHMENT_STENCIL_READ_ONLY_OPTIMAL,
    },
}
_ATTACHMENT_USAGES = ImageUsage.COLOR_ATTACHMENT | ImageUsage.DEPTH_STENCIL_ATTACHMENT


@cache
def generic(layout: Layout, aspect: Aspect) -> Layout:
    """What a layout means for one aspect. Two layouts match where these are equal."""
    if layout in _ATTACHED.get(aspect, _ATTACHED[Aspect.COLOR]):
        return L.ATTACHMENT_OPTIMAL
    return L.READ_ONLY_OPTIMAL if layout in _READ_ONLY.get(aspect, _READ_ONLY[Aspect.COLOR]) else layout


def is_read_only(layout: Layout, aspect: Aspect) -> bool:
    return layout == L.SHADER_READ_ONLY_OPTIMAL or generic(layout, aspect) == L.READ_ONLY_OPTIMAL


def possible_usage(path: Path, name: str) -> ImageUsage:
    """The declared usage, or else every usage that the lab could derive for the image's format."""
    return image_of(path, name).usage or ~_ATTACHMENT_USAGES | attachment_usage(path, name)


def usage_problems(path: Path, name: str, layout: Layout, rule: str) -> Iterator[Problem]:
    possible = possible_usage(path, name)
    for wanted in (wanted for wanted in layout_usages(layout) if not wanted & possible):
        image = image_of(path, name)
        needs = either([str(usage.name) for usage in bits(wanted)])
        lacks = "which its `usage` lacks" if image.usage else f"which a {image.format} image cannot have"
        yield Problem(rule, f"names the layout {layout} for {name}. That needs {needs} usage, {lacks}.", name)


def foreign_aspect(part: ImageRange, layout: Layout) -> Aspect:
    """The aspects of `part` that a depth-only or stencil-only layout does not apply to."""
    if layout in DEPTH_ONLY:
        return part.aspects & ~Aspect.DEPTH
    return part.aspects & ~Aspect.STENCIL if layout in STENCIL_ONLY else Aspect.NONE
