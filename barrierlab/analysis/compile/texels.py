"""Narrows the accesses to part of a subresource to the cells of their texels.

Which cells those are depends on the other regions of the same image, so it is settled once all are known.
"""

from collections import defaultdict

from barrierlab.analysis.compile.memory_access import MemoryAccess
from barrierlab.path.aliasing import Aliasing
from barrierlab.path.memory import ImageRange, Resources, Span, row_edges, texel_spans


class TexelGrid:
    def __init__(self, path: Resources, aliasing: Aliasing) -> None:
        self._path, self._space = path, aliasing.space
        self._waiting: list[MemoryAccess] = []
        self._edges: dict[str, list[int]] = {}  # of the bands in each address space
        self._spans: dict[ImageRange, tuple[Span, ...]] = {}

    def noted(self, accesses: list[MemoryAccess]) -> list[MemoryAccess]:
        """Until they are settled, the accesses hold their whole subresources."""
        self._waiting += (a for a in accesses if type(a.part) is ImageRange and a.part.box)
        return accesses

    def settle(self) -> bool:
        """Returns False where the new regions would move cells that were given out before."""
        path, waiting = self._path, list(self._waiting)
        parts = {a.part for a in waiting if isinstance(a.part, ImageRange)} - self._spans.keys()
        wanted: defaultdict[str, set[int]] = defaultdict(set)
        for part in parts:
            wanted[self._space(part.name)] |= row_edges(path, part)
        for name, edges in wanted.items():
            if not edges.issubset(self._edges.setdefault(name, sorted(edges))):
                return False
        self._spans.update(
            (part, texel_spans(path, part, self._edges[self._space(part.name)])) for part in parts
        )
        for access in waiting:
            self.narrowed(access)
        del self._waiting[: len(waiting)]
        return True

    def narrowed(self, access: MemoryAccess) -> MemoryAccess:
        """For an access that is made later, to the same texels as one that was settled."""
        if type(access.part) is ImageRange and access.part.box:
            access.spans = self._spans.get(access.part, access.spans)
        return access
