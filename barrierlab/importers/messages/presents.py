"""Messages on what follows a present. No barrier cures them, so each comes with its own repair."""

from typing import NamedTuple

from barrierlab.importers.messages.parse import REUSED_SEMAPHORE, Said, Special
from barrierlab.importers.standins import STAND_IN_SHAPES, Scene, Shape, StageAccess, layouts_for
from barrierlab.path import steps as ops
from barrierlab.path.model import SWAPCHAIN, Path, Semaphore
from barrierlab.path.parts import FULL, Entry, Ref, SemaphoreUse
from barrierlab.spec.tables import Access, Layout, Stage

_IMAGE = Ref(name=SWAPCHAIN)
_DRAWN = StageAccess(Stage.COLOR_ATTACHMENT_OUTPUT, Access.COLOR_ATTACHMENT_WRITE)
_PER_IMAGE = (
    "Give each swapchain image a semaphore of its own for the present to wait for, and choose it by "
    "the index "
    "that the acquire returns. A submit's fence does not show that a present is done with its semaphore."
)
_ACQUIRE_FIRST = (
    "Use the image only between its acquire and its present. If your program does acquire it again "
    "first, the "
    "submit that uses it must wait for that acquire's semaphore."
)


class Repaired(NamedTuple):
    path: Path
    repaired: Path
    advice: str


def _using(scene: Scene, use: StageAccess, is_late: bool = False) -> list[ops.Step]:
    """From any layout, through one access, to the layout for a present."""
    layout = layouts_for(use)[0]
    into = FULL.but(resource=_IMAGE, dst_stage=use.stage, dst_access=use.access, new_layout=layout)
    into = into if is_late else into.but(src_stage=use.stage, src_access=Access.NONE)
    into = into if use.writes else into.but(old_layout=Layout.PRESENT_SRC_KHR)
    out = Entry(resource=_IMAGE, src_stage=use.stage, src_access=use.access if use.writes else Access.NONE)
    out = out.but(dst_stage=Stage.ALL_COMMANDS, old_layout=layout, new_layout=Layout.PRESENT_SRC_KHR)
    return [ops.Barrier(barriers=(into,)), *scene.commands(use, _IMAGE, layout), ops.Barrier(barriers=(out,))]


def _frame(work: list[ops.Step], stage: Stage, rendered: str) -> list[ops.Step]:
    wait = (SemaphoreUse(semaphore="acquired", stage=stage),)
    signal = (SemaphoreUse(semaphore=rendered, stage=Stage.ALL_COMMANDS),)
    return [
        ops.Acquire(signal="acquired"),
        *work,
        ops.Submit(wait=wait, signal=signal),
        ops.Present(wait=(rendered,)),
    ]


def after_present(said: Said) -> Repaired | None:
    if said.hazard == REUSED_SEMAPHORE:
        name = said.resource if said.resource not in ("", "acquired") else "rendered"
        scene = Scene(semaphores={"acquired": Semaphore(), name: Semaphore()})
        path = scene.path(_frame(_using(scene, _DRAWN), _DRAWN.stage, name), frames_in_flight=2)
        return Repaired(
            path, path.but(semaphores={**path.semaphores, name: Semaphore(per="image")}), _PER_IMAGE
        )
    if said.first.what != Special.PRESENT:
        return None
    scene = Scene(semaphores={"acquired": Semaphore(), "rendered": Semaphore(per="image")})
    first = _frame(_using(scene, _DRAWN), _DRAWN.stage, "rendered")
    if (use := said.second.what) == Special.PRESENT:
        return Repaired(scene.path([*first, ops.Present()]), scene.path(first), _ACQUIRE_FIRST)
    use = use if isinstance(use, StageAccess) and Shape.COLOR in STAND_IN_SHAPES.get(use, ()) else _DRAWN
    late = _using(scene, use, is_late=True)
    again = _frame(late, use.stage, "rendered")
    if not use.writes:  # it reads what the frame drew, so it goes before the present
        again = _frame([*_using(scene, _DRAWN), *late], _DRAWN.stage, "rendered")
    return Repaired(scene.path([*first, *late, ops.Submit()]), scene.path(again), _ACQUIRE_FIRST)
