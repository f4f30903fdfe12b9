"""Presents pictures that were read back. It is itself a small path."""

import numpy as np

from barrierlab.lowering.program import lower
from barrierlab.lowering.values import Handle
from barrierlab.path.reader import parse
from barrierlab.runtime.gpu.device import Device
from barrierlab.runtime.gpu.run import Run
from barrierlab.runtime.gpu.surfaces import Surface
from barrierlab.runtime.gpu.swapchain import Swapchains
from barrierlab.runtime.worker.messages import Picture

_BACKGROUND = (26, 17, 14, 255)  # blue, green, red, alpha
_PIXELS = Handle("VkBuffer", "pixels", declared=True, resource="pixels")
_UPLOAD = """
format = 1
steps = [
  { op = "acquire", signal = "acquired" },
  { op = "barrier", barriers = [{ src_stage = "COPY", dst_stage = "COPY", dst_access = "TRANSFER_WRITE",
    resource = "swapchain", new_layout = "TRANSFER_DST_OPTIMAL" }] },
  { op = "copy", src = "pixels", dst = "swapchain" },
  { op = "barrier", barriers = [{ src_stage = "COPY", src_access = "TRANSFER_WRITE",
    resource = "swapchain", old_layout = "TRANSFER_DST_OPTIMAL", new_layout = "PRESENT_SRC_KHR" }] },
  { op = "submit", wait = [{ semaphore = "acquired", stage = "COPY" }],
    signal = [{ semaphore = "copied", stage = "ALL_COMMANDS" }] },
  { op = "present", wait = "copied" },
  { op = "host_wait" },
]
buffers.pixels = { size = BYTES, host_visible = true }
semaphores = { acquired = {}, copied = { per = "image" } }
""".replace(",\n    ", ", ")


class Screen:
    def __init__(self, device: Device, surface: Surface, extent: tuple[int, int]) -> None:
        self._extent = extent
        path = parse(_UPLOAD.replace("BYTES", str(4 * extent[0] * extent[1]))).but(swapchain_extent=extent)
        program = lower(path)
        self._run = Run(device, program, (), Swapchains.on(device, [surface], program))
        self._run.start(lambda: None)

    def show(self, picture: Picture) -> None:
        """As large as fits, with square texels."""
        assert self._run.made
        (width, height), made = self._extent, self._run.made
        scale = min(width / picture.width, height / picture.height)
        columns, rows = (
            (np.arange(max(1, int(side * scale))) / scale).astype(np.intp)
            for side in (picture.width, picture.height)
        )
        source = np.frombuffer(picture.rgba, np.uint8).reshape(picture.height, picture.width, 4)
        target = made.resources.mapped[made.get(_PIXELS, 0, 0)].reshape(height, width, 4)
        top, left = (height - len(rows)) // 2, (width - len(columns)) // 2
        target[:] = _BACKGROUND
        target[top : top + len(rows), left : left + len(columns), :3] = source[rows][:, columns, 2::-1]
        self._run.frame()

    def close(self) -> None:
        self._run.close()
