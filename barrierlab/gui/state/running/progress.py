"""Shows in the status bar how far a worker is with a slow request."""

import logging
from functools import partial

from barrierlab.gui.state.lab import Lab
from barrierlab.runtime.worker import client


class ProgressNotices(logging.Handler):
    """The worker's client logs its progress, from the thread that waits for it."""

    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self._lab = lab
        self._log = logging.getLogger(client.__name__)
        self._log.setLevel(logging.INFO)
        self._log.addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        self._lab.jobs.post(partial(self._lab.notify, record.getMessage()))

    def close(self) -> None:
        self._log.removeHandler(self)
        super().close()
