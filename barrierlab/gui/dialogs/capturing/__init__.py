"""Capture: the dialog that starts the user's program, and the strip that controls it."""
