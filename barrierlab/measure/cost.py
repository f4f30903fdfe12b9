"""From the bursts of live timing to what the open path costs against its baseline."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from barrierlab.measure import stats
from barrierlab.measure.report import percent
from barrierlab.measure.results import Time
from barrierlab.measure.stats import Ratio
from barrierlab.measure.turns import BASELINE, OWN, Burst

_KEPT_RUNS = 16
# The window judges again after every run. A minute holds about this many verdicts with little in common,
# and they share the false calls as a campaign's comparisons do.
LEVEL = stats.confidence(10)

Round = dict[int, Burst]  # by slot


@dataclass(frozen=True)
class Figure:
    """One of the three times, in microseconds."""

    own: float
    baseline: float | None = None
    ratio: Ratio | None = None

    def verdict(self, baseline: str | None = None) -> str | None:
        """Such as "+21.3% ± 0.4% against ok". None until there are enough runs."""
        ratio = self.ratio
        if ratio is None or ratio.interval is None:
            return None
        if not ratio.separated:
            return "cannot be told apart" + (f" from {baseline}" if baseline else "")
        change, margin = 100 * (ratio.value - 1), 100 * (ratio.interval[1] - ratio.value)
        digits = 0 if margin >= 1 and abs(change) >= 10 else 1 if abs(change) >= 0.1 else 2
        margin = max(1, math.ceil(margin * 10**digits)) / 10**digits
        text = f"{change:+,.{digits}f}% ± {margin:,.{digits}f}%".replace("-", "−")
        return text + (f" against {baseline}" if baseline else "")

    @property
    def doubt(self) -> str:
        """How large a difference could have gone unseen."""
        ratio = self.ratio
        if ratio is None or ratio.separated or ratio.detectable is None:
            return ""
        return f"could detect {percent(ratio.detectable)}"


def typical_figures(rounds: Sequence[Round]) -> dict[Time, Figure]:
    """Each path's typical burst. A time is left out where the open path lacks it."""

    def typical(slot: int, time: Time) -> float | None:
        values = [each[slot].times[time] for each in rounds if slot in each and time in each[slot].times]
        return stats.typical(values) if values else None

    return {
        time: Figure(own, typical(BASELINE, time)) for time in Time if (own := typical(OWN, time)) is not None
    }


class Estimate:
    """Takes bursts as they come. `figures` rests on the latest runs that have ended."""

    def __init__(self, period_us: float = 0.0) -> None:
        """`period_us` is that of the device's timestamps."""
        self._period_us = period_us
        self.figures: dict[Time, Figure] = {}
        self.runs = 0  # that have ended
        self._round: Round = {}
        self._run: list[Round] = []
        self._ended: list[dict[Time, Figure]] = []
        self._ticks: dict[Time, float] = {}

    def interrupt(self) -> None:
        """A round is dropped if something else used the device in the middle of it, or time has passed."""
        self._round = {}

    def add(self, bursts: Iterable[Burst], paths: int) -> list[Round]:
        """Returns the rounds that these bursts complete."""
        complete = []
        for burst in bursts:
            if self._run and burst.run != self._run[0][OWN].run:
                self._end_run()
            for time, tick in burst.ticks.items():
                if tick:
                    self._ticks[time] = min(tick, self._ticks.get(time, tick))
            self._round = {slot: other for slot, other in self._round.items() if other.round == burst.round}
            self._round[burst.slot] = burst
            if len(self._round) == paths:
                complete.append(self._round)
                self._run.append(self._round)
        if complete and not self._ended:
            self.figures = typical_figures(self._run)
        return complete

    def _end_run(self) -> None:
        rounds, self._run = self._run, []
        self.runs += 1
        run = {}
        for time, figure in typical_figures(rounds).items():
            turns = [(r[BASELINE].times[time], r[OWN].times[time]) for r in rounds if _has_both(r, time)]
            run[time] = Figure(figure.own, figure.baseline, stats.ratio_of_turns(turns))
        self._ended.append(run)
        if len(self._ended) == _KEPT_RUNS + 2:
            del self._ended[:2]  # a run stays with its mirror image
        self.figures = {time: self._figure(time, [each[time] for each in self._ended]) for time in run}

    def _figure(self, time: Time, runs: Sequence[Figure]) -> Figure:
        own = stats.typical([run.own for run in runs])
        ratios = [run.ratio.value for run in runs if run.ratio]
        if not ratios:
            return Figure(own)
        baseline = stats.typical([run.baseline for run in runs if run.baseline])
        tick = self._ticks.get(time, self._period_us if time == Time.GPU else 0.0)
        return Figure(own, baseline, stats.compare_in_turns(ratios, LEVEL, tick / baseline))


def _has_both(round: Round, time: Time) -> bool:
    return all(slot in round and time in round[slot].times for slot in (OWN, BASELINE))
