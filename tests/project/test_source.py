"""What the source must avoid so that every Python from 3.11.0 on runs it."""

import re

from tests.support import ROOT


def test_no_pattern_has_a_possessive_group():
    """Before 3.11.5, and so on Debian 12, `re` gets these wrong. An atomic group does the same."""
    files = (ROOT / "barrierlab").rglob("*.py")
    assert [file.name for file in files if re.search(r"\)[*+?]\+", file.read_text(encoding="utf-8"))] == []
