"""Reviewed findings as training cases. Nothing here needs the `training` extra."""
