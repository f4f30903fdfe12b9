"""Rules for render pass objects: their attachments, subpasses and dependencies."""

import re
from collections.abc import Collection, Iterator

from barrierlab.analysis.compile.memory_access import MemoryAccess
from barrierlab.analysis.compile.passes import TESTED, Bound, Pass, Phase, Slot, aliased_slots
from barrierlab.analysis.compile.stream import Placed
from barrierlab.analysis.compile.usage import attachment_usage, slot_usage
from barrierlab.analysis.validity import masks
from barrierlab.analysis.validity.attachments import (
    TRANSFER_LAYOUTS,
    Banned,
    aliased_text,
    banned_layouts,
    equal_samples,
    fits,
    one_mip,
    partly_resolved,
    rate_layout,
    resolvable,
)
from barrierlab.analysis.validity.layouts import (
    COMBINED,
    DEPTH_ONLY,
    LAYOUT_LACKS_USAGE,
    MIXED,
    NEVER_ENTERED,
    SEPARATE,
    SPECIAL_PURPOSE,
    STENCIL_ONLY,
    is_read_only,
    usage_problems,
)
from barrierlab.analysis.validity.legacy_passes import NO_ATTACHMENT_LAYOUT, legacy_rule
from barrierlab.analysis.validity.log import Problem
from barrierlab.analysis.validity.ranges import VIEW_RULES, declared_usage, image_bounds
from barrierlab.path.commands.base import Role
from barrierlab.path.commands.passes import SubpassDependency
from barrierlab.path.legacy import is_legacy
from barrierlab.path.memory import image_of
from barrierlab.path.model import Path
from barrierlab.path.steps import BeginRenderPass
from barrierlab.spec.enums import Aspect, ImageUsage, LoadOp, StoreOp
from barrierlab.spec.formats import aspects
from barrierlab.spec.names import bits, mask_text
from barrierlab.spec.scopes import GRAPHICS, spelled_out
from barrierlab.spec.tables import Layout, Stage

L = Layout
_NO_OUTPUT = {L.DEPTH_STENCIL_ATTACHMENT_OPTIMAL, L.SHADER_READ_ONLY_OPTIMAL}
# VUID-VkSubpassDescription2-attachment-N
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
    "depth resolve": (),
}
# VUID-VkAttachmentDescription2-format-N, for the initial and the final layout.
_DESCRIPTION: dict[Aspect, tuple[tuple[Collection[Layout], tuple[str, str]], ...]] = {
    Aspect.COLOR: (
        (COMBINED, ("03280", "03282")),
        (MIXED, ("06487", "06488")),
        (SEPARATE, ("03286", "03287")),
    ),
    Aspect.DEPTH: (({L.COLOR_ATTACHMENT_OPTIMAL}, ("03281", "03283")), (STENCIL_ONLY, ("03290", "03291"))),
    Aspect.STENCIL: (({L.COLOR_ATTACHMENT_OPTIMAL}, ("03281", "03283")), (DEPTH_ONLY, ("06247", "06248"))),
    Aspect.DEPTH | Aspect.STENCIL: (
        ({L.COLOR_ATTACHMENT_OPTIMAL}, ("03281", "03283")),
        (STENCIL_ONLY, ("06906", "06907")),
        (DEPTH_ONLY, ("06249", "06250")),
    ),
}
# VUID-vkCmdBeginRenderPass2-initialLayout-N
_BEGIN_USAGE = {
    L.COLOR_ATTACHMENT_OPTIMAL: "03094",
    L.SHADER_READ_ONLY_OPTIMAL: "03097",
    L.TRANSFER_SRC_OPTIMAL: "03098",
    L.TRANSFER_DST_OPTIMAL: "03099",
    L.ATTACHMENT_FEEDBACK_LOOP_OPTIMAL_EXT: "07003",
    L.RENDERING_LOCAL_READ: "09538",
    **dict.fromkeys(COMBINED | MIXED, "03096"),
    **dict.fromkeys(SEPARATE, "02844"),
}
# The usage that each role needs, its VUID-VkFramebufferCreateInfo-pAttachments-N, and its rule for formats.
_ROLES = {
    "input": (ImageUsage.INPUT_ATTACHMENT, "00879", None),
    "colour": (ImageUsage.COLOR_ATTACHMENT, "00877", "pColorAttachments-02898"),
    "resolve": (ImageUsage.COLOR_ATTACHMENT, "00877", "pResolveAttachments-09343"),
    "depth": (ImageUsage.DEPTH_STENCIL_ATTACHMENT, "02633", "pDepthStencilAttachment-02900"),
    "depth resolve": (ImageUsage.DEPTH_STENCIL_ATTACHMENT, "02634", "pDepthStencilResolveAttachment-02651"),
}
_NOT_FOR_STENCIL = {L.COLOR_ATTACHMENT_OPTIMAL, *DEPTH_ONLY, *COMBINED, *MIXED}
_DEPTH_RESOLVE = "VkSubpassDescriptionDepthStencilResolve-"
_DENSITY_MAP = "VkRenderPassFragmentDensityMapCreateInfoEXT-fragmentDensityMapAttachment-"
_PASS, _SUBPASS_RULE = "VkRenderPassCreateInfo2-", "VkSubpassDescription2-"
_DESCRIBED, _DEPENDENCY = "VkAttachmentDescription2-", "VkSubpassDependency2-"


