"""Invalid usage, waits that can never end, and reads of undefined contents."""

from dataclasses import replace

from barrierlab.analysis.findings import Finding
from barrierlab.analysis.validity import (
    attachments,
    barriers,
    declarations,
    shaders,
    structure,
    subpasses,
    transfers,
)
from barrierlab.analysis.validity.contents import Contents
from barrierlab.analysis.validity.events import Events
from barrierlab.analysis.validity.log import SETUP, Log
from barrierlab.analysis.validity.queues import Queues, Stream, streams_of
from barrierlab.path.model import Path

_STEP_RULES = (
    barriers.problems,
    transfers.problems,
    shaders.problems,
    attachments.problems,
    subpasses.problems,
)


def check(path: Path, streams: tuple[Stream, Stream] | None = None) -> list[Finding]:
    """`streams` holds the setup and the frame, for a caller that has walked them already."""
    setup, frame = streams or streams_of(path)
    log = Log(path)
    for problem in declarations.problems(path, frame):
        log.add(None, problem)
    for stream, repeats in ((setup, True), (frame, path.repeat)):
        structure.check(path, stream, repeats, log)
        for placed, found in stream:
            for rule in _STEP_RULES:
                for problem in rule(path, placed, found):
                    log.add(placed.step.id, problem)

    # The second frame starts as every later one does, but semaphores come round only after a full flight.
    in_the_steps = len(log.findings)
    queues, contents = Queues(path, setup, frame, log), Contents(path, log)
    for number in range(SETUP, path.frames_in_flight + 1 if path.repeat else 1):
        log.frame = number
        executed = queues.run(number)
        if number <= 0:
            Events(path, log).run(executed)
        if number <= 1:
            contents.run(executed)
        if 0 <= number <= 1:
            contents.read_back()
    return log.findings[:in_the_steps] + [replace(f, when_run=True) for f in log.findings[in_the_steps:]]
