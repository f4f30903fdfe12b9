"""Any other Vulkan command, with the accesses that its author declares. It is analyzed, and never run."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Annotated, Any, Literal, Self

from barrierlab.path.commands.base import Operand, Picker, Role, Usage, Work, ref_text
from barrierlab.path.fields import AccessMask, Many, Names, StageMask
from barrierlab.path.memory import Resources
from barrierlab.path.mentions import Keys
from barrierlab.path.parts import Ref
from barrierlab.path.schemas import Bounds
from barrierlab.spec.names import bits, mask_text
from barrierlab.spec.scopes import CORE_ACCESSES, WRITES, access_scope, can_occur, spelled_out
from barrierlab.spec.tables import Access, Layout, Stage


class DeclaredAccess(Ref):
    """A range, and each stage and way in which it is accessed. An image is in GENERAL, without `layout`."""

    stage: StageMask
    access: AccessMask


@cache
def _usages(stages: Stage, accesses: Access) -> list[Usage]:
    """A shorthand stands for its members outside extensions, and in each stage reads come before writes."""
    pairs = sorted(
        access_scope(spelled_out(stages), accesses), key=lambda pair: (bool(pair[1] & WRITES), pair)
    )
    by_stage: dict[Stage, tuple[Access, ...]] = {}
    for stage, access in pairs:
        if access & (CORE_ACCESSES | accesses):
            by_stage[stage] = (*by_stage.get(stage, ()), access)
    return [Usage(Role.DECLARED, stage, own, Layout.GENERAL) for stage, own in by_stage.items()]


class Command(Work):
    """Any other command, such as a video decode, with the accesses that you declare. It is not run."""

    anywhere = True
    op: Literal["command"] = "command"
    name: Annotated[str, Bounds(max_length=200, pattern=r"^[A-Za-z_]\w*$")]
    accesses: Annotated[
        tuple[Annotated[DeclaredAccess, Names("resource")], ...], Many, Bounds(max_length=4096)
    ] = ()

    def command(self, path: Resources) -> str:
        return self.name

    def detail(self) -> str:
        sides = ([a for a in self.accesses if bool(a.access & WRITES) == writes] for writes in (False, True))
        return f"{self.name} {' > '.join(', '.join(map(ref_text, side)) for side in sides if side)}".strip()

    @classmethod
    def new(cls, pick: Picker) -> Self:
        written = DeclaredAccess(
            name=pick.target("buffers").name, stage=Stage.COPY, access=Access.TRANSFER_WRITE
        )
        return cls(name="vkCmdCopyMemoryIndirectKHR", accesses=(written,))

    def operands(self, path: Resources) -> Iterable[Operand]:
        return [
            (usage, (each,), None) for each in self.accesses for usage in _usages(each.stage, each.access)
        ]

    def problems(self, path: Any) -> Iterator[tuple[Keys, str]]:
        """A declaration that yields no access would look clean."""
        for index, each in enumerate(self.accesses):
            stray = [bit for bit in bits(each.access) if not can_occur(bit, each.stage)]
            if each.stage & Stage.HOST:
                yield (
                    ("accesses", index, "stage"),
                    "a recorded command cannot access memory in the HOST stage.",
                )
            elif stray or not _usages(each.stage, each.access):
                access = mask_text(stray[0] if stray else each.access)
                yield (
                    ("accesses", index),
                    f"{access} is not an access that occurs in {mask_text(each.stage)}.",
                )
