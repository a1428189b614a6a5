"""A lung nodule's outline from one click."""
