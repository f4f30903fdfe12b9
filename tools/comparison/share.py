"""One process's share of a long run."""

import pathlib

from barrierlab.path.model import Path
from barrierlab.path.writer import save
from barrierlab.runtime.worker.client import Worker
from tools.comparison.generate import generate
from tools.comparison.shrink import shrink
from tools.comparison.trial import Failure, Outcome, Trial

_MOST_SHRUNK = 5  # of one share: shrinking a path costs as much as judging a hundred


def smallest(worker: Worker, path: Path, failure: Failure) -> Path:
    """A small path that fails the same check, with what it shows as its `about`."""
    trial = Trial(worker, thorough=failure.check != "syncval")

    def shown(candidate: Path) -> list[str]:
        return [other.text for other in trial.judge(candidate).failures if other.check == failure.check]

    small = shrink(path, lambda candidate: bool(shown(candidate)))
    return small.but(about="\n".join(shown(small) or [failure.text]))


def judge_share(
    seed: int, extended: bool, device: str | None, thorough: bool, out: pathlib.Path, numbers: range
) -> list[tuple[Outcome, pathlib.Path | None]]:
    """Each outcome, with the file that a failing path was written to."""
    judged: list[tuple[Outcome, pathlib.Path | None]] = []
    with Worker(device=device) as worker:
        trial = Trial(worker, thorough)
        for number in numbers:
            path = generate(seed, number, extended)
            outcome, file = trial.judge(path), None
            if outcome.failures:
                out.mkdir(parents=True, exist_ok=True)
                file = out / f"{seed}-{number}.toml"
                shrunk = sum(earlier is not None for _, earlier in judged)
                save(smallest(worker, path, outcome.failures[0]) if shrunk < _MOST_SHRUNK else path, file)
            judged.append((outcome, file))
    return judged
