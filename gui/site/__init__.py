"""A site's own models: exporting cases for them, and installing and choosing them."""
