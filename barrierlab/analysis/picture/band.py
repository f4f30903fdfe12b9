"""Follows the layout and the owner of one resource through a picture, mip by mip."""

from operator import attrgetter
from typing import NamedTuple

from barrierlab.analysis.compile.records import Copy, FrameAccess
from barrierlab.analysis.findings import Operation
from barrierlab.analysis.picture.picture import Picture
from barrierlab.path.memory import ImageRange
from barrierlab.progress import tracked
from barrierlab.spec.formats import aspects
from barrierlab.spec.names import bits
from barrierlab.spec.tables import Layout

RELEASED, SHARED = "(released)", "(shared)"


class State(NamedTuple):
    """It lasts until the next one starts."""

    start: float
    layouts: tuple[Layout, ...]  # several where layers or aspects differ, and none of a buffer
    owner: str | None  # a queue, RELEASED or SHARED. None before the first use
    step: int | None  # the one that brought it about
    lost_to: str | None = None  # the alias whose write has left the image undefined


class Strip(NamedTuple):
    copy: int | None  # of a resource that has one for each frame
    mip: int | None
    states: list[State]


class Band(NamedTuple):
    resource: str
    strips: list[Strip]


def band_of(picture: Picture, name: str) -> Band:
    path, image = picture.path, picture.path.image(name)
    space, played = picture.compiled.aliasing.spaces.get(name, name), picture.model.by_copy.items()
    copies = {c: [a for a in own if a.memory.part.name == name] for c, own in played if c[0] == space}
    copies = copies or {(name, 0): []}
    copies = {copy: own for copy, own in copies.items() if not own or own[0].frame < picture.frames}
    exclusive = path.resource(name).sharing == "exclusive"
    cells = [(a, n) for a in bits(aspects(image.format)) for n in range(image.layers)] if image else []
    strips: list[Strip] = []
    for number, (key, own_accesses) in enumerate(copies.items()):
        accesses = sorted([*own_accesses, *_writes_of_aliases(picture, name, key)], key=attrgetter("time"))
        mips = range(image.mips if image else 1)
        layouts = [dict.fromkeys(cells, image.layout) if image else {} for _ in mips]
        states = [
            [State(0, tuple(dict.fromkeys(own.values())), None if exclusive else SHARED, None)]
            for own in layouts
        ]
        for access in tracked(accesses, "Following layouts"):
            memory, part = access.memory, access.memory.part
            if access.frame >= picture.frames or not access.queue:
                continue
            is_own = part.name == name
            for mip in (
                mips[part.mip : part.mip + part.mips] if is_own and isinstance(part, ImageRange) else mips
            ):
                last = states[mip][-1]
                now, owner, lost_to = last.layouts, last.owner, None
                if not is_own:
                    layouts[mip] = dict.fromkeys(cells, Layout.UNDEFINED)
                    now, lost_to = (Layout.UNDEFINED,), part.name
                elif memory.old_layout and memory.layout and isinstance(part, ImageRange):
                    layers = range(part.layer, part.layer + part.layers)
                    changed = (cell for cell in cells if cell[0] & part.aspects and cell[1] in layers)
                    layouts[mip].update(dict.fromkeys(changed, memory.layout))
                    now = tuple(dict.fromkeys(layouts[mip].values()))
                owner = _owner(picture, owner, access) if exclusive and is_own else owner
                if (now, owner, lost_to) != (last.layouts, last.owner, last.lost_to):
                    piece = picture.piece_of(access.side, access.frame)
                    time = max(last.start, piece.start if piece else 0)
                    if time == last.start:
                        states[mip].pop()
                    states[mip].append(State(time, now, owner, access.step, lost_to))
        copy = number if len(copies) > 1 else None
        strips += (Strip(copy, mip if len(mips) > 1 else None, states[mip]) for mip in mips)
    return Band(name, strips)


def _writes_of_aliases(picture: Picture, name: str, copy: Copy) -> list[FrameAccess]:
    times, rivals = set(picture.model.destroyed_at(copy)), picture.compiled.aliasing.rivals(name)
    played = picture.model.timeline.accesses if times else ()
    return [each for each in played if each.time in times and each.writes and each.memory.part.name in rivals]


def _owner(picture: Picture, owner: str | None, access: FrameAccess) -> str | None:
    """A family also becomes the owner by using a resource without a transfer, which loses the contents."""
    if access.memory.role == Operation.RELEASE:
        return RELEASED
    family = picture.path.family_id
    kept = owner and owner != RELEASED and access.queue and family(owner) == family(access.queue)
    return owner if kept else access.queue
