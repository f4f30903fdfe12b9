"""Builds passes with one fault each. `«wrong¦right»` in a text gives the faulty path and its clean twin."""

import re
from typing import NamedTuple

from barrierlab.path.edits import without_unused
from tests.analysis.scenes import entry
from tests.support import path_of

_IMAGES = {
    **dict.fromkeys(("p", "q"), ""),
    "ms": "samples = 4",
    **dict.fromkeys(("eyes", "lit"), "layers = 2"),
    "three": "layers = 3",
    "words": 'format = "R32_UINT"',
    "z": 'format = "D32_SFLOAT"',
    "z4": 'format = "D32_SFLOAT", samples = 4',
    "z16": 'format = "D16_UNORM"',
    "ds": 'format = "D32_SFLOAT_S8_UINT"',
    "ds4": 'format = "D32_SFLOAT_S8_UINT", samples = 4',
    "s8": 'format = "S8_UINT"',
    "plain": 'usage = "COLOR_ATTACHMENT|SAMPLED"',
}
DECLARED = "\n".join(
    f'images.{n} = {{ extent = [8, 8], layout = "GENERAL"{", " * bool(m)}{m} }}' for n, m in _IMAGES.items()
)
DECLARED += """
images.target = { extent = [8, 8], layout = "COLOR_ATTACHMENT_OPTIMAL" }
images.local = { extent = [8, 8], layout = "RENDERING_LOCAL_READ" }
images.loop = { extent = [8, 8], layout = "ATTACHMENT_FEEDBACK_LOOP_OPTIMAL_EXT" }
images.fresh = { extent = [8, 8] }
images.fresh_eyes = { extent = [8, 8], layers = 2 }
images.volume = { extent = [8, 8, 4], layout = "GENERAL" }
images.rates = { format = "R8_UINT", extent = [1, 1], layout = "GENERAL" }
images.density = { format = "R8G8_UNORM", extent = [1, 1], layout = "GENERAL" }
images.video = { format = "G8_B8R8_2PLANE_420_UNORM", extent = [8, 8], layout = "GENERAL" }
images.early = { extent = [8, 8], memory = "heap" }
images.late = { extent = [8, 8], memory = "heap" }
buffers.a = { size = 256 }
buffers.out = { size = 4096 }
"""


class Twins(NamedTuple):
    name: str
    rule: str  # how the rule of each fault of the wrong one ends
    steps: str  # separated by semicolons, each an op and then its fields
    head: str = ""

    def text(self, wrong, of=None):
        return re.sub("«(.*?)¦(.*?)»", r"\1" if wrong else r"\2", self.steps if of is None else of)

    def path(self, wrong):
        steps, head = self.text(wrong), self.text(wrong, self.head)
        split = (step.strip().partition(" ") for step in steps.split(";") if step.strip())
        listed = ",\n".join(f'{{ op = "{op}"{", " if rest else ""}{rest} }}' for op, _, rest in split)
        return without_unused(path_of(f"repeat = false\n{head}\nsteps = [{listed}]\n{DECLARED}"))


def g(name, *more):
    """A reference in GENERAL."""
    return "{ " + ", ".join([f'name = "{name}"', 'layout = "GENERAL"', *more]) + " }"


def held(name, *more):
    """An attachment of a render pass object that starts and ends in GENERAL."""
    layouts = 'initial_layout = "GENERAL"', 'final_layout = "GENERAL"'
    return "{ " + ", ".join([f'name = "{name}"', *layouts, *more]) + " }"


def barrier(masks, *flags, on=()):
    return ", ".join([f"barrier barriers = [{entry(masks, *on)}]", *(f"{flag} = true" for flag in flags)])


def dependency(src, dst, masks, *more):
    return entry(masks, f"src = {src!r}", f"dst = {dst!r}", *more)


def rendering(fields, body="draw"):
    return f"begin_rendering {fields}; {body}; end_rendering"


def render_pass(attachments, subpasses, dependencies=(), body="draw", more=""):
    lists = {
        "attachments": attachments,
        "subpasses": [f"{{ {s} }}" for s in subpasses],
        "dependencies": dependencies,
    }
    fields = ", ".join(f"{key} = [{', '.join(items)}]" for key, items in lists.items())
    return f"begin_render_pass {fields}{', ' * bool(more)}{more}; {body}; end_render_pass"


