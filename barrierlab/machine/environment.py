"""The environment of a process that uses Vulkan: one known layer, and none of the user's layer settings."""

import json
import os
import pathlib
import sys

import platformdirs

from barrierlab.errors import Unavailable
from barrierlab.machine import discovery

# The user's choice of drivers stands. Every other VK_ variable could switch a check off.
KEPT_VARIABLES = ("VK_DRIVER_FILES", "VK_ICD_FILENAMES", "VK_ADD_DRIVER_FILES", "VK_LOADER_DRIVERS_")

_EVERY_MESSAGE = {"enable_message_limit": "0", "report_flags": "error,warn,perf"}
LAYER_SETTINGS: dict[str, dict[str, str]] = {
    "core": _EVERY_MESSAGE,
    "best-practices": {**_EVERY_MESSAGE, "validate_best_practices": "1"},
    "syncval": {
        **_EVERY_MESSAGE,
        "validate_sync": "1",
        # Hazards between submits, by the old name and the new. A layer ignores a name that it does not know.
        "syncval_submit_time_validation": "1",
        "syncval_full_validation": "1",
        "syncval_shader_accesses_heuristic": "1",
        "syncval_message_extra_properties": "1",
        "syncval_load_op_after_store_op_validation": "1",
    },
}

# The loader obeys only the first settings file that it finds, and looks in these folders before the system's.
# One that holds no settings therefore hides every other, such as Vulkan Configurator's.
SETTINGS_FOLDERS = ("XDG_CONFIG_HOME", "XDG_DATA_HOME")
LOADER_SETTINGS_FILE = "vulkan/loader_settings.d/vk_loader_settings.json"
NO_LOADER_SETTINGS = json.dumps({"file_format_version": "1.0.0", "settings_array": []})


def _prepend(environment: dict[str, str], variable: str, folder: pathlib.Path) -> None:
    environment[variable] = os.pathsep.join(filter(None, [str(folder), environment.get(variable)]))


def _add_libraries(environment: dict[str, str]) -> None:
    """So that a loader is found, and what the lab's own layer and driver need."""
    variable, folders = "LD_LIBRARY_PATH", [discovery.installed_libraries()]
    if sys.platform == "win32":
        variable = "PATH"
    elif sys.platform == "darwin":  # which has no loader of its own
        variable = "DYLD_FALLBACK_LIBRARY_PATH"
        folders += [*discovery.sdk_libraries(), *map(pathlib.Path, ("/usr/local/lib", "/opt/homebrew/lib"))]
    for folder in filter(pathlib.Path.is_dir, reversed(folders)):
        _prepend(environment, variable, folder)


def require_searchable(home: pathlib.Path) -> None:
    """Of a temporary folder that holds manifests."""
    if os.pathsep in str(home):
        raise Unavailable(
            f"The Vulkan loader cannot search the temporary folder {home.parent}, as it "
            f"splits paths at `{os.pathsep}`. Set TMPDIR to a folder without one."
        )


def _add_drivers(environment: dict[str, str], home: pathlib.Path) -> None:
    for folder in (("XDG_DATA_HOME", ".local/share"), ("XDG_CONFIG_HOME", ".config")):
        _prepend(environment, "VK_ADD_DRIVER_FILES", discovery.user_folder(*folder) / "vulkan/icd.d")
    if lavapipe := discovery.installed_lavapipe():
        driver = {"library_path": str(lavapipe), "api_version": "1.4.0"}
        manifest = home / "barrierlab_lavapipe.json"
        manifest.write_text(json.dumps({"file_format_version": "1.0.1", "ICD": driver}))
        _prepend(environment, "VK_ADD_DRIVER_FILES", manifest)
        if not {"VK_DRIVER_FILES", "VK_ICD_FILENAMES"} & set(environment):
            environment.setdefault("VK_LOADER_DRIVERS_DISABLE", "lvp_icd*")  # the system's older lavapipe


def _add_layer(environment: dict[str, str], home: pathlib.Path) -> None:
    folder = home / "layers"
    folder.mkdir(exist_ok=True)
    environment["VK_LAYER_PATH"] = str(folder)
    if layer := discovery.find_layer():
        manifest = {**layer.manifest, "layer": {**layer.manifest["layer"], "library_path": layer.library}}
        (file := folder / layer.file.name).write_text(json.dumps(manifest))
        if sys.platform == "win32":  # where the loader cannot list a folder whose name is not ASCII
            environment["VK_LAYER_PATH"] = str(file)


def _hide_settings(environment: dict[str, str], home: pathlib.Path) -> None:
    """The loader and the layer both read settings files from under the home folder.

    On Windows the registry names them, and the worker hides it: see `registry.settings_hidden`.
    """
    environment.setdefault("XAUTHORITY", str(pathlib.Path.home() / ".Xauthority"))
    environment.setdefault("XDG_CACHE_HOME", str(platformdirs.user_cache_path()))
    environment |= dict.fromkeys(("HOME", *SETTINGS_FOLDERS), str(home))
    environment["VK_LOADER_LAYERS_DISABLE"] = "~implicit~"
    (home / LOADER_SETTINGS_FILE).parent.mkdir(parents=True, exist_ok=True)
    (home / LOADER_SETTINGS_FILE).write_text(NO_LOADER_SETTINGS)


def vulkan_environment(validation: str, home: str | pathlib.Path) -> dict[str, str]:
    """For a process that starts in the empty folder `home`. The layer is offered, not switched on."""
    require_searchable(home := pathlib.Path(home))
    environment = {
        k: v for k, v in os.environ.items() if not k.startswith("VK_") or k.startswith(KEPT_VARIABLES)
    }
    environment[discovery.PREFIX_VARIABLE] = str(discovery.prefix())
    _add_libraries(environment)
    _add_drivers(environment, home)
    _add_layer(environment, home)
    _hide_settings(environment, home)
    settings = LAYER_SETTINGS.get(validation, {})
    return environment | {f"VK_KHRONOS_VALIDATION_{key.upper()}": value for key, value in settings.items()}


def worker_environment(validation: str, home: str) -> dict[str, str]:
    modules = os.pathsep.join(map(os.path.abspath, sys.path))
    return vulkan_environment(validation, home) | {"PYTHONPATH": modules, "OPENBLAS_NUM_THREADS": "1"}
