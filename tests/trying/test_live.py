"""A program that keeps running takes new edits."""

import contextlib
import subprocess

import barrierlab
from barrierlab.capture.orders import Orders
from barrierlab.trying.live import Live, State
from barrierlab.trying.plan import plan
from barrierlab.trying.runs import Run
from tests.trying.programs import ids, until

RAW = "SYNC-HAZARD-READ-AFTER-WRITE"


@contextlib.contextmanager
def running(racy, words, **options):
    """With the plan that mends it."""
    options = {"environment": racy.environment, "stdout": subprocess.DEVNULL} | options
    live = Live(racy.command(f"{words} forever"), **options)
    try:
        until(lambda: live.frames > 4, live)
        yield live, plan(barrierlab.fix(racy.captured(words)).path)
    finally:
        live.end()
        live.close()


def go_on(live, frames=30):
    last = live.frames + frames
    until(lambda: live.frames > last, live)


def test_a_hazard_goes_and_comes_back(racy):
    with running(racy, "stage") as (live, fixed):
        assert ids(live.messages()) == {RAW}
        live.program.poll()
        live.program.stop()
        assert barrierlab.check(live.program.path()).complete
        live.apply(fixed)
        go_on(live)
        assert (live.messages(), [*live.states().values()], live.needs_restart) == (
            (),
            [State.APPLIED],
            False,
        )
        assert live.times[-1].microseconds > 0 and live.times[-1].edition == 1 and "llvmpipe" in live.device
        live.apply(plan(racy.captured("stage")))
        go_on(live)
        assert ids(live.messages()) == {RAW}


def needs_a_restart(racy, words):
    with running(racy, words) as (live, fixed):
        live.apply(fixed)
        go_on(live)
        assert [*live.states().values()] == [State.NEEDS_RESTART] and live.needs_restart and live.messages()
        live.restart()
        go_on(live)
        assert (live.messages(), [*live.states().values()], live.needs_restart) == (
            (),
            [State.APPLIED],
            False,
        )


def test_a_render_pass_needs_a_restart(racy):
    needs_a_restart(racy, "pass")


def test_what_is_recorded_once_needs_a_restart(racy):
    needs_a_restart(racy, "stage once")


def test_a_timed_program_alternates_and_is_not_called_silent(racy):
    with running(racy, "stage", timed=True) as (live, fixed):
        live.apply(fixed)
        until(lambda: (ratio := live.ratio()) and ratio.interval, live)
        assert {time.edited for time in live.times} == {True, False}
        assert live.messages() is None and "Validation is off" in live.unchecked


def test_without_the_lab_the_program_goes_on_without_the_edits(racy, tmp_path):
    """The program runs under the user's own validation layer, which prints the hazard."""
    layer = {"VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation", "VK_KHRONOS_VALIDATION_VALIDATE_SYNC": "1"}
    orders, said = plan(barrierlab.fix(racy.captured("stage")).path).orders, tmp_path / "output"
    command, environment = racy.command("stage forever"), racy.environment | layer
    with said.open("w") as output, Run(command, orders, environment=environment, stdout=output) as run:
        until(lambda: run.notes.busiest.submitted > 8, run)
        assert RAW not in said.read_text()
        run.close()
        until(lambda: RAW in said.read_text())
        assert run.status is None


def test_a_program_is_ended_behind_its_launchers(racy):
    command = ["sh", "-c", 'timeout 60 "$@"; true', "sh", *racy.command("stage forever")]
    with Run(command, Orders(), environment=racy.environment) as run:
        until(lambda: run.notes.busiest.submitted, run)
        run.end()
        assert run.program.has_ended() and run.status is None
