"""Makes a paste fit for a parser: without margins, prose and comments, and with its brackets closed.

Every line keeps its number, so that remarks name the line that was pasted.
"""

import re
from itertools import pairwise

from barrierlab.importers import limits
from barrierlab.importers.naming import unescaped
from barrierlab.importers.source.questions import Questions
from barrierlab.importers.source.structs import LAYOUTS, MASKS, field_named
from barrierlab.importers.source.values import CONSTANT, Problem

# Words that show a piece of code to be about synchronization.
RELEVANT = re.compile(
    CONSTANT.pattern
    + r"|(?i:barrier|(?:src|dst)_?(?:stage|access|subpass|queue)|(?:old|new)_?layout|subresource_?range"
    r"|transition|aspect_?mask|subpass_?dependenc|submit_?info|queue_?submit|(?:wait|signal)_?semaphore|stage_?mask)"
)
_NUMBERED = re.compile(r"[ \t]*(\d{1,7})(?:[ \t]*[:|]|(?=\s|$))")
_IS_DIFF = re.compile(r"^(?:@@ |\+(?!\+))", re.MULTILINE)
_PROSE = re.compile(
    r"\s*(?:```.*|#+ [A-Z].*|[A-Z][a-z’']*,?(?: [^;{}=\n]*)?[.:?!]"
    r"|[A-Z][a-z’']*,?(?: [a-zI][a-z’']*,?){3}[^;{}=]*"
    r"|[^\"/]*(?:Validation (?:Error|Warning)|hazard detected|Hazard [A-Z]+_|VUID-).*|(?:Hint"
    r"|The current sync|No sufficient).*)\s*"
)
_NOT_CODE = re.compile(
    r"//[^\n]*|/\*.*?(?:\*/|\Z)|\"(?:\\.|[^\"\\\n])*\"|'(?:\\.|[^\\'\n])'|“[^”\n]{0,500}”", re.DOTALL
)
_DIRECTIVE = re.compile(r"[ \t]*#[ \t]*([a-z]+)\b[ \t]*(.*)", re.DOTALL)
_ALIAS = re.compile(
    r"\busing\s+(?P<a>\w+)\s*=\s*(?P<b>vk::\w+)|\b(?P<d>\w+Flags2?|ImageLayout)\s+as\s+(?P<c>[A-Z]\w*)"
    r"|\btype\s+(?P<e>\w+)\s*=\s*(?P<f>vk::\w+)"
)
_OTHER_LANGUAGES = {
    "Zig": r"=\s*\.\{|&\.\{|@ptrCast|\bconst \w+ = vk\.[A-Z]\w+\{",
    "Go or Odin": r"\w :=|\bfunc \w*\(|:: proc",
    "Java or Kotlin": (
        r"\.[cm]alloc(?:Stack)?\((?:\d+, *)?stack\)|\bVk\w+\.(?:calloc|malloc|create)|MemoryStack"
    ),
    "C#": r"\b(?:Vk)?(?:PipelineStageFlags2?|AccessFlags2?|ImageLayout)\.[A-Z]|\bstackalloc\b",
    "Python": r"^[ \t]*def \w+\(.*:\s*$|\bVk\w+Barrier2?\(\s*\w+\s*=[^=]|\bvk\.VK_\w+_BIT",
    "Direct3D or Metal code": r"D3D12_(?:RESOURCE_)?BARRIER|\bMTL[A-Z]",
}
_RUST = re.compile(r"\blet\s+(?:mut\s+)?[\w(]|\bfn\s+\w+")
_RUST_OR_C = re.compile(r"&\[|::(?:builder|default|empty)\(|Flags2?::[A-Z]{2}|_mask\s*:\s")
_C = re.compile(r"FlagBits2?(KHR)?::e|#include|\b(nullptr|auto|void|VK_[A-Z_]+_BIT\w*)\b")
_CLOSER = {"(": ")", "[": "]", "{": "}"}


