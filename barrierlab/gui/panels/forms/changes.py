"""What a form's input does to a path. Each function returns a wellformed path or raises BadInput. No Qt."""

import re
from itertools import takewhile
from typing import Any

from pydantic_core import SchemaValidator, ValidationError

from barrierlab.errors import BadInput
from barrierlab.gui.panels.forms.additions import addition
from barrierlab.gui.panels.forms.relevance import details_of
from barrierlab.gui.panels.forms.shapes import Shape, Sort, default_of, shape_in, validator_of
from barrierlab.path import edits, limits
from barrierlab.path import steps as ops
from barrierlab.path.commands.shaders import Drawn
from barrierlab.path.fields import Name
from barrierlab.path.memory import image_of
from barrierlab.path.mentions import Keys, value_at, with_value
from barrierlab.path.model import SWAPCHAIN, Image, Path, Semaphore
from barrierlab.path.outputs import follow_outputs
from barrierlab.path.parts import Entry, Ref, SemaphoreUse
from barrierlab.path.reader import describe_place
from barrierlab.path.records import Model
from barrierlab.path.schemas import validator
from barrierlab.path.starters import NEW, taken_names, unused
from barrierlab.path.wellformed import problems
from barrierlab.path.wording import capitalized
from barrierlab.spec.tables import Layout

_AWAITED = ("semaphore", "fence", "event")
_UNITS = {"": 1, "b": 1, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30}
_NUMBER = re.compile(
    r"(-?)(?:(0x[0-9a-f_]{1,40}|0b[01_]{1,80})|(\d{1,3}(?:,\d{3}){1,9}|[\d_]{1,40}))\s*(b|[kmg]ib)?"
)
_CAUSES = {
    "less_than_equal": "The limit is {le:,}.",
    "less_than": "It must be less than {lt:,}.",
    "greater_than_equal": "It must be at least {ge:,}.",
    "too_long": "Give at most {max_length:,}.",
    "missing": "Give two numbers, such as 256 × 256.",
    "string_too_short": "Give a name.",
    "string_too_long": "The limit is {max_length:,} characters.",
    "string_pattern_mismatch": "It holds a character that is not allowed here.",
}


def read_number(text: str) -> int:
    """Decimal, hexadecimal or binary, perhaps with a binary unit."""
    match = _NUMBER.fullmatch(text.strip().lower())
    digits = re.sub("[,_]", "", match[2] or match[3]) if match else ""
    if not match or digits in ("", "0x", "0b"):
        raise BadInput("Give a whole number, such as 256, 0x100 or 4 KiB.")
    return int(match[1] + digits, 0 if match[2] else 10) * _UNITS[match[4] or ""]


def _typed(shape: Shape, entered: Any, default: Any) -> Any:
    if not isinstance(entered, str) or shape.sort not in (Sort.NUMBER, Sort.NUMBERS):
        return entered
    if not entered.strip() and (shape.optional or isinstance(default, int | tuple)):
        return default
    if shape.sort == Sort.NUMBER:
        return read_number(entered)
    return tuple(map(read_number, re.split(r"(?:[\s,×*]|(?<!\b0)x)+", entered.strip(" []").lower())))


def validated(rules: SchemaValidator, value: Any) -> Any:
    try:
        return rules.validate_python(value)
    except ValidationError as error:
        first = error.errors()[0]
        cause = _CAUSES.get(first["type"])
        raise BadInput(cause.format(**first.get("ctx", {})) if cause else f"{first['msg']}.") from None


def checked(path: Path, keys: Keys = ()) -> Path:
    """`keys` lead to what was changed. A change inside one step cannot harm another."""
    only = (value_at(path, keys[:2]),) if keys and keys[0] in ("steps", "setup") else None
    for where, cause in problems(path, only):
        here = where[:2] == keys[:2]
        raise BadInput(capitalized(cause if here else f"{describe_place(where)}: {cause}"))
    return path


