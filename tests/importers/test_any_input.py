"""Any input gives a path that can be saved, read and analyzed, or else an error that names its place."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from barrierlab.analysis.check import analyze
from barrierlab.errors import BadInput
from barrierlab.importers import detect
from barrierlab.importers.messages import read_log
from barrierlab.importers.source import read_barriers
from barrierlab.path.reader import parse
from barrierlab.path.writer import dumps
from tests.importers.script import TRANSFER, Script
from tests.importers.test_messages import FORMS
from tests.importers.test_source import UPLOADS
from tests.importers.tools import captured, converted, imported


def paths_of(text):
    match detect.of_text(text):
        case detect.Content.CAPTURE:
            return [imported(text)]
        case detect.Content.MESSAGES:
            return [hazard.path for hazard in read_log(text) if hazard.path]
        case detect.Content.BARRIERS:
            return [read_barriers(text).as_path()]
    return []


def assert_path_or_error(text):
    try:
        for path in paths_of(text):
            analyze(parse(dumps(path)), waste=False)
    except BadInput as error:
        assert re.match(r"paste:\d+: \S", str(error)), str(error)


def spliced(texts):
    """Real texts, with runs of their words cut out or replaced by words of the others."""
    pieces = [re.findall(r"\w+|\W", text) for text in texts]
    words = sorted({word for piece in pieces for word in piece} | {"-1", "99999999999", "\0", "²"})
    edits = st.lists(
        st.tuples(st.integers(0, 999), st.integers(0, 12), st.lists(st.sampled_from(words), max_size=3)),
        max_size=4,
    )

    def splice(piece, changes):
        piece = list(piece)
        for at, length, new in changes:
            at %= len(piece) + 1
            piece[at : at + length] = new
        return "".join(piece)

    return st.builds(splice, st.sampled_from(pieces), edits)


@settings(max_examples=200)
@given(spliced([text for _, text in UPLOADS.values()]))
def test_damaged_source(text):
    assert_path_or_error(text)


@settings(max_examples=150)
@given(spliced([text for text, _ in FORMS.values()]))
def test_damaged_messages(text):
    assert_path_or_error(text)


@given(st.text(), st.sampled_from(["", '{"header":', ".srcStageMask = ", "Hazard READ_AFTER_WRITE "]))
def test_any_text(text, start):
    assert_path_or_error(start + text)


def scripted():
    s = Script()
    image, a, clock = s.image("image", mips=2), s.buffer("a"), s.timeline("clock", 1)
    s.transition(image, "UNDEFINED", "TRANSFER_DST_OPTIMAL")
    s.upload(a, image, (0, 0, 0, 16), (0, 1, 2, 4))
    s.submit(queue=TRANSFER, signal=[(clock, 2)])
    s.end_frame()
    s.write(s.compute("STORAGE_BUFFER"), a)
    s.cmd("Dispatch")
    s.copy(a, s.buffer("b"))
    s.clear(image, mip=1)
    s.submit(wait=[(clock, 2)])
    return s.text.splitlines()


@pytest.fixture(scope="module")
def captures(tmp_path_factory):
    cube = converted(captured(["vkcube", "--c", "2"], tmp_path_factory.mktemp("cube")))
    useful = re.compile(r"header|vk(Create|Cmd|Queue|Acquire|Allocate|Update|Begin|Wait|GetSwap|GetDeviceQ)")
    return [[line for line in cube.read_text().splitlines() if useful.search(line)], scripted()]


def leaves(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(inner, dict | list):
            yield from leaves(inner)


ODD = [None, 0, 1, -1, 13, 2**32 - 1, 2**70, 1.5, True, "", "0x10", "VK_NONSENSE", [], [1], {}, "gone"]


@settings(max_examples=100)
@given(
    which=st.integers(0, 1),
    changes=st.lists(st.tuples(st.integers(0, 10**6), st.sampled_from(ODD)), min_size=1, max_size=3),
)
def test_damaged_captures(captures, which, changes):
    records = [json.loads(line) for line in captures[which]]
    for at, value in changes:
        places = list(leaves(records))
        holder, key = places[at * 7919 % len(places)]
        if value == "gone":
            del holder[key]
        else:
            holder[key] = json.loads(json.dumps(value))
    assert_path_or_error("\n".join(map(json.dumps, records)))
