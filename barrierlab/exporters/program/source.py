"""Puts the program's file together."""

import re
from collections.abc import Iterator
from functools import cache, partial
from importlib.resources import files

from barrierlab import __version__
from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.findings import Kind, Report
from barrierlab.errors import BadInput
from barrierlab.exporters.c import declaration
from barrierlab.exporters.code import Code, Lines
from barrierlab.exporters.layout import INDENT, WIDTH
from barrierlab.exporters.names import MAPPED, bytes_of
from barrierlab.exporters.program import facts
from barrierlab.exporters.program.false_alarms import false_alarms
from barrierlab.exporters.program.variants import Variants
from barrierlab.exporters.program.writer import ProgramWriter
from barrierlab.exporters.remarks import Remarks
from barrierlab.exporters.text import c_string
from barrierlab.lowering.plumbing import READBACK
from barrierlab.lowering.program import Program, lower
from barrierlab.lowering.reference import reference_for
from barrierlab.lowering.shaders.loop_flags import LoopFlags
from barrierlab.lowering.shaders.loop_limit import LIMIT_HIT
from barrierlab.lowering.values import DEVICE
from barrierlab.path.glsl import foreign_steps
from barrierlab.path.model import Path
from barrierlab.repair.serial import serialized

_RUNTIME = ("basics", "device", "objects", "ray_tracing", "swapchain", "layer", "runs", "main")
_LINKED = "vkGetInstanceProcAddr"


@cache
def _runtime(name: str) -> tuple[str, ...]:
    return tuple((files(__package__) / "runtime" / f"{name}.c").read_text("utf-8").splitlines())


@cache
def _runtime_functions() -> frozenset[str]:
    lines = (line.partition("//")[0] for name in ("interface", *_RUNTIME) for line in _runtime(name))
    return frozenset(name for line in lines for name in re.findall(r'(?<!")\bvk[A-Z]\w+', line)) - {_LINKED}


def _heading(path: Path, remarks: Remarks) -> Lines:
    lines = Lines()
    lines.comment([path.title] if path.title.strip() else [])
    lines.comment([f"Exported from barrierlab {__version__}. It needs a Vulkan 1.3 device, and no window."])
    lines.add("//", "//     cc FILE -lvulkan && ./a.out", "//")
    lines.comment(
        [
            "It runs path_frame(), below, three ways: under the validation layer with syncval, with its "
            "output hashed, and timed. It exits with 1 on a layer error, a wrong hash, or a fault that "
            "the lab's analysis found. See --help.",
            *remarks.of_path({step.id for step in path.all_steps if not step.disabled}),
        ]
    )
    return lines


def _section(lines: Lines, title: str) -> None:
    lines.gap()
    lines.add(f"// ---- {title} ".ljust(WIDTH, "-"), "")


def _handles(writer: ProgramWriter) -> Iterator[str]:
    yield "static struct {"
    for name, handle in sorted(writer.members.items(), key=lambda member: member[1].type):
        copies = "[FRAMES_IN_FLIGHT]" * handle.per_frame + "[MOST_IMAGES]" * bool(handle.per_image)
        yield f"{INDENT}{declaration(handle, name)}{copies};"
    yield "} h;"


