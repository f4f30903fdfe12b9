"""The course: a few presets in teaching order."""
