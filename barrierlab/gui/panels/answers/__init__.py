"""The side panel with the results of syncval, analysis, readback and timing."""
