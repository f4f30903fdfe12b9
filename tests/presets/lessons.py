"""The presets by what they are meant to show."""

from barrierlab.path.presets import library

NAMES = [p.name for p in library()]
RIGHT = [p.name for p in library() if p.path.expect.verdict in ("clean", "waste", "note")]
BROKEN = [name for name in NAMES if name not in RIGHT]
