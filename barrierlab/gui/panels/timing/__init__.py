"""Live timing: the baseline, the history of the graphs, and how both are drawn and worded."""
