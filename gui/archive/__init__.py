"""The window's dialogs for a hospital's archive."""
