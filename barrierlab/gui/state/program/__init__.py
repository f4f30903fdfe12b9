"""The user's own program: it is started, captured, and run with the edits of its path."""
