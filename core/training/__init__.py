"""Manifests, recipes and metrics."""
