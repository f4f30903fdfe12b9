"""Turns hazards into findings: what races, why, and the edit that repairs it."""
