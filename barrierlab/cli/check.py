"""The `check` command, and the printing of findings that the other commands share."""

import sys
from collections.abc import Iterable
from typing import Any

import click

from barrierlab.analysis.check import analyze
from barrierlab.analysis.findings import Finding, Report
from barrierlab.cli.common import StepNumbers, json_option, print_json
from barrierlab.lowering.shaders.declared import compare_declared
from barrierlab.path.model import Path
from barrierlab.path.presets import open_path
from barrierlab.words import plural

FAULT, INCOMPLETE = 1, 4

incomplete_option = click.option(
    "--allow-incomplete",
    is_flag=True,
    help="Exit 0, not 4, where no fault is certain but not all was checked.",
)


def exit_status(faulty: bool, complete: bool, allow_incomplete: bool) -> int:
    return FAULT if faulty else 0 if complete or allow_incomplete else INCOMPLETE


def findings_json(path: Path, findings: Iterable[Finding]) -> list[dict[str, Any]]:
    numbers, labels = StepNumbers(path), {step.id: step.label for step in path.all_steps}
    return [
        {
            "kind": finding.kind,
            "rule": finding.rule,
            "certain": finding.certain,
            "resource": finding.resource,
            **numbers.fields("first", finding.first),
            **numbers.fields("second", finding.second),
            "first_label": labels.get(finding.first or 0) or None,
            "second_label": labels.get(finding.second or 0) or None,
            "frames_apart": finding.frames_apart,
            **numbers.fields("culprit", finding.culprit),
            "vuid": finding.vuid,
            "text": finding.text,
        }
        for finding in findings
    ]


def finding_line(finding: Finding) -> str:
    return f"{finding.title}: {finding.text}" + (f" [{finding.vuid}]" if finding.vuid else "")


def summary(report: Report) -> str:
    """Such as "0 faults, 2 possible, 1 remark; not wholly checked"."""
    possible, remarks = len(report.possible_faults), len(report.findings) - len(report.faults_as_stated)
    counts = [plural(len(report.faults), "fault")]
    counts += [f"{possible:,} possible"] * bool(possible) + [plural(remarks, "remark")] * bool(remarks)
    return ", ".join(counts) + ("" if report.complete else "; not wholly checked")


@click.command("check")
@click.argument("names", metavar="PATH...", nargs=-1, required=True)
@click.option("--no-waste", is_flag=True, help="Do not look for synchronization that nothing needs.")
@incomplete_option
@json_option
def command(names: tuple[str, ...], no_waste: bool, allow_incomplete: bool, as_json: bool) -> None:
    """Analyze paths against the spec's rules. Needs no Vulkan.

    With several paths, the JSON is a list, and each item has its `path`.
    """
    paths = [open_path(name) for name in names]
    unread = [compare_declared(path) for path in paths]
    results, faulty, complete = [], False, True
    for name, path, steps in zip(names, paths, unread, strict=True):
        report = analyze(path, not no_waste, steps)
        faulty, complete = faulty or bool(report.faults), complete and report.complete
        total, lines = f"{name}: {summary(report)}", list(map(finding_line, report.findings))
        if as_json:
            findings = findings_json(path, report.findings)
            results.append(
                {
                    "path": name,
                    "findings": findings,
                    "complete": report.complete,
                    "unchecked": report.unchecked,
                }
            )
        else:
            click.echo("\n".join([total, *lines] if len(names) > 1 else [*lines, total]))
    if as_json:
        print_json(results if len(names) > 1 else results[0])
    sys.exit(exit_status(faulty, complete, allow_incomplete))
