"""Takes steps out of a path with all that they name, and puts such an excerpt into another path."""

from collections.abc import Collection, Mapping

from barrierlab.path import edits
from barrierlab.path.edits import KINDS_OF_TABLE, Section
from barrierlab.path.glsl import library, own_stages, source_of
from barrierlab.path.mentions import Mention, renamed
from barrierlab.path.model import SWAPCHAIN, Path
from barrierlab.path.outputs import follow_outputs
from barrierlab.path.starters import fitting_index, taken_names, unused
from barrierlab.path.steps import new_id

Names = Mapping[tuple[str, str], str]  # the new name, by the kind of a mention and its name


def excerpt(path: Path, ids: Collection[int]) -> Path:
    """A path of these steps alone, with their declarations and their own GLSL. Call sites stay behind."""
    steps = tuple(step.but(site=None) for step in path.all_steps if step.id in ids)
    whole = Path().but(steps=steps, api=path.api, **{table: getattr(path, table) for table in KINDS_OF_TABLE})
    sources = {name: source_of(path, name) for name in sorted({name for _, name in own_stages(whole)})}
    own = {name: text for name, text in sources.items() if text is not None and text != library().get(name)}
    return edits.without_unused(whole).but(shaders=own)


def _in_free_memory(path: Path, part: Path, share: bool) -> Path:
    """Memory of the same name is other memory, unless a resource in it is shared."""
    own, theirs = (
        {name: each.resource(name) for name in (*each.buffers, *each.images)} for each in (path, part)
    )
    taken = {each.memory for each in own.values()}
    same = {each.memory for name, each in theirs.items() if share and own.get(name) == each}
    reserved, names = taken | {each.memory for each in theirs.values()}, dict[str | None, str]()
    for memory in sorted(filter(None, {each.memory for each in theirs.values()} & taken - same)):
        names[memory] = unused(memory, {*filter(None, reserved), *names.values()})
    return part.but(
        buffers={name: b.but(memory=names.get(b.memory, b.memory)) for name, b in part.buffers.items()},
        images={name: i.but(memory=names.get(i.memory, i.memory)) for name, i in part.images.items()},
    )


def adopted(path: Path, part: Path, share: bool, inputs: Names | None = None) -> tuple[Path, Path]:
    """`path` with the declarations and GLSL of `part`, and `part` with new ids and the names that those got.

    A name that is taken gets a number, unless `share` is set and both declare it alike.
    """
    names, added = dict(inputs or {}), list[str]()
    part = _in_free_memory(path, part, share)
    for table, kinds in KINDS_OF_TABLE.items():
        declared, taken = dict(getattr(path, table)), taken_names(path, table)
        reserved = taken | taken_names(part, table)
        for name, declaration in getattr(part, table).items():
            if name == SWAPCHAIN:  # there is one, and the path's own says what it is like
                declared.setdefault(name, declaration)
            elif not (share and declared.get(name) == declaration):
                new = unused(name, reserved) if name in taken else name
                reserved.add(new)
                declared[new] = declaration
                added += [new] * (table == "buffers")
                names |= {(kind, name): new for kind in kinds}
        path = path.but(**{table: declared})
    for name in sorted({name for _, name in own_stages(part)}):
        source, new, number = source_of(part, name), name, 1
        while source is not None and source_of(path, new) not in (None, source):
            number += 1
            new = f"{number}.".join(name.rsplit(".", 1))
        if source is not None and source_of(path, new) is None:
            path = path.but(shaders={**path.shaders, new: source})
        names["shader", name] = new

    def new_name(mention: Mention) -> str:
        return names.get((mention.kind, mention.name), mention.name)

    buffers = {**path.buffers, **{name: renamed(path.buffers[name], new_name) for name in added}}
    path, part = path.but(buffers=buffers), renamed(part, new_name)
    return path, edits.rewrite(part, lambda step: [step.but(id=new_id())])


def paste(path: Path, part: Path, index: int, section: Section = "steps") -> tuple[Path, list[int]]:
    """The path with the steps before `index`, or behind a pass that they cannot be in, and their ids."""
    declared, part = adopted(path, part, share=True)
    steps = part.all_steps
    if part.api != path.api:
        steps = tuple(s.but(api=part.api) if getattr(s, "api", "") is None else s for s in steps)
    index = fitting_index(path, section, index, [type(step) for step in steps])
    return follow_outputs(path, edits.insert(declared, index, steps, section)), [step.id for step in steps]
