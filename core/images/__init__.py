"""Volumes, slides and frame sequences, with their geometry and units."""
