"""The paths that are exported: every preset, every case, and what those lack."""

from functools import partial

from barrierlab.exporters import render
from barrierlab.path import steps as ops
from barrierlab.path.commands.passes import Target
from barrierlab.path.model import Buffer, Image, Path, Queue, Semaphore
from barrierlab.path.parts import Ref, SemaphoreUse
from barrierlab.path.presets import by_name
from barrierlab.spec.tables import Layout, Stage
from tests.engine.transfers import CLEAN
from tests.shaders.frames import EXPORTED
from tests.support import CASES, case, path_of, preset

THIRTEEN = [name for name, each in by_name().items() if each.group == "thirteen"]

# The calls and values that no preset makes.
ODDS_AND_ENDS = """
frames_in_flight = 2
readback = ["staging", "depth", "counts"]
setup = [
  { op = "update_buffer", dst = { name = "vertices", size = 64 }, value = 0x3F000000 },
  { op = "submit", signal = [{ semaphore = "clock", value = 1, stage = "ALL_COMMANDS" }] },
  { op = "host_wait", semaphore = "clock", value = 1 },
]
steps = [
  { op = "wait_idle" },
  { op = "host_write", dst = { name = "staging", offset = 3, size = 10 }, value = 0x11223344 },
  { op = "acquire", host_wait = true },
  { op = "barrier", by_region = true, barriers = [
    { resource = "swapchain", new_layout = "PRESENT_SRC_KHR" },
    { resource = "counts", new_layout = "TRANSFER_DST_OPTIMAL", dst_stage = "CLEAR", dst_access = "TRANSFER_WRITE" },
    { resource = "depth", new_layout = "TRANSFER_DST_OPTIMAL", dst_stage = "CLEAR", dst_access = "TRANSFER_WRITE" },
  ] },
  { op = "clear_image", dst = "counts", value = 0xFFFFFFF0 },
  { op = "clear_image", dst = "depth", value = 0x1234 },
  { op = "set_event", event = "half", api = "legacy", barriers = [{ src_stage = "CLEAR", dst_stage = "COPY" }] },
  { op = "wait_event", event = "half", api = "legacy" },
  { op = "barrier", barriers = [{ src_stage = "ALL_COMMANDS", dst_stage = "ALL_COMMANDS" }] },
  { op = "reset_event", event = "half", stage = "ALL_COMMANDS", api = "legacy" },
  { op = "begin_rendering", color = [{ name = "target", layout = "GENERAL" }] },
  { op = "draw", count = 2, vertex_buffer = [{ name = "vertices", size = 64 }, "vertices"] },
  { op = "draw", count = 2, indirect = "arguments" },
  { op = "end_rendering" },
  { op = "submit", api = "legacy", wait = [{ semaphore = "clock", value = -5, stage = "ALL_COMMANDS" }], signal = [{ semaphore = "clock", value = 2, stage = "ALL_COMMANDS" }] },
  { op = "wait_idle", queue = "main" },
  { op = "host_read", src = { name = "staging", offset = 4 } },
  { op = "present" },
]
semaphores.clock = { type = "timeline" }
[buffers]
staging = { size = 30, host_visible = true, per_frame = true }
vertices = { size = 128 }
arguments = { size = 16 }
[images]
counts = { format = "R32_UINT", extent = [4, 4], layers = 2 }
depth = { format = "D24_UNORM_S8_UINT", extent = [4, 4] }
target = { extent = [8, 8], layout = "GENERAL" }
"""  # noqa: E501


WAIT_BEFORE_SIGNAL = """
readback = ["out"]
steps = [
  { op = "copy", src = "a", dst = "out" },
  { op = "submit", wait = [{ semaphore = "filled", value = 1, stage = "COPY" }] },
  { op = "fill_buffer", dst = "a", value = 7 },
  { op = "submit", queue = "other", signal = [{ semaphore = "filled", value = 1, stage = "ALL_COMMANDS" }] },
]
buffers = { a = { size = 64, sharing = "concurrent" }, out = { size = 64 } }
semaphores.filled = { type = "timeline" }
queues.other = { family = "compute" }
"""

AFRESH = """
repeat = false
readback = ["sum"]
setup = [{ op = "fill_buffer", dst = "sum", value = 1 }]
steps = [{ op = "dispatch", storage = ["sum"] }]
buffers.sum = { size = 256 }
"""

HOSTILE = [
    *("a */ b", "/* c", 'say "hi"', "back\\", "tri??/", "%s%n", "\u202eright to left", "line\u2028break"),
    *("缓冲区", "纹理", "é", "e", "E", "1st", "_", "😀", "a b", "a_b", "a-b", "aB", "a_b_2", "x" * 200),
    *("x" * 199 + "y", "int", "class", "fn", "self", "Self", "linux", "errno", "NULL", "uint32_t", "vk", "h"),
    *("device", "main_queue", "fence 1", "fence_1", "commands_1", "pattern", "readback", "swapchain_images"),
]


def with_names(buffers, other, text):
    """Each buffer is filled and read back. The first one is then overwritten, with no barrier."""
    fills = [ops.FillBuffer(dst=Ref(name=name), value=n, label=name) for n, name in enumerate(buffers)]
    image, signal = f"{other}!", SemaphoreUse(semaphore=other, stage=Stage.ALL_COMMANDS)
    return Path(
        title=text,
        left_out=(text,),
        readback=tuple(Ref(name=name) for name in buffers),
        steps=(
            ops.Submit(queue=other, signal=(signal,)),
            *fills,
            ops.FillBuffer(dst=Ref(name=buffers[0])),
            ops.SetEvent(event=other),
            ops.BeginRendering(color=(Target(name=image),)),
            ops.EndRendering(),
            ops.Submit(wait=(signal,)),
            ops.HostWait(),
            ops.HostRead(src=Ref(name=buffers[-1])),
        ),
        buffers={name: Buffer(size=16, host_visible=True) for name in buffers},
        images={image: Image(extent=(4, 4), layout=Layout.COLOR_ATTACHMENT_OPTIMAL)},
        semaphores={other: Semaphore()},
        queues={other: Queue()},
    )


OWN = {
    "odds and ends": lambda: path_of(ODDS_AND_ENDS),
    "wait before signal": lambda: path_of(WAIT_BEFORE_SIGNAL),
    "afresh": lambda: path_of(AFRESH),
    "empty": Path,
    **EXPORTED,
    **{name: partial(CLEAN.get, name) for name in CLEAN},
    "hostile names": lambda: with_names(HOSTILE, "struct\\", "one\n#error two \\\n*/ three\x00??/"),
}
PATH_NAMES = [*by_name(), *(f"cases/{name}" for name in CASES), *OWN]


def named(name):
    if name in OWN:
        return OWN[name]()
    return case(name.removeprefix("cases/")) if name.startswith("cases/") else preset(name)


def every_snippet(target):
    """Of every path, and of each step of two paths alone, by a name for the compiler's messages."""
    found = {name: render(named(name), target).text for name in PATH_NAMES}
    for name in ("odds and ends", "swapchain_render_pass"):
        path = named(name)
        found |= {f"{name}, {place}": render(path, target, [id]).text for id, place in path.places().items()}
    return found
