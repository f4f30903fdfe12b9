"""The commands, with Windows's code page, line ends and habits."""

import json
import os
import subprocess
import sys

import pytest

from barrierlab.path.presets import by_name
from barrierlab.path.reader import load
from barrierlab.runtime.worker.client import HOME_PREFIX, Worker, WorkerLost
from barrierlab.runtime.worker.messages import Validation
from tests.support import preset

TITLE = "Größe → 影"  # code page 1252 has the first word alone
PASTE = """\
VkMemoryBarrier2 barrier = {  // Größe
    .srcStageMask = VK_PIPELINE_STAGE_2_COPY_BIT, .srcAccessMask = VK_ACCESS_2_TRANSFER_WRITE_BIT,
    .dstStageMask = VK_PIPELINE_STAGE_2_COPY_BIT, .dstAccessMask = VK_ACCESS_2_TRANSFER_READ_BIT};
"""


def lab(*arguments, **options):
    command = [sys.executable, "-m", "barrierlab", *map(str, arguments)]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    return subprocess.run(command, capture_output=True, env=environment, timeout=200, **options)


@pytest.fixture
def faulty(tmp_path):
    """As Notepad saves it, in a folder with a space and letters of several alphabets."""
    (file := tmp_path / "mein Ordner ä 影" / "pfad é.toml").parent.mkdir()
    text = by_name()["stage_miss"].file.read_text("utf-8").replace(preset("stage_miss").title, TITLE)
    file.write_text(text, "utf-8-sig", newline="\r\n")
    return file


def test_redirected_output_is_the_file_that_would_be_written(faulty):
    printed, fixed = lab("fix", faulty), faulty.with_name("fixed.toml")
    assert (printed.returncode, lab("fix", faulty, "-o", fixed).returncode) == (0, 0), printed.stderr
    assert printed.stdout == fixed.read_bytes() and load(fixed).title == TITLE
    assert TITLE in lab("export", fixed, "--to", "program").stdout.decode()


def test_a_file_is_repaired_in_place_and_leaves_no_draft(faulty):
    assert [lab(*words, faulty).returncode for words in (["check"], ["fix", "-o", faulty], ["check"])] == [
        1,
        0,
        0,
    ]
    assert list(faulty.parent.iterdir()) == [faulty]
    assert lab("fix", faulty, "-o", os.devnull).returncode == 0


def test_an_error_names_its_file(faulty):
    ran = lab("check", faulty.with_name("影.toml"))
    assert ran.returncode == 2 and "影.toml" in ran.stderr.decode()


def test_a_paste_comes_through_a_pipe():
    ran = lab("import", "-", input=PASTE.replace("\n", "\r\n").encode())
    assert ran.returncode == 0 and b"TRANSFER_READ" in ran.stdout, ran.stderr


def test_bench_prints_and_writes_its_results(faulty):
    files = [faulty.with_suffix(suffix) for suffix in (".json", ".csv", ".html")]
    ran = lab("bench", "ok", "--runs", 1, "--frames", 2, *(word for file in files for word in ("-o", file)))
    assert ran.returncode == 0 and "µs" in ran.stdout.decode(), ran.stderr
    assert json.loads(files[0].read_bytes())
    assert all(b"ok" in file.read_bytes() and b"\r\r" not in file.read_bytes() for file in files)


def test_a_worker_runs_is_replaced_and_leaves_nothing(tmp_path, monkeypatch):
    (folder := tmp_path / "Jürgen 影").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    with Worker(Validation.OFF) as worker:
        worker.machine()
        assert len(list(folder.glob(f"{HOME_PREFIX}*"))) == 1
        worker.kill()
        with pytest.raises(WorkerLost):
            worker.hash(preset("ok"), 1)
        assert worker.hash(preset("ok"), 1).hashes == ("373aea8d1e1b3b83",)
    assert list(folder.iterdir()) == []
