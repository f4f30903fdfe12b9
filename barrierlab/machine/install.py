"""Installs the validation layer, a loader, lavapipe and glslang from conda-forge, without root."""

import asyncio
from collections.abc import Callable

from barrierlab.errors import Unavailable
from barrierlab.machine import discovery

LAYER_VERSION = "1.4.341"
PACKAGES = (
    f"vulkan-validation-layers {LAYER_VERSION}.*",
    "libvulkan-loader >=1.4.341",
    "libvulkan-headers >=1.4.341",
    "mesa-lavapipe >=26.2",
    "glslang >=15",
)
_CHANNELS = ("conda-forge",)
_COMPLETE = "barrierlab-packages.txt"
_SDK = "install the Vulkan SDK, which the lab finds by itself"

# What is being done, and the share that is finished, where that is known.
Progress = Callable[[str, float | None], None]


def is_installed() -> bool:
    """False too for an install that was cut short, or that holds other versions."""
    record = discovery.prefix() / _COMPLETE
    return record.is_file() and record.read_text().splitlines() == list(PACKAGES)


def install(progress: Progress) -> None:
    """Installs what conda-forge has for this platform. `progress` may be called from any thread."""
    try:
        asyncio.run(_install(progress))
        (discovery.prefix() / _COMPLETE).write_text("\n".join(PACKAGES))
    except Unavailable:
        raise
    except Exception as error:  # rattler's errors share no base class
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise Unavailable(
            f"Setup could not install from conda-forge into {discovery.prefix()}: {cause}. "
            f"Check the network and the disk and run `barrierlab setup` again, or {_SDK}."
        ) from error
    progress("Installed", 1.0)


async def _install(progress: Progress) -> None:
    import rattler  # a large library that nothing else needs

    class Reporter(rattler.InstallerReporter):
        total, done = 1, 0

        def on_transaction_start(self, total_operations: int) -> None:
            self.total = max(1, total_operations)

        def on_populate_cache_start(self, operation: int, package_name: str) -> int:
            progress(f"Fetching {package_name}", self.done / self.total)
            return 0

        def on_transaction_operation_complete(self, operation: int) -> None:
            self.done += 1
            progress(f"Installed {self.done} of {self.total} packages", self.done / self.total)

    reporter = Reporter()  # type: ignore[abstract]  # the other methods do nothing by default
    progress("Choosing packages", None)
    gateway, platform = rattler.Gateway(), rattler.Subdir.current()
    offered = [spec for spec in PACKAGES if any(await gateway.query(_CHANNELS, [platform], [spec], False))]
    if offered:
        virtual = rattler.VirtualPackage.detect()
        records = await rattler.solve(_CHANNELS, offered, gateway, virtual_packages=virtual)
        await rattler.install(records, discovery.prefix(), show_progress=False, reporter=reporter)
    if missing := [spec for spec in PACKAGES if spec not in offered]:
        raise Unavailable(f"conda-forge has no {', '.join(missing)} for {platform}. Instead, {_SDK}.")
