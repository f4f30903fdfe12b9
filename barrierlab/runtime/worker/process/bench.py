"""Opens the worker's instance and device, and lowers paths for them."""

from functools import partial
from typing import Any

from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.findings import Kind
from barrierlab.analysis.syncval.reason import RunGap
from barrierlab.errors import BadInput, Refused, Unavailable
from barrierlab.lowering.features import NEEDED_FEATURES, NO_NEEDS, OPTIONAL_FEATURES, Needs
from barrierlab.lowering.program import Lowering, Program
from barrierlab.machine.discovery import find_layer, is_elevated
from barrierlab.machine.registry import settings_hidden
from barrierlab.path.model import Path
from barrierlab.runtime.gpu import device as gpu
from barrierlab.runtime.gpu.api import VulkanError, text
from barrierlab.runtime.gpu.instance import Instance, Physical, layer_version, version_text
from barrierlab.runtime.gpu.replay import COMPILED
from barrierlab.runtime.worker.messages import Device, Machine, QueueFamily, Validation
from barrierlab.runtime.worker.process.channel import Channel

SETUP_REMEDY = "Run `barrierlab setup`, or install a current Vulkan SDK."
_KINDS = ("other", "integrated", "discrete", "virtual", "software")  # by VkPhysicalDeviceType
_PREFERENCE = ("discrete", "integrated", "virtual", "other", "software")
_MOST_DEVICES = 4  # that are kept beside the plain one, while nothing runs on them
_SHOWN_FEATURES = (*NEEDED_FEATURES[:5], *OPTIONAL_FEATURES[:4])


def unavailable(validation: Validation, reason: str, remedy: str = SETUP_REMEDY) -> str:
    what = "syncval" if validation == Validation.SYNC else "validation"
    return f"{what} unavailable: {reason}. {remedy}"


def _described(index: int, physical: Physical) -> Device:
    about = physical.properties
    families = (
        QueueFamily(
            n,
            tuple(k for k, bit in gpu.CAPABILITIES.items() if f.queueFlags & bit),
            f.queueCount,
            f.timestampValidBits,
        )
        for n, f in enumerate(physical.families)
    )
    return Device(
        index=index,
        name=text(about.deviceName),
        kind=_KINDS[about.deviceType],
        driver=physical.driver,
        api=version_text(about.apiVersion),
        timestamp_period=about.limits.timestampPeriod,
        families=tuple(families),
        features={name: physical.has(name) for name in _SHOWN_FEATURES},
        unfit=gpu.unfit(physical),
    )


def _chosen(devices: tuple[Device, ...], wanted: str | None) -> Device:
    def is_wanted(device: Device) -> bool:
        words = f"{device.name} {device.driver}".replace("llvmpipe", "llvmpipe lavapipe").casefold()
        return not wanted or (str(device.index) == wanted if wanted.isdigit() else wanted.casefold() in words)

    if not (matching := list(filter(is_wanted, devices))):
        listed = "; ".join(f"{device.index}: {device.name}" for device in devices)
        raise BadInput(f"No device matches {wanted!r}. The devices are {listed}.")
    best = min(matching, key=lambda device: (device.unfit is not None, _PREFERENCE.index(device.kind)))
    if best.unfit:
        raise Unavailable(
            f"{best.name} cannot be used: {best.unfit}. Run `barrierlab setup` for a software device."
        )
    return best


def _open(validation: Validation, channel: Channel) -> tuple[Instance, str | None]:
    """An instance with the layer where that is wanted and possible, and the reason where it is not."""
    instance = partial(Instance, with_surfaces=channel.surfaces, guard=channel.surface_call)
    if validation == Validation.OFF:
        return instance(with_layer=False), None
    reason = "no validation layer was found"
    if version := layer_version():
        try:
            return instance(with_layer=True), None
        except VulkanError as error:
            reason = f"layer {version} does not load ({str(error).rstrip('.')})"
    elif find_layer() and is_elevated():
        reason = "Vulkan's loader ignores the lab's layer in a program with administrator's rights"
        return instance(with_layer=False), unavailable(validation, reason, "Start the lab without them.")
    return instance(with_layer=False), unavailable(validation, reason)


class Bench:
    def __init__(self, validation: Validation, wanted: str | None, alive: Channel) -> None:
        self.validation, self.alive = validation, alive
        try:
            with settings_hidden():
                self.instance, problem = _open(validation, alive)
                layer = layer_version() if self.instance.has_layer else None
            found = self.instance.physical_devices()
        except VulkanError:
            found = []
        if not found:
            raise Unavailable(
                "No Vulkan driver was found. Run `barrierlab setup`, or install your GPU's driver."
            )
        devices = tuple(_described(*each) for each in enumerate(found))
        chosen = _chosen(devices, wanted)
        alive.software = chosen.software
        self.device = gpu.Device(self.instance, found[chosen.index], NO_NEEDS)
        self._others: dict[Needs, gpu.Device] = {}
        self.machine = Machine(devices, chosen, layer, problem, COMPILED)

    def device_for(self, program: Program) -> gpu.Device:
        """One with just the features that it needs, as features change what the layer allows and reports."""
        needs = program.needs
        if not needs.extensions and set(needs.features) <= set(OPTIONAL_FEATURES):
            return self.device
        device = self._others.pop(needs, None) or gpu.Device(self.instance, self.device.physical, needs)
        for old in [old for old, other in self._others.items() if not other.runs][: -_MOST_DEVICES + 1]:
            self._others.pop(old).close()
        return self._others.setdefault(needs, device)

    def lowering(self, source: Path | Frame, **options: Any) -> Lowering:
        path = source if isinstance(source, Path) else source.path
        lowering = Lowering(source, **{"early_signals": self.device.folds(path, path.queue_names), **options})
        self.check(lowering.program)
        return lowering

    def lower(self, source: Path | Frame, **options: Any) -> Program:
        return self.lowering(source, **options).program

    def check(self, program: Program) -> None:
        """Raises unless this worker may run it, and can."""
        invalid = next((finding for finding in program.findings if finding.kind == Kind.INVALID), None)
        if invalid and not self.instance.has_layer:
            raise Refused(f"An invalid path runs only under the layer. {invalid.text}")
        if program.refusal:
            raise BadInput(program.refusal)
        lacks = ([n for n in names if not self.device.physical.has(n)] for names in program.needs)
        if missing := next(filter(None, lacks), None):
            raise Unavailable(
                f"{self.machine.device.name} lacks {', '.join(missing)}, which the path needs. "
                "The path is still analyzed, but cannot run on this device."
            )
        if not invalid:  # the layer names the rule that an invalid path breaks
            self.device.check_formats(program.format_needs)

    def folding(self, program: Program) -> tuple[str, ...]:
        """Says so if the run has fewer queues or families than the path uses, and then what that changed."""
        held = ("Submits that wait for a later signal were held back.",) * program.reordered
        return (RunGap.FOLDED, *held) * self.device.folds(program.path, program.queues)

    def close(self) -> None:
        for device in (*self._others.values(), self.device):
            device.close()
        self.instance.close()
