"""The words of a picture: the labels of its bars, what pointing at one tells, and its summary."""

from barrierlab.analysis.compile.records import SETUP
from barrierlab.analysis.findings import Operation
from barrierlab.analysis.picture.band import RELEASED, SHARED, State
from barrierlab.analysis.picture.bars import Bar, Hazard, Track, Via, Wait
from barrierlab.analysis.picture.picture import Picture
from barrierlab.path.describe import step_text
from barrierlab.path.wording import capitalized
from barrierlab.words import plural

_MOST_NAMED = 4
LEGEND = (
    "Solid arrow: barrier. Dashed: semaphore. Dotted: fence or submit.",
    "Underlined: critical path. Hatched: hazard. 5' is step 5 of the next frame.",
)


def amount(picture: Picture, time: float) -> str:
    return f"{round(time, 3):,.10g}{' µs' * bool(picture.times)}"


def _mark(frame: int) -> str:
    return "'" * frame


def number(picture: Picture, step: int, frame: int) -> str:
    place = picture.compiled.places[step]
    return place.replace("step ", "") + _mark(frame) if step else ""


def label(picture: Picture, bar: Bar, index: int | None = None) -> str:
    """Of the whole bar, or of one of its steps."""
    if not bar.steps:
        return "Frame fence"
    step = bar.steps[index or 0]
    first = number(picture, step, bar.frame)
    if bar.role == Operation.SCANOUT:
        return f"{first} still shown"
    if bar.parts and bar.track is Track.TRANSITION:
        return f"{first} {', '.join(dict.fromkeys(part.name for part in bar.parts[:_MOST_NAMED]))}"
    if bar.role:
        return f"{first} {bar.role}"
    placed = picture.compiled.items[step][0]
    target = placed.step.in_pass and placed.inside and picture.name_of(placed.inside.begin.id)
    if index is None and len(bar.steps) > 1:
        return f"{first} {target}, {len(bar.steps):,} draws"
    if target and len(bar.steps) == 1 and not placed.step.label:
        return f"{first} {target}"
    return f"{first} {picture.name_of(step)}".lstrip()


def _place(picture: Picture, bar: Bar, index: int | None = None) -> str:
    if not bar.steps:
        return "the wait for an earlier frame's fence"
    places = picture.compiled.places
    text = places[bar.steps[index or 0]]
    if index is None and len(bar.steps) > 1:
        text += f" to {places[bar.steps[-1]]}"
    part = bar.role or (f"{bar.track} work" if bar.track in (Track.VERTEX, Track.FRAGMENT) else "")
    text = f"the {part} of {text}" if part else text
    return f"{text} in frame {bar.frame + 1}" if picture.frames > 1 and bar.frame != SETUP else text


def wait_text(picture: Picture, wait: Wait) -> str:
    places = ", ".join(picture.compiled.places[step] for step in wait.steps[:_MOST_NAMED])
    by = f"{'dependency' if wait.via is Via.BARRIER else wait.via}{f' in {places}' * bool(places)}"
    return f"{capitalized(_place(picture, wait.target))} waits for {_place(picture, wait.source)}: {by}."


def bar_text(picture: Picture, bar: Bar, index: int | None = None) -> str:
    start, end = (bar.start, bar.end) if index is None else bar.span(index)
    lines = [f"{capitalized(_place(picture, bar, index))}."]
    if bar.steps and (index is not None or len(bar.steps) == 1):
        lines.append(step_text(picture.compiled.items[bar.steps[index or 0]][0].step))
    when = f"From {amount(picture, start)} to" if end > start else "At"
    lines.append(f"{when} {amount(picture, end)}{', on the critical path' * bar.critical}.")
    if bar.start and (wait := picture.deciding.get(bar)):
        lines.append(wait_text(picture, wait))
    elif bar.after and bar.start:
        lines.append(f"It follows {_place(picture, bar.after)}.")
    return "\n".join(lines)


def overlap(hazard: Hazard) -> tuple[float, float] | None:
    start, end = max(hazard.first.start, hazard.second.start), min(hazard.first.end, hazard.second.end)
    return (start, end) if end > start else None


def hazard_label(hazard: Hazard) -> str:
    return f"{hazard.finding.title} {hazard.finding.resource or ''}".rstrip()


def hazard_text(hazard: Hazard) -> str:
    text = f"{capitalized(hazard.finding.title)} hazard: {hazard.finding.text}"
    if overlap(hazard):
        return text
    if hazard.second.start < hazard.first.start:
        return f"{text}\nIn this model the later one runs first."
    return f"{text}\nThe two do not overlap in this model, but that does not make them safe."


def state_text(state: State, with_owner: bool) -> str:
    layouts = " + ".join(layout.removesuffix("_OPTIMAL") for layout in state.layouts)
    layouts += f", as {state.lost_to} has its memory" * bool(state.lost_to)
    owner = {RELEASED: "released", SHARED: "shared by all queues"}.get(state.owner or "", f"on {state.owner}")
    return ", ".join(filter(None, (layouts, owner if with_owner and state.owner else "")))


def saving_text(share: float) -> str:
    if share < 0.0005:
        return "Tightening saves none of it."
    return f"Tightening saves {share:.{0 if share >= 0.01 else 1}%}."


def length_text(picture: Picture) -> str:
    frames = f" for {plural(picture.frames, 'frame')}" * (picture.frames > 1)
    unit = "µs" if picture.times else "step" if picture.length == 1 else "steps"
    return f"Critical path: {round(picture.length, int(picture.length < 100)):,.10g} {unit}{frames}."


def model_text(picture: Picture) -> str:
    return f"A model, with {'measured lengths' if picture.times else 'equal weights'}."
