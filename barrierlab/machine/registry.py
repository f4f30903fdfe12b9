"""What Windows keeps of Vulkan in its registry: where layers are, and Vulkan Configurator's settings.

Elsewhere there is no registry, and so nothing to find or to hide.
"""

import contextlib
import ctypes
import pathlib
import sys
from collections.abc import Iterator

from barrierlab.errors import Unavailable

VULKAN_KEY = "Software\\Khronos\\Vulkan"
SETTINGS_KEYS = ("LoaderSettings", "Settings")  # the loader's, and the layers'
EMPTY_KEY = "Software\\barrierlab-empty"
USER, MACHINE = -0x7FFFFFFF, -0x7FFFFFFE  # HKEY_CURRENT_USER and HKEY_LOCAL_MACHINE


def registered(hive: int, name: str) -> list[pathlib.Path]:
    """The files that one of Vulkan's keys names. A value other than 0 switches its file off."""
    values: list[tuple[str, object, int]] = []
    if sys.platform == "win32":
        import winreg

        with contextlib.suppress(OSError), winreg.OpenKey(hive % 2**64, f"{VULKAN_KEY}\\{name}") as key:
            values = [winreg.EnumValue(key, n) for n in range(winreg.QueryInfoKey(key)[1])]
    return [pathlib.Path(file) for file, value, _ in values if value == 0]


@contextlib.contextmanager
def settings_hidden() -> Iterator[None]:
    """Meanwhile, this process alone sees an empty HKEY_CURRENT_USER.

    The machine's half cannot be hidden, as drivers need it. So settings there are refused.
    """
    if sys.platform != "win32":
        yield
    else:
        for file in (file for name in SETTINGS_KEYS for file in registered(MACHINE, name) if file.is_file()):
            raise Unavailable(
                f"{file} changes Vulkan's layers for the whole machine, which would make verdicts and times "
                "wrong. Close Vulkan Configurator, or start it without administrator's rights."
            )
        api, user, empty = ctypes.windll.advapi32, ctypes.c_void_p(USER), ctypes.c_void_p()
        volatile, read = 1, 0x20019  # REG_OPTION_VOLATILE: it is never saved. KEY_READ
        failure = api.RegCreateKeyExW(
            user, EMPTY_KEY, 0, None, volatile, read, None, ctypes.byref(empty), None
        )
        if failure := failure or api.RegOverridePredefKey(user, empty):
            raise Unavailable(
                f"Vulkan's settings in the registry cannot be hidden: {ctypes.FormatError(failure)}"
            )
        try:
            yield
        finally:
            api.RegOverridePredefKey(user, None)
            api.RegCloseKey(empty)
