"""The immutable model of a frame, its file format and its edits."""