def _without_margins(lines: list[str]) -> list[str]:
    lines = [re.sub(r"^\s*(?:> ?)+(?=\s|$)", "", line) for line in lines]
    found = [int(match[1]) for line in lines if (match := _NUMBERED.match(line))]
    if len(found) > 1 and all(b == a + 1 for a, b in pairwise(found)):
        lines = [line[match.end() :] if (match := _NUMBERED.match(line)) else line for line in lines]
    if _IS_DIFF.search("\n".join(lines)):
        lines = ["" if line.startswith(("-", "@@ ", "+++")) else line.removeprefix("+") for line in lines]
    return lines


def unaliased(text: str) -> str:
    """With plain spaces, and Vulkan's own names in place of `using` and `use ... as`."""
    text = unescaped(re.sub(r"[\u200b\ufeff]", "", text).replace("\xa0", " "))
    for match in list(_ALIAS.finditer(text))[:32]:
        alias, meant = match["a"] or match["c"] or match["e"], match["b"] or match["d"] or match["f"]
        text = re.sub(rf"(?<![\w:]){alias}(?=::)", meant, text)
    return text


def only_code(text: str) -> str:
    lines = _without_margins(text.split("\n"))
    kept = "\n".join("" if "*/" not in line and _PROSE.fullmatch(line) else line for line in lines)
    code = _NOT_CODE.sub(
        lambda match: ('""' if match[0][0] in "\"'" else " ") + "\n" * match[0].count("\n"), kept
    )
    return re.sub(r"(?<![\w.>)])(?:\.\.\.|…)(?![\w.)]),?;?|`", " ", code)


def language_of(code: str) -> str:
    for name, pattern in _OTHER_LANGUAGES.items():
        if match := re.search(pattern, code, re.MULTILINE):
            cause = (
                f"this looks like {name}, which is not read. The lab reads Vulkan in C, C++ and Rust, "
                f"and api_dump's text."
            )
            raise Problem(code.count("\n", 0, match.start()) + 1, cause)
    if _RUST.search(code) or (_RUST_OR_C.search(code) and not _C.search(code)):
        return "ash"
    return "Vulkan-Hpp" if re.search(r"vk::|::e[A-Z]|\.pipelineBarrier", code) else "C"


def _macro(definition: str) -> str:
    """A variable, or a lambda."""
    match = re.fullmatch(r"(\w+)(?:\(([\w\s,]*)\))?(.*)", definition, re.DOTALL)
    if match is None or not (body := match[3].strip()) or "#" in body:
        return ""
    if match[2] is None:
        return f"auto {match[1]} = {body};" if re.fullmatch(r"[\w\s|:()~<+*-]+", body) else ""
    parameters = ", ".join(f"auto& {name}" for name in match[2].split(",") if name.strip())
    body = body if re.search(r";|^do\b", body) else f"return {body}"
    return (
        f"auto {match[1]} = [&]({parameters}) {{ {match[3] if ';' in body else body}; }};"
        if RELEVANT.search(body)
        else ""
    )


