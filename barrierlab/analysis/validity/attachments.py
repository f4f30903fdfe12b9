"""Rules for the attachments of dynamic rendering, and those that every pass shares."""

from collections.abc import Collection, Iterator, Sequence

from barrierlab.analysis.compile.memory_access import MemoryAccess
from barrierlab.analysis.compile.passes import RATE_LAYOUTS, Pass, Phase, Slot, aliased_slots
from barrierlab.analysis.compile.stream import Placed
from barrierlab.analysis.compile.usage import slot_usage
from barrierlab.analysis.validity.layouts import (
    COMBINED,
    DEPTH_ONLY,
    MIXED,
    NEVER_ENTERED,
    SEPARATE,
    SPECIAL_PURPOSE,
    STENCIL_ONLY,
    possible_usage,
)
from barrierlab.analysis.validity.legacy_passes import NO_ATTACHMENT_LAYOUT
from barrierlab.analysis.validity.log import Problem, either, note
from barrierlab.analysis.validity.ranges import VIEW_RULES, declared_usage, image_bounds
from barrierlab.path.commands.base import Role
from barrierlab.path.memory import ImageRange, extent_of, image_of
from barrierlab.path.model import Path
from barrierlab.path.steps import BeginRendering
from barrierlab.spec.enums import Aspect, ImageUsage
from barrierlab.spec.tables import Layout

L = Layout
Banned = tuple[tuple[Collection[Layout], str], ...]

TRANSFER_LAYOUTS = {L.TRANSFER_SRC_OPTIMAL, L.TRANSFER_DST_OPTIMAL}
_NO_TARGET = {*NEVER_ENTERED, *TRANSFER_LAYOUTS, L.SHADER_READ_ONLY_OPTIMAL}
_ANY_TARGET: Banned = (
    (_NO_TARGET, "VkRenderingAttachmentInfo-imageView-06135"),
    ({L.PRESENT_SRC_KHR}, "VkRenderingAttachmentInfo-imageView-06145"),
    (SPECIAL_PURPOSE, NO_ATTACHMENT_LAYOUT),
)
_ANY_RESOLVE: Banned = (
    ({*_NO_TARGET, L.DEPTH_STENCIL_READ_ONLY_OPTIMAL}, "VkRenderingAttachmentInfo-imageView-06136"),
    ({L.DEPTH_READ_ONLY_OPTIMAL, L.STENCIL_READ_ONLY_OPTIMAL}, "VkRenderingAttachmentInfo-imageView-06137"),
    ({L.READ_ONLY_OPTIMAL}, "VkRenderingAttachmentInfo-imageView-06142"),
    ({L.PRESENT_SRC_KHR}, "VkRenderingAttachmentInfo-imageView-06146"),
    (SPECIAL_PURPOSE, NO_ATTACHMENT_LAYOUT),
)
# The layouts that dynamic rendering bans, by aspect and by whether the image is a resolve target.
_RENDERING: dict[tuple[Aspect, bool], Banned] = {
    (Aspect.COLOR, False): (
        (COMBINED, "colorAttachmentCount-06090"),
        (MIXED, "colorAttachmentCount-06096"),
        (SEPARATE, "colorAttachmentCount-06100"),
    ),
    (Aspect.COLOR, True): (
        (COMBINED, "colorAttachmentCount-06091"),
        (MIXED, "colorAttachmentCount-06097"),
        (SEPARATE, "colorAttachmentCount-06101"),
    ),
    (Aspect.DEPTH, False): (
        ({L.COLOR_ATTACHMENT_OPTIMAL}, "pDepthAttachment-06092"),
        (STENCIL_ONLY, "pDepthAttachment-07732"),
    ),
    (Aspect.DEPTH, True): (
        ({L.COLOR_ATTACHMENT_OPTIMAL}, "pDepthAttachment-06093"),
        ({L.DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL}, "pDepthAttachment-06098"),
        (STENCIL_ONLY, "pDepthAttachment-07733"),
    ),
    (Aspect.STENCIL, False): (
        ({L.COLOR_ATTACHMENT_OPTIMAL}, "pStencilAttachment-06094"),
        (DEPTH_ONLY, "pStencilAttachment-07734"),
    ),
    (Aspect.STENCIL, True): (
        ({L.COLOR_ATTACHMENT_OPTIMAL}, "pStencilAttachment-06095"),
        ({L.DEPTH_ATTACHMENT_STENCIL_READ_ONLY_OPTIMAL}, "pStencilAttachment-06099"),
        (DEPTH_ONLY, "pStencilAttachment-07735"),
    ),
}
# By aspect: the format lacks it, the attachment lacks the usage, and its resolve target does.
_RENDERING_FITS = {
    Aspect.COLOR: ("colorAttachmentCount-06087", "colorAttachmentCount-06087", "colorAttachmentCount-09476"),
    Aspect.DEPTH: ("pDepthAttachment-06547", "pDepthAttachment-06088", "pDepthAttachment-09477"),
    Aspect.STENCIL: ("pStencilAttachment-06548", "pStencilAttachment-06089", "pStencilAttachment-09478"),
}
# By aspect, for an attachment with fewer layers than views.
_RENDERING_VIEWS = {Aspect.COLOR: "12403", Aspect.DEPTH: "12404", Aspect.STENCIL: "12405"}
# For a wrong layout and a missing usage.
_RENDERING_RATES = {
    Role.SHADING_RATE: ("VkRenderingFragmentShadingRateAttachmentInfoKHR", "06147", "06148"),
    Role.DENSITY_MAP: ("VkRenderingFragmentDensityMapAttachmentInfoEXT", "06157", "06158"),
}


