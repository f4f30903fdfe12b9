"""Builds the capture layer on first use, and enables it for one program without installing it."""

import hashlib
import json
import os
import pathlib
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from typing import Any

import platformdirs

from barrierlab.errors import Unavailable
from barrierlab.machine.environment import require_searchable
from barrierlab.progress import report

NAME = "VK_LAYER_BARRIERLAB_capture"
SOURCE = pathlib.Path(__file__).with_name("layer")
_REMEDIES = {
    "win32": "Install MinGW-w64 or LLVM, and put its bin folder on the PATH.",
    "darwin": "Install it with `xcode-select --install`.",
    "linux": "Install gcc or clang: on Debian and Ubuntu, `sudo apt-get install gcc libc6-dev`.",
}


def build(compiler: str, target: pathlib.Path) -> None:
    """The target's suffix says for which system, so a cross compiler can make the DLL."""
    system = ["-static"] if target.suffix == ".dll" else ["-fPIC", "-fvisibility=hidden", "-pthread", "-ldl"]
    command = [compiler, "-O1", "-fno-strict-aliasing", "-shared", "-o", str(target), str(SOURCE / "layer.c")]
    command += system
    ran = subprocess.run(command, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL)
    if ran.returncode:
        cause = next((line for line in ran.stderr.splitlines() if "error" in line), ran.stderr.strip())
        raise Unavailable(f"{compiler} could not build the capture layer: {cause:.300}")


def library() -> pathlib.Path:
    """It is kept in the cache, under the hash of its source."""
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in sorted(SOURCE.glob("*.[ch]"))))
    name = (
        f"capture-{platform.machine()}-{digest.hexdigest()[:16]}.{'dll' if sys.platform == 'win32' else 'so'}"
    )
    file = platformdirs.user_cache_path("barrierlab", False, ensure_exists=True) / name
    if file.is_file():
        return file
    compiler = next(filter(None, map(shutil.which, (os.environ.get("CC", "cc"), "gcc", "clang"))), None)
    if compiler is None:
        remedy = _REMEDIES.get(sys.platform, _REMEDIES["linux"])
        raise Unavailable(f"The capture layer is built on first use, and there is no C compiler. {remedy}")
    report("Building the capture layer")
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        build(compiler, draft := pathlib.Path(folder, name))
        draft.replace(file)
    return file


def with_manifest(
    environment: Mapping[str, str], file: pathlib.Path, manifest: Mapping[str, Any]
) -> dict[str, str]:
    """Writes a layer's manifest to a temporary `file`, and enables that layer above the others."""
    require_searchable(file.parent)
    file.write_bytes(os.fsencode(json.dumps(manifest, ensure_ascii=False)))  # a name need not be UTF-8
    search = "VK_LAYER_PATH" if "VK_LAYER_PATH" in environment else "VK_ADD_LAYER_PATH"  # one hides the other
    added = {search: str(file), "VK_INSTANCE_LAYERS": manifest["layer"]["name"]}
    joined = {key: os.pathsep.join(filter(None, (own, environment.get(key)))) for key, own in added.items()}
    return {**environment, **joined}


def with_layer(environment: Mapping[str, str], folder: pathlib.Path) -> dict[str, str]:
    """The layer stands nearest to the program, and writes its logs to `folder`."""
    described = {"type": "GLOBAL", "api_version": "1.4.366", "implementation_version": "1"}
    layer = {"name": NAME, "library_path": str(library()), "description": "barrierlab capture", **described}
    manifest = {"file_format_version": "1.2.0", "layer": layer}
    return with_manifest(environment, folder / "capture.json", manifest) | {"BARRIERLAB_CAPTURE": str(folder)}
