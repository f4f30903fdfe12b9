"""The `check` command, and the printing of findings that the other commands share."""

import sys

import click

from barrierlab import api
from barrierlab.cli.common import json_option, print_json
from barrierlab.cli.progress import showing_progress

FAULT, INCOMPLETE = 1, 4

incomplete_option = click.option(
    "--allow-incomplete",
    is_flag=True,
    help="Exit 0, not 4, where no fault is certain but not all was checked.",
)
all_option = click.option("--all", "each", is_flag=True, help="List every finding, not one for each mistake.")


def exit_status(faulty: bool, complete: bool, allow_incomplete: bool) -> int:
    return FAULT if faulty else 0 if complete or allow_incomplete else INCOMPLETE


def finding_lines(result: api.CheckResult, each: bool) -> list[str]:
    lines = list(result.lines(each))
    return lines + ["Repeats of a mistake are folded. --all lists each."] * (
        len(lines) < len(result.findings)
    )


@click.command("check")
@click.argument("names", metavar="PATH...", nargs=-1, required=True)
@click.option("--no-waste", is_flag=True, help="Do not look for synchronization that nothing needs.")
@all_option
@incomplete_option
@json_option
def command(
    names: tuple[str, ...], no_waste: bool, each: bool, allow_incomplete: bool, as_json: bool
) -> None:
    """Analyze paths against the spec's rules. Needs no Vulkan.

    With several paths, the JSON is a list, and each item has its `path`.
    """
    results, faulty, complete = [], False, True
    with showing_progress():
        paths = [api.load(name) for name in names]
    for name, path in zip(names, paths, strict=True):
        with showing_progress():
            result = api.check(path, waste=not no_waste)
        faulty, complete = faulty or bool(result.faults), complete and result.complete
        if as_json:
            results.append({"path": name, **result.as_json()})
        else:
            total, lines = f"{name}: {result.summary}", finding_lines(result, each)
            click.echo("\n".join([total, *lines] if len(names) > 1 else [*lines, total]))
    if as_json:
        print_json(results if len(names) > 1 else results[0])
    sys.exit(exit_status(faulty, complete, allow_incomplete))
