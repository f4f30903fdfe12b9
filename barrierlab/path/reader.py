"""Reads path files. Every problem is reported with its line and its cause."""

import pathlib
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from pydantic_core import ErrorDetails, ValidationError

from barrierlab.errors import BadInput
from barrierlab.files import read_text
from barrierlab.path import limits, step_tables
from barrierlab.path.commands.base import OPS, Step, new_id, op_of
from barrierlab.path.comments import read_comments
from barrierlab.path.glsl import shader_problems
from barrierlab.path.mentions import Keys
from barrierlab.path.model import FORMAT_VERSION, Path
from barrierlab.path.outline import lines_of
from barrierlab.path.records import KeyProblem, Reading
from barrierlab.path.wellformed import Problem, problems
from barrierlab.progress import report, tracked
from barrierlab.spec.names import suggestion

_MOST_PROBLEMS = 12
_CAUSES = {
    "missing": "this key is required.",
    "dict_type": "expected a table.",
    "tuple_type": "expected an array.",
    "less_than_equal": "the limit is {le:,}.",
    "too_long": "the limit is {max_length:,} items.",
}


class Malformed(BadInput):
    """`line` is that of the first problem, where it is known."""

    def __init__(self, text: str, line: int | None = None) -> None:
        super().__init__(text)
        self.line = line


def load(file: pathlib.Path, *, require_shaders: bool = False) -> Path:
    """Without `require_shaders`, a path whose GLSL is missing still opens, so that it can be mended."""
    text = read_text(file, limits.FILE_BYTES)
    path = parse(text, str(file)).but(folder=file.resolve().parent)
    if require_shaders and (found := _first(shader_problems(path))):
        raise _malformed(found, text, str(file))
    return path


def parse(text: str, source: str = "text") -> Path:
    """`source` names the text in error messages."""
    if excess := excess_of(text):
        raise Malformed(f"{source} {excess}.")
    report("Reading the file")
    try:
        path, found = from_table(_table(text, source))
    except RecursionError:
        raise Malformed(f"{source}: its arrays or tables are nested too deeply.") from None
    if path is None:
        raise _malformed(found, text, source)
    return path.but(comments=read_comments(path, text)) if "#" in text else path


def excess_of(text: str) -> str | None:
    """Why a text is too large to be parsed at all, in words that follow its name."""
    if len(text if text.isascii() else text.encode(errors="replace")) > limits.FILE_BYTES:
        return f"is larger than the limit of {limits.FILE_BYTES:,} bytes"
    if len(text) > limits.PUNCTUATION and sum(map(text.count, ",[{")) > limits.PUNCTUATION:
        return f"has more than the limit of {limits.PUNCTUATION:,} commas and brackets"
    return None


def from_table(table: dict[str, Any]) -> tuple[Path | None, list[Problem]]:
    """The path in a file's table, or else its first problems. The table is used up."""
    reading, found, distinct = Reading(), list[Problem](), list[Step]()
    for key, tables in table.items():
        if key.lower() in ("setup", "steps") and isinstance(tables, list):
            table[key] = tuple(_steps(key.lower(), tables, reading, found, distinct))
    try:
        path = Path.read(table, reading)
    except ValueError as error:
        return None, [*_causes(error), *found]
    if not found and any(problems(path, tuple(distinct))):
        found = _first(problems(path))
    return None if found else path, found


def _first(found: Iterable[Problem]) -> list[Problem]:
    return list(islice(found, _MOST_PROBLEMS + 1))


def _steps(
    section: str, tables: list[Any], reading: Reading, found: list[Problem], distinct: list[Step]
) -> Iterator[Step]:
    """Reads each step as its class in `OPS`. Adds problems to `found`, and new steps to `distinct`."""
    if len(tables) > limits.STEPS:
        found.append(((section,), _CAUSES["too_long"].format(max_length=limits.STEPS)))
        return
    read: dict[int, Step] = {}  # by the identity of their tables, which all exist before the first is let go
    for index, table in enumerate(tracked(tables, "Reading steps")):
        if len(found) > _MOST_PROBLEMS:
            return
        tables[index] = None  # so that a large file is not held twice
        if id(table) in read:
            yield read[id(table)].but(id=new_id())
        elif (op := op_of(table)) is None:
            found.append(((section, index), "a step is a table with an `op`."))
        elif op not in OPS:
            found.append(((section, index, "op"), f"unknown op {op!r:.100}.{suggestion(op, OPS)}"))
        else:
            try:
                step = read[id(table)] = OPS[op].read(table, reading)
                distinct.append(step)
                yield step
            except ValueError as error:
                found += (((section, index, *keys), cause) for keys, cause in _causes(error))


