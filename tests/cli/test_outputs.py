"""Files that cannot be written, and files that a path names but that are not there."""

import json
import os
import pathlib
import signal
import subprocess
import sys
import tempfile

import pytest
from click.testing import CliRunner

from barrierlab.cli.main import main
from barrierlab.files import write_atomically
from barrierlab.path.presets import by_name
from barrierlab.path.reader import load

# Root may write anything, so the command runs once to load what it needs, and then as nobody.
AS_A_USER = """
import os, sys
from barrierlab.cli.main import main
try:
    main(["fix", sys.argv[1], "-o", os.devnull])
except SystemExit:
    if os.getuid() == 0:
        os.setuid(65534)
main(["fix", sys.argv[1], "-o", sys.argv[1]])
"""
# Stops in the middle of a save, until standard input closes.
SAVING = """
import os, pathlib, sys
from barrierlab.files import write_atomically
os.fsync = lambda _: (print(flush=True), sys.stdin.read())
write_atomically(pathlib.Path(sys.argv[1]), "theirs")
"""


@pytest.mark.parametrize("mode", [0o444, 0o666])
@pytest.mark.posix
def test_a_read_only_file_is_refused_although_its_folder_is_writable(mode):
    text = by_name()["stage_miss"].file.read_text()
    with tempfile.TemporaryDirectory() as folder:
        file = pathlib.Path(folder, "p.toml")
        file.write_text(text)
        file.chmod(mode)
        file.parent.chmod(0o777)
        ran = subprocess.run([sys.executable, "-c", AS_A_USER, file], capture_output=True, text=True)
        refused = mode == 0o444
        assert (ran.returncode, file.read_text() == text) == (2 * refused, refused), ran.stderr
        assert (f"Cannot write {file}: Permission denied." in ran.stderr) == refused
        assert os.listdir(folder) == ["p.toml"]


def saving(file):
    process = subprocess.Popen(
        [sys.executable, "-c", SAVING, file], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    process.stdout.readline()
    return process


@pytest.mark.posix
def test_a_save_clears_the_drafts_of_dead_processes_only(tmp_path):
    (tmp_path / ".barrierlab-notes.tmp").write_text("not a draft")
    with saving(tmp_path / "live") as live, saving(tmp_path / "dead") as dead:
        dead.send_signal(signal.SIGKILL)
        dead.wait()
        assert len(os.listdir(tmp_path)) == 3
        write_atomically(tmp_path / "mine", "mine")
    assert live.returncode == 0 and (tmp_path / "live").read_text() == "theirs"
    assert sorted(os.listdir(tmp_path)) == [".barrierlab-notes.tmp", "live", "mine"]


@pytest.mark.posix
def test_bench_writes_the_outputs_after_one_that_fails(tmp_path):
    files = [tmp_path / name for name in ("full.json", "a.csv", "full.html", "b.json")]
    for file in files[::2]:
        file.symlink_to("/dev/full")
    outputs = [word for file in files for word in ("-o", str(file))]
    ran = CliRunner().invoke(main, ["bench", "fused", "--runs", "1", "--frames", "2", *outputs])
    assert ran.exit_code == 2 and all(f"Cannot write {file}" in ran.stderr for file in files[::2])
    assert "fused" in files[1].read_text() and json.loads(files[3].read_text())


def with_step(folder, step):
    (folder / "p.toml").write_text(f'format = 1\nsteps = [\n  {{ op = "dispatch" }},\n  {step},\n]\n')
    return folder / "p.toml"


@pytest.mark.parametrize("command", ["check", "run", "fix", "tighten", "bench", "export", "open"])
def test_a_missing_shader_is_bad_input_for_every_command(command, tmp_path):
    file = with_step(tmp_path, '{ op = "dispatch", shader = "nope.comp" }')
    ran = CliRunner().invoke(main, [command, str(file)])
    assert ran.exit_code == 2 and f"{file}:4: step 2, shader: nope.comp is not in [shaders]" in ran.stderr


@pytest.mark.layer
def test_which_shaders_must_be_there(tmp_path):
    def check(step):
        return CliRunner().invoke(main, ["check", str(with_step(tmp_path, step))])

    (tmp_path / "mine.comp").write_text("#version 450\nvoid main() {}\n")
    assert check('{ op = "dispatch", shader = "mine.comp" }').exit_code == 0
    assert check('{ op = "dispatch", shader = "nope.comp", disabled = true }').exit_code == 0
    ran = check('{ op = "draw", fragment.shader = "mine.comp" }')
    assert ran.exit_code == 2 and "step 2, fragment.shader: mine.comp is not a .frag file" in ran.stderr
    assert load(tmp_path / "p.toml").steps  # the window opens it, so that it can be mended
