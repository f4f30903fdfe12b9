"""The `check` command, and the printing of findings that the other commands share."""

import pathlib
import sys
from collections import Counter
from typing import Any

import click

import barrierlab
from barrierlab import api
from barrierlab.cli.common import OUTPUT_FILE, json_option, print_json
from barrierlab.cli.progress import showing_progress
from barrierlab.errors import BadInput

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
    folded = ["Repeats of a mistake are grouped. --all lists each."] * (not each and result.has_repeats)
    return [*result.lines(each), *folded]


def _mark_answers(exercise: str, names: tuple[str, ...], each: bool, as_json: bool) -> set[str]:
    """Returns the marks that were given. An answer that cannot be read does not hold up the others."""
    with showing_progress():
        given = api.load(exercise)
    items: list[dict[str, Any]] = []
    for name in names:
        try:
            with showing_progress():
                result = api.check(name)
                grade = result.graded(given)
        except BadInput as error:
            items.append({"path": name, "mark": "unreadable", "error": str(error)})
            click.echo(f"barrierlab: {error}", err=True)
            lines = [f"{name}: unreadable"]
        else:
            items.append({"path": name, **grade.as_json(), **result.as_json()})
            reasons = "\n".join([*grade.differences, *finding_lines(result, each)]).splitlines()
            lines = [f"{name}: {grade.mark}: {grade.summary}", *(f"  {line}" for line in reasons)]
        if not as_json:
            click.echo("\n".join(lines))
    marks = Counter(item["mark"] for item in items)
    if as_json:
        print_json(items if len(names) > 1 else items[0])
    elif len(names) > 1:
        click.echo(f"{marks['pass']} of {len(names)} answers pass.")
    return set(marks)


@click.command("check")
@click.argument("names", metavar="PATH...", nargs=-1, required=True)
@click.option("--no-waste", is_flag=True, help="Do not look for synchronization that nothing needs.")
@click.option(
    "--against",
    metavar="EXERCISE",
    help="Mark each PATH as an answer to this path: same work, no fault, how much waste.",
)
@click.option(
    "--accept",
    type=click.Path(path_type=pathlib.Path),
    metavar="FILE",
    help="Leave out the known findings that --save-accepted wrote to this file.",
)
@click.option("--save-accepted", type=OUTPUT_FILE, help="Write all findings to this file, as known.")
@click.option("--sarif", is_flag=True, help="Print SARIF 2.1.0, for code scanning.")
@click.option(
    "--source-root",
    type=click.Path(exists=True, file_okay=False, path_type=pathlib.Path),
    help="The folder that SARIF's file names start from. Default: the repository that you are in.",
)
@all_option
@incomplete_option
@json_option
def command(
    names: tuple[str, ...],
    no_waste: bool,
    against: str | None,
    accept: pathlib.Path | None,
    save_accepted: pathlib.Path | None,
    sarif: bool,
    source_root: pathlib.Path | None,
    each: bool,
    allow_incomplete: bool,
    as_json: bool,
) -> None:
    """Analyze paths against the spec's rules. Needs no Vulkan.

    With several paths, the JSON is a list, and each item has its `path`.
    """
    if sarif and as_json:
        raise click.UsageError("--sarif and --json are two forms of output. Choose one.")
    if against is not None:
        if accept or save_accepted or sarif:
            raise click.UsageError("--against does not go with --accept, --save-accepted or --sarif.")
        if no_waste:
            raise click.UsageError("--against counts waste, so it does not go with --no-waste.")
        marks = _mark_answers(against, names, each, as_json)
        status = exit_status("fail" in marks, "incomplete" not in marks, allow_incomplete)
        sys.exit(BadInput.status if "unreadable" in marks else status)
    known = barrierlab.Accepted.load(accept) if accept else None
    results, faulty, complete = [], False, True
    whole, left = list[tuple[str, api.CheckResult]](), list[tuple[str, api.CheckResult]]()
    with showing_progress():
        paths = [api.load(name) for name in names]
    for name, path in zip(names, paths, strict=True):
        with showing_progress():
            result = api.check(path, waste=not no_waste)
            whole += [(name, result)] * bool(save_accepted)
            result = known.applied_to(result, name) if known else result
        faulty, complete = faulty or bool(result.faults), complete and result.complete
        if sarif:
            left.append((name, result))
        elif as_json:
            results.append({"path": name, **result.as_json()})
        else:
            total, lines = f"{name}: {result.summary}", finding_lines(result, each)
            click.echo("\n".join([total, *lines] if len(names) > 1 else [*lines, total]))
    if save_accepted:
        barrierlab.Accepted.of(whole).save(save_accepted)
        click.echo(f"Saved as accepted in {save_accepted}.", err=True)
    if sarif:
        print_json(barrierlab.sarif(left, source_root))
    elif as_json:
        print_json(results if len(names) > 1 else results[0])
    sys.exit(exit_status(faulty, complete, allow_incomplete))
