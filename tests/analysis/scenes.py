"""A short way to write the paths of these tests. Masks read `STAGE/ACCESS > STAGE/ACCESS`."""

import re

from barrierlab.analysis.check import analyze
from tests.support import path_of

SHORT = {
    "CS": "COMPUTE_SHADER",
    "VS": "VERTEX_SHADER",
    "FS": "FRAGMENT_SHADER",
    "EARLY": "EARLY_FRAGMENT_TESTS",
    "LATE": "LATE_FRAGMENT_TESTS",
    "COLOR": "COLOR_ATTACHMENT_OUTPUT",
    "ALL": "ALL_COMMANDS",
    "TW": "TRANSFER_WRITE",
    "TR": "TRANSFER_READ",
    "SW": "SHADER_STORAGE_WRITE",
    "SR": "SHADER_STORAGE_READ",
    "SAMPLED": "SHADER_SAMPLED_READ",
    "INPUT": "INPUT_ATTACHMENT_READ",
    "CW": "COLOR_ATTACHMENT_WRITE",
    "CR": "COLOR_ATTACHMENT_READ",
    "DW": "DEPTH_STENCIL_ATTACHMENT_WRITE",
    "DR": "DEPTH_STENCIL_ATTACHMENT_READ",
}
DECLARED = """
[buffers]
a = { size = 256, host_visible = true }
b = { size = 256 }
c = { size = 256 }
own = { size = 256, host_visible = true, per_frame = true }
big = { size = 4096 }
[images]
color = { extent = [8, 8], layout = "COLOR_ATTACHMENT_OPTIMAL" }
second = { extent = [8, 8], layout = "COLOR_ATTACHMENT_OPTIMAL" }
multi = { extent = [8, 8], samples = 4, layout = "COLOR_ATTACHMENT_OPTIMAL" }
tex = { extent = [8, 8], mips = 2, layers = 2, layout = "GENERAL" }
plain = { extent = [8, 8], layout = "GENERAL" }
depth = { format = "D32_SFLOAT", extent = [8, 8], layout = "DEPTH_STENCIL_ATTACHMENT_OPTIMAL" }
both = { format = "D32_SFLOAT_S8_UINT", extent = [8, 8], layout = "GENERAL" }
[semaphores]
line = { type = "timeline" }
relay = { type = "timeline" }
once = { type = "binary" }
acquired = { type = "binary" }
rendered = { type = "binary", per = "image" }
[queues]
other = { family = "graphics" }
compute = { family = "compute" }
"""


def full(text):
    return re.sub(r"[A-Z_]+", lambda word: SHORT.get(word[0], word[0]), text)


def entry(masks, *more):
    """`more` holds further fields, as TOML."""
    halves = [[*half.strip().split("/"), "NONE"][:2] for half in full(masks).split(">")]
    keys = ("src_stage", "src_access", "dst_stage", "dst_access")
    fields = [f'{key} = "{mask}"' for key, mask in zip(keys, (*halves[0], *halves[1]), strict=True)]
    return "{ " + ", ".join([*fields, *more]) + " }"


def step(op, *fields):
    return "{ " + ", ".join([f'op = "{op}"', *fields]) + " }"


def call(*entries, more=()):
    return step("barrier", f"barriers = [{', '.join(entries)}]", *more)


def barrier(masks, *more):
    return call(entry(masks, *more))


def layouts(name, old, new):
    return f'resource = "{name}"', f'old_layout = "{old}"', f'new_layout = "{new}"'


def dependency(src, dst, masks, *more):
    return entry(masks, f"src = {src!r}", f"dst = {dst!r}", *more)


def fill(name):
    return step("fill_buffer", f"dst = {name if name[0] == '{' else repr(name)}")


def copy(src, dst):
    return step("copy", f"src = {src!r}", f"dst = {dst!r}")


def dispatch(reads=None, writes=None):
    fields = (("storage_read", reads), ("storage_write", writes))
    return step("dispatch", *(f"{key} = [{name!r}]" for key, name in fields if name))


def semaphore(name, stage, value=None):
    return (
        f'{{ semaphore = "{name}", stage = "{full(stage)}"{"" if value is None else f", value = {value}"} }}'
    )


def submit(queue="main", wait=None, signal=None):
    uses = (("wait", wait), ("signal", signal))
    return step("submit", f"queue = {queue!r}", *(f"{key} = [{semaphore(*use)}]" for key, use in uses if use))


def rendering(targets, *inner):
    return ", ".join([step("begin_rendering", targets), *inner, step("end_rendering")])


def render_pass(attachments, subpasses, dependencies, *inner):
    fields = f"attachments = [{attachments}]", f"subpasses = [{subpasses}]"
    begin = step("begin_render_pass", *fields, f"dependencies = [{', '.join(dependencies)}]")
    return ", ".join([begin, *inner, step("end_render_pass")])


def scene(*steps, head="", setup=()):
    lists = f"setup = [{', '.join(setup)}]\nsteps = [{', '.join(filter(None, steps))}]"
    return path_of(f"{head}\n{lists}\n{DECLARED}")


def faults(path):
    """Such as ["RAW a 1>3"], with "^" for each frame that the first step is earlier."""
    numbers = path.numbers()
    return sorted(
        f"{f.kind} {f.resource} {numbers.get(f.first, 'setup')}{'^' * f.frames_apart}>{numbers[f.second]}"
        if f.kind.is_hazard
        else f.text
        for f in analyze(path, waste=False).faults
    )


def texts(path, kind):
    return [finding.text for finding in analyze(path).findings if finding.kind == kind]
