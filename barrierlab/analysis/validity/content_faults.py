"""Words the findings on wrong layouts, undefined contents and unmatched transfers of ownership."""

from collections.abc import Callable

from barrierlab.analysis.compile.records import SETUP
from barrierlab.analysis.compile.stream import Placed
from barrierlab.analysis.findings import Kind
from barrierlab.analysis.validity import losses
from barrierlab.analysis.validity.log import Log, Problem, part_text
from barrierlab.analysis.validity.losses import Loss, Origin
from barrierlab.analysis.validity.resource_state import (
    Release,
    ResourceState,
    State,
)
from barrierlab.path.legacy import is_legacy
from barrierlab.path.memory import (
    Region,
)
from barrierlab.path.model import Path
from barrierlab.path.parts import Entry
from barrierlab.spec.tables import Layout


class ContentFaults:
    def __init__(self, path: Path, log: Log, state: Callable[[str], ResourceState]) -> None:
        self._path, self._log, self._state = path, log, state
        self.now = Origin(0, SETUP)
        self.count = 0  # with those that were not told again
        self._told: set[tuple[str | None, str]] = set()  # by the current step

    def begin(self, step: Origin) -> None:
        self.now, self._told = step, set()

    def _place(self, origin: Origin) -> str:
        is_earlier = SETUP < origin.frame < self.now.frame
        return self._log.place(origin.step) + (" of the frame before" if is_earlier else "")

    def report(self, problem: Problem, origin: Origin | None) -> None:
        first = origin.step if origin and origin != self.now else None
        apart = self.now.frame - origin.frame if origin and origin.frame != SETUP else 0
        self._log.add(self.now.step or None, problem, first, apart)

    def is_new(self, topic: str | None, part: Region) -> bool:
        """A range with many histories is told of once for each step."""
        count = len(self._told)
        self._told.add((topic, part.name))
        self.count += 1
        return len(self._told) > count

    def undefined(self, verb: str, part: Region, loss: Loss, selective: bool = False) -> None:
        """A real program that fills part of an image, such as an atlas, reads or shows just that part.

        A `selective` access can do so, but may well want what a barrier has thrown away. Any other takes the
        rest along, which need do no harm.
        """
        held, remedy = self._state(part.name), loss.remedy
        if is_partial := held.is_partly_defined(part):
            remedy = f"Only part of it is written after that, as by a region or a smaller image. {remedy}"
        if is_partial and not self._path.repeat:
            if selective and loss.rule != losses.FROM_UNDEFINED.rule:
                return
            loss = loss._replace(certain=False)
        if not self.is_new(None if loss.certain else "doubt", part):
            return

        def is_alike(state: State) -> bool:
            return loss.certain if state.release else bool(state.loss and state.loss.certain == loss.certain)

        part = part if is_partial else held.narrowed(part, is_alike)
        why = loss.why.replace("{step}", self._place(loss.origin), 1) if loss.origin else loss.why
        are = "are" if loss.certain else "may be"
        text = f"{verb} {part_text(self._path, part)}, whose contents {are} undefined. {why} {remedy}"
        self.report(
            Problem(loss.rule, text, part.name, kind=Kind.UNDEFINED, certain=loss.certain), loss.origin
        )

    def _first_layout(self, name: str, layout: Layout, state: State, overwrites: bool) -> str:
        """How to give a layout to an image that has none. Only what is overwritten may be discarded."""
        if state.presumed:
            old, place = state.presumed[0], self._place(state.presumed[1])
            if old == layout:
                return f"The transition that {place} lacks would repair this too."
            return (
                f"Give it {old} for {place}, and then transition it from there: UNDEFINED would discard it."
            )
        if overwrites:
            return "Transition it from UNDEFINED first."
        if name in self._path.swapchain_images:
            return "Transition it from UNDEFINED and write it first."
        return "Declare the `layout` that it starts in, or transition and write it once, in `setup`."

    def wrong_layout(
        self,
        rule: str,
        verb: str,
        part: Region,
        layout: Layout,
        state: State,
        overwrites: bool = False,
    ) -> State:
        if self.is_new(rule, part):
            self._tell_layout(rule, verb, part, layout, state, overwrites)
        if state.layout != Layout.UNDEFINED or (state.presumed and state.presumed[0] == layout):
            return state
        return state._replace(presumed=(layout, self.now))

    def _tell_layout(
        self, rule: str, verb: str, part: Region, layout: Layout, state: State, overwrites: bool
    ) -> None:

        def view(held: State) -> object:
            return held.layout, held.release, held.presumed and held.presumed[0]

        part = self._state(part.name).narrowed(part, lambda other: view(other) == view(state))
        if state.release:
            truth = f"its layout is undefined after the release in {self._place(state.release.origin)}"
            remedy = "Add the matching acquire barrier."
        elif state.layout == Layout.UNDEFINED and state.loss and state.loss.rule == losses.ALIASED:
            assert state.loss.origin
            why = state.loss.why.replace("{step}", self._place(state.loss.origin), 1)
            truth = f"it has lost its layout. {why.removesuffix('.')}"
            remedy = "Transition it from UNDEFINED after that, and write it anew."
        elif state.layout == Layout.UNDEFINED:
            truth = (
                "an acquired image's layout is unknown"
                if part.name in self._path.swapchain_images
                else "it has no layout yet"
            )
            remedy = self._first_layout(part.name, layout, state, overwrites)
        else:
            who = f"{self._place(state.entered)} leaves it" if state.entered else "it starts"
            truth, remedy = f"{who} in {state.layout}", f"Transition it to {layout} first."
            if verb == "expects":
                remedy = f"Name {state.layout} here, or transition it first."
        text = f"{verb} {part_text(self._path, part)} in {layout}, but {truth}. {remedy}"
        self.report(Problem(rule, text, part.name), state.release.origin if state.release else state.entered)

    def unreleased(self, placed: Placed, entry: Entry, part: Region, release: Release | None) -> None:
        assert placed.submit
        legacy = is_legacy(self._path, placed.submit)
        rule = "vkQueueSubmit-pSubmits-02207" if legacy else "vkQueueSubmit2-commandBuffer-03879"
        text = f"acquires {part_text(self._path, part)} from {entry.src_queue}, but "
        if release:
            text += (
                f"the release in {self._place(release.origin)} differs. "
                "Give both the same range, queues and layouts."
            )
        else:
            text += f"nothing has released it. Submit the same barrier to {entry.src_queue} first."
        self.report(Problem(rule, text, part.name), release.origin if release else None)
