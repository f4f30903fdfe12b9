"""A path's steps as code to paste into an engine."""