def preprocessed(code: str, questions: Questions) -> str:
    """Each `#if` that holds synchronization is a question. The other branches are blanked."""
    lines = code.split("\n")
    for at in reversed(range(len(lines) - 1)):
        if lines[at].rstrip().endswith("\\"):
            lines[at : at + 2] = lines[at].rstrip()[:-1] + "\v" + lines[at + 1], "\f"
    groups: list[list[tuple[int, str]]] = []
    pending: list[list[tuple[int, str]]] = []
    for at, line in enumerate(lines):
        if match := _DIRECTIVE.fullmatch(line):
            word = match[1]
            lines[at] = _macro(match[2]) if word == "define" else ""
            lines[at] += "\v" * (line.count("\v") - lines[at].count("\v"))
            if word.startswith("if"):
                if len(pending) == limits.SOURCE_NESTING:
                    raise Problem(at + 1, f"conditions are nested more than {limits.SOURCE_NESTING} deep.")
                pending.append([])
                groups.append(pending[-1])
            if pending and word.startswith(("if", "el", "endif")):
                (pending.pop() if word == "endif" else pending[-1]).append(
                    (at, f"#{word} {' '.join(match[2].split())}".strip())
                )
    chosen: dict[tuple[str, ...], int] = {}
    for group in groups:
        marks = group if group[-1][1].startswith("#endif") else [*group, (len(lines), "")]
        arms = [(text, at, end) for (at, text), (end, _) in pairwise(marks)]
        live = [arm for arm in arms if arm[0] != "#if 0"][: 1 if arms[0][0] == "#if 1" else None]
        if not live or live[-1][0] not in ("#else", "#if 1"):
            live.append(("otherwise", 0, 0))
        options = tuple(text for text, _, _ in live)
        if (
            len(live) > 1
            and options not in chosen
            and RELEVANT.search("\n".join(lines[marks[0][0] : marks[-1][0]]))
        ):
            chosen[options] = questions.choose(marks[0][0] + 1, "Which branch is compiled?", options, 0)
        for arm in arms:
            if arm != live[chosen.get(options, 0)]:
                lines[arm[1] : arm[2]] = [
                    "\v" * each.count("\v") if each != "\f" else each for each in lines[arm[1] : arm[2]]
                ]
    return "\n".join(line for line in lines if line != "\f").replace("\v", "\n")


def _as_statement(code: str, match: re.Match[str], has_structs: bool) -> str:
    """A field that stands in no braces is one of a structure named `_`."""
    name = field_named(match["field"])
    is_field = name and (match["dot"] or (not has_structs and (name in (*MASKS, *LAYOUTS) or "_" in code)))
    return f";_barrier.{match['field']} =" if is_field else match[0]


def completed(code: str) -> str:
    """A paste starts and ends anywhere. Raises `Problem` where that is within a barrier or a call."""
    has_structs = bool(re.search(r"(?i)barrier|\bcase\b|\bif\b", code))
    pieces, start, before = list[str](), 0, ""
    stack: list[re.Match[str]] = []
    marks = (
        r"[(\[{}\])]|(?:^|,)[ \t]*(?P<dot>\.?)(?P<field>\w+)[ \t]*(?:=(?!=)|:(?!:))|,(?=\s*(?:\Z"
        r"|\.?\w+\s*[=:]))"
    )
    for match in re.finditer(marks, code, re.MULTILINE):
        mark = new = match[0]
        if mark in _CLOSER:
            stack.append(match)
            if len(stack) > limits.SOURCE_NESTING:
                raise Problem(
                    _line(code, match), f"brackets are nested more than {limits.SOURCE_NESTING} deep."
                )
        elif mark in ")]}" and stack:
            stack.pop()
        elif mark == "}" and re.match(r"\s*else\b", code[match.end() : match.end() + 80]):
            before += "if (the_earlier_condition) {"
        elif not stack:
            new = (
                _as_statement(code, match, has_structs)
                if match["field"]
                else ";"
                if mark != "," or "_barrier." in "".join(pieces[-2:])
                else mark
            )
        if new != mark:
            pieces += code[start : match.start()], new
            start = match.end()
    for match in stack:
        head = re.split(r"[;{}]", code[max(0, match.start() - 300) : match.start()])[-1]
        rest = code[match.start() :]
        if ";" not in rest and RELEVANT.search(head + rest) and not re.search(r"(\)|else|const)\s*$", head):
            what = "call" if match[0] == "(" else "barrier"
            raise Problem(_line(code, match), f"the {what} that starts here is cut off.")
    if cut := re.search(r"[|=]\s*\Z", code[-200:]):
        raise Problem(code.rstrip().count("\n") + 1, f"the value is cut off after `{cut[0][0]}`.")
    code = (
        before + "".join(pieces) + code[start:] + ";" + "".join(_CLOSER[m[0]] + ";" for m in reversed(stack))
    )
    return re.sub(r"\A(\s*)(?=\.\w+\()", r"\1_barrier", code)


def _line(code: str, match: re.Match[str]) -> int:
    return code.count("\n", 0, match.start()) + 1
