"""What a paste does not settle: which branch runs, and values from outside it.

The code is read once for each set of answers. A question without an answer gets a placeholder, and says so.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from barrierlab.errors import BadInput
from barrierlab.importers import limits
from barrierlab.importers.source.values import (
    ACCOUNTED,
    ALL,
    ZERO,
    Formula,
    Known,
    Open,
    Problem,
    Scalar,
    apply,
    literal,
    number_of,
    opens,
    plain,
)


@dataclass(frozen=True)
class Question:
    """`key` names it among the answers. A branch's answer is the number of one of its `options`, from 1."""

    key: str
    line: int
    kind: str  # branch, stage, access, layout, aspect, dependency flag, range or number
    text: str
    taken: str  # the answer, or what stands in for it
    answered: bool
    options: tuple[str, ...] = ()

    @property
    def remark(self) -> str:
        if self.options:
            option = self.options[int(self.taken) - 1]
            taken = f"Alternative {self.taken} of {len(self.options)} is shown: `{option}`."
        else:
            taken = f"Until it is answered, {self.taken} stands in."
        return f"Line {self.line}: {self.text} {taken}"


def _word(word: str, kinds: Sequence[str]) -> Known:
    if isinstance(found := literal(word, 0), Known):
        return found
    if word.lower() == "all":
        return Known(ALL)
    causes = []
    for kind in kinds:
        try:
            number = number_of(kind, word)
            return Known(number, kind if number else "")
        except ValueError as error:
            causes.append(str(error))
    raise ValueError(
        causes[0] if len(causes) == 1 else f"{word[:100]!r} is not a number, `all` or a Vulkan name."
    )


def read_answer(text: str, kind: str = "") -> Known:
    """Names with or without their prefix, joined by `|`, or a number. Raises ValueError."""
    kinds = () if kind == "number" else (kind,) if kind else (*ACCOUNTED, "aspect", "dependency flag")
    words = [_word(word.strip(), kinds) for word in re.split(r"[|,]", text)]
    if kind == "layout" and len(words) > 1:
        raise ValueError("an image has one layout at a time.")
    number = 0
    for word in words:
        number |= word.number
    return Known(number, words[0].kind)


def read_range(text: str) -> list[Known]:
    """The five members of a VkImageSubresourceRange. Raises ValueError."""
    words = text.strip(" {}").split(",")
    if len(words) != 5:
        raise ValueError(
            "give the aspect, first mip, mips, first layer and layers, as in `COLOR, 0, all, 0, 1`."
        )
    return [read_answer(word, "number" if at else "aspect") for at, word in enumerate(words)]


