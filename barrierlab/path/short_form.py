"""Says what a step synchronizes in a programmer's words, such as "depth write > fragment sampled read".

Every bit has a word of its own, so different masks never read alike. A word is left out only where the
others imply it: "copy write" is COPY with TRANSFER_WRITE, and any other access beside COPY is named.
"""

from bisect import bisect
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from barrierlab.path import steps as ops
from barrierlab.path.describe import ref_text, step_detail
from barrierlab.path.legacy import as_issued, is_legacy
from barrierlab.path.mentions import Keys
from barrierlab.path.model import Path
from barrierlab.path.parts import Entry, Masks, SemaphoreUse
from barrierlab.path.records import Model
from barrierlab.spec.names import bits, without_vendor
from barrierlab.spec.scopes import FRAGMENT_TESTS
from barrierlab.spec.tables import Access, Layout, Stage

_STAGES = {
    Stage.VERTEX_ATTRIBUTE_INPUT: "attribute input",
    Stage.PRE_RASTERIZATION_SHADERS: "pre-raster",
    Stage.VERTEX_SHADER: "vertex",
    Stage.TESSELLATION_CONTROL_SHADER: "tess control",
    Stage.TESSELLATION_EVALUATION_SHADER: "tess evaluation",
    Stage.GEOMETRY_SHADER: "geometry",
    Stage.EARLY_FRAGMENT_TESTS: "early tests",
    Stage.FRAGMENT_SHADER: "fragment",
    Stage.LATE_FRAGMENT_TESTS: "late tests",
    FRAGMENT_TESTS: "depth tests",
    Stage.COLOR_ATTACHMENT_OUTPUT: "colour output",
    Stage.COMPUTE_SHADER: "compute",
    Stage.TASK_SHADER_EXT: "task",
    Stage.MESH_SHADER_EXT: "mesh",
    Stage.RAY_TRACING_SHADER_KHR: "ray tracing",
    Stage.ACCELERATION_STRUCTURE_BUILD_KHR: "AS build",
    Stage.ACCELERATION_STRUCTURE_COPY_KHR: "AS copy",
}
# An access's name without READ or WRITE, where it has a shorter word.
_ACCESSES = {
    "INDIRECT_COMMAND": "indirect",
    "VERTEX_ATTRIBUTE": "attribute",
    "SHADER_SAMPLED": "sampled",
    "SHADER_STORAGE": "storage",
    "COLOR_ATTACHMENT": "colour",
    "DEPTH_STENCIL_ATTACHMENT": "depth",
    "ACCELERATION_STRUCTURE": "AS",
    "SHADER_BINDING_TABLE": "binding table",
}
# The stages that make one kind of access alone: that kind, and the word for the two together.
_OWN_ACCESS = {
    Stage.DRAW_INDIRECT: ("indirect", "indirect"),
    Stage.INDEX_INPUT: ("index", "index"),
    Stage.VERTEX_ATTRIBUTE_INPUT: ("attribute", "attribute"),
    Stage.EARLY_FRAGMENT_TESTS: ("depth", "early depth"),
    Stage.LATE_FRAGMENT_TESTS: ("depth", "late depth"),
    FRAGMENT_TESTS: ("depth", "depth"),
    Stage.COLOR_ATTACHMENT_OUTPUT: ("colour", "colour"),
    Stage.ALL_TRANSFER: ("transfer", "all transfer"),
    Stage.COPY: ("transfer", "copy"),
    Stage.BLIT: ("transfer", "blit"),
    Stage.RESOLVE: ("transfer", "resolve"),
    Stage.CLEAR: ("transfer", "clear"),
    Stage.HOST: ("host", "host"),
    Stage.ACCELERATION_STRUCTURE_BUILD_KHR: ("AS", "AS build"),
    Stage.ACCELERATION_STRUCTURE_COPY_KHR: ("AS", "AS copy"),
    Stage.VIDEO_DECODE_KHR: ("video decode", "video decode"),
    Stage.VIDEO_ENCODE_KHR: ("video encode", "video encode"),
}
# Fields of a step that its row names when they are set.
_FLAGS = {
    "by_region": "by region",
    "view_local": "view-local",
    "feedback_loop": "feedback loop",
    "all_stages": "all stages",
    "asymmetric": "asymmetric",
    "resume": "resumes",
    "suspend": "suspends",
    "task": "task shader",
    "tess_evaluation": "tessellated",
    "geometry": "geometry shader",
    "count_buffer": "indirect count",
    "predicate": "conditional",
    "transform_feedback": "transform feedback",
}
_MOST_PARTS = 6
_MOST_NAMES = 6


