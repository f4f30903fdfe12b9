"""Campaigns and the GPU timeline in the window."""
