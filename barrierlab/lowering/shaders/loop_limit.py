"""Bounds the loops of a stranger's GLSL, so that it cannot lock up a GPU."""

import re

LIMIT_HIT = 0x7F0E1D2C  # what a flag reads once an invocation has hit the limit
_COUNTER = "bool lab_may_loop() {{ lab_left = max(lab_left - 1, -1); {mark}return lab_left >= 0; }}"
MOST_MESH_GROUPS = 256  # that one task group may emit
_GROUPS = (
    "uint lab_y, lab_z; uint lab_groups(uint x, uint y, uint z) {{ lab_y = y; lab_z = z; "
    "if (float(x) * float(y) * float(z) <= {most}.0 && max(x, max(y, z)) <= {most}u) return x; "
    "{mark}lab_y = lab_z = 0u; return 0u; }}"
)
_WITHOUT_STORAGE_BUFFERS = re.compile(r"#version (1[45]0|330|4[012]0)\b")
_LOOP = re.compile(r"\b(for|while|EmitMeshTasksEXT)\s*\(")


def may_loop(source: str) -> bool:
    """Macros and joined lines can spell a loop in pieces."""
    return bool(re.search(r"for|while|EmitMesh|##|\\", re.sub(r"\buniform\b", "", source)))


def _condition(source: str, loop: re.Match[str]) -> tuple[int, int]:
    """Where the loop's condition starts and ends."""
    depth, marks = 0, [loop.end() - 1]
    for mark in re.compile(r"[(){};]").finditer(source, loop.end()):
        depth += (mark[0] in "({") - (mark[0] in ")}")
        if depth < 0 or (depth == 0 and mark[0] == ";"):
            marks.append(mark.start())
        if depth < 0:
            break
    start, end = (*marks, len(source), len(source))[loop[1] == "for" :][:2]
    return start + 1, end


def with_loop_limit(preprocessed: str, loop_limit: int, flag_binding: int | None = None) -> str:
    """All loops of an invocation draw on one count. Line numbers stay as they are.

    `flag_binding` is the binding of a buffer to which an invocation that runs out writes `LIMIT_HIT`.
    """
    head, mark = "", ""
    if flag_binding is not None:
        preprocessed = _WITHOUT_STORAGE_BUFFERS.sub("#version 430", preprocessed, count=1)
        head = f"layout(binding = {flag_binding}) buffer LabLoopFlag {{ highp int lab_loop_flag; }}; "
        mark = f"lab_loop_flag = {LIMIT_HIT}; "
    head += _COUNTER.format(mark=mark and f"if (lab_left < 0) {mark}")
    head += _GROUPS.format(most=MOST_MESH_GROUPS, mark=mark) * ("EmitMeshTasksEXT" in preprocessed)
    pieces, done = [], 0
    for loop in _LOOP.finditer(preprocessed):
        start, end = _condition(preprocessed, loop)
        inner = preprocessed[start:end].strip(" ")
        emits = loop[1] == "EmitMeshTasksEXT"
        pieces += [
            preprocessed[done:start],
            f"lab_groups({inner}), lab_y, lab_z" if emits else f"({inner or 'true'}) && lab_may_loop()",
        ]
        done = end
    lines = ("".join(pieces) + preprocessed[done:]).split("\n")
    first = next((n for n, line in enumerate(lines) if line.strip()[:1] not in ("", "#")), 0)
    lines[first] = f"int lab_left = {loop_limit}; {head} {lines[first]}"
    return "\n".join(lines)
