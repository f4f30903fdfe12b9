"""The dependencies of a path, as the views show them."""

from collections.abc import Iterator
from typing import NamedTuple

from barrierlab.analysis.findings import Kind, Operation, Side
from barrierlab.analysis.hazards import scopes, wording
from barrierlab.analysis.hazards.layouts import overlaps
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.hazards.parts import SETUP, Chain, Link, Pair, Span, Touch, meets
from barrierlab.analysis.hazards.scopes import Bits, Form
from barrierlab.analysis.hazards.search import find_chains, inherently_ordered, wanted_pair
from barrierlab.analysis.regions import spans_text
from barrierlab.path.mentions import Keys
from barrierlab.path.wording import capitalized
from barrierlab.spec.tables import Layout, Stage

_NEAR_ENDS = 32  # accesses after the first and before the second, through which a way is looked for


class Arc(NamedTuple):
    first: int
    second: int
    frames_apart: int
    resource: str
    kind: Kind
    safe: bool


class Reason(NamedTuple):
    step: int | None
    keys: Keys
    text: str


class Visit(NamedTuple):
    side: Side
    layout: Layout | None
    old_layout: Layout | None  # only on a transition
    broken: bool  # it is the second half of a hazard


class Scopes(NamedTuple):
    first_stages: Stage  # the execution scopes
    second_stages: Stage
    first_named: Stage  # the stages of the access scopes
    second_named: Stage
    first: tuple[Side, ...]  # the accesses of the same frame in each execution scope
    second: tuple[Side, ...]
    available: tuple[Side, ...]  # those that are in the access scopes too
    visible: tuple[Side, ...]


def arcs(model: Model) -> tuple[Arc, ...]:
    safe = {pair.key: True for pair in model.all_pairs} | {pair.key: False for pair in model.broken}
    order = model.order
    found = (
        Arc(first, second, apart, name, kind, ok) for (kind, name, first, second, apart), ok in safe.items()
    )
    return tuple(sorted(found, key=lambda arc: (order[arc.second], order[arc.first])))


def sides(model: Model, step: int) -> tuple[Side, ...]:
    return tuple(dict.fromkeys(touch.side for touch in model.by_step.get(step, ())))


def history(model: Model, resource: str) -> tuple[Visit, ...]:
    broken = {pair.second.side for pair in model.broken}
    touches = [t for copy, own in model.by_copy.items() if copy[0] == resource for t in own if t.frame <= 0]
    touches.sort(key=lambda touch: touch.time)
    visits = (Visit(t.side, t.act.layout, t.act.old_layout, t.side in broken) for t in touches)
    return tuple(dict.fromkeys(visits))


def _access(model: Model, touch: Touch, span: Span, when: str = "") -> Reason:
    side = touch.side
    what = spans_text(model.path, side.part.name, [span])
    who = capitalized(wording.subject(model, side)) + when
    how = f"in {side.stage.name}, as {side.access.name}" if side.stage else "outside the pipeline's stages"
    return Reason(side.step, (), f"{who} {'writes' if side.writes else 'reads'} {what} {how}.")


def _between_stages(name: str, masks: Bits) -> str:
    source, target = wording.stages(masks.src_stage), wording.stages(masks.dst_stage)
    if masks.src_stage and masks.dst_stage:
        return f"{name} makes {target} wait for {source}."
    waits = f"waits for {source}" if masks.src_stage else "waits for no earlier stage"
    return f"{name} {waits}, and holds back {target if masks.dst_stage else 'no later stage'}."


