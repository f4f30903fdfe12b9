"""Steps against pipeline stages, and the history of one resource."""