def problems(path: Path, placed: Placed, found: tuple[MemoryAccess, ...]) -> Iterator[Problem]:
    begin, inside = placed.step, placed.inside
    if inside and isinstance(begin, BeginRenderPass):
        legacy = is_legacy(path, begin)
        for problem in _problems(path, inside, begin):
            is_first = legacy and (not inside.needs_second_version or problem.rule.startswith("vkCmd"))
            yield problem._replace(rule=legacy_rule(problem.rule)) if is_first and problem.vuid else problem


def _problems(path: Path, inside: Pass, begin: BeginRenderPass) -> Iterator[Problem]:
    for ref in inside.unmatched:
        text = f"has a subpass that uses {ref.name}, which is not among its `attachments`. Add it there."
        yield Problem(_PASS + "attachment-03051", text, ref.name, True)
    for index, slot in enumerate(inside.slots):
        yield from _described(path, slot)
        yield from _rate(path, inside, index) if slot.rate else _loads(path, inside, index)
        if not slot.rate and inside.users(index):
            area = [f"VkRenderPassBeginInfo-pNext-{number}" for number in ("02852", "02853")]
            yield from fits(path, inside, slot, [*area, "VkFramebufferCreateInfo-renderPass-04536"])
    for a, b in aliased_slots(path, inside):
        text, name = aliased_text(inside, a, b), inside.slots[a].part.name
        if not (inside.slots[a].may_alias and inside.slots[b].may_alias):
            text += " Then both need `may_alias`."
            yield Problem("vkCmdBeginRenderPass2-framebuffer-02533", text, name, True)
        elif any({a, b} <= {bound.slot for bound in p.bound[len(p.input) :]} for p in inside.phases):
            text += " One subpass cannot draw to both."
            yield Problem("vkCmdBeginRenderPass2-framebuffer-09046", text, name, True)
    if inside.view_mask and not all(phase.view_mask for phase in inside.phases):
        text = "has a `view_mask` on only some of its subpasses. Give each one."
        yield Problem(_PASS + "viewMask-03058", text, blocks=True)
    for number, subpass in enumerate(begin.subpasses):
        if len(subpass.resolve) > len(subpass.color):
            text = f"has more `resolve` than `color` in subpass {number}."
            yield Problem("resolve-without-color", text, blocks=True)
        if subpass.depth_resolve and not subpass.depth:
            text = f"has a `depth_resolve` in subpass {number}, which has no `depth`."
            yield Problem(_DEPTH_RESOLVE + "pDepthStencilResolveAttachment-03177", text, blocks=True)
    for phase in inside.phases:
        yield from _phase(path, inside, phase)
    for dependency in inside.dependencies:
        yield from _dependency(inside, dependency, is_legacy(path, begin))
        yield from _view_local(inside, dependency)


def _layout_usage(path: Path, name: str, layout: Layout) -> Iterator[Problem]:
    number = _BEGIN_USAGE.get(layout)
    rule = f"vkCmdBeginRenderPass2-initialLayout-{number}" if number else LAYOUT_LACKS_USAGE
    return usage_problems(path, name, layout, rule)


