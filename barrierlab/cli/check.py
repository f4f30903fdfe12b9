import sys
from collections.abc import Iterable
from typing import Any

import click

from barrierlab.analysis.check import analyze
from barrierlab.analysis.findings import Finding, Report
from barrierlab.cli.common import StepNumbers, json_option, print_json
from barrierlab.path.model import Path
from barrierlab.path.presets import open_path
from barrierlab.words import plural


def findings_json(path: Path, findings: Iterable[Finding]) -> list[dict[str, Any]]:
    numbers = StepNumbers(path)
    return [
        {
            "kind": finding.kind,
            "resource": finding.resource,
            **numbers.fields("first", finding.first),
            **numbers.fields("second", finding.second),
            "frames_apart": finding.frames_apart,
            **numbers.fields("culprit", finding.culprit),
            "vuid": finding.vuid,
            "text": finding.text,
        }
        for finding in findings
    ]


def finding_line(finding: Finding) -> str:
    return f"{finding.kind}: {finding.text}" + (f" [{finding.vuid}]" if finding.vuid else "")


def _print(name: str, report: Report) -> None:
    others = len(report.findings) - len(report.faults)
    summary = plural(len(report.faults), "fault") + (f", {plural(others, 'remark')}" if others else "")
    click.echo("\n".join([*map(finding_line, report.findings), f"{name}: {summary}"]))


@click.command("check")
@click.argument("names", metavar="PATH...", nargs=-1, required=True)
@click.option("--no-waste", is_flag=True, help="Do not look for synchronization that nothing needs.")
@json_option
def command(names: tuple[str, ...], no_waste: bool, as_json: bool) -> None:
    """Analyze paths against the spec's rules. Needs no Vulkan.

    With several paths, the JSON is a list, and each item has its `path`.
    """
    paths = [open_path(name) for name in names]
    results, faulty = [], False
    for name, path in zip(names, paths, strict=True):
        report = analyze(path, waste=not no_waste)
        faulty = faulty or bool(report.faults)
        if as_json:
            results.append({"path": name, "findings": findings_json(path, report.findings)})
        else:
            _print(name, report)
    if as_json:
        print_json(results if len(names) > 1 else results[0])
    sys.exit(int(faulty))
