"""Finds with no trial the bits that a barrier cannot lose: those of pairs that nothing else lies between."""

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
        by_time: dict[int, list[Dependency]] = {}
        for dependency in model.graph.dependencies:
            if not dependency.src_site or dependency.src_site.stated is not None:
                by_time.setdefault(dependency.src_time, []).append(dependency)
        times = [-inf, *by_time, inf]
        # When the dependencies before and after it begin, and whether its call has other entries.
        self._gaps: dict[Dependency, tuple[float, float, bool]] = {}
        for start, call, end in zip(times, by_time.values(), times[2:], strict=False):
            if len(call) == 1:
                self._gaps[call[0]] = start, end, False
            elif all(copies := Counter(entry.copy for entry in call)):
                # Entries for other resources order execution too, but do nothing for a write.
                self._gaps.update((entry, (start, end, True)) for entry in call if copies[entry.copy] == 1)

    def of(self, site: MaskSite) -> tuple[Bits, bool]:
        """The bits, and whether they are enough for all the pairs that the site protects."""
        src = written = dst = shown = 0
        asked_src = asked_written = asked_dst = asked_shown = 0
        is_direct = not site.by_region
        for dependency in site.dependencies if site.form is _BARRIER else ():
            start, end, has_others = self._gaps.get(dependency, (inf, inf, False))
            alone, runs_on = ((dependency,),), dependency.src_on
            for pair in self._dependents[dependency]:
                first, second = pair.first, pair.second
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
                if (
                    start <= first.time
                    and second.time < end
                    and (not has_others or (a.writes and first.copy == second.copy))
                ):
                    src |= a.stage_bit
                    dst |= b.stage_bit
                    if a.writes:
                        written |= a.access._value_
                        shown |= b.access._value_
        needed = _bits(src, written, dst, shown)
        return needed, is_direct and src != 0 and needed == (asked_src, asked_written, asked_dst, asked_shown)