def _what_it_does(model: Model, link: Link) -> str:
    src, dst = link.src_site, link.dst_site
    if link.stages_of and link.stages_of.issued:
        return _between_stages(capitalized(wording.link_name(model, link)), link.stages_of.issued)
    if not src and not dst and link.src_lane is link.dst_lane:
        return "No subpass uses the attachment, so its transition counts only among ALL_COMMANDS."
    if src and src is dst and src.issued is not None:
        name = capitalized(wording.site_name(model, src))
        if src.form is Form.EVENT and link.step:
            name += f", waited for in {model.places[link.step]},"
        if src.form in (Form.RELEASE, Form.ACQUIRE):
            return f"{name} {src.form.name.lower()}s ownership."
        return _between_stages(name, src.issued)
    place = model.places[link.step] if link.step is not None else None
    if link.src_lane is model.timeline.host:
        return f"The host issues {place} after that, and so it sees all that is available by then."
    if src and src.issued is not None:
        source = f"{wording.site_name(model, src)}, which comes after {wording.stages(src.issued[0])}"
    else:
        source = "the acquire" if not link.indexed else "a fence, which covers all earlier work of its queue"
    if dst and dst.issued is not None:
        name = capitalized(wording.site_name(model, dst))
        return f"{name} holds back {wording.stages(dst.issued[2])} until {source}."
    return f"{capitalized(place or 'Before it starts the frame, the host')} waits for {source}."


def _links(model: Model, pair: Pair, chain: Chain) -> Iterator[Reason]:
    a, b = pair.first, pair.second
    wanted = wanted_pair(a, b)
    for index, link in enumerate(chain):
        text = _what_it_does(model, link)
        if index == 0 and a.writes:
            text += (
                " That makes the write available."
                if a.precedes is None
                else " The write is available by itself."
            )
        if index == len(chain) - 1 and b.follows is not None and b.writes:
            text += f" The {b.side.role} lies within it."
        elif link.second.pairs & wanted and (index == len(chain) - 1 or wanted == scopes.HOST_READ):
            text += f" It makes the write visible to {b.side.access.name} in {b.side.stage.name}."
        site = link.dst_site or link.src_site
        keys = site.keys if site and site.form is not Form.IMPLICIT else ()
        yield Reason(site.step if site else link.step or None, keys, text)


def _protection(model: Model, pair: Pair) -> list[Reason] | None:
    """What stands between two accesses, if they are safe."""
    a, b = pair.first, pair.second
    if inherently_ordered(a, b):
        if a.act.attached and a.phase != b.phase:
            text = "An attachment's load op precedes its accesses in every subpass, and its store op follows."
        elif a.act.attached:
            text = (
                "Within a subpass, an attachment's accesses run in order: load op, draws, resolve, store op."
            )
        elif a.side.role == Operation.TRANSITION or a.act.old_layout:
            text = "Layout transitions on one queue run in submission order."
        else:
            text = "The host's own accesses run in program order."
        return [Reason(None, (), text)]
    if chains := find_chains(model.graph, pair, False) or find_chains(model.graph, pair, True):
        return list(dict.fromkeys(reason for chain in chains for reason in _links(model, pair, chain)))
    return _by_way_of(model, pair)


def _by_way_of(model: Model, pair: Pair) -> list[Reason] | None:
    """Two accesses are also safe where each is safe against one between them."""
    a, b = pair.first, pair.second
    between = [
        t for t in model.by_copy[a.copy] if a.time < t.time < b.time and overlaps(t.act.spans, [pair.span])
    ]
    ways: dict[Touch, list[Reason]] = {a: []}
    for touch in (*between[:_NEAR_ENDS], *between[_NEAR_ENDS:][-_NEAR_ENDS:], b):
        for last, reasons in reversed(ways.items()):
            hop = Pair(last, touch, pair.span)
            loaded = touch.act.shielded and last.phase == touch.phase
            if (
                not (last.writes or touch.writes or loaded)
                or (last, touch) == (a, b)
                or last.time == touch.time
            ):
                continue
            if inherently_ordered(last, touch) or find_chains(model.graph, hop, True):
                ways[touch] = [*reasons, *(_protection(model, hop) or ()), _access(model, touch, pair.span)]
                break
    if b not in ways and pair.chains == () and len(between) > 2 * _NEAR_ENDS:
        return [
            Reason(None, (), "A read between them protects both, among too many accesses to follow here.")
        ]
    return ways[b][:-1] if b in ways else None


