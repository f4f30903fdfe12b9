"""The parts of a step that hold masks: barrier entries, subpass dependencies, waits and signals. No Qt."""

from typing import NamedTuple

from barrierlab.path import steps as ops
from barrierlab.path.commands.generic import Command
from barrierlab.path.commands.transfers import WriteBufferMarker
from barrierlab.path.describe import ref_text
from barrierlab.path.mentions import Keys
from barrierlab.path.model import Path
from barrierlab.path.short_form import set_of


class Part(NamedTuple):
    title: str
    owner: ops.Step  # the step that holds the masks: for a wait_event, its set_event
    keys: Keys  # from `owner` to the record with the masks
    column: str = ""  # the heading of a lone column; empty where the record has all four masks


def parts_of(path: Path, step: ops.Step | None) -> list[Part]:
    match step:
        case ops.WaitEvent(barriers=()):
            return parts_of(path, set_of(path, step))
        case ops.Barrier() | ops.SetEvent() | ops.WaitEvent():
            titles = (ref_text(entry.resource) if entry.resource else "global" for entry in step.barriers)
            return [Part(title, step, ("barriers", n)) for n, title in enumerate(titles)]
        case ops.BeginRenderPass():
            return [
                Part(f"{d.src} > {d.dst}", step, ("dependencies", n)) for n, d in enumerate(step.dependencies)
            ]
        case ops.Submit():
            return [
                Part(f"{verb} {use.semaphore}", step, (verb, n), verb)
                for verb, uses in (("wait", step.wait), ("signal", step.signal))
                for n, use in enumerate(uses)
            ]
        case Command():
            return [Part(ref_text(each), step, ("accesses", n), "in") for n, each in enumerate(step.accesses)]
        case ops.ResetEvent() | WriteBufferMarker():
            return [Part("stage", step, (), "after")]
    return []
