"""The selected step, with grids for its masks."""
