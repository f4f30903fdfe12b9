"""Barriers, subpass dependencies and submits, pasted as C, Vulkan-Hpp, ash or api_dump text.

`text` makes a paste fit to parse, `cpp` and `rust` parse it, and `machine` follows it under a set of answers
to its `questions`. The `recorder` keeps the Vulkan calls, and `entries` turns them into steps.
"""

from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from barrierlab.errors import BadInput
from barrierlab.importers import limits
from barrierlab.importers.detect import has_statements
from barrierlab.importers.source.pasted import Pasted
from barrierlab.importers.source.questions import Question
from barrierlab.importers.source.values import Problem

__all__ = ["Pasted", "Question", "alternatives", "code_beside_messages", "read_barriers"]

_NOTHING = (
    "no barrier, subpass dependency or submit is here. Paste its fields, or the function that fills them."
)


def _read(text: str, answers: Mapping[str, str], defaults: Mapping[str, str]) -> Pasted:
    from barrierlab.importers.source.reading import read  # it loads the parsers

    try:
        return read(text, answers, defaults)
    except RecursionError:
        raise Problem(1, "the code is nested too deeply.") from None


def _others(pasted: Pasted) -> Iterator[tuple[Question, str]]:
    for question in pasted.questions:
        numbers = map(str, range(1, len(question.options) + 1))
        yield from ((question, number) for number in numbers if number != question.taken)


def read_barriers(text: str, source: str = "paste", answers: Mapping[str, str] | None = None) -> Pasted:
    """`answers` are to the questions of an earlier reading, by key. `source` is for errors."""
    if len(text) > limits.SOURCE_BYTES:
        raise BadInput(
            f"{source} is larger than the limit of {limits.SOURCE_BYTES:,} bytes for barrier source."
        )
    text, answers = text.replace("\r\n", "\n").replace("\r", "\n"), dict(answers or {})
    try:
        first = pasted = _read(text, answers, {})
        # Where the first alternatives record nothing, the nearest that do are shown.
        waiting, defaults = deque[dict[str, str]](), dict[str, str]()
        for _ in range(limits.SOURCE_ALTERNATIVES):
            waiting += (
                {**defaults, q.key: n} for q, n in _others(pasted) if q.key not in {*answers, *defaults}
            )
            if pasted.steps or not waiting:
                break
            pasted = _read(text, answers, defaults := waiting.popleft())
        if not pasted.steps and not (answers and first.questions):
            lines = [each.line for each in first.unused if each.is_code]
            raise Problem(lines[0] if lines else 1, " ".join((_NOTHING, *first.remarks[:3])))
    except Problem as problem:
        raise BadInput(f"{source}:{problem.line}: {problem}") from None
    return replace(pasted if pasted.steps else first, text=text, source=source, answers=answers)


def code_beside_messages(text: str, source: str = "paste") -> Pasted | None:
    """The code in a post that holds messages too, if it has any that can be read."""
    with suppress(BadInput):
        return read_barriers(text, source) if has_statements(text) else None
    return None


def alternatives(pasted: Pasted) -> Iterator[tuple[Question, str, Pasted | BadInput]]:
    """The reading for each other answer to one branch, with all else as it is."""
    taken = {question.key: question.taken for question in pasted.questions if question.options}
    for (question, number), _ in zip(_others(pasted), range(limits.SOURCE_ALTERNATIVES), strict=False):
        answers = {**pasted.answers, question.key: number}
        try:
            yield question, number, _read(pasted.text, answers, taken)
        except (Problem, BadInput) as problem:
            yield question, number, BadInput(str(problem))
