"""What each panel costs on a long frame: the longest stall of the event loop as it opens and follows edits.

xvfb-run -a python -m benchmarks.panels [--shape renderer] [--steps 10000]
"""

import gc
import pathlib
import tempfile
from collections.abc import Callable
from functools import partial

import click
from PySide6.QtWidgets import QApplication

from barrierlab.gui.shell.app import prepare
from barrierlab.gui.shell.main_window import MainWindow
from barrierlab.path import edits
from barrierlab.path.reader import parse
from benchmarks.window import SHAPES, clock, run_for, run_until, stall_of, whole

READY: dict[str, Callable[..., object]] = {
    "frame": lambda panel: panel.view.picture and not panel.view.outdated,
    "dependencies": lambda panel: panel.view.scene and not panel.view.outdated,
    "compare": lambda panel: panel.status.text() != "Comparing…",
    "code": lambda panel: panel.code or panel.problem.isVisible(),
    "text": lambda panel: not panel.editor.isReadOnly(),
    "resources": lambda panel: panel.chosen,
}


def measure(window: MainWindow, key: str) -> None:
    lab = window.lab
    began = clock()
    panel = window.panel(key)
    opening = [1000 * (clock() - began), *run_for(0.05), *run_until(lambda: READY[key](panel))]
    opened = clock() - began
    selecting = []
    for step in lab.path.steps[1 :: len(lab.path.steps) // 9]:
        selecting += stall_of(partial(lab.selection.select_steps, [step.id])), *run_for(0.15)
    delete = partial(lab.edit, "Delete", lambda path: edits.delete(path, {path.steps[-1].id}))
    editing = [stall_of(delete), *run_for(0.05), *run_until(lambda: whole(window))]
    editing += run_for(0.05) + run_until(lambda: READY[key](panel))
    stalls = "".join(f"{max(gaps):>10.0f}" for gaps in (opening, selecting, editing))
    click.echo(f"{key:<14}{opened:>9.2f}{stalls}")


@click.command(help=__doc__)
@click.option("--steps", default=10_000, show_default=True)
@click.option("--shape", type=click.Choice(list(SHAPES)), default="renderer", show_default=True)
@click.option("--cpu-time", is_flag=True, expose_value=False, help="Count CPU time, for a busy machine.")
def main(steps: int, shape: str) -> None:
    prepare(QApplication([]))
    with tempfile.TemporaryDirectory() as home:
        window = MainWindow(pathlib.Path(home), device=False)
        try:
            window.show()
            gc.freeze()  # as the application does once it is up
            window.lab.document.replace(parse(SHAPES[shape](steps), shape))
            run_until(lambda: whole(window))
            click.echo(f"{'':<14}{'Ready, s':>9}   Longest stall, ms: opening, selecting, editing")
            for key in READY:
                for usual in ("step", "timing"):
                    window.panel(usual)
                measure(window, key)
        finally:
            window.shut_down()
            window.deleteLater()
            run_for(0.05)


if __name__ == "__main__":
    main()
