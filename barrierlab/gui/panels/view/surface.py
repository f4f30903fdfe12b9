"""The two things that live frames are shown on: a native window for Vulkan, and a plain picture."""

from PySide6.QtCore import QEvent, QRect, Qt, Signal
from PySide6.QtGui import QGuiApplication, QImage, QPainter, QPaintEvent, QSurface, QWindow
from PySide6.QtWidgets import QWidget

from barrierlab.runtime.worker.messages import Picture


def can_embed() -> bool:
    """Only there is `winId` a handle from which another process can make a surface."""
    return QGuiApplication.platformName() in ("xcb", "windows")


class NativeSurface(QWindow):
    disturbed = Signal()  # what was presented is gone, or no longer fits

    def __init__(self) -> None:
        super().__init__()
        self.setSurfaceType(QSurface.SurfaceType.VulkanSurface)
        self.setFlag(Qt.WindowType.WindowDoesNotAcceptFocus)
        self.setFlag(Qt.WindowType.WindowTransparentForInput)

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Expose, QEvent.Type.Resize):
            self.disturbed.emit()
        return super().event(event)


class PictureView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.image = QImage()

    def set_picture(self, picture: Picture) -> None:
        self.image = QImage(picture.rgba, picture.width, picture.height, QImage.Format.Format_RGBX8888).copy()
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        area = QRect()
        area.setSize(self.image.size().scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio))
        area.moveCenter(self.rect().center())
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), Qt.GlobalColor.black)
            painter.drawImage(area, self.image)
