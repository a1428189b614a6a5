"""Invasive carcinoma over a whole slide."""