class Line(NamedTuple):
    text: str
    keys: Keys = ()  # the entry, dependency, wait or signal that it tells of
    names: bool = False  # it names what the next lines are about


class ShortForm(NamedTuple):
    subject: str  # follows the step's title
    lines: tuple[Line, ...] = ()


def _plain(name: str | None) -> str:
    return without_vendor(str(name)).lower().replace("_", " ")


def _stage_units(stages: Stage) -> tuple[Stage, ...]:
    """The two test stages count as one where both are there."""
    if FRAGMENT_TESTS not in stages:
        return bits(stages)
    return tuple(dict.fromkeys(FRAGMENT_TESTS if bit & FRAGMENT_TESTS else bit for bit in bits(stages)))


def stage_words(stages: Stage) -> str:
    return " + ".join(_STAGES.get(unit) or _plain(unit.name) for unit in _stage_units(stages)) or "no stage"


@lru_cache(maxsize=1024)
def scope_words(stages: Stage, accesses: Access) -> str:
    """One side of a dependency."""
    if not accesses:
        return f"{stage_words(stages)} (no access)" if stages else "nothing"
    verbs: dict[str, list[str]] = {}
    for bit in bits(accesses):
        name = without_vendor(str(bit.name))
        verb = "write" if "_WRITE" in name else "read"
        kind = name.replace(f"_{verb.upper()}", "")
        verbs.setdefault(_ACCESSES.get(kind) or _plain(kind), []).append(verb)
    own = [_OWN_ACCESS.get(unit, ("", "")) for unit in _stage_units(stages)]
    if len(verbs) == 1 and {kind for kind, _ in own} == verbs.keys():
        return f"{' + '.join(word for _, word in own)} {'/'.join(*verbs.values())}"
    named = ", ".join(f"{kind} {'/'.join(each)}" for kind, each in verbs.items())
    is_one_shader = len(own) == 1 and without_vendor(str(stages.name)).endswith("_SHADER")
    return f"{stage_words(stages)}{'' if is_one_shader else ':'} {named}"


def masks_words(masks: Masks) -> str:
    source = scope_words(masks.src_stage, masks.src_access)
    return f"{source} > {scope_words(masks.dst_stage, masks.dst_access)}"


def layout_word(layout: Layout) -> str:
    return without_vendor(layout.name).removesuffix("_OPTIMAL")


def _traits(record: Model) -> list[str]:
    """Its flags, its render area and its views."""
    fields = record.__dict__
    words = [word for field, word in _FLAGS.items() if fields.get(field)]
    size, at = fields.get("extent"), fields.get("origin")
    if size or at:
        words.append(
            " ".join(filter(None, ("area", size and "{}×{}".format(*size), at and "at {},{}".format(*at))))
        )
    if mask := fields.get("view_mask"):
        words.append(f"views {', '.join(str(view) for view in range(32) if mask >> view & 1)}")
    return words


def _is_submit(step: ops.Step) -> bool:
    return isinstance(step, ops.Submit) and not step.disabled


def _is_set(step: ops.Step) -> bool:
    return isinstance(step, ops.SetEvent) and not step.disabled


def queue_of(path: Path, step: ops.Step) -> str:
    """The queue of the submit that takes a recorded step."""
    positions, submits, first = path.positions(), path.steps_where(_is_submit), len(path.setup)
    later = bisect(submits, positions[step.id], key=lambda submit: positions[submit.id])
    for submit in submits[later : later + 1]:
        if isinstance(submit, ops.Submit) and (positions[submit.id] < first) == (positions[step.id] < first):
            return submit.queue
    return ops.MAIN_QUEUE


def set_of(path: Path, wait: ops.WaitEvent) -> ops.SetEvent | None:
    """The nearest set of that event before the wait, or else the first one after it."""
    positions = path.positions()
    sets = [s for s in path.steps_where(_is_set) if isinstance(s, ops.SetEvent) and s.event == wait.event]
    return next((s for s in reversed(sets) if positions[s.id] < positions[wait.id]), next(iter(sets), None))


def _ownership(path: Path, step: ops.Step, entry: Entry) -> str:
    """Which half of a transfer an entry is depends on the queue that runs it."""
    src, dst = entry.src_queue, entry.dst_queue
    if not (src or dst):
        return ""
    if isinstance(step, ops.Barrier) and entry.resource and src and dst:
        resource = path.image(entry.resource.name) or path.buffers.get(entry.resource.name)
        family, is_outside = path.family_id, path.is_outside(src) or path.is_outside(dst)
        if resource and (resource.sharing == "exclusive" or is_outside) and family(src) != family(dst):
            halves = {family(src): f"release to {dst}", family(dst): f"acquire from {src}"}
            return halves.get(family(queue_of(path, step)), f"queue {src} > {dst}, but run on neither")
    return f"queue {src or 'none'} > {dst or 'none'}, no transfer"


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more} more" if more > 0 else "")


