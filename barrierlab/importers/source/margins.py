"""What stands at the start of a paste's lines: line numbers, diff marks and preprocessor directives.

Every line keeps its number, so that errors name the line that was pasted.
"""

import re

_NUMBERED = re.compile(r"[ \t]*(\d{1,7})(?:[ \t]*[:|]|(?=\s|$))")
_IS_DIFF = re.compile(r"^(?:@@ |\+(?!\+))", re.MULTILINE)
_DIRECTIVE = re.compile(r"[ \t]*#[ \t]*(if|ifdef|ifndef|elif|else|endif)\b[ \t]*(\w*)[ \t]*(/.*)?(.*)")
_DEFINE = re.compile(r"[ \t]*#[ \t]*define[ \t]+(\w+)[ \t]++([\w \t|:()~]++)(?:/[/*].*)?")


def _without_numbers(lines: list[str]) -> list[str]:
    found = [match for line in lines if (match := _NUMBERED.match(line))]
    counts_up = all(int(match[1]) == int(found[0][1]) + n for n, match in enumerate(found))
    if len(found) < 2 or not counts_up:
        return lines
    return [line[match.end() :] if (match := _NUMBERED.match(line)) else line for line in lines]


def _after_the_diff(lines: list[str]) -> list[str]:
    if not _IS_DIFF.search("\n".join(lines)):
        return lines
    return ["" if line.startswith(("-", "@@ ", "+++")) else line.removeprefix("+") for line in lines]


def plain_code(text: str) -> tuple[str, list[int]]:
    """The code, with `#if 0` blanked and macros as variables, and the lines of undecided conditions."""
    lines = _after_the_diff(_without_numbers(text.split("\n")))
    undecided: list[int] = []
    is_dead: list[bool | None] = []  # for each open condition; None where it cannot be told
    dead = 0
    for at, line in enumerate(lines):
        if match := _DIRECTIVE.fullmatch(line):
            word = match[1]
            was = is_dead.pop() if is_dead and not word.startswith("if") else None
            dead -= bool(was)
            now = None
            if word == "if" and not match[4]:
                now = {"0": True, "1": False}.get(match[2])
            elif word == "else" and was is not None:
                now = not was
            if word != "endif":
                undecided += [at + 1] * (now is None and not dead)
                is_dead.append(now)
                dead += bool(now)
        elif dead:
            lines[at] = ""
        elif (match := _DEFINE.fullmatch(line)) and match[2].count("(") == match[2].count(")"):
            lines[at] = f"{match[1]} = {match[2]};"
    return "\n".join(lines), undecided
