"""Edits of a path's synchronization, such as people make: some harmless, most of them mistakes."""

from collections.abc import Callable, Iterator
from random import Random
from typing import TypeVar

from barrierlab.analysis.findings import Kind
from barrierlab.analysis.validity.masks import valid_accesses
from barrierlab.path import edits
from barrierlab.path import steps as ops
from barrierlab.path.commands.passes import SubpassDependency
from barrierlab.path.mentions import Keys, value_at
from barrierlab.path.model import Path
from barrierlab.path.parts import Entry, Masks, Ref
from barrierlab.spec.enums import Aspect
from barrierlab.spec.names import bits, core
from barrierlab.spec.scopes import ACCESS_SHORTHANDS, CORE_ACCESSES, STAGE_SHORTHANDS, WRITES
from barrierlab.spec.tables import Access, Stage
from tools.comparison.work import HALF

M = TypeVar("M", bound=Masks)
Site = tuple[ops.Step, Keys]  # a barrier entry or a subpass dependency

MISTAKEN_SHARE = 0.85
_STAGES = [stage for stage in core(Stage) if "TESSELLATION" not in str(stage.name) and stage != Stage.HOST]
_MORE_STAGES = [
    *(Stage.TESSELLATION_CONTROL_SHADER, Stage.TESSELLATION_EVALUATION_SHADER),
    *(Stage.TASK_SHADER_EXT, Stage.MESH_SHADER_EXT, Stage.RAY_TRACING_SHADER_KHR),
    *(Stage.ACCELERATION_STRUCTURE_BUILD_KHR, Stage.ACCELERATION_STRUCTURE_COPY_KHR),
]


def mutated(path: Path, random: Random, is_valid: Callable[[Path], bool], extended: bool = False) -> Path:
    """Restyles a path up to twice, and then mostly makes a mistake. It stays within valid usage."""
    mutator = _Mutator(random, extended)
    wanted = [mutator.restyled] * random.randrange(3)
    if random.random() < MISTAKEN_SHARE:
        wanted += [mutator.mistaken] * random.choice([1] * 19 + [2])
    for edit in wanted:
        tries = (edit(path) for _ in range(6))
        path = next((new for new in tries if new and new != path and is_valid(new)), path)
    return path


def _sites(path: Path) -> Iterator[Site]:
    for step in path.all_steps:
        for field in ("barriers", "dependencies"):
            yield from ((step, (field, index)) for index in range(len(getattr(step, field, ()))))


def _guards(masks: Masks, side: str) -> Kind | None:
    """The hazard that breaking one side of the masks is likely to bring. A transition is a write."""
    transitions = isinstance(masks, SubpassDependency) or getattr(masks, "transitions", False)
    if side == "dst" and (transitions or masks.src_access):
        return Kind.WAW if masks.dst_access & WRITES else Kind.RAW
    if masks.src_access:
        return Kind.WAW if masks.dst_access & WRITES or transitions else Kind.RAW
    return Kind.WAR if masks.src_stage not in (Stage.NONE, masks.dst_stage) else None


def _with_stage(masks: M, side: str, stage: Stage) -> M:
    access = getattr(masks, f"{side}_access") & valid_accesses(stage)
    return masks.but(**{f"{side}_stage": stage, f"{side}_access": access})


def _replaced(path: Path, site: Site, *new: Masks) -> Path:
    step, (field, index) = site
    old = value_at(step, (field,))
    held = (*old[: int(index)], *new, *old[int(index) + 1 :])
    if not held and isinstance(step, ops.Barrier):
        return edits.delete(path, {step.id})
    return edits.set_value(path, step.id, (field,), held)


