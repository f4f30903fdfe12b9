"""Bytes that were read back, beside the right ones."""
