"""The text that the api_dump layer writes: one `name: Type = value (NAMES)` to a line."""

import re
from collections.abc import Callable

from barrierlab.importers.source import unread
from barrierlab.importers.source.structs import Call, Struct, Value, field_named, type_named
from barrierlab.importers.source.syntax import Problem, Token, tokens

_LINE = re.compile(
    r"(?<![\w.])(?P<name>\w+)(?P<index>\[\d+\])?:\s+(?:const )?"
    r"(?P<type>Vk\w+|uint\d+_t)\*? ?= ?(?P<value>[^;\n]*)$",
    re.MULTILINE,
)
_CALL = re.compile(r"\b(vk[A-Z]\w+)\(.{0,400}\) returns")


def is_dump(text: str) -> bool:
    return bool(re.search(r"(?:Mask|Layout):\s+Vk\w+ ?= ?(?:\d|VK_\w+ \()", text))


def _value(name: str, text: str, line: int) -> Value:
    if name in ("image", "buffer"):  # a handle, and perhaps its debug name
        named = re.search(r"\[(.+)\]", text)
        return Value([Token(named[1] if named else f"{name}_{text.strip()}", line)], line)
    if text.count("(") > text.count(")"):
        raise Problem(line, f"the value of {name} is cut off.")
    return Value(tokens(text.partition("(")[0]) or [Token("?", line)], line)


def read_dump(text: str, tell: Callable[[str], None]) -> tuple[list[Call], list[int]]:
    """As `read_code`."""
    calls = [Call(1, [], made=False)]
    event_lines, commands = [], []
    arguments: dict[str, Value] = {}
    struct, wanted = None, True
    for number, line in enumerate(text.split("\n"), 1):
        if call := _CALL.search(line):
            wanted, struct, arguments = call[1].startswith("vkCmdPipelineBarrier"), None, {}
            calls += [Call(number, [])] if wanted else []
            event_lines += [number] if re.match("vkCmd(SetEvent|WaitEvents)", call[1]) else []
            commands += [(number, call[1])] if unread.is_command(call[1]) else []
        elif wanted and (match := _LINE.search(line)):
            name, type = field_named(match["name"]), type_named(match["type"])
            if match["index"] and type:
                struct = Struct(number, type)
                calls[-1].barriers.append(struct)
            elif name == "dependencyFlags" and struct is None:
                calls[-1].flags = _value(name, match["value"], number)
            elif (
                name
                and not type
                and not name.endswith(("Barriers", "BarrierCount"))
                and name not in ("sType", "pNext")
            ):
                value = _value(name, match["value"], number)
                if match["type"] == "VkPipelineStageFlags" and struct is None:
                    arguments[name] = value
                    if {"srcStageMask", "dstStageMask"} <= arguments.keys():
                        calls[-1].stages = arguments["srcStageMask"], arguments["dstStageMask"]
                    continue
                if struct is None or name in struct.fields:
                    struct = Struct(number)
                    calls[-1].barriers.append(struct)
                struct.fields[name] = value
    for struct in (struct for call in calls for struct in call.barriers if struct.type):
        if "dstAccessMask" not in struct.fields or (
            "Image" in (struct.type or "") and "newLayout" not in struct.fields
        ):
            struct.cut_off = True
    for remark in unread.left_out(commands):
        tell(remark)
    return [call for call in calls if call.barriers or call.stages], event_lines
