"""Lowered calls printed as source code."""
