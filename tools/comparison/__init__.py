"""Compares analysis with the validation layer on seeded random paths."""
