"""C and C++ as the common syntax tree."""

import re
from collections.abc import Callable

import tree_sitter_cpp

from barrierlab.importers.source.syntax import (
    Grammar,
    Node,
    Parsed,
    by_reference,
    capturing,
    converted,
    line_of,
    make,
    otherwise,
    parse,
    text_of,
)

_OPERATORS = {"and": "&&", "or": "||", "not": "!", "bitor": "|", "bitand": "&", "compl": "~"}
_RESPELT = {
    r"([{,]\s*\.\w+)(\s*\{)": r"\1=\2",  # the grammar lacks `.field{...}`
    r"(\w\s+&?\w+\s*=\s*)\{ *\}(?=\s*[,)])": r"\g<1>0",  # and a default of `{}`,
    r"((?:\.|->)\w+)<[\w:, ]{1,80}>(?=\()": r"\1",  # and may take `a.f<T>(b)` for comparisons
    r"sizeof ?\((\w+)\) ?/ ?sizeof ?\([\w*:\[\]]+\)": r"countof(\1)",
    r"(?im)(^|[;{}])([ \t]*)(\w{0,40}(?:for_|_for\b|foreach)\w{0,40} ?\([^;{}]{1,200}\))"
    r"(?=\s*\{)": r"\1\2while (\3)",  # a macro that is a loop
}


def read(code: str) -> tuple[Node, list[int]]:
    for pattern, plain in _RESPELT.items():
        code = re.sub(pattern, plain, code)
    root, unparsed = parse(tree_sitter_cpp.language(), code)
    return _node(root), unparsed


def _other(at: Parsed, part: Callable[[str], Node], word: Callable[[str], str]) -> Node:
    match at.type:
        case "field_expression":
            return make("member", at, word("field"), part("argument"))
        case "subscript_expression":
            return make("index", at, "", part("argument"), part("indices"))
        case "binary_expression" | "unary_expression":
            operands = (part("left"), part("right")) if word("left") else (part("argument"),)
            return make("operator", at, _OPERATORS.get(word("operator"), word("operator")), *operands)
        case "assignment_expression":
            return make("assign", at, word("operator")[:-1], part("left"), part("right"))
        case "update_expression":
            change = make("assign", at, word("operator")[:1], part("argument"), make("name", at, "1"))
            return change if at.children[0].type in ("++", "--") else make("postfix", at, "", change)
        case "pointer_expression":
            return make("address" if word("operator") == "&" else "pointee", at, "", part("argument"))
        case "cast_expression":
            return converted(at, word("type"), part("value"))
        case "initializer_list" | "argument_list":
            return make("braces", at, "", *_children(at))
        case "compound_literal_expression":
            return make("braces", at, word("type"), *part("value").parts)
        case "initializer_pair":
            path = "".join(map(text_of, at.children_by_field_name("designator")))
            return make("field", at, path.replace(" ", "").lstrip("."), part("value"))
        case "declaration" | "field_declaration":
            declared = (_declare(at, each) for each in at.children_by_field_name("declarator"))
            return make("sequence", at, "", part("type"), *declared)
        case "function_definition":
            return _function(at, part("body"))
        case "lambda_expression":
            captures = (at.child_by_field_name("captures") or at).named_children
            own = [_node(each) for each in captures if each.type == "lambda_capture_initializer"]
            listed = re.sub(r"\s", "", word("captures"))[1:-1].split(",")
            return capturing(
                at,
                _function(at, part("body")),
                lambda name: name in listed or ("=" in listed and f"&{name}" not in listed),
                *own,
            )
        case "lambda_capture_initializer":
            pattern = make("reference" if text_of(at)[0] == "&" else "name", at, word("left"))
            return make("declare", at, "", pattern, part("right"))
        case "switch_statement":
            return _switch(at, part("condition"))
        case "for_statement" | "while_statement" | "do_statement":
            condition = part("condition") if word("condition") else otherwise(at)
            loop = make(
                "loop", at, "do" * (at.type == "do_statement"), condition, part("body"), part("update")
            )
            return make("block", at, "", part("initializer"), loop)
        case "for_range_loop":
            pattern = _pattern(at.child_by_field_name("declarator") or at)
            return make("each", at, "", pattern, part("right"), part("body"))
        case kind if re.fullmatch("(return|break|continue|goto|throw)_statement", kind):
            return make("jump", at, at.type.partition("_")[0], *_children(at)[:1])
    return make("unknown", at, "", *_children(at))


