"""The table of work commands. Each is one class, which states its fields and what it accesses."""
