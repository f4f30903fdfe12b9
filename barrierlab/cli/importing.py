"""The `import` command. Each reader is loaded only for its own kind of input."""

import contextlib
import os
import pathlib
import re
import sys
from dataclasses import dataclass
from typing import Any

import click

from barrierlab.cli.common import OUTPUT_FILE, json_option, print_json
from barrierlab.cli.progress import showing_progress
from barrierlab.errors import BadInput
from barrierlab.files import decoded
from barrierlab.importers import detect, limits
from barrierlab.path import presets, writer
from barrierlab.path.model import Path

# The options that suit each kind of input.
_OPTIONS = {
    detect.Content.CAPTURE: {"--list", "--frames"},
    detect.Content.MESSAGES: {"--list", "--hazard", "--repaired"},
    detect.Content.BARRIERS: {"--list", "--into", "--at", "--answer", "--code"},
}


@dataclass
class _Result:
    path: Path | None  # None under --list
    said: list[str]
    facts: dict[str, Any]
    told: tuple[str, ...] = ()  # what `said` tells already of all that the path leaves out


def frame_range(_: click.Context, __: click.Parameter, value: str | None) -> tuple[int, int] | None:
    if value is None:
        return None
    if match := re.fullmatch(r"\s*(\d{1,9})\s*(?:(?:[-–:]|\.\.)\s*(\d{1,9})\s*)?", value):
        return int(match[1]), int(match[2] or match[1])
    raise click.BadParameter("expected one frame, such as 3, or a range, such as 3-5.")


def _capture(source: pathlib.Path | str, chosen: tuple[int, int] | None, listing: bool) -> _Result:
    from barrierlab.importers.capture import STAND_IN_NOTICE, default_frames, open_capture

    with open_capture(source) as capture:
        frames = capture.frames() if listing or not chosen else ()
        facts: dict[str, Any] = {"frames": [frame._asdict() for frame in frames]} if frames else {}
        if listing:
            rows = (f"{f.number:5}{f.submits:9}{f.draws:9}{f.dispatches:12}{f.barriers:10}" for f in frames)
            return _Result(None, ["frame  submits    draws  dispatches  barriers", *rows], facts)
        first, last = chosen or default_frames(frames)
        path = capture.load(first, last)
    if last < len(frames):
        rest = f"Frames {last + 1} to {len(frames)} are left out. Choose frames with --frames."
        path = path.but(approximated=(*path.approximated, rest))
    return _Result(path, [STAND_IN_NOTICE], {**facts, "first": first, "last": last})


def _messages(text: str, name: str, number: int | None, repaired: bool, listing: bool) -> _Result:
    from barrierlab.cli import pastes
    from barrierlab.importers.messages import read_log
    from barrierlab.importers.source import code_beside_messages

    hazards = read_log(text, name)
    if number and number > len(hazards):
        raise BadInput(
            f"{name} has {len(hazards)} distinct hazard{'s' * (len(hazards) > 1)}, so it has no number "
            f"{number}."
        )
    chosen = hazards[number - 1] if number else next(hazard for hazard in hazards if hazard.path)
    if chosen.path is None and not listing:
        raise BadInput(f"{name}:{chosen.line}: {chosen.problem}")
    said = []
    for n, hazard in enumerate(hazards, 1):
        said += [
            f"{n}. {hazard.summary} (line {hazard.line}, ×{hazard.count})",
            f"   {hazard.problem or hazard.repair}",
        ]
    keys = ("kind", "summary", "count", "line", "repair", "problem")
    facts: dict[str, Any] = {"hazards": [{key: getattr(hazard, key) for key in keys} for hazard in hazards]}
    if code := code_beside_messages(text, name):
        told, facts["code"] = pastes.described(code, alternatives=False)
        said += ["There is code too. For its path, add --code.", *told]
    if listing:
        return _Result(None, said, facts)
    facts["hazard"] = hazards.index(chosen) + 1
    if len(hazards) > 1:
        said.append(f"This is hazard {facts['hazard']}. Choose another with --hazard.")
    return _Result(chosen.repaired if repaired else chosen.path, said, facts)


