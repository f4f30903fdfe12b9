"""Starts the application, and ends it in good order."""

import gc
import os
import pathlib
import signal
import sys
import traceback
from types import TracebackType

import platformdirs
from PySide6.QtCore import QEvent, QMessageLogContext, Qt, QTimer, QtMsgType, qInstallMessageHandler
from PySide6.QtWidgets import QApplication

from barrierlab.errors import Unavailable
from barrierlab.gui.shell.main_window import MainWindow
from barrierlab.path.presets import GROUPS, by_name

_LARGEST_POINT_SIZE = 9.0
# The GUI thread gives up the GIL in most calls into Qt, and waits this long for it each time that a
# background analysis has taken it. Python's 5 ms would make one repaint last a second.
_SWITCH_SECONDS = 0.00002
# A collection holds the GIL throughout, so young ones are kept small. A full one takes a second beside 10,000
# steps and finds little, so it is made when the user turns to another program. Else it comes after about a
# thousand edits of such a frame.
_COLLECTION_THRESHOLDS = (2_000, 5, 40_000)
_WORTH_A_FULL_COLLECTION = 1_000  # young ones
_QT_LIBRARIES = "libxcb-cursor0, libxkbcommon-x11-0, libxcb-icccm4, libxcb-keysyms1 and libxcb-shape0"


def prepare(app: QApplication) -> None:
    app.setApplicationName("barrierlab")
    font = app.font()
    font.setPointSizeF(min(font.pointSizeF(), _LARGEST_POINT_SIZE))
    app.setFont(font)
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.set_threshold(*_COLLECTION_THRESHOLDS)


def _collect_unseen(state: Qt.ApplicationState) -> None:
    if state != Qt.ApplicationState.ApplicationActive and gc.get_count()[2] > _WORTH_A_FULL_COLLECTION:
        gc.collect()


def dispose(window: MainWindow) -> None:
    """Left to the interpreter's exit, Qt would call into widgets whose Python halves are gone."""
    window.shut_down()
    window.hide()
    window.deleteLater()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def _platform_options() -> list[str]:
    """PySide6 has no handle for a Wayland surface, so XWayland goes first. Wayland gets read-back frames.

    A variable would also reach the programs that the window captures.
    """
    if sys.platform != "linux" or os.environ.get("QT_QPA_PLATFORM"):
        return []
    platforms = [
        name for name, key in (("xcb", "DISPLAY"), ("wayland", "WAYLAND_DISPLAY")) if os.environ.get(key)
    ]
    if not platforms:
        raise Unavailable(
            "There is no display to open the window on: set DISPLAY, or use a command that needs none "
            "(see `barrierlab --help`)."
        )
    return ["-platform", ";".join(platforms)]


def _exit_if_fatal(kind: QtMsgType, context: QMessageLogContext, text: str) -> None:
    """Where it finds no display, Qt would print a page and abort."""
    if kind == QtMsgType.QtFatalMsg:
        display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY") or ""
        print(
            f"barrierlab: The window cannot open on the display {display!r}: check that it is running, "
            f"and that Qt's system libraries are installed (on Debian, {_QT_LIBRARIES}).",
            file=sys.stderr,
            flush=True,
        )
        os._exit(Unavailable.status)


def _application() -> QApplication:
    options = _platform_options()
    qInstallMessageHandler(_exit_if_fatal)
    app = QApplication(["barrierlab", *options])
    qInstallMessageHandler(None)
    prepare(app)
    app.applicationStateChanged.connect(_collect_unseen)
    return app


def _guard(app: QApplication, window: MainWindow) -> None:
    """Neither a bug nor a signal may cost the user's work."""

    def on_bug(kind: type[BaseException], bug: BaseException, trace: TracebackType | None) -> None:
        traceback.print_exception(kind, bug, trace)
        window.lab.noticed.emit(
            f"barrierlab has a bug here ({kind.__name__}: {bug}). Your work is intact.", True
        )

    def on_signal(number: int, _: object) -> None:
        QTimer.singleShot(0, window, lambda: app.exit(128 + number))

    sys.excepthook = on_bug
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), on_signal)
    heartbeat = QTimer(window, interval=250)  # Python handles signals only while it runs
    heartbeat.timeout.connect(lambda: None)
    heartbeat.start()


def _first_preset() -> str:
    """Reads only the library's first group. The Presets panel reads the rest once the window is up."""
    first_group = (preset for preset in by_name().values() if preset.group == GROUPS[0])
    return min(first_group, key=lambda preset: (preset.lesson.order, preset.name)).name


def run(preset: str | None, file: pathlib.Path | None) -> int:
    """With neither, the window opens on the first preset of the library. Returns the exit status."""
    app = _application()
    window = MainWindow(platformdirs.user_state_path("barrierlab", appauthor=False))
    lab = window.lab
    _guard(app, window)
    if file is None:
        lab.open_preset(preset or _first_preset())
    window.show()

    def started() -> None:
        if file:
            lab.open_file(file)
        recovered = window.autosave.offer()
        lab.started.emit(not (preset or file or recovered))
        gc.freeze()  # a full collection over all that was imported would stall the window

    QTimer.singleShot(0, window, started)
    status = app.exec()
    if not lab.jobs.closed:
        window.autosave.write_now()
    dispose(window)
    return status
