"""What can be done about the answers: repair, tighten, reduce, witness, and set up the layer."""

from collections.abc import Callable, Iterable
from functools import partial

from PySide6.QtWidgets import QApplication

from barrierlab.analysis.advice import Edit, follow
from barrierlab.analysis.findings import Finding
from barrierlab.analysis.groups import Group
from barrierlab.api import unread_glsl
from barrierlab.api.source import repaired_code
from barrierlab.exporters import TARGETS
from barrierlab.gui.panels.answers.dialogs import show_preview
from barrierlab.gui.state.actions import make_action
from barrierlab.gui.state.jobs import Job
from barrierlab.gui.state.lab import Lab
from barrierlab.machine.install import install
from barrierlab.path.model import Path
from barrierlab.repair.by_site import fix_by_site
from barrierlab.repair.reduce import reduce
from barrierlab.repair.result import Repair
from barrierlab.repair.tighten import tighten
from barrierlab.runtime.worker.client import Worker
from barrierlab.runtime.worker.witness import Witnessed, witness
from barrierlab.words import plural

NO_CODE = "This repair has no code to paste: it only removes."
_MOST_LINES = 10
_BRIEF_CHARACTERS = 160


REPAIRS: dict[str, Callable[[Path], Repair]] = {
    "Fix": fix_by_site,
    "Tighten": lambda path: tighten(path, unread_glsl(path)),
}


def summary(repair: Repair, brief: bool = False) -> str:
    """`brief` counts changes that would take more than a line or two."""
    lines = list(repair.changes[:_MOST_LINES]) or ["Nothing would change."]
    if brief and len(repair.changes) > 1 and sum(map(len, repair.changes)) > _BRIEF_CHARACTERS:
        lines = [f"{plural(len(repair.changes), 'change')}."]
    elif len(repair.changes) > _MOST_LINES:
        lines.append(f"And {plural(len(repair.changes) - _MOST_LINES, 'more change')}.")
    if repair.remaining:
        lines.append(
            f"{plural(len(repair.remaining), 'fault')} left to fix by hand: {repair.remaining[0].text}"
        )
    return "\n".join([*lines, *repair.notes])


def _apply(lab: Lab, title: str, old: Path, repair: Repair) -> None:
    if lab.edit_from(title, old, repair.path):
        lab.notify(f"{title}: {summary(repair, brief=True)}")


def repair(lab: Lab, title: str, preview: bool = False) -> None:
    path = lab.path

    def done(found: Repair) -> None:
        if preview and lab.path is path:
            told = summary(found, brief=True)
            show_preview(lab, title, told, found.path, partial(_apply, lab, title, path, found))
        else:
            _apply(lab, title, path, found)

    if not lab.jobs.is_running(title):
        lab.jobs.start(title, lambda _: REPAIRS[title](path), done)


def follow_advice(lab: Lab, path: Path, advice: Iterable[Edit]) -> None:
    """The advice is about `path`, which may no longer be the open one."""
    lab.edit_from("Follow the advice", path, follow(path, advice))


def copy_repair(lab: Lab, group: Group) -> None:
    """In the language that was last chosen for code."""
    path, chosen = lab.path, TARGETS.get(str(lab.settings.value("code/target")))
    target = chosen if chosen and chosen.snippet else TARGETS["c"]

    def done(code: str | None) -> None:
        if code:
            QApplication.clipboard().setText(code)
        lab.notify(f"Copied the repaired code: {target.title}." if code else NO_CODE)

    lab.jobs.start("Copy the repaired code", lambda _: repaired_code(path, group, target.name), done)


def reduce_to(lab: Lab, finding: Finding) -> None:
    path, title = lab.path, "Reduce to this finding"

    def done(reduced: Path) -> None:
        if lab.edit_from(title, path, reduced):
            lab.notify(f"Reduced from {plural(len(path.all_steps), 'step')} to {len(reduced.all_steps)}.")

    lab.jobs.start(title, lambda job: reduce(path, finding, job.progress), done)