def _add_variants(variants: Variants, written: Program, remarks: Remarks) -> list[str]:
    """Returns the constants that tell the runtime of them."""
    path = written.path
    variants.add("as_written", "The path as it is written.", written, remarks)
    again = partial(lower, written.compiled, hashed=True, findings=written.findings, within_limits=True)
    has_timeline = any(semaphore.type == "timeline" for semaphore in path.semaphores.values())
    early = again(early_signals=True) if has_timeline and len(path.queue_names) > 1 else written
    if early.reordered:
        about = "For a device that shares queues: each timeline wait is submitted after its signal."
        variants.add("reordered", about, early, remarks)
    reference = reference_for(written, serialized, lower)
    if isinstance(reference, str):
        reason, is_steady, names = reference, False, ("NULL", "NULL")
    else:
        reason, is_steady = reference.if_they_differ, reference.is_steady
        names = "&serial", "&refilled" if reference.control else "NULL"
        variants.add("serial", "The reference: the same steps, fully serialized.", reference.program, None)
        if reference.control:
            about = "The reference again, with another value in place of discarded contents."
            variants.add("refilled", about, reference.control, None)
    invalid = next((finding.text for finding in written.findings if finding.kind == Kind.INVALID), None)
    return [
        f"static const Variant *const signals_first = &{'reordered' if early.reordered else 'as_written'};",
        f"static const Variant *const reference = {names[0]};",
        f"static const Variant *const control = {names[1]};",
        f"static const char *const no_reference = {c_string(reason)};",
        f"static const char *const invalid = {c_string(invalid) if invalid else 'NULL'};",
        f"#define REFERENCE_IS_STEADY {str(is_steady).lower()}",
    ]


def _loop_check(variants: Variants, path: Path) -> Iterator[str]:
    """The constants for a trial frame, in which each shader with a loop limit tells whether it hit that."""
    flags = LoopFlags(path) if foreign_steps(path) else None
    trial = flags and lower(flags.path, hashed=True, early_signals=True, loop_flags=flags)
    complaints = flags.complaints() if flags else []
    if trial and complaints:
        variants.add("flagged", "The path with a flag in each shader that has a loop limit.", trial, None)
    yield f"static const Variant *const loop_trial = {'&flagged' if complaints else 'NULL'};"
    yield "static const char *cut_loop(void) {"
    for offset, complaint in complaints:
        word = f"*(const uint32_t *)({variants.writer.handle(bytes_of(READBACK, MAPPED))} + {offset})"
        yield f"{INDENT}if ({word} == {LIMIT_HIT:#x}u)\n{2 * INDENT}return {c_string(complaint)};"
    yield f"{INDENT}return NULL;"
    yield "}"


def program_source(compiled: Frame, report: Report) -> Code:
    path, written = compiled.path, lower(compiled, hashed=True, findings=report.findings)
    if written.refusal:
        raise BadInput(written.refusal)
    remarks, writer = Remarks(path, report), ProgramWriter(path)
    writer.member(DEVICE)
    variants = Variants(writer)
    constants = [
        *_add_variants(variants, written, remarks),
        f"#define ANALYSIS_FAULTS {len(report.faults)}",
        f"#define ANALYSIS_POSSIBLE_FAULTS {len(report.possible_faults)}",
        f"#define ANALYSIS_IS_COMPLETE {str(report.complete).lower()}",
        *false_alarms(path, report),
        *_loop_check(variants, path),
        *facts.device(written),
        *facts.queues(written, writer),
        *facts.swapchain(written, writer),
        "",
        *facts.digest(written, writer),
    ]
    full_barrier = writer.full_barrier() if writer.uses_full_barrier else []

    lines = _heading(path, remarks)
    lines.add("", *_runtime("includes"), *facts.header_checks(written))
    lines.add("", *facts.x_macro("PATH_FUNCTIONS", sorted(writer.functions)))
    lines.add(*facts.x_macro("RUNTIME_FUNCTIONS", sorted(_runtime_functions() - writer.functions.keys())))
    lines.add(*facts.sizes(written), "", *_runtime("interface"))
    _section(lines, "The path")
    lines.add(*_handles(writer), "")
    lines.extend(variants.steps)
    _section(lines, "Its shaders")
    for shader, name in writer.shaders.items():
        lines.add(*facts.shader(shader, name), "")
    _section(lines, "Its objects, what the lab adds, and the reference")
    lines.add(*full_barrier, "")
    lines.extend(variants.rest)
    lines.add("", *constants)
    _section(lines, "The runtime: the same for every path")
    lines.add(*facts.of_lab())
    for name in _RUNTIME:
        lines.add("", *_runtime(name))
    return lines.code()
