"""The command stream as an editable list."""
