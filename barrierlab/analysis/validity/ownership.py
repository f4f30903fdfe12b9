"""What a queue family loses when it takes a resource without a transfer. See #resources-sharing."""

from functools import cached_property

from barrierlab.analysis.compile.ownership import Half as Half
from barrierlab.analysis.compile.ownership import half_of as half_of
from barrierlab.analysis.validity import losses
from barrierlab.analysis.validity.losses import Loss
from barrierlab.path.features import features
from barrierlab.path.mentions import references
from barrierlab.path.model import Path
from barrierlab.path.steps import BeginRendering, BeginRenderPass, Step
from barrierlab.spec.enums import ImageUsage

_ATTACHMENT = sum(usage for usage in ImageUsage if "ATTACHMENT" in str(usage.name))
_DEVICE_DECIDES = (
    "With maintenance9 they stay only if optimalImageTransferToQueueFamilies says so for these two families. "
    "Check that, or add a release and an acquire barrier."
)


def _begins_pass(step: Step) -> bool:
    return isinstance(step, BeginRendering | BeginRenderPass)


class ImplicitAcquires:
    def __init__(self, path: Path) -> None:
        self._path = path

    @cached_property
    def _has_maintenance9(self) -> bool:
        return "maintenance9" in features(self._path)

    @cached_property
    def _attachments(self) -> set[str]:
        begins = self._path.steps_where(_begins_pass, BeginRendering, BeginRenderPass)
        declared = (name for name, image in self._path.images.items() if (image.usage or 0) & _ATTACHMENT)
        return {*declared, *(ref.name for step in begins if not step.disabled for ref in references(step))}

    def loss(self, name: str, owner: str, queue: str) -> Loss | None:
        """With maintenance9 a buffer keeps its contents, and an image that is no attachment may."""
        path, lost = self._path, losses.not_transferred(owner, queue)
        if path.family_id(owner) == path.family_id(queue):
            return None
        if not self._has_maintenance9:
            return lost
        if name in path.buffers:
            return None
        return lost if name in self._attachments else lost._replace(remedy=_DEVICE_DECIDES, certain=False)
