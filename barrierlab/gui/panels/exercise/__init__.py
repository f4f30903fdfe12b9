"""Exercises in the window: saving one, and checking an answer."""
