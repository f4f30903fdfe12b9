"""Runs the converters that come with the capture tools."""

import contextlib
import subprocess
import tempfile

from barrierlab.progress import report


def run_tool(arguments: list[str], doing: str) -> str | None:
    """Returns the tool's last words if it fails."""
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(arguments, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as tool,
    ):
        try:
            while tool.returncode is None:
                report(doing)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    tool.wait(0.1)
        finally:
            tool.kill()
        log.seek(max(0, log.tell() - 2000))
        said = log.read().decode(errors="replace").strip().rpartition("\n")[2]
    return (said or f"exit status {tool.returncode}") if tool.returncode else None
