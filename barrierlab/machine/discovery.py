"""Where this machine keeps a validation layer, a software driver and a shader compiler.

The Windows locations follow the loader's and the SDK's documentation, and are untried.
"""

import contextlib
import json
import os
import pathlib
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import platformdirs

LAYER_NAME = "VK_LAYER_KHRONOS_validation"
PREFIX_VARIABLE = "BARRIERLAB_VULKAN"
_MANIFEST = "VkLayer_khronos_validation.json"


def prefix() -> pathlib.Path:
    """The folder that `barrierlab setup` fills."""
    chosen = os.environ.get(PREFIX_VARIABLE)
    folder = pathlib.Path(chosen) if chosen else platformdirs.user_data_path("barrierlab", False) / "vulkan"
    return folder.absolute()


@dataclass(frozen=True)
class Layer:
    file: pathlib.Path
    manifest: dict[str, Any]
    version: tuple[int, ...]

    @property
    def library(self) -> str:
        """A manifest may name its library without a path. The loader would then take any of that name."""
        name: str = self.manifest["layer"]["library_path"]
        places = (self.file.parent / name, self.file.parent / "../../../lib" / name)
        return next((str(place.resolve()) for place in places if place.is_file()), name)


def _folders(variable: str, default: str = "") -> list[pathlib.Path]:
    return [pathlib.Path(part) for part in (os.environ.get(variable) or default).split(os.pathsep) if part]


def _layer_folders() -> Iterator[pathlib.Path]:
    yield from _folders("VK_LAYER_PATH") + _folders("VK_ADD_LAYER_PATH")
    for sdk in _folders("VULKAN_SDK"):
        yield sdk / ("Bin" if sys.platform == "win32" else "share/vulkan/explicit_layer.d")
    for data in (platformdirs.user_data_path(), *_folders("XDG_DATA_DIRS", "/usr/local/share:/usr/share")):
        yield data / "vulkan/explicit_layer.d"


def _layer_in(folder: pathlib.Path) -> Layer | None:
    with contextlib.suppress(OSError, ValueError, KeyError):
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        version = tuple(map(int, manifest["layer"]["api_version"].split(".")))
        return Layer((folder / _MANIFEST).absolute(), manifest, version)
    return None


def installed_layer() -> Layer | None:
    return _layer_in(prefix() / "share/vulkan/explicit_layer.d")


def find_layer() -> Layer | None:
    """The lab's own, or else the machine's newest. Whether it is fit is proven by running it."""
    others = filter(None, map(_layer_in, _layer_folders()))
    return installed_layer() or max(others, key=lambda layer: layer.version, default=None)


def installed_lavapipe() -> pathlib.Path | None:
    return next((prefix() / "lib").glob("libvulkan_lvp.so"), None)


def find_glslang() -> str | None:
    folders = [prefix() / "bin", *(sdk / "bin" for sdk in _folders("VULKAN_SDK")), *_folders("PATH")]
    search = os.pathsep.join(map(str, folders))
    return shutil.which("glslang", path=search) or shutil.which("glslangValidator", path=search)
