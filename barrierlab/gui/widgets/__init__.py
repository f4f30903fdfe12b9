"""Widgets and styles that several panels use."""
