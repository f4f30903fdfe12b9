"""Barriers pasted as C, Vulkan-Hpp, ash or api_dump text."""

import re

from barrierlab.errors import BadInput
from barrierlab.importers import limits
from barrierlab.importers.source import apidump
from barrierlab.importers.source.code import read_code
from barrierlab.importers.source.entries import Converter
from barrierlab.importers.source.pasted import Pasted
from barrierlab.importers.source.structs import Call
from barrierlab.importers.source.syntax import Problem

__all__ = ["Pasted", "read_barriers"]


def _language(text: str) -> str:
    if apidump.is_dump(text):
        return "api_dump"
    if re.search(r"(src|dst)_(stage|access)_mask\s*[(:]|cmd_pipeline_barrier|Flags2?::[A-Z]{2}", text):
        return "ash"
    return "Vulkan-Hpp" if re.search(r"vk::|::e[A-Z]|\.pipelineBarrier", text) else "C"


def _without_subpass_dependencies(calls: list[Call], converter: Converter) -> list[Call]:
    """A subpass dependency is tied to its pass, so no barrier can stand in for one."""
    found = [struct for call in calls for struct in call.barriers if struct.is_subpass_dependency]
    for call in calls:
        call.barriers = [struct for struct in call.barriers if not struct.is_subpass_dependency]
    others = [call for call in calls if call.barriers or call.made]
    if found and not others:
        cause = (
            "this is a subpass dependency, not a barrier. Add it to a begin_render_pass step's dependencies."
        )
        raise Problem(found[0].line, cause)
    if found:
        converter.tell("The subpass dependencies in the paste are left out.")
    return others


def read_barriers(text: str, source: str = "paste") -> Pasted:
    """One step for each call, and one for any structures that no call takes. `source` is for errors."""
    if len(text) > limits.SOURCE_BYTES:
        raise BadInput(
            f"{source} is larger than the limit of {limits.SOURCE_BYTES:,} bytes for barrier source."
        )
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    language, converter = _language(text), Converter()
    try:
        calls, event_lines = (
            apidump.read_dump(text, converter.tell)
            if language == "api_dump"
            else read_code(text, language == "ash", converter.tell)
        )
        calls = _without_subpass_dependencies(calls, converter)
        if not calls:
            cause = (
                "only events, and no pipeline barrier, are here."
                if event_lines
                else (
                    "no barrier is here. Paste a barrier's fields, or a vkCmdPipelineBarrier call with "
                    "its structures."
                )
            )
            raise Problem(event_lines[0] if event_lines else 1, cause)
        if sum(max(1, len(call.barriers)) for call in calls) > limits.SOURCE_BARRIERS:
            raise Problem(calls[-1].line, f"the limit is {limits.SOURCE_BARRIERS:,} barriers in one paste.")
        steps = tuple(converter.step(call) for call in calls)
    except Problem as problem:
        raise BadInput(f"{source}:{problem.line}: {problem}") from None
    if event_lines:
        converter.tell(f"Line {event_lines[0]}: events and their barriers are left out.")
    steps = tuple(step.but(incomplete=converter.incomplete) for step in steps)
    return Pasted(steps, language, tuple(converter.notes), converter.is_image, converter.transfers)
