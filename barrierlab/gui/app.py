"""Starts the application."""

from PySide6.QtWidgets import QApplication

_LARGEST_POINT_SIZE = 9.0


def prepare(app: QApplication) -> None:
    app.setApplicationName("barrierlab")
    font = app.font()
    font.setPointSizeF(min(font.pointSizeF(), _LARGEST_POINT_SIZE))
    app.setFont(font)
