"""The `capture` command."""

import pathlib
import signal
import sys
import time

import click

from barrierlab.capture.program import Frames, Program
from barrierlab.cli.common import OUTPUT_FILE
from barrierlab.cli.importing import frame_range
from barrierlab.cli.progress import showing_progress
from barrierlab.cli.signals import ending_as_by_ctrl_c, on_ending
from barrierlab.errors import INTERRUPTED, BadInput
from barrierlab.path import writer
from barrierlab.words import plural

_POLL_SECONDS = 0.05
_GRACE_SECONDS = 5


def _tell(text: str) -> None:
    """Standard output is the program's."""
    click.echo(f"barrierlab: {text}", err=True)


def _save(program: Program, output: pathlib.Path) -> None:
    with showing_progress():
        path = program.path()
        writer.save(path, output)
    _tell(f"Captured {path.title}: {plural(len(path.steps), 'step')}, in {output}.")
    for line in path.left_out:
        _tell(f"Left out: {line}")
    for line in path.approximated if path.steps_in_doubt else ():
        _tell(f"Approximated: {line}")


def _record(program: Program) -> bool:
    """Says whether it was interrupted. A signal only ends the wait, as saving may take long."""
    heard: list[int] = []
    with on_ending(lambda number, _: heard.append(number)):
        while not heard and not program.poll():
            time.sleep(_POLL_SECONDS)
        program.stop()
    return bool(heard)


def _end(program: Program) -> None:
    program.terminate()
    deadline = time.monotonic() + _GRACE_SECONDS
    while not program.has_ended() and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    program.terminate(forcibly=True)


def _ending(status: int) -> str:
    if status < 0:
        return f"The program was ended by a signal: {signal.strsignal(-status)}."
    return f"The program ended with status {status}."


@click.command("capture", context_settings={"allow_interspersed_args": False})
@click.option("-o", "--output", type=OUTPUT_FILE, required=True, help="The path file to write.")
@click.option(
    "--frames",
    metavar="A[-B]",
    callback=frame_range,
    help="The frames to take, counted from 1. Default: the first few.",
)
@click.option("--stop", is_flag=True, help="End the program once the frames are taken.")
@click.argument("program_command", metavar="-- COMMAND...", nargs=-1, required=True, type=click.UNPROCESSED)
def command(
    output: pathlib.Path, frames: Frames | None, stop: bool, program_command: tuple[str, ...]
) -> None:
    """Run a program, and record its frames as a path.

    A frame ends with a present. In a program that never presents, each submit is a frame.
    """
    if frames and not 1 <= frames[0] <= frames[1]:
        raise BadInput(f"{frames[0]}-{frames[1]} is not a range of frames. They count from 1.")
    if not output.parent.is_dir():
        raise BadInput(f"Cannot write {output}: there is no folder {output.parent}.")
    with showing_progress():
        program = Program(program_command, frames, close_fds=False)
    with program, ending_as_by_ctrl_c():
        is_interrupted = _record(program)
        if is_stopped := stop and not program.has_ended():
            _end(program)
        if program.log or not is_interrupted:
            _save(program, output)
    if is_interrupted:
        sys.exit(INTERRUPTED)
    if not is_stopped and program.process.poll() is None:
        _tell("The capture is done. The program goes on until it ends, or until Ctrl+C.")
    if (status := program.process.wait()) and not is_stopped:
        _tell(_ending(status))
