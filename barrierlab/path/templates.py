"""Adds a whole pass from templates.toml, wired to what the frame has produced before it."""

import pathlib
from functools import cache
from typing import Any, NamedTuple

import tomli

from barrierlab.errors import BadInput
from barrierlab.path import steps as ops
from barrierlab.path.excerpts import adopted
from barrierlab.path.mentions import Keys, distinct_mentions, value_at, with_value
from barrierlab.path.model import SWAPCHAIN, Path
from barrierlab.path.outputs import targets
from barrierlab.path.starters import fitting_index, is_color, unused
from barrierlab.spec.enums import StoreOp
from barrierlab.spec.formats import block

_CONDITIONS = ("when", "unless")
_TAKE_A_PICTURE = ("blur.comp", "vignette.frag", "bloom.frag", "show.frag")  # as their first binding
_FILTERABLE = ("_UNORM", "_SRGB", "16_SFLOAT", "_UNORM_PACK32", "_UFLOAT_PACK32")


class Template(NamedTuple):
    menu_text: str
    about: str
    needs: dict[str, str]  # by input, the template that makes it
    table: dict[str, Any]

    @property
    def title(self) -> str:
        return self.menu_text.replace("&", "")

    def part(self, inputs: dict[str, str], label: str) -> Path:
        """Its steps for a frame that has these inputs. They still name each input by its role."""

        def steps(section: str) -> tuple[ops.Step, ...]:
            return tuple(
                ops.OPS[step["op"]].read(
                    {"label": label, **{key: step[key] for key in step if key not in _CONDITIONS}}
                )
                for step in self.table.get(section, ())
                if step.get("unless") not in inputs and ("when" not in step or step["when"] in inputs)
            )

        return Path.read({**self.table, "setup": steps("setup"), "steps": steps("steps")})


@cache
def templates() -> dict[str, Template]:
    tables = tomli.loads(pathlib.Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {
        name: Template(table.pop("title"), table.pop("about"), table.pop("needs", {}), table)
        for name, table in tables.items()
    }


def _is_picture(path: Path, name: str) -> bool:
    image = path.images.get(name)
    if image is None or not is_color(image) or block(image.format).width > 1:
        return False
    return image.mips == image.layers == image.samples == 1 and image.format.name.endswith(_FILTERABLE)


def _inputs(path: Path, index: int) -> dict[str, str]:
    """The latest resource in each role before `index`. Shaders tell the roles, so names do not matter."""
    found: dict[str, str] = {}
    begin = None
    for step in (step for step in (*path.setup, *path.steps[:index]) if not step.disabled):
        written = () if isinstance(step, ops.Draw) else targets(step)
        kept = [ref.name for ref in written if getattr(ref, "store", StoreOp.STORE) == StoreOp.STORE]
        if picture := next((name for name in kept if _is_picture(path, name)), None):
            found["picture"] = picture
        if isinstance(step, ops.BeginRendering | ops.BeginRenderPass):
            begin = kept
        elif isinstance(step, ops.Dispatch) and step.shader == "light_culling.comp" and kept:
            found["lights"] = kept[0]
        elif isinstance(step, ops.Draw) and step.vertex.shader == "scene.vert" and begin:
            colors = [name for name in begin if _is_picture(path, name)]
            depths = [name for name in begin if name in path.images and not is_color(path.images[name])]
            if step.fragment.shader == "gbuffer.frag" and (len(colors), len(depths)) == (2, 1):
                found |= zip(("albedo", "normal", "depth"), (*colors, *depths), strict=True)
            elif step.value == 1 and depths:
                found["shadow"] = depths[0]
    return found


def _place(path: Path, index: int) -> int:
    """Outside any pass or label, before the frame presents, and among the commands of a graphics queue."""
    steps = path.steps
    enabled = [(at, step) for at, step in enumerate(steps) if not step.disabled]
    while 0 < index < len(steps) and steps[index].label == steps[index - 1].label != "":
        index += 1
    if any(isinstance(step, ops.Present) for _, step in enabled):
        last = max(
            (
                at
                for at, step in enabled
                if not isinstance(step, ops.Draw) and any(r.name == SWAPCHAIN for r in targets(step))
            ),
            default=index,
        )
        if index >= last:
            index = last
            while index and steps[last].label and steps[index - 1].label == steps[last].label:
                index -= 1
    for at, step in enabled:
        if at >= index and isinstance(step, ops.Submit):
            if path.family(step.queue) == "graphics":
                break
            index = at + 1
    return fitting_index(path, "steps", index, [ops.BeginRendering])


def _taking(step: ops.Step, old: str, new: str) -> ops.Step:
    """The step with `new` as its picture, if it is one of a template and took `old`."""
    keys: Keys = ()
    if isinstance(step, ops.Draw) and step.fragment.shader in _TAKE_A_PICTURE and step.fragment.sampled:
        keys = ("fragment", "sampled", 0, "name")
    elif isinstance(step, ops.Dispatch) and step.shader in _TAKE_A_PICTURE and step.sampled:
        keys = ("sampled", 0, "name")
    elif isinstance(step, ops.Blit) and step.dst.mip == 0:
        keys = ("src", "name")
    return with_value(step, keys, new) if keys and value_at(step, keys) == old else step


def _insert(path: Path, template: Template, index: int) -> tuple[Path, int]:
    """The path, and the index behind the new steps."""
    inputs = _inputs(path, index)
    for role, maker in template.needs.items():
        if role not in inputs:
            path, index = _insert(path, templates()[maker], index)
            inputs = _inputs(path, index)
    part = template.part(inputs, unused(template.title, {step.label for step in path.all_steps}))
    roles = {role: name for role, name in inputs.items() if role not in {*part.images, *part.buffers}}
    wiring = {(kind, role): name for role, name in roles.items() for kind in ("image", "buffer", "resource")}
    path, part = adopted(path, part, share=False, inputs=wiring)
    later = path.steps[index:]
    made = next((ref.name for ref in part.readback if _is_picture(path, ref.name)), None)
    rewired = tuple(_taking(step, inputs.get("picture", ""), made) for step in later) if made else later
    used = {mention.name for mention in distinct_mentions(part.steps)}
    taken = made if rewired != later else None
    readback = (
        *(ref for ref in path.readback if ref.name not in used),
        *(ref for ref in part.readback if ref.name != taken),
    )
    steps = (*path.steps[:index], *part.steps, *rewired)
    return path.but(setup=path.setup + part.setup, steps=steps, readback=readback), index + len(part.steps)


def add_template(path: Path, name: str, index: int) -> tuple[Path, list[int]]:
    """The path with the pass near `index` of the frame, and the ids of the new steps there.

    What it needs and the frame lacks is added before it. Later templates that took the picture before it
    take its own. A path with no barriers starts to maintain them.
    """
    if name == "present":
        if any(isinstance(step, ops.Acquire | ops.Present) and not step.disabled for step in path.steps):
            raise BadInput("The frame acquires or presents a swapchain image already.")
        index = len(path.steps)
    start = _place(path, index)
    new, end = _insert(path, templates()[name], start)
    if not any(isinstance(step, ops.Barrier | ops.SetEvent) for step in path.all_steps):
        new = new.but(maintain_barriers=True)
    return new, [step.id for step in new.steps[start:end]]
