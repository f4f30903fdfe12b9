"""Rust as the common syntax tree."""

import re
from collections.abc import Callable

import tree_sitter_rust

from barrierlab.importers.source.syntax import (
    Grammar,
    Node,
    Parsed,
    by_reference,
    capturing,
    converted,
    make,
    otherwise,
    parse,
    text_of,
)

_FATAL = re.compile(r"\b(panic|unreachable|unimplemented|todo|bail)$")
_WRAPPING_MACRO = re.compile(r"\b(?:small)?vec!(?=\s*\[)|(?<=\w)!(?=\([^;\"]{0,200}(?:cmd_|queue_submit))")


def read(code: str) -> tuple[Node, list[int]]:
    """A macro's arguments are not parsed, so those that only wrap code are taken away."""
    root, unparsed = parse(tree_sitter_rust.language(), _WRAPPING_MACRO.sub("", code))
    return _node(root), unparsed


def _other(at: Parsed, part: Callable[[str], Node], word: Callable[[str], str]) -> Node:
    match at.type:
        case "field_expression":
            return make("member", at, word("field"), part("value"))
        case "index_expression" if len(parts := _children(at)) == 2:
            return make("index", at, "", *parts)
        case "generic_function":
            return part("function")
        case "binary_expression":
            return make("operator", at, word("operator"), part("left"), part("right"))
        case "unary_expression":
            sign = "~" if re.match(r"! ?\d", text_of(at)) else at.children[0].type
            return make(
                "pointee" if sign == "*" else "operator", at, {"!": "not"}.get(sign, sign), *_children(at)[:1]
            )
        case "assignment_expression" | "compound_assignment_expr":
            return make("assign", at, word("operator")[:-1], part("left"), part("right"))
        case "reference_expression":
            return make("address", at, "" if text_of(at).startswith("&mut") else "const", part("value"))
        case "type_cast_expression":
            return converted(at, word("type"), part("value"))
        case "array_expression" if word("length"):
            return make("call", at, "", make("name", at, "[;]"), *_children(at))
        case "array_expression" | "tuple_expression" | "field_initializer_list":
            return make("braces", at, "[]" * (at.type == "array_expression"), *_children(at))
        case "struct_expression":
            return make("braces", at, word("name"), *part("body").parts)
        case "field_initializer":
            return make("field", at, word("field"), part("value"))
        case "shorthand_field_initializer":
            return make("field", at, text_of(at), *_children(at)[:1])
        case "base_field_initializer":
            return make("base", at, "", *_children(at)[:1])
        case "range_expression":
            dots = next(child for child in at.children if not child.is_named)
            start = [make("name", at, "0")] * (dots == at.children[0])
            return make("range", at, dots.type, *start, *_children(at))
        case "let_declaration" | "const_item" | "static_item":
            pattern = _pattern(at.child_by_field_name("pattern") or at.child_by_field_name("name") or at)
            declare = make("declare", at, word("type"), pattern, *[part("value")] * bool(word("value")))
            if not word("alternative"):
                return declare
            test = Node("unknown", declare.line, text=f"{word('value'):.200} is {word('pattern')}")
            rest = make("branch", at, "", test, make("sequence", at), otherwise(at), part("alternative"))
            return make("sequence", at, "", declare, rest)
        case "function_item" | "closure_expression":
            listed = (at.child_by_field_name("parameters") or at).named_children
            function = make("function", at, word("name"), *map(_parameter, listed), part("body"))
            return capturing(at, function, lambda _: at.children[0].type == "move")
        case "let_condition":
            return _test(at.child_by_field_name("pattern") or at, part("value"))
        case "match_expression":
            subject, body = part("value"), at.child_by_field_name("body") or at
            each = (_arm(arm, subject) for arm in body.named_children if arm.type == "match_arm")
            return make("branch", at, "", *(node for arm in each for node in arm))
        case "while_expression" | "loop_expression":
            condition = part("condition") if word("condition") else otherwise(at)
            return make("loop", at, "", condition, part("body"), make("sequence", at))
        case "for_expression":
            return _for(at, _pattern(at.child_by_field_name("pattern") or at), part("value"), part("body"))
        case "return_expression" | "break_expression" | "continue_expression":
            return make("jump", at, at.type.partition("_")[0], *_children(at)[:1])
        case "macro_invocation":
            if _FATAL.search(word("macro")):
                return make("jump", at, "throw")
            if (
                at.parent and at.parent.type == "expression_statement"
            ):  # a call, of the names that it is given
                names = (_node(each) for each in at.children[-1].children if each.type == "identifier")
                return make("call", at, "statement", make("name", at, word("macro") + "!"), *names)
            return make("unknown", at)
    return make("unknown", at, "", *_children(at))


