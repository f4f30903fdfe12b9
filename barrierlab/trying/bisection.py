"""Narrows full barriers to the sites that a test needs them at."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from barrierlab.capture.orders import Flag, Orders
from barrierlab.capture.symbols import symbolized
from barrierlab.errors import BadInput
from barrierlab.path.call_sites import CallStack
from barrierlab.path.model import Path
from barrierlab.trying.calls import Stack
from barrierlab.trying.notes import Notes
from barrierlab.trying.results import place
from barrierlab.trying.trial import Launcher, Options
from barrierlab.words import plural

REPEATS = 3
_REMEDIES = {
    "vkQueueSubmit": "wait at ALL_COMMANDS, and have the host wait for this",
    "vkCreateRenderPass": "full dependencies in this",
    "vkCmdPipelineBarrier": "the widest masks in this",
    "vkCmdPipelineBarrier2": "the widest masks in this",
}


@dataclass(frozen=True)
class Culprit:
    command: str
    stack: Stack

    @property
    def text(self) -> str:
        return f"{_REMEDIES.get(self.command, 'a full barrier before this')} {self.command}"


@dataclass(frozen=True)
class Bisection:
    verdict: str
    culprits: tuple[Culprit, ...] = ()
    runs: int = 0

    @property
    def status(self) -> int:
        """4 where the test cannot tell."""
        return 0 if self.culprits else 4

    def lines(self) -> Iterator[str]:
        yield self.verdict
        for culprit in self.culprits:
            yield from (f"  {place(culprit.stack)}", f"    It needs {culprit.text}.")

    def as_json(self) -> dict[str, Any]:
        needed = [
            {"command": one.command, "text": one.text, "sites": [vars(site) for site in one.stack]}
            for one in self.culprits
        ]
        return {
            "applied": needed,
            "skipped": [],
            "messages": {"before": None, "after": None},
            "gpu": dict.fromkeys(("ratio", "low", "high")),
            "bisect": {"verdict": self.verdict, "runs": self.runs, "needed": needed},
        }


def fewest(items: Sequence[int], passes: Callable[[list[int]], bool], given: Sequence[int] = ()) -> list[int]:
    """A part of `items` that passes together with `given`, and that can spare none. `given` alone fails."""
    if len(items) <= 1:
        return [*items]
    first, second = items[: len(items) // 2], items[len(items) // 2 :]
    for half in (first, second):
        if passes([*given, *half]):
            return fewest(half, passes, given)
    needed = fewest(first, passes, [*given, *second])
    return needed + fewest(second, passes, [*given, *needed])


def bisect(path: Path, test: Sequence[str], options: Options, tell: Callable[[str], None]) -> Bisection:
    """`test` runs the program, and exits 0 if all is well. It passes if it does so `options.runs` times."""
    launcher, runs, seen = Launcher(path, test, options), 0, list[Notes]()

    def passes(keys: list[int] | None) -> bool:
        nonlocal runs
        flags = Flag.STOP | Flag.SERIAL | (0 if keys is None else Flag.LISTED)
        tell(f"Testing with full barriers at {'all sites' if keys is None else plural(len(keys), 'site')}.")
        for _ in range(max(options.runs, 1)):
            with launcher.run(Orders(flags, dict.fromkeys(keys or (), ())), seconds=0) as run:
                runs += 1
                seen.extend([run.notes] * (keys is None))
                if not run.notes.devices:
                    said = f" It said:\n{launcher.tail}" * bool(launcher.tail)
                    raise BadInput(
                        f"{shlex.join(test)} made no Vulkan device under the lab's layer. A test must "
                        f"start the program, and may add to VK_INSTANCE_LAYERS but not replace it.{said}"
                    )
                if run.status != 0:
                    return False
        return True

    if passes([]):
        return Bisection("The test passes without full barriers, so there is nothing to narrow.", runs=runs)
    if not passes(None):
        return Bisection(
            "The test fails with full barriers too, so no barrier or wait that is missing explains it.",
            runs=runs,
        )
    sites = {key: site for notes in seen for key, site in notes.sites.items()}
    # A pass's dependencies and a host's wait hide many faults, so a barrier is the likelier answer.
    keys = fewest(sorted(sites, key=lambda key: not sites[key][0].startswith("vkCmd")), passes)
    if not passes(keys) or passes([]):
        return Bisection("The test does not give the same answer each time. Raise --runs.", runs=runs)
    stacks = symbolized({str(key): CallStack(stack=tuple(sites[key][1].values())) for key in keys})
    culprits = tuple(Culprit(sites[key][0], stacks[str(key)].stack) for key in keys)
    verdict = f"It is a synchronization bug, at {len(keys)} of {plural(len(sites), 'site')}."
    return Bisection(verdict, culprits, runs)
