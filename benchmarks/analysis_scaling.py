"""How the cost of `check` grows from 1,000 to 10,000 steps, and what the thirteen cost with grid hints.

Run with `python -m benchmarks.analysis_scaling [SHAPE...]`. Exits 1 if ten times the steps cost more than
15 times the time or the memory, or if one of the thirteen takes longer than a display frame.
"""

import gc
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, islice

from barrierlab.analysis.check import Analysis, analyze
from barrierlab.collector import collect_rarely
from barrierlab.path import steps as ops
from barrierlab.path.commands.passes import Attachment, Subpass, SubpassDependency
from barrierlab.path.commands.shaders import FragmentUses
from barrierlab.path.model import Buffer, Image, Path, Queue, Semaphore
from barrierlab.path.parts import Entry, Ref, SemaphoreUse
from barrierlab.path.presets import library
from barrierlab.spec.tables import Access, Layout, Stage

SIZES = (1_000, 10_000)
MOST_GROWTH = 15
FRAME_MS = 16
FIELDS = ("src_stage", "src_access", "dst_stage", "dst_access")

WRITTEN = Stage.COMPUTE_SHADER, Access.SHADER_STORAGE_WRITE
READ = Stage.COMPUTE_SHADER, Access.SHADER_STORAGE_READ
ANY = Stage.ALL_COMMANDS, Access.MEMORY_READ | Access.MEMORY_WRITE
DRAWN = Stage.COLOR_ATTACHMENT_OUTPUT, Access.COLOR_ATTACHMENT_WRITE
SAMPLED = Stage.FRAGMENT_SHADER, Access.SHADER_SAMPLED_READ

Steps = Iterator[ops.Step]
Half = tuple[Stage, Access]


def masks(src: Half, dst: Half) -> dict[str, Stage | Access]:
    return dict(zip(FIELDS, (*src, *dst), strict=True))


def barrier(src: Half, dst: Half, resource: Ref | None = None) -> ops.Barrier:
    return ops.Barrier(barriers=(Entry(**masks(src, dst), resource=resource),))


def buffer(n: int) -> Ref:
    return Ref(name=f"b{n}")


def work(read: Ref | None, written: Ref | None) -> ops.Dispatch:
    return ops.Dispatch(storage_read=(read,) if read else (), storage_write=(written,) if written else ())


