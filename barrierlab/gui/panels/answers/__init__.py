"""Syncval, analysis and data, side by side."""
