"""Analyzes a path: gives its findings, follows edits, and answers the views' questions."""

import threading
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property

from barrierlab.analysis import certainty, views
from barrierlab.analysis.compile.frame import Frame, steps_with_other_masks
from barrierlab.analysis.compile.records import FrameAccess
from barrierlab.analysis.explain import verdicts
from barrierlab.analysis.explain.by_site import with_site_advice
from barrierlab.analysis.findings import Finding, Kind, Report, StepAccess
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.hazards.search import is_ordered
from barrierlab.analysis.hints import Hints, LayoutHints, MaskHints, image_range_at, layout_hints
from barrierlab.analysis.sites import Sites
from barrierlab.analysis.waste.blind_spots import trials_for_advice
from barrierlab.analysis.waste.by_site import waste_by_site
from barrierlab.analysis.waste.surplus import waste as find_waste
from barrierlab.analysis.waste.trials import Trials
from barrierlab.path.glsl import foreign_steps
from barrierlab.path.mentions import Keys
from barrierlab.path.model import Path

_FOR_WRITTEN_PATHS = ("offset-alignment",)  # a program asks its device, and a capture shows that one
_OUTLIVES_MODEL = {"path", "_frames", "_lock", "_unread", "follows_edit", "_verdict", "_with_waste"}


class Analysis:
    """Steps are named by id. `frames` is the least number of frames to play.

    `unread` holds the steps whose GLSL was not compared with their declared uses: by default all that have
    GLSL of the user's own.

    Waste and hints try other masks on the model and put them back, so every question takes a lock.
    """

    def __init__(
        self,
        path: Path,
        frames: int = 1,
        unread: Collection[int] | None = None,
        earlier: Frame | Model | None = None,
    ) -> None:
        """`earlier` is of the path before an edit. A model is taken over if only masks were edited."""
        self.path, self._frames, self._lock = path, frames, threading.RLock()
        self._unread = {step.id for step in foreign_steps(path)} if unread is None else unread
        steps = steps_with_other_masks(earlier.path, path) if isinstance(earlier, Model) else None
        self.follows_edit = steps is not None
        if isinstance(earlier, Model) and steps is not None:
            self._frame, self._model = earlier.frame, earlier
            earlier.set_masks(path, steps)
        else:
            self._frame = Frame(path, earlier.frame if isinstance(earlier, Model) else earlier)

    def edited(self, path: Path, unread: Collection[int] | None = None) -> "Analysis":
        """The analysis after an edit. One of masks alone is judged only where it can have an effect.

        The new analysis may take this one's model over, and this one makes another if it is asked again.
        """
        earlier = self.__dict__.get("_frame")
        if "_model" in self.__dict__ and self._lock.acquire(blocking=False):
            earlier, self.follows_edit = self._model, False
            for name in self.__dict__.keys() - _OUTLIVES_MODEL:
                del self.__dict__[name]
            self._lock.release()
        return Analysis(path, self._frames, unread, earlier)

    @cached_property
    def _frame(self) -> Frame:
        return Frame(self.path)

    @cached_property
    def _model(self) -> Model:
        return Model(self._frame, self._frames)

    @cached_property
    def _sites(self) -> Sites:
        return Sites(self.path)

    @cached_property
    def _for_advice(self) -> Model:
        """Which of two barriers is called needless depends on the chains found, so edits must not show."""
        return Model(self._frame, self._frames) if self.follows_edit else self._model

    @cached_property
    def _unmerged(self) -> Model:
        return Model(self._frame, self._frames, merge=False)

    @cached_property
    def _trials(self) -> Trials:
        advice = self.advice_trials
        return advice if advice and not advice.has_blind_spots else Trials(self._for_advice)

    @cached_property
    def advice_trials(self) -> Trials | None:
        """None while there is a fault: what protects nothing then may be just what needs mending."""
        if self._verdict.faults:
            return None
        doubtful = [
            step for finding in self._verdict.possible_faults for step in (finding.first, finding.second)
        ]
        return trials_for_advice(self._for_advice, {*self._unread, *filter(None, doubtful)})

    @cached_property
    def _hints(self) -> Hints:
        return Hints(self._trials, self.advice_trials, self._with_waste.of_kind(Kind.WASTE))

    @cached_property
    def _two_frames(self) -> Model:
        """Layouts and safe conflicts reach from frame to frame even where no hazard can."""
        enough = self._model.timeline.frames > 1 or not self.path.repeat
        return self._unmerged if enough else Model(self._frame, 2, merge=False)

    @cached_property
    def _verdict(self) -> Report:
        model = self._model
        found = [*model.invalid, *verdicts.hazards(model), *verdicts.unclear_chains(model)]
        found += verdicts.shared_aspects(model)
        if model.path.has_gaps or self._unread or model.frame.has_upper_bounds:
            is_guess = certainty.rests_on_guess(model.frame, self._unread, model)
            found = [replace(finding, certain=False) if is_guess(finding) else finding for finding in found]
        if self.path.sites:
            found = [finding for finding in found if finding.rule not in _FOR_WRITTEN_PATHS]
            found = with_site_advice(model, self._sites, found)
        gaps = list(certainty.gaps(model.frame, self._unread))
        unchecked = certainty.unchecked(gaps, sum(not finding.certain for finding in found))
        found.sort(key=lambda finding: (not finding.is_fault, not finding.kind.is_fault))
        return Report((*self._labelled(found), *gaps, *certainty.approximations(self.path)), unchecked)

    def _labelled(self, findings: list[Finding]) -> Iterator[Finding]:
        """A step's debug label is how its program knows it."""
        labels = self.path.labels() if findings else {}

        def labelled(finding: Finding) -> Finding:
            steps = filter(labels.__contains__, dict.fromkeys((finding.first or 0, finding.second or 0)))
            said = ", ".join(f'{self._model.places[id]} is "{labels[id]}"' for id in steps)
            return replace(finding, text=f"{finding.text} (Labels: {said}.)") if said else finding

        return map(labelled, findings) if labels else iter(findings)

    @cached_property
    def _with_waste(self) -> Report:
        verdict, trials = self._verdict, self.advice_trials
        if trials is None:
            return verdict
        found = waste_by_site(trials, self._sites) if self.path.sites else find_waste(trials)
        return replace(verdict, findings=(*verdict.findings, *self._labelled(found)))

    def report(self, waste: bool = True) -> Report:
        with self._lock:
            return self._with_waste if waste else self._verdict

    def arcs(self) -> tuple[views.Arc, ...]:
        """Each access with its nearest conflicts, safe or broken."""
        with self._lock:
            return views.arcs(self._model)

    def why(
        self,
        first: int,
        second: int,
        resource: str | None = None,
        frames_apart: int | None = None,
        kind: Kind | None = None,
    ) -> tuple[views.Reason, ...]:
        """The chain that protects two steps from each other. Empty if they have no safe conflict."""
        with self._lock:
            reasons = views.why(self._unmerged, first, second, resource, frames_apart, kind)
            return reasons or views.why(self._two_frames, first, second, resource, frames_apart, kind)

    def history(self, resource: str) -> tuple[views.Visit, ...]:
        with self._lock:
            return views.history(self._unmerged, resource)

    def sides(self, step: int) -> tuple[StepAccess, ...]:
        with self._lock:
            return views.sides(self._model, step)

    def scopes(self, step: int, keys: Keys = ()) -> views.Scopes | None:
        """Of one entry, wait, signal or dependency of a step, or without `keys` of them all."""
        with self._lock:
            return views.scopes_of(self._unmerged, step, keys)

    def hints(self, step: int, keys: Keys) -> MaskHints:
        with self._lock:
            return self._hints.mask(step, keys)

    def layout_hints(self, step: int, keys: Keys) -> LayoutHints:
        with self._lock:
            has_image = image_range_at(self._model, step, keys) is not None
            return layout_hints(self._two_frames if has_image else self._model, step, keys)

    @property
    def accesses(self) -> list[FrameAccess]:
        """Every access of setup and of the frames played, in one legal order of execution."""
        return self._unmerged.timeline.accesses

    def ordered(self, first: FrameAccess, second: FrameAccess) -> bool:
        """Whether one access is sure to be executed before another, whatever becomes of its memory."""
        with self._lock:
            return is_ordered(self._unmerged.graph, first, second)

    def steps_ordered(self, first: int, second: int, frames_apart: int = 0) -> bool:
        """Whether some access of one step is ordered before some access of another."""
        earlier, later = (self._unmerged.by_step.get(step, ()) for step in (first, second))
        pairs = (
            (a, b) for a in earlier for b in later if b.frame - max(a.frame, min(b.frame, 0)) == frames_apart
        )
        return any(self.ordered(a, b) for a, b in pairs)


def analyze(path: Path, waste: bool = True, unread: Collection[int] | None = None) -> Report:
    return Analysis(path, unread=unread).report(waste)
