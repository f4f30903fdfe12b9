"""What `check` and `tighten` say of an imported script."""

from barrierlab.analysis.check import analyze
from barrierlab.analysis.findings import Kind
from barrierlab.repair.tighten import tighten
from tests.importers.script import Script
from tests.importers.tools import imported


def status(source, frames=None):
    """As `check` exits."""
    report = analyze(imported(source.text, frames) if isinstance(source, Script) else source)
    return 1 if report.faults else 0 if report.complete else 4


def barriers(path):
    return [step.barriers for step in path.steps if step.op == "barrier"]


def keeps_its_barriers(path):
    return not analyze(path).of_kind(Kind.WASTE) and barriers(tighten(path).path) == barriers(path)
