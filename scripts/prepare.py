"""What `lab`, `lab.cmd` and `test` share: makes .venv, and runs `barrierlab setup` until that succeeds.

    prepare.py lab [ARGUMENT...]    for `barrierlab ARGUMENT...`
    prepare.py dev                  with the test tools as well

It is quick once nothing is missing, and prints to standard error alone. Any Python 3 can read it.
"""

import os
import sys

ROOT = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
VENV = os.path.join(ROOT, ".venv")
PYTHON = os.path.join(VENV, *(("Scripts", "python.exe") if os.name == "nt" else ("bin", "python")))
SOURCES = ("pyproject.toml", "barrierlab/runtime/gpu/_native.c")  # a change in them takes a new install
NEED_NO_VULKAN = ("list", "check", "fix", "tighten", "import", "setup", "--help", "-h", "--version")


def succeeds(*command):
    import subprocess  # slow to import, and seldom needed

    return subprocess.call(command, stdin=subprocess.DEVNULL, stdout=sys.stderr) == 0


def stamp(name):
    return os.path.join(VENV, "." + name)


def mark(name):
    with open(stamp(name), "w", encoding="utf-8") as file:
        print(ROOT, file=file)


def marked_root(name):
    """Where the checkout was at that time. A virtual environment cannot be moved."""
    if not os.path.exists(stamp(name)):
        return None
    with open(stamp(name), encoding="utf-8") as file:
        return file.read().rstrip("\n")


def is_current(name):
    changed = max(os.path.getmtime(os.path.join(ROOT, source)) for source in SOURCES)
    return marked_root(name) == ROOT and os.path.getmtime(stamp(name)) > changed


def install(kind):
    print("Installing barrierlab into", VENV, file=sys.stderr, flush=True)
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("barrierlab needs Python 3.11 or later.")
    is_usable = os.path.exists(PYTHON) and marked_root("installed-lab") == ROOT
    if not (is_usable or succeeds(sys.executable, "-m", "venv", "--clear", VENV)):
        sys.exit(1)
    target = ROOT + "[dev]" * (kind == "dev")
    if not succeeds(PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-e", target):
        sys.exit(1)
    # As pip does for other packages. Without it, every start compiles the source where Python may not write.
    succeeds(PYTHON, "-m", "compileall", "-qq", os.path.join(ROOT, "barrierlab"))
    mark("installed-lab")
    mark("installed-" + kind)


def main(kind, command="open", *_):
    if not is_current("installed-" + kind):
        install(kind)
    needs_setup = kind == "lab" and command not in NEED_NO_VULKAN and not is_current("set-up")
    # If it fails, the lab itself says what is missing, and still does what it can.
    if needs_setup and succeeds(PYTHON, "-m", "barrierlab", "setup"):
        mark("set-up")


main(*sys.argv[1:])
