"""A path beside its text, with the lines that each step stands on. No Qt."""

from bisect import bisect_right
from dataclasses import dataclass

from barrierlab.path.alignment import with_ids_of
from barrierlab.path.mentions import Keys
from barrierlab.path.model import Path
from barrierlab.path.outline import outline
from barrierlab.path.reader import parse
from barrierlab.path.writer import dumps

SOURCE = "line"
_PARTS = ("barriers", "dependencies")


@dataclass(frozen=True)
class Spot:
    """What the text holds from `line` on, up to the next spot. Lines count from 0."""

    line: int
    step: int | None = None
    keys: Keys = ()
    resource: str | None = None


@dataclass(frozen=True)
class Sheet:
    path: Path
    text: str
    spots: tuple[Spot, ...]

    def at(self, line: int) -> Spot:
        return self.spots[bisect_right(self.spots, line, key=lambda spot: spot.line) - 1]

    def line_of(self, step: int) -> int | None:
        return next((spot.line for spot in self.spots if spot.step == step), None)


def _may_hold_spots(keys: Keys) -> bool:
    return len(keys) < 3 or (len(keys) == 3 and str(keys[2]).lower() in _PARTS)


def _spots(path: Path, text: str) -> tuple[Spot, ...]:
    found = {0: Spot(0)}
    for keys, number in outline(text, _may_hold_spots).lines.items():
        line, top = number - 1, str(keys[0]).lower()
        if top in ("steps", "setup") and len(keys) > 1:
            part = (str(keys[2]).lower(), keys[3]) if len(keys) > 3 and str(keys[2]).lower() in _PARTS else ()
            spot = Spot(
                line, getattr(path, top)[keys[1]].id, part if part and isinstance(part[1], int) else ()
            )
        else:
            spot = Spot(
                line, resource=str(keys[1]) if top in ("buffers", "images") and len(keys) > 1 else None
            )
        if line not in found or found[line].step is None:
            found[line] = spot
    for line, words in enumerate(text.split("\n")):
        if words in ("", "]"):
            found.setdefault(line, Spot(line))
    return tuple(found[line] for line in sorted(found))


def written(path: Path) -> Sheet:
    text = dumps(path)
    return Sheet(path, text, _spots(path, text))


def typed(text: str, before: Path) -> Sheet:
    """The path that `text` holds, as an edit of `before`: steps keep their ids. Raises `Malformed`."""
    read = parse(text, SOURCE)
    kept = read.but(setup=with_ids_of(before.setup, read.setup), steps=with_ids_of(before.steps, read.steps))
    ids = {old.id: new.id for old, new in zip(read.all_steps, kept.all_steps, strict=True)}
    comments = {
        ("step", ids[int(at[1])], *at[2:]) if at[:1] == ("step",) else at: words
        for at, words in read.comments.items()
    }
    path = kept.but(comments=comments, folder=before.folder, swapchain_extent=before.swapchain_extent)
    return Sheet(path, text, _spots(path, text))
