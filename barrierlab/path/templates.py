"""Adds a whole pass from templates.toml, wired to what the frame has produced before it."""

import pathlib
from functools import cache
from typing import Any, NamedTuple

import tomli

from barrierlab.errors import BadInput
from barrierlab.path import edits
from barrierlab.path import steps as ops
from barrierlab.path.excerpts import adopted
from barrierlab.path.mentions import distinct_mentions, mentions, with_value
from barrierlab.path.model import SWAPCHAIN, Path
from barrierlab.path.outputs import targets
from barrierlab.path.starters import fitting_index, is_color, unused
from barrierlab.spec.enums import StoreOp
from barrierlab.spec.formats import block

_CONDITIONS = ("when", "unless")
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
                ops.OPS[step["op"]].model_validate(
                    {"label": label, **{key: step[key] for key in step if key not in _CONDITIONS}}
                )
                for step in self.table.get(section, ())
                if step.get("unless") not in inputs and ("when" not in step or step["when"] in inputs)
            )

        return Path.model_validate({**self.table, "setup": steps("setup"), "steps": steps("steps")})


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
        kept = [ref.name for ref in targets(step) if getattr(ref, "store", StoreOp.STORE) == StoreOp.STORE]
        if picture := next((name for name in kept if _is_picture(path, name)), None):
            found["picture"] = picture
        if isinstance(step, ops.BeginRendering | ops.BeginRenderPass):
            begin = kept
        elif isinstance(step, ops.Dispatch) and step.shader == "light_culling.comp" and kept:
            found["lights"] = kept[0]
        elif isinstance(step, ops.Draw) and step.vertex.shader == "scene.vert" and begin:
            colors = [name for name in begin if _is_picture(path, name)]
            depths = [name for name in begin if name in path.images and not is_color(path.images[name])]
            if step.fragment.shader == "gbuffer.frag" and len(colors) == 2:
                found.pop("depth", None)
                found |= zip(("albedo", "normal", "depth"), (*colors, *depths), strict=False)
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
            (at for at, step in enabled if any(r.name == SWAPCHAIN for r in targets(step))), default=index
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


def _reading(step: ops.Step, old: str, new: str) -> ops.Step:
    for mention in list(mentions(step)) if step.is_work else ():
        if mention.ref and mention.name == old and ("sampled" in mention.keys or mention.keys == ("src",)):
            step = step if step.op == "copy" else with_value(step, mention.keys, mention.ref.but(name=new))
    return step


def _insert(path: Path, template: Template, index: int) -> tuple[Path, int]:
    """The path, and the index behind the new steps."""
    for role, maker in template.needs.items():
        if role not in _inputs(path, index):
            path, index = _insert(path, templates()[maker], index)
    inputs = _inputs(path, index)
    if "albedo" in template.needs and "depth" not in inputs:  # these cannot be placed without it
        inputs = {role: name for role, name in inputs.items() if role not in ("shadow", "lights")}
    part = template.part(inputs, unused(template.title, {step.label for step in path.all_steps}))
    roles = {role: name for role, name in inputs.items() if role not in {*part.images, *part.buffers}}
    wiring = {(kind, role): name for role, name in roles.items() for kind in ("image", "buffer", "resource")}
    reads_picture = any(mention.name == "picture" for mention in distinct_mentions(part.steps))
    path, part = adopted(path, part, share=False, inputs=wiring)
    later = path.steps[index:]
    made = next((ref.name for ref in part.readback if _is_picture(path, ref.name)), None)
    if made and "picture" in inputs and (reads_picture or "albedo" in template.needs):
        rewired = (_reading(step, inputs["picture"], made) if _shows(step) else step for step in later)
        later = tuple(rewired)
    read = {mention.name for mention in distinct_mentions(part.steps)}
    read_later = {mention.name for mention in distinct_mentions(later)}
    readback = (
        *(ref for ref in path.readback if ref.name not in read),
        *(ref for ref in part.readback if ref.name not in read_later),
    )
    path = edits.insert(path.but(steps=path.steps[:index] + later, readback=readback), index, part.steps)
    return path.but(setup=path.setup + part.setup), index + len(part.steps)


def _shows(step: ops.Step) -> bool:
    """Whether a step takes any picture, and not a G-buffer."""
    return (
        not isinstance(step, ops.Draw)
        or len(step.fragment.sampled) < 2
        or step.fragment.shader == "bloom.frag"
    )


def add_template(path: Path, name: str, index: int) -> tuple[Path, list[int]]:
    """The path with the pass near `index` of the frame, and the ids of the new steps there.

    What it needs and the frame lacks is added before it. Later steps that took the picture which it works
    on take its result. A path with no barriers starts to maintain them.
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
