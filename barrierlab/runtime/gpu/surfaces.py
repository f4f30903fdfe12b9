"""Surfaces: on another process's window, or on one that nobody sees."""

import ctypes
import os
import sys
from functools import cache

from barrierlab.errors import Unavailable
from barrierlab.lowering.values import Struct, const, info, struct
from barrierlab.path.model import EXTENT
from barrierlab.runtime.gpu.instance import Instance


class _Screens(ctypes.Structure):
    """xcb_screen_iterator_t. A screen starts with its root window."""

    _fields_ = (("root", ctypes.POINTER(ctypes.c_uint32)), ("left", ctypes.c_int), ("index", ctypes.c_int))


@cache
def _xcb() -> tuple[ctypes.CDLL, ctypes.c_void_p]:
    try:
        library = ctypes.CDLL("libxcb.so.1")
    except OSError as error:
        raise Unavailable("There is no XCB library.") from error
    library.xcb_connect.restype = library.xcb_get_setup.restype = ctypes.c_void_p
    library.xcb_setup_roots_iterator.restype = _Screens
    connection = ctypes.c_void_p(library.xcb_connect(None, None))
    if library.xcb_connection_has_error(connection):
        raise Unavailable("The X display cannot be reached.")
    return library, connection


def _unmapped_window() -> int:
    library, connection = _xcb()
    root = library.xcb_setup_roots_iterator(ctypes.c_void_p(library.xcb_get_setup(connection))).root[0]
    window: int = library.xcb_generate_id(connection)
    inherit = 0
    library.xcb_create_window(connection, inherit, window, root, 0, 0, *EXTENT, 0, inherit, inherit, 0, None)
    library.xcb_flush(connection)
    return window


class Surface:
    def __init__(self, instance: Instance, extension: str, function: str, description: Struct) -> None:
        if extension not in instance.extensions:
            raise Unavailable(f"This Vulkan driver has no {extension}.")
        self._instance = instance
        self.handle = instance.api.create(function, instance.handle, description, None)

    def close(self) -> None:
        self._instance.api.call("vkDestroySurfaceKHR", self._instance.handle, self.handle, None)


def window_surface(instance: Instance, window: int) -> Surface:
    """`window` is an X window or an HWND."""
    if sys.platform == "win32":
        module = ctypes.windll.kernel32.GetModuleHandleW
        module.restype = ctypes.c_void_p
        kind = const("VK_STRUCTURE_TYPE_WIN32_SURFACE_CREATE_INFO_KHR")
        description = struct("VkWin32SurfaceCreateInfoKHR", sType=kind, hinstance=module(None), hwnd=window)
        return Surface(instance, "VK_KHR_win32_surface", "vkCreateWin32SurfaceKHR", description)
    description = info("VkXcbSurfaceCreateInfoKHR", connection=_xcb()[1].value, window=window)
    return Surface(instance, "VK_KHR_xcb_surface", "vkCreateXcbSurfaceKHR", description)


def headless_surface(instance: Instance) -> Surface:
    description = info("VkHeadlessSurfaceCreateInfoEXT")
    return Surface(instance, "VK_EXT_headless_surface", "vkCreateHeadlessSurfaceEXT", description)


def hidden_surface(instance: Instance) -> Surface:
    if sys.platform == "win32":
        create, popup = ctypes.windll.user32.CreateWindowExW, ctypes.c_uint32(0x80000000)  # so no border
        create.restype = ctypes.c_void_p
        if not (window := create(0, "STATIC", "barrierlab", popup, 0, 0, *EXTENT, None, None, None, None)):
            raise Unavailable("No window can be made.")
        return window_surface(instance, window)
    if not os.environ.get("DISPLAY"):
        raise Unavailable("There is no X display.")
    return window_surface(instance, _unmapped_window())
