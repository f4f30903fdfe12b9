"""C and C++ as the common syntax tree."""

import re

import tree_sitter_cpp

from barrierlab.importers.source.syntax import Node, Parsed, line_of, make, otherwise, parse, text_of

_NAMES = re.compile(r"\w*identifier|(number|char)_literal|true|false|null|this|template_\w+|primitive_type")
_AS_CHILDREN = re.compile(
    r"translation_unit|ERROR|\w*declaration_list|(expression|labeled|attributed|init)_statement|else_clause"
    r"|(parenthesized|comma)_expression|condition_clause|subscript_argument_list|template_declaration"
)
_WITH_BODY = re.compile(r"namespace_definition|linkage_specification|(class|struct)_specifier|try_statement")
_OPERATORS = {"and": "&&", "or": "||", "not": "!"}


def read(code: str) -> tuple[Node, list[int]]:
    """The grammar lacks `.field{...}` and a default of `{}`, and may take `a.f<T>(b)` for comparisons."""
    code = re.sub(r"([{,]\s*\.\w+)(\s*\{)", r"\1=\2", code)
    code = re.sub(r"(\w\s+&?\w+\s*=\s*)\{ *\}(?=\s*[,)])", r"\g<1>0", code)
    code = re.sub(r"((?:\.|->)\w+)<[\w:, ]{1,80}>(?=\()", r"\1", code)
    root, unparsed = parse(tree_sitter_cpp.language(), code)
    return _node(root), unparsed


def _children(parsed: Parsed | None) -> list[Node]:
    return [_node(child) for child in parsed.named_children] if parsed else []


def _node(at: Parsed) -> Node:
    def part(field: str) -> Node:
        child = at.child_by_field_name(field)
        return _node(child) if child else make("sequence", at)

    def word(field: str) -> str:
        return text_of(at.child_by_field_name(field))

    match at.type:
        case kind if _NAMES.fullmatch(kind):
            return make("name", at, text_of(at).replace(" ", ""))
        case kind if _AS_CHILDREN.fullmatch(kind):
            parts = _children(at)
            return parts[0] if len(parts) == 1 else make("sequence", at, "", *parts)
        case kind if _WITH_BODY.fullmatch(kind):
            return part("body")
        case "compound_statement":
            return make("block", at, "", *_children(at))
        case "field_expression":
            return make("member", at, word("field"), part("argument"))
        case "subscript_expression":
            return make("index", at, "", part("argument"), part("indices"))
        case "call_expression":
            use = "statement" * (at.parent is not None and at.parent.type == "expression_statement")
            return make("call", at, use, part("function"), *_children(at.child_by_field_name("arguments")))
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
            return part("value")
        case "sizeof_expression":
            return make("call", at, "", make("name", at, "sizeof"), part("value"))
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
        case "function_definition" | "lambda_expression":
            return _function(at, part("body"))
        case "conditional_expression" | "if_statement":
            rest = part("alternative")
            arms = rest.parts if rest.kind == "branch" else (otherwise(at), rest)
            return make("branch", at, "", part("condition"), part("consequence"), *arms)
        case "switch_statement":
            return _switch(at, part("condition"))
        case "for_statement" | "while_statement" | "do_statement":
            condition = part("condition") if word("condition") else otherwise(at)
            loop = make(
                "loop", at, "do" * (at.type == "do_statement"), condition, part("body"), part("update")
            )
            return make("block", at, "", part("initializer"), loop)
        case "for_range_loop":
            return make(
                "each",
                at,
                "",
                _pattern(at.child_by_field_name("declarator") or at),
                part("right"),
                part("body"),
            )
        case (
            "return_statement"
            | "break_statement"
            | "continue_statement"
            | "goto_statement"
            | "throw_statement"
        ):
            return make("jump", at, at.type.partition("_")[0], *_children(at)[:1])
        case "alias_declaration" | "type_definition" | "enum_specifier" | "using_declaration" | "comment":
            return make("sequence", at)
    return make("unknown", at, "", *_children(at))


def _inner(declarator: Parsed) -> Parsed | None:
    return declarator.child_by_field_name("declarator") or next(iter(declarator.named_children), None)


def _pattern(at: Parsed) -> Node:
    if at.type == "structured_binding_declarator":
        return make("braces", at, "", *map(_pattern, at.named_children))
    if not at.type.endswith("declarator") or (inner := _inner(at)) is None:
        return make("name", at, text_of(at))
    pattern = _pattern(inner)
    kinds = {
        "reference_declarator": "reference",
        "array_declarator": "array",
        "pointer_declarator": "pointer",
    }
    if at.type not in kinds or pattern.kind != "name":
        return pattern
    size = at.child_by_field_name("size")
    return make(kinds[at.type], at, pattern.name, *([_node(size)] if size else []))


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
    if not values and text_of(declaration).startswith("static "):
        values = [make("braces", at)]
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
