"""Puts the validation layer below the lab's own in a user's program, and says when it did not check."""

import os
import pathlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache

from barrierlab.capture.library import with_manifest
from barrierlab.errors import LabError, Unavailable
from barrierlab.machine import discovery
from barrierlab.machine.environment import LAYER_SETTINGS
from barrierlab.runtime.worker.client import Worker
from barrierlab.runtime.worker.messages import Message, Validation
from barrierlab.trying.notes import Notes

_SETTINGS = "VK_KHRONOS_VALIDATION_", "VK_VALIDATION_", "VK_LAYER_"
_LISTS = {"VK_INSTANCE_LAYERS": os.pathsep, "VK_LOADER_LAYERS_ENABLE": ",", "VK_LOADER_LAYERS_DISABLE": ","}
# The environment wins over a settings file, so these undo what one may switch off.
_MORE = {"validate_core": "1", "debug_action": "VK_DBG_LAYER_ACTION_IGNORE", "message_id_filter": "none"}


@cache
def _prove(layer_file: pathlib.Path | None) -> None:
    """Only success is remembered, for each layer."""
    with Worker(Validation.SYNC) as worker:
        if problem := worker.machine().layer_problem:
            raise Unavailable(problem)


def layer_problem() -> str | None:
    """Why this machine's layer is unfit, by the proof that every run of the lab has."""
    try:
        _prove(layer.file if (layer := discovery.find_layer()) else None)
    except LabError as error:
        return str(error)
    return None


def without_validation(environment: Mapping[str, str]) -> dict[str, str]:
    """The rest of the user's environment stands: the program needs it."""
    kept = {k: v for k, v in environment.items() if not k.startswith(_SETTINGS) or k == "VK_LAYER_PATH"}
    for name in _LISTS.keys() & kept.keys():
        names = kept[name].split(_LISTS[name])
        kept[name] = _LISTS[name].join(one for one in names if "validation" not in one.lower())
    return kept


def _newer_runtime() -> pathlib.Path | None:
    """The layer that `setup` installs needs its own C++ runtime, unless the system's is as new."""
    own = discovery.prefix() / "lib"
    system = (
        file
        for place in ("lib*", "lib/*")
        for file in pathlib.Path("/usr").glob(f"{place}/libstdc++.so.6.0.*")
    )
    versions = [file for file in (*system, *own.glob("libstdc++.so.6.0.*")) if file.suffix[1:].isdigit()]
    newest = max(versions, key=lambda file: int(file.suffix[1:]), default=None)
    return newest if newest and newest.parent == own else None


def with_validation(environment: Mapping[str, str], folder: pathlib.Path) -> dict[str, str]:
    """Writes the layer's manifest to `folder`."""
    layer = discovery.find_layer()
    assert layer
    manifest = {**layer.manifest, "layer": {**layer.manifest["layer"], "library_path": layer.library}}
    made = with_manifest(without_validation(environment), folder / layer.file.name, manifest)
    (settings := folder / "vk_layer_settings.txt").write_text("")
    if discovery.installed_layer() and (runtime := _newer_runtime()):
        if {" ", ":"} & set(str(runtime)):  # LD_PRELOAD is split at these
            (link := folder / runtime.name).symlink_to(runtime)
            runtime = link
        made["LD_PRELOAD"] = f"{runtime} {made.get('LD_PRELOAD', '')}".strip()
    chosen = LAYER_SETTINGS[Validation.SYNC] | _MORE
    made |= {f"VK_KHRONOS_VALIDATION_{key.upper()}": value for key, value in chosen.items()}
    return made | {"VK_LAYER_SETTINGS_PATH": str(settings)}


def unchecked(notes: Notes) -> str | None:
    """Why silence would say nothing about this run."""
    if not notes.busiest.submitted:
        return "The program submitted no work through the Vulkan loader."
    layer = discovery.find_layer()
    for device in notes.devices:
        if not device.is_proven:
            return f"In the program, the validation layer did not report a known hazard on {device.name}."
        if (
            layer
            and os.path.isabs(layer.library)
            and pathlib.Path(device.below) != pathlib.Path(layer.library)
        ):
            return (
                f"The layer below the lab's is {device.below}, and not the validation layer that the lab "
                "tested."
            )
    return None


def folded(messages: Iterable[Message]) -> tuple[Message, ...]:
    """One for each id."""
    found: dict[str, Message] = {}
    for message in messages:
        known = found.get(message.id)
        found[message.id] = replace(known, count=known.count + message.count) if known else message
    return tuple(found.values())
