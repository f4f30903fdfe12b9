"""Rules for the attachments and subpass dependencies that begin a pass."""

from collections.abc import Collection, Iterator
from itertools import combinations

from barrierlab.analysis.accesses import Use
from barrierlab.analysis.passes import Bound, Pass, Phase, Slot
from barrierlab.analysis.regions import ImageRange, image_of, overlap
from barrierlab.analysis.stream import Placed
from barrierlab.analysis.usage import attachment_usage
from barrierlab.analysis.validity import masks
from barrierlab.analysis.validity.layouts import (
    COMBINED,
    DEPTH_ONLY,
    MIXED,
    NEVER_ENTERED,
    SEPARATE,
    STENCIL_ONLY,
    is_read_only,
    usage_problems,
)
from barrierlab.analysis.validity.log import Problem
from barrierlab.analysis.validity.ranges import VIEW_RULES, declared_usage, image_bounds
from barrierlab.path.legacy import is_legacy
from barrierlab.path.model import Path
from barrierlab.path.parts import Dependency
from barrierlab.path.steps import BeginRenderPass
from barrierlab.spec.enums import Aspect, ImageUsage, LoadOp
from barrierlab.spec.formats import aspects
from barrierlab.spec.names import bits, mask_text
from barrierlab.spec.scopes import GRAPHICS, named_stages
from barrierlab.spec.tables import Layout, Stage

L = Layout
Banned = tuple[tuple[Collection[Layout], str], ...]