_GRAMMAR = Grammar(
    names=r"\w*identifier|(integer|boolean)_literal|self",
    wrappers="source_file|ERROR|declaration_list|expression_statement|else_clause|(unsafe|async|const)_block"
    "|(parenthesized|try|await)_expression",
    with_body="(impl|mod|trait)_item",
    ignored="use_declaration|(struct|enum|type)_item|empty_statement",
    other=_other,
)
_node, _children = _GRAMMAR.node, _GRAMMAR.children


def _for(at: Parsed, pattern: Node, over: Node, body: Node) -> Node:
    if over.kind != "range" or len(over.parts) != 2 or pattern.kind != "name":
        return make("each", at, "", by_reference(pattern), over, body)
    start, end = over.parts
    test = Node("operator", over.line, "<=" if "=" in over.name else "<", (pattern, end), over.text)
    step = make("assign", at, "+", pattern, make("name", at, "1"))
    return make(
        "block", at, "", make("declare", at, "", pattern, start), make("loop", at, "", test, body, step)
    )


def _parameter(at: Parsed) -> Node:
    if at.type in ("self_parameter", "identifier"):  # a closure's parameter without a type may be `&mut`
        return make(
            "declare", at, "", make("reference", at, text_of(at) if at.type == "identifier" else "self")
        )
    pattern = _pattern(at.child_by_field_name("pattern") or at)
    return make("declare", at, text_of(at.child_by_field_name("type")), pattern)


def _pattern(at: Parsed) -> Node:
    inner = [child for child in at.named_children if child != at.child_by_field_name("type")]
    if at.type in ("tuple_pattern", "slice_pattern"):
        return make("braces", at, "", *(_pattern(c) for c in at.children if c.is_named or c.type == "_"))
    if at.type == "struct_pattern":
        fields = ((text_of(c.child_by_field_name("name")), c.child_by_field_name("pattern")) for c in inner)
        return make(
            "braces",
            at,
            "",
            *(make("field", at, n, _pattern(p) if p else make("name", at, n)) for n, p in fields if n),
        )
    return _pattern(inner[-1]) if inner else make("name", at, text_of(at))


def _joined(at: Parsed, operator: str, tests: list[Node]) -> Node:
    found, *rest = [test for test in tests if operator == "||" or test.kind != "name"] or [otherwise(at)]
    for test in rest:
        found = Node("operator", found.line, operator, (found, test), f"{found.text} {operator} {test.text}")
    return found


def _test(at: Parsed, subject: Node) -> Node:
    """A pattern as a condition, which also declares the names that it binds."""
    items = [child for child in at.children if child.is_named or child.type == "_"]
    text = text_of(at)
    if at.type == "or_pattern":
        return _joined(at, "||", [_test(item, subject) for item in items])
    if at.type == "tuple_pattern":
        members = [
            Node("member", subject.line, str(n), (subject,), f"{subject.text}.{n}") for n in range(len(items))
        ]
        parts = subject.parts if subject.kind == "braces" else members
        return _joined(at, "&&", [_test(item, part) for item, part in zip(items, parts, strict=False)])
    if text == "_":
        return otherwise(at)
    variant = text_of(at.child_by_field_name("type")) or text
    is_some, is_name = variant in ("Some", "Ok"), bool(re.fullmatch(r"(ref |mut |&)*[a-z_]\w*", text))
    is_name &= text not in ("true", "false")
    other = make("name", at, "None" if is_some else variant)
    test = otherwise(at) if is_name else make("operator", at, "!=" if is_some else "==", subject, other)
    binds = [make("declare", at, "", _pattern(at), subject)] * (is_name or is_some)
    if not binds:  # what another variant holds is not known
        held = (child for item in items[1:] for child in (item, *item.named_children) if variant != text)
        names = [text_of(child) for child in held if child.type.endswith("identifier")]
        binds = [make("declare", at, "", make("name", at, name), make("unknown", at, name)) for name in names]
    return Node(
        "sequence" if binds else test.kind,
        test.line,
        test.name,
        (*binds, test) if binds else test.parts,
        f"{subject.text} is {text}",
    )


def _arm(at: Parsed, subject: Node) -> tuple[Node, Node]:
    head, body = at.child_by_field_name("pattern") or at, at.child_by_field_name("value") or at.children[-1]
    guard = head.child_by_field_name("condition")
    tests = [_test(head.children[0], subject)] if head.children else []
    return _joined(head, "&&", tests + ([_node(guard)] if guard else [])), _node(body)
