"""Real captures, and made-up ones in the current schema."""

import json
import pathlib
import re
import subprocess

from barrierlab.analysis.check import analyze
from barrierlab.importers.capture import default_frames, open_capture
from barrierlab.machine.discovery import find_glslang
from barrierlab.machine.environment import vulkan_environment
from barrierlab.path.reader import parse
from barrierlab.path.writer import dumps

SYSTEM_LAYERS = "/usr/share/vulkan/explicit_layer.d"


def run(command, folder, validation="off", **variables):
    """On the lab's driver. `folder` is the program's home."""
    environment = vulkan_environment(validation, folder) | variables
    environment["VK_LAYER_PATH"] += f":{SYSTEM_LAYERS}"
    if validation != "off":
        environment["VK_INSTANCE_LAYERS"] = "VK_LAYER_KHRONOS_validation"
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=200)


def captured(command, folder, **variables):
    ran = run(
        command,
        folder,
        VK_INSTANCE_LAYERS="VK_LAYER_LUNARG_gfxreconstruct",
        GFXRECON_CAPTURE_FILE=str(folder / "capture.gfxr"),
        GFXRECON_CAPTURE_FILE_TIMESTAMP="false",
        GFXRECON_MEMORY_TRACKING_MODE="assisted",
        **variables,
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    (file,) = folder.glob("capture*.gfxr")
    return file


def converted(file):
    subprocess.run(
        ["gfxrecon-convert", "--output", file.with_suffix(".jsonl"), file], check=True, capture_output=True
    )
    return file.with_suffix(".jsonl")


def imported(source, frames=None):
    """Through a file's text, which proves that the path is well formed."""
    with open_capture(source) as capture:
        return parse(dumps(capture.load(*(frames or default_frames(capture.frames())))))


def faults(path):
    return {(finding.kind.value, finding.resource) for finding in analyze(path, waste=False).faults}


def tells(path, words):
    return any(words in sentence for sentence in path.left_out + path.approximated)


def compiled(glsl, stage, file, *options):
    command = [find_glslang(), "-V", "--stdin", "-S", stage, "-o", file, *options]
    subprocess.run(command, input="#version 450\n" + glsl, text=True, check=True, capture_output=True)
    return pathlib.Path(file).read_bytes()


def built_engine(folder):
    """The program of engine.c, with its shader."""
    glsl = """layout(binding = 0) buffer A { uint a[]; }; layout(binding = 1) buffer B { uint b[]; };
              void main() { b[0] = a[0]; }"""
    compiled(glsl, "comp", folder / "copy.spv")
    subprocess.run(["cc", pathlib.Path(__file__).with_name("engine.c"), "-lvulkan"], cwd=folder, check=True)
    return "./a.out"


_FLAGS = re.compile(r"(Mask|[fF]lags|[uU]sage)$")


def in_current_schema(lines, array=False):
    """What a current gfxrecon-convert writes for the same calls: hex masks, booleans and frame markers."""

    def value(key, old):
        if isinstance(old, dict):
            return {k: value(k, v) for k, v in old.items()}
        if isinstance(old, list):
            return [value(key, item) for item in old]
        if (
            isinstance(old, int)
            and _FLAGS.search(key)
            and key not in ("writeMask", "compareMask", "viewMask")
        ):
            return f"{old:#010x}"
        if key == "pCode":
            return "[Binary data]"
        return 0 if old == "VK_NULL_HANDLE" else bool(old) if key.endswith(("Enable", "waitAll")) else old

    found = [{"header": {"source-path": "capture.gfxr", "gfxrecon-version": "1.0.5"}}]
    for record in map(json.loads, lines[1:]):
        if call := record.get("vkFunc"):
            if call["name"] == "vkUpdateDescriptorSets":  # the layout of an image descriptor is a number
                call = json.loads(json.dumps(call).replace('"VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL"', "5"))
            found.append({"index": record["index"], "function": {**value("", call), "thread": 1}})
            if call["name"] == "vkQueuePresentKHR":
                found.append({"frame": {"marker_type": "EndMarker", "frame_number": 1}})
    return json.dumps(found, indent=2) if array else "".join(json.dumps(record) + "\n" for record in found)
