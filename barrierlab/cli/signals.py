"""For the commands that run a user's program, and so must tidy up however they are told to end."""

import contextlib
import signal
from collections.abc import Callable, Iterator

_ENDINGS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextlib.contextmanager
def on_ending(handler: Callable[..., object]) -> Iterator[None]:
    """Handles Ctrl+C, `kill` and a closed terminal. A signal that is ignored, as under `nohup`, stays so."""
    heard = [number for number in _ENDINGS if signal.getsignal(number) != signal.SIG_IGN]
    earlier = {number: signal.signal(number, handler) for number in heard}
    try:
        yield
    finally:
        for number, previous in earlier.items():
            if signal.getsignal(number) is handler:
                signal.signal(number, previous)


def ending_as_by_ctrl_c() -> contextlib.AbstractContextManager[None]:
    handler = signal.getsignal(signal.SIGINT)
    return on_ending(handler if callable(handler) else signal.default_int_handler)
