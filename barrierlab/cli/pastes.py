"""What `import` says of pasted code: its mistakes, a judgement of each barrier, and its questions."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from barrierlab.errors import BadInput
from barrierlab.importers import source
from barrierlab.importers.source import Pasted


def _judged(pasted: Pasted) -> Iterator[str]:
    yield from (f"Mistake in the code. {mistake}" for mistake in pasted.mistakes)
    for judgement in pasted.judgements():
        yield f"Line {judgement.line}: {judgement.subject}"
        yield from (f"  {sentence}" for sentence in judgement.sentences)
    if not pasted.steps:
        yield "Nothing is recorded."


def _facts(pasted: Pasted) -> dict[str, Any]:
    return {"mistakes": pasted.mistakes, "judgements": [each._asdict() for each in pasted.judgements()]}


def described(pasted: Pasted, alternatives: bool) -> tuple[list[str], dict[str, Any]]:
    """Lines of text, and the same for JSON."""
    said = list(_judged(pasted))
    facts = {"language": pasted.language, **_facts(pasted)}
    facts["questions"] = [asdict(question) for question in pasted.questions]
    facts["unused"] = [each._asdict() for each in pasted.unused]
    said += ["Questions, for --answer KEY=ANSWER:"] * bool(pasted.questions)
    for question in pasted.questions:
        state = f"Answered: {question.taken}." if question.answered else f"Open. For now: {question.taken}."
        said.append(f"  {question.key}: {question.text} (line {question.line}) {state}")
        said += [f"    {number}. {option}" for number, option in enumerate(question.options, 1)]
    if alternatives:
        said += [f"- {note}" for note in (*pasted.not_read, *pasted.asides)]
        facts["alternatives"] = []
        for question, number, other in source.alternatives(pasted):
            said.append(f"With {question.key}={number} ({question.options[int(number) - 1]}):")
            said += [f"  {line}" for line in ([other] if isinstance(other, BadInput) else _judged(other))]
            found = {"problem": str(other)} if isinstance(other, BadInput) else _facts(other)
            facts["alternatives"].append({"key": question.key, "answer": number, **found})
    return said, facts
