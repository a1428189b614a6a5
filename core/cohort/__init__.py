"""Analysing a tree of studies into one folder: in parallel, resumably, whatever goes wrong."""

STATE = ".capsight"
"""The folder within the output that holds what a run keeps for itself."""
