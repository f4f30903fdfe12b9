"""A valid random path for each seed: work, split over submits and queues, synchronized and then mutated."""

from collections.abc import Sequence
from random import Random

from barrierlab.analysis.check import analyze
from barrierlab.analysis.validity import check
from barrierlab.path.model import Path
from tools.comparison.draft import FRAME_THEMES, Draft
from tools.comparison.extended import THEMES
from tools.comparison.mutate import mutated

_TANGLED_SHARE = 0.2


def is_valid(path: Path) -> bool:
    return not any(finding.kind.is_fault for finding in check(path))


def synchronized(random: Random, themes: Sequence[str] = ()) -> Path:
    """A valid path, meant to be free of hazards. Drafts that read what they discard are passed over."""
    while not is_valid(path := Draft(random, themes).path):
        pass
    return path


def generate(seed: int, index: int, extended: bool = False) -> Path:
    """Path `index` of a seed. It does not depend on the paths before it.

    An `extended` one has two themes of work, and half of them one of the frame. Drawing anew keeps those.
    """
    random, themes = Random(f"{seed}/{index}"), []
    if extended:
        themes = random.sample(list(THEMES), 2) + random.sample(FRAME_THEMES, random.randrange(2))

    def drawn() -> Path:
        return mutated(synchronized(random, themes), random, is_valid, extended)

    path = drawn()
    # Of several hazards the layer hides some, and then less is compared. So most such paths are drawn anew.
    while len(analyze(path, waste=False).faults_as_stated) > 1 and random.random() > _TANGLED_SHARE:
        path = drawn()
    return path.but(title=f"Random path {index} of seed {seed}", about=", ".join(themes))
