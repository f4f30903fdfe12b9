"""What the runtime is told of the path and of the lab, as C constants."""

import struct
from collections.abc import Iterable, Iterator

from barrierlab.exporters import layout
from barrierlab.exporters.layout import INDENT, WIDTH, between
from barrierlab.exporters.names import MAPPED, bytes_of, family
from barrierlab.exporters.program.writer import ProgramWriter
from barrierlab.exporters.text import c_string, comment_text, plus
from barrierlab.lowering import contents
from barrierlab.lowering.binding_tables import RECORD_BYTES
from barrierlab.lowering.features import NEEDED_FEATURES, OPTIONAL_FEATURES, SWAPCHAIN_EXTENSION
from barrierlab.lowering.host import ACQUIRE_TIMEOUT_NS
from barrierlab.lowering.images import image_description
from barrierlab.lowering.objects import IMAGE_TRANSFER, queue_handle
from barrierlab.lowering.plumbing import READBACK
from barrierlab.lowering.program import Program
from barrierlab.lowering.recording import QUERIES
from barrierlab.lowering.shaders.compiler import Shader, spirv
from barrierlab.lowering.swapchains import MOST_KEPT
from barrierlab.lowering.values import flags
from barrierlab.machine.environment import (
    KEPT_VARIABLES,
    LAYER_SETTINGS,
    LOADER_SETTINGS_FILE,
    NO_LOADER_SETTINGS,
)
from barrierlab.machine.registry import EMPTY_KEY
from barrierlab.path.steps import Present
from barrierlab.spec.features import holders

UNDER_THE_LABS_LAYER = (
    "lab=~/.local/share/barrierlab/vulkan",
    "LD_LIBRARY_PATH=$lab/lib XDG_DATA_DIRS=$lab/share:/usr/local/share:/usr/share ./a.out",
)
_BY_SYSTEM = {
    "#if defined(_WIN32)": (r"set VK_ADD_LAYER_PATH=%LOCALAPPDATA%\barrierlab\vulkan\Library\bin",),
    "#elif defined(__APPLE__)": (
        "lab=~/Library/Application\\ Support/barrierlab/vulkan",
        'DYLD_FALLBACK_LIBRARY_PATH="$lab/lib" XDG_DATA_DIRS="$lab/share:/usr/local/share" ./a.out',
    ),
    "#else": UNDER_THE_LABS_LAYER,
}
_LABS_HEADERS = "add -I ~/.local/share/barrierlab/vulkan/include"
# The lab's workers have no settings file. The program cannot hide the user's, and so overrides it.
_OVERRIDES = {"validate_core": "1", "message_id_filter": "barrierlab-hides-no-message"}
_WORDS_PER_LINE = 9


def x_macro(name: str, items: Iterable[str]) -> Iterator[str]:
    line = f"#define {name}(X)"
    for item in items:
        if len(line) + len(item) + len(" X() \\") > WIDTH:
            yield line + " \\"
            line = INDENT[1:]
        line += f" X({item})"
    yield line


def of_lab() -> Iterator[str]:
    layer = {
        f"VK_KHRONOS_VALIDATION_{k.upper()}": v for k, v in (LAYER_SETTINGS["syncval"] | _OVERRIDES).items()
    }
    settings = layer | {"VK_LOADER_LAYERS_DISABLE": "~implicit~"}
    yield from x_macro("LAYER_SETTINGS", (f"{c_string(k)}, {c_string(v)}" for k, v in settings.items()))
    yield "#define FINDING_VARIABLES \\"
    yield f"{INDENT}{', '.join(map(c_string, KEPT_VARIABLES))}, \\"
    yield f'{INDENT}"VK_LAYER_PATH=", "VK_ADD_LAYER_PATH=", "VK_LOADER_DEBUG="'
    for test, commands in _BY_SYSTEM.items():
        yield test
        yield "#define LAYER_REMEDY \\"
        yield f'{INDENT}"Install a current Vulkan SDK, or use the layer that `barrierlab setup` installs:" \\'
        yield INDENT + f" \\\n{INDENT}".join(r'"\n  " ' + c_string(command) for command in commands)
    yield "#endif"
    yield f"#define RECORD_BYTES {RECORD_BYTES}"
    yield f"#define PATTERN_FACTOR {contents.PATTERN_FACTOR}u"
    yield f"#define PATTERN_MASK {contents.PATTERN_MASK:#x}u"
    yield f"#define ACQUIRE_TIMEOUT_NS UINT64_C({ACQUIRE_TIMEOUT_NS})"
    yield f"#define LOADER_SETTINGS_FILE {c_string(LOADER_SETTINGS_FILE)}"
    yield f"#define EMPTY_KEY {c_string(EMPTY_KEY)}"
    yield f"#define NO_LOADER_SETTINGS {c_string(NO_LOADER_SETTINGS)}"


def header_checks(program: Program) -> Iterator[str]:
    """A header defines each extension that it knows."""
    for name in program.needs.extensions:
        yield f"#ifndef {name}"
        yield f'#error "This path needs Vulkan headers with {name}. Use a current SDK, or {_LABS_HEADERS}"'
        yield "#endif"


