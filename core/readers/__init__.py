"""Paths become a catalogue of series, and a series becomes an image."""