def _described(path: Path, slot: Slot) -> Iterator[Problem]:
    name = slot.part.name
    yield from image_bounds(path, slot.part, VIEW_RULES)
    yield from one_mip(slot.part, "VkFramebufferCreateInfo-pAttachments-00883")
    for end, layout in enumerate((slot.initial_layout, slot.final_layout)):
        yield from _layout_usage(path, name, layout)
        for layouts, numbers in _DESCRIPTION[aspects(slot.format) & TESTED or Aspect.COLOR]:
            if layout in layouts and not (slot.stencil_layouts and layouts == DEPTH_ONLY):
                text = (
                    f"has {layout} as the {('initial', 'final')[end]} layout of {name}, which its format "
                    "cannot be in."
                )
                yield Problem(f"{_DESCRIBED}format-{numbers[end]}", text, name)
    for layout, rule in zip(
        slot.stencil_layouts or (), ("InitialLayout-03308", "FinalLayout-03309"), strict=False
    ):
        banned = ((_NOT_FOR_STENCIL, f"VkAttachmentDescriptionStencilLayout-stencil{rule}"),)
        yield from banned_layouts(layout, banned, name, "stencil alone")
    if slot.stencil_layouts and slot.stencil_layouts[1] in NEVER_ENTERED:
        text = f"has {slot.stencil_layouts[1]} as the final layout of the stencil of {name}."
        yield Problem("VkAttachmentDescriptionStencilLayout-stencilFinalLayout-03310", text, name)
    if image_of(path, name).is_3d and slot.kind != Aspect.COLOR:
        text = f"attaches slices of {name}, which only a colour image allows."
        yield Problem("VkFramebufferCreateInfo-pAttachments-00891", text, name, True)
    if slot.final_layout in NEVER_ENTERED:
        text = f"has {slot.final_layout} as the final layout of {name}. Name the layout of its next use."
        yield Problem(_DESCRIBED + "finalLayout-00843", text, name)


def _rate(path: Path, inside: Pass, index: int) -> Iterator[Problem]:
    slot = inside.slots[index]
    name, is_map = slot.part.name, slot.rate == Role.DENSITY_MAP
    rule = f"VkFramebufferCreateInfo-{'pAttachments-02552' if is_map else 'flags-04548'}"
    yield from declared_usage(path, name, slot_usage(path, slot), rule, True)
    for phase in inside.phases:
        own = phase.density_map if is_map else phase.shading_rate
        if own and own.slot == index:
            rule = "VkFragmentShadingRateAttachmentInfoKHR-pFragmentShadingRateAttachment-04524"
            yield from rate_layout(slot, own.layout, _DENSITY_MAP + "02549" if is_map else rule)
        if any(bound.slot == index and bound is not own for bound in phase.bound):
            text = f"uses {name} as a {slot.rate} and as another attachment."
            yield Problem(
                _DENSITY_MAP + "02548" if is_map else _PASS + "pAttachments-04585", text, name, True
            )
    if slot.load == LoadOp.CLEAR or (is_map and slot.load == LoadOp.NONE):
        text = f"has the load op {slot.load} for {name}, its {slot.rate}. Load it."
        yield Problem(_DENSITY_MAP + "02550" if is_map else _PASS + "pAttachments-09387", text, name)
    if is_map and slot.store != StoreOp.DONT_CARE:
        yield Problem(
            _DENSITY_MAP + "02551", f"needs the store op DONT_CARE for {name}, its {slot.rate}.", name
        )


def _loads(path: Path, inside: Pass, index: int) -> Iterator[Problem]:
    slot = inside.slots[index]
    name, first = slot.part.name, next((inside.phases[number] for number in inside.users(index)), None)
    for aspect in bits(aspects(image_of(path, name).format)):
        stencil, load = aspect == Aspect.STENCIL, slot.load_op(aspect)
        if load == LoadOp.LOAD and slot.layouts(aspect)[0] == L.UNDEFINED:
            text = f"loads {name} from the initial layout UNDEFINED. Give its `initial_layout`, or clear it."
            of_stencil = "pNext-06705" if slot.stencil_layouts else "pNext-06704"
            yield Problem(_DESCRIBED + (of_stencil if stencil else "format-06699"), text, name)
        if load != LoadOp.CLEAR or first is None:
            continue
        if all(bound.slot != index for bound in first.bound[len(first.input) :]):
            text = f"clears {name}, whose first use is as an input attachment. Load it."
            yield Problem(_SUBPASS_RULE + "loadOp-00846", text, name)
        elif is_read_only(layout := first.layout_of(index, aspect) or L.GENERAL, aspect):
            text = f"clears {name}, which its first subpass has in a read-only layout. Load it."
            number = "02523" if stencil else "02522"
            if layout in MIXED and is_legacy(path, inside.begin):
                number = "01567" if stencil else "01566"
            listed = layout in {L.SHADER_READ_ONLY_OPTIMAL, L.DEPTH_STENCIL_READ_ONLY_OPTIMAL, *MIXED}
            yield Problem(
                f"{_PASS}pAttachments-{number}" if listed else "clear-in-read-only-layout", text, name
            )


