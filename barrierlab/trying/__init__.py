"""Runs a user's real program with the edits of its captured path, and says what they do to it."""
