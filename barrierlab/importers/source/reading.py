"""Reads a paste under one set of answers, and accounts for every stage, access and layout that it names."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

from barrierlab.importers.source import apidump, cpp, rust
from barrierlab.importers.source import text as texts
from barrierlab.importers.source.entries import Converter
from barrierlab.importers.source.machine import Machine
from barrierlab.importers.source.outline import Outline
from barrierlab.importers.source.pasted import Pasted, Unused
from barrierlab.importers.source.questions import Questions
from barrierlab.importers.source.recorder import Call, Recorder
from barrierlab.importers.source.values import ACCOUNTED, CONSTANT, Known, Mention, literal

# What decides whether, or when, the code after it runs.
_NOT_FOLLOWED = re.compile(
    r"(#\[cfg\(.*?\]|\b(?:(?i:scope_?exit)|defer\b|catch\b))(?=([^}]{0,2000}))|\b(?:break|continue) '\w+"
)


@lru_cache(maxsize=4)
def _parsed(code: str, is_rust: bool) -> tuple[Outline, list[int]]:
    tree, unparsed = (rust if is_rust else cpp).read(texts.completed(code))
    return Outline(tree), unparsed


def _follow(code: str, language: str, recorder: Recorder) -> None:
    if language != "ash":
        code = texts.preprocessed(code, recorder.questions)
    outline, unparsed = _parsed(code, language == "ash")
    Machine(outline, recorder, language == "ash").run()
    lines = [*code.split("\n"), ""]
    for line in unparsed:
        if texts.RELEVANT.search("".join(lines[line - 1 : line])):
            recorder.tell(line, "the lab cannot parse this line. Compare the result with it.")
    for match in _NOT_FOLLOWED.finditer(code):
        if not match[1] or texts.RELEVANT.search(match[2]):
            recorder.tell(code.count("\n", 0, match.start()) + 1, f"`{match[0]:.80}` is not followed.")


def _unused(text: str, code: str, used: set[Mention]) -> Iterator[Unused]:
    code_lines = code.split("\n")
    for number, line in enumerate(text.split("\n"), 1):
        for name in dict.fromkeys(match[0] for match in CONSTANT.finditer(line)):
            value = literal(name, number)
            if isinstance(value, Known) and (value.kind not in ACCOUNTED or value.mentions <= used):
                continue
            if isinstance(value, Known) or not re.search("(?i)aspect|dependency", name):
                yield Unused(number, name, name in "".join(code_lines[number - 1 : number]))


def _tell_unmade(text: str, calls: list[Call], recorder: Recorder) -> None:
    found = re.search(r"(?im)(?://|/\*)[^\n]{0,80}pipeline_?barrier\w*\(\w+, ", text)
    if found and not recorder.calls and any(call.kind == "barrier" for call in calls):
        line = text.count("\n", 0, found.start()) + 1
        recorder.mistake(line, "the call is commented out, so the barrier is never recorded.")


def read(text: str, answers: Mapping[str, str], defaults: Mapping[str, str]) -> Pasted:
    """Raises `Problem`. The result may have no steps."""
    recorder = Recorder(Questions(answers, defaults))
    text = code = texts.unaliased(text)
    if apidump.is_dump(text):
        language = "api_dump"
        apidump.read_dump(text, recorder)
    else:
        code = texts.only_code(text)
        language = texts.language_of(code)
        _follow(code, language, recorder)
    calls, converter = recorder.all_calls(), Converter(recorder)
    _tell_unmade(text, calls, recorder)
    steps = [step for call in calls for step in converter.steps(call)]
    questions = tuple(sorted(recorder.questions.asked.values(), key=lambda question: question.line))
    is_unsettled = any(each.options and not each.answered for each in questions)
    incomplete = (
        recorder.incomplete or bool(recorder.mistakes) or not all(each.answered for each in questions)
    )
    unused = tuple(_unused(text, code, converter.used))
    return Pasted(
        steps=tuple(step.but(incomplete=incomplete, assumed=step.assumed or is_unsettled) for step in steps),
        language=language,
        questions=questions,
        mistakes=tuple(recorder.mistakes),
        remarks=tuple(recorder.remarks),
        unused=unused,
        is_image=converter.is_image,
        semaphores=converter.semaphores,
        transfers=converter.transfers,
        origins=converter.origins,
    )
