"""Storms, long runs and sudden deaths. STORM_EDITS and LIVE_FRAMES make the long forms."""

import os
import pathlib
import signal
import subprocess
import sys
import time
from dataclasses import replace

import psutil
import pytest

from barrierlab.gui.shell.autosave import Autosave
from barrierlab.path.reader import load
from barrierlab.path.writer import dumps
from barrierlab.runtime.worker.client import Worker
from tests.gui.driving import analyzed, answer_next_question, show, until
from tests.gui.storm import Storm
from tests.support import ROOT, preset

STORM_EDITS = int(os.environ.get("STORM_EDITS", "60"))
LIVE_FRAMES = int(os.environ.get("LIVE_FRAMES", "400"))
FROZEN_SECONDS = 15  # a window that waited for a stopped worker would stand still for 30
FLAT_BYTES = 12 << 20


def test_a_storm_of_edits_loses_nothing_and_shows_nothing_stale(make_window, qtbot, monkeypatch, tmp_path):
    validate = Worker.validate

    def signed(worker, path, frames):
        return replace(validate(worker, path, frames), notes=(str(hash(dumps(path))),))

    monkeypatch.setattr(Worker, "validate", signed)
    window = make_window(device=True)
    lab, storm, verdicts = window.lab, Storm(window, int(os.environ.get("STORM_SEED", "1")), tmp_path), set()

    def check_verdict():
        if verdict := lab.results.verdict.value:
            assert verdict.notes == (str(hash(dumps(lab.path))),)
            verdicts.add(lab.document.revision)

    lab.results.verdict.changed.connect(check_verdict)
    lab.noticed.connect(lambda text, _: print(text) if "worker process failed" in text else None)
    until(qtbot, lambda: lab.results.verdict.value)
    acts = strikes = 0
    while storm.changes < STORM_EDITS:
        began, acts = time.monotonic(), acts + 1
        storm.act()
        if acts % 100 == 40:
            storm.strike()
            strikes += 1
        if acts % 500 == 0:
            print(f"{storm.changes} edits, {strikes} workers struck", flush=True)
        qtbot.wait(1)
        assert time.monotonic() - began < FROZEN_SECONDS
        assert lab.path is storm.past[-1]
        if lab.results.analysis.value:
            assert lab.results.analysis.value.path is lab.path
        check_verdict()
    analyzed(qtbot, window)
    lab.edit("Retitle", lambda path: path.but(title="the last edit"))
    until(
        qtbot, lambda: window.autosave.copy.exists() and "the last edit" in window.autosave.copy.read_text()
    )
    assert window.autosave.copy.read_text().partition("\n")[2] == dumps(lab.path)
    show(qtbot, window, "stage_miss")
    until(qtbot, lambda: lab.results.verdict.value and lab.results.live.value)
    assert [message.resource for message in lab.results.verdict.value.messages] == ["a"]
    print(f"{storm.changes} edits in {acts} acts, {strikes} workers struck, {len(verdicts)} verdicts checked")


def test_memory_is_flat_while_a_hazardous_path_runs(live_window, qtbot):
    window, presenter = live_window, live_window.presenter
    show(qtbot, window, "stage_miss")
    presenter.paced = False
    window.lab.controls.set_running(True)

    def memory_after(frames):
        while presenter.frames < frames:
            before = presenter.frames
            until(qtbot, lambda before=before: presenter.frames > before + 50)
        pids = {"window": os.getpid(), "presenter": presenter.lane.pid, "checker": window.checker.lane.pid}
        peaks = dict.fromkeys(pids, 0)
        for _ in range(4):  # between two runs of live timing, their resources are gone for a moment
            until(qtbot, lambda before=presenter.timing.bursts: presenter.timing.bursts > before)
            for name, pid in pids.items():
                peaks[name] = max(peaks[name], psutil.Process(pid).memory_info().rss)
        return peaks

    until(qtbot, lambda: window.lab.results.tally.value and window.lab.results.tally.value.frames > 4)
    warm = memory_after(presenter.frames + LIVE_FRAMES // 10)
    grown = {name: size - warm[name] for name, size in memory_after(presenter.frames + LIVE_FRAMES).items()}
    print(f"KiB grown over {LIVE_FRAMES} frames:", {name: size >> 10 for name, size in grown.items()})
    assert max(grown.values()) < FLAT_BYTES, grown


@pytest.mark.parametrize(("doing", "blow"), [("save", "SIGKILL"), ("edit", "SIGKILL"), ("edit", "SIGTERM")])
def test_a_killed_lab_leaves_whole_files_and_no_process(window, qtbot, tmp_path, doing, blow):
    file, state = tmp_path / "mine.toml", tmp_path / "state"
    file.write_text("# my note\n" + dumps(preset("ok")))
    script = pathlib.Path(__file__).with_name("busy_lab.py")
    environment = os.environ | {"XDG_STATE_HOME": str(state), "TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        [sys.executable, script, file, doing], stdout=subprocess.PIPE, env=environment
    ) as lab:
        try:
            while int(lab.stdout.readline()) < 10 or (doing == "edit" and not list(state.rglob("*.toml"))):
                pass
            workers = psutil.Process(lab.pid).children()
            lab.send_signal(getattr(signal, blow))
            later = lab.stdout.read().split()
            lab.wait()
        finally:
            lab.kill()
    assert len(workers) == 2
    until(qtbot, lambda: not any(w.is_running() and w.status() != psutil.STATUS_ZOMBIE for w in workers))
    assert file.read_text().startswith("# my note") and len(load(file).steps) == len(preset("ok").steps)
    if doing == "save":
        assert int(load(file).title.removeprefix("edit ")) >= 10
        return
    window.lab.home = state / "barrierlab"
    answer_next_question("Recover")
    assert Autosave(window.lab).offer()
    assert window.lab.document.file == file and window.lab.path.title.startswith("edit ")
    if blow == "SIGTERM":
        assert lab.returncode == 128 + signal.SIGTERM
        assert int(window.lab.path.title.removeprefix("edit ")) >= int([10, *later][-1])


@pytest.mark.parametrize("display", [None, "a name that is no display"])
def test_without_a_display_there_is_one_sentence(display):
    unset = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    environment = {k: v for k, v in os.environ.items() if k not in unset} | (
        {"DISPLAY": display} if display else {}
    )
    command = [sys.executable, "-m", "barrierlab"]
    result = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True, check=False)
    assert result.returncode == 3
    assert result.stderr.count("\n") == 1 and "display" in result.stderr