_TRANSFER = {L.TRANSFER_SRC_OPTIMAL, L.TRANSFER_DST_OPTIMAL}
_NO_TARGET = {*NEVER_ENTERED, *_TRANSFER, L.SHADER_READ_ONLY_OPTIMAL}
_ANY_TARGET: Banned = (
    (_NO_TARGET, "VkRenderingAttachmentInfo-imageView-06135"),
    ({L.PRESENT_SRC_KHR}, "VkRenderingAttachmentInfo-imageView-06145"),
)
_ANY_RESOLVE: Banned = (
    ({*_NO_TARGET, L.DEPTH_STENCIL_READ_ONLY_OPTIMAL}, "VkRenderingAttachmentInfo-imageView-06136"),
    ({L.DEPTH_READ_ONLY_OPTIMAL, L.STENCIL_READ_ONLY_OPTIMAL}, "VkRenderingAttachmentInfo-imageView-06137"),
    ({L.READ_ONLY_OPTIMAL}, "VkRenderingAttachmentInfo-imageView-06142"),
    ({L.PRESENT_SRC_KHR}, "VkRenderingAttachmentInfo-imageView-06146"),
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
_NO_OUTPUT = {L.DEPTH_STENCIL_ATTACHMENT_OPTIMAL, L.SHADER_READ_ONLY_OPTIMAL}
# VUID-VkSubpassDescription{,2}-attachment-N
_SUBPASS: dict[str, Banned] = {
    "input": (
        ({L.COLOR_ATTACHMENT_OPTIMAL, L.DEPTH_STENCIL_ATTACHMENT_OPTIMAL}, "06912"),
        ({L.DEPTH_ATTACHMENT_OPTIMAL, L.STENCIL_ATTACHMENT_OPTIMAL}, "06918"),
        ({L.ATTACHMENT_OPTIMAL}, "06921"),
    ),
    "colour": (
        (_NO_OUTPUT, "06913"),
        (MIXED, "06916"),
        (SEPARATE, "06919"),
        ({L.READ_ONLY_OPTIMAL}, "06922"),
    ),
    "resolve": (
        (_NO_OUTPUT, "06914"),
        (MIXED, "06917"),
        (SEPARATE, "06920"),
        ({L.READ_ONLY_OPTIMAL}, "06923"),
    ),
    "depth": (({L.COLOR_ATTACHMENT_OPTIMAL, L.SHADER_READ_ONLY_OPTIMAL}, "06915"),),
}
# VUID-VkAttachmentDescription{,2}-format-N, for the initial and the final layout.
_DESCRIPTION: dict[Aspect, tuple[tuple[Collection[Layout], tuple[str, str]], ...]] = {
    Aspect.COLOR: (
        (COMBINED, ("03280", "03282")),
        (MIXED, ("06487", "06488")),
        (SEPARATE, ("03286", "03287")),
    ),
    Aspect.DEPTH: (({L.COLOR_ATTACHMENT_OPTIMAL}, ("03281", "03283")), (STENCIL_ONLY, ("03290", "03291"))),
    Aspect.DEPTH | Aspect.STENCIL: (
        ({L.COLOR_ATTACHMENT_OPTIMAL}, ("03281", "03283")),
        (STENCIL_ONLY, ("06906", "06907")),
        (DEPTH_ONLY, ("06249", "06250")),
    ),
}
_BEGIN_USAGE = {
    L.COLOR_ATTACHMENT_OPTIMAL: ("03094", "00895"),
    L.SHADER_READ_ONLY_OPTIMAL: ("03097", "00897"),
    L.TRANSFER_SRC_OPTIMAL: ("03098", "00898"),
    L.TRANSFER_DST_OPTIMAL: ("03099", "00899"),
    **dict.fromkeys(COMBINED | MIXED, ("03096", "01758")),
    **dict.fromkeys(SEPARATE, ("02844", "02842")),
}


def problems(path: Path, placed: Placed, found: tuple[Use, ...]) -> Iterator[Problem]:
    inside = placed.inside
    if inside is None or placed.step is not inside.begin:
        return
    if isinstance(inside.begin, BeginRenderPass):
        yield from _Object(path, inside, inside.begin).problems()
    else:
        yield from _rendering(path, inside)


def _banned(layout: Layout, banned: Banned, name: str, role: str, prefix: str = "") -> Iterator[Problem]:
    for layouts, rule in banned:
        if layout in layouts:
            yield Problem(prefix + rule, f"has {name} in {layout}, which is no layout for {role}.", name)


def _one_mip(part: ImageRange, rule: str) -> Iterator[Problem]:
    if part.mips > 1:
        yield Problem(
            rule, f"attaches {part.mips} mips of {part.name}. An attachment is one.", part.name, True
        )


def _samples(path: Path, inside: Pass, phase: Phase, rule: str) -> Iterator[Problem]:
    names = [inside.slots[b.slot].part.name for b in (*phase.color, phase.depth, phase.stencil) if b]
    for name in names[1:]:
        if image_of(path, name).samples != image_of(path, names[0]).samples:
            yield Problem(rule, f"draws to {names[0]} and {name}, whose sample counts differ.", name, True)


def _resolves(path: Path, inside: Pass, phase: Phase, rules: tuple[str, str, str]) -> Iterator[Problem]:
    for pair in phase.resolve:
        source, target = (inside.slots[bound.slot].part.name for bound in pair)
        a, b = image_of(path, source), image_of(path, target)
        whys = (
            "The source must be multisampled.",
            "The target must have one sample.",
            "Their formats differ.",
        )
        for broken, rule, why in zip(
            (a.samples == 1, b.samples > 1, a.format != b.format), rules, whys, strict=True
        ):
            if broken:
                yield Problem(rule, f"cannot resolve {source} to {target}. {why}", target, True)


def _rendering(path: Path, inside: Pass) -> Iterator[Problem]:
    info, attachment, (phase,) = "VkRenderingInfo-", "VkRenderingAttachmentInfo-", inside.phases
    for slot in inside.slots:
        part, layout, is_target = slot.part, slot.initial_layout, slot.load is None
        format_rule, *usage_rules = _RENDERING_FITS[part.aspects]
        yield from image_bounds(path, part, VIEW_RULES._replace(aspect=info + format_rule))
        yield from _one_mip(part, attachment + ("resolveImageView-12487" if is_target else "imageView-12486"))
        usage = attachment_usage(path, part.name)
        yield from declared_usage(path, part.name, usage, info + usage_rules[is_target], blocks=True)
        role = "a resolve target" if is_target else f"a {str(part.aspects.name).lower()} attachment"
        yield from _banned(layout, _ANY_RESOLVE if is_target else _ANY_TARGET, part.name, role)
        yield from _banned(layout, _RENDERING[part.aspects, is_target], part.name, role, info)
    for a, b in combinations(inside.slots, 2):
        if overlap(a.part, b.part):
            yield Problem(info + "None-09044", f"attaches {a.part.name} twice.", a.part.name, True)
    yield from _samples(path, inside, phase, info + "multisampledRenderToSingleSampled-06857")
    rules = attachment + "imageView-06861", attachment + "imageView-06864", attachment + "imageView-06865"
    yield from _resolves(path, inside, phase, rules)
    if phase.depth and phase.stencil:
        targets = dict(phase.resolve)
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


class _Object:
    """A render pass object. Its two versions number most of their rules differently."""

    def __init__(self, path: Path, inside: Pass, begin: BeginRenderPass) -> None:
        self.path, self.inside, self.begin = path, inside, begin
        self.legacy = is_legacy(path, begin)

    def rule(self, scope: str, modern: str, legacy: str | None = None) -> str:
        return f"{scope}-{legacy or modern}" if self.legacy else f"{scope}2-{modern}"

    def problems(self) -> Iterator[Problem]:
        inside = self.inside
        for ref in inside.unmatched:
            text = f"has a subpass that uses {ref.name}, which is none of its `attachments`. Add it there."
            rule = self.rule("VkRenderPassCreateInfo", "attachment-03051", "attachment-00834")
            yield Problem(rule, text, ref.name, True)
        for index, slot in enumerate(inside.slots):
            yield from self._slot(index, slot)
        for a, b in combinations(inside.slots, 2):
            if overlap(a.part, b.part):
                rule = self.rule("vkCmdBeginRenderPass", "framebuffer-02533", "framebuffer-02532")
                yield Problem(rule, f"attaches {a.part.name} twice.", a.part.name, True)
        for number, subpass in enumerate(self.begin.subpasses):
            if len(subpass.resolve) > len(subpass.color):
                yield Problem(None, f"has more `resolve` than `color` in subpass {number}.", blocks=True)
        for phase in inside.phases:
            yield from self._phase(phase)
        for dependency in inside.dependencies:
            yield from self._dependency(dependency)

    def _layout_usage(self, name: str, layout: Layout) -> Iterator[Problem]:
        numbers = _BEGIN_USAGE.get(layout)
        rule = numbers and self.rule("vkCmdBeginRenderPass", *(f"initialLayout-{n}" for n in numbers))
        return usage_problems(self.path, name, layout, rule)

    def _slot(self, index: int, slot: Slot) -> Iterator[Problem]:
        path, name = self.path, slot.part.name
        has, described = aspects(image_of(path, name).format), "VkAttachmentDescription"
        yield from image_bounds(path, slot.part, VIEW_RULES)
        yield from _one_mip(slot.part, "VkFramebufferCreateInfo-pAttachments-00883")
        for end, layout in enumerate((slot.initial_layout, slot.final_layout)):
            yield from self._layout_usage(name, layout)
            for layouts, numbers in _DESCRIPTION[has]:
                if layout in layouts:
                    legacy = {"06249": "format-06242", "06250": "format-06243"}.get(numbers[end])
                    text = f"has {layout} as the {('initial', 'final')[end]} layout of {name}"
                    rule = self.rule(described, f"format-{numbers[end]}", legacy)
                    yield Problem(rule, f"{text}, which does not fit its format.", name)
        if slot.final_layout in NEVER_ENTERED:
            text = f"has {slot.final_layout} as the final layout of {name}. Name the layout of its next use."
            yield Problem(self.rule(described, "finalLayout-00843"), text, name)
        first = next((self.inside.phases[number] for number in self.inside.users(index)), None)
        for aspect in bits(has):
            stencil, load = aspect == Aspect.STENCIL, slot.load_op(aspect)
            if load == LoadOp.LOAD and slot.initial_layout == L.UNDEFINED:
                rule = self.rule(
                    described, *(("pNext-06704", "format-06700") if stencil else ("format-06699",))
                )
                text = (
                    f"loads {name} from the initial layout UNDEFINED. Give its `initial_layout`, or clear it."
                )
                yield Problem(rule, text, name)
            if load != LoadOp.CLEAR or first is None:
                continue
            if all(bound.slot != index for bound in first.bound[len(first.input) :]):
                text = f"clears {name}, whose first use is as an input attachment. Load it."
                yield Problem(self.rule("VkSubpassDescription", "loadOp-00846"), text, name)
            elif is_read_only(first.layout_of(index) or L.GENERAL, aspect):
                pair = (
                    ("pAttachments-02523", "pAttachments-02511")
                    if stencil
                    else ("pAttachments-02522", "pAttachments-00836")
                )
                text = f"clears {name}, which its first subpass has in a read-only layout. Load it."
                yield Problem(self.rule("VkRenderPassCreateInfo", *pair), text, name)

    def _phase(self, phase: Phase) -> Iterator[Problem]:
        path, inside, subpass = self.path, self.inside, "VkSubpassDescription"
        tested = phase.depth or phase.stencil
        for role, bounds in (
            ("input", phase.input),
            ("colour", phase.color),
            ("resolve", tuple(target for _, target in phase.resolve)),
            ("depth", (tested,) if tested else ()),
        ):
            for bound in bounds:
                yield from self._bound(role, bound)
                if phase.layout_of(bound.slot) != bound.layout:
                    name = inside.slots[bound.slot].part.name
                    text = f'has {name} in two layouts in one subpass. Give each use `layout = "GENERAL"`.'
                    yield Problem(self.rule(subpass, "layout-02528", "layout-02519"), text, name)
        drawn = [bound.slot for bound in (*phase.color, *(target for _, target in phase.resolve))]
        for slot in sorted({slot for slot in drawn if drawn.count(slot) > 1}):
            name = inside.slots[slot].part.name
            rule = self.rule("vkCmdBeginRenderPass", "framebuffer-09046", "framebuffer-09045")
            yield Problem(rule, f"draws to {name} twice in one subpass.", name, True)
        rule = self.rule(subpass, "multisampledRenderToSingleSampled-06872", "pDepthStencilAttachment-01418")
        yield from _samples(path, inside, phase, rule)
        source = self.rule(subpass, "externalFormatResolve-09338", "pResolveAttachments-00848")
        target = self.rule(subpass, "pResolveAttachments-03067", "pResolveAttachments-00849")
        same = self.rule(subpass, "externalFormatResolve-09339", "pResolveAttachments-00850")
        yield from _resolves(path, inside, phase, (source, target, same))

    def _bound(self, role: str, bound: Bound) -> Iterator[Problem]:
        path, name, layout = self.path, self.inside.slots[bound.slot].part.name, bound.layout
        image, words = image_of(path, name), f"a subpass's {role} attachment"
        has = aspects(image.format)
        yield from _banned(
            layout, _SUBPASS[role], name, words, self.rule("VkSubpassDescription", "attachment-")
        )
        unusable = {*NEVER_ENTERED, L.PRESENT_SRC_KHR}
        yield from _banned(
            layout, ((unusable, self.rule("VkAttachmentReference", "layout-03077")),), name, words
        )
        if layout in _TRANSFER or layout in STENCIL_ONLY or (layout in DEPTH_ONLY and has & Aspect.STENCIL):
            rule = (
                "VkRenderPassCreateInfo2-attachment-06244"
                if layout in DEPTH_ONLY and not self.legacy
                else None
            )
            yield Problem(rule, f"has {name} in {layout}, which is no layout for {words}.", name)
        yield from self._layout_usage(name, layout)
        usage, number = ImageUsage.COLOR_ATTACHMENT, "00877"
        if role == "input":
            usage, number = ImageUsage.INPUT_ATTACHMENT, "00879"
        elif role == "depth":
            usage, number = ImageUsage.DEPTH_STENCIL_ATTACHMENT, "02633"
        yield from declared_usage(path, name, usage, f"VkFramebufferCreateInfo-pAttachments-{number}", True)
        if role != "input" and usage != attachment_usage(path, name):
            pair = {
                "colour": ("pColorAttachments-02898", "pColorAttachments-02648"),
                "resolve": ("pResolveAttachments-09343", "pResolveAttachments-02649"),
                "depth": ("pDepthStencilAttachment-02900", "pDepthStencilAttachment-02650"),
            }[role]
            text = f"has {name} as {words}, which a {image.format} image cannot be."
            yield Problem(self.rule("VkSubpassDescription", *pair), text, name, True)

    def _dependency(self, dependency: Dependency) -> Iterator[Problem]:
        src, dst, scope = dependency.src, dependency.dst, "VkSubpassDependency"
        which = f"has a dependency from subpass {src} to {dst}"
        for side, number, beyond, foreign, stray in (
            ("src", src, ("srcSubpass-02526", "pDependencies-06866"), ("03054", "00837"), "00868"),
            ("dst", dst, ("dstSubpass-02527", "pDependencies-06867"), ("03055", "00838"), "00869"),
        ):
            stages, accesses = masks.side_of(dependency, side)
            for access in masks.stray_accesses(stages, accesses):
                modern = f"VkMemoryBarrier2-{side}AccessMask-{masks.ACCESS_RULES[access]}"
                rule = f"{scope}-{side}AccessMask-{stray}" if self.legacy else modern
                yield Problem(rule, f"{which} that {masks.access_text(access, stages, side)}")
            if not isinstance(number, int):
                continue
            if number >= len(self.inside.phases):
                text = f"{which}, but its last subpass is {len(self.inside.phases) - 1}."
                yield Problem(self.rule("VkRenderPassCreateInfo", *beyond), text, blocks=True)
            if others := named_stages(stages & ~Stage.ALL_COMMANDS) & ~GRAPHICS:
                rule = self.rule("VkRenderPassCreateInfo", *(f"pDependencies-{n}" for n in foreign))
                text = f"{which} with {mask_text(others)} on the side of subpass {number}."
                yield Problem(rule, f"{text} A subpass has only graphics stages.")
        if src == dst == "external":
            text = "has a dependency whose two sides are both external. One must be a subpass."
            yield Problem(self.rule(scope, "srcSubpass-03085", "srcSubpass-00865"), text, blocks=True)
        elif isinstance(src, int) and isinstance(dst, int) and src > dst:
            text = f"{which}, which runs backwards. Swap them."
            yield Problem(self.rule(scope, "srcSubpass-03084", "srcSubpass-00864"), text, blocks=True)
        elif src == dst and masks.names_framebuffer_space(dependency.src_stage):
            if masks.beyond_framebuffer_space(dependency.dst_stage):
                text = (
                    f"{which} that waits for a framebuffer-space stage, so it can hold back only such stages."
                )
                yield Problem(self.rule(scope, "srcSubpass-06810", "srcSubpass-06809"), text)
            if masks.names_framebuffer_space(dependency.dst_stage) and not dependency.by_region:
                text = f"{which} between framebuffer-space stages, so it needs `by_region`."
                yield Problem(self.rule(scope, "srcSubpass-02245", "srcSubpass-02243"), text)
