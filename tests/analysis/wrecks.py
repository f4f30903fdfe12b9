"""Paths after random edits that a window allows, whatever sense they make."""

from barrierlab.path import edits
from barrierlab.path.mentions import value_at
from barrierlab.path.model import Image
from barrierlab.path.parts import Ref
from barrierlab.path.steps import new_id
from barrierlab.spec.names import core, members
from barrierlab.spec.tables import Layout

FIELDS = ("src_stage", "src_access", "dst_stage", "dst_access")


def mask_places(path):
    """Each mask of each step, as (step id, keys)."""
    for step in path.all_steps:
        for field in ("barriers", "dependencies"):
            for index in range(len(getattr(step, field, ()))):
                yield from ((step.id, (field, index, mask)) for mask in FIELDS)
        for field in ("wait", "signal") if step.op == "submit" else ():
            yield from ((step.id, (field, index, "stage")) for index in range(len(getattr(step, field))))
        if step.op == "reset_event":
            yield step.id, ("stage",)


def layout_places(path):
    for step in path.all_steps:
        for index, entry in enumerate(getattr(step, "barriers", ())):
            if entry.resource and entry.resource.name not in path.buffers:
                yield from ((step.id, ("barriers", index, key)) for key in ("old_layout", "new_layout"))


def toggled(path, step, keys, bit):
    return edits.set_value(path, step, keys, value_at(path.step(step), keys) ^ bit)


def clicked(path, random):
    """One click in a grid."""
    layouts, masks = list(layout_places(path)), list(mask_places(path))
    if layouts and random.random() < 0.3:
        return edits.set_value(path, *random.choice(layouts), random.choice(core(Layout)))
    if not masks:
        return path
    step, keys = random.choice(masks)
    mask = value_at(path.step(step), keys)
    ticked = [bit for bit in members(type(mask)) if bit & mask]
    return toggled(
        path, step, keys, random.choice(ticked if ticked and random.random() < 0.6 else core(type(mask)))
    )


def wrecked(path, random):
    for _ in range(random.randint(1, 5)):
        if len(path.steps) < 2:
            break
        step = [random.choice(path.steps).id]
        path = random.choice(
            [
                edits.delete(path, step),
                edits.duplicate(path, step),
                edits.set_disabled(path, step, True),
                edits.move(path, step, random.randrange(len(path.steps))),
                edits.move(path, step, 0, "setup") if path.frames_in_flight == 1 else path,
                path.but(frames_in_flight=random.randint(1, 3)) if not path.setup else path,
                path.but(api=random.choice(["legacy", "sync2"]), repeat=random.random() < 0.8),
                clicked(path, random),
            ]
        )
    return path


def crowded(path, random):
    """Each draw becomes several, which read slices of the path's buffers and a texture of their own."""
    images = {**path.images, "decal": Image(extent=(4, 4), layout=Layout.SHADER_READ_ONLY_OPTIMAL)}
    buffers = [name for name, buffer in path.buffers.items() if buffer.size >= 64]

    def varied(draw):
        reads = [Ref(name=name, offset=16 * random.randrange(4), size=16) for name in buffers]
        vertex = draw.vertex.but(uniform=tuple(random.sample(reads, min(len(reads), random.randrange(2)))))
        fragment = draw.fragment.but(sampled=(*draw.fragment.sampled, Ref(name="decal")))
        if random.random() < 0.7:
            fragment = fragment.but(storage_write=(), storage=())
        depth = draw.depth and random.choice([None, "test", draw.depth])
        return draw.but(id=new_id(), vertex=vertex, fragment=fragment, depth=depth)

    def several(step):
        more = [varied(step) for _ in range(random.randrange(5))] if step.op == "draw" else []
        return tuple(random.sample([step, *more], len(more) + 1))

    return edits.rewrite(path.but(images=images), several)
