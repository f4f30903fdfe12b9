"""Each field of each command that names a resource yields an access. One that did not would look clean."""

from typing import get_args

import pytest

from barrierlab.analysis.compile.frame import Frame
from barrierlab.path import steps as ops
from barrierlab.path.fields import Names
from barrierlab.path.parts import Ref
from barrierlab.path.records import Model
from tests.support import path_of

# These say how an attachment is treated, and name none that the pass does not list elsewhere.
NO_ACCESS = {"subpasses.stencil_layouts", "subpasses.preserve"}
DECLARED = """
[buffers]
buffer = { size = 4096, host_visible = true }
other = { size = 4096 }
[images]
image = { extent = [8, 8] }
depth = { extent = [8, 8], format = "D32_SFLOAT_S8_UINT" }
target = { extent = [8, 8] }
multi = { extent = [8, 8], samples = 4 }
multi_depth = { extent = [8, 8], samples = 4, format = "D32_SFLOAT_S8_UINT" }
"""


def leaves(annotation):
    yield annotation
    for inner in get_args(annotation):
        yield from leaves(inner)


def naming_fields(model, keys=()):
    """The keys that lead to each reference, with the kind of resource."""
    for name, field in model.model_fields.items():
        found = [*leaves(field.annotation)]
        kind = next((each.kind for each in found if isinstance(each, Names)), None)
        inner = next((each for each in found if isinstance(each, type) and issubclass(each, Model)), None)
        if inner and issubclass(inner, Ref) and kind:
            yield (*keys, name), kind
        if inner:
            yield from naming_fields(inner, (*keys, name))


FIELDS = [
    pytest.param(op, keys, each, id=f"{op}.{'.'.join(keys)}-{each}")
    for op, step in ops.OPS.items()
    if step.is_work or issubclass(step, ops.PassStep)
    for keys, kind in naming_fields(step)
    if ".".join(keys) not in NO_ACCESS
    for each in (("buffer", "image") if kind == "resource" else (kind,))
]


def nested(keys, value):
    return f"{keys[0]} = {{ {nested(keys[1:], value)} }}" if keys[1:] else f"{keys[0]} = {value}"


def pass_steps(op, keys, name):
    """The pass, and a draw that uses whatever it is given."""
    own, source = keys[-1], "multi_depth" if name == "depth" else "multi"
    if op == "begin_rendering":
        fields = (
            f'{keys[0]} = {{ name = "{source}", resolve = "{name}" }}'
            if own == "resolve"
            else f'{own} = "{name}"'
        )
    else:
        beside = {"resolve": f', color = "{source}"', "depth_resolve": f', depth = "{source}"'}.get(own, "")
        inner = f'subpasses = [{{ {own} = "{name}"{beside} }}]' if keys[1:] else f'{own} = "{name}"'
        fields = inner if own == "attachments" else f'attachments = ["{name}", "{source}"], {inner}'
    draw = f'fragment = {{ input = "{name}" }}' if own == "input" else "count = 1"
    end = op.replace("begin", "end")
    return f'{{ op = "{op}", {fields} }}, {{ op = "draw", {draw} }}, {{ op = "{end}" }}'


# What else a step needs, for a field to mean something.
BESIDE = {
    "count_buffer": ['indirect = "other"'],
    "resume_from": ['transform_feedback = "other"'],
    "counters": ['transform_feedback = "other"'],
    "indices": ['vertices = "other"'],
    "transforms": ['vertices = "other"'],
}


def work_steps(op, keys, name):
    step = ops.OPS[op]
    kinds = dict(naming_fields(step))
    needed = (field for field, info in step.model_fields.items() if info.is_required and field != keys[0])
    fields = [f'{n} = "{"target" if kinds.get((n,)) == "image" else "other"}"' for n in needed]
    declared = ', stage = "COPY", access = "TRANSFER_READ"' * (op == "command")
    fields += [nested(keys, f'{{ name = "{name}"{declared} }}'), *BESIDE.get(keys[-1], ())]
    text = f'{{ op = "{op}", {", ".join(fields)} }}'
    attached = name if keys[-1] in ("color", "input") else "target"
    around = f'{{ op = "begin_rendering", color = "{attached}" }}, {text}, {{ op = "end_rendering" }}'
    return around if step.in_pass else text


@pytest.mark.parametrize(("op", "keys", "kind"), FIELDS)
def test_a_field_that_names_a_resource_yields_an_access(op, keys, kind):
    name = "depth" if {"depth", "stencil", "depth_resolve"} & set(keys) else kind
    is_work = ops.OPS[op].is_work
    path = path_of(f"steps = [{(work_steps if is_work else pass_steps)(op, keys, name)}]\n{DECLARED}")
    items = (item for item in Frame(path).streams[1] if item[0].step.op == op or not is_work)
    assert any(access.part.name == name and access.spans for _, accesses in items for access in accesses)
