"""Lays out a stretch of a picture as shapes. What is too narrow to tell apart is folded into one block.

The cost depends on the pixels, not on the steps: each row is searched, and never walked bar by bar.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby, product
from math import ceil, floor, log10
from operator import attrgetter

from barrierlab.analysis.findings import Finding
from barrierlab.analysis.picture.band import RELEASED, Band, State
from barrierlab.analysis.picture.bars import DISPLAY, HOST, Bar, Hazard, Piece, Row, Track, Via, Wait
from barrierlab.analysis.picture.picture import Picture
from barrierlab.exporters.picture import words
from barrierlab.exporters.picture.shapes import PADDING, Box, Hatching, Ink, Line, Polygon, Shape, Text

Target = tuple[Bar, int | None] | Wait | Hazard | State  # a bar comes with the index of one of its steps

_FILLS = {Track[name]: Ink[name] for name in ("TRANSFER", "COMPUTE", "VERTEX", "FRAGMENT", "TRANSITION")}
_DASHES = {Via.BARRIER: (), Via.SEMAPHORE: (5, 3), Via.FENCE: (2, 2), Via.SUBMIT: (2, 2)}
_LANES = {HOST: "Host", DISPLAY: "Display"}
_GAP = 6  # before a bar, for the head of an arrow
_MARGIN = 10
_CROWDED = 3  # rows of a track, beyond which they give up their labels before the picture scrolls
_THINNEST = 5
_MOST_BOXES = 1500  # that are told apart in all rows
_MOST_ARROWS = 150
_MOST_HAZARDS = 40
_MOST_NAMES = 5  # of hazards
_MOST_SELECTED = 200


@dataclass(frozen=True)
class View:
    """The stretch of time from `start` to `end`. Without a `height`, all rows are drawn at full size."""

    width: float
    height: float | None
    start: float
    end: float
    line: float  # the height of a line of text
    measure: Callable[[str], float]  # the width of a text
    scroll: float = 0
    steps: Collection[int] = ()  # the selected ones
    finding: Finding | None = None
    band: Band | None = None


class Drawing:
    """`targets` holds what can be pointed at, the topmost last."""

    def __init__(self, picture: Picture, view: View) -> None:
        self.picture, self.view = picture, view
        self.shapes: list[Shape] = []
        self.targets: list[tuple[Box, Target]] = []
        self.ruler = round(view.line) + 2
        self._lanes: list[tuple[str, float, float]] = []
        self._captions: list[tuple[str, float]] = []
        self.rows = self._stack()
        self._bottom = self.height if view.height is None else view.height
        names = max((view.measure(name) for name, _, _ in self._lanes), default=0)
        self._name_width = min(1.15 * names, 6.5 * view.line)
        captions = max((view.measure(text) for text, _ in self._captions), default=0)
        self.gutter = round(self._name_width + captions) + 22
        self.scale = max(view.width - self.gutter - 2 * _MARGIN, 1) / (view.end - view.start or 1)
        seen = [n for n, (y, h) in enumerate(self.rows) if y + h > self.ruler and y < self._bottom]
        self._grain = max(3.0, view.width * len(seen) / _MOST_BOXES * (len(picture.bars) > _MOST_BOXES))
        self._backdrop()
        arrows = self._arrows()
        self.shapes += (line for line, _, _ in arrows)  # behind the bars that they pass
        for index in seen:
            if index < len(picture.rows):
                self._row(picture.rows[index])
        self._band()
        for _, head, wait in arrows:
            self.shapes.append(head)
            self.targets.append((Box(head.points[0][0] - 5, head.points[0][1] - 4, 4, 9), wait))
        self._selection()
        self._hazards()
        self._frame()

    def x(self, time: float) -> float:
        """Kept near the view, however far outside the time lies."""
        x = self.gutter + _MARGIN + (time - self.view.start) * self.scale
        return min(max(x, self.gutter - 4 * _GAP), self.view.width + 4 * _GAP)

    def time(self, x: float) -> float:
        return self.view.start + (x - self.gutter - _MARGIN) / self.scale

    def target_at(self, x: float, y: float) -> Target | None:
        if x < self.gutter or y < self.ruler:
            return None
        for box, target in reversed(self.targets):
            if box.holds(x, y):
                return target
        time = self.time(x)
        for row, (top, height) in zip(self.picture.rows, self.rows, strict=False):  # a bar within a block
            if top <= y < top + height and (after := bisect_right(row.starts, time)):
                return (row.bars[after - 1], None) if time <= row.reached[after - 1] else None
        return None

    def _stack(self) -> list[tuple[float, float]]:
        """The top and the height of each row, and then of each strip of the band."""
        view = self.view
        tracks: list[tuple[str, str, int]] = []
        for (lane, track), group in groupby(self.picture.rows, lambda row: row[:2]):
            rows = list(group)
            caption = f"{track} ×{len(rows) + rows[-1].hidden}" if rows[-1].hidden else track
            tracks.append((_LANES.get(lane, lane), caption, len(rows)))
        lanes = [list(own) for _, own in groupby(tracks, lambda track: track[0])]
        if view.band:
            numbered = ((("copy", strip.copy), ("mip", strip.mip)) for strip in view.band.strips)
            captions = (" ".join(f"{noun} {n}" for noun, n in both if n is not None) for both in numbered)
            lanes.append([(view.band.resource, caption or "state", 1) for caption in captions])
        counts = [count for lane in lanes for _, _, count in lane]
        crowded = sum(count for count in counts if count > _CROWDED)
        few, full = sum(counts) - crowded, round(view.line * 1.45)
        room = full * sum(counts) if view.height is None else view.height - self.ruler - 4 * len(lanes)
        tall = max(ceil(view.line) + 1, min(full, floor(room / (sum(counts) or 1))))
        thin = max(_THINNEST, min(tall, floor((room - few * tall) / (crowded or 1))))
        y, found = self.ruler - view.scroll, list[tuple[float, float]]()
        for lane in lanes:
            top, y = y, y + 2
            for _, caption, count in lane:
                self._captions.append((caption, y + tall / 2))
                height = thin if count > _CROWDED else tall
                found += ((y + index * height, height) for index in range(count))
                y += count * height
            y += 2
            self._lanes.append((lane[0][0], top, y))
        self.height, self._tall = y + view.scroll, tall
        return found

    def _fitted(self, text: str, width: float) -> str:
        """The text, or its beginning. A step's number is whole or absent."""
        if (whole := self.view.measure(text)) <= width:
            return text
        first = text.partition(" ")[0]
        for count in range(int(len(text) * width / whole), 2, -1):
            if count <= len(first) + 2 and first[:1].isdigit():
                break
            if self.view.measure(cut := f"{text[:count].rstrip()}…") <= width:
                return cut
        return first if first[:1].isdigit() and self.view.measure(first) <= width else ""

    def _ticks(self) -> Iterator[float]:
        least = 5 * self.view.line / self.scale
        power = 10.0 ** floor(log10(least))
        step = next(power * n for n in (1, 2, 5, 10) if power * n >= least)
        step = step if self.picture.times else max(step, 1)
        first, last = max(0, ceil(self.time(self.gutter) / step)), floor(self.time(self.view.width) / step)
        return (n * step for n in range(first, last + 1))

    def _backdrop(self) -> None:
        width = self.view.width
        self.shapes.append(Box(0, 0, width, self._bottom, Ink.PAPER))
        self.shapes += (Box(0, top, width, end - top, Ink.LANE) for _, top, end in self._lanes[::2])
        self.shapes += (Box(round(self.x(time)), 0, 1, self._bottom, Ink.RULE) for time in self._ticks())

    def box(self, piece: Piece) -> Box:
        (y, height), left, right = self.rows[piece.bar.row], self.x(piece.start), self.x(piece.end)
        if piece.bar.track is Track.CALLS:
            return Box(round(left) - 1, y + 2, 3, height - 4)
        wide = piece.start == piece.bar.start and right - left > 2 * _GAP
        left, inset = round(left) + (_GAP if wide else 1), 1 + (height > self.view.line + 4)
        return Box(left, y + inset, max(2, round(right) - left), height - inset - (height > 2 * _THINNEST))

    def _row(self, row: Row) -> None:
        index = bisect_left(row.reached, self.time(self.gutter))
        stop, grain = bisect_right(row.starts, self.time(self.view.width)), self._grain / self.scale
        folded, free = index, float(self.gutter)  # where the open block begins, and where the last name ends
        while index < stop:
            bar = row.bars[index]
            after = max(index + 1, min(stop, bisect_left(row.starts, bar.start + grain)))
            if row.track is Track.CALLS:
                free, folded = self._calls(row, index, after, free), after
            elif (last := row.bars[after - 1]).end - last.start >= grain:
                self._block(row, folded, after - 1)
                self._bar(last)
                folded = after
            elif (
                after == stop
                or row.starts[after] - row.reached[after - 1] > grain / 2
                or row.bars[after].frame > row.bars[folded].frame
            ):
                self._block(row, folded, after)
                folded = after
            index = after

    def _block(self, row: Row, first: int, stop: int) -> None:
        if stop - first == 1:
            self._bar(row.bars[first])
        elif stop > first:
            bar, end = row.bars[first], row.reached[stop - 1]
            box = self.box(Piece(bar, bar.start, end))
            critical = any(map(attrgetter("critical"), row.bars[first:stop]))
            more = f", and {stop - first - 1:,} more"
            self._fill(self._labelled(box, lambda: words.label(self.picture, bar) + more), bar, critical)

    def _calls(self, row: Row, index: int, after: int, free: float) -> float:
        """Calls take no time, so those that fall together share a mark and list their names beside it."""
        bars, line = row.bars[index : min(after, index + 8)], self.view.line
        box = self.box(Piece(bars[0], bars[0].start, bars[0].end))
        self.shapes.append(box._replace(fill=Ink.MUTED))
        self.targets.append((box._replace(x=box.x - 2, width=7), (bars[0], None)))
        x, end = box.x + 8, self.x(row.starts[after]) - _GAP if after < len(row.bars) else self.view.width
        if after == len(row.bars):  # at the right edge, the names stand before the mark
            needed = sum(self.view.measure(words.label(self.picture, bar)) + line for bar in bars)
            if x + needed - line > end and box.x - needed > free:
                x = box.x - needed + line - _GAP
        for bar in bars:
            if end - x < line or not (text := self._fitted(words.label(self.picture, bar), end - x)):
                break
            width = self.view.measure(text)
            ink = Ink.SELECTED if bar.steps and bar.steps[0] in self.view.steps else Ink.MUTED
            self.shapes.append(Text(x, box.y + box.height / 2, text, ink))
            self.targets.append((box._replace(x=x, width=width), (bar, None)))
            x += width + line
        return x

    def _bar(self, bar: Bar) -> None:
        count = len(bar.steps)
        least = max(2.5 * self.view.line, 3 * self._grain)
        if count < 2 or (bar.end - bar.start) * self.scale < count * least:
            self._piece(Piece(bar, bar.start, bar.end), None)
            return
        first, last = bar.index_at(self.time(self.gutter)), bar.index_at(self.time(self.view.width))
        for index in range(first, last + 1):
            if (span := bar.span(index))[0] < span[1]:
                self._piece(Piece(bar, *span), index)

    def _labelled(self, box: Box, text: Callable[[], str]) -> Box:
        """The label stays in sight while the box reaches out of it."""
        if box.x < self.gutter:
            box = box._replace(x=self.gutter, width=max(0, box.x + box.width - self.gutter))
        room = min(box.width, self.view.width - box.x) - PADDING - 1
        fits = box.height >= self.view.line - 2 and room > self.view.line / 2
        return box._replace(text=self._fitted(text(), room)) if fits else box

    def _piece(self, piece: Piece, index: int | None) -> None:
        bar = piece.bar
        box = self._labelled(self.box(piece), partial(words.label, self.picture, bar, index))
        key = bar.steps[index or 0], bar.frame, bar.track, bar.role, *bar.parts[:1]
        self._fill(box._replace(key=key), bar, bar.critical)
        self.targets.append((box, (bar, index)))

    def _fill(self, box: Box, bar: Bar, critical: bool) -> None:
        fill = _FILLS.get(bar.track, Ink.PLAIN)
        self.shapes.append(box._replace(fill=fill, opacity=1 if bar.frame == 0 else 0.55))
        if critical:
            key = box.key and (box.key, Ink.TEXT)
            self.shapes.append(
                Box(box.x, box.y + box.height - 1, box.width, 2, Ink.TEXT, None, 0.75, "", key)
            )

    def _band(self) -> None:
        if not (band := self.view.band):
            return
        with_owner = len(self.picture.path.queue_names) > 1
        for strip, (y, height) in zip(band.strips, self.rows[len(self.picture.rows) :], strict=True):
            states, start = strip.states, attrgetter("start")
            index = max(0, bisect_right(states, self.time(self.gutter), key=start) - 1)
            while (
                index < len(states)
                and (left := max(self.x(states[index].start), self.gutter)) < self.view.width
            ):
                state = states[index]
                index = max(index + 1, bisect_left(states, self.time(left + self._grain), key=start))
                right = self.x(states[index].start if index < len(states) else self.picture.length)
                box = Box(round(left) + 1, y + 1, max(1, round(right) - round(left) - 1), height - 2)
                room = min(box.width, self.view.width - box.x) - 2 * PADDING
                text = (
                    self._fitted(words.state_text(state, with_owner), room) if room > self.view.line else ""
                )
                idle = (
                    state.owner == RELEASED
                    or state.layouts == ("UNDEFINED",)
                    or not (state.layouts or state.owner)
                )
                self.shapes.append(box._replace(fill=Ink.RULE if idle else Ink.TRANSITION, text=text))
                self.targets.append((box, state))

    def _in_view(self, waits: list[Wait]) -> list[Wait]:
        start, key = self.time(self.gutter), attrgetter("target.start")
        first, stop = (
            bisect_left(waits, start, key=key),
            bisect_right(waits, self.time(self.view.width), key=key),
        )
        leaving = [wait for wait in waits[stop : stop + _MOST_ARROWS] if wait.source.end <= self.view.end]
        return waits[first:stop] + leaving if stop - first <= _MOST_ARROWS else []

    def _arrows(self) -> list[tuple[Line, Polygon, Wait]]:
        """A barrier is drawn where it decides a start, or is selected. Any other wait is always drawn."""
        picture = self.picture
        deciding = (
            wait for wait in self._in_view(picture.waits) if picture.deciding.get(wait.target) is wait
        )
        shown = dict.fromkeys((*deciding, *self._in_view(picture.queue_waits)), False)
        for step in list(self.view.steps)[:_MOST_HAZARDS]:
            shown.update(dict.fromkeys(picture.waits_of.get(step, ())[:_MOST_HAZARDS], True))
        return [self._arrow(*item) for item in sorted(shown.items(), key=lambda item: item[1])]

    def _arrow(self, wait: Wait, selected: bool) -> tuple[Line, Polygon, Wait]:
        source, target = (self.box(Piece(bar, bar.start, bar.end)) for bar in (wait.source, wait.target))
        x, y, to = source.x + source.width, source.y + source.height / 2, target.y + target.height / 2
        size, turn = min(3.5, max(2, target.height / 2)), round(self.x(wait.source.end)) + 0.5
        if wait.target.track is Track.CALLS and target.x < turn + _GAP:
            tip, to = turn, target.y + target.height + 5
            head = (tip, to - 5), (tip - size, to), (tip + size, to)
        else:
            tip = max(target.x, turn + 3) - 5
            head = (tip + 5, to), (tip, to - size), (tip, to + size)
        ink, points = (
            Ink.SELECTED if selected else Ink.WAIT,
            ((x, y), (turn, y), (turn, to), (max(tip, turn), to)),
        )
        if abs(y - to) > self._tall:
            self.targets.append((Box(turn - 1, min(y, to), 2, abs(y - to)), wait))
        return Line(points, ink, 1 + selected, _DASHES[wait.via]), Polygon(head, ink), wait

    def _hazards(self) -> None:
        hazards, key = self.picture.hazards, attrgetter("second.start")
        shown = hazards
        if len(hazards) > _MOST_HAZARDS:
            start = self.time(self.gutter)
            step = (self.time(self.view.width) - start) / _MOST_HAZARDS
            found = {bisect_left(hazards, start + n * step, key=key) - (n == 0) for n in range(_MOST_HAZARDS)}
            shown = [hazards[index] for index in sorted(found) if 0 <= index < len(hazards)]
        chosen = (
            [hazard for hazard in hazards if hazard.finding is self.view.finding] if self.view.finding else []
        )
        labels: list[Box] = []
        hatched: set[Box] = set()
        for hazard in (*chosen, *(hazard for hazard in shown if hazard.finding is not self.view.finding)):
            self._hazard(hazard, labels, hatched)
        self.shapes += labels

    def _hazard(self, hazard: Hazard, labels: list[Box], hatched: set[Box]) -> None:
        ink = Ink.HAZARD if hazard.finding.certain else Ink.POSSIBLE
        a, b = self.box(hazard.first), self.box(hazard.second)
        if max(a.x + a.width, b.x + b.width) < self.gutter or min(a.x, b.x) > self.view.width:
            return
        if words.overlap(hazard):
            left, top = max(a.x, b.x), min(a.y, b.y)
            width = max(3, min(a.x + a.width, b.x + b.width) - left)
            area = Box(left, top, width, max(a.y + a.height, b.y + b.height) - top)
            if area not in hatched:
                self.shapes.append(area._replace(fill=ink, opacity=0.08))
                self.shapes += (Hatching(left, box.y, width, box.height, ink) for box in (a, b))
            hatched.add(area)
        else:
            a, b = sorted((a, b), key=attrgetter("x"))
            left, edge = a.x + a.width / 2, b.y + (b.height if a.y > b.y else 0) + 0.5
            corners = (left, a.y + (a.height if a.y < b.y else 0)), (left, edge), (b.x, edge)
            self.shapes.append(Line(corners, ink, 1, (3, 2)))
        self.shapes += (box._replace(outline=ink) for box in (a, b) if box not in hatched)
        hatched.update((a, b))
        self._name_hazard(hazard, ink, (b, a), labels)

    def _name_hazard(self, hazard: Hazard, ink: Ink, boxes: tuple[Box, Box], labels: list[Box]) -> None:
        """Behind one of the two bars where there is room, or else on its end, and never on another name."""
        height = self.view.line + 1
        text = self._fitted(f"! {words.hazard_label(hazard)}", 14 * height)
        if len(labels) == _MOST_NAMES or any(other.text == text for other in labels):
            return
        width = self.view.measure(text) + 2 * PADDING + 2
        free = []
        for shift, box in product((4, -width), boxes):
            x = max(self.gutter + 2, min(box.x + box.width + shift, self.view.width - width - 2))
            label = Box(
                round(x), round(box.y + (box.height - height) / 2), width, height, Ink.PAPER, ink, 1, text
            )
            room = Box(label.x - 3, label.y - 3, width + 6, height + 6)
            fits = shift > 0 or (box.width > 1.5 * width and box.height >= height - 4)
            if fits and not any(room.meets(other) for other in labels):
                free.append(label)
        if free:
            bars = [box for box, _ in self.targets] if len(self.targets) < _MOST_ARROWS else []
            clear = (label for label in free if not any(label.meets(box) for box in bars))
            labels.append(next(clear, free[-1]))
            self.targets.append((labels[-1], hazard))

    def _selection(self) -> None:
        steps = list(self.view.steps)[-_MOST_SELECTED:]
        boxes = {self.box(p) for step in steps for p in self.picture.pieces(step)[:_MOST_HAZARDS]}
        grown = (
            Box(b.x - 1.25, b.y - 1.25, b.width + 2.5, b.height + 2.5, None, Ink.SELECTED)
            for b in sorted(boxes)
        )
        self.shapes += grown

    def _frame(self) -> None:
        """The names and the ruler cover what reaches under them."""
        view, add = self.view, self.shapes.append
        add(Box(0, 0, self.gutter, self._bottom, Ink.PAPER))
        for index, (name, top, end) in enumerate(self._lanes):
            if index % 2 == 0:
                add(Box(0, top, self.gutter, end - top, Ink.LANE))
            y = max(top, min(self.ruler, end - self._tall - 2)) + 2 + self._tall / 2
            add(Text(6, y, self._fitted(name, self._name_width / 1.14), Ink.TEXT, True))
            add(Box(0, end - 1, view.width, 1, Ink.RULE))
        for text, y in self._captions:
            if 0 < y < self._bottom + view.line:
                add(Text(self.gutter - 6 - view.measure(text), y, text, Ink.MUTED))
        add(Box(self.gutter, 0, 1, self._bottom, Ink.RULE))
        add(Box(0, 0, view.width, self.ruler, Ink.PAPER))
        add(Box(0, self.ruler - 1, view.width, 1, Ink.RULE))
        add(Text(6, self.ruler / 2, "Time" if self.picture.times else "Time, in steps", Ink.MUTED))
        for time in self._ticks():
            text, x = words.amount(self.picture, time), round(self.x(time))
            add(Box(x, 3, 1, self.ruler - 3, Ink.RULE))
            if x + view.measure(text) + 4 < view.width:
                add(Text(x + 4, self.ruler / 2, text, Ink.MUTED))
