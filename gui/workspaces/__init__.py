"""One workspace for each kind of image."""
