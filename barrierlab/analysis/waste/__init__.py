"""Finds the synchronization that nothing needs."""
