"""Excuses conflicts between atomics, which are no data race: #memory-model-access-data-race.

Their order may still matter to the program. So an unordered pair stays as a note, and an ordered one keeps
its barrier from being called surplus.
"""

from collections.abc import Sequence

from barrierlab.analysis.compile.records import FrameAccess, Pair
from barrierlab.analysis.hazards.conflicts import Conflicts
from barrierlab.analysis.hazards.graph import Graph
from barrierlab.analysis.hazards.search import find_chain
from barrierlab.path.commands.base import Role


def _kind(access: FrameAccess) -> object:
    """Atomics of one kind meet the same dependencies, so the later stands for the earlier."""
    return (access.runs_on, access.memory.stage_bit) if access.memory.role is Role.ATOMIC else None


def with_atomics_excused(graph: Graph, accesses: Sequence[FrameAccess], pairs: list[Pair]) -> list[Pair]:
    """Where atomics of two kinds are unordered, neither answers for the other, so each is judged alone."""
    unordered = [p for p in pairs if p.chains is None and _kind(p.first) and _kind(p.second)]
    for pair in unordered:
        if chain := find_chain(graph, pair.first, pair.second, None, unclear=True):
            pair.chains, pair.other_aspect = (chain,), True  # order is all that they need
        else:
            pair.chains, pair.unclear = (), True
    if all(_kind(pair.first) == _kind(pair.second) for pair in unordered):
        return pairs
    found = {(pair.first, pair.second, pair.span): pair for pair in pairs}
    for kind in dict.fromkeys(filter(None, map(_kind, accesses))):
        for pair in Conflicts(graph, [access for access in accesses if _kind(access) in (None, kind)]).pairs:
            if bool(_kind(pair.first)) != bool(_kind(pair.second)):
                found.setdefault((pair.first, pair.second, pair.span), pair)
    return list(found.values())
