"""Setup on a platform for which the channel lacks the packages."""

import pytest
import rattler

from barrierlab.errors import Unavailable
from barrierlab.machine import install


def test_the_missing_packages_and_the_sdk_are_named(tmp_path, monkeypatch):
    for folder in (str(rattler.Subdir.current()), "noarch"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "repodata.json").write_text('{"packages": {}, "packages.conda": {}}')
    monkeypatch.setattr(install, "_CHANNELS", (tmp_path.as_uri(),))
    monkeypatch.setenv("BARRIERLAB_VULKAN", str(tmp_path / "prefix"))
    with pytest.raises(Unavailable, match=r"has no vulkan-validation-layers .* for linux-.*the Vulkan SDK"):
        install.install(lambda *_: None)
    assert not install.is_installed()
