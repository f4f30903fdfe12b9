"""The panels of the user's own program: its output, and the changes that it gets."""
