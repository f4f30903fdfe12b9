"""Snippets in a compiler, and the thirteen on the device."""

import pathlib
import re

from barrierlab.exporters import render
from barrierlab.path.legacy import converted
from tests.export import tools
from tests.export.paths import THIRTEEN, every_snippet
from tests.passes.test_pass_exports import KINDS, NEWER, joined
from tests.queues.test_exports import TWINS
from tests.support import preset

FRAMES = 3
_STRUCT = re.compile(r"struct Handles \{\n(.*?)\n\}", re.DOTALL)


def _glue(number, path, target):
    """A function that fills the snippet's struct from the host program's handles, and runs one frame."""
    members = _STRUCT.search(render(path, "c-legacy" if target == "c-legacy" else "c").text)[1]
    names = re.findall(r"(\*?)(\w+);", members)
    own = {"swapchain": "swapchains[0].handle"} | {
        n: f"h.{n}[0]" for _, n in names if re.match(r"fence|frame|comm|acq|fill", n)
    }
    values = ", ".join(f".{name} = {own.get(name, f'h.{name}')}" for _, name in names)
    result, checked = ("void", "") if target == "hpp" else ("VkResult", "CHECK")
    return (
        f"struct Handles_{number} {{\n{members}\n}};\n"
        f"{result} run_frame_{number}(const struct Handles_{number} *);\n"
        f"{result} wait_for_frame_{number}(const struct Handles_{number} *);\n"
        f"static void snippet_{number}(void) {{\n"
        f"    const struct Handles_{number} handles = {{{values}}};\n"
        f"    {checked}(run_frame_{number}(&handles));\n"
        f"    {checked}(wait_for_frame_{number}(&handles));\n"
        "}\n"
    )


def _run_thirteen(checker, folder, target, *link):
    """snippets.o holds them, numbered in order. sem_ok has every object that any of them needs."""
    source = "".join(
        [
            "#define main own_main\n",
            render(preset("sem_ok"), "program").text,
            *(_glue(number, preset(name), target) for number, name in enumerate(THIRTEEN)),
            f"static void (*const snippets[])(void) = {{{', '.join(f'snippet_{n}' for n in range(13))}}};\n",
            pathlib.Path(__file__).with_name("harness.c").read_text(),
        ]
    )
    ran = tools.run(tools.build(source, folder, "snippets.o", *link), FRAMES)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    outputs = re.split(r"^snippet \d+$", ran.stdout, flags=re.MULTILINE)[1:]
    flagged = set()
    for name, output in zip(THIRTEEN, outputs, strict=True):
        path = converted(preset(name), "legacy") if target == "c-legacy" else preset(name)
        assert tools.printed_messages(output) == tools.lab_messages(checker.validate(path, FRAMES)), name
        assert set(tools.printed_hashes(output)) == set(checker.hash(path, 1).hashes) == {"373aea8d1e1b3b83"}
        flagged |= {name} if tools.printed_messages(output) else set()
    return flagged


def _for_any_headers(snippets):
    """The others say which extensions their headers must have."""
    return {name: text for name, text in snippets.items() if "Device extensions" not in text}


def _thirteen(snippets):
    return {name: snippets[name] for name in THIRTEEN}


def _compile(source, folder, *options):
    tools.tool("cc", *options, *tools.STRICT, "-c", "-o", "snippets.o", "-", input=source, cwd=folder)


def test_c_compiles_as_c_and_cpp_and_runs_as_the_lab_does(checker, tmp_path):
    snippets = every_snippet("c")
    tools.check_c(tools.one_file(_for_any_headers(snippets)), "-std=c99")
    tools.check_c(tools.one_file(snippets), "-std=c99", *tools.LAB_HEADERS)
    cpp = "-std=c++20", "-Wno-missing-field-initializers"
    tools.check_c(tools.one_file(snippets), *cpp, *tools.LAB_HEADERS, language="c++")
    _compile(tools.one_file(_thirteen(snippets)), tmp_path, "-xc")
    assert _run_thirteen(checker, tmp_path, "c") == {"dep_raw_miss", "dep_waw_miss", "stage_miss"}


def test_legacy_c_compiles_and_runs_as_the_lab_does(checker, tmp_path):
    snippets = every_snippet("c-legacy")
    assert not [
        name for name, text in snippets.items() if re.search(r"_2_|\bvk\w+2\(", text.replace("Buffers2", ""))
    ]
    tools.check_c(tools.one_file(snippets), *tools.LAB_HEADERS)
    _compile(tools.one_file(_thirteen(snippets)), tmp_path, "-xc")
    assert _run_thirteen(checker, tmp_path, "c-legacy") == {"dep_raw_miss", "dep_waw_miss"}


def test_hpp_compiles():
    """One translation unit, as the header is slow. The snippets of passes and queues are in it too."""
    others = {"passes": joined(KINDS + NEWER)} | {f"scene {n}": path for n, path in enumerate(TWINS)}
    snippets = every_snippet("hpp") | {name: render(path, "hpp").text for name, path in others.items()}
    tools.check_c(tools.one_file(snippets), "-std=c++17", *tools.LAB_HEADERS, language="c++")


def test_hpp_runs_as_the_lab_does(checker, tmp_path):
    thirteen = tools.one_file({name: render(preset(name), "hpp").text for name in THIRTEEN})
    source = f'#include <string.h>\n#include <vulkan/vulkan.hpp>\nextern "C" {{\n{thirteen}}}\n'
    _compile(source, tmp_path, "-xc++", "-std=c++17", *tools.LAB_HEADERS)
    flagged = _run_thirteen(checker, tmp_path, "hpp", "-lstdc++")
    assert flagged == {"dep_raw_miss", "dep_waw_miss", "stage_miss"}
