"""The state of the user's program, its syncval answer and its cost, in words."""

import signal
from typing import NamedTuple

from barrierlab.gui.state.lab import Lab
from barrierlab.gui.state.program.session import Session, session_of
from barrierlab.gui.state.program.supervisor import Phase, Status
from barrierlab.gui.widgets.theme import Tone
from barrierlab.measure.cost import Figure
from barrierlab.runtime.worker.messages import Message
from barrierlab.trying.results import Timed
from barrierlab.words import plural

_AGAINST = "no edits"


class Said(NamedTuple):
    text: str
    tone: Tone
    detail: str = ""


def _ending(status: Status) -> str:
    code = status.exit_status
    if code is None:
        return "was ended"
    if code < 0:
        return f"was ended by a signal: {signal.strsignal(-code)}"
    return f"ended with status {code}" if code else "has ended"


def _edits(session: Session) -> tuple[str, Tone]:
    made, status = session.plan.value, session.status
    if session.plan.problem:
        return f"Your edits do not reach it. {session.plan.problem}", Tone.WARN
    if made is None:
        return "Checking your edits for all uses of their call sites…", Tone.ACCENT
    changes, tone = plural(len(made.changes), "change"), Tone.ACCENT
    if session.needs_restart:
        why = "It made those render passes or command buffers before. " * status.is_running
        text, tone = f"{why}Your edits reach it when it starts again.", Tone.WARN
    elif session.unrecorded and not session.is_settled:
        text = f"Waiting for it to record {changes}…"
    elif session.unrecorded:
        hint = "It may make those calls only at its start."
        hint = "If it was rebuilt, capture it again." if status.has_edits_from_start else hint
        text, tone = f"It has not recorded {session.unrecorded:,} of {changes}. {hint}", Tone.WARN
    elif made.changes:
        text = f"It {'runs' if status.is_running else 'ran'} with {changes}."
    elif made.skipped:
        text = ""
    elif status.is_running:
        text = "Tick a box or apply a repair, and it gets the edit at its next recording."
    else:
        text = "Edit a barrier, and run it again with the edit."
    if made.skipped:
        text, tone = (
            f"{text} {plural(len(made.skipped), 'edit')} skipped: {made.skipped[0].reason}",
            Tone.WARN,
        )
    return text.strip(), tone


def state(session: Session) -> Said:
    """For the strip above the panels."""
    assert session.launch
    name, status = session.launch.name, session.status
    title = f"{name} {'is running' if status.is_running else _ending(status)}"
    if session.problem:
        return Said(
            f"{name}: {'not run' if session.is_tied else 'nothing captured'}", Tone.BAD, session.problem
        )
    if session.is_starting:
        return Said(f"Starting {name}…", Tone.ACCENT, "The layers are made ready first.")
    if status.phase is Phase.AWAITING:
        detail = f"{plural(status.frames, 'frame')} so far. Bring it to the scene that you want."
        return Said(title, Tone.ACCENT, detail)
    if status.phase is Phase.RECORDING:
        detail = "A program that never presents is recorded for ten seconds."
        return Said(f"Capturing {name}…", Tone.ACCENT, f"{plural(status.frames, 'frame')} so far. {detail}")
    if session.is_busy:
        doing = (
            "A full trial runs it without and with your edits." if session.is_tied else "Reading the capture…"
        )
        return Said(f"Trying {name}…" if session.is_tied else title, Tone.ACCENT, doing)
    if session.unopened:
        return Said(title, Tone.WARN, "Its capture is not open yet.")
    if not session.is_tied:
        return Said(title, Tone.WARN, "The open path is not a capture of it, so it gets no edits.")
    detail, tone = _edits(session)
    return Said(title, Tone.BAD if status.exit_status else tone, detail)


def heard(session: Session) -> tuple[Message, ...]:
    """Only those that are about the edits as they are now."""
    if session.has_edits and session.status.messages is not None:
        return session.status.messages
    return (session.full_trial.after.messages or ()) if session.full_trial else ()


def syncval(lab: Lab) -> Said:
    session = session_of(lab)
    status, made, report = session.status, session.plan.value, lab.results.report.value
    frames, tried = status.since_edit, session.full_trial
    if tried and tried.after.messages is not None and not (session.has_edits and status.messages is not None):
        frames = tried.after.frames
    elif problem := session.problem or session.plan.problem:
        return Said("Not checked", Tone.WARN, problem)
    elif session.is_starting or made is None or (status.is_running and not status.frames):
        return Said("Checking…", Tone.MUTED)
    elif session.needs_restart:
        return Said("Your edits are not checked", Tone.WARN, "It has to start again to get them.")
    elif status.messages is None:
        return Said("Not checked", Tone.WARN, status.unchecked or "")
    elif not (session.is_settled or heard(session)):
        doing = ("Checking…", Tone.MUTED) if status.is_running else ("Too few frames to tell", Tone.WARN)
        return Said(*doing, f"{plural(frames, 'frame')} with these edits.")
    if messages := heard(session):
        hazards = sum(message.hazard is not None for message in messages)
        counts = {"hazard": hazards, "message": len(messages) - hazards}
        found = ", ".join(plural(count, noun) for noun, count in counts.items() if count)
        grave = hazards or any(message.severity == "error" for message in messages)
        return Said(f"{found} · {plural(frames, 'frame')}", Tone.BAD if grave else Tone.WARN)
    counted = f"In {plural(frames, 'frame')}."
    if skipped := tried.skipped if tried else made and made.skipped:
        return Said(f"Silent, with {plural(len(skipped), 'edit')} skipped", Tone.WARN, counted)
    if session.unrecorded and not tried:
        return Said(f"Silent, with {plural(session.unrecorded, 'change')} not recorded", Tone.WARN, counted)
    if status.exit_status:
        return Said("Silent, but the program failed", Tone.WARN, counted)
    if report and report.faults:
        return Said("Silent, but analysis disagrees", Tone.WARN, counted)
    return Said(f"Silent for {plural(frames, 'frame')}", Tone.GOOD)


def figure(session: Session) -> Figure | None:
    """Of the edits as they are now."""
    if session.full_trial and isinstance(gpu := session.full_trial.gpu, Timed):
        return Figure(gpu.microseconds * gpu.ratio.value, gpu.microseconds, gpu.ratio)
    return session.status.figure if session.has_edits else None


def cost(session: Session) -> Said:
    status, made, known = session.status, session.plan.value, figure(session)
    caution = "Software device: says nothing about GPUs." * status.is_software
    if known and (verdict := known.verdict(_AGAINST)):
        return Said(f"GPU {verdict}", Tone.WARN if caution else Tone.TEXT, caution)
    if session.is_starting or (made is None and session.plan.pending):
        return Said("Timing…", Tone.MUTED)
    if session.needs_restart or made is None:
        return Said("Your edits are not timed", Tone.WARN, "It has not run with them.")
    if not status.timed:
        under = "Under validation. " * (status.messages is not None)
        return Said("Not compared", Tone.WARN, f"{under}Choose Timed to compare.")
    if not made.changes:
        return Said("Not compared", Tone.WARN, f"It has no edit to compare. {caution}".strip())
    if not (made.can_alternate and status.is_running):
        return Said("Not compared", Tone.WARN, "That takes several runs: choose Full Trial in Changes.")
    return Said("Timing…", Tone.MUTED, "If it does not record each frame anew, choose Full Trial in Changes.")