def read(name, *more):
    return f'copy src = {g(name, *more)}, dst = "out"'


def clear(name, *more):
    return f"clear_image dst = {g(name, *more)}"


def loads(name, *more):
    return f"draw fragment = {{ input = [{g(name, *more)}] }}"


LOAD, NO_LOAD, NO_STORE = 'load = "LOAD"', 'load = "NONE"', 'store = "NONE"'
STENCIL = 'aspect = "STENCIL"'
STORED_STENCIL = 'stencil_load = "CLEAR", stencil_store = "STORE"'
LEFT, RIGHT = "extent = [4, 8]", "origin = [4, 0], extent = [4, 8]"
TO_INPUT, TO_COPY, TO_COLOR = "COLOR/CW > FS/INPUT", "COLOR/CW > COPY/TR", "COLOR/CW > COLOR/CR|CW"
TESTS_TO_COPY = "LATE/DW > COPY/TR"
LOCAL, REGION = "view_local = true", "by_region = true"
TWO = "draw; next_subpass; draw"
LOOPED = 'color = { name = "loop", layout = "ATTACHMENT_FEEDBACK_LOOP_OPTIMAL_EXT", load = "LOAD" }'
SAMPLES_LOOP = 'draw fragment.sampled = { name = "loop", layout = "ATTACHMENT_FEEDBACK_LOOP_OPTIMAL_EXT" }'
WRITES_A, READS_A = 'draw vertex.storage_write = "a"', 'draw vertex.storage_read = "a"'


def lighting(*flags, masks=(3, 3), body=None):
    """Subpass 1 reads what subpass 0 drew, in each view."""
    return render_pass(
        [held("eyes"), held("lit")],
        [
            f"color = {g('eyes')}, view_mask = {masks[0]}",
            f"input = {g('eyes')}, color = {g('lit')}, view_mask = {masks[1]}",
        ],
        [dependency(0, 1, "ALL_GRAPHICS/CW|SW > ALL_GRAPHICS/INPUT|SR|CW", *flags)],
        body or f"draw; next_subpass; {loads('eyes')}",
    )


def depth_resolve(target, source="z4", more=""):
    attachments = [held(source, STORED_STENCIL), held(target.partition(",")[0], STORED_STENCIL)]
    subpass = f"depth = {g(source)}, depth_resolve = {g(*target.split(', ', 1))}"
    return render_pass(attachments, [subpass], body='draw depth = "write"', more=more)


def aliases(flag, order=TO_COLOR):
    attachments = [f'{{ name = "{name}", may_alias = {flag} }}' for name in ("early", "late")]
    return render_pass(attachments, ['color = "early"', 'color = "late"'], [dependency(0, 1, order)], TWO)


def apart(initial="GENERAL", within="STENCIL_READ_ONLY_OPTIMAL", final="STENCIL_READ_ONLY_OPTIMAL", body=""):
    """Depth is written, while stencil has layouts of its own."""
    attachment = (
        '{ name = "ds", initial_layout = "GENERAL", final_layout = "DEPTH_ATTACHMENT_OPTIMAL", '
        f'stencil_load = "LOAD", stencil_store = "NONE", stencil_initial_layout = "{initial}", '
        f'stencil_final_layout = "{final}" }}'
    )
    subpass = (
        'depth = { name = "ds", layout = "DEPTH_ATTACHMENT_OPTIMAL" }, '
        f'stencil_layouts = {{ name = "ds", layout = "{within}" }}'
    )
    leaving = dependency(0, "external", "ALL_GRAPHICS/DW > COPY/TR")
    return render_pass([attachment], [subpass], [leaving], body or 'draw depth = "write", stencil = "test"')


def onto(name, *more, body="draw", settings=()):
    return rendering(", ".join([f"color = {g(name, *more)}", *settings]), body)


def either(wrong, right):
    return f"«{wrong}¦{right}»"


def missing(step):
    return either("", step)


def twins(name, rule, *steps, head=""):
    return Twins(name, rule, "; ".join(steps), head)


TAKES_LOCAL_READ = 'features = ["dynamicRenderingLocalRead"]'
