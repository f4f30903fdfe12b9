"""What only Windows has. `scripts/test-wine` runs these, in a registry of their own."""

import contextlib
import ctypes
import json
import os
import pathlib
import subprocess
import winreg

import pytest

from barrierlab.errors import BadInput, Unavailable
from barrierlab.files import write_atomically
from barrierlab.lowering.features import NO_NEEDS
from barrierlab.lowering.program import lower
from barrierlab.machine import discovery, registry
from barrierlab.runtime.gpu.device import Device
from barrierlab.runtime.gpu.instance import Instance
from barrierlab.runtime.gpu.run import Run
from barrierlab.runtime.gpu.surfaces import hidden_surface
from barrierlab.runtime.gpu.swapchain import Swapchains
from barrierlab.runtime.worker.client import Worker
from barrierlab.runtime.worker.messages import Validation
from tests.support import preset

BUILT = pathlib.Path(os.environ["BARRIERLAB_CROSS_COMPILED"])


@contextlib.contextmanager
def entered(hive, name, file, value=0):
    with winreg.CreateKey(hive, f"{registry.VULKAN_KEY}\\{name}") as key:
        winreg.SetValueEx(key, str(file), 0, winreg.REG_DWORD, value)
        try:
            yield
        finally:
            winreg.DeleteValue(key, str(file))


def manifest_in(folder):
    folder.mkdir(parents=True)
    (folder / "layer.dll").touch()
    described = {"name": discovery.LAYER_NAME, "library_path": ".\\layer.dll", "api_version": "1.4.341"}
    (file := folder / "VkLayer_khronos_validation.json").write_text(json.dumps({"layer": described}))
    return file


@pytest.mark.parametrize(
    "hive", [winreg.HKEY_CURRENT_USER, winreg.HKEY_LOCAL_MACHINE], ids=["user", "machine"]
)
def test_a_layer_that_only_the_registry_knows_is_found(hive, tmp_path):
    file = manifest_in(tmp_path / "SDK")
    with entered(hive, "ExplicitLayers", file, value=1):
        assert discovery.find_layer() is None
    with entered(hive, "ExplicitLayers", file):
        assert discovery.find_layer().library == str(file.with_name("layer.dll"))


@pytest.mark.parametrize(
    ("variable", "folder"), [("VULKAN_SDK", "Bin"), ("BARRIERLAB_VULKAN", "Library/bin")]
)
def test_the_layer_of_an_sdk_or_of_setup_is_found(variable, folder, tmp_path, monkeypatch):
    monkeypatch.setenv(variable, str(tmp_path))
    assert manifest_in(tmp_path / folder) == discovery.find_layer().file


@pytest.mark.parametrize("name", registry.SETTINGS_KEYS)
def test_a_users_settings_are_hidden_and_the_machines_refused(name, tmp_path):
    (file := tmp_path / "settings").touch()
    with entered(winreg.HKEY_CURRENT_USER, name, file):
        with registry.settings_hidden():
            assert registry.registered(registry.USER, name) == []
        assert registry.registered(registry.USER, name) == [file]
    with entered(winreg.HKEY_LOCAL_MACHINE, name, file), Worker(Validation.OFF) as worker:
        with pytest.raises(Unavailable, match="Close Vulkan Configurator"):
            worker.machine()
        file.unlink()
        assert worker.machine().device.software


def test_a_hidden_window_takes_a_real_swapchain():
    instance = Instance(with_layer=False, with_surfaces=True, guard=contextlib.nullcontext)
    device, program = Device(instance, instance.physical_devices()[0], NO_NEEDS), lower(preset("ok"))
    surface = hidden_surface(instance)
    run = Run(device, program, (), Swapchains.on(device, [surface], program))
    run.start(lambda: None)
    for _ in range(8):  # more than it has images, so presents must give them back
        run.frame()
    assert run.frames == 8
    for made in (run, surface, device, instance):
        made.close()


def test_an_exported_program_runs():
    ran = subprocess.run([BUILT / "program.exe", "--frames", "3"], capture_output=True, text=True)
    assert "hash: 373aea8d1e1b3b83 x3" in ran.stdout, ran.stdout + ran.stderr


def test_the_capture_layer_loads():
    """Wine's own vulkan-1.dll takes no layers, so it cannot record here."""
    assert ctypes.CDLL(str(BUILT / "capture.dll")).vkNegotiateLoaderLayerInterfaceVersion


def test_a_save_waits_for_a_reader_and_then_gives_up_without_loss(tmp_path, monkeypatch):
    (file := tmp_path / "path.toml").write_text("old")
    with file.open() as reader:
        with pytest.raises(BadInput, match="Cannot write"):
            write_atomically(file, "new")
        assert (list(tmp_path.iterdir()), file.read_text()) == ([file], "old")
        monkeypatch.setattr("time.sleep", lambda _: reader.close())
        write_atomically(file, "new")
    assert file.read_text() == "new"
