"""Finds, and installs, the loader, driver, layer and shader compiler."""
