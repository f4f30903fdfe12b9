"""What can be told of pasted code without following it: its functions, and which parts bear on barriers."""

import re
from collections import defaultdict
from collections.abc import Collection

from barrierlab.importers.source.structs import Array, Struct, Value, reachable
from barrierlab.importers.source.syntax import Node
from barrierlab.importers.source.text import RELEVANT
from barrierlab.importers.source.values import Known

_MASK_VARIABLE = re.compile(
    r"(?i)stages?(_?flags)?$|access|aspect|(?<!pipeline)(?<!set)(?<!pipeline_)(?<!set_)layout$"
)
_ABORTS = re.compile(r"(?i)abort|^throw|^(std::)?(exit|terminate)$|unreachable|fatal")


def root_of(node: Node) -> str:
    """The variable of `a.b[0]`."""
    while node.kind in ("member", "index", "pointee", "address") and node.parts:
        node = node.parts[0]
    return node.name


def _short(name: str) -> str:
    return re.sub(r"<.*", "", name).rpartition("::")[2]


def _called(node: Node) -> set[str]:
    return {_short(each.parts[0].name) for each in node.walk() if each.kind == "call"}


class Outline:
    def __init__(self, tree: Node) -> None:
        self.tree = tree
        self._matters: dict[Node, bool] = {}
        self._functions: defaultdict[str, list[Node]] = defaultdict(list)
        nodes = list(tree.walk())
        self._written = {
            root_of(node.parts[0])
            for node in nodes
            if node.kind == "assign" or (node.kind == "call" and node.name and node.parts[0].kind == "member")
        }
        left = sorted((node for node in nodes if node.kind == "function" and node.name), key=lambda f: f.line)
        while found := [function for function in left if self.matters(function.parts[-1])]:
            for function in found:
                self._functions[function.name].append(function)
            left = [function for function in left if function not in found]
            self._matters.clear()  # what calls them matters too
        functions = sorted((f for each in self._functions.values() for f in each), key=lambda f: f.line)
        called = {
            self.function(call.parts[0].name, len(call.parts) - 1, [caller])
            for caller in (*functions, self._loose(tree))
            for call in caller.walk()
            if call.kind == "call"
        }
        self.roots = [function for function in functions if function not in called] or (
            functions[:1] if not _called(self._loose(tree)) & self._functions.keys() else []
        )

    def _loose(self, node: Node) -> Node:
        """Without its named functions."""
        parts = (self._loose(p) if p.kind in ("sequence", "block") else p for p in node.parts)
        kept = tuple(part for part in parts if not (part.kind == "function" and part.name))
        return Node("sequence", node.line, "", () if node.kind == "function" and node.name else kept)

    def function(self, name: str, arguments: int, running: Collection[Node]) -> Node | None:
        """The pasted function that a call means, if it bears on barriers."""
        for function in self._functions.get(_short(name), ()):
            parameters = [each for each in function.parts[:-1] if each.parts[0].name != "self"]
            needed = sum(len(each.parts) == 1 for each in parameters)
            if needed <= arguments <= len(parameters) and function not in running:
                return function
        return None

    def matters(self, node: Node) -> bool:
        if node not in self._matters:
            is_mask = node.kind == "assign" and self.is_mask(node.parts[0])
            is_call = node.kind == "call" and _short(node.parts[0].name) in self._functions
            self._matters[node] = bool(is_mask or is_call or RELEVANT.search(node.name)) or any(
                map(self.matters, node.parts)
            )
        return self._matters[node]

    @staticmethod
    def is_mask(variable: Node) -> bool:
        return bool(_MASK_VARIABLE.search(variable.text))

    def is_written(self, name: str) -> bool:
        return name in self._written

    @staticmethod
    def changed(node: Node) -> set[str]:
        """The variables that it assigns to, or that a call in it can reach."""
        ends = {"assign": 1, "call": None}
        return {
            root_of(p) for each in node.walk() if each.kind in ends for p in each.parts[: ends[each.kind]]
        }

    @staticmethod
    def holds_synchronization(value: Value) -> bool:
        return any(
            (isinstance(each, Known) and each.kind)
            or (isinstance(each, Struct) and each.kind)
            or (isinstance(each, Array) and each.element)
            for each in reachable(value)
        )

    @classmethod
    def leaves(cls, body: Node) -> bool:
        """Whether it may skip the code after it."""
        if body.kind == "jump":
            return body.name != "throw"
        jumps = [each.name for each in body.walk() if each.kind == "jump" and each.name != "throw"]
        is_closed = body.kind == "breakable"
        return any(not (is_closed and name == "break") for name in jumps)

    @classmethod
    def is_fatal(cls, body: Node) -> bool:
        """Whether it only reports an error. That is no alternative."""
        if body.kind in ("block", "sequence", "breakable"):
            records = any(re.search("(?i)barrier|submit", name) for name in _called(body))
            return not records and any(map(cls.is_fatal, body.parts))
        if body.kind == "call":
            name = body.parts[0].name
            never = "assert" in name.lower() and re.match(r'[^(]*\(\s*(false|0|!"")', body.text)
            return bool(never or (_ABORTS.search(name) and len(body.parts) < 3 and "if" not in name.lower()))
        return body.kind == "jump" and body.name == "throw"
