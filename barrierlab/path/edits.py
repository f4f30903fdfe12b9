"""Edits as pure functions from a path to a path. Steps are named by id."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Literal

from barrierlab.errors import BadInput
from barrierlab.path.mentions import Keys, Mention, distinct_mentions, mentions, renamed, with_value
from barrierlab.path.model import SWAPCHAIN, Path
from barrierlab.path.steps import Barrier, Step, is_maintained, new_id

Section = Literal["setup", "steps"]
Table = Literal["buffers", "images", "semaphores", "queues"]

KINDS_OF_TABLE: dict[Table, tuple[str, ...]] = {
    "buffers": ("buffer", "resource"),
    "images": ("image", "resource"),
    "semaphores": ("semaphore",),
    "queues": ("queue",),
}


def locate(path: Path, id: int) -> tuple[Section, int]:
    position = path.positions()[id]
    return ("setup", position) if position < len(path.setup) else ("steps", position - len(path.setup))


def _chosen(path: Path, ids: Collection[int]) -> list[Step]:
    """In the path's order."""
    positions = path.positions()
    return [path.all_steps[at] for at in sorted({positions[id] for id in ids if id in positions})]


def _spliced(path: Path, new: Mapping[int, Sequence[Step]]) -> Path:
    """Puts any number of steps in the place of each step whose id is a key."""
    sections: dict[Section, list[Step]] = {}
    for step in reversed(_chosen(path, new)):
        section, index = locate(path, step.id)
        if section not in sections:
            sections[section] = list(getattr(path, section))
        sections[section][index : index + 1] = new[step.id]
    return path.but(**{section: tuple(steps) for section, steps in sections.items()})


def rewrite(path: Path, change: Callable[[Step], Iterable[Step]]) -> Path:
    """Puts any number of steps in the place of each."""
    return path.but(
        setup=tuple(new for step in path.setup for new in change(step)),
        steps=tuple(new for step in path.steps for new in change(step)),
    )


def replace_step(path: Path, new: Step) -> Path:
    """Replaces the step that has the same id."""
    return path.with_steps([new])


def set_value(path: Path, id: int, keys: Keys, value: Any) -> Path:
    """Sets a nested field of a step, such as `("barriers", 0, "src_stage")`."""
    return replace_step(path, with_value(path.all_steps[path.positions()[id]], keys, value))


def insert(path: Path, index: int, steps: Sequence[Step], section: Section = "steps") -> Path:
    old: tuple[Step, ...] = getattr(path, section)
    return path.but(**{section: (*old[:index], *steps, *old[index:])})


def delete(path: Path, ids: Collection[int]) -> Path:
    return _spliced(path, dict.fromkeys(ids, ()))


def set_disabled(path: Path, ids: Collection[int], disabled: bool) -> Path:
    return path.with_steps(step.but(disabled=disabled) for step in _chosen(path, ids))


def duplicate(path: Path, ids: Collection[int]) -> Path:
    """Copies the steps, as one block, to behind the last of them."""
    chosen = _chosen(path, ids)
    section, index = locate(path, chosen[-1].id)
    return insert(path, index + 1, [step.but(id=new_id()) for step in chosen], section)


def move(path: Path, ids: Collection[int], index: int, section: Section = "steps") -> Path:
    """Moves the steps, as one block, to before what is now at `index`."""
    chosen = _chosen(path, ids)
    if all(isinstance(step, Barrier) for step in chosen):  # the user has taken charge of their place
        chosen = [step.but(maintained=False) if is_maintained(step) else step for step in chosen]
    places = (locate(path, step.id) for step in chosen)
    kept_before = index - sum(at_section == section and at < index for at_section, at in places)
    return insert(delete(path, ids), kept_before, chosen, section)


def merge_barriers(path: Path, ids: Collection[int]) -> Path:
    """Makes one call, at the place of the first, of the entries of several."""
    calls = [step for step in _chosen(path, ids) if isinstance(step, Barrier)]
    if len(calls) < 2 or len(calls) != len(ids):
        raise BadInput("Select two or more barrier steps, and nothing else, to merge them.")
    if len({call.disabled for call in calls}) > 1:
        raise BadInput("A disabled barrier cannot be merged with an enabled one.")
    merged = calls[0].but(barriers=tuple(entry for call in calls for entry in call.barriers))
    return delete(replace_step(path, merged), {call.id for call in calls[1:]})


def split_barrier(path: Path, id: int) -> Path:
    """Makes one call of each entry."""
    call = path.step(id)
    if not isinstance(call, Barrier) or len(call.barriers) < 2:
        raise BadInput("Only a barrier step with two or more entries can be split.")
    calls = [call.but(id=new_id() if n else id, barriers=(entry,)) for n, entry in enumerate(call.barriers)]
    return _spliced(path, {id: calls})


def rename(path: Path, table: Table, old: str, new: str) -> Path:
    """Renames a declaration and every mention of it."""
    if new != old and new in getattr(path, table):
        raise BadInput(f"The name {new!r} is taken.")
    kinds = KINDS_OF_TABLE[table]

    def new_name(mention: Mention) -> str:
        return new if mention.name == old and mention.kind in kinds else mention.name

    buffers = {name: renamed(buffer, new_name) for name, buffer in path.buffers.items()}
    path = renamed(path, new_name).but(buffers=buffers)
    declared = getattr(path, table)
    comments = {(table, new) if at == (table, old) else at: text for at, text in path.comments.items()}
    if path.expect and path.expect.resource == old and "resource" in kinds:
        path = path.but(expect=path.expect.but(resource=new))
    return path.but(comments=comments, **{table: {new if k == old else k: v for k, v in declared.items()}})


def undeclare(path: Path, table: Table, name: str) -> Path:
    """Removes a declaration that no step uses."""
    kinds = KINDS_OF_TABLE[table]
    for step in () if (table, name) == ("images", SWAPCHAIN) else path.all_steps:  # it needs no declaration
        if any(mention.name == name and mention.kind in kinds for mention in mentions(step)):
            raise BadInput(f"{name!r} is still used by {path.places()[step.id]}.")
    for top, buffer in path.buffers.items() if table == "buffers" else ():
        if top != name and any(ref.name == name for ref in buffer.bottom_levels):
            raise BadInput(f"{name!r} is still a bottom level of {top!r}.")
    readback = tuple(ref for ref in path.readback if ref.name != name or "resource" not in kinds)
    return path.but(
        readback=readback, **{table: {k: v for k, v in getattr(path, table).items() if k != name}}
    )


def without_unused(path: Path) -> Path:
    """Drops every declaration that no step names."""
    used = {(m.kind, m.name) for m in distinct_mentions(path.all_steps)}
    tops = [path.buffers[name] for _, name in used if name in path.buffers]
    used |= {("buffer", ref.name) for top in tops for ref in top.bottom_levels}
    tables = {
        table: {k: v for k, v in getattr(path, table).items() if any((kind, k) in used for kind in kinds)}
        for table, kinds in KINDS_OF_TABLE.items()
    }
    gone = {*path.buffers, *path.images} - {*tables["buffers"], *tables["images"]}
    return path.but(readback=tuple(ref for ref in path.readback if ref.name not in gone), **tables)
