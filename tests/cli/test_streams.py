"""Pipes and redirections. Status 1 is a verdict, so no failure to read or write may give it."""

import os
import subprocess
import sys

import pytest

from tests.support import lab

PASTE = ".srcStageMask = VK_PIPELINE_STAGE_2_COPY_BIT, .dstStageMask = VK_PIPELINE_STAGE_2_COPY_BIT"


def check_into(stream):
    command = [sys.executable, "-m", "barrierlab", "check", "ok"]
    ran = subprocess.run(command, stdout=stream, stderr=subprocess.PIPE, text=True, timeout=200)
    return ran.returncode, ran.stderr


def test_a_closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as stream:
        assert check_into(stream) == (2, "")


@pytest.mark.posix
def test_a_full_disk():
    with open("/dev/full", "wb") as stream:
        assert check_into(stream) == (2, "barrierlab: No space left on device.\n")


@pytest.mark.posix
def test_a_pipe_with_a_name_is_read_once():
    ran = lab("import", "/dev/stdin", input=PASTE)
    assert ran.returncode == 0 and "COPY" in ran.stdout


@pytest.mark.posix
def test_closed_standard_input():
    ran = lab("import", "-", preexec_fn=lambda: os.close(0))
    assert (ran.returncode, ran.stderr) == (2, "barrierlab: Standard input is closed.\n")


@pytest.mark.parametrize(("encoding", "words"), [("utf-8", "would lose it"), ("utf-16", "would lose it")])
def test_a_redirected_file_is_treated_as_a_named_one(tmp_path, encoding, words):
    file = tmp_path / "barrier.c"
    file.write_text(PASTE, encoding)
    with file.open("rb") as stream:
        ran = lab("import", "-", "-o", file, stdin=stream)
    assert ran.returncode == 2 and words in ran.stderr and file.read_text(encoding) == PASTE