def problems(path: Path, placed: Placed, found: tuple[MemoryAccess, ...]) -> Iterator[Problem]:
    if placed.inside and isinstance(placed.step, BeginRendering):
        yield from _rendering(path, placed.inside)


def banned_layouts(
    layout: Layout, banned: Banned, name: str, role: str, prefix: str = ""
) -> Iterator[Problem]:
    for layouts, rule in banned:
        if layout in layouts:
            yield Problem(
                prefix + rule, f"has {name} in {layout}, which is not a valid layout for {role}.", name
            )


def one_mip(part: ImageRange, rule: str) -> Iterator[Problem]:
    if part.mips > 1:
        yield Problem(
            rule,
            f"attaches {part.mips} mips of {part.name}. An attachment must have exactly one.",
            part.name,
            True,
        )


def aliased_text(inside: Pass, first: int, second: int) -> str:
    a, b = inside.slots[first].part.name, inside.slots[second].part.name
    return f"attaches {a} twice." if a == b else f"attaches {a} and {b}, which share memory."


def equal_samples(path: Path, inside: Pass, phase: Phase, rule: str) -> Iterator[Problem]:
    names = [inside.slots[b.slot].part.name for b in (*phase.color, phase.depth, phase.stencil) if b]
    for name in names[1:]:
        if image_of(path, name).samples != image_of(path, names[0]).samples:
            yield Problem(rule, f"draws to {names[0]} and {name}, whose sample counts differ.", name, True)


def resolvable(
    path: Path, source: Slot, target: Slot, alike: bool, rules: Sequence[str]
) -> Iterator[Problem]:
    a, b = source.part.name, target.part.name
    faults = {
        "The source must be multisampled.": image_of(path, a).samples == 1,
        "The target must have one sample.": image_of(path, b).samples > 1,
        "Their formats differ.": not alike,
    }
    for (why, is_broken), rule in zip(faults.items(), rules, strict=True):
        if is_broken:
            yield Problem(rule, f"cannot resolve {a} to {b}. {why}", b, True)


def partly_resolved(name: str) -> Problem:
    text = f"resolves only one of depth and stencil into {name}, which needs independentResolveNone."
    return note("independent-resolve", text, name)


def fits(path: Path, inside: Pass, slot: Slot, rules: Sequence[str]) -> Iterator[Problem]:
    """The rules are for an attachment that is too narrow, too low, and has too few layers."""
    name, (x, y), (across, down) = slot.part.name, inside.origin, inside.area
    width, height = extent_of(path, slot.part)
    if x + across > width or y + down > height:
        text = (
            f"has a render area of {across}×{down} at {x},{y}, but {name} has only {width}×{height} texels."
        )
        yield Problem(rules[x + across <= width], text, name, True)
    if slot.part.layers < inside.layers:
        text = f"draws view {inside.layers - 1}, but its attachment {name} has no such layer."
        yield Problem(rules[2], text, name, True)


