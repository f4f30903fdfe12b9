"""Makes what remedies add to a path: entries, barriers, dependencies, and the second half of a pass."""

from collections.abc import Mapping

from barrierlab.analysis.advice import Edit, Insert, SetValue
from barrierlab.analysis.compile.passes import Bound, Pass
from barrierlab.analysis.compile.scopes import Bits
from barrierlab.analysis.hazards.subpasses import EXTERNAL
from barrierlab.path import steps as ops
from barrierlab.path.commands.passes import Attachment, SubpassDependency, Target
from barrierlab.path.parts import Entry
from barrierlab.spec.enums import LoadOp, StoreOp
from barrierlab.spec.tables import Access, Stage

_COLOR = Stage.COLOR_ATTACHMENT_OUTPUT, Access.COLOR_ATTACHMENT_WRITE, Access.COLOR_ATTACHMENT_READ
_DEPTH = (
    Stage.EARLY_FRAGMENT_TESTS | Stage.LATE_FRAGMENT_TESTS,
    Access.DEPTH_STENCIL_ATTACHMENT_WRITE,
    Access.DEPTH_STENCIL_ATTACHMENT_READ,
)


def entry(masks: Bits) -> Entry:
    return Entry(**dict(masks.masks()))


def barrier(masks: Bits, by_region: bool = False) -> ops.Barrier:
    return ops.Barrier(id=0, barriers=(entry(masks),), by_region=by_region)


def subpass_dependency(src: int, dst: int, masks: Bits, by_region: bool = False) -> SubpassDependency:
    ends = {"src": "external" if src == EXTERNAL else src, "dst": "external" if dst == EXTERNAL else dst}
    return SubpassDependency(**dict(masks.masks()), by_region=by_region).but(**ends)


def _halves(inside: Pass, index: int, whole: Attachment) -> tuple[Attachment, Attachment]:
    """Between the halves, an attachment stays in the layouts of the subpass."""
    slot, used = inside.slots[index], (bound for bound in inside.phases[0].bound if bound.slot == index)
    _, layout, stencil = next(used, Bound(index, slot.final_layout, whole.stencil_final_layout))
    first = whole.but(final_layout=layout, stencil_final_layout=stencil)
    second = whole.but(initial_layout=layout, stencil_initial_layout=stencil)
    if slot.rate:
        return first, second
    return (
        first.but(store=StoreOp.STORE, stencil_store=StoreOp.STORE),
        second.but(load=LoadOp.LOAD, stencil_load=LoadOp.LOAD),
    )


def split_pass(begin: ops.Step, inside: Pass, before: int, masks: Bits) -> tuple[Edit, ...]:
    """The first half stores everything, and the second loads it."""
    first: Mapping[str, object]
    second: Mapping[str, object]
    if isinstance(begin, ops.BeginRendering):

        def halves(target: Target) -> tuple[Target, Target]:
            return target.but(store=StoreOp.STORE, resolve=None), target.but(load=LoadOp.LOAD)

        first, second = (
            {
                "color": tuple(halves(target)[half] for target in begin.color),
                "depth": begin.depth and halves(begin.depth)[half],
                "stencil": begin.stencil and halves(begin.stencil)[half],
            }
            for half in (0, 1)
        )
        end: ops.Step = ops.EndRendering(id=0)
    else:
        assert isinstance(begin, ops.BeginRenderPass)
        pairs = [_halves(inside, index, each) for index, each in enumerate(begin.attachments)]
        first, second = ({"attachments": tuple(pair[half] for pair in pairs)} for half in (0, 1))
        end = ops.EndRenderPass(id=0)
    changes = (SetValue(begin.id, (field,), value) for field, value in first.items())
    return *changes, *(Insert(before, step) for step in (end, barrier(masks), begin.but(id=0, **second)))


def split_subpass(begin: ops.BeginRenderPass, subpass: int, before: int, masks: Bits) -> tuple[Edit, ...]:
    """Both halves have the subpass's attachments and dependencies. Only the second resolves."""
    whole = begin.subpasses[subpass]
    subpasses = (
        *begin.subpasses[:subpass],
        whole.but(resolve=(), depth_resolve=None),
        *begin.subpasses[subpass:],
    )

    def moved(old: SubpassDependency, first: int) -> SubpassDependency:
        ends = {"src": old.src, "dst": old.dst}
        return old.but(**{key: n + 1 for key, n in ends.items() if isinstance(n, int) and n >= first})

    dependencies, copies = [], []
    for old in begin.dependencies:
        halves = moved(old, subpass + 1), moved(old, subpass)
        leaves = old.src == subpass != old.dst  # what leaves the subpass now leaves its second half
        dependencies.append(halves[leaves])
        copies += [halves[not leaves]] * (halves[0] != halves[1])
    dependencies += copies
    dependencies.append(subpass_dependency(subpass, subpass + 1, masks))
    for stage, write, read in [_COLOR] * bool(whole.color) + [_DEPTH] * bool(whole.depth):
        drawn = Bits(int(stage), int(write), int(stage), int(write | read))  # was in rasterization order
        dependencies.append(subpass_dependency(subpass, subpass + 1, drawn, by_region=True))
    return (
        SetValue(begin.id, ("subpasses",), subpasses),
        SetValue(begin.id, ("dependencies",), tuple(dependencies)),
        Insert(before, ops.NextSubpass(id=0)),
    )