def _chosen_fault(lab: Lab) -> Finding | None:
    subject = lab.selection.subject
    return subject if isinstance(subject, Finding) and subject.kind.is_fault else None


def run_witness(lab: Lab) -> None:
    path, revision, device, result = lab.path, lab.document.revision, lab.controls.device, lab.results.witness
    finding = _chosen_fault(lab)

    def work(job: Job) -> Witnessed:
        with Worker(device=device) as worker:
            job.on_cancel(worker.kill)
            return witness(worker, path, finding)

    def done(witnessed: Witnessed) -> None:
        result.set(revision, *((witnessed, None) if witnessed.hashes else (None, witnessed.caption)))
        if result.value:
            lab.reveal("bytes")

    if not lab.jobs.is_running("Witness"):
        lab.jobs.start("Witness", work, done, lambda error: result.set(revision, None, str(error)))


def set_up(lab: Lab) -> None:
    def work(job: Job) -> None:
        install(lambda text, fraction: job.progress(fraction, text))

    if not lab.jobs.is_running("Set up"):
        lab.jobs.start("Set up", work, lambda _: lab.controls.restart())


def _next_finding(lab: Lab, by: int) -> None:
    """Goes from mistake to mistake, past the repeats of each."""
    notes, subject = lab.results.annotations.value, lab.selection.subject
    if notes and notes.groups:
        holders = (n for n, group in enumerate(notes.groups) if any(f is subject for f in group.findings))
        at = next(holders, None)
        finding = notes.groups[(min(by, 0) if at is None else at + by) % len(notes.groups)].findings[0]
        lab.selection.select_subject(finding, finding.culprit, finding.keys)


def _reduce_chosen(lab: Lab) -> None:
    if finding := _chosen_fault(lab):
        reduce_to(lab, finding)


def make_answer_actions(lab: Lab) -> None:
    make = partial(make_action, lab)
    make(
        "fix",
        "&Fix",
        partial(repair, lab, "Fix"),
        "Ctrl+.",
        "wrench-outline",
        "Remove every hazard with the smallest edit",
    )
    make(
        "tighten",
        "Ti&ghten",
        partial(repair, lab, "Tighten"),
        "Ctrl+T",
        "arrow-collapse-horizontal",
        "Drop every barrier, entry and bit that nothing needs",
    )
    make("preview-fix", "Preview Fix…", partial(repair, lab, "Fix", True), "Ctrl+Alt+.")
    make("preview-tighten", "Preview Tighten…", partial(repair, lab, "Tighten", True), "Ctrl+Shift+T")
    make("reduce", "Reduce to This Finding", partial(_reduce_chosen, lab))
    make("next", "&Next Finding", partial(_next_finding, lab, 1), "F8")
    make("previous", "Pre&vious Finding", partial(_next_finding, lab, -1), "Shift+F8")
    make("why", "Wh&y Is This Safe?", partial(lab.reveal, "answers"), "F7")
    make(
        "witness",
        "&Witness",
        partial(run_witness, lab),
        "F9",
        "eye-outline",
        "Force an order that the barriers allow, and run it on the device",
    )
    make(
        "setup",
        "Set &Up Layer and Driver",
        partial(set_up, lab),
        "",
        "download-outline",
        "Install the validation layer, a loader, lavapipe and glslang from conda-forge, without root",
    )
    lab.actions["setup"].setIconText("Set up")
    for signal in (lab.results.annotations.changed, lab.results.machine_changed, lab.selection.changed):
        signal.connect(partial(_enable, lab))
    _enable(lab)


def _enable(lab: Lab) -> None:
    notes = lab.results.annotations.value
    report = notes and notes.report
    for names, enabled in (
        (("fix", "preview-fix"), report and report.faults_as_stated),
        (("tighten", "preview-tighten"), report and not report.faults),
        (("next", "previous"), report and report.findings),
        (("witness",), report and lab.results.machine),
        (("reduce",), _chosen_fault(lab)),
        (("why",), lab.selection.steps),
    ):
        for name in names:
            lab.actions[name].setEnabled(bool(enabled))