class _Mutator:
    def __init__(self, random: Random, extended: bool) -> None:
        self.random, self.extended = random, extended
        self.stages = [*_STAGES[:1], *_MORE_STAGES * extended, *_STAGES[1:]]

    def restyled(self, path: Path) -> Path | None:
        """The same dependency or a stronger one, written another way."""
        random, sites = self.random, list(_sites(path))
        if not sites:
            return None
        site = step, keys = random.choice(sites)
        masks, side, way = value_at(step, keys), random.choice(["src", "dst"]), random.randrange(6)
        stage, access = getattr(masks, f"{side}_stage"), getattr(masks, f"{side}_access")
        if way < 2:
            wider = [short for short, named in STAGE_SHORTHANDS.items() if stage & named] or [
                Stage.ALL_COMMANDS
            ]
            short = random.choice(wider)
            return _replaced(
                path, site, masks.but(**{f"{side}_stage": stage & ~STAGE_SHORTHANDS[short] | short})
            )
        if way == 2 and access:
            short_access = random.choice(
                [s for s, named in ACCESS_SHORTHANDS.items() if access & (named | s)]
            )
            wide = access & ~ACCESS_SHORTHANDS[short_access] | short_access
            return _replaced(path, site, masks.but(**{f"{side}_access": wide}))
        if not isinstance(step, ops.Barrier):
            return None
        if way == 3:
            return self._chained(path, site, random.choice(self.stages[1:-3]), None)
        if way == 4 and masks.resource and masks.resource.name == "ds" and not masks.src_queue:
            halves = (masks.resource.but(aspect=aspect) for aspect in (Aspect.DEPTH, Aspect.STENCIL))
            return _replaced(path, site, *(masks.but(resource=half) for half in halves))
        return edits.set_value(path, step.id, ("api",), random.choice(["legacy", "sync2"]))

    def _chained(self, path: Path, site: Site, link: Stage, second_link: Stage | None) -> Path | None:
        """One barrier as two, which meet in `link` unless the second is given another."""
        entry: Entry = value_at(*site)
        if entry.src_queue:
            return None
        first = Entry(src_stage=entry.src_stage, src_access=entry.src_access, dst_stage=link)
        path = _replaced(path, site, entry.but(src_stage=second_link or link, src_access=Access.NONE))
        section, index = edits.locate(path, site[0].id)
        return edits.insert(path, index, [ops.Barrier(barriers=(first,))], section)

    def mistaken(self, path: Path) -> Path | None:
        random, sites = self.random, list(_sites(path))
        if not sites or random.random() < (0.2 if self.extended else 0.03 if path.queues else 0.08):
            return self._between_submits(path)
        kind = random.choices([Kind.RAW, Kind.WAR, Kind.WAW], [3, 12, 1])[0]
        sides = [
            (site, side)
            for site in sites
            for side in ("src", "dst")
            if _guards(value_at(*site), side) == kind
        ]
        if not sides:
            return None
        site, side = random.choice(sides)
        step, masks, way = site[0], value_at(*site), random.randrange(11)
        stage, access = getattr(masks, f"{side}_stage"), getattr(masks, f"{side}_access")
        if way < 3:
            return _replaced(path, site, _with_stage(masks, side, random.choice(self.stages)))
        if way == 3 and stage:
            return _replaced(path, site, _with_stage(masks, side, stage & ~random.choice(bits(stage))))
        if way < 6 and access:
            other = (
                random.choice([Access.NONE, *bits(valid_accesses(stage) & CORE_ACCESSES)])
                if way == 5
                else Access.NONE
            )
            changed = access & ~random.choice(bits(access)) | other
            return _replaced(path, site, masks.but(**{f"{side}_access": changed}))
        if way == 6 and isinstance(step, ops.Barrier):
            return self._chained(path, site, random.choice(self.stages), random.choice(self.stages))
        if way == 7 and isinstance(masks, Entry) and not masks.transitions and path.buffers:
            other_part = Ref(
                name=random.choice(list(path.buffers)), offset=random.choice([0, HALF]), size=HALF
            )
            return _replaced(path, site, masks.but(resource=other_part))
        if way == 8 and not isinstance(step, ops.BeginRenderPass):
            section, index = edits.locate(path, step.id)
            if index and isinstance(earlier := getattr(path, section)[index - 1], ops.Barrier):
                return (
                    edits.merge_barriers(path, {earlier.id, step.id})
                    if isinstance(step, ops.Barrier)
                    else None
                )
            return edits.move(path, {step.id}, max(index - 1, 0), section)
        return _replaced(path, site)

    def _between_submits(self, path: Path) -> Path | None:
        random = self.random
        waits = [step for step in path.all_steps if isinstance(step, ops.HostWait | ops.WaitIdle)]
        semaphores = [
            (step, field, index)
            for step in path.steps
            if isinstance(step, ops.Submit)
            for field in ("wait", "signal")
            for index in range(len(getattr(step, field)))
        ]
        if waits and random.random() < 0.4:
            return edits.delete(path, {random.choice(waits).id})
        if not semaphores:
            return path.but(frames_in_flight=2) if not path.setup and random.random() < 0.1 else None
        step, field, index = random.choice(semaphores)
        if self.extended and field == "wait" and (value := step.wait[index].value) and random.random() < 0.4:
            return edits.set_value(path, step.id, (field, index, "value"), value - 1)
        if field == "wait" and random.random() < 0.3:
            return edits.set_value(path, step.id, (field,), step.wait[:index] + step.wait[index + 1 :])
        return edits.set_value(path, step.id, (field, index, "stage"), random.choice(self.stages))