def device(program: Program) -> Iterator[str]:
    features, extensions = program.needs
    needed = dict.fromkeys(OPTIONAL_FEATURES, "false") | dict.fromkeys((*NEEDED_FEATURES, *features), "true")
    yield "static const Feature device_features[] = {"
    for name, is_needed in needed.items():
        holder = holders()[name]
        is_core = holder.struct == "VkPhysicalDeviceFeatures"
        where = () if is_core else (holder.struct, holder.type)
        row = layout.group(
            layout.Style.ARGUMENTS, "CORE_" * is_core + "FEATURE(", [name, is_needed, *where], "),"
        )
        yield from layout.lines(row, INDENT)
    yield "};"
    names = [c_string(name) for name in (SWAPCHAIN_EXTENSION, *extensions)]
    listed = layout.group(layout.Style.LIST, "static const char *const device_extensions[] = {", names, "};")
    yield from layout.lines(listed, "")
    yield f"#define USES_DEVICE_ADDRESSES {str('bufferDeviceAddress' in features).lower()}"


def sizes(program: Program) -> Iterator[str]:
    yield f"#define FRAMES_IN_FLIGHT {program.path.frames_in_flight}"
    yield f"#define REPEATS {str(program.path.repeat).lower()}"
    yield f"#define MOST_KEPT {MOST_KEPT}"
    yield f"#define SWAPCHAINS {len(program.swapchains)}"
    yield f"#define IMAGE_NAMES {len(program.path.swapchain_images)}"
    yield f"#define MOST_IMAGES {max([16, *(chain.stand_ins for chain in program.swapchains)])}"


def queues(program: Program, writer: ProgramWriter) -> Iterator[str]:
    path = program.path
    presenting = {step.queue for step in path.all_steps if isinstance(step, Present)}
    yield "static const DeclaredQueue declared_queues[] = {"
    for name in path.queue_names:
        facts = [f".kind = {path.family(name).upper()}"]
        facts += [f".nth = {nth}"] if (nth := name in path.queues and path.queues[name].family_index) else []
        facts += [".used = true"] * (name in program.queues) + [".presents = true"] * (name in presenting)
        facts += [
            f".handle = &{writer.member(queue_handle(name))}",
            f".family = &{writer.member(family(name))}",
        ]
        yield from layout.lines(layout.group(layout.Style.LIST, "{", facts, "},"), INDENT)
    yield "};"
    yield f"static const VkQueryPool *const timestamp_pools = {writer.member(QUERIES)};"


def swapchain(program: Program, writer: ProgramWriter) -> Iterator[str]:
    """Both tables have a row more than is used, as C has no empty arrays."""
    yield "static const DeclaredSwapchain declared_swapchains[SWAPCHAINS + 1] = {"
    for chain in program.swapchains:
        stand_in = image_description(chain.image, chain.usage | IMAGE_TRANSFER)
        facts = [
            between(".usage = ", writer.value(flags(chain.usage))),
            between(".stand_in = ", writer.value(stand_in)),
            f".stand_ins = {chain.stand_ins}",
            f".held = {len(chain.handles)}",
            *[".keeps = true"] * chain.keeps,
            *[".concurrent = true"] * (chain.image.sharing == "concurrent"),
        ]
        yield from layout.lines(layout.group(layout.Style.LIST, "{", facts, "},"), INDENT)
    yield from (f"{INDENT}{{0}},", "};", "static const ImageName image_names[IMAGE_NAMES + 1] = {")
    for index, chain in enumerate(program.swapchains):
        for turn, image in enumerate(chain.handles):
            facts = [c_string(image.name), writer.member(image), str(index), str(turn)]
            yield f"{INDENT}[{image.per_image}] = {{{', '.join(map(str, facts))}}},"
    yield from (f"{INDENT}[0] = {{0}},", "};")


def digest(program: Program, writer: ProgramWriter) -> Iterator[str]:
    yield "static uint64_t digest(void) {"
    yield f"{INDENT}uint64_t hash = UINT64_C({program.path.hash_basis});"
    for entry in program.hashed:
        mapped = writer.handle(bytes_of(READBACK, MAPPED))
        yield from (
            f"{INDENT}zero_top_bytes({plus(mapped, offset)}, {size});" for offset, size in entry.padded
        )
        note = comment_text(entry.part.name)
        yield f"{INDENT}hash = fnv1a(hash, {plus(mapped, entry.offset)}, {entry.size}); // {note}"
    yield f"{INDENT}return hash;"
    yield "}"


def shader(code: Shader, name: str) -> Iterator[str]:
    """Its GLSL as a comment, and its SPIR-V."""
    binary = spirv(code)
    bounded = (
        f" The lab bounded its loops to {code.loop_limit:,} iterations in all." if code.loop_limit else ""
    )
    yield "// " + comment_text(f"{code.name or f'A generated {code.stage} shader'}.{bounded}")
    yield from (
        f"//   {comment_text(line.expandtabs(4))}".rstrip() for line in code.source.strip().split("\n")
    )
    words = [f"0x{word:08x}," for (word,) in struct.iter_unpack("<I", binary)]
    yield f"static const uint32_t {name}[] = {{"
    for first in range(0, len(words), _WORDS_PER_LINE):
        yield INDENT + " ".join(words[first : first + _WORDS_PER_LINE])
    yield "};"
