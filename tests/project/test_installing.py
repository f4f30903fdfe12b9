"""The lab outside its checkout. Its dependencies come from the running environment."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import time

import pytest

from barrierlab.machine.environment import vulkan_environment
from barrierlab.path.reader import load
from tests.export.tools import build
from tests.support import ROOT


def run(*command, **options):
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, check=True, **options
    ).stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the working tree's files."""
    folder = tmp_path_factory.mktemp("source")
    for name in ("barrierlab", "presets", "shaders"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__", "*.so"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    who = "-c", "user.name=test", "-c", "user.email=test@localhost"
    for command in (("init",), ("add", "."), (*who, "commit", "-m", "Source")):
        run("git", *command, cwd=folder)
    return folder


def pip(*arguments, **options):
    return run(sys.executable, "-m", "pip", *arguments, "--no-deps", "--no-build-isolation", **options)


def installed(tmp_path, what, **options):
    """The command that starts it, with the checkout out of reach."""
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    site = run(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").strip()
    pip("install", "--target", site, what, **options)
    with open(os.path.join(site, "dependencies.pth"), "w") as file:
        file.write(sysconfig.get_path("purelib"))
    assert run(python, "-c", "import barrierlab; print(barrierlab.__file__)", cwd=tmp_path).startswith(site)
    return python, os.path.join(site, "bin", "barrierlab")


def assert_it_opens_and_runs_the_thirteen(lab, folder, compiled):
    assert json.loads(run(*lab, "doctor", "--json", cwd=folder))["compiled_loop"] == compiled
    timed = subprocess.run(
        [*lab, "bench", "--set", "thirteen", "--runs", "1", "--frames", "2"],
        capture_output=True,
        text=True,
        cwd=folder,
    )
    assert timed.returncode == 1 and "sem_nobarrier" in timed.stdout, timed.stderr
    assert ("includes Python" in " ".join(timed.stdout.split())) != compiled
    assert json.loads(run(*lab, "run", "ok", "--frames", 2, "--json", cwd=folder))["hashes"] == {
        "373aea8d1e1b3b83": 2
    }
    assert "int main(" in run(*lab, "export", "ok", "--to", "program", cwd=folder)
    settings = {"XDG_STATE_HOME": str(folder)}
    with subprocess.Popen(lab, cwd=folder, env=os.environ | settings) as window:
        try:
            search = [
                "xdotool",
                "search",
                "--all",
                "--onlyvisible",
                "--pid",
                str(window.pid),
                "--name",
                "barrierlab",
            ]
            while subprocess.run(search, capture_output=True).returncode:
                assert window.poll() is None
                time.sleep(0.2)
        finally:
            window.kill()


def test_from_a_wheel(source, tmp_path):
    pip("wheel", source, "--wheel-dir", tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    lab = installed(tmp_path, wheel)
    assert_it_opens_and_runs_the_thirteen(lab, tmp_path, compiled=True)
    program = build(run(*lab, "export", "ok", "--to", "program"), tmp_path)
    environment = vulkan_environment("off", tmp_path) | {"XDG_CACHE_HOME": str(tmp_path)}  # so it is built
    run(
        *lab,
        "capture",
        "-o",
        "seen.toml",
        "--",
        program,
        "--plain",
        "--frames",
        2,
        cwd=tmp_path,
        env=environment,
    )
    assert any(step.op == "fill_buffer" for step in load(tmp_path / "seen.toml").steps)


def test_from_a_git_url_with_no_c_compiler(source, tmp_path):
    lab = installed(tmp_path, f"git+{source.as_uri()}", env=os.environ | {"CC": "false"})
    assert_it_opens_and_runs_the_thirteen(lab, tmp_path, compiled=False)
