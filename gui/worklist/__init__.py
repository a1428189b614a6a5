"""The results of a run as a list to read through."""