def many_resources(size: int) -> Steps:
    """All writes, then a barrier for each, then all reads: every conflict spans most of the frame."""
    buffers = [buffer(n) for n in range(size // 3)]
    yield from (work(None, ref) for ref in buffers)
    yield from (barrier(WRITTEN, READ, ref) for ref in buffers)
    yield from (work(ref, None) for ref in buffers)


def many_readers(size: int) -> Steps:
    yield from (work(None, buffer(0)), barrier(WRITTEN, READ))
    yield from (work(buffer(0), buffer(n)) for n in range(1, size - 3))
    yield from (barrier(READ, WRITTEN), work(None, buffer(0)))


def many_ranges(size: int) -> Steps:
    """One buffer, written in pieces and read as a whole after each."""
    for n in count():
        piece = Ref(name="b0", offset=16 * n, size=16)
        yield from (work(None, piece), barrier(WRITTEN, READ, piece), work(buffer(0), None))
        yield barrier(READ, (Stage.COMPUTE_SHADER, Access.NONE))


def full_barriers(size: int) -> Steps:
    for n in count():
        yield from (barrier(ANY, ANY), barrier(ANY, ANY), work(buffer(n % 7), buffer((n + 1) % 7)))


def many_hazards(size: int) -> Steps:
    for n in count():
        yield from (work(buffer(n % 50), buffer((n + 1) % 50)), barrier(DRAWN, READ, buffer(n % 50)))


def many_submits(size: int) -> Steps:
    for n in count():
        yield work(buffer(n), buffer(n + 1))
        yield ops.Submit(
            queue=("main", "other")[n % 2],
            wait=(SemaphoreUse(semaphore="order", stage=Stage.COMPUTE_SHADER, value=n),),
            signal=(SemaphoreUse(semaphore="order", stage=Stage.ALL_COMMANDS, value=n + 1),),
        )


def taking_turns(size: int) -> Steps:
    """Two queues signal one timeline, so valid usage rests on their stages and on the barriers between."""
    stages = Stage.COMPUTE_SHADER | Stage.ALL_TRANSFER
    for n in count():
        yield from (work(buffer(2 * n), buffer(2 * n + 1)), barrier(ANY, ANY))
        yield work(buffer(2 * n + 1), buffer(2 * n + 2))
        yield ops.Submit(
            queue=("main", "other")[n % 2],
            wait=(SemaphoreUse(semaphore="order", stage=stages, value=n),),
            signal=(SemaphoreUse(semaphore="order", stage=stages, value=n + 1),),
        )


def barriers_in_passes(size: int) -> Steps:
    """Each pass reads its own pixels behind a barrier, and has a submit of its own."""
    read = Stage.FRAGMENT_SHADER, Access.INPUT_ATTACHMENT_READ
    own = SubpassDependency(src=0, dst=0, by_region=True, **masks(DRAWN, read))
    into = SubpassDependency(**masks(ANY, ANY))
    image = Ref(name="i0", layout=Layout.GENERAL)
    while True:
        yield ops.BeginRenderPass(
            attachments=(Attachment(name="i0"),),
            subpasses=(Subpass(color=(image,), input=(image,)),),
            dependencies=(into, own),
        )
        yield from (ops.Draw(), barrier(DRAWN, read).but(by_region=True))
        yield from (
            ops.Draw(fragment=FragmentUses(input=(Ref(name="i0"),)), unwritten=("i0",)),
            ops.EndRenderPass(),
        )
        yield from (ops.Submit(), barrier(ANY, ANY), work(None, buffer(0)))


def many_events(size: int) -> Steps:
    numbers = range(size // 4)
    for n in numbers:
        yield work(None, buffer(n))
        yield ops.SetEvent(event=f"e{n}", barriers=barrier(WRITTEN, READ, buffer(n)).barriers)
    for n in numbers:
        yield from (ops.WaitEvent(event=f"e{n}"), work(buffer(n), None))


def many_passes(size: int) -> Steps:
    """Each pass samples what the one before it drew."""
    into = SubpassDependency(**masks((Stage.FRAGMENT_SHADER, Access.NONE), DRAWN))
    out = SubpassDependency(src=0, dst="external", **masks(DRAWN, SAMPLED))
    for n in count():
        target = Attachment(name=f"i{n % 2}", final_layout=Layout.SHADER_READ_ONLY_OPTIMAL)
        yield ops.BeginRenderPass(attachments=(target,), dependencies=(into, out))
        yield from (ops.Draw(fragment=FragmentUses(sampled=(Ref(name=f"i{1 - n % 2}"),))) for _ in range(2))
        yield ops.EndRenderPass()


SHAPES: dict[str, tuple[Callable[[int], Steps], int]] = {  # with the frames in flight
    shape.__name__: (shape, frames)
    for shape, frames in (
        *((shape, 1) for shape in (many_resources, many_readers, many_ranges, many_events, many_submits)),
        *((shape, 1) for shape in (taking_turns, barriers_in_passes)),
        *((shape, 2) for shape in (full_barriers, many_hazards, many_passes)),
    )
}


def build(name: str, size: int) -> Path:
    shape, frames = SHAPES[name]
    steps = tuple(islice(shape(size), size))
    dispatches = (step for step in steps if isinstance(step, ops.Dispatch))
    names = {ref.name for step in dispatches for ref in (*step.storage_read, *step.storage_write)}
    return Path(
        frames_in_flight=frames,
        steps=steps,
        buffers=dict.fromkeys(names, Buffer(size=16 * size)),
        images=dict.fromkeys(("i0", "i1"), Image(extent=(64, 64), layout=Layout.SHADER_READ_ONLY_OPTIMAL)),
        semaphores={"order": Semaphore(type="timeline")},
        queues={"other": Queue()},
    )


def seconds(action: Callable[[], object], repeats: int) -> float:
    def once() -> float:
        gc.collect()
        start = time.process_time()
        action()
        return time.process_time() - start

    return min(once() for _ in range(repeats))


def peak_bytes(path: Path) -> int:
    gc.collect()
    tracemalloc.start()
    analyze(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def all_hints(analysis: Analysis, step: ops.Barrier) -> None:
    for index in range(len(step.barriers)):
        for field in FIELDS:
            analysis.hints(step.id, ("barriers", index, field))
        for field in ("old_layout", "new_layout"):
            analysis.layout_hints(step.id, ("barriers", index, field))


def barriers_of(path: Path) -> list[ops.Barrier]:
    return [step for step in path.steps if isinstance(step, ops.Barrier)]


def scales(name: str) -> bool:
    small, large = (build(name, size) for size in SIZES)
    times = seconds(lambda: analyze(small), 3), seconds(lambda: analyze(large), 2)
    peaks = peak_bytes(small), peak_bytes(large)
    analysis = Analysis(large)
    report, calls = analysis.report(), barriers_of(large)
    hints = f"{1000 * seconds(lambda: all_hints(analysis, calls[len(calls) // 2]), 1):.0f}" if calls else "-"
    growth = times[1] / times[0], peaks[1] / peaks[0]
    print(
        f"{name:16}{times[0]:9.3f}{times[1]:9.3f}{growth[0]:7.1f}{peaks[0] / 1e6:9.1f}{peaks[1] / 1e6:9.1f}"
        f"{growth[1]:7.1f}{len(report.faults):8}{len(report.findings) - len(report.faults):8}{hints:>10}"
    )
    return max(growth) <= MOST_GROWTH


def with_hints(path: Path, step: ops.Barrier) -> None:
    analysis = Analysis(path)
    analysis.report()
    all_hints(analysis, step)


def fits_a_frame() -> bool:
    """After an edit, the window needs the report and the grids of the selected step."""
    thirteen = [preset for preset in library() if preset.group == "thirteen"]
    costs = {
        preset.name: max(
            seconds(partial(with_hints, preset.path, step), 5) for step in barriers_of(preset.path)
        )
        for preset in thirteen
    }
    print("\nAnalysis and the hints of one barrier step, slowest step, in ms:")
    print(", ".join(f"{name} {1000 * cost:.1f}" for name, cost in costs.items()))
    return 1000 * max(costs.values()) <= FRAME_MS


if __name__ == "__main__":
    collect_rarely(short_lived=True)
    print(f"CPU seconds and peak MB of analysis with waste, at {SIZES[0]:,} and {SIZES[1]:,} steps:")
    titles = "small s", "large s", "times", "small MB", "large MB", "times", "faults", "others", "hints ms"
    print(f"{'shape':16}" + "".join(map(str.rjust, titles, (9, 9, 7, 9, 9, 7, 8, 8, 10))))
    results = [scales(name) for name in sys.argv[1:] or SHAPES]
    sys.exit(not (fits_a_frame() and all(results)))
