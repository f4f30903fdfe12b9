"""Chooses the image or buffer that the view shows."""

from PySide6.QtWidgets import QHBoxLayout, QSpinBox

from barrierlab.gui.panels.panel import Panel
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.common import Combo
from barrierlab.gui.widgets.labels import described
from barrierlab.path.parts import Ref


class ViewChooser(Panel):
    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self.resource = described(Combo("Resource", 7), "What the view shows")
        self.mip = described(QSpinBox(prefix="mip "), "Mip level")
        self.layer = described(QSpinBox(prefix="layer "), "Array layer")
        self._names: list[str] | None = None
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.setSpacing(2)
        for widget in (self.resource, self.mip, self.layer):
            row.addWidget(widget)
        self.resource.activated.connect(self._choose)
        self.mip.valueChanged.connect(self._choose)
        self.layer.valueChanged.connect(self._choose)
        lab.document.changed.connect(self._keep_in_range)
        self.follow(lab.document.changed, lab.controls.changed)

    def refresh(self) -> None:
        path, view = self.lab.path, self.lab.controls.view
        names = [*path.images, *path.buffers]
        if names != self._names:
            self._names = names
            self.resource.clear()
            self.resource.addItems(["Output", *names])
        self.resource.setCurrentIndex(names.index(view.name) + 1 if view and view.name in names else 0)
        image = path.images.get(view.name) if view else None
        for box, count, value in (
            (self.mip, image.mips if image else 1, view.mip if view else 0),
            (self.layer, image.layers if image else 1, view.layer if view else 0),
        ):
            box.blockSignals(True)
            box.setRange(0, count - 1)
            box.setValue(value or 0)
            box.blockSignals(False)
            box.setVisible(count > 1)

    def _choose(self) -> None:
        name = self.resource.currentText() if self.resource.currentIndex() > 0 else None
        self._show(name, self.mip.value(), self.layer.value())

    def _keep_in_range(self) -> None:
        if view := self.lab.controls.view:
            self._show(view.name, view.mip or 0, view.layer or 0)

    def _show(self, name: str | None, mip: int, layer: int) -> None:
        path, view = self.lab.path, None
        if name and (image := path.images.get(name)):
            view = Ref(name=name, mip=min(mip, image.mips - 1), layer=min(layer, image.layers - 1))
        elif name and name in path.buffers:
            view = Ref(name=name)
        self.lab.controls.set_view(view)
