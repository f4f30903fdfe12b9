"""Captures and pasted text turned into paths."""
