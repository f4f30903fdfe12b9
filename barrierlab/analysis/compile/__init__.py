"""Turns a path into the steps, memory accesses and masks that the rest of analysis works on."""
