import numpy as np
import pytest

from barrierlab.gui.panels.byte_view.pairs import ReadbackPair
from barrierlab.gui.panels.byte_view.view import ByteView
from barrierlab.gui.state.results import Witnessed
from barrierlab.path.memory import BufferRange, packed, region
from barrierlab.path.parts import Ref
from barrierlab.runtime.worker.messages import Contents, Hashes
from tests.panels.driving import click, press, settle, show, until
from tests.support import path_of


def buffer(name, words, wrong=()):
    data = np.arange(words, dtype="<u4")
    data[list(wrong)] += 1
    return Contents(BufferRange(name, 64, words * 4), data.tobytes())


def pyramid(wrong_byte=None):
    data = bytearray(2 * (64 + 16) * 4)
    if wrong_byte is not None:
        data[wrong_byte] = 255
    return read_back("i = { extent = [16, 16], mips = 3, layers = 2 }", Ref(name="i", mip=1, mips=2), data)


def read_back(declaration, ref, data):
    path = path_of(f"images.{declaration}")
    planes = tuple(packed(path, part := region(path, ref)))
    return Contents(part, bytes(data), path.images[ref.name].format, planes[0].extent, planes)


def view_of(qtbot, got, right):
    view = ByteView()
    qtbot.addWidget(view)
    view.resize(800, 200)
    view.show()
    view.set_contents(got, right)
    settle()
    return view


def test_it_opens_on_the_first_difference_and_walks_to_the_others(qtbot):
    words = 1 << 20
    view = view_of(
        qtbot,
        [buffer("a", 4), buffer("b", words, [700_000, words - 1])],
        [buffer("a", 4), buffer("b", words)],
    )
    assert view.entry.currentText() == "b  ≠ 2 of 1,048,576 words differ"
    assert view.where.text() == f"Byte {64 + 2_800_000:,}"
    click(view.next)
    click(view.next)
    assert view.words.word == words - 1
    click(view.previous)
    assert view.words.word == 700_000
    press(view.words, "Home")
    click(view.first)
    assert view.words.word == 700_000


def test_without_a_reference_nothing_is_called_a_match():
    assert ReadbackPair(buffer("a", 4), None).summary == "4 words, no reference"


def test_a_last_partial_word_is_compared():
    got, right = (Contents(BufferRange("a", 0, 5), b"1234" + last) for last in (b"5", b"6"))
    assert ReadbackPair(got, right).difference(-1) == 1


def test_pictures_open_on_the_mip_and_layer_that_differ(qtbot):
    view = view_of(qtbot, [pyramid(2 * 64 * 4 + 16 * 4 + (4 + 2) * 4)], [pyramid()])
    assert view.slice.currentText() == "mip 2, layer 1"
    (_, got), (_, right), (title, marks) = view.pictures.pictures
    assert (got.pixelColor(2, 1).red(), right.pixelColor(2, 1).red(), marks.pixelColor(2, 1).red()) == (
        255,
        0,
        255,
    )
    assert "1 of 16 texels" in title
    click(view.first)
    assert view.words.isVisible() and view.where.text().endswith("mip 2, layer 1, texel (2, 1)")


def test_the_panel_shows_the_device_then_a_forced_order_and_never_an_older_edit(qtbot, live_window):
    panel, lab = show(live_window, "bytes"), live_window.lab
    until(qtbot, panel.view.isVisible)
    assert panel.view.entry.currentText() == "out  = all 64 words match"
    assert set(panel.view.pair.got_words) == {0x11223344}
    forced = Hashes(("1",), ("2",), None, (), (buffer("out", 4, [1]),), (buffer("out", 4),))
    lab.results.witness.set(lab.document.revision, Witnessed("The read ran first.", forced))
    settle()
    assert panel.view.words.titles[0] == "Forced order" and panel.view.pair.count == 1
    lab.edit("No readback", lambda path: path.but(readback=()))
    settle()
    assert not panel.view.isVisible() and "Nothing is read back" in panel.absent.text()


@pytest.mark.parametrize(
    ("image", "ref", "size", "extents", "last_texel", "differing"),
    [
        ("extent = [16, 16]", {"origin": (8, 4), "extent": (4, 2)}, 32, [(4, 2)], (11, 5), 1),
        ("extent = [4, 4, 2], mips = 2", {}, 144, [(4, 4), (4, 4), (2, 2)], (1, 1), 1),
        ('extent = [8, 6], format = "BC1_RGB_UNORM_BLOCK"', {}, 32, [(8, 6)], (4, 4), 8),
        ('extent = [4, 4], format = "G8_B8R8_2PLANE_420_UNORM"', {}, 24, [(4, 4), (2, 2)], (1, 1), 1),
    ],
)
def test_boxes_slices_blocks_and_planes(qtbot, image, ref, size, extents, last_texel, differing):
    got, right = (
        read_back(f"i = {{ {image} }}", Ref(name="i", **ref), bytes(size - 1) + last) for last in (b"1", b"2")
    )
    qtbot.addWidget(view := ByteView())
    view.set_contents([got], [right])
    last = view.pair.slices[-1]
    assert [each.extent for each in view.pair.slices] == extents
    assert (last.end, last.texel_at(size - 1)) == (size, last_texel)
    assert view.pictures.pictures[2][0].startswith(f"White: {differing} of")
