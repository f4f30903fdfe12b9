"""Expressions that stay on one line where they fit, and break in the usual places where they do not."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple, TypeAlias

WIDTH = 110
INDENT = "    "


class Style(StrEnum):
    LIST = "an item on each line, with a comma after each"
    ARGUMENTS = "as many items on a line as fit"
    CHAIN = "a method call on each line"
    MASK = "a flag on each line"
    BLOCK = "a statement on each line"


_JOINTS = {Style.LIST: ", ", Style.ARGUMENTS: ", ", Style.CHAIN: "", Style.MASK: " | ", Style.BLOCK: " "}


class Group(NamedTuple):
    style: Style
    head: str
    items: Sequence["Doc"]
    tail: str
    inner: str | None  # the items on one line; None where they must not share one


Doc: TypeAlias = str | Group


def _flat(doc: Doc) -> str | None:
    if isinstance(doc, str):
        return doc
    return None if doc.inner is None else doc.head + doc.inner + doc.tail


def group(style: Style, head: str, items: Sequence[Doc], tail: str = "", tall: bool = False) -> Group:
    flat = [item if type(item) is str else _flat(item) for item in items]
    is_flat = not (tall and items) and None not in flat
    return Group(style, head, items, tail, _JOINTS[style].join(flat) if is_flat else None)  # type: ignore[arg-type]


def mask(flags: Sequence[str]) -> Doc:
    return flags[0] if len(flags) == 1 else group(Style.MASK, "", flags)


def block(head: str, statement: Doc) -> Doc:
    return group(Style.BLOCK, f"{head} {{", [statement], "}", tall=True)


def between(before: str, doc: Doc, after: str = "") -> Doc:
    if isinstance(doc, str):
        return before + doc + after
    return Group(doc.style, before + doc.head, doc.items, doc.tail + after, doc.inner)


def lines(doc: Doc, indent: str) -> list[str]:
    flat = _flat(doc)
    if flat is not None and (isinstance(doc, str) or not doc.items or len(indent) + len(flat) <= WIDTH):
        return [indent + flat]
    assert isinstance(doc, Group)
    deeper, items = indent + INDENT, doc.items
    if doc.style in (Style.LIST, Style.BLOCK):
        comma = "," if doc.style is Style.LIST else ""
        inner = [line for item in items for line in lines(between("", item, comma), deeper)]
        return [indent + doc.head, *inner, indent + doc.tail]
    if doc.style is Style.ARGUMENTS:
        return [indent + doc.head, *_packed(items, deeper, doc.tail)]
    if doc.style is Style.MASK:
        found = [f"{indent}{doc.head}{items[0]}", *(f"{deeper}| {item}" for item in items[1:])]
    else:
        found = [indent + doc.head, *(line for item in items for line in lines(item, deeper))]
    found[-1] += doc.tail
    return found


def _packed(items: Sequence[Doc], indent: str, tail: str) -> Iterator[str]:
    line = ""
    for number, item in enumerate(items, 1):
        end = "," if number < len(items) else tail
        own = [indent + item + end] if isinstance(item, str) else lines(between("", item, end), indent)
        if line and len(own) == 1 and len(line) + 1 + len(own[0]) - len(indent) <= WIDTH:
            line += " " + own[0].lstrip()
            continue
        if line:
            yield line
        line = own.pop() if len(own) == 1 else ""
        yield from own
    if line:
        yield line