def refuse_fence(text: str, source: str) -> None:
    """For a path that was copied from a page, with the Markdown around it."""
    fence = re.search(r"(?m)^[ \t]*(?:```|~~~)", text)
    if (
        fence
        and not re.search(r"(?im)^[ \t]*format[ \t]*=", text[: fence.start()])
        and "format" in text.lower()
    ):
        line = text.count("\n", 0, fence.start()) + 1
        cause = (
            "the path is inside a Markdown code fence. Remove the two fence lines, and any text outside them."
        )
        raise Malformed(f"{source}:{line}: {cause}", line) from None


def _table(text: str, source: str) -> dict[str, Any]:
    try:
        table = step_tables.loads(text)
    except ValueError as error:
        refuse_fence(text, source)
        at = re.search(r"at line (\d+)", str(error))
        line = int(at[1]) if at else text.count("\n") + 1
        cause = re.sub(r"at line \d+, ", "", str(error))
        if re.search(r"[\u2018\u2019\u201c\u201d]", text.split("\n")[line - 1]):
            cause += ". The line has curly quotes, and TOML takes only straight ones."
        elif text.split("\n")[line - 1].lstrip().startswith(("```", "~~~")):
            cause += ". The line is a Markdown code fence: remove it."
        elif re.search(r"\bvkCmd|\bVK_|\bvk::", text) and not re.search(r"(?im)^\s*format\s*=\s*\d", text):
            cause += ". For code, messages or a capture, use `barrierlab import`."
        raise Malformed(f"{source}:{line}: not valid TOML: {cause}", line) from None
    version = next((value for key, value in table.items() if key.lower() == "format"), None)
    if version is None:
        raise Malformed(f"{source}:1: not a path file: it has no `format = {FORMAT_VERSION}`.", 1)
    if type(version) is not int or version != FORMAT_VERSION:
        remedy = " It needs a newer barrierlab." if type(version) is int and version > FORMAT_VERSION else ""
        cause = f"this barrierlab reads format {FORMAT_VERSION}, not {version!r:.40}.{remedy}"
        raise _malformed([(("format",), cause)], text, source)
    return table


def _own_problem(error: ValueError, keys: Keys = ()) -> Problem:
    """Of an error that the model raised itself, in its own words."""
    return (*keys, error.key) if isinstance(error, KeyProblem) else keys, str(error)


def _causes(error: ValueError) -> list[Problem]:
    """An array whose items failed is also reported as too short, which only distracts."""
    if not isinstance(error, ValidationError):
        return [_own_problem(error)]
    found = error.errors(include_url=False)
    return [*map(_problem, [detail for detail in found[:100] if detail["type"] != "too_short"] or found)]


def _problem(detail: ErrorDetails) -> Problem:
    keys: Keys = detail["loc"]
    context = detail.get("ctx", {})
    if isinstance(error := context.get("error"), ValueError):
        return _own_problem(error, keys)
    if detail["type"] == "string_pattern_mismatch":
        is_shader = "comp" in context["pattern"]
        return keys, "expected a file name that ends in a stage, such as .comp or .frag." if is_shader else (
            "it holds a control character."
        )
    if detail["type"] in _CAUSES:
        return keys, _CAUSES[detail["type"]].format(**context)
    return keys, f"{detail['msg'].replace('Input should be', 'expected')}, not {detail['input']!r:.60}."


def describe_place(keys: Keys) -> str:
    """Such as "step 3, barriers[1].src_stage". Like steps, array items count from 1."""
    parts = []
    if len(keys) > 1 and keys[0] in ("steps", "setup") and isinstance(keys[1], int):
        parts.append(f"{'setup ' if keys[0] == 'setup' else ''}step {keys[1] + 1}")
        keys = keys[2:]
    rest = "".join(f"[{key + 1}]" if isinstance(key, int) else f".{key[:100]}" for key in keys)
    return ", ".join([*parts, rest[1:]] if rest else parts)


def _malformed(found: Iterable[Problem], text: str, source: str) -> Malformed:
    listed = list(found)
    try:
        lines = lines_of(text, [keys for keys, _ in listed[:_MOST_PROBLEMS]])
    except (ValueError, RecursionError):
        lines = [None] * len(listed[:_MOST_PROBLEMS])
    told = [
        ": ".join(filter(None, [f"{source}:{line}" if line else source, describe_place(keys), cause]))
        for (keys, cause), line in zip(listed, lines, strict=False)
    ]
    if len(listed) > _MOST_PROBLEMS:
        told.append("There are more problems after these.")
    return Malformed("\n".join(told), lines[0])
