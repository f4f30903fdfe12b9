"""Where this machine keeps a validation layer, a software driver and a shader compiler."""

import contextlib
import ctypes
import json
import os
import pathlib
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import platformdirs

from barrierlab.machine import registry

LAYER_NAME = "VK_LAYER_KHRONOS_validation"
PREFIX_VARIABLE = "BARRIERLAB_VULKAN"
_MANIFEST = "VkLayer_khronos_validation.json"
# Where an SDK, and what `setup` installs, keep things. conda-forge puts a Windows package under Library.
if sys.platform == "win32":
    _ROOT, _LIBRARIES, _LAYERS = "Library", "bin", "bin"
else:
    _ROOT, _LIBRARIES, _LAYERS = "", "lib", "share/vulkan/explicit_layer.d"
_DATA_FOLDERS = "/opt/homebrew/share:" * (sys.platform == "darwin") + "/usr/local/share:/usr/share"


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


def user_folder(variable: str, default: str) -> pathlib.Path:
    """The loader follows the XDG rules on macOS too."""
    return pathlib.Path(os.environ.get(variable) or pathlib.Path.home() / default)


def installed_libraries() -> pathlib.Path:
    return prefix() / _ROOT / _LIBRARIES


def sdk_libraries() -> list[pathlib.Path]:
    return [sdk / _LIBRARIES for sdk in _folders("VULKAN_SDK")]


def _layer_folders() -> Iterator[pathlib.Path]:
    for named in _folders("VK_LAYER_PATH") + _folders("VK_ADD_LAYER_PATH"):
        yield named.parent if named.name == _MANIFEST else named
    yield from (sdk / _LAYERS for sdk in _folders("VULKAN_SDK"))
    for hive in (registry.USER, registry.MACHINE):
        yield from (file.parent for file in registry.registered(hive, "ExplicitLayers"))
    for data in (user_folder("XDG_DATA_HOME", ".local/share"), *_folders("XDG_DATA_DIRS", _DATA_FOLDERS)):
        yield data / "vulkan/explicit_layer.d"


def _layer_in(folder: pathlib.Path) -> Layer | None:
    with contextlib.suppress(OSError, ValueError, KeyError):
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        version = tuple(map(int, manifest["layer"]["api_version"].split(".")))
        return Layer((folder / _MANIFEST).absolute(), manifest, version)
    return None


def installed_layer() -> Layer | None:
    return _layer_in(prefix() / _ROOT / _LAYERS)


def find_layer() -> Layer | None:
    """The lab's own, or else the machine's newest. Whether it is fit is proven by running it."""
    others = filter(None, map(_layer_in, _layer_folders()))
    return installed_layer() or max(others, key=lambda layer: layer.version, default=None)


def is_elevated() -> bool:
    """For an administrator's process on Windows, the loader ignores the variables that name layers' files."""
    return sys.platform == "win32" and bool(ctypes.windll.shell32.IsUserAnAdmin())


def installed_lavapipe() -> pathlib.Path | None:
    names = "libvulkan_lvp.so", "libvulkan_lvp.dylib", "vulkan_lvp.dll"
    return next(filter(pathlib.Path.is_file, (installed_libraries() / name for name in names)), None)


def find_glslang() -> str | None:
    folders = [prefix() / _ROOT / "bin", *(sdk / "bin" for sdk in _folders("VULKAN_SDK")), *_folders("PATH")]
    search = os.pathsep.join(map(str, folders))
    return shutil.which("glslang", path=search) or shutil.which("glslangValidator", path=search)
