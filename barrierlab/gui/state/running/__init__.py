"""What keeps the results up to date: the analysis, the checker and the presenter."""
