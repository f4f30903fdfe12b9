"""Finds with no trial the bits that a barrier cannot lose: those of pairs that nothing else lies between."""

from bisect import bisect_right
from collections import Counter
from functools import cache
from itertools import pairwise
from math import inf

from barrierlab.analysis.compile.records import Dependency, MaskSite, Pair
from barrierlab.analysis.compile.scopes import Bits, Form
from barrierlab.analysis.hazards.model import Model

_BARRIER = Form.BARRIER
_bits = cache(Bits)
_NO_GAP = inf, False


def _rests_on(dependency: Dependency, pair: Pair) -> bool:
    """Whether it alone is the chain between two accesses in stages of its queue."""
    a, b = pair.first, pair.second
    if a.runs_on is b.runs_on is dependency.src_on and a.memory.stage_bit and b.memory.stage_bit:
        return pair.chains == ((dependency,),) and not pair.other_aspect
    return False


def _needs_its_range(pair: Pair) -> bool:
    return pair.first.memory.writes and pair.first.copy == pair.second.copy


class Indispensable:
    """Leaves out the sites that are dropped when it is made. Its answers hold while masks only narrow."""

    def __init__(self, model: Model) -> None:
        self._dependents = model.dependents
        live = [d for d in model.graph.dependencies if not d.src_site or d.src_site.stated is not None]
        times = [-inf, *(dependency.src_time for dependency in live), inf]
        self._next = dict(pairwise(times))  # by the time of a call, that of the next one
        # When the dependencies before its call begin, and whether the call has other entries.
        self._gaps: dict[Dependency, tuple[float, bool]] = {}
        for at, (start, dependency, end) in enumerate(zip(times, live, times[2:], strict=False)):
            if start < (own := dependency.src_time) < end:
                self._gaps[dependency] = start, False
            elif start < own:
                call = live[at : bisect_right(times, own, at) - 1]
                copies = Counter(entry.copy for entry in call)
                if None not in copies:  # entries for other resources order execution, but cover no write
                    self._gaps.update((entry, (start, True)) for entry in call if copies[entry.copy] == 1)

    def note_dropped(self, site: MaskSite) -> None:
        """The call before a barrier that was dropped is alone as far as the one behind it."""
        for dependency in site.dependencies if site.form is _BARRIER else ():
            start, has_others = self._gaps.get(dependency, _NO_GAP)
            if start < inf and not has_others:
                self._next[start] = self._next[dependency.src_time]

    def is_needed(self, site: MaskSite) -> bool:
        """False leaves it open."""
        for dependency in site.dependencies if site.form is _BARRIER else ():
            start, has_others = self._gaps.get(dependency, _NO_GAP)
            for pair in self._dependents[dependency]:
                if start <= pair.first.time and pair.second.time < self._next[dependency.src_time]:  # noqa: SIM102
                    if _rests_on(dependency, pair) and (not has_others or _needs_its_range(pair)):
                        return True
        return False

    def of(self, site: MaskSite) -> tuple[Bits, bool]:
        """The bits, and whether they are enough for all the pairs that the site protects."""
        src = written = dst = shown = 0
        asked_src = asked_written = asked_dst = asked_shown = 0
        is_direct = not site.by_region
        for dependency in site.dependencies if site.form is _BARRIER else ():
            start, has_others = self._gaps.get(dependency, _NO_GAP)
            end = self._next.get(dependency.src_time, inf)
            for pair in self._dependents[dependency]:
                if not _rests_on(dependency, pair):
                    is_direct = False
                    continue
                a, b = pair.first.memory, pair.second.memory
                asked_src |= a.stage_bit
                asked_dst |= b.stage_bit
                if a.writes:
                    asked_written |= a.access._value_
                    asked_shown |= b.access._value_
                is_between = start <= pair.first.time and pair.second.time < end
                if is_between and (not has_others or _needs_its_range(pair)):
                    src |= a.stage_bit
                    dst |= b.stage_bit
                    if a.writes:
                        written |= a.access._value_
                        shown |= b.access._value_
        needed = _bits(src, written, dst, shown)
        return needed, is_direct and src != 0 and needed == (asked_src, asked_written, asked_dst, asked_shown)