class Questions:
    def __init__(self, answers: Mapping[str, str], defaults: Mapping[str, str]) -> None:
        """`defaults` choose branches as answers do, but leave their questions open."""
        self.asked: dict[str, Question] = {}
        self.origins: dict[str, Open] = {}  # a call's result, by the variable whose name it goes by
        self._answers, self._defaults = answers, defaults
        self._values: dict[Open, Scalar] = {}  # what the branches that were taken imply
        self._truths: dict[str, bool] = {}
        self._branch_keys: dict[tuple[int, str], str] = {}

    def resolved(self, value: Scalar, answers: bool = True) -> Scalar:
        if isinstance(value, Formula):
            return apply(value.operator, *(self.resolved(each, answers) for each in value.operands))
        if isinstance(value, Open) and value in self._values:
            return self.resolved(self._values[value], answers)
        if isinstance(value, Open) and answers and value.text in self._answers:
            try:
                return read_answer(self._answers[value.text])
            except ValueError:
                pass  # `ask` knows its kind, and reports it
        return value

    def spelt_out(self, text: str) -> str:
        """An open value's text, with the call in place of the variable that took its result."""
        for _ in range(8):
            found = re.fullmatch(r"(\w+)(.*)(@[\d.]+)", text)
            if not found or not (origin := self.origins.get(found[1] + found[3])):
                break
            text = origin.extended(found[2]).text
        return text

    @property
    def implied(self) -> Iterable[Open]:
        """The values that the branches taken so far have settled."""
        return self._values.keys()

    def truth(self, value: Scalar) -> bool | None:
        value = self.resolved(value)
        if isinstance(value, Known):
            return bool(value.number)
        if isinstance(value, Formula) and value.operator in ("!", "!=", "&&", "||"):
            if value.operator in ("&&", "||"):
                truths = {self.truth(each) for each in value.operands}
                decisive = value.operator == "||"
                if decisive in truths or None not in truths:
                    return decisive if decisive in truths else not decisive
            else:
                opposite = self.truth(_opposite(value))
                return None if opposite is None else not opposite
        return self._truths.get(value.text)

    def assume(self, value: Scalar, truth: bool) -> None:
        value = self.resolved(value)
        if isinstance(value, Known):
            return
        self._truths[value.text] = truth
        if isinstance(value, Open):
            self._values |= {} if truth or value.is_constant else {value: ZERO}
        elif value.operator in ("!", "!="):
            self.assume(_opposite(value), not truth)
        elif value.operator == ("&&" if truth else "||"):
            for operand in value.operands:
                self.assume(operand, truth)
        elif value.operator == "==" and truth:
            for name, other in (value.operands, value.operands[::-1]):
                if isinstance(name, Open) and not name.is_constant and name not in opens(other):
                    self._values[name] = other
                    break

    def choose(self, line: int, text: str, options: Sequence[str], default: int, about: str = "") -> int:
        """The index of an option. A branch that is met again, `about` the same values, is one question."""
        if (line, about) not in self._branch_keys:
            if len(self._branch_keys) == limits.SOURCE_BRANCHES:
                raise Problem(
                    line, f"the limit is {limits.SOURCE_BRANCHES} branches in one paste. Paste less."
                )
            earlier = sum(at == line for at, _ in self._branch_keys)
            self._branch_keys[line, about] = f"line{line}" + f".{earlier + 1}" * bool(earlier)
        key = self._branch_keys[line, about]
        numbers = [str(number + 1) for number in range(len(options))]
        preferred = self._defaults[key] if self._defaults.get(key) in numbers else numbers[default]
        if (taken := self._answers.get(key, preferred).strip()) not in numbers:
            raise BadInput(
                f"The answer to {key} must be a number from 1 to {len(options)}, not {taken[:40]!r}."
            )
        shown = tuple(option if len(option) <= 160 else option[:160] + "…" for option in options)
        self.asked[key] = Question(key, line, "branch", text, taken, key in self._answers, shown)
        return int(taken) - 1

    def ask(self, name: Open, kind: str, line: int, use: str, placeholder: str) -> str | None:
        """Returns the answer, which is sure to be readable."""
        answer = self._answers.get(name.text)
        try:
            found = (
                ZERO
                if answer is None
                else read_range(answer)[1]
                if kind == "range"
                else read_answer(answer, kind)
            )
            if found.kind not in ("", kind):
                raise ValueError(f"it must be a{'n' * (kind[0] == 'a')} {kind}.")
        except ValueError as error:
            raise BadInput(f"The answer to `{name.text}`: {error}") from None
        purpose = "" if use == f"for {plain(name)}" else f", {use}"
        text = f"What is `{plain(name)}`{purpose}?"
        self.asked.setdefault(
            name.text, Question(name.text, line, kind, text, answer or placeholder, bool(answer))
        )
        return answer

    def settled(self, value: Scalar, line: int, use: str, default: int) -> Scalar:
        """Asks for the numbers in a value without which the code cannot be followed."""
        for name in opens(self.resolved(value, answers=False)):
            self.ask(name, "number", line, use, str(default))
            self._values[name] = read_answer(self._answers.get(name.text, str(default)), "number")
        return self.resolved(value)


def _opposite(value: Formula) -> Scalar:
    return value.operands[0] if value.operator == "!" else apply("==", *value.operands)
