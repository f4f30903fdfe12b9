"""Finds with no trial the bits that a barrier cannot lose: those of pairs that nothing else lies between."""

from bisect import bisect_right
from collections import Counter
from functools import cache
from math import inf

from barrierlab.analysis.compile.records import Dependency, MaskSite
from barrierlab.analysis.compile.scopes import Bits, Form
from barrierlab.analysis.hazards.model import Model

_BARRIER = Form.BARRIER
_bits = cache(Bits)


class Indispensable:
    """Leaves out the sites that are dropped when it is made. Its answers hold while masks only narrow."""

    def __init__(self, model: Model) -> None:
        self._dependents = model.dependents
        live = [d for d in model.graph.dependencies if not d.src_site or d.src_site.stated is not None]
        times = [-inf, *(dependency.src_time for dependency in live), inf]
        # When the dependencies before and after its call begin, and whether the call has other entries.
        self._gaps: dict[Dependency, tuple[float, float, bool]] = {}
        for at, dependency in enumerate(live):
            start, own, end = times[at : at + 3]
            if start < own < end:
                self._gaps[dependency] = start, end, False
            elif start < own:
                call = live[at : bisect_right(times, own, at) - 1]
                copies, gap = Counter(entry.copy for entry in call), (start, times[at + len(call) + 1], True)
                if None not in copies:  # entries for other resources order execution, but cover no write
                    self._gaps.update((entry, gap) for entry in call if copies[entry.copy] == 1)

    def of(self, site: MaskSite, any_will_do: bool = False) -> tuple[Bits, bool]:
        """The bits, and whether they are enough for all the pairs that the site protects."""
        src = written = dst = shown = 0
        asked_src = asked_written = asked_dst = asked_shown = 0
        is_direct = not site.by_region
        for dependency in site.dependencies if site.form is _BARRIER else ():
            start, end, has_others = self._gaps.get(dependency, (inf, inf, False))
            alone, runs_on = ((dependency,),), dependency.src_on
            for pair in self._dependents[dependency]:
                first, second = pair.first, pair.second
                is_between = start <= first.time and second.time < end
                if any_will_do and not is_between:
                    continue
                a, b = first.memory, second.memory
                in_stages = a.stage_bit and b.stage_bit and first.runs_on is second.runs_on is runs_on
                if not in_stages or pair.chains != alone or pair.other_aspect:
                    is_direct = False
                    continue
                asked_src |= a.stage_bit
                asked_dst |= b.stage_bit
                if a.writes:
                    asked_written |= a.access._value_
                    asked_shown |= b.access._value_
                if is_between and (not has_others or (a.writes and first.copy == second.copy)):
                    if any_will_do:
                        return _bits(a.stage_bit), False
                    src |= a.stage_bit
                    dst |= b.stage_bit
                    if a.writes:
                        written |= a.access._value_
                        shown |= b.access._value_
        needed = _bits(src, written, dst, shown)
        return needed, is_direct and src != 0 and needed == (asked_src, asked_written, asked_dst, asked_shown)
