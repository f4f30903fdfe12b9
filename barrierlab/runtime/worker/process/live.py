"""Runs the live view. A path that presents does so in the window; any other is read back and shown."""

import contextlib

from barrierlab.analysis.compile.frame import Frame, steps_with_other_masks
from barrierlab.errors import BadInput, LabError, Refused, Unavailable
from barrierlab.lowering.program import Lowering
from barrierlab.path import steps as ops
from barrierlab.path.describe import ref_text
from barrierlab.path.memory import ImageRange
from barrierlab.path.model import Path
from barrierlab.path.parts import Ref
from barrierlab.runtime.gpu.api import OUT_OF_DATE, SURFACE_LOST, VulkanError
from barrierlab.runtime.gpu.run import Run
from barrierlab.runtime.gpu.surfaces import Surface, window_surface
from barrierlab.runtime.gpu.swapchain import Swapchains, can_present, surface_extent
from barrierlab.runtime.worker.messages import Picture, Shown
from barrierlab.runtime.worker.pictures import picture, shrunk
from barrierlab.runtime.worker.process.bench import Bench
from barrierlab.runtime.worker.process.hashing import as_contents
from barrierlab.runtime.worker.process.screen import Screen
from barrierlab.spec.enums import Aspect

_ATTEMPTS = 3  # at a window that keeps changing size, before its frames are read back instead
_BUFFER_BYTES = 4 << 20  # shown of one buffer
_BLANK = Picture(1, 1, bytes((14, 17, 26, 255)))


def _usual_view(path: Path) -> Ref | None:
    """The swapchain, else an image that is read back, else what the frame writes last: an image if any."""
    for step in path.steps:
        if isinstance(step, ops.Present) and not step.disabled:
            return step.image
    if image := next((ref for ref in path.readback if ref.name in path.images), None):
        return image
    written = [
        use.part for _, found in Frame(path).streams[1] for use in found if use.writes and not use.discards
    ]
    for part in reversed(written):
        if isinstance(part, ImageRange) and not part.aspects & (Aspect.DEPTH | Aspect.STENCIL):
            return Ref(name=part.name, mip=part.mip, layer=part.layer)
    return Ref(name=written[-1].name) if written else None


def _one_plane(path: Path, view: Ref) -> Ref:
    if view.name in path.buffers:
        return view.but(size=min(view.size or path.buffers[view.name].size - view.offset, _BUFFER_BYTES))
    return view.but(mip=view.mip or 0, mips=None, layer=view.layer or 0, layers=None)


class Live:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._path = Path()
        self._animation = 0
        self._window: int | None = None
        self._surface: Surface | None = None
        self._screen: Screen | None = None
        self._run: Run | None = None
        self._lowering: Lowering | None = None
        self._built_for: object = None
        self._caption = ""

    def load(self, path: Path) -> None:
        """After an edit of masks alone, the run starts again with the same resources and swapchain."""
        steps, self._path = steps_with_other_masks(self._path, path), path
        run, lowering = self._run, self._lowering
        with contextlib.suppress(LabError):  # the next frame says why
            if run and lowering and self._built_for and steps is not None and lowering.follow(steps):
                self._bench.check(lowering.program)
                if lowering.program.restartable:
                    run.edit(lowering.program)
                    run.start(self._bench.alive)
                    return
        self._stop()

    def _stop(self) -> None:
        run, screen, self._run, self._screen, self._built_for = self._run, self._screen, None, None, None
        if run:
            run.close()
        if screen:
            screen.close()

    def _attach(self, window: int | None) -> None:
        if window == self._window:
            return
        self.close()
        self._window = window
        with contextlib.suppress(Unavailable):
            self._surface = window_surface(self._bench.instance, window) if window else None

    def _direct(self, surface: Surface, extent: tuple[int, int]) -> tuple[Lowering, Swapchains] | None:
        """None where the path cannot present at this size, or to this surface."""
        path = self._path
        with contextlib.suppress(Refused, BadInput, Unavailable):
            lowering = self._bench.lowering(path.but(swapchain_extent=extent), early_signals=True)
            program = lowering.program
            if path.repeat and [chain.image.extent for chain in program.swapchains] == [extent]:
                return lowering, Swapchains.on(self._bench.device_for(program), [surface], program)
        return None

    def _build(self, surface: Surface | None, extent: tuple[int, int], view: Ref | None) -> None:
        bench, path = self._bench, self._path
        self._stop()
        viewed = view or _usual_view(path)
        direct = (
            self._direct(surface, extent)
            if surface and viewed and viewed.name in path.swapchain_images
            else None
        )
        if direct:
            self._lowering, program = direct[0], direct[0].program
            self._run = Run(bench.device_for(program), program, (), direct[1])
            self._caption = "swapchain, presented"
        else:
            readback = (_one_plane(path, viewed),) if viewed else ()
            self._lowering = bench.lowering(path.but(readback=readback), hashed=True, early_signals=True)
            program = self._lowering.program
            self._run = Run(bench.device_for(program), program, ())
            nothing = program.unreadable or "The frame writes nothing to show."
            self._caption = f"{ref_text(viewed)}, read back" if viewed and program.hashed else nothing
            main = self._run.queues[ops.MAIN_QUEUE].family
            with contextlib.suppress(Unavailable):
                if surface and can_present(bench.device, surface, [main]):
                    self._screen = Screen(bench.device, surface, extent)
        self._start(self._run)

    def _start(self, run: Run) -> None:
        run.start(self._bench.alive)
        run.prepare()

    def _frame(self) -> Run:
        run = self._run
        assert run
        if run.frames and not self._path.repeat and run.program.restartable:
            run.start(self._bench.alive)
        elif run.frames and not self._path.repeat:
            run.finish()
            self._run = Run(self._bench.device_for(run.program), run.program, ())
            run.close()
            self._start(run := self._run)
        run.frame(self._animation)
        self._animation += 1
        return run

    def _next(self, extent: tuple[int, int]) -> Shown:
        run = self._frame()
        run.finish()
        program, last = run.program, None
        if not run.presents:
            last = picture(as_contents(program, run.read_back())[0]) if program.hashed else _BLANK
        if last and self._screen:
            self._screen.show(last)
        sent = shrunk(last, extent) if last and not self._screen else None
        return Shown(program.path.swapchain_extent, self._caption, sent)

    def _show(self, surface: Surface | None, wished: tuple[int, int], view: Ref | None) -> Shown:
        extent = surface_extent(self._bench.device, surface, wished) if surface else wished
        surface = surface if min(extent) > 0 else None
        wanted = surface and (surface, extent), view
        try:
            if self._built_for != wanted:
                self._build(surface, extent, view)
                self._built_for = wanted
            return self._next(extent)
        except Exception:
            self._built_for = None
            raise

    def show(self, window: int | None, extent: tuple[int, int], view: Ref | None) -> Shown:
        self._attach(window)
        for _ in range(_ATTEMPTS):
            try:
                return self._show(self._surface, extent, view)
            except VulkanError as error:
                if error.result not in (OUT_OF_DATE, SURFACE_LOST):
                    raise
        return self._show(None, extent, view)

    def close(self) -> None:
        self._stop()
        if self._surface:
            self._surface.close()
        self._window = self._surface = None
