"""Leads from a group of a capture to the program's code: its calls, their source lines, and the repair."""

import pathlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from barrierlab.analysis.advice import Declare, follow
from barrierlab.analysis.findings import Report
from barrierlab.analysis.groups import Call, Group
from barrierlab.analysis.sites import Frames, without_runtime
from barrierlab.analysis.sites import is_runtime as is_runtime
from barrierlab.errors import LabError
from barrierlab.path.call_sites import CallSite, printable
from barrierlab.path.model import Path

_DEEPEST = 8
_FRAMES_IN_LINE = 4
_CALLS_OF_ROLE = 3
_LARGEST_SOURCE = 32 << 20
_LONGEST_LINE = 400
_TITLES = {"culprit": "Change", "earlier": "Earlier", "later": "Later"}


class SiteInfo(CallSite):
    """A frame of a call in a group. `depth` is 0 for the Vulkan call, 1 for its caller, and so on."""

    role: str = ""
    depth: int = 0
    label: str | None = None
    pipeline: str | None = None


def shown_frames(call: Call) -> Frames:
    """Those that tell the call from others, and its further callers for as long as they are the program's."""
    stack, end = call.stack, len(call.frames)
    while end < min(len(stack), _DEEPEST) and stack[end].file and stack[end].module == stack[end - 1].module:
        end += 1
    return without_runtime(stack[:end])[:_DEEPEST]


def site_infos(calls: Iterable[Call]) -> list[SiteInfo]:
    return [
        SiteInfo().but(
            **vars(frame),
            role=call.role,
            depth=depth,
            label=call.step.label or None,
            pipeline=call.step.pipeline,
        )
        for call in calls
        for depth, frame in enumerate(shown_frames(call))
    ]


def _call_text(call: Call) -> str:
    """In a stripped module, the nearest caller that has a name says most."""
    frames = shown_frames(call)[:_FRAMES_IN_LINE]
    text = ", from ".join(map(str, frames))
    if not any(frame.function for frame in frames):
        named = (frame for frame in call.stack if frame.function and not is_runtime(frame))
        text += next((f", under {frame}" for frame in named), "")
    step = call.step
    about = [f'"{step.label}"'] * bool(step.label) + [step.pipeline or ""] * bool(step.pipeline)
    return "the render pass made in " * call.created + text + (f" [{', '.join(about)}]" if about else "")


def call_lines(calls: Sequence[Call], is_advised: bool) -> Iterator[str]:
    """For the terminal. `calls` are in the order of their roles."""
    for role, grouped in groupby(calls, lambda call: call.role):
        own = list(grouped)
        is_plain = not is_advised if role == "culprit" else len(own) == len(calls)
        title = "At" if is_plain else _TITLES[role]
        yield from (f"{title}: {_call_text(call)}" for call in own[:_CALLS_OF_ROLE])
        if own[_CALLS_OF_ROLE:]:
            yield f"{title}: {len(own) - _CALLS_OF_ROLE:,} more"


class Excerpt(NamedTuple):
    first: int  # the number of the first of `lines`
    lines: tuple[str, ...]


def is_local(file: str) -> bool:
    """On Windows, merely to ask for a file on a share logs in to its host."""
    return not file.replace("\\", "/").startswith("//") and "\0" not in file


def excerpt(frame: CallSite, around: int) -> Excerpt | None:
    """The lines around a frame's own. A path may name any file, so only a local text file is read."""
    if not frame.file or not frame.line or not is_local(frame.file):
        return None
    file = pathlib.Path(frame.file)
    try:
        if not file.is_file() or not 0 < file.stat().st_size <= _LARGEST_SOURCE:  # those of /proc may block
            return None
        data = file.read_bytes()
    except (OSError, ValueError):
        return None
    first = max(frame.line - around, 1)
    lines = [] if b"\0" in data else data.splitlines()[first - 1 : frame.line + around]
    if first + len(lines) <= frame.line:
        return None
    texts = (line[:_LONGEST_LINE].decode(errors="replace").rstrip().expandtabs(4) for line in lines)
    return Excerpt(first, tuple(map(printable, texts)))


def repaired_code(path: Path, group: Group, to: str = "c") -> str | None:
    """The first finding's steps as the group's advice leaves them. None if it only deletes, or has none.

    `to` is a snippet's target. A legacy call stays one in C.
    """
    from barrierlab.exporters import render
    from barrierlab.path.legacy import is_legacy

    own = {edit.step for edit in group.findings[0].advice if not isinstance(edit, Declare)}
    edits = [edit for edit in group.advice if isinstance(edit, Declare) or edit.step in own]
    repaired = follow(path, edits)
    changed = [step for step in repaired.all_steps if step is not path.step(step.id)]
    if not changed:
        return None
    target = "c-legacy" if to == "c" and is_legacy(repaired, changed[0]) else to
    try:
        return render(repaired, target, [step.id for step in changed], Report(())).text
    except LabError:
        return None
