"""Edits of the stream that act on the selection."""

from barrierlab.errors import BadInput
from barrierlab.gui.state.lab import Lab
from barrierlab.path import edits
from barrierlab.path.edits import Section
from barrierlab.path.model import Path
from barrierlab.path.outputs import follow_outputs
from barrierlab.path.starters import add_step
from barrierlab.path.steps import Barrier, Step, is_maintained
from barrierlab.path.templates import add_template, templates
from barrierlab.repair.insert import barrier_at, barrier_between
from barrierlab.words import plural


def chosen(lab: Lab) -> list[Step]:
    """The selected steps, in the order of the stream."""
    steps, positions = lab.path.all_steps, lab.path.positions()
    return [steps[at] for at in sorted(positions[id] for id in lab.selection.steps if id in positions)]


def behind_selection(lab: Lab) -> tuple[Section, int]:
    if steps := chosen(lab):
        section, index = edits.locate(lab.path, steps[-1].id)
        return section, index + 1
    return "steps", len(lab.path.steps)


def add(lab: Lab, op: str) -> None:
    section, index = behind_selection(lab)
    path, id = add_step(lab.path, op, index, section)
    if lab.edit(f"Add {op.replace('_', ' ')}", lambda _: path):
        lab.selection.select_steps([id])


def add_pass(lab: Lab, name: str) -> None:
    section, index = behind_selection(lab)
    title, before, ids = templates()[name].title, lab.path, list[int]()

    def added(path: Path) -> Path:
        path, ids[:] = add_template(path, name, index if section == "steps" else 0)
        return path

    if not lab.edit(f"Add pass {title}", added):
        return
    lab.selection.select_steps([id for id in ids if (step := lab.path.step(id)) and step.is_work][-1:])
    if lab.path.exercise:
        return
    if not lab.path.maintain_barriers:
        lab.notify(f"{title} has no barriers yet. Insert them, or turn on Keep Barriers Up to Date.")
    elif not before.maintain_barriers:
        lab.notify("Keep Barriers Up to Date is now on. A barrier that you edit becomes yours.")


def toggle_maintaining(lab: Lab) -> None:
    on = not lab.path.maintain_barriers
    text = "Keep barriers up to date" if on else "Stop updating barriers"
    lab.edit(text, lambda path: path.but(maintain_barriers=on))


def insert_barrier(lab: Lab) -> None:
    """Between two selected steps, or else behind the selection, with its masks and layouts filled in.

    In an exercise they are left for the user.
    """
    if lab.path.exercise:
        add(lab, "barrier")
        return
    path, steps, (section, index) = lab.path, chosen(lab), behind_selection(lab)

    def work(_: object) -> tuple[int, Barrier]:
        if len(steps) == 2:
            return barrier_between(path, steps[0].id, steps[1].id)
        return index, barrier_at(path, index, section)

    def done(found: tuple[int, Barrier]) -> None:
        at, barrier = found
        if lab.edit_from("Insert barrier", path, edits.insert(path, at, [barrier], section)):
            lab.selection.select_steps([barrier.id])

    lab.jobs.start("Insert barrier", work, done)


def delete(lab: Lab) -> None:
    ids, steps = set(lab.selection.steps), lab.path.all_steps
    first = next(index for index, step in enumerate(steps) if step.id in ids)
    if lab.edit(
        f"Delete {plural(len(ids), 'step')}", lambda path: follow_outputs(path, edits.delete(path, ids))
    ):
        left = lab.path.all_steps
        lab.selection.select_steps([left[min(first, len(left) - 1)].id] if left else [])


def duplicate(lab: Lab) -> None:
    ids, before = set(lab.selection.steps), {step.id for step in lab.path.all_steps}
    if lab.edit(f"Duplicate {plural(len(ids), 'step')}", lambda path: edits.duplicate(path, ids)):
        lab.selection.select_steps(step.id for step in reversed(lab.path.all_steps) if step.id not in before)


def toggle_disabled(lab: Lab) -> None:
    ids, disable = set(lab.selection.steps), not all(step.disabled for step in chosen(lab))
    text = f"{'Disable' if disable else 'Enable'} {plural(len(ids), 'step')}"
    lab.edit(text, lambda path: edits.set_disabled(path, ids, disable))


def _passed(steps: tuple[Step, ...], edge: int, direction: int, ids: set[int]) -> int:
    """The index of the farthest step that a move passes.

    Maintained barriers do not count, and a whole label passes the whole of the next.
    """
    end = -1 if direction < 0 else len(steps)
    ahead = (at for at in range(edge + direction, end, direction) if not is_maintained(steps[at]))
    passed, label = next(ahead, end), steps[edge].label
    is_whole = label and all(
        step.id in ids for step in steps if step.label == label and not is_maintained(step)
    )
    for at in ahead if is_whole and passed != end and steps[passed].label else ():
        if steps[at].label != steps[passed].label:
            break
        passed = at
    return passed


def move_by(lab: Lab, direction: int) -> None:
    """Past the top of the frame lies the end of the setup, where there is one."""
    steps, path = chosen(lab), lab.path
    work = [step for step in steps if not is_maintained(step)]
    section, index = edits.locate(path, (work or steps)[0 if direction < 0 else -1].id)
    if work and path.maintain_barriers:
        index = _passed(getattr(path, section), index, direction, {step.id for step in work})
    else:
        index += direction
    index += direction > 0
    if index < 0 and section == "steps" and path.setup:
        section, index = "setup", len(path.setup)
    elif index > len(path.setup) and section == "setup":
        section, index = "steps", 0
    lab.edit("Move steps", lambda path: edits.move(path, set(lab.selection.steps), max(index, 0), section))


def move_to_other_section(lab: Lab) -> None:
    ids = set(lab.selection.steps)
    if edits.locate(lab.path, chosen(lab)[0].id)[0] == "steps":
        lab.edit("Move to setup", lambda path: edits.move(path, ids, len(path.setup), "setup"))
    else:
        lab.edit("Move to the frame", lambda path: edits.move(path, ids, 0, "steps"))


def merge(lab: Lab) -> None:
    """With one call selected, the next call joins it."""
    ids, steps = set(lab.selection.steps), chosen(lab)

    def merged(path: Path) -> Path:
        if len(steps) == 1:
            section, index = edits.locate(path, steps[0].id)
            later = [
                s for s in getattr(path, section)[index + 1 :] if isinstance(s, Barrier) and not s.disabled
            ]
            if not later:
                raise BadInput("No barrier follows this one. Select two or more barriers to merge them.")
            ids.add(later[0].id)
        return edits.merge_barriers(path, ids)

    lab.edit("Merge barriers", merged)


def split(lab: Lab) -> None:
    id = chosen(lab)[0].id
    lab.edit("Split barrier", lambda path: edits.split_barrier(path, id))