def why(
    model: Model, first: int, second: int, resource: str | None, apart: int | None, kind: Kind | None
) -> tuple[Reason, ...]:
    pairs = [
        Pair(a, b, (max(lo, start), min(hi, end)))
        for a in model.by_step.get(first, ())
        for b in model.by_step.get(second, ())
        if a.copy == b.copy and a.time < b.time and (a.writes or b.writes) and resource in (None, a.copy[0])
        for lo, hi in a.act.spans
        for start, end in b.act.spans
        if lo < end and start < hi
    ]
    nearest = (p for p in model.all_pairs if (p.first.step, p.second.step) == (first, second))
    pairs += (pair for pair in nearest if resource in (None, pair.first.copy[0]))  # on perhaps fewer bytes
    pairs = [pair for pair in pairs if kind in (None, pair.kind)]
    # Without `apart`, a hazard is not answered with what protects the same steps a frame later.
    hazards = [pair for pair in model.broken if (pair.first.step, pair.second.step) == (first, second)]
    broken = {pair.key[:2] for pair in hazards if apart in (None, pair.frames_apart)}
    for pair in sorted(pairs, key=lambda pair: (abs(pair.frames_apart), pair.second.frame)):
        if apart in (None, pair.frames_apart) and pair.key[:2] not in broken:  # noqa: SIM102
            if (reasons := _protection(model, pair)) is not None:
                first_access = _access(model, pair.first, pair.span, wording.when(pair))
                return first_access, *reasons, _access(model, pair.second, pair.span)
    return ()


def _in_scope(touch: Touch, link: Link, source: bool) -> tuple[bool, bool]:
    """Whether an access is in one execution scope of a link, and whether in that access scope."""
    if source:
        placed = touch.time < link.src_time and meets(touch.lane, False, link.src_lane)
    else:
        placed = touch.time > link.dst_time and link.dst_lane in (touch.lane, touch.lane.parent)
    return placed, placed and (
        link.copy is None or (link.copy == touch.copy and overlaps(link.spans, touch.act.spans))
    )


def scopes_of(model: Model, step: int, keys: Keys) -> Scopes | None:
    part = model.parts.get(step)
    if part is None:
        return None
    frame = SETUP if part.in_setup else 0
    touches = [touch for touch in model.timeline.touches if touch.frame == frame]
    sites = [site for site in part.sites if site.keys[: len(keys)] == keys[:2]]
    links = [site.links[0] for site in sites if site.links]
    if not part.sites:  # an event's wait has the sites of its set
        own = (link for link in model.timeline.links if link.step == step and link.src_site is link.dst_site)
        links = list({link.src_site: link for link in reversed(list(own)) if link.src_site}.values())
    if not links and not sites:
        return None
    halves = []
    for source in (True, False):
        ends = [link.src_site if source else link.dst_site for link in links] + list(sites)
        stages = named = 0
        for site in filter(None, ends):
            scope, masks = site.first if source else site.second, site.issued or scopes.Bits()
            stages |= scope.stages & scopes.DEVICE
            semaphore = site.form in (Form.SIGNAL, Form.WAIT)
            named |= scope.stages & scopes.DEVICE if semaphore else scopes.named(masks[0 if source else 2])
        ordered, accessed = dict[Side, None](), dict[Side, None]()
        for link in links:
            scope = link.first if source else link.second
            for touch in touches:
                placed, ranged = _in_scope(touch, link, source)
                if placed and scope.stages & touch.act.stage:
                    ordered[touch.side] = None
                    if ranged and scope.pairs & touch.act.pair and (touch.writes or not source):
                        accessed[touch.side] = None
        halves.append((Stage(stages), Stage(named), tuple(ordered), tuple(accessed)))
    first, second = halves
    return Scopes(first[0], second[0], first[1], second[1], first[2], second[2], first[3], second[3])