def _more(count: int) -> list[Line]:
    return [Line(f"and {count} more")] if count > 0 else []


def _entries(path: Path, step: ops.WITH_ENTRIES) -> ShortForm:
    """Entries that differ only in their resource share their lines."""
    alike: dict[tuple[str, ...], list[int]] = {}
    for index, entry in enumerate(step.barriers):
        layouts = f"{layout_word(entry.old_layout)} > {layout_word(entry.new_layout)}"
        said = _ownership(path, step, entry), masks_words(entry), layouts if entry.transitions else ""
        alike.setdefault(said, []).append(index)
    groups, lines = list(alike.items()), []
    for (owners, *texts), indices in groups[:_MOST_PARTS]:
        resources, keys = (step.barriers[index].resource for index in indices), ("barriers", indices[0])
        names = _listed([ref_text(ref) if ref else "global" for ref in resources])
        lines.append(Line(f"{names}: {owners}" if owners else names, keys, True))
        lines += [Line(text, keys) for text in texts if text]
    if len(groups) == 1:
        return ShortForm(lines[0].text, tuple(lines[1:]))
    left = sum(len(indices) for _, indices in groups[_MOST_PARTS:])
    return ShortForm(f"{len(step.barriers) or 'no'} entries", (*lines, *_more(left)))


def _semaphores(verb: str, when: str, uses: tuple[SemaphoreUse, ...]) -> Iterator[Line]:
    for index, use in enumerate(uses[:_MOST_PARTS]):
        value = "" if use.value is None else f" = {use.value}"
        yield Line(f"{verb} {use.semaphore}{value} {when} {stage_words(use.stage)}", (verb, index))
    yield from _more(len(uses) - _MOST_PARTS)


def _render_pass(step: ops.BeginRenderPass) -> Iterator[Line]:
    alike: dict[str, list[str]] = {}
    for attachment in step.attachments:
        final = layout_word(attachment.final_layout) if attachment.final_layout else "as last used"
        alike.setdefault(f"{layout_word(attachment.initial_layout)} > {final}", []).append(
            ref_text(attachment)
        )
    for layouts, names in list(alike.items())[:_MOST_PARTS]:
        yield from (Line(_listed(names), names=True), Line(layouts))
    yield from _more(sum(map(len, list(alike.values())[_MOST_PARTS:])))
    for index, subpass in enumerate(step.subpasses[:_MOST_PARTS]):
        yield from (Line(f"subpass {index}: {views}") for views in _traits(subpass))
    for index, each in enumerate(step.dependencies[:_MOST_PARTS]):
        ends = " > ".join(end if end == "external" else f"subpass {end}" for end in (each.src, each.dst))
        yield Line(", ".join((ends, *_traits(each))), ("dependencies", index), True)
        yield Line(masks_words(each), ("dependencies", index))
    yield from _more(len(step.dependencies) - _MOST_PARTS)


def short_form(path: Path, step: ops.Step) -> ShortForm:
    """The masks are those that the driver gets, which a legacy call widens."""
    if step.is_work:
        traits = ", ".join(_traits(step))
        return ShortForm(step.detail(), (Line(traits),) if traits else ())
    issued = as_issued(path, step)
    lines: tuple[Line, ...] = ()
    match issued:
        case ops.Barrier():
            subject, lines = _entries(path, issued)
            subject = "auto · " * issued.maintained + subject
        case ops.SetEvent() | ops.WaitEvent():
            first = (
                set_of(path, issued) if isinstance(issued, ops.WaitEvent) and not issued.barriers else issued
            )
            subject, lines = _entries(path, as_issued(path, first)) if first else ("never set", ())
            subject = f"{', '.join(getattr(issued, 'events', [issued.event]))}: {subject}"
        case ops.ResetEvent():
            subject, lines = issued.event, (Line(f"after {stage_words(issued.stage)}"),)
        case ops.Submit():
            subject = f"to {issued.queue}" if path.queues else ""
            lines = (*_semaphores("wait", "at", issued.wait), *_semaphores("signal", "after", issued.signal))
            lines += (Line(f"signal fence {issued.fence}"),) if issued.fence else ()
        case ops.BeginRenderPass():
            subject, lines = "", tuple(_render_pass(issued))
        case _:
            subject = step_detail(step)
    subject = ", ".join(filter(None, (subject, *_traits(step))))
    if lines and is_legacy(path, step):
        subject = f"{subject} (legacy)".lstrip()
    return ShortForm(subject, lines)
