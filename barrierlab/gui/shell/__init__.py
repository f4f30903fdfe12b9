"""The main window with its menus, docks and status bar."""
