import os
import resource
import signal
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from barrierlab.errors import BadInput
from barrierlab.path import edits
from barrierlab.path.presets import by_name
from barrierlab.path.reader import load, parse
from barrierlab.path.writer import dumps, save
from tests.support import CASES, path_of, plain, preset

COMMENTED = """\
# Above everything.
format = 1
steps = [
  # Before the fill.
  { op = "fill_buffer", dst = "a" },  # Beside the fill.
  { op = "copy", src = "a", dst = "b" },
]

[buffers]
# Before a.
a = { size = 16 }
b = { size = 16 }  # Beside b.
# At the end.
"""


def test_every_preset_and_case_survives_a_round_trip():
    for file in (*CASES.values(), *(each.file for each in by_name().values())):
        path = load(file)
        assert plain(parse(dumps(path))) == plain(path), file.name


@given(
    st.text(st.characters(codec="utf-8"), max_size=30),
    st.text(
        st.characters(min_codepoint=32, codec="utf-8", exclude_characters="\x7f"), min_size=1, max_size=20
    ),
)
def test_any_title_and_name_survive_a_round_trip(text, name):
    path = preset("ok").but(title=text, about=text + "\n" + text)
    path = path if name in (*path.buffers, "swapchain") else edits.rename(path, "buffers", "a", name)
    assert plain(parse(dumps(path))) == plain(path)


def test_comments_stay_with_their_steps_through_edits():
    path = parse(COMMENTED)
    path = edits.rename(edits.move(path, {path.steps[0].id}, 2), "buffers", "a", "first")
    lines = [line.strip() for line in dumps(path).splitlines()]
    for comment in ("Above everything", "Beside b", "At the end"):
        assert any(f"# {comment}." in line for line in lines)
    fill = lines.index("# Before the fill.") + 1
    assert "copy" in lines[fill - 2] and "fill_buffer" in lines[fill] and "# Beside the fill." in lines[fill]
    assert lines[lines.index("# Before a.") + 1].startswith("first =")


def test_a_path_saved_elsewhere_takes_its_glsl_along(tmp_path):
    (tmp_path / "mine.comp").write_text("#version 450\nvoid main() {}\n")
    (tmp_path / "other").mkdir()
    save(
        path_of('steps = [{ op = "dispatch", shader = "mine.comp" }]').but(folder=tmp_path),
        tmp_path / "other/p.toml",
    )
    assert load(tmp_path / "other/p.toml").shaders == {"mine.comp": "#version 450\nvoid main() {}\n"}


def test_saving_keeps_a_link_and_the_mode(tmp_path):
    real, link = tmp_path / "real.toml", tmp_path / "link.toml"
    real.write_text("old")
    real.chmod(0o640)
    link.symlink_to(real)
    save(preset("ok"), link)
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o640
    assert plain(load(real)) == plain(preset("ok"))


def test_a_missing_folder_gets_a_clear_error(tmp_path):
    with pytest.raises(BadInput, match=r"Cannot write .*nowhere.*No such file"):
        save(preset("ok"), tmp_path / "nowhere/p.toml")


def test_a_write_that_runs_out_of_room_leaves_the_old_file(tmp_path):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    (tmp_path / "p.toml").write_text("old")
    command = [sys.executable, "-B", "-m", "barrierlab", "fix", "stage_miss", "-o", tmp_path / "p.toml"]
    ran = subprocess.run(command, preexec_fn=limit, capture_output=True, text=True)
    assert (ran.returncode, "Cannot write" in ran.stderr) == (2, True)
    assert os.listdir(tmp_path) == ["p.toml"] and (tmp_path / "p.toml").read_text() == "old"
