"""Ties a file's comments to the parts of its path, and finds their places again after edits.

| Anchor | Its comments stand at |
|---|---|
| `(key,)`, `(table, name)` | A key, a table's header, or a declaration |
| `("step", id)` | A step |
| `(*array, index, text, names)` | An item of an array, such as a barrier's entry |
| `(*array, END)`, `(table, END)` | The closing bracket of an array, or the end of a table |
| `()` | The end of the file |

An array is named by its key, or by its step's anchor and its keys within the step. Items have no ids, so an
array with a comment in it has an anchor for every item, which records what that item was.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from barrierlab.path.mentions import Keys, mentions, value_at
from barrierlab.path.model import Anchor, Path
from barrierlab.path.outline import END, outline

Comment = tuple[tuple[str, ...], str]  # the lines above, and the text beside
NO_COMMENT: Comment = ((), "")
_Item = tuple[int, str, str]  # its index, its text and the names that it mentions
_DECLARATIONS = ("buffers", "images", "semaphores", "queues", "shaders")


def _items(array: Sequence[Any]) -> list[_Item]:
    return [(n, repr(item), " ".join(m.name for m in mentions(item))) for n, item in enumerate(array)]


def _array_in(owner: Any, keys: Keys) -> tuple[Keys, tuple[Any, ...], str | int] | None:
    """The outermost array that `keys` lead into: its keys, its items, and the index or END."""
    depth = next((n for n, key in enumerate(keys) if isinstance(key, int) or key == END), 0)
    names = tuple(str(key).lower() for key in keys[:depth])
    try:
        array = value_at(owner, names)
    except (AttributeError, LookupError, TypeError):  # a shorthand that the model spells otherwise
        return None
    is_item = isinstance(array, tuple) and (keys[depth] == END or keys[depth] in range(len(array)))
    return (names, array, keys[depth]) if is_item else None


def read_comments(path: Path, text: str) -> dict[Anchor, Comment]:
    """`path` is what `text` holds. Each comment goes to the smallest part that it stood in or before."""
    comments: dict[Anchor, Comment] = {}

    def anchor(keys: Keys) -> Anchor:
        top = str(keys[0]).lower() if keys else ""
        if len(keys) < 2:
            return (top,) * len(keys)
        if keys[1] == END or top in _DECLARATIONS:
            return top, keys[1]
        if top in ("expect", "lesson", "exercise"):
            return top, str(keys[1]).lower()
        owner: Any = path
        whole: Anchor = (top,)
        start: Anchor = ()
        if top in ("steps", "setup"):
            owner = getattr(path, top)[keys[1]]
            whole = start = ("step", owner.id)
            keys = keys[2:]
        if not keys or not (found := _array_in(owner, keys)):
            return whole
        names, array, index = found
        anchors: list[Anchor] = [(*start, *names, *item) for item in _items(array)]
        for each in anchors:
            comments.setdefault(each, NO_COMMENT)
        return anchors[index] if isinstance(index, int) else (*start, *names, END)

    found = outline(text, enters=lambda keys: False)
    for keys, lines in found.above.items():
        above, beside = comments.get(at := anchor(keys), NO_COMMENT)
        comments[at] = (*above, *lines), beside
    for keys, lines in found.beside.items():
        above, beside = comments.get(at := anchor(keys), NO_COMMENT)
        comments[at] = above, "  ".join(filter(None, [beside, *lines]))
    return comments


def _paired(old: list[_Item], new: list[_Item]) -> dict[int, _Item]:
    """The old item of each new index: the same one, else the one with its names, else the one left over."""
    pairs: dict[int, _Item] = {}
    likenesses: tuple[Callable[[_Item], str], ...] = (
        lambda item: item[1],
        lambda item: item[2],
        lambda _: "",
    )
    for likeness in likenesses:
        taken = set(pairs.values())
        groups = defaultdict[str, tuple[list[_Item], list[_Item]]](lambda: ([], []))
        for item in (item for item in old if item not in taken):
            groups[likeness(item)][0].append(item)
        for item in (item for item in new if item[0] not in pairs):
            groups[likeness(item)][1].append(item)
        for before, after in groups.values():
            if len(before) == len(after) or likeness is likenesses[0]:
                pairs |= {item[0]: was for was, item in zip(before, after, strict=False)}
    return pairs


def _is_item(anchor: Anchor) -> bool:
    return len(anchor) > 3 and isinstance(anchor[-3], int) and anchor[:-3] != ("step",)


class Comments:
    """The comments of a path that is being written. Each is handed out once."""

    def __init__(self, path: Path) -> None:
        self._left = dict(path.comments)
        self._items = defaultdict[Anchor, list[Any]](list)
        self._holders = {anchor[:depth] for anchor in self._left for depth in range(1, len(anchor))}
        self._within_step = defaultdict[Anchor, list[Anchor]](list)
        for anchor in self._left:
            if _is_item(anchor):
                self._items[anchor[:-3]].append(anchor[-3:])
            if anchor[:1] == ("step",):
                self._within_step[anchor[:2]].append(anchor)

    def are_in(self, anchor: Anchor) -> bool:
        return anchor in self._holders

    def are_on(self, anchor: Anchor) -> bool:
        return anchor in self._left or (*anchor, END) in self._left

    def take(self, anchor: Anchor) -> Comment:
        return self._left.pop(anchor, NO_COMMENT)

    def take_items(self, anchor: Anchor, array: Sequence[Any]) -> list[Comment]:
        pairs = _paired(self._items[anchor], _items(array)) if anchor in self._items else {}
        return [self.take((*anchor, *pairs[n])) if n in pairs else NO_COMMENT for n in range(len(array))]

    def take_rest(self, step: Anchor | None = None) -> Iterator[str]:
        """Those whose part is gone, as lines: of one step, or else of the whole path."""
        for anchor in list(self._left) if step is None else self._within_step.get(step, ()):
            above, beside = self.take(anchor)
            yield from filter(None, (*above, beside))