def _phase(path: Path, inside: Pass, phase: Phase) -> Iterator[Problem]:
    tested = phase.depth or phase.stencil
    targets = tuple(target for source, target in phase.resolve if source != tested)
    roles = {
        "input": phase.input,
        "colour": phase.color,
        "resolve": targets,
        "depth": (tested,) if tested else (),
        "depth resolve": tuple(target for source, target in phase.resolve if source == tested),
    }
    for role, bounds in roles.items():
        for bound in bounds:
            name = inside.slots[bound.slot].part.name
            yield from _bound(path, name, role, bound)
            if phase.layout_of(bound.slot) != bound.layout:
                text = f'has {name} in two layouts in one subpass. Give each use `layout = "GENERAL"`.'
                yield Problem(_SUBPASS_RULE + "layout-02528", text, name)
    drawn = [bound.slot for bound in (*phase.color, *targets)]
    for slot in sorted({slot for slot in drawn if drawn.count(slot) > 1}):
        name = inside.slots[slot].part.name
        yield Problem(
            "vkCmdBeginRenderPass2-framebuffer-09046", f"draws to {name} twice in one subpass.", name, True
        )
    yield from equal_samples(path, inside, phase, _SUBPASS_RULE + "multisampledRenderToSingleSampled-06872")
    rules = ("externalFormatResolve-09338", "pResolveAttachments-03067", "externalFormatResolve-09339")
    for pair in phase.resolve:
        source, target = (inside.slots[bound.slot] for bound in pair)
        if pair[0] == tested:
            yield from _depth_resolve(path, source, target)
            if target.part.aspects & phase.unresolved:
                yield partly_resolved(target.part.name)
        else:
            alike = source.format == target.format
            yield from resolvable(path, source, target, alike, [_SUBPASS_RULE + rule for rule in rules])
    for slot in set(phase.preserve or ()).intersection(bound.slot for bound in phase.bound):
        name = inside.slots[slot].part.name
        text = f"preserves {name} in a subpass that uses it. Drop it from `preserve`."
        yield Problem(_SUBPASS_RULE + "pPreserveAttachments-03074", text, name)


def _depth_resolve(path: Path, source: Slot, target: Slot) -> Iterator[Problem]:
    """Only the aspects that the target has must be alike."""
    differing = [key for key in "DS" if _component(target, key) not in (None, _component(source, key))]
    numbers = "03179", "03180", "03182" if differing == ["S"] else "03181"
    rules = [f"{_DEPTH_RESOLVE}pDepthStencilResolveAttachment-{number}" for number in numbers]
    return resolvable(path, source, target, not differing, rules)


def _component(slot: Slot, letter: str) -> str | None:
    """Such as D24_UNORM or S8_UINT."""
    found = re.search(rf"{letter}\d+_[A-Z]+", slot.format)
    return found[0] if found else None


def _bound(path: Path, name: str, role: str, bound: Bound) -> Iterator[Problem]:
    image, layout, words = image_of(path, name), bound.layout, f"a subpass's {role} attachment"
    if bound.stencil_layout:
        banned = {*_NOT_FOR_STENCIL, *NEVER_ENTERED, L.PRESENT_SRC_KHR}
        rule = "VkAttachmentReferenceStencilLayout-stencilLayout-03318"
        yield from banned_layouts(bound.stencil_layout, ((banned, rule),), name, "stencil alone")
    yield from banned_layouts(layout, _SUBPASS[role], name, words, _SUBPASS_RULE + "attachment-")
    unusable = (({*NEVER_ENTERED, L.PRESENT_SRC_KHR}, "VkAttachmentReference2-layout-03077"),)
    yield from banned_layouts(layout, unusable, name, words)
    has = aspects(image.format)
    leaves_stencil = layout in DEPTH_ONLY and bool(has & Aspect.STENCIL) and not bound.stencil_layout
    leaves_depth = layout in STENCIL_ONLY and has != Aspect.STENCIL
    if layout in TRANSFER_LAYOUTS | SPECIAL_PURPOSE or leaves_depth or leaves_stencil:
        text = f"has {name} in {layout}, which is not a valid layout for {words}."
        yield Problem(_PASS + "attachment-06244" if leaves_stencil else NO_ATTACHMENT_LAYOUT, text, name)
    yield from _layout_usage(path, name, layout)
    usage, number, format_rule = _ROLES[role]
    yield from declared_usage(path, name, usage, f"VkFramebufferCreateInfo-pAttachments-{number}", True)
    if format_rule and usage != attachment_usage(path, name):
        text = f"has {name} as {words}, which a {image.format} image cannot be."
        yield Problem(
            (_DEPTH_RESOLVE if role == "depth resolve" else _SUBPASS_RULE) + format_rule, text, name, True
        )


