"""What a shader without SPIR-V is assumed to do with a resource."""

from barrierlab.path.parts import Entry
from barrierlab.spec.scopes import named_accesses, named_stages
from barrierlab.spec.tables import Access, Stage


class Guesses:
    """The barrier before a command says what its author thinks that it does. Lacking one, assume the most."""

    def __init__(self) -> None:
        self._granted: dict[str, tuple[Stage, Access]] = {}
        self._unsynchronized: set[str] = set()

    def written(self, name: str) -> None:
        self._granted.pop(name, None)
        self._unsynchronized.add(name)

    def barrier(self, entries: tuple[Entry, ...]) -> None:
        covered = set()
        for entry in entries:
            for name in (
                [entry.resource.name] if entry.resource else self._unsynchronized if entry.dst_access else []
            ):
                stages, accesses = self._granted.get(name, (Stage.NONE, Access.NONE))
                self._granted[name] = (
                    stages | named_stages(entry.dst_stage),
                    accesses | named_accesses(entry.dst_access),
                )
                covered.add(name)
        self._unsynchronized -= covered

    def in_stage(self, name: str, stage: Stage, bound_to: Stage, is_image: bool) -> bool:
        """Whether one of the stages that a descriptor is bound to is taken to use it."""
        meant = self._granted.get(name, (Stage.NONE, Access.NONE))[0] & bound_to
        if meant:
            return bool(stage & meant)
        return not is_image or stage == Stage.FRAGMENT_SHADER or not bound_to & Stage.FRAGMENT_SHADER

    def storage(self, name: str, stage: Stage) -> tuple[bool, bool]:
        """Whether it reads, and whether it writes. Draws seldom write storage."""
        accesses = self._granted.get(name, (Stage.NONE, Access.NONE))[1]
        reads, writes = (
            bool(accesses & Access.SHADER_STORAGE_READ),
            bool(accesses & Access.SHADER_STORAGE_WRITE),
        )
        if stage != Stage.COMPUTE_SHADER:
            return reads or not writes, writes and not reads
        return reads or not writes, writes or not reads
