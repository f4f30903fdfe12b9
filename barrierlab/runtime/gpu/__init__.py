"""Runs lowered calls on a device. Loaded in the worker process only."""
