"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys

import pytest
from click.testing import CliRunner

import barrierlab
from barrierlab.cli.main import main
from barrierlab.machine.environment import vulkan_environment
from barrierlab.path.reader import parse
from barrierlab.path.steps import OPS
from tests.export.tools import LAB_HEADERS, tool
from tests.support import ROOT
from tools import generate_glossary

PAGES = {
    page.relative_to(ROOT).as_posix(): page
    for page in (ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md")))
}
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def examples(page):
    """A block whose first line is a comment with a file's name is saved as that file."""
    for language, text in BLOCK.findall(page.read_text()):
        if named := re.match(r"(?:#|//|/\*) (\S+\.\w+)(?: \*/)?\n", text):
            yield "file", named[1], text
        if language == "toml" and re.search(r"^format = 1$", text, re.MULTILINE):
            yield "path", None, text
        if language == "python":
            yield "python", None, text
        if language == "console":
            for command in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                line, _, shown = command.partition("\n")
                yield "command", shown, line


def run(line, folder):
    """Gives the exit status and the output. A user's program runs on the lab's driver."""
    program, *words = shlex.split(line, comments=True)
    if program == "cc":
        return 0, tool("cc", *LAB_HEADERS, *words)
    assert program == "barrierlab"
    if "--" not in words:
        ran = CliRunner().invoke(main, words, catch_exceptions=False)
        return ran.exit_code, ran.output
    ran = subprocess.run(
        [sys.executable, "-m", "barrierlab", *words],
        env=vulkan_environment("off", folder),
        capture_output=True,
        text=True,
    )
    return ran.returncode, ran.stdout + ran.stderr


def shows(output, shown):
    """`...` stands for any text, and lines may be wrapped differently."""
    parts = (re.escape(" ".join(part.split())) for part in shown.split("..."))
    return re.search(".*?".join(filter(None, parts)), " ".join(output.split()))


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if any(examples(page))])
def test_the_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for kind, detail, text in examples(PAGES[name]):
        if kind == "file":
            (tmp_path / detail).write_text(text)
        elif kind == "path":
            assert parse(text, name).steps
        elif kind == "python" and name == "docs/python.md":
            known = set(names)
            exec(text, names)
            for test in [names[key] for key in names if key.startswith("test_") and key not in known]:
                test()
        elif kind == "command":
            status, output = run(text, tmp_path)
            assert status == int(text.partition("# exits ")[2] or 0), f"{text}\n{output}"
            assert shows(output, detail), f"{text}\n{output}"


def test_every_link_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for name, page in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            file = page.parent / target if target else page
            if not file.exists() or (anchor and anchor not in anchors(file)):
                broken.append(f"{name}: {target}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    readme = PAGES["README.md"].read_text()
    assert [name for name in PAGES if name != "README.md" and f"({name})" not in readme] == []


def test_the_format_names_every_op_and_field():
    text = PAGES["docs/format.md"].read_text()
    words = {word for op, kind in OPS.items() for word in (op, *kind.model_fields)} - {"id"}
    assert [word for word in sorted(words) if not re.search(rf"`[^`\n]*\b{word}\b", text)] == []


def test_the_glossary_is_the_windows():
    assert generate_glossary.PAGE.read_text(encoding="utf-8") == generate_glossary.page()


@pytest.mark.parametrize("name", ["driver-fault.toml", "driver-fault-mesh.toml"])
def test_the_driver_faults_paths_are_right_by_the_spec(name):
    report = barrierlab.check(ROOT / "docs" / name, waste=False)
    assert report.complete and not report.faults
