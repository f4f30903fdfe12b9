"""The panel that shows two paths side by side."""
