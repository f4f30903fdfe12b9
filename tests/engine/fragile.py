"""A driver that really crashes, as NVIDIA's does on any surface of an X server without GLX."""

import json
import pathlib
import subprocess

from barrierlab.machine.discovery import installed_lavapipe


def crash_in(function, folder, monkeypatch):
    """For every worker from now on. Returns a function that counts the crashes."""
    library, manifest, tally = (folder / name for name in ("fragile.so", "fragile.json", "crashes"))
    source = pathlib.Path(__file__).with_name("fragile_driver.c")
    define = f'-DLAVAPIPE="{installed_lavapipe()}"'
    subprocess.run(["cc", "-shared", "-fPIC", define, source, "-o", library, "-ldl"], check=True)
    driver = {"library_path": str(library), "api_version": "1.4.0"}
    manifest.write_text(json.dumps({"file_format_version": "1.0.1", "ICD": driver}))
    tally.touch()
    for name, value in {"VK_DRIVER_FILES": manifest, "CRASH_IN": function, "CRASHES": tally}.items():
        monkeypatch.setenv(name, str(value))
    return lambda: tally.stat().st_size
