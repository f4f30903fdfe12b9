"""Compiling exported code, running it, and reading what it prints."""

import re
import subprocess
from collections import Counter

from barrierlab.machine.discovery import prefix
from barrierlab.machine.environment import vulkan_environment

STRICT = ["-O0", "-pipe", "-Wall", "-Wextra", "-Werror", "-pedantic"]
LAB_HEADERS = ["-isystem", str(prefix() / "include")]


def tool(*command, **options):
    """Runs a compiler, which must succeed without a word."""
    ran = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace", **options)
    assert (ran.returncode, ran.stderr) == (0, ""), ran.stderr[:4000]
    return ran.stdout


def build(source, folder, *options):
    (folder / "program.c").write_text(source, "utf-8")
    tool("cc", *STRICT, "program.c", *options, "-lvulkan", cwd=folder)
    return folder / "a.out"


def run(program, *arguments, **variables):
    """On the lab's driver, with its layer on offer."""
    environment = vulkan_environment("off", program.parent) | variables
    return subprocess.run(
        [program, *map(str, arguments)],
        capture_output=True,
        text=True,
        errors="replace",
        cwd=program.parent,
        env=environment,
        timeout=200,
    )


def tally(pattern, output):
    found = Counter()
    for name, count in re.findall(rf"^{pattern}: (\S+) x(\d+)", output, re.MULTILINE):
        found[name] += int(count)
    return found


def printed_messages(output):
    return tally("(?:error|warning)", output)


def printed_hashes(output):
    return tally("hash", output)


def lab_messages(verdict):
    found = Counter()
    for message in verdict.messages:
        found[message.id] += message.count
    return found


FUNCTIONS = (
    "create_render_passes",
    "run_setup",
    "run_frame",
    "run_steps",
    "wait_for_setup",
    "wait_for_frame",
)


def one_file(snippets):
    """Each snippet keeps its own line numbers, and its names get its number as a suffix."""
    return "".join(
        "".join(f"#undef {name}\n#define {name} {name}_{number}\n" for name in ("Handles", *FUNCTIONS))
        + f'#line 1 "{label}"\n{text}'
        for number, (label, text) in enumerate(snippets.items())
    )


def check_c(source, *options, language="c"):
    tool("cc", "-x", language, "-fsyntax-only", *STRICT, *options, "-", input=source, encoding="utf-8")
