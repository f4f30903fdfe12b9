"""The commands around a pasted barrier are guesses, so they bring neither a certain fault nor advice."""

import pytest

from barrierlab.analysis.check import analyze
from barrierlab.importers.source import read_barriers
from tests.support import path_of

BARRIER = """VkMemoryBarrier2 b = {VK_STRUCTURE_TYPE_MEMORY_BARRIER_2};
b.srcStageMask = VK_PIPELINE_STAGE_2_COPY_BIT;
b.srcAccessMask = %s;
b.dstStageMask = VK_PIPELINE_STAGE_2_COPY_BIT;
b.dstAccessMask = VK_ACCESS_2_TRANSFER_READ_BIT;
"""


def test_a_mask_that_is_wrong_anywhere_is_a_certain_fault():
    (fault,) = analyze(read_barriers(BARRIER % "VK_ACCESS_2_SHADER_WRITE_BIT").as_path()).faults
    assert fault.vuid.endswith("03909")


@pytest.mark.parametrize(
    ("more", "title"), [("", "RAW"), ("vkCmdSetEvent2(cmd, event, &info);", "possible RAW")]
)
def test_in_a_path_of_the_users_a_hazard_is_certain_unless_the_paste_holds_more(more, title):
    steps = '{ op = "fill_buffer", dst = "a" }, { op = "copy", src = "a", dst = "b" }'
    frame = path_of(f"steps = [{steps}]\n[buffers]\na = {{ size = 4 }}\nb = {{ size = 4 }}")
    path = read_barriers(BARRIER % "VK_ACCESS_2_TRANSFER_WRITE_BIT" + more).into(frame, 1)
    assert [finding.title for finding in analyze(path).faults_as_stated] == [title]
