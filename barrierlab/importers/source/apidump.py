"""The text that the api_dump layer writes: one `name: Type = value (NAMES)` to a line."""

import re

from barrierlab.importers.source.commands import is_command
from barrierlab.importers.source.recorder import Call, Recorder
from barrierlab.importers.source.structs import MASKS, Cell, Struct, field_named, type_named
from barrierlab.importers.source.values import CONSTANT, Known, Open, Problem, Scalar, apply, literal

_LINE = re.compile(
    r"(?<![\w.])(?P<name>\w+)(?P<index>\[\d+\])?:\s+(?:const )?"
    r"(?P<type>Vk\w+|uint\d+_t)\*? ?= ?(?P<value>[^;\n]*)$",
    re.MULTILINE,
)
_CALL = re.compile(r"\b(vk[A-Z]\w+)\(.{0,400}\) returns")


def is_dump(text: str) -> bool:
    return bool(re.search(r"(?:Mask|Layout):\s+Vk\w+ ?= ?(?:\d|VK_\w+ \()", text))


def _value(name: str, text: str, line: int) -> Scalar:
    if name in ("image", "buffer"):  # a handle, and perhaps its debug name
        named = re.search(r"\[(.+)\]", text)
        return Open(named[1] if named else f"{name}_{text.strip()}")
    if text.count("(") > text.count(")") or not text.strip():
        raise Problem(line, f"the value of {name} is cut off.")
    value: Scalar = literal(text.partition("(")[0].strip(), line) or Open(text[:80])
    for match in CONSTANT.finditer(text):
        if isinstance(each := literal(match[0], line), Known):
            value = apply("|", value, each)
    return value


def read_dump(text: str, recorder: Recorder) -> None:
    calls = [Call(1, "barrier", [])]
    arguments: dict[str, Cell] = {}
    struct, wanted = None, True
    for number, line in enumerate(text.split("\n"), 1):
        if call := _CALL.search(line):
            wanted, struct, arguments = call[1].startswith("vkCmdPipelineBarrier"), None, {}
            calls += [Call(number, "barrier", [])] * wanted
            recorder.left_out |= {(number, call[1]): None} if is_command(call[1]) else {}
        elif wanted and (match := _LINE.search(line)):
            name, type = field_named(match["name"]), type_named(match["type"])
            if match["index"] and type:
                struct = Struct(number, type)
                calls[-1].structs.append(struct)
            elif name and not type and not re.search("Barriers$|BarrierCount$|^sType|^pNext", name):
                cell = Cell(_value(name, match["value"], number), number)
                if name == "dependencyFlags":
                    calls[-1].flags = cell
                elif match["type"] == "VkPipelineStageFlags" and struct is None:
                    arguments[name] = cell
                    if {*MASKS[::2]} <= arguments.keys():
                        calls[-1].stages = arguments[MASKS[0]], arguments[MASKS[2]]
                else:
                    if struct is None or name in struct.fields:
                        struct = Struct(number)
                        calls[-1].structs.append(struct)
                    struct.fields[name] = cell
    for struct in (struct for each in calls for struct in each.structs if struct.type):
        if ("newLayout" if "Image" in struct.kind else "dstAccessMask") not in struct.fields:
            raise Problem(struct.line, "the barrier that starts here is cut off.")
    for each in calls:
        if each.structs or each.stages:
            recorder.add(each)
