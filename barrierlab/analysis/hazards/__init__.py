"""Finds hazards: pairs of conflicting accesses that no dependency chain protects."""
