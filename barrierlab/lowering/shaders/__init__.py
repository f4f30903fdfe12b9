"""The shaders of steps: generated from their declared uses, or their own GLSL."""
