"""What the user asked to run, and the file that takes its output."""

import codecs
import os
import pathlib
import re
import shlex
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from barrierlab.capture.program import Frames
from barrierlab.errors import BadInput

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_OPERATORS = frozenset({"|", "||", "&", "&&", ";", "<", ">", ">>", "2>", "2>&1"})
_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f]")
_MOST_AT_ONCE, _LARGEST_FILE = 16 << 10, 64 << 20


@dataclass(frozen=True)
class Launch:
    line: str
    command: tuple[str, ...]
    variables: dict[str, str]
    folder: str
    frames: Frames | None = None
    on_request: bool = False
    keeps_running: bool = True

    @property
    def name(self) -> str:
        return pathlib.PurePath(self.command[0]).name

    @property
    def environment(self) -> dict[str, str]:
        return {**os.environ, **self.variables}


def _words(line: str) -> list[str]:
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    lexer.escape = "" if os.sep == "\\" else lexer.escape
    try:
        return list(lexer)
    except ValueError as error:
        raise BadInput(f"The command line cannot be read: {str(error).lower()}.") from error


def _why_not_run(program: str, folder: str) -> str:
    if os.path.dirname(program):
        return (
            f"{program} is not an executable file."
            if os.path.exists(program)
            else f"There is no file {program}."
        )
    is_near = os.path.isfile(os.path.join(folder, program))
    return f"{program} is not on the PATH." + f" For the one in the folder, write ./{program}." * is_near


def read_launch(line: str, folder: str) -> Launch:
    """No shell reads the line. Quotes work as in one, and so do `NAME=value` and `~` before the program."""
    words, place = _words(line), os.path.abspath(os.path.expanduser(folder.strip() or "."))
    assignments = list(takewhile(_ASSIGNMENT.match, words))
    if not words[len(assignments) :]:
        raise BadInput("Name the program to run.")
    if "\0" in line:
        raise BadInput("The command line holds a null character.")
    if operator := next((word for word in words if word in _OPERATORS and word in line.split()), None):
        raise BadInput(f"No shell reads the command line, so `{operator}` does not work. Use `sh -c '…'`.")
    if not os.path.isdir(place):
        raise BadInput(f"There is no folder {place}.")
    program, *arguments = words[len(assignments) :]
    if os.path.dirname(program := os.path.expanduser(program)):
        program = os.path.normpath(os.path.join(place, program))
    variables = {name: value for name, _, value in (word.partition("=") for word in assignments)}
    if not shutil.which(program, path=variables.get("PATH")):
        raise BadInput(_why_not_run(program, place))
    return Launch(line, (program, *arguments), variables, place)


def quoted(word: str) -> str:
    return f'"{word}"' if os.sep == "\\" else shlex.quote(word)


class Output:
    """A file and no pipe, so that the program neither blocks on the lab nor dies with it."""

    def __init__(self) -> None:
        with ExitStack() as stack:
            folder = tempfile.TemporaryDirectory(prefix="barrierlab-", ignore_cleanup_errors=True)
            file = pathlib.Path(stack.enter_context(folder), "output")
            self._file = stack.enter_context(file.open("ab", buffering=0))
            self._reader = stack.enter_context(file.open("rb", buffering=0))
            self.close = stack.pop_all().close
        self._read = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")

    def popen_options(self, launch: Launch) -> dict[str, Any]:
        return {"cwd": launch.folder, "stdin": subprocess.DEVNULL, "stdout": self._file, "stderr": self._file}

    def news(self) -> str:
        """Of a flood, only the end."""
        size = os.fstat(self._file.fileno()).st_size
        start = max(min(self._read, size), size - _MOST_AT_ONCE)
        self._reader.seek(start)
        data = self._reader.read(size - start)
        gap = f"\n[{start - self._read:,} bytes are not shown]\n" * (start > self._read)
        self._read = start + len(data)
        if self._read > _LARGEST_FILE:
            self._read = self._file.truncate(0)
        return gap + _ESCAPES.sub("", self._decoder.decode(data))
