"""Users' settings, and machines that lack something."""

import json
import pathlib

import pytest

from barrierlab.errors import BadInput, Unavailable
from barrierlab.machine import discovery
from barrierlab.machine.environment import LAYER_SETTINGS
from barrierlab.runtime.worker.client import Worker
from barrierlab.runtime.worker.messages import Validation
from tests.machine.loader_settings import force_the_layer
from tests.support import lab, preset

SILENCING = """\
khronos_validation.validate_sync = false
khronos_validation.message_id_filter = SYNC-HAZARD-READ-AFTER-WRITE
khronos_validation.disables = VK_VALIDATION_FEATURE_DISABLE_ALL_EXT
"""


@pytest.fixture
def bare_prefix(tmp_path, monkeypatch):
    """The installed driver and loader, with no layer and no compiler."""
    (tmp_path / "prefix").mkdir()
    (tmp_path / "prefix/lib").symlink_to(discovery.prefix() / "lib")
    for name, value in {
        "BARRIERLAB_VULKAN": "prefix",
        "XDG_DATA_DIRS": "none",
        "XDG_CACHE_HOME": "cache",
        "PATH": "none",
    }.items():
        monkeypatch.setenv(name, str(tmp_path / value))
    for name in ("VULKAN_SDK", "VK_LAYER_PATH", "VK_ADD_LAYER_PATH"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "prefix"


def test_users_layer_settings_switch_nothing_off(tmp_path, monkeypatch):
    monkeypatch.setenv("BARRIERLAB_VULKAN", str(discovery.prefix()))
    for folder in (tmp_path, tmp_path / "vulkan/settings.d"):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "vk_layer_settings.txt").write_text(SILENCING)
    monkeypatch.chdir(tmp_path)
    for name, value in {
        "XDG_DATA_HOME": str(tmp_path),
        "VK_LAYER_SETTINGS_PATH": str(tmp_path),
        "VK_LAYER_MESSAGE_ID_FILTER": "SYNC-HAZARD-READ-AFTER-WRITE",
        "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_DEBUG_PRINTF_EXT",
        "VK_KHRONOS_VALIDATION_VALIDATE_SYNC": "0",
        "VK_LOADER_LAYERS_DISABLE": "~all~",
    }.items():
        monkeypatch.setenv(name, value)
    with Worker() as worker:
        assert [message.count for message in worker.validate(preset("stage_miss"), 20).messages] == [20]


def test_loader_settings_force_no_layer_into_a_run_without_one(tmp_path, monkeypatch):
    """Each folder that the loader searches holds such a file, so any that is not hidden loads the layer."""
    monkeypatch.setenv("BARRIERLAB_VULKAN", str(discovery.prefix()))
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CONFIG_DIRS", "XDG_DATA_DIRS", "HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    for folder in (".", ".config", ".local/share"):
        force_the_layer(tmp_path / folder)
    with Worker(Validation.OFF) as worker:
        assert worker.time(preset("ok"), 1).wrong_hashes == 0
        libraries = pathlib.Path(f"/proc/{worker.pid}/maps").read_text()
    assert "libvulkan.so" in libraries and "libVkLayer" not in libraries


def test_a_layer_that_is_blind_between_submits_is_found_out(monkeypatch):
    for name in ("syncval_submit_time_validation", "syncval_full_validation"):
        assert LAYER_SETTINGS["syncval"][name] == "1"
        monkeypatch.setitem(LAYER_SETTINGS["syncval"], name, "0")
    with Worker() as worker:
        assert "does not report a known hazard between two submits" in worker.machine().layer_problem


@pytest.mark.parametrize("validation", [Validation.CORE, Validation.BEST])
def test_without_syncval_a_hazard_reads_not_checked(validation):
    with Worker(validation) as worker:
        verdict = worker.validate(preset("stage_miss"), 2)
        advice = worker.validate(preset("conservative"), 1).messages
    assert not any(message.hazard for message in verdict.messages)
    assert verdict.unchecked[0].startswith("Synchronization not checked")
    assert any("BestPractices" in m.id for m in advice) == (validation == Validation.BEST)


def test_a_missing_layer_gives_no_verdict_and_the_presets_need_no_compiler(bare_prefix):
    with Worker() as worker:
        with pytest.raises(Unavailable, match=r"syncval unavailable: no validation layer.*barrierlab setup"):
            worker.validate(preset("ok"), 1)
        assert worker.hash(preset("ok"), 1).hashes == ("373aea8d1e1b3b83",)
    ran = lab("run", "ok", "--json")
    assert (ran.returncode, ran.stdout) == (3, "") and "syncval unavailable" in ran.stderr
    ran = lab("doctor")
    assert ran.returncode == 3 and "syncval unavailable" in ran.stdout and "No glslang" in ran.stdout


def offer_layer(folder, library):
    folder.mkdir(parents=True)
    layer = {
        "name": discovery.LAYER_NAME,
        "type": "GLOBAL",
        "library_path": library,
        "api_version": "1.3.239",
    }
    layer |= {"implementation_version": "1", "description": "A stand-in"}
    (folder / "VkLayer_khronos_validation.json").write_text(
        json.dumps({"file_format_version": "1.2.0", "layer": layer})
    )


def test_a_layer_that_checks_nothing_is_found_out(bare_prefix):
    """The capture layer loads under the validation layer's name, and stays silent."""
    offer_layer(bare_prefix / "share/vulkan/explicit_layer.d", "libVkLayer_gfxreconstruct.so")
    with Worker() as worker, pytest.raises(Unavailable, match=r"layer 1\.3\.239 does not report"):
        worker.validate(preset("stage_miss"), 1)


def test_a_layer_that_does_not_load_is_named(bare_prefix):
    offer_layer(bare_prefix / "share/vulkan/explicit_layer.d", "libnothing.so")
    with Worker() as worker:
        assert "layer 1.3.239 does not load" in worker.machine().layer_problem


def test_a_fit_sdk_is_used_as_it_is(bare_prefix, monkeypatch):
    sdk = (bare_prefix / "lib").resolve().parent
    monkeypatch.setenv("VULKAN_SDK", str(sdk))
    ran = lab("setup")
    assert (ran.returncode, "Installing" in ran.stderr) == (0, False), ran.stderr


def test_without_a_driver_only_runs_fail(monkeypatch, tmp_path):
    monkeypatch.setenv("VK_DRIVER_FILES", str(tmp_path / "none.json"))
    ran = lab("run", "ok")
    assert (ran.returncode, ran.stderr.count("\n")) == (3, 1) and "No Vulkan driver" in ran.stderr
    assert [lab(*command).returncode for command in (("check", "ok"), ("export", "ok", "--to", "c"))] == [
        0,
        0,
    ]


def test_an_unknown_device_lists_the_known_ones():
    with (
        Worker(Validation.OFF, "abacus") as worker,
        pytest.raises(BadInput, match=r"The devices are .*llvmpipe"),
    ):
        worker.machine()
