"""Analysing a tree of studies into one folder: in parallel, resumably, whatever goes wrong."""
