"""A path as one C file that runs it as the lab does. `runtime/` holds the part that all such files share."""
