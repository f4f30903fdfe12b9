import threading

import pytest

from barrierlab.gui.shell.app import dispose, prepare
from barrierlab.gui.shell.main_window import MainWindow
from barrierlab.path.presets import library


@pytest.fixture
def make_window(qapp, qtbot, tmp_path):
    """Builds real main windows that share one fresh settings folder, and checks that they leave no thread."""
    prepare(qapp)
    threads_before = set(threading.enumerate())
    windows = []

    def make(device=False):
        window = MainWindow(tmp_path / "home", device=device)
        windows.append(window)
        window.lab.controls.set_running(False)
        window.lab.open_preset(library()[0].name)
        with qtbot.waitExposed(window, timeout=60_000):
            window.show()
        window.activateWindow()
        qtbot.waitUntil(window.isActiveWindow, timeout=60_000)
        return window

    yield make
    for window in windows:
        dispose(window)
    for thread in set(threading.enumerate()) - threads_before:
        if thread.name.startswith("barrierlab"):
            thread.join(60)
            assert not thread.is_alive(), thread.name


@pytest.fixture
def window(make_window):
    """The window with analysis alone, as on a machine without Vulkan. It starts no process."""
    return make_window()


@pytest.fixture
def live_window(make_window):
    """The window with both workers, paused: each edit is checked and shows one frame."""
    return make_window(device=True)
