from tests.gui.conftest import live_window, make_window, window

__all__ = ["live_window", "make_window", "window"]
