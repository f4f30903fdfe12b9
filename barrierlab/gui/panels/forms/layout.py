"""Which lines a form has, for the value that it shows. No Qt."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from barrierlab.gui.panels.forms.relevance import fields_of, is_folded, is_set, seldom
from barrierlab.gui.panels.forms.shapes import Shape, Sort, shape_in
from barrierlab.path.commands.passes import SubpassDependency
from barrierlab.path.glsl import SUFFIXES
from barrierlab.path.mentions import Keys, value_at
from barrierlab.path.model import Path
from barrierlab.path.parts import Ref, SemaphoreUse
from barrierlab.path.records import Model
from barrierlab.path.wording import capitalized, field_title, item_title

_PAGE = 20
_SECTIONS = ("attachments", "subpasses")
_CALLED: dict[object, str] = {"miss": ".rmiss", "closest_hit": ".rchit"}
_OF_IMPORTS = ("incomplete", "poll", "accessed")  # shown only once they have a value


@dataclass(frozen=True)
class Offer:
    """Something that can be added: an item of the list at `keys`, or the missing value there."""

    keys: Keys
    title: str
    shape: Shape


@dataclass(frozen=True)
class Line:
    """A value with its editor, a heading, or a row of offers. Keys start at the form's base."""

    keys: Keys
    title: str
    depth: int
    shape: Shape | None = None
    removable: Keys | None = None
    folds: Keys | None = None  # the reference whose range this line's button unfolds
    offers: tuple[Offer, ...] = ()
    section: bool | None = None  # on the heading of a list that folds: whether it is open
    suffix: str = ""  # of the shader files that it takes


@dataclass
class Unfolded:
    """What the user asked to see, and what has been shown: no line vanishes because it was reset."""

    more: bool = False
    opened: set[Keys] = field(default_factory=set)  # ranges, sections and pages
    shown: set[Keys] = field(default_factory=set)


def page_of(item: Keys) -> Keys:
    return (*item[:-1], f"page {int(item[-1]) // _PAGE}")


class Layout:
    """Of a step's barrier entries or dependencies, only the one at `part` is shown: the grids choose it."""

    def __init__(self, path: Path, base: Keys, unfolded: Unfolded, part: Keys = ()) -> None:
        self._path, self._unfolded, self._part = path, unfolded, part
        self._root = value_at(path, base)
        self.has_more = False
        self.lines = list(self._record(self._root, (), 0))

    def _visible(self, record: Model, name: str, keys: Keys) -> bool:
        unfolded, at = self._unfolded, (*keys, name)
        if is_set(record, name):
            unfolded.shown.add(at)
        if name in _OF_IMPORTS:
            return at in unfolded.shown
        if isinstance(record, Ref) and is_folded(record, name):
            image = self._path.images.get(record.name)
            has_mips = name == "mip" and image is not None and image.mips > 1 and keys[-1] != "resource"
            return has_mips or keys in unfolded.opened or at in unfolded.shown
        if name in seldom(record):
            self.has_more |= unfolded.more or at not in unfolded.shown
            return unfolded.more or at in unfolded.shown
        return True

    def _record(self, record: Model, keys: Keys, depth: int) -> Iterator[Line]:
        offers: list[Offer] = []
        late: list[Line] = []
        for name in fields_of(self._path, self._root, record, keys):
            shape, value, at = shape_in(record, name), getattr(record, name), (*keys, name)
            if not self._visible(record, name, keys):
                continue
            title = field_title(name) if shape.item is None else item_title(name)
            title = "slices" if name == "layers" and getattr(record, "is_3d", False) else title
            if shape.listed and self._unfolded.more:
                offers.append(Offer(at, f"{title} for one target", shape.listed))
            if name == "barriers":
                for index, entry in enumerate(value):
                    if (name, index) == (self._part or (name, 0)):
                        yield from self._record(entry, (name, index), depth)
            elif name in _SECTIONS and value and getattr(record, "dependencies", ()):
                yield from self._section(name, value, shape)
            elif shape.item:
                yield from self._items(at, value or (), shape.item, depth)
                if shape.most is None or len(value or ()) < shape.most:
                    offers.append(Offer(at, title, shape))
            elif shape.sort == Sort.RECORD and shape.optional and name != "resource":
                if value is None:
                    offers.append(Offer(at, title, shape))
                else:
                    yield from self._value(
                        value, replace(shape, optional=False), at, title, depth, removable=True
                    )
            elif name in seldom(record):
                late += self._value(value, shape, at, title, depth)
            elif isinstance(record, SubpassDependency) and name in ("src", "dst"):
                options = ("external", *range(len(self._root.subpasses) or 1))
                yield from self._value(value, replace(shape, options=options), at, f"{title} subpass", depth)
            else:
                yield from self._value(value, shape, at, title, depth)
        if offers:
            yield Line((*keys, "+"), "", depth, offers=tuple(offers))
        yield from late

    def _items(self, keys: Keys, items: tuple[Any, ...], shape: Shape, depth: int) -> Iterator[Line]:
        """An imported step may bind thousands of resources, so a long list folds into pages."""
        name = str(keys[-1])
        paged = len(items) > _PAGE and name != "dependencies"
        for index, item in enumerate(items):
            is_open = not paged or page_of((*keys, index)) in self._unfolded.opened
            if paged and index % _PAGE == 0:
                title = f"{item_title(name, index)} to {item_title(name, min(index + _PAGE, len(items)) - 1)}"
                yield Line(page_of((*keys, index)), capitalized(title), depth, section=is_open)
            if is_open and (name != "dependencies" or (name, index) == (self._part or (name, 0))):
                title = item_title(name, index if len(items) > 1 or not shape.names else None)
                yield from self._value(item, shape, (*keys, index), title, depth, removable=True)

    def _section(self, name: str, items: tuple[Model, ...], shape: Shape) -> Iterator[Line]:
        """Open, the lists of a render pass would push the grids of its dependencies out of sight."""
        assert shape.item is not None
        is_open = (name,) in self._unfolded.opened
        yield Line((name,), f"{capitalized(name)} ({len(items)})", 0, section=is_open)
        if is_open:
            yield from self._items((name,), items, shape.item, 1)
            if shape.most is None or len(items) < shape.most:
                yield Line((name, "+"), "", 1, offers=(Offer((name,), item_title(name), shape),))

    def _value(
        self, value: Any, shape: Shape, keys: Keys, title: str, depth: int, removable: bool = False
    ) -> Iterator[Line]:
        line = Line(keys, capitalized(title), depth, shape, keys if removable else None)
        if shape.names == "shader":
            stage = next(at for at, field in self._root.stages.items() if field in (None, keys[0]))
            yield replace(line, suffix=_CALLED.get(keys[0]) or f".{SUFFIXES[stage]}")
        elif shape.sort != Sort.RECORD:
            yield line
        elif shape.names:
            has_range = value and fields_of(self._path, self._root, value, keys)
            yield replace(line, folds=keys if has_range else None)
            yield from self._record(value, keys, depth + 1) if value else ()
        elif isinstance(value, SemaphoreUse):
            semaphore, *rest = self._record(value, keys, depth + 1)
            yield from (replace(line, keys=semaphore.keys, shape=semaphore.shape), *rest)
        else:
            yield replace(line, shape=None)
            yield from self._record(value, keys, depth + 1)
