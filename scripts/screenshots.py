"""Takes the pictures of the docs from the real window. Run it through scripts/screenshots."""

import contextlib
import pathlib
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import QEventLoop, QPoint, Qt, QTimer
from PySide6.QtGui import QCursor
from PySide6.QtWidgets import QApplication

from barrierlab.gui.shell.app import dispose, prepare
from barrierlab.gui.shell.main_window import MainWindow
from barrierlab.gui.state.program.launch import read_launch
from barrierlab.gui.state.program.session import session_of
from barrierlab.machine.environment import vulkan_environment
from barrierlab.path.presets import by_name
from barrierlab.path.steps import Barrier
from tests.export.tools import LAB_HEADERS

PATIENCE_SECONDS = 120
GRAPHED_POINTS = 100


def pause(seconds: float) -> None:
    loop = QEventLoop()
    QTimer.singleShot(int(1000 * seconds), loop.quit)
    loop.exec()


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            sys.exit("The window gave no result. `barrierlab doctor` may say why.")
        pause(0.05)


class Camera:
    def __init__(self, window: MainWindow, folder: pathlib.Path) -> None:
        self.window, self.lab, self._folder = window, window.lab, folder

    def open(self, preset: str, theme: str, bottom: str, tall: bool = False) -> None:
        window, results = self.window, self.lab.results
        self.lab.theme.set_mode(theme)
        self.lab.document.replace(by_name()[preset].path, preset=preset)
        window.panel(bottom)
        height = int(window.height() * (0.36 if tall else 0.25))
        window.resizeDocks([window.docks.widgets[bottom]], [height], Qt.Orientation.Vertical)
        wait_for(lambda: results.verdict.value and results.hashes.value and results.live.value)

    def take(self, name: str) -> None:
        pause(1.0)
        # Only a grab of the screen holds what Vulkan presented.
        picture = self.window.screen().grabWindow(0, *self.window.geometry().getRect())
        if not picture.save(str(self._folder / f"{name}.png"), quality=0):
            sys.exit(f"Cannot write {name}.png in {self._folder}.")
        print(f"{name}.png")


def shoot(camera: Camera) -> None:
    lab = camera.lab
    camera.open("conservative", "dark", "frame", tall=True)
    wait_for(lambda: lab.results.history.count > GRAPHED_POINTS)
    camera.take("window")

    camera.open("stage_miss", "dark", "timing")
    pause(10)
    camera.take("hazard")

    camera.open("shadow_map", "light", "dependencies", tall=True)
    lab.selection.select_steps([[step.id for step in lab.path.steps if isinstance(step, Barrier)][1]])
    camera.take("dependencies")

    camera.open("render_then_sample_no_source", "dark", "bytes", tall=True)
    lab.actions["witness"].trigger()
    wait_for(lambda: lab.results.witness.value)
    camera.take("witness")


def shoot_capture(camera: Camera, home: pathlib.Path) -> None:
    """Of the tests' racy program, built so that no folder shows."""
    lab, session = camera.lab, session_of(camera.lab)
    source = shutil.copy(pathlib.Path(__file__).parents[1] / "tests/capture/app.c", home)
    names = f"-fdebug-prefix-map={home}=."
    subprocess.run(["cc", "-g", names, *LAB_HEADERS, source, "-o", "app", "-lvulkan"], cwd=home, check=True)
    lab.theme.set_mode("light")
    launch, variables = read_launch("./app racy forever", str(home)), vulkan_environment("off", home)
    session.capture(replace(launch, variables=variables, frames=(1, 4)))
    with contextlib.chdir(home):
        wait_for(lambda: session.is_settled and lab.results.report.value)
        lab.selection.select_subject(fault := lab.results.report.value.faults[0], fault.culprit, fault.keys)
        height = int(camera.window.height() * 0.33)
        camera.window.resizeDocks([camera.window.docks.widgets["source"]], [height], Qt.Orientation.Vertical)
        camera.take("capture")


def main(folder: pathlib.Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    prepare(QApplication([]))
    with tempfile.TemporaryDirectory() as home:
        window = MainWindow(pathlib.Path(home))
        try:
            window.show()
            window.activateWindow()
            QCursor.setPos(QPoint(window.width() - 1, 0))
            shoot(camera := Camera(window, folder))
            shoot_capture(camera, pathlib.Path(home))
        finally:
            dispose(window)


if __name__ == "__main__":
    main(pathlib.Path(sys.argv[1]))
