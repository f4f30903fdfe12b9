"""Where statements, list items and names begin and end among a fragment's tokens."""

from collections.abc import Iterator

from barrierlab.importers.source.structs import field_named
from barrierlab.importers.source.syntax import Tokens, folded


def starts_field(items: Tokens, at: int) -> bool:
    """Whether `.field =`, `field =` or `field:` stands here."""
    at += items[at].text == "."
    return at + 1 < len(items) and items[at + 1].text in ("=", ":") and bool(field_named(items[at].text))


def clauses(items: Tokens) -> Iterator[Tokens]:
    """Statements and list items. A field on a line of its own needs no comma before it."""
    start = angles = 0
    for at, item in enumerate(items):
        before = items[at - 1] if at > start else None
        angles += (
            item.text == "<" and before is not None and folded(before.text) in ("array", "vector", "span")
        )
        angles -= item.text == ">" and angles > 0
        if item.text == ";" or (item.text == "," and not angles):
            yield items[start:at]
            start, angles = at + 1, 0
        elif item.text == "{" and before and is_block(items[start:at]):
            yield items[start : at + 1]
            start = at + 1
        elif before and before.line < item.line and before.text != "." and starts_field(items, at):
            yield items[start:at]
            start = at
    yield items[start:]


def is_block(head: Tokens) -> bool:
    """Whether a brace after `head` holds statements, and not an initialiser."""
    if head[0].text in ("if", "else", "for", "while", "match", "switch", "do", "loop", "unsafe"):
        return True
    return head[-1].text == "(" and len(head) > 1 and head[-2].is_word


def trailing_name(items: Tokens) -> tuple[Tokens, Tokens]:
    """Splits `Type a.b[0]` into `Type` and `a.b[0]`."""
    at = len(items)
    while at:
        while at > 1 and items[at - 1].text in "[(" and (items[at - 2].is_word or items[at - 2].text == "["):
            at -= 1
        if not items[at - 1].is_word:
            break
        at -= 1
        if not at or items[at - 1].text != ".":
            break
        at -= 1
    return items[:at], items[at:]
