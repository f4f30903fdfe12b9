"""However `capture` and `try` end, no frame is lost, and no process or folder stays behind."""

import os
import signal
import subprocess
import sys

import pytest

from barrierlab.capture.program import _is_running
from barrierlab.machine.environment import vulkan_environment
from barrierlab.path.reader import load
from tests.capture.programs import captured
from tests.trying.programs import until

LAB = sys.executable, "-m", "barrierlab"


def interrupted(folder, number, *arguments):
    """Sends the signal as a terminal would, once the program has submitted. Gives its process id."""
    (temporary := folder / "temporary").mkdir()
    environment = vulkan_environment("off", folder) | {"TMPDIR": str(temporary)}
    with subprocess.Popen([*LAB, *arguments], env=environment, start_new_session=True) as lab:
        try:
            until(lambda: any(b'["vkQueueSubmit' in log.read_bytes() for log in temporary.glob("*/*.calls")))
            (log,) = temporary.glob("*/*.calls")
        finally:
            os.killpg(lab.pid, number)
    assert (lab.returncode, list(temporary.iterdir())) == (130, [])
    return int(log.stem)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_capture_writes_its_frames(app, tmp_path, number):
    interrupted(tmp_path, number, "capture", "-o", tmp_path / "out.toml", "--", app, "forever")
    assert any(step.op == "copy" for step in load(tmp_path / "out.toml").steps)


def test_an_interrupted_try_ends_even_a_program_that_ignores_sigterm(app, tmp_path):
    captured(tmp_path, app)
    command = "sh", "-c", 'trap "" TERM; exec "$0" forever', app
    process = interrupted(tmp_path, signal.SIGTERM, "try", tmp_path / "capture.toml", "--", *command)
    assert not _is_running(process)


def test_stop_ends_the_child_of_a_launcher(tmp_path):
    script = 'vkcube >/dev/null 2>&1 & echo $! >"$0"; wait'
    captured(tmp_path, "sh", "-c", script, tmp_path / "id", options=("--stop",))
    process = int((tmp_path / "id").read_text())
    if is_left := _is_running(process):
        os.kill(process, signal.SIGKILL)
    assert not is_left


def test_the_program_inherits_open_files(app, tmp_path):
    command = *LAB, "capture", "-o", tmp_path / "out.toml", "--", "sh", "-c", '"$0" >&3', app
    redirected = "sh", "-c", '"$@" 3>"$0"', tmp_path / "third", *command
    subprocess.run(redirected, env=vulkan_environment("off", tmp_path), check=True)
    assert (tmp_path / "third").read_text() == "10\n"


def test_the_program_gains_only_the_layers_variables(app, tmp_path):
    listed, given = tmp_path / "variables", vulkan_environment("off", tmp_path)
    program = "sh", "-c", 'env -0 >"$1"; exec "$0"', app, listed
    subprocess.run((*LAB, "capture", "-o", tmp_path / "out.toml", "--", *program), env=given, check=True)
    gained = {entry.partition("=")[0] for entry in listed.read_text().split("\0") if entry} - set(given)
    assert {name for name in gained if not name.startswith("VK_")} - {"PWD", "SHLVL", "_"} == {
        "BARRIERLAB_CAPTURE"
    }
