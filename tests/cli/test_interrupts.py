"""Ctrl+C gives status 130 and no traceback, wherever it lands."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

pytestmark = pytest.mark.posix

# Runs the entry point, and presses Ctrl+C as the module named first is imported.
AT_IMPORT = """
import signal, sys, threading
module, how = sys.argv.pop(1), sys.argv.pop(1)
class Finalized:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)
def press(event, arguments):
    if event == "import" and arguments[0] == module:
        try:
            Finalized() if how == "finalizer" else signal.raise_signal(signal.SIGINT)
        except BaseException as error:
            if how != "swallowed":
                raise ImportError(module) if how == "wrapped" else error
            threading.Event().wait()
sys.addaudithook(press)
from barrierlab.__main__ import main
main()
"""


@pytest.mark.parametrize(
    ("module", "how"),
    [("click", "plain"), *(("pydantic_core", how) for how in ("plain", "finalizer", "wrapped", "swallowed"))],
)
def test_during_start_up(module, how):
    command = [sys.executable, "-c", AT_IMPORT, module, how, "check", "ok"]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert (ran.returncode, ran.stdout, ran.stderr) == (130, "", "")


def started(*arguments, **options):
    command = [sys.executable, "-m", "barrierlab", *arguments]
    return psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, process_group=0, **options)


def test_while_a_file_is_read(tmp_path):
    os.mkfifo(tmp_path / "p.toml")
    lab = started("fix", tmp_path / "p.toml")
    with open(tmp_path / "p.toml", "w"):  # returns once the lab has opened it
        os.killpg(lab.pid, signal.SIGINT)
        assert (lab.communicate(timeout=200), lab.returncode) == ((b"", b""), 130)


@pytest.mark.parametrize("command", ["run", "bench"])
def test_as_the_worker_starts_nothing_is_left(command, tmp_path):
    lab = started(command, "ok", "--frames", "100000", env=os.environ | {"TMPDIR": str(tmp_path)})
    while not any("barrierlab.runtime.worker.process" in worker.cmdline() for worker in lab.children()):
        with pytest.raises(psutil.TimeoutExpired):
            lab.wait(0.02)
    workers = lab.children()
    os.killpg(lab.pid, signal.SIGINT)
    _, said = lab.communicate(timeout=200)
    assert lab.returncode == 130 and b"Traceback" not in said
    assert not psutil.wait_procs(workers, timeout=60)[1] and not os.listdir(tmp_path)
