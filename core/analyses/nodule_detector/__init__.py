"""The search of a chest CT for nodules."""