def _valued(path: Path, use: SemaphoreUse) -> SemaphoreUse:
    timeline = path.semaphores[use.semaphore].type == "timeline"
    return use.but(value=(1 if use.value is None else use.value) if timeline else None)


def _paired_entry(path: Path, entry: Entry, field: str) -> Entry:
    if entry.resource is None or entry.resource.name in path.buffers:
        entry = entry.but(old_layout=Layout.UNDEFINED, new_layout=Layout.UNDEFINED)
    if entry.resource is None or (field.endswith("_queue") and getattr(entry, field) is None):
        return entry.but(src_queue=None, dst_queue=None)
    if given := entry.src_queue or entry.dst_queue:
        other = next((name for name in path.queue_names if name != given), given)
        return entry.but(src_queue=entry.src_queue or other, dst_queue=entry.dst_queue or other)
    return entry


def _settled(path: Path, record: Model, field: str) -> Model:
    """Brings along the fields that go together with `field`, as a form changes one at a time."""
    if isinstance(record, Entry):
        return _paired_entry(path, record, field)
    if isinstance(record, SemaphoreUse):
        return _valued(path, record)
    if isinstance(record, ops.HostWait) and field in _AWAITED:
        others = dict.fromkeys(set(_AWAITED) - {field} if getattr(record, field) else ())
        value = (1 if record.value is None else record.value) if record.but(**others).semaphore else None
        return record.but(**others, value=value)
    if isinstance(record, ops.Acquire) and field in ("fence", "host_wait") and getattr(record, field):
        return record.but(fence=None) if field == "host_wait" else record.but(host_wait=False)
    if getattr(record, field) in (None, ()):  # what only said more about it goes too
        gone = (name for name in (field, *details_of(field)) if name in type(record).model_fields)
        record = record.but(**{name: default_of(type(record), name) for name in gone})
    if isinstance(record, Semaphore) and record.type == "timeline":
        return record.but(per="frame")
    return record


def _renamed_ref(path: Path, ref: Ref | None, name: str) -> Ref:
    """A buffer's range means nothing to an image, and the other way round."""
    if ref is None or (ref.name in path.buffers) != (name in path.buffers):
        kept = {k: v for k, v in ref.__dict__.items() if k not in Ref.model_fields} if ref else {}
        return (type(ref) if ref else Ref)(name=name, **kept)
    return ref.but(name=name)


def _with_values_for(path: Path, semaphore: str) -> Path:
    def valued(uses: tuple[SemaphoreUse, ...]) -> tuple[SemaphoreUse, ...]:
        return tuple(_valued(path, use) if use.semaphore == semaphore else use for use in uses)

    return edits.rewrite(
        path,
        lambda s: [s.but(wait=valued(s.wait), signal=valued(s.signal)) if isinstance(s, ops.Submit) else s],
    )


def owner(path: Path, keys: Keys) -> tuple[Keys, Model, str]:
    """The record that holds the value at `keys`, and the field that it is in."""
    at = keys[:-2] if isinstance(keys[-1], int) else keys[:-1]
    return at, value_at(path, at), str(keys[len(at)])


def _put(path: Path, keys: Keys, value: Any) -> Path:
    at, _, field = owner(path, keys)
    old, path = path, with_value(path, keys, value)
    path = with_value(path, at, _settled(path, value_at(path, at), field))
    if keys[0] == "semaphores" and field == "type":
        path = _with_values_for(path, str(keys[1]))
    return checked(follow_outputs(old, path), keys)


