"""Paints the shapes of a drawing with Qt."""

from collections.abc import Iterable
from functools import cache

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QFont, QFontMetricsF, QImage, QPainter, QPen

from barrierlab.exporters.picture.shapes import (
    OUTLINE,
    PADDING,
    Box,
    Hatching,
    Ink,
    Line,
    Polygon,
    Shape,
    Text,
)
from barrierlab.exporters.picture.svg import Sheet

_PNG_SCALE = 2


@cache
def _color(ink: Ink, dark: bool, opacity: float = 1) -> QColor:
    color = QColor(ink.value[dark])
    color.setAlphaF(opacity)
    return color


@cache
def _pen(ink: Ink, dark: bool, width: float = 1, dashes: tuple[int, ...] = ()) -> QPen:
    pen = QPen(_color(ink, dark), width, c=Qt.PenCapStyle.FlatCap, j=Qt.PenJoinStyle.MiterJoin)
    if dashes:
        pen.setDashPattern([length / width for length in dashes])
    return pen


def paint(painter: QPainter, shapes: Iterable[Shape], font: QFont, dark: bool) -> None:
    metrics, bold = QFontMetricsF(font), QFont(font)
    bold.setBold(True)
    drop = metrics.capHeight() / 2
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setFont(font)

    def write(x: float, y: float, text: str, ink: Ink) -> None:
        painter.setPen(_pen(ink, dark))
        painter.drawText(QPointF(x, round(y + drop)), text)

    for shape in shapes:
        if type(shape) is Box:
            area = QRectF(*shape[:4])
            if shape.fill:
                painter.fillRect(area, _color(shape.fill, dark, shape.opacity))
            if shape.outline:
                painter.setPen(_pen(shape.outline, dark, OUTLINE))
                painter.drawRect(area)
            if shape.text:
                write(shape.x + PADDING, shape.y + shape.height / 2, shape.text, shape.outline or Ink.TEXT)
        elif type(shape) is Text:
            painter.setFont(bold if shape.bold else font)
            write(shape.x, shape.y, shape.text, shape.ink)
            painter.setFont(font)
        elif type(shape) is Line:
            painter.setPen(_pen(shape.ink, dark, shape.width, shape.dashes))
            painter.drawPolyline([QPointF(x, y) for x, y in shape.points])
        elif type(shape) is Hatching:
            painter.fillRect(
                QRectF(*shape[:4]), QBrush(_color(shape.ink, dark, 0.5), Qt.BrushStyle.BDiagPattern)
            )
        elif type(shape) is Polygon:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(_color(shape.ink, dark))
            painter.drawPolygon([QPointF(x, y) for x, y in shape.points])
            painter.setBrush(Qt.BrushStyle.NoBrush)


def image_of(sheet: Sheet, font: QFont, dark: bool) -> QImage:
    image = QImage(int(sheet.width * _PNG_SCALE), int(sheet.height * _PNG_SCALE), QImage.Format.Format_RGB32)
    with QPainter(image) as painter:
        painter.scale(_PNG_SCALE, _PNG_SCALE)
        paint(painter, sheet.shapes, font, dark)
    return image
