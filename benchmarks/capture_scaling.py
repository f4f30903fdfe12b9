"""How the import of a capture scales with its length. Run it from the checkout's root:

    python -m benchmarks.capture_scaling

It exits 1 if ten times the capture costs more than 15 times the time, or if importing one frame of it takes
more than 1.5 times the memory.
"""

import pathlib
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable

from barrierlab.importers.capture import open_capture
from tests.importers.script import Script, masks

FRAMES, DISPATCHES = 20, 100


def write_capture(file: pathlib.Path, frames: int) -> None:
    """Each frame makes its own buffers, command buffer and fence, and frees them, as engines do."""
    script = Script()
    between = masks("COMPUTE_SHADER", "SHADER_WRITE", "COMPUTE_SHADER", "SHADER_READ SHADER_WRITE")
    with file.open("w") as stream:
        for _ in range(frames):
            buffers = [script.buffer(f"transient {n}") for n in range(20)]
            script.write(script.compute("STORAGE_BUFFER", "STORAGE_BUFFER"), *buffers[:2])
            for n in range(DISPATCHES):
                script.cmd("Dispatch")
                script.copy(buffers[2], buffers[3 + n % 17])
                script.barrier(between)
            commands, fence = script.end(), script.new("Fence")
            script.submit(commands, fence=fence)
            script.call("WaitForFences", pFences=[fence], waitAll=True)
            script.call("FreeCommandBuffers", commandPool=1, pCommandBuffers=[commands])
            for buffer in buffers:
                script.call("DestroyBuffer", buffer=buffer)
            script.end_frame()
            stream.write(script.text)
            script.records.clear()


def seconds(work: Callable[[], object]) -> float:
    def once() -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(once() for _ in range(2))


def peak_bytes(work: Callable[[], object]) -> int:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def measure(file: pathlib.Path, frames: int) -> dict[str, float]:
    write_capture(file, frames)
    with open_capture(file) as capture:
        return {
            "file, MB": file.stat().st_size / 1e6,
            "list the frames, s": seconds(capture.frames),
            "import the last frame, s": seconds(lambda: capture.load(frames, frames)),
            "import half of the frames, s": seconds(lambda: capture.load(1, frames // 2)),
            "list the frames, peak MB": peak_bytes(capture.frames) / 1e6,
            "import the last frame, peak MB": peak_bytes(lambda: capture.load(frames, frames)) / 1e6,
        }


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        short, long = (measure(pathlib.Path(folder, "capture.jsonl"), FRAMES * n) for n in (1, 10))
    print(f"{'':32}{FRAMES:>4} frames{FRAMES * 10:>5} frames   ratio")
    for name in short:
        print(f"{name:32}{short[name]:11.2f}{long[name]:12.2f}{long[name] / short[name]:8.1f}")
    return int(any(long[name] / short[name] > (1.5 if "peak" in name else 15) for name in short))


if __name__ == "__main__":
    sys.exit(main())
