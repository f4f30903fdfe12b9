"""What differs between desktops. These tests run on Linux, and under Wine with `scripts/test-wine`."""

import sys

collect_ignore = [] if sys.platform == "win32" else ["test_windows.py"]
