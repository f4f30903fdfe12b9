"""The API's functions for pasted text. Their readers are loaded at the first call."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from barrierlab.errors import BadInput
from barrierlab.spec.names import suggestion

if TYPE_CHECKING:
    from barrierlab.importers.messages import Hazard
    from barrierlab.importers.source import Pasted


def read_paste(text: str, answers: Mapping[str, str | int] | None = None, *, name: str = "paste") -> "Pasted":
    """Reads barriers, subpass dependencies and submits in C, C++ or Rust.

    `answers` settle the result's `questions`, by key. `name` is for errors.
    """
    from barrierlab.importers.source import read_barriers

    pasted = read_barriers(text, name, {key: str(answer) for key, answer in (answers or {}).items()})
    keys = [question.key for question in pasted.questions]
    for key in answers or ():
        if key not in keys:
            hint = suggestion(key, keys) or (f" It has {', '.join(keys[:12])}." if keys else "")
            raise BadInput(f"With these answers, {name} has no question {key!r}.{hint}")
    return pasted


def read_messages(text: str, *, name: str = "paste") -> "tuple[Hazard, ...]":
    """The distinct hazards of a validation log, each with a small path and its repair."""
    from barrierlab.importers.messages import read_log

    return read_log(text, name)
