"""The calls of a group or of a step, as stacks of frames and in words. No Qt."""

from collections import Counter
from itertools import takewhile
from typing import NamedTuple

from barrierlab.analysis.groups import Call, Group, calls_of
from barrierlab.analysis.sites import Sites
from barrierlab.api.source import is_runtime
from barrierlab.path.call_sites import CallSite, base_name
from barrierlab.path.describe import step_title
from barrierlab.path.model import Path
from barrierlab.path.steps import Step

_CALLS_OF_ROLE = 8
_DEEPEST = 32
_TITLES = {"culprit": "Change", "earlier": "Earlier", "later": "Later"}


class Stack(NamedTuple):
    title: str
    frames: tuple[CallSite, ...]
    telling: int  # the index of the frame that says most


def short(frame: CallSite) -> str:
    """As `str`, without the file's folders."""
    return str(frame.but(file=base_name(frame.file)) if frame.file else frame)


def chain(frames: tuple[CallSite, ...], most: int = 2) -> str:
    """Of a stripped module, the nearest caller that has a name is told too."""
    frames = frames[:1] + tuple(takewhile(lambda frame: not is_runtime(frame), frames[1:]))
    text = ", from ".join(map(short, frames[:most]))
    if not any(frame.function for frame in frames[:most]):
        text += next((f", under {short(frame)}" for frame in frames if frame.function), "")
    return text


def about(step: Step) -> str:
    """Its label and its pipeline. One without a name is called by its number."""
    pipeline = step.pipeline and f"pipeline {step.pipeline.removeprefix('pipeline ')}"
    return " · ".join(filter(None, [step.label and f"“{step.label}”", pipeline]))


def site_line(path: Path, group: Group) -> str:
    """For a group's card. It takes no analysis of the other steps."""
    finding = group.findings[0]
    if finding.at is None:
        return ""
    site = finding.at.site
    steps = [step for step in map(path.step, (site.uses[0], finding.second or 0)) if step]
    name = vars(steps[0]).get("created_at" if site.created else "site") if steps else None
    stack = path.sites[name].stack if name and name in path.sites else site.frames
    place = "Render pass made in " * site.created + chain(stack, max(2, min(len(site.frames), 4)))
    return " · ".join(filter(None, [place, about(steps[-1]) if steps else ""]))


def _stack(path: Path, heading: str, step: Step, frames: tuple[CallSite, ...], telling: int) -> Stack:
    parts = [f"{heading}: {short(frames[telling])}", path.places()[step.id], about(step)]
    return Stack(" · ".join(filter(None, parts)), frames[:_DEEPEST], telling)


def _of_call(path: Path, call: Call, group: Group) -> Stack:
    """The code to change is the site's outermost frame: a helper beneath it serves others too."""
    at, is_culprit = group.findings[0].at, call.role == "culprit"
    role = "At" if is_culprit and not group.advice else _TITLES[call.role]
    depth = len(at.site.frames) if at and is_culprit else 1
    heading = role + " (render pass)" * call.created
    return _stack(path, heading, call.step, call.stack, min(depth, _DEEPEST) - 1)


def of_group(path: Path, group: Group) -> tuple[Stack, ...]:
    seen, stacks = Counter[str](), []
    for call in calls_of(Sites(path), group.findings):
        seen[call.role] += 1
        if seen[call.role] <= _CALLS_OF_ROLE:
            stacks.append(_of_call(path, call, group))
    return tuple(stacks)


def of_step(path: Path, step: Step) -> tuple[Stack, ...]:
    names = {step_title(step): step.site, "Its render pass is made in": vars(step).get("created_at")}
    known = (
        (heading, path.sites[name].stack) for heading, name in names.items() if name and name in path.sites
    )
    return tuple(_stack(path, heading, step, frames, 0) for heading, frames in known if frames)