def rate_layout(slot: Slot, layout: Layout, rule: str) -> Iterator[Problem]:
    assert slot.rate
    if layout not in (allowed := [RATE_LAYOUTS[slot.rate], L.GENERAL]):
        text = f"has {slot.part.name} in {layout}, but a {slot.rate} takes {either([*allowed])}."
        yield Problem(rule, text, slot.part.name)


def _rate(path: Path, inside: Pass, slot: Slot) -> Iterator[Problem]:
    assert slot.rate
    (struct, layout, usage), name, layers = _RENDERING_RATES[slot.rate], slot.part.name, slot.part.layers
    yield from image_bounds(path, slot.part, VIEW_RULES)
    yield from rate_layout(slot, slot.initial_layout, f"{struct}-imageView-{layout}")
    yield from declared_usage(path, name, slot_usage(path, slot), f"{struct}-imageView-{usage}", blocks=True)
    if slot.rate == Role.SHADING_RATE:
        is_wrong, numbers = 1 < layers < inside.layers, ("06123", "06124")
    else:
        is_wrong, numbers = layers < inside.layers if inside.view_mask else layers > 1, ("06109", "06108")
    if is_wrong:
        text = f"has {name} as its {slot.rate}, whose {layers} layers do not fit the pass."
        yield Problem(f"VkRenderingInfo-imageView-{numbers[bool(inside.view_mask)]}", text, name, True)


def _feedback_usage(path: Path, name: str) -> Iterator[Problem]:
    readable = possible_usage(path, name) & ImageUsage.INPUT_ATTACHMENT or ImageUsage.SAMPLED
    for usage in (ImageUsage.ATTACHMENT_FEEDBACK_LOOP_EXT, readable):
        yield from declared_usage(path, name, usage, "VkRenderingAttachmentInfo-imageView-10780")


def _rendering(path: Path, inside: Pass) -> Iterator[Problem]:
    info, attachment, (phase,) = "VkRenderingInfo-", "VkRenderingAttachmentInfo-", inside.phases
    for bound in phase.bound:
        if (slot := inside.slots[bound.slot]).rate:
            yield from _rate(path, inside, slot)
            continue
        part, layout, is_target = slot.part, slot.initial_layout, slot.load is None
        format_rule, *usage_rules = _RENDERING_FITS[slot.kind]
        yield from image_bounds(path, part, VIEW_RULES._replace(aspect=info + format_rule))
        yield from one_mip(part, attachment + ("resolveImageView-12487" if is_target else "imageView-12486"))
        sizes = "pNext-06079", "pNext-06080", f"viewMask-{_RENDERING_VIEWS[slot.kind]}"
        yield from fits(path, inside, slot, [info + rule for rule in sizes])
        yield from _feedback_usage(path, part.name) if inside.loops(bound) and not is_target else ()
        usage = slot_usage(path, slot)
        yield from declared_usage(path, part.name, usage, info + usage_rules[is_target], blocks=True)
        role = "a resolve target" if is_target else f"a {str(slot.kind.name).lower()} attachment"
        yield from banned_layouts(layout, _ANY_RESOLVE if is_target else _ANY_TARGET, part.name, role)
        yield from banned_layouts(layout, _RENDERING[slot.kind, is_target], part.name, role, info)
    for a, b in aliased_slots(path, inside):
        yield Problem(info + "None-09044", aliased_text(inside, a, b), inside.slots[a].part.name, True)
    yield from equal_samples(path, inside, phase, info + "multisampledRenderToSingleSampled-06857")
    rules = attachment + "imageView-06861", attachment + "imageView-06864", attachment + "imageView-06865"
    for pair in phase.resolve:
        source, target = (inside.slots[bound.slot] for bound in pair)
        yield from resolvable(path, source, target, source.format == target.format, rules)
    if phase.depth and phase.stencil:
        targets = dict(phase.resolve)
        if len(resolved := targets.keys() & {phase.depth, phase.stencil}) == 1:
            yield partly_resolved(inside.slots[targets[resolved.pop()].slot].part.name)
        for first, second, rule in (
            (phase.depth, phase.stencil, "pDepthAttachment-06085"),
            (targets.get(phase.depth), targets.get(phase.stencil), "pDepthAttachment-06086"),
        ):
            if first and second:
                depth, stencil = inside.slots[first.slot].part, inside.slots[second.slot].part
                if depth != stencil._replace(aspects=depth.aspects):
                    text = (
                        "has depth and stencil in different views. They must be the same part of one image."
                    )
                    yield Problem(info + rule, text, stencil.name, True)