def _dependency(inside: Pass, dependency: SubpassDependency, legacy: bool) -> Iterator[Problem]:
    src, dst = dependency.src, dependency.dst
    which = f"has a dependency from subpass {src} to {dst}"
    for side, number, beyond, foreign, stray in (
        ("src", src, "srcSubpass-02526", "pDependencies-03054", "03088"),
        ("dst", dst, "dstSubpass-02527", "pDependencies-03055", "03089"),
    ):
        stages, accesses = masks.side_of(dependency, side)
        for access in masks.stray_accesses(stages, accesses, legacy):
            # With synchronization2 the masks are those of a chained VkMemoryBarrier2.
            chained = masks.access_rule("VkMemoryBarrier2", side, access)
            rule = f"{_DEPENDENCY}{side}AccessMask-{stray}" if legacy else chained
            yield Problem(rule, f"{which} that {masks.access_text(access, stages, side)}")
        if not isinstance(number, int):
            continue
        if number >= len(inside.phases):
            yield Problem(
                _PASS + beyond, f"{which}, but its last subpass is {len(inside.phases) - 1}.", blocks=True
            )
        if others := spelled_out(stages & ~Stage.ALL_COMMANDS) & ~GRAPHICS:
            text = f"{which} with {mask_text(others)} on the side of subpass {number}."
            yield Problem(_PASS + foreign, f"{text} A subpass has only graphics stages.")
    if src == dst == "external":
        text = "has a dependency whose two sides are both external. One must be a subpass."
        yield Problem(_DEPENDENCY + "srcSubpass-03085", text, blocks=True)
    elif isinstance(src, int) and isinstance(dst, int) and src > dst:
        yield Problem(
            _DEPENDENCY + "srcSubpass-03084", f"{which}, which runs backwards. Swap them.", blocks=True
        )
    elif src == dst and masks.names_framebuffer_space(dependency.src_stage):
        if masks.beyond_framebuffer_space(dependency.dst_stage):
            text = f"{which} that waits for a framebuffer-space stage, so it can hold back only such stages."
            yield Problem(_DEPENDENCY + "srcSubpass-06810", text)
        if masks.names_framebuffer_space(dependency.dst_stage) and not dependency.by_region:
            text = f"{which} between framebuffer-space stages, so it needs `by_region`."
            yield Problem(_DEPENDENCY + "srcSubpass-02245", text)


def _view_local(inside: Pass, dependency: SubpassDependency) -> Iterator[Problem]:
    src, dst, is_local = dependency.src, dependency.dst, dependency.view_local
    has_views = src == dst and src in range(len(inside.phases)) and len(inside.phases[int(src)].views) > 1
    for is_broken, rule, why in (
        (is_local and src == "external", _DEPENDENCY + "dependencyFlags-03090", "cannot be `view_local`"),
        (is_local and dst == "external", _DEPENDENCY + "dependencyFlags-03091", "cannot be `view_local`"),
        (is_local and not inside.view_mask, _PASS + "viewMask-03059", "is `view_local` without multiview"),
        (
            has_views and not is_local,
            _PASS + "pDependencies-03060",
            "needs `view_local` for its several views",
        ),
        (
            dependency.view_offset and src == dst,
            _DEPENDENCY + "viewOffset-02530",
            "cannot have a `view_offset`",
        ),
        (
            dependency.view_offset and not is_local,
            _DEPENDENCY + "dependencyFlags-03092",
            "has a `view_offset` but is not `view_local`",
        ),
    ):
        if is_broken:
            yield Problem(rule, f"has a dependency from subpass {src} to {dst}, which {why}.")