_GRAMMAR = Grammar(
    names=r"\w*identifier|(number|char)_literal|true|false|null|this|template_(?!decl)\w+|primitive_type",
    wrappers=r"translation_unit|ERROR|\w*declaration_list|(expression|labeled|attributed|init)_statement"
    r"|else_clause|(parenthesized|comma)_expression|condition_clause|subscript_argument_list|template_declaration",
    with_body="namespace_definition|linkage_specification|(class|struct)_specifier|try_statement",
    ignored="(alias|using)_declaration|type_definition|enum_specifier|comment",
    other=_other,
)
_node, _children = _GRAMMAR.node, _GRAMMAR.children


def _inner(declarator: Parsed) -> Parsed | None:
    return declarator.child_by_field_name("declarator") or next(iter(declarator.named_children), None)


def _pattern(at: Parsed) -> Node:
    if at.type == "structured_binding_declarator":
        return make("braces", at, "", *map(_pattern, at.named_children))
    if not at.type.endswith("declarator") or (inner := _inner(at)) is None:
        return make("name", at, text_of(at))
    pattern = _pattern(inner)
    kind = at.type.removesuffix("_declarator")
    if kind == "reference" and pattern.kind == "braces":
        return by_reference(pattern)
    if kind not in ("reference", "array", "pointer") or pattern.kind != "name":
        return pattern
    size = at.child_by_field_name("size")
    return make(kind, at, pattern.name, *([_node(size)] if size else []))


def _declare(declaration: Parsed, at: Parsed) -> Node:
    given = at.child_by_field_name("value") or declaration.child_by_field_name("default_value")
    given = given or declaration.child_by_field_name("value")
    values = [_node(given)] if given else []
    type = text_of(declaration.child_by_field_name("type"))
    if at.type == "function_declarator":  # `Type name(a, b);` may as well construct a variable
        listed = (at.child_by_field_name("parameters") or at).named_children
        if not listed or any(
            each.child_by_field_name("declarator") and " " in text_of(each) for each in listed
        ):
            return make("sequence", at)
        values = [make("braces", at, "", *(make("name", each, text_of(each)) for each in listed))]
    elif declaration.type == "field_declaration" and not values:
        return make("sequence", at)  # a class's member, which anything may have set
    if text_of(declaration).startswith("static "):
        type, values = f"static {type}", values or [make("braces", at)]
    return make("declare", at, type, _pattern(at), *values)


def _function(at: Parsed, body: Node) -> Node:
    declarator = at.child_by_field_name("declarator")
    while declarator and not declarator.type.endswith("function_declarator"):
        declarator = _inner(declarator)
    listed = declarator and declarator.child_by_field_name("parameters")
    parameters = []
    for each in listed.named_children if listed else ():
        if text_of(each) != "void":
            default = each.child_by_field_name("default_value")
            pattern = _pattern(each.child_by_field_name("declarator") or each)
            type = text_of(each.child_by_field_name("type"))
            parameters.append(make("declare", each, type, pattern, *([_node(default)] if default else [])))
    name = text_of(declarator and declarator.child_by_field_name("declarator")).rpartition("::")[2]
    return make(
        "function", at, name or f"line {line_of(at)}" * (at.type != "lambda_expression"), *parameters, body
    )


def _switch(at: Parsed, subject: Node) -> Node:
    """Each case runs on into the next, as far as a `break`."""
    labels: list[tuple[Node, int]] = []
    statements: list[Node] = []
    for child in (at.child_by_field_name("body") or at).named_children:
        parts = _children(child) if child.type == "case_statement" else [_node(child)]
        if child.type == "case_statement" and child.child_by_field_name("value"):
            label = parts.pop(0)
            test = Node("operator", label.line, "==", (subject, label), f"{subject.text} == {label.text}")
            labels.append((test, len(statements)))
        elif child.type == "case_statement":
            labels.append((otherwise(child), len(statements)))
        statements += parts
    if not any(test.kind == "name" for test, _ in labels):
        labels.append((otherwise(at), len(statements)))
    arms: list[Node] = []
    for test, start in sorted(labels, key=lambda label: label[0].kind == "name"):
        end = next((n + 1 for n in range(start, len(statements)) if _ends(statements[n])), None)
        arms += test, make("breakable", at, "", *statements[start:end])
    return make("branch", at, "", *arms)


def _ends(node: Node) -> bool:
    return node.kind == "jump" or (node.kind == "block" and any(map(_ends, node.parts[-1:])))
