"""Browsing a microscope slide."""
