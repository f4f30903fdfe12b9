"""Finds the steps and the resource that a message of the layer is about, and folds repeats."""

import re
import threading
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from barrierlab.analysis.compile.stream import walk
from barrierlab.path import steps as ops
from barrierlab.path.mentions import mentions
from barrierlab.path.model import Path
from barrierlab.runtime.gpu.instance import Said
from barrierlab.runtime.worker.messages import Message
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import aspects

_PROPERTY = re.compile(r"^(\w+) = (.*)$", re.MULTILINE)
_REGION = re.compile(r"^\[ Debug region: (.*?) \]")
_HANDLE = re.compile(r"\bVk(?:Buffer|Image|ImageView) (0x[0-9a-f]+)")
_UNLABELLED: dict[str, type[ops.Step]] = {
    "vkAcquireNextImageKHR": ops.Acquire,
    "vkQueuePresentKHR": ops.Present,
}
_CHECKED_LATER = {"VkPresentInfoKHR": ops.Present, "vkCmdWaitEvents": ops.WaitEvent}


class Messages:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._folded: dict[tuple[object, ...], Message] = {}
        self._counts = Counter[tuple[object, ...]]()

    @cached_property
    def _steps(self) -> list[ops.Step]:
        return [step for step in self._path.all_steps if not step.disabled]

    @cached_property
    def _by_label(self) -> dict[str, int]:
        return {label: id for id, label in self._path.places().items()}

    def _latest(self, kind: type[ops.Step], before: int | None, image: str | None) -> int | None:
        """The last such step of an image before another step, going round the frame."""
        index = next((n for n, step in enumerate(self._steps) if step.id == before), 0)
        earlier = reversed(self._steps[index:] + self._steps[:index])
        alike = (step.id for step in earlier if isinstance(step, kind))
        return next((step for step in alike if image is None or image in self._named.get(step, ())), None)

    def _only(self, id: str) -> int | None:
        """For what the layer finds on a thread of its own: the step, if the path has one of that kind."""
        kinds = tuple(kind for word, kind in _CHECKED_LATER.items() if word in id)
        steps = [step.id for step in self._steps if isinstance(step, kinds)]
        return steps[0] if len(steps) == 1 else None

    @cached_property
    def _named(self) -> dict[int | None, set[str]]:
        """The resources of each step, with those of its pass."""
        found: dict[int | None, set[str]] = {}
        for placed in (*walk(self._path, self._path.setup), *walk(self._path, self._path.steps)):
            step, begin = placed.step, placed.inside and placed.inside.begin
            names = {mention.name for mention in mentions((step, begin)) if mention.ref}
            found[step.id] = names
        return found

    def _shared(self, step: int | None, prior: int | None, prior_access: str) -> str | None:
        """The layer names no image for a render pass's own transition. Often only one can be meant."""
        images = {
            name: self._path.image(name)
            for name in self._named.get(step, set()) & self._named.get(prior, set())
        }
        unlike = {True: "DEPTH_STENCIL", False: "COLOR_ATTACHMENT"}
        fitting = [
            n
            for n, image in images.items()
            if image and unlike[aspects(image.format) == Aspect.COLOR] not in prior_access
        ]
        return fitting[0] if len(fitting) == 1 else None

    def add(self, said: Said, issuing: int | None, names: Mapping[int, str]) -> None:
        """`issuing` is the step whose call is under way. At submit time the layer names an earlier one."""
        properties = dict(_PROPERTY.findall(said.text.rpartition("[Extra properties]")[2]))
        if threading.current_thread() is not threading.main_thread():
            issuing = self._only(said.id)
        region = properties.get("debug_region") or "".join(_REGION.findall(said.text))
        step = self._by_label.get(region, issuing)
        prior = self._by_label.get(properties.get("prior_debug_region", ""))
        handles = (*said.objects, *(int(found, 16) for found in _HANDLE.findall(said.text)))
        resource = next((names[handle] for handle in handles if handle in names), None)
        if prior is None and (kind := _UNLABELLED.get(properties.get("prior_command", ""))):
            prior = self._latest(kind, step, resource)
        if resource is None and prior and "to resource," in said.text:
            resource = self._shared(step, prior, properties.get("prior_access", ""))
        key = said.id, step, prior, resource
        if key not in self._folded:
            self._folded[key] = Message(said.id, 0, said.severity, step, prior, resource, said.text)
        self._counts[key] += 1

    def folded(self) -> tuple[Message, ...]:
        return tuple(replace(message, count=self._counts[key]) for key, message in self._folded.items())
