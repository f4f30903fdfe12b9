"""Draws the picture of a frame as plain shapes, which the window paints and the SVG writer writes."""
