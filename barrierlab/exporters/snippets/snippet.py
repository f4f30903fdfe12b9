"""Puts a snippet together: its steps, through the API that was asked for, and its heading."""

from collections.abc import Collection, Iterator, Sequence

from barrierlab.analysis.check import Analysis
from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.findings import Finding, Report
from barrierlab.analysis.validity.contents import LEGACY_SAME_LAYOUTS
from barrierlab.exporters.code import Code
from barrierlab.exporters.remarks import Remarks
from barrierlab.exporters.snippets.outline import Function, outline
from barrierlab.exporters.snippets.writer import Writer
from barrierlab.lowering.program import Program, lower
from barrierlab.lowering.values import distinct, within
from barrierlab.path.legacy import converted
from barrierlab.path.model import Path
from barrierlab.spec.tables import Layout

_SYNC2 = (
    "vkCreateRenderPass2",
    "vkCmdPipelineBarrier2",
    "vkCmdSetEvent2",
    "vkCmdWaitEvents2",
    "vkCmdResetEvent2",
    "vkQueueSubmit2",
)
_WITHOUT_LAYOUTS = "vkCmdBind", "vkCmdPush", "vkCmdDraw", "vkCmdDispatch"
_GENERIC_LAYOUTS = {Layout.ATTACHMENT_OPTIMAL, Layout.READ_ONLY_OPTIMAL}
_SEPARATE_LAYOUTS = {
    Layout[f"{aspect}_{use}_OPTIMAL"]
    for aspect in ("DEPTH", "STENCIL")
    for use in ("ATTACHMENT", "READ_ONLY")
}


def _needs(path: Path, functions: Sequence[Function], findings: Sequence[Finding]) -> Iterator[str]:
    calls = [made for function in functions for block in function.blocks for made in block.calls]
    called = {made.function for made in calls}
    with_layouts = (made for made in distinct(calls) if not made.function.startswith(_WITHOUT_LAYOUTS))
    layouts = {value for made in with_layouts for value in within(made) if isinstance(value, Layout)}
    ignored = any(finding.rule == LEGACY_SAME_LAYOUTS for finding in findings)
    if called.intersection(_SYNC2) or layouts & _GENERIC_LAYOUTS or ignored:
        yield "synchronization2"
    if called & {"vkCmdBeginRendering", "vkCmdEndRendering"}:
        yield "dynamicRendering"
    if any(semaphore.type == "timeline" for semaphore in path.semaphores.values()):
        yield "timelineSemaphore"
    if layouts & _SEPARATE_LAYOUTS:
        yield "separateDepthStencilLayouts"


def _premises(path: Path) -> Iterator[str]:
    """What the synchronization counts on, though no call shows it."""
    starts = [
        f"{n} in {image.layout}" for n, image in path.images.items() if image.layout != Layout.UNDEFINED
    ]
    resources = [(name, path.resource(name)) for name in (*path.buffers, *path.images)]
    facts = {
        "Images start in these layouts": starts,
        "Concurrent sharing": [name for name, each in resources if each.sharing == "concurrent"],
        "A copy for each frame in flight": [name for name, each in resources if each.per_frame],
        "Placed in shared memory": [
            f"{name} at {each.memory_offset} of {each.memory}" for name, each in resources if each.memory
        ],
    }
    yield from (f"{title}: {', '.join(names)}." for title, names in facts.items() if names)


def _heading(program: Program, needs: Sequence[str], selected: Collection[int] | None) -> Iterator[str]:
    path, extensions = program.path, program.needs.extensions
    if path.title.strip():
        yield path.title
    yield "Exported from barrierlab." + (f" Device features: {', '.join(needs)}." if needs else "")
    if extensions:
        yield f"Device extensions, which your headers must have too: {', '.join(extensions)}."
    if selected is not None:
        yield "These are some of the path's steps. Their synchronization may depend on the others."
        return
    yield from _premises(path)
    if not path.repeat:
        yield "This frame is not meant to repeat: nothing here orders it against another run."


def snippet(
    kind: type[Writer], compiled: Frame, selected: Collection[int] | None, written: Report, legacy: bool
) -> Code:
    path, report = compiled.path, written
    if legacy:
        compiled = Frame(converted(path, "legacy"), compiled)
        report = Analysis(compiled.path, earlier=compiled).report(waste=False)
    program = lower(compiled, shown=True, findings=report.findings)
    own, remarks = written.faults, Remarks(path, report, legacy)
    functions = outline(program, remarks, selected)
    shown = {block.step for function in functions for block in function.blocks if block.step}
    heading = [
        *_heading(program, [*_needs(path, functions, program.findings), *program.needs.features], selected),
        *remarks.of_path(shown),
    ]
    if own and not report.faults:
        heading += ["", f"The path as written has a fault, which the legacy calls do not: {own[0].text}"]
    if not shown:
        heading += ["", "There is no enabled step to export."]
    return kind(program).write(heading, functions, remarks)
