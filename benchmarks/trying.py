"""Does `try` measure what a campaign does, and how often does it call a program different from itself?

python -m benchmarks.trying [PRESET] [--tightened 3] [--unedited 20] [--frames 300]

The preset is exported as a program, built with `cc`, and captured.
"""

import pathlib
import subprocess
import tempfile
import time

import click

import barrierlab
from barrierlab.capture.program import Program
from barrierlab.measure.campaign import Campaign
from barrierlab.measure.plan import RUNS, Plan
from barrierlab.measure.report import Report
from barrierlab.measure.results import Time
from barrierlab.trying import trial


@click.command(help=__doc__)
@click.argument("name", metavar="[PRESET]", default="chains_full")
@click.option("--tightened", type=click.IntRange(0), default=3, show_default=True)
@click.option("--unedited", type=click.IntRange(0), default=20, show_default=True)
@click.option("--frames", type=click.IntRange(20), default=300, show_default=True)
def main(name: str, tightened: int, unedited: int, frames: int) -> None:
    path = barrierlab.load(name)
    with tempfile.TemporaryDirectory() as folder:
        source, built = pathlib.Path(folder, "frame.c"), f"{folder}/frame"
        source.write_text(barrierlab.export(path, to="program"))
        subprocess.run(["cc", "-O1", "-g", source, "-o", built, "-lvulkan"], check=True)
        with Program([built, "--plain", "--frames", "8"]) as program:
            while not program.poll():
                time.sleep(0.05)
            captured = program.path()
        command = [built, "--plain", "--frames", str(frames)]
        if tightened:
            paths = (name, path), ("tightened", barrierlab.tighten(path).path)
            results = Campaign(Plan(paths, RUNS, frames), None).run()
            assert results
            click.echo(f"Campaign: {Report([results]).rows[1].cells[Time.GPU].ratio}")
        for _ in range(tightened):
            result = trial.run(barrierlab.tighten(captured).path, command)
            click.echo(f"Tightened, {len(result.applied)} changes: {result.gain} After: {result.after.text}")
        called = 0
        for number in range(1, unedited + 1):
            result = trial.run(captured, command)
            called += result.as_json()["gpu"]["different"]
            click.echo(f"Unedited: {result.gain} Called different in {called} of {number}.")


if __name__ == "__main__":
    main()
