"""Finds the steps and the resource that a message of the layer is about, and folds repeats."""

import re
from collections.abc import Mapping
from dataclasses import replace

from barrierlab.gpu.instance import Said
from barrierlab.path import steps as ops
from barrierlab.path.model import Path
from barrierlab.worker.messages import Message

_PROPERTY = re.compile(r"^(\w+) = (.*)$", re.MULTILINE)
_HANDLE = re.compile(r"\bVk(?:Buffer|Image|ImageView) (0x[0-9a-f]+)")
_UNLABELLED = {"vkAcquireNextImageKHR": ops.Acquire, "vkQueuePresentKHR": ops.Present}


class Messages:
    def __init__(self, path: Path) -> None:
        self.count = 0
        self._path = path
        self._by_label = {label: id for id, label in path.places().items()}
        self._folded: dict[tuple[object, ...], Message] = {}

    def _latest(self, kind: type[ops.Step], before: int | None) -> int | None:
        """The last such step before another, going round the frame."""
        steps = [step for step in self._path.all_steps if not step.disabled]
        index = next((n for n, step in enumerate(steps) if step.id == before), 0)
        return next(
            (step.id for step in reversed(steps[index:] + steps[:index]) if isinstance(step, kind)), None
        )

    def add(self, said: Said, issuing: int | None, names: Mapping[int, str]) -> None:
        """`issuing` is the step whose call is under way. At submit time the layer names an earlier one."""
        properties = dict(_PROPERTY.findall(said.text.partition("[Extra properties]")[2]))
        step = self._by_label.get(properties.get("debug_region", ""), issuing)
        prior = self._by_label.get(properties.get("prior_debug_region", ""))
        if prior is None and (kind := _UNLABELLED.get(properties.get("prior_command", ""))):
            prior = self._latest(kind, step)
        handles = (*said.objects, *(int(found, 16) for found in _HANDLE.findall(said.text)))
        resource = next((names[handle] for handle in handles if handle in names), None)
        key = said.id, step, prior, resource
        known = self._folded.get(key) or Message(said.id, 0, said.severity, step, prior, resource, said.text)
        self._folded[key] = replace(known, count=known.count + 1)
        self.count += 1

    def folded(self) -> tuple[Message, ...]:
        return tuple(self._folded.values())
