"""Writes a path as code: snippets to paste into an engine, and a program that runs it."""

from collections.abc import Collection
from dataclasses import dataclass

from barrierlab.analysis.check import Analysis
from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.findings import Report
from barrierlab.errors import BadInput
from barrierlab.exporters.code import Code
from barrierlab.exporters.snippets.ash import Ash
from barrierlab.exporters.snippets.c import CSnippet
from barrierlab.exporters.snippets.hpp import Hpp
from barrierlab.exporters.snippets.snippet import snippet
from barrierlab.exporters.snippets.writer import Writer
from barrierlab.path.model import Path

__all__ = ["TARGETS", "Code", "Target", "render"]


@dataclass(frozen=True)
class Target:
    name: str
    title: str
    suffix: str
    lexer: str  # Pygments' name for the language
    snippet: bool = True  # it can hold only some steps, and needs no shader compiler


TARGETS = {
    target.name: target
    for target in (
        Target("c", "C", ".c", "c"),
        Target("c-legacy", "C, legacy barriers", ".c", "c"),
        Target("hpp", "C++, Vulkan-Hpp", ".cpp", "cpp"),
        Target("ash", "Rust, ash", ".rs", "rust"),
        Target("program", "Whole C program", ".c", "c", snippet=False),
    )
}
_WRITERS: dict[str, type[Writer]] = {"c": CSnippet, "c-legacy": CSnippet, "hpp": Hpp, "ash": Ash}


def render(
    source: Path | Frame, target: str, selected: Collection[int] | None = None, report: Report | None = None
) -> Code:
    """`selected` holds step ids; none means all. `report` is the path's analysis, if the caller has it.

    Raises `Refused` for a path that cannot be lowered, and what compiling a program's shaders raises.
    """
    if selected and not TARGETS[target].snippet:
        raise BadInput("A program runs the whole path. Export selected steps as a snippet.")
    compiled = source if isinstance(source, Frame) else Frame(source)
    report = report or Analysis(compiled.path, earlier=compiled).report(waste=False)
    if TARGETS[target].snippet:
        chosen = frozenset(selected) if selected else None
        return snippet(_WRITERS[target], compiled, chosen, report, legacy=target == "c-legacy")
    from barrierlab.exporters.program.source import program_source

    return program_source(compiled, report)
