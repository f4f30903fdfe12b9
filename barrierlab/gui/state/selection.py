"""The one selection that every panel shows."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from PySide6.QtCore import QObject, Signal

from barrierlab.analysis.findings import Finding
from barrierlab.gui.state.document import Document
from barrierlab.path.mentions import Keys
from barrierlab.runtime.worker.messages import Message


class Selection(QObject):
    """It never names a step or resource that the document lacks, nor a finding of an older edit."""

    changed = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._suggests = False
        self.steps: tuple[int, ...] = ()
        self.keys: Keys = ()  # a part of `step`, such as ("barriers", 1)
        self.resource: str | None = None
        self.subject: Finding | Message | None = None
        self.is_suggested = False  # the window chose it for a capture, whose stream stays folded
        document.replaced.connect(self.clear)
        document.changed.connect(self._prune)

    @property
    def step(self) -> int | None:
        """The step that editors show: the last one chosen."""
        return self.steps[-1] if self.steps else None

    def clear(self) -> None:
        self._set((), (), None, None)

    def select_steps(self, ids: Iterable[int], keys: Keys = ()) -> None:
        self._set(self._existing(ids), keys, self.resource, None)

    def select_resource(self, name: str | None) -> None:
        self._set(self.steps, self.keys, name, None)

    def select_subject(self, subject: Finding | Message, focus: int | None = None, keys: Keys = ()) -> None:
        """Selects a finding or message with its two steps and its resource. Editors show `focus`."""
        if isinstance(subject, Finding):
            pair = (subject.first, subject.second)
        else:
            pair = (subject.prior_step, subject.step)
        ids = [*(id for id in pair if id != focus), focus]
        self._set(self._existing(ids), keys, subject.resource, subject)

    @contextmanager
    def suggesting(self, suggests: bool) -> Iterator[None]:
        self._suggests = suggests
        try:
            yield
        finally:
            self._suggests = False

    def _existing(self, ids: Iterable[int | None]) -> tuple[int, ...]:
        known = self._document.path.positions()
        return tuple(id for id in dict.fromkeys(ids) if id is not None and id in known)

    def _prune(self) -> None:
        steps = self._existing(self.steps)
        with self.suggesting(self.is_suggested):
            self._set(steps, self.keys if steps[-1:] == self.steps[-1:] else (), self.resource, None)

    def _set(
        self, steps: tuple[int, ...], keys: Keys, resource: str | None, subject: Finding | Message | None
    ) -> None:
        path = self._document.path
        if resource and resource not in path.buffers and not path.image(resource):
            resource = None
        new = steps, keys, resource, subject, self._suggests
        if new != (self.steps, self.keys, self.resource, self.subject, self.is_suggested):
            self.steps, self.keys, self.resource, self.subject, self.is_suggested = new
            self.changed.emit()
