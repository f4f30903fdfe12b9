"""The device features and extensions that a path needs: those that it states, and those that it implies.

A step implies what its command needs, and what enables the stages, accesses and layouts that it names.
"""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any, get_args

from barrierlab.path.commands.synchronization import WITH_ENTRIES
from barrierlab.path.model import Path
from barrierlab.path.parts import Masks, Ref
from barrierlab.path.records import Model
from barrierlab.path.steps import Step
from barrierlab.spec import features as registry
from barrierlab.spec.features import M, enabled_by
from barrierlab.spec.names import bits
from barrierlab.spec.overrides import STAGE_INCLUDES
from barrierlab.spec.scopes import SHADERS
from barrierlab.spec.tables import Access, Layout, Stage

_OF_FAMILY = {
    "video_decode": "VK_KHR_video_decode_queue",
    "video_encode": "VK_KHR_video_encode_queue",
    "optical_flow": "opticalFlow",
}


def _holds_names(annotation: Any) -> bool:
    """A plain reference is passed over: some barrier, pass or declaration gives its image that layout."""
    if isinstance(annotation, type) and issubclass(annotation, Model):
        return annotation is not Ref and bool(_fields(annotation))
    return annotation in (Stage, Access, Layout) or any(map(_holds_names, get_args(annotation)))


@cache
def _fields(model: type[Model]) -> list[str]:
    return [name for name, field in model.model_fields.items() if _holds_names(field.annotation)]


@lru_cache(maxsize=4096, typed=True)
def _of_name(value: Stage | Access | Layout) -> tuple[str, ...]:
    names = [value.name] if isinstance(value, Layout) else [str(bit.name) for bit in bits(value)]
    if isinstance(value, Stage):  # a legacy call names the stage that holds it
        names += (str(stage.name) for stage, included in STAGE_INCLUDES.items() if included & value)
    return tuple(filter(None, map(enabled_by, names)))


@lru_cache(maxsize=4096)
def _of_side(stages: Stage, accesses: Access) -> tuple[str, ...]:
    """Only a ray query reads an acceleration structure in other shaders: VUID-...-srcAccessMask-06256."""
    queries = accesses & Access.ACCELERATION_STRUCTURE_READ_KHR and stages & SHADERS
    return ("rayQuery",) if queries else ()


def _named_in(value: Any) -> Iterator[str]:
    pending = [value]
    for each in pending:
        kind: Any = type(each)
        if kind is Stage or kind is Access or kind is Layout:
            yield from _of_name(each)
        elif kind is tuple:
            pending += each
        elif isinstance(each, Model):
            pending += map(each.__dict__.get, _fields(kind))
            if isinstance(each, Masks):
                yield from _of_side(each.src_stage, each.src_access)
                yield from _of_side(each.dst_stage, each.dst_access)


def _names_some(step: Step) -> bool:
    return bool(_fields(type(step))) and any(_named_in(step))


def _may_need_some(step: Step) -> bool:
    """Without a path to ask. Barriers are told apart, so that an edit of masks leaves the answer alone."""
    if isinstance(step, WITH_ENTRIES):
        return any(entry.src_queue for entry in step.barriers) or any(step.features(_NO_PATH))
    return type(step).features is not Step.features


_NO_PATH = Path()
_last: tuple[object, frozenset[str]] = None, frozenset()


def _of_commands(path: Path) -> frozenset[str]:
    """Keeps its last answer, as most draws and dispatches may need a feature and few edits touch them."""
    global _last
    steps = path.steps_where(_may_need_some)
    question, (asked, found) = (steps, path.buffers, path.images, path.queues, path.shaders), _last
    if question != asked:
        found = frozenset(name for step in steps if not step.disabled for name in step.features(path))
        _last = question, found
    return found


def features(path: Path) -> frozenset[str]:
    """Each as the member of its `VkPhysicalDevice...Features`, or else as the name of its extension."""
    layouts = tuple({image.layout for image in path.images.values()})
    return _of_commands(path).union(
        path.features,
        _named_in((layouts, *(step for step in path.steps_where(_names_some) if not step.disabled))),
        filter(None, (_OF_FAMILY.get(queue.family) for queue in path.queues.values())),
    )


def offered(path: Path, kind: type[M]) -> tuple[M, ...]:
    """The stages, accesses or layouts that the path's features give it, in the lab's display order."""
    return registry.offered(kind, features(path))
