"""Reading a file step by step gives what reading it whole gives."""

from random import Random

import pytest
import tomli

from barrierlab.path import presets, step_tables
from barrierlab.path.reader import parse
from barrierlab.progress import reporting_to
from benchmarks.frames import network

FILL = 'op = "fill_buffer"\ndst = "a"\n'
STEP = '  { op = "fill_buffer", dst = "a" },\n'
TABLES = f"format = 1\n[[steps]]\n{FILL}[[steps]]\n{FILL}[[steps]]\n{FILL}[buffers]\na = {{ size = 4 }}\n"
INLINE = f"format = 1\nsteps = [ # all\n  # first\n\n{STEP * 3}]\n[buffers]\na = {{ size = 4 }}\n"
TEXTS = [
    TABLES,
    INLINE,
    INLINE.replace("\n", "\r\n"),
    TABLES.replace("\n", "\r\n"),
    f'about = """\nsteps = [\n{STEP * 3}]"""\n{INLINE}',
    f'about = """\n[[steps]]\n{FILL}[[steps]]\n"""\n{TABLES}',
    f"format = 1\nsteps = [\n{STEP * 2}]\nsetup = [\n{STEP * 2}]\n",
    f"format = 1\n[other]\nsteps = [\n{STEP * 3}]\n",
    f"{TABLES}[[steps]]\n{FILL}[[steps.barriers]]\nx = 1\n[[setup]]\n{FILL}[[steps]]\n{FILL}",
    INLINE.replace("},", "}", 1),
]


def outcome(loads, text):
    try:
        return loads(text)
    except ValueError as error:
        return str(error)


@pytest.mark.parametrize("text", TEXTS)
def test_any_layout_and_any_slip_read_as_in_the_whole_text(text):
    random = Random(1)
    slips = (
        text[:at] + random.choice(["", *"\n\"'#,[]{}=. 0", '"""']) + text[at + random.randrange(3) :]
        for at in random.choices(range(len(text)), k=400)
    )
    for each in (text, *slips):
        assert outcome(step_tables.loads, each) == outcome(tomli.loads, each), each


def test_presets_read_as_in_the_whole_text():
    for preset in presets.by_name().values():
        text = preset.file.read_text(encoding="utf-8")
        assert step_tables.loads(text) == tomli.loads(text)


@pytest.mark.parametrize("text", TEXTS[:4])
def test_a_repeated_step_is_parsed_once_and_is_still_a_step_of_its_own(text):
    first, second, _ = step_tables.loads(text)["steps"]
    assert first is second
    assert len({step.id for step in parse(text).steps}) == 3


def test_parsing_reports_its_progress():
    done = []
    with reporting_to(lambda what, count, total: done.append(count)):
        step_tables.loads(network(1000))
    assert len(done) > 10
