"""Which of the calls that are not followed may record a command, as far as their names and arguments tell."""

import re
from collections.abc import Container

from barrierlab.importers.source.structs import folded
from barrierlab.importers.source.syntax import Node

_COMMAND = re.compile(
    r"(?:\w{0,4}vk)?(?:cmd)?(?:draw(?:indexed|indirect|mesh|multi)\w*|draw|dispatch(?:indirect|base)?|tracerays\w*"
    r"|(?:copy|blit|resolve|fill|update)(?:buffer|image)(?:to(?:buffer|image))?|buildaccelerationstructures?"
    r"|clear(?:color|depthstencil)image|clearattachments|(?:begin|end)render(?:ing|pass)|nextsubpass"
    r"|executecommands|queuesubmit|submit|(?:queue)?present|acquirenextimage|waitforfences|waitsemaphores"
    r"|(?:re)?setevent|waitevents|(?:queue|device)?waitidle)2?(?:khr|ext|nv)?"
    r"|\w{0,4}vkcmd(?:draw|dispatch|copy|build|decode|encode|execute|write(?:acc|buf|micro))\w*"
)
_RECORDS_INTO = re.compile(
    r"(?i)((cmd|command)_?(buf(fer)?|list)(s|s?\[.*\])?|cmd|\bcb|encoder)((\.|->)(get|handle|raw)\w*)?(\(\))?$"
)
# Calls that record no access and no synchronization, even with a command buffer,
_STATE_ONLY = re.compile(
    r"^(\w{0,4}vk)?(cmd)?(bind(?!and)|push(constant|desc)|set(viewport|scissor|depth|stencil|line|blend|cull)"
    r"|(begin|end|reset|free|allocate|)commandbuffers?$|flushmapped)"
    r"|label|marker|objectname|zone|profil|timestamp|assert|^log(?!o)|^(trace|maperr)$"
)
# and those that do not, unless they get one.
_ON_HOST = re.compile(
    r"^(\w{0,4}vk)?(create|destroy|free|alloc|(un)?map|(un)?lock|mem(cpy|set)|updatedescriptor|resetfence|get)"
    r"|debug|check|print|^clear$|^(info|warn|error|trace|dbg)!$"
)


def is_command(name: str) -> bool:
    return bool(_COMMAND.fullmatch(folded(name)))


def may_record(call: Node, buffers: Container[str], is_between: bool) -> bool:
    """Whether it gets a command buffer, has a submit's name, or is a statement between two results."""
    callee, *given = call.parts
    word = folded(callee.name)
    if _STATE_ONLY.search(word) or (callee.name in ("begin", "end", "reset", "resize") and not given[1:]):
        return False
    is_likely = (is_between and call.name == "statement") or re.search("submit|flush|wait(?!dst|sem)", word)
    given += callee.parts[:1] * bool(call.name or given)
    texts = (re.sub(r"^std::move\((.*)\)$", r"\1", part.text).strip("*&{} ") for part in given)
    return bool(is_likely and not _ON_HOST.search(word)) or any(
        text in buffers or _RECORDS_INTO.search(text) for text in texts
    )
