"""What the panels share: the open path, the selection, the results and the workers."""
