"""Lists the known false alarms that syncval could raise on a path, so that its program can tell them.

The program has no analysis. So each conflict that analysis finds safe is put to `analysis.syncval` here, as
the message that the layer would send about it.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from barrierlab.analysis.check import Analysis
from barrierlab.analysis.findings import Kind, Report
from barrierlab.analysis.syncval import compare
from barrierlab.exporters.layout import INDENT
from barrierlab.exporters.text import c_string
from barrierlab.path.model import Path
from barrierlab.path.steps import WaitEvent

_MOST_STEPS = 200  # it takes milliseconds for each conflict
_IDS = {Kind.RAW: "READ-{}-WRITE", Kind.WAR: "WRITE-{}-READ", Kind.WAW: "WRITE-{}-WRITE"}


class _Message(NamedTuple):
    id: str
    step: int
    prior_step: int
    resource: str
    text: str
    hazard: Kind
    at_submit: bool


def _possible_messages(path: Path) -> Iterator[_Message]:
    analysis = Analysis(path)
    for arc in analysis.arcs():
        sides = (side for side in analysis.sides(arc.second) if side.part.name == arc.resource)
        tail = " layout transition" * any(side.is_transition for side in sides)
        is_wait = isinstance(path.step(arc.second), WaitEvent)
        texts = ("vkCmdWaitEvents", "vkCmdWaitEvents submit_index") if is_wait else ("vkCmd", "vkQueueSubmit")
        for word, at_submit in product(("AFTER", "RACING"), (False, True)):
            id, text = f"SYNC-HAZARD-{_IDS[arc.kind].format(word)}", texts[at_submit] + tail
            yield _Message(id, arc.second, arc.first, arc.resource, text, arc.kind, at_submit)


def false_alarms(path: Path, report: Report) -> Iterator[str]:
    """As a C array. It is empty for a path that has a fault, or may have one."""
    is_clean = report.complete and not report.faults_as_stated
    messages = [*_possible_messages(path)] if is_clean and len(path.all_steps) <= _MOST_STEPS else []
    places, rows = path.places(), defaultdict[str, dict[str, None]](dict)
    for difference in compare(path, report, messages, None).differences if messages else ():
        said, reason = difference.message, difference.reason
        if reason and isinstance(said, _Message) and said.step in places and said.prior_step in places:
            where = c_string(f" at {places[said.step]} after {places[said.prior_step]}")
            row = f"{c_string(said.id)}, {where}, {str(said.at_submit).lower()}"
            rows[c_string(f"{reason.text} ({reason.versions})")][row] = None
    yield from (f"static const char reason_{n}[] = {why};" for n, why in enumerate(rows, 1))
    yield "static const FalseAlarm false_alarms[] = {"
    yield from (f"{INDENT}{{{row}, reason_{n}}}," for n, own in enumerate(rows.values(), 1) for row in own)
    yield f"{INDENT}{{0}},"
    yield "};"
