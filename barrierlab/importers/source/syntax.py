"""One small syntax tree for C, C++ and Rust. `cpp` and `rust` make it from tree-sitter's trees.

| Kind | `name` | `parts` |
|---|---|---|
| name | An identifier with its scope, or a literal | |
| unknown | | Whatever it holds, which may still call something |
| member, index | A member's name | The object, and the index |
| call | `statement`, if its result is unused | The callee and the arguments |
| operator, assign | The operator | The operands |
| address, pointee, postfix | | The operand; for `postfix`, an assignment whose earlier value counts |
| cast | An integer type | The operand |
| capture | | The names that a lambda takes by value, if they are local variables |
| braces | The type | Values, `field`s, and a `base` to take the other fields from |
| declare | The type | A pattern, and perhaps a value. A pattern is a name, reference, array or braces |
| block, sequence | | Statements, with and without a scope of their own |
| branch | | A condition, its body, the next condition, and so on |
| breakable | | What a `break` leaves |
| loop, each | | Condition, body and step; pattern, collection and body |
| jump | return, break, continue, goto or throw | Perhaps a value |
| function | Its name, unless it is a lambda | A `declare` for each parameter, then the body |
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import tree_sitter

from barrierlab.importers.source.values import is_integer


@dataclass(eq=False, frozen=True, slots=True)
class Node:
    kind: str
    line: int
    name: str = ""
    parts: tuple["Node", ...] = ()
    text: str = ""  # as it was pasted, where a question may quote it

    def walk(self) -> Iterator["Node"]:
        seen, stack = set(), [self]
        while stack:
            if (node := stack.pop()) not in seen:  # the cases of a switch share their statements
                seen.add(node)
                yield node
                stack += node.parts


Parsed = tree_sitter.Node


def text_of(parsed: Parsed | None) -> str:
    return " ".join(str(parsed.text or b"", "utf-8", "replace").split()) if parsed else ""


def line_of(parsed: Parsed) -> int:
    return parsed.start_point[0] + 1


def make(kind: str, at: Parsed, name: str = "", *parts: Node) -> Node:
    is_short = at.end_byte - at.start_byte < 600
    return Node(kind, line_of(at), name, parts, text_of(at) if is_short else f"line {line_of(at)}")


def converted(at: Parsed, type: str, value: Node) -> Node:
    """Only a cast to an integer type can change a value."""
    return make("cast", at, type, value) if is_integer(type) else value


def capturing(at: Parsed, function: Node, is_copied: Callable[[str], bool], *own: Node) -> Node:
    """A lambda, in a scope with its copies and the variables that it declares for itself."""
    names = {each.name: each for each in function.walk() if each.kind == "name" and is_copied(each.name)}
    own = (*own, make("capture", at, "", *names.values())) if names else own
    return make("block", at, "", *own, function) if own else function


def _assigning(call: Node) -> Node:
    """The standard libraries' `exchange`, `replace` and `swap` are assignments."""
    found = re.fullmatch(
        r"(?:(?:std|core)::)?(?:mem::)?(exchange|swap|(?<=mem::)replace)", call.parts[0].name
    )
    if not found or len(call.parts) != 3:
        return call

    def place(node: Node) -> Node:
        if "mem::" not in found[0]:
            return node
        return node.parts[0] if node.kind == "address" else replace(node, kind="pointee", parts=(node,))

    def exchanged(target: Node, value: Node) -> Node:
        return replace(
            call, kind="postfix", parts=(replace(call, kind="assign", name="", parts=(target, value)),)
        )

    first, second = place(call.parts[1]), call.parts[2]
    return exchanged(first, exchanged(place(second), first) if found[1] == "swap" else second)


def by_reference(pattern: Node) -> Node:
    kind = "reference" if pattern.kind == "name" else pattern.kind
    return replace(pattern, kind=kind, parts=tuple(map(by_reference, pattern.parts)))


def otherwise(at: Parsed) -> Node:
    return Node("name", line_of(at), "true", text="otherwise")


@dataclass(frozen=True)
class Grammar:
    """Converts what all the languages have. `other` converts the rest, given a node's `part` and `word`."""

    names: str  # patterns of tree-sitter's types
    wrappers: str
    with_body: str
    ignored: str
    other: Callable[[Parsed, Callable[[str], Node], Callable[[str], str]], Node]

    def children(self, at: Parsed | None) -> list[Node]:
        named = at.named_children if at else ()
        return [self.node(child) for child in named if child.type not in ("attribute_item", "label")]

    def node(self, at: Parsed) -> Node:
        def part(field: str) -> Node:
            child = at.child_by_field_name(field)
            return self.node(child) if child else make("sequence", at)

        match at.type:
            case kind if re.fullmatch(self.names, kind):
                return make("name", at, text_of(at).replace(" ", ""))
            case kind if re.fullmatch(self.wrappers, kind):
                parts = self.children(at)
                return parts[0] if len(parts) == 1 else make("sequence", at, "", *parts)
            case kind if re.fullmatch(self.with_body, kind):
                return part("body")
            case kind if re.fullmatch(self.ignored, kind):
                return make("sequence", at)
            case "block" | "compound_statement":
                return make("block", at, "", *self.children(at))
            case "call_expression":
                is_unused = at.parent is not None and at.parent.type in ("expression_statement", "block")
                arguments = self.children(at.child_by_field_name("arguments"))
                return _assigning(make("call", at, "statement" * is_unused, part("function"), *arguments))
            case "if_statement" | "if_expression" | "conditional_expression":
                rest = part("alternative")
                arms = rest.parts if rest.kind == "branch" else (otherwise(at), rest)
                return make("branch", at, "", part("condition"), part("consequence"), *arms)
        return self.other(at, part, lambda field: text_of(at.child_by_field_name(field)))


def parse(language: object, code: str) -> tuple[Parsed, list[int]]:
    """The tree, and the lines that the parser could not follow. A missing semicolon does no harm."""
    root = tree_sitter.Parser(tree_sitter.Language(language)).parse(code.encode(errors="replace")).root_node
    lines: set[int] = set()
    stack = [root]
    while stack:
        parsed = stack.pop()
        if parsed.is_error:
            loose = [child for child in parsed.children if not child.type.endswith(_WHOLE)]
            lines.update(map(line_of, loose or [parsed]))
        elif parsed.is_missing and parsed.type != ";":
            lines.add(line_of(parsed))
        stack += (child for child in parsed.children if child.has_error)
    return root, sorted(lines)


_WHOLE = ("statement", "declaration", "definition", "item")
