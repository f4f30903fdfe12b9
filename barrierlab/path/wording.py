"""The fields of the model and their values in plain words, for forms and comparisons."""

from enum import IntFlag
from typing import Any

from barrierlab.path.describe import entry_text, ref_text
from barrierlab.path.mentions import Keys
from barrierlab.path.parts import Entry, Ref
from barrierlab.path.records import Model
from barrierlab.path.writer import stated
from barrierlab.spec.names import mask_text

_TITLES = {
    "src": "source",
    "dst": "destination",
    "src_stage": "source stages",
    "src_access": "source accesses",
    "dst_stage": "destination stages",
    "dst_access": "destination accesses",
    "src_queue": "source queue",
    "dst_queue": "destination queue",
    "stage": "stages",
    "color": "colour",
    "api": "API",
    "is_3d": "3D",
    "aabbs": "AABBs",
    "tess_control": "tessellation control",
    "tess_evaluation": "tessellation evaluation",
    "unwritten": "unwritten target",
}
_ITEMS = {
    "barriers": "entry",
    "attachments": "attachment",
    "subpasses": "subpass",
    "dependencies": "dependency",
    "buffers": "buffer",
    "images": "image",
    "semaphores": "semaphore",
    "queues": "queue",
    "shaders": "shader",
    "accesses": "access",
    "features": "feature",
    "bottom_levels": "bottom level",
    "stencil_layouts": "stencil layout",
    "counters": "counter",
}
_LONGEST = 200


def capitalized(text: str) -> str:
    """Unlike `str.capitalize`, leaves names and constants as they are."""
    return text[:1].upper() + text[1:]


def field_title(name: str) -> str:
    return _TITLES.get(name, name.replace("_", " "))


def item_title(field: str, key: int | str | None = None) -> str:
    """One item of a list or table. Items count from 1, but subpasses from 0, as dependencies name them."""
    noun = _ITEMS.get(field, field_title(field))
    if isinstance(key, int):
        return f"{noun} {key + (field != 'subpasses')}"
    return noun if key is None else f"{noun} {key}"


def keys_title(keys: Keys) -> str:
    """Such as "entry 2 source stages" or "buffer a size"."""
    if not keys:
        return ""
    field = str(keys[0])
    if len(keys) > 1 and (isinstance(keys[1], int) or field in _ITEMS):
        return f"{item_title(field, keys[1])} {keys_title(keys[2:])}".rstrip()
    return f"{field_title(field)} {keys_title(keys[1:])}".rstrip()


def entry_lines(entry: Entry) -> list[str]:
    """A barrier entry in short lines. The first names what it covers."""
    lines = [
        ref_text(entry.resource) if entry.resource else "global",
        f"src: {mask_text(entry.src_stage, ' | ')} / {mask_text(entry.src_access, ' | ')}",
        f"dst: {mask_text(entry.dst_stage, ' | ')} / {mask_text(entry.dst_access, ' | ')}",
    ]
    lines += [f"layout: {entry.old_layout} > {entry.new_layout}"] * entry.transitions
    return lines + [f"queue: {entry.src_queue} > {entry.dst_queue}"] * bool(entry.src_queue)


def value_words(value: Any) -> str:
    """Any value of the model, on one line."""
    if value is None or value == ():
        return "none"
    if isinstance(value, Entry):
        return entry_text(value)
    if type(value) is Ref and value.layout is None:
        return ref_text(value)
    if isinstance(value, Model):
        return ", ".join(
            item if name in ("name", "semaphore") else f"{field_title(name)} {value_words(item)}"
            for name, item in stated(value).items()
        )
    if isinstance(value, tuple):
        return ", ".join(map(value_words, value))
    if isinstance(value, IntFlag):
        return mask_text(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    text = " ".join(str(value).split())
    return text if len(text) <= _LONGEST else text[:_LONGEST] + "…"
