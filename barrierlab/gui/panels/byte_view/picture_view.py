"""An image that was read back, the right one, and a map of the texels that differ."""

import numpy as np
from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from barrierlab.gui.panels.byte_view.pairs import ReadbackPair, Slice
from barrierlab.gui.widgets.theme import Tone, color, small_font
from barrierlab.runtime.worker.messages import Contents
from barrierlab.runtime.worker.pictures import picture

_GAP = 8
_MAP_SIDE = 256


def _image(contents: Contents) -> QImage:
    """Alpha is left out: a generated shader's is arbitrary, and would hide the colours."""
    decoded = picture(contents)
    return QImage(decoded.rgba, decoded.width, decoded.height, QImage.Format.Format_RGBX8888).copy()


def _map(pair: ReadbackPair, at: Slice) -> tuple[str, QImage]:
    """Shrunk so that any differing texel lights its block: scaling would drop a lone one."""
    texels = pair.differing_texels(at)
    block = -(-max(texels.shape) // _MAP_SIDE)
    lit = texels
    for axis in (0, 1):
        lit = np.logical_or.reduceat(lit, np.arange(0, lit.shape[axis], block), axis)
    data = np.where(lit, 255, 32).astype(np.uint8).tobytes()
    image = QImage(data, lit.shape[1], lit.shape[0], lit.shape[1], QImage.Format.Format_Grayscale8).copy()
    count = np.count_nonzero(texels)
    return f"White: {count:,} of {texels.size:,} texels differ" if count else "No texel differs", image


class PictureComparison(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.pictures: list[tuple[str, QImage]] = []

    def show_slice(self, pair: ReadbackPair, at: Slice, titles: tuple[str, str]) -> None:
        self.pictures = [(titles[0], _image(at.of(pair.got)))]
        if pair.right:
            self.pictures += [(titles[1], _image(at.of(pair.right))), _map(pair, at)]
        self.setAccessibleName(". ".join(title for title, _ in self.pictures))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), color(Tone.BASE))
            painter.setFont(small_font(bold=True))
            painter.setPen(color(Tone.MUTED))
            line, width = (
                painter.fontMetrics().height() + 2,
                (self.width() - _GAP) // max(1, len(self.pictures)),
            )
            for n, (title, image) in enumerate(self.pictures):
                left, room = _GAP + n * width, QSize(width - _GAP, self.height() - line - 4)
                size = self.pictures[0][1].size().scaled(room, Qt.AspectRatioMode.KeepAspectRatio)
                painter.drawText(QRect(left, 0, room.width(), line), Qt.AlignmentFlag.AlignVCenter, title)
                painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, size.width() < image.width())
                painter.drawImage(QRect(left, line, max(1, size.width()), max(1, size.height())), image)
