"""Follows pasted code, one branch at a time, with open values for whatever lies outside it."""

import re
from collections.abc import Sequence
from contextlib import suppress

from barrierlab.importers import limits
from barrierlab.importers.source.library import Library
from barrierlab.importers.source.outline import Outline, root_of
from barrierlab.importers.source.recorder import Recorder
from barrierlab.importers.source.structs import (
    Array,
    Cell,
    Closure,
    Value,
    is_container,
    referent,
    scalar,
)
from barrierlab.importers.source.syntax import Node
from barrierlab.importers.source.values import (
    ZERO,
    Formula,
    Known,
    Open,
    Problem,
    apply,
    literal,
    opens,
    plain,
)
from barrierlab.importers.source.variables import Variables

_TIMES = {"once": 1, "twice": 2, "never": 0}


class _Jump(Exception):
    def __init__(self, how: str, value: Value) -> None:
        self.how, self.value = how, value


class Machine(Variables):
    def __init__(self, outline: Outline, recorder: Recorder, is_rust: bool) -> None:
        super().__init__(outline, recorder, Library(recorder, is_rust, self._invoke))
        self._running: list[Node] = []
        self._uncalled: dict[object, Closure] = {}
        self._fuel = limits.SOURCE_OPERATIONS

    def run(self) -> None:
        """The loose statements, then each function that the paste does not call itself."""
        with suppress(_Jump):
            self.value(self._outline.tree)
        roots = self._outline.roots
        for function in roots:
            self._outside.clear()
            self._exposed.clear()
            self._root = [function]
            self._invoke(Closure(function, self._scopes[:1]), None, f"@{function.name}" * (len(roots) > 1))
        while self._uncalled:
            self._invoke(next(iter(self._uncalled.values())), None)

    def value(self, node: Node) -> Value:
        self._fuel -= 1
        if self._fuel < 0:
            raise Problem(node.line, "the code takes too long to follow. Paste less of it.")
        parts = node.parts
        match node.kind:
            case "name":
                return literal(node.name, node.line) or self._place(node, False).value
            case "member" | "index" | "pointee":
                return self._place(node, False).value
            case "address":
                return self._address(parts[0])
            case "cast":
                return self._library.typed(self.value(parts[0]), node.name, node.line)
            case "capture":
                self._capture(node)
            case "operator":
                return self._operator(node)
            case "assign":
                return self._assign(node)
            case "postfix":
                before = self._heap.copy(self.value(parts[0].parts[0]))
                self._heap.release(before)
                self.value(parts[0])
                return before
            case "braces":
                return self._braces(node)
            case "declare":
                self._declare(node, self._argument(parts[0], parts[1]) if parts[1:] else None)
                return self._scopes[-1].get(parts[0].name, Cell(ZERO)).value
            case "call":
                return self._call(node)
            case "function" if not node.name:
                closure = Closure(node, self._scopes)
                self._uncalled |= {node: closure} if self._outline.matters(node) else {}
                return closure
            case "function":
                pass
            case "sequence":
                return ([ZERO] + [self.value(part) for part in parts])[-1]
            case "block" | "breakable":
                return self._block(parts, "break" if node.kind == "breakable" else "")
            case "branch":
                return self._branch(node)
            case "loop":
                self._loop(node)
            case "each":
                self._each(node)
            case "jump":
                if node.name == "goto":
                    self._recorder.tell(node.line, "a `goto` is not followed.")
                raise _Jump(node.name, self._heap.copy(self.value(parts[0])) if parts else ZERO)
            case _:
                for part in parts:
                    self.value(part)
        return (
            self._opaque(node) if node.kind in ("unknown", "range") else Open(node.name or node.text or "?")
        )

    def _block(
        self, statements: Sequence[Node], catches: str = "", names: dict[str, Cell] | None = None
    ) -> Value:
        outer, self._scopes = self._scopes, [*self._scopes, names or {}]
        try:
            return ([ZERO] + [self.value(statement) for statement in statements])[-1]
        except _Jump as jump:
            if jump.how != catches:
                raise
            return ZERO
        finally:
            self._scopes = outer

    def _operator(self, node: Node) -> Value:
        operands: list[Value] = []
        for part in node.parts:
            operands.append(self.value(part))
            if node.name in ("&&", "||") and self._truth(operands[0]) == (node.name == "||"):
                return Known(int(node.name == "||"))
        last = self._questions.resolved(scalar(operands[-1]))
        is_undecided = node.name in ("&&", "||") and self._truth(operands[0]) is None
        if is_undecided and any(each.kind == "assign" for each in node.parts[-1].walk()):
            self._recorder.tell(node.line, f"`{node.parts[-1].text:.80}` is assumed to run.")
        are_constants = all(Open(part.name).is_constant for part in node.parts)
        if node.name in ("==", "!=") and are_constants and operands == [Open(p.name) for p in node.parts]:
            return Open(node.text)  # two settings, not two of an enum's values
        is_test = node.name in ("!", "&&", "||") or (
            node.name in ("==", "!=") and last in (ZERO, Open("None"))
        )
        operands = [*map(self._library.presence, operands)] if is_test else operands
        return self._library.computed(node.name, operands, node.line)

    # Branches and loops

    def _truth(self, value: Value) -> bool | None:
        return self._questions.truth(self._library.presence(value))

    def _matters(self, node: Node) -> bool:
        is_value = node.kind in ("name", "operator", "cast", "member", "function")
        names = {each.name for each in node.walk()} if is_value else self._outline.changed(node)
        cells = filter(None, map(self._variable, names))
        return self._outline.matters(node) or any(
            isinstance(c.value, Closure) or self._outline.holds_synchronization(c.value) for c in cells
        )

    def _forget(self, node: Node) -> None:
        """Code that is passed over may have changed whatever it assigns, or hands to a call."""
        for each in node.walk():
            if each.kind == "jump" and each.name == "return" and node.kind in ("loop", "each"):
                self._recorder.exits.add(each.line)
            elif each.kind == "call":
                self._library.pass_over(each)
                self._expose(each)
                for part in each.parts:
                    is_whole = root_of(part) in (part.name, *(inner.name for inner in part.parts[:1]))
                    if is_whole and (cell := self._variable(root_of(part))):
                        self._library.may_change(each, part, cell)
                        if part is each.parts[0] and each.name and isinstance(cell.value, Array):
                            cell.value = Open(f"{root_of(part)}@{node.line}")
            elif each.kind == "assign" and (cell := self._variable(name := root_of(each.parts[0]))):
                is_kept = self._outline.holds_synchronization(cell.value) or isinstance(cell.value, Open)
                if each.parts[0].kind == "name" or not is_kept:
                    is_through = each.parts[0].kind != "name" and isinstance(cell.value, Array)
                    for pointed in cell.value.cells if is_through and isinstance(cell.value, Array) else ():
                        pointed.value = Open(f"{each.parts[0].text}@{node.line}")
                    cell.value = Open(f"{name}@{node.line}")

    def _only_leaves(self, body: Node) -> bool:
        """An early exit, but for one that hands a value to the paste's own code."""
        while body.kind in ("block", "sequence") and body.parts and not self._matters(body):
            body = body.parts[-1]
        is_wanted = body.parts and (len(self._running) > 1 or self._running[:1] != self._root)
        return body.kind == "jump" and not is_wanted and not self._matters(body)

    def _branch(self, node: Node) -> Value:
        arms: list[tuple[Value, str, Node, dict[str, Cell]]] = []
        for test, body in zip(node.parts[::2], node.parts[1::2], strict=True):
            names: dict[str, Cell] = {"": Cell(ZERO)}
            condition = self._library.presence(self._block([test], names=names))
            if (truth := self._truth(condition)) is not False:
                cases = [condition] if truth else _cases(self._questions.resolved(condition))
                arms += [
                    (case, test.text if len(cases) == 1 else plain(scalar(case)), body, names)
                    for case in cases
                ]
            if truth:
                break
        arms = [arm for arm in arms if not self._outline.is_fatal(arm[2])] or arms[-1:]
        if 0 < len(going_on := [arm for arm in arms if not self._only_leaves(arm[2])]) < len(arms):
            arms = going_on
            self._recorder.exits.add(node.line)
        chosen = 0
        if len({arm[2] for arm in arms}) > 1:
            if not any(self._matters(body) or self._outline.leaves(body) for _, _, body, _ in arms):
                self._forget(node)
                return self._opaque(node)
            ranks = [2 * self._matters(body) - self._outline.leaves(body) for _, _, body, _ in arms]
            default = next((n for n, rank in enumerate(ranks) if rank > 0), ranks.index(max(ranks)))
            about = "\n".join(scalar(condition).text for condition, *_ in arms)
            chosen = self._questions.choose(
                node.line, "Which branch runs?", [arm[1] for arm in arms], default, about
            )
        elif len(arms) > 1 and self._outline.matters(node):
            chosen = self._questions.choose(
                node.line, "Which case holds?", [arm[1] for arm in arms], 0, node.text
            )
        for number, arm in enumerate(arms[: chosen + 1]):
            self._questions.assume(scalar(arm[0]), number == chosen)
        return self._block([arms[chosen][2]], names=arms[chosen][3]) if arms else ZERO

    def _times(self, node: Node) -> int:
        return [*_TIMES.values()][
            self._questions.choose(node.line, "How often does the loop run?", [*_TIMES], 0)
        ]

    def _pass(self, body: Node, names: dict[str, Cell] | None = None) -> bool:
        """Whether the loop goes on."""
        try:
            self._block([body], "continue", names)
        except _Jump as jump:
            if jump.how != "break":
                raise
            return False
        return True

    def _loop(self, node: Node) -> None:
        test, body, step = node.parts
        if not self._matters(node):
            return self._forget(node)
        times = None
        for done in range(limits.SOURCE_PASSES):
            if times is None and not (node.name == "do" and done == 0):
                repeats = self._library.repeats.copy()  # the bound is one question for all the passes
                condition = self._questions.resolved(self._library.presence(self.value(test)), answers=False)
                self._library.repeats = repeats
                names = set(opens(condition))
                if (
                    len(names) == 1
                    and isinstance(condition, Formula)
                    and condition.operator in ("<", "<=", ">", ">=")
                ):
                    name = names.pop()
                    wanted = Known(int(done == 0))  # the least value with which it runs once
                    least = next((n for n in range(1, 16) if _substituted(condition, name, n) == wanted), 1)
                    self._questions.settled(name, node.line, "on which the loop depends", least)
                if (truth := self._truth(condition)) is None or (test.kind == "name" and truth):
                    times = max(done, self._times(node))
                elif not truth:
                    return None
            if done == times:
                return self._forget(step)
            if not self._pass(body):
                return None
            self.value(step)
        self._recorder.tell(node.line, f"only the first {limits.SOURCE_PASSES} passes of the loop are read.")
        return self._forget(step)

    def _each(self, node: Node) -> None:
        pattern, over, body = node.parts
        collection = referent(Cell(self.value(over))).value
        if not self._matters(node) and not self._outline.holds_synchronization(collection):
            return self._forget(node)
        if isinstance(collection, Array) and (collection.cells or not collection.base):
            cells = self._library.all_items(collection, node.line)
        else:
            name = re.sub(r"\W+", "_", pattern.name or pattern.text).strip("_")
            cells = [
                Cell(Open(f"{name}@{node.line}" + f".{n + 1}" * bool(n))) for n in range(self._times(node))
            ]
        for cell in cells:
            self._scopes = [*self._scopes, {}]
            self._declare(node, cell, pattern)
            if not self._pass(body, self._scopes.pop()):
                break
        return None

    # Calls

    def _call(self, node: Node) -> Value:
        callee, *arguments = node.parts
        held = self._variable(callee.name) if callee.kind == "name" else None
        target = held.value if held else self.value(callee) if callee.kind in ("function", "block") else None
        name = (
            callee.name
            if callee.kind in ("name", "member")
            else "".join(re.findall(r"\w+", callee.text)[-1:])
        )
        writes = self._library.changes_receiver(name)
        receiver = referent(self._place(callee.parts[0], writes)) if callee.kind == "member" else None
        if not isinstance(target, Closure) and not (
            receiver and self._library.is_method(receiver.value, name)
        ):
            function = self._outline.function(name, len(arguments), self._running)
            scopes = [*self._scopes[:1], {"self": receiver} if receiver else {}]
            target = Closure(function, scopes) if function else None
        if (
            isinstance(target, Closure)
            and isinstance(target.function, Node)
            and target.function not in self._running
        ):
            parameters = [
                each.parts[0] for each in target.function.parts[:-1] if each.parts[0].name != "self"
            ]
            return self._invoke(
                target, [self._argument(*pair) for pair in zip(parameters, arguments, strict=False)]
            )
        cells = [self._passed(argument) for argument in arguments]
        result = self._doubt(node, Cell(self._library.call(node, name, receiver, cells))).value
        self._expose(node)
        return result

    def _invoke(self, closure: Closure, given: Sequence[Cell] | None, suffix: str = "") -> Value:
        """Without arguments, its parameters are open."""
        function = closure.function
        assert isinstance(function, Node)
        self._uncalled.pop(function, None)
        if function in self._running:
            return Open(function.text)
        if given is None and not function.name and not self._matters(function):
            self._forget(function)  # it may run any number of times
            return Open(function.text)
        outer, self._scopes = self._scopes, [*closure.scopes, {}]
        self._running.append(function)
        try:
            parameters = [each for each in function.parts[:-1] if each.parts[0].name != "self"]
            for index, parameter in enumerate(parameters):
                pattern = parameter.parts[0]
                if given is not None and index < len(given):
                    self._declare(parameter, given[index])
                    copy = self._scopes[-1].get(pattern.name, given[index])
                    if copy.value is not given[index].value:
                        self._heap.release(copy.value)  # what it does not pass on is lost with the call
                elif given is not None and parameter.parts[1:]:
                    self._declare(parameter, Cell(self.value(parameter.parts[1])))
                else:
                    unknown = Open((pattern.name or pattern.text) + suffix)
                    is_list = is_container(parameter.name) or pattern.kind != "reference"
                    kind = "name" if pattern.kind != "braces" and is_list else pattern.kind
                    self._declare(
                        Node("declare", parameter.line),
                        Cell(unknown),
                        Node(kind, pattern.line, pattern.name, pattern.parts),
                    )
            return self.value(function.parts[-1])
        except _Jump as jump:
            return jump.value
        finally:
            self._scopes = outer
            self._running.pop()


def _cases(condition: Value) -> list[Value]:
    """`a == X || a == Y` is two alternatives, since each says what `a` is."""
    if isinstance(condition, Formula) and condition.operator == "||":
        cases = [case for operand in condition.operands for case in _cases(operand)]
        if all(isinstance(case, Formula) and case.operator in ("==", "&&") for case in cases):
            return cases
    return [condition]


def _substituted(value: Known | Open | Formula, name: Open, number: int) -> Known | Open | Formula:
    if isinstance(value, Formula):
        return apply(value.operator, *(_substituted(each, name, number) for each in value.operands))
    return Known(number) if value == name else value
