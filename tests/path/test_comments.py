"""Saving leaves each comment where it stood, and edits take comments along."""

import re

import pytest

from barrierlab.path import edits
from barrierlab.path.mentions import with_value
from barrierlab.path.reader import parse
from barrierlab.path.writer import dumps
from barrierlab.repair.tighten import tighten

WIDE = 'src_stage = "ALL_COMMANDS", src_access = "MEMORY_WRITE", '
WIDE += 'dst_stage = "COPY", dst_access = "TRANSFER_READ"'
EVERYWHERE = f"""\
# top
format = 1  # beside format
repeat = true  # on a key that has its default
readback = [  # opens readback
  # above c
  "c",  # beside c
  # "d",
]  # closes readback
left_out = [
  "a call",  # beside a call
]

steps = [  # opens steps
  {{ op = "dispatch", storage_write = [
    "a",  # written first
    "b",
  ] }},
  # above the barrier
  {{ op = "barrier", barriers = [  # opens the barrier
    # above a
    {{ {WIDE}, resource = "a" }},  # beside a
    # above b
    {{ {WIDE}, resource = "b" }},  # beside b
    # after the last entry
  ] }},  # closes the barrier
  {{ op = "copy", src = "a", dst = "c" }},
  {{ op = "copy", src = "b", dst = "d" }},
  # {{ op = "copy", src = "c", dst = "d" }},
]  # closes steps
# after the steps

[buffers]  # beside a header
a = {{ size = 4 }}  # beside a declaration
b = {{ size = 4 }}
c = {{ size = 4 }}
d = {{ size = 4 }}
# e = {{ size = 4 }}

# above a header
[semaphores]
# s = {{}}

# the end
"""


def comments(text):
    return sorted(re.findall("# .*", text))


def entry_lines(path):
    """Each entry's resource, with the comments above and beside it."""
    return re.findall(
        r'(?:# (.*)\n)? +\{ src_stage.*?(?:resource = "(\w+)" )?\},(?:  # (.*))?\n', dumps(path)
    )


def with_entries(path, change):
    return with_value(path, ("steps", 1, "barriers"), tuple(change(*path.steps[1].barriers)))


def test_a_file_in_the_labs_layout_is_saved_as_it_is():
    assert dumps(parse(EVERYWHERE)) == EVERYWHERE


def test_a_tables_last_comment_stays_with_it_when_tables_change_places():
    text = dumps(parse("format = 1\n[semaphores]\nq = {}\n# r = {}\n\n# memory\n[buffers]\na.size = 4\n"))
    assert text.endswith(
        '# memory\n[buffers]\na = { size = 4 }\n\n[semaphores]\nq = { type = "binary" }\n# r = {}\n'
    )


A, B = ("above a", "a", "beside a"), ("above b", "b", "beside b")


@pytest.mark.parametrize(
    ("edit", "wanted"),
    [
        (lambda path: with_entries(path, lambda a, b: [b, a]), [B, A]),
        (lambda path: with_entries(path, lambda a, b: [b]), [B]),
        (lambda path: with_entries(path, lambda a, b: [b.but(dst_access=b.src_access)]), [B]),
        (lambda path: with_entries(path, lambda a, b: [a.but(resource=None), a, b]), [("", "", ""), A, B]),
        (lambda path: edits.rename(path, "buffers", "a", "x"), [("above a", "x", "beside a"), B]),
        (lambda path: tighten(path.but(left_out=())).path, [A, B]),
        (lambda path: edits.delete(path, {path.steps[1].id}), []),
    ],
)
def test_an_entrys_comments_follow_it_and_none_is_lost(edit, wanted):
    path = edit(parse(EVERYWHERE))
    found = [(above * ("opens" not in above), *rest) for above, *rest in entry_lines(path)]
    assert found == wanted
    assert comments(dumps(path)) == comments(EVERYWHERE)
    assert dumps(parse(dumps(path))) == dumps(path)
