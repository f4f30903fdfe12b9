"""Sentences on what a paste does besides its barriers, since any of it can change the verdict."""

import re
from collections.abc import Iterator
from itertools import pairwise

from barrierlab.importers.source.structs import RANGE, field_named
from barrierlab.importers.source.syntax import Token, Tokens, folded, spelled

_COMMAND = re.compile(
    r"(?:vk)?(?:cmd)?(?:draw(?:indexed|indirect|mesh|multi)\w*|draw|dispatch(?:indirect|base)?|tracerays\w*"
    r"|(?:copy|blit|resolve|fill|update)(?:buffer|image)(?:to(?:buffer|image))?"
    r"|clear(?:color|depthstencil)image|clearattachments|(?:begin|end)render(?:ing|pass)|nextsubpass"
    r"|executecommands|queuesubmit|submit|queuepresent|acquirenextimage|waitforfences|waitsemaphores"
    r"|(?:queue|device)?waitidle)2?(?:khr|ext)?"
)
_LAYOUT = re.compile(r"VK_IMAGE_LAYOUT_|ImageLayout::")
_CONDITIONS = ("if", "else", "switch", "match")
_MOST_NAMED = 8


def _levels(items: Tokens) -> Iterator[Tokens]:
    yield items
    for item in items:
        if item.inner:
            yield from _levels(item.inner)


def _is_about_barriers(item: Token) -> bool:
    if item.inner:
        return any(map(_is_about_barriers, item.inner))
    word = folded(item.text)
    is_field = field_named(item.text) not in (None, "size", "offset", "image", "buffer", *RANGE)
    return is_field or "barrier" in word or word in ("pushback", "emplaceback", "push")


def _leaves(item: Token) -> bool:
    return any(each.text in ("return", "continue") for each in item.inner or [item])


def _conditions(items: Tokens) -> Iterator[int]:
    """The lines of those that guard a barrier or a field of one, or that may skip what follows."""
    line = None
    for item in items:
        if item.text in _CONDITIONS:
            line = line or item.line
        elif line and (_is_about_barriers(item) or _leaves(item)):
            yield line
            line = None
        elif item.text in ";{":
            line = None


def _matters(name: Token, arguments: Token) -> bool:
    """A Vulkan command that accesses or orders, or a project's helper that changes a layout."""
    if arguments.text != "(" or not name.is_word:
        return False
    word = folded(name.text)
    if is_command(word):
        return True
    is_helper = re.search("transition|layout|barrier", word) and not name.text.lower().startswith("vk::")
    names_layout = any(item.is_word and _LAYOUT.search(item.text) for item in arguments.inner or [])
    is_known = field_named(word) or "pipelinebarrier" in word
    return bool(is_helper and names_layout and not is_known and "," in spelled([arguments]))


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def is_command(name: str) -> bool:
    return bool(_COMMAND.fullmatch(folded(name)))


def left_out(commands: list[tuple[int, str]]) -> Iterator[str]:
    """One sentence for calls, given by line and name, or none."""
    if commands:
        named = _listed([f"`{text:.80}` (line {line})" for line, text in commands])
        yield f"Only barriers are imported. These calls are left out: {named}."


def remarks(items: Tokens, directives: list[int], constructed: set[str]) -> Iterator[str]:
    """`constructed` are the names of variables, whose constructors look like calls."""
    levels = list(_levels(items))
    commands = sorted(
        {
            (name.line, name.text)
            for level in levels
            for name, arguments in pairwise(level)
            if name.text not in constructed and _matters(name, arguments)
        }
    )
    yield from left_out(commands)
    if lines := sorted({*directives, *(line for level in levels for line in _conditions(level))}):
        yield (
            f"Line{'s' * (len(lines) > 1)} {_listed([*map(str, lines)])}: conditions are not evaluated. "
            "The path has what every branch does."
        )
