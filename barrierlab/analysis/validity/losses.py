"""The ways in which contents become undefined, each with its rule, its cause and its remedy."""

from typing import NamedTuple

from barrierlab.path.commands.base import Role


class Origin(NamedTuple):
    step: int
    frame: int


class Loss(NamedTuple):
    """Why contents are undefined. `why` is a sentence in which {step} stands for the origin."""

    rule: str
    why: str
    remedy: str
    origin: Origin | None = None
    certain: bool = True

    def at(self, origin: Origin) -> "Loss":
        return Loss(self.rule, self.why, self.remedy, origin, self.certain)


NEVER_WRITTEN = Loss(
    "never-written", "Nothing has written it: an image without `layout` starts undefined.", "Write it first."
)
FROM_UNDEFINED = Loss(
    "discarded-by-transition",
    "The transition from UNDEFINED in {step} discards them.",
    "Name the real old layout, or write it first.",
)
INITIAL_UNDEFINED = Loss(
    "discarded-by-initial-layout",
    "The initial layout UNDEFINED in {step} discards them.",
    "Name the real one, or clear it.",
)
DONT_CARE: dict[str, Loss] = {
    Role.LOAD: Loss(
        "discarded-by-load-op", "The load op DONT_CARE in {step} discards them.", "Load or clear it."
    ),
    Role.STORE: Loss("discarded-by-store-op", "The store op DONT_CARE of {step} discards them.", "Store it."),
}
STORE_NONE = Loss(
    "discarded-by-store-op",
    "The store op NONE of {step} discards them, as the pass writes to it.",
    "Store it.",
)
OTHER_LAYERS = Loss(
    "layers-not-drawn",
    "The draw in {step} writes layers past its first only if its shaders choose them, which the lab's "
    "do not.",
    "Clear the attachment, or draw each layer in a pass of its own.",
    certain=False,
)
NOT_ACQUIRED = Loss(
    "released-not-acquired",
    "Ownership is released in {step}, and nothing acquires it.",
    "Add the matching acquire barrier.",
)
ANY_IMAGE = Loss(
    "swapchain-not-drawn",
    "The image of {step} may be any of the swapchain's, with any contents.",
    "Draw to it first.",
)


ALIASED = "overwritten-by-alias"


def aliased(writer: str) -> Loss:
    return Loss(
        ALIASED,
        f"In {{step}}, a write or a transition of {writer} takes over the memory that they share.",
        "Read it before that, write it anew, or give the two separate memory.",
    )


def perhaps_aliased(writer: str) -> Loss:
    why = f"In {{step}}, a write of {writer} may take over the memory that they share."
    return aliased(writer)._replace(why=why, certain=False)


def started_in(reader: str) -> Loss:
    return Loss(
        ALIASED,
        f"In {{step}}, {reader} is assumed to hold its starting contents, and only one of two aliases can.",
        "Write it first, or give the two separate memory.",
    )


def not_transferred(owner: str, queue: str) -> Loss:
    return Loss(
        "no-ownership-transfer",
        f"In {{step}} it passes from {owner} to {queue}, another queue family, with no ownership transfer.",
        'Add a release and an acquire barrier, or declare it with `sharing = "concurrent"`.',
    )