def entered(path: Path, keys: Keys, value: Any) -> Path:
    """Takes what an editor holds: text for a number, a name for a reference, or else the value itself."""
    _, record, field = owner(path, keys)
    whole, validator = shape_in(record, field), validator_of(type(record), field)
    shape = whole.item or whole
    if shape.sort == Sort.RECORD:
        return _put(path, keys, value and _renamed_ref(path, value_at(path, keys), value))
    value = _typed(shape, value, default_of(type(record), field))
    if shape.sort == Sort.NAME and isinstance(value, str):
        value = value.strip() or (None if shape.optional else "")
    if field == "extent" and isinstance(record, Image) and len(value) == 3:
        path = _put(path, (*keys[:-1], "layers"), validated(validator_of(Image, "layers"), value[2]))
        path, value = _put(path, (*keys[:-1], "is_3d"), True), value[:2]
    value = validated(validator, (value,))[0] if whole.item else validated(validator, value)
    return _put(path, keys, value)


def added(path: Path, keys: Keys) -> Path:
    """With one more item in the list at `keys`, or with the value that is missing there."""
    path, value = addition(path, keys)
    held = value_at(path, keys)
    shape = shape_in(*owner(path, keys)[1:])
    if shape.item or shape.listed:
        value = (*held, value) if isinstance(held, tuple) else (value,)
    path = _put(path, keys, value)
    return _with_depth_mode(path, keys, "write") if keys[2:] == ("depth",) else path


def _with_depth_mode(path: Path, keys: Keys, mode: str | None) -> Path:
    """The draws of a pass use its depth attachment once it has one, and no longer once that is gone."""
    begin, *later = value_at(path, keys[:1])[keys[1] :]
    if not isinstance(begin, ops.BeginRendering):
        return path
    inside = takewhile(lambda step: not isinstance(step, ops.PassStep), later)
    return path.with_steps(s.but(depth=mode and (s.depth or mode)) for s in inside if isinstance(s, Drawn))


def removed(path: Path, keys: Keys) -> Path:
    if not isinstance(keys[-1], int):
        path = _put(path, keys, None)
        return _with_depth_mode(path, keys, None) if keys[2:] == ("depth",) else path
    held = value_at(path, keys[:-1])
    path = _put(path, keys[:-1], held[: keys[-1]] + held[keys[-1] + 1 :])
    return _without_subpass(path, keys[:-2], keys[-1]) if keys[-2] == "subpasses" else path


def _without_subpass(path: Path, step: Keys, gone: int) -> Path:
    """Dependencies name subpasses by number. They follow those that move up, and go with one that goes."""
    begin = value_at(path, step)
    if not begin.subpasses:
        return path

    def moved(index: int | str) -> int | str:
        return index - 1 if isinstance(index, int) and index > gone else index

    kept = (
        d.but(src=moved(d.src), dst=moved(d.dst)) for d in begin.dependencies if gone not in (d.src, d.dst)
    )
    return with_value(path, (*step, "dependencies"), tuple(kept))


_NAME = validator(Name)


def _free_name(path: Path, table: edits.Table, name: str) -> str:
    validated(_NAME, name := name.strip())
    if name in taken_names(path, table):
        meaning = ": it means the acquired image" if name == SWAPCHAIN else ""
        raise BadInput(f"The name {name!r} is taken{meaning}.")
    return name


def declared(path: Path, table: edits.Table, name: str, declaration: Model | None = None) -> Path:
    held = getattr(path, table)
    most = limits.QUEUES if table == "queues" else limits.RESOURCES
    if len(held) >= most:
        raise BadInput(f"The limit is {most:,} {table}.")
    return checked(path.but(**{table: {**held, _free_name(path, table, name): declaration or NEW[table]}}))


def with_swapchain_image(path: Path) -> Path:
    """Declares the usual acquired image, or else one more of its swapchain."""
    image = image_of(path, SWAPCHAIN).but(swapchain=SWAPCHAIN)
    name = unused(SWAPCHAIN, {*path.buffers, *path.images})
    return checked(path.but(images={**path.images, name: image}))


def renamed(path: Path, table: edits.Table, old: str, new: str) -> Path:
    if new.strip() == old:
        return path
    return checked(edits.rename(path, table, old, _free_name(path, table, new)))
