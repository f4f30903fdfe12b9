"""The Frame panel: the picture of the frame in time."""
