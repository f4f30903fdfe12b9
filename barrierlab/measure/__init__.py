"""Timing campaigns, their statistics and their reports."""
