"""The path as editable text."""
