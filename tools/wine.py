"""Runs tests with Windows's Python under Wine, on this machine's lavapipe. `scripts/test-wine` starts it.

What it installs is kept in the cache, and made again when the dependencies change.
"""

import asyncio
import pathlib
import shutil
import subprocess
import sys
import tempfile
import tomllib

import platformdirs
import rattler

from barrierlab.capture import library
from barrierlab.machine.discovery import prefix
from barrierlab.machine.environment import vulkan_environment

ROOT = pathlib.Path(__file__).parent.parent
FOLDER = platformdirs.user_cache_path("barrierlab") / "wine"
PYTHON, VERSION = FOLDER / "python", "3.11"  # later ones call functions that Wine 8 lacks
TESTS = ("tests/cli", "tests/desktops")

_COMPILER = "x86_64-w64-mingw32-gcc"
_TEST_TOOLS = ("hypothesis", "psutil", "pytest", "pytest-qt", "pytest-timeout")
_WINDOWS_ONLY = ("colorama",)  # pip reads the markers of dependencies as if for this machine
_OLD_ENOUGH = ("numpy<2", "PySide6-Essentials==6.8.3")  # as for Python
# Libraries written in Rust take their random numbers from this one, which Wine 8 lacks too.
_RANDOM_NUMBERS = "LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"


async def _install_python() -> None:
    platforms = rattler.Subdir("win-64"), rattler.Subdir("noarch")
    records = await rattler.solve(["conda-forge"], [f"python {VERSION}.*"], platforms=platforms)
    await rattler.install(records, PYTHON, platform=platforms[0], show_progress=False)


def _install(wanted: list[str]) -> None:
    print(f"Installing Windows's Python into {FOLDER}", file=sys.stderr)
    shutil.rmtree(PYTHON, ignore_errors=True)
    asyncio.run(_install_python())
    where = "--target", str(PYTHON / "Lib/site-packages"), "--upgrade", "--no-compile", "--quiet"
    which = "--platform", "win_amd64", "--python-version", VERSION, "--only-binary", ":all:"
    subprocess.run([sys.executable, "-m", "pip", "install", *where, *which, *wanted], check=True)
    (PYTHON / "random.def").write_text(_RANDOM_NUMBERS)
    compiler = _COMPILER, "-shared", "-o", "bcryptprimitives.dll", "random.def"
    subprocess.run(compiler, cwd=PYTHON, check=True)


def _prepare() -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    wanted = [*project["dependencies"], *_TEST_TOOLS, *_WINDOWS_ONLY, *_OLD_ENOUGH]
    record = PYTHON / "installed.txt"
    if not record.is_file() or record.read_text().splitlines() != wanted:
        _install(wanted)
        record.write_text("\n".join(wanted))


def _cross_compile() -> None:
    """The capture layer and an exported program, for tests/desktops/test_windows.py."""
    library.build(_COMPILER, FOLDER / "capture.dll")
    export = "-m", "barrierlab", "export", "ok", "--to", "program", "-o", str(FOLDER / "program.c")
    subprocess.run([sys.executable, *export], check=True)
    (FOLDER / "vulkan.def").write_text("LIBRARY vulkan-1.dll\nEXPORTS\nvkGetInstanceProcAddr\n")
    subprocess.run(
        ["x86_64-w64-mingw32-dlltool", "-d", "vulkan.def", "-l", "vulkan.a"], cwd=FOLDER, check=True
    )
    options = "-Wall", "-Wextra", "-Werror", "-idirafter", str(prefix() / "include")
    subprocess.run(
        [_COMPILER, *options, "program.c", "vulkan.a", "-o", "program.exe"], cwd=FOLDER, check=True
    )


def main(arguments: list[str]) -> int:
    _prepare()
    _cross_compile()
    with tempfile.TemporaryDirectory() as home:
        environment = vulkan_environment("off", home) | {
            "WINEPREFIX": str(FOLDER / "prefix"),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=",  # each would open a dialog
            "LC_ALL": "C.UTF-8",
            "BARRIERLAB_CROSS_COMPILED": f"Z:{FOLDER}",
            "PYTHONPATH": f"Z:{ROOT}",
            "PYTHONDONTWRITEBYTECODE": "",  # compiling at every start is slow there
            "PYTHONPYCACHEPREFIX": f"Z:{FOLDER / 'bytecode'}",
        }
        subprocess.run(["wine", "winecfg", "-v", "win10"], env=environment, check=True)
        # The tests read UTF-8. The processes that they start keep Windows's code page.
        pytest = (
            "-X",
            "utf8",
            "-m",
            "pytest",
            "-p",
            "no:cacheprovider",
            "-m",
            "not posix and not layer",
            "-W",
            "ignore:Unknown config option",
        )
        command = "wine", str(PYTHON / "python.exe"), *pytest, *(arguments or TESTS)
        # Wine's Python takes only a pipe for its output.
        piped = "bash", "-o", "pipefail", "-c", '"$@" 2>&1 | cat', "bash", *command
        return subprocess.run(piped, cwd=ROOT, env=environment, stdin=subprocess.DEVNULL).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