def _answers(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = [each.rpartition("=") for each in given]
    if not all(key.strip() and answer.strip() for key, _, answer in pairs):
        raise click.BadParameter("expected KEY=ANSWER, such as line5=2 or oldLayout=GENERAL.")
    return {key.strip(): answer for key, _, answer in pairs}


def _barriers(
    text: str, name: str, answers: dict[str, str], into: str | None, at: int | None, listing: bool
) -> _Result:
    from barrierlab.api.pastes import read_paste
    from barrierlab.cli import pastes

    pasted = read_paste(text, answers, name=name)
    said, facts = pastes.described(pasted, listing)
    if listing:
        return _Result(None, said, facts)
    if into is None:
        if at:
            raise click.UsageError("--at needs --into.")
        said.append("The commands around the barriers are stand-ins. Change them to yours.")
        return _Result(pasted.as_path(), said, facts, pasted.asked)
    path = presets.open_path(into)
    if at and at > len(path.steps) + 1:
        raise BadInput(f"{into} has {len(path.steps)} steps, so --at can be at most {len(path.steps) + 1}.")
    return _Result(pasted.into(path, at - 1 if at else len(path.steps)), said, facts, pasted.asked)


def _standard_input() -> str:
    if sys.stdin is None:
        raise BadInput("Standard input is closed.")
    data = sys.stdin.buffer.read(limits.LOG_BYTES + 1)
    if len(data) > limits.LOG_BYTES or data.startswith(detect.BINARY_CAPTURES):
        raise BadInput(f"Standard input takes text of at most {limits.LOG_BYTES:,} bytes. Name the file.")
    return decoded(data)


def _is_input(output: pathlib.Path, file: pathlib.Path) -> bool:
    with contextlib.suppress(OSError):  # one of the two is no file
        source = os.fstat(sys.stdin.fileno()) if str(file) == "-" else file.stat()
        return output.is_file() and os.path.samestat(output.stat(), source)
    return False


@click.command("import")
@click.argument("file", type=click.Path(allow_dash=True, readable=False, path_type=pathlib.Path))
@click.option("-o", "--output", type=OUTPUT_FILE, help="The path file to write. Default: standard output.")
@click.option(
    "--list", "listing", is_flag=True, help="List a capture's frames, a log's hazards or code's alternatives."
)
@click.option(
    "--frames",
    metavar="A[-B]",
    callback=frame_range,
    help="A capture's frames. Default: up to 8 from the first.",
)
@click.option("--hazard", type=click.IntRange(1), help="Which of a log's hazards. Default: the first.")
@click.option("--repaired", is_flag=True, help="Write the hazard's path with its repair.")
@click.option("--code", is_flag=True, help="If the text has both messages and code, import the code.")
@click.option(
    "--answer",
    "answers",
    metavar="KEY=ANSWER",
    multiple=True,
    callback=_answers,
    help="Answer a question that pasted code leaves open. May be repeated.",
)
@click.option("--into", metavar="PATH", help="Put pasted barriers into this path, not between stand-ins.")
@click.option("--at", type=click.IntRange(1), help="The step number that they get there. Default: last.")
@json_option
def command(
    file: pathlib.Path,
    output: pathlib.Path | None,
    listing: bool,
    frames: tuple[int, int] | None,
    hazard: int | None,
    repaired: bool,
    code: bool,
    answers: dict[str, str],
    into: str | None,
    at: int | None,
    as_json: bool,
) -> None:
    """Turn a capture, barrier source or syncval messages into a path.

    FILE is a capture of GFXReconstruct (.gfxr, or its JSON) or RenderDoc (.rdc, or its XML), barriers in C,
    Vulkan-Hpp, ash or api_dump text, or a log. - is standard input.
    """
    if listing and output:
        raise click.UsageError("--list writes no file. Leave out --list or -o.")
    name, text = str(file), None
    if name == "-":
        name, text = "standard input", _standard_input()
    elif os.path.exists(file) and file.is_fifo():  # it can be read only once
        text = detect.text_of(file)
    content = detect.of_file(file) if text is None else detect.of_text(text, name)
    if content == detect.Content.PATH:
        raise BadInput(f"{name} is a path file already, and needs no import.")
    if content == detect.Content.MESSAGES and (code or answers or into):
        content = detect.Content.BARRIERS if detect.has_statements(text or detect.text_of(file)) else content
    given = {
        "--code": code,
        "--answer": answers,
        "--list": listing,
        "--frames": frames,
        "--hazard": hazard,
        "--repaired": repaired,
        "--into": into,
        "--at": at,
    }
    if stray := [option for option, value in given.items() if value and option not in _OPTIONS[content]]:
        raise click.UsageError(
            f"{stray[0]} is not for {name}, which holds "
            f"{'a ' * (content == detect.Content.CAPTURE)}{content}."
        )
    if output and _is_input(output, file):
        raise BadInput(f"{output} is the file to import. Writing the path there would lose it.")
    with showing_progress():
        if content == detect.Content.CAPTURE:
            result = _capture(file if text is None else text, frames, listing)
        elif content == detect.Content.MESSAGES:
            result = _messages(text or detect.text_of(file), name, hazard, repaired, listing)
        else:
            result = _barriers(text or detect.text_of(file), name, answers, into, at, listing)
    _deliver(result, content, None if str(output) == "-" else output, as_json)


def _deliver(result: _Result, content: str, output: pathlib.Path | None, as_json: bool) -> None:
    path, said, facts = result.path, result.said, {"content": content, **result.facts}
    if path:
        assumed = sum(step.assumed for step in path.steps)
        incomplete = sum(step.incomplete and not step.assumed for step in path.steps)
        facts |= {"steps": len(path.steps), "assumed": assumed, "incomplete": incomplete}
        facts |= {"left_out": path.left_out + path.approximated, "approximated": path.approximated}
        counts = (
            f"{len(path.steps)} steps, {assumed} of them assumed"
            + f" and {incomplete} incomplete" * bool(incomplete)
        )
        said = [f"{path.title or 'Imported'}: {counts}.", *said]
        left_out = tuple(line for line in path.left_out if line not in result.told)
        for heading, lines in (("Left out:", left_out), ("Approximated:", path.approximated)):
            said += [heading] * bool(lines) + [f"- {line}" for line in lines]
        if output:
            writer.save(path, output)
        elif as_json:
            facts["path"] = writer.dumps(writer.self_contained(path))
        else:
            click.echo(writer.dumps(writer.self_contained(path)), nl=False)
    if as_json:
        print_json(facts)
    else:
        click.echo("\n".join(said), err=bool(path and not output))
