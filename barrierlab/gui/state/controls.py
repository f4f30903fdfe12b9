"""How the user wants the path run: on what, under which checks, and with what in view."""

from typing import NamedTuple

from PySide6.QtCore import QObject, Signal

from barrierlab.path.parts import Ref
from barrierlab.runtime.worker.messages import Validation


class ViewTarget(NamedTuple):
    """Where live frames go: a native window, or else back as pictures."""

    window: int | None
    extent: tuple[int, int]


class Controls(QObject):
    changed = Signal()
    frame_requested = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.running = True
        self.device: str | None = None  # as `Worker` takes it
        self.validation = Validation.SYNC
        self.view: Ref | None = None  # None: what the path presents or last writes
        self.read_back = False  # show read-back frames even where the worker could present
        self.target: ViewTarget | None = None
        self.restarts = 0
        self._holders: set[object] = set()

    @property
    def held(self) -> bool:
        return bool(self._holders)

    def is_held_by(self, holder: object) -> bool:
        return holder in self._holders

    def set_running(self, running: bool) -> None:
        self._set("running", running)

    def set_device(self, device: str | None) -> None:
        self._set("device", device)

    def set_validation(self, validation: Validation) -> None:
        self._set("validation", validation)

    def set_view(self, view: Ref | None) -> None:
        self._set("view", view)

    def set_read_back(self, read_back: bool) -> None:
        self._set("read_back", read_back)

    def set_target(self, target: ViewTarget | None) -> None:
        if target != self.target:
            self.target = target
            self.frame_requested.emit()

    def restart(self) -> None:
        """New workers: for when what is installed has changed, or the user wants another try."""
        self._set("restarts", self.restarts + 1)

    def hold(self, holder: object) -> None:
        """Keeps live frames and checks off the device until `release`, so that a measurement has it alone."""
        self._holders.add(holder)
        self.changed.emit()

    def release(self, holder: object) -> None:
        self._holders.discard(holder)
        self.changed.emit()

    def _set(self, name: str, value: object) -> None:
        if getattr(self, name) != value:
            setattr(self, name, value)
            self.changed.emit()
